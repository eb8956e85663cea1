"""A classifier's probabilities as evidence of what an item looks like, trusted as far as the ratings bear them out.

    recalibrated[i] = softmax(trust × log probabilities[i] + trust_offset)
    P(item i's probabilities | it looks like class c) ∝ recalibrated[i, c] / its mean over the items

The classifier counts as one more observer of the item. It may share the crowd's mistakes, above all if it learned from
them, so its agreeing with the crowd says nothing of the link from looks to truth.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.base import Expectations, Solver
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.parts.hierarchy import log_normal
from bayes_annot.numerics.backend import NUMPY, Array, Backend

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

TRUST_DIMS: Dims = {"trust": (), "trust_offset": ("truth",), "trust_mean": ("truth",)}
PRIORS = {"trust": (0.7, 0.5), "trust_offset": (0.0, 2.0)}
"""The mean and sd of each. The probabilities of most classifiers are a little too sure."""
BY_STATE = "log_looks"
"""(item, state): among a graph's parameters, the log likelihood of each item's probabilities and facts."""
FLOOR = 1e-4
"""Added to each probability, so that none can rule a class out."""


def recalibrated(parameters: Parameters, probabilities: FloatArray, xp: Backend = NUMPY) -> Array:
    """(..., row, class)"""
    logs = xp.constant(np.log(np.nan_to_num(probabilities) + FLOOR))
    return xp.softmax(parameters["trust"][..., None, None] * logs + parameters["trust_offset"][..., None, :], axis=-1)


def likelihood(parameters: Parameters, probabilities: FloatArray, xp: Backend = NUMPY) -> Array:
    """(..., row, class), and 1 for a row without probabilities."""
    ratio = recalibrated(parameters, probabilities, xp) / parameters["trust_mean"][..., None, :]
    given = xp.constant(np.isfinite(probabilities[:, 0]).astype(float))[:, None]
    return given * ratio + (1 - given) + 1e-100


def used(design: Design) -> FloatArray | None:
    """These items' probabilities, if they have any and the fit had some."""
    return design.probabilities if design.layout.has_probabilities else None


def of_looks(parameters: Parameters, design: Design) -> FloatArray | None:
    """The `likelihood` of those."""
    return None if (probabilities := used(design)) is None else likelihood(parameters, probabilities)


def counts(parameters: Parameters, design: Design, apparent: FloatArray) -> dict[str, FloatArray]:
    """The sums of a logistic regression of the rows' apparent classes (row, class) on their log probabilities."""
    assert design.probabilities is not None
    given = np.isfinite(design.probabilities[:, 0])
    apparent, probabilities = apparent[given], design.probabilities[given]
    fitted, logs = recalibrated(parameters, probabilities), np.log(probabilities + FLOOR)
    logs -= (fitted * logs).sum(axis=1, keepdims=True)
    across, among = (fitted * logs).sum(axis=0), np.diag(fitted.sum(axis=0)) - fitted.T @ fitted
    return {
        "apparent": apparent.sum(axis=0),
        "trust_gradient": np.r_[np.vdot(apparent, logs), (apparent - fitted).sum(axis=0)],
        "trust_information": np.block([[np.vdot(fitted, logs**2), across], [across[:, None], among]]),
    }


def sample(n_classes: int, rng: np.random.Generator) -> Parameters:
    drawn = {"trust": rng.normal(*PRIORS["trust"], ()), "trust_offset": rng.normal(*PRIORS["trust_offset"], n_classes)}
    return drawn | {"trust_mean": np.full(n_classes, 1 / n_classes)}


def log_prior(draws: Draws) -> Draws:
    return {name: log_normal(draws[name], *prior) for name, prior in PRIORS.items()}


def declare(graph: "Builder", design: Design) -> Array:
    """The `likelihood`, in PyMC."""
    probabilities = design.probabilities
    assert probabilities is not None
    found = {name: graph.free(name, "Normal", *prior) for name, prior in PRIORS.items()}
    given = probabilities[np.isfinite(probabilities[:, 0])]
    found["trust_mean"] = graph.named("trust_mean", recalibrated(found, given, graph).mean(axis=0))
    return likelihood(found, probabilities, graph)


@dataclass(frozen=True, eq=False)
class Trusting:
    """A solver that also fits the trust. Like the prior's scales, that is updated between runs of EM and then held."""

    solver: Any
    point: FloatArray  # the trust, then the offsets
    mean: FloatArray

    @classmethod
    def of(cls, solver: Solver, n_classes: int) -> Self:
        """With no trust at first, so that the ratings have their say before the probabilities do."""
        return cls(solver, np.zeros(n_classes + 1), np.full(n_classes, 1 / n_classes))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "solver"), name)

    def parameters(self, x: FloatArray) -> Parameters:
        own = zip(TRUST_DIMS, (self.point[0], self.point[1:], self.mean), strict=True)
        return self.solver.parameters(x) | {name: np.tile(v, (*x.shape[:-1], *[1] * v.ndim)) for name, v in own}

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        return self.parameters(x) | self.solver.estimate(x, expected)

    def with_jacobian(self) -> Self:
        return replace(self, solver=self.solver.with_jacobian())

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        """At the regression's optimum, the mean of the recalibrated probabilities is that of the apparent classes."""
        (solver, change), sums = self.solver.with_fitted_spreads(x, expected), expected.counts
        mean, sd = np.repeat(list(PRIORS.values()), [1, len(self.mean)], axis=0).T
        gradient = sums["trust_gradient"] - (self.point - mean) / sd**2
        step = np.linalg.solve(sums["trust_information"] + np.diag(sd**-2), gradient)
        step /= max(np.abs(step[1:]).max(), 2 * abs(step[0]), 1)
        fitted = sums["apparent"] - sums["trust_gradient"][1:]
        moved = fitted * np.exp(sums["trust_information"][1:] @ step / (fitted + 1e-100)) + 1e-100
        found = replace(self, solver=solver, point=self.point + step, mean=moved / moved.sum())
        return found, max(change, 3 * abs(step[0]), np.abs(step).max())
