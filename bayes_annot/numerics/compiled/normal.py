"""The normal distribution's mass between edges, compiled, and written so that the compiler can vectorise it.

The C library's `exp` and `erfc` take one number at a time. The polynomials here are four times as fast, and agree with
them to about twelve digits all the way into the tails.
"""

import math

import numpy as np
from numba import njit
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.compiled.cache import compiled
from bayes_annot.numerics.graded import FARTHEST
from bayes_annot.numerics.mixture import TINY

inlined = njit(inline="always")


def _scaled_tail(t: FloatArray) -> FloatArray:
    """Φ(−x) exp(x²/2) (x + 4), which is smooth and bounded, as a function of t = (x − 4) / (x + 4)."""
    x = 4 * (1 + t) / (1 - t)
    return erfcx(x / np.sqrt(2)) / 2 * (x + 4)


SCALED_TAIL = np.array(Chebyshev.interpolate(_scaled_tail, 19).convert(kind=Polynomial).coef[::-1], dtype=float)
EXPONENTIAL = np.array([1 / math.factorial(k) for k in range(11, -1, -1)])


@compiled
def intervals(edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mass (annotator, level, state) between edges (annotator, state, boundary), and the density at them.

    Φ is split into a step at zero and the nearer tail, as in `probit.interval_probabilities`.
    """
    n, n_states, n_boundaries = edges.shape
    tail, density, mass = np.empty(edges.shape), np.empty(edges.shape), np.empty((n, n_boundaries + 1, n_states))
    flat, tails, densities = edges.reshape(-1), tail.reshape(-1), density.reshape(-1)
    for i in range(len(flat)):
        tails[i], densities[i] = tail_and_density(flat[i])
    for j in range(n):
        for s in range(n_states):
            mass[j, 0, s] = between(0.0, tail[j, s, 0])
            mass[j, n_boundaries, s] = between(tail[j, s, n_boundaries - 1], 0.0)
        for k in range(1, n_boundaries):
            for s in range(n_states):
                mass[j, k, s] = between(tail[j, s, k - 1], tail[j, s, k])
    return mass, density


@compiled
def interval_gradients(density: FloatArray, by_mass: FloatArray) -> tuple[FloatArray]:
    by_edge = np.empty(density.shape)
    for j in range(density.shape[0]):
        for k in range(density.shape[2]):
            for s in range(density.shape[1]):
                by_edge[j, s, k] = density[j, s, k] * (by_mass[j, k, s] - by_mass[j, k + 1, s])
    return (by_edge,)


@compiled
def masses(edges: FloatArray) -> FloatArray:
    """(row, level), between edges (row, boundary)."""
    (n, last), flat = edges.shape, edges.reshape(-1)
    tails, mass = np.empty(len(flat)), np.empty((n, last + 1))
    for i in range(len(flat)):
        tails[i] = tail_and_density(flat[i])[0]
    for row in range(n):
        lower = 0.0
        for k in range(last):
            upper = tails[row * last + k]
            mass[row, k], lower = between(lower, upper), upper
        mass[row, last] = between(lower, 0.0)
    return mass


@compiled
def cdf(x: FloatArray) -> FloatArray:
    found = np.empty(len(x))
    for i in range(len(x)):
        tail = tail_and_density(x[i])[0]
        found[i] = tail + 1 if tail < 0 else tail
    return found


@inlined
def tail_and_density(edge: float) -> tuple[float, float]:
    """The nearer tail, negated above zero."""
    x = FARTHEST if abs(edge) > FARTHEST else abs(edge)
    bell, inverse = _exp(-x * x / 2), 1 / (x + 4)
    tail = bell * inverse * _polynomial(SCALED_TAIL, (x - 4) * inverse)
    return math.copysign(tail, -edge), bell * (1 / math.sqrt(2 * math.pi))


@inlined
def between(lower: float, upper: float) -> float:
    """From the nearer tails of two edges, which are negated above zero."""
    mass = upper - lower
    return mass + 1 if lower >= 0 and upper <= 0 else TINY if mass < TINY else mass


@inlined
def _exp(x: float) -> float:
    """For |x| < 700: a power of two, made from its bits, times a short series."""
    doublings = np.floor(x * (1 / math.log(2)) + 0.5)
    power = np.int64((np.int64(np.int32(doublings)) + 1023) << 52).view(np.float64)
    return _polynomial(EXPONENTIAL, x - doublings * math.log(2)) * power


@inlined
def _polynomial(coefficients: FloatArray, x: float) -> float:
    """Of odd degree, highest power first. Odd and even powers are summed apart, so that neither waits for the other."""
    odd = even = 0.0
    for k in range(len(coefficients) // 2):
        odd, even = odd * (x * x) + coefficients[2 * k], even * (x * x) + coefficients[2 * k + 1]
    return odd * x + even
