"""The priors of the parameters that all annotators share, on the unconstrained numbers that the fast path works on."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit, gammaln, log_softmax, softmax

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.numerics.mixture import safe_log


class Prior(Protocol):
    """This is the prior of one named parameter, whose unconstrained numbers are `x`."""

    @property
    def name(self) -> str: ...

    @property
    def dims(self) -> tuple[str, ...]: ...

    @property
    def centre(self) -> FloatArray:
        """This is the `x` at which the prior peaks."""

    def value(self, x: FloatArray) -> FloatArray:
        """Return the parameter at `x`, which may have leading axes."""

    def unconstrained(self, value: FloatArray) -> FloatArray:
        """Return the `x` of a value."""

    def kernel(self, x: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the log density of `x` up to a constant, its gradient, and the diagonal of minus its Hessian."""

    def sample(self, rng: np.random.Generator) -> FloatArray:
        """Draw a value."""

    def log_density(self, values: FloatArray) -> FloatArray:
        """Return the log density of each draw of the value."""


@dataclass(frozen=True, eq=False)
class Normal:
    """The parameter's entries are independent normals."""

    name: str
    mean: float
    sd: float
    shape: tuple[int, ...] = ()
    dims: tuple[str, ...] = ()

    @property
    def centre(self) -> FloatArray:
        return np.full(math.prod(self.shape), float(self.mean))

    def value(self, x: FloatArray) -> FloatArray:
        return x.reshape((*x.shape[:-1], *self.shape))

    def unconstrained(self, value: FloatArray) -> FloatArray:
        return np.ravel(value)

    def kernel(self, x: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        z = (x - self.mean) / self.sd
        return -float(z @ z) / 2, -z / self.sd, np.full(len(x), self.sd**-2.0)

    def sample(self, rng: np.random.Generator) -> FloatArray:
        return self.value(rng.normal(self.centre, self.sd))

    def log_density(self, values: FloatArray) -> FloatArray:
        return log_normal(values, self.mean, self.sd)


class LogNormal(Normal):
    """The parameter's logarithm is normal."""

    def value(self, x: FloatArray) -> FloatArray:
        return np.exp(super().value(x))

    def unconstrained(self, value: FloatArray) -> FloatArray:
        return np.log(np.ravel(value))

    def log_density(self, values: FloatArray) -> FloatArray:
        return log_normal(np.log(values), self.mean, self.sd) - np.log(values)


@dataclass(frozen=True, eq=False)
class Dirichlet:
    """The parameter holds shares, and `x` their log odds against the first. Without dims it is the second of two."""

    name: str
    concentration: FloatArray
    dims: tuple[str, ...] = ()

    @property
    def centre(self) -> FloatArray:
        return np.log(self.concentration[1:] + 1e-12) - np.log(self.concentration[0] + 1e-12)

    def shares(self, value: FloatArray) -> FloatArray:
        """Return all the shares, along the last axis."""
        return value if self.dims else np.stack([1 - value, value], axis=-1)

    def value(self, x: FloatArray) -> FloatArray:
        return softmax(np.insert(x, 0, 0, axis=-1), axis=-1) if self.dims else expit(x[..., 0])

    def unconstrained(self, value: FloatArray) -> FloatArray:
        log_shares = safe_log(self.shares(value))
        return log_shares[1:] - log_shares[0]

    def kernel(self, x: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        log_shares = log_softmax(np.r_[0, x])
        shares, total = np.exp(log_shares[1:]), self.concentration.sum()
        gradient = self.concentration[1:] - total * shares
        return float(self.concentration @ log_shares), gradient, total * shares * (1 - shares)

    def sample(self, rng: np.random.Generator) -> FloatArray:
        shares = rng.dirichlet(self.concentration)
        return shares if self.dims else shares[..., 1]

    def log_density(self, values: FloatArray) -> FloatArray:
        constant = gammaln(self.concentration.sum()) - gammaln(self.concentration).sum()
        return constant + safe_log(self.shares(values)) @ (self.concentration - 1)


class Priors:
    """These are several priors, whose unconstrained numbers stand end to end in one vector."""

    def __init__(self, priors: Iterable[Prior]) -> None:
        self.each = tuple(priors)
        self.centre = np.concatenate([np.empty(0), *(prior.centre for prior in self.each)])
        ends = np.cumsum([0, *(len(prior.centre) for prior in self.each)]).tolist()
        self.places = {prior.name: slice(ends[k], ends[k + 1]) for k, prior in enumerate(self.each)}
        self.dims: Dims = {prior.name: prior.dims for prior in self.each}

    def __len__(self) -> int:
        return len(self.centre)

    def values(self, x: FloatArray) -> Parameters:
        """Return the parameters at vectors along the last axis."""
        return {prior.name: prior.value(x[..., self.places[prior.name]]) for prior in self.each}

    def unconstrained(self, parameters: Parameters) -> FloatArray:
        """Return the vector of one set of parameters."""
        return np.concatenate([np.empty(0), *(prior.unconstrained(parameters[prior.name]) for prior in self.each)])

    def kernel(self, x: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return `Prior.kernel` of the whole vector."""
        value, gradient, precision = 0.0, np.empty(len(x)), np.empty(len(x))
        for prior in self.each:
            place = self.places[prior.name]
            own, gradient[place], precision[place] = prior.kernel(x[place])
            value += own
        return value, gradient, precision

    def sample(self, rng: np.random.Generator) -> Parameters:
        """Draw a value of each parameter."""
        return {prior.name: prior.sample(rng) for prior in self.each}

    def log_densities(self, draws: Draws) -> Draws:
        """Return the log density of each draw of each parameter."""
        return {prior.name: prior.log_density(draws[prior.name]) for prior in self.each}


def log_normal(values: FloatArray, mean: float, sd: FloatArray | float) -> FloatArray:
    """Return the log density (draw,) of independent normals (draw, ...)."""
    terms = ((values - mean) / sd) ** 2 / 2 + np.log(np.sqrt(2 * np.pi) * sd)
    return -terms.reshape(len(values), -1).sum(axis=1)
