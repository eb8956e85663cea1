"""The order of worded ratings, where their meaning or their numbers give one."""

import re
from collections import Counter
from collections.abc import Sequence

from bayes_annot.data.scale import Label
from bayes_annot.data.values import key
from bayes_annot.reading.scales.numerals import numbers_in

# Each scale runs from negative to positive. "|" separates words for the same step.
_TWO_SIDED = [
    "no|n, yes|y",
    "false|f, true|t",
    "negative|neg, positive|pos",
    "absent, present",
    "normal, abnormal",
    "benign, malignant",
    "healthy, diseased|sick",
    "fail|failed, pass|passed",
    "incorrect|wrong, correct|right",
    "irrelevant|not relevant|non relevant, relevant",
    "reject|rejected, accept|accepted",
    "invalid, valid",
    "bad, good",
    "unacceptable, acceptable",
    "👎, 👍",
    "✗|✘|❌, ✓|✔|✅",
    "nein, ja",
    "non, oui",
    "no, sí|si",
    "falsch, wahr",
    "faux, vrai",
    "falso, verdadero|vero|verdadeiro",
]
_GRADED = [
    "definitely not|definitely no, no, probably not|probably no, maybe|unsure|not sure|uncertain|possibly,"
    " probably|probably yes, yes, definitely|definitely yes",
    "no, partly|partially|somewhat, mostly, yes",
    "false, mostly false, half true|mixed, mostly true, true",
    "never, almost never|very rarely, rarely|seldom, occasionally, sometimes, often|frequently,"
    " very often|very frequently|usually, almost always, always",
    "terrible|awful, very poor|very bad, poor|bad, below average, fair|average|ok|okay|acceptable|satisfactory|neutral,"
    " above average, good, very good|great, excellent, outstanding|perfect",
    "bad, poor, fair, good, excellent",
    "none|absent|normal, minimal|trace, very mild, mild|slight, moderate, severe|marked, very severe|extreme",
    "none, very low, low, medium|med|moderate|mid|intermediate, high, very high",
    "not at all, slightly|a little, somewhat, moderately, quite a bit|quite, very|very much, extremely|completely",
    "benign, probably benign, indeterminate|equivocal, suspicious, highly suspicious, malignant",
    "irrelevant|not relevant, related|marginally relevant|partially relevant|somewhat relevant, relevant,"
    " highly relevant|very relevant, perfectly relevant",
    "incorrect|wrong, partially correct|partly correct, mostly correct, correct",
    "fail, partial|borderline, pass",
    "neg, neu, pos",
    "zero, one, two, three, four, five, six, seven, eight, nine, ten",
    "strong reject, reject, weak reject, borderline, weak accept, accept, strong accept",
    "much worse, worse, slightly worse|somewhat worse, same|about the same|the same|tie,"
    " slightly better|somewhat better, better, much better",
]
_POLES = [
    ("disagree", "agree"),
    ("dissatisfied", "satisfied"),
    ("unsatisfied", "satisfied"),
    ("unlikely", "likely"),
    ("unimportant", "important"),
    ("unhelpful", "helpful"),
    ("negative", "positive"),
    ("normal", "abnormal"),
    ("absent", "present"),
    ("benign", "malignant"),
    ("false", "true"),
    ("incorrect", "correct"),
    ("irrelevant", "relevant"),
    ("bad", "good"),
    ("easy", "hard"),
    ("easy", "difficult"),
    ("unclear", "clear"),
    ("inaccurate", "accurate"),
    ("dissimilar", "similar"),
]
_DEGREES = [
    "extremely {0}|completely {0}|totally {0}|definitely {0}",
    "strongly {0}|very {0}|highly {0}|{0} strongly|almost definitely {0}",
    "{0}",
    "moderately {0}|mostly {0}|probably {0}|likely {0}",
    "somewhat {0}|{0} somewhat|tend to {0}",
    "slightly {0}|{0} slightly|possibly {0}",
]
_MIDDLE = "neutral|undecided|unsure|uncertain|equivocal|indeterminate|mixed|neither"

