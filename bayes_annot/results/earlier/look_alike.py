"""The model of classes of format 2, in which a hard item could sway the truth as it does an annotator."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, cast

import numpy as np
from scipy.special import softmax

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Parameters, n_draws, one_draw
from bayes_annot.models.look_alike.likelihood import Blends
from bayes_annot.models.look_alike.link import SlipLink
from bayes_annot.models.look_alike.model import LookAlike
from bayes_annot.models.look_alike.response import Answers
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.hierarchy import Pooled
from bayes_annot.numerics.backend import Backend
from bayes_annot.numerics.blends import BLENDED, N_LOOKS, Names, blend_likelihood
from bayes_annot.numerics.mixture import TINY, sum_by
from bayes_annot.results.earlier.common import Earlier, recast


@dataclass(frozen=True)
class EarlierLookAlike(Earlier, LookAlike):
    """This is the model of classes as an earlier release fitted it.

        look ~ Categorical(look_shares), and the item's class ~ Categorical(class_shares)
        for a blend, P(class, second class) ∝ both their shares × exp(likeness of the pair)
        with probability sway[annotator, look], the rating is the second class, or a guess by the annotator's habit
        otherwise, P(rating = k) = clear_confusion[annotator, class, k]

    The truth is one more annotator, who is swayed less than the others are, and at times slips to another class.
    """

    sway: tuple[float, ...] = field(default=(-1.3, -0.2, -0.5, 1.5), kw_only=True)
    mix_up: Pooled = field(default=Pooled(0.0, 0.1, 0.5), kw_only=True)
    focus_weight: float = field(default=0.0, kw_only=True, repr=False)
    slip_by_look: tuple[float, ...] = field(default=(0.0,) * N_LOOKS, kw_only=True, repr=False)
    slips_to_alike: float = field(default=0.5, kw_only=True)

    name: ClassVar = "look_alike"
    successor: ClassVar = LookAlike

    def compose(self, layout: Layout) -> Parts:
        parts = super().compose(layout)
        n = layout.n_levels
        kinds = {"skill": self.skill, "mix_up": (self.mix_up, n * n), "habit": (self.habit, n), "focus": self.focus}
        response = recast(parts.response, _FreeMixUps, kinds=kinds)
        likelihood = Blends(cast(SlipLink, parts.link).states, response)
        return Parts(parts.states, response, recast(parts.link, _SwayedTruth, likelihood=likelihood), likelihood)


class _FreeMixUps(Answers):
    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        n, skill, mix_up = self.n_levels, effects["skill"], effects["mix_up"]
        logits = mix_up.reshape(*skill.shape, n, n) + skill[..., None, None] * np.eye(n)
        return super().parameters(effects, xp) | {"clear_confusion": softmax(logits, -1)}


class _Steps(NamedTuple):
    """An item is first settled as some class, and that class may then slip to another."""

    second: FloatArray  # (..., class, second class)
    swap: FloatArray  # (..., blended look, class, second class): P(it is settled as the second)
    settle: FloatArray  # (..., look, class, settled class), over all second classes
    slip: FloatArray  # (..., settled class, true class)


@dataclass(frozen=True, eq=False, kw_only=True)
class _SwayedTruth(SlipLink):
    likelihood: Blends

    dims: ClassVar = {"link": ("link_coordinate",), "truth_sway": ("hard_look",), "slip": ()}

    @property
    def is_a_table(self) -> bool:
        return False

    def log_table(self, parameters: Parameters) -> FloatArray:
        steps = self._steps(parameters)
        table = steps.settle @ steps.slip[..., None, :, :]
        return np.log(table.reshape(*table.shape[:-3], -1, self.n_classes) + TINY).swapaxes(-1, -2)

    def with_truth(self, parameters: Parameters, log_weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        steps = self._steps(parameters)
        weights = np.exp(log_weights).reshape(*log_weights.shape[:-1], N_LOOKS, self.n_classes, 1)
        blends, slip = weights[..., BLENDED, :, :] * steps.second[..., None, :, :], steps.slip[..., None, :, :]
        swapped = (blends * steps.swap).sum(axis=-2)[..., None] * np.eye(self.n_classes)
        return weights * steps.settle @ slip, ((blends * (1 - steps.swap)).swapaxes(-1, -2) + swapped) @ slip

    def chances(self, parameters: Parameters, states: FloatArray, design: Design) -> FloatArray:
        """A blend's ratings also say which second class it has, and so where it may be settled."""
        found = np.empty((n_draws(parameters), design.n_rows, self.n_classes))
        names = Names.of(design.effective_counts, self.n_classes)
        for k in range(len(found)):
            own = one_draw(parameters, k)
            steps, by_state = self._steps(own), states[k % len(states)].reshape(design.n_rows, N_LOOKS, -1)
            if k < len(states):
                seconds = blend_likelihood(names, self.likelihood.tables_for(own, design), steps.second)

            # Each blend is settled as by the prior of its second class, with a correction for those that were named.
            by_prior, blends = by_state.copy(), by_state[:, BLENDED]
            by_prior[:, BLENDED] *= seconds.unnamed
            settled = by_prior.reshape(design.n_rows, -1) @ steps.settle.reshape(-1, self.n_classes)
            named = blends[names.row] * seconds.excess  # (name, blended look, class)
            swapped = named * steps.swap.transpose(2, 0, 1)[names.label]
            settled += sum_by(names.row, (named - swapped).sum(axis=1), design.n_rows)
            settled[names.row, names.label] += swapped.sum(axis=(1, 2))
            found[k] = settled @ steps.slip
        return found

    def _steps(self, parameters: Parameters) -> _Steps:
        same, second = np.eye(self.n_classes), self.states.second(parameters)
        favour, sway = np.exp(parameters["tilt"])[..., None, :], parameters["truth_sway"][..., None, None]

        toward = sway[..., :2, :, :] * favour[..., None, :, :]
        swap = toward / (toward + (1 - sway[..., :2, :, :]) * favour.swapaxes(-1, -2)[..., None, :, :])
        moved = second[..., None, :, :] * swap
        blended = moved + same * (1 - moved.sum(axis=-1, keepdims=True))

        guess = parameters["class_shares"][..., None, :] * favour
        faint = same + sway[..., 2:, :, :] * ((guess / guess.sum(axis=-1, keepdims=True))[..., None, :, :] - same)
        settle = np.concatenate([same + 0 * faint[..., :1, :, :], blended, faint], axis=-3)

        rate = parameters["slip"][..., None, None]
        slip = favour * ((1 - rate) * same + rate * self._destination(parameters))
        return _Steps(second, swap, settle, slip / slip.sum(axis=-1, keepdims=True))
