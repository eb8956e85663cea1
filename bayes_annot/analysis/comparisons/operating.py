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
from bayes_annot.numerics.roc import polyline
from bayes_annot.results.chunks import over_draws, pieces, thinned
from bayes_annot.results.curves import MOST_DRAWS, level_tables
from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Record

N_NODES = 32

type Score = Callable[[FloatArray, FloatArray], FloatArray]
"""From the level probabilities of negative and of positive items."""


def partial_auc(fit: Record, max_fpr: float, prob: float) -> pd.DataFrame:
    fit.require_binary("A partial AUC")
    if isinstance(max_fpr, bool) or not isinstance(max_fpr, Real) or not 0 < max_fpr <= 1:
        raise DataError(
            f"max_fpr={max_fpr!r} cannot be used: give a false positive rate above 0 and up to 1, like 0.2."
        )
    return _table(fit, "partial_auc", partial(_area, max_fpr=max_fpr), *_quadrature(max_fpr), prob)


def sensitivity(fit: Record, specificity: float, prob: float) -> pd.DataFrame:
    fit.require_binary("Sensitivity")
    if not isinstance(specificity, Real) or not 0 < specificity < 1:
        raise DataError(f"specificity={specificity!r} cannot be used: give a number between 0 and 1, like 0.9.")
    rate = np.array([1.0 - specificity])

    def height(negative: FloatArray, positive: FloatArray) -> FloatArray:
        return polyline(negative, positive, rate)[..., 0]

    return _table(fit, "sensitivity", height, rate, np.ones(1), prob)


def _area(negative: FloatArray, positive: FloatArray, max_fpr: float) -> FloatArray:
    """Each level raises the curve by its share of the positives: along a ramp, and then for the rest of the way."""
    reach = np.maximum(max_fpr - (1 - negative.cumsum(axis=-1)), 0)
    ramp = np.minimum(reach, negative)
    return (positive * (ramp**2 / (2 * np.maximum(negative, 1e-300)) + reach - ramp)).sum(axis=-1)


def _quadrature(end: float) -> tuple[FloatArray, FloatArray]:
    """Gauss-Legendre nodes and weights on (0, end), drawn toward 0, where a smooth ROC curve is vertical."""
    nodes, weights = np.polynomial.legendre.leggauss(N_NODES)
    u = (nodes + 1) / 2
    return end * u**2, end * u * weights


def _table(fit: Record, name: str, score: Score, rates: FloatArray, weights: FloatArray, prob: float) -> pd.DataFrame:
    """`score` of the ratings, and the sum of the smooth curve at `rates` under `weights`."""
    model, design, everyone = fit.model, fit.design_if_any, np.arange(len(fit.annotator_ids))

    def of_ratings(draws: Draws) -> FloatArray:
        tables = level_tables(model, draws, fit.layout, design, everyone)
        return score(tables[:, :, 0], tables[:, :, 1])

    cost = model.cost(fit.draws, design)
    columns = dict(zip((name, "low", "high"), interval(over_draws(of_ratings, fit.draws, cost), prob), strict=True))
    some = pieces(thinned(fit.draws, MOST_DRAWS), cost + len(everyone) * len(rates))
    smooth = [curve @ weights for piece in some if (curve := model.smooth_roc(piece, fit.layout, rates)) is not None]
    if smooth:
        names = (f"{name}_latent", f"{name}_latent_low", f"{name}_latent_high")
        columns |= dict(zip(names, interval(np.concatenate(smooth), prob), strict=True))
    table = pd.DataFrame(columns, index=fit.annotator_ids)
    if fit.run.method in ("ml", "map"):
        # Draws of a link alone leave out all doubt about the annotator, and with much gold would have no width.
        table[[column for column in columns if column.endswith(("low", "high"))]] = np.nan
    return table
