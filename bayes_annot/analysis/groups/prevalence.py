"""The share of each class in groups of items, such as several populations."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.comparisons.contrasts import difference_summary
from bayes_annot.analysis.groups.grouping import around, grouping
from bayes_annot.analysis.groups.means import GroupMeans, group_answers
from bayes_annot.data.column import EMPTY
from bayes_annot.data.phrases import shown
from bayes_annot.errors import DataError
from bayes_annot.results import rated
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.record import Record
from bayes_annot.results.tables import share_table


def prevalence_in_hand(fit: Record, prob: float, items: Iterable[Any] | None) -> pd.Series | pd.DataFrame:
    """Tabulate the shares among these items. For all of them, the groups' model has only the fit's own to give."""
    check_prob(prob)
    chosen = rated.chosen_items(fit.ratings, items)
    if chosen.all():
        return share_table(fit, Estimate.of_draws(rated.class_counts(fit) / len(chosen)), prob)
    group = around(fit.ratings, chosen)
    shares = GroupMeans(*(draws[:, group[chosen][0]] for draws in group_answers(fit, group, None).shares))
    return share_table(fit, shares.estimate("rated"), prob)


def prevalence_by(fit: Record, groups: Any, prob: float, bias: float | None, scope: str) -> pd.DataFrame:
    """Tabulate the share of positives by group or, with several classes, the share of each by group and label."""
    check_prob(prob)
    group, names = grouping(fit.ratings, groups)
    answers, sizes = group_answers(fit, group, bias), np.bincount(group[group != EMPTY])
    if fit.layout.truth.has_roc and answers.means is not None:
        shares, index = answers.means, names
    else:
        shares, index = answers.shares, pd.MultiIndex.from_product([names, pd.Index(fit.layout.classes, name="label")])
    columns = shares.estimate(scope).columns(prob)
    return pd.DataFrame(columns | {"n_items": sizes.repeat(len(index) // len(names))}, index=index)


def prevalence_difference(
    fit: Record, groups: Any, a: Any, b: Any, prob: float, bias: float | None, scope: str
) -> pd.Series:
    """Return the share of positives in one group less that in another."""
    fit.require_binary("A difference in the share of positives")
    check_prob(prob)
    group, names = grouping(fit.ratings, groups)
    if not all(map(pd.api.types.is_hashable, (a, b))):
        raise DataError("Each of a and b is one group. To join several, give them one name in groups.")
    first, second = rated.positions(names, [a, b], "group")
    if first == second:
        raise DataError(f"Both sides of the difference are the group {shown(a)}. Name two different groups.")
    gaps = GroupMeans(*(draws[:, first, 1] - draws[:, second, 1] for draws in group_answers(fit, group, bias).shares))
    difference = replace(Estimate.of_draws(gaps.draws(scope)), value=gaps.rated.mean(axis=0))
    return difference_summary(difference, prob, "prevalence")
