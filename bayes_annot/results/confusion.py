"""Each annotator's confusion matrix.

A model that pools annotators' mix-ups, or derives them from a few parameters, cannot show that one annotator swaps two
labels. So its table is only the prior of each row:

    row ~ Dirichlet(concentration × the model's row),  the annotator's ratings of that class ~ Multinomial(row)

Each row has a concentration of its own, and all rows teach which are common. Where the ratings bear the model out, the
row stays the model's. The true classes are unknown, so EM alternates the rows with the expected counts.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaincinv, gammaln, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.draws import n_draws
from bayes_annot.results.chunks import BUDGET, slices, thinned
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.curves import level_tables, table_moments
from bayes_annot.results.estimates.counted import Measure, rates
from bayes_annot.results.estimates.design_effect import MOST_DRAWS, design_effect
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.estimates.routes import by_annotator
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record
from bayes_annot.results.sampling import effective_ratings

CONCENTRATIONS = np.array([2.0, 8.0, 32.0, 128.0])
"""The model's row may be worth any of these numbers of ratings."""
LEAST_WORTH = 10
"""The other annotators make a point fit's table worth so many more ratings than the annotator gave."""
N_PASSES = 8
"""EM alternates the rows and the expected counts this many times."""
FLOOR = 1e-4
"""This is added to the model's cells, so that it rules out no habit."""


def confusion_table(fit: Record, prob: float, annotators: Iterable[Any] | None) -> pd.DataFrame:
    """Tabulate P(rating | truth) for these annotators, or for all, with intervals and expected counts."""
    check_prob(prob)
    if not fit.model.has_free_tables:
        fit.require_ratings_were_held("An annotator's own confusion matrix under this model")
    ids = fit.annotator_ids
    scale = fit.layout.scale
    who = np.arange(len(ids)) if annotators is None else np.unique(positions(ids, annotators, "annotator"))
    matrices, counts = confusion(fit, who)

    # The table has a row for each level that an annotator can give.
    is_listed = np.broadcast_to(scale.can_give(who)[:, None], counts.shape)
    annotator, truth, level = np.nonzero(is_listed)
    estimate, low, high = (values[is_listed] for values in matrices.interval(prob))

    levels = pd.Index(scale.bin_labels)
    if scale.own:
        row_labels = [label for one in who.tolist() for label in scale.labels_of(one) * len(fit.layout.classes)]
        level, levels = pd.Index(row_labels, dtype=object).factorize()
    axes = {"annotator": ids[who].to_flat_index(), "truth": pd.Index(fit.layout.classes), "rating": levels}
    index = pd.MultiIndex(list(axes.values()), [annotator, truth, level], names=list(axes))
    return pd.DataFrame({"estimate": estimate, "low": low, "high": high, "count": counts[is_listed]}, index)


def confusion(fit: Record, who: IntArray) -> tuple[Estimate, FloatArray]:
    """Return these annotators' P(level | class) and expected counts of ratings, each as (annotator, class, level)."""
    mean, variance, counts = (values[who] for values in fit.cached("confusion", lambda: _matrices(fit)))
    of_model = Estimate(mean, np.sqrt(variance), partial(_beta_quantiles, mean, variance))
    return by_annotator(fit, who, of_model, Measure(lambda counted, _: rates(counted))), counts


