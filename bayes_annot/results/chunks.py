"""Work on many draws in pieces of bounded size."""

from collections.abc import Callable, Iterator

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Draws, n_draws, take_draws
from bayes_annot.numerics.threads import in_threads

BUDGET = 2_000_000
"""The result of one piece holds about this many numbers. Its temporaries are several times that."""


def slices(n: int, size: int) -> Iterator[slice]:
    """Cut `range(n)` into consecutive slices of at most this size."""
    size = max(size, 1)
    return (slice(start, min(start + size, n)) for start in range(0, n, size))


def thinned(draws: Draws, most: int) -> Draws:
    """Keep at most this many draws, evenly spaced. Neighbours stay in pairs, as Laplace draws mirror each other."""
    n = n_draws(draws)
    if n <= most:
        return draws
    n_pairs = (most + 1) // 2
    first = 2 * np.linspace(0, n // 2 - 1, n_pairs).astype(int)
    kept = np.stack([first, first + 1], axis=1).ravel()
    return take_draws(draws, kept[:most])


def pieces(draws: Draws, cost: int) -> Iterator[Draws]:
    """Yield the draws a few at a time, where one draw costs this many numbers."""
    size = BUDGET // max(cost, 1)
    return (take_draws(draws, part) for part in slices(n_draws(draws), size))


def over_draws(function: Callable[[Draws], FloatArray], draws: Draws, cost: int) -> FloatArray:
    """Compute `function(draws)` in pieces, and join the results along the axis of draws."""
    parts = list(in_threads(function, list(pieces(draws, cost))))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
