"""Annotators in sets: by their condition, or by any other fact about them."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.ids import natural_order
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.errors import DataError
from bayes_annot.results import clusters
from bayes_annot.results.chunks import thinned
from bayes_annot.results.curves import GRID, MOST_DRAWS, curve_draws, level_tables
from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Record
from bayes_annot.results.scores import is_resampled, score_draws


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


def mean_scores(fit: Record, by: Any, prob: float) -> pd.DataFrame:
    sets, name = annotator_sets(fit, by), fit.layout.truth.skill
    weights = np.stack([np.bincount(who, minlength=len(fit.annotator_ids)) / len(who) for who in sets.values()], axis=1)
    if clusters.is_clustered(fit) and not is_resampled(fit):
        means = clusters.widened(fit, fit.values[name] @ weights, clusters.score_influence(fit, name) @ weights)
    else:
        means = np.stack([score_draws(fit, "population", None, name)[:, who].mean(axis=1) for who in sets.values()], 1)
    columns = dict(zip((name, "low", "high"), interval(means.clip(0, 1), prob), strict=True))
    table = pd.DataFrame(columns, pd.Index(list(sets), name=by)).assign(n_annotators=list(map(len, sets.values())))
    is_point = fit.run.method in ("ml", "map") and not is_resampled(fit)
    return table.assign(low=np.nan, high=np.nan) if is_point else table


def mean_curves(fit: Record, by: Any, prob: float) -> pd.DataFrame:
    """The mean of each set's true positive rates, at each false positive rate."""
    fit.require_binary("An ROC curve")
    draws, parts = thinned(fit.draws, MOST_DRAWS), []
    for value, who in annotator_sets(fit, by).items():
        total: Any = 0.0
        for some in np.array_split(who, -(-len(who) // 50)):
            tables = level_tables(fit.model, draws, fit.layout, fit.design_if_any, some)
            total += curve_draws(fit.model, draws, fit.layout, tables, some, GRID).sum(axis=1)
        band = zip(("tpr", "tpr_low", "tpr_high"), interval(np.divide(total, len(who)), prob), strict=True)
        parts.append(pd.DataFrame({by: value, "kind": "curve", "fpr": GRID, **dict(band)}))
    return pd.concat(parts, ignore_index=True)
