"""`read_pairs`, through which comparisons come in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, recode
from bayes_annot.data.ids import encode_ids, in_order, match_ids
from bayes_annot.data.pairs import TIE, Pairs
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.ratings import warn_all
from bayes_annot.data.scale import Label
from bayes_annot.data.values import as_list, column_list
from bayes_annot.reading import roles
from bayes_annot.reading.entries import anonymous, read_counts
from bayes_annot.reading.facts import fact_values, reference_among
from bayes_annot.reading.formats import format_name, open_table
from bayes_annot.reading.formats.encoding import decoding
from bayes_annot.reading.pairs.columns import ROLES, Columns, choose_columns
from bayes_annot.reading.pairs.winners import read_answers
from bayes_annot.reading.table import Table
from bayes_annot.signatures import Ids, checked

LONGEST_FACT = 100
"""A further column with longer texts, such as the answers themselves, is not kept."""


@checked
def read_pairs(
    source: Any,
    *,
    left: Label = None,
    right: Label = None,
    winner: Label = None,
    annotator: Label | Sequence[Label] = None,
    prompt: Label | Sequence[Label] = None,
    reference: Ids = None,
    count: Label = None,
    format: str | None = None,
    encoding: str | None = None,
    header: bool = True,
) -> Pairs:
    """Read pairwise comparisons from a file or a DataFrame, with one row for each.

    Parameters
    ----------
    left, right
        The columns of the two objects, in the order shown. Chatbot Arena's and crowd-kit's need no option.
    winner
        The column of the answers. Each is "left", "right", "tie", a side's heading, or the id of the object that won.
    annotator, prompt
        The column of who answered, and of the prompt or question that both objects responded to. Either may be absent,
        and False leaves it unused. The values of a list of columns are joined with "/".
    reference
        The annotators whose common judgement is the truth. The others cannot outvote them.
    count, format, encoding, header
        These are as in `read`.

    Raises
    ------
    DataError
        If the source cannot be read, a winner is neither side, or an object meets itself. The message names the row.
    """
    options: dict[str, Any] = dict(zip(ROLES, (left, right, winner, annotator, prompt, count), strict=True))
    if isinstance(source, Pairs):
        data = source if all(value is None for value in options.values()) else read_pairs(source.to_frame(), **options)
        return _with_reference(data, reference)
    table, doubts = _opened(source, format, encoding, header)
    data = _pairs(table, choose_columns(table, options, needs_winner=True), doubts)
    warn_all(data.warnings)
    return _with_reference(data, reference)


def read_unanswered(source: Any, earlier: Mapping[str, Any], **options: Any) -> tuple[Pairs, pd.Index]:
    """Read further comparisons as the `earlier` ones were, without their answers. Their rows' labels come too."""
    source = source.to_frame() if isinstance(source, Pairs) else source
    of_file = options.pop("format", None), options.pop("encoding", None), options.pop("header", True)
    table, doubts = _opened(source, *of_file)
    if unknown := options.keys() - {"left", "right", "annotator", "prompt"}:
        raise table.error(f"{listed(sorted(unknown))} cannot be set for new comparisons.")
    as_before = {role: names for role, names in earlier.items() if None not in map(table.lookup, column_list(names))}
    columns = choose_columns(table, as_before | options | {"winner": None, "count": False}, needs_winner=False)
    warn_all(doubts)
    return _pairs(table, columns, []), source.index if isinstance(source, pd.DataFrame) else table.cells.index


def _opened(source: Any, format: str | None, encoding: str | None, header: bool) -> tuple[Table, list[str]]:
    with decoding(encoding) as doubts:
        table = open_table(source, "the comparisons", format_name(format), header).with_distinct_names()
    if table.cells.empty:
        raise table.error(" ".join(["there are no comparisons in it.", *table.notes]))
    return table, doubts


