"""The graded response model's table, and the derivatives that EM takes of it.

    P(level > k | state) = Φ(slopes · basis[state] − thresholds[k])

Tables and counts are (annotator, level, state) here, which is the order that the E-step sweeps in.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import ndtr

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.numerics.memo import Memo
from bayes_annot.numerics.mixture import TINY


@dataclass(frozen=True, eq=False)
class GradedCurves:
    basis: FloatArray  # (slope, state)
    compiled: bool
    _last: Memo = field(default_factory=Memo, init=False, repr=False)
    """The M-step needs the table that the E-step has just made."""

    def table(self, slopes: FloatArray, thresholds: FloatArray, used: BoolArray) -> FloatArray:
        """Right in the cells (annotator, level) that are `used`. The others may hold any probability."""
        if self.compiled:
            from bayes_annot.numerics.compiled.graded import table

            return table(np.ascontiguousarray(slopes), self.basis, np.ascontiguousarray(thresholds), used)
        return self._edges_and_table(slopes, thresholds)[1]

    def derivatives(
        self, slopes: FloatArray, thresholds: FloatArray, counts: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Of Σ counts × log table, in the slopes and then the thresholds: the gradient and minus the Hessian.

        Annotators lie along the last axis of both. A cell without counts adds nothing, and the sum is concave.
        """
        upper, lower, uppers, lowers, across = self._moments(slopes, thresholds, counts)
        (n_slopes, n_boundaries), n = (len(self.basis), thresholds.shape[1]), len(slopes)
        first, k = slice(1, 1 + n_slopes), n_slopes + np.arange(n_boundaries)
        gradient = np.concatenate([(lower - upper)[first].sum(axis=1), upper[0, :-1] - lower[0, 1:]])
        bend = np.zeros((len(gradient), len(gradient), n))
        bend[k, k] = uppers[0, :-1] + lowers[0, 1:]
        bend[k[1:], k[:-1]] = bend[k[:-1], k[1:]] = -across[0, 1:-1]
        uppers, lowers = uppers - across, lowers - across
        bend[:n_slopes, n_slopes:] = -uppers[first, :-1] - lowers[first, 1:]
        bend[n_slopes:, :n_slopes] = bend[:n_slopes, n_slopes:].swapaxes(0, 1)
        for power, (a, b) in enumerate(self._pairs, 1 + n_slopes):
            bend[a, b] = bend[b, a] = (uppers[power] + lowers[power]).sum(axis=0)
        return gradient, bend

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        return list(combinations_with_replacement(range(len(self.basis)), 2))

    @cached_property
    def _powers(self) -> FloatArray:
        """(power, state): 1, the basis, and its products."""
        products = [self.basis[a] * self.basis[b] for a, b in self._pairs]
        return np.vstack([np.ones(self.basis.shape[1]), self.basis, *products])

    def _moments(self, slopes: FloatArray, thresholds: FloatArray, counts: FloatArray) -> FloatArray:
        """(5, power, level, annotator): sums over states of counts × power × each of five terms.

        With u and l the density at a cell's upper and lower edge over its mass, the terms are u, l, u (u + upper edge),
        l (l − lower edge) and u l.
        """
        counts = np.ascontiguousarray(counts)
        if self.compiled:
            from bayes_annot.numerics.compiled.graded import moments

            given = np.ascontiguousarray(slopes), self.basis, np.ascontiguousarray(thresholds)
            return moments(*given, counts, self._powers)
        edges, mass = self._edges_and_table(slopes, thresholds)
        density, terms = np.exp(-0.5 * edges**2), np.zeros((5, *counts.shape))
        density *= (np.abs(edges) < 37) / np.sqrt(2 * np.pi)
        # Past the floor on the mass the objective is flat, which these caps respect.
        upper, lower = np.minimum(density / mass[:, :-1], 1e12), np.minimum(density / mass[:, 1:], 1e12)
        np.multiply(counts[:, :-1], upper, out=terms[0, :, :-1])
        np.multiply(counts[:, 1:], lower, out=terms[1, :, 1:])
        np.multiply(terms[0, :, :-1], upper + edges, out=terms[2, :, :-1])
        np.multiply(terms[1, :, 1:], lower - edges, out=terms[3, :, 1:])
        np.multiply(terms[0, :, 1:-1], lower[:, :-1], out=terms[4, :, 1:-1])
        found = terms.reshape(-1, terms.shape[-1]) @ self._powers.T
        return np.ascontiguousarray(found.reshape(*terms.shape[:-1], -1).transpose(0, 3, 2, 1))

    def _edges_and_table(self, slopes: FloatArray, thresholds: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Φ is split into a step at zero and the nearer tail, so no difference is taken between numbers near one."""
        key = slopes.tobytes() + thresholds.tobytes()
        for known, edges, mass in self._last[:]:
            if known == key:
                return edges, mass
        edges = thresholds[..., None] - (slopes @ self.basis)[:, None]
        tail, mass = ndtr(-np.abs(edges)), np.zeros((len(edges), edges.shape[1] + 1, edges.shape[2]))
        is_above = edges >= 0
        np.negative(tail, out=tail, where=is_above)
        mass[:, :-1] = is_above
        mass[:, -1] = 1
        mass[:, 1:] -= is_above
        mass[:, :-1] += tail
        mass[:, 1:] -= tail
        self._last[:] = [(key, edges, np.maximum(mass, TINY, out=mass))]
        return edges, mass
