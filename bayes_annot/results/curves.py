"""The table of operating points and ROC curves."""

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws, marked, n_draws
from bayes_annot.numerics.roc import polyline, rate_above
from bayes_annot.numerics.threads import in_threads
from bayes_annot.results.chunks import BUDGET, over_draws, pieces, slices, thinned
from bayes_annot.results.intervals import interval

GRID = np.linspace(0, 1, 61) ** 2
"""Curves are given at these false positive rates, which are closer together where a good curve is steep."""
MOST_DRAWS = 400
"""Curves and the moments of tables use at most this many draws."""
FEWEST_DRAWS = 20
"""However large a table is, it is not thinned to fewer draws than this."""


def level_tables(model: Model, draws: Draws, layout: Layout, design: Design | None, who: IntArray) -> FloatArray:
    """Return P(level | class) for these annotators, as (draw, annotator, class, level).

    It is NaN in the draws that leave an annotator undefined.
    """

    def some(piece: Draws) -> FloatArray:
        table = model.level_probabilities(piece, layout, design)
        return np.where(marked(piece, "lacks_class")[..., None, None], np.nan, table)[:, who]

    return over_draws(some, draws, _table_cost(model, draws, layout, design))


def table_moments(
    model: Model, draws: Draws, layout: Layout, design: Design | None, most: int = MOST_DRAWS
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and variance of `level_tables`, as (annotator, class, level). Large tables get fewer draws."""
    shape = (layout.n_annotators, len(layout.classes), layout.n_levels)
    count = np.zeros(shape)
    total = np.zeros(shape)
    total_of_squares = np.zeros(shape)
    affordable = max(20 * BUDGET // total.size, FEWEST_DRAWS)
    kept = thinned(draws, min(most, affordable))
    everyone = np.arange(layout.n_annotators)
    for piece in pieces(kept, _table_cost(model, draws, layout, design)):
        tables = level_tables(model, piece, layout, design, everyone)
        count += (~np.isnan(tables)).sum(axis=0)
        total += np.nansum(tables, axis=0)
        total_of_squares += np.nansum(tables**2, axis=0)
    count[count == 0] = np.nan
    mean = total / count
    return mean, np.maximum(total_of_squares / count - mean**2, 0)


def _table_cost(model: Model, draws: Draws, layout: Layout, design: Design | None) -> int:
    """Count the numbers that the tables of one draw take to compute."""
    return max(model.cost(draws, design), layout.usage.size * len(layout.classes))


def of_annotators(model: Model, draws: Draws, layout: Layout, who: IntArray) -> Draws:
    """Return the draws with the parameters of these annotators only."""
    own = {name for name, dims in model.dims(layout).items() if dims[:1] == ("annotator",)}
    return {name: value[:, who] if name in own else value for name, value in draws.items()}


def curve_draws(
    model: Model, draws: Draws, layout: Layout, tables: FloatArray, who: IntArray, rates: FloatArray
) -> FloatArray:
    """Return the true positive rate at these false positive rates, as (draw, annotator, point).

    It follows the model's smooth curve, or else the straight lines between operating points.
    """
    smooth = model.smooth_roc(of_annotators(model, draws, layout, who), layout, rates)
    return polyline(tables[..., 0, :], tables[..., 1, :], rates) if smooth is None else smooth


def points_and_curves(
    model: Model, draws: Draws, layout: Layout, design: Design | None, ids: pd.Index, who: IntArray, prob: float
) -> pd.DataFrame:
    """Tabulate these annotators' operating points and then their ROC curves, each with its interval."""
    draws = thinned(draws, MOST_DRAWS)
    tables = level_tables(model, draws, layout, design, who)
    has_threshold = layout.scale.has_threshold(who)  # (annotator, boundary)
    thresholds = pd.array([label for j in who for label in layout.scale.labels_of(j)[1:]], dtype=object)
    points = {"annotator": ids[who].repeat(has_threshold.sum(axis=1)), "kind": "point", "threshold": thresholds}
    for name, truth in (("fpr", 0), ("tpr", 1)):
        rates = rate_above(tables[:, :, truth])
        points |= _band(name, rates[:, has_threshold], prob)

    def curves(part: slice) -> pd.DataFrame:
        some = who[part]
        true_positive_rate = curve_draws(model, draws, layout, tables[:, part], some, GRID)
        columns = {"annotator": ids[some].repeat(len(GRID)), "kind": "curve", "fpr": np.tile(GRID, len(some))}
        return pd.DataFrame(columns | _band("tpr", true_positive_rate, prob))

    annotators_at_once = BUDGET // (10 * n_draws(draws) * len(GRID))
    runs = list(slices(len(who), annotators_at_once))
    return pd.concat([pd.DataFrame(points), *in_threads(curves, runs)], ignore_index=True)


def _band(name: str, values: FloatArray, prob: float) -> dict[str, FloatArray]:
    """Summarise draws as three flat columns: the mean and the bounds of its interval."""
    mean, low, high = interval(values, prob)
    return {name: mean.ravel(), f"{name}_low": low.ravel(), f"{name}_high": high.ravel()}
