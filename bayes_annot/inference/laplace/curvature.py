"""The whole curvature of a log posterior from one pass over the data, by Louis's identity.

It is the curvature that there would be if each item's state were known, less the variance, over those states, of the
items' gradients. This serves the models whose ratings are independent given the state. Their table has a block of
parameters an annotator, so moving one parameter in every block at once gives a derivative for each of them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.inference.em.loop import ItemSums, Point
from bayes_annot.models.design import Design
from bayes_annot.models.e_step import MixtureEStep, class_log_weights
from bayes_annot.models.protocols import Expectations, Solver
from bayes_annot.models.solver import PooledSolver
from bayes_annot.numerics.backend import NUMPY
from bayes_annot.numerics.mixture import normalise, safe_log

STEP = 1e-6
UNLIKELY = 1e-12
"""A state that is less probable than this adds nothing to an item's variance."""
AT_ONCE = 100_000
PRODUCTS_A_PAIR = 200
"""A product of large matrices multiplies so many numbers in the time that one pair takes to add at its place."""

type Function = Callable[[FloatArray], FloatArray]


def louis_applies(solver: Solver) -> bool:
    """Say whether the ratings are independent given the state, and all items have the same prior."""
    return isinstance(solver, PooledSolver) and not (solver.parts.own_likelihood or solver.parts.item_terms)


def louis(solver: PooledSolver, data: ItemSums, peak: Point) -> FloatArray:
    """Return minus the Hessian at the peak.

    A link that is learned ties each annotator to all the others, and may weigh a gold item's own ratings. So the gold
    items are then left to plain differences of the gradient, which cost a pass over those items only.
    """
    x, parts = peak.x, solver.parts
    together, others = _moves(solver.blocks, len(x))

    def log_weights(x: FloatArray) -> FloatArray:
        return parts.states.log_weights(solver.parameters(x))

    def log_table(x: FloatArray) -> FloatArray:
        return safe_log(parts.response.table(solver.parameters(x), NUMPY))

    of_states = range(len(x) - len(solver.priors), len(x))[: sum(len(prior.centre) for prior in parts.states.priors)]
    by_weights = _differences(log_weights, x, of_states).reshape(parts.states.size, len(of_states))
    by_table = _differences(log_table, x, together)
    scores = Scores(log_weights(x), log_table(x), by_weights, by_table, of_states, len(x), not solver.learns_link)
    hessian = data.total(scores.variance).counts["variance"]

    if solver.learns_link:
        hessian += _differences(_gradient_through_the_gold(solver, peak), x, range(len(x)))
    else:
        gradient, (n, size), end = partial(solver.gradient, expected=peak.expected), solver.blocks, others.start
        places, shared = np.arange(end).reshape(n, size), _differences(gradient, x, others)
        hessian[places[:, :, None], places[:, None]] += _differences(gradient, x, together)[:end].reshape(n, size, size)
        hessian[:, end:] += shared
        hessian[end:, :end] += shared[:end].T
    return np.negative(hessian, out=hessian)


def in_blocks(gradient: Function, x: FloatArray, blocks: tuple[int, int], end: int) -> tuple[FloatArray, FloatArray]:
    """Return the curvature within each block (block, size, size), and among the parameters from there to `end`."""
    (n, size), (together, others) = blocks, _moves(blocks, end)
    own, rest = -_differences(gradient, x, together), -_differences(gradient, x, others)
    return own[: n * size].reshape(n, size, size), rest[n * size : end]


def _gradient_through_the_gold(solver: PooledSolver, peak: Point) -> Function:
    """Return the gradient, with the expected counts of all the items but those with gold held at the peak's."""
    gold = solver.design.checked_rows
    if not gold.n_rows:
        return partial(solver.gradient, expected=peak.expected)
    expect = partial(MixtureEStep(solver.parts).expect, design=gold)
    of_gold = expect(solver.parameters(peak.x)).counts
    held = Expectations(0.0, {name: peak.expected.counts[name] - of_gold[name] for name in ("states", "cells")})
    return lambda x: solver.gradient(x, held + expect(solver.parameters(x)))


