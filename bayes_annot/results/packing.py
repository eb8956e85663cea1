"""Ids, facts and options, as the arrays and the JSON that a saved fit can hold."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_annot.data.ids import ITEM_AND_QUESTION
from bayes_annot.data.own_scales import OwnScales
from bayes_annot.errors import DataError
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts.hierarchy import Pooled
from bayes_annot.models.parts.known import Known
from bayes_annot.models.study import Structure


def kinds_of(facts: pd.DataFrame) -> list[list[Any]]:
    """Each column's name, and whether it is categorical, which gives its values an order."""
    return [[name, isinstance(kind, pd.CategoricalDtype)] for name, kind in facts.dtypes.items()]


def packed_facts(facts: pd.DataFrame | None, role: str) -> dict[str, Any]:
    """Each column as its distinct values, and codes into them."""
    arrays: dict[str, Any] = {}
    for k, (_, cells) in enumerate(() if facts is None else facts.items()):
        is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)
        codes, values = (cells.cat.codes, cells.cat.categories) if is_categorical else pd.factorize(cells)
        arrays[f"{role}_fact_{k}"] = ((role,), np.asarray(codes, np.int32))
        arrays[f"{role}_fact_{k}_values"] = pack(values, f"{role}_fact_{k}")
    return arrays


def unpacked_facts(
    arrays: dict[Any, np.ndarray], kinds: list[list[Any]] | None, ids: pd.Index, role: str
) -> pd.DataFrame | None:
    columns = {}
    for k, (name, is_categorical) in enumerate(kinds or ()):
        codes, values = arrays[f"{role}_fact_{k}"], unpack(arrays[f"{role}_fact_{k}_values"], name)
        cells = (
            pd.Categorical.from_codes(codes, values.rename(None))
            if is_categorical
            else pd.Series(values).reindex(codes).array
        )
        columns[name] = cells
    return None if kinds is None else pd.DataFrame(columns, index=ids)


def packed_items(items: pd.Index) -> dict[str, Any]:
    """With questions, the distinct items and questions, and each row's positions among those."""
    if not isinstance(items, pd.MultiIndex):
        return {"item_ids": pack(items, "i")}
    ids = {"item_ids": pack(items.levels[0], "i"), "question_ids": pack(items.levels[1], "q")}
    return ids | {"item_and_question": (("id_part", "item"), np.array(items.codes, dtype=np.int32))}


def unpacked_items(arrays: dict[Any, np.ndarray]) -> pd.Index:
    items = unpack(arrays["item_ids"], "item")
    if "question_ids" not in arrays:
        return items
    levels = [items, unpack(arrays["question_ids"], "question")]
    return pd.MultiIndex(levels, list(arrays["item_and_question"]), names=ITEM_AND_QUESTION)


def packed_times(times: pd.Index | None) -> dict[str, Any]:
    """Numbers as they are. Dates are counts since 1970 in UTC, and an attribute has their unit and any zone."""
    if not isinstance(times, pd.DatetimeIndex):
        return {} if times is None else {"times": (("observation",), times.to_numpy())}
    return {"times": (("observation",), times.asi8, {"tick": times.unit, "zone": str(times.tz or "")})}


def unpacked_times(constant: xr.Dataset) -> pd.Index | None:
    if "times" not in constant:
        return None
    values, attrs = constant["times"].to_numpy(), constant["times"].attrs
    if "tick" not in attrs:
        return pd.Index(values, name="time")
    dates = pd.DatetimeIndex(values.view(f"datetime64[{attrs['tick']}]"), name="time")
    return dates.tz_localize("UTC").tz_convert(attrs["zone"]) if attrs["zone"] else dates


def shallow(record: Any, *without: str) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name not in without}


def pack(ids: pd.Index, tag: str) -> tuple[tuple[str], np.ndarray]:
    """Whole numbers as they are, and other ids as the bytes of a JSON list, which keeps each one's type."""
    if ids.dtype == np.int64:
        return (f"{tag}_id",), ids.to_numpy()
    values = ids.tolist() if isinstance(ids.dtype, pd.StringDtype) else [encode(value) for value in ids]
    return (f"{tag}_byte",), np.frombuffer(json.dumps([str(ids.dtype), values]).encode(), np.uint8)


def unpack(stored: np.ndarray, name: str) -> pd.Index:
    if stored.dtype != np.uint8:
        return pd.Index(stored, name=name)
    dtype, values = json.loads(stored.tobytes())
    return pd.Index([decode(value) for value in values], dtype=dtype, name=name, tupleize_cols=False)


def encode(value: Any) -> Any:
    """JSON, with a one-key object naming each type that it lacks. A value of any other type is saved as its text."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic() | np.ndarray():
            return encode(value.tolist())
        case list():
            return [encode(part) for part in value]
        case tuple():
            return {"$tuple": [encode(part) for part in value]}
        case Mapping():
            return {str(key): encode(part) for key, part in value.items()}
        case datetime():
            return {"$time": value.isoformat()}
        case date():
            return {"$date": value.isoformat()}
        case Pooled():
            return {"$pooled": encode(asdict(value))}
        case OwnScales():
            return encode(shallow(value))
        case Terms():
            return {"$terms": encode(shallow(value))}
        case Structure():
            return {"$structure": encode(shallow(value))}
        case Known():
            return {"$known": encode(asdict(value))}
    if callable(value) or is_dataclass(value):
        raise DataError(f"The option {value!r} cannot be saved. A model's options must be numbers, text or priors.")
    return str(value)


def decode(value: Any) -> Any:
    match value:
        case list():
            return [decode(part) for part in value]
        case {"$tuple": parts}:
            return tuple(decode(parts))
        case {"$time": text}:
            return pd.Timestamp(text)
        case {"$date": text}:
            return date.fromisoformat(text)
        case {"$pooled": numbers}:
            return Pooled(**numbers)
        case {"$terms": parts}:
            return Terms(**decode(parts))
        case {"$structure": parts}:
            return Structure(**decode(parts))
        case {"$known": numbers}:
            return Known(**decode(numbers))
        case dict():
            return {key: decode(part) for key, part in value.items()}
    return value