def _matrices(fit: Record) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the mean and the variance of P(level | class) under the model, and the expected counts."""
    model_mean, model_variance = table_moments(fit.model, fit.draws, fit.layout, fit.design_if_any)
    if (effect := design_effect(fit)) is not None:
        draws = thinned(fit.draws, MOST_DRAWS)
        for part in slices(len(model_mean), 5 * BUDGET // (MOST_DRAWS * model_mean[0].size)):
            some = np.arange(part.start, part.stop)
            model_variance[some] *= effect.of(level_tables(fit.model, draws, fit.layout, fit.design_if_any, some))
    if fit.data is not None and not fit.model.has_free_tables:
        return _shrunk_matrices(fit, model_mean, model_variance)
    if fit.data is None:
        counts = np.full_like(model_mean, np.nan)
    else:
        counts = _expected_counts(fit, _row_probabilities(fit), np.ones_like(model_mean))
    is_point = fit.run.method in ("ml", "map") or n_draws(fit.draws) == 1
    variance = np.full_like(model_variance, np.nan) if is_point else model_variance
    return model_mean, variance, counts


def _shrunk_matrices(
    fit: Record, model_mean: FloatArray, model_variance: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Compute `_matrices` by EM, with each annotator's observed rows shrunk toward the model's."""
    chances = _row_probabilities(fit)
    prior = np.nan_to_num(model_mean) + FLOOR
    prior /= prior.sum(axis=-1, keepdims=True)
    mean = prior
    frequency = np.full(len(CONCENTRATIONS), 1 / len(CONCENTRATIONS))  # of each concentration among all rows
    independent = (effective_ratings(fit) / np.maximum(fit.layout.n_ratings, 1))[:, None, None]
    for _ in range(N_PASSES):
        expected = _expected_counts(fit, chances, mean / prior)
        counts = expected * independent
        log_weight = np.log(frequency) + _log_evidence(prior, counts)
        weight = softmax(log_weight, axis=-1)  # (annotator, class, concentration)
        frequency = (weight.sum(axis=(0, 1)) + 1) / (weight.sum() + len(frequency))
        n = counts.sum(axis=-1, keepdims=True)
        data_weight = (weight * n / (n + CONCENTRATIONS)).sum(axis=-1, keepdims=True)
        mean = (1 - data_weight) * prior + data_weight * counts / np.maximum(n, 1e-300)
    # A point fit has no draws of the annotators' parameters, so its table is no surer than the ratings behind it.
    worth = np.minimum(CONCENTRATIONS, n + LEAST_WORTH) if fit.run.method in ("ml", "map") else CONCENTRATIONS
    dispersion = (weight / (n + worth + 1)).sum(axis=-1, keepdims=True)
    variance = mean * (1 - mean) * dispersion + model_variance
    return np.where(np.isnan(model_mean), np.nan, mean), variance, expected


def _row_probabilities(fit: Record) -> FloatArray:
    """Return the class probabilities of each row of the design, as (row, class)."""
    return class_probabilities(fit.model, thinned(fit.draws, 100), fit.design.take(slice(None)))


def _expected_counts(fit: Record, chances: FloatArray, ratio: FloatArray) -> FloatArray:
    """Return the expected counts, if each annotator's table is `ratio` times the model's and the others' are not."""
    design = fit.design
    n_classes = chances.shape[1]
    cell_ratio = ratio.swapaxes(1, 2).reshape(-1, n_classes)  # (annotator × level, class)
    total = np.zeros_like(cell_ratio)
    entries = design.counts.tocoo()
    for part in slices(entries.nnz, BUDGET // n_classes):
        row = entries.row[part]
        cell = entries.col[part]
        # An annotator's repeat ratings of an item, and anonymous votes, are each judged apart.
        tilted = chances[row] * cell_ratio[cell]
        share = entries.data[part] * design.weight[row] / tilted.sum(axis=1)
        total += _by_cell(cell, share, len(total)) @ tilted
    return total.reshape(len(ratio), -1, n_classes).swapaxes(1, 2)


def _by_cell(cell: IntArray, values: FloatArray, n_cells: int) -> sparse.csc_array:
    """Return the matrix (cell, entry) that holds each entry's value in the row of its cell."""
    return sparse.csc_array((values, cell, np.arange(len(cell) + 1)), shape=(n_cells, len(cell)))


def _log_evidence(prior: FloatArray, counts: FloatArray) -> FloatArray:
    """Return the Dirichlet-multinomial log likelihood, up to a constant, as (annotator, class, concentration)."""
    n = counts.sum(axis=-1)
    by_concentration = []
    for concentration in CONCENTRATIONS:
        alpha = concentration * prior
        of_cells = (gammaln(alpha + counts) - gammaln(alpha)).sum(axis=-1)
        by_concentration.append(of_cells + gammaln(concentration) - gammaln(concentration + n))
    return np.stack(by_concentration, axis=-1)


def _beta_quantiles(mean: FloatArray, variance: FloatArray, shares: FloatArray) -> FloatArray:
    """Return quantiles of the beta distribution with these moments, moved if need be to their side of the mean."""
    inside = np.clip(mean, 1e-12, 1 - 1e-12)
    concentration = np.clip(inside * (1 - inside) / np.maximum(variance, 1e-30) - 1, 0.1, 1e9)
    shares = shares[:, None, None, None]
    found = betaincinv(concentration * inside, concentration * (1 - inside), shares)
    return np.where(shares < 0.5, np.minimum(found, mean), np.maximum(found, mean))
