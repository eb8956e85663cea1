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
