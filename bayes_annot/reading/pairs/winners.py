"""The answer in each row: left, tie or right."""

import numpy as np

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, recode
from bayes_annot.data.ids import match_ids
from bayes_annot.data.pairs import LEFT, RIGHT, TIE
from bayes_annot.data.phrases import counted, listed, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, key
from bayes_annot.reading import roles
from bayes_annot.reading.pairs.columns import Columns
from bayes_annot.reading.table import Table

NEITHER = -2
"""This is the code of a winner that cannot be read. That of an empty cell is EMPTY."""
_WORDS = {
    LEFT: "left l a first modela",
    TIE: "tie tiebothbad tiebothgood tieinconsistent bothbad bothgood both neither draw equal same",
    RIGHT: "right r b second modelb",
}


def read_answers(table: Table, columns: Columns, left: Column, right: Column) -> IntArray:
    """Code each row's answer, with EMPTY where it has none."""
    if len(columns["winner"]) == 3:
        return _marked(table, columns["winner"])
    name = columns["winner"][0]
    by_id, by_word = readings(table, columns, left, right)
    answers = np.where(by_id >= 0, by_id, by_word)
    differ = (by_id >= 0) & (by_word >= 0) & (by_id != by_word)
    if differ.any():  # some objects are called "a" or "left", so the other rows have to show what is meant
        are_words, are_ids = (by_word != NEITHER).all(), ((by_id >= 0) | np.isin(by_word, (TIE, EMPTY))).all()
        if are_words == are_ids or TIE in by_word[differ]:
            row = int(differ.argmax())
            problem = f"the winner {shown(table.series(name).iloc[row])} may be a side or an object's name"
            raise table.error(f"{problem}. Rename that object, or write left and right for the sides.", row)
        answers = by_word if are_words else answers
    if (is_wrong := answers == NEITHER).any():
        row = int(is_wrong.argmax())
        sides = " nor ".join(shown(side.values[side.codes[row]]) for side in (left, right))
        raise table.error(
            f"the winner {shown(table.series(name).iloc[row])} is neither {sides} "
            f"({counted(is_wrong.sum(), 'such row')} in all). Write left, right, tie, or the winning object's name.",
            row,
        )
    return answers


def readings(table: Table, columns: Columns, left: Column, right: Column) -> tuple[IntArray, IntArray]:
    """Read the winners in two ways: as the objects' ids, and as words for the sides."""
    winner = table.column(columns["winner"][0])
    by_id = np.full(len(winner.codes), NEITHER)
    # A column of numbers with gaps is written as 7.0 for 7.
    numbers = [value.removesuffix(".0") if isinstance(value, str) else value for value in winner.values]
    for answer, side in ((LEFT, left), (RIGHT, right)):
        for spelling in (winner.values, numbers):
            by_id[recode(winner.codes, match_ids(side.values, spelling)) == side.codes] = answer

    meaning = {word: answer for answer, words in _WORDS.items() for word in words.split()}
    meaning |= {roles.folded(columns["left"][0]): LEFT, roles.folded(columns["right"][0]): RIGHT}
    codes = [EMPTY if key(value) in NO_VALUE else meaning.get(roles.folded(value), NEITHER) for value in winner.values]
    return by_id, recode(winner.codes, np.array(codes, int))


def _marked(table: Table, names: list[Label]) -> IntArray:
    """Read three columns, of which one has a 1 in each row."""
    marks = np.column_stack([table.holds(name, 1, "true") for name in names])
    is_plain = np.all([table.holds(name, 1, "true", 0, "false", "") for name in names], axis=0)
    if (is_wrong := ~is_plain | (marks.sum(axis=1) > 1)).any():
        raise table.error(f"one of {listed(names)} must be 1, and the others 0.", int(is_wrong.argmax()))
    return np.where(marks.any(axis=1), marks.argmax(axis=1), EMPTY)
