"""Fisher scoring for many small problems at once, one for each annotator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bayes_annot.arrays import FloatArray

DAMPING = 1e-7
"""Keeps the Newton system solvable without a prior. It shortens steps and does not move the optimum."""
MOST_SWEPT = 12
"""The most effects for which Gauss-Jordan elimination along the annotators beats LAPACK."""
STEP = 1e-4
"""Of central differences. Laplace's method takes differences of them again, so rounding must stay small."""


class Information(Protocol):
    """Each annotator's Fisher information, to which a prior's precision (effect,) is added."""

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray: ...

    def variances(self, precision: FloatArray) -> FloatArray: ...


@dataclass(frozen=True, eq=False)
class Blocks:
    """Information as one dense matrix an annotator. Given as a function, it costs nothing until it is needed."""

    given: FloatArray | Callable[[], FloatArray]

    @cached_property
    def matrix(self) -> FloatArray:
        """(annotator, effect, effect)"""
        return self.given() if callable(self.given) else self.given

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray:
        return np.einsum("efj,fj->je", self._damped_inverse(precision, gradient), gradient.T.copy())

    def variances(self, precision: FloatArray) -> FloatArray:
        return self._inverse(precision[:, None]).diagonal()

    def _damped_inverse(self, precision: FloatArray, gradient: FloatArray) -> FloatArray:
        # Damping in step with the gradient keeps one flat direction, as where an ML estimate runs off to infinity,
        # from swamping the others. It vanishes at the optimum.
        return self._inverse(precision[:, None] + np.sqrt(np.einsum("je,je->j", gradient, gradient)) / 4)

    def _inverse(self, diagonal: FloatArray) -> FloatArray:
        """(effect, effect, annotator). LAPACK is slow on many small matrices, so those are swept all at once."""
        matrix, k = self.matrix.transpose(1, 2, 0).copy(), np.arange(len(diagonal))
        matrix[k, k] += diagonal
        if len(k) > MOST_SWEPT or matrix.shape[-1] < 10 * len(k):
            return np.linalg.inv(matrix.transpose(2, 0, 1)).transpose(1, 2, 0)
        for pivot in k:
            scale, column = 1 / matrix[pivot, pivot], matrix[:, pivot].copy()
            matrix[:, pivot], matrix[pivot, pivot], column[pivot] = 0, 1, 0
            matrix[pivot] *= scale
            matrix -= column[:, None] * matrix[pivot]
        return matrix


def fisher(score: FloatArray, probability: FloatArray, counts: FloatArray) -> tuple[FloatArray, Blocks]:
    """Gradient and information from `score` (annotator, state, level, effect), the derivative of the log table."""
    score = score.reshape(len(score), -1, score.shape[-1])
    expected = (counts.sum(axis=-1, keepdims=True) * probability).reshape(len(score), -1, 1)
    gradient = (counts.reshape(len(score), 1, -1) @ score)[:, 0]
    return gradient, Blocks(lambda: score.transpose(0, 2, 1) @ (expected * score))


def slopes(function: Callable[[FloatArray], FloatArray], x: FloatArray) -> FloatArray:
    """(..., coordinate): central differences along the last axis of x, with all of its rows moved at once."""
    nudges = STEP * np.eye(x.shape[-1])
    return np.stack([function(x + nudge) - function(x - nudge) for nudge in nudges], axis=-1) / (2 * STEP)


def scoring(
    log_table: Callable[[FloatArray], FloatArray], x: FloatArray, counts: FloatArray
) -> tuple[FloatArray, Blocks]:
    """Gradient and information of Σ counts × log_table(x), for x (row, coordinate), with no derivative by hand."""
    return fisher(slopes(log_table, x), np.exp(log_table(x)), counts)
