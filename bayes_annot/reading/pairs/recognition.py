"""Whether a table that was given as ratings holds pairwise comparisons."""

from dataclasses import replace

import numpy as np

from bayes_annot.data.phrases import shown
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.pairs.columns import marks_in, sides_in, winners_in
from bayes_annot.reading.pairs.winners import NEITHER, readings
from bayes_annot.reading.table import Table

ROWS_TO_TRY = 200


class HoldsPairs(DataError):
    """The table holds comparisons of two objects, and no ratings."""


def require_no_pairs(table: Table) -> None:
    """Refuse a table whose rows name two objects and a winner, unless it plainly gives ratings of items too."""
    sides = sides_in(table)
    has_items = any(roles.rank(name, "item") in (0, 1) for name in table.names)
    has_ratings = any(roles.rank(name, "rating") in (0, 1) for name in table.names)
    if sides is None or (has_items and has_ratings):
        return
    head = replace(table, cells=table.cells.head(ROWS_TO_TRY))
    left, right = (head.ids([name])[0] for name in sides)
    if not (len(left.values) and len(right.values)):
        return
    if np.mean(left.values.take(left.codes).astype(str) == right.values.take(right.codes).astype(str)) > 0.1:
        return  # two annotators called "a" and "b" often agree

    def names_winners(name: str) -> bool:
        by_id, by_word = readings(head, {"left": [sides[0]], "right": [sides[1]], "winner": [name]}, left, right)
        return bool(np.mean((by_id != NEITHER) | (by_word != NEITHER)) > 0.5)

    if marks_in(table, *sides) or any(map(names_winners, winners_in(table, *sides))):
        raise HoldsPairs(
            f"{table.source}: its rows are pairwise comparisons of {shown(sides[0])} with {shown(sides[1])}, and not "
            "ratings. Read it with ba.read_pairs."
        )
