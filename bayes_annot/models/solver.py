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
from bayes_annot.numerics.newton import DAMPING, STEP, Blocks, scoring, slopes

LONGEST_STEP = 1.5


@dataclass(frozen=True, eq=False)
class NewtonSolver:
    """The vector is the annotators' effects, their typical value, the states' numbers, and the link's coordinates.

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
        fits_link = bool(parts.link.coordinates and (layout.has_gold or known))
        return cls(parts, layout.n_annotators, parts.response.hierarchy.median_spread, fits_link, known)

    def flat(self) -> Self:
        parts = self.parts
        return replace(self, parts=Parts(parts.states.flat(), parts.response.flat(), parts.link), spread=None)

    def with_jacobian(self) -> Self:
        """The solver of the density of the vector itself, which is the one that Laplace's method approximates."""
        return replace(self, parts=Parts(self.parts.states.with_jacobian(), self.parts.response, self.parts.link))

    @property
    def blocks(self) -> tuple[int, int]:
        return self.n_annotators, len(self.parts.response.hierarchy.kind)

    @property
    def precision(self) -> FloatArray:
        kind = self.parts.response.hierarchy.kind
        return np.zeros(len(kind)) if self.spread is None else self.spread[kind] ** -2

    def split(self, x: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """Views of the four parts of vectors along the last axis."""
        n, size = self.blocks
        effects, rest = x[..., : n * size].reshape(*x.shape[:-1], n, size), x[..., (n + 1) * size :]
        n_free = self.parts.states.n_free
        return effects, x[..., n * size : (n + 1) * size], rest[..., :n_free], rest[..., n_free:]

    def parameters(self, x: FloatArray) -> Parameters:
        (effects, typical, own, point), link = self.split(x), self.parts.link
        found = self.parts.response.at(effects) | self.parts.states.parameters(own)
        if self.spread is not None:
            spread = np.broadcast_to(self.spread, (*x.shape[:-1], len(self.spread)))
            found |= {"effects": effects, "typical": typical, "spread": spread}
        centre = link.centre(found)
        return found | link.parameters(centre, (point - centre) / link.sd if self.fits_link else np.zeros_like(centre))

    def begin(self, expected: Expectations) -> FloatArray:
        cells, states = expected.counts["cells"], expected.counts["groups"].sum(axis=0)
        effects = self.parts.response.guess(cells)
        x = np.concatenate([effects.ravel(), effects.mean(axis=0), self.parts.states.improved(states)])
        for _ in range(4):
            x = self._improved_effects(x, cells)
        return np.r_[x, self.parts.link.centre(replace(self, fits_link=False).parameters(x))] if self.fits_link else x

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        cells, groups = expected.counts["cells"], expected.counts["groups"]
        moved = self._improved_effects(x, cells + self._imagined(x) if self.known else cells, self._tilt(x))
        self.split(moved)[2][:] = self.parts.states.improved(groups.sum(axis=0))
        if not self.fits_link:
            return moved

        def objective(trial: FloatArray) -> float:
            response = self.parts.response
            return float(np.vdot(cells, response.log_table(response.at(self.split(trial)[0])))) + self.log_prior(trial)

        # The tilt is the link's prior made linear, so the step is checked against the prior itself.
        before, trials = objective(x), (x + length * (moved - x) for length in 2.0 ** -np.arange(5))
        return self._improved_link(next((trial for trial in trials if objective(trial) >= before), x), groups[1:])

    def log_prior(self, x: FloatArray) -> float:
        (effects, typical, own, _), prior = self.split(x), self.parts.response.hierarchy
        found = self.parts.states.objective(own, 0)[0] + float(self._coupling(x))
        if self.spread is None:
            return found
        squares = ((effects - typical) ** 2 @ self.precision).sum() + (((typical - prior.mean) / prior.sd) ** 2).sum()
        return found - float(squares) / 2

    def prior_gradient(self, x: FloatArray) -> FloatArray:
        (effects, typical, own, point), response = self.split(x), self.parts.response
        pull, prior = self.precision * (effects - typical), response.hierarchy
        by_effects = self._tilt(x) - pull + (response.linearise(effects, self._imagined(x))[0] if self.known else 0)
        by_typical = pull.sum(axis=0) - (self.spread is not None) * (typical - prior.mean) / prior.sd**2
        by_rest = np.r_[self.parts.states.objective(own, 0)[1], np.zeros(len(point))]
        return np.concatenate([by_effects.ravel(), by_typical, by_rest + self._coupling_slopes(x, len(by_rest))])

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        (effects, _, own, point), states, last = self.split(x), self.parts.states, self._last[:]
        cells, groups = expected.counts["cells"], expected.counts["groups"]
        found = self.prior_gradient(x)
        by_effects, _, by_own, by_point = self.split(found)
        is_last = last and last[0] is x and last[1] is cells
        by_effects += last[2] if is_last else self.parts.response.linearise(effects, cells)[0]
        by_own += states.objective(own, groups.sum(axis=0))[1] - states.objective(own, 0)[1]
        by_point += self._of_gold(point, groups[1:])[0][0] if self.fits_link else 0
        return found

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        if self.spread is None:
            return self, 0.0
        (effects, typical, _, _), response = self.split(x), self.parts.response
        cells = expected.counts["cells"] + (self._imagined(x) if self.known else 0)
        variance = response.linearise(effects, cells)[1].variances(self.precision)
        spread = response.hierarchy.fitted_spread(effects - typical, variance, self.spread)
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

        def objective(trial: FloatArray, who: IntArray | slice) -> FloatArray:
            fit = np.einsum("jsk,jsk->j", counts[who], response.log_table(response.of(who).at(trial)))
            return fit - (trial - typical) ** 2 @ precision / 2 + np.einsum("je,je->j", tilt[who], trial)

        gradient, information = response.linearise(effects, counts)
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
            prior = response.hierarchy
            weight = len(effects) * precision + prior.sd**-2
            typical = (precision * effects.sum(axis=0) + prior.mean / prior.sd**2) / weight
        return np.concatenate([effects.ravel(), typical, x[effects.size + len(typical) :]])

    def _coupling(self, x: FloatArray) -> FloatArray:
        """(...): the part of the log prior that ties the parts together: the link's prior, and what is known."""
        found = np.zeros(x.shape[:-1])
        if self.fits_link:
            found -= (self.parameters(x)["link"] ** 2).sum(axis=-1) / 2
        return found + self.known.log_likelihood(self.parts.by_class(self.parameters(x))) if self.known else found

    def _coupling_slopes(self, x: FloatArray, n: int) -> FloatArray | float:
        """In the last `n` numbers of the vector."""
        if not self.fits_link:
            return 0.0
        nudges = STEP * np.eye(n, len(x), len(x) - n)
        return np.subtract(*self._coupling(x + np.stack([nudges, -nudges]))) / (2 * STEP)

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

    def _of_gold(self, point: FloatArray, gold: FloatArray) -> tuple[FloatArray, Blocks]:
        """The gradient and information of gold (class, state) in the link's coordinates."""
        link = self.parts.link
        return scoring(lambda trial: link.log_table(link.at(trial)).swapaxes(-1, -2), point[None], gold.T[None])

    def _improved_link(self, x: FloatArray, gold: FloatArray) -> FloatArray:
        link, point = self.parts.link, self.split(x)[3]

        def objective(trial: FloatArray) -> float:
            return float(np.vdot(gold, link.log_table(link.at(self.split(trial)[3]))) + self._coupling(trial))

        gradient, information = self._of_gold(point, gold)
        matrix = information.matrix[0] + np.diag(link.sd**-2)
        if self.known:
            joint = self.known.counts.sum() * np.exp(self.parts.log_joint(self.parameters(x)))
            matrix += self._of_gold(point, joint)[1].matrix[0]
        step = np.linalg.solve(matrix, gradient[0] + self._coupling_slopes(x, len(point)))
        step = np.r_[np.zeros(len(x) - len(point)), step / max(np.abs(step).max(), 1)]
        before, trials = objective(x), (x + step / 2**k for k in range(10))
        return next((trial for trial in trials if objective(trial) >= before), x)
