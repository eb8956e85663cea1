"""The binormal model's table, and its derivatives."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.responses import Response
from bayes_annot.numerics.backend import Array, Backend
from bayes_annot.numerics.newton import DAMPING, DenseInformation
from bayes_annot.numerics.probit import probit_fisher
from bayes_annot.numerics.roc import rate_above, trapezoid_auc

MOST_ASYMMETRY = np.log(20) / 2
"""ML keeps b between 1/20 and 20. A curve that reaches either is creeping to a limit, and is reported as undefined."""
SIDE = np.array([[-1.0], [1.0]])  # (class, 1): 2z − 1


@dataclass(frozen=True, eq=False)
class TwoNormals(Response):
    """Effects are the separation, the asymmetry if there are over two levels, and those of the thresholds."""

    bound: float = np.inf
    """This limits the size of the asymmetry."""

    mirrored: ClassVar = ("separation", "asymmetry")

    @property
    def n_own(self) -> int:
        """This is the number of effects before those of the thresholds."""
        return 2 if self.n_levels > 2 else 1

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        asymmetry = np.clip(effects.get("asymmetry", 0 * effects["separation"]), -self.bound, self.bound)
        return {"separation": effects["separation"], "asymmetry": asymmetry, "thresholds": self.thresholds(effects)}

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        return xp.normal_intervals(_edges(parameters))

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, DenseInformation]:
        parameters = self.at(effects)
        edges = _edges(parameters)
        scale = np.exp(-SIDE * parameters["asymmetry"][:, None, None])
        by_own = np.stack(np.broadcast_arrays(-SIDE * scale / 2, -SIDE * edges)[: self.n_own], axis=-1)
        by_threshold = self.thresholds.derivative(effects[:, self.n_own :])
        gradient, information = probit_fisher(edges, counts, by_own, scale, by_threshold)
        is_held = np.abs(parameters["asymmetry"]) == self.bound
        if is_held.any():
            # A step inward is worth taking only if it still points inward once the other effects have adjusted.
            at_the_bound = DenseInformation(information.matrix[is_held])
            step = at_the_bound.solve(np.full(effects.shape[1], DAMPING), gradient[is_held])
            is_held[is_held] = step[:, 1] * effects[is_held, 1] > 0
            gradient[is_held, 1] = information.matrix[is_held, 1] = information.matrix[is_held, :, 1] = 0
        return gradient, information

    def guess(self, counts: FloatArray) -> FloatArray:
        table = counts + 0.5 / counts.shape[-1]
        table /= table.sum(axis=-1, keepdims=True)
        own = np.zeros((len(counts), self.n_own))
        own[:, 0] = np.sqrt(2) * ndtri(trapezoid_auc(table[:, 0], table[:, 1]))
        balanced = table.mean(axis=1) * counts.sum(axis=(1, 2))[:, None]
        return np.concatenate([own, self.thresholds.guess(balanced, np.hypot(1, own[:, 0] / 2))], axis=1)

    def undefined(self, effects: FloatArray, counts: FloatArray) -> Parameters:
        """A curve needs an interior operating point, and its slope needs a third level in use and a finite optimum."""
        total = counts.sum(axis=-1, keepdims=True)
        above = rate_above(counts / np.maximum(total, 1e-12)) * total
        interior = (np.minimum(above, total - above).min(axis=1) > 1e-3).any(axis=-1)
        has_slope = (counts.sum(axis=1) > 0.5).sum(axis=-1) > self.n_own
        finite = np.abs(self.at(effects)["asymmetry"]) < 0.99 * self.bound
        return {"lacks_curve": (~(interior & has_slope & finite)).astype(float)}


def _edges(parameters: Parameters) -> FloatArray:
    """Return each threshold in standard units of each class, as (..., annotator, class, boundary)."""
    distance = parameters["thresholds"][..., None, :] - SIDE * parameters["separation"][..., None, None] / 2
    return distance * np.exp(-SIDE * parameters["asymmetry"][..., None, None])
