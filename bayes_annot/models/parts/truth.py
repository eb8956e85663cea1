"""What is to be found: how annotators are scored against it, and how the consensus states it."""

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Gold
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.roc import ordinal_auc, trapezoid_auc


class Labels:
    """One of the labels, which have no order."""

    name = "class"
    has_roc = False
    is_ordered = False
    """Whether a higher rating points to a higher truth."""
    skill = "accuracy"
    """The score that verdicts go by."""
    score, heading = "accuracy", "Accuracy"
    """The name of an annotator's score, in tables and in prose."""
    probability = "Probability of the label", "Chance it is right"
    vote = "Share of votes for the label", "Share of votes"
    """What a model's consensus states and what a baseline's does, each in full and in short."""

    def coded(self, gold: Gold) -> IntArray | None:
        return gold.level

    def reported(self, shares: Array) -> Array:
        """The `prevalence`, from the shares (..., class)."""
        return shares

    def scores(self, table: Array, shares: Array) -> Array:
        """(..., annotator), from P(level | class) by annotator and the classes' shares."""
        return (table.diagonal(0, -2, -1) * shares[..., None, :]).sum(axis=-1)

    def all_scores(self, table: Array, shares: Array) -> dict[str, Array]:
        """By name, `scores` and any further ones that the annotators' table has."""
        return {self.score: self.scores(table, shares)}

    def stated_class(self, label: IntArray) -> IntArray:
        """For items with these labels, the class whose probability the consensus states."""
        return label

    def sureness(self, stated: FloatArray) -> FloatArray:
        """The probability that the label is right."""
        return stated

    def level_scores(self, table: FloatArray, level_ranks: FloatArray) -> FloatArray:
        """(annotator, class, level), or less that broadcasts: how far a rating speaks for the class."""
        return np.eye(table.shape[-1])


class Binary(Labels):
    """Negative or positive, with ratings on an ordered scale."""

    name = "binary"
    has_roc = is_ordered = True
    skill = "auc"
    score, heading = "auc", "AUC"
    probability = "Probability of positive", "Chance of positive"
    vote = "Score of the item", "Score"

    def coded(self, gold: Gold) -> IntArray | None:
        return gold.binary

    def reported(self, shares: Array) -> Array:
        return shares[..., 1]

    def scores(self, table: Array, shares: Array) -> Array:
        return trapezoid_auc(table[..., 0, :], table[..., 1, :])

    def stated_class(self, label: IntArray) -> IntArray:
        return np.ones_like(label)

    def sureness(self, stated: FloatArray) -> FloatArray:
        return np.maximum(stated, 1 - stated)

    def level_scores(self, table: FloatArray, level_ranks: FloatArray) -> FloatArray:
        return np.sign(self.scores(table, None) - 0.5)[:, None, None] * level_ranks


class Grades(Labels):
    """One of the levels of an ordered scale."""

    name = "grade"
    is_ordered = True
    skill = "auc"  # a harsh annotator seldom hits the grade, yet may order the items well
    probability = "Probability of the grade", "Chance it is right"

    def all_scores(self, table: Array, shares: Array) -> dict[str, Array]:
        return super().all_scores(table, shares) | {"auc": ordinal_auc(table, shares)}

    def level_scores(self, table: FloatArray, level_ranks: FloatArray) -> FloatArray:
        even = np.full(table.shape[-2], 1 / table.shape[-2])
        return np.sign(ordinal_auc(table, even) - 0.5)[:, None, None] * level_ranks


type Truth = Labels
BINARY, CLASSES, GRADES = Binary(), Labels(), Grades()
