"""Checks of the tensors and arrays that users give to a graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from bayes_annot.data.ids import match_ids
from bayes_annot.distributions.ratings import UNCOMPILED, shape_of
from bayes_annot.errors import DataError
from bayes_annot.numerics.backend import Array


def shares(prevalence: Any, items: pd.Index, classes: Sequence[Any]) -> Array:
    """Return a user's prevalence as shares, (class,) or (item, class)."""
    value = _tensor("prevalence", prevalence, items)
    if len(classes) == 2 and shape_of(value) in ((), (len(items),)):
        value = pt.stack([1 - value, value], axis=-1)
    if shape_of(value) not in ((len(classes),), (len(items), len(classes))):
        one = "one share of positives" if len(classes) == 2 else f"the shares of the {len(classes)} classes"
        raise DataError(
            f"prevalence has the shape {shape_of(value)}. Give {one}, or that for each of {len(items):,} items."
        )
    if not isinstance(prevalence, pt.TensorVariable) and not _are_shares(value.eval(mode=UNCOMPILED)):
        raise DataError("prevalence must hold shares from 0 to 1, and those of the classes must add to 1.")
    return value


def by_item_and_class(name: str, given: Any, items: pd.Index, classes: Sequence[Any]) -> Array:
    """Return a user's table as a tensor (item, class)."""
    value = _tensor(name, given, items)
    if shape_of(value) != (len(items), len(classes)):
        raise DataError(
            f"{name} has the shape {shape_of(value)}. Give a row for each of the {len(items):,} items, in their order, "
            f"and a column for each of the {len(classes)} classes."
        )
    return value


def _are_shares(value: np.ndarray) -> bool:
    return bool((value >= 0).all() and np.allclose(value.sum(axis=-1), 1))


def _tensor(name: str, value: Any, items: pd.Index) -> Array:
    """A pandas table is put in the items' order."""
    if isinstance(value, pd.Series | pd.DataFrame):
        if ((found := match_ids(value.index, items)) < 0).any():
            raise DataError(
                f'{name} has no row for the item "{items[found.argmin()]}". Index it by the ids of the items.'
            )
        value = value.to_numpy()[found]
    try:
        return pt.as_tensor(value).astype("float64")
    except (TypeError, ValueError, NotImplementedError):
        raise DataError(f"{name} must be a tensor or an array of numbers, and is a {type(value).__name__}.") from None
