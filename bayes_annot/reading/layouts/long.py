"""The long layout: one row a rating."""

import numpy as np

from bayes_annot.data.column import EMPTY
from bayes_annot.data.phrases import listed, shown
from bayes_annot.reading import roles
from bayes_annot.reading.entries import Choices, Entries, anonymous, read_counts, truth_by_item, unused_notes
from bayes_annot.reading.layouts.long_columns import choose_columns
from bayes_annot.reading.table import Table


def long_entries(table: Table, choices: Choices) -> Entries:
    chosen = choose_columns(table, choices)
    for name in set(table.defaults.get("reject", [])) - set(chosen["rating"]):
        table = table.without(table.holds(name, "reject"), "rejected")
    table = table.without_summary(chosen["item"], blank=chosen["annotator"])
    item, item_notes = table.ids(chosen["item"])
    is_anonymous = not chosen["annotator"]
    annotator, annotator_notes = (anonymous(len(item.codes)), []) if is_anonymous else table.ids(chosen["annotator"])
    used = [*choices.columns, *(name for names in chosen.values() for name in names)]
    spare = [
        name
        for name in table.names
        if name not in used and name not in table.defaults.get("gold", []) and not roles.is_unnamed(name)
    ]
    columns = "; ".join(f"{role} from {listed(names)}" for role, names in chosen.items() if names)
    columns += ". No column says who gave each, so one annotator stands for the whole crowd" * is_anonymous
    entries = Entries(
        table.source,
        item,
        annotator,
        table.column(chosen["rating"][0]),
        table.cells.index,
        table.row_word,
        table.from_file,
        gold=None if choices.gold is None else truth_by_item(item, table.column(choices.gold)),
        options={role: names[0] if len(names) == 1 else names or False for role, names in chosen.items()},
        notes=(*table.notes, f"One row a rating: {columns}.", *unused_notes(spare), *item_notes, *annotator_notes),
    ).with_spare(table, spare, np.arange(len(item.codes), dtype=np.int32))
    if choices.count is None:
        return entries
    counts = read_counts(table, choices.count, 1, needed=(item.codes != EMPTY) | (entries.rating.codes != EMPTY))
    entries = entries.take(np.repeat(np.arange(len(counts)), counts))
    return entries.noting(f"Each row counts as often as {shown(choices.count)} says.")
