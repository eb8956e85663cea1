"""Quasi-Newton acceleration of EM.

An EM step is the gradient times the inverse of the curvature that there would be if the truth were known. L-BFGS takes
that as its first guess of the inverse curvature, and corrects it from how the gradient changed over the last few
steps. This is Jamshidian and Jennrich's QN2 with limited memory, and it needs no further pass over the data.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayes_annot.arrays import FloatArray

MEMORY = 16
"""L-BFGS remembers this many moves."""


class Iterate(NamedTuple):
    """An iterate is a vector with the objective's gradient and EM's step there. A difference has the same form."""

    x: FloatArray
    gradient: FloatArray
    step: FloatArray


@dataclass(eq=False)
class LBFGSMemory:
    """The memory holds the last few moves, each with the fall in the gradient and in EM's step that it brought."""

    moves: deque[tuple[Iterate, float]] = field(default_factory=lambda: deque(maxlen=MEMORY))
    """Each move is paired with its curvature, the product of the change in x and the fall in the gradient."""

    def learn(self, before: Iterate, after: Iterate) -> None:
        """Remember the move between two iterates, if the objective was concave along it."""
        move = Iterate(x=after.x - before.x, gradient=before.gradient - after.gradient, step=before.step - after.step)
        curvature = float(move.x @ move.gradient)
        if curvature > 1e-12 * np.linalg.norm(move.x) * np.linalg.norm(move.gradient):
            self.moves.append((move, curvature))

    def direction(self, here: Iterate) -> FloatArray:
        """Return the quasi-Newton step from here, by the two-loop recursion.

        The first guess of the inverse curvature is linear, so its product follows from the EM steps already seen.
        """
        gradient = here.gradient.copy()
        direction = here.step.copy()
        alphas = []
        for move, curvature in reversed(self.moves):
            alpha = move.x @ gradient / curvature
            gradient -= alpha * move.gradient
            direction -= alpha * move.step
            alphas.append(alpha)
        for (move, curvature), alpha in zip(self.moves, reversed(alphas), strict=True):
            beta = move.gradient @ direction / curvature
            direction += (alpha - beta) * move.x
        return direction
