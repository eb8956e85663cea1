"""The one model of groups, from which every share and mean of some of the items is drawn.

The fit says how many items are of each class. This model says which they are. It ranks the items by the ratings'
verdict (`populations`), corrected by the gold (`favour`), with noise, and hands out the classes in that order. So the
groups always add up to the fit's answer for the whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from bayes_annot.analysis.groups.favour import SUREST, Favour, as_probit
from bayes_annot.analysis.groups.populations import ByRatings, by_ratings
from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.column import EMPTY
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.design import Design
from bayes_annot.results.rated import N_TRUTHS, class_counts
from bayes_annot.results.record import Record


@dataclass(frozen=True, eq=False)
class Outcome:
    """An outcome is a truth with an order: yes or no, a grade, or one class against the others."""

    favour: Favour
    score: FloatArray  # (item,): the reference's verdict where there is one, and otherwise the regression's score
    is_judged: BoolArray  # (item,): no reference rated it, so the regression corrects it
    shifts: FloatArray  # (draw, 2, group): the doubt in each group's scores, by the reference and by the others
    group: IntArray
    gold: IntArray  # (item,): its grade, or UNKNOWN
    counts: IntArray  # (draw, grade): among the items without gold

    def grades(self, rng: np.random.Generator) -> Iterator[IntArray]:
        """Yield every item's grade, once for each draw."""
        unknown = np.flatnonzero(self.gold == UNKNOWN)
        terms = self.favour.terms[unknown] * self.is_judged[unknown, None]
        cell = self.is_judged[unknown].astype(int), self.group[unknown]
        draws = (row for part in self.favour.draws(N_TRUTHS, rng) for row in part)
        for k, coefficients in zip(rng.permutation(N_TRUTHS), draws, strict=True):
            merit = self.score[unknown] + self.shifts[k % len(self.shifts)][cell] + terms @ coefficients
            order = np.argsort(merit + rng.standard_normal(len(unknown)))
            grades = self.gold.copy()
            grades[unknown[order]] = np.arange(self.counts.shape[1]).repeat(self.counts[k])
            yield grades


@dataclass(frozen=True, eq=False)
class GroupModel:
    """This is the model for one division of the items. Items without a group form one more, which comes last."""

    fit: Record
    group: IntArray
    bias: float
    has_reference: BoolArray  # (item,)
    of_reference: ByRatings
    of_others: ByRatings

    @classmethod
    def of(cls, fit: Record, group: IntArray, bias: float, rng: np.random.Generator) -> Self:
        """Judge every item by the annotators outside the reference, and by the reference if it rated the item."""
        group = np.where(group == EMPTY, group.max() + 1, group)
        n_groups, design = group.max() + 1, fit.design.without_gold().take(fit.design.row)
        is_reference = fit.annotator_ids.isin(fit.study.reference)
        of_others = by_ratings(fit, _rated_by(design, ~is_reference), group, n_groups, rng)
        by_reference = _rated_by(design, is_reference)
        has_reference = np.diff(by_reference.counts.indptr) > 0
        if not (rows := np.flatnonzero(has_reference)).size:
            return cls(fit, group, bias, has_reference, ByRatings(of_others.chances[rows], of_others.shares), of_others)
        of_reference = by_ratings(fit, by_reference.take(rows), group[rows], n_groups, rng)
        return cls(fit, group, bias, has_reference, of_reference, of_others)

    def outcome(self, label: int | None = None) -> Outcome:
        """Return the model of the truth on its scale or, given a class, of that class against the others."""
        n_classes, n_items = len(self.fit.layout.classes), len(self.group)
        grade_of = np.arange(n_classes) if label is None else (np.arange(n_classes) == label).astype(int)
        to_grades = np.eye(grade_of.max() + 1)[grade_of]  # (class, grade)
        gold = np.r_[grade_of, UNKNOWN][self.fit.design.item_gold]

        of_reference = self.of_reference.chances @ to_grades
        scores, cuts = as_probit(np.vstack([self.of_others.chances @ to_grades, of_reference]))
        known = np.zeros((n_items, len(cuts) + 1))
        known[self.has_reference] = of_reference
        known[gold != UNKNOWN] = np.eye(len(cuts) + 1)[gold[gold != UNKNOWN]]
        favour = Favour.of(self.fit, scores[:n_items], cuts, known, self.group, self.bias)

        score = scores[:n_items].copy()
        score[self.has_reference] = scores[n_items:]
        shifts = [
            _shifts(own.shares @ to_grades, score, cuts, self.group) for own in (self.of_reference, self.of_others)
        ]
        counts = (class_counts(self.fit) @ to_grades).astype(int) - np.bincount(
            gold[gold != UNKNOWN], minlength=len(cuts) + 1
        )
        return Outcome(favour, score, ~self.has_reference, np.stack(shifts, axis=1), self.group, gold, counts)


def _rated_by(design: Design, is_counted: BoolArray) -> Design:
    """Keep the ratings of the annotators who are marked."""
    if is_counted.all():
        return design
    counts = design.counts @ sparse.diags_array(is_counted.repeat(design.layout.n_levels) * 1.0)
    counts.eliminate_zeros()
    return replace(design, counts=counts.sorted_indices())


def _shifts(shares: FloatArray, score: FloatArray, cuts: FloatArray, group: IntArray) -> FloatArray:
    """Return the changes of score (draw, group) that move the groups' mean grades as these shares of grades do."""
    n_groups = shares.shape[1]
    height = (shares @ np.linspace(0, 1, shares.shape[-1])).clip(SUREST, 1 - SUREST)  # the mean grade, from 0 to 1
    probit = ndtri(height)
    size = np.maximum(np.bincount(group, minlength=n_groups), 1)
    variance = np.bincount(group, score**2, n_groups) / size - (np.bincount(group, score, n_groups) / size) ** 2
    return (probit - probit.mean(axis=0)) * np.sqrt(1 + variance + cuts.var())
