"""The item's column in a table that has one row an item, as gold and features do."""

import pandas as pd

from bayes_annot.data.column import hashable, objects
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import listed
from bayes_annot.data.scale import Label
from bayes_annot.data.values import as_list, is_number, key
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
        if rated is not None and len(holding := _holding(table, rated)) == 1:
            return holding
        named = [name for name in table.names if roles.folded(name) == "id"] or _leading(table)
    if len(set(named)) > 1:
        raise table.error(f'the item could be in any of the columns {listed(named)}. Call the right one "item".')
    if named or not first:
        return named[:1]
    if roles.is_unnamed(first[0]):
        return first
    return (
        [name for name in table.names if not roles.has_role(name, "truth")][:1]
        if or_first and len(table.names) == 2
        else []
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
