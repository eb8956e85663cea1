"""The known truth of some items, matched to the classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, encode, objects, recode
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.ratings import UNKNOWN, Gold, Ratings, warn_all
from bayes_annot.data.scale import Label
from bayes_annot.data.values import empty_marks, key, parsed
from bayes_annot.errors import DataError
from bayes_annot.reading.gold_sources import as_series
from bayes_annot.reading.grades import (
    exact_positions,
    graded,
    is_among,
    lowest_positive,
    positions,
    reaches,
    unused_levels,
    with_levels,
)
from bayes_annot.reading.scales.cuts import direction
from bayes_annot.reading.scales.strays import WELL_USED, strays
from bayes_annot.reading.scales.words import ordered_words, side

type Classes = tuple[Label, Label]

IS_CUT = "gold_is_cut"
"""In `Ratings.options`: the gold so far was graded, so that a later batch of only 0 and 1 is graded too."""


def with_gold(data: Ratings, gold: Any, positive: Label = None) -> Ratings:
    """The ratings with this truth added to any that they have.

    `gold` is a Series or mapping by item, a table or its path, or a sequence with one value for each item.
    """
    added = add_gold(data, gold, positive)
    warn_all(added.warnings[len(data.warnings) :])
    return added


def add_gold(data: Ratings, gold: Any, positive: Label = None, *, may_add_levels: bool = False) -> Ratings:
    """`with_gold`, with warnings stored but not raised. A gold grade or class may be one that nobody gave."""
    source, series = as_series(gold, data)
    truth = _classes_in(series, data)
    ids, truth = series.index[truth.codes != EMPTY], truth.take(truth.codes != EMPTY)
    if blank := len(series) - len(ids):
        data = replace(data, notes=(*data.notes, f"Left out {counted(blank, 'missing value')} of the gold."))
    items = match_ids(data.items, ids)
    data = _warn_of_unknown(data, source, ids[items < 0].unique(), none_known=not (items >= 0).any())
    if not (items >= 0).any():
        return oriented(data, positive) if positive is not None and _is_level(data, positive) else data
    by_item = _by_item(data, source, items[items >= 0], truth.take(items >= 0))
    values = list(truth.values)
    if may_add_levels and data.options.get("truth") in ("grade", "class") and positive is None:
        data = _with_unused_levels(data, values, by_item)
    if is_list_like(positive := _one_or_several(data, positive, values)):
        data, positive = _with_positives(data, source, values, positive), None
    if _orders_scale(data, values, positive):
        data = oriented(data, positive)
    if data.options.get("truth") in ("grade", "class") and len(data.levels) != 2:
        new = _as_levels(data, source, values, by_item, positive)
    elif positive is None and (is_positive := _cut(data, source, values)) is not None:
        new = replace(graded(data, values, by_item) or Gold(None, None), binary=recode(by_item, is_positive))
        data = replace(data, options={**data.options, IS_CUT: True})
    else:
        new = _coded(data, source, values, by_item, positive)
    merged = new if data.gold is None else _merged(data, data.gold, new, source)
    return replace(data, gold=merged, notes=(*data.notes, _note(new, data)))


def carried_over(old: Ratings, new: Ratings) -> Ratings:
    """`new` with the gold of `old`, of which it is another coding."""
    if old.gold is None:
        return new
    rows = old.items.get_indexer(new.items)
    position = {key(level): code for code, level in enumerate(new.levels)}
    moves = np.array([position.get(key(level), UNKNOWN) for level in old.levels])
    binary = None if old.gold.binary is None else recode(rows, old.gold.binary)
    level = None if old.gold.level is None else recode(recode(rows, old.gold.level), moves)
    if old.gold.grade is None:
        return replace(new, gold=Gold(binary, level, old.gold.classes))
    means = np.interp(old.gold.grade, np.arange(len(old.levels)), old.scale.numbers).round(12)
    return add_gold(new, pd.Series(means, old.items).iloc[rows[rows >= 0]].dropna())


def oriented(data: Ratings, positive: Label) -> Ratings:
    """A scale of two levels with this one on top, or a longer one on which these levels mean positive."""
    if is_list_like(positive := _one_or_several(data, positive, [])):
        if lowest_positive(data.scale, positive) is None and data.gold is None:
            raise DataError(
                f"{data.source}: without gold, a list in {option('positive')} must be the top levels of an ordered "
                f"scale, and the levels are {listed(data.levels)}. State their order with {option('levels')}."
            )
        return _with_positives(data, data.source, [], positive)
    if not _is_level(data, positive):
        raise DataError(
            f"{data.source}: positive={shown(positive)} must be a class of the gold, or a level of a scale that has "
            f"two. The levels are {listed(data.levels)}. To order a longer scale, use {option('levels')}."
        )
    if key(data.levels[1]) == key(positive):
        return replace(data, scale=replace(data.scale, ordered=True))
    gold = data.gold
    if gold is not None and gold.binary is not None:
        raise DataError(f"{data.source}: positive={shown(positive)} contradicts the gold so far. Leave it out.")
    if gold is not None and gold.level is not None:
        gold = replace(gold, level=recode(gold.level, np.array([1, 0])))
    scale = replace(data.scale, levels=data.scale.levels[::-1], ordered=True)
    return replace(data, scale=scale, level_codes=1 - data.level_codes, gold=gold)


def _one_or_several(data: Ratings, positive: Label, values: list[Label]) -> Label:
    """The command line makes a list of a class that has a comma in its name."""
    if not is_list_like(positive):
        return positive
    if not (parts := list(positive)):
        raise DataError(f"{option('positive')} lists nothing. Name the classes or levels that mean positive.")
    whole = ",".join(map(str, parts))
    if len(parts) > 1 and isinstance(key(whole), str) and key(whole) in map(key, [*values, *data.levels]):
        return whole
    return parts[0] if len(parts) == 1 and _is_level(data, parts[0]) else [*map(parsed, parts)]


def _with_positives(data: Ratings, source: str, values: list[Label], positive: list[Label]) -> Ratings:
    earlier = data.options.get("positive")
    if unknown := [name for name in positive if key(name) not in map(key, [*values, *data.levels, *(earlier or ())])]:
        raise DataError(
            f"{source}: {option('positive')} lists {listed(unknown)}, which is not among the levels "
            f"{listed(data.levels)} or in the gold. Check the spelling."
        )
    if not data.scale.ordered or data.options.get("truth") in ("grade", "class"):
        raise DataError(
            f"{source}: a list in {option('positive')} makes the truth negative or positive, and these ratings are "
            f"read as grades or classes. Fit again with it, and with their order in {option('levels')}."
        )
    lowest, decided = lowest_positive(data.scale, positive), data.options.get("deciding_level")
    if set(map(key, earlier or positive)) != set(map(key, positive)) or key(decided) not in ("", key(lowest)):
        was = listed(earlier) if earlier else f"{shown(decided)} and above"
        raise DataError(f"{source}: positive has meant {was} so far. Leave out {option('positive')}, or fit again.")
    return replace(data, options={**data.options, "positive": positive})


def _cut(data: Ratings, source: str, values: list[Label]) -> IntArray | None:
    """Which values are positive, if the user has said where graded gold is cut and these are not plain yes and no."""
    positive, deciding_level = data.options.get("positive"), data.options.get("deciding_level")
    if positive is None and deciding_level is None:
        return None
    is_listed = positive is not None and any(key(value) in map(key, positive) for value in values)
    is_graded = (positive is not None or IS_CUT in data.options) and not np.isnan(positions(data.scale, values)).any()
    if not (is_listed or is_graded) and two_classes(data, source, values, None):
        return None
    return reaches(data, source, values, deciding_level) if positive is None else is_among(data, values, positive)


def _with_unused_levels(data: Ratings, values: list[Label], by_item: IntArray) -> Ratings:
    """Gold that is mostly off the scale, or plainly yes and no, is in another coding and gains nothing."""
    more, off = unused_levels(data.scale, values), np.isnan(positions(data.scale, values))
    if not more or off[by_item[by_item != UNKNOWN]].mean() >= 0.5 or set(map(key, values)) <= {0, 1}:
        return data
    if data.options["truth"] == "grade" and not _adjoin(data, more):
        return data
    doubt = (
        f"The gold needs {counted(len(more), 'level')} that nobody gave, now on the scale: {listed(more)}. "
        f"If that is a slip, correct the gold. If not, state the scale with {option('levels')}."
    )
    data = with_levels(data, more)
    scale = replace(data.scale, ordered=data.scale.ordered and data.options["truth"] == "grade")
    return replace(data, scale=scale, warnings=(*data.warnings, doubt))


def _adjoin(data: Ratings, more: list[Label]) -> bool:
    """Whether further grades continue the scale, unlike a code such as 99 or -1."""
    if not direction(data.levels):
        return True
    numbers = np.union1d(data.scale.numbers, more)
    is_new = np.isin(numbers, more)
    return not is_new[strays(numbers, np.where(is_new, 1, WELL_USED))].any()


def _as_levels(data: Ratings, source: str, values: list[Label], by_item: IntArray, positive: Label) -> Gold:
    truth = data.options["truth"]
    if positive is not None:
        raise DataError(f"{source}: the truth is a {truth}, so none is positive. Leave out {option('positive')}.")
    if (gold := graded(data, values, by_item)) is None:
        off = [value for value, at in zip(values, positions(data.scale, values), strict=True) if np.isnan(at)]
        raise DataError(
            f"{source}: the truth is a {truth}, and the gold's {listed(off, 5)} is not among the levels "
            f"{listed(data.levels)}. Write the gold as the ratings are, or fit with all levels in {option('levels')}."
        )
    return gold


def _is_level(data: Ratings, positive: Label) -> bool:
    return len(data.levels) == 2 and key(positive) in map(key, data.levels)


def _orders_scale(data: Ratings, values: list[Label], positive: Label) -> bool:
    """With 0/1 gold beside ratings of 1 and 2, positive=1 is about the gold and must not turn the scale over."""
    if positive is None or not _is_level(data, positive):
        return False
    keys = set(map(key, values))
    return not data.scale.ordered or key(positive) not in keys or keys <= set(map(key, data.levels))


def _classes_in(series: pd.Series, data: Ratings) -> Column:
    """The values with one spelling each, and marks for "unknown" empty."""
    column = encode(series)
    marks = {*empty_marks(map(key, column.values)), *map(key, data.scale.missing), "unknown"}
    unknown = marks - set(map(key, data.levels))
    spelling: dict[Label, Label] = {}
    codes = [
        spelling.setdefault(key(value), (len(spelling), parsed(value)))[0] if n and key(value) not in unknown else EMPTY
        for value, n in zip(column.values.to_numpy(), column.counts(), strict=True)
    ]
    return Column(recode(column.codes, np.array(codes)), objects(value for _, value in spelling.values()))


def _warn_of_unknown(data: Ratings, source: str, unknown: pd.Index, none_known: bool) -> Ratings:
    if len(unknown) and none_known:
        raise DataError(
            f"{source}: none of its items was rated. Its ids are like {listed(unknown, 3)}, and the ratings' like "
            f"{listed(data.items, 3)}. Write them alike, or leave out {option('gold')}."
        )
    if not len(unknown) and not none_known:
        return data
    text = f"Ignored the gold of {counted(len(unknown), 'item')} with no ratings: {listed(unknown, 5)}."
    return replace(data, warnings=(*data.warnings, "The gold is empty, so none is used." if none_known else text))


def _by_item(data: Ratings, source: str, items: IntArray, truth: Column) -> IntArray:
    by_item = np.full(len(data.items), UNKNOWN, dtype=np.int32)
    by_item[items] = truth.codes
    if (clashes := np.flatnonzero(by_item[items] != truth.codes)).size:
        item = items[clashes[0]]
        both = [truth.values[truth.codes[clashes[0]]], truth.values[by_item[item]]]
        raise DataError(f"{source}: the item {shown(data.items[item])} has conflicting gold: {listed(both)}. Keep one.")
    return by_item


def _coded(data: Ratings, source: str, values: list[Label], by_item: IntArray, positive: Label) -> Gold:
    classes = two_classes(data, source, values, positive)
    binary = None if classes is None else recode(by_item, np.array([key(v) == key(classes[1]) for v in values]))
    on_scale = graded(data, values, by_item)
    if binary is None and on_scale is not None:
        return on_scale
    level = None if on_scale is None or on_scale.grade is not None else on_scale.level
    if binary is not None and data.scale.is_binary:
        level = binary
    elif binary is not None and level is not None and _rated_higher(data, binary, level):
        level = None
    if binary is None:
        raise DataError(
            f"{source}: the gold's classes {listed(sorted(values, key=str))} are neither plainly negative and "
            f"positive, nor among the levels {listed(data.levels)}. Name the positive class, or list several, "
            f"with {option('positive')}. If they are levels that nobody gave, list all in {option('levels')}."
        )
    return Gold(binary, level, classes or (0, 1))


def two_classes(data: Ratings, source: str, values: list[Label], positive: Label) -> Classes | None:
    """Negative and positive, if the values are no more than those."""
    keys = set(map(key, values))
    scale = (data.levels[0], data.levels[1]) if len(data.levels) == 2 and data.scale.ordered else None
    earlier = data.gold.classes if data.gold is not None and data.gold.binary is not None else None
    if keys == {1} and positive is None and earlier is None and scale and scale[0] == 1 and scale[1] != 0:
        raise DataError(
            f"{source}: all the gold is 1, which could mean positive, or the lower of the levels {listed(scale)}. "
            f"If it is the level, pass {option('positive', scale[1])}. If it means positive, write it as True."
        )
    pairs = [pair for pair in (earlier, scale, (0, 1), (-1, 1), _worded(values)) if pair]
    fitting = [pair for pair in pairs if keys <= set(map(key, pair))]
    if positive is None and not fitting and earlier and earlier[0] == f"not {earlier[1]}":
        positive = earlier[1]  # the first gold held positives only, so the negative class had no name yet
    if positive is None:
        return next(iter(fitting), None)
    if agreed := [pair for pair in fitting if key(pair[1]) == key(positive)]:
        return agreed[0]
    others = [value for value in values if key(value) != key(positive)]
    if key(positive) not in keys and _is_level(data, positive) and fitting:
        return fitting[0]
    if len(others) > 1:
        raise DataError(
            f"{source}: the gold must have the class positive={shown(positive)} and one other, "
            f"but its classes are {listed(sorted(values, key=str))}. To make all others negative, give a list, as in "
            f"{option('positive', [positive])}."
        )
    name = next((value for value in values if value not in others), parsed(positive))
    return (others[0] if others else f"not {name}", name)


def _worded(values: list[Label]) -> Classes | None:
    if all(isinstance(value, bool) for value in values):
        return (False, True)
    if len(values) == 1 and (only := side(values[0])) is not None:
        return (f"not {values[0]}", values[0]) if only else (values[0], f"not {values[0]}")
    if len(values) != 2 or not all(isinstance(value, str) and not any(map(str.isdigit, value)) for value in values):
        return None
    order = ordered_words(values)
    opposed = {side(value) for value in values} == {0, 1} or any(key(a) in key(b) for a, b in (values, values[::-1]))
    return (order[0], order[1]) if order and opposed else None


def _rated_higher(data: Ratings, binary: IntArray, level: IntArray) -> bool:
    """Whether the positives are mostly rated above their gold, as when 0/1 truth stands beside a scale of 0 to 4."""
    if not data.scale.ordered or np.count_nonzero(binary == 1) < 5:
        return False
    own = binary[data.item_codes] == 1
    return bool(own.any() and (data.level_codes[own] > level[data.item_codes[own]]).mean() > 0.5)


def _merged(data: Ratings, old: Gold, new: Gold, source: str) -> Gold:
    def both(before: np.ndarray | None, after: np.ndarray | None) -> IntArray | None:
        if before is None or after is None:
            return None
        if (clashes := np.flatnonzero((before != UNKNOWN) & (after != UNKNOWN) & (before != after))).size:
            raise DataError(
                f"{source}: the gold of {counted(len(clashes), 'item')} conflicts with the gold so far: "
                f"{listed(data.items[clashes], 5)}. Keep one."
            )
        return np.where(after == UNKNOWN, before, after)

    if old.binary is not None and new.binary is not None and key(new.classes[1]) == key(old.classes[0]):
        raise DataError(
            f"{source}: {shown(new.classes[1])} is the negative class of the gold so far, so it cannot be positive."
        )
    # A class that has not been seen yet has only a stand-in for a name.
    names = old.classes if old.binary is None or {0, 1} <= set(old.binary.tolist()) else new.classes
    merged = Gold(both(old.binary, new.binary), both(old.level, new.level), names)
    if merged.level is not None and (old.grade is not None or new.grade is not None):
        before, after = exact_positions(old), exact_positions(new)
        both(*(np.nan_to_num(grade, nan=UNKNOWN).round(6) for grade in (before, after)))
        merged = replace(merged, grade=np.where(np.isnan(after), before, after))
    if merged.binary is None and merged.level is None:
        classes = old.classes if old.binary is not None else data.levels
        raise DataError(f"{source}: the gold so far has the classes {listed(classes)}. Use the same ones.")
    return merged


def _note(gold: Gold, data: Ratings) -> str:
    if gold.binary is None:
        assert gold.level is not None
        note = f"Gold for {counted(np.count_nonzero(gold.level != UNKNOWN), 'item')}, as levels of the scale."
        between = 0 if gold.grade is None else np.count_nonzero(gold.grade % 1 > 0)
        return note + f" {between:,} lie between two levels, and have the nearest as their label." * bool(between)
    no, yes = (int(np.count_nonzero(gold.binary == code)) for code in (0, 1))
    meaning, also = shown(gold.classes[1]), gold.level is not None and len(data.levels) > 2
    if IS_CUT in data.options:
        positive, also = data.options.get("positive"), False
        meaning = listed(positive) if positive else f"{shown(data.options['deciding_level'])} and above"
    note = f"Gold for {counted(no + yes, 'item')}: {yes:,} positive ({meaning}), {no:,} negative."
    return note + " Models of grades or classes take these values as levels." * also
