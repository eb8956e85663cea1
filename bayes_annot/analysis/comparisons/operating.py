"""Scores from one part of the ROC curve: a partial area, and the sensitivity at a specificity.

As with `auc` and `auc_latent`, the plain column is about the ratings, whose operating points are joined by straight
lines. A model with a smooth curve adds a `_latent` column.
"""

from collections.abc import Callable
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError
from bayes_annot.models.draws import Draws
from bayes_annot.results.chunks import over_draws, pieces, thinned
from bayes_annot.results.curves import level_tables, on_lines
from bayes_annot.results.estimates.counted import Measure, own_ranks, rates
from bayes_annot.results.estimates.design_effect import MOST_DRAWS, modelled
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.estimates.routes import by_annotator, without_link_draws
from bayes_annot.results.record import Record

N_NODES = 32

type Score = Callable[[FloatArray], FloatArray]
"""A score is a function of P(level | class), which is (..., class, level)."""


def partial_auc(fit: Record, max_fpr: float, prob: float) -> pd.DataFrame:
    fit.require_binary("A partial AUC")
    if isinstance(max_fpr, bool) or not isinstance(max_fpr, Real) or not 0 < max_fpr <= 1:
        raise DataError(
            f"max_fpr={max_fpr!r} cannot be used: give a false positive rate above 0 and up to 1, like 0.2."
        )
    area = partial(_area, max_fpr=max_fpr)
    measure = Measure(lambda counts, _: area(rates(counts)), own_ranks(fit), highest=max_fpr)
    return _table(fit, "partial_auc", area, measure, _quadrature(max_fpr), prob)


def sensitivity(fit: Record, specificity: float, prob: float) -> pd.DataFrame:
    fit.require_binary("Sensitivity")
    if not isinstance(specificity, Real) or not 0 < specificity < 1:
        raise DataError(f"specificity={specificity!r} cannot be used: give a number between 0 and 1, like 0.9.")
    rate = np.array([1.0 - specificity])

    def height(tables: FloatArray) -> FloatArray:
        return on_lines(rate)(tables)[..., 0]

    measure = Measure(lambda counts, _: height(rates(counts)), has_corners=True)
    return _table(fit, "sensitivity", height, measure, (rate, np.ones(1)), prob)


def _area(tables: FloatArray, max_fpr: float) -> FloatArray:
    """Each level raises the curve by its share of the positives: along a ramp, and then for the rest of the way."""
    negative, positive = tables[..., 0, :], tables[..., 1, :]
    reach = np.maximum(max_fpr - (1 - negative.cumsum(axis=-1)), 0)
    ramp = np.minimum(reach, negative)
    return (positive * (ramp**2 / (2 * np.maximum(negative, 1e-300)) + reach - ramp)).sum(axis=-1)


def _quadrature(end: float) -> tuple[FloatArray, FloatArray]:
    """Gauss-Legendre nodes and weights on (0, end), drawn toward 0, where a smooth ROC curve is vertical."""
    nodes, weights = np.polynomial.legendre.leggauss(N_NODES)
    u = (nodes + 1) / 2
    return end * u**2, end * u * weights


def _table(
    fit: Record, name: str, score: Score, measure: Measure, quadrature: tuple[FloatArray, FloatArray], prob: float
) -> pd.DataFrame:
    """Tabulate the score of the ratings, and the weighted sum of the smooth curve at the quadrature's nodes."""
    model, design, everyone = fit.model, fit.design_if_any, np.arange(len(fit.annotator_ids))
    nodes, weights = quadrature

    def of_ratings(draws: Draws) -> FloatArray:
        return score(level_tables(model, draws, fit.layout, design, everyone))

    def of_model(draws: FloatArray) -> Estimate:
        return modelled(fit, without_link_draws(fit, draws), (0, measure.highest))

    cost = model.cost(fit.draws, design)
    on_the_lines = of_model(over_draws(of_ratings, fit.draws, cost))
    columns = by_annotator(fit, everyone, on_the_lines, measure).columns(prob, name)
    some = pieces(thinned(fit.draws, MOST_DRAWS), cost + len(everyone) * len(nodes))
    smooth = [curve @ weights for piece in some if (curve := model.smooth_roc(piece, fit.layout, nodes)) is not None]
    if smooth:
        columns |= of_model(np.concatenate(smooth)).columns(prob, f"{name}_latent", f"{name}_latent_")
    return pd.DataFrame(columns, index=fit.annotator_ids)
