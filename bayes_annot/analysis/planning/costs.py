"""Labels of least expected cost."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import listed, shown
from bayes_annot.errors import DataError
from bayes_annot.results.consensus import probability_draws
from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Record

FORM = "Give a frame with a row for each truth and a column for each decision"


def decide(fit: Record, false_positive: float, false_negative: float, costs: Any, prob: float) -> pd.DataFrame:
    """The consensus table with `label` chosen by cost, that label's expected `cost`, and the cost's interval."""
    classes, table = pd.Index(fit.layout.classes), fit.consensus(prob)
    matrix, decisions = _matrix(_given(fit, false_positive, false_negative, costs), classes)
    as_class, parts = match_ids(classes, decisions), []
    for chances in probability_draws(fit.model, fit.draws, fit.design):
        best = (chances.mean(axis=0) @ matrix).argmin(axis=1)
        cost = np.einsum("drc,cr->dr", chances, matrix[:, best])
        stated = np.where(as_class[best] < 0, np.nan, chances[:, np.arange(len(best)), as_class[best]])
        parts.append([best, *interval(cost, prob), *interval(stated, prob)])
    best, cost, low, high, *right = np.concatenate(parts, axis=1)[:, fit.design.row]
    if not fit.layout.truth.has_roc:  # the probability is that of the label, which may have changed
        table = table.assign(**dict(zip(("probability", "low", "high"), right, strict=True)))
    names = pd.Index([name if k < 0 else classes[k] for name, k in zip(decisions, as_class, strict=True)])
    return table.assign(label=names.take(best.astype(int)), cost=cost, cost_low=low, cost_high=high)


def _given(fit: Record, false_positive: float, false_negative: float, costs: Any) -> Any:
    for name, cost in (("false_positive", false_positive), ("false_negative", false_negative)):
        if not isinstance(cost, Real) or not 0 < cost < np.inf:
            raise DataError(f"{name}={cost!r} cannot be the cost of an error: give a finite number above 0.")
    if costs is not None:
        if (false_positive, false_negative) != (1, 1):
            raise DataError("costs= holds every cost, so leave out false_positive and false_negative.")
        return costs
    if not fit.layout.truth.has_roc:
        raise DataError(f"This fit's truth is not negative or positive, so decide needs costs=. {FORM}.")
    return [[0, false_positive], [false_negative, 0]]


def _matrix(costs: Any, classes: pd.Index) -> tuple[FloatArray, pd.Index]:
    """(class, decision), and the decisions' names."""
    try:
        matrix = np.asarray(costs, dtype=float)
    except (TypeError, ValueError):
        raise DataError(f"costs must hold numbers only. {FORM}, with the truths as its index.") from None
    if isinstance(costs, pd.DataFrame):
        found, decisions = match_ids(classes, costs.index), costs.columns
        if sorted(found) != list(range(len(classes))):
            raise DataError(
                f"The rows of costs are {listed(costs.index)}, and must be the fit's truths, each once: "
                f"{listed(classes)}. {FORM}."
            )
        if decisions.empty or decisions.has_duplicates:
            raise DataError(f"The columns of costs must name each decision once, and are: {listed(decisions)}.")
        matrix = matrix[np.argsort(found)]
    elif matrix.shape == (len(classes),) * 2:
        decisions = classes
    else:
        raise DataError(
            f"costs has the shape {matrix.shape}, and the fit has {len(classes)} truths: {listed(classes)}. "
            f"{FORM}, or a square array in that order."
        )
    for truth, decision in np.argwhere(~np.isfinite(matrix))[:1]:
        raise DataError(
            f"costs has {matrix[truth, decision]} for deciding {shown(decisions[decision])} when the truth is "
            f"{shown(classes[truth])}. Give a finite number."
        )
    return matrix, decisions
