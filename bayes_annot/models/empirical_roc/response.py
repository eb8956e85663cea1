"""The empirical ROC model's table, and its derivatives."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.responses import FreeTable
from bayes_annot.numerics.backend import Backend
from bayes_annot.numerics.newton import DenseInformation, fisher
from bayes_annot.numerics.thresholds import cosine_contrasts


def level_scores(n_levels: int) -> FloatArray:
    """Return scores (term, level) that add to zero. The first rises steadily, and the others wave more and more."""
    scores = cosine_contrasts(n_levels)[1:]
    scores[0] *= np.sqrt(n_levels)  # a mean square of 1, so that skill means much the same on any scale
    return scores


@dataclass(frozen=True, eq=False)
class LogLinear(FreeTable):
    """The logarithms of these tables are linear in the effects."""

    mirrored: ClassVar = ("skill", "shape")

    @cached_property
    def basis(self) -> FloatArray:
        """This is what each effect adds to the log table, as (effect, class, level)."""
        scores = level_scores(self.n_levels)[:, None, :]
        return np.concatenate([scores * [[-0.5], [0.5]], scores * [[1.0], [1.0]]])

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        in_order = [effects["skill"][..., None], effects["shape"], effects["leniency"][..., None], effects["habit"]]
        return {"confusion": xp.softmax(np.tensordot(np.concatenate(in_order, axis=-1), self.basis, 1), axis=-1)}

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, DenseInformation]:
        table, basis = self.at(effects)["confusion"], self.basis.transpose(1, 2, 0)
        return fisher(basis - table[:, :, None, :] @ basis, table, counts)

    def guess(self, counts: FloatArray) -> FloatArray:
        flat = self.basis.reshape(len(self.basis), -1)
        return np.log(counts + 0.5).reshape(len(counts), -1) @ flat.T / (flat**2).sum(axis=1)
