"""Ratings as a layout lists them, one entry each, before the scale is known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray, IntArray
from bayes_annot.data.column import EMPTY, Column, encode, pair_codes, recode
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import is_number, key, parsed
from bayes_annot.errors import DataError
from bayes_annot.reading import limits, roles
from bayes_annot.reading.table import Table

VOTES = "votes"
"""The one annotator who stands for a whole crowd, where the ratings do not say who gave them."""


@dataclass(frozen=True)
class Choices:
    """The columns and the layout that the user named."""

    item: list[Label]
    annotator: list[Label]
    rating: list[Label]
    count: Label | None = None
    gold: Label | None = None
    layout: str | None = None
    is_anonymous: bool = False
    """Whether the user has said that no column gives the annotator."""
    is_uncounted: bool = False
    """Whether the user has said that no column holds counts."""
    has_ticks: bool = False
    """Whether cells list the labels that were ticked, so that an empty one is an answer."""

    @property
    def columns(self) -> list[Label]:
        others = [name for name in (self.count, self.gold) if name is not None]
        return [*self.item, *self.annotator, *self.rating, *others]


@dataclass(frozen=True)
class Entries:
    source: str
    item: Column
    annotator: Column
    rating: Column
    rows: pd.Index  # (entry,) the row number in the source
    row_word: str = "row"
    from_file: bool = False
    gold: pd.Series | None = None
    """The source's own truth, by item."""
    spare: pd.DataFrame | None = None
    """The unused columns, which may show that some ratings do not mean what they seem to."""
    spare_rows: IntArray | None = None  # (entry,) positions in `spare`
    options: Mapping[str, Any] = field(default_factory=dict)
    item_data: pd.DataFrame | None = None
    annotator_data: pd.DataFrame | None = None
    reference: tuple[Label, ...] = ()
    time: Column | None = None
    notes: tuple[str, ...] = ()

    def take(self, kept: IntArray | BoolArray) -> Self:
        item, annotator, rating = (column.take(kept) for column in (self.item, self.annotator, self.rating))
        spare_rows = None if self.spare_rows is None else self.spare_rows[kept]
        time, rows = self.time and self.time.take(kept), self.rows[kept]
        return replace(self, item=item, annotator=annotator, rating=rating, rows=rows, spare_rows=spare_rows, time=time)

    def with_spare(self, table: Table, names: list[Label], rows: IntArray) -> Self:
        """The entries with these unused columns. `rows` has each entry's position in the table."""
        if not names:
            return self
        return replace(self, spare=table.cells.loc[:, table.cells.columns.isin(names)], spare_rows=rows)

    @property
    def spare_names(self) -> list[Label]:
        return [] if self.spare is None else list(self.spare.columns)

    def spare_column(self, name: Label) -> Column:
        """An unused column's value for each entry."""
        assert self.spare is not None
        assert self.spare_rows is not None
        return encode(self.spare.iloc[:, self.spare_names.index(name)]).take(self.spare_rows)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def error(self, message: str, position: int | None = None) -> DataError:
        place = "" if position is None else f", {self.row_word} {self.rows[position]}"
        return DataError(f"{self.source}{place}: {message}")


def read_counts(table: Table, name: Label, ratings_per_row: int, needed: BoolArray) -> IntArray:
    """How many times each row counts. Rows that are not `needed`, having no rating, count once at most."""
    column = table.column(name)
    numbers = [parsed(value) for value in column.values]
    whole = [min(n, limits.MAX_COUNTED + 1) if is_number(n) and n >= 0 and n % 1 == 0 else EMPTY for n in numbers]
    # "1,880" and "1.000" may be thousands, which no count should be guessed from.
    unclear = [isinstance(value, str) and value.strip()[-4:-3] in (",", ".") for value in column.values]
    counts = np.where(needed, recode(column.codes, np.where(unclear, EMPTY, whole)), 1)
    if (counts == EMPTY).any():
        row = int(np.argmax(counts == EMPTY))
        cell = table.series(name).iloc[row]
        if key(cell) == "":
            raise table.error(f"the count in {shown(name)} is empty. Fill it in, or remove the row.", row)
        value = shown(cell)
        raise table.error(f"the count {value} is not a whole number from 0 up, written in digits alone.", row)
    if counts.sum(dtype=np.int64) * ratings_per_row > limits.MAX_COUNTED:
        raise table.error(
            f"the counts in {shown(name)} stand for more than {limits.MAX_COUNTED:,} ratings, which is the limit. "
            "Check that this column holds counts, or fit a sample."
        )
    return counts


def unused_notes(names: list[Label]) -> list[str]:
    notes = [f"Columns not used: {listed(names)}."] if names else []
    for name in roles.best(names, "truth")[:1]:
        notes.append(f"To use {shown(name)} as the known truth, pass {option('gold', name)}.")
    return notes


def truth_by_item(item: Column, truth: Column) -> pd.Series:
    """Each distinct pair of an item and its truth. Conflicts stay in, for `with_gold` to refuse."""
    pairs = pd.DataFrame({"item": item.codes, "truth": truth.codes})
    pairs = pairs[(pairs != EMPTY).all(axis=1)].drop_duplicates()
    return pd.Series(truth.values[pairs["truth"].to_numpy()], index=item.values[pairs["item"].to_numpy()])


def anonymous(n_ratings: int) -> Column:
    return Column(np.zeros(n_ratings, dtype=np.int32), pd.Index([VOTES]))


def n_pairs(first: IntArray, second: IntArray) -> int:
    """How many different pairs two columns of codes make."""
    return len(pd.unique(pair_codes(first, second)))
