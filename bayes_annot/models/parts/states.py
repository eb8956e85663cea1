"""What an item can be like, and how often."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.special import expit, logit

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.parts.priors import Dirichlet, Prior
from bayes_annot.numerics.mixture import safe_log


class States(Protocol):
    """These are the states that an item can be in, with the priors of the parameters that set their weights."""

    @property
    def size(self) -> int: ...

    @property
    def priors(self) -> tuple[Prior, ...]: ...

    @property
    def scores(self) -> FloatArray:
        """A formula for the truth adds its sum times these (state,) or (class, state) to the log weights."""
        return np.linspace(-0.5, 0.5, self.size)

    def log_weights(self, parameters: Parameters) -> FloatArray:
        """Return log P(state), as (..., state)."""

    def start(self, design: Design, attempt: int, seed: int) -> FloatArray:
        """Return the probabilities (row, state) that EM begins from. By default the states are the classes."""
        return starting_classes(design, attempt, seed)

    def mirrored(self, draws: Draws) -> Draws:
        """Return the parameters that change when the states are reversed."""
        return {}


@dataclass(frozen=True, eq=False)
class Classes(States):
    """The states are the classes."""

    concentration: FloatArray
    """This is the parameter (class,) of the Dirichlet prior of their shares."""
    is_scalar: bool = False
    """This says whether `prevalence` is the share of the second of two, and not the shares of all."""

    @classmethod
    def two(cls, prevalence: tuple[float, float] = (2.0, 2.0)) -> Self:
        """Return negative and positive, with a Beta prior on the share of positives."""
        return cls(np.array(prevalence[::-1], dtype=float), is_scalar=True)

    @property
    def size(self) -> int:
        return len(self.concentration)

    @property
    def priors(self) -> tuple[Dirichlet]:
        return (Dirichlet("prevalence", self.concentration, () if self.is_scalar else ("truth",)),)

    @property
    def scores(self) -> FloatArray:
        return np.array([-0.5, 0.5]) if self.size == 2 else np.eye(self.size)

    def log_weights(self, parameters: Parameters) -> FloatArray:
        return safe_log(self.priors[0].shares(parameters["prevalence"]))

    def mirrored(self, draws: Draws) -> Draws:
        return {"prevalence": 1 - draws["prevalence"]}


def starting_classes(design: Design, attempt: int, seed: int) -> FloatArray:
    """Return the class probabilities (row, class) that EM begins from."""
    layout = design.layout
    start = design.vote[:, ::-1].copy() if design.is_reversed else design.vote.copy()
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
