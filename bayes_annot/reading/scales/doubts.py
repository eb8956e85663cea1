"""Warnings about a scale that was found in the ratings, and not stated."""

import re

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.scale import Label, Scale
from bayes_annot.data.values import is_number
from bayes_annot.reading.scales.use import Use
from bayes_annot.reading.scales.words import is_no_opinion, ordered_words, same_step

_LIKE_A_CODE = re.compile(r"-1|-?(9+|9+[678]|88+|77+)")
_RARE = 0.1


def scale_doubts(scale: Scale, use: IntArray) -> list[str]:
    """`use` is the number of ratings at each level."""
    if not scale.ordered and len(scale.levels) <= 30 and (alike := same_step(scale.levels)):
        return [
            f"The ratings {listed(alike)} seem to be one step, so the scale has no order. Spell each step one way, "
            f"or list them all in order with {option('levels')}."
        ]
    if not scale.ordered:
        return [
            f"The ratings would form an ordered scale without {shown(word)}. {_remedy(word)}"
            for word in _odd_word(scale.levels)
        ]
    if not all(map(is_number, scale.levels)):
        return [
            f"The rating {shown(word)} is ordered by its number, but seems to decline. {_remedy(word)}"
            for word in filter(is_no_opinion, scale.levels)
        ]
    # A failed call beside verdicts of 0 and 1 looks like the scale -1, 0, 1, except that it is rare.
    is_failure = scale.levels == (-1, 0, 1) and use[0] < _RARE * use.sum()
    return [
        f"The rating {code} ({counted(int(use[scale.levels.index(code)]), 'time')}) lies apart from the others, and "
        f"may be a code for a missing rating. If so, pass {option('missing', [code])}. If not, state the scale with "
        f"{option('levels')}."
        for code in ([-1] if is_failure else _isolated(scale.levels))
    ]


def own_scale_doubts(scale: Scale, use: Use, annotators: pd.Index) -> list[str]:
    """A code such as 99 may stand apart on one annotator's scale, and not among everyone's ratings."""
    found, known = dict[Label, list[int]](), _isolated(scale.levels)
    for j, codes in enumerate(np.split(use.indices, use.indptr[1:-1])):
        for code in _isolated(tuple(scale.levels[k] for k in codes.tolist())):
            if _LIKE_A_CODE.fullmatch(str(code)) and code not in known:
                found.setdefault(code, []).append(j)
    return [
        f"The rating {code} lies apart from the others of {listed(annotators[who], 5)}, and may be a code for a "
        f"missing rating. If so, empty those cells, or pass {option('missing', [code])} if it is nobody's real rating."
        for code, who in found.items()
    ]


def _remedy(word: Label) -> str:
    return (
        f'If it means "no rating", pass {option("missing", [word])}. '
        f"If it has a place on the scale, list them all in order with {option('levels')}."
    )


def _odd_word(words: tuple[Label, ...]) -> list[Label]:
    stems = {re.sub(r"\d", "", str(word)) for word in words}
    if not 3 <= len(words) <= 12 or len(stems) == 1:
        return []
    return [word for word in words if ordered_words([other for other in words if other != word])][:1]


def _isolated(numbers: tuple[Label, ...]) -> list[Label]:
    """Ends of a rising scale that look like -1 or 99 and stand apart, or that lie very far out."""
    ends = sorted({*numbers[:3], *numbers[-3:]})
    codes = [number for number in ends if _LIKE_A_CODE.fullmatch(str(number))]
    core = [number for number in numbers if number not in codes]
    if len(core) < 2:
        return []
    low, high = core[0], core[-1]
    reach = max(2, (high - low) / 2)
    apart = [code for code in codes if code <= low - reach or code >= high + reach or (code < 0 <= low and high > 2)]
    if len(core) > 3 and high - core[-2] > 5 * (core[-2] - low):
        apart.append(high)
    if len(core) > 3 and core[1] - low > 5 * (high - core[1]):
        apart.append(low)
    return apart
