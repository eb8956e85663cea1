"""Numbers and ids as the report writes them."""

from typing import Any

import numpy as np

from bayes_annot.results.intervals import USUAL_PROB

PROB = USUAL_PROB
"""The probability of every interval."""
ABSENT = "–"


def percent(share: float) -> str:
    """Never rounded to 0% or 100%, which would claim certainty."""
    if np.isnan(share):
        return ABSENT
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.02 else f"{share:.0%}"


def decimal(value: float, digits: int = 3) -> str:
    return ABSENT if np.isnan(value) else f"{value:z.{digits}f}".replace("-", "−")


def quoted(value: Any) -> str:
    """Isolated, if it is not ASCII, so that a right-to-left name cannot reorder the sentence around it."""
    text = str(value)
    return f"“{text}”" if text.isascii() else f"“\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}”"
