"""The wide layout: a row an item and a column an annotator. With counts, a row stands for several items."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, encode, objects, recode
from bayes_annot.data.ids import encode_ids, joined
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Advice
from bayes_annot.reading.entries import Choices, Entries, read_counts, truth_by_item, unused_notes
from bayes_annot.reading.layouts.way_round import check_way_round, is_turned
from bayes_annot.reading.layouts.wide_checks import (
    check_tallies,
    check_uncounted,
    check_wide,
    is_stray,
    looks_like_ids,
    sample,
)
from bayes_annot.reading.table import Table

_ITEM_ROWS = "One row an item"
_ASIDE = ("truth", "summary", "remark", "fact", "item")


def wide_entries(table: Table, choices: Choices) -> Entries:
    if by_annotator := _annotator_rows(table, choices):
        return _turned(wide_entries(table, replace(choices, item=by_annotator, annotator=[])), by_annotator)
    ids = choices.item or _id_columns(table, choices)
    table = table.without_summary(ids)
    free = [name for name in table.names if name not in ids and name not in choices.columns]
    raters = choices.rating or _without_asides([name for name in free if not _is_spare(table, name)])
    count = choices.count if choices.count is not None else _count_column(table, choices, ids, raters)
    raters = [name for name in raters if name != count and (name in choices.rating or not _is_count(name, raters))]
    if not raters:
        raise table.error(f"no column holds ratings. It has {listed(table.names, 30)}.")
    guessed = choices.layout is None and not choices.rating
    turned = not choices.item and count is None and is_turned(table, ids, raters, are_listed=bool(choices.rating))
    if turned and ids:
        return wide_entries(table, replace(choices, annotator=ids, layout="wide"))
    if guessed and count is None and not choices.item and not choices.is_uncounted:
        check_uncounted(table, ids, raters)
    if guessed and not turned and not choices.has_ticks:
        check_wide(table, ids, raters, grouped=count is not None)
    if choices.layout is None and count is None:
        check_tallies(table, raters)
    if not (choices.item or turned):
        check_way_round(table, ids, raters, by_shape=choices.layout is None)
    spare = [name for name in free if name not in raters and name != count and not roles.is_unnamed(name)]
    entries = _melt(table, ids, raters, count, choices, spare)
    chosen = {"item": ids, "rating": choices.rating, "count": count, "format": "wide"}
    entries = replace(entries, options=chosen).noting(*unused_notes(spare))
    return _turned(entries, []) if turned else entries


def _turned(entries: Entries, ids: list[Label]) -> Entries:
    """The entries of a table whose rows are annotators, from those that took its rows for items."""
    layout = f"One row an annotator, {_source_of(ids)}, and one column an item."
    notes = tuple(layout if note.startswith(_ITEM_ROWS) else note for note in entries.notes)
    options = {"annotator": ids, "format": "wide"}
    return replace(entries, item=entries.annotator, annotator=entries.item, notes=notes, options=options)


def _source_of(ids: list[Label]) -> str:
    return f"from {listed(ids)}" if ids else "numbered in order"


def _annotator_rows(table: Table, choices: Choices) -> list[Label]:
    """The annotator's column, in a table said to be wide that lies the other way round."""
    if choices.item or choices.layout != "wide":
        return []
    return choices.annotator or roles.best(table.names[:1], "annotator")


def _id_columns(table: Table, choices: Choices) -> list[Label]:
    free = [name for name in table.names if name not in choices.columns]
    if named_index := [name for name in table.keys if not roles.is_unnamed(name)]:
        return named_index
    named = roles.best(free, "item")
    if named and roles.rank(named[0], "item") not in (0, 1):
        named = [name for name in free if roles.folded(name) == "id"] or named
    if len(set(named)) > 1 and len(named := [name for name in named if table.is_unique(name)] or named) > 1:
        raise table.undecided(
            f"the item could be in any of {listed(named)}.",
            Advice("Name one, as in {}.", [{"item": name} for name in named]),
        )
    if named:
        return named
    first = free[:1]
    if first and roles.has_role(first[0], "respondent"):
        return first
    if first and (roles.is_unnamed(first[0]) or (roles.ends_in_id(first[0]) and table.is_unique(first[0]))):
        return first
    return first if first and looks_like_ids(table, first[0], free[1:]) else []


def _is_spare(table: Table, name: Label) -> bool:
    if roles.is_unnamed(name):
        return name == table.names[0] or not sample(table, name)
    if name == "#":
        return True
    # Short names such as "GT", "SD" or "No" may be initials, so `check_wide` asks about those.
    return len(roles.folded(name)) > 2 and roles.has_role(table.heading(name), *_ASIDE)


def _is_count(name: Label, raters: list[Label]) -> bool:
    """A column called "count" is no annotator, whether or not it is used."""
    return roles.rank(name, "count") == 0 and len(raters) > 2


