"""The hierarchical prior that pools annotators.

Each annotator has a vector of unconstrained effects, of a few kinds (skill, leniency, ...):

    effect[annotator] ~ Normal(typical, spread[kind])
    typical           ~ Normal(mean, sd)
    spread[kind]      ~ LogNormal(log of its median, LOG_SPREAD_SD)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.errors import DataError
from bayes_annot.models.base import Draws, Parameters

LOG_SPREAD_SD = 0.5
"""The sd of a log spread. Keeping spreads away from zero is what lets NUTS cope with three annotators."""
HIERARCHY_DIMS = {"effects": ("annotator", "effect"), "typical": ("effect",), "spread": ("kind",)}


@dataclass(frozen=True)
class Pooled:
    """The prior of one kind of annotator effect.

    The typical annotator's value is Normal(`mean`, `sd`). Annotators lie around it with a standard deviation that is
    learned, and whose prior median is `spread`.
    """

    mean: float
    sd: float
    spread: float

    def __post_init__(self) -> None:
        if not (np.isfinite([self.mean, self.sd, self.spread]).all() and self.sd > 0 and self.spread > 0):
            raise DataError(f"{self} is not a prior: give finite numbers, with sd and spread above zero.")


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The priors of all of a model's effects, side by side."""

    kinds: dict[str, tuple[Pooled, int]]
    """For each kind of effect, its prior and how many of that kind an annotator has."""

    @classmethod
    def of(cls, **kinds: tuple[Pooled, int]) -> "Hierarchy":
        return cls({name: (prior, size) for name, (prior, size) in kinds.items() if size > 0})

    @cached_property
    def kind(self) -> IntArray:
        """(effect,): the position of its kind."""
        return np.repeat(np.arange(len(self.kinds)), [size for _, size in self.kinds.values()])

    @cached_property
    def mean(self) -> FloatArray:
        return np.array([prior.mean for prior, _ in self.kinds.values()], dtype=float)[self.kind]

    @cached_property
    def sd(self) -> FloatArray:
        return np.array([prior.sd for prior, _ in self.kinds.values()], dtype=float)[self.kind]

    @cached_property
    def median_spread(self) -> FloatArray:
        return np.array([prior.spread for prior, _ in self.kinds.values()], dtype=float)

    @property
    def coords(self) -> dict[str, list[str]]:
        names = [
            name if size == 1 else f"{name}_{k + 1}" for name, (_, size) in self.kinds.items() for k in range(size)
        ]
        return {"effect": names, "kind": list(self.kinds)}

    def signs(self, *flipped: str) -> FloatArray:
        """(effect,): −1 for the effects of these kinds, and 1 for the rest."""
        return np.array([-1.0 if name in flipped else 1.0 for name in self.kinds])[self.kind]

    def sample(self, n_annotators: int, rng: np.random.Generator) -> Parameters:
        typical = rng.normal(self.mean, self.sd)
        spread = rng.lognormal(np.log(self.median_spread), LOG_SPREAD_SD)
        effects = rng.normal(typical, spread[self.kind], (n_annotators, len(typical)))
        return {"effects": effects, "typical": typical, "spread": spread}

    def population_sample(self, draws: Draws, n: int = 32) -> FloatArray:
        """(draw, n, effect): an evenly spread sample of the population, the same on every call."""
        quantiles = np.tile(ndtri((np.arange(n // 2) + 0.5) / (n // 2)), (len(self.kind), 1))
        half = np.random.default_rng(0).permuted(quantiles, axis=1).T
        return draws["typical"][..., None, :] + draws["spread"][..., None, self.kind] * np.concatenate([half, -half])

    def fitted_spread(self, deviation: FloatArray, variance: FloatArray, spread: FloatArray) -> FloatArray:
        """One step toward the spreads' posterior mode, with the effects integrated out by Laplace's method.

        `deviation` and `variance` are each effect's distance from the typical one and its posterior variance. This is
        MacKay's update, in which an annotator counts only as far as the data rather than the prior fixes the effect.
        """
        squares = np.bincount(self.kind, (deviation**2).sum(axis=0))
        determined = np.bincount(self.kind, (1 - variance / spread[self.kind] ** 2).sum(axis=0))
        log_spread, precision = np.log(spread), LOG_SPREAD_SD**-2
        for _ in range(20):
            pull = squares * np.exp(-2 * log_spread)
            slope = pull - determined - precision * (log_spread - np.log(self.median_spread))
            log_spread += np.clip(slope / (2 * pull + precision), -1, 1)
        return np.exp(log_spread)


def check_numbers(name: str, value: Any, size: int, allowed: Callable[[float], bool], wanted: str) -> None:
    """`value` must be one finite number, or a sequence of `size` of them, each allowed."""
    numbers = [value] if size == 1 else list(value) if isinstance(value, tuple | list) else []
    if len(numbers) != size or not all(
        isinstance(x, Real) and np.isfinite(float(x)) and allowed(float(x)) for x in numbers
    ):
        raise DataError(f"{name}={value!r} cannot be used: give {wanted}.")


def check_concentration(name: str, value: Any, size: int = 2) -> None:
    kind = "a Beta prior, as a pair like (2, 10)" if size == 2 else "one number"
    check_numbers(name, value, size, lambda x: x >= 1, f"{kind}. 1 is flat, and a prior below 1 has no mode")


def contrasts(n: int) -> FloatArray:
    """(n, n): an orthonormal cosine basis. Row 0 is constant, row 1 rises steadily, and later rows wiggle more."""
    basis = -np.cos(np.pi * np.arange(n)[:, None] * (np.arange(n) + 0.5) / max(n, 1))
    basis[:1] = 1
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)
