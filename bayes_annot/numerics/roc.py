"""ROC arithmetic on level probabilities of shape (..., level)."""

import numpy as np

from bayes_annot.arrays import FloatArray


def trapezoid_auc(negative: FloatArray, positive: FloatArray) -> FloatArray:
    """The chance that a positive item gets a higher rating than a negative one, with ties counting half."""
    return (positive * (negative.cumsum(axis=-1) - negative / 2)).sum(axis=-1)


def ordinal_auc(table: FloatArray, shares: FloatArray) -> FloatArray:
    """(..., annotator): the chance of rating the higher of two items of different grades higher, ties counting half.

    `table` is P(level | grade), as (..., annotator, grade, level), and `shares` is (..., grade).
    """
    pairs = (shares * (shares.cumsum(axis=-1) - shares)).sum(axis=-1)
    return concordant(table * shares[..., None, :, None]) / (pairs[..., None] + 1e-300)


def concordant(joint: FloatArray) -> FloatArray:
    """From counts (..., grade, level), the pairs of different grades whose ratings are in order, ties counting half."""
    return trapezoid_auc(joint.cumsum(axis=-2) - joint, joint).sum(axis=-1)


def balance(shares: FloatArray) -> float:
    """A guesser's AUC on n items has the variance 1 / (12 × balance × n) (Jonckheere). Two classes give p (1 − p)."""
    return float(0.75 * (1 - (shares**2).sum()) ** 2 / max(1 - (shares**3).sum(), 1e-12))


def auc_error(auc: FloatArray, n_negative: np.ndarray, n_positive: np.ndarray) -> FloatArray:
    """Hanley and McNeil's standard error of a measured AUC, in a form that treats the two classes alike."""
    shared = ((1 - auc) / (2 - auc) + auc / (1 + auc)) * (n_negative + n_positive) / 2
    return np.sqrt(np.maximum(auc * (1 - auc), 0) * shared / np.maximum(n_negative * n_positive, 1))


def rate_above(levels: FloatArray) -> FloatArray:
    """P(rating ≥ k) for each level but the first: one coordinate of the operating points."""
    return np.clip(levels[..., :0:-1].cumsum(axis=-1)[..., ::-1], 0, 1)


def polyline(negative: FloatArray, positive: FloatArray, false_positive_rate: FloatArray) -> FloatArray:
    """(..., point): the true positive rate on the straight lines that join the operating points."""
    higher = negative[..., ::-1].cumsum(axis=-1)[..., ::-1] - negative
    rate = np.zeros(np.broadcast_shapes((*negative.shape[:-1], 1), false_positive_rate.shape))
    for k in range(negative.shape[-1]):
        reach, width = false_positive_rate - higher[..., k, None], negative[..., k, None]
        crossed = np.where(width > 1e-12, np.clip(reach / np.maximum(width, 1e-12), 0, 1), reach > -1e-12)
        rate += positive[..., k, None] * crossed
    return rate
