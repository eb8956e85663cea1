"""The table of the graded response model, and the derivatives that EM takes of it.

    P(level > k | state) = Φ(slopes · basis[state] − thresholds[k])

Tables and counts are (annotator, level, state) here, which is the order in which the E-step reads them.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.special import ndtr

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.numerics.mixture import TINY
from bayes_annot.numerics.threads import even_runs, side_by_side

FARTHEST = 37.0
"""The normal tail beyond this many standard deviations is about `TINY`."""
LARGEST_RATIO = 1e12
"""Past the floor on a cell's mass the objective is flat, which this cap on density over mass respects."""
RUN = 200_000
"""Annotators are shared between the cores in runs that hold at least this many numbers of the table."""


def graded_table(
    slopes: FloatArray, basis: FloatArray, thresholds: FloatArray, used: BoolArray, *, compiled: bool
) -> FloatArray:
    """Return the table. It is right in the cells (annotator, level) that are `used`, and the others may be anything."""
    if not compiled:
        return _masses(_edges(slopes, basis, thresholds))
    from bayes_annot.numerics.compiled.graded import fill_table

    slopes, thresholds = np.ascontiguousarray(slopes), np.ascontiguousarray(thresholds)
    table = np.empty((*used.shape, basis.shape[1]))
    side_by_side(lambda run: fill_table(slopes[run], basis, thresholds[run], used[run], table[run]), _runs(table))
    return table


def graded_derivatives(
    slopes: FloatArray, basis: FloatArray, thresholds: FloatArray, counts: FloatArray, *, compiled: bool
) -> tuple[FloatArray, FloatArray]:
    """Return the gradient (coordinate, annotator) of Σ counts × log table, and minus its Hessian.

    The coordinates are the slopes and then the thresholds, and the sum is concave in them.
    """
    each = side_by_side(
        lambda run: _derivatives(slopes[run], basis, thresholds[run], counts[run], compiled=compiled), _runs(counts)
    )
    gradients, informations = zip(*each, strict=True)
    return np.concatenate(gradients, axis=-1), np.concatenate(informations, axis=-1)


def _runs(table: FloatArray) -> list[slice]:
    """Cut the annotators of this table into runs for the cores."""
    return even_runs(len(table), min(table.size / RUN, len(table)))


def _derivatives(
    slopes: FloatArray, basis: FloatArray, thresholds: FloatArray, counts: FloatArray, *, compiled: bool
) -> tuple[FloatArray, FloatArray]:
    """Return `graded_derivatives` for one run of annotators."""
    n_slopes, (n_annotators, n_boundaries) = len(basis), thresholds.shape
    pairs = list(combinations_with_replacement(range(n_slopes), 2))
    powers = np.vstack([np.ones(basis.shape[1]), basis, *(basis[a] * basis[b] for a, b in pairs)])
    given = np.ascontiguousarray(slopes), basis, np.ascontiguousarray(thresholds), np.ascontiguousarray(counts), powers
    if compiled:
        from bayes_annot.numerics.compiled.graded import moments

        upper, lower, upper_curvature, lower_curvature, across = moments(*given)
    else:
        upper, lower, upper_curvature, lower_curvature, across = _moments(*given)

    linear = slice(1, 1 + n_slopes)  # among the powers
    by_slope = (lower - upper)[linear].sum(axis=1)
    by_threshold = upper[0, :-1] - lower[0, 1:]

    information = np.zeros((n_slopes + n_boundaries, n_slopes + n_boundaries, n_annotators))
    k = n_slopes + np.arange(n_boundaries)
    information[k, k] = upper_curvature[0, :-1] + lower_curvature[0, 1:]
    information[k[1:], k[:-1]] = information[k[:-1], k[1:]] = -across[0, 1:-1]
    # A slope moves both edges of a cell at once.
    upper_shifted, lower_shifted = upper_curvature - across, lower_curvature - across
    information[:n_slopes, n_slopes:] = -upper_shifted[linear, :-1] - lower_shifted[linear, 1:]
    information[n_slopes:, :n_slopes] = information[:n_slopes, n_slopes:].swapaxes(0, 1)
    for power, (a, b) in enumerate(pairs, 1 + n_slopes):
        information[a, b] = information[b, a] = (upper_shifted[power] + lower_shifted[power]).sum(axis=0)
    return np.concatenate([by_slope, by_threshold]), information


def _moments(
    slopes: FloatArray, basis: FloatArray, thresholds: FloatArray, counts: FloatArray, powers: FloatArray
) -> FloatArray:
    """Return sums over the states of counts × power × each of five terms, as (5, power, level, annotator).

    With u and l the density at a cell's upper and lower edge over its mass, the terms are u, l, u (u + upper edge),
    l (l − lower edge) and u l.
    """
    edges = _edges(slopes, basis, thresholds)
    mass = _masses(edges)
    density = np.exp(-0.5 * edges**2)
    density *= (np.abs(edges) < FARTHEST) / np.sqrt(2 * np.pi)
    upper = np.minimum(density / mass[:, :-1], LARGEST_RATIO)
    lower = np.minimum(density / mass[:, 1:], LARGEST_RATIO)

    terms = np.zeros((5, *counts.shape))
    np.multiply(counts[:, :-1], upper, out=terms[0, :, :-1])
    np.multiply(counts[:, 1:], lower, out=terms[1, :, 1:])
    np.multiply(terms[0, :, :-1], upper + edges, out=terms[2, :, :-1])
    np.multiply(terms[1, :, 1:], lower - edges, out=terms[3, :, 1:])
    np.multiply(terms[0, :, 1:-1], lower[:, :-1], out=terms[4, :, 1:-1])
    sums = terms.reshape(-1, terms.shape[-1]) @ powers.T
    return np.ascontiguousarray(sums.reshape(*terms.shape[:-1], -1).transpose(0, 3, 2, 1))


def _edges(slopes: FloatArray, basis: FloatArray, thresholds: FloatArray) -> FloatArray:
    """Return each threshold's distance (annotator, boundary, state) from the mean of what is perceived."""
    return thresholds[..., None] - (slopes @ basis)[:, None]


def _masses(edges: FloatArray) -> FloatArray:
    """Φ is split into a step at zero and the nearer tail, so that no difference is taken between numbers near one."""
    is_above = edges >= 0
    tail = ndtr(-np.abs(edges))
    np.negative(tail, out=tail, where=is_above)
    mass = np.zeros((len(edges), edges.shape[1] + 1, edges.shape[2]))
    mass[:, :-1] = is_above
    mass[:, -1] = 1
    mass[:, 1:] -= is_above
    mass[:, :-1] += tail
    mass[:, 1:] -= tail
    return np.maximum(mass, TINY, out=mass)
