"""Estimates and intervals from draws."""

from numbers import Real

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError


def check_prob(prob: float) -> None:
    """Refuse a probability that no interval can have."""
    if not isinstance(prob, Real) or not 0 < prob < 1:
        raise DataError(f"prob={prob!r} cannot be an interval's probability: give a number between 0 and 1, like 0.95.")


def interval(values: FloatArray, prob: float) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the mean and the equal-tailed interval over the first axis, of the draws that are not NaN.

    One draw is a point estimate, and its interval is NaN.
    """
    check_prob(prob)
    shape = values.shape[1:]
    if len(values) == 1:
        return values[0], np.full(shape, np.nan), np.full(shape, np.nan)
    ordered = np.sort(values, axis=0)  # NaN sorts last
    if np.isnan(ordered[-1]).any():
        n = len(values) - np.isnan(ordered).sum(axis=0)
        total = np.nansum(values, axis=0)
    else:
        n = np.full(shape, len(values))
        total = np.sum(values, axis=0)

    def order_statistic(rank: FloatArray) -> FloatArray:
        return np.take_along_axis(ordered, rank.astype(int)[None], axis=0)[0]

    def quantile(share: float) -> FloatArray:
        position = share * np.maximum(n - 1, 0)
        below = order_statistic(np.floor(position))
        above = order_statistic(np.ceil(position))
        return below + (position % 1) * (above - below)

    mean = np.where(n > 0, total / np.maximum(n, 1), np.nan)
    return mean, quantile((1 - prob) / 2), quantile((1 + prob) / 2)
