"""What an item can look like: one class, a blend of two, or hardly any."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.priors import Dirichlet, Normal, Prior
from bayes_annot.models.parts.states import States, starting_classes
from bayes_annot.numerics.blends import BLENDED, N_LOOKS
from bayes_annot.numerics.mixture import TINY

LOOKS = ("clear", "leaning", "borderline", "murky", "lost")
IS_BLENDED = np.isin(np.arange(N_LOOKS), range(N_LOOKS)[BLENDED])


@dataclass(frozen=True, eq=False)
class LooksAndClasses(States):
    """A state is a look and a class. A blend also has a second class, which the likelihood sums out in closed form.

    Blends are as often of one class with another as the other way round. Were they not, a class could be explained
    away as what another looks like.
    """

    n_classes: int
    class_concentration: float
    look_concentration: tuple[float, ...]
    likeness_sd: float

    @property
    def size(self) -> int:
        return N_LOOKS * self.n_classes

    @property
    def priors(self) -> tuple[Prior, ...]:
        return (
            Dirichlet("class_shares", np.full(self.n_classes, float(self.class_concentration)), ("truth",)),
            Dirichlet("look_shares", np.array(self.look_concentration, dtype=float), ("look",)),
            Normal("likeness", 0, self.likeness_sd, (self.n_classes * (self.n_classes - 1) // 2,), ("pair",)),
        )

    @cached_property
    def pairs(self) -> tuple[IntArray, ...]:
        """These are the first and the second class of each pair."""
        return np.triu_indices(self.n_classes, 1)

    @cached_property
    def pair_of(self) -> IntArray:
        """This is the position of each two different classes among the pairs, as (class, class)."""
        found = np.zeros((self.n_classes, self.n_classes), dtype=int)
        found[self.pairs] = np.arange(len(self.pairs[0]))
        return found + found.T

    def blends(self, parameters: Parameters) -> FloatArray:
        """Return P(class, second class) of a blend, as (..., class, second class)."""
        shares = parameters["class_shares"] + 1e-100
        alike = np.exp(parameters["likeness"])[..., self.pair_of] * (1 - np.eye(self.n_classes))
        weight = shares[..., None] * alike * shares[..., None, :]
        return weight / weight.sum(axis=(-2, -1), keepdims=True)

    def second(self, parameters: Parameters) -> FloatArray:
        """Return P(second class | class) of a blend, as (..., class, second class)."""
        blends = self.blends(parameters)
        return blends / blends.sum(axis=-1, keepdims=True)

    def log_weights(self, parameters: Parameters) -> FloatArray:
        plain, blended = parameters["class_shares"], self.blends(parameters).sum(axis=-1)
        by_look = np.where(IS_BLENDED[:, None], blended[..., None, :], plain[..., None, :])
        weights = parameters["look_shares"][..., None] * by_look
        return np.log(weights.reshape(*weights.shape[:-2], -1) + TINY)

    def start(self, design: Design, attempt: int, seed: int) -> FloatArray:
        shares = np.array(self.look_concentration) / sum(self.look_concentration)
        return np.kron(shares, starting_classes(design, attempt, seed))

    def derivatives(
        self, parameters: Parameters, items: FloatArray, by_second: FloatArray, by_share: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the gradient in the unconstrained numbers of the priors, and about the diagonal of their information.

        The arguments are gradients in logs: of the weights (look, class), of `second`, and of the classes' shares.
        """
        shares, look_shares, blends = parameters["class_shares"], parameters["look_shares"], self.blends(parameters)
        second = blends / blends.sum(axis=1, keepdims=True)
        n_blends = items[BLENDED].sum(axis=0)
        by_pair = by_second + second * (n_blends - by_second.sum(axis=1))[:, None]  # (class, second class)
        expected = blends * n_blends.sum()
        excess, expected = by_pair + by_pair.T - expected - expected.T, expected + expected.T

        by_class = items[~IS_BLENDED].sum(axis=0) + by_share
        by_log_share = by_class - shares * by_class.sum() + excess.sum(axis=1)
        by_log_look = items.sum(axis=1) - look_shares * items.sum()
        gradient = np.r_[by_log_share[1:], by_log_look[1:], excess[self.pairs]]
        of_shares = shares * items[~IS_BLENDED].sum() + 2 * expected.sum(axis=1)
        return gradient, np.r_[of_shares[1:], (look_shares * items.sum())[1:], expected[self.pairs]]
