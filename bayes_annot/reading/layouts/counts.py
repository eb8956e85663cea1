"""Votes counted by level: a row an item and a column a level, with no annotators."""

from dataclasses import replace

import numpy as np

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, objects
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, is_number, key
from bayes_annot.reading import limits, roles
from bayes_annot.reading.entries import Choices, Entries, anonymous, read_counts, truth_by_item, unused_notes
from bayes_annot.reading.keyed import item_columns
from bayes_annot.reading.layouts.wide import numbered
from bayes_annot.reading.table import Table


def count_entries(table: Table, choices: Choices) -> Entries:
    if choices.annotator or choices.count is not None:
        role = "annotator" if choices.annotator else "count"
        raise table.error(f"votes counted by level have a column for each level, so leave out {option(role)}.")
    ids = choices.item or _id_columns(table, choices)
    table = table.without_summary(ids)
    free = [name for name in table.names if name not in ids and name not in choices.columns]
    votes = {name: _votes(table, name) for name in choices.rating or free if choices.rating or _is_level(table, name)}
    everything = sum(votes.values())
    totals = [n for n in votes if roles.has_role(n, "summary", "count", "tally") and (2 * votes[n] == everything).all()]
    levels = [name for name in votes if name not in totals[-1:] or len(votes) < 3]
    if len(levels) < 2:
        raise table.error(
            f"it needs a column of counts for each level, and has {listed(table.names, 30)}. "
            f"List those columns with {option('rating')}, or leave out {option('format')}."
        )
    counts = np.stack([votes[name] for name in levels], axis=1)
    if counts.sum() > limits.MAX_COUNTED:
        raise table.error(f"it counts more than {limits.MAX_COUNTED:,} votes, which is the limit. Fit a sample.")
    item, notes = table.ids(ids) if ids else (numbered(len(counts), table), [])
    if again := np.count_nonzero(item.codes != EMPTY) - len(item.values):
        notes.append(f"Added the votes of {counted(again, 'row')} to those of an earlier row of the same item.")
    rows, columns = (np.repeat(codes.astype(np.int32), counts[counts > 0]) for codes in np.nonzero(counts))
    layout = f"One row an item, {f'from {listed(ids)}' if ids else 'numbered in order'}"
    return Entries(
        table.source,
        item.take(rows),
        anonymous(len(rows)),
        Column(columns, objects(levels)),
        table.cells.index[rows],
        table.row_word,
        table.from_file,
        gold=None if choices.gold is None else truth_by_item(item, table.column(choices.gold)),
        options={"item": ids, "rating": choices.rating, "format": "counts"},
        notes=(*table.notes, f"{layout}; one column the votes for a level: {listed(levels)}.", *notes),
    ).noting(*unused_notes([name for name in free if name not in levels and not roles.is_unnamed(name)]))


def _id_columns(table: Table, choices: Choices) -> list[Label]:
    """A class may be called "video" or "text", so a column whose name does not lead the table is no id."""
    first = table.names[0]
    named = item_columns(replace(table, cells=table.cells.iloc[:, : max(len(table.keys), 1)]))
    if named := named or [name for name in table.names if roles.folded(name) in ("item", "id", "itemid")][:1]:
        return named
    if first in choices.columns or is_number(key(first)):
        return []
    others = [name for name in table.names[1:] if _has_numbers(table, name)]
    if choices.rating or not _has_numbers(table, first) or all(is_number(key(name)) for name in others):
        return [first] if table.is_unique(first) or not _has_numbers(table, first) else []
    if len(table.cells) > 5 and table.is_unique(first) and not any(map(table.is_unique, others)):
        raise table.error(
            f"the column {shown(first)} may number the items. If so, pass {option('item', first)}. If it counts votes, "
            f"list the levels' columns with {option('rating')}."
        )
    return []


def _has_numbers(table: Table, name: Label) -> bool:
    keys = set(map(key, table.column(name).values)) - NO_VALUE
    return not keys or any(map(is_number, keys))


def _is_level(table: Table, name: Label) -> bool:
    """Not the truth, a remark or a mean. "Average" and "true" may well be levels."""
    if roles.is_unnamed(name):
        if set(map(key, table.column(name).values)) - NO_VALUE:
            raise table.error(f"column {table.names.index(name) + 1} has values and no name. Name or remove it.")
        return False
    if roles.rank(name, "truth") == 0 or roles.rank(name, "rating") in (0, 1):
        return any(map(str.isdigit, str(name)))  # "Grade 1" and "label_2" are levels
    is_summary = roles.has_role(name, "summary") and roles.folded(name) != "average"
    return not is_summary and _has_numbers(table, name)


def _votes(table: Table, name: Label) -> IntArray:
    """A pivot table leaves the cell of a level with no votes empty."""
    filled = ~table.holds(name, *NO_VALUE)
    return read_counts(table, name, 1, filled).astype(np.int64) * filled
