"""Tables with a row an item and numbered pairs of columns: "annotator_1", "label_1", "annotator_2", "label_2"."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.data.phrases import listed
from bayes_annot.data.scale import Label
from bayes_annot.reading import roles
from bayes_annot.reading.table import Table


def unslotted(table: Table) -> Table:
    """The table with a row for each pair, if it has such pairs."""
    who, what = _slots(table, "annotator"), _slots(table, "rating")
    if len(who) < 2 or who.keys() != what.keys() or not {"annotator", "rating"}.isdisjoint(table.names):
        return table
    paired = [name for slot in who for name in (who[slot], what[slot])]
    rest = table.cells.drop(columns=paired)
    parts = [
        rest.assign(annotator=table.series(who[slot]).astype(object), rating=table.series(what[slot]).astype(object))
        for slot in who
    ]
    by_row = np.arange(len(parts) * len(rest)).reshape(len(parts), -1).T.ravel()
    note = f"The columns {listed(paired)} are pairs of an annotator and a rating."
    return replace(table, cells=pd.concat(parts).iloc[by_row]).noting(note)


def _slots(table: Table, role: str) -> dict[str, Label]:
    """The columns for a role by their number, as of "rater_1", "rater_1_id" or "rater_1_score"."""
    found = []
    for name in table.names:
        if len(numbers := re.findall(r"\d+", str(name))) == 1:
            words = [word for word in roles.words(name) if word not in ("id", "name")]
            if words and roles.has_role(words[-1], role):
                found.append((numbers[0], name))
    return dict(found) if len(dict(found)) == len(found) else {}
