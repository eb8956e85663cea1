"""Draws from the normal distribution that has the posterior's curvature at the peak that EM found."""

from functools import partial
from typing import cast

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.inference.em.loop import InMemory, ItemSums, Optimum, Point
from bayes_annot.inference.laplace import normal
from bayes_annot.inference.laplace.curvature import in_blocks, louis, louis_applies
from bayes_annot.inference.link import link_draws, link_given_the_rest
from bayes_annot.inference.options import LaplaceOptions
from bayes_annot.models.base import Model
from bayes_annot.models.composed import Composed
from bayes_annot.models.draws import Draws
from bayes_annot.models.protocols import Solver
from bayes_annot.models.solver import PooledSolver
from bayes_annot.numerics.noise import mirrored_pairs
from bayes_annot.numerics.threads import in_threads

MOST_SPARSE, FEW_PAIRS = 4000, 500
"""The curvature is formed for up to so many parameters, if it has so few pairs of them to add up for each rating."""
LARGE_PASS = 200_000
"""A pass over so many ratings fills the cores by itself, as one on a cluster does."""


def approximate(
    model: Model, data: ItemSums, optimum: Optimum, options: LaplaceOptions, *, seed: int, progress: bool
) -> Draws:
    """Return the draws, in mirrored pairs. Those cost half as much, and their mean is exactly the peak."""
    solver, peak, e_step = optimum.solver, optimum.point, model.e_step(data.layout)
    rng, size = np.random.default_rng(seed), len(peak.x)
    n = normal.number_of_draws(options.draws, size)
    noise = rng.standard_normal(((n + 1) // 2, size))

    def gradient(x: FloatArray) -> FloatArray:
        return solver.gradient(x, data.total(partial(e_step.expect, solver.parameters(x))))

    if louis_applies(solver) and (size <= normal.MOST_DENSE or _is_cheap_to_form(cast(PooledSolver, solver), data)):
        rows = data if data.whole is None else InMemory(data.whole)  # each partition would send back a whole matrix
        offsets = normal.factorised(louis(cast(PooledSolver, solver), rows, peak), noise)
    elif size <= normal.MOST_DENSE:
        offsets = normal.factorised(normal.by_columns(normal.products_at(peak.x, gradient), size, progress), noise)
    else:
        is_small = isinstance(data, InMemory) and data.design.counts.nnz < LARGE_PASS
        curvature, each = normal.products_at(peak.x, gradient), in_threads if is_small else map
        offsets = normal.matrix_free(curvature, _whitener(solver, peak), noise, rng, each, progress)

    draws = solver.parameters(peak.x + mirrored_pairs(offsets, n))
    if isinstance(solver, PooledSolver) and solver.learns_link:
        draws |= link_given_the_rest(cast(Composed, model), draws, solver.design, rng)
    elif isinstance(solver, PooledSolver):  # the link's posterior is then its prior
        draws |= link_draws(model, draws, solver.design, rng)
    return model.oriented(draws, data.layout)


def _is_cheap_to_form(solver: PooledSolver, data: ItemSums) -> bool:
    n_annotators, n_effects = solver.blocks
    if n_annotators * n_effects > MOST_SPARSE or solver.learns_link or data.whole is None:
        return False
    lengths = np.diff(data.whole.counts.indptr).astype(float)
    return bool(((lengths * n_effects) ** 2).sum() <= FEW_PAIRS * lengths.sum())


def _whitener(solver: Solver, peak: Point) -> normal.Product:
    """Return the product with P^(−½), where P is the curvature with the states known, in blocks."""
    n, size = solver.blocks
    of_insight = solver.insight_curvature(peak.expected) if isinstance(solver, PooledSolver) else np.empty(0)
    end = len(peak.x) - len(of_insight)
    blocks = in_blocks(partial(solver.gradient, expected=peak.expected), peak.x, solver.blocks, end)
    of_annotators, of_shared = (normal.inverse_root(block, 0.1) for block in blocks)

    def whiten(vector: FloatArray) -> FloatArray:
        effects, shared, insight = np.split(vector, [n * size, end])
        effects = (of_annotators @ effects.reshape(n, size, 1)).ravel()
        return np.concatenate([effects, of_shared @ shared, insight / np.sqrt(of_insight)])

    return whiten
