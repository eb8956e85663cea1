"""Public arguments, checked against their annotations before any work is done."""

import inspect
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import fields
from functools import wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, TypeAliasType, Union, cast, get_args, get_origin

import numpy as np

from bayes_annot.errors import DataError

type Ids = Any
"""One id or level, or a flat list of them."""

_KINDS: dict[Any, tuple[Any, str]] = {
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    NoneType: (NoneType, "None"),
    os.PathLike: (os.PathLike, "a path"),
    Mapping: (Mapping, "a mapping"),
}
"""By annotation, the type that is accepted and its name in an error."""
_BY_NAME = " If it was meant for another option, pass it by name."


def checked[Function: Callable[..., Any]](function: Function) -> Function:
    """Make the function refuse an argument that does not suit its annotation, by a `DataError` that names it."""
    parameters = inspect.signature(function).parameters

    @wraps(function)
    def call(*given: Any, **named: Any) -> Any:
        arguments = dict(zip(parameters, given, strict=False)) | named
        for name, value in arguments.items():
            if name == "seed":
                _check_seed(value)
            elif name in parameters:
                may_be_misplaced = name not in named and parameters[name].default is not inspect.Parameter.empty
                _check(name, value, parameters[name].annotation, _BY_NAME if may_be_misplaced else "")
        return function(*given, **named)

    return cast(Function, call)


def with_checked_methods[Class: type](cls: Class) -> Class:
    """Apply `checked` to each public method of the class."""
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(cls, name, checked(member))
    return cls


def check_fields(record: Any) -> None:
    """Raise a `DataError` that names the first field of this dataclass whose value does not suit its annotation."""
    for field in fields(record):
        if field.repr:
            _check(field.name, getattr(record, field.name), field.type)


def _check(name: str, value: Any, annotation: Any, advice: str = "") -> None:
    if wanted := _unmet(value, annotation):
        raise _refusal(name, value, wanted, advice)


def _check_seed(seed: Any) -> None:
    """Let pass whatever NumPy takes for a seed, as simulations are often given a `Generator` or a list of numbers."""
    try:
        np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise _refusal("seed", seed, "a whole number of at least 0") from None


def _refusal(name: str, value: Any, wanted: str, advice: str = "") -> DataError:
    one_line = " ".join(ascii(value).split())
    return DataError(f"{name}={one_line:.60} cannot be used: give {wanted}.{advice}")


def _unmet(value: Any, annotation: Any) -> str:
    """Say what was wanted, if the value is not that. An annotation that says too little lets everything pass."""
    if annotation is Ids:
        return "ids or levels, with no list or mapping among them" if _is_nested(value) else ""
    if isinstance(annotation, TypeAliasType):
        return _unmet(value, annotation.__value__)
    kind = get_origin(annotation) or annotation
    parts = get_args(annotation)
    if kind in (Union, UnionType):
        each = [_unmet(value, part) for part in parts]
        return " or ".join(dict.fromkeys(each)) if all(each) else ""
    if kind is Literal:
        return "" if isinstance(value, str) and value in parts else " or ".join(map(repr, parts))
    if kind in (Any, inspect.Parameter.empty) or not isinstance(kind, type):
        return ""
    if kind is bool:
        is_flag = getattr(value, "ndim", 0) == 0 and value in (None, 0, 1)
        return "" if is_flag else "True or False"
    if kind is Executor:
        return "" if hasattr(value, "submit") else "an executor"
    if kind not in _KINDS and issubclass(kind, Iterable) and kind.__module__ in ("builtins", "collections.abc"):
        return "" if isinstance(value, Iterable) else "a list"
    accepted, wanted = _KINDS.get(kind, (kind, f"an object of the type {kind.__name__}"))
    return "" if isinstance(value, accepted) else wanted


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple) and not all(isinstance(part, Hashable) for part in value)


def check_numbers(name: str, value: Any, size: int, allowed: Callable[[float], bool], wanted: str) -> None:
    """Require one finite number, or a sequence of `size` of them, each allowed. `wanted` says so in words."""

    def is_valid(number: Any) -> bool:
        return isinstance(number, Real) and bool(np.isfinite(float(number))) and allowed(float(number))

    if size == 1:
        is_usable = is_valid(value)
    else:
        is_usable = isinstance(value, tuple | list) and len(value) == size and all(map(is_valid, value))
    if not is_usable:
        raise DataError(f"{name}={value!r} cannot be used: give {wanted}.")


def check_concentration(name: str, value: Any, size: int = 2) -> None:
    """Require the concentrations of a Beta or Dirichlet prior to be at least 1."""
    kind = "a Beta prior, as a pair like (2, 10)" if size == 2 else "one number"
    check_numbers(name, value, size, lambda x: x >= 1, f"{kind}, of at least 1, which is flat")


def check_positive(record: Any, *names: str) -> None:
    """Require each of these fields of a model to be a number above zero, or a pair of such where it is annotated so."""
    sizes = {field.name: max(len(get_args(field.type)), 1) for field in fields(record)}
    for name in names:
        wanted = "a number above zero" if sizes[name] == 1 else "a median and an sd, both above zero"
        check_numbers(name, getattr(record, name), sizes[name], lambda x: x > 0, wanted)
