"""What the M-step maximises: the expected log likelihood, with its gradient and the size of its curvature."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.base import Expectations
from bayes_annot.models.draws import Draws, as_draws
from bayes_annot.models.expertise.design import FeatureDesign
from bayes_annot.models.expertise.likelihood import log_classifier, rated_u
from bayes_annot.models.expertise.noise import Noise, Terms
from bayes_annot.models.expertise.prior import Coefficients, Prior


@dataclass(frozen=True, eq=False)
class Responsibilities(Expectations):
    """With features no counts suffice, so the E-step hands on each item's class probabilities."""

    design: FeatureDesign
    truth: FloatArray  # (row, class)
    """Of the class that annotators see."""
    redrawn: FloatArray | None = None
    """(row, class): the expected count of further draws of the classifier, which gold may be."""

    @cached_property
    def class_counts(self) -> FloatArray:
        """(row, class). Items that teach nothing are left out, as they would only hold the classifier where it is."""
        counts = self.truth if self.redrawn is None else self.truth + self.redrawn
        return counts * (self.design.weight * self.design.is_observed)[:, None]

    @cached_property
    def item_weight(self) -> FloatArray:
        return self.class_counts @ np.ones(self.truth.shape[1])

    @cached_property
    def rating_weight(self) -> FloatArray:
        return self.design.counts.data * self.design.weight.take(self.design.item)

    @cached_property
    def rated_truth(self) -> FloatArray:
        return self.truth.take(self.design.item, axis=0)


@dataclass(frozen=True, eq=False)
class Objective:
    """The expected log likelihood at one point. Each part is computed when first asked for."""

    prior: Prior
    noise: Noise
    expected: Responsibilities
    free: Coefficients

    @cached_property
    def value(self) -> float:
        expected = self.expected
        of_classes = np.vdot(expected.class_counts, self._log_classes)
        return float(expected.rating_weight @ self._terms.value + of_classes)

    @cached_property
    def gradient(self) -> FloatArray:
        expected, design, standard = self.expected, self.expected.design, self.prior.standard
        slope = expected.rating_weight * self._terms.slope
        skill, expertise = design.sum_by_annotator(slope), self.free.expertise
        if self.prior.input_dependent:
            expertise = standard.gradient(skill, design.feature_sums(slope))
        residual = expected.class_counts[:, -self.prior.n_outcomes :].T - self._outcomes.T * expected.item_weight
        intercept = residual.sum(axis=1)
        classifier = standard.gradient(intercept, residual @ design.features)
        effects = np.column_stack([skill, self._of_thresholds(power=1)])
        return Coefficients(effects, expertise, np.zeros_like(self.free.typical), intercept, classifier).packed()

    @cached_property
    def information(self) -> tuple[FloatArray, FloatArray]:
        """Of each annotator's effects (annotator, effect), and of each of the classifier's intercepts (outcome,)."""
        skill = self.expected.design.sum_by_annotator(self.expected.rating_weight * self._terms.curvature)
        intercept = self.expected.item_weight @ (self._outcomes * (1 - self._outcomes))
        return np.column_stack([skill, self._of_thresholds(power=2)]), intercept

    def _of_thresholds(self, power: int) -> FloatArray:
        """(annotator, effect): the sum of the ratings' scores in the thresholds' effects, or of their squares."""
        design, thresholds, by_bound = self.expected.design, self.prior.thresholds, self._terms.by_bound
        if thresholds is None or by_bound is None:
            return np.empty((self.prior.n_annotators, 0))
        weighted = self.expected.rated_truth * self.expected.rating_weight[:, None]

        def by_cell(values: FloatArray) -> FloatArray:
            sums = np.bincount(design.counts.indices, (weighted * values) @ np.ones(2), design.counts.shape[1])
            return sums.reshape(-1, thresholds.n_levels, 1)

        derivative = thresholds.derivative(self.free.effects[:, 1:])
        end = np.zeros_like(derivative[:, :1])
        lower, upper = np.concatenate([end, derivative], axis=1), np.concatenate([derivative, end], axis=1)
        below, above = by_bound[..., 0], by_bound[..., 1]
        total = by_cell(below**power) * lower**power + by_cell(above**power) * upper**power
        return (total if power == 1 else total + 2 * by_cell(below * above) * lower * upper).sum(axis=1)

    @cached_property
    def _draws(self) -> Draws:
        return as_draws(self.prior.parameters(self.free, None))

    @cached_property
    def _terms(self) -> Terms:
        design = self.expected.design
        u = rated_u(self._draws, design)[:, 0]
        return self.noise.terms(u, design.annotator, design.level, self._draws, self.expected.rated_truth)

    @cached_property
    def _log_classes(self) -> FloatArray:
        return log_classifier(self._draws, self.expected.design.features)[:, 0]

    @cached_property
    def _outcomes(self) -> FloatArray:
        return np.exp(self._log_classes[:, -self.prior.n_outcomes :])
