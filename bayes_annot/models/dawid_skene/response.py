"""The confusion matrices of Dawid and Skene, and their derivatives."""

from dataclasses import dataclass

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.responses import FreeTable
from bayes_annot.numerics.backend import Backend


@dataclass(frozen=True, eq=False)
class Confusion(FreeTable):
    """Effects are the skill, then one mix-up for each cell of the matrix."""

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        is_right = np.eye(self.n_levels)
        mix_up = effects["mix_up"].reshape(*effects["skill"].shape, *is_right.shape)
        return {"confusion": xp.softmax(mix_up + effects["skill"][..., None, None] * is_right, axis=-1)}

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, "RowInformation"]:
        table, total = self.at(effects)["confusion"], counts.sum(axis=-1, keepdims=True)
        residual = counts - total * table
        return _joined(np.einsum("jcc->j", residual), residual), RowInformation(table, total)

    def guess(self, counts: FloatArray) -> FloatArray:
        right, total = np.einsum("jcc->j", counts), counts.sum(axis=(1, 2))
        return _joined(np.log((right + 1) * (self.n_levels - 1) / (total - right + 1)), np.zeros_like(counts))


@dataclass(frozen=True, eq=False)
class RowInformation:
    """A row's information is total × (diag p − p pᵀ), so a solve costs classes² where a dense one costs classes⁶."""

    table: FloatArray  # (annotator, class, level)
    total: FloatArray  # (annotator, class, 1)

    def solve(self, precision: FloatArray, gradient: FloatArray) -> FloatArray:
        following, curvature = self._skill(precision)
        by_cell = gradient[:, 1:].reshape(self.table.shape)
        skill = (gradient[:, 0] - np.einsum("jck,jck->j", following, by_cell)) / curvature
        return _joined(skill, self._solve_rows(precision, by_cell) - following * skill[:, None, None])

    def variances(self, precision: FloatArray) -> FloatArray:
        following, curvature = self._skill(precision)
        diagonal, ratio, gain = self._rows(precision)
        return _joined(1 / curvature, 1 / diagonal + gain * ratio**2 + following**2 / curvature[:, None, None])

    def _rows(self, precision: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """By Sherman and Morrison, a row's inverse is diag(1 / diagonal) + gain × ratio ratioᵀ."""
        diagonal = self.total * self.table + precision[1]
        ratio = self.table / diagonal
        return diagonal, ratio, self.total / (precision[1] * ratio.sum(axis=-1, keepdims=True))

    def _solve_rows(self, precision: FloatArray, vector: FloatArray) -> FloatArray:
        diagonal, ratio, gain = self._rows(precision)
        return vector / diagonal + gain * ratio * (ratio * vector).sum(axis=-1, keepdims=True)

    def _skill(self, precision: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return how far the mix-ups give way to a unit of skill, and the curvature in skill that is then left."""
        right = np.einsum("jcc->jc", self.table)[..., None]
        coupling = self.total * right * (np.eye(right.shape[1]) - self.table)
        following = self._solve_rows(precision, coupling)
        return following, precision[0] + precision[1] * np.einsum("jcc->j", following)


def _joined(skill: FloatArray, by_cell: FloatArray) -> FloatArray:
    return np.concatenate([skill[:, None], by_cell.reshape(len(skill), -1)], axis=1)
