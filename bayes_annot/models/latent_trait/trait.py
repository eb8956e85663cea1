"""The trait on a grid: a standard normal, or a mixture of two normals."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax, ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.parts.priors import Normal
from bayes_annot.models.parts.states import States
from bayes_annot.numerics.mixture import normalise

NARROWEST = 0.15
"""Neither normal has a smaller sd than this, which the grid still resolves."""


class Components(NamedTuple):
    """The two normals lie at ±`centre`, where centre² + sd² = 1. `trait_separation` is about log(centre / sd)."""

    centre: FloatArray
    sd: FloatArray
    upper_share: FloatArray


@dataclass(frozen=True, eq=False)
class Trait(States):
    """The states are evenly spaced nodes. For smooth integrands that beats Gauss-Hermite's at equal cost."""

    n_nodes: int
    reach: float
    """The nodes run from minus this to this."""
    separation: tuple[float, float] | None = None
    """These are the prior mean and sd of `trait_separation`. Without them the trait is a standard normal."""
    balance_sd: float = 1.0

    @property
    def size(self) -> int:
        return self.n_nodes

    @property
    def priors(self) -> tuple[Normal, ...]:
        if self.separation is None:
            return ()
        return Normal("trait_separation", *self.separation), Normal("trait_balance", 0, self.balance_sd)

    @cached_property
    def nodes(self) -> FloatArray:
        """These are the values of the trait."""
        return np.linspace(-self.reach, self.reach, self.size)

    @cached_property
    def normal(self) -> FloatArray:
        """These are the log weights of a standard normal."""
        return log_softmax(-(self.nodes**2) / 2)

    @property
    def scores(self) -> FloatArray:
        return self.nodes / 2  # two clear classes lie at about ±1, and their coefficients are then log odds

    def components(self, parameters: Parameters) -> Components:
        """Return the two normals."""
        if self.separation is None:
            return Components(np.zeros(()), np.ones(()), np.full((), 0.5))
        between = (1 - NARROWEST**2) * expit(2 * parameters["trait_separation"])
        return Components(np.sqrt(between), np.sqrt(1 - between), expit(parameters["trait_balance"]))

    def log_weights(self, parameters: Parameters) -> FloatArray:
        centre, sd, upper_share = (value[..., None] for value in self.components(parameters))
        upper = np.exp(-(((self.nodes - centre) / sd) ** 2) / 2)
        lower = np.exp(-(((self.nodes + centre) / sd) ** 2) / 2)
        density = upper_share * upper + (1 - upper_share) * lower + 1e-280
        return np.log(density / density.sum(axis=-1, keepdims=True))

    def start(self, design: Design, attempt: int, seed: int) -> FloatArray:
        """Each item begins near the normal score of its mean rank, moved down if few votes are high."""
        usage = design.layout.usage.sum(axis=0)
        high_votes = np.clip(usage @ design.layout.scale.response_votes() / usage.sum(), 0.05, 0.95)
        offset = 0.5 * ndtri(1 - high_votes if design.is_reversed else high_votes)
        guess = 1.5 * ndtri(design.mean_rank()) + (offset if self.separation else 0)
        if attempt:
            guess += np.random.default_rng([seed, attempt]).normal(size=len(guess))
        return normalise(self.normal - 2 * (self.nodes - guess[:, None]) ** 2)[1]

    def mirrored(self, draws: Draws) -> Draws:
        return {"trait_balance": -draws["trait_balance"]} if self.priors else {}
