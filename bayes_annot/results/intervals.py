"""Estimates and intervals from draws."""

from numbers import Real

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError


def check_prob(prob: float) -> None:
    if not isinstance(prob, Real) or not 0 < prob < 1:
        raise DataError(f"prob={prob!r} cannot be an interval's probability: give a number between 0 and 1, like 0.95.")


def interval(values: FloatArray, prob: float) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The mean and the equal-tailed interval over the first axis, of the draws that are not NaN.

    One draw is a point estimate, and its interval is NaN.
    """
    check_prob(prob)
    if len(values) == 1:
        return values[0], np.full(values.shape[1:], np.nan), np.full(values.shape[1:], np.nan)
    ordered = np.sort(values, axis=0)  # NaN sorts last
    has_gaps = np.isnan(ordered[-1]).any()
    n = len(values) - np.isnan(ordered).sum(axis=0) if has_gaps else np.full(values.shape[1:], len(values))

    def quantile(share: float) -> FloatArray:
        position = share * np.maximum(n - 1, 0)
        below, above = (np.take_along_axis(ordered, f(position).astype(int)[None], 0)[0] for f in (np.floor, np.ceil))
        return below + (position % 1) * (above - below)

    mean = np.where(n > 0, (np.nansum if has_gaps else np.sum)(values, axis=0) / np.maximum(n, 1), np.nan)
    return mean, quantile((1 - prob) / 2), quantile((1 + prob) / 2)
