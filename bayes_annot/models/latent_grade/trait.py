"""Where an item lies on the scale of grades: squarely at one, toward a neighbour, or beyond an end."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.priors import Normal
from bayes_annot.models.parts.states import States
from bayes_annot.numerics.mixture import normalise
from bayes_annot.numerics.thresholds import SPAN

NODES_A_GRADE = 3


@dataclass(frozen=True, eq=False)
class GradedTrait(States):
    """The log weight of a node is that of a standard normal, plus `trait_shape` @ `basis`.

    The grid covers the grades that are in use, and a little more than one step past each end.
    """

    n_grades: int
    shape_sd: float
    in_use: tuple[int, ...] = ()

    @cached_property
    def grades(self) -> np.ndarray:
        """These are the grades on the grid."""
        return np.array(self.in_use or range(self.n_grades))

    @cached_property
    def positions(self) -> FloatArray:
        """These are the nodes in steps between those grades, counted from 0."""
        return np.arange(-NODES_A_GRADE - 1, NODES_A_GRADE * len(self.grades) + 2) / NODES_A_GRADE

    @property
    def scores(self) -> FloatArray:
        return self.positions - (len(self.grades) - 1) / 2

    @cached_property
    def nodes(self) -> FloatArray:
        """These are the values of the trait, on which the grades share as much room as the levels of `Thresholds`."""
        return self.scores * SPAN / len(self.grades)

    @cached_property
    def nearest(self) -> FloatArray:
        """This is 1 for the grade that each node belongs to, as (node, grade)."""
        step = self.positions.round().clip(0, len(self.grades) - 1).astype(int)
        return np.eye(self.n_grades)[self.grades[step]]

    @cached_property
    def basis(self) -> FloatArray:
        """This is (term, node): a triangle at each grade and one step past each end."""
        knots = np.arange(-1, len(self.grades) + 1)
        return np.array([np.interp(self.positions, knots, height) for height in np.eye(len(knots))])

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def priors(self) -> tuple[Normal]:
        return (Normal("trait_shape", 0, self.shape_sd, (len(self.basis),), ("shape_term",)),)

    def log_weights(self, parameters: Parameters) -> FloatArray:
        return log_softmax(parameters["trait_shape"] @ self.basis - self.nodes**2 / 2, axis=-1)

    def start(self, design: Design, attempt: int, seed: int) -> FloatArray:
        """Each item begins near its mean rating."""
        guess = design.vote @ np.searchsorted(self.grades, np.arange(self.n_grades))
        if attempt:
            guess += np.random.default_rng([seed, attempt]).normal(0, 0.5, len(guess))
        return normalise(-2 * (self.positions - guess[:, None]) ** 2)[1]
