"""From the distinct values of a column and their counts to a scale. Nothing here looks at single rows."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, objects
from bayes_annot.data.ids import natural_order
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.scale import Label, Scale
from bayes_annot.data.values import NO_VALUE, as_list, empty_marks, is_number, key, parsed, plain, unclear_number
from bayes_annot.errors import DataError
from bayes_annot.reading import limits
from bayes_annot.reading.scales.cuts import direction, edge_starts
from bayes_annot.reading.scales.doubts import scale_doubts
from bayes_annot.reading.scales.words import ordered_words

MOST_MARKS = 4


class BadRating(DataError):
    """A value that cannot be a rating. The caller knows the rows, and adds the place."""

    def __init__(self, value: Label, problem: str, remedy: str) -> None:
        super().__init__(value, problem, remedy)
        self.value, self.problem, self.remedy = value, problem, remedy

    def __str__(self) -> str:
        return f"the rating {shown(self.value)} {self.problem}. {self.remedy}"


@dataclass(frozen=True)
class Coding:
    scale: Scale
    codes: IntArray  # (value,) the level of each distinct value, or EMPTY for "no rating"
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def infer_scale(
    values: Sequence[Label], counts: IntArray, *, levels: Label = None, missing: Label = None, keep_unused: bool = False
) -> Coding:
    """The scale of ratings that have these distinct values, `counts` times each, which may be 0."""
    codes = tuple(parsed(code) for code in as_list(missing))
    keys = [key(value) for value in values]
    listed_counts = np.maximum(counts, keep_unused)
    scale = _found_scale(values, keys, listed_counts, codes) if levels is None else _stated_scale(levels, codes)
    coding = _code(values, keys, counts, scale)
    rated = coding.codes != EMPTY
    use = np.bincount(coding.codes[rated], counts[rated], len(scale.levels)).astype(np.int64)
    warnings = scale_doubts(scale) if levels is None else []
    return Coding(scale, coding.codes, (*_scale_notes(scale, use), *coding.notes), tuple(warnings))


def apply_scale(values: Sequence[Label], counts: IntArray, scale: Scale) -> Coding:
    """New values on a scale that is settled. A binned scale of numbers takes in new ones."""
    keys = [key(value) for value in values]
    return _code(values, keys, counts, _widened(scale, [k for k, n in zip(keys, counts, strict=True) if n]))


def categorical_levels(categories: pd.Index, missing: Label) -> list[Label]:
    """The scale that an ordered categorical states: its categories, less those that mean "no rating"."""
    skipped = NO_VALUE | set(map(key, as_list(missing)))
    return [value for value in categories if key(value) not in skipped]


def _stated_scale(stated: Label, missing: tuple[Label, ...]) -> Scale:
    if isinstance(stated, str | set | frozenset):
        raise DataError(f"levels must be a list, from most negative to most positive, not a {type(stated).__name__}.")
    given = as_list(stated)
    if len(given) > limits.MAX_NUMBERS:
        raise DataError(f"levels may list {limits.MAX_NUMBERS:,} values at most. Leave it out for a scale of numbers.")
    levels = [parsed(level) for level in given]
    uses = Counter(map(key, levels))
    if not levels or "" in uses or any(level in (math.inf, -math.inf) for level in levels):
        raise DataError("levels must list the ratings from most negative to most positive, with none empty.")
    if twice := [level for level in levels if uses[key(level)] > 1]:
        raise DataError(f"levels lists {shown(twice[0])} more than once. List each level once.")
    if both := [code for code in missing if key(code) in uses]:
        raise DataError(f"{shown(both[0])} is in both levels and missing. Take it out of one.")
    return Scale(tuple(level if _is_rating(level) else str(level) for level in levels), missing=missing)


def _found_scale(values: Sequence[Label], keys: list[Label], counts: IntArray, missing: tuple[Label, ...]) -> Scale:
    skipped = empty_marks(keys) | set(map(key, missing))
    spellings = defaultdict(list)
    for value, k, n in zip(values, keys, counts.tolist(), strict=True):
        if n and k not in skipped:
            if not _is_rating(k if is_number(k) else plain(value)):
                raise BadRating(value, "is not one finite number or word", _if_missing([value], "Correct it"))
            spellings[k].append((n, value))
    numbers = sorted(filter(is_number, spellings))
    _check_numbers([value for number in numbers for _, value in spellings[number]], numbers)
    words = [_commonest(spelled) for k, spelled in spellings.items() if not is_number(k)]
    if numbers:
        like_numbers = ("none", "false", "true") if numbers == [0, 1] else ("none",)
        words = [word for word in words if key(word) not in like_numbers]
    if not words:
        return Scale(tuple(numbers), missing=missing)
    if len(words) > limits.MAX_WORDS:
        raise DataError(
            f"the ratings have {len(words):,} different words, and the limit is {limits.MAX_WORDS:,}. "
            f"If this column is free text, name the right one with {option('rating')}."
        )
    if (order := ordered_words([*numbers, *words])) and not (numbers and _typos(words)):
        return Scale(tuple(order), missing=missing)
    if numbers:
        uses = {k: sum(n for n, _ in spelled) for k, spelled in spellings.items()}
        odd, problem = sorted(words, key=str), f"is not a number, unlike {listed(numbers, 5)}"
        if len(numbers) < len(words) and 4 * sum(uses[number] for number in numbers) < sum(uses.values()):
            odd, problem = numbers, f"is a number, unlike {listed(sorted(words, key=str), 5)}"
        remedy = _if_missing(odd, f"If it is a level, list them all in order with {option('levels')}")
        remedy += " If annotators have different scales, write each one's levels as numbers."
        raise BadRating(spellings[key(odd[0])][0][1], problem, remedy)
    order = [words[place] for place in natural_order(objects(map(key, words)))]
    return Scale(tuple(order), ordered=False, missing=missing)


def _is_rating(value: Label) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def _commonest(spellings: list[tuple[int, Label]]) -> Label:
    return plain(min(spellings, key=lambda pair: (-pair[0], str(pair[1])))[1])


def _typos(words: list[Label]) -> bool:
    """Beside plain numbers "5 - Best" is a labelled end, but "3?", "2-3" and "4-Mar" are something else."""
    date = r"\d+[-/ .](jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b"
    return any(not re.search(r"[^\W\d]{3}", str(word)) or re.match(date, str(word), re.IGNORECASE) for word in words)


def _check_numbers(cells: list[Label], numbers: list[Label]) -> None:
    cells = [cell for cell in cells if isinstance(cell, str)]
    if unclear := unclear_number(cells):
        value = next(cell for cell in cells if cell.strip() == unclear)
        remedy = f"Write it without the mark if that separates thousands, or state the scale with {option('levels')}."
        raise BadRating(value, "may have a decimal mark or a thousands mark", remedy)
    percent = [cell for cell in cells if "%" in cell]
    if percent and numbers[-1] > 1 and any(0 < number < 1 for number in {*numbers} - {*map(parsed, percent)}):
        raise BadRating(percent[0], "is a percentage, but other ratings look like fractions", "Write all one way.")


def _if_missing(odd: list[Label], otherwise: str) -> str:
    """Advice that mends the reading, and so covers every odd value. Many different ones are no codes for "missing"."""
    codes = list({key(value): parsed(value) for value in odd}.values())
    if isinstance(codes[0], tuple):
        ticks = option("ticks", "|")
        return f"Each cell must hold one answer, unless it lists the labels that were ticked. If so, pass {ticks}."
    if len(codes) > MOST_MARKS:
        remedy = "Check the columns, and remove rows that hold no ratings"
        return f"There are {len(codes):,} such values: {listed(codes, 5)}. {remedy}. {otherwise}."
    flag = option("missing", codes) if all(map(_is_rating, codes)) else option("missing")
    return f'If {"it means" if len(codes) == 1 else f"{listed(codes)} mean"} "no rating", pass {flag}. {otherwise}.'


def _code(values: Sequence[Label], keys: list[Label], counts: IntArray, scale: Scale) -> Coding:
    position = dict.fromkeys([*NO_VALUE, "none"], EMPTY) | _truth_values(scale)
    position |= {level if is_number(level) else key(level): code for code, level in enumerate(scale.levels)}
    position |= {key(code): EMPTY for code in scale.missing}
    odd = [value for value, k, n in zip(values, keys, counts, strict=True) if n and k not in position]
    for value in odd[:1]:
        if scale.bin_starts is not None and is_number(key(value)) and all(map(is_number, scale.levels)):
            remedy = f"If it is a rating, fit again with the whole scale in {option('levels')}. "
            problem = f"is outside the fitted scale, {scale.levels[0]} to {scale.levels[-1]}"
            raise BadRating(value, problem, remedy + _if_missing(odd, "Otherwise correct it"))
        remedy = _if_missing(odd, "Otherwise correct it, or the scale")
        raise BadRating(value, f"is not one of the levels {listed(scale.levels)}", remedy)
    codes = np.array([position.get(k, EMPTY) for k in keys], dtype=np.int32)
    return Coding(scale, codes, tuple(_merged_notes(values, codes, counts, scale)))


def _truth_values(scale: Scale) -> dict[Label, int]:
    """False and True are 0 and 1 on a scale that has only those."""
    if set(scale.levels) != {0, 1}:
        return {}
    no, yes = scale.levels.index(0), scale.levels.index(1)
    return {"false": no, 0: no, "true": yes, 1: yes}


def _widened(scale: Scale, keys: list[Label]) -> Scale:
    """A common scale keeps its ends. Those of annotators' own scales are checked once the annotators are known."""
    if not (scale.bin_starts or scale.own) or not (sign := direction(scale.levels)):
        return scale
    skipped, (low, high) = set(map(key, scale.missing)), sorted([scale.levels[0], scale.levels[-1]])
    new = (k for k in keys if is_number(k) and k not in skipped and (math.isfinite(k) if scale.own else low < k < high))
    levels = tuple(sorted({*scale.levels, *new}, reverse=sign < 0))
    if scale.bin_starts is None:
        return replace(scale, levels=levels)
    edges = scale.edges or [scale.levels[start] for start in scale.bin_starts[1:]]
    return replace(scale, levels=levels, bin_starts=edge_starts(levels, edges))


def _merged_notes(values: Sequence[Label], codes: IntArray, counts: IntArray, scale: Scale) -> list[str]:
    used = (counts > 0) & (codes != EMPTY)
    merged = np.flatnonzero(np.bincount(codes[used]) > 1)
    examples = []
    for code in merged[:5]:
        spellings = [values[place] for place in np.flatnonzero(used & (codes == code)).tolist()]
        examples.append(f"{listed(spellings, 4)} as {shown(scale.levels[code])}")
    return [f"Merged the spellings of {counted(len(merged), 'level')}: {'; '.join(examples)}."] if examples else []


def _scale_notes(scale: Scale, use: IntArray) -> list[str]:
    unused = [scale.levels[code] for code in np.flatnonzero(use == 0)]
    return [f"Nobody used {counted(len(unused), 'level')}: {listed(unused)}."] if unused else []
