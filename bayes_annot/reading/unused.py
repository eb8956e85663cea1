"""Columns that a reading has left unused, and that change what its ratings mean.

They count whether the other columns were named or guessed. Naming a column says only where the ratings are.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray
from bayes_annot.data.column import EMPTY, Column, pair_codes
from bayes_annot.data.phrases import counted, listed, shown
from bayes_annot.data.ratings import has_questions, says_anonymous
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, as_list, column_list, is_number, key
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Advice, Options
from bayes_annot.reading.entries import Entries, n_pairs
from bayes_annot.reading.questions import is_a_question
from bayes_annot.reading.table import Table

MOST_CONDITIONS = 20
_VOID = re.compile(r"(reject|discard|taint|cancell?ed|skipped|expired|returned|timed.?out|drafts?$).*")
_NO = ("false", "no", "n", "f", 0)


def implied_options(entries: Entries, options: Mapping[str, Any]) -> Options:
    """What the names of unused columns settle: a column of conditions, or one of the questions asked of each item."""
    if options.get("condition") is None and "condition" not in entries.options:
        for name in roles.best(entries.spare_names, "condition"):
            column = entries.spare_column(name)
            if varies_within(entries.item, column) and varies_within(entries.annotator, column):
                return {"condition": name}
    for name in roles.best(entries.spare_names, "question"):
        column = entries.spare_column(name)
        if (
            options.get("question") is None
            and not has_questions(entries.options)
            and is_a_question(entries.item, column)
        ):
            return {"question": name}
        if "item" in entries.options and varies_within(entries.item, column):  # each item has questions of its own
            return {"item": [*as_list(entries.options["item"]), name]}
    return {}


def crossed_with_items(table: Table) -> Label:
    """Return a column that is named like a question and differs within a plainly named item, in any layout."""
    items = [name for name in table.names if roles.rank(name, "item") in (0, 1)]
    if len(items) != 1 or not (names := roles.best(table.names, "question")):
        return None
    item, question = table.ids(items)[0], table.ids(names[:1])[0]
    return names[0] if varies_within(item, question) and is_a_question(item, question) else None


def check_unused(table: Table, entries: Entries, options: Mapping[str, Any]) -> None:
    """Stops a reading that would count rejected work, ignore counts, or take different readings for repeats."""
    if entries.spare is None:
        return
    entries = entries.take(_holds(entries.rating, lambda value: value not in NO_VALUE))
    if not table.defaults:  # an export's own marks have been dealt with
        _check_void_work(entries)
    if options.get("count") is None:
        _check_counts(table, entries)
    if options.get("duplicates") is None and not says_anonymous(entries.options):
        _check_repeats(table, entries, options)


def varies_within(groups: Column, column: Column) -> bool:
    """Whether some item, or some annotator, has more than one value in the column."""
    filled = (groups.codes != EMPTY) & (column.codes != EMPTY)
    return n_pairs(groups.codes[filled], column.codes[filled]) > len(np.unique(groups.codes[filled]))


def _holds(column: Column, is_wanted: Callable[[Label], bool]) -> BoolArray:
    """The rows whose value passes a test, which sees its key. An empty cell never does."""
    return np.array([*(is_wanted(key(value)) for value in column.values), False])[column.codes]


def _void_test(name: Label) -> Callable[[Label], bool] | None:
    """What tells the values by which a column of this name marks work that does not count."""
    last = "".join(roles.words(name)[-1:])
    if "status" in roles.folded(name) or last in ("state", "approval", "review", "qc", "qa"):
        return lambda value: bool(_VOID.fullmatch(str(value)))
    if last in ("approved", "accepted"):
        return lambda value: value in _NO
    return (lambda value: value not in NO_VALUE and value not in _NO) if _VOID.fullmatch(last) else None


def _check_void_work(entries: Entries) -> None:
    """A mark that is the same for all of an item's several ratings is a fact about the item."""
    for name in entries.spare_names:
        if (test := _void_test(name)) is None or not (is_void := _holds(entries.spare_column(name), test)).any():
            continue
        n_items = len(np.unique(entries.item.codes))
        if n_items == len(is_void) or n_pairs(entries.item.codes, is_void.astype(int)) > n_items:
            raise entries.error(
                f"the column {shown(name)} marks {counted(int(is_void.sum()), 'rating')} as rejected or unfinished "
                "work, which does not count. Remove those rows. To keep them, remove the column.",
                int(is_void.argmax()),
            )


