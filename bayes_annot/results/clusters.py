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
    """A bootstrap has resampled the clusters already."""
    return fit.data is not None and fit.data.cluster is not None and fit.run.method != "bootstrap"


def soft_labels(fit: Record) -> FloatArray:
    """(item, class)"""
    return fit.cached("soft labels", lambda: class_probabilities(fit.model, thinned(fit.draws, 100), fit.design))


def share_influence(fit: Record) -> FloatArray:
    """(item, class)"""
    chances = soft_labels(fit)
    return (chances - chances.mean(axis=0)) / len(chances)


def mean_influence(fit: Record, values: FloatArray, weights: FloatArray) -> sparse.csr_array:
    """(item, annotator): on each annotator's weighted mean of a value, both given by rating."""
    data, n = fit.ratings, len(fit.annotator_ids)
    who = data.annotator_codes
    weights = weights / (np.bincount(who, weights, n) + 1e-12)[who]
    own = weights * (values - np.bincount(who, weights * values, n)[who])
    return sparse.csr_array((own, (data.item_codes, who)), (len(data.items), n))


def score_influence(fit: Record, name: str) -> sparse.csr_array:
    """(item, annotator): on an accuracy, or by DeLong's placements on an AUC. Grades count as more or less positive."""
    data, chances = fit.ratings, soft_labels(fit)
    level, shape = fit.layout.scale.responses(data), fit.layout.usage.shape
    if name == "accuracy":
        return mean_influence(fit, chances[data.item_codes, level], np.ones(len(data)))
    positive = (chances @ np.linspace(0, 1, chances.shape[1]))[data.item_codes]
    cell = np.ravel_multi_index((data.annotator_codes, level), shape)

    def placement(weights: FloatArray) -> FloatArray:
        counts = np.bincount(cell, weights, fit.layout.usage.size).reshape(shape)
        return ((counts.cumsum(axis=1) - counts / 2) / (counts.sum(axis=1, keepdims=True) + 1e-12)).ravel()[cell]

    return mean_influence(fit, placement(1 - positive), positive) - mean_influence(
        fit, placement(positive), 1 - positive
    )


def widened(fit: Record, draws: FloatArray, influence: sparse.csr_array | FloatArray) -> FloatArray:
    """Draws (draw, quantity), spread about their means to take in the excess of the influences (item, quantity)."""
    cluster = fit.ratings.cluster_codes
    sums = sparse.csr_array((np.ones(len(cluster)), (cluster, np.arange(len(cluster))))) @ influence
    alone, mean = (influence**2).sum(axis=0), draws.mean(axis=0)
    excess = np.maximum((sums**2).sum(axis=0) * (1 + 1 / cluster.max()) - alone, 0)
    # Where pooling has made the draws narrower than the items alone would, it narrows the excess as much.
    return mean + (draws - mean) * np.sqrt(1 + excess / np.maximum(draws.var(axis=0), alone + 1e-300))
