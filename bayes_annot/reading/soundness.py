"""Signs in a reading's result that it took the wrong columns."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, encode
from bayes_annot.data.phrases import counted, listed, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import as_list, is_number, key, parsed
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Advice
from bayes_annot.reading.entries import Choices, Entries
from bayes_annot.reading.repeats import telling_repeats_apart
from bayes_annot.reading.table import Table

MOSTLY = 0.9
_JSON = re.compile(r'\s*(\{\s*["\'].*:.*\}|\[\s*["\'{].*\]|\[\s*[-\d.]+\s*(,\s*[-\d.]+\s*){2,}\])\s*', re.DOTALL)
_VOID = ("discarded", "rejected", "tainted", "draft", "cancelled", "canceled", "skipped")


def check_guesses(table: Table, entries: Entries, choices: Choices) -> None:
    """Stops a reading that shows a wrong guess. Columns that the user named are taken at their word."""
    unused = {} if entries.spare is None or (choices.item and choices.rating) else entries.spare
    spare = {name: encode(cells) for name, cells in unused.items()}
    if not choices.rating:
        _check_levels(table, entries, spare)
    if not choices.rating and not table.defaults:
        _check_void_work(table, entries, spare)
    if not (choices.item or table.defaults or entries.spare is None):
        _check_item(
            table, entries, {name: column for name, column in spare.items() if not roles.has_role(name, "remark")}
        )
    is_guessed = not choices.annotator and entries.options.get("annotator") != "annotator" and entries.spare is not None
    if is_guessed and entries.item.counts().max(initial=0) == 1:
        ids = entries.annotator.values[:100]
        if len(ids) and all(re.search(r"\S[,;|]\S|([,;|] .+){2}", str(one)) for one in ids):
            raise table.undecided(f"the annotator {shown(ids[0])} looks like a list. Give each annotator a row.")


def is_sound(entries: Entries, data: Ratings) -> bool:
    """Whether a reading is fit to advise: annotators share items, and the ratings are neither ids nor facts."""
    n, rating = len(data), data.level_codes
    n_used = len(np.unique(rating))
    if n_used < 2 or _packed(entries.rating.values) is not None:
        return False
    if (
        2 * (n - _n_pairs(data.item_codes, data.annotator_codes)) > n
        and "count" not in data.options
        and not data.is_anonymous
    ):
        return False
    if len(data.annotators) > 1 and _n_pairs(data.item_codes, data.annotator_codes) == len(data.items):
        return False
    if any(len(ids) < n and _n_pairs(codes, rating) == len(ids) > 1 for ids, codes in _sides(data)):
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
    return len(column.values) <= MOSTLY * len(column.codes) <= _n_pairs(column.codes, annotator.codes)


def _sides(data: Ratings) -> tuple[tuple[pd.Index, IntArray], ...]:
    return (data.items, data.item_codes), (data.annotators, data.annotator_codes)


def _n_pairs(first: IntArray, second: IntArray) -> int:
    return len(pd.unique((first.astype(np.int64) << 32) + second + 1))


def _check_levels(table: Table, entries: Entries, spare: dict[Label, Column]) -> None:
    if (value := _packed(entries.rating.values)) is not None:
        raise table.undecided(
            f"the rating {shown(value)} looks like JSON or a list, and each cell must hold one answer.",
            Advice("If the ratings are in another column, name it, as in {}.", [{"rating": name} for name in spare]),
        )


def _packed(values: pd.Index) -> Label:
    """A value that is JSON, or joins parts that also stand alone or in other places. "Yes, mostly" does neither."""
    texts = [value for value in values[:2000] if isinstance(value, str) and not is_number(parsed(value))]
    lists = {text: re.split(r"\s*[,;|]\s*", text.strip()) for text in texts}
    places: dict[str, set[int]] = defaultdict(set)
    for parts in lists.values():
        for place, part in enumerate(parts):
            places[part] |= {place} if len(parts) > 1 else {0, 1}
    joined = (text for text, parts in lists.items() if len(parts) > 1 and all(len(places[part]) > 1 for part in parts))
    return next(filter(_JSON.fullmatch, texts), None) or next(joined, None)


def _check_void_work(table: Table, entries: Entries, spare: dict[Label, Column]) -> None:
    """A mark that is the same for all of an item's ratings is a fact about the item."""
    for name, column in spare.items():
        last = "".join(roles.words(name)[-1:])
        if marks := _VOID if last in ("status", "state") else ("true", "yes", 1) if last in _VOID else ():
            is_void = np.array([*(key(value) in marks for value in column.values), False])[column.codes]
            if _n_pairs(entries.item.codes, is_void) > len(np.unique(entries.item.codes)):
                raise table.error(
                    f"the column {shown(name)} marks {counted(int(is_void.sum()), 'rating')} as work that does not "
                    "count. Remove those. To keep them, remove the column or name the column of ratings."
                )


def _check_item(table: Table, entries: Entries, spare: dict[Label, Column]) -> None:
    item, n = entries.options["item"], len(entries.rows)
    if entries.item.counts().max(initial=0) == 1:
        problem = f"each {shown(item)} has one rating, so it may only number the rows"
        # A time or a score on a fine scale is crossed with anything, but few of its values come twice.
        rivals = [
            name
            for name, column in spare.items()
            if len(column.values) <= n / 2 and is_crossed(column, entries.annotator)
        ]
        rivals = [name for name in rivals if roles.rank(item, "item") != 0 or roles.hints(name, "item")]
    else:
        repeats = n - _n_pairs(entries.item.codes, entries.annotator.codes)
        problem = f"with {shown(item)} as the item, {repeats:,} ratings repeat an annotator's earlier one"
        apart = telling_repeats_apart(entries) if repeats > n / 4 else []
        # One with few values may be a condition, of which a warning tells.
        is_warned = any(has_few for _, has_few in apart)
        rivals = [
            name for name, _ in apart if not is_warned and name in spare and len(spare[name].values) <= MOSTLY * n
        ]
    if rivals := [name for name in rivals if (spare[name].codes != EMPTY).mean() > MOSTLY]:
        raise table.undecided(
            f"{problem}. The item could be in any of the columns {listed([*rivals, item])}.",
            Advice("Name one, as in {}.", [{"item": names} for name in rivals for names in (name, [item, name])]),
        )
