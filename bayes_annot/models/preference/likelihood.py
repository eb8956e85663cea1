"""The fast path: the page's log likelihood in NumPy, as a function of one vector of all the effects.

The vector holds each effect less its mean. The lead is then (1 + Dθ)(Gθ) + Bθ, and the log of the threshold of a tie is
its prior mean + Tθ, for sparse matrices D, G, B and T that have a row for each distinct comparison.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.pairs import LEFT, RIGHT, TIE, Pairs
from bayes_annot.models.draws import Draws
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.models.preference.model import Effect, Preference
from bayes_annot.numerics.mixture import TINY


@dataclass(frozen=True, eq=False)
class PairLikelihood:
    """This is the likelihood of a study. Its methods take several vectors at once, as the columns of `theta`."""

    layout: PairLayout
    effects: dict[str, Effect]
    answer: IntArray  # (row, 1)
    count: FloatArray  # (row, 1): how many comparisons the row stands for
    discrimination: sparse.csr_array
    gap: sparse.csr_array
    bias: sparse.csr_array
    log_threshold: sparse.csr_array

    @classmethod
    def of(cls, model: Preference, layout: PairLayout, data: Pairs) -> Self:
        """Set up the matrices. Comparisons that are alike in everything share a row."""
        effects, pair = model.effects(layout), layout.comparisons(data)
        alike = pd.DataFrame(np.c_[pair.prompt, pair.left, pair.right, pair.annotator, data.answer_codes, pair.terms])
        row = alike.groupby(list(alike)).ngroup().to_numpy()
        _, first, count = np.unique(row, return_index=True, return_counts=True)
        pair, places, n = pair.take(first), places_of(effects), len(first)
        shape, every = (n, sum(effect.size for effect in effects.values())), np.zeros(n, int)

        def picking(name: str, members: IntArray, factor: FloatArray | float = 1.0) -> sparse.csr_array:
            """Return the matrix that gives each row this member's effect, times the factor."""
            if name not in effects:
                return sparse.csr_array(shape)
            return sparse.csr_array((factor * np.ones(n), places[name].start + members, np.arange(n + 1)), shape)

        gap = picking("score", pair.left) - picking("score", pair.right)
        gap += picking("prompt_effect", pair.left_cell) - picking("prompt_effect", pair.right_cell)
        judged = pair.is_judge.astype(float)
        gap += picking("favour", pair.left, judged) - picking("favour", pair.right, judged)
        gap += picking("prompt_favour", pair.left_cell, judged) - picking("prompt_favour", pair.right_cell, judged)
        bias = picking("typical_position_bias", every) + picking("position_bias", pair.annotator)
        for k, term in enumerate(pair.terms.T):
            bias += picking("bias_standard", every + k, term)
        tie = (
            picking("typical_log_tie", every) + picking("log_tie", pair.annotator) + picking("prompt_tie", pair.prompt)
        )
        answer, discrimination = data.answer_codes[first, None], picking("discrimination", pair.annotator)
        return cls(layout, effects, answer, count[:, None].astype(float), discrimination, gap, bias, tie)

    @cached_property
    def places(self) -> dict[str, slice]:
        """This says where each effect lies in the vector."""
        return places_of(self.effects)

    @property
    def size(self) -> int:
        """This is the length of the vector."""
        return self.gap.shape[1]

    def named(self, theta: FloatArray, names: list[str] | None = None) -> Draws:
        """Return vectors as draws of the page's variables. Given `names`, they hold only those effects."""
        effects = {name: effect for name, effect in self.effects.items() if names is None or name in names}
        found = {name: theta[place].T + effects[name].mean for name, place in places_of(effects).items()}
        for name in ("position_bias", "log_tie"):
            if name in found:
                found[name] += found.get(f"typical_{name}", 0)
        if "discrimination" in found:
            found["discrimination"] += 1
        if self.layout.terms is not None:
            found |= self.layout.terms.parameters(found["bias_standard"])
        return {name: value[:, 0] if name.startswith("typical_") else value for name, value in found.items()}

    def total(self, theta: FloatArray) -> float:
        """Return the log likelihood, added up over the vectors."""
        _, _, lead, threshold = self._predictors(theta)
        left, right = expit(lead - threshold), expit(-lead - threshold)
        chance = np.where(self.answer == LEFT, left, np.where(self.answer == RIGHT, right, 1 - left - right))
        return float((self.count * np.log(np.maximum(chance, TINY))).sum())

    def derivatives(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the gradient and each row's Fisher information, both added up over the vectors.

        The information (3, row) is in the lead, in the lead and the log threshold together, and in the log threshold.
        """
        discrimination, gap, lead, threshold = self._predictors(theta)
        left, right = expit(lead - threshold), expit(-lead - threshold)
        is_tie, ratio = self.answer == TIE, threshold / np.maximum(np.sinh(threshold), TINY)

        # Apart from a tie's own factor, log P is log logistic(threshold ∓ lead) for each side that did not win, and
        # log logistic(±lead − threshold) for one that did.
        by_left = (self.answer == LEFT) - (self.answer != RIGHT) * left
        by_right = (self.answer == RIGHT) - (self.answer != LEFT) * right
        in_lead = self.count * (by_left - by_right)
        in_threshold = self.count * (is_tie * ratio * np.exp(-threshold) - threshold * (by_left + by_right))
        gradient = self.gap.T @ (in_lead * discrimination).sum(axis=1) + self.bias.T @ in_lead.sum(axis=1)
        gradient += self.discrimination.T @ (in_lead * gap).sum(axis=1) + self.log_threshold.T @ in_threshold.sum(
            axis=1
        )

        of_lead = (left + right) * (1 - left) * (1 - right)
        of_threshold = threshold**2 * of_lead + np.maximum(1 - left - right, 0) * ratio**2
        of_both = threshold * (right - left) * (1 - left) * (1 - right)
        return gradient, np.stack([(self.count * part).sum(axis=1) for part in (of_lead, of_both, of_threshold)])

    def information_root(self, theta: FloatArray, information: FloatArray, doubts: FloatArray) -> sparse.csr_array:
        """Carry the rows' information over to the effects, as a matrix whose transpose times itself is theirs.

        `doubts` (effect, draw) are departures from theta. A greater discrimination also magnifies the doubt about a
        gap, so an answer tells less of it than if the gap were known. Dividing by 1 + 2 × the gap's leverage is close
        to the probit approximation to the logistic-normal integral. The gap gets no such correction in turn, since the
        two spreads would then feed on each other without end.
        """
        discrimination, gap, _, _ = self._predictors(theta[:, None])
        of_lead, of_both, of_threshold = information[..., None]
        gap_variance = ((self.gap @ doubts) ** 2).mean(axis=1, keepdims=True)
        leverage = np.minimum(of_lead / self.count * discrimination**2 * gap_variance, 1)
        lead = self.gap * discrimination + self.discrimination * (gap / (1 + 2 * leverage)) + self.bias
        if "typical_log_tie" not in self.effects:
            return sparse.csr_array(lead * np.sqrt(of_lead))
        slope = of_both / (of_lead + TINY)
        first = (lead + self.log_threshold * slope) * np.sqrt(of_lead)
        second = self.log_threshold * np.sqrt(np.maximum(of_threshold - slope * of_both, 0))
        return sparse.vstack([first, second], format="csr")

    @property
    def n_root_rows(self) -> int:
        """This is the number of rows of that matrix."""
        return len(self.count) * (2 if "typical_log_tie" in self.effects else 1)

    def _predictors(self, theta: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        discrimination, gap = 1 + self.discrimination @ theta, self.gap @ theta
        lead, threshold = discrimination * gap + self.bias @ theta, np.zeros((1, 1))
        if "typical_log_tie" in self.effects:
            threshold = np.exp(np.minimum(self.effects["typical_log_tie"].mean + self.log_threshold @ theta, 5))
        return discrimination, gap, lead, threshold


def places_of(effects: dict[str, Effect]) -> dict[str, slice]:
    """Lay these effects end to end."""
    ends = np.cumsum([effect.size for effect in effects.values()]).tolist()
    return {name: slice(end - effect.size, end) for (name, effect), end in zip(effects.items(), ends, strict=True)}
