"""Features in standard units, in which the priors are stated and EM works."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.data.ratings import Features

ROUNDING = 1e-11
"""A column that varies by less than this share of its size is constant."""


@dataclass(frozen=True, eq=False)
class Standardisation:
    """This centres and scales the features, as judged on the items that have a rating or gold."""

    features: Features
    counted: BoolArray  # (item,)
    centre: FloatArray  # (feature,)
    gain: FloatArray
    """This is one over each feature's standard deviation, or 0 for a constant one, which gets no weight."""

    @classmethod
    def of(cls, features: Features, counted: BoolArray) -> Self:
        """Measure the mean and standard deviation of each feature over the `counted` items."""
        values = features.values[counted]
        size = np.maximum(values.max(axis=0), -values.min(axis=0))
        size[size == 0] = 1
        values /= size  # so that no square overflows
        centre = values.mean(axis=0)
        values -= centre
        sd = np.sqrt(np.einsum("if,if->f", values, values) / len(values))
        gain = np.divide(1, sd * size, out=np.zeros_like(sd), where=sd > ROUNDING)
        return cls(features, counted, centre * size, gain)

    @property
    def n_features(self) -> int:
        """This is the number of features, constant ones included."""
        return len(self.gain)

    @property
    def share(self) -> float:
        """This is the sd of one weight that gives the weighted sum of all the features an sd of 1."""
        return max(int(np.count_nonzero(self.gain)), 1) ** -0.5

    def __call__(self, values: FloatArray) -> FloatArray:
        """Put features (item, feature) in standard units."""
        centred = values - self.centre
        centred *= self.gain
        return centred

    def in_user_units(self, intercept: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Restate linear functions for the features as given. The weights are (..., feature)."""
        weights = weights * self.gain
        return intercept - weights @ self.centre, weights

    def gradient(self, total: FloatArray, by_feature: FloatArray) -> FloatArray:
        """Return the gradient in standard weights, from those in the user's intercept and weights.

        `total` is the sum of slopes (...,), and `by_feature` the sum of slopes × features (..., feature).
        """
        return (by_feature - total[..., None] * self.centre) * self.gain

    @cached_property
    def components(self) -> tuple[FloatArray, FloatArray]:
        """These are the principal axes (component, feature), no more of them than items, and their variances."""
        values = self(self.features.values if self.counted.all() else self.features.values[self.counted])
        n_items = len(values)
        # The smaller of the two Gram matrices has the same positive eigenvalues as the larger.
        is_tall = n_items >= self.n_features
        gram = values.T @ values if is_tall else values @ values.T
        variances, vectors = np.linalg.eigh(gram / n_items)
        kept = variances > 1e-10
        variances = variances[kept]
        vectors = vectors[:, kept].T
        axes = vectors if is_tall else vectors @ values / np.sqrt(n_items * variances)[:, None]
        return axes, variances

    def correlated(self, weights: FloatArray) -> FloatArray:
        """Multiply weights (..., feature) by the features' correlation matrix."""
        axes, variances = self.components
        return (weights @ axes.T * variances) @ axes
