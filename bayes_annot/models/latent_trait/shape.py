"""The shape of the trait: two normal lumps, which may lie on top of each other or far apart."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.parts.hierarchy import log_normal
from bayes_annot.models.parts.states import Trait
from bayes_annot.numerics.backend import NUMPY, Array, Backend

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

NARROWEST = 0.15
"""The least sd of a lump. No class is wholly uniform, and the grid resolves one this narrow."""
PRIOR_SD = {"trait_separation": 1.0, "trait_balance": 1.5}


@dataclass(frozen=True, eq=False)
class Lumps(Trait):
    """The lumps lie at ±m with sd s, where m² + s² = 1, so zero is the midpoint between them.

    `trait_separation` is about log(m / s), and `trait_balance` is the log odds of the upper lump.
    """

    n_free = 2
    sd = np.array(list(PRIOR_SD.values()))

    @property
    def dims(self) -> Dims:
        return dict.fromkeys(PRIOR_SD, ())

    def lumps(self, parameters: Parameters, xp: Backend = NUMPY) -> tuple[Array, Array, Array]:
        between = (1 - NARROWEST**2) * xp.sigmoid(2 * parameters["trait_separation"])
        return xp.sqrt(between), xp.sqrt(1 - between), xp.sigmoid(parameters["trait_balance"])

    def log_weights(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        (m, s, p), nodes = (value[..., None] for value in self.lumps(parameters, xp)), xp.constant(self.nodes)
        density = p * xp.exp(-(((nodes - m) / s) ** 2) / 2) + (1 - p) * xp.exp(-(((nodes + m) / s) ** 2) / 2) + 1e-280
        return xp.log(density / density.sum(axis=-1, keepdims=True))

    def parameters(self, x: FloatArray) -> Parameters:
        return {name: x[..., k] for k, name in enumerate(PRIOR_SD)}

    def objective(self, x: FloatArray, counts: FloatArray | float) -> tuple[float, FloatArray]:
        return -float(x**2 @ self.sd**-2) / 2, -x / self.sd**2

    def sample(self, rng: np.random.Generator) -> Parameters:
        return self.parameters(rng.normal(0, self.sd))

    def log_prior(self, draws: Draws) -> Draws:
        return {name: log_normal(draws[name], 0, sd) for name, sd in PRIOR_SD.items()}

    def declare(self, graph: "Builder", shares: Array | None) -> Parameters:
        return {name: graph.free(name, "Normal", 0, sd) for name, sd in PRIOR_SD.items()}

    def mirrored(self, draws: Draws) -> Draws:
        return {"trait_balance": -draws["trait_balance"]}
