"""The graded response model: how annotators rate an item of a given trait."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_trait.trait import Trait
from bayes_annot.models.parts.responses import Response
from bayes_annot.models.parts.thresholds import Thresholds
from bayes_annot.numerics.backend import COMPILED, NUMPY, Array, Backend
from bayes_annot.numerics.graded import graded_derivatives, graded_table
from bayes_annot.numerics.newton import DenseInformation

FIRST_ACUITY, FIRST_LOG_LOADING = 0.5, -0.7
"""EM begins with these."""


def perceived_sd(parameters: Parameters) -> FloatArray:
    """Return the sd (..., annotator) of what each annotator perceives, if the trait's is 1."""
    return np.sqrt(1 + parameters["discrimination"] ** 2 + parameters.get("loading", 0) ** 2)


@dataclass(frozen=True, eq=False)
class Graded(Response):
    """Effects are the acuity, which is asinh(discrimination), and those of the thresholds in standard units.

    The ratings say about as much of these at any value. So the posterior's peak is close to its mean, which it is not
    for the discrimination and the raw thresholds.
    """

    nodes: FloatArray
    in_use: tuple[int, ...] = field(default=(), kw_only=True)
    xp: Backend = field(default=NUMPY, kw_only=True)
    """EM's derivatives use this backend."""

    mirrored: ClassVar[tuple[str, ...]] = ("acuity", "discrimination")

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.n_levels, self.in_use)

    @property
    def basis(self) -> FloatArray:
        """The `slopes` multiply this (slope, state), to give the mean of what is perceived."""
        return self.nodes[None]

    def slopes(self, parameters: Parameters) -> FloatArray:
        """Return each annotator's slopes, as (..., annotator, slope)."""
        return parameters["discrimination"][..., None]

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        acuity = effects["acuity"]
        return {"discrimination": np.sinh(acuity), "thresholds": np.cosh(acuity)[..., None] * self.thresholds(effects)}

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        slopes, thresholds = self.slopes(parameters), parameters["thresholds"]
        leading = np.broadcast_shapes(slopes.shape[:-1], thresholds.shape[:-1])
        slopes, thresholds = (_as_rows(values, leading) for values in (slopes, thresholds))
        every_cell = np.ones((math.prod(leading), self.n_levels), dtype=bool)
        table = graded_table(slopes, self.basis, thresholds, every_cell, compiled=xp is COMPILED)
        return table.reshape(*leading, self.n_levels, -1).swapaxes(-1, -2)

    def by_cell(self, parameters: Parameters, used: BoolArray, xp: Backend) -> FloatArray:
        slopes, thresholds = self.slopes(parameters), parameters["thresholds"]
        return graded_table(slopes, self.basis, thresholds, used, compiled=xp is COMPILED)

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, DenseInformation]:
        return self.graded_linearised(effects, self.at(effects), counts.swapaxes(1, 2))

    def graded_linearised(
        self, effects: FloatArray, parameters: Parameters, counts: FloatArray
    ) -> tuple[FloatArray, DenseInformation]:
        """Return `linearise` for counts (annotator, level, state), by the chain rule from slopes and thresholds."""
        slopes, thresholds = self.slopes(parameters), parameters["thresholds"]
        gradient, information = graded_derivatives(slopes, self.basis, thresholds, counts, compiled=self.xp is COMPILED)

        # Annotators lie along the last axis here, as NumPy is slow along a short one.
        n_slopes, sd = slopes.shape[1], perceived_sd(parameters)
        by_own_effect = np.vstack([np.cosh(effects[:, 0]), slopes.T[1:]])  # a loading's effect is its log
        log_sd_by_own_effect = slopes.T * by_own_effect / sd**2
        jacobian = np.zeros((len(gradient), effects.shape[1], len(effects)))
        jacobian[range(n_slopes), range(n_slopes)] = by_own_effect
        jacobian[n_slopes:, :n_slopes] = thresholds.T[:, None] * log_sd_by_own_effect
        jacobian[n_slopes:, n_slopes:] = sd * self.thresholds.derivative(effects[:, n_slopes:]).transpose(1, 2, 0)

        def in_effects() -> FloatArray:
            product = np.einsum("pqj,qfj->pfj", information, jacobian)
            return np.einsum("pej,pfj->efj", jacobian, product).transpose(2, 0, 1)

        return np.einsum("pj,pej->ej", gradient, jacobian).T.copy(), DenseInformation(in_effects)

    def guess(self, counts: FloatArray) -> FloatArray:
        direction = np.sign(self.hierarchy.kinds["acuity"].mean) or 1
        own = np.tile([direction * FIRST_ACUITY, FIRST_LOG_LOADING][: len(self.basis)], (len(counts), 1))
        return np.c_[own, self.thresholds.guess(counts.sum(axis=1), np.ones(len(counts)))]

    def undefined(self, effects: FloatArray, counts: FloatArray) -> Parameters:
        return {"lacks_curve": ((counts.sum(axis=1) > 0.5).sum(axis=1) < 2).astype(float)}

    def direction(self, parameters: Parameters, xp: Backend) -> Array:
        return parameters["discrimination"] / perceived_sd(parameters)


@dataclass(frozen=True, eq=False)
class Grouped(Graded):
    """Each group of annotators has its own effect on each item, on the grid `shared`. A member has a log loading.

    A state of `by_cell` is a pair of nodes: the trait's, and the group effect's. `table` has the latter summed out.
    """

    shared: Trait
    group: IntArray
    """This is each annotator's group, counted from 1, or 0 for one who is in none."""
    on_grid: bool = False
    """This says whether `table` sums over the grid, as earlier studies need. The closed form is far quicker."""

    @cached_property
    def basis(self) -> FloatArray:
        return np.stack([self.nodes.repeat(self.shared.size), np.tile(self.shared.nodes, len(self.nodes))])

    @property
    def within_a_state(self) -> FloatArray:
        return np.exp(self.shared.normal)

    @cached_property
    def alone(self) -> Graded:
        """This is the response of annotators who are in no group."""
        return Graded(self.kinds, self.n_levels, self.nodes, in_use=self.in_use)

    def slopes(self, parameters: Parameters) -> FloatArray:
        return np.stack([parameters["discrimination"], parameters["loading"]], axis=-1)

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        slopes = {
            "discrimination": np.sinh(effects["acuity"]),
            "loading": np.exp(effects["log_loading"]) * (self.group > 0),
        }
        return slopes | {"thresholds": perceived_sd(slopes)[..., None] * self.thresholds(effects)}

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        if self.on_grid:
            return np.kron(np.eye(len(self.nodes)), self.within_a_state) @ self.by_both_nodes(parameters, xp)
        noise_sd = np.hypot(1, parameters["loading"])
        discrimination, thresholds = parameters["discrimination"], parameters["thresholds"]
        scaled = {"discrimination": discrimination / noise_sd, "thresholds": thresholds / noise_sd[..., None]}
        return self.alone.table(scaled, xp)

    def by_both_nodes(self, parameters: Parameters, xp: Backend) -> FloatArray:
        """Return P(level | trait, group effect), as (..., annotator, pair of nodes, level)."""
        return super().table(parameters, xp)


def _as_rows(values: FloatArray, leading: tuple[int, ...]) -> FloatArray:
    return np.broadcast_to(values, (*leading, values.shape[-1])).reshape(-1, values.shape[-1]).copy()
