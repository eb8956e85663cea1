"""From what an item looks like to what it is."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.look_alike.states import BLENDED, FAINT, SWAY, Looks
from bayes_annot.models.parts.links import Link
from bayes_annot.numerics.backend import NUMPY, Array, Backend

SHARPNESS, SHARPNESS_SD = 2.5, 0.6
"""The median and log sd of how much less a blend sways the truth than it does an annotator, as a factor on log odds."""
FOUND, FOUND_SD = 1.0, 1.2
"""The mean and sd of how much lower the truth's log odds of being a guess are than an annotator's."""
ALIKE = 0.5
"""The share of slips that go to classes which look alike. The rest go to any."""
SLIPPERY = np.array([0.1, 1, 1, 1, 1])
"""How much each look's share adds to the rate of slips. Where few items are hard, few mislead everyone."""


class Steps(NamedTuple):
    """The link in two steps: an item is settled as some class, and that class may slip to another."""

    second: Array  # (..., class, second class): P(second class | class)
    swap: Array  # (..., blended look, class, second class): P(it is settled as the second)
    settle: Array  # (..., look, class, settled class), over all second classes
    slip: Array  # (..., settled class, true class)


@dataclass(frozen=True, eq=False, kw_only=True)
class Slips(Link):
    """The truth is one more annotator, who is swayed less than the others are, and at times slips to a class that
    nobody saw. `tilt` favours some classes wherever it has such a choice."""

    looks: Looks
    slip_rate: float

    dims: ClassVar = {"link": ("link_coordinate",), "truth_sway": ("hard_look",), "slip": (), "tilt": ("truth",)}
    takes_shares: ClassVar = False
    is_fitted_by_em: ClassVar = False

    @property
    def coordinates(self) -> tuple[str, ...]:
        return "sharpness", "found", "slip", *(f"tilt_{c + 1}" for c in range(self.n_classes))

    @property
    def apparent(self) -> FloatArray:
        return np.tile(np.eye(self.n_classes), self.looks.looks.size)

    def centre(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        odds = self.slip_rate / (1 - self.slip_rate)
        return xp.constant(np.r_[np.log(SHARPNESS), FOUND, np.log(odds), np.zeros(self.n_classes)])

    def at(self, point: Array, others: Parameters, xp: Backend = NUMPY) -> Parameters:
        log_odds = [xp.exp(point[..., 0, None]) * SWAY[:2], SWAY[2:] - point[..., 1, None]]
        sway = xp.sigmoid(xp.concatenate(log_odds, axis=-1))
        slip = xp.sigmoid(point[..., 2]) * (others["look_shares"] @ SLIPPERY)
        return {"truth_sway": sway, "slip": slip, "tilt": point[..., 3:]}

    def steps(self, parameters: Parameters, xp: Backend = NUMPY) -> Steps:
        same, second = xp.constant(np.eye(self.n_classes)), self.looks.second(parameters, xp)
        favour, sway = xp.exp(parameters["tilt"])[..., None, :], parameters["truth_sway"][..., None, None]
        shares = parameters["class_shares"][..., None, :]

        toward = sway[..., :2, :, :] * favour[..., None, :, :]
        swap = toward / (toward + (1 - sway[..., :2, :, :]) * favour.swapaxes(-1, -2)[..., None, :, :])
        moved = second[..., None, :, :] * swap
        blended = moved + same * (1 - moved.sum(axis=-1, keepdims=True))
        guess = shares * favour / (shares * favour).sum(axis=-1, keepdims=True)
        faint = same + sway[..., 2:, :, :] * (guess[..., None, :, :] - same)
        settle = xp.concatenate([same + 0 * faint[..., 0, None, :, :], blended, faint], axis=-3)

        rate = parameters["slip"][..., None, None]
        slip = favour * ((1 - rate) * same + rate * (ALIKE * second + (1 - ALIKE) * shares))
        return Steps(second, swap, settle, slip / slip.sum(axis=-1, keepdims=True))

    def counts(self, parameters: Parameters, steps: Steps, guessed: FloatArray, slipped: FloatArray) -> FloatArray:
        """What the truth's own guesses and slips add to the counts of `Looks`, when no class is favoured.

        The arguments are the slopes of the log likelihood in `settle`'s guesses (faint look, class) and in `slip`.
        """
        looks, n_gold = parameters["look_shares"], np.vdot(slipped, steps.slip)
        by_look = looks * (n_gold + (n_gold - np.trace(slipped)) * (SLIPPERY / (looks @ SLIPPERY) - 1))
        slipped = slipped * parameters["slip"]
        by_class = parameters["class_shares"] * (parameters["truth_sway"][2:] @ guessed + (1 - ALIKE) * slipped.sum(0))
        by_pair = ALIKE * slipped * steps.second
        return np.r_[by_class, by_look, by_pair.ravel(), by_pair.sum(axis=1)]

    def joint(self, parameters: Parameters, xp: Backend = NUMPY) -> tuple[Array, Array]:
        """P(look, class, truth), and P(look, second class, truth) for the blended looks, with axes in that order."""
        steps, weights = self.steps(parameters, xp), self.looks.weights(parameters, xp)[..., None]
        blends, slip = weights[..., BLENDED, :, :] * steps.second[..., None, :, :], steps.slip[..., None, :, :]
        swapped = (blends * steps.swap).sum(axis=-2)[..., None] * xp.constant(np.eye(self.n_classes))
        return weights * steps.settle @ slip, ((blends * (1 - steps.swap)).swapaxes(-1, -2) + swapped) @ slip

    def with_labels(self, parameters: Parameters, xp: Backend = NUMPY, *, right_only: bool = False) -> Array:
        """(..., annotator, truth, label): their joint probability. The diagonal alone is far cheaper."""
        (first, second), sway = self.joint(parameters, xp), parameters["sway"]
        kept = 1 - xp.concatenate([0 * sway[..., 0, None], sway], axis=-1)
        confusion, guesses = parameters["clear_confusion"], parameters["guesses"]
        guessed = sway[..., 2:] @ first[..., FAINT, :, :].sum(axis=-2)
        if right_only:
            by_look = _flat(confusion, 2) @ _flat(first, 2).swapaxes(-1, -2)
            lured = sway[..., :2] @ second.diagonal(0, -2, -1).sum(axis=-1)[..., None]
            return (kept * by_look).sum(axis=-1) + lured[..., 0] + (guessed * guesses).sum(axis=-1)

        def mixed(weight: Array, tables: Array) -> Array:
            found = weight @ _flat(tables.swapaxes(-1, -2), 2)
            return found.reshape((*tuple(found.shape)[:-1], -1, confusion.shape[-1]))

        return (
            mixed(kept, first) @ confusion + mixed(sway[..., :2], second) + guessed[..., None] * guesses[..., None, :]
        )


def _flat(array: Array, n_axes: int) -> Array:
    return array.reshape((*tuple(array.shape)[:-n_axes], -1))
