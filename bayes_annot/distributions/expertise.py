"""The distribution of ratings whose accuracy differs from rating to rating, as in the model of Yan and others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayes_annot.arrays import IntArray
from bayes_annot.distributions.ratings import Independent, Marginal, MarginalRatingsRV, shape_of, summed
from bayes_annot.distributions.tables import normal_cdf
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY

FAR = 1e6
"""This stands in for the infinite thresholds at the ends of the scale."""


@dataclass(frozen=True, eq=False)
class ByRating(Independent):
    """The tables are u (rating,) and, for ordinal noise, the thresholds."""

    n_classes: int
    floor: float | None
    """If this is given, the noise is Gaussian."""

    def scores(self, value: Array, *tables: Array) -> Array:
        rated = self.rated
        by_rating = self._log_chance(value, rated.annotator, *tables)
        which = pt.arange(value.size).reshape(value.shape)
        return summed(by_rating.reshape((-1, by_rating.shape[-1])), which, rated.weight, rated.item, rated.n_items)

    def chances(self, state: Array, rng: Array, *tables: Array) -> tuple[Array, Array]:
        item = self.rated.item
        return rng, self.table(self.rated.annotator, *tables)[np.arange(len(item)), state[..., item]]

    def table(self, annotator: IntArray, u: Array, *thresholds: Array) -> Array:
        """Return P(level | class), as (..., class, level). A density is normalised over its two levels."""
        by_level = self._log_chance(pt.arange(self.rated.n_levels), annotator[..., None], u[..., None], *thresholds)
        return pt.special.softmax(by_level, axis=-2).swapaxes(-1, -2)

    def _log_chance(self, level: Array, annotator: Array, u: Array, *thresholds: Array) -> Array:
        """Return log P(level | class), as (..., class)."""
        u, is_wrong = u[..., None], pt.neq(level[..., None], np.arange(self.n_classes))
        if self.floor is not None:
            sd = pt.sigmoid(u) + self.floor
            return -pt.log(np.sqrt(2 * np.pi) * sd) - is_wrong / (2 * sd**2)
        if not thresholds:
            return -pt.softplus(-u) - is_wrong * (u + np.log(self.n_classes - 1))
        end = pt.full((thresholds[0].shape[0], 1), FAR)
        padded = pt.concatenate([-end, thresholds[0], end], axis=1)
        below, mean = annotator * padded.shape[1] + level, u * np.array([-0.5, 0.5])
        low, high = padded.ravel()[below][..., None] - mean, padded.ravel()[below + 1][..., None] - mean
        side = pt.switch(low + high > 0, -1.0, 1.0)  # the lower tail is the accurate one
        return pt.log(side * (normal_cdf(side * high) - normal_cdf(side * low)) + TINY)


class ExpertiseRatings(Marginal):
    """`MarginalRatings` in which each rating has a number `u` of its own, and the state is the class z.

    by default         the rating is z with probability logistic(u), and otherwise any other class
    with `floor`       the rating has the density Normal(z, logistic(u) + floor)
    with `thresholds`  Normal((z − ½) u, 1) is cut at the annotator's thresholds
    """

    rv_type = MarginalRatingsRV
    rv_op = MarginalRatingsRV.rv_op

    @classmethod
    def dist(cls, p: Array, u: Array, *, thresholds: Array = None, floor: float | None = None, **options: Any) -> Array:
        n_classes, n_annotators = shape_of(p)[-1], int(np.max(options["annotator"])) + 1
        n_levels = n_classes if thresholds is None else shape_of(thresholds)[1] + 1
        rated, inputs, shape = cls.rated((n_annotators, n_classes, n_levels), p, **options)
        tables = [u] if thresholds is None else [u, thresholds]
        return super().dist([*inputs, *tables], structure=ByRating(rated, n_classes, floor), **shape)
