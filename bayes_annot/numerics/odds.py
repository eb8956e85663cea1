"""Probabilities whose odds are multiplied by a factor, averaged over an item's states."""

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.mixture import BLOCK, TINY


def with_odds_times(probability: FloatArray, factor: FloatArray) -> FloatArray:
    """Return the probability whose odds are `factor` times those of this one."""
    return factor / (factor + _odds_against(probability))


def mean_with_odds_times(
    states: FloatArray, probability: FloatArray, factor: FloatArray, *, compiled: bool
) -> FloatArray:
    """Return Σ_state states[row, state] × with_odds_times(probability[state, draw], factor[row, draw])."""
    against = _odds_against(probability)
    if compiled:
        from bayes_annot.numerics.compiled.odds import mean_over_states

        return mean_over_states(*map(np.ascontiguousarray, (states, against, factor)))
    found = np.empty(factor.shape)
    size = max(BLOCK // probability.size, 1)
    for start in range(0, len(found), size):
        rows = slice(start, start + size)
        found[rows] = (states[rows, None] @ (1 / (factor[rows, None] + against)))[:, 0]
    return factor * found


def _odds_against(probability: FloatArray) -> FloatArray:
    return (1 - probability) / (probability + TINY)
