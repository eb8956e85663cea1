"""`numerics.sinkhorn`, compiled. `by_x` is the gradient of the log posterior in x."""

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.compiled.cache import compiled
from bayes_annot.numerics.sinkhorn import ROUNDS


@compiled
def balancing(kernel: FloatArray, weights: FloatArray, shares: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the factors. The rest is kept for the gradients: each round's factors, and its totals by row."""
    factors, totals = np.ones((ROUNDS + 1, len(weights))), np.empty((ROUNDS, len(shares)))
    for k in range(ROUNDS):
        totals[k] = kernel @ (weights * factors[k])
        factors[k + 1] = 1 / ((shares / totals[k]) @ kernel)
    return factors[-1].copy(), factors, totals


@compiled
def balancing_gradients(
    kernel: FloatArray,
    weights: FloatArray,
    shares: FloatArray,
    factors: FloatArray,
    totals: FloatArray,
    by_factors: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the gradients in the kernel and in the weights, by going back through the rounds."""
    by_sums, by_totals, by_weights = np.empty((ROUNDS, len(weights))), np.empty(totals.shape), np.zeros(len(weights))
    for k in range(ROUNDS - 1, -1, -1):
        by_sums[k] = -by_factors * factors[k + 1] ** 2
        by_totals[k] = -(kernel @ by_sums[k]) * shares / totals[k] ** 2
        by_product = by_totals[k] @ kernel
        by_weights += by_product * factors[k]
        by_factors = by_product * weights
    return (shares / totals).T @ by_sums + by_totals.T @ (weights * factors[:-1]), by_weights
