"""Ratings beside their items' features, and the two products between them.

Both products are linear in ratings × features, and neither holds an array of that size or one of items by annotators.
A "rating" here is one stored entry of the counts, so repeats of the same level are one rating with a count.
"""

from dataclasses import InitVar, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Features
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.expertise.standard import Standard

GATHERED = 64_000
"""The most feature values that are copied at once: few enough to stay in the processor's cache."""


class Pool(Features):
    """The features of the fitted items, standing in for those of new items that came without any."""


@dataclass(frozen=True, eq=False)
class FeatureLayout(Layout):
    standard: InitVar[Standard | None] = None
    """Not a field, so a saved fit leaves it out: only the priors need it, as parameters are in the user's units."""

    def __post_init__(self, standard: Standard | None) -> None:
        vars(self)["standard"] = standard


def standard_of(layout: Layout) -> Standard:
    return vars(layout)["standard"]


@dataclass(frozen=True, eq=False)
class FeatureDesign(Design):
    features: FloatArray = field(kw_only=True)  # (row, feature), in the user's units
    is_pool: bool = field(default=False, kw_only=True)
    """The rows' own features are unknown, and each row is equally likely to have any of `features`."""

    @classmethod
    def of(cls, design: Design, features: Features, **changes: Any) -> Self:
        return cls(**(_values(design) | changes), features=features.values)

    def standardised(self, features: Features) -> Self:
        standard = Standard.of(features, self.is_observed)
        return replace(self, layout=FeatureLayout(**_values(self.layout), standard=standard))

    def take(self, rows: slice | IntArray) -> Self:
        return replace(super().take(rows), features=self.features if self.is_pool else self.features[rows])

    @cached_property
    def is_observed(self) -> BoolArray:
        """(row,): it has a rating or gold. Any other row has a likelihood of 1 whatever the parameters."""
        return (np.diff(self.counts.indptr) > 0) | (self.gold != UNKNOWN)

    @cached_property
    def item(self) -> IntArray:
        """(rating,): its row."""
        return np.arange(self.n_rows).repeat(np.diff(self.counts.indptr))

    @cached_property
    def annotator(self) -> IntArray:
        return (self.counts.indices // self.layout.n_levels).astype(np.intp)

    @cached_property
    def level(self) -> IntArray:
        return (self.counts.indices % self.layout.n_levels).astype(np.intp)

    def sum_by_item(self, values: FloatArray) -> FloatArray:
        """(row, ...) from (rating, ...), with repeats counted."""
        flat = self._membership @ values.reshape(len(values), np.prod(values.shape[1:], dtype=int))
        return flat.reshape(self.n_rows, *values.shape[1:])

    def sum_by_annotator(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.annotator, values, minlength=self.layout.n_annotators)

    def products(self, weights: FloatArray) -> FloatArray:
        """(rating, draw): its item's features times its annotator's weights (draw, annotator, feature)."""
        if len(weights) == 1:
            return self._products_of_one(weights[0])[:, None]
        products = np.zeros((len(self.item), len(weights)))
        for annotator, ratings, items in self._runs:
            products[ratings] = self.features.take(items, axis=0) @ weights[:, annotator].T
        return products

    def feature_sums(self, slope: FloatArray) -> FloatArray:
        """(annotator, feature): the sum over their ratings of slope × features, which is `products` transposed."""
        shape = (self.layout.n_annotators, self.n_rows)
        return sparse.csc_array((slope, self.annotator, self.counts.indptr), shape=shape) @ self.features

    def _products_of_one(self, weights: FloatArray) -> FloatArray:
        """In the items' order, which reads the features from memory once.

        The last result is kept, because each step of EM begins where the one before it ended.
        """
        if (last := vars(self).get("_last")) and np.array_equal(last[0], weights):
            return last[1]
        products, length = np.empty(len(self.item)), max(GATHERED // weights.shape[1], 1)
        for start in range(0, len(products), length):
            run = slice(start, start + length)
            own = weights.take(self.annotator[run], axis=0, mode="clip")
            np.vecdot(self.features.take(self.item[run], axis=0), own, out=products[run])
        vars(self)["_last"] = (weights.copy(), products)
        return products

    @cached_property
    def _membership(self) -> sparse.csr_array:
        n = len(self.item)
        return sparse.csr_array((self.counts.data, np.arange(n), self.counts.indptr), shape=(self.n_rows, n))

    @cached_property
    def _runs(self) -> list[tuple[int, IntArray, IntArray]]:
        """Short runs of ratings that share a fitted annotator, each with its items."""
        order, length = np.argsort(self.annotator, kind="stable"), max(GATHERED // self.features.shape[1], 64)
        ends = np.searchsorted(self.annotator[order], np.arange(self.layout.n_annotators + 1))
        return [
            (annotator, (ratings := order[start : min(start + length, ends[annotator + 1])]), self.item[ratings])
            for annotator in range(self.layout.n_annotators)
            for start in range(ends[annotator], ends[annotator + 1], length)
        ]


def _values(record: Any) -> dict[str, Any]:
    return {part.name: getattr(record, part.name) for part in fields(record)}
