"""The whole curvature of a log posterior from one pass over the data, by Louis's identity.

It is the curvature that there would be if each item's state were known, less the variance, over those states, of the
items' gradients. This serves the models that run on the plain kernel, whose table has a block of parameters an
annotator: moving one parameter in every block at once then gives a derivative for each of them.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from bayes_annot.arrays import FloatArray
from bayes_annot.inference.em.loop import ItemSums, Point
from bayes_annot.models.base import Expectations, KernelTerms, Solver
from bayes_annot.models.design import Design
from bayes_annot.numerics.mixture import cell_scores, normalise

STEP = 1e-6
UNLIKELY = 1e-12
"""A state that is less probable than this adds nothing to an item's variance."""
RATINGS_AT_ONCE = 250_000

type Function = Callable[[FloatArray], FloatArray]


class Blocked(Solver, Protocol):
    def prior_gradient(self, x: FloatArray) -> FloatArray: ...


def louis(terms: Callable[[FloatArray], KernelTerms], solver: Blocked, data: ItemSums, mode: Point) -> FloatArray:
    """Minus the Hessian at the mode. `terms` gives the kernel's log prior and log table at a vector."""
    x, (together, others) = mode.x, _moves(solver.blocks, len(mode.x))
    own, rest = in_blocks(lambda x: solver.gradient(x, mode.expected) - solver.prior_gradient(x), x, solver.blocks)
    complete = block_diag(*own, rest) - _slopes(solver.prior_gradient, x, range(len(x)))
    by_prior = _slopes(lambda x: terms(x)[0], x, others)
    by_table = _slopes(lambda x: terms(x)[1], x, together)
    return complete - data.total(partial(_variance, terms(x), by_prior, by_table)).counts["variance"]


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
    """Summed over items. `by_prior` is (group, state, parameter), and `by_table` (annotator, state, level, effect)."""
    (log_prior, log_table), (n, n_states, _, size) = terms, by_table.shape
    # An item's gradient in a state is the sum of these rows, over its cells and its group.
    places = np.arange(n), np.arange(n + 1)
    blocks = (sparse.bsr_array((np.ascontiguousarray(by_table[:, s]), *places)) for s in range(n_states))
    by_state = [sparse.block_diag([block, by_prior[:, s]], format="csr") for s, block in enumerate(blocks)]
    total = np.zeros((n * size + by_prior.shape[-1],) * 2)
    n_parts = 1 + design.counts.nnz // RATINGS_AT_ONCE
    for ends in pairwise(design.n_rows * np.arange(n_parts + 1) // n_parts):
        part = design.take(slice(*ends))
        chance = normalise(cell_scores(part.counts, log_table) + log_prior[part.gold + 1])[1]
        held = sparse.hstack([part.counts, sparse.csr_array(np.eye(len(log_prior))[part.gold + 1])], format="csr")
        mean = sparse.csr_array((part.n_rows, len(total)))
        for slopes, share in zip(by_state, chance.T, strict=True):
            likely = sparse.diags_array(share * (share > UNLIKELY), format="csr") @ held
            pairs = likely.T @ sparse.diags_array(part.weight) @ held
            total += (slopes.T @ pairs @ slopes).toarray()
            mean += likely @ slopes
        total -= (mean.T @ sparse.diags_array(part.weight) @ mean).toarray()
    return Expectations(0.0, {"variance": total})
