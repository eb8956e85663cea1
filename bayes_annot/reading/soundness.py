"""Signs in a reading's result that it took the wrong columns."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import as_list, is_number, key, parsed
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Advice, Undecided
from bayes_annot.reading.entries import Choices, Entries, n_pairs
from bayes_annot.reading.table import Table

MOSTLY = 0.9
_JSON = re.compile(r'\s*(\{\s*["\'].*:.*\}|\[\s*["\'{].*\]|\[\s*[-\d.]+\s*(,\s*[-\d.]+\s*){2,}\])\s*', re.DOTALL)
_FURTHER_HEADINGS = ("response", "open-ended response")
"""What survey tools write under each question."""


def check_entries(table: Table, entries: Entries, choices: Choices, *, has_levels: bool) -> None:
    """Stops a reading whose ratings or ids are not what they seem, whoever chose the columns."""
    _check_further_header(table, entries)
    if not has_levels:
        _check_levels(table, entries)
    if "format" in entries.options:
        return
    if not (choices.item or table.defaults):
        _check_item(table, entries)
    if entries.options.get("annotator") != "annotator" and entries.item.counts().max(initial=0) == 1:
        ids = entries.annotator.values[:100]
        if len(ids) and all(re.search(r"\S[,;|]\S|([,;|] .+){2}", str(one)) for one in ids):
            raise table.error(f"the annotator {shown(ids[0])} looks like a list. Give each annotator a row.")


def is_sound(entries: Entries, data: Ratings) -> bool:
    """Whether a reading is fit to advise: annotators share items, and the ratings are neither ids nor facts."""
    n, rating = len(data), data.level_codes
    n_used = len(np.unique(rating))
    if n_used < 2 or _packed(entries.rating.values) is not None:
        return False
    if (
        2 * (n - n_pairs(data.item_codes, data.annotator_codes)) > n
        and "count" not in data.options
        and "duplicates" not in data.options
        and not data.is_anonymous
    ):
        return False
    if len(data.annotators) > 1 and n_pairs(data.item_codes, data.annotator_codes) == len(data.items):
        return False
    if any(len(ids) < n and n_pairs(codes, rating) == len(ids) > 1 for ids, codes in _sides(data)):
        return False
    is_fine = any(isinstance(level, float) for level in data.levels)
    if n > 8 and not is_fine and n_used > (n - 1 if data.scale.ordered else n / 2):
        return False
    names = data.annotators if data.options.get("format") else as_list(data.options.get("rating"))
    return not any(
        roles.ends_in_id(name) or (len(str(name)) > 2 and roles.has_role(name, "remark", "item")) for name in names
    )


def is_crossed(column: Column, annotator: Column) -> bool:
    """Whether a column's values come back, but seldom with the same annotator, as items do."""
    return len(column.values) <= MOSTLY * len(column.codes) <= n_pairs(column.codes, annotator.codes)


def _sides(data: Ratings) -> tuple[tuple[pd.Index, IntArray], ...]:
    return (data.items, data.item_codes), (data.annotators, data.annotator_codes)


def _check_further_header(table: Table, entries: Entries) -> None:
    """A survey's export repeats its questions, or its own codes for them, in the rows below the header."""
    if not len(entries.rows) or entries.rows[0] != table.cells.index[0]:
        return
    in_first = np.asarray(entries.rows == entries.rows[0])
    codes, later = entries.rating.codes[in_first], entries.rating.codes[~in_first]
    texts = [key(entries.rating.values[code]) for code in codes if code != EMPTY]
    if not texts or not len(later) or any(map(is_number, texts)) or np.isin(codes[codes != EMPTY], later).any():
        return
    cells = table.cells.iloc[0]
    is_plain_heading = any(roles.folded(name) == roles.folded(cell) != "" for name, cell in cells.items())
    are_questions = len(set(texts)) == len(texts) > 1 and all(" " in text or _JSON.fullmatch(text) for text in texts)
    is_short_scale = len(np.unique(later)) <= len(later) / 2
    if is_short_scale and (
        is_plain_heading or are_questions or set(texts) <= set(_FURTHER_HEADINGS) or roles.n_roles(cells) >= 3
    ):
        raise _further_header(table)


