"""The numbers in worded ratings such as "1 - Awful", "Awful (1)" and "Grade II"."""

import math
import re
from collections.abc import Sequence

from bayes_annot.data.scale import Label
from bayes_annot.data.values import is_number, parsed

_FRACTION = re.compile(r"(\d{1,9}) ?/ ?([1-9]\d{0,8})")
_BOUND = re.compile(r"([<>≤≥])=? ?(\d{1,9}(?:\.\d+)?)\D*")
_LEADING = re.compile(r"[(\[]{0,2}([+\-−]?\d+(?:[.,]\d+)?)(?!\d).*")
_TRAILING = re.compile(r".*[(\[=:] ?([+\-−]?\d+(?:[.,]\d+)?)[)\]]?")
_AFTER_STEM = re.compile(r"([^\W\d_]\D*?)(-?\d+(?:[.,]\d+)?)([a-d]?)[)\]]?")
_ROMAN = {numeral: n for n, numeral in enumerate(["0", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"])}
_GRADING = re.compile(
    r"(?<![^\W\d_])(grade?|grado|level|niveau|stufe|stage|score|rating|rank|tier|stars?|severity|quality|relevance"
    r"|confidence|priority|likert|\w*rads|gleason|isup|cin)(?![^\W\d_])"
)
_NUMERAL = rf"(?P<number>-?\d+(?:[.,]\d+)?|{'|'.join(_ROMAN)})(?P<letter>[a-d]?)(?![^\W_])"
_BARE_STEP = re.compile(_NUMERAL)
_NAMED_STEP = re.compile(rf"{_GRADING.pattern}(?:-|[ _:=(\[]*){_NUMERAL}")
_RANGE = re.compile(r"\D*\d+(?:[.,]\d+)?%? ?(?:[-–—]|to) ?\d+(?:[.,]\d+)?\D*")
_SUB_STEPS = {"": 0.0, "a": 0.2, "b": 0.4, "c": 0.6, "d": 0.8}


def numbers_in(words: Sequence[Label]) -> list[Label]:
    """The step of each word, or None for one that has no number to order it by."""
    texts = [str(word).casefold() for word in words]
    stems = [found for text in texts if (found := _AFTER_STEM.fullmatch(text))]
    if len(stems) == len(words) and len({stem[1] for stem in stems}) == 1:
        return _after_one_stem(stems)
    parts = [re.split(r"[ _-](?=\w+$)", text) for text in texts]
    if len({tuple(part[:-1]) for part in parts}) == 1 and all(part[-1] in _ROMAN for part in parts):
        is_graded = _GRADING.search(parts[0][0]) if len(parts[0]) > 1 else "ii" in texts
        return [_ROMAN[part[-1]] if is_graded else None for part in parts]
    return [_number(word) for word in words]


def step_values(words: Sequence[Label]) -> list[float] | None:
    """The number that each step of an ordered scale counts as, or None unless every step has one.

    A sub-step lies between its own step and the next: "4a" is 4.2 and "4b" is 4.4, whichever others are in use.
    """
    values = [_step_value(word, step) for word, step in zip(words, numbers_in(words), strict=True)]
    numbers = [value for value in values if value is not None]
    return numbers if len(numbers) == len(words) else None


def _step_value(word: Label, step: Label) -> float | None:
    """The value of one word, given the `step` that `numbers_in` orders it by."""
    if is_number(word):
        return float(word)
    text = str(word).casefold()
    if _BOUND.match(text) or _RANGE.fullmatch(text):
        return None  # "<5" and "5-10" have a place in the order, but no one value
    if isinstance(step, tuple):
        number, letter = step
        return number + _SUB_STEPS[letter]
    if is_number(step):
        leading = _BARE_STEP.match(text)
        return step + _SUB_STEPS[leading["letter"] if leading else ""]
    # These do not show by themselves that a scale has an order, but count once the user has stated it.
    if found := _BARE_STEP.fullmatch(text) or _NAMED_STEP.search(text):
        numeral = found["number"]
        number = _ROMAN[numeral] if numeral in _ROMAN else float(numeral.replace(",", "."))
        return number + _SUB_STEPS[found["letter"]]
    return None


def _after_one_stem(stems: list[re.Match[str]]) -> list[Label]:
    """The number of "Grade 3" ranks it, but that of "class_3" only names it. A pair of 0 and 1 is no and yes."""
    # The hyphen of "grade-1" is no minus sign.
    steps = [(parsed(stem[2].lstrip("-") if stem[1][-1].isalpha() else stem[2]), stem[3]) for stem in stems]
    is_ranked = _GRADING.search(stems[0][1]) or set(steps) == {(0, ""), (1, "")}
    return [step if is_ranked and is_number(step[0]) else None for step in steps]


def _number(word: Label) -> Label:
    if is_number(word):
        return word
    if fraction := _FRACTION.fullmatch(str(word)):
        return int(fraction[1]) / int(fraction[2])
    if bound := _BOUND.fullmatch(str(word)):
        return math.nextafter(float(bound[2]), -math.inf if bound[1] in "<≤" else math.inf)
    found = _LEADING.fullmatch(str(word)) or _TRAILING.fullmatch(str(word))
    return parsed(found[1]) if found and is_number(parsed(found[1])) else None
