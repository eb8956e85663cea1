"""ROC arithmetic on level probabilities of shape (..., level)."""

import numpy as np

from bayes_annot.arrays import FloatArray


def trapezoid_auc(negative: FloatArray, positive: FloatArray) -> FloatArray:
    """Return the chance that a positive item gets a higher rating than a negative one, with ties counting half."""
    below = negative.cumsum(axis=-1) - negative / 2
    return (positive * below).sum(axis=-1)


def ordinal_auc(table: FloatArray, shares: FloatArray) -> FloatArray:
    """Return the chance of rating the higher of two items of different grades higher, with ties counting half.

    `table` is P(level | grade), as (..., annotator, grade, level), and `shares` is (..., grade). The result is
    (..., annotator).
    """
    lower_shares = shares.cumsum(axis=-1) - shares
    pairs = (shares * lower_shares).sum(axis=-1)
    joint = table * shares[..., None, :, None]
    return concordant(joint) / (pairs[..., None] + 1e-300)


def concordant(joint: FloatArray) -> FloatArray:
    """Count the pairs of different grades whose ratings are in order, ties counting half, from (..., grade, level)."""
    lower_grades = joint.cumsum(axis=-2) - joint
    return trapezoid_auc(lower_grades, joint).sum(axis=-1)


def balance(shares: FloatArray) -> float:
    """Measure how evenly the items are spread over classes with these shares. Two classes give p (1 − p).

    A guesser's AUC on n items has the variance 1 / (12 × balance × n) (Jonckheere).
    """
    pair_differs = 1 - (shares**2).sum()
    triple_differs = 1 - (shares**3).sum()
    return float(0.75 * pair_differs**2 / max(triple_differs, 1e-12))


def auc_error(auc: FloatArray, n_negative: np.ndarray, n_positive: np.ndarray) -> FloatArray:
    """Return Hanley and McNeil's standard error of a measured AUC, in a form that treats the two classes alike."""
    shared = ((1 - auc) / (2 - auc) + auc / (1 + auc)) * (n_negative + n_positive) / 2
    return np.sqrt(np.maximum(auc * (1 - auc), 0) * shared / np.maximum(n_negative * n_positive, 1))


def rate_above(levels: FloatArray) -> FloatArray:
    """Return P(rating ≥ k) for each level but the first, which is one coordinate of the operating points."""
    from_the_top = levels[..., :0:-1].cumsum(axis=-1)
    return np.clip(from_the_top[..., ::-1], 0, 1)


def polyline(negative: FloatArray, positive: FloatArray, false_positive_rate: FloatArray) -> FloatArray:
    """Return the true positive rate on the straight lines that join the operating points, as (..., point)."""
    higher = negative[..., ::-1].cumsum(axis=-1)[..., ::-1] - negative  # P(a higher level | negative)
    rate = np.zeros(np.broadcast_shapes((*negative.shape[:-1], 1), false_positive_rate.shape))
    for k in range(negative.shape[-1]):
        # Level k is one segment of the line. One with no width is a vertical step.
        width = negative[..., k, None]
        past_start = false_positive_rate - higher[..., k, None]
        fraction = np.clip(past_start / np.maximum(width, 1e-12), 0, 1)
        covered = np.where(width > 1e-12, fraction, past_start > -1e-12)
        rate += positive[..., k, None] * covered
    return rate
