"""The table of operating points and ROC curves."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws, marked
from bayes_annot.numerics.roc import polyline, rate_above
from bayes_annot.numerics.threads import in_threads
from bayes_annot.results.chunks import BUDGET, over_draws, pieces, slices, thinned
from bayes_annot.results.estimates.counted import Measure, rates
from bayes_annot.results.estimates.design_effect import MOST_DRAWS, modelled
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.estimates.routes import by_annotator
from bayes_annot.results.record import Record

GRID = np.linspace(0, 1, 61) ** 2
"""Curves are given at these false positive rates, which are closer together where a good curve is steep."""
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


def smooth_curves(fit: Record, draws: Draws, who: IntArray, false_positive_rate: FloatArray) -> FloatArray | None:
    """Return the true positive rates (draw, annotator, point) on the model's smooth curves, if it has any."""
    return fit.model.smooth_roc(of_annotators(fit.model, draws, fit.layout, who), fit.layout, false_positive_rate)


def on_lines(false_positive_rate: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """Return the function that gives a table's true positive rates, on straight lines between its operating points."""
    return lambda tables: polyline(tables[..., 0, :], tables[..., 1, :], false_positive_rate)


def heights_measure(false_positive_rate: FloatArray) -> Measure:
    """Return the way to count those true positive rates."""
    return Measure(lambda counts, _: on_lines(false_positive_rate)(rates(counts)), has_corners=True)


def _of_tables(fit: Record, who: IntArray, draws: FloatArray, measure: Measure) -> Estimate:
    return by_annotator(fit, who, modelled(fit, draws, (0, 1)), measure)


def points_and_curves(fit: Record, who: IntArray, prob: float) -> pd.DataFrame:
    """Tabulate these annotators' operating points and then their ROC curves, each with its interval."""
    draws, ids, scale = thinned(fit.draws, MOST_DRAWS), fit.annotator_ids, fit.layout.scale
    tables = level_tables(fit.model, draws, fit.layout, fit.design_if_any, who)
    has_threshold = scale.has_threshold(who)  # (annotator, boundary)
    thresholds = pd.array([label for j in who for label in scale.labels_of(j)[1:]], dtype=object)
    points = {"annotator": ids[who].repeat(has_threshold.sum(axis=1)), "kind": "point", "threshold": thresholds}
    above = _of_tables(fit, who, rate_above(tables), Measure(lambda counts, _: rate_above(rates(counts))))
    ends = above.interval(prob)  # each is (annotator, class, boundary)
    for name, truth in (("fpr", 0), ("tpr", 1)):
        names = name, f"{name}_low", f"{name}_high"
        points |= {column: values[:, truth][has_threshold] for column, values in zip(names, ends, strict=True)}

    def curves(part: slice) -> pd.DataFrame:
        some = who[part]
        smooth = smooth_curves(fit, draws, some, GRID)
        if smooth is None:
            found = _of_tables(fit, some, on_lines(GRID)(tables[:, part]), heights_measure(GRID))
        else:
            found = modelled(fit, smooth, (0, 1))
        columns = {"annotator": ids[some].repeat(len(GRID)), "kind": "curve", "fpr": np.tile(GRID, len(some))}
        return pd.DataFrame(columns | found.columns(prob, "tpr", "tpr_"))

    annotators_at_once = BUDGET // (10 * MOST_DRAWS * len(GRID))
    runs = list(slices(len(who), annotators_at_once))
    return pd.concat([pd.DataFrame(points), *in_threads(curves, runs)], ignore_index=True)
