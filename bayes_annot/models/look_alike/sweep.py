"""The E-step by compiled code, for the items of which only a few ratings are known."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.base import Expectations
from bayes_annot.models.design import Design
from bayes_annot.models.look_alike.likelihood import laid_out
from bayes_annot.models.look_alike.states import BLENDED
from bayes_annot.numerics.mixture import safe_log

COMPILED_FROM = 60_000
"""From this many ratings times classes, the sweep repays the time that it takes to load."""

_SPLIT: WeakKeyDictionary[Design, tuple[Any, ...]] = WeakKeyDictionary()


def is_worth_sweeping(design: Design) -> bool:
    is_plain = design.position is None and not (design.layout.has_probabilities or design.is_new)
    return is_plain and float(design.layout.usage.sum()) * design.layout.n_levels >= COMPILED_FROM


def swept(
    design: Design, tables: list[FloatArray], prior: FloatArray, second: FloatArray
) -> tuple[Expectations, Design] | None:
    """The sums over those items, and the other items. None if a product of probabilities underflowed."""
    from bayes_annot.numerics.compiled.blends import MOST_RATINGS, sum_out_blends  # loading Numba takes half a second
    from bayes_annot.numerics.compiled.sweeps import Rows

    n = design.layout.n_levels
    if design not in _SPLIT:
        is_short = (design.gold == UNKNOWN) & (design.counts.sum(axis=1) <= MOST_RATINGS)
        short, used = design.take(np.flatnonzero(is_short)), np.flatnonzero(design.cells_used)
        places = (part.astype(np.uint32) for part in np.divmod(used, n))
        rows = Rows.of(short.counts[:, used], short.weight, short.gold + 1)
        _SPLIT[design] = *places, rows, design.take(np.flatnonzero(~is_short))
    annotator, label, rows, others = _SPLIT[design]
    by_name = np.ascontiguousarray(np.broadcast_to(second.T[None, :, None], (1, n, 2, n)))
    confusion, guesses, sway = map(np.ascontiguousarray, tables)
    total, states, slopes, own, hard, swayed = sum_out_blends(
        safe_log(prior).reshape(1, -1), by_name, confusion, guesses, sway, annotator, label, rows
    )
    if not (np.isfinite(total) and np.isfinite(states).all()):
        return None
    states, excess = states.reshape(-1, n), second * slopes[0].sum(axis=1).T
    blends = (states[BLENDED].sum(axis=0) - excess.sum(axis=1)).clip(0)[:, None] * second + excess
    counts = laid_out(design.layout, annotator, label, own[:, :n], hard, swayed, states, blends)
    return Expectations(total, counts), others
