"""What the M-step maximises: the expected log likelihood, with its gradient and the size of its curvature."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Draws, as_draws
from bayes_annot.models.expertise.design import FeatureDesign
from bayes_annot.models.expertise.likelihood import log_classifier, rated_u
from bayes_annot.models.expertise.noise import Noise, RatingDerivatives
from bayes_annot.models.expertise.prior import Coefficients, Prior
from bayes_annot.models.protocols import Expectations


class Estimate(NamedTuple):
    """This is one value of the parameters, with the linear predictor that it gives each rating."""

    noise: Noise
    draws: Draws  # one draw, in the user's units
    u: FloatArray  # (rating, 1)

    def equals(self, draws: Draws) -> bool:
        """Say whether each of these parameters has exactly the value that it has here."""
        return all(np.array_equal(value, self.draws[name]) for name, value in draws.items())


class Evaluation(NamedTuple):
    """This is the expected log likelihood at one estimate, with its gradient in the user's units."""

    value: float
    by_rating: RatingDerivatives
    outcome_probability: FloatArray  # (row, outcome)
    by_expertise_intercept: FloatArray  # (annotator,)
    by_expertise_weights: FloatArray | None  # (annotator, feature), unless expertise is constant
    by_classifier_intercept: FloatArray  # (outcome,)
    by_classifier_weights: FloatArray  # (outcome, feature)


@dataclass(frozen=True, eq=False)
class Responsibilities(Expectations):
    """With features no counts suffice, so the E-step hands on each item's class probabilities."""

    design: FeatureDesign
    truth: FloatArray
    """These are the probabilities (row, class) of the class that annotators see."""
    redrawn: FloatArray | None = None
    """This is the expected count (row, class) of further draws of the classifier, which gold may be."""
    estimate: Estimate | None = None
    """The E-step was taken here, so the M-step begins here. A start from the vote has no estimate."""

    @cached_property
    def class_counts(self) -> FloatArray:
        """These are the expected counts (row, class) that the classifier is fitted to.

        Items that teach nothing are left out, as they would only hold the classifier where it is.
        """
        counts = self.truth if self.redrawn is None else self.truth + self.redrawn
        return counts * (self.design.weight * self.design.is_observed)[:, None]

    @cached_property
    def item_weight(self) -> FloatArray:
        """This is each row's total of `class_counts`."""
        return self.class_counts @ np.ones(self.truth.shape[1])

    @cached_property
    def rating_weight(self) -> FloatArray:
        """This is how many ratings each stored rating stands for."""
        return self.design.counts.data * self.design.weight.take(self.design.item)

    @cached_property
    def rated_truth(self) -> FloatArray:
        """These are the class probabilities of each rating's item, as (rating, class)."""
        return self.truth.take(self.design.item, axis=0)

    @cached_property
    def at_estimate(self) -> Evaluation:
        """This is the evaluation at the E-step's own estimate, where EM asks for both a step and the gradient."""
        assert self.estimate is not None
        return self.evaluate(self.estimate)

    def evaluate(self, estimate: Estimate) -> Evaluation:
        """Compute the expected log likelihood and its gradient, in one pass over the ratings."""
        design = self.design
        noise, draws, u = estimate
        by_rating = noise.derivatives(u[:, 0], design.annotator, design.level, draws, self.rated_truth)
        slope = self.rating_weight * by_rating.slope

        n_outcomes = draws["classifier_intercept"].shape[-1]
        log_classes = log_classifier(draws, design.features)[:, 0]  # (row, class)
        probability = np.exp(log_classes[:, -n_outcomes:])
        residual = self.class_counts[:, -n_outcomes:].T - probability.T * self.item_weight  # (outcome, row)
        return Evaluation(
            value=float(self.rating_weight @ by_rating.value + np.vdot(self.class_counts, log_classes)),
            by_rating=by_rating,
            outcome_probability=probability,
            by_expertise_intercept=design.sum_by_annotator(slope),
            by_expertise_weights=design.feature_sums(slope) if "expertise_weights" in draws else None,
            by_classifier_intercept=residual.sum(axis=1),
            by_classifier_weights=residual @ design.features,
        )