def _moves(blocks: tuple[int, int], length: int) -> tuple[list[slice], range]:
    """Return the places of each effect in all the blocks, and those of the parameters after the blocks."""
    n, size = blocks
    return [slice(k, n * size, size) for k in range(size)], range(n * size, length)


def _differences(function: Function, x: FloatArray, moves: Iterable[slice | int]) -> FloatArray:
    """Return the derivatives (..., move), by forward differences."""
    here, found = function(x), []
    for moved in moves:
        near = x.copy()
        near[moved] += STEP
        found.append((function(near) - here) / STEP)
    return np.moveaxis(np.array(found), 0, -1)


@dataclass(frozen=True, eq=False)
class Scores:
    """An item's gradient in a state has a part for each of its cells, and one for the state's weight."""

    log_weights: FloatArray  # (state,)
    log_table: FloatArray  # (annotator, state, level)
    by_weights: FloatArray  # (state, parameter of the states)
    by_table: FloatArray  # (annotator, state, level, effect)
    of_states: range
    """These are the places of the states' parameters."""
    n_parameters: int
    with_gold: bool
    """This says whether gold items count, whose states are then their classes."""

    def variance(self, design: Design) -> Expectations:
        """Return the gradient's variance, summed over the items. Those with equally many cells are taken together."""
        counts, (_, n_states, n_levels, size) = design.effective_counts, self.by_table.shape
        by_cell = self.by_table.transpose(0, 2, 3, 1).reshape(-1, size, n_states)
        cell_logs = self.log_table.transpose(0, 2, 1).reshape(-1, n_states)
        log_prior = np.broadcast_to(self.log_weights, (design.n_rows, n_states))
        if self.with_gold and len(design.checked):
            log_prior = log_prior + class_log_weights({}, design)

        total = np.zeros((self.n_parameters,) * 2)
        lengths = np.where(self.with_gold | (design.gold == UNKNOWN), np.diff(counts.indptr), -1)
        for length in np.unique(lengths[lengths >= 0]).tolist():
            alike, width = np.flatnonzero(lengths == length), length * size + len(self.of_states)
            is_wide = n_states * total.size < PRODUCTS_A_PAIR * width**2
            at_once = max(len(total), 200) // n_states if is_wide else AT_ONCE // (1 + width * max(width, n_states))
            for rows in np.array_split(alike, -(-len(alike) // max(at_once, 1))):
                entries = counts.indptr[rows, None] + np.arange(length)
                cells, times = counts.indices[entries], counts.data[entries]
                chance = normalise((times[:, None] @ cell_logs[cells])[:, 0] + log_prior[rows])[1]
                chance *= chance > UNLIKELY

                own = by_cell[cells] if (times == 1).all() else by_cell[cells] * times[..., None, None]
                shared = np.broadcast_to(self.by_weights.T, (len(rows), *self.by_weights.T.shape))
                gradients = np.concatenate([own.reshape(len(rows), length * size, n_states), shared], axis=1)
                gradients -= gradients @ chance[..., None]
                gradients *= np.sqrt(chance * design.weight[rows, None])[:, None]

                places = (cells[..., None] // n_levels * size + np.arange(size)).reshape(len(rows), length * size)
                places = np.hstack([places, np.tile(np.array(self.of_states, dtype=int), (len(rows), 1))])
                (_add_whole if is_wide else _add_pairs)(total, places, gradients)
        return Expectations(0.0, {"variance": total})


def _add_pairs(total: FloatArray, places: IntArray, gradients: FloatArray) -> None:
    """Add the products of `gradients` (row, entry, state), whose entries belong to the parameters `places`."""
    pairs = places[:, :, None] * len(total) + places[:, None]
    np.add.at(total.reshape(-1), pairs.ravel(), (gradients @ gradients.swapaxes(1, 2)).ravel())


def _add_whole(total: FloatArray, places: IntArray, gradients: FloatArray) -> None:
    """Do the same in one product of matrices, for items that touch a good share of the parameters."""
    n = len(places)
    to = (places * n + np.arange(n)[:, None]).ravel()
    scatter = sparse.csc_array((np.ones(len(to)), to, np.arange(len(to) + 1)), (len(total) * n, len(to)))
    whole = (scatter @ gradients.reshape(len(to), -1)).reshape(len(total), -1)
    total += whole @ whole.T
