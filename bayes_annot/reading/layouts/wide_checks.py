"""Whether a table really is wide. Almost any table can be read that way, so other readings are ruled out first."""

from collections import Counter

import numpy as np
import pandas as pd

from bayes_annot.data.column import EMPTY, hashable, is_text
from bayes_annot.data.phrases import listed, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, is_number, key
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Advice, Undecided
from bayes_annot.reading.scales.words import ordered_words
from bayes_annot.reading.table import Table

_ROWS = 300
_COLUMNS = 30
_IF_WIDE = Advice("If each column is an annotator, pass {}.", [{"format": "wide"}])
_IF_TURNED = Advice("If each row is an annotator and each other column an item, pass {}.", [{"format": "wide"}])


def sample(table: Table, name: Label) -> list[Label]:
    """The keys of some of a column's filled cells, spread over its length."""
    cells = table.series(name).dropna()
    if is_text(cells):
        cells = cells[cells != ""]
    keys = (key(hashable(cell)) for cell in cells.iloc[:: len(cells) // _ROWS + 1].tolist())
    return [k for k in keys if k not in NO_VALUE]


def is_stray(table: Table, name: Label, others: list[Label]) -> bool:
    """Whether most of a column lies off the scale that the others share."""
    return _off_scale(sample(table, name), _scale(table, others))


def looks_like_ids(table: Table, name: Label, others: list[Label]) -> bool:
    own = sample(table, name)
    if not others or len(set(own)) < len(own) or any(isinstance(k, float) for k in own):
        return False
    scale = _scale(table, others)
    if own and scale and all(map(is_number, scale)) and not any(map(is_number, own)):
        return True
    # A few distinct values prove nothing: an annotator may disagree with the rest on all of them.
    consecutive = all(map(is_number, own)) and len(set(np.diff(own))) == 1 and own[0] < own[1]
    return len(own) > 5 and (consecutive or _off_scale(own, scale))


def check_wide(table: Table, ids: list[Label], raters: list[Label], grouped: bool) -> None:
    if len(raters) < 2:
        raise _or_long(table, f"no column gives the annotator. It has {listed(table.names, 30)}.")
    samples = _samples(table, raters)
    if not roles.best(ids, "item") and not any(map(roles.is_unnamed, ids)) and lacks_header(table):
        raise headless(table)
    if ids:
        _check_ids(table, ids)
    _check_headings(table, raters)
    _check_scale(table, samples, ids, raters)
    if not ids and not grouped and len(raters) == 3:
        _check_crossed(table, raters)


def check_uncounted(table: Table, ids: list[Label], raters: list[Label]) -> None:
    """A last column such as "total" or "cases" may count patterns, if none comes twice and nothing else gives ids."""
    last = table.names[-1]
    if ids not in ([], [last]) or not roles.has_role(last, "tally"):
        return
    patterns = pd.DataFrame({place: table.column(name).codes for place, name in enumerate(raters) if name != last})
    if all(isinstance(k, int) for k in sample(table, last)) and not patterns.duplicated().any():
        raise table.undecided(
            f"the column {shown(last)} may say how many items each row stands for.",
            Advice("If so, pass {}.", [{"count": last}]),
            Advice("If each row is one item, pass {}.", [{"format": "wide"}]),
        )


def _scale(table: Table, names: list[Label]) -> set[Label]:
    return {k for name in names[:_COLUMNS] for k in sample(table, name)}


def _off_scale(own: list[Label], scale: set[Label]) -> bool:
    if not own or not scale:
        return False
    numbers = [k for k in scale if is_number(k)]
    low, high = min(numbers, default=np.inf), max(numbers, default=-np.inf)
    slack = max(1, (high - low) / 2)
    off = [not (low - slack <= k <= high + slack) if is_number(k) else k not in scale for k in own]
    if sum(off) <= len(own) / 2:
        return False
    return bool(numbers) or any(map(is_number, own)) or ordered_words(list({*own, *scale})) is None


def _samples(table: Table, raters: list[Label]) -> dict[Label, list[Label]]:
    return {name: sample(table, name) for name in raters[:_COLUMNS] + raters[_COLUMNS:][-_COLUMNS:]}


def lacks_header(table: Table) -> bool:
    """Whether the headings after the first are numbers, or values that the table holds too."""
    if not (table.from_file and table.has_header) or table.row_word != "row" or table.defaults:
        return False
    names = table.names[:_COLUMNS]
    headings = [key(table.heading(name)) for name in names[1:] if not roles.is_unnamed(name)]
    if not names or roles.rank(names[0], "item") in (0, 1) or not table.cells.columns.is_unique:
        return False
    values = _scale(table, names) | NO_VALUE
    return len(names) > 1 and all(heading in values or is_number(heading) for heading in headings)


def headless(table: Table) -> Undecided:
    """The error for a table whose first row looks like data."""
    first = ["" if roles.is_unnamed(name) else table.heading(name) for name in table.names]
    return table.undecided(
        f"its header ({listed(first)}) looks like data.",
        Advice("If the file has no header, pass {}.", [{"header": False}], is_needed=True),
        Advice("If it is the header, and each column is an annotator, pass {}.", [{"format": "wide"}]),
    )


def _check_headings(table: Table, raters: list[Label]) -> None:
    """One heading for all is only a label for the columns. One that some share may be one annotator's two answers."""
    headings = Counter(map(table.heading, raters))
    if len(headings) > 1 and (heading := max(headings, key=headings.__getitem__)) and headings[heading] > 1:
        raise table.undecided(
            f"more than one column is called {shown(heading)}.",
            _IF_WIDE,
            Advice("To read only the first of each name, pass {}.", [{"rating": list(headings)}]),
        )


def _check_ids(table: Table, ids: list[Label]) -> None:
    item, _ = table.ids(ids)
    repeated = pd.Index(item.codes).duplicated() & (item.codes != EMPTY)
    if repeated.any():
        row = int(repeated.argmax())
        name = shown(item.values[item.codes[row]])
        conditions = [{"condition": one} for one in table.names if roles.has_role(one, "condition")]
        raise _or_long(
            table,
            f"the item {name} has a second row, and no column gives the annotator.",
            Advice("If each item has a row under each condition, pass {}.", conditions),
            position=row,
        )


def _check_scale(table: Table, samples: dict[Label, list[Label]], ids: list[Label], raters: list[Label]) -> None:
    for name, own in samples.items():
        others = {k for other, keys in samples.items() if other != name for k in keys}
        # One value throughout is an annotator who never varies, or a code for "missing"; the scale deals with both.
        stray = (len(set(own)) > 1 or roles.has_role(name, "annotator")) and _off_scale(own, others)
        flag = len(own) > 5 and set(own) == {0, 1} and 0 not in others and len(others) > 2
        counter = len(own) > 7 and all(isinstance(k, int) for k in own) and set(np.diff(own)) == {1}
        if stray or flag or (counter and own[-1] not in others) or roles.has_role(name, "truth", "summary", "item"):
            keys = [one for one in table.names if not ids and roles.ends_in_id(one) and table.is_unique(one)][:1]
            rest = [one for one in raters if one not in (name, *keys)]
            named, item = [one for one in rest if roles.hints(one, "annotator")], {"item": keys[0]} if keys else {}
            lists = [{"rating": names} | item for names in (named, rest) if len(names) > 1]
            raise _or_long(
                table,
                f"the column {shown(name)} ({listed(list(dict.fromkeys(own)), 4)}) does not look like an "
                "annotator's ratings, unless annotators have different scales.",
                Advice("List the columns that do, as in {}.", lists),
            )


def check_tallies(table: Table, raters: list[Label]) -> None:
    """Columns that are named for the steps of a scale, or whose rows all have the same sum, count votes."""
    samples = _samples(table, raters)
    columns, names = list(samples.values()), [str(name) for name in samples]
    if not all(is_number(k) and k >= 0 for keys in columns for k in keys):
        return
    is_counted = all(name.replace(" ", "").isalpha() and len(name) > 1 for name in names) and bool(ordered_words(names))
    if len({len(keys) for keys in columns}) == 1 and len(cells := np.array(columns, dtype=float).T) >= 5:
        is_even = len(np.unique(cells, axis=0)) > 2 and np.allclose(cells.sum(axis=1), cells[0].sum())
        is_counted = is_counted or (is_even and (len(cells) >= 8 or cells[0].sum() > 3))
    if is_counted:
        raise table.undecided(
            "by their names, or as every row has the same sum, the columns look like votes for each class.",
            Advice("If so, pass {}.", [{"format": "counts"}]),
            _IF_WIDE,
        )


def _check_crossed(table: Table, raters: list[Label]) -> None:
    """Two annotators would repeat a pair of ratings. An item and an annotator would not."""
    first, second = (table.column(name) for name in raters[:2])
    pairs = pd.MultiIndex.from_arrays([first.codes, second.codes])
    if pairs.is_unique and len(pairs) >= 2 * max(len(first.values), len(second.values)):
        raise _or_long(table, f"the columns {listed(raters)} can be read in two ways.")


def _or_long(table: Table, problem: str, *first: Advice, position: int | None = None) -> Exception:
    """Three columns in the usual order may be a long table under other names."""
    usual = [dict(zip(("item", "annotator", "rating"), table.names, strict=True))] if len(table.names) == 3 else []
    if usual and not table.has_header:  # with no names to go by, the items are whichever there are more of
        item, annotator = sorted(table.names[:2], key=lambda name: -len(table.column(name).values))
        usual = [{"item": item, "annotator": annotator, "rating": table.names[2]}]
    if_long = Advice("If each row is one rating, pass {}.", usual)
    advice = (*first, if_long) if table.has_header else (if_long, *first)
    if_wide = _IF_TURNED if roles.has_role(table.names[0], "annotator") else _IF_WIDE
    return table.undecided(problem, *advice, if_wide, position=position)
