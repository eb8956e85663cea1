"""The sparse kernel, which sums out the latent state of each item.

With X the counts of ratings by row and cell, and L the log probability of each cell in each state, X @ L is each row's
log likelihood in each state. With R the posterior of the states, X.T @ R holds the expected counts.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Literal

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.rows import Rows
from bayes_annot.numerics.threads import side_by_side

TINY = 1e-300
"""This stands in for a probability of zero, so that logarithms stay finite. It changes no estimate."""
BLOCK = 32_768
"""So many numbers stay in the processor's cache from one operation to the next."""
MANY_STATES = 8
"""From so many states, a loop over them is long enough for vector instructions."""
PREDICTION_FLOOR = 1e-12
"""This is the least probability of a rating of a new item, as an ML table may hold exact zeros."""

type Sums = tuple[Any, ...]
"""An E-step gives the log likelihood, the expected items by (group, state), and then the expected ratings."""


def safe_log(probability: FloatArray) -> FloatArray:
    """Return the logarithm, which stays finite at zero."""
    return np.log(np.maximum(probability, TINY))


def cell_scores(counts: sparse.csr_array, log_table: FloatArray) -> FloatArray:
    """Return log P(the row's ratings | state) as (row, ..., state), from a table (..., annotator, state, level)."""
    by_cell = np.moveaxis(log_table, (-3, -1), (0, 1))
    flat = counts @ by_cell.reshape(counts.shape[1], -1)
    return flat.reshape(counts.shape[0], *by_cell.shape[2:])


def expected_counts(blocks: Sequence[Rows], log_prior: FloatArray, table: FloatArray, *, compiled: bool) -> Sums:
    """Run an E-step, from the log prior (group, state) and the probabilities (cell, state).

    The expected ratings are by (cell, state).
    """
    if compiled:
        from bayes_annot.numerics.compiled.sweeps import sum_out  # loading Numba takes half a second

        table = np.ascontiguousarray(table)
        return added_up(lambda rows: sum_out(log_prior, table, rows.packed), blocks)
    return added_up(partial(_by_sparse_products, log_prior, safe_log(table)), blocks)


def added_up(e_step: Callable[[Rows], Sums], blocks: Sequence[Rows]) -> Sums:
    """Run the E-step of each block side by side. The sums are taken in order, so the cores do not change them."""
    return tuple(reduce(np.add, terms) for terms in zip(*side_by_side(e_step, blocks), strict=True))


def weighted_posterior(scores: FloatArray, log_prior: FloatArray, rows: Rows) -> Sums:
    """From the rows' log likelihoods (row, state), return their total, and the expected items by group and by row."""
    if len(log_prior) == 1:
        np.add(scores.T, log_prior.T, out=scores.T, order=_along(scores))
    else:
        scores += log_prior[rows.group]
    by_row, items = normalise(scores)
    if (rows.weight != 1).any():
        items *= rows.weight[:, None]
    return float(rows.weight @ by_row), sum_by(rows.group, items, len(log_prior)), items


def sum_by(group: IntArray, values: FloatArray, n_groups: int) -> FloatArray:
    """Add up the rows of `values` within each group."""
    if n_groups == 1:
        return (np.ones(len(group)) @ values)[None]
    membership = sparse.csc_array((np.ones(len(group)), group, np.arange(len(group) + 1)), (n_groups, len(group)))
    return membership @ values


def _by_sparse_products(log_prior: FloatArray, log_table: FloatArray, rows: Rows) -> Sums:
    total, by_group, items = weighted_posterior(rows.counts @ log_table, log_prior, rows)
    return total, by_group, rows.transposed @ items


def normalise(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log of the sum of exp(scores) over the last axis, and each term's share. It overwrites `scores`."""
    flat = scores.reshape(-1, scores.shape[-1])
    log_total = np.empty(len(flat))
    size = max(BLOCK // flat.shape[1], 1)
    ones = np.ones(flat.shape[1])  # NumPy reduces a short last axis slowly, so sums are products
    needs_shift = False
    for start in range(0, len(flat), size):
        block = flat[start : start + size]
        largest = np.zeros(1)
        # Finding each row's largest term costs more than all the rest, and only items with many ratings need it.
        if not needs_shift:
            with np.errstate(over="ignore"):
                terms = np.exp(block)
                total = terms @ ones
            needs_shift = not (total.min() > 1e-100 and total.max() < 1e100)
        if needs_shift:
            largest = block.max(axis=1)
            terms = np.exp(block - largest[:, None])
            total = terms @ ones
        np.divide(terms.T, total, out=block.T, order=_along(block))
        log_total[start : start + size] = largest + np.log(total)
    return log_total.reshape(scores.shape[:-1]), flat.reshape(scores.shape)


def _along(array: FloatArray) -> Literal["C", "F"]:
    """Return the order in which to work through an array's transpose, as NumPy is slow along a short axis."""
    return "C" if array.shape[1] < MANY_STATES else "F"


def draw_categories(probability: FloatArray, rng: np.random.Generator) -> IntArray:
    """Draw one category for each row of probabilities, which need not add to one."""
    below = probability.cumsum(axis=-1)
    return (rng.random((*below.shape[:-1], 1)) * below[..., -1:] >= below[..., :-1]).sum(axis=-1)
