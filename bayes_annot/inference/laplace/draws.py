"""Draws from the normal distribution that has the posterior's curvature at its mode.

A small curvature H is formed and factorised. A large one is never formed: draws are H^(−½) applied to noise by the
Lanczos method, which needs only products with H. A product is a difference of the analytic gradient, and costs a pass.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, Self, cast

import numpy as np
from scipy.linalg import cho_factor, solve_triangular

from bayes_annot.arrays import FloatArray
from bayes_annot.inference.em.loop import EMRun, InMemory, ItemSums, Optimum, Point
from bayes_annot.inference.laplace.curvature import Blocked, in_blocks, louis
from bayes_annot.inference.options import EMOptions, LaplaceOptions
from bayes_annot.models.base import KernelTerms, Model, Solver
from bayes_annot.models.draws import Draws
from bayes_annot.numerics.mixture import FEWEST_RATINGS
from bayes_annot.numerics.threads import in_threads
from bayes_annot.progress import progress_bar

MOST_DENSE = 1500
"""The most parameters for which H is always formed."""
MOST_SPARSE, FEW_PAIRS = 4000, 500
"""It is formed for up to this many if it has few entries to add up: pairs of parameters within an item, a rating."""
STEP = 1e-5
FLATTEST = 1e-4
"""The least curvature allowed in any direction, as a share of what it would be if the truth were known."""
N_FLAT = 20
"""The flattest directions, which all draws share."""
MOST_STEPS = 30
ERROR = 0.003
"""The error allowed in a draw, as a share of its length."""

type Product = Callable[[FloatArray], FloatArray]


class SmoothSolver(Solver, Protocol):
    """What Laplace's method needs besides: `parameters` must also take a stack of vectors."""

    def with_jacobian(self) -> Self: ...


