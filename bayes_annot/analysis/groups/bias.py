"""The doubt about whether ratings mean the same in every group of items.

Annotators may favour one system's style, or be lenient on one topic. No rating shows that, so among the items without
gold, a group's true share of a class may be off from the share that the ratings suggest:

    Φ⁻¹(true share) = Φ⁻¹(suggested share) + shift
    shift ~ Normal(common, spread),  spread ~ LogNormal(log bias, ½),  common ~ Normal(0, bias)

A group's gold measures its shift, and all groups together teach `common` and `spread`. Without gold, `common` is left
out: it is the fit's own doubt about the share of all items.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.numerics.mixture import TINY, draw_categories

LOG_SPREAD_SD = 0.5
POOLED_ITEMS = 5
"""In judging how often a group's ratings mislead, the other groups count as this many of its gold items."""


@dataclass(frozen=True, eq=False)
class Bias:
    """Grids of the shift and of its prior's two parameters, for a `bias` above zero."""

    scale: float

    @cached_property
    def edges(self) -> FloatArray:
        return self.scale * np.linspace(-6, 6, 162)

    @cached_property
    def populations(self) -> tuple[FloatArray, FloatArray]:
        """The common shift and the spread, at every pair of evenly spaced quantiles of their priors."""
        common, spread = ndtri((np.arange(41) + 0.5) / 41), np.exp(LOG_SPREAD_SD * ndtri((np.arange(16) + 0.5) / 16))
        return self.scale * common.repeat(len(spread)), self.scale * np.tile(spread, len(common))

    @cached_property
    def prior(self) -> FloatArray:
        """(population, shift)"""
        common, spread = self.populations
        return self._cells(common, spread)

    def corrected(
        self, counts: IntArray, chances: FloatArray, gold: IntArray, group: IntArray, rng: np.random.Generator
    ) -> IntArray:
        """(class, group): one draw of the number of items without gold in each class.

        `counts` is that number as the ratings suggest it, and `chances` (class, item) are by the ratings alone.
        """
        n, known = counts.sum(axis=0), gold != UNKNOWN

        def share(c: int) -> FloatArray:
            return self._shifted(counts[c], n, *_measured(chances[c], gold == c, known, group), rng)

        if len(counts) == 2:
            positive = share(1)
            shares = np.array([1 - positive, positive])
        else:
            shares = np.array([share(c) for c in range(len(counts))]) + TINY
        running = shares.cumsum(axis=0)
        rounded = np.floor(running / running[-1] * n + rng.random(len(n))).astype(int)
        return np.diff(rounded, axis=0, prepend=0)

    def _shifted(
        self, count: IntArray, n: IntArray, gap: FloatArray, precision: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """(group,): a draw of the true share, given the gold's measure of its `gap` from the suggested share."""
        overall = (count.sum() + 0.5) / (n.sum() + 1)
        probit = ndtri((count + overall) / (n + 1))  # half an item in its place would inflate a rare class
        informed = np.flatnonzero(precision)
        gaps = ndtr(probit[informed, None] + (self.edges[1:] + self.edges[:-1]) / 2) - ndtr(probit[informed, None])
        likelihood = softmax(-precision[informed, None] * (gaps - gap[informed, None]) ** 2 / 2, axis=1)
        chosen = rng.choice(len(self.prior), p=softmax(np.log(likelihood @ self.prior.T + TINY).sum(axis=0)))
        common, spread = (values[chosen] for values in self.populations)
        # Φ is curved, so shifts centred on zero would drag every estimate toward a half. This offset undoes that.
        centre = probit * (np.hypot(1, spread) - 1) + (common if len(informed) else 0)
        shift = rng.normal(centre, spread)
        cell = draw_categories(likelihood * (self._cells(centre[informed], spread) + TINY), rng)
        shift[informed] = rng.uniform(self.edges[cell], self.edges[cell + 1])
        return np.clip(count / np.maximum(n, 1) + ndtr(probit + shift) - ndtr(probit), 0, 1)

    def _cells(self, mean: FloatArray, sd: FloatArray) -> FloatArray:
        """(..., shift): the probability of each cell of the grid, under normal distributions."""
        return np.diff(ndtr((self.edges - mean[..., None]) / sd[..., None]))


def _measured(
    chance: FloatArray, truth: np.ndarray, known: np.ndarray, group: IntArray
) -> tuple[FloatArray, FloatArray]:
    """By group: how far the gold puts the share among the other items above the suggested one, and the precision.

    A shift moves each item's chance in proportion to the variance of its error, so gold that was picked for being
    doubtful does not overstate the gap. That variance is the model's, plus any excess that the gold shows.
    """

    def total(values: np.ndarray) -> FloatArray:
        return np.bincount(group, values)

    error, variance, n_gold = np.where(known, truth - chance, 0), chance * (1 - chance), total(known)
    excess = total(error**2 - variance * known)
    usual = (max(excess.sum(), 0) + 1) / (n_gold.sum() + 2)  # one more mistake than was seen, so that it is never zero
    excess = np.maximum(excess + POOLED_ITEMS * usual, usual) / (n_gold + POOLED_ITEMS)
    of_gold = total(variance * known) + n_gold * excess
    typical = total(variance * ~known) / np.maximum(total(~known), 1) + excess
    return typical * total(error) / (of_gold + TINY), of_gold / typical**2
