"""The size of a liking for some classes over others, which is divided out so that it only says where mistakes go.

Were it to say how many there are too, the doubt in many small likings would add up to a bias in that number.
"""

import numpy as np
from scipy.special import softmax

from bayes_annot.arrays import FloatArray


def log_mean_ratio(liking: FloatArray) -> FloatArray:
    """Return the log of the mean of exp(liking[k] − liking[c]) over all k ≠ c, along the last axis."""
    n = liking.shape[-1]
    return np.log((np.exp(liking).sum(axis=-1) * np.exp(-liking).sum(axis=-1) - n) / (n * (n - 1)))


def log_mean_ratio_gradient(liking: FloatArray) -> FloatArray:
    """Return the gradient of `log_mean_ratio`."""
    n = liking.shape[-1]
    with_diagonal = 1 + 1 / ((n - 1) * np.exp(log_mean_ratio(liking)))
    return with_diagonal[..., None] * (softmax(liking, axis=-1) - softmax(-liking, axis=-1))
