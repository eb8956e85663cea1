"""The saved fit: netCDF in ArviZ's layout, with no pickle. docs/results.md describes the format."""

import io
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends import H5NetCDFStore

from bayes_annot.data.own_scales import Bin, OwnScale, OwnScales
from bayes_annot.data.ratings import Features, Gold, Ratings
from bayes_annot.data.scale import Scale
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.design import Layout
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts.hierarchy import Pooled
from bayes_annot.models.parts.known import Known
from bayes_annot.models.study import Structure
from bayes_annot.results import migrations
from bayes_annot.results.record import AnnotatorFacts, Record
from bayes_annot.results.run import Run

FORMAT_VERSION = 3
KEY = "bayes_annot"
DRAW_GROUPS = ("posterior", "sample_stats", "link_posterior", "prior", "log_prior", "reported")
CODES = ("item_codes", "annotator_codes", "level_codes")


def description(fit: Record) -> dict[str, Any]:
    """The attributes of the root: all that is not an array, as one JSON text."""
    layout, data = fit.layout, fit.data
    about = {
        "model": {"name": fit.model.name, "options": {f.name: getattr(fit.model, f.name) for f in fields(fit.model)}},
        "run": _shallow(fit.run),
        "layout": _shallow(layout, "usage", "standard") | {"scale": _shallow(layout.scale)},
        "ratings": data
        and {
            **{name: getattr(data, name) for name in ("source", "notes", "warnings")},
            "options": dict(data.options),
            "scale": _shallow(data.scale),
            "gold_classes": data.gold and data.gold.classes,
            "feature_names": data.features and data.features.names,
            "item_facts": None if data.item_data is None else _kinds_of(data.item_data),
        },
        "study": None if (facts := fit.study.annotator_data) is None else _kinds_of(facts),
        "reference": fit.study.reference,
        "leniency": fit.study.leniency,
    }
    text = json.dumps(_encode(about))
    return {KEY: text, f"{KEY}_format": FORMAT_VERSION, f"{KEY}_checksum": zlib.crc32(text.encode())}


def write(fit: Record, path: Path) -> None:
    import h5netcdf  # slow to import

    arrays = {"usage": (("annotator", "response"), fit.layout.usage), "annotator_ids": _pack(fit.annotator_ids, "a")}
    groups = {name: fit.groups[name] for name in DRAW_GROUPS if name in fit.groups}
    arrays |= _packed_facts(fit.study.annotator_data, "annotator")
    if data := fit.data:
        arrays |= {name: (("observation",), getattr(data, name)) for name in CODES}
        arrays["item_ids"] = _pack(data.items, "i")
        for name in ("binary", "level", "grade"):
            if data.gold and (codes := getattr(data.gold, name)) is not None:
                arrays[f"gold_{name}"] = (("item",), codes)
        arrays |= _packed_facts(data.item_data, "item")
        if data.covariates is not None:
            arrays["covariates"] = (("item", "term"), data.covariates)
        if data.features:
            arrays["features"] = (("item", "feature"), data.features.values)
        if data.probabilities is not None:
            arrays["probabilities"] = (("item", "class"), data.probabilities)
        groups["observed_data"] = xr.Dataset({"rating": ("observation", fit.layout.scale.responses(data))})
    groups["constant_data"] = xr.Dataset(arrays)
    # HDF5 can bring the process down if the disk fills under it, so it writes to memory and Python writes the file.
    # `to_netcdf` would import Dask, which takes longer than the writing.
    with h5netcdf.File(buffer := io.BytesIO(), "w") as file:
        for group, dataset in [(None, xr.Dataset(attrs=description(fit))), *groups.items()]:
            encoding = {
                name: {"fletcher32": True, "zlib": value.dtype.kind != "f"}
                for name, value in dataset.data_vars.items()
                if value.ndim and value.size
            }
            dataset.dump_to_store(H5NetCDFStore(file, group, mode="w", lock=False), encoding=encoding)
    path.write_bytes(buffer.getbuffer())


