"""Draws from a normal distribution, given its precision H or only products with it.

A small H is formed and factorised. A large one is never formed: draws are H^(−½) applied to noise by the Lanczos
method. A product is a difference of the log posterior's gradient.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, solve_triangular

from bayes_annot.arrays import FloatArray
from bayes_annot.progress import progress_bar

MOST_DENSE = 1500
"""H is always formed for up to this many parameters."""
FEWER_DRAWS = 200
"""A model with more parameters than that gets so many draws."""
STEP = 1e-5
FLATTEST = 1e-4
"""This is the least curvature allowed in any direction, once it has been whitened."""
N_FLAT = 20
"""So many of the flattest directions are found once, for all the draws."""
MOST_STEPS = 30
ERROR = 0.003
"""This is the error allowed in a draw, as a share of its length."""

type Product = Callable[[FloatArray], FloatArray]


def products_at(peak: FloatArray, gradient: Product) -> Product:
    """Return the function that multiplies a direction by minus the Hessian at the peak."""
    at_peak = gradient(peak)

    def curvature(direction: FloatArray) -> FloatArray:
        length = STEP / np.abs(direction).max()
        return (at_peak - gradient(peak + length * direction)) / length

    return curvature


def number_of_draws(asked: int | None, n_parameters: int) -> int:
    """Return the number of draws, which by default is smaller where each costs passes over the data."""
    return asked or (1000 if n_parameters <= MOST_DENSE else FEWER_DRAWS)


def by_columns(curvature: Product, size: int, progress: bool) -> FloatArray:
    """Form H, by one product for each column."""
    matrix = np.eye(size)
    with progress_bar("Curvature", len(matrix), show=progress) as advance:
        for k, direction in enumerate(matrix):
            matrix[k] = curvature(direction)
            advance(k + 1)
    return matrix


def factorised(matrix: FloatArray, noise: FloatArray) -> FloatArray:
    """Turn noise (draw, parameter) into draws of mean zero, from H itself."""
    try:  # LAPACK reads one triangle, and takes a transpose without rearranging it
        return solve_triangular(cho_factor(matrix.T, check_finite=False)[0], noise.T, check_finite=False).T
    except np.linalg.LinAlgError:
        return noise @ inverse_root(matrix, 0.1)


def matrix_free(
    curvature: Product, whiten: Product, noise: FloatArray, rng: np.random.Generator, each: Any, progress: bool
) -> FloatArray:
    """Turn noise into draws of mean zero, from products with H. `each` maps a function over the draws.

    After whitening, all but a few eigenvalues are near 1. Those are found once, and the rest take a few steps.
    """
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
        steep = np.linalg.norm(apart(vector)) * inverse_root(projected, FLATTEST)[0] @ basis
        return whiten(steep + (flat @ vector / np.sqrt(values)) @ flat)

    offsets = np.empty_like(noise)
    with progress_bar("Laplace draws", 2 * len(noise), show=progress) as advance:
        for k, found in enumerate(each(offset, list(noise))):
            offsets[k] = found
            advance(2 * k + 2)
    return offsets


def _enough_steps(projected: FloatArray) -> int:
    """Return the fewest steps of a long trial run that give nearly the draw that all of them give."""
    draws = np.zeros_like(projected)
    for k in range(len(projected)):
        draws[k, : k + 1] = inverse_root(projected[: k + 1, : k + 1], FLATTEST)[0]
    return 1 + int((np.linalg.norm(draws - draws[-1], axis=1) < ERROR * np.linalg.norm(draws[-1])).argmax())


def _lanczos(product: Product, start: FloatArray, steps: int) -> tuple[FloatArray, FloatArray]:
    """Return an orthonormal basis (step, size) of the Krylov space of `start`, and the matrix as seen within it."""
    basis, projected = np.zeros((steps, len(start))), np.zeros((steps, steps))
    vector = start
    for k in range(steps):
        basis[k] = vector / np.linalg.norm(vector)
        vector = product(basis[k])
        projected[k] = projected[:, k] = basis @ vector
        for _ in range(2):  # twice is enough to undo rounding
            vector = vector - (basis @ vector) @ basis
    return basis, projected


def inverse_root(matrix: FloatArray, least: float) -> FloatArray:
    """Return that of symmetric matrices. An eigenvalue that is tiny, as off an exact peak, is raised to `least`."""
    values, vectors = np.linalg.eigh((matrix + matrix.swapaxes(-1, -2)) / 2)
    return (vectors / np.sqrt(np.maximum(np.abs(values), least))[..., None, :]) @ vectors.swapaxes(-1, -2)
