"""The Dawid-Skene model: likelihood, M-step and priors."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.arguments import check_concentration
from bayes_annot.models.base import Notation, Solver
from bayes_annot.models.composed import Composed
from bayes_annot.models.counting import CountingSolver
from bayes_annot.models.design import Design, Layout, labelled_design
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.mixture import Parts
from bayes_annot.models.parts.hierarchy import Pooled, is_pooled
from bayes_annot.models.parts.responses import FreeTable
from bayes_annot.models.parts.states import Classes
from bayes_annot.numerics.backend import Array, Backend
from bayes_annot.signatures import check_fields


@dataclass(frozen=True)
class DawidSkene(Composed):
    """Each annotator has a confusion matrix, and there is a class for each label (Dawid and Skene).

        z ~ Categorical(prevalence)
        P(rating = k | z) = confusion[annotator, z, k]

    The prior is on the log of each matrix:

        log confusion[z, k] = skill [k = z] + mix_up[z, k] + a constant

    `prevalence` is the concentration of a symmetric Dirichlet prior. The labels give the classes their names, so
    the prior expects annotators to beat chance, and only an ML fit is ever relabelled.
    """

    prevalence: float = 2.0
    skill: Pooled = Pooled(2.0, 1.0, 0.7)
    mix_up: Pooled = Pooled(0.0, 1.0, 0.5)

    name: ClassVar = "dawid_skene"
    roles: ClassVar = ("truth", "skill")
    has_free_tables: ClassVar = True

    def __post_init__(self) -> None:
        check_concentration("prevalence", self.prevalence, 1)
        check_fields(self)

    def design(self, data: Ratings) -> Design:
        return labelled_design(data)

    def compose(self, layout: Layout) -> Parts:
        n = layout.n_levels
        response = Confusion({"skill": self.skill, "mix_up": (self.mix_up, n * n)}, n)
        return Parts(Classes(np.full(n, float(self.prevalence))), response)

    def ml_solver(self, layout: Layout) -> Solver:
        return CountingSolver((layout.n_annotators, layout.n_levels, layout.n_levels), scalar_prevalence=False)

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        table = np.where(self.unscored(draws)[..., None, None], np.nan, draws["confusion"])
        return {"p": (("truth",), draws["prevalence"]), "pi": (("annotator", "truth", "response"), table)}

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        """Name the classes of an ML fit so that they agree most with the labels."""
        if layout.has_gold or layout.has_probabilities or is_pooled(draws) or self.terms:
            return draws
        agreement = np.einsum("j,dc,djck->dck", layout.n_ratings, draws["prevalence"], draws["confusion"])
        order = np.array([_best_names(table) for table in agreement])
        return draws | {
            "prevalence": np.take_along_axis(draws["prevalence"], order, axis=1),
            "confusion": np.take_along_axis(draws["confusion"], order[:, None, :, None], axis=2),
        }


def _best_names(agreement: FloatArray) -> IntArray:
    """For each label, the class that takes its name."""
    names = np.arange(len(agreement))
    if (agreement.argmax(axis=1) == names).all():
        return names
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    return linear_sum_assignment(agreement.T, maximize=True)[1]


@dataclass(frozen=True, eq=False)
class Confusion(FreeTable):
    """Effects are the skill, then one mix-up for each cell of the matrix."""

    def logits(self, effects: Parameters, xp: Backend) -> Array:
        right, mix_up = xp.constant(np.eye(self.n_levels)), effects["mix_up"]
        return mix_up.reshape((*tuple(mix_up.shape)[:-1], *right.shape)) + effects["skill"][..., None, None] * right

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
        (following, curvature), (diagonal, ratio, gain) = self._skill(precision), self._rows(precision)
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
        """How far the mix-ups give way to a unit of skill, and the curvature in skill that is left when they do."""
        right = np.einsum("jcc->jc", self.table)[..., None]
        coupling = self.total * right * (np.eye(right.shape[1]) - self.table)
        following = self._solve_rows(precision, coupling)
        return following, precision[0] + precision[1] * np.einsum("jcc->j", following)


def _joined(skill: FloatArray, by_cell: FloatArray) -> FloatArray:
    return np.concatenate([skill[:, None], by_cell.reshape(len(skill), -1)], axis=1)
