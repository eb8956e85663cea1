"""Whether the rows of a wide table are its items or its annotators."""

import re

from bayes_annot.data.phrases import listed
from bayes_annot.data.scale import Label
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Advice
from bayes_annot.reading.table import Table

_ROWS = 30
_QUESTION = re.compile(r"(?i).*[?？].*|q\d+([_.]\d+)*|.+ \[.+\]", re.DOTALL)
"""A heading as a form writes it: a question, its number, or a line of a grid."""


def is_turned(table: Table, ids: list[Label], raters: list[Label]) -> bool:
    """Whether the columns are named as items, and the rows either as annotators or not at all."""
    if len(ids) > 1 or len(raters) < 2 or not all(map(_names_an_item, raters)):
        return False
    return not ids or all(roles.hints(name, "annotator") for name in table.series(ids[0]).iloc[:_ROWS])


def check_way_round(table: Table, ids: list[Label], raters: list[Label], *, by_shape: bool) -> None:
    """Stops a reading that takes the rows for items, if they may as well be annotators, as in the answers to a form."""
    if len(ids) > 1 or (ids and roles.rank(ids[0], "item") in (0, 1)):
        return
    if not (_are_named_the_other_way(table, ids, raters) or (by_shape and _is_flat(table, ids, raters))):
        return
    if not ids:
        raise table.error(
            f"the columns ({listed(raters, 3)}) look like the questions of a form, so each row may be an annotator. "
            'Add a first column that names or numbers the rows, and call it "annotator" or "item", whichever they are.'
        )
    rows = table.series(ids[0]).iloc[:_ROWS].tolist()
    raise table.undecided(
        f"the rows ({listed(rows, 3)}) may be annotators and the columns ({listed(raters, 3)}) items, or the other "
        "way round.",
        Advice("If each row is an annotator, pass {}.", [{"format": "wide", "annotator": ids[0]}]),
        Advice("If each row is an item, pass {}.", [{"item": ids[0]}]),
    )


def _names_an_item(name: Label) -> bool:
    """A numbered item such as "sentence_3", but no numbered annotator, and no "name_2" or "no_1"."""
    words = roles.words(name)
    is_item = bool(words) and roles.rank(words[-1], "item") in (0, 1, 2) and any(map(str.isdigit, str(name)))
    return is_item and not any(roles.has_role(word, "annotator") for word in words)


def _are_named_the_other_way(table: Table, ids: list[Label], raters: list[Label]) -> bool:
    if all(_names_an_item(name) or _QUESTION.fullmatch(str(table.heading(name))) for name in raters):
        return True
    if not ids or any(roles.hints(name, "annotator") for name in raters):
        return False
    if roles.words(ids[0])[:1] == ["subject"]:  # a subject is what is rated, but one who has responses may be who rates
        return all(roles.words(name)[:1] in (["responses"], ["answers"]) for name in raters)
    if roles.rank(ids[0], "item") == 2:
        return False
    rows = table.series(ids[0]).iloc[:_ROWS]
    return roles.has_role(ids[0], "respondent") or all(roles.hints(name, "annotator") for name in rows)


def _is_flat(table: Table, ids: list[Label], raters: list[Label]) -> bool:
    """Few studies have twice as many annotators as items, though every form has more questions than that."""
    if not (table.from_file and ids) or roles.rank(ids[0], "item") == 2 or roles.folded(ids[0]) == "id":
        return False
    return len(raters) >= max(10, 2 * len(table.cells)) and not roles.hints(raters[0], "annotator")
