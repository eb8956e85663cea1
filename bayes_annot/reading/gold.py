"""The known truth of some items, matched to the classes."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, encode, objects, recode
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.ratings import UNKNOWN, Gold, Ratings, warn_all
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, empty_marks, key, parsed
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.entries import truth_by_item
from bayes_annot.reading.formats import open_table
from bayes_annot.reading.keyed import item_columns
from bayes_annot.reading.scales.words import ordered_words, side
from bayes_annot.reading.table import Table

type Classes = tuple[Label, Label]


def with_gold(data: Ratings, gold: Any, positive: Label = None) -> Ratings:
    """The ratings with this truth added to any that they have.

    `gold` is a Series or mapping by item, a table or its path, or a sequence with one value for each item.
    """
    added = add_gold(data, gold, positive)
    warn_all(added.warnings[len(data.warnings) :])
    return added


def add_gold(data: Ratings, gold: Any, positive: Label = None) -> Ratings:
    """`with_gold`, with warnings stored but not raised."""
    source, series = as_series(gold, data)
    truth = _classes_in(series, data)
    ids, truth = series.index[truth.codes != EMPTY], truth.take(truth.codes != EMPTY)
    if blank := len(series) - len(ids):
        data = replace(data, notes=(*data.notes, f"Left out {counted(blank, 'missing value')} of the gold."))
    items = match_ids(data.items, ids)
    data = _warn_of_unknown(data, source, ids[items < 0].unique(), none_known=not (items >= 0).any())
    if not (items >= 0).any():
        return data if positive is None or not _is_level(data, positive) else oriented(data, positive)
    by_item = _by_item(data, source, items[items >= 0], truth.take(items >= 0))
    values = list(truth.values)
    if _orders_scale(data, values, positive):
        data = oriented(data, positive)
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
    return replace(new, gold=Gold(binary, level, old.gold.classes))


def oriented(data: Ratings, positive: Label) -> Ratings:
    """A scale of two levels with this one on top."""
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


def _is_level(data: Ratings, positive: Label) -> bool:
    return len(data.levels) == 2 and key(positive) in map(key, data.levels)


def _orders_scale(data: Ratings, values: list[Label], positive: Label) -> bool:
    """With 0/1 gold beside ratings of 1 and 2, positive=1 is about the gold and must not turn the scale over."""
    if positive is None or not _is_level(data, positive):
        return False
    keys = set(map(key, values))
    return not data.scale.ordered or key(positive) not in keys or keys <= set(map(key, data.levels))


def as_series(gold: Any, data: Ratings) -> tuple[str, pd.Series]:
    if isinstance(gold, pd.Series):
        return "the gold", gold.set_axis(gold.index.to_flat_index())
    if isinstance(gold, Mapping):
        return "the gold", pd.Series(objects(gold.values()), index=objects(gold))
    if getattr(gold, "ndim", None) == 1 and hasattr(gold, "to_series"):
        return "the gold", gold.to_series()
    if isinstance(gold, list | tuple) or (isinstance(gold, np.ndarray) and gold.ndim == 1):
        return "the gold", _by_position(gold.tolist() if isinstance(gold, np.ndarray) else gold, data)
    if not isinstance(gold, str | os.PathLike) and not hasattr(gold, "columns") and not hasattr(gold, "read"):
        raise DataError(f"gold must be a Series or mapping by item, a table or a path, not {type(gold).__name__}.")
    return _from_table(open_table(gold, what="the gold"), data)


def _from_table(table: Table, data: Ratings) -> tuple[str, pd.Series]:
    ids = item_columns(table, data.options.get("item"), or_first=True, rated=data.items)
    free = [name for name in table.names if name not in ids and not roles.is_unnamed(name)]
    names = (
        roles.best(free, "truth") or roles.best(free, "rating") or [n for n in free if not roles.has_role(n, "remark")]
    )
    if len(names) != 1 or not ids:
        raise table.error(
            f"no one column is plainly the {'truth' if ids else 'item'}. It has {listed(table.names, 30)}. "
            'Call the item\'s column "item" and the truth\'s "truth".'
        )
    table = table.without_summary(ids)
    item, truth = table.ids(ids)[0], table.column(names[0])
    if table.from_file and match_ids(data.items, ids)[0] >= 0 and not roles.has_role(names[0], "truth"):
        raise table.error(f'the first row ({listed(table.names)}) looks like data. Add the header "item,truth".')
    filled = recode(truth.codes, np.array([key(value) not in NO_VALUE for value in truth.values])) == 1
    if (nameless := filled & (item.codes == EMPTY)).any():
        raise table.error("this truth has no item. Fill it in, or remove the row.", int(nameless.argmax()))
    return table.source, truth_by_item(item, truth)


def _by_position(values: Any, data: Ratings) -> pd.Series:
    """A bare sequence goes with the rows of an array, whose numbers are the ids."""
    if data.items.dtype.kind not in "iu" or data.items.min() < 0 or data.items.max() >= len(values):
        raise DataError(
            f"gold has {counted(len(values), 'value')} and no ids, so it must have one for each row of an array of "
            "ratings. Otherwise pass a Series or mapping by item."
        )
    return pd.Series(objects(values))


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
    if not len(unknown) and not none_known:
        return data
    text = f"Ignored the gold of {counted(len(unknown), 'item')} with no ratings: {listed(unknown, 5)}."
    if none_known:
        text = f"{text if len(unknown) else ''} No item of {source} is used; the rated ids are {listed(data.items, 3)}."
    return replace(data, warnings=(*data.warnings, text.strip()))


def _by_item(data: Ratings, source: str, items: IntArray, truth: Column) -> IntArray:
    by_item = np.full(len(data.items), UNKNOWN, dtype=np.int32)
    by_item[items] = truth.codes
    if (clashes := np.flatnonzero(by_item[items] != truth.codes)).size:
        item = items[clashes[0]]
        both = [truth.values[truth.codes[clashes[0]]], truth.values[by_item[item]]]
        raise DataError(f"{source}: the item {shown(data.items[item])} has conflicting gold: {listed(both)}. Keep one.")
    return by_item


def _coded(data: Ratings, source: str, values: list[Label], by_item: IntArray, positive: Label) -> Gold:
    classes = _two_classes(data, source, values, positive)
    binary = None if classes is None else recode(by_item, np.array([key(v) == key(classes[1]) for v in values]))
    position = {key(level): code for code, level in enumerate(data.levels)}
    level = None
    if binary is not None and len(position) == 2 and data.scale.ordered:
        level = binary
    elif all(key(value) in position for value in values):
        level = recode(by_item, np.array([position[key(value)] for value in values]))
        if binary is not None and _rated_higher(data, binary, level):
            level = None
    if binary is None and level is None:
        raise DataError(
            f"{source}: the gold's classes {listed(sorted(values, key=str))} are neither plainly negative and "
            f"positive, nor among the levels {listed(data.levels)}. Use two classes, and name the positive one "
            f"with {option('positive')}."
        )
    return Gold(binary, level, classes or (0, 1))


def _two_classes(data: Ratings, source: str, values: list[Label], positive: Label) -> Classes | None:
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
            f"but its classes are {listed(sorted(values, key=str))}."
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
    def both(before: IntArray | None, after: IntArray | None) -> IntArray | None:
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
    if merged.binary is None and merged.level is None:
        classes = old.classes if old.binary is not None else data.levels
        raise DataError(f"{source}: the gold so far has the classes {listed(classes)}. Use the same ones.")
    return merged


def _note(gold: Gold, data: Ratings) -> str:
    if gold.binary is None:
        assert gold.level is not None
        return f"Gold for {counted(np.count_nonzero(gold.level != UNKNOWN), 'item')}, as levels of the scale."
    no, yes = (int(np.count_nonzero(gold.binary == code)) for code in (0, 1))
    note = f"Gold for {counted(no + yes, 'item')}: {yes:,} positive ({shown(gold.classes[1])}), {no:,} negative."
    also = gold.level is not None and len(data.levels) > 2
    return note + (" Models with a class for each label take these values as levels." if also else "")