def _without_asides(names: list[Label]) -> list[Label]:
    """Without "Ann comment" or "Ann_confidence", where Ann has another column."""
    owners = [roles.folded(re.sub(r"(?i)[\W_]*(score|rating|label|grade)$", "", str(name))) for name in names]

    def is_aside(name: Label) -> bool:
        last = "".join(roles.words(name)[-1:])
        if last != "confidence" and not roles.has_role(last, "remark"):
            return False
        return roles.folded(name) != last and roles.folded(name).removesuffix(last) in owners

    return [name for name in names if not is_aside(name)]


def _annotators(table: Table, raters: list[Label]) -> list[Label]:
    """In JSON, "scores.Ann" and "judges.Ann.score" are the path to Ann's rating, and not her name."""
    if table.row_word != "record":
        return raters
    names = []
    for name in raters:
        path = str(name).split(".")
        if len(path) > 1 and roles.has_role(path[0], "rating", "annotator"):
            path = path[1:]
        names.append(".".join(path[:-1] if len(path) > 1 and roles.has_role(path[-1], "rating") else path))
    return names if len(set(names)) == len(names) else raters


def _count_column(table: Table, choices: Choices, ids: list[Label], raters: list[Label]) -> Label | None:
    names = [] if choices.rating or choices.layout == "wide" or choices.is_uncounted else roles.best(raters, "count")
    if not names:
        if choices.layout == "grouped":
            raise table.error(f"no column is called n or count. Name the column of counts with {option('count')}.")
        return None
    name = names[0]
    stray = is_stray(table, name, [other for other in raters if other != name])
    if choices.layout == "grouped" or (not ids and (stray or roles.folded(name) != "n")):
        return name
    if ids and not stray and roles.folded(name) == "n":
        return None
    raise table.undecided(
        f"the column {shown(name)} may say how many items each row stands for.",
        Advice("If so, pass {}.", [{"count": name}]),
        Advice("If not, list the annotators' columns, as in {}.", [{"rating": [one for one in raters if one != name]}]),
    )


def _melt(
    table: Table, ids: list[Label], raters: list[Label], count: Label | None, choices: Choices, spare: list[Label]
) -> Entries:
    if unnamed := [name for name in raters if roles.is_unnamed(name)]:
        raise table.error(f"column {table.names.index(unnamed[0]) + 1} has values and no name. Name or remove it.")
    cells = _cells([table.column(name) for name in raters])
    item, notes = table.ids(ids) if ids else (numbered(len(table.cells), table), [])
    source_rows = np.arange(len(table.cells))
    layout = f"{_ITEM_ROWS}, {_source_of(ids)}"
    if count is not None:
        counts = read_counts(table, count, len(raters), needed=(cells.codes != EMPTY).any(axis=1))
        source_rows = np.repeat(source_rows, counts)
        item = _copies(item, source_rows) if ids else numbered(len(source_rows), table)
        layout = f"One row a pattern of ratings, given to as many items as {shown(count)} says"
    filled, gold = (cells.codes[source_rows] != EMPTY) | choices.has_ticks, choices.gold
    rows, columns = np.nonzero(filled)
    if gaps := filled.size - len(rows):
        notes.append(f"{counted(gaps, 'cell')} had no rating.")
    return Entries(
        table.source,
        item.take(rows),
        encode_ids(objects(_annotators(table, raters)).infer_objects(), table.from_file)[0].take(columns),
        replace(cells, codes=cells.codes[source_rows[rows], columns]),
        table.cells.index[source_rows[rows]],
        table.row_word,
        table.from_file,
        gold=None if gold is None else truth_by_item(item, table.column(gold).take(source_rows)),
        notes=(*table.notes, f"{layout}; one column an annotator: {listed(raters)}.", *notes),
    ).with_spare(table, spare, source_rows[rows])


def _cells(columns: list[Column]) -> Column:
    """The columns side by side, as a matrix of codes into the values of them all."""
    values = encode(objects(None if _is_blank(value) else value for c in columns for value in c.values.to_numpy()))
    starts = np.cumsum([0, *(len(column.values) for column in columns)])
    codes = [recode(c.codes, values.codes[start:][: len(c.values)]) for c, start in zip(columns, starts, strict=False)]
    ordered = all(column.ordered and column.values.equals(columns[0].values) for column in columns)
    return Column(np.stack(codes, axis=1), values.values, ordered)


def _is_blank(value: Label) -> bool:
    return isinstance(value, str) and not value.strip()


def numbered(n: int, table: Table) -> Column:
    """Ids for rows that have none: from 1 in a file, and from 0 in a frame, as its own index would be."""
    return Column(np.arange(n, dtype=np.int32), pd.RangeIndex(n) + int(table.from_file))


def _copies(item: Column, source_rows: IntArray) -> Column:
    """Ids "a/1", "a/2" and so on for the items that the row "a" stands for."""
    item = item.take(source_rows)
    return joined([item, encode(pd.Series(item.codes).groupby(item.codes).cumcount() + 1)])
