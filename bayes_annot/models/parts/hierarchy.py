"""The hierarchical prior that pools annotators.

Each annotator has a vector of unconstrained effects, of a few kinds such as skill and leniency. For each kind:

    effect[annotator] ~ Normal(typical, spread)
    typical           ~ Normal(mean, sd)
    spread            ~ LogNormal(log of its median, spread_sd)
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.errors import DataError
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.parts.priors import LogNormal, log_normal
from bayes_annot.numerics.mixture import TINY
from bayes_annot.signatures import check_fields

LOG_CHANGES = 0.9 * np.linspace(0, 1, 100) ** 2
"""These are the changes in a log spread among which `next_spread` interpolates."""
HIERARCHY_DIMS: Dims = {"effects": ("annotator", "effect"), "typical": ("effect",), "spread": ("kind",)}


@dataclass(frozen=True)
class Pooled:
    """This is the prior of one kind of annotator effect.

    The typical annotator's value is Normal(`mean`, `sd`). Annotators lie around it with a standard deviation whose
    prior is log-normal, with median `spread` and log sd `spread_sd`. With `spread_sd=0` it is fixed at `spread`.
    """

    mean: float
    sd: float
    spread: float
    spread_sd: float = 0.5

    def __post_init__(self) -> None:
        check_fields(self)
        is_finite = np.isfinite([self.mean, self.sd, self.spread, self.spread_sd]).all()
        if not (is_finite and self.sd > 0 and self.spread > 0 and self.spread_sd >= 0):
            raise DataError(f"{self} is not a prior: give finite numbers, with sd and spread above zero.")

    @property
    def coefficient_sd(self) -> float:
        """This is the prior sd of a formula's standardised coefficient.

        Kinds of annotator may differ by as much as the typical one is in doubt, or as two annotators often do.
        """
        return max(self.sd, 2 * self.spread)


type Kinds = dict[str, Pooled | tuple[Pooled, int]]
"""These are the priors of each kind of effect. With a size beside one, an annotator has a vector of that kind."""


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """These are the priors of all of a model's effects, side by side."""

    given: Kinds

    @cached_property
    def sizes(self) -> dict[str, int]:
        """This is how many effects of each kind an annotator has, which may be none."""
        return {name: kind[1] if isinstance(kind, tuple) else 1 for name, kind in self.given.items()}

    @cached_property
    def kinds(self) -> dict[str, Pooled]:
        """These are the priors of the kinds of which an annotator has any."""
        priors = {name: kind[0] if isinstance(kind, tuple) else kind for name, kind in self.given.items()}
        return {name: prior for name, prior in priors.items() if self.sizes[name]}

    @cached_property
    def kind(self) -> IntArray:
        """This is the position of each effect's kind."""
        return np.repeat(np.arange(len(self.kinds)), np.array([self.sizes[name] for name in self.kinds], dtype=int))

    @cached_property
    def mean(self) -> FloatArray:
        """This is the prior mean of each effect's typical value."""
        return np.array([prior.mean for prior in self.kinds.values()], dtype=float)[self.kind]

    @cached_property
    def sd(self) -> FloatArray:
        """This is the prior sd of each effect's typical value."""
        return np.array([prior.sd for prior in self.kinds.values()], dtype=float)[self.kind]

    @cached_property
    def median_spread(self) -> FloatArray:
        """This is the prior median of each kind's spread."""
        return np.array([prior.spread for prior in self.kinds.values()], dtype=float)

    @property
    def coords(self) -> dict[str, list[Any]]:
        """These are the labels along the dimensions of `HIERARCHY_DIMS` and of `views`."""
        effects: list[str] = []
        coords: dict[str, list[Any]] = {"effect": effects, "kind": list(self.kinds)}
        for name in self.kinds:
            terms = list(range(1, self.sizes[name] + 1))
            effects += [f"{name}_{term}" for term in terms] if len(terms) > 1 else [name]
            coords |= dict.fromkeys(self._term_dims(name), terms)
        return coords

    @property
    def views(self) -> Dims:
        """These are the dimensions of the variables of `by_kind`."""
        dims: Dims = {}
        for name in self.kinds:
            terms = self._term_dims(name)
            dims |= {name: ("annotator", *terms), f"typical_{name}": terms, f"spread_{name}": ()}
        return dims

    def named(self, effects: FloatArray) -> Parameters:
        """Split effects (..., effect) by their kinds."""
        found, start = {}, 0
        for name, size in self.sizes.items():
            found[name] = effects[..., start : start + size] if self._term_dims(name) else effects[..., start]
            start += size
        return found

    def by_kind(self, draws: Draws) -> Draws:
        """Return the effects, their typical values and their spreads under the names that the graph gives them."""
        if not is_pooled(draws):
            return {}
        effects, typical = self.named(draws["effects"]), self.named(draws["typical"])
        found: Draws = {}
        for k, name in enumerate(self.kinds):
            found |= {name: effects[name], f"typical_{name}": typical[name], f"spread_{name}": draws["spread"][..., k]}
        return found

    def log_prior(self, draws: Draws) -> Draws:
        """Return the log density of each draw of the typical values, and of the spreads that are learned."""
        values, found = self.by_kind(draws), {}
        for name, prior in self.kinds.items():
            found[f"typical_{name}"] = log_normal(values[f"typical_{name}"], prior.mean, prior.sd)
            if prior.spread_sd:
                spread = LogNormal(f"spread_{name}", np.log(prior.spread), prior.spread_sd)
                found[spread.name] = spread.log_density(values[spread.name])
        return found

    def signs(self, *flipped: str) -> FloatArray:
        """Return −1 for each effect of these kinds, and 1 for the rest."""
        return np.array([-1.0 if name in flipped else 1.0 for name in self.kinds])[self.kind]

    def mirrored(self, draws: Draws, flipped: tuple[str, ...]) -> Draws:
        """Return the effects and their typical values, with those of these kinds negated."""
        return {name: draws[name] * self.signs(*flipped) for name in ("effects", "typical") if is_pooled(draws)}

    def sample(self, n_annotators: int, rng: np.random.Generator) -> Parameters:
        """Draw a population, and annotators from it."""
        typical = rng.normal(self.mean, self.sd)
        spread = rng.lognormal(np.log(self.median_spread), [prior.spread_sd for prior in self.kinds.values()])
        effects = rng.normal(typical, spread[self.kind], (n_annotators, len(typical)))
        return {"effects": effects, "typical": typical, "spread": spread}

    def population_sample(self, draws: Draws, n: int = 32) -> Parameters:
        """Return the named effects (draw, n) of an evenly spread sample of the population, the same on every call."""
        quantiles = np.tile(ndtri((np.arange(n // 2) + 0.5) / (n // 2)), (len(self.kind), 1))
        half = np.random.default_rng(0).permuted(quantiles, axis=1).T
        spread = draws["spread"][..., None, self.kind]
        return self.named(draws["typical"][..., None, :] + spread * np.concatenate([half, -half]))

    def fitted_spread(self, deviation: FloatArray, variance: FloatArray, spread: FloatArray) -> FloatArray:
        """Apply `next_spread` to each kind, from each effect's distance from the typical one and its variance."""
        determined = 1 - variance / spread[self.kind] ** 2
        sums = [np.bincount(self.kind, terms.sum(axis=0)) for terms in (deviation**2, determined, determined**2)]
        return np.array([next_spread(*one) for one in zip(self.kinds.values(), spread, *sums, strict=True)])

    def _term_dims(self, name: str) -> tuple[str, ...]:
        return (f"{name}_term",) if isinstance(self.given[name], tuple) else ()


def next_spread(prior: Pooled, spread: float, squares: float, determined: float, determined_squares: float) -> float:
    """Take one step toward a spread's posterior mode, with the effects integrated out by Laplace's method.

    An effect counts only for the share of it that the data rather than the prior determine, as in MacKay's update. The
    last three arguments are sums over the effects: of their squares, of those shares, and of the shares' squares. The
    effects and their shares grow with the spread, and the step allows for that as if all had the usual share.
    """
    if not prior.spread_sd:
        return spread
    share = min(max(determined_squares, 0) / max(determined, TINY), 1)

    def gradient(log_change: FloatArray) -> FloatArray:
        ratio = np.exp(2 * log_change)
        growth = ratio / (1 - share + share * ratio)
        of_prior = (np.log(spread / prior.spread) + log_change) / prior.spread_sd**2
        return squares / spread**2 * growth**2 / ratio - determined * growth - of_prior

    side = np.sign(gradient(np.zeros(1))[0])
    still_rising = np.minimum.accumulate(side * gradient(side * LOG_CHANGES))
    return spread * np.exp(side * np.interp(0, -still_rising, LOG_CHANGES))


def is_pooled(draws: Draws) -> bool:
    """Say whether the draws have a population. Those of maximum likelihood have none."""
    return "typical" in draws
