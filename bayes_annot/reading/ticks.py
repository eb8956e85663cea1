"""Cells that list the labels which were ticked. Each label becomes a yes-or-no question."""

import ast
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.data.column import EMPTY, Column, hashable, objects
from bayes_annot.data.ids import ITEM_AND_QUESTION, id_text, natural_order
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, as_list, key, plain
from bayes_annot.errors import DataError
from bayes_annot.reading import limits
from bayes_annot.reading.entries import Entries
from bayes_annot.reading.questions import wording
from bayes_annot.reading.table import Table


def check_separator(separator: str | None) -> None:
    """Refuse a text that cannot stand between labels."""
    if separator == "":
        raise DataError(f"{option('ticks')} is the text between the labels of a cell, such as {option('ticks', '|')}.")


def labels_in(cell: Label, separator: str) -> list[str]:
    """Return the labels of a list, of a list that is written out as text, or of labels that are joined."""
    if isinstance(cell, str) and cell.strip()[:1] + cell.strip()[-1:] == "[]":
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            cell = ast.literal_eval(cell.strip())
    parts = cell.split(separator) if isinstance(cell, str) else as_list(hashable(cell))
    return [id_text(label) for label in map(plain, parts) if label not in (None, "")]


def checkboxes(table: Table) -> list[Label]:
    """Return the answers of an export that has a true-or-false column for each label."""
    names = [name for name in table.defaults.get("rating", []) if table.holds(name, "true", "false").all()]
    return names if len(names) > 1 else []


def with_ticks(entries: Entries, separator: str, stated: Any, missing: Any) -> Entries:
    """Return an entry for each answer and label, which is 1 if the label was ticked. `stated` may list the labels."""
    marks = (NO_VALUE | set(map(key, as_list(missing)))) - {""}
    is_mark = np.array([*(key(cell) in marks for cell in entries.rating.values), False])
    is_blank_row = (entries.item.codes == EMPTY) & (entries.rating.codes == EMPTY)
    is_unanswered = is_mark[entries.rating.codes]
    if is_unanswered.any():
        entries = entries.noting(f"Dropped {counted(int(is_unanswered.sum()), 'missing rating')}.")
    entries = entries.take(~(is_unanswered | is_blank_row))
    is_unassigned = (entries.annotator.codes == EMPTY) & (entries.rating.codes == EMPTY)

    uses = entries.rating.counts()
    cells = [labels_in(cell, separator) if n else [] for cell, n in zip(entries.rating.values, uses, strict=True)]
    labels = _commonest_spellings(cells, uses) if stated is None else pd.Index(list(map(id_text, as_list(stated))))
    _require_few(entries, labels)
    place = {wording(label): k for k, label in enumerate(labels)}
    is_ticked = np.zeros((len(cells) + 1, len(labels)), dtype=np.int32)  # the last row is that of an empty cell
    for code, cell in enumerate(cells):
        if unknown := [label for label in cell if wording(label) not in place]:
            raise entries.error(
                f"the label {shown(unknown[0])} is not one of {listed(labels)}. Correct it, or fit with it among them.",
                int(np.argmax(entries.rating.codes == code)),
            )
        is_ticked[code, [place[wording(label)] for label in cell]] = 1

    n_empty = int((~is_ticked.any(axis=1))[entries.rating.codes[~is_unassigned]].sum())
    ticks = np.where(is_unassigned[:, None], EMPTY, is_ticked[entries.rating.codes])
    each = entries.take(np.arange(len(entries.rows)).repeat(len(labels)))
    label = np.tile(np.arange(len(labels), dtype=np.int32), len(entries.rows))
    items = pd.MultiIndex.from_product([entries.item.values, labels], names=ITEM_AND_QUESTION)
    return replace(
        each,
        item=Column(np.where(each.item.codes == EMPTY, EMPTY, each.item.codes * len(labels) + label), items),
        rating=Column(ticks.ravel(), objects([0, 1])),
        options={**entries.options, "question": True, "ticks": separator, "labels": labels.tolist()},
    ).noting(f"Each label is a yes-or-no question: {listed(labels)}. {counted(n_empty, 'answer')} ticked none.")


def ticked_gold(gold: pd.Series, separator: str, labels: Iterable[str]) -> pd.Series:
    """Turn the labels that each item truly has into 0 and 1 by item and label. An empty cell means none of them."""
    gold = gold[[key(hashable(cell)) not in (NO_VALUE | {"unknown"}) - {""} for cell in gold]]
    cells = [{wording(label): label for label in labels_in(cell, separator)} for cell in gold]
    named = {folded: label for cell in cells for folded, label in cell.items()}
    named |= {wording(label): label for label in labels}
    index = pd.MultiIndex.from_product([gold.index, list(named.values())])
    return pd.Series([int(folded in cell) for cell in cells for folded in named], index)


def _commonest_spellings(cells: list[list[str]], uses: np.ndarray) -> pd.Index:
    """Return the labels in natural order. Those of the same `wording` are one."""
    counts = Counter[str]()
    for cell, n in zip(cells, uses.tolist(), strict=True):
        counts.update(dict.fromkeys(cell, n))
    rarest_first = sorted(counts, key=lambda label: (counts[label], label))
    labels = pd.Index(list({wording(label): label for label in rarest_first}.values()), dtype="str")
    return labels[natural_order(labels)]


def _require_few(entries: Entries, labels: pd.Index) -> None:
    if labels.empty:
        raise entries.error(f"nothing was ever ticked. Name the column of labels with {option('rating')}.")
    if len(labels) > limits.MAX_QUESTIONS:
        raise entries.error(
            f"there are {len(labels):,} different labels, such as {listed(labels, 3)}, and the limit is "
            f"{limits.MAX_QUESTIONS}. Check the text that joins them, in {option('ticks')}, or merge rare ones."
        )
    if len(labels) * len(entries.rows) > limits.MAX_COUNTED:
        raise entries.error(
            f"{len(entries.rows):,} answers about {len(labels):,} labels are more than the limit of "
            f"{limits.MAX_COUNTED:,} ratings. Fit a sample of the items."
        )
