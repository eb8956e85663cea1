"""Each annotator's confusion matrix.

A model that pools annotators' mix-ups, or derives them from a few parameters, cannot show that one annotator swaps two
labels. So its table is only the prior of each row:

    row ~ Dirichlet(concentration × the model's row),  the annotator's ratings of that class ~ Multinomial(row)

Each row has a concentration of its own, and all rows teach which are common. Where the ratings bear the model out, the
row stays the model's. The true classes are unknown, so EM alternates the rows with the expected counts.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaincinv, gammaln, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.draws import n_draws
from bayes_annot.results.chunks import BUDGET, slices, thinned
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.curves import table_moments
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record

CONCENTRATIONS = np.array([2.0, 8.0, 32.0, 128.0])
"""How many ratings the model's row may be worth."""
N_PASSES = 8
FLOOR = 1e-4
"""Added to the model's cells, so that it rules out no habit."""


def confusion_table(fit: Record, prob: float, annotators: Iterable[Any] | None) -> pd.DataFrame:
    check_prob(prob)
    if not fit.model.has_free_tables:
        fit.require_ratings_were_held("An annotator's own confusion matrix under this model")
    ids, scale = fit.annotator_ids, fit.layout.scale
    who = np.arange(len(ids)) if annotators is None else np.unique(positions(ids, annotators, "annotator"))
    mean, variance, counts = (part[who] for part in matrices(fit))
    j, truth, level = np.nonzero(np.broadcast_to(scale.can_give(who)[:, None], mean.shape))
    mean, variance, counts = (part[j, truth, level] for part in (mean, variance, counts))
    levels = pd.Index(scale.bin_labels)
    if scale.own:
        own = [label for one in who.tolist() for label in scale.labels_of(one) * len(fit.layout.classes)]
        level, levels = pd.Index(own, dtype=object).factorize()
    axes = {"annotator": ids[who].to_flat_index(), "truth": pd.Index(fit.layout.classes), "rating": levels}
    low, high = _beta_interval(mean, variance, prob)
    index = pd.MultiIndex(list(axes.values()), [j, truth, level], names=list(axes))
    return pd.DataFrame({"estimate": mean, "low": low, "high": high, "count": counts}, index)


def matrices(fit: Record) -> tuple[FloatArray, FloatArray, FloatArray]:
    """(annotator, class, level) each: the mean and variance of P(level | class), and the expected count of ratings."""
    return fit.cached("confusion", lambda: _matrices(fit))


def _matrices(fit: Record) -> tuple[FloatArray, FloatArray, FloatArray]:
    pooled, doubt = table_moments(fit.model, fit.draws, fit.layout, fit.design_if_any)
    if fit.data is None or fit.model.has_free_tables:
        is_point = fit.run.method in ("ml", "map") or n_draws(fit.draws) == 1
        counts = np.full_like(pooled, np.nan) if fit.data is None else _counts(fit, _chances(fit), np.ones_like(pooled))
        return pooled, np.full_like(doubt, np.nan) if is_point else doubt, counts
    prior, chances = np.nan_to_num(pooled) + FLOOR, _chances(fit)
    prior /= prior.sum(axis=-1, keepdims=True)
    mean, common = prior, np.full(len(CONCENTRATIONS), 1 / len(CONCENTRATIONS))
    for _ in range(N_PASSES):
        counts = _counts(fit, chances, mean / prior)
        weight = softmax(np.log(common) + _log_evidence(prior, counts), axis=-1)  # (annotator, class, concentration)
        common = (weight.sum(axis=(0, 1)) + 1) / (weight.sum() + len(common))
        n = counts.sum(axis=-1, keepdims=True)
        own = (weight * n / (n + CONCENTRATIONS)).sum(axis=-1, keepdims=True)
        mean = (1 - own) * prior + own * counts / np.maximum(n, 1e-300)
    spread = (weight / (n + CONCENTRATIONS + 1)).sum(axis=-1, keepdims=True)
    return np.where(np.isnan(pooled), np.nan, mean), mean * (1 - mean) * spread + doubt, counts


def _chances(fit: Record) -> FloatArray:
    """(row, class)"""
    return class_probabilities(fit.model, thinned(fit.draws, 100), fit.design.take(slice(None)))


def _counts(fit: Record, chances: FloatArray, ratio: FloatArray) -> FloatArray:
    """The expected counts, if each annotator's table is `ratio` times the model's and the others' are as it says."""
    design, n_classes = fit.design, chances.shape[1]
    by_cell = ratio.swapaxes(1, 2).reshape(-1, n_classes)
    total, entries = np.zeros_like(by_cell), design.counts.tocoo()
    for part in slices(entries.nnz, BUDGET // n_classes):
        row, cell = entries.row[part], entries.col[part]
        # An annotator's repeat ratings of an item, and anonymous votes, are each judged apart.
        tilted = chances[row] * by_cell[cell]
        share = entries.data[part] * design.weight[row] / tilted.sum(axis=1)
        total += _by_cell(cell, share, len(total)) @ tilted
    return total.reshape(len(ratio), -1, n_classes).swapaxes(1, 2)


def _by_cell(cell: IntArray, values: FloatArray, n_cells: int) -> sparse.csc_array:
    return sparse.csc_array((values, cell, np.arange(len(cell) + 1)), shape=(n_cells, len(cell)))


def _log_evidence(prior: FloatArray, counts: FloatArray) -> FloatArray:
    """(annotator, class, concentration): the Dirichlet-multinomial's, up to a constant."""
    n = counts.sum(axis=-1)
    each = [
        (gammaln(size * prior + counts) - gammaln(size * prior)).sum(axis=-1) + gammaln(size) - gammaln(size + n)
        for size in CONCENTRATIONS
    ]
    return np.stack(each, axis=-1)


def _beta_interval(mean: FloatArray, variance: FloatArray, prob: float) -> tuple[FloatArray, FloatArray]:
    """Of the beta distribution with these moments, widened to hold the mean where it is very skewed."""
    inside = np.clip(mean, 1e-12, 1 - 1e-12)
    size = np.clip(inside * (1 - inside) / np.maximum(variance, 1e-30) - 1, 0.1, 1e9)
    low, high = (betaincinv(size * inside, size * (1 - inside), tail) for tail in ((1 - prob) / 2, (1 + prob) / 2))
    return np.minimum(low, mean), np.maximum(high, mean)
