"""Draws of a link's coordinates given the gold, with the rating model held fixed. Their prior is standard normal."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.newton import STEP

LINK_DRAWS = 256
"""Draws of the link in a point fit."""
MOST_GOLD = 5000
"""The link is drawn given at most this many gold items, which fix a share to about ±0.01."""
SWEEPS = 30

type LogChances = Callable[[FloatArray], FloatArray]
"""From offsets (draw, coordinate) to (draw, item): the log probability of each item's gold."""


def in_pairs(half: FloatArray, signs: FloatArray | float, n: int) -> FloatArray:
    """Each row and then its mirror image, so that their noise cancels in a mean."""
    return np.stack([half, half * signs], axis=1).reshape(-1, half.shape[1])[:n]


def stratified_noise(n: int, size: int, rng: np.random.Generator) -> FloatArray:
    """(n, size): standard normal, as a Latin hypercube in mirrored pairs."""
    half = (n + 1) // 2
    strata = rng.permuted(np.tile(np.arange(half), (size, 1)), axis=1).T
    return in_pairs(ndtri((strata + rng.uniform(0.01, 0.99, strata.shape)) / half), -1, n)


def given_gold(log_chances: LogChances, n: int, size: int, rng: np.random.Generator) -> FloatArray:
    """(n, size): a chain each, begun from a normal about the mode. Crank-Nicolson steps keep that normal as it is, so
    they are refused only as far as the posterior differs from it."""
    mode, root = _normal_about_the_mode(log_chances, size)

    def excess(z: FloatArray) -> FloatArray:
        offsets = mode + z @ root
        return log_chances(offsets).sum(axis=1) + (z**2 - offsets**2).sum(axis=1) / 2

    z, step = stratified_noise(n, size, rng), 0.6
    here = excess(z)
    for _ in range(SWEEPS):
        trial = np.sqrt(1 - step**2) * z + step * stratified_noise(n, size, rng)
        there = excess(trial)
        moves = there - here > -rng.standard_exponential(n)
        z[moves], here[moves] = trial[moves], there[moves]
        step = min(step * np.exp(moves.mean() - 0.4), 1)
    return mode + z @ root


def _normal_about_the_mode(log_chances: LogChances, size: int) -> tuple[FloatArray, FloatArray]:
    """The mode, and a root of the covariance. The curvature is the outer product of the items' gradients."""
    mode, nudges, lengths = np.zeros(size), STEP * np.eye(size), np.r_[0, 2.0 ** -np.arange(-1, 6)][:, None]
    for _ in range(25):
        scores = (log_chances(mode + nudges) - log_chances(mode - nudges)) / (2 * STEP)
        precision = scores @ scores.T + np.eye(size)
        trials = mode + lengths * np.linalg.solve(precision, scores.sum(axis=1) - mode)
        heights = log_chances(trials).sum(axis=1) - (trials**2).sum(axis=1) / 2
        mode = trials[heights.argmax()]
        if heights.max() - heights[0] < 0.01:
            break
    return mode, np.linalg.inv(np.linalg.cholesky(precision))
