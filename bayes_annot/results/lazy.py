"""ArviZ's groups with a value for every draw and every item or rating. They are computed when read, never stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayes_annot.arrays import IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.base import Draws, Model, one_draw, take_draws
from bayes_annot.models.design import Design
from bayes_annot.models.simulation import Simulates
from bayes_annot.results.chunks import over_draws
from bayes_annot.results.posterior import coordinate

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
        values = self.compute(chosen.ravel()) if chosen.size else np.empty((0, self.shape[2]))
        return values.reshape(*chosen.shape, self.shape[2])[..., key[2]].astype(self.dtype, copy=False)


def lazy_groups(
    model: Model, draws: Draws, data: Ratings, design: Design, shape: tuple[int, int], seed: int, *, predictive: bool
) -> dict[str, xr.Dataset]:
    def group(compute: Callable[[IntArray], np.ndarray], shape: tuple[int, int], dim: str, dtype: type) -> xr.Dataset:
        labels = coordinate(data.items) if dim == "item" else np.arange(len(data))
        values = indexing.LazilyIndexedArray(_OnDemand(compute, (*shape, len(labels)), np.dtype(dtype)))
        coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1]), dim: labels}
        return xr.Dataset({"rating": xr.Variable(("chain", "draw", dim), values)}, coords)

    observed = design.layout.scale.responses(data)
    groups = {
        "observed_data": xr.Dataset({"rating": ("observation", observed)}, {"observation": np.arange(len(data))}),
        "log_likelihood": group(partial(_log_likelihood, model, draws, design), shape, "item", np.float64),
    }
    if predictive and isinstance(model, Simulates):
        from_posterior, from_prior = (
            partial(_posterior, model, draws, data, seed),
            partial(_prior, model, data, design, seed),
        )
        groups["posterior_predictive"] = group(from_posterior, shape, "observation", np.int32)
        groups["prior_predictive"] = group(from_prior, (1, PRIOR_DRAWS), "observation", np.int32)
    return groups


def _log_likelihood(model: Model, draws: Draws, design: Design, chosen: IntArray) -> np.ndarray:
    by_row = partial(model.item_log_likelihood, design=design)
    return over_draws(by_row, take_draws(draws, chosen), model.cost(draws, design))[:, design.row]


def _posterior(model: Model, draws: Draws, data: Ratings, seed: int, chosen: IntArray) -> np.ndarray:
    rngs = (np.random.default_rng([seed, 2, k]) for k in chosen)
    return np.array(
        [model.replicate(one_draw(draws, k), data, rng)[1] for k, rng in zip(chosen, rngs, strict=True)], np.int32
    )


def _prior(model: Simulates, data: Ratings, design: Design, seed: int, chosen: IntArray) -> np.ndarray:
    rngs = (np.random.default_rng([seed, 3, k]) for k in chosen)
    return np.array([model.replicate(model.prior_draw(design.layout, rng), data, rng)[1] for rng in rngs], np.int32)
