"""The hierarchical prior that pools annotators.

Each annotator has a vector of unconstrained effects, of a few kinds (skill, leniency, ...):

    effect[annotator] ~ Normal(typical, spread[kind])
    typical           ~ Normal(mean, sd)
    spread[kind]      ~ LogNormal(log of its median, LOG_SPREAD_SD)
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.errors import DataError
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import TINY
from bayes_annot.signatures import check_fields

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

LOG_SPREAD_SD = 0.5
"""The sd of a log spread. Keeping spreads away from zero is what lets NUTS cope with three annotators."""
STEPS = 3 * np.linspace(0, 1, 100) ** 2
"""The changes in a log spread among which `next_spread` interpolates."""
RATINGS_TO_CENTRE = 60
"""About how many ratings tell as much of an annotator's effect as the other annotators do."""
HIERARCHY_DIMS: Dims = {"effects": ("annotator", "effect"), "typical": ("effect",), "spread": ("kind",)}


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
        check_fields(self)
        if not (np.isfinite([self.mean, self.sd, self.spread]).all() and self.sd > 0 and self.spread > 0):
            raise DataError(f"{self} is not a prior: give finite numbers, with sd and spread above zero.")


type Kinds = dict[str, Pooled | tuple[Pooled, int]]
"""The prior of each kind of effect. With a size beside it, an annotator has a vector of that kind."""


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The priors of all of a model's effects, side by side."""

    given: Kinds

    @cached_property
    def kinds(self) -> dict[str, tuple[Pooled, int]]:
        """Each kind that an annotator has, with its prior and size."""
        sized = {name: kind if isinstance(kind, tuple) else (kind, 1) for name, kind in self.given.items()}
        return {name: kind for name, kind in sized.items() if kind[1]}

    @cached_property
    def kind(self) -> IntArray:
        """(effect,): the position of its kind."""
        return np.repeat(np.arange(len(self.kinds)), np.array([size for _, size in self.kinds.values()], dtype=int))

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
    def coords(self) -> dict[str, list[Any]]:
        names = [name if n == 1 else f"{name}_{k + 1}" for name, (_, n) in self.kinds.items() for k in range(n)]
        terms = {f"{name}_term": list(range(1, n + 1)) for name, (_, n) in self.kinds.items() if self._terms(name)}
        return {"effect": names, "kind": list(self.kinds)} | terms

    @property
    def views(self) -> Dims:
        """The dimensions of the variables of `by_kind`."""
        own = {name: ("annotator", *self._terms(name)) for name in self.kinds}
        return own | {f"typical_{name}": self._terms(name) for name in own} | {f"spread_{name}": () for name in own}

    def named(self, effects: Array, xp: Backend = NUMPY) -> Parameters:
        """Effects (..., effect) by their kinds."""
        found, end = {}, 0
        for name in self.given:
            start, end = end, end + self.kinds.get(name, (None, 0))[1]
            value = effects[
                ..., slice(xp.constant(start), xp.constant(end)) if self._terms(name) else xp.constant(start)
            ]
            found[name] = xp.named(name, value) if end > start else value
        return found

    def by_kind(self, draws: Draws) -> Draws:
        """The effects, their typical values and their spreads under the names that the graph gives them."""
        if not is_pooled(draws):
            return {}
        effects, typical = self.named(draws["effects"]), self.named(draws["typical"])
        found: Draws = {}
        for k, name in enumerate(self.kinds):
            found |= {name: effects[name], f"typical_{name}": typical[name], f"spread_{name}": draws["spread"][..., k]}
        return found

    def declare(
        self, graph: "Builder", n_ratings: FloatArray, first: tuple[str, ...] = (), shift: Array = None
    ) -> Parameters:
        """The same in PyMC. Chains start with the typical value of the `first` kinds above its mean.

        `shift` (annotator, effect) is what formulas add to the typical values.
        """
        typical, spread = [], []
        for name, (prior, _) in self.kinds.items():
            normal = graph.StartedHigh if name in first else "Normal"
            typical.append(graph.free(f"typical_{name}", normal, prior.mean, prior.sd))
            spread.append(graph.free(f"spread_{name}", "LogNormal", np.log(prior.spread), LOG_SPREAD_SD))
        mean, sd = graph.named("typical", graph.joined(typical)), graph.named("spread", graph.joined(spread))
        centring = n_ratings / (n_ratings + RATINGS_TO_CENTRE)
        return self.named(
            graph.pooled("effects", mean if shift is None else mean + shift, sd, self.kind, centring), graph
        )

    def log_prior(self, draws: Draws) -> Draws:
        """(draw,) for the typical value and the spread of each kind."""
        values, found = self.by_kind(draws), {}
        for name, (prior, _) in self.kinds.items():
            found[f"typical_{name}"] = log_normal(values[f"typical_{name}"], prior.mean, prior.sd)
            found[f"spread_{name}"] = log_spread_prior(values[f"spread_{name}"], prior.spread)
        return found

    def signs(self, *flipped: str) -> FloatArray:
        """(effect,): −1 for the effects of these kinds, and 1 for the rest."""
        return np.array([-1.0 if name in flipped else 1.0 for name in self.kinds])[self.kind]

    def mirrored(self, draws: Draws, flipped: tuple[str, ...]) -> Draws:
        return {name: draws[name] * self.signs(*flipped) for name in ("effects", "typical") if is_pooled(draws)}

    def sample(self, n_annotators: int, rng: np.random.Generator) -> Parameters:
        typical = rng.normal(self.mean, self.sd)
        spread = rng.lognormal(np.log(self.median_spread), LOG_SPREAD_SD)
        effects = rng.normal(typical, spread[self.kind], (n_annotators, len(typical)))
        return {"effects": effects, "typical": typical, "spread": spread}

    def population_sample(self, draws: Draws, n: int = 32) -> Parameters:
        """The named effects (draw, n) of an evenly spread sample of the population, the same on every call."""
        quantiles = np.tile(ndtri((np.arange(n // 2) + 0.5) / (n // 2)), (len(self.kind), 1))
        half = np.random.default_rng(0).permuted(quantiles, axis=1).T
        spread = draws["spread"][..., None, self.kind]
        return self.named(draws["typical"][..., None, :] + spread * np.concatenate([half, -half]))

    def _terms(self, name: str) -> tuple[str, ...]:
        return (f"{name}_term",) if isinstance(self.given[name], tuple) else ()

    def fitted_spread(self, deviation: FloatArray, variance: FloatArray, spread: FloatArray) -> FloatArray:
        """`next_spread` for each kind, from each effect's distance from the typical one and its posterior variance."""
        determined = 1 - variance / spread[self.kind] ** 2
        sums = (np.bincount(self.kind, x.sum(axis=0)) for x in (deviation**2, determined, determined**2))
        return np.array([next_spread(*one) for one in zip(spread, self.median_spread, *sums, strict=True)])


def next_spread(spread: float, median: float, squares: float, determined: float, twice: float) -> float:
    """One step toward a spread's posterior mode, with the effects integrated out by Laplace's method.

    This is MacKay's update, in which an effect counts only for the share of it that the data rather than the prior
    determine. The last three arguments are sums over the effects: of their squares, of those shares, and of the shares'
    squares. The update holds all these fixed. Where the data say very little they would grow with the spread, and the
    step would overshoot and never settle. So it ends early if the mode comes sooner once they are allowed to move.
    """
    own = np.array([[1.0], [min(max(twice, 0) / max(determined, TINY), 1)]])

    def slope(steps: FloatArray) -> FloatArray:
        ratio = np.exp(2 * steps)
        gain = ratio / (1 - own + own * ratio)
        pull = (np.log(spread / median) + steps) / LOG_SPREAD_SD**2
        return (squares / spread**2 * gain**2 / ratio - determined * gain - pull).T

    side = np.sign(slope(np.zeros(1))[0, 0])
    rising = np.minimum.accumulate((side * slope(side * STEPS)).min(axis=1))
    return spread * np.exp(side * np.interp(0, -rising, STEPS))


def is_pooled(draws: Draws) -> bool:
    """Those of maximum likelihood are not, and have no population."""
    return "typical" in draws


def log_normal(value: FloatArray, mean: float, sd: FloatArray | float) -> FloatArray:
    """(draw,): the log density of independent normals (draw, ...)."""
    return -(((value - mean) / sd) ** 2 / 2 + np.log(np.sqrt(2 * np.pi) * sd)).reshape(len(value), -1).sum(axis=1)


def log_spread_prior(spread: FloatArray, median: float) -> FloatArray:
    return log_normal(np.log(spread), np.log(median), LOG_SPREAD_SD) - np.log(spread)
