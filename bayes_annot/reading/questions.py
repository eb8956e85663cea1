"""Several questions about each item: which column gives them, and whether their scales can share a fit."""

import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column
from bayes_annot.data.ids import natural_order, with_question
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, as_list, column_list, is_number, key
from bayes_annot.reading import roles
from bayes_annot.reading.entries import Entries, n_pairs, truth_by_item
from bayes_annot.reading.limits import MAX_QUESTIONS
from bayes_annot.reading.table import Table

FEWEST_ITEMS = 10
"""Where each item has one question, a question needs so many items to be more than a part of their text."""
WELL_USED, LEAST_SHARE = 10, 0.05
"""A level with so many ratings, and this share of a question's, would spill over to any level beside it."""
QUESTION, ANSWER = "(question)", "(answer)"
"""These are the columns of a table that had a column for each question."""


def is_a_question(item: Column, column: Column) -> bool:
    """Say whether a column that is named like a question holds a few of them, which are asked of many items."""
    filled = (item.codes != EMPTY) & (column.codes != EMPTY)
    n_items, n_questions = (int(np.count_nonzero(one.take(filled).counts())) for one in (item, column))
    n_asked = n_pairs(item.codes[filled], column.codes[filled])
    if not 1 < n_questions <= MAX_QUESTIONS:
        return False
    if n_asked > n_items:
        return n_asked >= min(2, n_items) * n_questions
    return bool(filled.all() and n_items >= n_questions * max(FEWEST_ITEMS, n_questions))


def has_a_column_each(table: Table, options: Mapping[str, Any]) -> bool:
    """Say whether `rating` lists several columns of a table that has a row for each item and annotator."""
    columns = [table.lookup(name) for name in as_list(options.get("rating"))]
    if len(columns) < 2 or options.get("format") in ("wide", "counts", "grouped"):
        return False
    others = [name for name in table.names if name not in columns]
    has_annotator = column_list(options.get("annotator")) or any(roles.rank(n, "annotator") in (0, 1) for n in others)
    return bool(table.defaults or (has_annotator and (options.get("item") is not None or roles.best(others, "item"))))


def stacked(table: Table, names: list[Label]) -> Table:
    """Return the table with these columns one below another, in `ANSWER`, and their names in `QUESTION`."""
    columns = [table.find(name, "rating") for name in names]
    others = table.cells.loc[:, ~table.cells.columns.isin(columns)]
    parts = [others.assign(**{QUESTION: str(name), ANSWER: table.series(name)}) for name in columns]
    rows = [f"{row}, column {shown(name)}" for name in columns for row in table.cells.index]
    return replace(table, cells=pd.concat(parts).set_axis(rows))


def with_questions(entries: Entries, table: Table, name: Label, row: IntArray, gold: Label) -> Entries:
    """Return the entries with each item paired with its question. `row` has each entry's position in the table."""
    question = _in_one_spelling(table.ids([name])[0]).take(row)
    if (lacking := (question.codes == EMPTY) & (entries.item.codes != EMPTY) & (entries.rating.codes != EMPTY)).any():
        raise entries.error(f"{shown(name)} is empty. Fill in the question that was answered.", int(lacking.argmax()))
    if (n := len(question.values)) > MAX_QUESTIONS:
        both = [*as_list(entries.options.get("item")), name]
        raise entries.error(
            f"{shown(name)} holds {n:,} questions, and the limit is {MAX_QUESTIONS}. If each item has questions of its "
            f"own, pass {option('item', both)} in the place of {option('question')}."
        )
    item = with_question(entries.item, question)
    truth = None if gold is None else truth_by_item(item, table.column(table.find(gold, "gold")).take(row))
    source = "the columns" if name == QUESTION else shown(name)
    return replace(entries, item=item, gold=truth).noting(f"Questions from {source}: {listed(question.values)}.")


