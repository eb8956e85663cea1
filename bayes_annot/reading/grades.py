"""Gold on the ratings' own scale: levels, means of levels, and the cut that makes them negative or positive."""

import math
from dataclasses import replace

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.column import objects, recode
from bayes_annot.data.ids import id_hashes, natural_order
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.ratings import UNKNOWN, Gold, Ratings
from bayes_annot.data.scale import Label, Scale
from bayes_annot.data.values import is_number, key
from bayes_annot.errors import DataError
from bayes_annot.reading.scales.cuts import direction


def positions(scale: Scale, values: list[Label]) -> FloatArray:
    """Where each value stands among the levels: a fraction for a number between two steps, and NaN off the scale."""
    place = {key(level): code for code, level in enumerate(scale.levels)}
    found = np.array([place.get(key(value), np.nan) for value in values], dtype=float)
    if scale.ordered and len(place) > 2 and not scale.own and (sign := direction(scale.levels)):
        numbers = np.array([value if is_number(value) else np.nan for value in values], dtype=float)
        between = np.interp(sign * numbers, sign * scale.numbers, np.arange(len(place)), np.nan, np.nan)
        return np.where(np.isnan(found), between, found)
    return found


def graded(data: Ratings, values: list[Label], by_item: IntArray) -> Gold | None:
    """The gold as levels, if all its `values` are on the scale. `by_item` holds positions in them."""
    if np.isnan(found := positions(data.scale, values)).any():
        return None
    if not (found % 1).any():
        return Gold(None, recode(by_item, found.astype(np.int32)))
    grade, known = np.append(found, np.nan)[by_item], by_item != UNKNOWN
    # Halves go up or down by the item's id. Rounding to even would empty the odd levels of a mean of two.
    is_up = id_hashes(data.items[known]) % 2
    level = np.full(len(grade), UNKNOWN, dtype=np.int32)
    level[known] = np.floor(grade[known] + 0.5 + np.where(is_up, 1e-9, -1e-9))
    return Gold(None, level, grade=grade)


def exact_positions(gold: Gold) -> FloatArray:
    """(item,): with NaN for no gold."""
    assert gold.level is not None
    return np.where(gold.level == UNKNOWN, np.nan, gold.level) if gold.grade is None else gold.grade


def reaches(data: Ratings, source: str, values: list[Label], deciding_level: Label) -> IntArray:
    """1 for each value at the deciding level or above it."""
    if (sign := direction(data.levels)) and all(map(is_number, [*values, deciding_level])):
        return (sign * np.array(values) >= sign * deciding_level).astype(np.int32)
    found = positions(data.scale, [*values, deciding_level])
    if np.isnan(found).any():
        odd = [*values, deciding_level][np.isnan(found).argmax()]
        raise DataError(
            f"{source}: {option('deciding_level', deciding_level)} cuts the scale {listed(data.levels)}, and "
            f"{shown(odd)} is not on it. Correct it, or list the gold's positive classes in {option('positive')}."
        )
    return (found[:-1] >= found[-1]).astype(np.int32)


def is_among(data: Ratings, values: list[Label], positive: list[Label]) -> IntArray:
    """1 for each listed value. A mean counts as the level that it has reached, as it does with a deciding level."""
    keys, found = set(map(key, positive)), positions(data.scale, values)
    reached = [value if np.isnan(at) else data.levels[int(at)] for value, at in zip(values, found, strict=True)]
    return np.array([bool({key(v), key(level)} & keys) for v, level in zip(values, reached, strict=True)], np.int32)


def lowest_positive(scale: Scale, positive: list[Label]) -> Label | None:
    """The deciding level, if these are the top levels of the scale."""
    keys = set(map(key, positive))
    top = scale.levels[-len(keys) :]
    return top[0] if scale.ordered and len(top) < len(scale.levels) and set(map(key, top)) == keys else None


def unused_levels(scale: Scale, values: list[Label]) -> list[Label]:
    """The levels that these values imply and the scale lacks. On an ordered one, only numbers have a known place."""
    found = positions(scale, values)
    if not scale.ordered:
        return [value for value, at in zip(values, found, strict=True) if np.isnan(at)]
    if not direction(scale.levels) or not all(is_number(value) and math.isfinite(value) for value in values):
        return []
    if (
        scale.bin_starts is None
        and not (scale.numbers % 1).any()
        and np.abs(np.diff(scale.numbers)).min(initial=2) == 1
    ):
        return sorted({step(value) for value in values for step in (math.floor, math.ceil)} - set(scale.levels))
    return [value for value, at in zip(values, found, strict=True) if np.isnan(at)]


def with_levels(data: Ratings, more: list[Label]) -> Ratings:
    """The ratings on a scale that also has these levels. Each bin keeps the levels that it had."""
    scale, gold = data.scale, data.gold
    levels = [*scale.levels, *more]
    if all(map(is_number, levels)):
        levels.sort(reverse=direction(scale.levels) < 0)
    elif not scale.ordered:
        levels = [levels[place] for place in natural_order(objects(map(key, levels)))]
    moves = objects(levels).get_indexer(objects(scale.levels))
    starts = scale.bin_starts and (0, *moves[list(scale.bin_starts[1:])].tolist())
    if gold is not None and gold.level is not None:
        grade = None if gold.grade is None else np.interp(gold.grade, np.arange(len(moves)), moves)
        gold = replace(gold, level=recode(gold.level, moves), grade=grade)
    scale = replace(scale, levels=tuple(levels), bin_starts=starts)
    return replace(data, scale=scale, level_codes=recode(data.level_codes, moves), gold=gold)
