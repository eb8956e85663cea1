"""A formula for the truth, by which items differ in how likely each state is:

    P(state | item) ∝ P(state) exp(offset[state] + terms[item] · coefficients × score[state])

With two classes this is a logistic regression. The offsets make the mean over the study's items P(state) itself, so the
prevalence, its prior and all that follows from them keep their meaning.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.base import Expectations
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts.hierarchy import log_normal
from bayes_annot.models.parts.states import States
from bayes_annot.numerics.backend import NUMPY, Array, Backend

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

SD = 2.5
"""Of a standardised coefficient, as in Gelman and others' default for logistic regression."""
ROUNDS = 40
"""Of Sinkhorn's iteration for the offsets."""
OFFSET = "truth_offset"


@dataclass(frozen=True, eq=False)
class Populations:
    states: States
    terms: Terms

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the coefficients. More than two classes have a row each."""
        return (*self.states.scores.shape[:-1], len(self.terms.names))

    @property
    def dims(self) -> Dims:
        own = ("truth", "truth_term")[-len(self.shape) :]
        return {self.terms.standard: own, self.terms.coefficients: own, OFFSET: ("state",)}

    def tilts(self, standard: Array, rows: FloatArray, xp: Backend = NUMPY) -> Array:
        """(..., row, state), without the offsets."""
        linear, scores = standard @ xp.constant(rows.T), xp.constant(self.states.scores)
        return linear[..., None] * scores if len(self.shape) == 1 else linear.swapaxes(-1, -2) @ scores

    def parameters(self, standard: Array, others: Parameters, xp: Backend = NUMPY) -> Parameters:
        kernel = xp.softmax(self.tilts(standard, self.terms.matrix, xp), axis=-1) + 1e-100
        weights, shares = xp.exp(self.states.log_weights(others, xp)), xp.constant(np.array(self.terms.shares))
        factor = 0 * weights + 1
        for _ in range(ROUNDS):
            by_row = shares / (kernel * (weights * factor)[..., None, :]).sum(axis=-1)
            factor = 1 / (kernel * by_row[..., None]).sum(axis=-2)
        return self.terms.parameters(standard, xp) | {OFFSET: xp.log(factor)}

    def log_ratio(self, parameters: Parameters, rows: FloatArray, xp: Backend = NUMPY) -> Array:
        """(..., row, state): log P(state | the row's terms) − log P(state)."""
        tilts = self.tilts(parameters[self.terms.standard], rows, xp) + parameters[OFFSET][..., None, :]
        weights = xp.exp(self.states.log_weights(parameters, xp))[..., None, :]
        return tilts - xp.log((weights * xp.exp(tilts)).sum(axis=-1))[..., None]

    def chances(self, parameters: Parameters, rows: FloatArray) -> FloatArray:
        """(row, state)"""
        return np.exp(self.log_ratio(parameters, rows) + self.states.log_weights(parameters))

    def counts(self, parameters: Parameters, rows: FloatArray, weight: FloatArray, states: FloatArray) -> Parameters:
        """The gradient of the log likelihood in the offsets and in the coefficients, each with the other held."""
        excess = (states - self.chances(parameters, rows)) * weight[:, None]
        return {"by_offset": excess.sum(axis=0), "by_term": (self.states.scores @ excess.T @ rows).ravel()}

    def sample(self, others: Parameters, rng: np.random.Generator) -> Parameters:
        return self.parameters(rng.normal(0, SD, self.shape), others)

    def log_prior(self, draws: Draws) -> Draws:
        return {self.terms.standard: log_normal(draws[self.terms.standard], 0, SD)}

    def declare(self, graph: "Builder", others: Parameters) -> Parameters:
        return graph.all_named(self.parameters(graph.free(self.terms.standard, "Normal", 0, SD), others, graph))

    def mirrored(self, draws: Draws) -> Draws:
        flipped = {name: -draws[name] for name in (self.terms.standard, self.terms.coefficients)}
        return flipped | {OFFSET: draws[OFFSET][..., ::-1]}


@dataclass(frozen=True, eq=False)
class Regressing:
    """A solver whose vector ends with the standardised coefficients. The other solver fits all that comes before."""

    solver: Any
    populations: Populations
    precision: float

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "solver"), name)

    @property
    def size(self) -> int:
        return int(np.prod(self.populations.shape))

    def begin(self, expected: Expectations) -> FloatArray:
        return np.r_[self.solver.begin(expected), np.zeros(self.size)]

    def parameters(self, x: FloatArray) -> Parameters:
        found = self.solver.parameters(x[..., : -self.size])
        standard = x[..., -self.size :].reshape(*x.shape[:-1], *self.populations.shape)
        return found | self.populations.parameters(standard, found)

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        return self.parameters(x) | self.solver.estimate(x[: -self.size], expected)

    def log_prior(self, x: FloatArray) -> float:
        return self.solver.log_prior(x[: -self.size]) - self.precision * float(x[-self.size :] @ x[-self.size :]) / 2

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        return self._stepped(x, expected, self.solver.maximise)

    def propose(self, x: FloatArray, expected: Expectations) -> FloatArray:
        return self._stepped(x, expected, self.solver.propose)

    def _stepped(self, x: FloatArray, expected: Expectations, inner_step: Any) -> FloatArray:
        inner, gradient, information = self._linearised(x, expected)
        step = np.linalg.solve(information + (self.precision + 1e-6) * np.eye(self.size), gradient)
        moved = x[-self.size :] + step / max(np.abs(step).max(), 1)
        return np.r_[inner_step(x[: -self.size], inner), moved]

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        inner, gradient, _ = self._linearised(x, expected)
        return np.r_[self.solver.gradient(x[: -self.size], inner), gradient]

    def with_jacobian(self) -> Self:
        return replace(self, solver=self.solver.with_jacobian())

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        solver, change = self.solver.with_fitted_spreads(x[: -self.size], expected)
        return replace(self, solver=solver), change

    def _linearised(self, x: FloatArray, expected: Expectations) -> tuple[Expectations, FloatArray, FloatArray]:
        """Counts that give the other solver the right gradient, and the coefficients' gradient and information.

        The offsets follow from both, and their derivatives come from holding the mean over the items fixed.
        """
        own, counts, parameters = self.populations, expected.counts, self.parameters(x)
        rows, shares, scores = own.terms.matrix, np.array(own.terms.shares), np.atleast_2d(own.states.scores)
        chances, n = own.chances(parameters, rows), counts["groups"].sum()
        weights, joint = shares @ chances, shares[:, None] * chances
        root = np.sqrt(weights) + 1e-150
        within = np.diag(weights) - chances.T @ joint
        inverse = np.linalg.inv(within / root / root[:, None] + np.outer(root, root) + 1e-9 * np.eye(len(root)))
        largest, inverse = np.linalg.eigvalsh(inverse)[-1], inverse / root / root[:, None]
        centred = scores - (chances @ scores.T)[..., None]  # (row, direction, state)
        across = np.einsum("ps,pds,pt->dts", joint, centred, rows, optimize=True).reshape(self.size, -1)
        among = np.einsum("ps,pds,pes->pde", joint, centred, centred)
        among = np.einsum("pde,pt,pu->dteu", among, rows, rows, optimize=True).reshape(self.size, -1)
        pull, groups = inverse @ counts["by_offset"], counts["groups"].copy()
        # Adding counts in proportion to the weights leaves the gradient alone, and keeps the step from overshooting.
        groups[0] += np.exp(own.states.log_weights(parameters)) * (n * largest + pull) - groups.sum(axis=0)
        gradient = counts["by_term"] - across @ pull - self.precision * x[-self.size :]
        inner = Expectations(expected.log_likelihood, counts | {"groups": groups})
        return inner, gradient, n * (among - across @ inverse @ across.T)
