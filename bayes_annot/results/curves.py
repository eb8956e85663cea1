"""The table of operating points and ROC curves."""

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws, n_draws
from bayes_annot.numerics.roc import polyline, rate_above
from bayes_annot.numerics.threads import in_threads
from bayes_annot.results.chunks import BUDGET, over_draws, pieces, slices, thinned
from bayes_annot.results.intervals import interval

GRID = np.linspace(0, 1, 61) ** 2
"""False positive rates, closer together where a good curve is steep."""
MOST_DRAWS = 400
FEWEST_DRAWS = 20


def level_tables(model: Model, draws: Draws, layout: Layout, design: Design | None, who: IntArray) -> FloatArray:
    """(draw, annotator, class, level) for these annotators. NaN in draws that leave one undefined."""

    def some(piece: Draws) -> FloatArray:
        table = model.level_probabilities(piece, layout, design)
        return np.where(model.unscored(piece)[..., None, None], np.nan, table)[:, who]

    return over_draws(some, draws, _table_cost(model, draws, layout, design))


def table_moments(
    model: Model, draws: Draws, layout: Layout, design: Design | None, most: int = MOST_DRAWS
) -> tuple[FloatArray, FloatArray]:
    """(annotator, class, level): the mean and variance of `level_tables`. Large tables get fewer draws."""
    cost, everyone = _table_cost(model, draws, layout, design), np.arange(layout.n_annotators)
    sums = np.zeros((3, layout.n_annotators, len(layout.classes), layout.n_levels))
    for piece in pieces(thinned(draws, min(most, max(20 * BUDGET // sums[0].size, FEWEST_DRAWS))), cost):
        tables = level_tables(model, piece, layout, design, everyone)
        sums += [(~np.isnan(tables)).sum(axis=0), np.nansum(tables, axis=0), np.nansum(tables**2, axis=0)]
    mean, squares = sums[1:] / np.where(sums[0] > 0, sums[0], np.nan)
    return mean, np.maximum(squares - mean**2, 0)


def _table_cost(model: Model, draws: Draws, layout: Layout, design: Design | None) -> int:
    return max(model.cost(draws, design), layout.usage.size * len(layout.classes))


def of_annotators(model: Model, draws: Draws, layout: Layout, who: IntArray) -> Draws:
    """The draws, with the parameters of these annotators only."""
    own = {name for name, dims in model.dims(layout).items() if dims[:1] == ("annotator",)}
    return {name: value[:, who] if name in own else value for name, value in draws.items()}


def curve_draws(
    model: Model, draws: Draws, layout: Layout, tables: FloatArray, who: IntArray, rates: FloatArray
) -> FloatArray:
    """(draw, annotator, point): the model's smooth curve, or else the straight lines between operating points."""
    smooth = model.smooth_roc(of_annotators(model, draws, layout, who), layout, rates)
    return polyline(tables[..., 0, :], tables[..., 1, :], rates) if smooth is None else smooth


def points_and_curves(
    model: Model, draws: Draws, layout: Layout, design: Design | None, ids: pd.Index, who: IntArray, prob: float
) -> pd.DataFrame:
    draws = thinned(draws, MOST_DRAWS)
    tables = level_tables(model, draws, layout, design, who)
    own = layout.scale.has_threshold(who)
    thresholds = pd.array([label for j in who for label in layout.scale.labels_of(j)[1:]], dtype=object)
    points = {"annotator": ids[who].repeat(own.sum(axis=1)), "kind": "point", "threshold": thresholds}
    for name, truth in (("fpr", 0), ("tpr", 1)):
        points |= _band(name, rate_above(tables[:, :, truth])[:, own], prob)

    def curves(part: slice) -> pd.DataFrame:
        band = _band("tpr", curve_draws(model, draws, layout, tables[:, part], who[part], GRID), prob)
        rates = np.tile(GRID, len(who[part]))
        return pd.DataFrame({"annotator": ids[who[part]].repeat(len(GRID)), "kind": "curve", "fpr": rates} | band)

    runs = list(slices(len(who), BUDGET // (10 * n_draws(draws) * len(GRID))))
    return pd.concat([pd.DataFrame(points), *in_threads(curves, runs)], ignore_index=True)


def _band(name: str, values: FloatArray, prob: float) -> dict[str, FloatArray]:
    columns = zip((name, f"{name}_low", f"{name}_high"), interval(values, prob), strict=True)
    return {column: value.ravel() for column, value in columns}
