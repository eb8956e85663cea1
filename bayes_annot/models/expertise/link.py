"""From the class that annotators see in an item to its truth."""

from dataclasses import dataclass

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY, normalise


@dataclass(frozen=True, eq=False)
class Blur:
    """P(z | s, x) = kept [z = s] + (1 − lapse) ambiguity P(z | x) + lapse base_rates[z]."""

    ambiguity: float
    lapse: float
    base_rates: FloatArray

    @property
    def kept(self) -> float:
        return (1 - self.lapse) * (1 - self.ambiguity)

    def redrawn(self, classifier: Array) -> Array:
        """(..., class): the part of P(z | s, x) that does not depend on s."""
        return (1 - self.lapse) * self.ambiguity * classifier + self.lapse * self.base_rates

    def shares(self, classifier: Array) -> Array:
        """(..., class): P(z | x)."""
        return self.kept * classifier + self.redrawn(classifier)

    def log_joint(self, scores: FloatArray, log_classifier: FloatArray) -> FloatArray:
        """log P(z, ratings | x) from log P(s, ratings | x). Classes are on the last axis."""
        total, seen = normalise(scores.copy())
        return total[..., None] + np.log(self.kept * seen + self.redrawn(np.exp(log_classifier)) + TINY)

    def given_gold(self, seen: FloatArray, classifier: FloatArray, gold: IntArray) -> tuple[FloatArray, FloatArray]:
        """(row, class) twice: P(s | ratings, gold), and the chance that the gold was a fresh draw of the classifier."""
        redrawn, known = self.redrawn(classifier), gold != UNKNOWN
        ratio = (gold[:, None] == np.arange(seen.shape[1])) / (self.kept * seen + redrawn + TINY)
        updated = seen * (self.kept * ratio + (ratio * redrawn).sum(axis=1, keepdims=True))
        return np.where(known[:, None], updated, seen), ratio * (redrawn - self.lapse * self.base_rates)
