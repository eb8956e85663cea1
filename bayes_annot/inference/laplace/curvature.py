"""The whole curvature of a log posterior from one pass over the data, by Louis's identity.

It is the curvature that there would be if each item's state were known, less the variance, over those states, of the
items' gradients. This serves the models that run on the plain kernel, whose table has a block of parameters an
annotator: moving one parameter in every block at once then gives a derivative for each of them.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.inference.em.loop import ItemSums, Point
from bayes_annot.models.base import Expectations, KernelTerms, Solver
from bayes_annot.models.design import Design
from bayes_annot.numerics.mixture import normalise

STEP = 1e-6
UNLIKELY = 1e-12
"""A state that is less probable than this adds nothing to an item's variance."""
AT_ONCE = 100_000
PRODUCTS_A_PAIR = 200
"""A product of large matrices multiplies so many numbers in the time that one pair takes to add at its place."""

type Function = Callable[[FloatArray], FloatArray]


class Blocked(Solver, Protocol):
    @property
    def fits_link(self) -> bool: ...

    def prior_gradient(self, x: FloatArray) -> FloatArray: ...


def louis(terms: Callable[[FloatArray], KernelTerms], solver: Blocked, data: ItemSums, mode: Point) -> FloatArray:
    """Minus the Hessian at the mode. `terms` gives the kernel's log prior and log table at a vector."""
    x, (together, others) = mode.x, _moves(solver.blocks, len(mode.x))
    by_prior = _slopes(lambda x: terms(x)[0], x, others)
    by_table = _slopes(lambda x: terms(x)[1], x, together)
    found = data.total(partial(_variance, terms(x), by_prior, by_table)).counts["variance"]
    gradient: Function = partial(solver.gradient, expected=mode.expected)
    if solver.fits_link:  # its prior ties each annotator to all the others
        found += _slopes(solver.prior_gradient, x, range(len(x)))
        gradient = partial(_less, gradient, solver.prior_gradient)
    (n, size), end = solver.blocks, others.start
    places, shared = np.arange(end).reshape(n, size), _slopes(gradient, x, others)
    found[places[:, :, None], places[:, None]] += _slopes(gradient, x, together)[:end].reshape(n, size, size)
    found[:, end:] += shared
    found[end:, :end] += shared[:end].T
    return np.negative(found, out=found)


def _less(whole: Function, part: Function, x: FloatArray) -> FloatArray:
    return whole(x) - part(x)


def in_blocks(gradient: Function, x: FloatArray, blocks: tuple[int, int]) -> tuple[FloatArray, FloatArray]:
    """The curvature within each block (block, size, size), and among the parameters that follow the blocks."""
    (n, size), (together, others) = blocks, _moves(blocks, len(x))
    own, rest = -_slopes(gradient, x, together), -_slopes(gradient, x, others)
    return own[: n * size].reshape(n, size, size), rest[n * size :]


def _moves(blocks: tuple[int, int], length: int) -> tuple[list[slice], range]:
    n, size = blocks
    return [slice(k, n * size, size) for k in range(size)], range(n * size, length)


def _slopes(function: Function, x: FloatArray, moves: Iterable[slice | int]) -> FloatArray:
    """(..., move), by forward differences."""
    here, found = function(x), []
    for moved in moves:
        near = x.copy()
        near[moved] += STEP
        found.append((function(near) - here) / STEP)
    return np.moveaxis(np.array(found), 0, -1)


def _variance(terms: KernelTerms, by_prior: FloatArray, by_table: FloatArray, design: Design) -> Expectations:
    """Summed over items. `by_prior` is (group, state, parameter), and `by_table` (annotator, state, level, effect).

    An item's gradient in a state has a part for each of its cells, and one for its group. Items with equally many cells
    are worked on together.
    """
    (log_prior, log_table), (n, n_states, n_levels, size), counts = terms, by_table.shape, design.counts
    total, lengths = np.zeros((n * size + by_prior.shape[-1],) * 2), np.diff(counts.indptr)
    by_cell = by_table.transpose(0, 2, 3, 1).reshape(-1, size, n_states)
    cell_logs, shared = log_table.transpose(0, 2, 1).reshape(-1, n_states), np.flatnonzero(by_prior.any(axis=(0, 1)))
    by_group = by_prior[..., shared].swapaxes(1, 2)
    for length in np.unique(lengths).tolist():
        alike, width = np.flatnonzero(lengths == length), length * size + len(shared)
        is_wide = n_states * total.size < PRODUCTS_A_PAIR * width**2
        at_once = max(len(total), 200) // n_states if is_wide else AT_ONCE // (1 + width * max(width, n_states))
        for rows in np.array_split(alike, -(-len(alike) // max(at_once, 1))):
            entries, group = counts.indptr[rows, None] + np.arange(length), design.gold[rows] + 1
            cells, times = counts.indices[entries], counts.data[entries]
            chance = normalise((times[:, None] @ cell_logs[cells])[:, 0] + log_prior[group])[1]
            chance *= chance > UNLIKELY
            own = by_cell[cells] if (times == 1).all() else by_cell[cells] * times[..., None, None]
            slopes = np.concatenate([own.reshape(len(rows), length * size, n_states), by_group[group]], axis=1)
            slopes -= slopes @ chance[..., None]
            slopes *= np.sqrt(chance * design.weight[rows, None])[:, None]
            places = (cells[..., None] // n_levels * size + np.arange(size)).reshape(len(rows), length * size)
            places = np.hstack([places, np.tile(n * size + shared, (len(rows), 1))])
            (_add_whole if is_wide else _add_pairs)(total, places, slopes)
    return Expectations(0.0, {"variance": total})


def _add_pairs(total: FloatArray, places: IntArray, slopes: FloatArray) -> None:
    """Adds the products of `slopes` (row, entry, state), whose entries belong to the parameters `places`."""
    pairs = places[:, :, None] * len(total) + places[:, None]
    np.add.at(total.reshape(-1), pairs.ravel(), (slopes @ slopes.swapaxes(1, 2)).ravel())


def _add_whole(total: FloatArray, places: IntArray, slopes: FloatArray) -> None:
    """The same in one product of matrices, for items that touch a good share of the parameters."""
    n = len(places)
    to = (places * n + np.arange(n)[:, None]).ravel()
    spread = sparse.csc_array((np.ones(len(to)), to, np.arange(len(to) + 1)), (len(total) * n, len(to)))
    whole = (spread @ slopes.reshape(len(to), -1)).reshape(len(total), -1)
    total += whole @ whole.T
