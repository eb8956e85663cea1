"""Whether the rows of a wide table are its items or its annotators."""

import re

from bayes_annot.data.phrases import listed, option
from bayes_annot.data.scale import Label
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Advice
from bayes_annot.reading.table import Table

_ROWS = 30
_QUESTION = re.compile(r"(?i).*[?？].*|q\d+([_.]\d+)*|.+ \[.+\]", re.DOTALL)
"""A heading as a form writes it: a question, its number, or a line of a grid."""
_FILE_NAME = re.compile(r"(?i).+\.(jpe?g|png|tiff?|bmp|dcm|wav|mp3|flac|mp4|txt|pdf)")
_TIME_OF_DAY = re.compile(r"\d+[-/.]\d+[-/.]\d+[ T,]+(?!00:00:00)\d+:\d\d.*")
_EITHER = ("sample", "doc", "prompt", "instance")
"""Numbered, these name annotators too: a model's samples or prompts, or doctors."""


def is_turned(table: Table, ids: list[Label], raters: list[Label], *, are_listed: bool) -> bool:
    """Whether the columns are named as items, and the rows are named as annotators or are fewer and have no names.

    `are_listed` says that the user gave the columns as those of annotators.
    """
    if len(ids) > 1 or len(raters) < 2 or not all(map(_names_an_item, raters)):
        return False
    if not ids:
        return len(raters) > len(table.cells) and not are_listed
    return all(roles.hints(name, "annotator") for name in table.series(ids[0]).iloc[:_ROWS])


def check_way_round(table: Table, ids: list[Label], raters: list[Label], *, by_shape: bool) -> None:
    """Stops a reading that takes the rows for items, if they may as well be annotators, as in the answers to a form."""
    if len(ids) > 1 or (ids and _has_rows_of_items(ids[0])):
        return
    by_name = _are_named_the_other_way(table, ids, raters)
    if not (by_name or (by_shape and _is_flat(table, ids, raters))):
        return
    if not ids:
        raise table.error(
            f"the columns ({listed(raters, 3)}) may be items, and each row an annotator. Add a first column that "
            'names or numbers the rows, and call it "annotator" or "item", whichever they are.'
            + f" If each row is an item, {option('format', 'wide')} will do too."
            * (not by_name)
        )
    rows = table.series(ids[0]).iloc[:_ROWS].tolist()
    raise table.undecided(
        f"the rows ({listed(rows, 3)}) may be annotators and the columns ({listed(raters, 3)}) items, or the other "
        "way round.",
        Advice("If each row is an annotator, pass {}.", [{"format": "wide", "annotator": ids[0]}]),
        Advice("If each row is an item, pass {}.", [{"item": ids[0]}]),
    )


def _has_rows_of_items(heading: Label) -> bool:
    """A subject may be what is rated, or who rates."""
    return roles.rank(heading, "item") in (0, 1, 2) and roles.words(heading)[:1] != ["subject"]


def _names_an_item(name: Label) -> bool:
    """A numbered item such as "sentence_3" or a file's name, but no numbered annotator."""
    words = roles.words(name)
    if not words or any(roles.has_role(word, "annotator") for word in words):
        return False
    is_item = roles.rank(words[-1], "item") in (0, 1, 2) and words[-1] not in _EITHER
    return (is_item and any(map(str.isdigit, str(name)))) or bool(_FILE_NAME.fullmatch(str(name)))


def _are_named_the_other_way(table: Table, ids: list[Label], raters: list[Label]) -> bool:
    if all(_names_an_item(name) or _QUESTION.fullmatch(str(table.heading(name))) for name in raters):
        return True
    if not ids or any(roles.hints(name, "annotator") for name in raters):
        return False
    if roles.words(ids[0])[:1] == ["subject"]:
        return all(roles.words(name)[:1] in (["responses"], ["answers"]) for name in raters)
    rows = table.series(ids[0]).iloc[:_ROWS]
    return roles.has_role(ids[0], "respondent", "annotator") or all(
        roles.hints(name, "annotator") or (table.from_file and _TIME_OF_DAY.fullmatch(str(name))) for name in rows
    )


def _is_flat(table: Table, ids: list[Label], raters: list[Label]) -> bool:
    """Few studies have twice as many annotators as items, though every form has more questions than that."""
    if not (table.from_file and table.has_header) or roles.hints(raters[0], "annotator"):
        return False
    if ids and (roles.rank(ids[0], "item") == 2 or roles.folded(ids[0]) == "id"):
        return False
    return len(raters) >= max(10, 2 * len(table.cells))
