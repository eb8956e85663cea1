"""Values such as 99 or -1 that stand apart from a scale, as codes for "no rating" and slips of the keyboard do.

One of them would move the scale's middle, and so most of the labels. They are refused unless the scale is stated.
"""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import is_number
from bayes_annot.errors import DataError
from bayes_annot.reading.scales.cuts import LONG, direction
from bayes_annot.reading.scales.use import Use
from bayes_annot.reading.scales.words import is_no_opinion

WELL_USED = 20
"""Ratings at the top of a short scale, after which an unused step shows that the scale has ended. Two take half."""
RARE = 0.1
_LIKE_A_CODE = re.compile(r"-[1-9]|-?(9+|9+[678]|88+|77+)")


def require_no_stray(data: Ratings, use: Callable[[], Use]) -> None:
    """`use` gives the `level_use` of all the ratings."""
    scale = data.scale
    if not scale.ordered or len(scale.levels) < 3:
        return
    if not direction(scale.levels):
        ends = {0, len(scale.levels) - 1}  # in the middle of a scale, "don't know" is a step like any other
        declining = [position for position in sorted(ends) if is_no_opinion(scale.levels[position])]
        _refuse(data, use, declining, "is ordered by its number, but seems to decline to rate")
    elif scale.own is None:
        _refuse(data, use, _on_one_scale(scale.numbers, use().sum(axis=0)), "lies apart from the others")
    else:
        _refuse(data, use, _on_own_scales(data, use()), "lies apart from the others on its annotator's scale")


def is_like_a_code(value: Label) -> bool:
    return bool(_LIKE_A_CODE.fullmatch(f"{value:.15g}"))


def strays(numbers: FloatArray, counts: IntArray) -> IntArray:
    """The positions of those among some rising numbers, used `counts` times each, that are no part of their scale."""
    if numbers.tolist() == [-1, 0, 1]:  # a failed call beside verdicts of 0 and 1 looks like a scale, but is rare
        return np.flatnonzero([counts[0] < RARE * counts.sum()])
    if len(numbers) < 3 or np.allclose(np.diff(numbers), numbers[1] - numbers[0]):
        return np.empty(0, dtype=int)
    return np.flatnonzero(_codes_apart(numbers, counts) | _beyond_a_short_scale(numbers, counts) | _far_out(numbers))


def _codes_apart(numbers: FloatArray, counts: IntArray) -> BoolArray:
    """Ends that look like codes, and lie well outside the rest, or below a scale that has nothing else under zero."""
    is_code = np.zeros(len(numbers), dtype=bool)
    for end in {*range(len(numbers))[:3], *range(len(numbers))[-3:]}:
        is_code[end] = is_like_a_code(numbers[end])
    is_code &= ~_negative_steps(numbers, counts, numbers[~is_code])
    if len(rest := numbers[~is_code]) < 2:
        return np.zeros_like(is_code)
    reach = max(2, np.ptp(rest) / 2)
    is_outside = (numbers <= rest[0] - reach) | (numbers >= rest[-1] + reach)
    is_symmetric = numbers[0] == -numbers[-1] and numbers[1] < 0
    is_only_negative = (numbers < 0) & (rest[0] >= 0) & (rest[-1] > 2 or len(rest) > 3)
    if len(rest) > LONG:  # a long scale may have a tail just below zero, and so few ratings there move nothing
        is_only_negative &= (counts > 2) | (numbers < -np.ptp(rest) / 10)
    return is_code & (is_outside | is_only_negative) & (not is_symmetric)


def _negative_steps(numbers: FloatArray, counts: IntArray, plain: FloatArray) -> BoolArray:
    """Two or more of -1, -2 and so on, if the scale reaches as far above zero, or has a zero and uses them often."""
    is_step = (numbers < 0) & (numbers > -9)
    if np.count_nonzero(is_step) < 2:
        return np.zeros_like(is_step)
    is_balanced = -numbers[is_step][0] >= plain.max(initial=0)
    return is_step & (is_balanced or (0 in numbers and counts[is_step].sum() >= RARE * counts.sum()))


