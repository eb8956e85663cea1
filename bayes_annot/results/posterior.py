"""Between draws, as the models use them, and a posterior, as ArviZ lays it out."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_annot.data.ids import as_text
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws, n_draws
from bayes_annot.numerics.threads import in_threads
from bayes_annot.results.chunks import pieces

QUESTION_PREVALENCE = "question_prevalence"
"""This names each class's share among the items of each question."""


def coordinate(labels: Sequence[Any] | pd.Index) -> np.ndarray:
    """Ids or levels as netCDF can hold them: numbers if all are, else text. A saved fit keeps the originals apart."""
    index = as_text(labels) if isinstance(labels, pd.MultiIndex) else pd.Index(labels, tupleize_cols=False)
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iuf":
        return index.to_numpy()
    return np.array(
        [str(label).replace("\0", "\\0").encode(errors="backslashreplace").decode() for label in index], object
    )


def with_derived(model: Model, draws: Draws, design: Design) -> Draws:
    """The draws, with the AUCs and all else that follows from them."""

    def derived(some: Draws) -> Draws:
        found = model.derived(some, design)
        if design.question is not None:
            found[QUESTION_PREVALENCE] = model.question_shares(some, design)
        return found

    parts = list(in_threads(derived, list(pieces(draws, model.cost(draws, design)))))
    return draws | {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def as_dataset(draws: Draws, chains: int, dims: Mapping[str, Any], labels: Mapping[str, Any]) -> xr.Dataset:
    variables = {}
    for name, value in draws.items():
        own = dims.get(name) or [None] * (value.ndim - 1)
        own = (dim or f"{name}_dim_{k}" for k, dim in enumerate(own))
        variables[name] = (("chain", "draw", *own), value.reshape(chains, len(value) // chains, *value.shape[1:]))
    found = xr.Dataset(variables)
    known = {dim: coordinate(labels[dim]) for dim in map(str, found.dims) if labels.get(dim) is not None}
    return (
        found.assign_coords({dim: np.arange(found.sizes.get(dim, 0)) for dim in ("chain", "draw")} | known)
        if draws
        else found
    )


def as_groups(model: Model, draws: Draws, layout: Layout, data: Ratings, chains: int = 1) -> dict[str, xr.Dataset]:
    """The group `posterior` and, for a point fit whose link is still a distribution, `link_posterior`."""
    dims = dict.fromkeys(("accuracy", "auc", *model.columns), ("annotator",)) | model.dims(layout)
    dims[QUESTION_PREVALENCE] = "question", "truth"
    dataset = partial(
        as_dataset, dims=dims, labels={**model.coords(layout), "annotator": data.annotators, "item": data.items}
    )
    varying = {name: value for name, value in draws.items() if len(value) == n_draws(draws)}
    if len(varying) == len(draws):
        return {"posterior": dataset(draws, chains)}
    means = {name: value.mean(axis=0, keepdims=True) for name, value in draws.items()}
    return {"posterior": dataset(means, 1), "link_posterior": dataset(varying, 1)}


def as_draws_of(datasets: Iterable[xr.Dataset], renamed: Mapping[str, str]) -> Draws:
    """By our names for them. `renamed` has those that made way for a variable of the user's."""
    found = {str(name): v.to_numpy().reshape(-1, *v.shape[2:]) for one in datasets for name, v in one.data_vars.items()}
    ours = {name: found[stored] for name, stored in renamed.items() if stored in found}
    return {name: value for name, value in found.items() if name not in renamed} | ours
