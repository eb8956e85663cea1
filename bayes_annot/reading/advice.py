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


class Undecided(DataError):
    """A table that can be read in several ways, or in none without help."""

    def __init__(self, problem: str, names: list[Label], advice: tuple[Advice, ...]) -> None:
        super().__init__(problem, names, advice)
        self.problem, self.names, self.advice = problem, names, advice

    def __str__(self) -> str:
        columns = "" if listed(self.names, 30) in self.problem else f" It has the columns {listed(self.names, 30)}."
        roles = f"{option('item')}, {option('annotator')} and {option('rating')}"
        return f"{self.problem}{columns} Name those to read with {roles}."

    def advised(self, is_sound: Callable[[Options], bool]) -> DataError:
        """With each piece of advice that leads to a sound reading. `is_sound` may raise another `Undecided`."""
        found = ((one.sentence, _first_sound(one.candidates, is_sound)) for one in self.advice)
        sentences = [sentence.replace("{}", _spelled(options)) for sentence, options in found if options]
        return DataError(" ".join([self.problem, *sentences]) if sentences else str(self))


def _first_sound(candidates: list[Options], is_sound: Callable[[Options], bool], depth: int = 2) -> Options | None:
    """An option that only raises the next question comes with the answer to that."""
    for options in candidates[:MOST_TRIED]:
        try:
            if is_sound(options):
                return options
        except Undecided as error:
            further = [options | more for one in error.advice[:1] for more in one.candidates if more.keys() - options]
            if depth > 1 and (found := _first_sound(further, is_sound, depth - 1)):
                return found
        except DataError:
            continue
    return None


def _spelled(options: Mapping[str, Any]) -> str:
    return " and ".join(option(name, value) for name, value in options.items())
