"""The M-step: L-BFGS on analytic gradients, in coordinates where the curvature is close to the identity.

A linear function's weights have about the curvature of its intercept times the features' correlation matrix. That
guess costs nothing, serves correlated features and annotators of any size alike, and gives the spreads' update too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.expertise.noise import Noise
from bayes_annot.models.expertise.objective import Information, Objective, Responsibilities
from bayes_annot.models.expertise.prior import Coefficients, Prior
from bayes_annot.models.protocols import Expectations

LBFGS = {"maxiter": 12, "maxls": 8, "ftol": 0.0}
"""These options keep each M-step's run of L-BFGS short."""
GRADIENT_REDUCTION = 0.6
"""An M-step ends once its gradient has shrunk to this share. The next E-step would undo any finer work."""
WALL = 20.0
"""ML is free until a linear function's root mean square over the items reaches this, and is stopped there."""
SATURATED = 1e-3
"""With less information than this in all its ratings, a linear function is on its way to infinity."""

type LinearMap = Callable[[FloatArray], FloatArray]
"""This is a matrix, given as the function that multiplies by it."""


@dataclass(frozen=True, eq=False)
class ExpertiseSolver:
    """The solver takes the M-steps of the expertise model, on the vector that `Prior` packs."""

    prior: Prior
    noise: Noise
    spreads: Parameters | None
    """These are the prior's current spreads, or None for maximum likelihood."""

    @property
    def blocks(self) -> tuple[int, int]:
        """The vector opens with this many blocks, one for each annotator, of this size."""
        return self.prior.n_annotators, self.prior.block

    def begin(self, expected: Expectations) -> FloatArray:
        """Take the first M-step, from zero weights and from thresholds that match each annotator's use of levels."""
        x = np.zeros(self.prior.size)
        thresholds = self.prior.thresholds
        if thresholds:
            free = self.prior.unpack(x)
            usage = cast(Responsibilities, expected).design.layout.usage
            free.effects[:, 1:] = thresholds.guess(usage, np.ones(len(usage)))
            free.typical[:] = free.effects.mean(axis=0)
        return self.maximise(x, expected)

    def parameters(self, x: FloatArray) -> Parameters:
        """Return the parameters, by name, that the vector stands for."""
        return self.prior.parameters(self.prior.unpack(x), self.spreads)

    def log_prior(self, x: FloatArray) -> float:
        """Return the log prior density up to a constant or, for ML, the penalty beyond the wall."""
        return self._penalty(x)[0]

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Return the log posterior's gradient, by Fisher's identity, if `expected` is the E-step at `x`."""
        _, penalty_gradient = self._penalty(x)
        return self._at(x, expected).gradient() + penalty_gradient

    def ascent(self, x: FloatArray, expected: Expectations) -> tuple[FloatArray, FloatArray]:
        """Return the gradient, and the vector after an M-step."""
        return self.gradient(x, expected), self.maximise(x, expected)

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Return a vector with a higher expected log posterior, or `x` if none is found."""
        from scipy.optimize import minimize  # slow to import

        here = self._at(x, expected)
        penalty, penalty_gradient = self._penalty(x)
        start_value = here.value + penalty
        gradient = here.gradient() + penalty_gradient
        precondition = self._preconditioner(here.information(), gradient)
        start_gradient = precondition(gradient)
        # L-BFGS opens with a step of length one. In units of the gradient's length, that is Newton's step.
        unit = float(np.linalg.norm(start_gradient))
        if not 1e-15 * abs(start_value) < unit**2 < np.inf:
            return x

        def loss(step: FloatArray) -> tuple[float, FloatArray]:
            if not step.any():
                return 0.0, -start_gradient / unit
            trial = x + unit * precondition(step)
            there = self._at(trial, expected)
            penalty, penalty_gradient = self._penalty(trial)
            fall = start_value - there.value - penalty
            return fall / unit**2, -precondition(there.gradient() + penalty_gradient) / unit

        options = LBFGS | {"gtol": GRADIENT_REDUCTION * np.abs(start_gradient).max() / unit}
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then not taken
            found = minimize(loss, np.zeros_like(x), jac=True, method="L-BFGS-B", options=options)
        return x + unit * precondition(found.x) if found.fun < 0 else x

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        """Update the spreads by empirical Bayes. Return the new solver, and the largest change in a log spread."""
        if self.spreads is None:
            return self, 0.0
        free = self.prior.unpack(x)
        information = self._at(x, expected).information()
        deviation = free.effects - free.typical
        variance = 1 / (information.effects + self.prior.precision(self.spreads).effects)
        spreads = {"spread": self.prior.hierarchy.fitted_spread(deviation, variance, self.spreads["spread"])}
        weights = {"classifier_spread": free.classifier, "expertise_spread": free.expertise}
        of_intercepts = {"classifier_spread": information.intercept, "expertise_spread": information.effects[:, 0]}
        for name in self.prior.medians:
            spreads[name] = self._fitted_spread(name, self.spreads[name], weights[name], of_intercepts[name])
        change = max(np.abs(np.log(spreads[name] / old)).max() for name, old in self.spreads.items())
        return replace(self, spreads=spreads), float(change)

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        """Return the final parameters. For ML they mark each linear function that has no finite estimate."""
        if self.spreads is not None:
            return self.parameters(x)
        free = self.prior.unpack(x)
        information = self._at(x, expected).information()
        has_ratings = cast(Responsibilities, expected).design.layout.n_ratings > 0
        expertise = self._is_unbounded(free.effects[:, 0], free.expertise, information.effects[:, 0]) & has_ratings
        classifier = self._is_unbounded(free.intercept, free.classifier, information.intercept)
        marks = {"unbounded_expertise": expertise.astype(float), "unbounded_classifier": classifier.astype(float)}
        return self.parameters(x) | marks

    def _at(self, x: FloatArray, expected: Expectations) -> Objective:
        """Evaluate the expected log likelihood at this vector."""
        return Objective.at(self.prior.unpack(x), self.prior, self.noise, cast(Responsibilities, expected))

    def _fitted_spread(self, name: str, spread: FloatArray, weights: FloatArray, information: FloatArray) -> FloatArray:
        """Find the spread's posterior mode, with the weights integrated out of a likelihood that is quadratic."""
        from scipy.optimize import minimize_scalar  # slow to import

        axes, variances = self.prior.standard.components
        share = self.prior.standard.share
        log_median = np.log(self.prior.medians[name])
        # Both are (linear function, principal axis). The score is the likelihood's slope where the weight is zero.
        curvature = information[:, None] * variances * share**2
        squared_score = ((curvature + spread**-2.0) * (weights @ axes.T) / share) ** 2

        def deviance(log_spread: float) -> float:
            variance = np.exp(2 * log_spread)
            precision_ratio = 1 + curvature * variance  # the posterior's over the prior's
            of_likelihood = (np.log(precision_ratio) - squared_score * variance / precision_ratio).sum()
            return of_likelihood + ((log_spread - log_median) / self.prior.spread_sd) ** 2

        bounds = (log_median - 6, log_median + 6)
        found = minimize_scalar(deviance, bounds=bounds, method="bounded", options={"xatol": 1e-4})
        return np.exp(found.x)

    def _penalty(self, x: FloatArray) -> tuple[float, FloatArray]:
        """Return the log prior, or for ML a wall that is exactly zero inside, with its gradient."""
        free = self.prior.unpack(x)
        if self.spreads is not None:
            return self.prior.log_density(free, self.spreads)
        value = 0.0
        gradient = np.zeros_like(x)
        views = _linear_functions(self.prior.unpack(gradient))
        for (intercept, weights), (by_intercept, by_weight) in zip(_linear_functions(free), views, strict=True):
            size, correlated = self._root_mean_square(intercept, weights)
            excess = np.maximum(size - WALL, 0)
            value -= excess @ excess / 2
            factor = -excess / np.maximum(size, WALL)
            by_intercept[:] = factor * intercept
            by_weight[:] = factor[:, None] * correlated
        return value, gradient

    def _root_mean_square(self, intercept: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each linear function's root mean square over the items, and its weights times the correlations."""
        correlated = self.prior.standard.correlated(weights) if weights.size else weights
        variance = np.abs((weights * correlated).sum(axis=1))
        return np.sqrt(intercept**2 + variance), correlated

    def _is_unbounded(self, intercept: FloatArray, weights: FloatArray, information: FloatArray) -> BoolArray:
        """Mark the linear functions that have reached the wall, or are on their way to it."""
        size, _ = self._root_mean_square(intercept, weights)
        return (size > 0.95 * WALL) | (information < SATURATED)

    def _preconditioner(self, information: Information, gradient: FloatArray) -> LinearMap:
        """Return the map that multiplies by the inverse root of the guessed curvature."""
        effects, intercept = information
        if self.spreads is None:
            precision = Coefficients(*np.full((5, 1), 1e-6))
            # Damping in step with the gradient keeps the step short where the likelihood has gone flat.
            slope = self.prior.unpack(gradient)
            effects = effects + np.abs(slope.effects) / 4
            intercept = intercept + np.abs(slope.intercept) / 4
        else:
            precision = self.prior.precision(self.spreads)
        of_effects = (effects + precision.effects) ** -0.5
        of_intercept = (intercept + precision.intercept) ** -0.5
        of_typical = (len(effects) * precision.effects + precision.typical) ** -0.5
        of_expertise = self._weight_preconditioner(effects[:, 0], precision.expertise)
        of_classifier = self._weight_preconditioner(intercept, precision.classifier)

        def precondition(vector: FloatArray) -> FloatArray:
            parts = self.prior.unpack(vector)
            return Coefficients(
                effects=parts.effects * of_effects,
                expertise=of_expertise(parts.expertise) if self.prior.input_dependent else parts.expertise,
                typical=parts.typical * of_typical,
                intercept=parts.intercept * of_intercept,
                classifier=of_classifier(parts.classifier),
            ).packed()

        return precondition

    def _weight_preconditioner(self, information: FloatArray, precision: FloatArray) -> LinearMap:
        """Return the same map for the weights of some linear functions.

        Off the principal axes the data say nothing and the mode is zero, so no step goes there.
        """
        axes, variances = self.prior.standard.components
        factor = (information[:, None] * variances + precision) ** -0.5
        return lambda weights: (weights @ axes.T * factor) @ axes


def _linear_functions(free: Coefficients) -> tuple[tuple[FloatArray, FloatArray], ...]:
    """Return the intercepts and weights of the annotators' linear functions, and of the classifier's."""
    return (free.effects[:, 0], free.expertise), (free.intercept, free.classifier)
