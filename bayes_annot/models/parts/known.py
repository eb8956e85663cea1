"""A prior for single annotators, such as a test whose accuracy has been published."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.models.design import Layout
from bayes_annot.models.study import positive_votes
from bayes_annot.numerics.mixture import TINY
from bayes_annot.signatures import check_fields, check_numbers


@dataclass(frozen=True, kw_only=True)
class Known:
    """How often one annotator was right in an earlier study of `n` items of each class.

    `accuracy` is the same share in every class. On a scale, a rating counts as positive from `level` upward, or
    by default above the middle. The earlier study says nothing of the prevalence.
    """

    sensitivity: float | None = None
    specificity: float | None = None
    accuracy: float | None = None
    n: float = 100
    level: Label | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        given = {name: getattr(self, name) for name in ("sensitivity", "specificity", "accuracy")}
        given = {name: value for name, value in given.items() if value is not None}
        if not given or ("accuracy" in given and len(given) > 1):
            raise DataError("Known needs a sensitivity, a specificity or both, or else an accuracy.")
        for name, value in given.items():
            check_numbers(name, value, 1, lambda x: 0 <= x <= 1, "a share from 0 to 1")
        check_numbers("n", self.n, 1, lambda x: x > 0, "a number of items above zero")


def placed(known: Any, annotators: pd.Index) -> tuple[tuple[Label, int, Known], ...]:
    """From a mapping of annotators to `Known`, each with their position. An earlier result may be given again."""
    entries = list(known.items()) if isinstance(known, Mapping) else known or []
    if not isinstance(entries, list | tuple) or not all(isinstance(e, tuple) and type(e[-1]) is Known for e in entries):
        raise DataError('known must map annotators to what is known of them, like {"PCR": ba.Known(accuracy=0.95)}.')
    found: Any = match_ids(annotators, [entry[0] for entry in entries]) if entries else []
    for (name, *_), position in zip(entries, found, strict=True):
        if position < 0:
            raise DataError(f'known names the annotator "{name}", who has no ratings. Check the spelling.')
    return tuple((entry[0], int(position), entry[-1]) for entry, position in zip(entries, found, strict=True))


@dataclass(frozen=True, eq=False)
class EarlierStudies:
    """These are the earlier studies, as counts of right and of wrong ratings of items of known class."""

    who: IntArray  # (study,): the annotator
    outcomes: FloatArray  # (study, class, level, 2): how far that rating of that class is right, and wrong
    counts: FloatArray  # (study, class, 2)

    @classmethod
    def of(cls, known: tuple[tuple[Label, int, Known], ...], layout: Layout) -> Self:
        """Count the studies behind what is known of each annotator."""
        n_classes = len(layout.classes)
        right, counts = [], []
        for name, position, one in known:
            if layout.truth.has_roc:
                positive = positive_votes(layout.scale, one.level, position)
                right.append([1 - positive, positive])
            elif one.accuracy is None:
                raise DataError(f'These classes are not negative and positive, so give "{name}" a known accuracy=.')
            else:
                right.append(list(np.eye(n_classes)))
            shares = [one.specificity, one.sensitivity] if one.accuracy is None else [one.accuracy] * n_classes
            counts.append([(0, 0) if share is None else (one.n * share, one.n * (1 - share)) for share in shares])
        outcomes = np.stack([np.array(right), 1 - np.array(right)], axis=-1)
        return cls(np.array([position for _, position, _ in known]), outcomes, np.array(counts, dtype=float))

    def chances(self, by_class: Any) -> Any:
        """Return each outcome's chance (..., study, class, 2), from everyone's P(level | class), or its tensor."""
        return (by_class[..., self.who, :, :, None] * self.outcomes).sum(axis=-2) + TINY

    def log_likelihood(self, by_class: FloatArray) -> FloatArray:
        """Return the log likelihood of the studies, for each leading index of P(level | class)."""
        return (self.counts * np.log(self.chances(by_class))).sum(axis=(-3, -2, -1))

    def expected(self, joint: FloatArray, table: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Run their E-step, from P(class, state) and everyone's table (annotator, state, level).

        It returns the expected ratings, and the gradient in log P(class, state).
        """
        weights = np.einsum("cs,jsk,jcko->jcsko", joint, table[self.who], self.outcomes)
        ratings = np.einsum("jcsko,jco->jcsk", weights, self.counts / (weights.sum(axis=(2, 3)) + TINY))
        cells = np.zeros(table.shape)
        np.add.at(cells, self.who, ratings.sum(axis=1))
        given_class = joint / (joint.sum(axis=1, keepdims=True) + TINY)
        return cells, ratings.sum(axis=(0, 3)) - self.counts.sum(axis=(0, 2))[:, None] * given_class
