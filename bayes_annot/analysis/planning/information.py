"""What one more rating would tell about an item's class.

The model is asked about the item as it would be with each possible rating added. So ratings may depend on each other
given the class, or on the item's features, and nothing here needs to know.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import entr, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.subsets import take_items
from bayes_annot.models.draws import Draws, mean_draw, n_draws
from bayes_annot.models.mixture import varies_only_in_its_link
from bayes_annot.results.chunks import BUDGET, pieces, slices
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.record import Record

MOST_FUTURES = 32
"""The outcomes of an item's pending ratings are listed in full up to this many, and sampled beyond it."""


def information(joint: FloatArray) -> FloatArray:
    """The mutual information in bits between a rating and the class, from probabilities (..., level, class)."""
    apart = entr(joint.sum(axis=-1)).sum(axis=-1) + entr(joint.sum(axis=-2)).sum(axis=-1)
    return np.maximum(apart - entr(joint).sum(axis=(-2, -1)), 0) / np.log(2)


@dataclass(frozen=True, eq=False)
class Futures:
    """Items with ratings that are planned and not yet given, and the ways in which those may turn out."""

    item: IntArray  # (item,)
    annotators: IntArray  # (item, pending)
    levels: IntArray  # (item, future, pending)
    weight: FloatArray  # (item, future)

    @classmethod
    def of(cls, item: IntArray) -> Self:
        """With nothing pending, there is one future."""
        n = len(item)
        return cls(item, np.empty((n, 0), np.int32), np.empty((n, 1, 0), np.int32), np.ones((n, 1)))

    def take(self, chosen: slice | np.ndarray) -> "Futures":
        return Futures(self.item[chosen], self.annotators[chosen], self.levels[chosen], self.weight[chosen])

    def branched(self, annotator: IntArray, chance: FloatArray) -> "Futures":
        """With one more pending rating, whose levels have these chances (item, future, level)."""
        n, n_futures, n_levels = chance.shape
        last = np.broadcast_to(np.arange(n_levels, dtype=np.int32)[:, None], (n, n_futures, n_levels, 1))
        levels = np.concatenate([self.levels[:, :, None].repeat(n_levels, axis=2), last], axis=-1)
        weight = (self.weight[..., None] * chance).reshape(n, -1)
        annotators = np.column_stack([self.annotators, annotator])
        return Futures(self.item, annotators, levels.reshape(*weight.shape, -1), weight)

    def sampled(self, rng: np.random.Generator) -> "Futures":
        """At most `MOST_FUTURES`, by systematic resampling."""
        if self.weight.shape[1] <= MOST_FUTURES:
            return self
        n = len(self.item)
        reached = np.floor(self.weight.cumsum(axis=1) * MOST_FUTURES + rng.random((n, 1))).astype(int)
        reached[:, -1] = MOST_FUTURES
        copies = np.diff(np.minimum(reached, MOST_FUTURES), axis=1, prepend=0)
        levels = self.levels.reshape(copies.size, -1).repeat(copies.ravel(), axis=0).reshape(n, MOST_FUTURES, -1)
        return replace(self, levels=levels, weight=np.full((n, MOST_FUTURES), 1 / MOST_FUTURES))


@dataclass(frozen=True, eq=False)
class Forecast:
    """A fit's view of ratings to come, for the items of `data`, which has one more annotator than the fit has."""

    fit: Record
    draws: Draws
    data: Ratings

    def gain(self, futures: Futures, annotator: IntArray) -> tuple[FloatArray, FloatArray]:
        """What this annotator would add to each item's pending ratings, and the chances (item, future, level)."""
        ratings_each = len(self.data) // len(self.data.items) + futures.annotators.shape[1] + 1
        n_rows = futures.weight.shape[1] * self.fit.layout.n_levels
        gains, chances = [], []
        for some in slices(len(annotator), BUDGET // (n_rows * (ratings_each + 50))):
            joint = self._joint(futures.take(some), annotator[some])
            gains.append((futures.weight[some] * information(joint)).sum(axis=1))
            chances.append(joint.sum(axis=-1))
        return np.concatenate(gains), np.concatenate(chances)

    def _joint(self, futures: Futures, annotator: IntArray) -> FloatArray:
        """(item, future, level, class): the probability of the next rating and the truth, averaged over the draws."""
        model, shape = self.fit.model, (*futures.weight.shape, self.fit.layout.n_levels)
        design = model.for_new_items(self._imagined(futures.branched(annotator, np.ones(shape))), self.fit.layout)
        row = design.row.reshape(shape)
        off_scale = np.where(self.fit.layout.scale.can_give(annotator), 0, -np.inf)[:, None]
        # Any rating moves the vote, whether or not it tells anything, so the vote's part in the truth is left out.
        draws = self.draws | {name: np.zeros(1) for name in {"face_value"} & self.draws.keys()}
        if varies_only_in_its_link(model, draws, self.fit.layout):
            chance = softmax(model.item_log_likelihood(mean_draw(draws), design)[0, row] + off_scale, axis=-1)
            return chance[..., None] * class_probabilities(model, draws, design).reshape(*shape, -1)
        total = np.zeros((*shape, len(self.fit.layout.classes)))
        for piece in pieces(draws, max(model.cost(draws, design), total.size)):
            chance = softmax(model.item_log_likelihood(piece, design)[:, row] + off_scale, axis=-1)
            total += (chance[..., None] * model.item_probabilities(piece, design)[:, row]).sum(axis=0)
        return total / n_draws(self.draws)

    def _imagined(self, futures: Futures) -> Ratings:
        """One item for each future, with its pending ratings beside its real ones."""
        n_items, n_futures, n_pending = futures.levels.shape
        real, scale = take_items(self.data, futures.item.repeat(n_futures)), self.fit.layout.scale
        annotators = futures.annotators.repeat(n_futures, axis=0).ravel()
        added = {
            "item_codes": np.arange(n_items * n_futures).repeat(n_pending),
            "annotator_codes": annotators,
            "level_codes": scale.level_codes(annotators, futures.levels.ravel()),
        }
        codes: dict[str, Any] = {
            name: np.concatenate([getattr(real, name), new], dtype=np.int32) for name, new in added.items()
        }
        return replace(real, **codes)
