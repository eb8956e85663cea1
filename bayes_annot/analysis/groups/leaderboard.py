"""The mean truth of each group of items, such as each system's outputs, and the groups' ranks."""

from typing import Any, cast

import numpy as np
import pandas as pd

from bayes_annot.analysis.groups.grouping import grouping
from bayes_annot.analysis.groups.means import GroupMeans, class_values, group_answers
from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.errors import DataError
from bayes_annot.results.intervals import check_prob, tails
from bayes_annot.results.record import Record

MOST_GROUPS = 300


def contestants(fit: Record, groups: Any) -> tuple[IntArray, pd.Index]:
    """Return each item's group and the groups' names, if they can be ranked."""
    if not fit.layout.truth.is_ordered:
        raise DataError("Classes have no mean. For their shares in each group, use prevalence_by.")
    group, names = grouping(fit.ratings, groups)
    if len(names) > MOST_GROUPS:
        raise DataError(f"A leaderboard has up to {MOST_GROUPS} groups, not {len(names):,}. Use prevalence_by.")
    return group, names


def mean_by(
    fit: Record, groups: Any, prob: float, bias: float | None = None, scope: str = "population"
) -> pd.DataFrame:
    """Tabulate each group's mean and rank, and its chance of being above each other group."""
    check_prob(prob)
    group, names = contestants(fit, groups)
    means, values = cast(GroupMeans, group_answers(fit, group, bias).means), class_values(fit)
    columns: dict[str, Any] = means.estimate(scope).columns(prob)

    upward = np.sign(values[-1] - values[0])  # the scale's last level is its best
    merit = upward * means.draws(scope).round(12)
    ranks = pd.DataFrame(-merit).rank(axis=1, method="min").to_numpy(int)
    columns["rank"] = pd.Series(-upward * columns["estimate"].round(12)).rank(method="min").to_numpy(int)
    columns["rank_low"], columns["rank_high"] = np.quantile(ranks, tails(prob), axis=0, method="inverted_cdf")
    is_grouped = group != EMPTY
    columns["n_items"] = np.bincount(group[is_grouped])
    columns["n_gold"] = np.bincount(group[is_grouped], fit.design.item_gold[is_grouped] != UNKNOWN).astype(int)
    order = np.argsort(columns["rank"], kind="stable")
    for k in order:
        chance = (np.sign(merit - merit[:, k, None]).mean(axis=0) + 1) / 2
        columns[f"beats_{names[k]}"] = np.where(np.arange(len(order)) == k, np.nan, chance)
    return pd.DataFrame(columns, names).iloc[order]
