"""Checks of the numbers that users give to models."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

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
