"""The M-step: L-BFGS on analytic gradients, in coordinates where the curvature is close to the identity.

A linear function's weights have about the curvature of its intercept times the features' correlation matrix. That
guess costs nothing, serves correlated features and annotators of any size alike, and gives the spreads' update too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.models.base import Expectations
from bayes_annot.models.draws import Parameters
from bayes_annot.models.expertise.noise import Noise
from bayes_annot.models.expertise.objective import Objective, Responsibilities
from bayes_annot.models.expertise.prior import Coefficients, Prior
from bayes_annot.models.parts.hierarchy import LOG_SPREAD_SD

LBFGS = {"maxiter": 12, "maxls": 8, "ftol": 0.0}
ENOUGH = 0.6
"""An M-step ends once its gradient has shrunk to this share. The next E-step would undo any finer work."""
WALL = 20.0
"""ML is free until a linear function's root mean square over the items reaches this, and is stopped there."""
SATURATED = 1e-3
"""With less information than this in all its ratings, a linear function is on its way to infinity."""

type Linear = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True, eq=False)
class ExpertiseSolver:
    prior: Prior
    noise: Noise
    spreads: Parameters | None
    """None for maximum likelihood."""

    @property
    def blocks(self) -> tuple[int, int]:
        return self.prior.n_annotators, self.prior.block

    def begin(self, expected: Expectations) -> FloatArray:
        x = np.zeros(self.prior.size)
        if thresholds := self.prior.thresholds:
            free, usage = self.prior.unpack(x), cast(Responsibilities, expected).design.layout.usage
            free.effects[:, 1:] = thresholds.guess(usage, np.ones(len(usage)))
            free.typical[:] = free.effects.mean(axis=0)
        return self.maximise(x, expected)

    def parameters(self, x: FloatArray) -> Parameters:
        return self.prior.parameters(self.prior.unpack(x), self.spreads)

    def log_prior(self, x: FloatArray) -> float:
        return self._penalty(x)[0]

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Of the log posterior, by Fisher's identity, if `expected` is the E-step at `x`."""
        return self._at(x, expected).gradient + self._penalty(x)[1]

    def with_jacobian(self) -> Self:
        """The priors are stated on the vector itself."""
        return self

    def propose(self, x: FloatArray, expected: Expectations) -> FloatArray:
        return self.maximise(x, expected)

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        from scipy.optimize import minimize  # slow to import

        here, (penalty, pull) = self._at(x, expected), self._penalty(x)
        before, whiten = here.value + penalty, self._whitener(here, here.gradient + pull)
        first = whiten(here.gradient + pull)
        # L-BFGS opens with a step of length one. In units of the gradient's length, that is Newton's step.
        unit = float(np.linalg.norm(first))
        if not 1e-15 * abs(before) < unit**2 < np.inf:
            return x

        def loss(step: FloatArray) -> tuple[float, FloatArray]:
            if not step.any():
                return 0.0, -first / unit
            trial = x + unit * whiten(step)
            there, (penalty, pull) = replace(here, free=self.prior.unpack(trial)), self._penalty(trial)
            return (before - there.value - penalty) / unit**2, -whiten(there.gradient + pull) / unit

        options = LBFGS | {"gtol": ENOUGH * np.abs(first).max() / unit}
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then not taken
            found = minimize(loss, np.zeros_like(x), jac=True, method="L-BFGS-B", options=options)
        return x + unit * whiten(found.x) if found.fun < 0 else x

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        if self.spreads is None:
            return self, 0.0
        free, (effects, intercept) = self.prior.unpack(x), self._at(x, expected).information
        variance = 1 / (effects + self.prior.precision(self.spreads).effects)
        spreads = {
            "spread": self.prior.hierarchy.fitted_spread(free.effects - free.typical, variance, self.spreads["spread"])
        }
        functions = {
            "classifier_spread": (free.classifier, intercept),
            "expertise_spread": (free.expertise, effects[:, 0]),
        }
        spreads |= {
            name: self._fitted_spread(name, self.spreads[name], *functions[name]) for name in self.prior.medians
        }
        change = max(np.abs(np.log(spreads[name] / old)).max() for name, old in self.spreads.items())
        return replace(self, spreads=spreads), float(change)

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        if self.spreads is not None:
            return self.parameters(x)
        free, (effects, intercept) = self.prior.unpack(x), self._at(x, expected).information
        has_ratings = cast(Responsibilities, expected).design.layout.n_ratings > 0
        marks = {
            "unbounded_expertise": self._ran_off(free.effects[:, 0], free.expertise, effects[:, 0]) & has_ratings,
            "unbounded_classifier": self._ran_off(free.intercept, free.classifier, intercept),
        }
        return self.parameters(x) | {name: mark.astype(float) for name, mark in marks.items()}

    def _at(self, x: FloatArray, expected: Expectations) -> Objective:
        """The last one is kept, because EM asks for a step and for the gradient at the same point."""
        point, objective = vars(self).get("_last", (None, None))
        if objective is None or objective.expected is not expected or not np.array_equal(point, x):
            point = x.copy()
            objective = Objective(self.prior, self.noise, cast(Responsibilities, expected), self.prior.unpack(point))
            vars(self)["_last"] = (point, objective)
        return objective

    def _fitted_spread(self, name: str, spread: FloatArray, weights: FloatArray, information: FloatArray) -> FloatArray:
        """The spread's posterior mode, with the weights integrated out of a quadratic likelihood along each axis."""
        from scipy.optimize import minimize_scalar  # slow to import

        (axes, variances), share = self.prior.standard.components, self.prior.standard.share
        curvature, usual = information[:, None] * variances * share**2, np.log(self.prior.medians[name])
        pull = ((curvature + spread**-2.0) * (weights @ axes.T) / share) ** 2

        def loss(log_spread: float) -> float:
            variance = np.exp(2 * log_spread)
            growth = 1 + curvature * variance
            return (np.log(growth) - pull * variance / growth).sum() + ((log_spread - usual) / LOG_SPREAD_SD) ** 2

        return np.exp(minimize_scalar(loss, bounds=(usual - 6, usual + 6), method="bounded", options={"xatol": 1e-4}).x)

    def _penalty(self, x: FloatArray) -> tuple[float, FloatArray]:
        """The log prior, or for ML a wall that is exactly zero inside, with its gradient."""
        free, gradient = self.prior.unpack(x), np.zeros_like(x)
        if self.spreads is not None:
            return self.prior.log_density(free, self.spreads)
        value = 0.0
        for (intercept, weights), (by_intercept, by_weight) in zip(
            _functions(free), _functions(self.prior.unpack(gradient)), strict=True
        ):
            size, correlated = self._size(intercept, weights)
            excess = np.maximum(size - WALL, 0)
            value -= excess @ excess / 2
            push = -excess / np.maximum(size, WALL)
            by_intercept[:], by_weight[:] = push * intercept, push[:, None] * correlated
        return value, gradient

    def _size(self, intercept: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each linear function's root mean square over the items, and its weights times the correlation matrix."""
        correlated = self.prior.standard.correlated(weights) if weights.size else weights
        return np.sqrt(intercept**2 + np.abs((weights * correlated).sum(axis=1))), correlated

    def _ran_off(self, intercept: FloatArray, weights: FloatArray, information: FloatArray) -> BoolArray:
        return (self._size(intercept, weights)[0] > 0.95 * WALL) | (information < SATURATED)

    def _whitener(self, here: Objective, gradient: FloatArray) -> Linear:
        """Multiplies by the inverse root of the guessed curvature."""
        (effects, intercept), slope = here.information, self.prior.unpack(gradient)
        if self.spreads is None:
            # Damping in step with the gradient keeps the step short where the likelihood has gone flat.
            precision = Coefficients(*np.full((5, 1), 1e-6))
            effects, intercept = effects + np.abs(slope.effects) / 4, intercept + np.abs(slope.intercept) / 4
        else:
            precision = self.prior.precision(self.spreads)
        of_effects, of_intercept = (effects + precision.effects) ** -0.5, (intercept + precision.intercept) ** -0.5
        of_typical = (len(effects) * precision.effects + precision.typical) ** -0.5
        of_expertise = self._weight_whitener(effects[:, 0], precision.expertise)
        of_classifier = self._weight_whitener(intercept, precision.classifier)

        def whiten(vector: FloatArray) -> FloatArray:
            v = self.prior.unpack(vector)
            return Coefficients(
                v.effects * of_effects,
                of_expertise(v.expertise) if self.prior.input_dependent else v.expertise,
                v.typical * of_typical,
                v.intercept * of_intercept,
                of_classifier(v.classifier),
            ).packed()

        return whiten

    def _weight_whitener(self, information: FloatArray, precision: FloatArray) -> Linear:
        """Off the principal axes the data say nothing and the mode is zero, so no step goes there."""
        axes, variances = self.prior.standard.components
        factor = (information[:, None] * variances + precision) ** -0.5
        return lambda weights: (weights @ axes.T * factor) @ axes


def _functions(free: Coefficients) -> tuple[tuple[FloatArray, FloatArray], ...]:
    """The intercepts and weights of the annotators' linear functions, and of the classifier's."""
    return (free.effects[:, 0], free.expertise), (free.intercept, free.classifier)
