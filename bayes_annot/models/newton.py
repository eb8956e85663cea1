"""The M-step of models with annotator effects: one safeguarded Newton step for all annotators at once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy.special import log_softmax, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.base import Expectations, Parameters
from bayes_annot.models.counting import lacks_a_class
from bayes_annot.models.priors import Hierarchy

DAMPING = 1e-7
"""Keeps the Newton system solvable without a prior. It shortens steps and does not move the optimum."""
LONGEST_STEP = 1.5


class Information(Protocol):
    """Each annotator's Fisher information, to which a prior's precision (effect,) is added."""

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray: ...

    def variances(self, precision: FloatArray) -> FloatArray: ...


class Response(Protocol):
    """How effects (..., annotator, effect) become the probabilities of levels. Counts are (annotator, state, level)."""

    @property
    def hierarchy(self) -> Hierarchy: ...

    def parameters(self, effects: FloatArray) -> Parameters: ...

    def log_table(self, effects: FloatArray) -> FloatArray: ...

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Information]:
        """The gradient of Σ counts × log_table, and its curvature."""

    def guess(self, counts: FloatArray) -> FloatArray: ...

    def undefined(self, effects: FloatArray, counts: FloatArray) -> Parameters:
        """Marks on the annotators whose ML estimate does not exist."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """Information as one dense matrix an annotator. Given as a function, it costs nothing until it is needed."""

    given: FloatArray | Callable[[], FloatArray]

    @cached_property
    def matrix(self) -> FloatArray:
        """(annotator, effect, effect)"""
        return self.given() if callable(self.given) else self.given

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray:
        # Damping in step with the gradient keeps one flat direction, as where an ML estimate runs off to infinity,
        # from swamping the others. It vanishes at the optimum.
        damping = np.linalg.norm(gradient, axis=1)[:, None, None] * np.eye(len(precision)) / 4
        return np.linalg.solve(self.matrix + np.diag(precision) + damping, gradient[..., None])[..., 0]

    def variances(self, precision: FloatArray) -> FloatArray:
        return np.linalg.inv(self.matrix + np.diag(precision)).diagonal(axis1=1, axis2=2)


def fisher(score: FloatArray, probability: FloatArray, counts: FloatArray) -> tuple[FloatArray, Blocks]:
    """Gradient and information from `score` (annotator, state, level, effect), the derivative of the log table."""
    score = score.reshape(len(score), -1, score.shape[-1])
    expected = (counts.sum(axis=-1, keepdims=True) * probability).reshape(len(score), -1, 1)
    gradient = (counts.reshape(len(score), 1, -1) @ score)[:, 0]
    return gradient, Blocks(lambda: score.transpose(0, 2, 1) @ (expected * score))


@dataclass(frozen=True, eq=False)
class EffectSolver:
    """Fits annotators' effects, pooled if `spread` is given. The vector is the effects, then their typical value.

    Each model adds the few parameters that belong to no annotator, at the end of the vector.
    """

    response: Response
    n_annotators: int
    spread: FloatArray | None
    _last: list[FloatArray] = field(default_factory=list, init=False, repr=False)
    """The last M-step's vector, counts and gradient. Accelerated EM asks for that gradient next."""

    @property
    def blocks(self) -> tuple[int, int]:
        """The vector opens with this many blocks of this size, which interact only through the items."""
        return self.n_annotators, len(self.response.hierarchy.kind)

    def split(self, x: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Effects, typical effects and the rest, from vectors along the last axis."""
        n, size = self.blocks
        effects = x[..., : n * size].reshape(*x.shape[:-1], n, size)
        return effects, x[..., n * size : (n + 1) * size], x[..., (n + 1) * size :]

    def effect_parameters(self, x: FloatArray) -> Parameters:
        effects, typical, _ = self.split(x)
        if self.spread is None:
            return self.response.parameters(effects)
        spread = np.broadcast_to(self.spread, (*x.shape[:-1], len(self.spread)))
        return self.response.parameters(effects) | {"effects": effects, "typical": typical, "spread": spread}

    def first_effects(self, counts: FloatArray) -> FloatArray:
        effects = self.response.guess(counts)
        x = np.concatenate([effects.ravel(), effects.mean(axis=0)])
        for _ in range(4):
            x = self.improved_effects(x, counts)
        return x

    def improved_effects(self, x: FloatArray, counts: FloatArray, tilt: FloatArray | float = 0.0) -> FloatArray:
        """Effects and typical effects after one step. `tilt` is a further linear term in the objective."""
        effects, typical, _ = self.split(x)
        precision, tilt = self.precision, np.broadcast_to(tilt, effects.shape)

        def objective(trial: FloatArray, who: IntArray | slice) -> FloatArray:
            fit = np.einsum("jsk,jsk->j", counts[who], self.response.log_table(trial))
            return fit - (trial - typical) ** 2 @ precision / 2 + np.einsum("je,je->j", tilt[who], trial)

        gradient, information = self.response.linearise(effects, counts)
        self._last[:] = x, counts, gradient
        gradient = gradient + tilt - precision * (effects - typical)
        step = information.solve(precision + DAMPING, gradient)
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
        effects, before = effects.copy(), objective(effects, slice(None))
        waiting = np.flatnonzero(np.einsum("je,je->j", gradient, step) > 1e-14 * (1 + np.abs(before)))
        for length in 4.0 ** -np.arange(6):
            if not len(waiting):
                break
            trial = effects[waiting] + length * step[waiting]
            better = objective(trial, waiting) >= before[waiting]
            effects[waiting[better]] = trial[better]
            waiting = waiting[~better]
        if self.spread is not None:
            prior = self.response.hierarchy
            weight = len(effects) * precision + prior.sd**-2
            typical = (precision * effects.sum(axis=0) + prior.mean / prior.sd**2) / weight
        return np.concatenate([effects.ravel(), typical])

    @property
    def precision(self) -> FloatArray:
        kind = self.response.hierarchy.kind
        return np.zeros(len(kind)) if self.spread is None else self.spread[kind] ** -2

    def effect_log_prior(self, x: FloatArray) -> float:
        if self.spread is None:
            return 0.0
        (effects, typical, _), prior = self.split(x), self.response.hierarchy
        squares = ((effects - typical) ** 2 @ self.precision).sum() + (((typical - prior.mean) / prior.sd) ** 2).sum()
        return -float(squares) / 2

    def effect_prior_gradient(self, x: FloatArray) -> FloatArray:
        (effects, typical, _), prior = self.split(x), self.response.hierarchy
        pull = self.precision * (effects - typical)
        return np.concatenate([-pull.ravel(), pull.sum(axis=0) - (typical - prior.mean) / prior.sd**2])

    def effect_gradient(self, x: FloatArray, counts: FloatArray) -> FloatArray:
        """Of Σ counts × log_table, in the effects and the typical effects."""
        last = self._last[:]
        known = last and last[0] is x and last[1] is counts
        own = last[2] if known else self.response.linearise(self.split(x)[0], counts)[0]
        return np.concatenate([own.ravel(), np.zeros(own.shape[1])])

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        if self.spread is None:
            return self, 0.0
        effects, typical, _ = self.split(x)
        variance = self.response.linearise(effects, expected.counts["cells"])[1].variances(self.precision)
        spread = self.response.hierarchy.fitted_spread(effects - typical, variance, self.spread)
        return replace(self, spread=spread), float(np.abs(np.log(spread / self.spread)).max())


@dataclass(frozen=True, eq=False)
class ClassSolver(EffectSolver):
    """Effects, followed by the log odds of each class against the first."""

    concentration: FloatArray
    """Of the class shares' Dirichlet prior: all ones for ML."""
    scalar_prevalence: bool = True

    def begin(self, expected: Expectations) -> FloatArray:
        return np.concatenate([self.first_effects(expected.counts["cells"]), self._log_odds(expected)])

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        return np.concatenate([self.improved_effects(x, expected.counts["cells"]), self._log_odds(expected)])

    def parameters(self, x: FloatArray) -> Parameters:
        shares = softmax(self._logits(x), axis=-1)
        return self.effect_parameters(x) | {"prevalence": shares[..., 1] if self.scalar_prevalence else shares}

    def log_prior(self, x: FloatArray) -> float:
        return self.effect_log_prior(x) + float((self.concentration - 1) @ log_softmax(self._logits(x)))

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Of the log posterior, by Fisher's identity: `expected` must be the E-step at `x`."""
        of_shares = self._share_gradient(x, expected.counts["classes"])
        return self.prior_gradient(x) + np.concatenate([self.effect_gradient(x, expected.counts["cells"]), of_shares])

    def prior_gradient(self, x: FloatArray) -> FloatArray:
        return np.concatenate([self.effect_prior_gradient(x), self._share_gradient(x, self.concentration - 1)])

    def with_jacobian(self) -> Self:
        """The solver of the density of the vector itself, which is the one that Laplace's method approximates."""
        return replace(self, concentration=self.concentration + 1)

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        if self.spread is not None:
            return self.parameters(x)
        counts = expected.counts["cells"]
        marks = self.response.undefined(self.split(x)[0], counts) | {"lacks_class": lacks_a_class(counts)}
        return self.parameters(x) | marks

    def _share_gradient(self, x: FloatArray, counts: FloatArray) -> FloatArray:
        return (counts - counts.sum() * softmax(self._logits(x)))[1:]

    def _logits(self, x: FloatArray) -> FloatArray:
        odds = self.split(x)[2]
        return np.concatenate([np.zeros_like(odds[..., :1]), odds], axis=-1)

    def _log_odds(self, expected: Expectations) -> FloatArray:
        log_counts = np.log(np.maximum(expected.counts["classes"] + (self.concentration - 1), 1e-12))
        return log_counts[1:] - log_counts[0]
