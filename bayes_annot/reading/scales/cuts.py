"""Where to cut a fine scale into bins: at quantiles of its use, or at the user's edges."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.phrases import listed, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import is_number, key
from bayes_annot.errors import DataError

LONG = 12
"""A scale with more used levels than this is binned, unless the user says otherwise."""
FEWEST_BINS, MOST_BINS = 10, 20
RATINGS_PER_BIN = 25
"""Of one annotator. Bins beyond the fewest have to be earned."""


def quantile_starts(counts: IntArray, most: int | None, n_ratings: float) -> tuple[int, ...] | None:
    """The level at which each bin begins, or None if the levels are few enough as they are.

    `counts` is the use of each level. Without `most`, the number of bins follows an annotator's `n_ratings`.
    """
    used = np.flatnonzero(counts)
    if len(used) <= (most or LONG):
        return None
    n_bins = most or int(np.clip(n_ratings // RATINGS_PER_BIN, FEWEST_BINS, MOST_BINS))
    if len(used) <= n_bins:
        return (0, *used[1:].tolist())
    weights = _capped(counts[used], n_bins)
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    if most is None:
        # A rare class lies at one end of the scale, where its AUC is decided. So further bins go mostly to the ends.
        further = (n_bins - FEWEST_BINS) / (MOST_BINS - FEWEST_BINS)
        middles += further * (np.arccos(1 - 2 * middles) / np.pi - middles)
    return (0, *used[np.flatnonzero(np.diff(np.floor(middles * n_bins + 1e-9))) + 1].tolist())


def _capped(counts: IntArray, n_bins: int) -> FloatArray:
    """No level may weigh more than one bin. Otherwise a score that is mostly 0 would leave two bins in all."""
    heaviest = np.sort(counts)[::-1][:n_bins]
    shares = (counts.sum() - heaviest.cumsum() + heaviest) / np.arange(n_bins, 0, -1)
    return np.minimum(counts, shares.min())


def edge_starts(levels: Sequence[Label], edges: Sequence[Label], name: str = "bins") -> tuple[int, ...]:
    """The level at which each bin begins, when each edge opens a new one."""
    starts = (0, *(_first_from(levels, edge, name) for edge in edges))
    for k, (start, end) in enumerate(pairwise([*starts, len(levels)])):
        if start >= end:
            where = f"from {shown(edges[k - 1])}" if k else ""
            where += " and " * (0 < k < len(edges)) + (f"before {shown(edges[k])}" if k < len(edges) else "")
            raise DataError(
                f"{name} leaves a bin with no rating in it, {where}. List the edges from negative to positive, "
                f"each the value at which a new bin begins, between {shown(levels[0])} and {shown(levels[-1])}."
            )
    return starts


def _first_from(levels: Sequence[Label], edge: Label, name: str) -> int:
    if sign := direction(levels):
        if not is_number(edge):
            raise DataError(f"{name} has the edge {shown(edge)}, but the ratings are numbers. Give numbers as edges.")
        return bisect_left(levels, sign * edge, key=lambda level: sign * level)
    if key(edge) not in (keys := [key(level) for level in levels]):
        raise DataError(f"{name} has the edge {shown(edge)}. Give the levels at which bins begin: {listed(levels)}.")
    return keys.index(key(edge))


def direction(levels: Sequence[Label]) -> int:
    """1 for numbers that rise, -1 for numbers that fall, and otherwise 0."""
    if not all(map(is_number, levels)):
        return 0
    steps = np.diff(np.array(levels, dtype=float))
    return 1 if (steps > 0).all() else -1 if (steps < 0).all() else 0
