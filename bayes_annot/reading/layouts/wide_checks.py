"""Whether a table really is wide. Almost any table can be read that way, so other readings are ruled out first."""

import numpy as np
import pandas as pd

from bayes_annot.data.column import EMPTY, hashable, is_text
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, is_number, key
from bayes_annot.reading import roles
from bayes_annot.reading.scales.words import ordered_words
from bayes_annot.reading.table import Table

_ROWS = 300
_COLUMNS = 30
_IF_WIDE = f"If each column is an annotator, pass {option('format', 'wide')}."
_IF_LONG = (
    f"If each row is one rating, name the columns with {option('item')}, {option('annotator')} and {option('rating')}."
)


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
        raise table.error(f"no column gives the annotator. It has {listed(table.names, 30)}. {_IF_LONG} {_IF_WIDE}")
    samples = {name: sample(table, name) for name in raters[:_COLUMNS] + raters[_COLUMNS:][-_COLUMNS:]}
    if table.from_file and not roles.best(ids, "item") and not any(map(roles.is_unnamed, ids)):
        _check_header(table, samples)
    if ids:
        _check_ids(table, ids)
    _check_scale(table, samples, raters)
    if not grouped:
        _check_tallies(table, samples)
    if not ids and not grouped and len(raters) == 3:
        _check_crossed(table, raters)


def check_uncounted(table: Table, ids: list[Label], raters: list[Label]) -> None:
    """A last column such as "total" or "cases" may count patterns, if none comes twice and nothing else gives ids."""
    last = table.names[-1]
    if ids not in ([], [last]) or not roles.has_role(last, "tally"):
        return
    patterns = pd.DataFrame({place: table.column(name).codes for place, name in enumerate(raters) if name != last})
    if all(isinstance(k, int) for k in sample(table, last)) and not patterns.duplicated().any():
        raise table.error(
            f"the column {shown(last)} may say how many items each row stands for. If so, pass "
            f"{option('count', last)}. If each row is one item, pass {option('format', 'wide')}."
        )


def turned_doubts(table: Table, ids: list[Label], raters: list[Label]) -> tuple[str, ...]:
    """A warning if the rows may be the annotators, as in the answers to a form."""
    if len(ids) != 1 or roles.rank(ids[0], "item") in (0, 1, 2):
        return ()
    rows = table.series(ids[0]).iloc[:_COLUMNS].tolist()
    by_names = all(roles.hints(name, "annotator") for name in rows) or all(roles.hints(n, "item") for n in raters)
    by_shape = table.from_file and len(raters) >= max(10, 2 * len(table.cells)) and roles.folded(ids[0]) != "id"
    if not by_names and (not by_shape or roles.hints(raters[0], "annotator")):
        return ()
    return (
        f"The rows ({listed(rows, 3)}) are taken for items, and the columns ({listed(raters, 3)}) for annotators. "
        f"If it is the other way round, pass {option('format', 'wide')} and {option('annotator', ids[0])}.",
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


def _check_header(table: Table, samples: dict[Label, list[Label]]) -> None:
    values = {k for keys in samples.values() for k in keys}
    if all(key(name) in values or is_number(key(name)) for name in samples):
        raise table.error(
            f"the first row ({listed(table.names)}) looks like data. Add a header row that names the columns. "
            f"If it is the header, and each column is an annotator, pass {option('format', 'wide')}."
        )


def _check_ids(table: Table, ids: list[Label]) -> None:
    item, _ = table.ids(ids)
    repeated = pd.Index(item.codes).duplicated() & (item.codes != EMPTY)
    if repeated.any():
        row = int(repeated.argmax())
        name = shown(item.values[item.codes[row]])
        raise table.error(
            f"the item {name} has a second row, and no column gives the annotator. {_IF_LONG} {_IF_WIDE}", row
        )


def _check_scale(table: Table, samples: dict[Label, list[Label]], raters: list[Label]) -> None:
    for name, own in samples.items():
        others = {k for other, keys in samples.items() if other != name for k in keys}
        # One value throughout is an annotator who never varies, or a code for "missing"; the scale deals with both.
        stray = (len(set(own)) > 1 or roles.has_role(name, "annotator")) and _off_scale(own, others)
        flag = len(own) > 5 and set(own) == {0, 1} and 0 not in others and len(others) > 2
        counter = len(own) > 7 and all(isinstance(k, int) for k in own) and set(np.diff(own)) == {1}
        if stray or flag or (counter and own[-1] not in others) or roles.has_role(name, "truth", "summary", "item"):
            rest = [other for other in raters if other != name]
            remedy = f"as in {option('rating', rest)}" if len(rest) > 1 else f"with {option('rating')}"
            raise table.error(
                f"the column {shown(name)} ({listed(list(dict.fromkeys(own)), 4)}) does not look like an annotator's "
                f"ratings. List the columns that do, {remedy}. {_IF_LONG} {_IF_WIDE} "
                "Annotators need not share a scale."
            )


def _check_tallies(table: Table, samples: dict[Label, list[Label]]) -> None:
    """Rows that all have the same sum count the votes for each class."""
    columns = list(samples.values())
    if len({len(keys) for keys in columns}) > 1 or not all(is_number(k) for keys in columns for k in keys):
        return
    cells = np.array(columns, dtype=float).T
    if len(cells) >= 8 and len(np.unique(cells, axis=0)) > 2 and np.allclose(cells.sum(axis=1), cells[0].sum()):
        raise table.error(
            f"every row sums to {cells[0].sum():g}, so the columns look like votes for each class. "
            f"The models need to know who gave each rating. {_IF_WIDE}"
        )


def _check_crossed(table: Table, raters: list[Label]) -> None:
    """Two annotators would repeat a pair of ratings. An item and an annotator would not."""
    first, second = (table.column(name) for name in raters[:2])
    pairs = pd.MultiIndex.from_arrays([first.codes, second.codes])
    if pairs.is_unique and len(pairs) >= 2 * max(len(first.values), len(second.values)):
        raise table.error(f"the columns {listed(raters)} can be read in two ways. {_IF_LONG} {_IF_WIDE}")
