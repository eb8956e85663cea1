"""The sparse kernel, which sums out the latent state of each item.

With X the design's counts and L the log probabilities of its cells in each state, X @ L is each item's log likelihood
and X.T @ responsibilities is each expected count.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial, reduce
from itertools import pairwise
from typing import Any, Literal, Protocol, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.numerics.threads import n_threads

TINY = 1e-300
"""Stands in for a probability of zero, so that logarithms stay finite. It changes no estimate."""
BLOCK = 32_768
"""So many numbers stay in the processor's cache from one operation to the next."""
PREDICTION_FLOOR = 1e-12
"""The least probability of a rating of a new item: an ML table may hold exact zeros."""
COMPILED_FROM = 1_500_000
"""From this many rows times states, the compiled sweep repays the time that it takes to load."""
GRID_COMPILED_FROM = 120_000_000
"""The same for a trait on a grid, whose table is compiled too. See `repays_compiling`."""
FEWEST_RATINGS = 240_000
"""In a block of rows that has a thread to itself, if there are up to eight states."""
MOST_BLOCKS = 16

type Sums = tuple[float, FloatArray, FloatArray]


class Counted(Protocol):
    """Ratings as the kernel reads them. `models.design.Design` is one, and describes the arrays."""

    @property
    def counts(self) -> sparse.csr_array: ...
    @property
    def weight(self) -> FloatArray: ...
    @property
    def gold(self) -> IntArray: ...

    def take(self, rows: slice) -> Self: ...


_ROWS: WeakKeyDictionary[Counted, Any] = WeakKeyDictionary()


def safe_log(probability: FloatArray) -> FloatArray:
    return np.log(np.maximum(probability, TINY))


def cell_scores(counts: sparse.csr_array, log_table: FloatArray) -> FloatArray:
    """(row, ..., state): log P(the row's ratings | state), from a table of shape (..., annotator, state, level)."""
    by_cell = np.moveaxis(log_table, (-3, -1), (0, 1))
    flat = counts @ by_cell.reshape(counts.shape[1], -1)
    return flat.reshape(counts.shape[0], *by_cell.shape[2:])


def cell_counts(design: Counted, weighted: FloatArray, n_levels: int) -> FloatArray:
    """(annotator, state, level): the expected counts, from the number of items of each row in each state."""
    flat = design.counts.T @ weighted
    return flat.reshape(-1, n_levels, weighted.shape[1]).transpose(0, 2, 1)


def expected_counts(design: Counted, log_prior: FloatArray, log_table: FloatArray) -> Sums:
    """A whole E-step: the log likelihood, and the expected counts by (group, state) and (annotator, state, level).

    `log_prior` is (group, state). Items without gold are group 0, and those whose gold is class c are group c + 1.
    """
    if len(design.weight) * log_prior.shape[1] >= COMPILED_FROM:
        return swept(design, log_prior, np.exp(log_table.transpose(0, 2, 1), order="C"))
    blocks = _blocks(design, log_prior.shape[1])
    count = _counted_in_two if log_prior.shape[1] == 2 and (design.gold == UNKNOWN).all() else _counted
    if len(blocks) > 1:
        return _side_by_side(lambda rows: count(design.take(rows), log_prior, log_table), blocks)
    return count(design, log_prior, log_table)


def repays_compiling(usage: FloatArray, n_states: int, n_draws: int) -> bool:
    """Whether one fit on a grid gains about what Numba takes to load. It depends on the fit alone, as results must."""
    n_passes = np.clip(n_draws, 40, 1000)  # of EM, or of the consensus over the draws
    return bool((usage.sum() + 8 * usage.size) * n_states * n_passes >= GRID_COMPILED_FROM)


