"""An annotator either hits an item's grade exactly, or judges it through noise and thresholds of their own."""

from dataclasses import dataclass

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_trait.response import OnGrid
from bayes_annot.numerics.backend import Array, Backend
from bayes_annot.numerics.mixture import TINY
from bayes_annot.numerics.newton import Blocks


@dataclass(frozen=True, eq=False)
class HitOrJudge(OnGrid):
    """Effects are the exactness, the acuity, and those of the thresholds.

    The gaps between thresholds grow with the sd of what is perceived, so that spacing means the same at any acuity.
    """

    nearest: FloatArray
    """(node, grade): 1 for the grade that the node belongs to."""

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        gaps = self.thresholds(effects | {"leniency": 0 * effects["leniency"]}, xp)
        return {
            "hit_rate": xp.sigmoid(effects["exactness"]),
            "discrimination": xp.sinh(effects["acuity"]),
            "thresholds": gaps * xp.cosh(effects["acuity"])[..., None] - effects["leniency"][..., None],
        }

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        hit = parameters["hit_rate"][..., None, None]
        return hit * xp.constant(self.nearest) + (1 - hit) * self.judged(parameters, xp)

    def by_cell(self, parameters: Parameters, used: BoolArray) -> FloatArray:
        return np.add(*self._missed_and_hit(parameters, used))

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Blocks]:
        """The counts are first shared out between hits and judgements, as in an E-step."""
        parameters, counts = self.at(effects), counts.transpose(0, 2, 1)
        by_level = counts @ np.ones(len(self.nodes))
        missed, hit = self._missed_and_hit(parameters, by_level > 0)
        judged, acuity, rate = counts * (missed / (missed + hit)), effects[:, 1], parameters["hit_rate"]
        gradient, bend = self.curves.derivatives(self.slopes(parameters), parameters["thresholds"], judged)
        by_acuity = np.vstack([np.cosh(acuity), np.tanh(acuity) * (parameters["thresholds"].T + effects[:, 2])])
        gradient[0] = (by_acuity * gradient).sum(axis=0)
        bend[0] = (by_acuity[:, None] * bend).sum(axis=0)
        bend[:, 0] = (by_acuity * bend).sum(axis=1)
        gradient, bend = self.thresholds.chained(effects[:, 2:], gradient, bend, np.cosh(acuity))
        total, matrix = by_level.sum(axis=1), np.zeros((len(bend) + 1, len(bend) + 1, len(rate)))
        matrix[0, 0], matrix[1:, 1:] = total * rate * (1 - rate), bend
        return np.c_[total * (1 - rate) - judged.sum(axis=(1, 2)), gradient.T], Blocks(matrix.transpose(2, 0, 1))

    def _missed_and_hit(self, parameters: Parameters, used: BoolArray) -> tuple[FloatArray, FloatArray]:
        hit = parameters["hit_rate"][:, None, None]
        return (1 - hit) * super().by_cell(parameters, used) + TINY, hit * self.nearest.T

    def guess(self, counts: FloatArray) -> FloatArray:
        own = np.tile(self.hierarchy.mean[:2], (len(counts), 1))
        return np.c_[own, np.zeros((len(counts), self.n_levels - 1))]
