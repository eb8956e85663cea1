"""A normal variable cut at ordered thresholds."""

import numpy as np
from scipy.special import ndtr

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.mixture import TINY
from bayes_annot.numerics.newton import DenseInformation

COMPILED_FROM = 150_000
"""The number of edges from which the compiled code is used."""


def interval_probabilities(edges: FloatArray) -> FloatArray:
    """(..., level): the standard normal's mass between edges (..., boundary), accurate far into both tails.

    Φ is split into a step at zero and the nearer tail, so that no difference is taken between numbers near one.
    """
    if _is_large(edges):
        return _compiled(edges)[0]
    flat = edges.reshape(-1, edges.shape[-1])
    tail = np.copysign(ndtr(-np.abs(flat)), -flat)
    difference = _differences(edges.shape[-1])  # NumPy is slow along a short last axis, and a product is not
    step = np.signbit(tail).astype(float) @ difference
    step[:, -1] += 1
    step += tail @ difference
    return np.maximum(step, TINY, out=step).reshape(*edges.shape[:-1], edges.shape[-1] + 1)


def _is_large(edges: FloatArray) -> bool:
    """A stack of draws is worked out once, which never repays loading the compiled code. EM's table is, many times."""
    return edges.ndim == 3 and edges.size >= COMPILED_FROM


def _compiled(edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mass between the edges, and the density at them."""
    from bayes_annot.numerics.compiled.normal import intervals  # loading Numba takes half a second

    mass, density = intervals(np.ascontiguousarray(edges))
    return np.ascontiguousarray(mass.transpose(0, 2, 1)), density


def _differences(n_boundaries: int) -> FloatArray:
    """(boundary, level): takes each level's upper edge less its lower one."""
    return np.eye(n_boundaries, n_boundaries + 1) - np.eye(n_boundaries, n_boundaries + 1, 1)


def edge_derivatives(edges: FloatArray, counts: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """For Σ counts × log mass: the gradient in the edges, and the diagonal and off-diagonal of their information."""
    if _is_large(edges):
        mass, density = _compiled(edges)
        density[np.abs(edges) > 37] = 0  # there the compiled one holds its last value
    else:
        mass, density = interval_probabilities(edges), np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
    # Past the floor on the mass the objective is flat, which these caps respect.
    below, above = np.minimum(density / mass[..., :-1], 1e12), np.minimum(density / mass[..., 1:], 1e12)
    weighted = (counts @ np.ones(counts.shape[-1]))[..., None] * density
    gradient = counts[..., :-1] * below - counts[..., 1:] * above
    return gradient, weighted * (below + above), -weighted[..., :-1] * below[..., 1:]


def probit_fisher(
    edges: FloatArray, counts: FloatArray, by_own: FloatArray, scale: FloatArray, by_threshold: FloatArray
) -> tuple[FloatArray, DenseInformation]:
    """Gradient and information in the effects, for edges (annotator, state, boundary).

    The effects are a model's own, then those of the thresholds. `by_own` (annotator, state, boundary, own) is the
    edges' derivative in the former, `scale` (annotator, state, 1) their derivative in the thresholds, and
    `by_threshold` (annotator, boundary, effect) the thresholds' derivative in the latter.
    """
    gradient, diagonal, beside = edge_derivatives(edges, counts)
    n, _, n_boundaries, n_own = by_own.shape
    flat, onto = by_own.reshape(n, -1, n_own).transpose(0, 2, 1), by_threshold.transpose(0, 2, 1)

    def information() -> FloatArray:
        times_own = diagonal[..., None] * by_own
        times_own[:, :, 1:] += beside[..., None] * by_own[:, :, :-1]
        times_own[:, :, :-1] += beside[..., None] * by_own[:, :, 1:]
        square, k = (scale**2).transpose(0, 2, 1), np.arange(n_boundaries)
        among = np.zeros((n, n_boundaries, n_boundaries))
        among[:, k, k] = (square @ diagonal)[:, 0]
        among[:, k[1:], k[:-1]] = among[:, k[:-1], k[1:]] = (square @ beside)[:, 0]
        mixed = scale.transpose(0, 2, 1) @ times_own.reshape(n, -1, n_boundaries * n_own)
        across, own = onto @ mixed.reshape(n, n_boundaries, n_own), flat @ times_own.reshape(n, -1, n_own)
        return np.block([[own, across.transpose(0, 2, 1)], [across, onto @ among @ by_threshold]])

    parts = [flat @ gradient.reshape(n, -1, 1), onto @ (gradient.transpose(0, 2, 1) @ scale)]
    return np.concatenate(parts, axis=1)[..., 0], DenseInformation(information)
