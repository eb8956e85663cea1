"""An annotator either hits an item's grade exactly, or judges it through noise and thresholds of their own."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import log_ndtr, ndtr

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_trait.response import Graded
from bayes_annot.numerics.backend import Array, Backend
from bayes_annot.numerics.mixture import TINY
from bayes_annot.numerics.newton import DenseInformation


@dataclass(frozen=True, eq=False)
class HitOrJudge(Graded):
    """Effects are the exactness, which is Φ⁻¹ of the hit rate, and then those of the graded response."""

    nearest: FloatArray
    """This is 1 for the grade that each node belongs to, as (node, grade)."""

    mirrored: ClassVar = ()

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        return {"hit_rate": ndtr(effects["exactness"])} | super().parameters(effects, xp)

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        hit_rate = parameters["hit_rate"][..., None, None]
        return hit_rate * self.nearest + (1 - hit_rate) * super().table(parameters, xp)

    def by_cell(self, parameters: Parameters, used: BoolArray, xp: Backend) -> FloatArray:
        hit_rate = parameters["hit_rate"][:, None, None]
        return hit_rate * self.nearest.T + (1 - hit_rate) * super().by_cell(parameters, used, xp) + TINY

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, DenseInformation]:
        """The counts are first shared out between hits and judgements, as in an E-step."""
        parameters, counts = self.at(effects), counts.swapaxes(1, 2)
        by_level, hit_rate = counts @ np.ones(len(self.nodes)), parameters["hit_rate"]
        was_a_hit = hit_rate[:, None, None] * self.nearest.T / self.by_cell(parameters, by_level > 0, self.xp)
        hits = counts * was_a_hit
        gradient, information = self.graded_linearised(effects[:, 1:], parameters, counts - hits)

        # Nobody sees which ratings were hits, so the information on the exactness is the square of its score.
        n_ratings, n_hits = by_level.sum(axis=1), hits.sum(axis=(1, 2))
        of_exactness = np.einsum("jks,jks->j", hits, was_a_hit) - 2 * hit_rate * n_hits + hit_rate**2 * n_ratings
        exactness = effects[:, 0]
        log_odds_slope = np.exp(-(exactness**2) / 2 - log_ndtr(exactness) - log_ndtr(-exactness)) / np.sqrt(2 * np.pi)

        def matrix() -> FloatArray:
            whole = np.zeros((len(effects), effects.shape[1], effects.shape[1]))
            whole[:, 0, 0] = of_exactness.clip(0) * log_odds_slope**2
            whole[:, 1:, 1:] = information.matrix
            return whole

        return np.c_[(n_hits - hit_rate * n_ratings) * log_odds_slope, gradient], DenseInformation(matrix)

    def guess(self, counts: FloatArray) -> FloatArray:
        return np.tile(self.hierarchy.mean, (len(counts), 1))

    def undefined(self, effects: FloatArray, counts: FloatArray) -> Parameters:
        return {}
