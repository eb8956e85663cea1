"""Fisher scoring for many small problems at once, one for each annotator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bayes_annot.arrays import FloatArray

DAMPING = 1e-7
"""This keeps the Newton system solvable without a prior. It shortens steps and does not move the optimum."""
MOST_FOR_ELIMINATION = 12
"""Up to this many effects, Gaussian elimination of all annotators at once beats LAPACK."""
STEP = 1e-4
"""This is the step of central differences. Laplace's method takes differences of them, so rounding must stay small."""


class Information(Protocol):
    """This is each annotator's Fisher information, to which a prior's precision (effect,) is added."""

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray:
        """Return Newton's step (annotator, effect)."""

    def variances(self, precision: FloatArray) -> FloatArray:
        """Return the diagonal (annotator, effect) of the inverse."""


@dataclass(frozen=True, eq=False)
class DiagonalInformation:
    """The information is taken to be diagonal."""

    diagonal: FloatArray  # (annotator, effect)

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray:
        return gradient / (self.diagonal + precision + np.abs(gradient) / 4)

    def variances(self, precision: FloatArray) -> FloatArray:
        return 1 / (self.diagonal + precision)


@dataclass(frozen=True, eq=False)
class DenseInformation:
    """Each annotator has a dense matrix. Given as a function, it costs nothing until it is needed."""

    given: FloatArray | Callable[[], FloatArray]

    @cached_property
    def matrix(self) -> FloatArray:
        """This is the information, as (annotator, effect, effect)."""
        return self.given() if callable(self.given) else self.given

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray:
        # Damping in step with the gradient keeps one flat direction, as where an ML estimate runs off to infinity,
        # from swamping the others. It vanishes at the optimum.
        damping = np.sqrt(np.einsum("je,je->j", gradient, gradient)) / 4
        return self._solved(precision[:, None] + damping, gradient.T[:, None])[:, 0].T

    def variances(self, precision: FloatArray) -> FloatArray:
        return self._solved(precision[:, None], np.eye(len(precision))[..., None]).diagonal()

    def _solved(self, diagonal: FloatArray, right: FloatArray) -> FloatArray:
        """Solve (matrix + diagonal) x = right, where both x and `right` are (effect, column, annotator)."""
        matrix = self.matrix.transpose(1, 2, 0).copy()
        effects = np.arange(len(diagonal))
        matrix[effects, effects] += diagonal
        if len(effects) > MOST_FOR_ELIMINATION or matrix.shape[-1] < 10 * len(effects):
            return np.linalg.solve(matrix.transpose(2, 0, 1), right.transpose(2, 0, 1)).transpose(1, 2, 0)

        x = np.broadcast_to(right, (*right.shape[:2], matrix.shape[-1])).copy()
        for pivot in effects:
            later = slice(pivot + 1, None)
            multiple = matrix[later, pivot, None] / matrix[pivot, pivot]
            matrix[later, later] -= multiple * matrix[pivot, later]
            x[later] -= multiple * x[pivot]
        for pivot in effects[::-1]:
            x[pivot] /= matrix[pivot, pivot]
            x[:pivot] -= matrix[:pivot, pivot, None] * x[pivot]
        return x


@dataclass(frozen=True, eq=False)
class SplitInformation:
    """The first few effects have a dense matrix, and the information on the many others is taken to be diagonal."""

    first: DenseInformation
    others: DiagonalInformation

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray:
        n = self.first.matrix.shape[-1]
        return np.c_[
            self.first.solve(precision[:n], gradient[:, :n]), self.others.solve(precision[n:], gradient[:, n:])
        ]

    def variances(self, precision: FloatArray) -> FloatArray:
        n = self.first.matrix.shape[-1]
        return np.c_[self.first.variances(precision[:n]), self.others.variances(precision[n:])]


def fisher(score: FloatArray, probability: FloatArray, counts: FloatArray) -> tuple[FloatArray, DenseInformation]:
    """Return the gradient and the information, from the log table's derivative (annotator, state, level, effect)."""
    score = score.reshape(len(score), -1, score.shape[-1])
    expected = (counts.sum(axis=-1, keepdims=True) * probability).reshape(len(score), -1, 1)
    gradient = (counts.reshape(len(score), 1, -1) @ score)[:, 0]
    return gradient, DenseInformation(lambda: score.transpose(0, 2, 1) @ (expected * score))


def central_differences(function: Callable[[FloatArray], FloatArray], x: FloatArray) -> FloatArray:
    """Return the derivatives (..., coordinate) along the last axis of x, with all of its rows moved at once."""
    nudges = STEP * np.eye(x.shape[-1])
    return np.stack([function(x + nudge) - function(x - nudge) for nudge in nudges], axis=-1) / (2 * STEP)
