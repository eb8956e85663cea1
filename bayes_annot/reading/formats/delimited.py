"""CSV and TSV."""

import csv
import io
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice

from bayes_annot.data.phrases import shown
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.formats import grid
from bayes_annot.reading.table import Table

SEPARATORS = "\t;,| "
HEAD_BYTES = 2**20
_HINT = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?=[\r\n])')
_FIELD_LIMIT = threading.RLock()


@contextmanager
def long_cells_allowed() -> Iterator[None]:
    """Lift the csv module's limit on a cell for a while, as it is too low for exports that hold whole documents.

    The limit belongs to the whole process, so threads take turns.
    """
    with _FIELD_LIMIT:
        before = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(before)


@long_cells_allowed()
def delimited_table(text: bytes, source: str, separator: str | None = None, has_header: bool = True) -> Table:
    if hint := _HINT.match(text):
        separator, text = hint[1].decode(), text[hint.end() :]
    if separator in ('"', None):
        separator = _separator(text[:HEAD_BYTES])
    rows = split_rows(text, source, separator)
    if not has_header:
        return grid.headless_table(rows, source, is_text=True)
    head = list(islice(rows, grid.HEAD_ROWS))
    if (header := grid.find_header(head)) is None:
        return grid.grid_table(chain(head, rows), source, is_text=True)
    body = [row for row in head[header + 1 :] if row]
    if (
        len(body) > 1
        and all(len(row) == len(head[header]) + 1 and row[-1] for row in body)
        and _are_row_names(body, separator)
    ):
        head[header].insert(0, "")
    return grid.grid_table(
        _within(chain(head, rows), header, len(head[header]), source, separator), source, header, is_text=True
    )


def split_rows(text: bytes, source: str, separator: str) -> Iterator[list[str]]:
    """Spaces after a closing quote do no harm, and many TSV files never quote. An open quote would swallow rows.

    The rows are split as they are drawn, so draw them under `long_cells_allowed`.
    """
    n_sound = 0
    try:
        for _ in _reader(text, separator, strict=True) if b'"' in text else ():
            n_sound += 1
    except csv.Error:
        if any("\n" in cell or "\r" in cell for row in _reader(text, separator) for cell in row):
            if separator == "\t" and len({len(row) for row in _reader(text, separator, quoted=False) if row}) == 1:
                return _reader(text, separator, quoted=False)
            problem = 'a quotation mark is not closed. Close it, or write it twice ("").'
            raise DataError(f"{source}, row {n_sound + 1}: {problem}") from None
    return _reader(text, separator)


def _reader(text: bytes, separator: str, strict: bool = False, quoted: bool = True) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", errors="replace", newline="")
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)  # type: ignore[arg-type]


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


def _within(rows: Iterator[list[str]], header: int, width: int, source: str, separator: str) -> Iterator[list[str]]:
    for number, row in enumerate(rows, 1):
        if len(row) > width and number > header and (extra := grid.filled(row[width:])):
            raise DataError(
                f"{source}, row {number}: there are {len(row)} cells, but the header has {width}, so {shown(extra[0])} "
                f"has no column. Put quotation marks around any value that contains {shown(separator)}."
            )
        yield row


def _are_row_names(body: list[list[str]], separator: str) -> bool:
    """R gives its row names no heading. With commas, the extra cell may as well come from a decimal comma."""
    names = [row[0] for row in body]
    numbered = names == [str(number) for number in range(1, len(body) + 1)]
    return numbered or (separator != "," and len(set(names)) == len(names))
