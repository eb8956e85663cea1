"""ArviZ's groups that follow from the model and its draws. They are computed when read, never stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayes_annot.arrays import IntArray
from bayes_annot.models.draws import Draws, Parameters, one_draw, take_draws
from bayes_annot.models.generative import Generative
from bayes_annot.results.chunks import over_draws
from bayes_annot.results.posterior import as_dataset, as_draws_of, coordinate, with_derived
from bayes_annot.results.record import Record

PRIOR_DRAWS = 500


@dataclass(eq=False)
class _OnDemand(BackendArray):
    compute: Callable[[IntArray], np.ndarray]  # from the positions of some draws to (draw, value)
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        chosen = np.arange(self.shape[0] * self.shape[1]).reshape(self.shape[:2])[key[0]][..., key[1]]
        values = self.compute(chosen.ravel()) if chosen.size else np.empty((0, *self.shape[2:]))
        for axis in reversed(range(2, len(key))):
            values = values[(slice(None),) * (axis - 1) + (key[axis],)]
        return values.reshape((*chosen.shape, *values.shape[1:])).astype(self.dtype, copy=False)


def on_demand(compute: Callable[[IntArray], np.ndarray], sizes: dict[Any, int], dtype: Any = float) -> xr.Variable:
    return xr.Variable(
        list(sizes), indexing.LazilyIndexedArray(_OnDemand(compute, tuple(sizes.values()), np.dtype(dtype)))
    )


def all_groups(fit: Record) -> dict[str, xr.Dataset]:
    groups, model, posterior = dict(fit.groups), fit.model, fit.groups["posterior"]
    draws = fit.parameters_among(as_draws_of([posterior], fit.run.renamed))
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    if isinstance(model, Generative) and not fit.run.custom_graph:
        pooled = model.hierarchy(fit.layout)
        views = as_dataset(pooled.by_kind(draws), shape[0], pooled.views, pooled.coords)
        groups["posterior"] = posterior.merge(views, compat="override", join="outer")
    if fit.data is None:
        return groups
    data, design = fit.ratings, fit.design

    def group(compute: Callable[[IntArray], np.ndarray], shape: tuple[int, int], dim: str, dtype: type) -> xr.Dataset:
        labels = coordinate(data.items) if dim == "item" else np.arange(len(data))
        coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1]), dim: labels}
        return xr.Dataset({"rating": on_demand(compute, {k: len(v) for k, v in coords.items()}, dtype)}, coords)

    def log_likelihood(chosen: IntArray) -> np.ndarray:
        by_row = partial(model.item_log_likelihood, design=design)
        return over_draws(by_row, take_draws(draws, chosen), model.cost(draws, design))[:, design.row]

    observed = design.layout.scale.responses(data)
    groups["observed_data"] = xr.Dataset({"rating": ("observation", observed)}, {"observation": np.arange(len(data))})
    groups["log_likelihood"] = group(log_likelihood, shape, "item", np.float64)
    if not isinstance(model, Generative):
        return groups

    def predictive(parameters: Callable[[int], Parameters], stream: int, chosen: IntArray) -> np.ndarray:
        rngs = ((k, np.random.default_rng([fit.run.seed, stream, k])) for k in chosen)
        return np.array([model.replicate(parameters(k), data, design.layout, rng)[1] for k, rng in rngs], np.int32)

    groups["posterior_predictive"] = group(
        partial(predictive, partial(one_draw, draws), 2), shape, "observation", np.int32
    )
    if model.has_prior and not fit.run.custom_graph:
        from_prior = partial(_prior_draw, fit, model)
        groups["prior"] = _prior(fit, model, groups["posterior"])
        if fit.run.method in ("laplace", "nuts"):
            groups["log_prior"] = as_dataset(model.log_prior(draws, design.layout), shape[0], {}, {})
    elif "prior" in groups:
        from_prior = partial(one_draw, as_draws_of([groups["prior"]], fit.run.renamed))
    if "prior" in groups:
        size = 1, groups["prior"].sizes["draw"]
        groups["prior_predictive"] = group(partial(predictive, from_prior, 5), size, "observation", np.int32)
    return groups


def _prior_draw(fit: Record, model: Generative, k: int) -> Parameters:
    return model.prior_draw(fit.design.layout, np.random.default_rng([fit.run.seed, 3, k]))


def _prior(fit: Record, model: Generative, posterior: xr.Dataset) -> xr.Dataset:
    """Each of the posterior's variables that has a prior, in the half of it that the fit is oriented to."""

    @lru_cache(1)
    def drawn(chosen: tuple[int, ...]) -> Draws:
        each = [_prior_draw(fit, model, k) for k in chosen]
        draws = model.oriented({name: np.array([one[name] for one in each]) for name in each[0]}, fit.design.layout)
        return model.hierarchy(fit.layout).by_kind(draws) | with_derived(model, draws, fit.design)

    def variable(name: str) -> xr.Variable:
        sizes = dict(posterior[name].sizes) | {"chain": 1, "draw": PRIOR_DRAWS}
        return on_demand(lambda chosen: drawn(tuple(chosen))[name], sizes)

    coords = dict(posterior.drop_vars(["chain", "draw"]).coords) | {"chain": [0], "draw": np.arange(PRIOR_DRAWS)}
    return xr.Dataset({name: variable(name) for name in drawn((0,)) if name in posterior}, coords)
