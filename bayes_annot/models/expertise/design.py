"""Ratings beside their items' features, and the two products between them.

Both products are linear in ratings × features, and neither holds an array of that size or one of items by annotators.
A "rating" here is one stored entry of the counts, so repeats of the same level are one rating with a count.
"""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Features
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.expertise.standard import Standardisation

GATHERED = 64_000
"""At most this many feature values are copied at once, so that they stay in the processor's cache."""


class FittedFeatures(Features):
    """These are the features of the fitted items, standing in for those of new items that have none."""


@dataclass(frozen=True, eq=False)
class FeatureLayout(Layout):
    """This layout also knows how the features are standardised."""

    standard: Standardisation = field(kw_only=True)
    """A saved fit leaves this out: only the priors need it, as the parameters are in the user's units."""


def standard_of(layout: Layout) -> Standardisation:
    """Return the standardisation that the layout of a `FeatureDesign` carries."""
    return cast(FeatureLayout, layout).standard


@dataclass(frozen=True, eq=False)
class FeatureDesign(Design):
    """This design holds each row's features beside its ratings."""

    features: FloatArray = field(kw_only=True)  # (row, feature), in the user's units
    is_marginal: bool = field(default=False, kw_only=True)
    """The rows' own features are unknown, and each row is equally likely to have any of `features`."""

    @classmethod
    def of(cls, design: Design, features: Features, **changes: Any) -> Self:
        """Add features to a plain design, and change any of its other fields."""
        values = _field_values(design, Design) | changes
        return cls(**values, features=features.values)

    def standardised(self, features: Features) -> Self:
        """Return the design with a layout that knows the mean and spread of the observed items' features."""
        standard = Standardisation.of(features, self.is_observed)
        layout = FeatureLayout(**_field_values(self.layout, Layout), standard=standard)
        return replace(self, layout=layout)

    def take(self, rows: slice | IntArray) -> Self:
        """Return some of the rows, with their features."""
        features = self.features if self.is_marginal else self.features[rows]
        return replace(super().take(rows), features=features)

    @cached_property
    def is_observed(self) -> BoolArray:
        """Mark the rows that have a rating or gold. Any other has a likelihood of 1 whatever the parameters."""
        return (np.diff(self.counts.indptr) > 0) | (self.gold != UNKNOWN)

    @cached_property
    def item(self) -> IntArray:
        """This is the row of each rating."""
        return np.arange(self.n_rows).repeat(np.diff(self.counts.indptr))

    @cached_property
    def annotator(self) -> IntArray:
        """This is the annotator of each rating."""
        return (self.counts.indices // self.layout.n_levels).astype(np.intp)

    @cached_property
    def level(self) -> IntArray:
        """This is the level of each rating, counted from zero."""
        return (self.counts.indices % self.layout.n_levels).astype(np.intp)

    def sum_by_item(self, values: FloatArray) -> FloatArray:
        """Sum values of shape (rating, ...) within each row, counting repeats, to give (row, ...)."""
        trailing = values.shape[1:]
        flat = values.reshape(len(values), np.prod(trailing, dtype=int))
        return (self._membership @ flat).reshape(self.n_rows, *trailing)

    def sum_by_annotator(self, values: FloatArray) -> FloatArray:
        """Sum values of shape (rating,) within each annotator."""
        return np.bincount(self.annotator, values, minlength=self.layout.n_annotators)

    def products(self, weights: FloatArray) -> FloatArray:
        """Multiply each rating's item's features by its annotator's weights.

        The weights are (draw, annotator, feature), and the result is (rating, draw).
        """
        if len(weights) == 1:
            return self._products_of_one(weights[0])[:, None]
        products = np.zeros((len(self.item), len(weights)))
        for annotator, ratings, items in self._by_annotator:
            products[ratings] = self.features.take(items, axis=0) @ weights[:, annotator].T
        return products

    def feature_sums(self, slope: FloatArray) -> FloatArray:
        """Sum slope × features over each annotator's ratings, as (annotator, feature). This transposes `products`."""
        shape = (self.layout.n_annotators, self.n_rows)
        slopes = sparse.csc_array((slope, self.annotator, self.counts.indptr), shape=shape)
        return slopes @ self.features

    def _products_of_one(self, weights: FloatArray) -> FloatArray:
        """Compute `products` for one draw in the items' order, which reads the features from memory once."""
        products = np.empty(len(self.item))
        length = max(GATHERED // weights.shape[1], 1)
        for start in range(0, len(products), length):
            run = slice(start, start + length)
            run_weights = weights.take(self.annotator[run], axis=0, mode="clip")
            run_features = self.features.take(self.item[run], axis=0)
            np.vecdot(run_features, run_weights, out=products[run])
        return products

    @cached_property
    def _membership(self) -> sparse.csr_array:
        """This matrix (row, rating) holds each rating's count in the row that it belongs to."""
        n = len(self.item)
        return sparse.csr_array((self.counts.data, np.arange(n), self.counts.indptr), shape=(self.n_rows, n))

    @cached_property
    def _by_annotator(self) -> list[tuple[int, IntArray, IntArray]]:
        """These are short runs of ratings that share a fitted annotator, as (annotator, ratings, their items)."""
        order = np.argsort(self.annotator, kind="stable")
        length = max(GATHERED // self.features.shape[1], 64)
        bounds = np.searchsorted(self.annotator[order], np.arange(self.layout.n_annotators + 1))
        runs: list[tuple[int, IntArray, IntArray]] = []
        for annotator in range(self.layout.n_annotators):
            own = order[bounds[annotator] : bounds[annotator + 1]]
            for start in range(0, len(own), length):
                ratings = own[start : start + length]
                runs.append((annotator, ratings, self.item[ratings]))
        return runs


def _field_values(record: Any, kind: type) -> dict[str, Any]:
    """Return the record's values of the fields that this dataclass declares."""
    return {part.name: getattr(record, part.name) for part in fields(kind)}
