"""What Prodigy's `db-out` writes."""

from dataclasses import replace

from bayes_annot.data.scale import Label
from bayes_annot.reading.table import Table

_YES_OR_NO_VIEWS = ("", "classification", "text", "html", "image", "audio", "ner", "spans", "pos", "dep", "compare")


def recognises(table: Table) -> bool:
    return "answer" in table.names and ("_input_hash" in table.names or "_task_hash" in table.names)


def prepared(table: Table) -> Table:
    table = _with_annotators(table.without(table.holds("answer", "ignore"), "ignored"))
    item = ["_input_hash" if "_input_hash" in table.names else "_task_hash"]
    is_verdict = "accept" not in table.names and _is_yes_or_no(table)
    defaults = {
        "item": _question(table, item, by_hash=is_verdict),
        "annotator": ["_annotator_id"] if "_annotator_id" in table.names else [],
        "rating": ["answer"] if is_verdict else ["accept"] if "accept" in table.names else [],
        "reject": ["answer"],
    }
    return replace(table, defaults=defaults).noting("A Prodigy export.")


def _is_yes_or_no(table: Table) -> bool:
    return "_view_id" not in table.names or bool(table.holds("_view_id", *_YES_OR_NO_VIEWS).all())


def _with_annotators(table: Table) -> Table:
    """Older versions record only the session."""
    if "_session_id" not in table.names:
        return table
    sessions = table.series("_session_id")
    known = table.series("_annotator_id").fillna(sessions) if "_annotator_id" in table.names else sessions
    return replace(table, cells=table.cells.assign(_annotator_id=known))


def _question(table: Table, item: list[Label], by_hash: bool) -> list[Label]:
    """One input may be put to the annotators several times, with another label or span each time."""
    n_items = len(table.ids(item)[0].values)
    if "label" in table.names and len(table.column("label").values) > 1:
        both = [*item, "label"]
        if (n_both := len(table.ids(both)[0].values)) > n_items:
            item, n_items = both, n_both
    if by_hash and "_task_hash" in table.names and len(table.column("_task_hash").values) > n_items:
        return ["_task_hash"]
    return item
