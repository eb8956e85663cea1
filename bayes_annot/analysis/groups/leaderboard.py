"""The mean truth of each group of items, such as each system's outputs, and the groups' ranks."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.groups.divisions import Division, divisions
from bayes_annot.analysis.groups.means import class_values
from bayes_annot.errors import DataError
from bayes_annot.results.intervals import check_prob, tails
from bayes_annot.results.record import Record
from bayes_annot.results.tables import with_questions

MOST_GROUPS = 300


def contestants(fit: Record, groups: Any) -> dict[Any, Division]:
    """Return the groups of each question, if they can be ranked."""
    if not fit.layout.truth.is_ordered:
        raise DataError("Classes have no mean. For their shares in each group, use prevalence_by.")
    found = divisions(fit, groups)
    if (n := max(len(division.names) for division in found.values())) > MOST_GROUPS:
        raise DataError(f"A leaderboard has up to {MOST_GROUPS} groups, not {n:,}. Use prevalence_by.")
    return found


def mean_by(
    fit: Record, groups: Any, prob: float, bias: float | None = None, scope: str = "population"
) -> pd.DataFrame:
    """Tabulate each group's mean and rank, and its chance of being above each other group."""
    check_prob(prob)
    each = contestants(fit, groups).items()
    return with_questions({question: _board(fit, own, prob, bias, scope) for question, own in each})


def _board(fit: Record, division: Division, prob: float, bias: float | None, scope: str) -> pd.DataFrame:
    means, values, names = division.means(bias), class_values(fit), division.names
    columns: dict[str, Any] = means.estimate(scope).columns(prob)

    upward = np.sign(values[-1] - values[0])  # the scale's last level is its best
    merit = upward * means.draws(scope).round(12)
    ranks = pd.DataFrame(-merit).rank(axis=1, method="min").to_numpy(int)
    columns["rank"] = pd.Series(-upward * columns["estimate"].round(12)).rank(method="min").to_numpy(int)
    columns["rank_low"], columns["rank_high"] = np.quantile(ranks, tails(prob), axis=0, method="inverted_cdf")
    columns |= {"n_items": division.n_items, "n_gold": division.n_gold}
    order = np.argsort(columns["rank"], kind="stable")
    for k in order:
        chance = (np.sign(merit - merit[:, k, None]).mean(axis=0) + 1) / 2
        columns[f"beats_{names[k]}"] = np.where(np.arange(len(order)) == k, np.nan, chance)
    return pd.DataFrame(columns, names).iloc[order]
