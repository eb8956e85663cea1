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

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.inference.em.loop import ItemSums, Point
from bayes_annot.models.design import Design
from bayes_annot.models.e_step import MixtureEStep, class_log_weights
from bayes_annot.models.protocols import Expectations, Solver
from bayes_annot.models.shared_derivatives import gradient_in_the_sums, through_the_sums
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

    A link that is learned ties each annotator to all the others, so the gold items are then taken apart.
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
        hessian += _with_a_learned_link(solver, peak, scores)
    else:
        gradient, end = partial(solver.gradient, expected=peak.expected), others.start
        _add_blocks(hessian, _differences(gradient, x, together), solver.blocks)
        shared = _differences(gradient, x, others)
        hessian[:, end:] += shared
        hessian[end:, :end] += shared[:end].T
    return np.negative(hessian, out=hessian)


def in_blocks(gradient: Function, x: FloatArray, blocks: tuple[int, int], end: int) -> tuple[FloatArray, FloatArray]:
    """Return the curvature within each block (block, size, size), and among the parameters from there to `end`."""
    (n, size), (together, others) = blocks, _moves(blocks, end)
    own, rest = -_differences(gradient, x, together), -_differences(gradient, x, others)
    return own[: n * size].reshape(n, size, size), rest[n * size : end]


def _with_a_learned_link(solver: PooledSolver, peak: Point, scores: "Scores") -> FloatArray:
    """Return the Hessian, but for the variance of the items without gold.

    Differences of the gradient give it exactly, at a pass over the gold items for each direction. They are needed for
    the shared parameters, and for the few directions in which the annotators' effects move the link.
    """
    x, gradient = peak.x, _gradient_through_the_gold(solver, peak)
    if solver.earlier:
        return _differences(gradient, x, range(len(x)))
    together, others = _moves(solver.blocks, len(x))
    end, hessian = others.start, _with_the_link_held(solver, peak, scores)
    hessian[:, end:] = _differences(gradient, x, others)
    hessian[end:, :end] = hessian[:end, end:].T

    by_effects = _differences(lambda x: solver.parts.link.crowd(solver.parameters(x)), x, together)
    moving = np.linalg.qr(by_effects.swapaxes(1, 2).reshape(end, -1))[0]  # (effect, direction), orthonormal

    def along(lengths: FloatArray) -> FloatArray:
        return gradient(np.r_[x[:end] + moving @ lengths, x[end:]])[:end]

    # What holding the link left out is symmetric, and is zero between two directions that do not move it.
    n_moving = moving.shape[1]
    missing = _differences(along, np.zeros(n_moving), range(n_moving)) - hessian[:end, :end] @ moving
    half = (missing - moving @ (moving.T @ missing) / 2) @ moving.T
    hessian[:end, :end] += half + half.T
    return hessian


def _with_the_link_held(solver: PooledSolver, peak: Point, scores: "Scores") -> FloatArray:
    """Return a matrix that is that Hessian among the effects, in the directions that leave the link as it is."""
    x, parts, gold = peak.x, solver.parts, solver.design.checked_rows
    parameters, counts = solver.parameters(x), peak.expected.counts
    evidence = parts.evidence(parameters, gold, np.exp(class_log_weights(parameters, gold))).by_state
    hessian = scores.variance_given(gold, scores.log_weights + safe_log(evidence), np.ones(gold.n_rows, dtype=bool))

    of_ratings = Expectations(0.0, {name: counts[name] for name in ("states", "cells")})
    by_sum = gradient_in_the_sums(parts, parameters, counts)

    def gradient(x: FloatArray) -> FloatArray:
        own = solver.split(solver.gradient(x, of_ratings)).effects
        return (own + through_the_sums(parts, solver.split(x).effects, parameters, by_sum)).ravel()

    _add_blocks(hessian, _differences(gradient, x, _moves(solver.blocks, len(x))[0]), solver.blocks)
    return hessian


def _add_blocks(hessian: FloatArray, derivatives: FloatArray, blocks: tuple[int, int]) -> None:
    """Add the derivatives (parameter, effect) of each annotator's gradient in their own effects."""
    n, size = blocks
    places = np.arange(n * size).reshape(n, size)
    hessian[places[:, :, None], places[:, None]] += derivatives[: n * size].reshape(n, size, size)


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
        """Return the gradient's variance, summed over the items."""
        log_prior = np.broadcast_to(self.log_weights, (design.n_rows, len(self.log_weights)))
        if self.with_gold and len(design.checked):
            log_prior = log_prior + class_log_weights({}, design)
        is_counted = self.with_gold | (design.gold == UNKNOWN)
        return Expectations(0.0, {"variance": self.variance_given(design, log_prior, is_counted)})

    def variance_given(self, design: Design, log_prior: FloatArray, is_counted: BoolArray) -> FloatArray:
        """Return it for some rows, under this prior (row, state). Those with equally many cells are taken together."""
        counts, (_, n_states, n_levels, size) = design.effective_counts, self.by_table.shape
        by_cell = self.by_table.transpose(0, 2, 3, 1).reshape(-1, size, n_states)
        cell_logs = self.log_table.transpose(0, 2, 1).reshape(-1, n_states)

        total = np.zeros((self.n_parameters,) * 2)
        lengths = np.where(is_counted, np.diff(counts.indptr), -1)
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
        return total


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
