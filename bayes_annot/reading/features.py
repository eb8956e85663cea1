"""Numbers that describe the items."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.column import EMPTY, Column, is_text
from bayes_annot.data.ids import as_text, in_order, match_ids
from bayes_annot.data.phrases import counted, listed, shown
from bayes_annot.data.ratings import Features, Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, key, plain, unclear_number
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.formats import open_table
from bayes_annot.reading.keyed import item_columns
from bayes_annot.reading.table import Table


def read_features(
    source: Any, names: Sequence[Label] | None = None, item: Label = None, rated: pd.Index | None = None
) -> tuple[pd.Index, Features]:
    """The items of a frame, file or 2-D array, and their features.

    With `names`, the columns must be those, and come in that order. `item` is the ratings' own name for the item,
    and `rated` their ids.
    """
    table = open_table(framed(source, names), what="the features")
    table, items, columns = rows_by_item(table, "features", item, rated, names)
    # A decimal comma in the first row shows what the marks in the other columns are.
    commas = [cell for cell in table.cells.iloc[0, :50] if isinstance(cell, str) and "," in cell]
    values = np.empty((len(items), len(columns)), order="F")
    for place, name in enumerate(columns):
        values[:, place] = _feature(table, name, items, commas)
    return items, Features(np.ascontiguousarray(values), tuple(columns if names is None else names))


def rows_by_item(
    table: Table, what: str, item: Label, rated: pd.Index | None, names: Sequence[Label] | None = None
) -> tuple[Table, pd.Index, list[Label]]:
    """A table of numbers that has one row an item: its filled rows, their items, and its other columns."""
    table = _spread(table)
    wanted = set() if names is None else set(map(str, names))
    others = replace(table, cells=table.cells.loc[:, [str(name) not in wanted for name in table.names]])
    ids = item_columns(others, item, rated=rated)
    if not ids and table.from_file:
        raise table.error(f'no column gives the item. Call it "item". The columns are {listed(table.names)}.')
    table = _filled_rows(table, ids).without_summary(ids)
    columns = [name for name in table.names if name not in ids and not _is_padding(table, name)]
    columns = columns if names is None else _matched(table, columns, names)
    if not columns or table.cells.empty:
        raise table.error(f"there are no {what} in it.")
    return table, _items(table, ids, what), columns


def with_items(data: Ratings, ids: pd.Index) -> tuple[Ratings, IntArray]:
    """The ratings with these unrated items at the end, and the order in which the ids stand there."""
    extra, _ = in_order(Column(np.arange(len(ids)), _like(data.items, ids)))
    return replace(data, items=data.items.append(extra.values).rename("item")), np.argsort(extra.codes)


def with_features(data: Ratings, source: Any, names: Sequence[Label] | None = None) -> Ratings:
    """The ratings with their items' features. Items that have features and no ratings come last."""
    ids, features = read_features(source, names, data.options.get("item"), data.items)
    rows = match_ids(ids, data.items)
    if (rows < 0).any():
        raise DataError(
            f"{data.source}: there are no features for {counted(int((rows < 0).sum()), 'rated item')}: "
            f"{listed(data.items[rows < 0], 5)}. The features' ids are {listed(ids, 3)}. Give each rated item a row."
        )
    unrated = np.setdiff1d(np.arange(len(ids)), rows)
    note = f"{counted(len(features.names), 'feature')}: {listed(features.names, 5)}."
    if len(unrated):
        data, order = with_items(data, ids[unrated])
        rows = np.concatenate([rows, unrated[order]])
        note += f" They add {counted(len(unrated), 'item')} with no ratings."
    features = Features(features.values[rows], features.names)
    return replace(data, features=features, notes=(*data.notes, note))


def _spread(table: Table) -> Table:
    """A column of lists, as embeddings are stored, becomes the columns "name.0", "name.1" and so on."""
    first = table.cells.iloc[0] if len(table.cells) else pd.Series()
    for name in [name for name, cell in first.items() if isinstance(cell, list | np.ndarray)]:
        vectors, size = table.series(name).tolist(), len(first[name])
        for row, vector in enumerate(vectors):
            if not isinstance(vector, list | np.ndarray) or len(vector) != size:
                raise table.error(f"{shown(name)} is not a list of {size:,}, as it is at first. Fill it in.", row)
        parts = pd.DataFrame(vectors, table.cells.index).add_prefix(f"{name}.")
        table = replace(table, cells=pd.concat([table.cells.drop(columns=name), parts], axis=1))
    return table


