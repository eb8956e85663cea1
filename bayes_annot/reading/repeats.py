"""Several ratings of one item by one annotator."""

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.phrases import counted, option, shown
from bayes_annot.data.ratings import says_anonymous
from bayes_annot.reading.entries import Entries

POLICIES = ("keep", "first", "last", "error")


def settle_repeats(entries: Entries, policy: str) -> Entries:
    if says_anonymous(entries.options):
        if policy != "keep":
            raise entries.error(f"anonymous votes have no annotators to repeat. Leave out {option('duplicates')}.")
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
