"""`numerics.graded`, compiled. It works only on the cells that ratings touch, one annotator at a time."""

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled
from bayes_annot.numerics.compiled.normal import FARTHEST, between, inlined, tail_and_density
from bayes_annot.numerics.compiled.sweeps import PackedRows, sum_out_many

LANES = 16
"""A loop over a multiple of this many numbers runs wholly in vector instructions."""


@compiled
def fill_table(
    slopes: FloatArray, basis: FloatArray, thresholds: FloatArray, used: BoolArray, found: FloatArray
) -> None:
    n, n_levels, n_states = found.shape
    work = np.zeros((3, n_levels * n_states + LANES))
    start, tails = np.zeros(n_levels + 1, np.uint64), work[1]
    for j in range(n):
        _at_edges(slopes[j], basis, thresholds[j], used[j], start, work)
        for k in range(n_levels):
            low, high = start[k], start[k + 1]
            if used[j, k]:
                for s in range(np.uint64(n_states)):
                    found[j, k, s] = between(tails[low + s], tails[high + s])
            else:
                for s in range(np.uint64(n_states)):
                    found[j, k, s] = 1.0


@compiled
def moments(
    slopes: FloatArray, basis: FloatArray, thresholds: FloatArray, counts: FloatArray, powers: FloatArray
) -> FloatArray:
    n, n_levels, n_states = counts.shape
    found, work = np.zeros((5, len(powers), n_levels, n)), np.zeros((3, n_levels * n_states + LANES))
    start, used = np.zeros(n_levels + 1, np.uint64), np.empty(n_levels, np.bool_)
    edges, tails, densities, upper, lower = work[0], work[1], work[2], np.empty(n_states), np.empty(n_states)
    for j in range(n):
        for k in range(n_levels):
            total = 0.0
            for s in range(n_states):
                total += counts[j, k, s]
            used[k] = total > 0
        _at_edges(slopes[j], basis, thresholds[j], used, start, work)
        for k in range(n_levels):
            if not used[k]:
                continue
            low, high = start[k], start[k + 1]
            for s in range(np.uint64(n_states)):
                inverse = 1 / between(tails[low + s], tails[high + s])
                u, v = densities[high + s] * inverse, densities[low + s] * inverse
                upper[s], lower[s] = 1e12 if u > 1e12 else u, 1e12 if v > 1e12 else v
            for p in range(len(powers)):
                a = b = aa = bb = ab = 0.0
                for s in range(np.uint64(n_states)):
                    weight, u, v = counts[j, k, s] * powers[p, s], upper[s], lower[s]
                    a, b, ab = a + weight * u, b + weight * v, ab + weight * u * v
                    aa, bb = aa + weight * u * (u + edges[high + s]), bb + weight * v * (v - edges[low + s])
                found[0, p, k, j], found[1, p, k, j], found[4, p, k, j] = a, b, ab
                found[2, p, k, j], found[3, p, k, j] = aa, bb
    return found


@compiled
def graded_likelihood(
    log_prior: FloatArray,
    discrimination: FloatArray,
    thresholds: FloatArray,
    nodes: FloatArray,
    cells: IntArray,
    starts: IntArray,
    weight: FloatArray,
    group: IntArray,
    base: IntArray,
    power: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return the log likelihood of annotators who perceive the trait alone, and its gradients in three arguments.

    The last six are `PackedRows`, whose cells go by level and then by annotator, so that each loop here is long.
    """
    (n, n_boundaries), size = thresholds.shape, np.uint64(len(nodes))
    level, n_edges = np.uint64(n) * size, np.uint64(n * n_boundaries) * size
    tails, densities, mass = (
        np.empty(np.int64(n_edges + level + level)),
        np.empty(np.int64(n_edges)),
        np.empty((n * (n_boundaries + 1), len(nodes))),
    )
    flat = mass.reshape(-1)
    for k in range(n_boundaries):
        for j in range(n):
            start, threshold, slope = np.uint64(k * n + j) * size, thresholds[j, k], discrimination[j]
            for s in range(size):
                flat[start + s] = threshold - slope * nodes[s]
    for i in range(n_edges):
        tails[level + i], densities[i] = tail_and_density(flat[i])
    for i in range(level):
        tails[i] = tails[level + n_edges + i] = 0.0
    for i in range(n_edges + level):
        flat[i] = between(tails[i], tails[level + i])

    rows = PackedRows(cells, starts, weight, group, base, power)
    value, by_group, by_cell = sum_out_many(log_prior, mass, rows)
    counts, by_discrimination, by_threshold = by_cell.reshape(-1), np.empty(n), np.empty((n, n_boundaries))
    for i in range(n_edges + level):
        counts[i] /= flat[i]
    for i in range(n_edges):
        densities[i] *= counts[i] - counts[level + i]
    for j in range(n):
        by_slope = 0.0
        for k in range(n_boundaries):
            start, by_edge = np.uint64(k * n + j) * size, 0.0
            for s in range(size):
                by_edge, by_slope = by_edge + densities[start + s], by_slope - densities[start + s] * nodes[s]
            by_threshold[j, k] = by_edge
        by_discrimination[j] = by_slope
    return np.asarray(value), by_group, by_discrimination, by_threshold


@inlined
def _at_edges(
    slopes: FloatArray, basis: FloatArray, thresholds: FloatArray, used: BoolArray, start: IntArray, work: FloatArray
) -> None:
    """Fills the rows of `work` with edges, nearer tails and densities, for each boundary beside a used level.

    `start` says where each boundary's states begin. The two infinite ends share the first run, which stays zero.
    """
    n_states = end = np.uint64(basis.shape[1])
    for k in range(len(thresholds)):
        if used[k] or used[k + 1]:
            start[k + 1], threshold = end, thresholds[k]
            for s in range(n_states):
                work[0, end + s] = threshold
            for m in range(len(slopes)):
                slope = slopes[m]
                for s in range(n_states):
                    work[0, end + s] -= slope * basis[m, s]
            end += n_states
    for s in range(np.uint64(-(-np.int64(end - n_states) // LANES) * LANES)):
        edge = work[0, n_states + s]
        tail, density = tail_and_density(edge)
        work[1, n_states + s], work[2, n_states + s] = tail, density if abs(edge) < FARTHEST else 0.0
