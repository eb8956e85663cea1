"""Estimates and intervals from draws."""

from numbers import Real

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError

USUAL_PROB = 0.95
"""An interval has this probability where nobody can ask for another, as in a report."""


def check_prob(prob: float) -> None:
    """Refuse a probability that no interval can have."""
    if not isinstance(prob, Real) or not 0 < prob < 1:
        raise DataError(f"prob={prob!r} cannot be an interval's probability: give a number between 0 and 1, like 0.95.")


def interval(values: FloatArray, prob: float) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the mean and the equal-tailed interval over the first axis, of the draws that are not NaN.

    One draw is a point estimate, and its interval is NaN.
    """
    low, high = quantiles(values, tails(prob))
    return mean_of_draws(values), low, high


def tails(prob: float) -> FloatArray:
    """Return the shares of a distribution that lie below each end of its equal-tailed interval."""
    check_prob(prob)
    return np.array([1 - prob, 1 + prob]) / 2


def mean_of_draws(values: FloatArray) -> FloatArray:
    """Return the mean over the first axis, of the draws that are not NaN."""
    mean = values.mean(axis=0)
    if not np.isnan(mean).any():
        return mean
    n = (~np.isnan(values)).sum(axis=0)
    return np.where(n > 0, np.nansum(values, axis=0) / np.maximum(n, 1), np.nan)


def quantiles(values: FloatArray, shares: FloatArray) -> FloatArray:
    """Return the quantiles (share, ...) of the draws that are not NaN. Those of a single draw are NaN."""
    shape = values.shape[1:]
    if len(values) == 1:
        return np.full((len(shares), *shape), np.nan)
    ordered = np.sort(values, axis=0)  # NaN sorts last
    n = np.full(shape, len(values))
    if np.isnan(ordered[-1]).any():
        n -= np.isnan(ordered).sum(axis=0)
    position = np.multiply.outer(shares, np.maximum(n - 1, 0))
    below = np.take_along_axis(ordered, np.floor(position).astype(int), axis=0)
    above = np.take_along_axis(ordered, np.ceil(position).astype(int), axis=0)
    return below + (position % 1) * (above - below)
