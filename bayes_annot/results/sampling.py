"""The standard errors of annotators' scores, as measured on as many independent items as each rated.

A point fit has no draws of annotators' parameters, so these stand in for them.
"""

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.roc import auc_error, balance
from bayes_annot.results.estimates.cases import has_repeats, is_clustered
from bayes_annot.results.record import Record


def population_shares(fit: Record) -> FloatArray:
    """Return the share of each class in the population, as (draw, class)."""
    shares = fit.values["prevalence"]
    return np.stack([1 - shares, shares], axis=1) if shares.ndim == 1 else shares


def share_error(share: FloatArray, n: FloatArray | float) -> FloatArray:
    """Return the binomial standard error of a share that is measured on n items."""
    return np.sqrt(np.maximum(share * (1 - share), 0) / np.maximum(n, 1))


def score_error(fit: Record, name: str, score: FloatArray) -> FloatArray:
    """Return, for each annotator, the standard error of an accuracy or an AUC of this size."""
    shares = population_shares(fit).mean(axis=0)
    n = effective_ratings(fit)
    if name == "accuracy":
        return share_error(score, n)
    if len(shares) == 2:
        negative, positive = shares
    else:
        # Grades count as two equal classes, of the size that gives a guesser's AUC the same variance.
        negative = positive = 2 * balance(shares)
    return auc_error(score, negative * n, positive * n)


def effective_ratings(fit: Record) -> FloatArray:
    """Return the number of independent ratings that each annotator's are worth, given clusters and repeated reads."""
    if "effective_ratings" in fit.reported:
        return fit.reported["effective_ratings"].to_numpy()
    if fit.data is None or not (is_clustered(fit) or has_repeats(fit)):
        return fit.layout.n_ratings

    def measure() -> FloatArray:
        data = fit.ratings
        effect = _design_effect(_merit(fit), data.annotator_codes, data.cluster_codes[data.item_codes])
        return fit.layout.n_ratings / effect.reindex(range(len(data.annotators)), fill_value=1).to_numpy()

    return fit.cached("effective ratings", measure)


def effective_items(fit: Record) -> float:
    """Return the number of independent items that the study's are worth, for the shares of the classes."""
    n = fit.run.size["items"]
    if fit.data is None or not is_clustered(fit):
        return float(fit.reported.attrs.get("effective_items", n))
    item, label = np.indices(fit.soft_labels.shape).reshape(2, -1)
    return n / float(_design_effect(fit.soft_labels.ravel(), label, fit.data.cluster_codes[item]).mean())


def _merit(fit: Record) -> FloatArray:
    """Say how much each rating speaks for its annotator: by being right or, on a scale, on the side of the truth."""
    data = fit.ratings
    if not fit.layout.truth.is_ordered:
        return fit.soft_labels[data.item_codes, fit.layout.scale.responses(data)]
    truth = fit.soft_labels @ np.arange(len(fit.layout.classes))
    ranks = pd.Series(data.level_codes).groupby(data.annotator_codes).rank(pct=True)
    centred = ranks - ranks.groupby(data.annotator_codes).transform("mean")
    return centred.to_numpy() * (truth - truth.mean())[data.item_codes]


def _design_effect(values: FloatArray, group: IntArray, case: IntArray) -> pd.Series:
    """Return Kish's design effect, of at least 1, for the mean of the values in each group."""
    errors = pd.Series(values) - pd.Series(values).groupby(group).transform("mean")
    by_case = errors.groupby([group, case]).sum()
    return ((by_case**2).groupby(level=0).sum() / ((errors**2).groupby(group).sum() + 1e-12)).clip(lower=1)
