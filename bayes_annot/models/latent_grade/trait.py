"""Where an item lies on the scale of grades: squarely at one, toward a neighbour, or beyond an end."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.parts.hierarchy import log_normal
from bayes_annot.models.parts.states import States
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import normalise

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

STEPS = 3
"""Nodes to a grade."""
SHAPE_SD = 1.5
SPAN = 3.0
"""The grades share this many standard units, as the levels do in `Thresholds`."""


@dataclass(frozen=True, eq=False)
class GradedTrait(States):
    """The log weight of a node is that of a standard normal, bent by `trait_shape`.

    That has a term for each grade and for one step past each end, between which the bend runs straight. Its last term
    is a lump at the middle of every grade.
    """

    n_grades: int

    def __post_init__(self) -> None:
        vars(self).update(n_free=self.n_grades + 3, sd=np.full(self.n_grades + 3, SHAPE_SD))

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def dims(self) -> Dims:
        return {"trait_shape": ("shape_term",)}

    @cached_property
    def positions(self) -> FloatArray:
        """(node,): in grades, counted from 0."""
        return np.arange(-STEPS - 1, STEPS * self.n_grades + 2) / STEPS

    @cached_property
    def nodes(self) -> FloatArray:
        """(node,): in standard units."""
        return (self.positions - (self.n_grades - 1) / 2) * SPAN / self.n_grades

    @property
    def scores(self) -> FloatArray:
        return self.positions - (self.n_grades - 1) / 2

    @cached_property
    def nearest(self) -> FloatArray:
        """(node, grade): 1 for the grade that the node belongs to."""
        return np.eye(self.n_grades)[self.positions.round().clip(0, self.n_grades - 1).astype(int)]

    @cached_property
    def basis(self) -> FloatArray:
        """(term, node)"""
        knots = np.arange(-1, self.n_grades + 1)
        lumps = np.isin(self.positions, knots[1:-1]) - 1 / STEPS
        return np.vstack([*(np.interp(self.positions, knots, height) for height in np.eye(len(knots))), lumps])

    def log_weights(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        bent = parameters["trait_shape"] @ xp.constant(self.basis) - xp.constant(self.nodes**2 / 2)
        return bent - xp.log(xp.exp(bent).sum(axis=-1, keepdims=True))

    def start(self, design: Design, attempt: int, seed: int) -> FloatArray:
        """Each item begins near its mean rating."""
        guess = design.vote @ np.arange(self.n_grades)
        if attempt:
            guess += np.random.default_rng([seed, attempt]).normal(0, 0.5, len(guess))
        return normalise(-2 * (self.positions - guess[:, None]) ** 2)[1]

    def parameters(self, x: FloatArray) -> Parameters:
        return {"trait_shape": x}

    def objective(self, x: FloatArray, counts: FloatArray | float) -> tuple[float, FloatArray]:
        return -float(x @ x) / SHAPE_SD**2 / 2, -x / SHAPE_SD**2

    def sample(self, rng: np.random.Generator) -> Parameters:
        return self.parameters(rng.normal(0, self.sd))

    def log_prior(self, draws: Draws) -> Draws:
        return {"trait_shape": log_normal(draws["trait_shape"], 0, SHAPE_SD)}

    def declare(self, graph: "Builder", shares: Array | None) -> Parameters:
        return {"trait_shape": graph.free("trait_shape", "Normal", 0, SHAPE_SD)}
