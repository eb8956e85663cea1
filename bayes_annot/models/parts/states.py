"""What an item can be like, and how often."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import expit, gammaln, log_softmax, logit, ndtri, softmax

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.counting import lacks_a_class
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import TINY, normalise

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder


class States(ABC):
    """By default the states' weights are fixed. EM gives a kind that learns them `n_free` numbers, `x`."""

    n_free = 0
    sd: FloatArray = np.empty(0)
    """Of a normal prior on `x`, for a kind with no M-step in closed form. Fisher scoring then fits it."""
    is_symmetric = True
    """Whether the prior stays the same when the states are reversed."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def log_weights(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., state)"""

    @abstractmethod
    def start(self, design: Design, attempt: int, seed: int) -> FloatArray:
        """(row, state): the probabilities that EM begins from."""

    @property
    def dims(self) -> Dims:
        return {}

    @property
    def scores(self) -> FloatArray:
        """(state,) or (class, state): what a formula for the truth adds to each log weight, for a unit of its sum."""
        return np.linspace(-0.5, 0.5, self.size)

    def parameters(self, x: FloatArray) -> Parameters:
        return {}

    def objective(self, x: FloatArray, counts: FloatArray | float) -> tuple[float, FloatArray]:
        """The log prior plus Σ counts × log_weights, up to a constant, and its gradient. With `sd`, the prior alone."""
        return 0.0, x

    def improved(self, x: FloatArray, counts: FloatArray) -> FloatArray:
        """The M-step in closed form, from the expected number of items in each state."""
        return x

    def with_fitted_spread(self, x: FloatArray, counts: FloatArray) -> tuple[Self, float]:
        """With any scale of its prior that EM learns moved one step, and by what share that changed."""
        return self, 0.0

    def undefined(self, counts: FloatArray) -> Parameters:
        """Marks on the annotators whom maximum likelihood cannot score, from counts (annotator, state, level)."""
        return {}

    def flat(self) -> Self:
        """Without a prior."""
        return self

    def with_jacobian(self) -> Self:
        """With the prior of `x` itself, which is the one that Laplace's method needs."""
        return self

    def sample(self, rng: np.random.Generator) -> Parameters:
        return {}

    def log_prior(self, draws: Draws) -> Draws:
        return {}

    def declare(self, graph: "Builder", shares: Array | None) -> Parameters:
        """The parameters in PyMC. `shares` (class,) stands in for any prior of the prevalence."""
        return {}

    def mirrored(self, draws: Draws) -> Draws:
        """The parameters that change when the states are reversed."""
        return {}


