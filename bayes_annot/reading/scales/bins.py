"""Grouping a fine scale into a few bins of about equal use."""

from dataclasses import replace
from typing import Literal

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.phrases import shown
from bayes_annot.data.scale import Scale
from bayes_annot.errors import DataError

type Bins = Literal["auto"] | int | None

AUTO_ABOVE = 12
AUTO_BINS = 10


def binned(scale: Scale, counts: IntArray, bins: Bins) -> Scale:
    """The scale with bins cut at quantiles of `counts`, the number of ratings at each level."""
    if bins is None:
        return scale
    if bins != "auto" and (not isinstance(bins, int | np.integer) or bins < 2):
        raise DataError(f'bins must be "auto", None or a whole number from 2 up, not {shown(bins)}.')
    above, n_bins = (AUTO_ABOVE, AUTO_BINS) if bins == "auto" else (bins, bins)
    used = np.flatnonzero(counts)
    if not scale.ordered or len(used) <= above:
        return scale
    weights = _capped(counts[used], n_bins)
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    starts = used[np.flatnonzero(np.diff(np.floor(middles * n_bins + 1e-9))) + 1]
    return replace(scale, bin_starts=(0, *starts.tolist()))


def _capped(counts: IntArray, n_bins: int) -> FloatArray:
    """No level may weigh more than one bin. Otherwise a score that is mostly 0 would leave two bins in all."""
    heaviest = np.sort(counts)[::-1][:n_bins]
    shares = (counts.sum() - heaviest.cumsum() + heaviest) / np.arange(n_bins, 0, -1)
    return np.minimum(counts, shares.min())
