"""Each annotator's score without truth: P(their rating | the item's other ratings, and its features)."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, n_draws
from bayes_annot.results.chunks import BUDGET, over_draws, slices, thinned
from bayes_annot.results.intervals import check_prob, interval
from bayes_annot.results.record import Record

MOST_DRAWS = 200


def agreement(fit: Record, prob: float) -> pd.DataFrame:
    """`agreement` is the geometric mean of that probability over the annotator's ratings.

    Someone who always gives one level is easy to predict too, so `information` says how much better, in nats a
    rating, the prediction is than the annotator's own frequencies of the levels. It is about zero for a guesser.
    """
    check_prob(prob)
    n_ratings = fit.layout.n_ratings
    per_rating = 1 / np.where(n_ratings > 0, n_ratings, np.nan)
    mean_log = _total_log_probability(fit) * per_rating
    entropy = entr(fit.layout.usage * per_rating[:, None]).sum(axis=1)
    names = ("agreement", "low", "high", "information", "information_low", "information_high")
    columns = (*interval(np.exp(mean_log), prob), *interval(mean_log + entropy, prob))
    table = pd.DataFrame(dict(zip(names, columns, strict=True)), index=fit.annotator_ids)
    return table.assign(n_ratings=n_ratings.astype(np.int64))


def _total_log_probability(fit: Record) -> FloatArray:
    """(draw, annotator). With gold set aside, whatever stays uncertain in a point fit plays no part."""
    design, counts = fit.design.without_gold(), fit.design.counts
    draws = thinned(fit.draws, 1 if fit.run.method in ("ml", "map") else MOST_DRAWS)
    row = np.arange(design.n_rows).repeat(np.diff(counts.indptr))
    total = np.zeros((n_draws(draws), fit.layout.n_annotators))
    for part in slices(counts.nnz, min(BUDGET // n_draws(draws), BUDGET // (10 * np.diff(counts.indptr).max()))):
        cell = counts.indices[part]
        found = _log_conditional(fit.model, draws, design, row[part], cell)
        weight = counts.data[part] * design.weight[row[part]]
        total += found @ _one_each(cell // fit.layout.n_levels, fit.layout.n_annotators, weight)
    return total


def _log_conditional(model: Model, draws: Draws, design: Design, row: IntArray, cell: IntArray) -> FloatArray:
    """(draw, rating): the item's likelihood with the rating over that without it, which holds in any model."""

    def log_likelihood(items: Design) -> FloatArray:
        return over_draws(partial(model.item_log_likelihood, design=items), draws, model.cost(draws, items))

    items, n_cells = design.take(row), design.counts.shape[1]
    own = _one_each(cell, n_cells)
    others = replace(items, counts=items.counts - own).effective_counts
    if any(design.repeat_correlation):
        # Among the others, repeated ratings count for less. The one that is foretold counts in full.
        items = replace(items, repeat_correlation=(0.0,))
        whole = log_likelihood(replace(items, counts=others + own))
    else:
        distinct, position = np.unique(row, return_inverse=True)
        whole = log_likelihood(design.take(distinct))[:, position]
    if not model.is_density:
        return whole - log_likelihood(replace(items, counts=others))
    # A density does not add to one over the two levels, so the rating is weighed against the opposite one.
    opposite = log_likelihood(replace(items, counts=others + _one_each(cell ^ 1, n_cells)))
    return whole - np.logaddexp(whole, opposite)


def _one_each(column: IntArray, n_columns: int, values: FloatArray | None = None) -> sparse.csr_array:
    """A matrix with one entry in each row."""
    n = len(column)
    return sparse.csr_array((np.ones(n) if values is None else values, column, np.arange(n + 1)), shape=(n, n_columns))