def _pairs(table: Table, columns: Columns, doubts: list[str]) -> Pairs:
    """Code the table's columns. Without a column of winners, every answer is a tie."""
    if columns["winner"]:
        has_no_side = np.all([table.holds(columns[side][0], "") for side in ("left", "right")], axis=0)
        table = table.without(has_no_side, "no objects are named, as in a total or a blank row")
    left, right = _sides(table, columns)
    answers = read_answers(table, columns, left, right) if columns["winner"] else np.full(len(left.codes), TIE)
    is_answered = answers != EMPTY
    if not is_answered.all():
        first = table.cells.index[is_answered.argmin()]
        n = counted((~is_answered).sum(), "row")
        doubts = [*doubts, f"Left out {n} with no winner, from {table.row_word} {first}. If they are ties, write tie."]
    times = read_counts(table, columns["count"][0], 1, is_answered) if columns["count"] else 1
    rows = np.repeat(np.arange(len(answers)), is_answered * times)
    if not len(rows):
        raise table.error(
            f"no row has a winner in {listed(columns['winner'])}. Name the column with {option('winner')}."
        )

    objects = in_order(Column(np.r_[left.codes[rows], right.codes[rows]], left.values))[0]
    annotator = _ids(table, columns, "annotator", rows) or anonymous(len(rows))
    prompt = _ids(table, columns, "prompt", rows)
    used = [name for names in columns.values() for name in names]
    further = [name for name in table.names if name not in used and not roles.is_unnamed(name)]
    facts = {str(name): fact_values(table, name) for name in further if _is_fact(table.series(name))}
    notes = ["One row a comparison: " + "; ".join(f"{k} from {listed(v)}" for k, v in columns.items() if v) + "."]
    notes += ["No column says who answered, so one annotator stands for all."] * (not columns["annotator"])
    notes += [f"Further columns, which only a formula uses: {listed(further)}."] * bool(further)
    return Pairs(
        objects.values.rename("object"),
        annotator.values.rename("annotator"),
        objects.codes[: len(rows)],
        objects.codes[len(rows) :],
        annotator.codes,
        answers[rows].astype(np.int8),
        None if prompt is None else prompt.values.rename("prompt"),
        None if prompt is None else prompt.codes,
        facts=pd.DataFrame(facts, range(len(answers))).take(rows).reset_index(drop=True),
        source=table.source,
        options={
            role: list(map(str, columns[role])) for role in ("left", "right", "annotator", "prompt") if columns[role]
        },
        notes=(*table.notes, *notes),
        warnings=tuple(doubts),
    )


def _sides(table: Table, columns: Columns) -> tuple[Column, Column]:
    """Return the two sides, coded into one list of objects."""
    left, right = (table.ids(columns[role])[0] for role in ("left", "right"))
    for role, side in (("left", left), ("right", right)):
        _require_filled(table, columns[role], side, np.arange(len(side.codes)))
    both = encode_ids(left.values.append(right.values), table.from_file)[0]
    left = Column(recode(left.codes, both.codes[: len(left.values)]), both.values)
    right = Column(recode(right.codes, both.codes[len(both.codes) - len(right.values) :]), both.values)
    if (is_same := left.codes == right.codes).any():
        row = int(is_same.argmax())
        raise table.error(
            f"{shown(both.values[left.codes[row]])} is compared with itself ({counted(is_same.sum(), 'such row')} in "
            "all). Remove those rows, or correct the names.",
            row,
        )
    return left, right


def _ids(table: Table, columns: Columns, role: str, rows: IntArray) -> Column | None:
    if not columns[role]:
        return None
    column = table.ids(columns[role])[0]
    _require_filled(table, columns[role], column, rows)
    return in_order(column.take(rows))[0]


def _require_filled(table: Table, names: list[Label], column: Column, rows: IntArray) -> None:
    if (is_empty := column.codes[rows] == EMPTY).any():
        raise table.error(f"{listed(names)} is empty. Fill it in, or remove the row.", int(rows[is_empty.argmax()]))


def _is_fact(cells: pd.Series) -> bool:
    return all(pd.api.types.is_scalar(cell) and len(str(cell)) <= LONGEST_FACT for cell in cells.head(200))


def _with_reference(data: Pairs, names: Ids) -> Pairs:
    def called(name: Label) -> list[Label]:
        return [data.annotators[position] for position in match_ids(data.annotators, [name]) if position >= 0]

    if not as_list(names):
        return data
    reference, note = reference_among(data.source, data.annotators, as_list(names), called)
    return replace(data, reference=reference, notes=(*data.notes, note))
