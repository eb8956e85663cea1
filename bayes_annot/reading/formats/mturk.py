"""The results file of a Mechanical Turk batch."""

import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.data.column import objects
from bayes_annot.data.phrases import listed, shown
from bayes_annot.data.scale import Label
from bayes_annot.reading.formats.records import Record, records_table
from bayes_annot.reading.table import Table

_GROUP = "Answer.chosen"


def recognises(table: Table) -> bool:
    return table.lookup("HITId") is not None and table.lookup("WorkerId") is not None


def prepared(table: Table) -> Table:
    if status := table.lookup("AssignmentStatus"):
        table = table.without(table.holds(status, "rejected"), "rejected")
    if reason := table.lookup("Reject"):
        table = table.without(~table.holds(reason, ""), f"marked for rejection in {shown(reason)}")
    table, buttons = _with_group_joined(_with_buttons_joined(_with_form_fields(_with_answers_decoded(table))))
    defaults = {"item": [table.lookup("HITId")], "annotator": [table.lookup("WorkerId")]}
    if answers := [name for name in _answer_columns(table) if name not in buttons]:
        defaults["rating"] = answers
    return replace(table, defaults=defaults).noting("A Mechanical Turk batch.")


def _answer_columns(table: Table) -> list[Label]:
    return [name for name in table.names if str(name).lower().startswith(("answer.", "answer_"))]


def _with_answers_decoded(table: Table) -> Table:
    """A field that was left blank is written {}, and the choices of a multi-select as a JSON list."""
    cells = table.cells.copy(deep=False)
    for name in _answer_columns(table):
        column = table.column(name)
        coded = (isinstance(value, str) and value.startswith(("{}", "[")) for value in column.values)
        if name != table.lookup("Answer.taskAnswers") and any(coded):
            cells[name] = objects([*map(_decoded, column.values), None]).to_numpy()[column.codes]
    return replace(table, cells=cells)


def _decoded(cell: Label) -> Label:
    try:
        value = json.loads(cell)
    except (ValueError, TypeError, RecursionError):
        return cell
    return (value or None) if value == {} or isinstance(value, list) else cell


def _with_form_fields(table: Table) -> Table:
    """Crowd HTML forms put all the answers in one column, as JSON."""
    if (name := table.lookup("Answer.taskAnswers")) is None:
        return table
    forms = [{"Answer": _form(table, cell, row)} for row, cell in enumerate(table.series(name))]
    fields = records_table(forms, table.cells.index, table.source).cells
    return replace(table, cells=pd.concat([table.cells.drop(columns=name), fields], axis=1))


def _form(table: Table, cell: Label, row: int) -> Record:
    if not isinstance(cell, str) or not cell.strip():
        return {}
    try:
        forms = json.loads(cell)
        return forms if isinstance(forms, dict) else {field: value for form in forms for field, value in form.items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise table.error(
            f"the answers {shown(cell)} are not a JSON list of objects. Download it again.", row
        ) from None


def _with_buttons_joined(table: Table) -> Table:
    """Radio buttons come as one true-or-false column for each choice, named "Answer.question.choice"."""
    buttons = defaultdict(list)
    for name in _buttons(table):
        buttons[".".join(name.split(".")[:2])].append(name)
    for question, names in buttons.items():
        if len(names) > 1:
            choices = np.array([name.removeprefix(f"{question}.") for name in names], dtype=object)
            ticks = np.stack([table.holds(name, "true") for name in names], axis=1)
            cells = table.cells.drop(columns=names)
            cells[question] = objects(list(choices[row]) for row in ticks).to_series(index=cells.index)
            table = replace(table, cells=cells)
    return table


def _with_group_joined(table: Table) -> tuple[Table, list[Label]]:
    """In a crowd-radio-group each button has a name of its own. Also gives the columns that make up the new one."""
    names = _buttons(table)
    if len(names) < 2 or _GROUP in table.names:
        return table, []
    ticks = np.stack([table.holds(name, "true") for name in names], axis=1)
    if (ticks.sum(axis=1) > 1).any() or ticks.any(axis=1).mean() < 0.9:  # of a checkbox, no tick is an answer too
        return table, []
    _, own_names, values = zip(*(name.split(".", 2) for name in names), strict=True)
    choices = np.array(values if len(set(values)) == len(values) else own_names, dtype=object)
    cells = table.cells.copy(deep=False)
    cells[_GROUP] = np.where(ticks.any(axis=1), choices[ticks.argmax(axis=1)], "")
    return replace(table, cells=cells).noting(f"{shown(_GROUP)} is the one of {listed(names)} that is true."), names


def _buttons(table: Table) -> list[Label]:
    names = [name for name in _answer_columns(table) if name.count(".") > 1]
    return [name for name in names if table.holds(name, "true", "false", "").all() and not table.holds(name, "").all()]
