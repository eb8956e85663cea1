"""The standard errors of annotators' scores, as measured on as many items as each rated.

A point fit has no draws of annotators' parameters, so these stand in for them.
"""

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.roc import auc_error, balance
from bayes_annot.results.record import Record


def population_shares(fit: Record) -> FloatArray:
    """(draw, class)"""
    shares = fit.values["prevalence"]
    return np.stack([1 - shares, shares], axis=1) if shares.ndim == 1 else shares


def share_error(share: FloatArray, n: FloatArray | int) -> FloatArray:
    return np.sqrt(np.maximum(share * (1 - share), 0) / np.maximum(n, 1))


def score_error(fit: Record, name: str, score: FloatArray) -> FloatArray:
    """(annotator,): of an accuracy or an AUC of this size."""
    shares, n = population_shares(fit).mean(axis=0), fit.layout.n_ratings
    if name == "accuracy":
        return share_error(score, n)
    negative, positive = shares if len(shares) == 2 else (2 * balance(shares),) * 2
    return auc_error(score, negative * n, positive * n)