def read(path: Path, models: Mapping[str, type[Model]]) -> Record:
    if not path.is_file():
        raise DataError(f"{path}: there is no such file. Give the fit.nc that `bayes-annot fit` or `Fit.save` wrote.")
    try:
        with xr.open_datatree(path, engine="h5netcdf", phony_dims="sort", decode_times=False) as tree:
            _check_format(path, tree.attrs)
            return _record(path, tree.load(), models)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # HDF5 and its wrappers raise almost any type on a damaged file
        raise DataError(f"{path} is not a saved fit, or is damaged ({error}). Save or copy the fit again.") from error


def _check_format(path: Path, attrs: Mapping[Any, Any]) -> None:
    if KEY not in attrs:
        raise DataError(f"{path} is netCDF, but not a fit saved by bayes_annot. Give a file that `Fit.save` wrote.")
    if (found := attrs[f"{KEY}_format"]) > FORMAT_VERSION:
        raise DataError(f"{path} has format {found}, newer than this release's {FORMAT_VERSION}. Upgrade bayes_annot.")
    if zlib.crc32(attrs[KEY].encode()) != attrs[f"{KEY}_checksum"]:
        raise ValueError("its description fails its checksum")


def _record(path: Path, tree: xr.DataTree, models: Mapping[str, type[Model]]) -> Record:
    about = _decode(json.loads(tree.attrs[KEY]))
    if (name := about["model"]["name"]) not in models:
        raise DataError(
            f'{path} holds the model "{name}", which is not defined here. If it is your own, import or define its '
            "class first. Otherwise upgrade bayes_annot."
        )
    version = int(tree.attrs[f"{KEY}_format"])
    arrays = {name: value.to_numpy() for name, value in tree["constant_data"].data_vars.items()}
    annotators, data = _unpack(arrays["annotator_ids"], "annotator"), None
    model = migrations.saved_model(version, models[name], about["model"]["options"], len(annotators))
    study = AnnotatorFacts(
        _facts(arrays, about.get("study"), annotators), about.get("reference", ()), about.get("leniency")
    )
    if stored := about["ratings"]:
        classes, names = stored["gold_classes"], stored["feature_names"]
        data = Ratings(
            items := _unpack(arrays["item_ids"], "item"),
            annotators,
            _scale(stored["scale"]),
            arrays["item_codes"],
            arrays["annotator_codes"],
            arrays["level_codes"],
            gold=Gold(arrays.get("gold_binary"), arrays.get("gold_level"), classes, arrays.get("gold_grade"))
            if classes
            else None,
            probabilities=arrays.get("probabilities"),
            item_data=_facts(arrays, stored.get("item_facts"), items),
            annotator_data=study.annotator_data,
            reference=study.reference,
            covariates=arrays.get("covariates"),
            features=Features(arrays["features"], names) if names else None,
            **{name: stored[name] for name in ("source", "options", "notes", "warnings")},
        )
    layout = Layout(**(about["layout"] | {"scale": _scale(about["layout"]["scale"]), "usage": arrays["usage"]}))
    groups = {group: tree[group].to_dataset() for group in DRAW_GROUPS if group in tree}
    return migrations.migrated(version, Record(model, data, layout, annotators, groups, Run(**about["run"]), study))


def _kinds_of(facts: pd.DataFrame) -> list[list[Any]]:
    """Each column's name, and whether it is categorical, which gives its values an order."""
    return [[name, isinstance(kind, pd.CategoricalDtype)] for name, kind in facts.dtypes.items()]


