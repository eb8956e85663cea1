"""Worded ratings that nearly form an ordered scale."""

import re

from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.scale import Label, Scale
from bayes_annot.errors import DataError
from bayes_annot.reading.scales.words import ordered_words, same_step

_MOST_WORDS = 30


def scale_doubts(scale: Scale) -> list[str]:
    """Warnings about a scale that was found in the ratings. Two spellings of one step are an error."""
    if scale.ordered:
        return []
    if len(scale.levels) <= _MOST_WORDS and (alike := same_step(scale.levels)):
        raise DataError(
            f"the ratings {listed(alike)} seem to be one step of the scale. Spell each step one way or, if they "
            f"differ, list them all in order with {option('levels')}."
        )
    return [
        f"The ratings are taken for classes, and would form an ordered scale without {shown(word)}. {_remedy(word)}"
        for word in _odd_word(scale.levels)
    ]


def _remedy(word: Label) -> str:
    return (
        f'If it means "no rating", pass {option("missing", [word])}. '
        f"If it has a place on the scale, list them all in order with {option('levels')}."
    )


def _odd_word(words: tuple[Label, ...]) -> list[Label]:
    stems = {re.sub(r"\d", "", str(word)) for word in words}
    if not 3 <= len(words) <= 12 or len(stems) == 1:
        return []
    return [word for word in words if ordered_words([other for other in words if other != word])][:1]