def approximate(
    model: Model, data: ItemSums, optimum: Optimum, options: LaplaceOptions, *, seed: int, progress: bool
) -> Draws:
    solver = cast(SmoothSolver, optimum.solver).with_jacobian()
    mode = EMRun(model, data, solver).run(optimum.point.x, EMOptions(), fit_spreads=False)
    rng, size = np.random.default_rng(seed), len(mode.x)
    n = options.draws or (1000 if size <= MOST_DENSE else 200)
    noise = rng.standard_normal(((n + 1) // 2, size))
    at_mode = solver.gradient(mode.x, mode.expected)

    def curvature(direction: FloatArray) -> FloatArray:
        length = STEP / np.abs(direction).max()
        x = mode.x + length * direction
        return (at_mode - solver.gradient(x, data.total(partial(model.expect, solver.parameters(x))))) / length

    def terms(x: FloatArray) -> KernelTerms:
        return cast(KernelTerms, model.kernel_terms(solver.parameters(x), data.layout))

    has_terms = terms(mode.x) is not None
    if size > MOST_DENSE and not (has_terms and _is_cheap_to_form(cast(Blocked, solver), data, size)):
        # A large pass fills the cores by itself, as one on a cluster does.
        is_small = isinstance(data, InMemory) and data.design.counts.nnz < FEWEST_RATINGS
        offsets = _matrix_free(
            curvature, _whitener(solver, mode), noise, rng, in_threads if is_small else map, progress
        )
    elif not has_terms:
        offsets = _factorised(_by_columns(curvature, size, progress), noise)
    else:
        rows = data if data.whole is None else InMemory(data.whole)  # each partition would send back a whole matrix
        offsets = _factorised(louis(terms, cast(Blocked, solver), rows, mode), noise)
    # Mirrored pairs cost half as much, and their mean is exactly the mode.
    vectors = mode.x + np.stack([offsets, -offsets], axis=1).reshape(-1, size)[:n]
    draws = model.recentred(solver.parameters(vectors), solver.parameters(mode.x), data.layout)
    return model.oriented(draws, data.layout)


def _is_cheap_to_form(solver: Blocked, data: ItemSums, size: int) -> bool:
    if size > MOST_SPARSE or solver.fits_link or data.whole is None:
        return False
    lengths = np.diff(data.whole.counts.indptr).astype(float)
    return bool(((lengths * solver.blocks[1]) ** 2).sum() <= FEW_PAIRS * lengths.sum())


def _by_columns(curvature: Product, size: int, progress: bool) -> FloatArray:
    matrix = np.eye(size)
    with progress_bar("Curvature", len(matrix), show=progress) as advance:
        for k, direction in enumerate(matrix):
            matrix[k] = curvature(direction)
            advance(k + 1)
    return matrix


def _factorised(matrix: FloatArray, noise: FloatArray) -> FloatArray:
    try:  # LAPACK reads one triangle, and takes a transpose without rearranging it
        return solve_triangular(cho_factor(matrix.T, check_finite=False)[0], noise.T, check_finite=False).T
    except np.linalg.LinAlgError:
        return noise @ _inverse_root(matrix, 0.1)


def _matrix_free(
    curvature: Product, whiten: Product, noise: FloatArray, rng: np.random.Generator, each: Any, progress: bool
) -> FloatArray:
    """After whitening, all but a few eigenvalues are near 1. Those are found once, and the rest take a few steps."""
    size = noise.shape[1]

    def whitened(direction: FloatArray) -> FloatArray:
        return whiten(curvature(whiten(direction)))

    basis, projected = _lanczos(whitened, rng.standard_normal((size,)), min(3 * N_FLAT, size))
    values, vectors = np.linalg.eigh(projected)
    n_flat = len(basis) // 3
    flat, values = vectors[:, :n_flat].T @ basis, np.maximum(np.abs(values[:n_flat]), FLATTEST)

    def apart(vector: FloatArray) -> FloatArray:
        return vector - (flat @ vector) @ flat

    def among_the_rest(vector: FloatArray, steps: int) -> tuple[FloatArray, FloatArray]:
        # Along the flat directions this is the identity, so that rounding which strays there does no harm.
        return _lanczos(lambda direction: direction + apart(whitened(direction) - direction), apart(vector), steps)

    steps = _enough_steps(among_the_rest(rng.standard_normal((size,)), min(MOST_STEPS, size - n_flat))[1])

    def offset(vector: FloatArray) -> FloatArray:
        basis, projected = among_the_rest(vector, steps)
        steep = np.linalg.norm(apart(vector)) * _inverse_root(projected, FLATTEST)[0] @ basis
        return whiten(steep + (flat @ vector / np.sqrt(values)) @ flat)

    offsets = np.empty_like(noise)
    with progress_bar("Laplace draws", 2 * len(noise), show=progress) as advance:
        for k, found in enumerate(each(offset, list(noise))):
            offsets[k] = found
            advance(2 * k + 2)
    return offsets


def _enough_steps(projected: FloatArray) -> int:
    """The fewest steps of a long trial run that give nearly the draw that all of them give."""
    draws = np.zeros_like(projected)
    for k in range(len(projected)):
        draws[k, : k + 1] = _inverse_root(projected[: k + 1, : k + 1], FLATTEST)[0]
    return 1 + int((np.linalg.norm(draws - draws[-1], axis=1) < ERROR * np.linalg.norm(draws[-1])).argmax())


def _lanczos(product: Product, start: FloatArray, steps: int) -> tuple[FloatArray, FloatArray]:
    """An orthonormal basis (step, size) of the Krylov space of `start`, and the matrix as seen within it."""
    basis, projected = np.zeros((steps, len(start))), np.zeros((steps, steps))
    vector = start
    for k in range(steps):
        basis[k] = vector / np.linalg.norm(vector)
        vector = product(basis[k])
        projected[k] = projected[:, k] = basis @ vector
        for _ in range(2):  # twice is enough to undo rounding
            vector = vector - (basis @ vector) @ basis
    return basis, projected


def _whitener(solver: SmoothSolver, mode: Point) -> Product:
    """Multiplies by P^(−½), where P is the curvature with the truth known: a block an annotator, and one more."""
    (n, size), known = solver.blocks, partial(solver.gradient, expected=mode.expected)
    end, (own, rest) = n * size, (_inverse_root(part, 0.1) for part in in_blocks(known, mode.x, solver.blocks))
    return lambda vector: np.concatenate([(own @ vector[:end].reshape(n, size, 1)).ravel(), rest @ vector[end:]])


def _inverse_root(matrix: FloatArray, least: float) -> FloatArray:
    """Of symmetric matrices. An eigenvalue that is negative or tiny, as off an exact mode, is raised to `least`."""
    values, vectors = np.linalg.eigh((matrix + matrix.swapaxes(-1, -2)) / 2)
    return (vectors / np.sqrt(np.maximum(np.abs(values), least))[..., None, :]) @ vectors.swapaxes(-1, -2)
