"""Errors whose advice is tried on the table before it is given."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bayes_annot.data.phrases import listed, option
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError

type Options = dict[str, Any]

MOST_TRIED = 12


class Advice(NamedTuple):
    """A sentence with a place for options, and the options that might fill it, likeliest first."""

    sentence: str
    candidates: list[Options]
    is_needed: bool = False
    """Whether it is a first step to any sound reading, and so is given even if none is found."""


class Undecided(DataError):
    """A table that can be read in several ways, or in none without help."""

    def __init__(self, problem: str, names: list[Label], advice: tuple[Advice, ...], otherwise: str = "") -> None:
        super().__init__(problem, names, advice, otherwise)
        self.problem, self.names, self.advice, self.otherwise = problem, names, advice, otherwise

    def __str__(self) -> str:
        if self.otherwise:
            return f"{self.problem} {self.otherwise}"
        columns = "" if listed(self.names, 30) in self.problem else f" It has the columns {listed(self.names, 30)}."
        roles = f"{option('item')}, {option('annotator')} and {option('rating')}"
        return f"{self.problem}{columns} Name those to read with {roles}."

    def advised(self, is_sound: Callable[[Options], bool], otherwise: str = "") -> DataError:
        """With each piece of advice that leads to a sound reading. `is_sound` may raise another `Undecided`.

        If there is none, the error ends with the remedy `otherwise`, or else lists the columns.
        """
        sentences = []
        for one in self.advice:
            options = _first_sound(one.candidates, is_sound) or (one.candidates[0] if one.is_needed else None)
            sentences += [one.sentence.replace("{}", _spelled(options))] if options else []
        remedy = " ".join(sentences) or otherwise
        return DataError(f"{self.problem} {remedy}" if remedy else str(self))


def _first_sound(candidates: list[Options], is_sound: Callable[[Options], bool], depth: int = 2) -> Options | None:
    """An option that only raises the next question comes with the answer to that."""
    for options in candidates[:MOST_TRIED]:
        try:
            if is_sound(options):
                return options
        except Undecided as error:
            # A file without a header has no names to go by, so every reading of it is tried.
            advice = [one for one in error.advice if one.candidates][: None if "header" in options else 1]
            further = [options | more for one in advice for more in one.candidates if more.keys() - options]
            if depth > 1 and (found := _first_sound(further, is_sound, depth - 1)):
                return found
        except DataError:
            continue
    return None


def _spelled(options: Mapping[str, Any]) -> str:
    return " and ".join(option(name, value) for name, value in options.items())
