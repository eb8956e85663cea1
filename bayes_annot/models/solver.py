"""The M-step of a model made of parts: one safeguarded Newton step for all annotators at once, then the rest."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.base import Expectations
from bayes_annot.models.design import Layout
from bayes_annot.models.draws import Parameters
from bayes_annot.models.mixture import Parts
from bayes_annot.models.parts.known import Imagined
from bayes_annot.numerics.newton import DAMPING, STEP, slopes

LONGEST_STEP = 1.5


@dataclass(frozen=True, eq=False)
class NewtonSolver:
    """The vector is the annotators' effects, their typical value and its formulas, the states' numbers, and the link's.

    Effects are pooled if `spread` is given. The link is left at its centre unless something speaks of it, and keeps
    its prior even under maximum likelihood.
    """

    parts: Parts
    n_annotators: int
    spread: FloatArray | None
    fits_link: bool
    known: Imagined | None
    _last: list[FloatArray] = field(default_factory=list, init=False, repr=False)
    """The last M-step's vector, counts and gradient. Accelerated EM asks for that gradient next."""

    @classmethod
    def of(cls, parts: Parts, layout: Layout, known: Imagined | None) -> Self:
        fits_link = bool(parts.link.coordinates and parts.link.is_fitted_by_em and (layout.has_gold or known))
        return cls(parts, layout.n_annotators, parts.response.hierarchy.median_spread, fits_link, known)

    def flat(self) -> Self:
        parts = self.parts
        return replace(self, parts=parts.with_priors_of(parts.states.flat(), parts.response.flat()), spread=None)

    def with_jacobian(self) -> Self:
        """The solver of the density of the vector itself, which is the one that Laplace's method approximates."""
        return replace(self, parts=self.parts.with_priors_of(self.parts.states.with_jacobian(), self.parts.response))

    @property
    def blocks(self) -> tuple[int, int]:
        return self.n_annotators, len(self.parts.response.hierarchy.kind)

    @property
    def precision(self) -> FloatArray:
        kind = self.parts.response.hierarchy.kind
        return np.zeros(len(kind)) if self.spread is None else self.spread[kind] ** -2

    @property
    def scored_sd(self) -> FloatArray:
        """The prior sd of the last numbers of the vector, which Fisher scoring fits."""
        return np.r_[self.parts.states.sd, self.parts.link.sd if self.fits_link else []]

    def split(self, x: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """Views of the four parts of vectors along the last axis."""
        n, size = self.blocks
        effects = x[..., : n * size].reshape(*x.shape[:-1], n, size)
        rest = x[..., (n + 1) * size + len(self.parts.predictors.sd) :]
        n_free = self.parts.states.n_free
        return effects, x[..., n * size : (n + 1) * size], rest[..., :n_free], rest[..., n_free:]

    def coefficients(self, x: FloatArray) -> FloatArray:
        """Those of the formulas for skill and leniency, which follow the typical values."""
        n, size = self.blocks
        return x[..., (n + 1) * size :][..., : len(self.parts.predictors.sd)]

    def deviations(self, x: FloatArray) -> FloatArray:
        """(annotator, effect): from what the hierarchy expects of each."""
        effects, typical, _, _ = self.split(x)
        return effects - typical - self.parts.predictors.shift(self.coefficients(x))

    def parameters(self, x: FloatArray) -> Parameters:
        (effects, typical, own, point), link = self.split(x), self.parts.link
        found = self.parts.response.at(effects) | self.parts.states.parameters(own)
        if self.spread is not None:
            spread = np.broadcast_to(self.spread, (*x.shape[:-1], len(self.spread)))
            found |= {"effects": effects, "typical": typical, "spread": spread}
            found |= self.parts.predictors.parameters(self.coefficients(x))
        if not self.fits_link:
            return found | link.parameters(found, np.zeros((*x.shape[:-1], len(link.sd))))
        return found | {"link": (point - link.centre(found)) / link.sd} | link.at(point, found)

    def begin(self, expected: Expectations) -> FloatArray:
        cells, states = expected.counts["cells"], expected.counts["groups"].sum(axis=0)
        effects, own = self.parts.response.guess(cells), np.zeros(self.parts.states.n_free)
        typical = np.r_[effects.mean(axis=0), np.zeros(len(self.parts.predictors.sd))]
        x = np.concatenate([effects.ravel(), typical, self.parts.states.improved(own, states)])
        for _ in range(4):
            x = self._improved_effects(x, cells)
        return np.r_[x, self.parts.link.centre(replace(self, fits_link=False).parameters(x))] if self.fits_link else x

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        cells, groups = expected.counts["cells"], expected.counts["groups"]
        moved = self._improved_effects(x, cells + self._imagined(x) if self.known else cells, self._tilt(x))
        own = self.split(moved)[2]
        own[:] = self.parts.states.improved(own, groups.sum(axis=0))
        if not self.fits_link:
            return self._improved_rest(moved, groups) if len(self.scored_sd) else moved

        def objective(trial: FloatArray) -> float:
            response = self.parts.response
            return float(np.vdot(cells, response.log_table(response.at(self.split(trial)[0])))) + self.log_prior(trial)

        # The tilt is the link's prior made linear, so the step is checked against the prior itself.
        before, trials = objective(x), (x + length * (moved - x) for length in 2.0 ** -np.arange(5))
        return self._improved_rest(next((trial for trial in trials if objective(trial) >= before), x), groups)

    def log_prior(self, x: FloatArray) -> float:
        (_, typical, own, _), prior = self.split(x), self.parts.response.hierarchy
        found = self.parts.states.objective(own, 0)[0] + float(self._coupling(x))
        if self.spread is None:
            return found
        squares = (self.deviations(x) ** 2 @ self.precision).sum() + (((typical - prior.mean) / prior.sd) ** 2).sum()
        squares += ((self.coefficients(x) / self.parts.predictors.sd) ** 2).sum()
        return found - float(squares) / 2

    def prior_gradient(self, x: FloatArray) -> FloatArray:
        (effects, typical, _, _), response = self.split(x), self.parts.response
        pull, prior = self.precision * self.deviations(x), response.hierarchy
        by_effects = self._tilt(x) - pull + (response.linearise(effects, self._imagined(x))[0] if self.known else 0)
        by_typical = pull.sum(axis=0) - (self.spread is not None) * (typical - prior.mean) / prior.sd**2
        by_coefficients = self.parts.predictors.slopes(pull) - self.coefficients(x) / self.parts.predictors.sd**2
        return np.concatenate([by_effects.ravel(), by_typical, by_coefficients, self._rest_slopes(x)])

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        (effects, _, own, _), states, last = self.split(x), self.parts.states, self._last[:]
        cells, groups = expected.counts["cells"], expected.counts["groups"]
        found = self.prior_gradient(x)
        by_effects, _, by_own, _ = self.split(found)
        is_last = last and last[0] is x and last[1] is cells
        by_effects += last[2] if is_last else self.parts.response.linearise(effects, cells)[0]
        by_own += states.objective(own, groups.sum(axis=0))[1] - states.objective(own, 0)[1]
        if n := len(self.scored_sd):
            found[-n:] += self._of_items(x, groups)[0]
        return found

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        if self.spread is None:
            return self, 0.0
        effects, response = self.split(x)[0], self.parts.response
        cells = expected.counts["cells"] + (self._imagined(x) if self.known else 0)
        variance = response.linearise(effects, cells)[1].variances(self.precision)
        spread = response.hierarchy.fitted_spread(self.deviations(x), variance, self.spread)
        spread = np.where([name in response.held for name in response.hierarchy.kinds], self.spread, spread)
        return replace(self, spread=spread), float(np.abs(np.log(spread / self.spread)).max())

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        if self.spread is not None:
            return self.parameters(x)
        cells, parts = expected.counts["cells"], self.parts
        return self.parameters(x) | parts.response.undefined(self.split(x)[0], cells) | parts.states.undefined(cells)

    def _improved_effects(self, x: FloatArray, counts: FloatArray, tilt: FloatArray | float = 0.0) -> FloatArray:
        """The vector after one step of the effects and typical effects. `tilt` is a further linear term."""
        (effects, typical, _, _), response = self.split(x), self.parts.response
        precision, tilt = self.precision, np.broadcast_to(tilt, effects.shape)
        centre = effects - self.deviations(x)

        def objective(trial: FloatArray, who: IntArray | slice) -> FloatArray:
            fit = np.einsum("jsk,jsk->j", counts[who], response.log_table(response.of(who).at(trial)))
            return fit - (trial - centre[who]) ** 2 @ precision / 2 + np.einsum("je,je->j", tilt[who], trial)

        gradient, information = response.linearise(effects, counts)
        self._last[:] = x, counts, gradient
        gradient = gradient + tilt - precision * (effects - centre)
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
            prior = response.hierarchy
            weight = len(effects) * precision + prior.sd**-2
            typical = (precision * effects.sum(axis=0) + prior.mean / prior.sd**2) / weight
            typical = np.r_[typical, self.parts.predictors.fitted(effects, precision)]
        return np.concatenate([effects.ravel(), typical, x[effects.size + len(typical) :]])

    def _coupling(self, x: FloatArray) -> FloatArray:
        """(...): the part of the log prior that ties the parts together: the link's prior, and what is known."""
        found = np.zeros(x.shape[:-1])
        if self.fits_link:
            found -= (self.parameters(x)["link"] ** 2).sum(axis=-1) / 2
        return found + self.known.log_likelihood(self.parts.by_class(self.parameters(x))) if self.known else found

    def _rest_slopes(self, x: FloatArray) -> FloatArray:
        """Of the log prior, in the states' numbers and the link's coordinates."""
        _, _, own, point = self.split(x)
        found = np.r_[self.parts.states.objective(own, 0)[1], np.zeros(len(point))]
        if not self.fits_link:
            return found
        nudges = STEP * np.eye(len(found), len(x), len(x) - len(found))
        return found + np.subtract(*self._coupling(x + np.stack([nudges, -nudges]))) / (2 * STEP)

    def _tilt(self, x: FloatArray) -> FloatArray | float:
        """(annotator, effect): the gradient of the link's prior, through its centre, by a few cheap differences."""
        if not self.fits_link:
            return 0.0
        (effects, _, own, point), link = self.split(x), self.parts.link

        def terms(trial: FloatArray) -> FloatArray:
            return link.terms(self.parts.response.at(trial) | self.parts.states.parameters(own))

        sums, nudges = terms(effects).sum(axis=0), STEP * np.eye(effects.shape[1])[:, None, :]
        by_sum = (point - link.centre_at(sums)) / link.sd**2 @ slopes(link.centre_at, sums)
        return ((terms(effects + nudges) - terms(effects - nudges)) / (2 * STEP) @ by_sum).T

    def _imagined(self, x: FloatArray) -> FloatArray:
        """(annotator, state, level): the expected counts of the earlier studies of known annotators."""
        assert self.known
        parameters, response = self.parameters(x), self.parts.response
        joint = response.within(np.exp(self.parts.log_joint(parameters)))
        return self.known.expected(joint, np.exp(response.log_table(parameters)))

    def _item_priors(self, x: FloatArray, scored: FloatArray) -> FloatArray:
        """(..., group, state): the kernel's log prior, with these as the last numbers of the vector."""
        fixed = np.concatenate(self.split(x)[2:])[: -scored.shape[-1]]
        rest = np.concatenate([np.broadcast_to(fixed, (*scored.shape[:-1], len(fixed))), scored], axis=-1)
        own, point = np.split(rest, [self.parts.states.n_free], axis=-1)
        found = self.parts.states.parameters(own)
        if not self.fits_link:
            return self.parts.states.log_weights(found)[..., None, :]
        found |= self.parts.link.at(point, found)
        plain = np.broadcast_to(self.parts.states.log_weights(found), (*own.shape[:-1], self.parts.states.size))
        return np.concatenate([plain[..., None, :], self.parts.log_joint(found)], axis=-2)

    def _of_items(self, x: FloatArray, groups: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The gradient and information of the items' states and gold (group, state) in the scored numbers."""
        n = len(self.scored_sd)
        logs = self._item_priors(x, x[-n:] + STEP * np.vstack([np.zeros(n), np.eye(n), -np.eye(n)]))
        score, groups = ((logs[1 : n + 1] - logs[n + 1 :]) / (2 * STEP)).reshape(n, -1), groups[: logs.shape[1]]
        totals = np.r_[
            groups[0].sum(), np.full(len(groups) - 1, groups[1:].sum() + (self.known.counts.sum() if self.known else 0))
        ]
        return score @ groups.ravel(), (score * (totals[:, None] * np.exp(logs[0])).ravel()) @ score.T

    def _improved_rest(self, x: FloatArray, groups: FloatArray) -> FloatArray:
        n = len(self.scored_sd)

        def objective(trial: FloatArray) -> float:
            logs = self._item_priors(x, trial[-n:])
            own = self.parts.states.objective(self.split(trial)[2], 0)[0]
            return float(np.vdot(groups[: len(logs)], logs) + own + self._coupling(trial))

        gradient, information = self._of_items(x, groups)
        step = np.linalg.solve(information + np.diag(self.scored_sd**-2), gradient + self._rest_slopes(x)[-n:])
        step = np.r_[np.zeros(len(x) - n), step / max(np.abs(step).max(), 1)]
        before, trials = objective(x), (x + step / 2**k for k in range(10))
        return next((trial for trial in trials if objective(trial) >= before), x)
