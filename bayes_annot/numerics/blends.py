"""The sum over an item's look, class and second class, at a cost that is linear in the classes for each rating.

An item is clear, or one of two kinds of blend, or one of two kinds of faint item. A blend has a second class. One that
none of the item's ratings names explains none of them, so all such second classes share one likelihood. The sum over
second classes is that likelihood, plus an excess for each label that was named.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.mixture import TINY, Sums, safe_log, sum_by, weighted_posterior
from bayes_annot.numerics.rows import Rows

N_LOOKS = 5
BLENDED, FAINT = slice(1, 3), slice(3, 5)
"""These are the looks that have a second class, and those on which annotators guess."""
FLOOR = 1e-100
"""This is added to a confusion matrix, so that no rating is impossible."""


class BlendTables(NamedTuple):
    """These say how annotators answer."""

    confusion: FloatArray  # (annotator, class, label): when they are not swayed
    guesses: FloatArray  # (annotator, label)
    sway: FloatArray  # (annotator, look but the first): the chance of giving the second class, or of guessing


class Names(NamedTuple):
    """A name is a label that some rating of a row gives. These depend on the ratings alone."""

    row: IntArray  # (name,): the row in which a label was named
    label: IntArray  # (name,)
    cells: IntArray  # (used cell,)
    by_name: sparse.csr_array  # (name, used cell): the ratings that named it
    by_row: sparse.csr_array  # (row, used cell): the row's ratings

    @classmethod
    def of(cls, counts: sparse.csr_array, n_classes: int) -> Self:
        """Find the names among these counts (row, cell)."""
        entries = counts.tocoo()
        cells, cell = np.unique(entries.col, return_inverse=True)
        names, name = np.unique(entries.row.astype(np.int64) * n_classes + entries.col % n_classes, return_inverse=True)
        row, label = np.divmod(names, n_classes)
        by_name = sparse.csr_array((entries.data, (name, cell)), (len(names), len(cells)))
        by_row = sparse.csr_array((entries.data, cell, counts.indptr), (counts.shape[0], len(cells)))
        return cls(row, label, cells, by_name, by_row)


class BlendLikelihood(NamedTuple):
    """This is the likelihood of some rows, and the share of it that each second class has."""

    scores: FloatArray  # (row, look, class): log P(the row's ratings | look, class)
    unnamed: FloatArray  # (row, blended look, class): the likelihood of a second class that nobody named, over that
    excess: FloatArray  # (name, blended look, class): what a named one adds to it, times its prior


def fits_in_a_float(counts: sparse.csr_array, n_classes: int) -> bool:
    """Say whether the product of every row's probabilities is safe from underflow, as compiled code needs."""
    return bool(counts.sum(axis=1).max(initial=0) * np.log(3 * n_classes) < 550)


def blend_likelihood(names: Names, tables: BlendTables, second: FloatArray) -> BlendLikelihood:
    """Sum out the second class, whose probability (class, second class) is `second`."""
    row, label, cells, by_name, by_row = names
    n_rows, n_classes = by_row.shape[0], len(second)

    clear, kept, swayed = _by_cell(tables, cells)
    log_unnamed = np.log(np.concatenate([clear, kept[:, :2], (kept + swayed)[:, 2:]], axis=1))
    scores = _times(by_row, log_unnamed)
    gain = _times(by_name, np.log1p(swayed[:, :2] / kept[:, :2]))

    largest = np.zeros((n_rows, 2, n_classes))
    first_of_row = np.flatnonzero(np.diff(row, prepend=-1))
    if len(first_of_row):
        largest[row[first_of_row]] = np.maximum.reduceat(gain, first_of_row)
    unnamed = np.exp(-largest)
    excess = (np.exp(gain - largest[row]) - unnamed[row]) * second.T[label, None]
    total = unnamed + _sum_by(row, excess, n_rows) + TINY
    scores[:, BLENDED] += largest + safe_log(total)
    return BlendLikelihood(scores, unnamed / total, excess / total[row])


def blend_counts(log_prior: FloatArray, tables: BlendTables, second: FloatArray, rows: Rows) -> Sums:
    """Run an E-step. After the usual two sums come the log likelihood's gradients in `second` and in the tables."""
    names = Names.of(rows.counts, len(second))
    found = blend_likelihood(names, tables, second)
    n_rows, _, n_classes = found.scores.shape
    total, by_group, items = weighted_posterior(found.scores.reshape(n_rows, -1), log_prior, rows)
    items = items.reshape(n_rows, N_LOOKS, n_classes)

    blends, prior = items[names.row, BLENDED], second.T[names.label, None]
    by_second = sum_by(names.label, (blends * found.excess / (prior + TINY)).sum(axis=1), n_classes).T
    as_second = blends * (found.excess + prior * found.unnamed[names.row])

    in_state = _times(names.by_row.T, items)  # (cell, look, class)
    named = _times(names.by_name.T, as_second)  # (cell, blended look, class)
    clear, kept, swayed = _by_cell(tables, names.cells)
    could_be_swayed = np.concatenate([named, in_state[:, FAINT]], axis=1)
    n_swayed = could_be_swayed * swayed / (kept + swayed)
    n_kept = in_state[:, 1:] - n_swayed

    annotator, label = np.divmod(names.cells, n_classes)
    by_confusion, by_guesses = np.zeros(tables.confusion.shape), np.zeros(tables.guesses.shape)
    by_confusion[annotator, :, label] = (in_state[:, 0] + n_kept.sum(axis=1)) / clear[:, 0]
    by_guesses[annotator, label] = n_swayed[:, 2:].sum(axis=(1, 2)) / (tables.guesses[annotator, label] + FLOOR)
    sway = tables.sway[annotator]
    by_cell_sway = n_swayed.sum(axis=2) / (sway + FLOOR) - n_kept.sum(axis=2) / (1 - sway + FLOOR)
    return total, by_group, by_second, by_confusion, by_guesses, sum_by(annotator, by_cell_sway, len(tables.sway))


def _by_cell(tables: BlendTables, cells: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the chance of each cell's label on a clear item, when not swayed, and by being swayed to it.

    They are (cell, look, class), with one look for the first and the four hard ones for the others.
    """
    n_classes = tables.guesses.shape[1]
    annotator, label = np.divmod(cells, n_classes)
    clear = tables.confusion[annotator, None, :, label] + FLOOR
    sway = tables.sway[annotator, :, None]
    swayed = sway * np.ones(n_classes)
    swayed[np.arange(len(cells)), :2, label] = 0  # no class is its own second
    swayed[:, 2:] *= tables.guesses[annotator, label, None, None]
    return clear, (1 - sway + FLOOR) * clear, swayed


def _sum_by(group: IntArray, values: FloatArray, n_groups: int) -> FloatArray:
    flat = values.reshape(len(values), math.prod(values.shape[1:]))
    return sum_by(group, flat, n_groups).reshape(n_groups, *values.shape[1:])


def _times(matrix: sparse.sparray, array: FloatArray) -> FloatArray:
    flat = array.reshape(len(array), math.prod(array.shape[1:]))
    return (matrix @ flat).reshape(matrix.shape[0], *array.shape[1:])
