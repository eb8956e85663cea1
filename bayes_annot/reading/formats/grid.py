"""Rows of cells as people lay them out: titles above the header, empty rows, and empty columns."""

from collections.abc import Iterable, Sequence
from itertools import batched, chain, dropwhile, islice
from statistics import median_low

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_annot.data.column import objects
from bayes_annot.data.ids import id_text
from bayes_annot.data.phrases import counted, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import is_number, parsed, plain
from bayes_annot.errors import DataError
from bayes_annot.reading import limits, roles
from bayes_annot.reading.table import Table

type Row = Sequence[Label]

HEAD_ROWS = 200
CELLS_AT_ONCE = 100_000


def filled(row: Row) -> list[Label]:
    return [cell for cell in row if cell is not None and (not isinstance(cell, str) or cell.strip())]


def find_header(rows: Sequence[Row]) -> int | None:
    """The row that names the columns: one that has known names, else the first that is as wide as the data."""
    cells = {place: own for place, row in enumerate(rows[:HEAD_ROWS]) if (own := filled(row))}
    if not cells:
        return None
    width = median_low([len(own) for own in cells.values() if len(own) > 1] or [1])
    # The cell above the ids may be blank.
    wide_enough = [p for p, own in cells.items() if len(own) + (not filled(rows[p][:1])) >= width]
    first = wide_enough[0]
    if first == 1 and len(rows[0]) == len(cells.get(0, ())) == width - 1 > 1 and _has_numbers(cells[1][1:]):
        first = 0  # R writes no cell at all there
    named = [
        p for p in list(cells)[:30] if roles.n_roles(cells[p]) >= 2 and (p <= first or _stands_out(rows, p, first))
    ]
    if named and (named[0] <= first or roles.n_roles(cells[first]) < 2):
        return max(named, key=lambda place: roles.n_roles(cells[place]))
    for place in wide_enough[:4]:
        is_heading = place == first or (_are_names(cells[place]) and _stands_out(rows, place, first))
        if is_heading and roles.has_role(cells[place][0], "item"):
            return place
    return first


def _stands_out(rows: Sequence[Row], place: int, first: int) -> bool:
    """A row of data may read like a header ("no", "expert"), but its cells come again in their columns."""
    own = {column: cell for column, cell in enumerate(rows[place]) if isinstance(cell, str) and cell.strip()}
    for row in rows[first + 1 : HEAD_ROWS]:
        shared = sum(isinstance(cell, str) and own.get(column) == cell for column, cell in enumerate(row))
        if 0 < shared < len(own):  # a row that shares them all is the header again
            return False
    return True


def _are_names(row: Row) -> bool:
    return not _has_numbers(row) and len(set(map(str, row))) == len(row)


def _has_numbers(row: Row) -> bool:
    return any(is_number(parsed(cell)) for cell in row)


def column_names(header: Row, width: int) -> pd.Index:
    names = [plain(id_text(cell)) if cell is not None else "" for cell in header]
    names += [""] * (width - len(names))
    return objects(name or f"Unnamed: {place}" for place, name in enumerate(names[:width]))


def title_notes(rows: Sequence[Row]) -> tuple[str, ...]:
    titles = [own for row in rows if (own := filled(row))]
    if not titles:
        return ()
    return (f"Skipped {counted(len(titles), 'row')} above the header, from {shown(titles[0][0])}.",)


def grid_table(rows: Iterable[Row], source: str, header: int | None = None, *, is_text: bool = False) -> Table:
    """The table under the header, with rows numbered as a spreadsheet shows them. Much text is kept as Arrow's."""
    numbered = enumerate(rows, 1)
    head = list(
        islice(
            dropwhile(lambda pair: header is None and not filled(pair[1]), numbered), max(HEAD_ROWS, 2 + (header or 0))
        )
    )
    if not any(filled(row) for _, row in head):
        raise DataError(f"{source}: the file is empty.")
    place = find_header([row for _, row in head]) or 0 if header is None else header
    frame = _frame(head[place][1], chain(head[place + 1 :], numbered), source, is_text)
    frame.columns = column_names(head[place][1], frame.shape[1])
    return tidied(Table(source, frame, notes=title_notes([row for _, row in head[:place]])))


def headless_table(rows: Iterable[Row], source: str, *, is_text: bool = False) -> Table:
    """A table that is all data. Its columns are numbered from 1, as its rows are."""
    frame = _frame([], enumerate(rows, 1), source, is_text)
    if frame.empty:
        raise DataError(f"{source}: the file is empty.")
    frame.columns = objects(str(place + 1) for place in range(frame.shape[1]))
    is_filled = [bool(filled(cells.dropna().unique())) for _, cells in frame.items()]
    table = Table(source, frame.loc[:, is_filled], has_header=False)
    n_empty = frame.index[-1] - len(frame)
    return table.noting(f"Left out {counted(n_empty, 'empty row')}, with no number.") if n_empty else table


def _frame(names: Row, rows: Iterable[tuple[int, Row]], source: str, is_text: bool) -> pd.DataFrame:
    """The numbered rows that are not empty, each at least as wide as the header `names`."""
    parts, n_rows = [], 0
    has_cells = (lambda row: "".join(row).strip()) if is_text else filled
    body = (pair for pair in rows if has_cells(pair[1]))
    for batch in batched(body, size := max(CELLS_AT_ONCE // (len(names) or 100), CELLS_AT_ONCE // 100, 1)):
        numbers, own = zip(*batch, strict=True)
        _check_one_order(names, batch, source)
        width, n_rows = max(len(names), *map(len, own)), n_rows + len(own)
        limits.check_cells(n_rows, width, source)
        padded = chain.from_iterable(row if len(row) == width else [*row, *[None] * (width - len(row))] for row in own)
        cells = pd.DataFrame(np.fromiter(padded, object).reshape(-1, width), np.array(numbers), dtype=object)
        parts.append(cells.astype(pd.ArrowDtype(pa.string())) if is_text and n_rows >= size else cells)
    return pd.concat(parts) if parts else pd.DataFrame(columns=range(len(names)), dtype=object)


def _check_one_order(header: Row, body: Iterable[tuple[int, Row]], source: str) -> None:
    names = filled(header)
    if len(names) < 3 or not roles.n_roles(names) or not all(isinstance(name, str) for name in names):
        return
    for number, row in body:
        if row[0] in names and (own := filled(row)) != names and sorted(map(str, own)) == sorted(names):
            raise DataError(
                f"{source}, row {number}: the header comes again, with the columns in another order. "
                "Put the rows below it in the order of the first header."
            )


def tidied(table: Table) -> Table:
    """Without margins, and without the header where files that were pasted together repeat it."""
    cells = table.cells
    margins = [
        roles.is_unnamed(name) and not filled(cells.iloc[:, p].dropna().unique())
        for p, name in enumerate(cells.columns)
    ]
    table = Table(table.source, cells.loc[:, ~np.array(margins, dtype=bool)], notes=table.notes)
    named = [place for place, name in enumerate(table.names) if not roles.is_unnamed(name)]
    if len(named) < 2 or _has_numbers(table.names[:1]):
        return table
    again = np.ones(len(cells), dtype=bool)
    for place in reversed(named):
        if not again.any():
            break
        again &= (table.cells.iloc[:, place] == table.names[place]).to_numpy(dtype=bool, na_value=False)
    return table.without(again, "the header again")
