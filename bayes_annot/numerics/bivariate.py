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


def level_probabilities(thresholds: FloatArray, rho: FloatArray, cut: FloatArray) -> FloatArray:
    """(..., annotator, class, level), from thresholds (..., annotator, boundary), rho (..., annotator), cut (...)."""
    cut = cut[..., None, None]
    negative = joint_cdf(thresholds, cut, rho[..., None])
    below = np.stack([negative / ndtr(cut), (ndtr(thresholds) - negative) / ndtr(-cut)], axis=-2)
    return np.maximum(np.diff(np.clip(below, 0, 1), prepend=0, append=1), 0)


def latent_auc(rho: FloatArray, cut: FloatArray) -> FloatArray:
    """(..., annotator): the AUC of the perceived value itself."""
    cut = cut[..., None]
    return 0.5 + owens_t(cut, rho / np.sqrt(2 - rho**2)) / (ndtr(cut) * ndtr(-cut))
