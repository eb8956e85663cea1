"""Ordered thresholds, as a function of unconstrained effects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_annot.arrays import FloatArray

SPAN = 3.0
"""The levels of a scale share this many standard deviations, if spacing and pattern are zero."""
BEYOND_THE_ENDS, BETWEEN_LEVELS = 4.0, 0.01
"""A level that is out of use lies so far beyond the end of the others, or takes so little room between them."""


class ThresholdBasis(NamedTuple):
    """These fixed arrays lead from an annotator's effects to their thresholds."""

    pattern: FloatArray  # (term, gap): how each term of the pattern changes the log gaps
    steps: FloatArray  # (gap, boundary): the cumulative sum of gaps of the usual size, less its mean
    offset: FloatArray  # (boundary,): what places the levels that are out of use


def threshold_basis(n_levels: int, in_use: Sequence[int] = ()) -> ThresholdBasis:
    """Return the basis for a scale. If `in_use` lists some levels, the others change nothing for those."""
    used = np.array(in_use or range(n_levels))
    n_gaps = len(used) - 2
    steps = np.triu(np.ones((n_gaps, n_gaps + 1)), 1)
    steps = SPAN / len(used) * (steps - steps.mean(axis=1, keepdims=True))

    boundary = np.arange(n_levels - 1)
    used_below = np.searchsorted(used, boundary, side="right")
    nearest = np.clip(used_below - 1, 0, n_gaps)  # among the boundaries between levels in use
    room = np.where((used_below == 0) | (used_below == len(used)), BEYOND_THE_ENDS, BETWEEN_LEVELS)
    beyond_the_top = np.where(used_below == len(used), boundary - used[-1] + 1, boundary - used[nearest])
    return ThresholdBasis(cosine_contrasts(n_gaps)[1:], steps[:, nearest], room * beyond_the_top)


def ordered_thresholds(leniency: Any, spacing: Any, pattern: Any, pattern_basis: Any, steps: Any) -> Any:
    """Return thresholds (..., annotator, boundary) whose mean is minus the leniency. The arrays may be tensors."""
    gaps = np.exp(spacing[..., None] + pattern @ pattern_basis)
    return gaps @ steps - leniency[..., None]


def cosine_contrasts(n: int) -> FloatArray:
    """Return an orthonormal basis (n, n). Row 0 is constant, row 1 rises steadily, and later rows wave more."""
    basis = -np.cos(np.pi * np.arange(n)[:, None] * (np.arange(n) + 0.5) / max(n, 1))
    basis[:1] = 1
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)
