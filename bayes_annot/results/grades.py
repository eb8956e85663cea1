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
    """Return the number that each level counts as in a mean or a distance.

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
    """Return, for each bin, the mean of the numbers that its levels count as."""
    if scale.bin_means:
        return np.array(scale.bin_means)
    return np.bincount(scale.bins, level_numbers(scale)) / np.bincount(scale.bins)


def grade_summary(chances: FloatArray, scale: Scale, prob: float) -> FloatArray:
    """Return the expected grade, and the positions of the levels that bound an equal-tailed interval, as (3, row).

    On a binned scale the grades are the bins. Each counts as the mean of its levels, and is covered whole.
    """
    cumulative = chances[:, :-1].cumsum(axis=1)
    tail = (1 - prob) / 2
    low_bin = (cumulative <= tail).sum(axis=1)
    high_bin = (cumulative < 1 - tail).sum(axis=1)
    low_level = np.searchsorted(scale.bins, low_bin)
    high_level = np.searchsorted(scale.bins, high_bin, side="right") - 1
    return np.stack([chances @ bin_numbers(scale), low_level, high_level])


def grade_columns(summary: FloatArray, scale: Scale, gold: Gold | None) -> dict[str, FloatArray | pd.Index]:
    """Turn each item's `grade_summary` into columns. Gold counts as given, which may be between two levels."""
    expected, low, high = summary
    if gold is not None and gold.level is not None:
        exact = exact_positions(gold)
        known = np.flatnonzero(~np.isnan(exact))
        expected[known] = np.interp(exact[known], np.arange(len(scale.levels)), level_numbers(scale))
        low[known] = np.floor(exact[known])
        high[known] = np.ceil(exact[known])
    levels = pd.Index(scale.levels)
    return {
        "expected": expected,
        "grade_low": levels.take(low.astype(int)),
        "grade_high": levels.take(high.astype(int)),
    }
