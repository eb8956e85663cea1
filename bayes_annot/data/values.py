"""What a cell says: a number however it is written, a word, or nothing."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pandas as pd

from bayes_annot.data.ids import SPACES, match_ids
from bayes_annot.data.scale import Label, Scale

NO_VALUE = frozenset(
    ["", "na", "n/a", "n.a.", "n.a", "nan", "<na>", "#n/a", "#na", "null", "\\n", "-", "--", "–", "—", ".", "?"]
)
"""Marks for "no value", as keys. "None" is not one: it is also the bottom of many scales."""

_NUMBER = re.compile(r"[+-]?(\d{1,300}[.,]?\d{0,300}|[.,]\d{1,300})(e[+-]?\d{1,3})?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([ ,.'’])\d{3}(\1\d{3}){0,20}((?!\1)[.,]\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}%?")


def plain(cell: Label) -> Label:
    """A cell as a plain Python value: an int where whole, text trimmed, and None if empty."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        text = cell.encode(errors="backslashreplace").decode()
        return " ".join(unicodedata.normalize("NFC", text).strip(SPACES).split())
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, int | np.integer):
        return int(cell) if abs(int(cell)) < 10**300 else math.inf
    if isinstance(cell, float | np.floating | Decimal):
        # Fifteen digits make 0.1 + 0.2 the level 0.3, and going through text keeps a float32's 0.1 as 0.1.
        number = float(str(cell) if isinstance(cell, np.float32 | np.float16) else f"{cell:.15g}")
        return None if math.isnan(number) else int(number) if number.is_integer() else number
    return None if cell is pd.NA or cell is pd.NaT else cell


def is_number(value: Label) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def parsed(cell: Label) -> Label:
    """`plain`, with text that spells a number read as one. A lone comma or point is the decimal mark."""
    value = plain(cell)
    if not isinstance(value, str):
        return value
    text = unicodedata.normalize("NFKC", value).replace("−", "-").replace("–", "-")
    text = text.removeprefix("'").removesuffix("%").rstrip()
    if not _NUMBER.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            return value
        text = text.replace(grouped[1], "")
    return plain(float(text.replace(",", ".")))


def key(cell: Label) -> Label:
    """What two spellings of one value have in common: 3 for "3.0", and "true" for True and "TRUE"."""
    if isinstance(cell, float) and cell - cell == 0:  # the common case of a fine scale, kept quick
        number = float(f"{cell:.15g}")
        return int(number) if number.is_integer() else number
    value = parsed(cell)
    if value is None:
        return ""
    return value if is_number(value) else str(value).casefold()


def empty_marks(keys: Iterable[Label]) -> frozenset[Label]:
    """The marks for "no value" among these keys. Beside a "+", a "-" is a verdict."""
    return NO_VALUE - {"-", "--", "–"} if any(k in ("+", "++") for k in keys) else NO_VALUE


def unclear_number(cells: Iterable[Label]) -> str | None:
    """A number that these cells leave open to two readings: 1,250 where nothing shows what the comma is."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    if not any("," in text for text in texts):
        return None
    texts = [text for text in texts if is_number(parsed(text))]
    commas = [text for text in texts if "," in text and "." not in text]
    if any(not _GROUPED.fullmatch(text.removesuffix("%")) for text in commas):
        # The comma is the decimal mark here, so a point before three digits may be a thousands mark.
        texts = [text for text in texts if "," not in text]
        return next((text for text in texts if _THOUSANDS_OR_DECIMALS.fullmatch(text.replace(".", ","))), None)
    return next((text for text in commas if _THOUSANDS_OR_DECIMALS.fullmatch(text)), None)


def as_list(values: Label) -> list[Label]:
    """An option that takes one value or several."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str | bytes) else [values]


def column_list(names: Label) -> list[Label]:
    """An option that names one column or several, or is False to say that there is no such column."""
    return [] if names is False else as_list(names)


def cut_position(scale: Scale, level: Label) -> int:
    """Return the position of the first level that a cut here calls positive. It is under 1 if the cut divides nothing.

    A number between two levels stands for the first level beyond it, whichever way the scale runs.
    """
    [position] = match_ids(pd.Index(scale.levels), [level])
    if position < 0 and is_number(number := parsed(level)) and all(map(is_number, scale.levels)):
        direction = np.sign(scale.levels[-1] - scale.levels[0])
        position = np.argmax(direction * np.subtract(scale.levels, number) > 0)
    return int(position)
