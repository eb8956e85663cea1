"""What clustered items add to the doubt about a population.

Models take items as independent. An estimate's error is about the sum of one influence for each item, so the variance
that they leave out is that of the clusters' sums less that of the single influences (Liang and Zeger; Obuchowski).
"""

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray
from bayes_annot.results.chunks import thinned
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.record import Record


def is_clustered(fit: Record) -> bool:
    """Say whether the draws need widening for clusters. A bootstrap has resampled the clusters already."""
    return fit.data is not None and fit.data.cluster is not None and fit.run.method != "bootstrap"


def soft_labels(fit: Record) -> FloatArray:
    """Return each item's posterior class probabilities, as (item, class), from at most 100 draws."""
    return fit.cached("soft labels", lambda: class_probabilities(fit.model, thinned(fit.draws, 100), fit.design))


def share_influence(fit: Record) -> FloatArray:
    """Return each item's influence on the share of each class, as (item, class)."""
    chances = soft_labels(fit)
    return (chances - chances.mean(axis=0)) / len(chances)


def mean_influence(fit: Record, values: FloatArray, weights: FloatArray) -> sparse.csr_array:
    """Return each item's influence on each annotator's weighted mean of a value, as (item, annotator).

    The values and the weights are both given by rating.
    """
    data = fit.ratings
    annotator = data.annotator_codes
    n_annotators = len(fit.annotator_ids)
    total = np.bincount(annotator, weights, n_annotators) + 1e-12
    share = weights / total[annotator]
    mean = np.bincount(annotator, share * values, n_annotators)
    influence = share * (values - mean[annotator])
    return sparse.csr_array((influence, (data.item_codes, annotator)), (len(data.items), n_annotators))


def score_influence(fit: Record, name: str) -> sparse.csr_array:
    """Return each item's influence on each annotator's accuracy or AUC, as (item, annotator).

    That on an AUC comes from DeLong's placement values. Grades count as more or less positive.
    """
    data = fit.ratings
    chances = soft_labels(fit)
    level = fit.layout.scale.responses(data)
    if name == "accuracy":
        return mean_influence(fit, chances[data.item_codes, level], np.ones(len(data)))
    item_is_positive = chances @ np.linspace(0, 1, chances.shape[1])
    positive = item_is_positive[data.item_codes]  # (rating,)
    negative = 1 - positive
    shape = fit.layout.usage.shape  # (annotator, level)
    cell = np.ravel_multi_index((data.annotator_codes, level), shape)

    def placement(weights: FloatArray) -> FloatArray:
        """Return the weighted share of its annotator's ratings that lie below each rating, ties counting half."""
        counts = np.bincount(cell, weights, fit.layout.usage.size).reshape(shape)
        below = counts.cumsum(axis=1) - counts / 2
        share_below = below / (counts.sum(axis=1, keepdims=True) + 1e-12)
        return share_below.ravel()[cell]

    as_positive = mean_influence(fit, placement(negative), positive)
    as_negative = mean_influence(fit, placement(positive), negative)
    return as_positive - as_negative


def widened(fit: Record, draws: FloatArray, influence: sparse.csr_array | FloatArray) -> FloatArray:
    """Spread draws (draw, quantity) about their means, to add the variance that clustering adds.

    `influence` is each item's on each quantity, as (item, quantity).
    """
    cluster = fit.ratings.cluster_codes
    membership = sparse.csr_array((np.ones(len(cluster)), (cluster, np.arange(len(cluster)))))  # (cluster, item)
    cluster_sums = membership @ influence
    small_sample_factor = 1 + 1 / cluster.max()  # n / (n − 1), for n clusters
    clustered_variance = (cluster_sums**2).sum(axis=0) * small_sample_factor
    independent_variance = (influence**2).sum(axis=0)
    excess = np.maximum(clustered_variance - independent_variance, 0)
    # Where pooling has made the draws narrower than the items alone would, it narrows the excess as much.
    design_effect = 1 + excess / np.maximum(draws.var(axis=0), independent_variance + 1e-300)
    mean = draws.mean(axis=0)
    return mean + (draws - mean) * np.sqrt(design_effect)
