"""`numerics.odds`, compiled."""

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.compiled.cache import compiled

NEGLIGIBLE = 1e-13
"""A state that is less probable than this is skipped."""


@compiled
def mean_over_states(states: FloatArray, odds_against: FloatArray, factor: FloatArray) -> FloatArray:
    """Return (row, draw), from arrays (row, state), (state, draw) and (row, draw)."""
    found = np.zeros(factor.shape)
    for row in range(len(states)):
        for state in range(states.shape[1]):
            weight = states[row, state]
            if weight > NEGLIGIBLE:
                for draw in range(factor.shape[1]):
                    found[row, draw] += weight / (factor[row, draw] + odds_against[state, draw])
        for draw in range(factor.shape[1]):
            found[row, draw] *= factor[row, draw]
    return found
