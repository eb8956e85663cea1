"""The long layout: one row a rating."""

from dataclasses import replace

import numpy as np

from bayes_annot.data.column import EMPTY
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.reading import roles
from bayes_annot.reading.entries import Choices, Entries, read_counts, truth_by_item, unused_notes
from bayes_annot.reading.layouts.long_columns import choose_columns
from bayes_annot.reading.table import Table


def long_entries(table: Table, choices: Choices) -> Entries:
    chosen = choose_columns(table, choices)
    for name in set(table.defaults.get("reject", [])) - set(chosen["rating"]):
        table = table.without(table.holds(name, "reject"), "rejected")
    table = table.without_summary(chosen["item"], blank=chosen["annotator"])
    item, item_notes = table.ids(chosen["item"])
    annotator, annotator_notes = table.ids(chosen["annotator"])
    used = [*choices.columns, *(name for names in chosen.values() for name in names)]
    spare = [
        name
        for name in table.names
        if name not in used and name not in table.defaults.get("gold", []) and not roles.is_unnamed(name)
    ]
    columns = "; ".join(f"{role} from {listed(names)}" for role, names in chosen.items())
    entries = Entries(
        table.source,
        item,
        annotator,
        table.column(chosen["rating"][0]),
        table.cells.index,
        table.row_word,
        table.from_file,
        gold=None if choices.gold is None else truth_by_item(item, table.column(choices.gold)),
        spare=table.cells.loc[:, table.cells.columns.isin(spare)],
        options={role: names[0] if len(names) == 1 else names for role, names in chosen.items()},
        notes=(*table.notes, f"One row a rating: {columns}.", *unused_notes(spare), *item_notes, *annotator_notes),
        warnings=tuple(
            f"Each row counts once. If {shown(name)} says how often it was given, pass {option('count', name)}."
            for name in roles.best(spare, "count")
            if choices.count is None and not choices.rating
        ),
    )
    if choices.count is None:
        return entries
    counts = read_counts(table, choices.count, 1, needed=(item.codes != EMPTY) | (annotator.codes != EMPTY))
    entries = entries.take(np.repeat(np.arange(len(counts)), counts))
    return replace(entries, spare=None).noting(f"Each row counts as often as {shown(choices.count)} says.")
