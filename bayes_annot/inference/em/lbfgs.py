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


class Iterate(NamedTuple):
    """A vector, with the objective's gradient and EM's step there. The difference of two has the same form."""

    x: FloatArray
    gradient: FloatArray
    step: FloatArray


@dataclass(eq=False)
class LBFGSMemory:
    """The last few moves, each with the fall in the gradient and in EM's step that came with it."""

    moves: deque[tuple[Iterate, float]] = field(default_factory=lambda: deque(maxlen=MEMORY))
    """Each with its curvature."""

    def learn(self, before: Iterate, after: Iterate) -> None:
        move = Iterate(after.x - before.x, before.gradient - after.gradient, before.step - after.step)
        if (bend := float(move.x @ move.gradient)) > 1e-12 * np.linalg.norm(move.x) * np.linalg.norm(move.gradient):
            self.moves.append((move, bend))

    def direction(self, here: Iterate) -> FloatArray:
        """By the two-loop recursion. The first guess is linear, so its product follows from the steps already seen."""
        gradient, direction, shares = here.gradient.copy(), here.step.copy(), []
        for move, bend in reversed(self.moves):
            shares.append(move.x @ gradient / bend)
            gradient -= shares[-1] * move.gradient
            direction -= shares[-1] * move.step
        for (move, bend), share in zip(self.moves, reversed(shares), strict=True):
            direction += (share - move.gradient @ direction / bend) * move.x
        return direction
