"""Probabilities whose odds are multiplied by a factor, averaged over an item's states."""

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.mixture import BLOCK


def with_odds_times(probability: FloatArray, factor: FloatArray) -> FloatArray:
    """Return the probability whose odds are `factor` times those of this one."""
    raised = probability * factor
    return raised / (raised + (1 - probability))


def mean_with_odds_times(
    states: FloatArray, probability: FloatArray, factor: FloatArray, *, compiled: bool
) -> FloatArray:
    """Return Σ_state states[row, state] × with_odds_times(probability[state, draw], factor[row, draw])."""
    if compiled:
        from bayes_annot.numerics.compiled.odds import mean_over_states

        return mean_over_states(*map(np.ascontiguousarray, (states, probability, factor)))
    found = np.empty(factor.shape)
    size = max(BLOCK // probability.size, 1)
    for start in range(0, len(found), size):
        rows = slice(start, start + size)
        found[rows] = (states[rows, None] @ with_odds_times(probability, factor[rows, None]))[:, 0]
    return found
