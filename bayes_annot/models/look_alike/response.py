"""An annotator answers through their own confusion matrix, unless the item sways them to another class or a guess."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.look_alike.ratios import log_mean_ratio, log_mean_ratio_gradient
from bayes_annot.models.parts.responses import Response
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.blends import N_LOOKS, BlendTables
from bayes_annot.numerics.newton import DenseInformation, DiagonalInformation, SplitInformation


class AnswerCounts(NamedTuple):
    """These are the expected ratings. The E-step finds which were swayed, so that the M-step has plain tables."""

    own: FloatArray  # (annotator, class, label): those that were not swayed
    guessed: FloatArray  # (annotator, label)
    kept: FloatArray  # (annotator, hard look): those that the look did not sway
    swayed: FloatArray  # (annotator, hard look)

    def joined(self) -> FloatArray:
        """Return them end to end, with a row for each annotator."""
        return np.concatenate([table.reshape(len(table), -1) for table in self], axis=1)

    @classmethod
    def split(cls, counts: FloatArray, n: int) -> Self:
        """Undo `joined`, for `n` classes."""
        own, guessed, kept, swayed = np.split(counts, np.cumsum([n * n, n, N_LOOKS - 1]), axis=1)
        return cls(own.reshape(-1, n, n), guessed, kept, swayed)


@dataclass(frozen=True, eq=False)
class Answers(Response):
    """Effects are the skill, the focus, and a habit for each label."""

    usual_sway: tuple[float, ...]
    focus_weight: float

    dims: ClassVar = {
        "clear_confusion": ("annotator", "truth", "response"),
        "guesses": ("annotator", "response"),
        "sway": ("annotator", "hard_look"),
    }

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        habit, focus = effects["habit"], effects["focus"]
        advantage = effects["skill"] + self.focus_weight * focus + log_mean_ratio(habit)
        odds = np.exp(habit)[..., None, :] * (1 + np.expm1(advantage)[..., None, None] * np.eye(self.n_levels))
        return {
            "clear_confusion": odds / (odds @ np.ones(self.n_levels))[..., None],
            "guesses": softmax(habit, axis=-1),
            "sway": expit(np.array(self.usual_sway) - focus[..., None]),
        }

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        return BlendTables(*(parameters[name] for name in self.dims))

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, SplitInformation]:
        own, guessed, kept, swayed = AnswerCounts.split(counts, self.n_levels)
        confusion, guesses, sway = self.table(self.at(effects), NUMPY)
        expected = own.sum(axis=2, keepdims=True) * confusion
        expected_guesses, n_hard = guessed.sum(axis=1, keepdims=True) * guesses, kept + swayed

        by_skill = np.einsum("jcc->j", own - expected)
        by_focus = self.focus_weight * by_skill + (n_hard * sway - swayed).sum(axis=1)
        by_habit = (own - expected).sum(axis=1) + guessed - expected_guesses
        by_habit += by_skill[:, None] * log_mean_ratio_gradient(self.hierarchy.named(effects)["habit"])

        of_skill = np.einsum("jcc,jcc->j", expected, 1 - confusion)
        of_focus = self.focus_weight**2 * of_skill + (n_hard * sway * (1 - sway)).sum(axis=1)
        of_habit = (expected * (1 - confusion)).sum(axis=1) + expected_guesses
        of_both = self.focus_weight * of_skill  # either one raises the advantage, so their steps must be shared
        together = DenseInformation(np.array([[of_skill, of_both], [of_both, of_focus]]).transpose(2, 0, 1))
        return np.c_[by_skill, by_focus, by_habit], SplitInformation(together, DiagonalInformation(of_habit))

    def guess(self, counts: FloatArray) -> FloatArray:
        own = AnswerCounts.split(counts, self.n_levels).own
        right, total = np.einsum("jcc->j", own), own.sum(axis=(1, 2))
        skill = np.log((right + 1) * (self.n_levels - 1) / (total - right + 1))
        return np.c_[skill, np.zeros((len(own), 1 + self.n_levels))]
