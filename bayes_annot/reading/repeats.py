"""Several ratings of one item by one annotator."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import encode
from bayes_annot.data.phrases import counted, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import as_list
from bayes_annot.reading import roles
from bayes_annot.reading.entries import Entries

POLICIES = ("keep", "first", "last", "error")
_MOST_CONDITIONS = 20
_FEW = 0.05  # a share of repeats that almost any column would tell apart by chance


def settle_repeats(entries: Entries, policy: str) -> Entries:
    if entries.options.get("format") == "counts":
        if policy != "keep":
            raise entries.error(f"counted votes have no annotators to repeat. Leave out {option('duplicates')}.")
        return entries
    in_order = _pairs(entries)
    in_order.sort()
    n_repeats = int(np.count_nonzero(in_order[1:] == in_order[:-1]))
    if not n_repeats:
        return entries
    repeats = counted(n_repeats, "repeat rating")
    if policy == "error":
        pairs = _pairs(entries)
        second = int(pd.Index(pairs).duplicated().argmax())
        item, annotator = (shown(ids.values[ids.codes[second]]) for ids in (entries.item, entries.annotator))
        raise entries.error(
            f"the annotator {annotator} already rated the item {item} in {entries.row_word} "
            f"{entries.rows[int(np.argmax(pairs == pairs[second]))]} ({repeats} in all). "
            f'Pass {option("duplicates", "keep")}, "first" or "last".',
            second,
        )
    if n_repeats >= _FEW * len(in_order):
        entries = replace(entries, warnings=(*entries.warnings, *_conditions(entries)))
    if policy == "keep":
        return entries.noting(f"Kept {repeats} of an item by the same annotator; see {option('duplicates')}.")
    kept = ~pd.Index(_pairs(entries)).duplicated(keep=policy)
    return entries.take(kept).noting(f"Dropped {repeats} of an item by the same annotator, keeping the {policy}.")


def _pairs(entries: Entries) -> IntArray:
    """One number for each item and annotator, in a type no wider than needed, which sorts faster."""
    n_annotators = len(entries.annotator.values)
    pairs: IntArray = entries.item.codes.astype(
        np.uint32 if len(entries.item.values) * n_annotators < 2**32 else np.int64
    )
    pairs *= n_annotators
    return np.add(pairs, entries.annotator.codes, out=pairs, dtype=pairs.dtype, casting="unsafe")


def telling_repeats_apart(entries: Entries) -> list[tuple[Label, bool]]:
    """The unused columns that do, and whether each has few enough values to be a condition."""
    if entries.spare is None or entries.spare.empty or not entries.spare.index.is_unique:
        return []
    pairs = _pairs(entries)
    repeated = pd.Index(pairs).duplicated(keep=False)
    columns = ((name, encode(cells)) for name, cells in entries.spare.loc[entries.rows[repeated]].items())
    return [
        (name, len(column.values) <= _MOST_CONDITIONS)
        for name, column in columns
        if not roles.has_role(name, "remark") and pd.MultiIndex.from_arrays([pairs[repeated], column.codes]).is_unique
    ]


def _conditions(entries: Entries) -> list[str]:
    """A warning that the repeats may be two modalities, or two questions."""
    return [
        f"Ratings of an item by the same annotator differ in the column {shown(name)}, and are taken as "
        f"repeat readings. If it is a modality or prompt, pass {option('condition', name)}. Otherwise pass "
        f"{option('annotator', [*as_list(entries.options.get('annotator')), name])}, or add it to {option('item')}."
        for name, has_few in telling_repeats_apart(entries)
        if has_few
    ][:1]
