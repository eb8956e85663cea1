"""An annotator either hits an item's grade exactly, or judges it through noise and thresholds of their own."""

from dataclasses import dataclass

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_grade.trait import GradedTrait
from bayes_annot.models.parts.responses import Response
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.newton import Blocks
from bayes_annot.numerics.probit import interval_probabilities, probit_fisher
from bayes_annot.numerics.tables import graded_edges


@dataclass(frozen=True, eq=False)
class HitOrJudge(Response):
    """Effects are the exactness, the acuity, and those of the thresholds.

    The gaps between thresholds grow with the sd of what is perceived, so that spacing means the same at any acuity.
    """

    trait: GradedTrait

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        gaps = self.thresholds(effects | {"leniency": 0 * effects["leniency"]}, xp)
        return {
            "hit_rate": xp.sigmoid(effects["exactness"]),
            "discrimination": xp.sinh(effects["acuity"]),
            "thresholds": gaps * xp.cosh(effects["acuity"])[..., None] - effects["leniency"][..., None],
        }

    def edges(self, parameters: Parameters, xp: Backend) -> Array:
        means = parameters["discrimination"][..., None] * xp.constant(self.trait.nodes)
        return graded_edges(means, parameters["thresholds"])

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        hit = parameters["hit_rate"][..., None, None]
        return hit * xp.constant(self.trait.nearest) + (1 - hit) * xp.normal_intervals(self.edges(parameters, xp))

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Blocks]:
        """The counts are first shared out between hits and judgements, as in an E-step."""
        parameters = self.at(effects)
        edges, hit = self.edges(parameters, NUMPY), parameters["hit_rate"]
        missed = (1 - hit[:, None, None]) * interval_probabilities(edges) + 1e-300
        judged = counts * (missed / (missed + hit[:, None, None] * self.trait.nearest))
        acuity, total = effects[:, 1, None, None], counts.sum(axis=(1, 2))
        gaps = (parameters["thresholds"] + effects[:, 2:3])[:, None]
        by_acuity = np.tanh(acuity) * gaps - np.cosh(acuity) * self.trait.nodes[:, None]
        by_threshold = self.thresholds.derivative(effects[:, 2:])
        by_threshold[..., 1:] *= np.cosh(acuity)
        gradient, rest = probit_fisher(
            edges, judged, by_acuity[..., None], np.ones((*edges.shape[:2], 1)), by_threshold
        )

        def information() -> FloatArray:
            matrix = np.pad(rest.matrix, ((0, 0), (1, 0), (1, 0)))
            matrix[:, 0, 0] = total * hit * (1 - hit)
            return matrix

        return np.c_[total * (1 - hit) - judged.sum(axis=(1, 2)), gradient], Blocks(information)

    def guess(self, counts: FloatArray) -> FloatArray:
        own = np.tile(self.hierarchy.mean[:2], (len(counts), 1))
        return np.c_[own, np.zeros((len(counts), self.n_levels - 1))]
