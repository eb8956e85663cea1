"""What an annotator sees of the truth beyond the trait.

A rating that surprises, given the item's trait, may be noise or may be insight. The probit of an item's probability
moves by Σ insight[annotator] × surprise, scaled so that averaging over the insights' prior, Normal(0, sd), leaves the
probability as it was. Ratings say nothing of insight, so it is learned from gold alone, after the rest.
"""

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr, ndtr, ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Parameters


def surprises(parameters: Parameters, design: Design, trait: FloatArray) -> sparse.csr_array:
    """(row, annotator): the expected error of perception behind each rating, for items at this trait (row,)."""
    n = design.layout.n_annotators
    counts = design.counts[:, : n * design.layout.n_levels] if design.is_new else design.counts
    who, level = np.divmod(counts.indices, design.layout.n_levels)
    perceived = parameters["discrimination"][who] * trait.repeat(np.diff(counts.indptr))
    thresholds = np.pad(parameters["thresholds"], ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    low, high = (np.clip(thresholds[who, k] - perceived, -5, 5) for k in (level, level + 1))
    error = (np.exp(-(low**2) / 2) - np.exp(-(high**2) / 2)) / np.sqrt(2 * np.pi) / (ndtr(high) - ndtr(low) + 1e-12)
    return sparse.csr_array((counts.data * error, who, counts.indptr.copy()), (design.n_rows, n))


def widening(surprise: sparse.csr_array, sd: float) -> FloatArray:
    """(row,): the sd of the truth's own noise together with the insights' prior."""
    return np.sqrt(1 + sd**2 * surprise.power(2).sum(axis=1))


def informed(positive: FloatArray, surprise: sparse.csr_array, insight: FloatArray, sd: float) -> FloatArray:
    """Probabilities (..., row), moved by what gold has shown of each annotator's insight."""
    return ndtr(ndtri(positive) + surprise @ insight / widening(surprise, sd))


def learned(positive: FloatArray, surprise: sparse.csr_array, gold: Design, sd: float) -> FloatArray:
    """(annotator,): the insights' posterior mode, by Newton's method on a probit regression of the gold."""
    from scipy.sparse.linalg import LinearOperator, cg  # slow to import

    side, n = 2.0 * gold.gold - 1, surprise.shape[1]
    base, insight = ndtri(np.clip(positive, 1e-9, 1 - 1e-9)) * widening(surprise, sd), np.zeros(n)
    for _ in range(6):
        margin = side * (base + surprise @ insight)
        hazard = np.exp(-(margin**2) / 2 - log_ndtr(margin)) / np.sqrt(2 * np.pi)
        weight = gold.weight * hazard * (hazard + margin)
        curvature = LinearOperator(
            (n, n), lambda v, w=weight: surprise.T @ (w * (surprise @ v)) + v / sd**2, dtype=float
        )
        insight += cg(curvature, surprise.T @ (gold.weight * side * hazard) - insight / sd**2)[0]
    return insight
