"""What the consensus adds when the truth is a grade."""

from numbers import Real

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Gold
from bayes_annot.data.scale import Scale
from bayes_annot.reading.grades import exact_positions
from bayes_annot.reading.scales.numerals import step_values


def level_numbers(scale: Scale) -> FloatArray:
    """(level,): the number that each level counts as in a mean or a distance.

    Numbers count as themselves, and so do numbered words such as "Grade 5". They may rise or fall along the scale.
    Numbers that do neither are only codes, so those levels count as their positions from 0, as other words do.
    """
    are_numbers = all(isinstance(level, Real) for level in scale.levels)
    values = scale.numbers if are_numbers else step_values(scale.levels)
    if values is not None:
        steps = np.diff(values)
        if (steps > 0).all() or (steps < 0).all():
            return np.asarray(values, dtype=float)
    return np.arange(len(scale.levels), dtype=float)


def bin_numbers(scale: Scale) -> FloatArray:
    """(bin,): the mean of the numbers that each bin's levels count as."""
    if scale.bin_means:
        return np.array(scale.bin_means)
    return np.bincount(scale.bins, level_numbers(scale)) / np.bincount(scale.bins)


def grade_summary(chances: FloatArray, scale: Scale, prob: float) -> FloatArray:
    """(3, row): the expected grade, and the positions of the levels that bound an equal-tailed interval of grades.

    On a binned scale the grades are the bins. Each counts as the mean of its levels, and is covered whole.
    """
    below, tail = chances[:, :-1].cumsum(axis=1), (1 - prob) / 2
    low, high = (below <= tail).sum(axis=1), (below < 1 - tail).sum(axis=1)
    bounds = np.searchsorted(scale.bins, low), np.searchsorted(scale.bins, high, side="right") - 1
    return np.stack([chances @ bin_numbers(scale), *bounds])


def grade_columns(summary: FloatArray, scale: Scale, gold: Gold | None) -> dict[str, FloatArray | pd.Index]:
    """From each item's `grade_summary`. Gold is taken as it was given, which may be between two levels."""
    expected, low, high = summary
    if gold is not None and gold.level is not None:
        exact = exact_positions(gold)
        known = np.flatnonzero(~np.isnan(exact))
        expected[known] = np.interp(exact[known], np.arange(len(scale.levels)), level_numbers(scale))
        low[known], high[known] = np.floor(exact[known]), np.ceil(exact[known])
    levels = pd.Index(scale.levels)
    return {
        "expected": expected,
        "grade_low": levels.take(low.astype(int)),
        "grade_high": levels.take(high.astype(int)),
    }
