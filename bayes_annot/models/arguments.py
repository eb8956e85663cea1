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
    """`value` must be one finite number, or a sequence of `size` of them, each allowed."""
    numbers = [value] if size == 1 else list(value) if isinstance(value, tuple | list) else []
    if len(numbers) != size or not all(
        isinstance(x, Real) and np.isfinite(float(x)) and allowed(float(x)) for x in numbers
    ):
        raise DataError(f"{name}={value!r} cannot be used: give {wanted}.")


def check_concentration(name: str, value: Any, size: int = 2) -> None:
    kind = "a Beta prior, as a pair like (2, 10)" if size == 2 else "one number"
    check_numbers(name, value, size, lambda x: x >= 1, f"{kind}. 1 is flat, and a prior below 1 has no mode")


def positive_votes(scale: Scale, deciding_level: Label | None, annotator: int | None = None) -> FloatArray:
    """(bin,): how far a rating in each counts as positive. By default, those above the scale's middle do."""
    if deciding_level is None:
        return scale.response_votes(None, annotator)
    [position] = match_ids(pd.Index(scale.levels), [deciding_level])
    if position < 0 and is_number(number := parsed(deciding_level)) and all(map(is_number, scale.levels)):
        position = np.argmax(np.sign(scale.levels[-1] - scale.levels[0]) * np.subtract(scale.levels, number) > 0)
    if position < 1:
        raise DataError(
            f"deciding_level={deciding_level!r} must be one of the levels above the lowest: "
            f"{', '.join(map(str, scale.levels[1:13]))}{', ...' if len(scale.levels) > 13 else ''}."
        )
    return scale.response_votes(position, annotator)
