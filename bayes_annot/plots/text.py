"""Users' ids as text on a plot: never read as mathematics, and in a font that has their letters."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.text import Text


def name(value: Any, longest: int = 40) -> str:
    """An id on one line. A very long one loses its middle, since ids that are alike tend to differ at their ends."""
    whole = ": ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    text = "".join(ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char for char in whole)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def as_typed(texts: Iterable[Text]) -> None:
    for text in texts:
        families = [*rcParams["font.family"], *_fallbacks(text)]
        text.set(parse_math=False, usetex=False, fontfamily=families)


def _fallbacks(text: Text) -> list[str]:
    usual = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    lacking = [char for char in text.get_text() if char.isprintable() and not usual.get_char_index(ord(char))]
    found: list[str] = []
    for char in lacking:
        if not any(_has(font_manager.findfont(font_manager.FontProperties(family=[known])), char) for known in found):
            found += _family_with(char)
    return found


@cache
def _family_with(char: str) -> tuple[str, ...]:
    return next(((font.name,) for font in _installed() if _has(font.fname, char)), ())


def _has(path: str, char: str) -> bool:
    try:
        return bool(font_manager.get_font(path).get_char_index(ord(char)))
    except (OSError, RuntimeError):  # removed since it was listed, or a bitmap font
        return False


def _installed() -> Iterator[font_manager.FontEntry]:
    """Upright fonts, sans first. Last Resort has a placeholder for every letter, and so a letter for none."""
    fonts = [font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400]
    fonts.sort(key=lambda font: ("Sans" not in font.name, len(font.name), font.name))
    return (font for font in fonts if "lastresort" not in font.name.replace(" ", "").lower())
