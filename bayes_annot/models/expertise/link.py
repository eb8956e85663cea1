"""From the class that annotators see in an item to its truth."""

from dataclasses import dataclass

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY, normalise


@dataclass(frozen=True, eq=False)
class TruthLink:
    """This is the distribution of an item's truth z, given the class s that annotators see and its features x.

    P(z | s, x) = kept [z = s] + (1 − lapse) ambiguity P(s = z | x) + lapse base_rates[z]
    """

    ambiguity: float
    """This is the chance that the truth, unless it lapses, is a fresh draw of the classifier."""
    lapse: float
    """This is the chance that the truth is a draw from `base_rates`."""
    base_rates: FloatArray

    @property
    def kept(self) -> float:
        """This is the chance that the truth is not drawn afresh, and so is the class that annotators see."""
        return (1 - self.lapse) * (1 - self.ambiguity)

    def redrawn(self, classifier: Array) -> Array:
        """Return the part of P(z | s, x) that does not depend on s, as (..., class)."""
        return (1 - self.lapse) * self.ambiguity * classifier + self.lapse * self.base_rates

    def shares(self, classifier: Array) -> Array:
        """Return P(z | x), as (..., class), from the classifier's P(s | x)."""
        return self.kept * classifier + self.redrawn(classifier)

    def log_joint(self, scores: FloatArray, log_classifier: FloatArray) -> FloatArray:
        """Turn log P(s, ratings | x) into log P(z, ratings | x). Classes are on the last axis."""
        log_evidence, seen = normalise(scores.copy())
        truth = self.kept * seen + self.redrawn(np.exp(log_classifier))  # P(z | ratings, x)
        return log_evidence[..., None] + np.log(truth + TINY)

    def given_gold(self, seen: FloatArray, classifier: FloatArray, gold: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return P(s | ratings, gold), and the chance that the gold was a fresh draw of the classifier.

        `seen` is P(s | ratings). It and both results are (row, class).
        """
        redrawn = self.redrawn(classifier)
        is_gold = gold[:, None] == np.arange(seen.shape[1])
        ratio = is_gold / (self.kept * seen + redrawn + TINY)  # 1 / P(z | ratings) at the gold, and 0 elsewhere
        was_redrawn = (ratio * redrawn).sum(axis=1, keepdims=True)
        updated = seen * (self.kept * ratio + was_redrawn)
        from_classifier = ratio * (redrawn - self.lapse * self.base_rates)
        has_gold = gold != UNKNOWN
        return np.where(has_gold[:, None], updated, seen), from_classifier
