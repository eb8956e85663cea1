"""The numbers and levels that users give to models, checked."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.scale import Label, Scale
from bayes_annot.data.values import is_number, parsed
from bayes_annot.errors import DataError


def check_numbers(name: str, value: Any, size: int, allowed: Callable[[float], bool], wanted: str) -> None:
    """Require one finite number, or a sequence of `size` of them, each allowed. `wanted` says so in words."""

    def is_valid(number: Any) -> bool:
        return isinstance(number, Real) and bool(np.isfinite(float(number))) and allowed(float(number))

    if size == 1:
        is_usable = is_valid(value)
    else:
        is_usable = isinstance(value, tuple | list) and len(value) == size and all(map(is_valid, value))
    if not is_usable:
        raise DataError(f"{name}={value!r} cannot be used: give {wanted}.")


def check_concentration(name: str, value: Any, size: int = 2) -> None:
    """Require the concentrations of a Beta or Dirichlet prior to be at least 1, so that it has a mode."""
    kind = "a Beta prior, as a pair like (2, 10)" if size == 2 else "one number"
    check_numbers(name, value, size, lambda x: x >= 1, f"{kind}. 1 is flat, and a prior below 1 has no mode")


def positive_votes(scale: Scale, deciding_level: Label | None, annotator: int | None = None) -> FloatArray:
    """Return how far a rating in each bin counts as positive. By default, those above the scale's middle do."""
    if deciding_level is None:
        return scale.response_votes(None, annotator)
    [position] = match_ids(pd.Index(scale.levels), [deciding_level])
    if position < 0:
        number = parsed(deciding_level)
        if is_number(number) and all(map(is_number, scale.levels)):
            # A number between two levels stands for the first level beyond it, whichever way the scale runs.
            direction = np.sign(scale.levels[-1] - scale.levels[0])
            position = np.argmax(direction * np.subtract(scale.levels, number) > 0)
    if position < 1:
        raise DataError(
            f"deciding_level={deciding_level!r} must be one of the levels above the lowest: "
            f"{', '.join(map(str, scale.levels[1:13]))}{', ...' if len(scale.levels) > 13 else ''}."
        )
    return scale.response_votes(position, annotator)
