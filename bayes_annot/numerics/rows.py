"""Ratings in the form in which the state of each item is summed out: counts by row and by cell of a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray


class PackedRows(NamedTuple):
    """These are rows as compiled code reads them. Indices are unsigned, which spares a test for negative ones.

    A row lists a cell once for each rating in it. A count that is not whole gets a further cell, which comes after
    those of the table and stands for the cell `base` raised to the power `power`.
    """

    cells: IntArray  # (entry,)
    starts: IntArray  # (row + 1,): where each row's entries begin
    weight: FloatArray  # (row,)
    group: IntArray  # (row,)
    base: IntArray  # (further cell,)
    power: FloatArray  # (further cell,)


@dataclass(frozen=True, eq=False)
class Rows:
    """Each row stands for `weight` items with the same ratings, whose prior is that of the row's `group`."""

    counts: sparse.csr_array  # (row, cell)
    weight: FloatArray
    group: IntArray

    @cached_property
    def transposed(self) -> sparse.csc_array:
        """These are the counts as (cell, row), without a copy."""
        return self.counts.T

    @cached_property
    def packed(self) -> PackedRows:
        """These are the rows for compiled code."""
        return self.packed_by(None)

    @cached_property
    def among_used_cells(self) -> tuple[IntArray, "Rows"]:
        """These are the cells that have any rating, and the rows with only those cells."""
        used, place = np.unique(self.counts.indices, return_inverse=True)
        counts = sparse.csr_array((self.counts.data, place, self.counts.indptr), (len(self.weight), len(used)))
        return used.astype(np.int64), Rows(counts, self.weight, self.group)

    def packed_by(self, set_of_cell: IntArray | None) -> PackedRows:
        """Pack the rows. If the cells belong to sets, those of one set stand side by side within each row."""
        # Rows of one length stand together, so that the processor foresees where each inner loop ends.
        order = np.argsort(np.diff(self.counts.indptr), kind="stable")
        counts = self.counts[order]
        cells, times = counts.indices.astype(np.uint32), counts.data.astype(np.int64)

        is_fraction = counts.data != times
        powers = np.c_[cells[is_fraction], counts.data[is_fraction]]
        further, place = np.unique(powers, axis=0, return_inverse=True)
        cells[is_fraction] = counts.shape[1] + place
        times[is_fraction] = 1

        starts = np.r_[0, times.cumsum()][counts.indptr].astype(np.uint64)
        if set_of_cell is not None:
            row = np.arange(len(order)).repeat(np.diff(counts.indptr))
            by_set = np.lexsort((set_of_cell[counts.indices], row))
            cells, times = cells[by_set], times[by_set]
        group, base = self.group[order].astype(np.uint32), further[:, 0].astype(np.uint32)
        return PackedRows(cells.repeat(times), starts, self.weight[order], group, base, further[:, 1].copy())


def distinct_rows(counts: sparse.csr_array, group: IntArray) -> tuple[IntArray, IntArray] | None:
    """Return each row's kind and a row of each kind, where rows of one group with the same counts are alike.

    A sum of random numbers finds them, and a second one confirms it. With hardly any alike, the result is None.
    """
    keys = np.random.default_rng(0).standard_normal((2, counts.shape[1]))
    first = counts @ keys[0] + group
    if np.count_nonzero(np.diff(np.sort(first))) >= 0.9 * len(first):
        return None
    kind, distinct = pd.factorize(first)
    member = np.empty(len(distinct), dtype=np.intp)
    member[kind] = np.arange(len(kind))
    second = counts @ keys[1] + group
    return (kind, member) if (second[member][kind] == second).all() else None
