"""A model's probabilities, by item and class."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, is_number, key, parsed
from bayes_annot.reading import roles
from bayes_annot.reading.features import column_numbers, framed, rows_by_item, with_items
from bayes_annot.reading.formats import open_table
from bayes_annot.reading.gold import two_classes
from bayes_annot.reading.grades import with_levels
from bayes_annot.reading.scales.words import side
from bayes_annot.reading.table import Table

_AFFIX = re.compile(
    r"(?i)^(?:(?:p|pr|probs?|proba|probability|probabilities|class|label)(?:[\W_]+|(?=\d)))+|[\W_]+prob\w*$"
)


@dataclass(frozen=True, eq=False)
class Sheet:
    """The user's table, before its columns are matched to classes."""

    table: Table
    items: pd.Index
    columns: list[Label]
    by_position: bool


def open_probabilities(data: Ratings, source: Any) -> tuple[Ratings, Sheet]:
    """The table, and the ratings with the items that it adds. Gold may cover those, so they come before it."""
    if isinstance(source, Mapping):
        source = pd.Series(source)
        source = pd.DataFrame(source.tolist(), source.index)
    if isinstance(source, list | np.ndarray) and np.array(source, dtype=object, ndmin=1).ndim == 1:
        source = pd.Series(source)
    source = framed(source, None, "probabilities")
    by_position = isinstance(source, pd.DataFrame) and isinstance(source.columns, pd.RangeIndex)
    table = open_table(source, "the probabilities")
    sheet = Sheet(*rows_by_item(table, "probabilities", data.options.get("item"), data.items), by_position)
    if not (found := match_ids(data.items, sheet.items) >= 0).any():
        raise table.error(
            f"its items ({listed(sheet.items, 3)}) are none of the rated ones ({listed(data.items, 3)}). "
            'Give the ids in a column "item", or as the index of a frame.'
        )
    found[~found] = np.isnan([column_numbers(sheet.table, name)[~found] for name in sheet.columns]).all(axis=0)
    if found.all():  # a row with no number in it adds no item
        return data, sheet
    extra = counted(int((~found).sum()), "item")
    if data.features is not None:
        doubt = f"Ignored the probabilities of {extra} with no ratings or features: {listed(sheet.items[~found], 5)}."
        return replace(data, warnings=(*data.warnings, doubt)), sheet
    data = replace(data, notes=(*data.notes, f"The probabilities add {extra} with no ratings."))
    return with_items(data, sheet.items[~found])[0], sheet


def with_probabilities(data: Ratings, sheet: Sheet, *, may_add_levels: bool) -> Ratings:
    """The scale must be the right way up by now, as one column is that of its top level."""
    data, columns, meaning = _matched(data, sheet, may_add_levels)
    values = _checked(sheet, columns)
    if len(columns) == 1:
        values = np.hstack([values, 1 - values] if _is_negative(data, sheet, columns[0]) else [1 - values, values])
    values = np.vstack([values, np.full(values.shape[1], np.nan)])[match_ids(sheet.items, data.items)]
    note = f"A model's probabilities for {counted(int(np.isfinite(values[:, 0]).sum()), 'item')}: {meaning}."
    if unused := [name for name in sheet.columns if name not in columns]:
        note += f" Columns not used: {listed(unused)}."
    return replace(data, probabilities=values, notes=(*data.notes, note))


def as_frame(data: Ratings) -> pd.DataFrame | None:
    """The probabilities, in a form that reads as they are."""
    if data.probabilities is None:
        return None
    names = data.levels if data.probabilities.shape[1] == len(data.levels) else ["negative", "positive"]
    return pd.DataFrame(data.probabilities, data.items, names)


