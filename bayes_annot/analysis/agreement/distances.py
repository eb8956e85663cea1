"""How far apart two ratings are.

Each distance is summed over all pairs of a set of ratings from a few totals of that set, so that neither the pairs nor
a table of levels by levels is ever made.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray

type Table = FloatArray | sparse.csr_array


class Distance(Protocol):
    """A distance between levels, which is 0 from a level to itself and at most 1."""

    def totals(self, counts: Table) -> Table:
        """(set, total): what `pair_sum` needs of each set's counts (set, level). It is linear in them."""

    def pair_sum(self, totals: Table) -> FloatArray:
        """(set,): the sum of the distances over all ordered pairs of each set's ratings."""


class Nominal:
    """Any two different levels are 1 apart."""

    def totals(self, counts: Table) -> Table:
        return counts

    def pair_sum(self, totals: Table) -> FloatArray:
        return totals.sum(axis=1) ** 2 - (totals**2).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Linear:
    """The absolute difference of two levels' numbers, as a share of the scale's range. It is for short scales."""

    numbers: FloatArray  # (level,), rising or falling

    def totals(self, counts: Table) -> Table:
        """The number of ratings at or below each level."""
        return counts @ np.tri(len(self.numbers)).T

    def pair_sum(self, totals: Table) -> FloatArray:
        """Each gap between neighbouring levels counts once for every pair that lies on both sides of it."""
        gaps = np.abs(np.diff(self.numbers)) / np.ptp(self.numbers)
        below = totals[:, :-1]
        above = totals[:, -1:] - below
        return 2 * (below * above) @ gaps


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The square of the linear distance."""

    numbers: FloatArray  # (level,)

    def totals(self, counts: Table) -> Table:
        """The number of ratings, their sum and the sum of their squares."""
        centred = self.numbers - np.median(self.numbers)
        scaled = centred / np.ptp(self.numbers)
        return counts @ np.vander(scaled, 3, increasing=True)

    def pair_sum(self, totals: Table) -> FloatArray:
        n, sums, squares = totals.T
        return 2 * np.maximum(n * squares - sums**2, 0)
