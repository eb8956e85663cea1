"""CSV and TSV. Python's reader takes any file, and Arrow's takes over the body of a large regular one."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bayes_annot.data.blocks import in_parallel, spans
from bayes_annot.data.phrases import shown
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.formats import grid
from bayes_annot.reading.table import Table

SEPARATORS = "\t;,| "
LARGE = 2**17
HEAD_BYTES = 2**20
_HINT = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?=[\r\n])')


def delimited_table(text: bytes, source: str, separator: str | None = None) -> Table:
    if hint := _HINT.match(text):
        separator, text = hint[1].decode(), text[hint.end() :]
    if separator in ('"', None):
        separator = _separator(text[:HEAD_BYTES])
    if len(text) > LARGE and (table := _regular_table(memoryview(text), source, separator)):
        return table
    rows = split_rows(text, source, separator)
    header = grid.find_header(rows)
    if header is not None:
        _check_widths(rows, header, source, separator)
    return grid.grid_table(rows, source, header)


def plain_table(text: memoryview, source: str, separator: str | None) -> Table | None:
    """The table, if Arrow can read it as it stands."""
    head = bytes(text[:HEAD_BYTES])
    return None if _HINT.match(head) else _regular_table(text, source, separator or _separator(head))


def split_rows(text: bytes, source: str, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(_reader(text, separator, strict=True))
    except csv.Error:
        return _loosely_quoted(text, source, separator, len(rows) + 1)
    return rows


def _reader(text: bytes, separator: str, strict: bool = False, quoted: bool = True) -> Iterator[list[str]]:
    # The limit is the process's own, and is too low for exports that hold whole documents.
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", errors="replace", newline="")
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)  # type: ignore[arg-type]


def _loosely_quoted(text: bytes, source: str, separator: str, bad_row: int) -> list[list[str]]:
    """Spaces after a closing quote do no harm, and many TSV files never quote. An open quote would swallow rows."""
    rows = list(_reader(text, separator))
    if not any("\n" in cell or "\r" in cell for row in rows for cell in row):
        return rows
    rows = list(_reader(text, separator, quoted=False))
    if separator == "\t" and len({len(row) for row in rows if row}) == 1:
        return rows
    raise DataError(f'{source}, row {bad_row}: a quotation mark is not closed. Close it, or write it twice ("").')


def _separator(head: bytes) -> str:
    """The one that reveals known column names, else the one that splits the most rows evenly."""

    def merit(separator: str) -> tuple[bool, int, float]:
        rows = [row for row in islice(_reader(head, separator), grid.HEAD_ROWS) if grid.filled(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return (False, 0, 0)
        header = rows[grid.find_header(rows) or 0]
        whole = [name for name in header if not any(other in name for other in SEPARATORS.strip(" "))]
        known = roles.n_roles(whole) if len(header) > 1 else 0
        even = widths[len(header)] / len(rows)
        return (separator != " " and widths.total() > len(rows) / 2, known, even)

    present = [separator for separator in SEPARATORS if separator.encode() in head] or [","]
    return max(present, key=merit)


def _check_widths(rows: list[list[str]], header: int, source: str, separator: str) -> None:
    width = len(rows[header])
    body = [row for row in rows[header + 1 :] if row]
    if len(body) > 1 and all(len(row) == width + 1 and row[-1] for row in body) and _are_row_names(body, separator):
        rows[header].insert(0, "")
        return
    for number, row in enumerate(rows[header + 1 :], header + 2):
        if extra := grid.filled(row[width:]):
            raise DataError(
                f"{source}, row {number}: there are {len(row)} cells, but the header has {width}, so {shown(extra[0])} "
                f"has no column. Put quotation marks around any value that contains {shown(separator)}."
            )


def _are_row_names(body: list[list[str]], separator: str) -> bool:
    """R gives its row names no heading. With commas, the extra cell may as well come from a decimal comma."""
    names = [row[0] for row in body]
    numbered = names == [str(number) for number in range(1, len(body) + 1)]
    return numbered or (separator != "," and len(set(names)) == len(names))


def _regular_table(text: memoryview, source: str, separator: str) -> Table | None:
    """The table, if every row is as wide as the header and quoted in the standard way."""
    reader = _reader(bytes(text[:HEAD_BYTES]), separator)
    rows = list(islice(reader, grid.HEAD_ROWS))
    letters = np.frombuffer(text, dtype=np.uint8)
    header = grid.find_header(rows)
    quoted = any(in_parallel(lambda span: (letters[span] == ord('"')).any(), spans(len(letters), 2**19)))
    if (
        header is None
        or separator == " "
        or any("\n" in cell or "\r" in cell for r in rows[: header + 1] for cell in r)
    ):
        return None
    if quoted and not _is_well_quoted(letters, separator):
        return None
    names = [str(place) for place in range(len(rows[header]))]
    block_size = min(max(2**20, 2**13 * len(names)), 2**26)  # a wide table in small blocks has too many pieces
    tail = bytes(text[-1000:])
    end = len(text) - len(tail) + len(tail.rstrip(b"\r\n"))  # blank lines would spoil the short cuts
    try:
        body = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[:end]),
            arrow_csv.ReadOptions(column_names=names, skip_rows=header + 1, block_size=block_size),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    cells = body.to_pandas(types_mapper=pd.ArrowDtype).set_axis(grid.column_names(rows[header], len(names)), axis=1)
    cells.index = pd.RangeIndex(header + 2, header + 2 + len(cells))
    return grid.tidied(Table(source, cells, notes=grid.title_notes(rows[:header])))


def _is_well_quoted(letters: np.ndarray, separator: str) -> bool:
    """Whether quotes open only at the start of a cell and close only at its end. Arrow does not check."""
    quotes = np.flatnonzero(letters == ord('"'))
    edge = np.zeros(256, dtype=bool)
    edge[list(f'"\r\n{separator}'.encode())] = True
    before, after = (letters.take(places, mode="clip") for places in (quotes[::2] - 1, quotes[1::2] + 1))
    return len(quotes) % 2 == 0 and bool(edge[before].all() and edge[after].all())
