"""Annotators' scores on items yet to come: the model's, the counts' own, or a blend of the two."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.results.estimates.counted import Counted, Measure, counted, freedom, verified_cases, weight_of_counts
from bayes_annot.results.estimates.design_effect import modelled
from bayes_annot.results.estimates.estimate import Estimate, blend
from bayes_annot.results.intervals import mean_of_draws
from bayes_annot.results.record import Record


def by_annotator(fit: Record, who: IntArray, of_model: Estimate, measure: Measure) -> Estimate:
    """Return the scores (annotator, ...) of these annotators, given the model's estimate of them."""
    weight = weight_of_counts(fit)[who]
    if not weight.any():
        return of_model
    found = _counted_where_needed(fit, measure, who)
    column = (-1, *[1] * (found.value.ndim - 1))
    n = _rarer_cases(fit, who).reshape(column)
    value, se = found.value / measure.highest, np.linalg.norm(found.errors, axis=0) / measure.highest
    of_counts = Estimate.proportion(value, se, n, freedom(fit, who)).times(measure.highest)
    return blend(of_model, of_counts, weight.reshape(column)).clipped(0, measure.highest)


def without_link_draws(fit: Record, draws: FloatArray) -> FloatArray:
    """Reduce a point fit's draws to their mean. They vary only in the link, and hold no doubt about annotators."""
    return mean_of_draws(draws)[None] if fit.run.method in ("ml", "map") else draws


@dataclass(frozen=True, eq=False)
class JointScores:
    """These are some annotators' scores with their covariance, from which means and differences follow."""

    fit: Record
    who: IntArray
    draws: FloatArray  # (draw, annotator, ...): the model's
    weight: FloatArray  # (annotator,): of the counts
    counts: Counted | None
    is_of_population: bool = True
    """Otherwise the draws are about the items in hand, to which the design adds no doubt."""

    @classmethod
    def of(cls, fit: Record, who: IntArray, draws: FloatArray, measure: Measure | None) -> Self:
        """Join the model's draws of a score with its counts, if it has a measure and the gold allows."""
        weight = np.zeros(len(who)) if measure is None else weight_of_counts(fit)[who]
        counts = _counted_where_needed(fit, measure, who) if measure is not None and weight.any() else None
        return cls(fit, who, without_link_draws(fit, draws), weight, counts)

    @classmethod
    def in_hand(cls, fit: Record, who: IntArray, draws: FloatArray) -> Self:
        """Hold draws of the scores on the items in hand."""
        return cls(fit, who, draws, np.zeros(len(who)), None, is_of_population=False)

    @property
    def freedom(self) -> float:
        """These are the degrees of freedom of the counts' errors."""
        return freedom(self.fit, self.who)

    def mean(self) -> Estimate:
        """Return the mean score of the annotators."""
        equal = np.full(len(self.who), 1 / len(self.who))
        of_model, (value, se), weight = self._parts(equal)
        n = np.array(_rarer_cases(self.fit, self.who).max()) if weight else np.ones(())
        return blend(of_model, Estimate.proportion(value, se, n, self.freedom), np.array(weight)).clipped(0, 1)

    def difference(self, coefficients: FloatArray) -> Estimate:
        """Return the sum of the scores with these coefficients, which add to zero."""
        of_model, (value, se), weight = self._parts(coefficients)
        if weight and se < 1e-9:  # no case told the two sides apart, which the next one might
            se = np.sqrt(0.5) / _rarer_cases(self.fit, self.who).min()
        return blend(of_model, Estimate.student(value, se, self.freedom), np.array(weight)).clipped(-1, 1)

    def of_model(self, coefficients: FloatArray) -> Estimate:
        """Return the model's estimate of sums of the scores, whose coefficients are (annotator, ...)."""
        used = np.flatnonzero(coefficients.reshape(len(self.who), -1).any(axis=1))
        draws = np.tensordot(self.draws[:, used], coefficients[used], axes=(1, 0))
        return modelled(self.fit, draws) if self.is_of_population else Estimate.of_draws(draws)

    def _parts(self, coefficients: FloatArray) -> tuple[Estimate, tuple[FloatArray, FloatArray], float]:
        """Split a sum of blended scores into the model's part, the counts' value and error, and the counts' weight.

        Each part is scaled up as if it were the whole.
        """
        weight = float(np.average(self.weight, weights=np.abs(coefficients)))
        of_model = self.of_model(coefficients * (1 - self.weight) / max(1 - weight, 1e-12))
        if self.counts is None:
            return of_model, (np.full_like(of_model.value, np.nan),) * 2, 0.0
        own = coefficients * self.weight / weight
        value = np.tensordot(np.nan_to_num(self.counts.value), own, axes=(0, 0))
        se = np.linalg.norm(np.tensordot(self.counts.errors, own, axes=(1, 0)), axis=0)
        lacks_doubt = len(self.draws) == 1 and not self.weight.all()
        return of_model, (value, se if self.counts.is_joint and not lacks_doubt else se * np.nan), weight


def _counted_where_needed(fit: Record, measure: Measure, who: IntArray) -> Counted:
    """Count the scores of those among these annotators whose counts have any weight. The others' are NaN."""
    needed = np.flatnonzero(weight_of_counts(fit)[who])
    distinct, position = np.unique(who[needed], return_inverse=True)
    found = counted(fit, measure, distinct)
    value = np.full((len(who), *found.value.shape[1:]), np.nan)
    errors = np.zeros((len(found.errors), *value.shape))
    value[needed], errors[:, needed] = found.value[position].clip(0, measure.highest), found.errors[:, position]
    return Counted(value, errors, found.is_joint)


def _rarer_cases(fit: Record, who: IntArray) -> FloatArray:
    return np.maximum(verified_cases(fit)[who].min(axis=1), 1)
