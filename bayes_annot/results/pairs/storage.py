"""What a saved fit of comparisons holds, with its comparisons or without them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bayes_annot.data.pairs import Pairs
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.models.preference.model import Preference
from bayes_annot.results import netcdf
from bayes_annot.results.packing import kinds_of, pack, packed_facts, shallow, unpack, unpacked_facts
from bayes_annot.results.pairs.record import OF_PROMPTS, PairRecord
from bayes_annot.results.run import Doubts, Run

DRAW_GROUPS = ("posterior", "joint_posterior", "sample_stats")
OF_THE_LAYOUT = {
    "usage": ("annotator", "answer"),
    "n_comparisons": ("object",),
    "is_reference": ("annotator",),
    "group": ("object",),
    "usual_pairs": ("pair", "side"),
    "cells": ("cell",),
}
CODES = ("left_codes", "right_codes", "annotator_codes", "answer_codes", "prompt_codes")


def description(fit: PairRecord) -> dict[str, Any]:
    """Return the root's attributes."""
    about = {"model": {"name": fit.model.name, "options": shallow(fit.model)}, "run": shallow(fit.run)}
    about["pairs"] = {"terms": fit.layout.terms}
    if fit.data is not None:
        about["comparisons"] = {name: getattr(fit.data, name) for name in ("source", "options", "notes", "warnings")}
        about["pairs"]["facts"] = kinds_of(_used_facts(fit, fit.data))
    return netcdf.attributes(about)


def write(fit: PairRecord, path: Path) -> None:
    """Save the fit. Of the further columns it keeps those that the formula uses."""
    layout, data = fit.layout, fit.data
    arrays: dict[str, Any] = {name: (dims, getattr(layout, name)) for name, dims in OF_THE_LAYOUT.items()}
    arrays |= {"object_ids": pack(layout.objects, "o"), "annotator_ids": pack(layout.annotators, "a")}
    groups = {name: fit.groups[name] for name in DRAW_GROUPS if name in fit.groups}
    if data is not None:
        arrays |= {name: ("comparison", codes) for name in CODES if (codes := getattr(data, name)) is not None}
        arrays |= {} if data.prompts is None else {"prompt_ids": pack(data.prompts, "p")}
        arrays |= packed_facts(_used_facts(fit, data), "comparison")
        groups["observed_data"] = xr.Dataset({"winner": ("comparison", data.answer_codes)})
    netcdf.write(path, description(fit), groups | {"constant_data": xr.Dataset(arrays)})


def record(about: dict[str, Any], tree: xr.DataTree) -> PairRecord:
    """Rebuild a fit from an open file and its description."""
    arrays: dict[Any, Any] = {name: value.to_numpy() for name, value in tree["constant_data"].data_vars.items()}
    objects, annotators = unpack(arrays["object_ids"], "object"), unpack(arrays["annotator_ids"], "annotator")
    prompts = unpack(arrays["prompt_ids"], "prompt") if "prompt_ids" in arrays else None
    layout = PairLayout(
        objects,
        annotators,
        prompts=prompts if prompts is not None and len(arrays["cells"]) else pd.Index([], name="prompt"),
        terms=about["pairs"]["terms"],
        **{name: arrays[name] for name in OF_THE_LAYOUT},
    )
    data = None
    if "comparisons" in about:
        rows = pd.RangeIndex(len(arrays["left_codes"]), name="comparison")
        data = Pairs(
            objects,
            annotators,
            prompts=prompts,
            reference=tuple(annotators[layout.is_reference].tolist()),
            facts=pd.DataFrame(unpacked_facts(arrays, about["pairs"]["facts"], rows, str(rows.name))).rename_axis(
                index=None
            ),
            **{name: arrays[name] for name in CODES if name in arrays},
            **about["comparisons"],
        )
    groups = {group: tree[group].to_dataset() for group in DRAW_GROUPS if group in tree}
    return PairRecord(Preference(**about["model"]["options"]), data, layout, groups, Run(**about["run"]))


def without_comparisons(fit: PairRecord, findings: Doubts) -> PairRecord:
    """Return the fit with nothing of single comparisons or prompts, and no note on how they were read."""
    terms = fit.layout.terms and fit.layout.terms.without_rows()
    layout = replace(fit.layout, prompts=pd.Index([], name="prompt"), cells=fit.layout.cells[:0], terms=terms)
    joint = fit.groups["joint_posterior"].drop_vars([*OF_PROMPTS, "prompt"], errors="ignore")
    run = replace(fit.run, findings=findings, warnings=())
    return PairRecord(fit.model, None, layout, fit.groups | {"joint_posterior": joint}, run)


def _used_facts(fit: PairRecord, data: Pairs) -> pd.DataFrame:
    return data.facts.filter(fit.layout.terms.columns if fit.layout.terms else [])
