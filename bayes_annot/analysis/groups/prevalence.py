"""The share of each class in groups of items, such as several populations."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from bayes_annot.analysis.comparisons.contrasts import difference_summary
from bayes_annot.analysis.groups.divisions import Division, divisions
from bayes_annot.analysis.groups.grouping import around
from bayes_annot.analysis.groups.means import GroupMeans, group_answers
from bayes_annot.arrays import BoolArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import shown
from bayes_annot.errors import DataError
from bayes_annot.results import rated
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.record import Record
from bayes_annot.results.tables import share_table, with_questions


def prevalence_in_hand(fit: Record, prob: float, items: Iterable[Any] | None) -> pd.Series | pd.DataFrame:
    """Tabulate the shares among these items. For all of them, the groups' model has only the fit's own to give."""
    check_prob(prob)
    chosen, question = rated.chosen_items(fit.ratings, items), fit.ratings.question_codes
    if question is None:
        return _shares_among(fit, chosen, prob)
    each = ((name, own, chosen[question == k]) for k, (name, own) in enumerate(fit.by_question.items()))
    return with_questions({name: _shares_among(own, among, prob) for name, own, among in each if among.any()})


def _shares_among(fit: Record, chosen: BoolArray, prob: float) -> pd.Series | pd.DataFrame:
    if chosen.all():
        return share_table(fit, Estimate.of_draws(rated.class_counts(fit) / len(chosen)), prob)
    group = around(fit.ratings, chosen)
    shares = GroupMeans(*(draws[:, group[chosen][0]] for draws in group_answers(fit, group, None).shares))
    return share_table(fit, shares.estimate("rated"), prob)


def prevalence_by(fit: Record, groups: Any, prob: float, bias: float | None, scope: str) -> pd.DataFrame:
    """Tabulate the share of positives by group or, with several classes, the share of each by group and label."""
    check_prob(prob)
    each = divisions(fit, groups).items()
    return with_questions({question: _shares_by(fit, own, prob, bias, scope) for question, own in each})


def _shares_by(fit: Record, division: Division, prob: float, bias: float | None, scope: str) -> pd.DataFrame:
    names = division.names
    if fit.layout.truth.has_roc:
        shares, index = division.means(bias), names
    else:
        labels = pd.Index(fit.layout.classes, name="label")
        shares, index = division.shares(bias), pd.MultiIndex.from_product([names, labels])
    columns = shares.estimate(scope).columns(prob)
    return pd.DataFrame(columns | {"n_items": division.n_items.repeat(len(index) // len(names))}, index=index)


def prevalence_difference(
    fit: Record, groups: Any, a: Any, b: Any, prob: float, bias: float | None, scope: str
) -> pd.Series | pd.DataFrame:
    """Return the share of positives in one group less that in another, with a row for each of any questions."""
    fit.require_binary("A difference in the share of positives")
    check_prob(prob)
    each = divisions(fit, groups)
    if not all(map(pd.api.types.is_hashable, (a, b))):
        raise DataError("Each of a and b is one group. To join several, give them one name in groups.")
    with_both = {question: own for question, own in each.items() if (match_ids(own.names, [a, b]) >= 0).all()}
    found = {}
    for question, division in (with_both or each).items():
        first, second = rated.positions(division.names, [a, b], "group")
        if first == second:
            raise DataError(f"Both sides of the difference are the group {shown(a)}. Name two different groups.")
        gaps = GroupMeans(*(draws[:, first, 1] - draws[:, second, 1] for draws in division.shares(bias)))
        difference = replace(Estimate.of_draws(gaps.draws(scope)), value=gaps.rated.mean(axis=0))
        found[question] = difference_summary(difference, prob, "prevalence")
    return with_questions(found)
