"""iMRMC studies: rows of reader, case, modality and score, among which the reader "truth" or -1 gives the truth."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.data.column import EMPTY
from bayes_annot.data.phrases import counted, shown
from bayes_annot.errors import DataError
from bayes_annot.reading.formats.delimited import long_cells_allowed, split_rows
from bayes_annot.reading.formats.grid import filled, grid_table
from bayes_annot.reading.table import Table

_COLUMNS = ["readerID", "caseID", "modalityID", "score"]
_BEGIN = re.compile(rb'BEGIN DATA ?:[^\r\n]*|(?:^|[\r\n])[ "]{0,9}BEGIN DATA[ ",;\t]*(?=[\r\n]|$)', re.IGNORECASE)
_HEAD = 2**16


def is_study(text: bytes) -> bool:
    return bool(_BEGIN.search(text[:_HEAD]))


def study_table(text: bytes, source: str) -> Table:
    """The lines above "BEGIN DATA:" are free text, and a count of the cases and readers."""
    begin = _BEGIN.search(text[:_HEAD])
    assert begin is not None
    header = len(text[: begin.end()].splitlines()) - 1
    body = b"\n" * header + text[begin.end() :]
    with long_cells_allowed():
        rows = list(split_rows(body, source, max(",;\t", key=lambda separator: body.count(separator.encode()))))
    further = {bool(filled(row[4:])) for row in rows if filled(row)}
    for number, row in enumerate(rows, 1):
        # Digits after some scores only are the rest of a number with a decimal comma.
        if filled(row) and (len(row) < 4 or (len(further) > 1 and "".join(row[4:5]).isdigit())):
            raise DataError(
                f"{source}, row {number}: a row must give reader, case, modality and score, with a decimal point."
            )
    table = grid_table([*rows[:header], _COLUMNS, *(row[:4] for row in rows[header + 1 :])], source, header)
    return table.noting(*["Fields after the score are not read."] * any(further))


def recognises(table: Table) -> bool:
    return all(table.lookup(name) is not None for name in _COLUMNS)


def prepared(table: Table) -> Table:
    reader, case, modality, score = map(table.lookup, _COLUMNS)
    is_truth = table.holds(reader, "truth", -1)
    defaults = {"item": [case], "annotator": [reader], "rating": [score]}
    if is_truth.any():
        table, defaults["gold"] = _with_truth_column(table, is_truth), ["truth rows"]
    if np.count_nonzero(table.ids([modality])[0].counts()) > 1:
        defaults["condition"] = [modality]
    return replace(table, defaults=defaults).noting("An iMRMC study.")


def _with_truth_column(table: Table, is_truth: np.ndarray) -> Table:
    case, scores = table.ids([table.lookup("caseID")])[0], table.lookup("score")
    positive = table.holds(scores, 1)
    if (odd := is_truth & ((case.codes == EMPTY) | ~(positive | table.holds(scores, 0)))).any():
        raise table.error("a truth row must have a case, and the score 0 or 1.", int(odd.argmax()))
    truth = np.full(len(case.values) + 1, np.nan)
    truth[case.codes[is_truth]] = positive[is_truth]
    if (clash := is_truth & (truth[case.codes] != positive)).any():
        row = int(clash.argmax())
        raise table.error(f"the case {shown(case.values[case.codes[row]])} has conflicting truth rows. Keep one.", row)
    cells = table.cells.assign(**{"truth rows": pd.Series(truth[case.codes], index=table.cells.index)})[~is_truth]
    unread = len(np.setdiff1d(case.codes[is_truth], case.codes[~is_truth]))
    notes = [f"Left out the truth of {counted(unread, 'case')} that nobody read."] if unread else []
    return replace(table, cells=cells).noting(*notes)
