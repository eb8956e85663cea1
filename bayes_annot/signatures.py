"""Public arguments, checked against their annotations."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, TypeAliasType, Union, cast, get_args, get_origin

from bayes_annot.errors import DataError

_KINDS: dict[Any, tuple[Any, str]] = {
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    NoneType: (NoneType, "None"),
    os.PathLike: (os.PathLike, "a path"),
    Mapping: (Mapping, "a mapping"),
}


def explained[Function: Callable[..., Any]](function: Function) -> Function:
    """If the function fails and an argument is not of its annotated type, the error is a `DataError` that names it.

    Nothing is checked beforehand, so a value that merely acts like the right type keeps working.
    """

    @wraps(function)
    def call(*given: Any, **named: Any) -> Any:
        try:
            return function(*given, **named)
        except (TypeError, ValueError, AttributeError, LookupError) as error:
            signature = inspect.signature(function)
            for name, value in _bound(signature, given, named).items():
                wanted = _unmet(value, signature.parameters[name].annotation)
                if isinstance(error, TypeError) and "unhashable" in str(error) and _is_nested(value):
                    wanted = "ids or levels, with no list or mapping among them"
                if wanted and not (isinstance(error, DataError) and name in str(error)):
                    own = f" {error}" if isinstance(error, DataError) else ""
                    raise DataError(f"{_refusal(name, value, wanted)}{own}") from error
            raise

    return cast(Function, call)


def with_explained_methods[Class: type](cls: Class) -> Class:
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(cls, name, explained(member))
    return cls


def check_fields(record: Any) -> None:
    """Of a dataclass of options."""
    for field in fields(record):
        if field.repr and (wanted := _unmet(value := getattr(record, field.name), field.type)):
            raise _refusal(field.name, value, wanted)


def _bound(signature: inspect.Signature, given: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(signature.parameters, given, strict=False)) | {
        k: v for k, v in named.items() if k in signature.parameters
    }


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(part, list | dict | set) for part in value)


def _refusal(name: str, value: Any, wanted: str) -> DataError:
    return DataError(f"{name}={' '.join(ascii(value).split()):.60} cannot be used: give {wanted}.")


def _unmet(value: Any, annotation: Any) -> str:
    """What was wanted, if the value is not that. An annotation that says too little lets everything pass."""
    annotation = annotation.__value__ if isinstance(annotation, TypeAliasType) else annotation
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        each = [_unmet(value, part) for part in parts]
        return " or ".join(dict.fromkeys(each)) if all(each) else ""
    if kind is Literal:
        return "" if isinstance(value, str) and value in parts else " or ".join(map(repr, parts))
    if kind in (Any, inspect.Parameter.empty) or not isinstance(kind, type):
        return ""
    if kind is bool:
        return "" if value is None or (getattr(value, "ndim", 0) == 0 and value in (0, 1)) else "True or False"
    if kind not in _KINDS and issubclass(kind, Iterable) and kind.__module__ in ("builtins", "collections.abc"):
        return "" if isinstance(value, Iterable) else "a list"
    kind, wanted = _KINDS.get(kind, (kind, f"an object of the type {kind.__name__}"))
    return "" if isinstance(value, kind) else wanted
