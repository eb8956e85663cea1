"""The link of fits that were saved in format 1, which keep their estimates and intervals.

They hold one estimate of each insight, and average over its prior sd.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Parameters, one_draw
from bayes_annot.models.latent_trait.insight import surprises
from bayes_annot.models.latent_trait.link import Probit
from bayes_annot.numerics.backend import NUMPY, Array, Backend


@dataclass(frozen=True, eq=False, kw_only=True)
class Averaged(Probit):
    scale: float

    def chances(self, parameters: Parameters, states: FloatArray, design: Design) -> FloatArray:
        positive = np.clip(super().chances(parameters, states, design)[..., 1], 0, 1)
        if np.any(parameters.get("insight", 0)):
            for k, share in enumerate(np.split(positive, len(states))):
                own = one_draw(parameters, k)
                surprise = surprises(own, design, states[k] @ self.trait.nodes)
                share[:] = ndtr(ndtri(share) + surprise @ own["insight"] / self._widening(surprise))
        return np.stack([1 - positive, positive], axis=-1)

    def by_class(self, parameters: Parameters, log_weights: Array, table: Array, xp: Backend = NUMPY) -> Array:
        return self.in_closed_form(parameters, parameters["thresholds"])

    def truths(
        self, positive: FloatArray, surprise: sparse.csr_array, row: IntArray, rng: np.random.Generator
    ) -> IntArray:
        """(draw, item), from the probabilities (draw, row). Each draw has its own insights."""
        noise = (surprise @ rng.normal(0, self.scale, (surprise.shape[1], len(positive)))).T
        margin = (ndtri(positive) * self._widening(surprise) + noise)[:, row]
        return (rng.standard_normal(margin.shape) < margin).astype(np.int8)

    def _widening(self, surprise: sparse.csr_array) -> FloatArray:
        return np.sqrt(1 + self.scale**2 * surprise.power(2).sum(axis=1))
