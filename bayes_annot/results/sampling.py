"""The standard errors of annotators' scores, as measured on as many items as each rated.

A point fit has no draws of annotators' parameters, so these stand in for them.
"""

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.roc import auc_error, balance
from bayes_annot.results.record import Record


def population_shares(fit: Record) -> FloatArray:
    """Return the share of each class in the population, as (draw, class)."""
    shares = fit.values["prevalence"]
    return np.stack([1 - shares, shares], axis=1) if shares.ndim == 1 else shares


def share_error(share: FloatArray, n: FloatArray | int) -> FloatArray:
    """Return the binomial standard error of a share that is measured on n items."""
    return np.sqrt(np.maximum(share * (1 - share), 0) / np.maximum(n, 1))


def score_error(fit: Record, name: str, score: FloatArray) -> FloatArray:
    """Return, for each annotator, the standard error of an accuracy or an AUC of this size."""
    shares = population_shares(fit).mean(axis=0)
    n = fit.layout.n_ratings
    if name == "accuracy":
        return share_error(score, n)
    if len(shares) == 2:
        negative, positive = shares
    else:
        # Grades count as two equal classes, of the size that gives a guesser's AUC the same variance.
        negative = positive = 2 * balance(shares)
    return auc_error(score, negative * n, positive * n)
