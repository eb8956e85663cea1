"""Gold as users give it, made into a Series by item."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.data.column import EMPTY, objects, recode
from bayes_annot.data.ids import ITEM_AND_QUESTION, match_ids, without_question
from bayes_annot.data.phrases import counted, listed
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.values import NO_VALUE, key
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.entries import truth_by_item
from bayes_annot.reading.formats import open_table
from bayes_annot.reading.keyed import item_and_question_columns, item_columns
from bayes_annot.reading.questions import ANSWER, QUESTION, stacked
from bayes_annot.reading.table import Table
from bayes_annot.reading.ticks import ticked_gold


def as_series(gold: Any, data: Ratings) -> tuple[str, pd.Series]:
    """Return what messages call the gold, and its values by item or by item and question."""
    is_table = isinstance(gold, str | os.PathLike) or hasattr(gold, "columns") or hasattr(gold, "read")
    if is_table and not isinstance(gold, pd.Series):
        table = open_table(gold, what="the gold")
        return table.source, _from_table(table, data)
    series = _from_values(gold, data)
    if data.questions is not None and len(series) and not isinstance(series.index[0], tuple):
        series = _by_item_alone("the gold", series, data)
    elif set(series.index.names) == set(ITEM_AND_QUESTION):
        series = series.reorder_levels(ITEM_AND_QUESTION)
    return "the gold", series.set_axis(series.index.to_flat_index())


def _by_item_alone(source: str, gold: pd.Series, data: Ratings) -> pd.Series:
    """Gold that names no question lists each item's true labels, or is of items that were each asked one question."""
    assert data.questions is not None
    if "ticks" in data.options:
        return ticked_gold(gold, data.options["ticks"], data.questions)
    items = without_question(data.items)
    if not items.is_unique:
        raise DataError(
            f"{source}: the ratings answer several questions ({listed(data.questions, 5)}), and the gold does not say "
            'which it answers. Give it a column or a level of its index called "question", or a column for each.'
        )
    place = match_ids(items, gold.index)
    return gold.set_axis(objects(data.items[k] if k >= 0 else one for k, one in zip(place, gold.index, strict=True)))


def _from_values(gold: Any, data: Ratings) -> pd.Series:
    if isinstance(gold, pd.Series):
        return gold
    if isinstance(gold, Mapping):
        return pd.Series(objects(gold.values()), index=objects(gold))
    if getattr(gold, "ndim", None) == 1 and hasattr(gold, "to_series"):
        return gold.to_series()
    if isinstance(gold, list | tuple) or (isinstance(gold, np.ndarray) and gold.ndim == 1):
        return _by_position(gold.tolist() if isinstance(gold, np.ndarray) else gold, data)
    raise DataError(f"gold must be a Series or mapping by item, a table or a path, not {type(gold).__name__}.")


def _from_table(table: Table, data: Ratings) -> pd.Series:
    pair = item_and_question_columns(table, data)
    named_as_questions = () if data.questions is None else map(table.lookup, data.questions)
    if not pair and (answers := [name for name in named_as_questions if name is not None]):
        table = stacked(table, answers)
        table = replace(table, cells=table.cells.rename(columns={QUESTION: "question", ANSWER: "truth"}))
        pair = item_and_question_columns(table, data)
    ids = pair or item_columns(table, data.options.get("item"), True, without_question(data.items).unique())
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
    if pair or data.questions is None:
        return truth_by_item(item, truth)
    named = item.codes != EMPTY
    by_item = pd.Series(table.series(names[0]).to_numpy()[named], item.values[item.codes[named]])
    return _by_item_alone(table.source, by_item, data)


def _by_position(values: Any, data: Ratings) -> pd.Series:
    """A bare sequence goes with the rows of an array, whose numbers are the ids."""
    if data.items.dtype.kind not in "iu" or data.items.min() < 0 or data.items.max() >= len(values):
        raise DataError(
            f"gold has {counted(len(values), 'value')} and no ids, so it must have one for each row of an array of "
            "ratings. Otherwise pass a Series or mapping by item."
        )
    is_long = "annotator" in data.options and "format" not in data.options
    by_row = len(values) > data.items.max() + 1 or (np.diff(data.item_codes) < 0).any()
    if is_long and len(values) >= len(data) and by_row:
        raise DataError(
            f"gold has {counted(len(values), 'value')}, as if one for each rating, and there are {len(data.items):,} "
            "items. Make it a column of the ratings' table and pass its name, or pass a Series or mapping by item."
        )
    return pd.Series(objects(values))
