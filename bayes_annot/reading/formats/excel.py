"""Workbooks: xlsx, xlsm, xlsb, xls and ods."""

import io
import re
import zipfile
from functools import reduce
from itertools import islice
from typing import Any

import pandas as pd

from bayes_annot.data.phrases import counted, listed, shown
from bayes_annot.errors import DataError
from bayes_annot.reading import limits, roles
from bayes_annot.reading.formats import grid
from bayes_annot.reading.table import Table

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_CONTENTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_NOT_CALCULATED = re.compile(rb'(?<!t="str")><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def is_workbook(raw: bytes) -> bool:
    if not raw.startswith(b"PK\3\4"):
        return raw.startswith(_OLD_EXCEL)
    try:
        return not _CONTENTS.isdisjoint(zipfile.ZipFile(io.BytesIO(raw)).namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False


def sheet_table(raw: bytes, source: str, name: str | None, has_header: bool = True) -> Table:
    sheets, notes = _sheets(raw, source, name)
    if not sheets:
        raise DataError(f"{source}: the {'workbook' if name is None else 'sheet'} is empty.")
    chosen = [sheet for sheet, rows in sheets.items() if len(sheets) == 1 or _may_hold_ratings(rows)]
    whole = [sheet for sheet in chosen if roles.n_roles(_header(sheets[sheet])) >= 3]
    if not whole and (own := _annotator_sheets(sheets)):
        chosen, table = own, _stacked({sheet: sheets[sheet] for sheet in own}, source)
    elif len(chosen := whole or chosen) == 1:
        table = (grid.grid_table if has_header else grid.headless_table)(sheets[chosen[0]], source)
    else:
        example = shown(f"{source}#{(chosen or list(sheets))[0]}")
        raise DataError(
            f"{source}: the table could be in any of the sheets {listed(sheets)}. Name one, as in {example}."
        )
    if others := [sheet for sheet in sheets if sheet not in chosen]:
        notes.append(f"Read the sheet{'s' * (len(chosen) > 1)} {listed(chosen)}, and not {listed(others)}.")
    return table.noting(*notes)


def _sheets(raw: bytes, source: str, name: str | None) -> tuple[dict[str, list[grid.Row]], list[str]]:
    """The rows of each visible sheet that has any, or of the named one; and notes on what cannot be seen in them."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    try:
        notes = [] if raw.startswith(_OLD_EXCEL) else _survey(raw, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = [sheet for sheet in book.sheet_names if name is None or sheet.casefold() == name.casefold()]
        if not names:
            raise DataError(f"{source}: there is no sheet {shown(name)}. It has {listed(book.sheet_names)}.")
        hidden = [sheet.name for sheet in book.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible]
        if name is None and hidden:
            names = [sheet for sheet in names if sheet not in hidden]
            notes.append(f"Hidden sheets are not read: {listed(hidden)}.")
        sheets = {sheet: _unmerged(book.get_sheet_by_name(sheet)) for sheet in names}
    except (DataError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the reader's Rust code is no Exception
        raise DataError(f"{source}: the workbook is damaged or has a password ({error}). Save it again.") from None
    return {sheet: rows for sheet, rows in sheets.items() if any(map(grid.filled, rows))}, notes


def _unmerged(sheet: Any) -> list[grid.Row]:
    """A cell that is merged down a column shows its value beside each of those rows, but stores it in the first."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1] if left == right else []:
            if left < len(row) and grid.filled(row):
                row[left] = rows[top][left]
    return rows


def _annotator_sheets(sheets: dict[str, list[grid.Row]]) -> list[str]:
    """Sheets with one header that names the item and the rating, but no annotator."""
    headers = {sheet: grid.filled(_header(rows)) for sheet, rows in sheets.items()}
    own = [
        sheet
        for sheet, header in headers.items()
        if roles.best(header, "item") and roles.best(header, "rating") and not roles.best(header, "annotator")
        if not roles.has_role(sheet, "truth", "summary")
    ]
    return own if len(own) > 1 and all(headers[sheet] == headers[own[0]] for sheet in own) else []


def _stacked(sheets: dict[str, list[grid.Row]], source: str) -> Table:
    parts, notes = [], ["Each sheet is taken for one annotator."]
    for sheet, rows in sheets.items():
        table = grid.grid_table(rows, source)
        table = table.without_summary(roles.best(table.names, "item"))
        cells = pd.DataFrame({name: table.series(name) for name in table.names}).assign(annotator=sheet)
        parts.append(cells.rename(index=lambda row, sheet=sheet: f"{row} of the sheet {shown(sheet)}"))
        notes += table.notes
    return Table(source, pd.concat(parts), notes=tuple(dict.fromkeys(notes)))


def _survey(raw: bytes, source: str) -> list[str]:
    """Check the size, and note formulas that have no result.

    The reader allocates a sheet's whole rectangle, so one stray cell far out would end the process.
    """
    n_formulas = 0
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        limits.check_unpacked(sum(entry.file_size for entry in archive.infolist()), len(raw), source)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                xml = archive.read(name)
                cells = re.findall(rb'c r="([A-Z]{1,7})(\d{1,10})"[^>/]{0,200}>', xml)
                _check_span(
                    {_column_number(own) for own in {own for own, _ in cells}},
                    {int(row) for _, row in cells},
                    len(cells),
                    source,
                )
                n_formulas += len(_NOT_CALCULATED.findall(xml))
    note = f"{counted(n_formulas, 'formula')} had no stored result, so the cells are empty. Open and save the workbook."
    return [note] if n_formulas else []


def _check_span(columns: set[int], rows: set[int], n_filled: int, source: str) -> None:
    height, width = max(rows, default=0), max(columns, default=0)
    most = min(20 * len(rows) * len(columns), limits.MAX_EMPTY * n_filled, limits.MAX_CELLS)
    limits.check_cells(height, width, source, max(most, limits.ANY_RECTANGLE))


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _may_hold_ratings(rows: list[grid.Row]) -> bool:
    """A sheet of notes, a key or a list of truths is too narrow."""
    header = _header(rows)
    names = [name for name in grid.filled(header) if not roles.has_role(name, "truth", "remark")]
    return len(names) + (not grid.filled(header[:1])) > 2


def _header(rows: list[grid.Row]) -> grid.Row:
    head = list(islice(filter(grid.filled, rows), grid.HEAD_ROWS))
    return head[grid.find_header(head) or 0]
