"""Rows that hold two lists side by side: an item's annotators, and their ratings."""

from dataclasses import replace

import numpy as np

from bayes_annot.data.column import objects
from bayes_annot.data.phrases import listed, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import key
from bayes_annot.reading import roles
from bayes_annot.reading.table import Table


def unlisted(table: Table) -> Table:
    """The table with a row for each annotator that it lists, and with each list that is as long spread over those."""
    if not roles.best(table.names, "annotator"):
        return table
    lists = [name for name, cells in table.cells.head().items() if any(map(_is_list, cells))]
    annotators = roles.best(lists, "annotator")
    if len(annotators) != 1 or len(lists) < 2:
        return table
    parts = {name: [list(cell) if _is_list(cell) else [] for cell in table.series(name)] for name in lists}
    lengths = {name: np.array([len(part) for part in parts[name]]) for name in lists}
    uneven = {name: lengths[name] != lengths[annotators[0]] for name in lists}
    for name in roles.best(lists, "rating"):
        if uneven[name].any():
            problem = f"the lists {shown(annotators[0])} and {shown(name)} differ in length"
            raise table.error(f"{problem}. Give each annotator one rating, or null.", int(uneven[name].argmax()))
    even = [name for name in lists if not uneven[name].any()]
    for name in even:
        if odd := [row for row, cell in enumerate(table.series(name)) if not _is_list(cell) and key(cell) != ""]:
            raise table.error(f"{shown(name)} is not a list here, as it is in other rows. Make it one.", odd[0])
    cells = table.cells.iloc[np.repeat(np.arange(len(table.cells)), lengths[annotators[0]])].copy()
    for name in even:
        cells[name] = objects(cell for part in parts[name] for cell in part).to_numpy()
    return replace(table, cells=cells).noting(f"Paired the entries of the lists {listed(even)}.")


def _is_list(cell: Label) -> bool:
    return isinstance(cell, list | np.ndarray)
