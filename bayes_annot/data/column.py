"""A column as codes into its distinct values, so that cleaning costs nothing per row."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray, IntArray
from bayes_annot.data.scale import Label

EMPTY = -1


def objects(values: Iterable[Label]) -> pd.Index:
    """An index that keeps each value's own type."""
    return pd.Index(np.fromiter(values, dtype=object), dtype=object, tupleize_cols=False)


def recode(codes: IntArray, new: IntArray) -> IntArray:
    """`new[codes]`, in which an empty cell stays empty."""
    if codes.dtype == np.int32 and np.array_equal(new, np.arange(len(new))):
        return codes
    return np.append(new, EMPTY).astype(np.int32).take(codes)


def pair_codes(first: IntArray, second: IntArray) -> IntArray:
    """One number for each pair of codes, which no other pair has. Either code may be EMPTY."""
    return (first.astype(np.int64) << 32) + second + 1


def is_text(cells: pd.Series | pd.Index | np.ndarray) -> bool:
    """Whether the type itself rules out all but text."""
    return isinstance(cells.dtype, pd.StringDtype) or (
        isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.kind == "U"
    )


@dataclass(frozen=True)
class Column:
    codes: IntArray  # (row,) positions in `values`, or EMPTY
    values: pd.Index
    ordered: bool = False
    """Whether the source itself put `values` in order, as an ordered categorical does."""

    def counts(self) -> IntArray:
        """How many rows have each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def take(self, rows: IntArray | BoolArray) -> Self:
        return replace(self, codes=self.codes[rows])

    def renamed(self, values: pd.Index) -> "Column":
        """The same rows under new values. Equal ones merge, and null ones become empty."""
        new, distinct = pd.factorize(values)
        return Column(recode(self.codes, new), distinct, self.ordered)


def encode(cells: pd.Series | pd.Index | np.ndarray) -> Column:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        categorical = pd.Categorical(cells)
        return Column(categorical.codes.astype(np.int32), categorical.categories, bool(categorical.ordered))
    if cells.dtype == np.float16:  # pandas has no index of this type
        cells = cells.astype(np.float32)
    try:
        codes, values = pd.factorize(np.asarray(cells) if cells.dtype == object else cells)
    except (TypeError, NotImplementedError):
        codes, values = pd.factorize(objects(map(hashable, cells)).to_numpy())
    return Column(codes.astype(np.int32), objects(values) if values.dtype == object else pd.Index(values))


def hashable(cell: Label) -> Label:
    """A list of one answer is that answer. Several become a tuple, which no scale accepts."""
    if isinstance(cell, list | set | np.ndarray):
        parts = tuple(map(hashable, cell))
        return parts if len(parts) > 1 else next(iter(parts), None)
    return tuple(map(str, cell.items())) if isinstance(cell, dict) else cell