def _blocks(design: Counted, n_states: int) -> list[slice]:
    size = max(FEWEST_RATINGS * 8 // max(n_states, 8), 10 * design.counts.shape[1], 1)
    n_blocks = int(np.clip(design.counts.nnz // size, 1, MOST_BLOCKS))
    return [slice(*ends) for ends in pairwise(len(design.weight) * np.arange(n_blocks + 1) // n_blocks)]


def _side_by_side[Block](count: Callable[[Block], Sums], blocks: list[Block]) -> Sums:
    """Summed in order, so the cores do not change the result."""
    n = n_threads(len(blocks))
    n_own = len(blocks) // n  # this thread takes its share, as each other one holds memory of its own
    with ThreadPoolExecutor(max(n - 1, 1)) as threads:
        rest = [threads.submit(copy_context().run, count, block) for block in blocks[n_own:]]  # with NumPy's errstate
        parts = [*map(count, blocks[:n_own]), *(part.result() for part in rest)]
    log_likelihood, by_group, by_cell = zip(*parts, strict=True)
    return sum(log_likelihood), reduce(np.add, by_group), reduce(np.add, by_cell)


def _counted(design: Counted, log_prior: FloatArray, log_table: FloatArray) -> Sums:
    scores, known = cell_scores(design.counts, log_table), np.flatnonzero(design.gold != UNKNOWN)
    with_gold = scores[known] + log_prior[design.gold[known] + 1]
    np.add(scores.T, log_prior[0, :, None], out=scores.T, order=_along(scores))
    scores[known] = with_gold
    log_likelihood, weighted = normalise(scores)
    if (design.weight != 1).any():
        weighted *= design.weight[:, None]
    by_group = np.zeros_like(log_prior)
    by_group[0] = (design.gold == UNKNOWN).astype(float) @ weighted
    np.add.at(by_group, design.gold[known] + 1, weighted[known])
    return float(design.weight @ log_likelihood), by_group, cell_counts(design, weighted, log_table.shape[-1])


def _counted_in_two(design: Counted, log_prior: FloatArray, log_table: FloatArray) -> Sums:
    """`_counted` for two states and no gold. It is quicker, as each state's numbers lie together in memory."""
    scores = np.stack([design.counts @ log_table[:, state].ravel() for state in range(2)])
    scores += log_prior[0, :, None]
    top = np.maximum(*scores)
    scores -= top
    weighted = np.exp(scores, out=scores)
    total = np.add(*weighted)
    weighted *= design.weight / total
    top += np.log(total, out=total)
    by_group, by_row = np.zeros_like(log_prior), design.counts.T
    by_group[0] = weighted.sum(axis=1)
    by_cell = np.stack([(by_row @ state).reshape(-1, log_table.shape[-1]) for state in weighted], axis=1)
    return float(design.weight @ top), by_group, by_cell


def swept(design: Counted, log_prior: FloatArray, table: FloatArray) -> Sums:
    """`expected_counts` by compiled code, from probabilities (annotator, level, state)."""
    from bayes_annot.numerics.compiled.sweeps import Rows, sum_out  # loading Numba takes half a second

    if design not in _ROWS:
        parts = map(design.take, _blocks(design, table.shape[-1]))
        _ROWS[design] = [Rows.of(part.counts, part.weight, part.gold + 1) for part in parts]
    sweep = partial(sum_out, log_prior.copy(), table.reshape(-1, table.shape[-1]))
    log_likelihood, by_group, by_cell = _side_by_side(sweep, _ROWS[design])
    return log_likelihood, by_group, by_cell.reshape(table.shape).transpose(0, 2, 1)


def normalise(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The log sum of exp(scores) over the last axis, and each term's share of that sum. Overwrites `scores`."""
    flat = scores.reshape(-1, scores.shape[-1])
    log_total, size = np.empty(len(flat)), max(BLOCK // flat.shape[1], 1)
    ones, shift = np.ones(flat.shape[1]), False  # NumPy reduces a short last axis slowly, so sums are products
    for start in range(0, len(flat), size):
        block, top = flat[start : start + size], np.zeros(1)
        # Finding each row's largest term costs more than all the rest, and only items with many ratings need it.
        if not shift:
            with np.errstate(over="ignore"):
                terms = np.exp(block)
                total = terms @ ones
            shift = not (total.min() > 1e-100 and total.max() < 1e100)
        if shift:
            top = block.max(axis=1)
            terms = np.exp(block - top[:, None])
            total = terms @ ones
        np.divide(terms.T, total, out=block.T, order=_along(block))
        log_total[start : start + size] = top + np.log(total)
    return log_total.reshape(scores.shape[:-1]), flat.reshape(scores.shape)


def _along(array: FloatArray) -> Literal["C", "F"]:
    """The order in which to work through the transpose of a (row, state) array: NumPy is slow along a short axis."""
    return "C" if array.shape[1] < 8 else "F"


def distinct_rows(counts: sparse.csr_array, group: IntArray) -> tuple[IntArray, IntArray] | None:
    """Each row's kind and a row of each kind, where rows of one group with the same counts are alike.

    A sum of random numbers finds them, and a second one confirms it. With hardly any alike, the result is None.
    """
    keys = np.random.default_rng(0).standard_normal((2, counts.shape[1]))
    first = counts @ keys[0] + group
    if np.count_nonzero(np.diff(np.sort(first))) >= 0.9 * len(first):
        return None
    second, (kind, distinct) = counts @ keys[1] + group, pd.factorize(first)
    member = np.empty(len(distinct), dtype=np.intp)
    member[kind] = np.arange(len(kind))
    return (kind, member) if (second[member][kind] == second).all() else None


def draw_categories(probability: FloatArray, rng: np.random.Generator) -> IntArray:
    """One category for each row of probabilities, which need not add to one."""
    below = probability.cumsum(axis=-1)
    return (rng.random((*below.shape[:-1], 1)) * below[..., -1:] >= below[..., :-1]).sum(axis=-1)
