"""Draws of each group's mean or shares: among the items in hand, and among items like them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from bayes_annot.analysis.groups.grouping import bias_for
from bayes_annot.analysis.groups.model import GroupModel
from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.reading.grades import exact_positions
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.grades import bin_numbers, level_numbers
from bayes_annot.results.rated import N_TRUTHS
from bayes_annot.results.record import Record
from bayes_annot.results.scores import is_rated


class GroupMeans(NamedTuple):
    """These are draws (draw, group, ...) of the groups' means."""

    rated: FloatArray
    population: FloatArray

    def draws(self, scope: str) -> FloatArray:
        """Return the draws for this scope."""
        return self.rated if is_rated(scope) else self.population

    def estimate(self, scope: str) -> Estimate:
        """Return the means. New items add doubt, and leave the best guess as it is."""
        found = Estimate.of_draws(self.draws(scope))
        value = self.rated.mean(axis=0)

        def quantiles(shares: FloatArray) -> FloatArray:
            ends, is_low = found.quantiles(shares), (shares < 0.5).reshape(-1, *[1] * value.ndim)
            return np.where(is_low, np.minimum(ends, value), np.maximum(ends, value))

        return Estimate(value, found.se, quantiles)


@dataclass(frozen=True, eq=False)
class GroupAnswers:
    """These are all the answers for one division of the items, which come from the same draws of their truth."""

    model: GroupModel
    shares: GroupMeans  # (draw, group, class)
    means: GroupMeans | None  # (draw, group): the pass rate or the mean grade, if the truth has an order


def group_answers(fit: Record, group: IntArray, stated_bias: float | None) -> GroupAnswers:
    """Draw the truth of the items, and sum it by group. The same question is answered from the same draws."""
    bias = bias_for(fit, group, stated_bias)
    return fit.cached(("groups", group.astype(np.int32).tobytes(), bias), lambda: _answers(fit, group, bias))


def class_values(fit: Record) -> FloatArray:
    """Return what each class counts for in a mean."""
    return np.arange(2.0) if fit.layout.truth.has_roc else bin_numbers(fit.layout.scale)


def _answers(fit: Record, group: IntArray, bias: float) -> GroupAnswers:
    rng = np.random.default_rng([fit.run.seed, 6])
    model, n_groups, n_classes = GroupModel.of(fit, group, bias, rng), group.max() + 1, len(fit.layout.classes)
    if not fit.layout.truth.is_ordered:
        by_class = [_sums(model, model.outcome(label).grades(rng), 2, None) for label in range(n_classes)]
        shares = np.stack([sums[:, :, :n_groups, 1] for sums in by_class], axis=-1) + 1e-12
        return GroupAnswers(model, GroupMeans(*shares / shares.sum(axis=-1, keepdims=True)), None)
    sums = _sums(model, model.outcome().grades(rng), n_classes, _beyond_the_grade(fit))[:, :, :n_groups]
    shares, values = sums[..., :-1], class_values(fit)
    means = shares @ values + sums[..., -1]
    means[1] = _with_unknown_variance(means[1], model, rng).clip(*np.sort(_ends(fit)))
    return GroupAnswers(model, GroupMeans(*shares), GroupMeans(*means))


def _sums(model: GroupModel, drawn: Iterable[IntArray], n_grades: int, extra: FloatArray | None) -> FloatArray:
    """Return each group's shares of the grades and its mean of `extra`, as (scope, draw, group, grade + 1).

    The population's come from the Bayesian bootstrap of the cases, whose weights all groups share. Half a case more at
    each end of the scale, as in Jeffreys's prior, leaves a doubt even about a group in which every item passed.
    """
    group, case = model.group, model.fit.ratings.cluster_codes
    n_groups, rng = group.max() + 1, np.random.default_rng([model.fit.run.seed, 7])
    case_size = np.bincount(group) / _n_cases(model)
    found = np.zeros((2, N_TRUTHS, n_groups, n_grades + 1))
    for k, grades in enumerate(drawn):
        for scope, weights in enumerate((np.ones(len(case)), rng.standard_exponential(int(case.max()) + 1)[case])):
            by_grade = np.bincount(group * n_grades + grades, weights, n_groups * n_grades)
            found[scope, k, :, :-1] = by_grade.reshape(n_groups, n_grades)
            found[scope, k, :, -1] = 0 if extra is None else np.bincount(group, weights * extra)
    for end in (0, n_grades - 1):
        found[1, :, :, end] += rng.standard_gamma(0.5, (N_TRUTHS, 1)) * case_size
    return found / found[..., :-1].sum(axis=-1, keepdims=True)


def _with_unknown_variance(means: FloatArray, model: GroupModel, rng: np.random.Generator) -> FloatArray:
    """Give mean grades the tails of a t distribution, since a few cases show their variance only roughly."""
    if model.fit.layout.truth.has_roc:
        return means
    n = _n_cases(model)[: means.shape[1]]
    stretch = np.sqrt(n / chdtri(n, rng.uniform(size=(len(means), 1))))
    return means.mean(axis=0) + (means - means.mean(axis=0)) * stretch


def _n_cases(model: GroupModel) -> IntArray:
    """Count the cases that have items in each group."""
    return np.bincount(np.unique(np.c_[model.group, model.fit.ratings.cluster_codes], axis=0)[:, 0])


def _ends(fit: Record) -> FloatArray:
    return np.arange(2.0) if fit.layout.truth.has_roc else level_numbers(fit.layout.scale)[[0, -1]]


def _beyond_the_grade(fit: Record) -> FloatArray | None:
    """Return how far each item's gold lies from what its grade counts for, as one between two levels does."""
    gold, exact = fit.design.item_gold, fit.ratings.gold
    if fit.layout.truth.has_roc or exact is None:
        return None
    numbers = level_numbers(fit.layout.scale)
    given = np.interp(exact_positions(exact), range(len(numbers)), numbers)
    return np.where(gold == UNKNOWN, 0, given - class_values(fit)[gold])
