"""Whether numbers are steps of a scale, or only the codes of classes."""

import math

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.column import pair_codes
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.reading.scales.cuts import LONG

ON_A_SCALE, AMONG_CODES = 0.5, 0.1
"""How far neighbours lie from distant pairs toward equal ones: if errors fall off geometrically, and next to none."""
CLEAR_AGREEMENT = 1.0
"""The log of how much commoner equal pairs are than distant ones, each beside chance."""
EXACT = 0.9
"""A kappa. Above it there are too few disagreements to show which levels are alike."""
FALSE_ALARMS = 0.01
MOST_CODES = 10_000
MOST_CELLS = 2_000_000
"""Items times levels that are looked at."""


def are_codes(data: Ratings) -> bool:
    """Whether the ratings show that neighbouring levels are not alike. With too little data they show nothing.

    Take how often two ratings of an item are equal, neighbours or further apart, each as a log ratio to chance. On a
    scale, neighbours lie well between the other two. Among codes they are hardly commoner than distant pairs, and
    that must be more than sampling the items explains. It is tested over the whole scale and at each boundary, as
    classes that look alike often have codes side by side.
    """
    if not _may_be_codes(data):
        return False
    given = _counts(data)
    weight = 1 / np.maximum(given.sum(axis=1, keepdims=True) - 1, 1)  # so that an item counts as its ratings do
    shares = given.sum(axis=0, keepdims=True) / max(given.sum(), 1)
    pairs = _pairs(given, given * (given - 1)) * weight
    chance = _pairs(shares, shares**2)[:, 0] * given.sum()
    by_chance = (shares**2).sum()
    if len(data.levels) > LONG and pairs[0, :, -1].sum() > given.sum() * (by_chance + EXACT * (1 - by_chance)):
        return True  # nobody measures on a long scale so exactly
    testable = (chance > 1e-6).all(axis=0)
    pairs, total = pairs[..., testable], pairs.sum(axis=1)[:, testable] + 0.5
    ratio, influence = np.log(total / chance[:, testable]), pairs / total[:, None]
    bound = ndtri(1 - FALSE_ALARMS / len(data.levels))

    def falls_short(share: float, errors: float) -> BoolArray:
        contrast = np.array([share, -1, 1 - share])
        variance = (np.tensordot(contrast, influence, 1) ** 2).sum(axis=0) + contrast**2 @ (0.5 / total**2)
        return contrast @ ratio > errors * np.sqrt(variance)

    # Where annotators hardly agree at one boundary, there is no way from distant pairs to equal ones to measure.
    is_overall = (np.arange(len(testable)) == len(testable) - 1)[testable]
    is_measurable = ~is_overall & (ratio[0] - ratio[2] > CLEAR_AGREEMENT)
    is_short = falls_short(AMONG_CODES, 0) & falls_short(ON_A_SCALE, bound) & falls_short(1, bound)
    # Without gold on the levels, one odd boundary among many may be no more than where a slider rests.
    n_needed = 1 if data.gold else math.ceil(len(data.levels) / 10)
    return bool(
        (is_short & is_overall & (ratio[0] > ratio[2])).any() or np.count_nonzero(is_short & is_measurable) >= n_needed
    )


def _may_be_codes(data: Ratings) -> bool:
    """Whole numbers, or a few levels such as "2 - dog" or 2.1 that are in order only by their numbers."""
    scale = data.scale
    if not scale.ordered or scale.own or not 2 < len(scale.levels) <= MOST_CODES:
        return False
    if any(isinstance(level, float) for level in scale.levels):
        return len(scale.levels) <= LONG
    return all(any(map(str.isdigit, str(level))) for level in scale.levels)


def _counts(data: Ratings) -> FloatArray:
    """(item, level), of items with two ratings or more. Gold counts as one."""
    n_levels = len(data.levels)
    step = -(-len(data.items) * n_levels // MOST_CELLS)
    given, kept = np.zeros((-(-len(data.items) // step), n_levels)), np.flatnonzero(data.item_codes % step == 0)
    kept = kept[_is_first_opinion(data, kept)]
    cells = data.item_codes[kept].astype(np.intp) // step * n_levels + data.level_codes[kept]
    given += np.bincount(cells, minlength=given.size).reshape(given.shape)
    if data.gold is not None and data.gold.level is not None:
        known = np.flatnonzero(data.gold.level[::step] != UNKNOWN)
        given[known, data.gold.level[::step][known]] += 1
    return given[given.sum(axis=1) > 1]


def _is_first_opinion(data: Ratings, rows: IntArray) -> BoolArray:
    """A reader who repeats themselves gives equal pairs on any scale, so only their first rating of an item counts."""
    if data.is_anonymous:
        return np.ones(len(rows), dtype=bool)
    readers = (
        np.arange(len(data.annotators)) if data.condition is None else pd.factorize(data.annotator_facts["reader"])[0]
    )
    pairs = pair_codes(data.item_codes[rows], readers[data.annotator_codes[rows]])
    return ~pd.Index(pairs).duplicated()


def _pairs(given: FloatArray, equal: FloatArray) -> FloatArray:
    """(kind, item, place): equal, neighbouring and distant pairs, across each boundary and then over the scale."""
    below, total = given.cumsum(axis=1)[:, :-1], given.sum(axis=1)
    near = given[:, :-1] * given[:, 1:]
    across = [equal[:, :-1] + equal[:, 1:], near, below * (total[:, None] - below) - near]
    overall = [equal.sum(axis=1), near.sum(axis=1), (total**2 - (given**2).sum(axis=1)) / 2 - near.sum(axis=1)]
    return np.concatenate([across, np.array(overall)[..., None]], axis=2)