def check_survey_codes(table: Table) -> None:
    """Qualtrics writes a row of its own codes as the third of its header."""
    if any('{"ImportId"' in str(cell) for cell in table.cells.iloc[:2, :20].to_numpy().ravel()):
        raise _further_header(table)


def _further_header(table: Table) -> DataError:
    return table.error(
        f"this looks like a further header ({listed(table.cells.iloc[0].dropna().tolist(), 5)}), as the exports of "
        "surveys have one or two. Remove every header row but the first.",
        0,
    )


def _check_levels(table: Table, entries: Entries) -> None:
    lists = (cell for cell in entries.rating.values[:2000] if isinstance(cell, tuple) and cell)
    if (value := next(lists, None) or _packed(entries.rating.values)) is None:
        return
    others = [{"rating": name} for name in entries.spare_names if "format" not in entries.options]
    is_object = str(value).lstrip().startswith("{")
    is_joined = isinstance(value, str) and not _JSON.fullmatch(value)
    ticks = [{"ticks": mark} for mark in "|;," if not is_object and (not is_joined or mark in value)]
    has_words = not re.fullmatch(r"[\W\d]*", str(value))
    advice = (
        Advice("If it lists the labels that were ticked, pass {}.", ticks, is_needed=bool(ticks) and has_words),
        Advice("If the ratings are in another column, name it, as in {}.", others),
    )
    first = int(np.argmax(entries.rating.codes == entries.rating.values.tolist().index(value)))
    problem = entries.error(f"the rating {shown(value)} looks like JSON or a list, and is not one answer.", first)
    otherwise = f"Give each answer its own cell. If these are labels, list them in {option('levels')}."
    raise Undecided(str(problem), table.names, advice, otherwise)


def _packed(values: pd.Index) -> Label:
    """A value that is JSON, or joins parts that also stand alone or in other places. "Yes, mostly" does neither."""
    texts = [value for value in values[:2000] if isinstance(value, str) and not is_number(parsed(value))]
    lists = {text: re.split(r"\s*[,;|]\s*", text.strip()) for text in texts}
    if barred := [text for text in texts if re.search(r"\w(\s*\|\s*|;)\w", text)]:  # as in hardly any one label
        return next(filter(_JSON.fullmatch, texts), barred[0])
    places: dict[str, set[int]] = defaultdict(set)
    for parts in lists.values():
        for place, part in enumerate(parts):
            places[part] |= {place} if len(parts) > 1 else {0, 1}
    joined = (text for text, parts in lists.items() if len(parts) > 1 and all(len(places[part]) > 1 for part in parts))
    return next(filter(_JSON.fullmatch, texts), None) or next(joined, None)


def _check_item(table: Table, entries: Entries) -> None:
    """A guessed item that has one rating, beside a column whose values come back with different annotators."""
    if entries.item.counts().max(initial=0) != 1:
        return
    item, rivals = entries.options["item"], []
    for name in entries.spare_names:
        if roles.has_role(name, "remark") or (roles.rank(item, "item") == 0 and not roles.hints(name, "item")):
            continue
        column = entries.spare_column(name)
        # A time or a score on a fine scale is crossed with anything, but few of its values come twice.
        comes_back = len(column.values) <= len(column.codes) / 2 and (column.codes != EMPTY).mean() > MOSTLY
        if comes_back and is_crossed(column, entries.annotator):
            rivals.append(name)
    if rivals:
        raise table.undecided(
            f"each {shown(item)} has one rating, so it may only number the rows. "
            f"The item could be in any of the columns {listed([*rivals, item])}.",
            Advice("Name one, as in {}.", [{"item": names} for name in rivals for names in (name, [item, name])]),
        )
