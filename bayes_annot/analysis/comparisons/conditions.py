"""Annotators in sets: by their condition, or by any other fact about them."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.comparisons.endpoints import Endpoint
from bayes_annot.arrays import IntArray
from bayes_annot.data.ids import natural_order
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.errors import DataError
from bayes_annot.results.chunks import slices, thinned
from bayes_annot.results.curves import GRID, heights_measure, level_tables, on_lines, smooth_curves
from bayes_annot.results.estimates.design_effect import MOST_DRAWS
from bayes_annot.results.estimates.routes import JointScores
from bayes_annot.results.record import Record

CURVES_AT_ONCE = 50


def annotator_sets(fit: Record, by: Any) -> dict[Any, IntArray]:
    """By each value of a fact, the positions of the annotators who have it."""
    facts = pd.DataFrame(index=fit.annotator_ids) if fit.study.annotator_data is None else fit.study.annotator_data
    if fit.study.reference:
        facts = facts.assign(reference=facts.index.isin(fit.study.reference))
    if not isinstance(by, str) or by not in facts:
        known = f"The facts about annotators are {listed(facts.columns)}" if len(facts.columns) else "There are none"
        raise DataError(
            f"by={by!r} is not a fact about the annotators. {known}. Read the ratings with "
            f"{option('condition' if by == 'condition' else 'annotator_data')}."
        )
    if (missing := facts[by].isna()).any():
        raise DataError(f"{shown(by)} is missing for the annotators {listed(facts.index[missing], 5)}. Fill it in.")
    codes, values = pd.factorize(facts[by])
    order = values.argsort() if isinstance(values.dtype, pd.CategoricalDtype) else natural_order(values)
    return {values.tolist()[k]: np.flatnonzero(codes == k) for k in order}


def mean_scores(fit: Record, by: Any, prob: float, score: str | None = None, level: Any = None) -> pd.DataFrame:
    """Tabulate the mean score of each set of annotators."""
    sets, endpoint = annotator_sets(fit, by), Endpoint.of(fit, score, level, fit.layout.truth.skill)
    rows = [endpoint.scores(fit, who).mean().columns(prob, endpoint.score) for who in sets.values()]
    table = pd.concat(map(pd.DataFrame, rows)).set_axis(pd.Index(list(sets), name=by))
    return table.assign(n_annotators=list(map(len, sets.values())))


def mean_curves(fit: Record, by: Any, prob: float) -> pd.DataFrame:
    """Tabulate the mean of each set's true positive rates, at each false positive rate."""
    fit.require_binary("An ROC curve")
    parts = []
    for value, who in annotator_sets(fit, by).items():
        band = _curves(fit, who).mean().columns(prob, "tpr", "tpr_")
        parts.append(pd.DataFrame({by: value, "kind": "curve", "fpr": GRID, **band}))
    return pd.concat(parts, ignore_index=True)


def _curves(fit: Record, who: IntArray) -> JointScores:
    """These annotators' curves are the model's smooth ones, or else the lines between their operating points."""
    draws = thinned(fit.draws, MOST_DRAWS)
    parts = (smooth_curves(fit, draws, who[part], GRID) for part in slices(len(who), CURVES_AT_ONCE))
    if smooth := [curves for curves in parts if curves is not None]:
        return JointScores.of(fit, who, np.concatenate(smooth, axis=1), None)
    tables = level_tables(fit.model, draws, fit.layout, fit.design_if_any, who)
    return JointScores.of(fit, who, on_lines(GRID)(tables), heights_measure(GRID))