class Information(NamedTuple):
    """These are the diagonal entries of the complete data's information that the solver needs."""

    effects: FloatArray  # (annotator, effect)
    intercept: FloatArray  # (outcome,), of the classifier


@dataclass(frozen=True, eq=False)
class Objective:
    """This is the expected log likelihood at one point, with its derivatives in the free coefficients."""

    prior: Prior
    expected: Responsibilities
    free: Coefficients
    evaluation: Evaluation

    @classmethod
    def at(cls, free: Coefficients, prior: Prior, noise: Noise, expected: Responsibilities) -> Self:
        """Evaluate the objective at these coefficients, from the E-step's own work if it was taken there."""
        draws = as_draws(prior.parameters(free, None))
        if expected.estimate is not None and expected.estimate.equals(draws):
            return cls(prior, expected, free, expected.at_estimate)
        estimate = Estimate(noise, draws, rated_u(draws, expected.design))
        return cls(prior, expected, free, expected.evaluate(estimate))

    @property
    def value(self) -> float:
        """This is the expected log likelihood."""
        return self.evaluation.value

    def gradient(self) -> FloatArray:
        """Return the gradient in standard units, packed as the solver's vector is."""
        found = self.evaluation
        standard = self.prior.standard
        expertise = self.free.expertise  # it has no columns if expertise is constant
        if found.by_expertise_weights is not None:
            expertise = standard.gradient(found.by_expertise_intercept, found.by_expertise_weights)
        return Coefficients(
            effects=np.column_stack([found.by_expertise_intercept, self._threshold_scores(power=1)]),
            expertise=expertise,
            typical=np.zeros_like(self.free.typical),
            intercept=found.by_classifier_intercept,
            classifier=standard.gradient(found.by_classifier_intercept, found.by_classifier_weights),
        ).packed()

    def information(self) -> Information:
        """Return the information about each annotator's effects, and about each of the classifier's intercepts."""
        expected = self.expected
        skill = expected.design.sum_by_annotator(expected.rating_weight * self.evaluation.by_rating.curvature)
        effects = np.column_stack([skill, self._threshold_scores(power=2)])
        probability = self.evaluation.outcome_probability
        intercept = expected.item_weight @ (probability * (1 - probability))
        return Information(effects, intercept)

    def _threshold_scores(self, power: int) -> FloatArray:
        """Sum the ratings' scores in the thresholds' effects, or their squares, to give (annotator, effect)."""
        design = self.expected.design
        thresholds = self.prior.thresholds
        by_bound = self.evaluation.by_rating.by_bound
        if thresholds is None or by_bound is None:
            return np.empty((self.prior.n_annotators, 0))
        weight = self.expected.rated_truth * self.expected.rating_weight[:, None]  # (rating, class)

        def by_cell(values: FloatArray) -> FloatArray:
            """Take the expectation of values (rating, class), and sum it to (annotator, level, 1)."""
            by_rating = (weight * values) @ np.ones(2)
            sums = np.bincount(design.counts.indices, by_rating, design.counts.shape[1])
            return sums.reshape(-1, thresholds.n_levels, 1)

        jacobian = thresholds.derivative(self.free.effects[:, 1:])  # (annotator, boundary, effect)
        end = np.zeros_like(jacobian[:, :1])
        lower = np.concatenate([end, jacobian], axis=1)  # of the threshold below each level
        upper = np.concatenate([jacobian, end], axis=1)
        below = by_bound[..., 0]
        above = by_bound[..., 1]
        total = by_cell(below**power) * lower**power + by_cell(above**power) * upper**power
        if power == 2:
            total = total + 2 * by_cell(below * above) * lower * upper
        return total.sum(axis=1)
