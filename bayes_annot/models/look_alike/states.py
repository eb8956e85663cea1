"""What an item can look like: one class, a blend of two, or hardly any."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.parts.hierarchy import log_normal, next_spread
from bayes_annot.models.parts.states import Classes, States, starting_classes
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import TINY

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

LOOKS = ("clear", "leaning", "borderline", "murky", "lost")
BLENDED, FAINT = slice(1, 3), slice(3, 5)
"""The looks that have a second class, and those on which annotators guess."""
SWAY = np.array([-1.3, -0.2, -0.5, 1.5])
"""For each look but the first, the log odds that a usual annotator is swayed: to the second class, or to a guess."""
MANY_CLASSES = 15
"""They make over a hundred pairs."""
IS_BLENDED = np.isin(np.arange(len(LOOKS)), range(len(LOOKS))[BLENDED])


@dataclass(frozen=True, eq=False)
class Looks(States):
    """A state is a look and a class. A blend also has a second class, which the likelihood sums out in closed form.

    Blends are as often of one class with another as the other way round. Were they not, a class could be explained
    away as what another looks like.

    `x` holds the log odds of `class_shares` and of `look_shares`, and then each pair's `likeness`. The counts that it
    is fitted to are those of unblended items by class, of all items by look, and of blends by their two classes.
    Last come, by first class, the pairs among those that are slips of the truth, whose first class is given.
    """

    classes: Classes
    looks: Classes
    likeness_sd: float
    narrowed: float | None = None
    """What EM has put in the place of `likeness_sd`."""

    def __post_init__(self) -> None:
        vars(self)["n_free"] = self.classes.n_free + self.looks.n_free + len(self.pairs[0])

    @property
    def size(self) -> int:
        return self.looks.size * self.classes.size

    @property
    def dims(self) -> Dims:
        return {"class_shares": ("truth",), "look_shares": ("look",), "likeness": ("pair",)}

    @cached_property
    def pairs(self) -> tuple[IntArray, ...]:
        return np.triu_indices(self.classes.size, 1)

    @cached_property
    def pair_of(self) -> IntArray:
        """(class, class)"""
        found = np.zeros((self.classes.size,) * 2, dtype=int)
        found[self.pairs] = np.arange(len(self.pairs[0]))
        return found + found.T

    def blends(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., class, second class): the share of blends."""
        shares, other = parameters["class_shares"] + 1e-100, xp.constant(1 - np.eye(self.classes.size))
        alike = xp.exp(parameters["likeness"])[..., xp.constant(self.pair_of)] * other
        weight = shares[..., None] * alike * shares[..., None, :]
        return weight / weight.sum(axis=(-2, -1), keepdims=True)

    def second(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., class, second class): P(second class | class) of a blend."""
        blends = self.blends(parameters, xp)
        return blends / blends.sum(axis=-1, keepdims=True)

    def weights(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., look, class)"""
        plain, blended = parameters["class_shares"], self.blends(parameters, xp).sum(axis=-1)
        by_look = xp.stack([blended if is_blended else plain for is_blended in IS_BLENDED], axis=-2)
        return parameters["look_shares"][..., None] * by_look

    def log_weights(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        weights = self.weights(parameters, xp)
        return xp.log(weights.reshape((*tuple(weights.shape)[:-2], -1)) + TINY)

    def start(self, design: Design, attempt: int, seed: int) -> FloatArray:
        return np.tile(starting_classes(design, attempt, seed), self.looks.size) / self.looks.size

    def parameters(self, x: FloatArray) -> Parameters:
        classes, looks, likeness = self._split(x)
        return {
            "class_shares": self.classes.parameters(classes)["prevalence"],
            "look_shares": self.looks.parameters(looks)["prevalence"],
            "likeness": likeness,
        }

    def objective(self, x: FloatArray, counts: FloatArray | float) -> tuple[float, FloatArray]:
        if np.any(counts):
            return self._scored(x, counts)[:2]
        classes, looks, likeness = self._split(x)
        own, of_looks, pull = (
            self.classes.objective(classes, 0),
            self.looks.objective(looks, 0),
            likeness / self._sd**2,
        )
        return own[0] + of_looks[0] - float(pull @ likeness) / 2, np.concatenate([own[1], of_looks[1], -pull])

    def improved(self, x: FloatArray, counts: FloatArray) -> FloatArray:
        """The shares as if blends said nothing of them, if that is no worse, and then a few scaled gradient steps."""
        (by_class, by_look, _, _), x = self._counts(counts), x.copy()
        classes, looks, likeness = self._split(x)
        looks[:] = self.looks.improved(looks, by_look)
        trials = [np.r_[self.classes.improved(classes, by_class), looks, likeness]]
        here = self._scored(x, counts)
        for _ in range(3):
            trials += [x + length * np.clip(here[1] / here[2], -1, 1) for length in (1, 0.5, 0.1)]
            scored = ((trial, self._scored(trial, counts)) for trial in trials)
            (x, here), trials = next((one for one in scored if one[1][0] > here[0]), (x, here)), []
        return x

    def with_fitted_spread(self, x: FloatArray, counts: FloatArray) -> tuple[Self, float]:
        """With many classes most pairs are confused once or never. At a mode their likenesses would fit those
        accidents, and make nearly every item a blend. So their sd is narrowed to what the ratings bear out."""
        if self.classes.size < MANY_CLASSES:
            return self, 0.0
        likeness, bend, sd = self._split(x)[2], self._split(self._scored(x, counts)[2])[2], self._sd
        determined = 1 - sd**-2 / bend
        sums = (x.sum() for x in (likeness**2, determined, determined**2))
        states = replace(self, narrowed=min(next_spread(sd, self.likeness_sd, *sums), self.likeness_sd))
        return states, abs(np.log(states._sd / sd))

    def flat(self) -> Self:
        """The likeness keeps its prior, or a pair that is never confused would have none."""
        return replace(self, classes=self.classes.flat(), looks=self.looks.flat())

    def with_jacobian(self) -> Self:
        return replace(self, classes=self.classes.with_jacobian(), looks=self.looks.with_jacobian())

    def sample(self, rng: np.random.Generator) -> Parameters:
        shares = {name: part.sample(rng)["prevalence"] for name, part in self._shares.items()}
        return shares | {"likeness": rng.normal(0, self.likeness_sd, len(self.pairs[0]))}

    def log_prior(self, draws: Draws) -> Draws:
        shares = {
            name: part.log_prior({"prevalence": draws[name]})["prevalence"] for name, part in self._shares.items()
        }
        return shares | {"likeness": log_normal(draws["likeness"], 0, self.likeness_sd)}

    def declare(self, graph: "Builder", shares: Array | None) -> Parameters:
        found = {name: graph.dirichlet(name, part.concentration) for name, part in self._shares.items()}
        return found | {"likeness": graph.free("likeness", "Normal", 0, self.likeness_sd)}

    @property
    def _sd(self) -> float:
        return self.narrowed or self.likeness_sd

    @property
    def _shares(self) -> dict[str, Classes]:
        return {"class_shares": self.classes, "look_shares": self.looks}

    def _split(self, x: FloatArray) -> list[FloatArray]:
        return np.split(x, np.cumsum([self.classes.n_free, self.looks.n_free]), axis=-1)

    def _counts(self, counts: FloatArray | float) -> tuple[FloatArray, ...]:
        n = self.classes.size
        ends = np.cumsum([n, self.looks.size, n * n])
        by_class, by_look, by_pair, given = np.split(counts + np.zeros(ends[-1] + n), ends)
        return by_class, by_look, by_pair.reshape(n, n), given

    def _scored(self, x: FloatArray, counts: FloatArray | float) -> tuple[float, FloatArray, FloatArray]:
        """The objective, its gradient, and about the diagonal of its curvature."""
        (classes, looks, likeness), (by_class, by_look, by_pair, given) = self._split(x), self._counts(counts)
        parameters, precision = self.parameters(x), self._sd**-2
        blends, own = self.blends(parameters), self.classes.objective(classes, by_class)
        of_looks, first = self.looks.objective(looks, by_look), blends.sum(axis=1) + TINY
        expected = blends * (by_pair.sum() - given.sum() + given / first)[:, None]
        expected = expected + expected.T
        excess = by_pair + by_pair.T - expected
        height = own[0] + of_looks[0] + np.vdot(by_pair, np.log(blends + TINY)) - precision * likeness @ likeness / 2
        height -= given @ np.log(first)
        gradient = np.r_[own[1] + excess.sum(axis=1)[1:], of_looks[1], excess[self.pairs] - precision * likeness]
        in_class = (by_class + self.classes.concentration).sum() * parameters["class_shares"] + 2 * expected.sum(axis=1)
        return (
            float(height),
            gradient,
            np.r_[in_class[1:] + 1, np.inf * np.ones(len(looks)), expected[self.pairs] + precision],
        )
