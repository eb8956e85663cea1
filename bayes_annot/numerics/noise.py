"""Standard normal noise whose averages hardly vary with the seed."""

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray


def mirrored_pairs(half: FloatArray, n: int) -> FloatArray:
    """Return `n` rows: each row of `half` and then its negative, so that the two cancel in a mean."""
    return np.stack([half, -half], axis=1).reshape(-1, half.shape[1])[:n]


def stratified_noise(n: int, size: int, rng: np.random.Generator) -> FloatArray:
    """Return standard normal numbers (n, size), as a Latin hypercube in mirrored pairs."""
    half = (n + 1) // 2
    strata = rng.permuted(np.tile(np.arange(half), (size, 1)), axis=1).T
    return mirrored_pairs(ndtri((strata + rng.uniform(0.01, 0.99, strata.shape)) / half), n)


def unit_noise(n: int, size: int, rng: np.random.Generator) -> FloatArray:
    """Return such numbers with a mean square of exactly 1 in each column. A single row is all zero."""
    noise = stratified_noise(n, size, rng)
    return noise / np.sqrt((noise**2).mean(axis=0)) * (n > 1)
