"""What a saved fit of ratings holds. docs/saved-fits.md describes the format."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import xarray as xr

from bayes_annot.data.own_scales import Bin, OwnScale, OwnScales
from bayes_annot.data.ratings import CODES, Change, Features, Gold, Ratings
from bayes_annot.data.scale import Scale
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.design import Layout
from bayes_annot.results import migrations, netcdf
from bayes_annot.results.packing import (
    kinds_of,
    pack,
    packed_facts,
    packed_items,
    packed_times,
    shallow,
    unpack,
    unpacked_facts,
    unpacked_items,
    unpacked_times,
)
from bayes_annot.results.record import AnnotatorFacts, Record
from bayes_annot.results.run import Run

DRAW_GROUPS = ("posterior", "sample_stats", "link_posterior", "prior", "log_prior", "reported")


def description(fit: Record) -> dict[str, Any]:
    """The attributes of the root: all that is not an array, as one JSON text."""
    layout, data = fit.layout, fit.data
    about = {
        "model": {"name": fit.model.name, "options": {f.name: getattr(fit.model, f.name) for f in fields(fit.model)}},
        "run": shallow(fit.run),
        "layout": shallow(layout, "usage", "standard") | {"scale": shallow(layout.scale)},
        "ratings": data
        and {
            **{name: getattr(data, name) for name in ("source", "notes", "warnings")},
            "options": dict(data.options),
            "scale": shallow(data.scale),
            "gold_classes": data.gold and data.gold.classes,
            "feature_names": data.features and data.features.names,
            "item_facts": None if data.item_data is None else kinds_of(data.item_data),
        },
        "study": None if (facts := fit.study.annotator_data) is None else kinds_of(facts),
        "reference": fit.study.reference,
        "leniency": fit.study.leniency,
        "changes": fit.study.changes,
    }
    return netcdf.attributes(about)


def write(fit: Record, path: Path) -> None:
    arrays = {"usage": (("annotator", "response"), fit.layout.usage), "annotator_ids": pack(fit.annotator_ids, "a")}
    groups = {name: fit.groups[name] for name in DRAW_GROUPS if name in fit.groups}
    arrays |= packed_facts(fit.study.annotator_data, "annotator")
    if data := fit.data:
        arrays |= {name: (("observation",), getattr(data, name)) for name in CODES}
        arrays |= packed_items(data.items) | packed_times(data.times)
        for name in ("binary", "level", "grade"):
            if data.gold and (codes := getattr(data.gold, name)) is not None:
                arrays[f"gold_{name}"] = (("item",), codes)
        arrays |= packed_facts(data.item_data, "item")
        if data.covariates is not None:
            arrays["covariates"] = (("item", "term"), data.covariates)
        if data.features:
            arrays["features"] = (("item", "feature"), data.features.values)
        if data.probabilities is not None:
            arrays["probabilities"] = (("item", "class"), data.probabilities)
        groups["observed_data"] = xr.Dataset({"rating": ("observation", fit.layout.scale.responses(data))})
    netcdf.write(path, description(fit), groups | {"constant_data": xr.Dataset(arrays)})


def record(path: Path, about: dict[str, Any], tree: xr.DataTree, models: Mapping[str, type[Model]]) -> Record:
    """Rebuild a fit of ratings from an open file and its description."""
    if (name := about["model"]["name"]) not in models:
        raise DataError(
            f'{path} holds the model "{name}", which is not defined here. If it is your own, import or define its '
            "class first. Otherwise upgrade bayes_annot."
        )
    version = netcdf.version_of(tree)
    arrays = {name: value.to_numpy() for name, value in tree["constant_data"].data_vars.items()}
    annotators, data = unpack(arrays["annotator_ids"], "annotator"), None
    model = migrations.saved_model(version, models[name], about["model"]["options"], len(annotators))
    changes = about.get("changes") and tuple(map(Change._make, about["changes"]))
    facts = unpacked_facts(arrays, about.get("study"), annotators, "annotator")
    study = AnnotatorFacts(facts, about.get("reference", ()), about.get("leniency"), changes)
    if stored := about["ratings"]:
        classes, names = stored["gold_classes"], stored["feature_names"]
        data = Ratings(
            items := unpacked_items(arrays),
            annotators,
            _scale(stored["scale"]),
            arrays["item_codes"],
            arrays["annotator_codes"],
            arrays["level_codes"],
            gold=Gold(arrays.get("gold_binary"), arrays.get("gold_level"), classes, arrays.get("gold_grade"))
            if classes
            else None,
            probabilities=arrays.get("probabilities"),
            item_data=unpacked_facts(arrays, stored.get("item_facts"), items, "item"),
            times=unpacked_times(tree["constant_data"].to_dataset()),
            changes=changes,
            annotator_data=study.annotator_data,
            reference=study.reference,
            covariates=arrays.get("covariates"),
            features=Features(arrays["features"], names) if names else None,
            **{name: stored[name] for name in ("source", "options", "notes", "warnings")},
        )
    layout = Layout(**(about["layout"] | {"scale": _scale(about["layout"]["scale"]), "usage": arrays["usage"]}))
    groups = {group: tree[group].to_dataset() for group in DRAW_GROUPS if group in tree}
    return migrations.migrated(version, Record(model, data, layout, annotators, groups, Run(**about["run"]), study))


def _scale(stored: dict[str, Any]) -> Scale:
    if not (own := stored.get("own")):
        return Scale(**stored)
    scales = tuple(OwnScale._make([*rest, tuple(map(Bin._make, bins))]) for *rest, bins in own["scales"])
    return replace(Scale(**stored), own=OwnScales(scales, tuple(own["scale_of"])))
