"""Work on many draws in pieces of bounded size."""

from collections.abc import Callable, Iterator

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Draws, n_draws, take_draws
from bayes_annot.numerics.threads import in_threads

BUDGET = 2_000_000
"""Numbers in the result of one piece. Its temporaries are several times that."""


def slices(n: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, min(start + size, n)) for start in range(0, n, size))


def thinned(draws: Draws, most: int) -> Draws:
    """At most this many draws, evenly spaced. Neighbours are kept in pairs, as Laplace draws mirror each other."""
    n = n_draws(draws)
    if n <= most:
        return draws
    first = 2 * np.linspace(0, n // 2 - 1, (most + 1) // 2).astype(int)
    return take_draws(draws, np.stack([first, first + 1], axis=1).ravel()[:most])


def pieces(draws: Draws, cost: int) -> Iterator[Draws]:
    """The draws a few at a time, where one draw costs this many numbers."""
    return (take_draws(draws, part) for part in slices(n_draws(draws), BUDGET // max(cost, 1)))


def over_draws(function: Callable[[Draws], FloatArray], draws: Draws, cost: int) -> FloatArray:
    """function(draws), computed in pieces."""
    parts = list(in_threads(function, list(pieces(draws, cost))))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