def _matched(data: Ratings, sheet: Sheet, may_add_levels: bool) -> tuple[Ratings, list[Label], str]:
    """The columns in the order of the levels, or of negative and positive, and what they mean in words."""
    numeric = [name for name in sheet.columns if _may_be_chances(sheet.table, name)] or sheet.columns
    named = {key(_label(name)): name for name in numeric} | {key(name): name for name in sheet.columns}
    if all(key(level) in named for level in data.levels):
        columns = [named[key(level)] for level in data.levels]
        others = [name for name in numeric if name not in columns]
        is_open = may_add_levels and (not data.scale.ordered or all(is_number(_label(name)) for name in numeric))
        if others and is_open and _sum_to_one(sheet, numeric) and not _sum_to_one(sheet, columns):
            data = with_levels(data, more := [_label(name) for name in others])
            data = replace(data, notes=(*data.notes, f"The probabilities add {listed(more)} to the levels."))
        return data, [named[key(level)] for level in data.levels], "a column for each level"
    if sheet.by_position and len(sheet.columns) == len(data.levels):
        return data, sheet.columns, f"the columns are, in order, {listed(data.levels)}"
    is_binary = data.scale.ordered and (len(data.levels) == 2 or data.options.get("truth", "binary") == "binary")
    if len(numeric) == 1 and (
        is_binary or (len(data.levels) == 2 and key(_label(numeric[0])) in map(key, data.levels))
    ):
        of = "the first level, or negative" if _is_negative(data, sheet, numeric[0]) else "positive"
        return data, numeric, f"{shown(numeric[0])} is that of {of}"
    if (
        len(numeric) == 2
        and is_binary
        and (pair := two_classes(data, sheet.table.source, [*map(_label, numeric)], None))
    ):
        columns = [named[key(name)] for name in pair]
        return data, columns, f"{shown(columns[0])} is negative and {shown(columns[1])} positive"
    absent = [level for level in data.levels if key(level) not in named]
    raise sheet.table.error(
        f"no column is named for the level {listed(absent, 5)}. It has {listed(sheet.columns)}. Give each level a "
        "column of its name or, for a truth that is negative or positive, give one column: the probability of positive."
    )


def _label(name: Label) -> Label:
    """The class in a heading such as "p_cat" or "P(3)"."""
    if not isinstance(name, str) or not (bare := _AFFIX.sub("", name)) or bare == name:
        return parsed(name)
    return parsed(bare if "(" in bare else bare.rstrip(")]"))


def _may_be_chances(table: Table, name: Label) -> bool:
    """Not the predicted label or the truth, which often stand beside them."""
    cells = [cell for cell in map(key, table.series(name).iloc[:1000]) if cell not in NO_VALUE]
    is_label = roles.has_role(name, "truth", "rating") or "pred" in roles.folded(name)
    is_label &= not any(map(str.isdigit, str(name))) and not any(isinstance(cell, float) for cell in cells)
    return any(map(is_number, cells)) and not is_label


def _is_negative(data: Ratings, sheet: Sheet, name: Label) -> bool:
    """Whether a lone column is named for the negative class. 0 is only what pandas calls a column without a name."""
    if key(name) == 0:
        return False
    if len(data.levels) == 2 and (label := key(_label(name))) in map(key, data.levels):
        return bool(label == key(data.levels[0]))
    return key(_label(name)) == key(data.gold.classes[0] if data.gold else 0) or side(_label(name)) == 0


def _tolerance(n_columns: int) -> float:
    """What rounding to two decimals can do to a sum."""
    return min(0.005 * n_columns, 0.1) + 1e-9


def _sum_to_one(sheet: Sheet, columns: list[Label]) -> bool:
    total = sum(column_numbers(sheet.table, name) for name in columns)
    return not (np.abs(total - 1) > _tolerance(len(columns))).any()


def _checked(sheet: Sheet, columns: list[Label]) -> FloatArray:
    """(row, column), with NaN in rows that are wholly empty."""
    table = sheet.table
    values = np.stack([column_numbers(table, name) for name in columns], axis=1)
    empty = np.isnan(values).all(axis=1)
    empty[empty] = table.cells.loc[empty, columns].map(key).isin(NO_VALUE).all(axis=1)
    total, tolerance = values.sum(axis=1), _tolerance(len(columns))
    if (wrong := ~empty[:, None] & ~((values >= 0) & (values <= 1 + 1e-6))).any():
        row, place = np.argwhere(wrong)[0].tolist()
        remedy = "Fill it in, or empty the whole row."
        if np.isfinite(values[row, place]):
            is_percent = np.nanmin(values) >= 0 and (len(columns) == 1 or abs(total[row] / 100 - 1) < tolerance)
            remedy = (
                "If these are percentages, divide by 100." if is_percent else "If these are logits, take their softmax."
            )
        cell = table.series(columns[place]).iloc[row]
        found = "is missing" if key(cell) in NO_VALUE else f"is {shown(parsed(cell))}, not a number from 0 to 1"
        raise table.error(
            f"the probability {shown(columns[place])} of the item {shown(sheet.items[row])} {found}. {remedy}", row
        )
    if empty.all():
        raise table.error("there are no probabilities in it.")
    if len(columns) == 1:
        return values.clip(max=1)
    if (off := np.abs(total - 1) > tolerance).any():
        row = int(off.argmax())
        raise table.error(
            f"the probabilities {listed(columns, 5)} of the item {shown(sheet.items[row])} sum to {total[row]:.3g}, "
            f"not to 1 ({counted(int(off.sum()), 'such item')} in all). Normalise them or, if the model knows further "
            f"classes, list all in {option('levels')}.",
            row,
        )
    return values / total[:, None]
