"""The logistic function of a normal variable."""

import numpy as np
from scipy.special import ndtr

from bayes_annot.arrays import FloatArray

PROBITS = ((0.56442, 0.76862), (0.43558, 0.43525))
"""With these weights and slopes, two probits are within 0.0006 of the logistic function (Monahan and Stefanski)."""


def mean_logistic(mean: FloatArray, variance: FloatArray) -> FloatArray:
    """Return the mean of logistic(x), where x is normal."""
    return np.sum([weight * ndtr(mean / np.sqrt(slope**-2 + variance)) for weight, slope in PROBITS], axis=0)