def framed(source: Any, names: Sequence[Label] | None, what: str = "features") -> Any:
    if hasattr(source, "dims"):
        return source.transpose("item", ...).to_pandas() if "item" in source.dims else source.to_pandas()
    if hasattr(source, "toarray"):
        source = source.toarray()
    if not isinstance(source, np.ndarray | list):
        return source
    cells = source if isinstance(source, np.ndarray) else np.array(source, dtype=object)
    if cells.ndim != 2:
        raise DataError(f"the {what} must be items by {what}, but the array has the shape {cells.shape}.")
    if names is not None and cells.shape[1] != len(names):
        raise DataError(f"the features have {counted(cells.shape[1], 'column')}, but must be {listed(names)}.")
    return pd.DataFrame(cells, columns=names, copy=False)


def _like(items: pd.Index, ids: pd.Index) -> pd.Index:
    """New ids in the type of the rated ones, where that loses nothing."""
    if items.inferred_type == "string":
        return as_text(ids)
    if (
        items.dtype.kind in "iu"
        and ids.dtype.kind not in "iu"
        and as_text(ids).str.fullmatch(r"0|-?[1-9]\d{0,17}").all()
    ):
        return as_text(ids).astype(np.int64)
    return ids


def _filled_rows(table: Table, ids: list[Label]) -> Table:
    if not table.from_file or not (nameless := table.ids(ids)[0].codes == EMPTY).any():
        return table
    nameless[nameless] = (table.cells[nameless].map(key) == "").all(axis=1)
    return table.without(nameless, "empty")


def _is_padding(table: Table, name: Label) -> bool:
    """A saved index or an empty column, neither of which has a name."""
    return roles.is_unnamed(name) and (name == table.names[0] or all(key(v) == "" for v in table.column(name).values))


def _matched(table: Table, columns: list[Label], names: Sequence[Label]) -> list[Label]:
    by_text = {str(column): column for column in columns}
    found = [by_text[str(name)] if str(name) in by_text else table.lookup(name) for name in names]
    if absent := [name for name, column in zip(names, found, strict=True) if column not in columns]:
        raise table.error(f"it lacks the feature {listed(absent)}. The fit's features are {listed(names)}.")
    if extra := [column for column in columns if column not in found]:
        raise table.error(f"the fit has no feature {listed(extra)}. Remove it; the fit's are {listed(names)}.")
    return found


def _items(table: Table, ids: list[Label], what: str) -> pd.Index:
    if not ids:
        return pd.RangeIndex(len(table.cells), name="item")
    column, _ = table.ids(ids)
    if (column.codes == EMPTY).any():
        raise table.error(f"these {what} have no item. Fill it in.", int(np.argmax(column.codes == EMPTY)))
    items = column.values[column.codes]
    if not items.is_unique:
        row = int(items.duplicated().argmax())
        raise table.error(f"the item {shown(items[row])} has a second row of {what}. Keep one.", row)
    return (as_text(items) if table.from_file else items).rename("item")


def column_numbers(table: Table, name: Label, commas: Sequence[str] = ()) -> FloatArray:
    """NaN for a cell that is empty, or no number."""
    cells = table.series(name)
    try:
        if cells.dtype.kind in "Mmc" or (commas and table.from_file):
            raise TypeError
        return cells.astype("float64[pyarrow]" if is_text(cells) else float).to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError, OverflowError):
        return _spelled_numbers(table, name, commas)


def _feature(table: Table, name: Label, items: pd.Index, commas: list[str]) -> FloatArray:
    numbers = column_numbers(table, name, commas)
    if not (finite := np.isfinite(numbers)).all():
        row = int(finite.argmin())
        value = table.series(name).iloc[row]
        found = "is missing" if key(value) in NO_VALUE else f"is {shown(value)}, not a finite number,"
        raise table.error(
            f"the feature {shown(name)} {found} for the item {shown(items[row])} "
            f"({counted(int((~finite).sum()), 'such item')} in all). Fill in or encode the column, or remove it.",
            row,
        )
    return numbers


def _spelled_numbers(table: Table, name: Label, commas: Sequence[str]) -> FloatArray:
    column = table.column(name)
    if (unclear := unclear_number([*column.values, *commas])) and unclear in map(plain, column.values):
        raise table.error(
            f"{shown(unclear)} in the column {shown(name)} may have a decimal mark or a thousands mark. "
            "Write the numbers with a decimal point and no other mark."
        )
    keys = [{"true": 1, "false": 0}.get(k, k) for k in map(key, column.values)]
    return np.array([*(np.nan if isinstance(k, str) else k for k in keys), np.nan], dtype=float)[column.codes]