@dataclass(frozen=True, eq=False)
class Classes(States):
    """The states are the classes, and `x` holds the log odds of each against the first."""

    concentration: FloatArray
    """(class,): of the Dirichlet prior of their shares."""
    is_scalar: bool = False
    """Whether `prevalence` is the share of the second of two, and not the shares of all."""

    @classmethod
    def two(cls, prevalence: tuple[float, float] = (2.0, 2.0)) -> Self:
        """Negative and positive, with a Beta prior on the share of positives."""
        return cls(np.array(prevalence[::-1], dtype=float), is_scalar=True)

    def __post_init__(self) -> None:
        vars(self).update(n_free=self.size - 1, is_symmetric=not np.ptp(self.concentration))

    @property
    def size(self) -> int:
        return len(self.concentration)

    @property
    def dims(self) -> Dims:
        return {"prevalence": () if self.is_scalar else ("truth",)}

    @property
    def scores(self) -> FloatArray:
        return super().scores if self.size == 2 else np.eye(self.size)

    def log_weights(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        share = parameters["prevalence"]
        return xp.log((xp.stack([1 - share, share], axis=-1) if self.is_scalar else share) + TINY)

    def start(self, design: Design, attempt: int, seed: int) -> FloatArray:
        return starting_classes(design, attempt, seed)

    def parameters(self, x: FloatArray) -> Parameters:
        return self._named(softmax(np.insert(x, 0, 0, axis=-1), axis=-1))

    def objective(self, x: FloatArray, counts: FloatArray | float) -> tuple[float, FloatArray]:
        total, log_shares = counts + (self.concentration - 1), log_softmax(np.r_[0, x])
        return float(total @ log_shares), (total - total.sum() * np.exp(log_shares))[1:]

    def improved(self, x: FloatArray, counts: FloatArray) -> FloatArray:
        log_counts = np.log(np.maximum(counts + (self.concentration - 1), 1e-12))
        return log_counts[1:] - log_counts[0]

    def undefined(self, counts: FloatArray) -> Parameters:
        return {"lacks_class": lacks_a_class(counts)}

    def flat(self) -> Self:
        return replace(self, concentration=np.ones(self.size))

    def with_jacobian(self) -> Self:
        return replace(self, concentration=self.concentration + 1)

    def sample(self, rng: np.random.Generator) -> Parameters:
        return self._named(rng.dirichlet(self.concentration))

    def log_prior(self, draws: Draws) -> Draws:
        scale = gammaln(self.concentration.sum()) - gammaln(self.concentration).sum()
        return {"prevalence": scale + self.log_weights(draws) @ (self.concentration - 1)}

    def declare(self, graph: "Builder", shares: Array | None) -> Parameters:
        if shares is not None:
            return {"prevalence": graph.named("prevalence", self._named(shares)["prevalence"])}
        if self.is_scalar:
            return {"prevalence": graph.free("prevalence", "Beta", *self.concentration[::-1])}
        return {"prevalence": graph.dirichlet("prevalence", self.concentration)}

    def mirrored(self, draws: Draws) -> Draws:
        return {"prevalence": 1 - draws["prevalence"]}

    def _named(self, shares: Array) -> Parameters:
        return {"prevalence": shares[..., 1] if self.is_scalar else shares}


@dataclass(frozen=True, eq=False)
class Trait(States):
    """Evenly spaced nodes of a standard normal. For smooth integrands this beats Gauss-Hermite at equal cost."""

    n_nodes: int = 41
    reach: float = 4.5

    @property
    def size(self) -> int:
        return self.n_nodes

    @cached_property
    def nodes(self) -> FloatArray:
        return np.linspace(-self.reach, self.reach, self.size)

    @property
    def scores(self) -> FloatArray:
        return self.nodes / 2  # two clear classes lie at ±1, and their coefficients are then log odds

    @cached_property
    def normal(self) -> FloatArray:
        return log_softmax(-(self.nodes**2) / 2)

    def lumps(self, parameters: Parameters, xp: Backend = NUMPY) -> tuple[Array, Array, Array]:
        """As two normal lumps: their distance from zero, their sd, and the upper one's share."""
        return np.array(0.0), np.array(1.0), np.array(0.5)

    def log_weights(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        return xp.constant(self.normal)

    def start(self, design: Design, attempt: int, seed: int) -> FloatArray:
        """Each item begins near the normal score of its mean rank."""
        guess = 1.5 * ndtri(design.mean_rank())
        if attempt:
            guess += np.random.default_rng([seed, attempt]).normal(size=len(guess))
        return normalise(self.normal - 2 * (self.nodes - guess[:, None]) ** 2)[1]


def starting_classes(design: Design, attempt: int, seed: int) -> FloatArray:
    """(row, class): the class probabilities that EM begins from."""
    layout, start = design.layout, design.vote.copy()
    if layout.truth.has_roc and (attempt > 0 or not layout.vote_varies):
        rank = design.mean_rank()
        if attempt > 1:
            rng = np.random.default_rng([seed, attempt])
            rank = expit(rng.uniform(1, 4) * logit(rank) + rng.normal() + rng.normal(size=len(rank)))
        start = np.stack([1 - rank, rank], axis=1)
    elif attempt > 0:
        start += np.random.default_rng([seed, attempt]).dirichlet(np.ones(len(layout.classes)), len(start))
        start /= 2
    known = design.gold != UNKNOWN
    start[known] = np.eye(len(layout.classes))[design.gold[known]]
    return start
