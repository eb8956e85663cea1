"""The column of ids in a table that has one row an item or an annotator, as gold, features and facts do."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.data.column import encode, hashable, objects
from bayes_annot.data.ids import match_ids, without_question
from bayes_annot.data.phrases import listed, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import as_list, column_list, is_number, key
from bayes_annot.reading import roles
from bayes_annot.reading.table import Table

_SAMPLE = 10


def item_columns(
    table: Table, as_in_ratings: Label = None, or_first: bool = False, rated: pd.Index | None = None
) -> list[Label]:
    """The columns that give the item. None does in a frame whose rows are simply numbered.

    Where no name is sure, a column that holds the ids of the `rated` items is.
    """
    same = [table.lookup(name) for name in as_list(as_in_ratings)]
    if same and None not in same:
        return same
    if named_index := [name for name in table.keys if not roles.is_unnamed(name)]:
        return named_index
    first, named = table.names[:1], roles.best(table.names, "item")
    if not named or roles.rank(named[0], "item") not in (0, 1):
        holding = [] if rated is None else _holding(table, rated)
        plain = [name for name in table.names if roles.folded(name) == "id"]
        named = holding if len(holding) == 1 else plain or _leading(table)
    if len(set(named)) > 1:
        raise table.error(f'the item could be in any of the columns {listed(named)}. Call the right one "item".')
    if named and rated is not None and _yields_to_index(table, named[0], "item", rated, may_repeat=or_first):
        return list(table.keys)
    if named or not first:
        return named[:1]
    if roles.is_unnamed(first[0]):
        return first
    return (
        [name for name in table.names if not roles.has_role(name, "truth")][:1]
        if or_first and len(table.names) == 2
        else []
    )


def item_and_question_columns(table: Table, data: Ratings) -> list[Label]:
    """The columns that give the item and then the question, if both the ratings and this table have questions."""
    if data.questions is None:
        return []
    named = [table.lookup(data.options["question"]), *roles.best(table.names, "question")]
    is_a_pair = len(table.keys) == 2 and roles.is_unnamed(table.keys[1])
    question = next((name for name in named if name is not None), table.keys[1] if is_a_pair else None)
    if question is None or (match_ids(data.questions, table.ids([question])[0].values) < 0).all():
        return []
    others = replace(
        table, cells=table.cells.drop(columns=question), keys=tuple(k for k in table.keys if k != question)
    )
    return [*item_columns(others, data.options.get("item"), True, without_question(data.items).unique()), question]


def annotator_columns(table: Table, as_in_ratings: Label, annotators: pd.Index) -> list[Label]:
    """The columns that give the annotator. None does in a frame whose rows are simply numbered."""
    if named_index := [name for name in table.keys if not roles.is_unnamed(name)]:
        return named_index
    same = [table.lookup(name) for name in column_list(as_in_ratings)]
    if same and None not in same:
        return same
    named = roles.best(table.names, "annotator")[:1]
    if named and not _yields_to_index(table, named[0], "annotator", annotators, may_repeat=False):
        return named
    return list(table.keys) or table.names[: table.from_file]


def _yields_to_index(table: Table, name: Label, role: str, wanted: pd.Index, *, may_repeat: bool) -> bool:
    """Whether a frame's index gives the ids, and not a column such as "patient" whose name only suggests that it does.

    It raises if either could. With `may_repeat`, an id may have several rows.
    """
    if table.from_file or roles.rank(name, role) == 0:
        return False
    column = table.ids([name])[0]
    index = table.ids(table.keys)[0] if table.keys else encode(pd.RangeIndex(len(table.cells)))
    in_column, in_index = (match_ids(ids.values, wanted) for ids in (column, index))
    if (in_column < 0).all() or (in_index < 0).any():
        return bool((in_column < 0).all() and (in_index >= 0).any())
    if np.array_equal(match_ids(column.values, index.values[index.codes]), column.codes):  # they say the same
        return False
    is_unique = table.is_unique(name)
    if not (is_unique or may_repeat) and (in_column >= 0).mean() < 0.9:
        return True
    is_plainly_named = roles.rank(name, role) == 1 or roles.folded(name) == "id"
    if (is_plainly_named and (not table.keys or not is_unique)) or (
        may_repeat and not is_unique and (in_column >= 0).all()
    ):
        return False
    raise table.error(
        f"the {role}s could be in its index or in its column {shown(name)}, as both hold such ids. "
        f'Call the right one "{role}": frame.rename_axis("{role}") for the index, or '
        f'frame.rename(columns={{{shown(name)}: "{role}"}}) for the column.'
    )


def _holding(table: Table, rated: pd.Index) -> list[Label]:
    """Columns whose first values are mostly rated ids. Numbers may be so by chance, unless the name says "id"."""
    names = []
    for name, cells in table.cells.iloc[:_SAMPLE, :_SAMPLE].items():
        ids = objects(map(hashable, cells))
        found = ids[match_ids(rated, ids) >= 0]
        is_telling = roles.ends_in_id(name) or not any(is_number(key(value)) for value in found)
        if is_telling and found.nunique() > len(ids) / 2:
            names.append(name)
    return names


def _leading(table: Table) -> list[Label]:
    """A column called "text" or "number" may be a feature, so it gives the item only at the front of a table."""
    front = [name for name in table.names if not roles.is_unnamed(name)][:1]
    if not table.from_file and table.keys:
        return []
    front = [name for name in front if roles.has_role(name, "item") or roles.ends_in_id(name)]
    return [name for name in front if table.series(name).dtype.kind != "f"]
