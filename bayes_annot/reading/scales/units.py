"""Telling that annotators rate in different units."""

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.data.scale import Scale
from bayes_annot.reading.scales.cuts import LONG, direction
from bayes_annot.reading.scales.use import Use

NARROW = 0.25
"""An annotator whose ratings span less than this share of the others' is on another scale."""
FEWEST_RATINGS = 20
"""Fewer do not show a scale."""
OUTLIERS = 0.01
"""The share of ratings left out at each end of a span."""
SURE_TO_MEET = 5
"""An annotator all but surely meets a part of the scale where this many of their ratings are expected."""
LUCK = 2
"""How many times wider than the others the widest annotator on one scale may be."""
LEAST_SHARE = 1 / 40
"""Of all ratings. A large crowd always has a few members who hardly move the slider."""
LEAST_SHARE_OF_SHY = 1 / 10
"""The same, for those who mostly give values that the others give too."""


def has_room_for_two(scale: Scale) -> bool:
    """Whether anyone could be in other units. Most scales are too short for that, and their ratings need no tally."""
    if len(scale.levels) < 3 or direction(scale.levels) != 1:
        return False
    return bool(np.diff(scale.numbers).min() < NARROW * np.ptp(scale.numbers))


def in_other_units(numbers: FloatArray, use: Use) -> BoolArray:
    """(annotator,): those whose ratings are much narrower than the others', or lie wholly apart from them."""
    n, everyone = use.sum(axis=1), use.sum(axis=0)
    low, high = _ends(numbers, use, OUTLIERS)
    shows, least = (n >= FEWEST_RATINGS) & (high > low), LEAST_SHARE
    if np.count_nonzero(everyone) <= LONG:
        odd = shows & (high - low < NARROW * _span(numbers, everyone, OUTLIERS))
        # Keeping to two steps of a short scale is a common habit. Only a value that nobody else gives shows more.
        odd &= (odd @ use == everyone)[everyone > 0].any()
    else:
        tail = np.clip(SURE_TO_MEET / n, OUTLIERS, 0.5)
        widest = np.argmax(shows * np.ptp(_ends(numbers, use, tail), axis=0))  # who may be too few to show in everyone
        of_widest = _span(numbers, use[[widest]].toarray()[0], np.maximum(tail, tail[widest]))
        odd = shows & (high - low < NARROW * np.maximum(_span(numbers, everyone, tail), of_widest / LUCK))
        odd |= _beyond_a_gap(_ends(numbers, use, 5 * OUTLIERS), shows)
        theirs = odd @ use
        if theirs[theirs < everyone].sum() > theirs.sum() / 2:
            least = LEAST_SHARE_OF_SHY
    return odd & (n[odd].sum() >= least * n.sum())


def _beyond_a_gap(ends: FloatArray, shows: BoolArray) -> BoolArray:
    """The fewer of those on the two sides of a stretch of the scale that no annotator's ratings cross, if any."""
    low, high = ends[:, shows][:, np.argsort(ends[0, shows])]
    above = ends[0] >= low[1:][low[1:] > np.maximum.accumulate(high)[:-1]].min(initial=np.inf)
    return min(shows & above, shows & ~above, key=np.count_nonzero)


def _span(numbers: FloatArray, counts: FloatArray, tail: FloatArray | float) -> FloatArray:
    shares = counts.cumsum() / counts.sum()
    return numbers[np.searchsorted(shares, 1 - tail)] - numbers[np.searchsorted(shares, tail, side="right")]


def _ends(numbers: FloatArray, use: Use, tail: FloatArray | float) -> FloatArray:
    """(2, annotator): their lowest and highest ratings, without this share at each end."""
    running = np.r_[0, use.data.cumsum()]
    before, n = running[use.indptr[:-1]], np.diff(running[use.indptr])
    ranks = before + np.ceil(np.stack([tail * n, (1 - tail) * n]))
    return numbers[use.indices[np.searchsorted(running, ranks) - 1]]
