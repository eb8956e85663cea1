"""The empirical ROC model: likelihood, M-step and priors."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.arguments import check_concentration
from bayes_annot.models.base import Solver
from bayes_annot.models.composed import Composed
from bayes_annot.models.counting import CountingSolver
from bayes_annot.models.design import Layout
from bayes_annot.models.draws import Parameters
from bayes_annot.models.mixture import Parts
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.models.parts.responses import FreeTable
from bayes_annot.models.parts.states import Classes
from bayes_annot.models.parts.thresholds import contrasts
from bayes_annot.numerics.backend import Array, Backend
from bayes_annot.numerics.newton import Blocks, fisher
from bayes_annot.signatures import check_fields


@dataclass(frozen=True)
class EmpiricalROC(Composed):
    """Each annotator has a free sensitivity and specificity at every threshold (Raykar and Yu).

        z ~ Bernoulli(prevalence)
        P(rating = k | z) = confusion[annotator, z, k]

    The sensitivity at threshold k is P(rating ≥ k | z = 1), so thresholds are ordered by construction.
    The prior is on the log of each table, with s a score that rises steadily along the scale:

        log confusion[z] = leniency s + habit + (z − ½)(skill s + shape) + a constant

    `habit` is an annotator's liking for single levels, and `shape` bends the ROC curve. `prevalence` is a Beta prior:
    one more than the imagined numbers of positive and of negative items.
    """

    prevalence: tuple[float, float] = (2.0, 2.0)
    skill: Pooled = Pooled(0.0, 2.5, 0.7)
    leniency: Pooled = Pooled(0.0, 1.5, 0.4)
    habit: Pooled = Pooled(0.0, 1.5, 0.6)
    shape: Pooled = Pooled(0.0, 1.0, 0.4)

    name: ClassVar = "empirical_roc"
    has_free_tables: ClassVar = True

    def __post_init__(self) -> None:
        check_concentration("prevalence", self.prevalence)
        check_fields(self)

    def compose(self, layout: Layout) -> Parts:
        n = layout.n_levels - 2
        kinds: Kinds = {
            "skill": self.skill,
            "shape": (self.shape, n),
            "leniency": self.leniency,
            "habit": (self.habit, n),
        }
        return Parts(Classes.two(self.prevalence), LogLinear(kinds, layout.n_levels))

    def ml_solver(self, layout: Layout) -> Solver:
        return CountingSolver((layout.n_annotators, 2, layout.n_levels))


@dataclass(frozen=True, eq=False)
class LogLinear(FreeTable):
    """Tables whose logarithms are linear in the effects."""

    mirrored: ClassVar = ("skill", "shape")

    @cached_property
    def basis(self) -> FloatArray:
        """(effect, class, level)"""
        scores = contrasts(self.n_levels)[1:, None, :]
        scores[0] *= np.sqrt(self.n_levels)  # a mean square of 1, so that skill means much the same on any scale
        return np.concatenate([scores * [[-0.5], [0.5]], scores * [[1.0], [1.0]]])

    def logits(self, effects: Parameters, xp: Backend) -> Array:
        row = [effects["skill"][..., None], effects["shape"], effects["leniency"][..., None], effects["habit"]]
        return xp.tensordot(xp.concatenate(row, axis=-1), xp.constant(self.basis), 1)

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Blocks]:
        table, basis = self.at(effects)["confusion"], self.basis.transpose(1, 2, 0)
        return fisher(basis - table[:, :, None, :] @ basis, table, counts)

    def guess(self, counts: FloatArray) -> FloatArray:
        flat = self.basis.reshape(len(self.basis), -1)
        return np.log(counts + 0.5).reshape(len(counts), -1) @ flat.T / (flat**2).sum(axis=1)
