"""From a table and the user's choice of columns to its entries."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayes_annot.data.phrases import shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import as_list, column_list
from bayes_annot.reading import roles
from bayes_annot.reading.entries import Choices, Entries
from bayes_annot.reading.formats import LAYOUTS
from bayes_annot.reading.layouts.counts import count_entries
from bayes_annot.reading.layouts.long import long_entries
from bayes_annot.reading.layouts.slots import unslotted
from bayes_annot.reading.layouts.wide import wide_entries
from bayes_annot.reading.layouts.wide_checks import is_stray
from bayes_annot.reading.soundness import check_entries, check_survey_codes
from bayes_annot.reading.table import Table


def table_entries(table: Table, options: Mapping[str, Any]) -> Entries:
    """The ratings in a table, under the options item, annotator, rating, count, gold (a column) and format."""
    if table.cells.empty:
        raise table.error(" ".join(["there are no ratings in it.", *table.notes]))
    check_survey_codes(table)
    is_named = any(options.get(name) is not None for name in ("annotator", "rating"))
    if not (is_named or table.defaults or options.get("format") in ("wide", "counts")):
        table = unslotted(table)
    choices = _choices(table, options)
    layout = count_entries if choices.layout == "counts" else long_entries if _is_long(table, choices) else wide_entries
    entries = layout(table, choices)
    check_entries(table, entries, choices, has_levels=options.get("levels") is not None or choices.has_ticks)
    kept = {"count": False if choices.is_uncounted else choices.count, "header": None if table.has_header else False}
    kept |= {name: value for name, value in entries.options.items() if value is not None}
    return replace(entries, options={name: _as_json(value) for name, value in kept.items() if as_list(value)})


def applicable(table: Table, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those options of an earlier reading that suit this table too."""
    wide = options.get("format") in ("wide", "counts")
    turned = any(table.lookup(name) is not None for name in column_list(options.get("annotator"))[:1])
    if wide and _is_long(table, Choices([], [], [])) and (not turned or roles.best(table.names, "rating")):
        return {}
    kept = {
        name: options[name]
        for name in ("item", "annotator", "rating", "count")
        if name in options and all(table.lookup(column) is not None for column in column_list(options[name]))
    }
    if kept.get("annotator") is False and roles.best(table.names, "annotator"):
        del kept["annotator"]
    if wide:
        raters = [column for column in as_list(options.get("rating")) if table.lookup(column) is not None]
        kept |= {"rating": raters, "format": options["format"]}
    return kept


def _choices(table: Table, options: Mapping[str, Any]) -> Choices:
    def columns(role: str) -> list[Label]:
        return [table.find(name, role) for name in column_list(options.get(role))]

    count, gold = (next(iter(columns(role)), None) for role in ("count", "gold"))
    layout = options["format"] if options.get("format") in LAYOUTS else None
    if layout is None and len(columns("rating")) > 1 and columns("annotator") and not columns("item"):
        layout = None if roles.best(table.names, "item") else "wide"  # a row an annotator, as in the answers to a form
    lacks = options.get("annotator") is False, options.get("count") is False, "ticks" in options
    choices = Choices(columns("item"), columns("annotator"), columns("rating"), count, gold, layout, *lacks)
    if twice := [name for name in choices.columns if choices.columns.count(name) > 1]:
        raise table.error(f"the column {shown(twice[0])} is named twice in the options. Give it one role.")
    return choices


def _is_long(table: Table, choices: Choices) -> bool:
    if choices.layout is not None:
        return choices.layout == "long"
    if choices.annotator or choices.is_anonymous or table.defaults or len(choices.rating) == 1:
        return True
    if choices.rating:
        return any(roles.rank(name, "annotator") in (0, 1) for name in table.names if name not in choices.columns)
    free = [name for name in table.names if name not in choices.columns]
    annotator, rating = (roles.best(free, role) for role in ("annotator", "rating"))
    # Alone, "expert" or "model" may be one annotator among several, and "class" a fact about the item.
    sure = any(
        roles.rank(name, role) in (0, 1) for role in ("annotator", "rating") for name in free if "." not in str(name)
    )
    if sure or (annotator and rating):
        return True
    hinted = [name for name in free if roles.hints(name, "rating")]
    return len(annotator) == len(hinted) == 1 and len(free) == 3 and is_stray(table, annotator[0], hinted)


def _as_json(value: Label) -> Label:
    if isinstance(value, list):
        return [_as_json(part) for part in value]
    return value if type(value) in (str, int, bool) else str(value)
