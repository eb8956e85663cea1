"""The sparse kernel, and the base of every model in which an item is in one of a few latent states.

With X the design's counts and L the log probabilities of its cells in each state, X @ L is each item's log likelihood
and X.T @ responsibilities is each expected count.
"""

import os
import threading
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, logsumexp

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.models.base import Draws, Expectations, Model, Parameters, Terms
from bayes_annot.models.design import Design, Layout

TINY = 1e-300
"""Stands in for a probability of zero, so that logarithms stay finite. It changes no estimate."""
BLOCK = 32_768
"""So many numbers stay in the processor's cache from one operation to the next."""
PREDICTION_FLOOR = 1e-12
"""The least probability of a rating of a new item: an ML table may hold exact zeros."""
COMPILED_FROM = 1_500_000
"""From this many rows times states, the compiled sweep repays the time that it takes to load."""
FEWEST_RATINGS = 240_000
"""In a block of rows that has a thread to itself."""
MOST_BLOCKS = 16

type Sums = tuple[float, FloatArray, FloatArray]

_ROWS: WeakKeyDictionary[Design, Any] = WeakKeyDictionary()


def n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def safe_log(probability: FloatArray) -> FloatArray:
    return np.log(np.maximum(probability, TINY))


def cell_scores(counts: sparse.csr_array, log_table: FloatArray) -> FloatArray:
    """(row, ..., state): log P(the row's ratings | state), from a table of shape (..., annotator, state, level)."""
    by_cell = np.moveaxis(log_table, (-3, -1), (0, 1))
    flat = counts @ by_cell.reshape(counts.shape[1], -1)
    return flat.reshape(counts.shape[0], *by_cell.shape[2:])


def cell_counts(design: Design, weighted: FloatArray) -> FloatArray:
    """(annotator, state, level): the expected counts, from the number of items of each row in each state."""
    flat = design.counts.T @ weighted
    return flat.reshape(-1, design.layout.n_levels, weighted.shape[1]).transpose(0, 2, 1)