def _check_counts(table: Table, entries: Entries) -> None:
    for name in roles.best(entries.spare_names, "count"):
        if _may_count_rows(entries, name):
            raise table.undecided(
                f"the column {shown(name)} may say how many times each row counts.",
                Advice("If so, pass {}.", [{"count": name}]),
                Advice("If not, pass {}.", [{"count": False}], is_needed=True),
            )


def _may_count_rows(entries: Entries, name: Label) -> bool:
    """Whole numbers other than 1, unless they only tell how many ratings each item or annotator has."""
    column = entries.spare_column(name)
    numbers = np.array([*(k if is_number(k) else np.nan for k in map(key, column.values)), 1], dtype=float)
    counts = numbers[column.codes]
    if not ((counts >= 0) & (counts == counts.round())).all() or (counts == 1).all():
        return False
    sides = entries.item, entries.annotator
    if any(np.array_equal(counts, np.append(side.counts(), 0)[side.codes]) for side in sides):
        return False
    has_no_ids = "item" not in entries.options and "annotator" not in entries.options  # as a table of patterns has none
    return roles.rank(name, "count") == 0 or has_no_ids or all(varies_within(side, column) for side in sides)


def _check_repeats(table: Table, entries: Entries, options: Mapping[str, Any]) -> None:
    pairs = pd.factorize(pair_codes(entries.item.codes, entries.annotator.codes))[0]
    is_repeated = np.bincount(pairs)[pairs] > 1
    if not is_repeated.any():
        return
    repeats, pairs, are_common = entries.take(is_repeated), pairs[is_repeated], is_repeated.mean() >= 0.5
    names = [name for name in entries.spare_names if not _numbers_repeats(name)]
    if options.get("condition") is False:
        names = [name for name in names if not roles.has_role(name, "condition")]
    for name in names:
        column = repeats.spare_column(name)
        if _tells_apart(repeats, pairs, column, are_common=are_common):
            raise table.undecided(
                f"ratings of an item by the same annotator differ in the column {shown(name)} "
                f"({listed(column.values, 3)}), so they may not be repeat readings.",
                *_ways_to_keep_apart(entries, name, len(np.unique(column.codes))),
                Advice("If they are repeats, pass {}.", [{"duplicates": "keep"}], is_needed=True),
            )


def _numbers_repeats(name: Label) -> bool:
    """Whether a column is named like "Reading session", "run_num" or "rating_date"."""
    words = [word for word in roles.words(name) if word not in ("num", "number", "no", "nr", "id", "index", "idx")]
    return any(roles.has_role(one, "remark", "repeat") for one in (name, *words[-1:]))


def _tells_apart(repeats: Entries, pairs: np.ndarray, column: Column, *, are_common: bool) -> bool:
    """Whether a column is part of the design, as a modality or a question is, and gives each repeat its own value.

    A row's number or its duration differs between repeats too, but does not come back with the other annotators.
    """
    n, uses = len(pairs), column.counts()
    comes_back = np.count_nonzero(uses) <= MOST_CONDITIONS or n_pairs(repeats.item.codes, column.codes) <= 0.75 * n
    if (column.codes == EMPTY).mean() > 0.1 or not comes_back or uses.max() < 2:
        return False
    clashes = n - n_pairs(pairs, column.codes)
    by_chance = (n - len(np.unique(pairs))) * ((uses / n) ** 2).sum()
    return bool((are_common and not clashes) or (by_chance >= 5 and clashes <= by_chance / 10))


def _ways_to_keep_apart(entries: Entries, name: Label, n_values: int) -> list[Advice]:
    advice = []
    if n_values <= MOST_CONDITIONS:
        conditions = [] if as_list(entries.options.get("condition")) else [{"condition": name}]
        advice.append(Advice("If it is a modality or a prompt, pass {}.", conditions))
    if item := column_list(entries.options.get("item")):
        could_be = not has_questions(entries.options) and is_a_question(entries.item, entries.spare_column(name))
        questions = [{"question": name}] if could_be else []
        advice.append(Advice("If it is the question that a rating answers, pass {}.", questions))
        is_finer = not varies_within(entries.spare_column(name), entries.item)
        items = [{"item": name if is_finer else [*item, name]}]
        advice.append(Advice("If it is a part of the item, pass {}.", items))
    return advice
