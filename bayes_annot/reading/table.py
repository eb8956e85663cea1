"""A source's cells under their column names, before any column has a role."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray
from bayes_annot.data.column import Column, encode, objects
from bayes_annot.data.ids import encode_ids, joined
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import key
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Advice, Undecided

_BESIDE_A_SUMMARY = ("min", "max", "minimum", "maximum", "mode", "range", "count", "n")
"""Alone, these may be items."""


@dataclass(frozen=True)
class Table:
    source: str
    cells: pd.DataFrame
    """Indexed by the row numbers that messages give."""
    from_file: bool = True
    notes: tuple[str, ...] = ()
    row_word: str = "row"
    keys: tuple[Label, ...] = ()
    """The columns that were a frame's index."""
    defaults: Mapping[str, list[Label]] = field(default_factory=dict)
    """A known export's columns for item, annotator and gold, and its candidates for the rating.

    Under "reject" is a column in which that word throws a row out, unless the column is the rating.
    """

    has_header: bool = True
    renamed: Mapping[Label, Label] = field(default_factory=dict)
    """For each column whose heading an earlier one has too, that heading."""

    @property
    def names(self) -> list[Label]:
        return list(self.cells.columns)

    def lookup(self, name: Label) -> Label | None:
        """The column that the user means, who may not have typed its case or spaces exactly."""
        if isinstance(name, str) and name in self.cells.columns:
            return name
        exact = [column for column in self.names if str(column) == str(name)]
        close = [column for column in self.names if roles.folded(column) == roles.folded(name)]
        # Exports put a prefix before the user's own names, as in "Answer.score".
        tails = [column for column in self.names if str(column).endswith((f".{name}", f":{name}"))]
        return next((found[0] for found in (exact, close, tails) if len(set(found)) == 1), None)

    def find(self, name: Label, role: str) -> Label:
        own = [column for column in self.defaults.get(role, []) if str(column).endswith(f":{name}")]
        if (found := own[0] if own else self.lookup(name)) is None:
            raise self.error(f"there is no column {shown(name)} for {option(role)}. It has {listed(self.names, 30)}.")
        return found

    def series(self, name: Label) -> pd.Series:
        if not isinstance(place := self.cells.columns.get_loc(name), int):
            raise self.error(
                f"more than one column is called {shown(name)}. The header row must give each a name of its own."
            )
        return self.cells.iloc[:, place]

    def column(self, name: Label) -> Column:
        return encode(self.series(name))

    def is_unique(self, name: Label) -> bool:
        return bool(self.column(name).counts().max(initial=0) <= 1)

    def holds(self, name: Label, *keys: Label) -> BoolArray:
        """The rows whose cell is one of these values, however it is spelled. "" stands for an empty cell."""
        column = self.column(name)
        return np.array([*(key(value) in keys for value in column.values), "" in keys])[column.codes]

    def ids(self, names: Sequence[Label]) -> tuple[Column, list[str]]:
        """The ids that one column or several give, and a note of any spellings that were merged."""
        parts = [encode_ids(self.series(name), self.from_file) for name in names]
        column = joined([part for part, _ in parts])
        if len(names) > 1 and not column.values.is_unique:
            clash = shown(column.values[column.values.duplicated()][0])
            raise self.error(f'different values of {listed(names)} join to the id {clash}. Replace the "/" in them.')
        return column, [
            f"Merged {counted(n, 'id')} in {shown(name)} with another that differs only in type, spaces or encoding."
            for name, (_, n) in zip(names, parts, strict=True)
            if n
        ]

    def without(self, rows: BoolArray | pd.Series, what: str) -> Self:
        """The table without these rows, and with a note that counts them."""
        drop = np.asarray(rows, dtype=bool)
        if not drop.any():
            return self
        return replace(self, cells=self.cells[~drop]).noting(f"Left out {counted(int(drop.sum()), 'row')}: {what}.")

    def without_summary(self, ids: Sequence[Label], blank: Sequence[Label] = ()) -> Self:
        """Without the totals or means that end many spreadsheets, in rows whose `blank` columns are empty."""
        if not ids or not self.from_file:
            return self
        names, drop = self.series(ids[0]), np.zeros(len(self.cells), dtype=bool)
        plainly = False
        for row in range(len(drop))[:-12:-1]:
            if key(name := names.iloc[row]) == "":
                continue
            is_summary = roles.has_role(name, "summary") and not any(map(str.isdigit, str(name)))
            if not (is_summary or key(name) in _BESIDE_A_SUMMARY) or any(
                key(self.series(other).iloc[row]) != "" for other in blank
            ):
                break
            drop[row], plainly = True, plainly or is_summary
        return self.without(drop, f"a summary at the foot ({listed(names[drop].tolist())})") if plainly else self

    def with_distinct_names(self) -> Self:
        """A heading that comes again gets ".1", ".2" and so on, as in pandas. An exact copy of a column is dropped."""
        if self.cells.columns.is_unique:
            return self
        kept: dict[Label, pd.Series] = {}
        renamed, n_seen, uses = {}, Counter[Label](), Counter(self.names)
        for heading, cells in self.cells.items():
            is_copy = heading in kept and uses[heading] == 2 and cells.equals(kept[heading])
            if is_copy and roles.has_role(heading, "item", "annotator", "truth", "fact", "remark"):
                continue
            name = heading
            while name in kept or (name != heading and name in self.cells.columns):
                n_seen[heading] += 1
                name = f"{heading}.{n_seen[heading]}"
            kept[name] = cells
            if name != heading:
                renamed[name] = heading
        cells = pd.concat(kept.values(), axis=1).set_axis(objects(kept), axis=1)
        table = replace(self, cells=cells, renamed=renamed)
        return table.noting(f"Headings that come again are numbered: {listed(renamed, 3)}.") if renamed else table

    def with_distinct_rows(self) -> Self:
        """A record that lists several ratings has a row for each, which become "3, entry 1", "3, entry 2" and so on."""
        numbers = self.cells.index
        if numbers.is_unique:
            return self
        entries = numbers.to_series().groupby(level=0).cumcount() + 1
        return replace(self, cells=self.cells.set_axis([f"{row}, entry {k}" for row, k in entries.items()]))

    def heading(self, name: Label) -> Label:
        """A column's name as the source has it."""
        return self.renamed.get(name, name)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def undecided(self, problem: str, *advice: Advice, position: int | None = None, otherwise: str = "") -> Undecided:
        """An error that options may settle. `read` tries them before it suggests any.

        `otherwise` is the remedy if none does, unless that is to name the columns.
        """
        return Undecided(str(self.error(problem, position)), self.names, advice, otherwise)

    def error(self, message: str, position: int | None = None) -> DataError:
        """An error about the table, or about the row at this position."""
        place = "" if position is None else f", {self.row_word} {self.cells.index[position]}"
        return DataError(f"{self.source}{place}: {message}")