def expected_counts(design: Design, log_prior: FloatArray, log_table: FloatArray) -> Sums:
    """A whole E-step: the log likelihood, and the expected counts by (group, state) and (annotator, state, level).

    `log_prior` is (group, state). Items without gold are group 0, and those whose gold is class c are group c + 1.
    """
    size = max(FEWEST_RATINGS, 10 * design.counts.shape[1])
    n_blocks = int(np.clip(design.counts.nnz // size, 1, MOST_BLOCKS))
    blocks = [slice(*ends) for ends in pairwise(design.n_rows * np.arange(n_blocks + 1) // n_blocks)]
    if design.n_rows * log_prior.shape[1] >= COMPILED_FROM:
        return _swept(design, blocks, log_prior, log_table)
    count = _counted_in_two if log_prior.shape[1] == 2 and (design.gold == UNKNOWN).all() else _counted
    if n_blocks > 1:
        return _side_by_side(lambda rows: count(design.take(rows), log_prior, log_table), blocks)
    return count(design, log_prior, log_table)


def _side_by_side[Block](count: Callable[[Block], Sums], blocks: list[Block]) -> Sums:
    """Summed in order, so the cores do not change the result. Work that is already in a thread starts no more."""
    n_threads = min(n_cores(), len(blocks)) if threading.current_thread() is threading.main_thread() else 1
    n_own = len(blocks) // n_threads  # this thread takes its share, as each other one holds memory of its own
    with ThreadPoolExecutor(max(n_threads - 1, 1)) as threads:
        rest = [threads.submit(copy_context().run, count, block) for block in blocks[n_own:]]  # with NumPy's errstate
        parts = [*map(count, blocks[:n_own]), *(part.result() for part in rest)]
    log_likelihood, by_group, by_cell = zip(*parts, strict=True)
    return sum(log_likelihood), reduce(np.add, by_group), reduce(np.add, by_cell)


def _counted(design: Design, log_prior: FloatArray, log_table: FloatArray) -> Sums:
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
    return float(design.weight @ log_likelihood), by_group, cell_counts(design, weighted)


def _counted_in_two(design: Design, log_prior: FloatArray, log_table: FloatArray) -> Sums:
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
    by_cell = np.stack([(by_row @ state).reshape(-1, design.layout.n_levels) for state in weighted], axis=1)
    return float(design.weight @ top), by_group, by_cell


def _swept(design: Design, blocks: list[slice], log_prior: FloatArray, log_table: FloatArray) -> Sums:
    from bayes_annot.models.fused.sweeps import Rows, sum_out  # loading Numba takes half a second

    if design not in _ROWS:
        _ROWS[design] = [Rows.of(design.take(rows)) for rows in blocks]
    table = np.exp(log_table.transpose(0, 2, 1), order="C")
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


def draw_categories(probability: FloatArray, rng: np.random.Generator) -> IntArray:
    """One category for each row of probabilities, which need not add to one."""
    below = probability.cumsum(axis=-1)
    return (rng.random((*below.shape[:-1], 1)) * below[..., -1:] >= below[..., :-1]).sum(axis=-1)


def starting_classes(design: Design, attempt: int, seed: int) -> FloatArray:
    """(row, class): the class probabilities that EM begins from."""
    layout, start = design.layout, design.vote.copy()
    if layout.binary and (attempt > 0 or not layout.vote_varies):
        rank = design.mean_rank()
        if attempt > 1:
            rng = np.random.default_rng([seed, attempt])
            rank = expit(rng.uniform(1, 4) * logit(rank) + rng.normal() + rng.normal(size=len(rank)))
        start = np.stack([1 - rank, rank], axis=1)
    elif attempt > 0:
        start += np.random.default_rng([seed, attempt]).dirichlet(np.ones(len(layout.classes)), len(start))
        start /= 2
    known = design.gold != UNKNOWN
    start[known] = np.eye(len(layout.classes))[design.gold[known]]
    return start


@dataclass(frozen=True)
class ClassModel(Model):
    """A model in which ratings are independent given the item's class."""

    @abstractmethod
    def log_table(self, parameters: Parameters) -> FloatArray:
        """(..., annotator, class, level): log P(level | class)."""

    def class_shares(self, parameters: Parameters) -> FloatArray:
        """(..., class)"""
        return np.stack([1 - parameters["prevalence"], parameters["prevalence"]], axis=-1)

    @abstractmethod
    def population_sample(self, draws: Draws, design: Design) -> Draws:
        """The parameters of a sample of annotators from the pooled population."""

    def start(self, design: Design, attempt: int, seed: int) -> Expectations:
        return self._count(design, -np.inf, starting_classes(design, attempt, seed))

    def kernel_terms(self, parameters: Parameters, layout: Layout) -> Terms:
        return self._log_prior(parameters), self.log_table(parameters)

    def expect(self, parameters: Parameters, design: Design) -> Expectations:
        log_table = self._table_for(parameters, design)
        log_likelihood, by_group, cells = expected_counts(design, self._log_prior(parameters), log_table)
        return Expectations(log_likelihood, {"cells": cells, "classes": by_group.sum(axis=0)})

    def item_log_likelihood(self, draws: Draws, design: Design) -> FloatArray:
        return self._classify(draws, design)[0].T

    def item_probabilities(self, draws: Draws, design: Design) -> FloatArray:
        return self._classify(draws, design)[1].swapaxes(0, 1)

    def level_probabilities(self, draws: Draws, design: Design | None) -> FloatArray:
        return np.exp(self.log_table(draws))

    def replicate(self, parameters: Parameters, data: Ratings, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        shares = self.class_shares(parameters)
        truth = draw_categories(np.broadcast_to(shares, (len(data.items), len(shares))), rng)
        if (gold := self.gold_classes(data)) is not None:
            truth = np.where(gold == UNKNOWN, truth, gold)
        table = np.exp(self.log_table(parameters))
        return truth, draw_categories(table[data.annotator_codes, truth[data.item_codes]], rng)

    def gold_classes(self, data: Ratings) -> IntArray | None:
        return data.gold.binary if data.gold else None

    def _log_prior(self, parameters: Parameters) -> FloatArray:
        log_shares = safe_log(self.class_shares(parameters))
        return np.vstack([log_shares, np.where(np.eye(len(log_shares), dtype=bool), log_shares, -np.inf)])

    def _table_for(self, parameters: Parameters, design: Design) -> FloatArray:
        log_table = self.log_table(parameters)
        if design.is_new:
            population = self.log_table(self.population_sample(parameters, design)) if "typical" in parameters else None
            log_table = with_unseen_annotator(log_table, population, design)
        return log_table

    def _classify(self, parameters: Parameters, design: Design) -> tuple[FloatArray, FloatArray]:
        scores = cell_scores(design.counts, self._table_for(parameters, design))
        scores += safe_log(self.class_shares(parameters))
        if design.layout.has_gold:
            known = np.flatnonzero(design.gold != UNKNOWN)
            ruled_out = np.where(np.eye(scores.shape[-1], dtype=bool), 0, -np.inf)[design.gold[known]]
            scores[known] += np.expand_dims(ruled_out, tuple(range(1, scores.ndim - 1)))
        return normalise(scores)

    def _count(self, design: Design, log_likelihood: float, responsibility: FloatArray) -> Expectations:
        classes = design.weight @ responsibility
        responsibility *= design.weight[:, None]
        return Expectations(log_likelihood, {"cells": cell_counts(design, responsibility), "classes": classes})


def with_unseen_annotator(log_table: FloatArray, population: FloatArray | None, design: Design) -> FloatArray:
    """The table for new items: one more annotator, who is the average of the population.

    An ML fit has no population. It takes the average of its own annotators by their ratings, and floors its zeros.
    """
    if population is None:
        share = design.layout.n_ratings / design.layout.n_ratings.sum()
        log_table = np.maximum(log_table, np.log(PREDICTION_FLOOR))
        anyone = logsumexp(log_table, axis=-3, b=share[:, None, None], keepdims=True)
    else:
        anyone = safe_log(np.exp(population).mean(axis=-3, keepdims=True))
    return np.concatenate([log_table, anyone], axis=-3)
