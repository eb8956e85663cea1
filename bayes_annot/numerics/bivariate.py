"""ROC curves in closed form.

With the trait integrated out, what an annotator perceives and the variable whose sign is the truth are a bivariate
normal. Below, both are standard, with correlation `rho`, and an item is positive when the second exceeds `cut`.
"""

import numpy as np
from scipy.special import ndtr, owens_t

from bayes_annot.arrays import FloatArray


def joint_cdf(h: FloatArray, k: FloatArray, rho: FloatArray) -> FloatArray:
    """P(first < h, second < k), by Owen's T function."""
    h, k = (np.where(np.abs(x) < 1e-10, 1e-10, x) for x in (h, k))
    root = np.sqrt(1 - rho**2)
    angles = owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
    return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - angles


def level_probabilities(share: FloatArray, thresholds: FloatArray, rho: FloatArray, cut: FloatArray) -> FloatArray:
    """(..., annotator, class, level), for a mixture of such pairs along the first axis of each argument but `rho`.

    `share` and `cut` are (part, ...), `thresholds` is (part, ..., annotator, boundary) and `rho` (..., annotator).
    """
    share, cut = share[..., None, None], cut[..., None, None]
    negative = joint_cdf(thresholds, cut, rho[..., None])
    classes = (negative, ndtr(cut)), (ndtr(thresholds) - negative, ndtr(-cut))
    below = np.stack([(share * part).sum(axis=0) / (share * whole).sum(axis=0) for part, whole in classes], axis=-2)
    return np.maximum(np.diff(np.clip(below, 0, 1), prepend=0, append=1), 0)
