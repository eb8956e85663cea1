"""Which columns of a table hold the two sides, the winner, the annotator and the prompt."""

from collections.abc import Mapping
from typing import Any

from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import column_list
from bayes_annot.reading import roles
from bayes_annot.reading.table import Table

type Columns = dict[str, list[Label]]
"""By role, these are its columns. The list is empty for a role that has none."""

ROLES = ("left", "right", "winner", "annotator", "prompt", "count")
_NOUNS = ("model", "system", "object", "item", "player", "option", "candidate")
_SIDES = [
    ("left", "right"),
    *((f"left{noun}", f"right{noun}") for noun in ("id", *_NOUNS)),
    *((noun + a, noun + b) for a, b in (("left", "right"), "ab", "12", "xy") for noun in _NOUNS),
    ("winner", "loser"),
    ("first", "second"),
    ("a", "b"),
]
"""These are the usual names of the two sides, with the surest first."""


def sides_in(table: Table) -> tuple[Label, Label] | None:
    """Return the columns whose names say that they are the two sides."""
    names = {roles.folded(name): name for name in table.names}
    return next(((names[left], names[right]) for left, right in _SIDES if left in names and right in names), None)


def winners_in(table: Table, left: Label, right: Label) -> list[Label]:
    """Return the candidates for the column of winners."""
    if (roles.folded(left), roles.folded(right)) == ("winner", "loser"):
        return [left]
    return roles.best([name for name in table.names if name not in (left, right)], "winner")


def marks_in(table: Table, left: Label, right: Label) -> list[Label]:
    """Return the columns like winner_model_a, winner_tie and winner_model_b, if the table marks its answers so."""
    found = [table.lookup(f"winner_{name}") for name in (left, "tie", right)]
    return [] if None in found else found


def choose_columns(table: Table, options: Mapping[str, Any], *, needs_winner: bool) -> Columns:
    """Take the columns that the options name, and find the others by their names."""
    chosen = {role: [table.find(name, role) for name in column_list(options.get(role))] for role in ROLES}
    named = [name for names in chosen.values() for name in names]
    if twice := [name for name in named if named.count(name) > 1 and name not in chosen["winner"]]:
        raise table.error(f"the column {shown(twice[0])} is named twice in the options. Give it one role.")
    if not (chosen["left"] and chosen["right"]):
        if (sides := sides_in(table)) is None:
            raise table.error(
                f"it is not clear which two objects each row compares. Name their columns with {option('left')} and "
                f"{option('right')}. It has {listed(table.names, 30)}."
            )
        chosen |= {role: chosen[role] or [name] for role, name in zip(("left", "right"), sides, strict=True)}
    if needs_winner and not chosen["winner"]:
        left, right = chosen["left"][0], chosen["right"][0]
        chosen["winner"] = marks_in(table, left, right) or _only(table, winners_in(table, left, right), "winner")
        if not chosen["winner"]:
            raise table.error(
                f"no column says who won. Name it with {option('winner')}. It has {listed(table.names, 30)}."
            )
    for role in ("annotator", "prompt", "count"):
        if options.get(role) is None:
            free = [name for name in table.names if not any(name in names for names in chosen.values())]
            chosen[role] = _only(table, roles.best(free, role), role)
    return chosen


def _only(table: Table, candidates: list[Label], role: str) -> list[Label]:
    """Return the one candidate, if there is any. Beside "prompt", "prompt_id" names the same thing more safely."""
    ids = [name for name in candidates if roles.ends_in_id(name)]
    if len(candidates) > 1 and len(ids) != 1:
        raise table.error(f"each of {listed(candidates)} could be the {role}. Name one with {option(role)}.")
    return ids or candidates