_DESCRIPTION = re.compile(r" [-–—=] |: | ?\(")
"""What follows a step, as in "Poor - many flaws"."""
_NO_OPINION = re.compile(
    r"\b(n/a|not applicable|don.?t know|do not know|no opinion|skip(ped)?\W*$|refused\W*$"
    r"|(can.?t|can ?not|unable to) (be )?(tell|say|decide|judge|assess|determine|rate|evaluate))"
)


def _steps(scale: str) -> dict[str, int]:
    return {word: step for step, words in enumerate(scale.split(", ")) for word in words.split("|")}


def _between(low: str, high: str) -> str:
    middle = f"{_MIDDLE}|neither {low} nor {high}|neither {high} nor {low}|neither {high} or {low}"
    return ", ".join([*(form.format(low) for form in _DEGREES), middle, *(f.format(high) for f in _DEGREES[::-1])])


def _rising(word: str) -> str:
    degrees = ["not at all", "not", "not very", "slightly", "somewhat", "moderately", "", "very", "extremely"]
    return ", ".join(f"{degree} {word}".strip() for degree in degrees)


_SIDES = [_steps(scale) for scale in _TWO_SIDED]
_SCALES = [
    *_SIDES,
    *map(_steps, _GRADED),
    *(_steps(_between(*poles)) for poles in _POLES),
    *(_steps(_rising(word)) for word in ["satisfied", "likely", "important", "helpful", "useful", "confident"]),
]


def side(value: Label) -> int | None:
    """1 for a word like "yes", 0 for one like "no"."""
    if value in ("+", "-", "−", "–"):
        return int(value == "+")
    return next((sides[word] for sides in _SIDES if (word := _word(value)) in sides), None)


def is_no_opinion(value: Label) -> bool:
    """Whether a level such as "9 - Don't know" declines to rate."""
    return bool(_NO_OPINION.search(str(value).casefold()))


def ordered_words(words: Sequence[Label]) -> list[Label] | None:
    """The words from most negative to most positive, or None if nothing gives each a step of its own."""
    for steps in _readings(words):
        if None not in steps and len(set(steps)) == len(words):
            return [word for _, word in sorted(zip(steps, words, strict=True), key=lambda pair: pair[0])]
    return None


def same_step(words: Sequence[Label]) -> list[Label]:
    """Words that keep a scale from having an order because one shortens the other, as "Y" and "yes" do."""
    for steps in _readings(words):
        if None not in steps and (twice := [step for step, n in Counter(steps).items() if n > 1]):
            alike = [word for word, step in zip(words, steps, strict=True) if step == twice[0]]
            spellings = sorted((re.sub(r"\W", "", _word(word)) for word in alike), key=len)
            return alike if all(one.startswith(spellings[0]) for one in spellings) else []
    return []


def _readings(words: Sequence[Label]) -> list[list[Label]]:
    keys = [_word(word) for word in words]
    # Any quality comes in degrees: "not toxic", "slightly toxic", "very toxic".
    degrees = [_steps(_rising(k.rpartition(" ")[2])) for k in keys[:1] if len(keys) > 2]
    by_meaning = ([scale.get(k) for k in keys] for scale in [*_SCALES, *degrees])
    heads = [_word(_DESCRIPTION.split(str(word))[0]) for word in words]
    described = ([scale.get(k) for k in heads] for scale in _SCALES if heads != keys)
    return [numbers_in(words), *by_meaning, *described, _negation(keys), _symbols(words)]


def _word(value: Label) -> str:
    return re.sub(r"[\s_-]+", " ", str(key(value))).strip(" .!")


def _negation(keys: Sequence[str]) -> list[Label]:
    """A word and its denial, as in "spam" and "not spam"."""
    stems = [re.sub(r"^(not|non|no) ?", "", word) for word in keys]
    if len(keys) == 2 and (stems[0] == keys[1] or stems[1] == keys[0]):
        return [-len(word) for word in keys]
    return [None]


def _symbols(words: Sequence[Label]) -> list[Label]:
    """Rows of stars, or of plus and minus signs."""
    texts = [re.sub("[−–]", "-", str(word)).replace("±", "+-") for word in words]
    if all(re.fullmatch(r"[*★⭐]+☆*", text) for text in texts):
        return [len(text.rstrip("☆")) for text in texts]
    return [text.count("+") - text.count("-") if re.fullmatch(r"[+/-]+|0", text) else None for text in texts]
