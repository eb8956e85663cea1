"""The M-step of a model made of parts: one safeguarded Newton step for all annotators at once, then the rest."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.base import Expectations
from bayes_annot.models.design import Layout
from bayes_annot.models.draws import Parameters
from bayes_annot.models.mixture import Parts
from bayes_annot.models.parts.known import Imagined
from bayes_annot.numerics.memo import Memo
from bayes_annot.numerics.newton import DAMPING, STEP, Blocks, Information, slopes

LONGEST_STEP = 1.5
FIRST_STEPS = 4
MOST_FORESEEN = 4
NEAR, THIN = 0.15, 0.1
"""The typical effects join the annotators' step once an update moves the spreads by less than the first share, and if
the ratings determine less than the second of some effect. Any sooner, they lead thin data to a worse optimum."""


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
    determined: FloatArray | None = None
    """(effect,): the mean share that an annotator's own ratings determine. Given only for the step `_in_common`."""
    _last: Memo = field(default_factory=Memo, repr=False)
    """The last vector and counts, and their derivatives. The step, the gradient and the spreads all need those."""
    _last_of_items: Memo = field(default_factory=Memo, init=False, repr=False)

    @classmethod
    def of(cls, parts: Parts, layout: Layout, known: Imagined | None) -> Self:
        fits_link = bool(parts.link.coordinates and parts.link.is_fitted_by_em and (layout.has_gold or known))
        return cls(parts, layout.n_annotators, parts.response.hierarchy.median_spread, fits_link, known)

    def flat(self) -> Self:
        parts = self.parts
        return replace(
            self, parts=parts.with_priors_of(parts.states.flat(), parts.response.flat()), spread=None, _last=Memo()
        )

    def with_jacobian(self) -> Self:
        """The solver of the density of the vector itself, which is the one that Laplace's method approximates."""
        return replace(self, parts=self.parts.with_priors_of(self.parts.states.with_jacobian(), self.parts.response))

    @cached_property
    def blocks(self) -> tuple[int, int]:
        return self.n_annotators, len(self.parts.response.hierarchy.kind)

    @cached_property
    def precision(self) -> FloatArray:
        kind = self.parts.response.hierarchy.kind
        return np.zeros(len(kind)) if self.spread is None else self.spread[kind] ** -2

    @cached_property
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
        for _ in range(FIRST_STEPS):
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
            return float(self.parts.response.fit_to(self.split(trial)[0], cells).sum()) + self.log_prior(trial)

        # The tilt is the link's prior made linear, so the step is checked against the prior itself.
        before, trials = objective(x), (x + length * (moved - x) for length in 2.0 ** -np.arange(5))
        return self._improved_rest(next((trial for trial in trials if objective(trial) >= before), x), groups)

    def propose(self, x: FloatArray, expected: Expectations) -> FloatArray:
        cells, groups = expected.counts["cells"], expected.counts["groups"]
        counts = cells + self._imagined(x) if self.known else cells
        step = self._step(x, counts, self._tilt(x))[1]
        if self.determined is not None:
            step += self._in_common(x, counts, step, self.determined)
        moved = self._with_effects(x, self.split(x)[0] + step)
        own = self.split(moved)[2]
        own[:] = self.parts.states.improved(own, groups.sum(axis=0))
        return moved + self._rest_step(moved, groups) if len(self.scored_sd) else moved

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
        own, states = self.split(x)[2], self.parts.states
        cells, groups = expected.counts["cells"], expected.counts["groups"]
        found = self.prior_gradient(x)
        by_effects, _, by_own, _ = self.split(found)
        by_effects += self._linearised(x, cells)[0]
        by_own += states.objective(own, groups.sum(axis=0))[1] - states.objective(own, 0)[1]
        if n := len(self.scored_sd):
            found[-n:] += self._of_items(x, groups)[0]
        return found

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        if self.spread is None:
            return self, 0.0
        cells, response = expected.counts["cells"], self.parts.response
        information = self._linearised(x, cells + self._imagined(x) if self.known else cells)[1]
        hierarchy, spread, start = response.hierarchy, self.spread, self.deviations(x)
        is_held, deviations = [name in response.held for name in hierarchy.kinds], start
        # A spread that the ratings hardly fix creeps. So the effects' answer to it is foreseen, without a pass.
        for attempt in range(MOST_FORESEEN if isinstance(information, Blocks) else 1):
            precision, before = spread[hierarchy.kind] ** -2, spread
            if attempt:
                deviations = start + information.solve(precision, (self.precision - precision) * start)
            variances = information.variances(precision)
            spread = np.where(is_held, spread, hierarchy.fitted_spread(deviations, variances, spread))
            if not attempt:
                first = float(np.abs(np.log(spread / before)).max())
            if (spread / before).min() > 0.99 or (spread / self.spread).min() < 0.6:
                break
        states, change = self.parts.states.with_fitted_spread(self.split(x)[2], expected.counts["groups"].sum(axis=0))
        determined = (1 - precision * variances).mean(axis=0).clip(0)
        is_due = self.determined is not None or (first < NEAR and determined.min() < THIN)
        parts = self.parts.with_priors_of(states, response)
        return replace(self, parts=parts, spread=spread, determined=determined if is_due else None), max(first, change)

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        if self.spread is not None:
            return self.parameters(x)
        cells, parts = expected.counts["cells"], self.parts
        return self.parameters(x) | parts.response.undefined(self.split(x)[0], cells) | parts.states.undefined(cells)

    def _improved_effects(self, x: FloatArray, counts: FloatArray, tilt: FloatArray | float = 0.0) -> FloatArray:
        """The vector after one step of the effects and typical effects. `tilt` is a further linear term."""
        effects, response = self.split(x)[0], self.parts.response
        precision, tilt = self.precision, np.broadcast_to(tilt, effects.shape)
        centre = effects - self.deviations(x)

        def objective(trial: FloatArray, who: IntArray | slice) -> FloatArray:
            fit = response.of(who).fit_to(trial, counts[who] if len(trial) < len(counts) else counts)
            return fit - (trial - centre[who]) ** 2 @ precision / 2 + np.einsum("je,je->j", tilt[who], trial)

        gradient, step = self._step(x, counts, tilt)
        effects, before = effects.copy(), objective(effects, slice(None))
        waiting = np.flatnonzero(np.einsum("je,je->j", gradient, step) > 1e-14 * (1 + np.abs(before)))
        for length in 4.0 ** -np.arange(6):
            if not len(waiting):
                break
            trial = effects[waiting] + length * step[waiting]
            better = objective(trial, waiting) >= before[waiting]
            effects[waiting[better]] = trial[better]
            waiting = waiting[~better]
        return self._with_effects(x, effects)

    def _linearised(self, x: FloatArray, counts: FloatArray) -> tuple[FloatArray, Information]:
        last, effects = self._last[:], self.split(x)[0]
        if not (last and last[1] is counts and np.array_equal(last[0], effects)):
            self._last[:] = last = [effects.copy(), counts, self.parts.response.linearise(effects, counts)]
        return last[2]

    def _step(self, x: FloatArray, counts: FloatArray, tilt: FloatArray | float) -> tuple[FloatArray, FloatArray]:
        """The gradient in the effects, and each annotator's Newton step."""
        gradient, information = self._linearised(x, counts)
        gradient = gradient + tilt - self.precision * self.deviations(x)
        step = information.solve(self.precision + DAMPING, gradient)
        if np.abs(step).max() > LONGEST_STEP:
            step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
        return gradient, step

    def _in_common(self, x: FloatArray, counts: FloatArray, step: FloatArray, determined: FloatArray) -> FloatArray:
        """What each annotator's step gains from Newton's step in the typical effects.

        Annotators who gave few ratings follow the typical effects and hold them in place, so separate steps creep.
        """
        precision, prior = self.precision, self.parts.response.hierarchy
        slope = precision * (self.deviations(x) + step).sum(axis=0) - (self.split(x)[1] - prior.mean) / prior.sd**2
        common = (slope / (precision * determined * len(step) + prior.sd**-2)).clip(-1, 1)
        return self._linearised(x, counts)[1].solve(precision, np.broadcast_to(precision * common, step.shape))

    def _with_effects(self, x: FloatArray, effects: FloatArray) -> FloatArray:
        """The vector with these effects, and the typical values and coefficients that suit them best."""
        typical, precision = self.split(x)[1], self.precision
        if self.spread is not None:
            prior = self.parts.response.hierarchy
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
        key = np.concatenate(self.split(x)[2:]).tobytes() + groups.tobytes()
        if not (last := self._last_of_items[:]) or last[0] != key:
            self._last_of_items[:] = last = [key, self._scored(x, groups)]
        return last[1]

    def _scored(self, x: FloatArray, groups: FloatArray) -> tuple[FloatArray, FloatArray]:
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

        step = self._rest_step(x, groups)
        before, trials = objective(x), (x + step / 2**k for k in range(10))
        return next((trial for trial in trials if objective(trial) >= before), x)

    def _rest_step(self, x: FloatArray, groups: FloatArray) -> FloatArray:
        n, (gradient, information) = len(self.scored_sd), self._of_items(x, groups)
        step = np.linalg.solve(information + np.diag(self.scored_sd**-2), gradient + self._rest_slopes(x)[-n:])
        return np.concatenate([np.zeros(len(x) - n), step / max(np.abs(step).max(), 1)])