def wording(name: Label) -> str:
    """Return the name of a question or a tag without its letter case, wide letters or a closing full stop."""
    return unicodedata.normalize("NFKC", str(name)).casefold().removesuffix(".")


def _in_one_spelling(question: Column) -> Column:
    """Give questions of the same `wording` their commonest spelling."""
    spelling = {wording(name): name for name in question.values[np.argsort(question.counts(), kind="stable")]}
    if len(spelling) == len(question.values):
        return question
    return question.renamed(pd.Index([spelling[wording(name)] for name in question.values]))


def with_question_facts(data: Ratings) -> Ratings:
    """Add the facts `item` and `question`, which stay with a row even when it is renumbered."""
    if not isinstance(items := data.items, pd.MultiIndex):
        return data
    items = items.remove_unused_levels()
    order = natural_order(items.levels[1])
    question = pd.Categorical.from_codes(np.argsort(order)[items.codes[1]], items.levels[1][order].rename(None))
    facts = data.item_facts.assign(item=items.get_level_values(0), question=question)
    return replace(data, items=items, item_data=facts)


def require_one_scale(entries: Entries, missing: Any) -> None:
    """Refuse questions whose ratings show them to be on different scales."""
    if not isinstance(items := entries.item.values, pd.MultiIndex):
        return
    skipped = NO_VALUE | set(map(key, as_list(missing)))
    keys = [None if (k := key(value)) in skipped else k for value in entries.rating.values]
    rating = entries.rating.renamed(pd.Index(keys, dtype=object))
    kept = (rating.codes != EMPTY) & (entries.item.codes != EMPTY)
    question = items.codes[1][entries.item.codes[kept]]
    counts = sparse.csr_array((np.ones(len(question)), (question, rating.codes[kept])))
    used = {
        items.levels[1][k]: pd.Series(counts[[k]].data, rating.values[counts[[k]].indices])
        for k in np.flatnonzero(counts.sum(axis=1) >= WELL_USED)
    }
    widest = max(used, key=lambda name: len(used[name]), default=None)
    if not (apart := [name for name, own in used.items() if _are_apart(own, used[widest])]):
        return
    first, other = (listed(sorted(used[name].index, key=_numbers_first), 7) for name in (apart[0], widest))
    more = f" {counted(len(apart), 'question')} differ so: {listed(apart)}." * (len(apart) > 1)
    raise entries.error(
        f"the questions are not on one scale, so they cannot share a fit: {shown(apart[0])} has the ratings {first}, "
        f"and {shown(widest)} has {other}.{more} Fit each scale's questions apart, from a table with only their rows "
        f"or columns. If they do share a scale, state it with {option('levels')}."
    )


def _numbers_first(level: Label) -> tuple[bool, Label]:
    return not is_number(level), level


def _are_apart(own: pd.Series, widest: pd.Series) -> bool:
    """Compare the counts, by level, of one question's ratings with those of the question that has most levels."""
    numbers, others = (counts[list(map(is_number, counts.index))].sort_index() for counts in (own, widest))
    is_numeric, other_is_numeric = numbers.sum() > own.sum() / 2, others.sum() > widest.sum() / 2
    if not (is_numeric and other_is_numeric):
        in_common = own[own.index.isin(widest.index)].sum() / own.sum()
        return is_numeric != other_is_numeric or (len(own) > 1 and in_common < 0.5)
    lowest, highest = numbers.index[[0, -1]]
    if len(others) < 3 or lowest > max(others.index[0], 1):  # it may only be high on the common scale
        return False
    is_yes_or_no = (lowest, highest) in ((0, 0), (0, 1)) and others.index[0] > 0
    ends_abruptly = numbers.iloc[-1] >= max(WELL_USED, LEAST_SHARE * numbers.sum()) and len(numbers) > 1
    is_well_short = others[others.index > highest].sum() >= max(WELL_USED, LEAST_SHARE * others.sum())
    return bool(is_yes_or_no or (ends_abruptly and is_well_short))