def _beyond_a_short_scale(numbers: FloatArray, counts: IntArray) -> BoolArray:
    """Values after a gap, where a scale of single steps from 0 or 1 is still well used at its top."""
    bottom = np.searchsorted(numbers, 0)
    gaps = bottom + np.flatnonzero(np.diff(numbers[bottom:]) > 1)
    if not len(gaps) or numbers[bottom] > 1 or not 1 <= (top := gaps[0]) - bottom < 2 * LONG or numbers[top] > LONG:
        return np.zeros(len(numbers), dtype=bool)
    is_beyond = np.arange(len(numbers)) > top
    n_beyond, n_unused = counts[is_beyond].sum(), numbers[top + 1] - numbers[top] - 1
    are_codes = all(value in (7, 8) or is_like_a_code(value) for value in numbers[is_beyond][: LONG + 1])
    are_rare = n_beyond <= 2 * RARE * counts[top] or (n_unused >= 2 and n_beyond < RARE * counts.sum())
    return is_beyond & (counts[top] * min(n_unused, 2) >= WELL_USED) & (are_codes or are_rare)


def _far_out(numbers: FloatArray) -> BoolArray:
    """An end that lies five times as far from its neighbour as all the rest span."""
    is_far = np.zeros(len(numbers), dtype=bool)
    if len(numbers) > 3:
        is_far[-1] = numbers[-1] - numbers[-2] > 5 * (numbers[-2] - numbers[0])
        is_far[0] = numbers[1] - numbers[0] > 5 * (numbers[-1] - numbers[1])
    return is_far


def _on_one_scale(numbers: FloatArray, counts: IntArray) -> list[int]:
    rising = np.argsort(numbers)
    return [position for position in rising[strays(numbers[rising], counts[rising])].tolist() if counts[position]]


def _on_own_scales(data: Ratings, use: Use) -> list[int]:
    """A code may stand apart on one annotator's scale, and not among everyone's ratings.

    The ends of a measurement move no middle, so there only a code that lies outside everyone's range is refused.
    """
    own, numbers = data.scale.own, data.scale.numbers
    assert own is not None
    outside_all, found = _codes_apart(numbers, use.sum(axis=0)), set[int]()
    for position, annotators in pd.Series(own.scale_of).groupby(list(own.scale_of)).indices.items():
        scale, theirs = own.scales[position], use[annotators]
        used, place = np.unique(theirs.indices, return_inverse=True)
        if scale.is_long and not scale.is_stated:
            found |= set(used[outside_all[used]].tolist())
        elif not scale.is_stated and theirs.sum() >= WELL_USED:
            found |= set(used[strays(numbers[used], np.bincount(place, theirs.data).astype(int))].tolist())
    return sorted(found)


def _refuse(data: Ratings, use: Callable[[], Use], positions: list[int], problem: str) -> None:
    if not positions:
        return
    values = [data.levels[position] for position in positions]
    times = counted(int(use()[:, positions[:1]].sum()), "time")
    place = ""
    for row in np.flatnonzero(data.level_codes == positions[0])[:1]:
        item, annotator = data.items[data.item_codes[row]], data.annotators[data.annotator_codes[row]]
        place = f", as by {shown(annotator)} for the item {shown(item)}"
    others = f" So it is with {listed(values[1:], 5)}." * (len(values) > 1)
    raise DataError(
        f"{data.source}: the rating {shown(values[0])} ({times}{place}) {problem}.{others} "
        f'If it means "no rating", pass {option("missing", values)}{_if_real(data, values[0])}'
    )


def _if_real(data: Ratings, value: Label) -> str:
    """The rest of the advice, for a value that is a rating after all."""
    if data.scale.own:
        return ", or empty those cells if others give it as a rating. If it is real, give their edges in bins=."
    if len(data.levels) > LONG and is_number(value) and not is_like_a_code(value):
        return f". If it is a real measurement, pass {option('bins', 'own')}, under which it moves no other rating."
    return (
        f". If it is a step of the scale, list all the steps in order with {option('levels')}. "
        f"If the ratings are classes, pass {option('truth', 'class')}."
    )
