"""The results file of a Toloka pool. An assignment is a page of items, so the input identifies the item."""

from dataclasses import replace

from bayes_annot.data.phrases import option, shown
from bayes_annot.data.scale import Label
from bayes_annot.reading.table import Table

_UNFINISHED = ("rejected", "skipped", "expired", "active")


def recognises(table: Table) -> bool:
    return bool(_columns(table, "INPUT") and _columns(table, "OUTPUT"))


def prepared(table: Table) -> Table:
    if column := table.lookup("ASSIGNMENT:status"):
        for status in _UNFINISHED:
            table = table.without(table.holds(column, status), f"the assignment is {status}")
    elif times := [name for status in _UNFINISHED if (name := table.lookup(f"ASSIGNMENT:{status}"))]:
        for name in times:  # work that was rejected may be accepted on appeal
            accepted = table.lookup("ASSIGNMENT:accepted")
            is_open = table.holds(accepted, "") if accepted else True
            table = table.without(~table.holds(name, "") & is_open, f"there is a time in {shown(name)}")
    if verdict := table.lookup("ACCEPT:verdict"):
        table = table.without(table.holds(verdict, "-"), f"marked for rejection in {shown(verdict)}")
    table, inputs = _inputs(table)
    worker = table.lookup("ASSIGNMENT:worker_id") or table.lookup("ASSIGNMENT:user_id")
    defaults = {"item": inputs, "annotator": [worker] if worker else [], "rating": _columns(table, "OUTPUT")}
    controls = [name for name in _columns(table, "GOLDEN") if not table.holds(name, "").all()]
    hints = [f"To use the control tasks as the known truth, pass {option('gold', name)}." for name in controls[:1]]
    return replace(table, defaults=defaults).noting("A Toloka results file.", *hints)


def _columns(table: Table, prefix: str) -> list[Label]:
    return [name for name in table.names if str(name).upper().startswith(f"{prefix}:")]


def _inputs(table: Table) -> tuple[Table, list[Label]]:
    """The input columns in use. Where an optional input is empty, the item's id has a dash in its place."""
    empty = {name: gaps for name in _columns(table, "INPUT") if not (gaps := table.holds(name, "")).all()}
    no_input = sum(empty.values()) == len(empty)
    cells = table.cells.copy(deep=False)
    for name, gaps in empty.items():
        if (gaps & ~no_input).any():
            cells[name] = cells[name].astype(object).mask(gaps & ~no_input, "-")
    return replace(table, cells=cells), list(empty)
