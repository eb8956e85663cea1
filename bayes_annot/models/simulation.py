"""Studies drawn from a model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_annot.arrays import IntArray
from bayes_annot.data.ratings import Ratings, from_codes
from bayes_annot.data.scale import Scale
from bayes_annot.errors import DataError
from bayes_annot.models.draws import Parameters


@dataclass(frozen=True, eq=False)
class Simulation[Data]:
    """A simulation holds drawn ratings, with the truth and the parameters behind them."""

    ratings: Data
    truth: pd.Series
    parameters: Parameters


def blank_study(
    n_items: int, n_annotators: int, n_levels: int, ratings_per_item: int | None, rng: np.random.Generator
) -> Ratings:
    """Draw who rates what, and let each annotator give the levels in turn."""
    per_item = n_annotators if ratings_per_item is None else ratings_per_item
    if n_items < 1 or n_levels < 2 or not 1 <= per_item <= n_annotators:
        raise DataError("A simulation needs an item, two levels, and from 1 to n_annotators ratings an item.")
    annotator = _distinct(n_items, n_annotators, per_item, rng).ravel()
    scale = Scale((0, 1) if n_levels == 2 else tuple(range(1, n_levels + 1)))
    item = np.arange(n_items).repeat(per_item)
    turn = np.argsort(np.argsort(annotator, kind="stable"))
    study = from_codes(item, annotator, turn % n_levels, scale)
    return replace(study, annotators=pd.RangeIndex(n_annotators, name="annotator"), source="the simulation")


def _distinct(n_rows: int, n: int, size: int, rng: np.random.Generator) -> IntArray:
    """Draw a subset of range(n) for each row by Floyd's algorithm, as (row, size)."""
    if size == n:
        return np.tile(np.arange(n, dtype=np.int32), (n_rows, 1))
    chosen = np.empty((n_rows, size), dtype=np.int32)
    for k, top in enumerate(range(n - size, n)):
        pick = rng.integers(top + 1, size=n_rows)
        is_taken = (chosen[:, :k] == pick[:, None]).any(axis=1)
        chosen[:, k] = np.where(is_taken, top, pick)
    return chosen


def given_parameter(name: str, value: ArrayLike, drawn: Parameters) -> np.ndarray:
    """Check a parameter that the user fixed, and broadcast it to the shape of the one that was drawn."""
    if name not in drawn:
        raise DataError(f'This model has no parameter "{name}". It has: {", ".join(drawn)}.')
    try:
        array = np.broadcast_to(np.asarray(value, dtype=float), np.shape(drawn[name])).copy()
    except ValueError:
        raise DataError(f'The parameter "{name}" must be numbers of shape {np.shape(drawn[name])}.') from None
    if name == "thresholds" and (np.diff(array) < 0).any():
        raise DataError("Each annotator's thresholds must be in rising order.")
    if name in ("prevalence", "confusion") and not _holds_probabilities(array):
        raise DataError(f'The parameter "{name}" must hold probabilities, and each row of them must add to 1.')
    return array


def _holds_probabilities(array: np.ndarray) -> bool:
    """Say whether this is one probability, or rows of them that each add to 1."""
    if ((array < 0) | (array > 1)).any():
        return False
    return array.ndim == 0 or np.allclose(array.sum(axis=-1), 1)


def with_shared_errors(
    levels: IntArray, data: Ratings, repeat_correlation: tuple[float, ...], rng: np.random.Generator
) -> IntArray:
    """Return the levels, with each annotator's repeated ratings of an item made to share their error.

    Each is replaced by the annotator's first rating of the item, with the chance `repeat_correlation`.
    """
    if not any(repeat_correlation):
        return levels
    pair = data.item_codes.astype(np.int64) * len(data.annotators) + data.annotator_codes
    _, first, place = np.unique(pair, return_index=True, return_inverse=True)
    if len(first) == len(pair):
        return levels
    correlation = np.take(repeat_correlation, data.annotator_codes, mode="clip")
    return np.where(rng.random(len(levels)) < correlation, levels[first[place]], levels)