def _packed_facts(facts: pd.DataFrame | None, role: str) -> dict[str, Any]:
    """Each column as its distinct values, and codes into them."""
    arrays: dict[str, Any] = {}
    for k, (_, cells) in enumerate(() if facts is None else facts.items()):
        is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)
        codes, values = (cells.cat.codes, cells.cat.categories) if is_categorical else pd.factorize(cells)
        arrays[f"{role}_fact_{k}"] = ((role,), np.asarray(codes, np.int32))
        arrays[f"{role}_fact_{k}_values"] = _pack(values, f"{role}_fact_{k}")
    return arrays


def _facts(arrays: dict[Any, np.ndarray], kinds: list[list[Any]] | None, ids: pd.Index) -> pd.DataFrame | None:
    columns = {}
    for k, (name, is_categorical) in enumerate(kinds or ()):
        codes, values = arrays[f"{ids.name}_fact_{k}"], _unpack(arrays[f"{ids.name}_fact_{k}_values"], name)
        cells = (
            pd.Categorical.from_codes(codes, values.rename(None))
            if is_categorical
            else pd.Series(values).reindex(codes).array
        )
        columns[name] = cells
    return None if kinds is None else pd.DataFrame(columns, index=ids)


def _scale(stored: dict[str, Any]) -> Scale:
    if not (own := stored.get("own")):
        return Scale(**stored)
    scales = tuple(OwnScale._make([*rest, tuple(map(Bin._make, bins))]) for *rest, bins in own["scales"])
    return replace(Scale(**stored), own=OwnScales(scales, tuple(own["scale_of"])))


def _shallow(record: Any, *without: str) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name not in without}


def _pack(ids: pd.Index, tag: str) -> tuple[tuple[str], np.ndarray]:
    """Whole numbers as they are, and other ids as the bytes of a JSON list, which keeps each one's type."""
    if ids.dtype == np.int64:
        return (f"{tag}_id",), ids.to_numpy()
    values = ids.tolist() if isinstance(ids.dtype, pd.StringDtype) else [_encode(value) for value in ids]
    return (f"{tag}_byte",), np.frombuffer(json.dumps([str(ids.dtype), values]).encode(), np.uint8)


def _unpack(stored: np.ndarray, name: str) -> pd.Index:
    if stored.dtype != np.uint8:
        return pd.Index(stored, name=name)
    dtype, values = json.loads(stored.tobytes())
    return pd.Index([_decode(value) for value in values], dtype=dtype, name=name, tupleize_cols=False)


def _encode(value: Any) -> Any:
    """JSON, with a one-key object naming each type that it lacks. A value of any other type is saved as its text."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic() | np.ndarray():
            return _encode(value.tolist())
        case list():
            return [_encode(part) for part in value]
        case tuple():
            return {"$tuple": [_encode(part) for part in value]}
        case Mapping():
            return {str(key): _encode(part) for key, part in value.items()}
        case datetime():
            return {"$time": value.isoformat()}
        case date():
            return {"$date": value.isoformat()}
        case Pooled():
            return {"$pooled": _encode(asdict(value))}
        case OwnScales():
            return _encode(_shallow(value))
        case Terms():
            return {"$terms": _encode(_shallow(value))}
        case Structure():
            return {"$structure": _encode(_shallow(value))}
        case Known():
            return {"$known": _encode(asdict(value))}
    if callable(value) or is_dataclass(value):
        raise DataError(f"The option {value!r} cannot be saved. A model's options must be numbers, text or priors.")
    return str(value)


def _decode(value: Any) -> Any:
    match value:
        case list():
            return [_decode(part) for part in value]
        case {"$tuple": parts}:
            return tuple(_decode(parts))
        case {"$time": text}:
            return pd.Timestamp(text)
        case {"$date": text}:
            return date.fromisoformat(text)
        case {"$pooled": numbers}:
            return Pooled(**numbers)
        case {"$terms": parts}:
            return Terms(**_decode(parts))
        case {"$structure": parts}:
            return Structure(**_decode(parts))
        case {"$known": numbers}:
            return Known(**_decode(numbers))
        case dict():
            return {key: _decode(part) for key, part in value.items()}
    return value
