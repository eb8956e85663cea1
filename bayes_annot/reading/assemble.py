"""From entries to `Ratings`: code the values, drop what is no rating, and put the ids in order."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, recode
from bayes_annot.data.ids import as_text, in_order, natural_order
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import key
from bayes_annot.errors import DataError
from bayes_annot.reading import limits
from bayes_annot.reading.entries import Entries
from bayes_annot.reading.repeats import settle_repeats
from bayes_annot.reading.scales.levels import BadRating, Coding

type Coder = Callable[[list[Label], IntArray], Coding]


def assemble(entries: Entries, coder: Coder, duplicates: str | None, *, keeps_unrated: bool = False) -> Ratings:
    """`coder` gives the scale for the distinct values and their counts. A plan `keeps_unrated` items."""
    coding = _coding(entries, coder)
    to_keep = _listed_items(entries) if keeps_unrated else np.empty(0, dtype=int)
    rated = _only_rated(entries, coding, may_be_none=bool(len(to_keep)))
    entries = settle_repeats(rated, duplicates or "keep")
    if len(entries.rows) < len(rated.rows):
        coding = _coding(entries, coder)  # the levels in use follow the ratings that count
    wanted = np.concatenate([entries.item.codes, to_keep]) if keeps_unrated else entries.item.codes
    item, item_notes = _ids(replace(entries.item, codes=wanted), "item", entries.from_file)
    annotator, annotator_notes = _ids(entries.annotator, "annotator", entries.from_file)
    return Ratings(
        item.values,
        annotator.values,
        coding.scale,
        item.codes[: len(entries.rows)],
        annotator.codes,
        recode(entries.rating.codes, coding.codes),
        times=None if entries.time is None else _times(entries.time),
        source=entries.source,
        options={**entries.options, "duplicates": duplicates} if duplicates else entries.options,
        notes=(*entries.notes, *item_notes, *annotator_notes, *coding.notes),
        warnings=(*coding.warnings, *_lookalikes(annotator.values)),
    )


def _listed_items(entries: Entries) -> IntArray:
    """Return the codes of the items that have a row, rated or not. A wide table has no entries for its empty cells."""
    return np.flatnonzero(entries.item.counts() + (entries.options.get("format") == "wide"))


def _times(time: Column) -> pd.Index:
    return pd.Index(pd.Series(time.values).reindex(time.codes), name="time")


def _coding(entries: Entries, coder: Coder) -> Coding:
    if (n := len(entries.rating.values)) > limits.MAX_NUMBERS:
        raise entries.error(
            f"the ratings have {n:,} different values, and the limit is {limits.MAX_NUMBERS:,}. "
            f"Round them, or name the right column with {option('rating')}."
        )
    values, counts = list(entries.rating.values.to_numpy()), entries.rating.counts()
    try:
        return coder(values, counts)
    except BadRating as bad:
        code = next(code for code, value in enumerate(values) if value is bad.value)
        message = f"the rating {shown(bad.value)} {bad.problem} ({counted(int(counts[code]), 'time')}). {bad.remedy}"
        raise entries.error(message, int(np.argmax(entries.rating.codes == code))) from None
    except DataError as error:
        raise entries.error(str(error)) from None


def _only_rated(entries: Entries, coding: Coding, *, may_be_none: bool) -> Entries:
    unrated = recode(entries.rating.codes, coding.codes) == EMPTY
    if unrated.all() and not may_be_none:
        raise entries.error("there are no ratings in it: every one is empty or marked as missing.")
    if unrated.any():
        entries = entries.take(~unrated).noting(*_unrated_notes(entries.take(unrated)))
    for role, ids in (("item", entries.item), ("annotator", entries.annotator)):
        if ids.codes.min(initial=0) == EMPTY:
            nameless = np.flatnonzero(ids.codes == EMPTY)
            value = shown(entries.rating.values[entries.rating.codes[nameless[0]]])
            raise entries.error(
                f"the rating {value} has no {role} ({counted(len(nameless), 'such rating')} in all). "
                f"Fill in the {role}, or remove the {entries.row_word}.",
                int(nameless[0]),
            )
    return entries


def _unrated_notes(unrated: Entries) -> list[str]:
    """Rows with nothing in them at all are not worth a note."""
    rating = unrated.rating.take((unrated.item.codes != EMPTY) | (unrated.annotator.codes != EMPTY))
    marks = {shown(value): n for value, n in zip(rating.values, rating.counts(), strict=True) if n and key(value) != ""}
    if empty := len(rating.codes) - sum(marks.values()):
        marks["empty"] = empty
    kinds = ", ".join(f"{mark} ({n:,})" for mark, n in sorted(marks.items()))
    return [f"Dropped {counted(len(rating.codes), 'missing rating')}: {kinds}."] if marks else []


def _ids(column: Column, role: str, from_file: bool) -> tuple[Column, list[str]]:
    column, unused = in_order(column)
    values = column.values
    if isinstance(values, pd.MultiIndex):
        values = values.set_levels(list(map(as_text, values.levels))) if from_file else values
        unused = unused.get_level_values(0).difference(values.get_level_values(0), sort=False)
    else:
        values = (as_text(values) if from_file else values).rename(role)
    column = replace(column, values=values)
    if not len(unused):
        return column, []
    return column, [f"Dropped {counted(len(unused), role)} with no rating: {listed(unused[natural_order(unused)], 5)}."]


def _lookalikes(annotators: pd.Index) -> list[str]:
    if annotators.inferred_type != "string":
        return []
    folded = annotators.str.strip().str.lower()
    if folded.is_unique:
        return []
    alike = annotators[folded == folded[folded.duplicated()][0]]
    return [
        f"The annotators {listed(alike)} differ only in case or spaces, and are kept apart. "
        "If they are one, spell the name one way."
    ]
