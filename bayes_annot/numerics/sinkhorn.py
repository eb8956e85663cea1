"""Sinkhorn's iteration, which scales a table until its margins are the given ones."""

from bayes_annot.numerics.backend import Array

ROUNDS = 40


def balancing_factors(kernel: Array, weights: Array, shares: Array) -> Array:
    """Return the factors (..., state) for which `weights` is the mean of P(state | row) ∝ kernel × weights × factors.

    `kernel` is (..., row, state), and `shares` has each row's part in that mean.
    """
    factors = 0 * weights + 1
    for _ in range(ROUNDS):
        by_row = shares / (kernel @ (weights * factors)[..., None])[..., 0]
        factors = 1 / (by_row[..., None, :] @ kernel)[..., 0, :]
    return factors
