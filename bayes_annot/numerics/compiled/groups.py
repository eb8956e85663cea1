"""The sweep for annotators in sets, each of which shares a further effect on each item.

A table is (cell, state × effect). Set 0 shares nothing, and is read at the middle effect.
"""

import math

import numpy as np
from numba import njit
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled
from bayes_annot.numerics.compiled.sweeps import Rows

FLOOR = 1e-150
"""Of each factor and product, which keeps the processor clear of subnormal numbers. They are very slow."""
UNLIKELY = 1e-14


def rows_by_set(counts: sparse.csr_array, weight: FloatArray, group: IntArray, set_of_cell: IntArray) -> Rows:
    """The rows in their own order, each with the cells of one set side by side."""
    lengths, cells = counts.sum(axis=1).astype(np.int64), counts.indices.repeat(counts.data.astype(np.int64))
    cells = cells[np.lexsort((set_of_cell[cells], np.arange(len(lengths)).repeat(lengths)))]
    return Rows(cells.astype(np.uint32), np.r_[0, lengths.cumsum()].astype(np.int64), weight, group.astype(np.uint32))


@compiled
def _forward(
    table: FloatArray, prior: FloatArray, cells: IntArray, sets: IntArray, joint: FloatArray, products: FloatArray
) -> float:
    """Multiplies `joint` (state,) by one row's likelihood, over a scale whose log it returns.

    `products` (set, state × effect) is left with each set's distribution of its effect in each state.
    """
    n_effects, log_scale, k = len(prior) // len(joint), 0.0, 0
    while k < len(cells):
        own = sets[cells[k]]
        if own == 0:
            for s in range(len(joint)):
                joint[s] *= table[cells[k], s * n_effects + n_effects // 2]
            k += 1
        else:
            product, first = products[own], k
            for i in range(len(product)):
                product[i] = prior[i]
            while k < len(cells) and sets[cells[k]] == own:
                factor = table[cells[k]]
                for i in range(len(product)):
                    product[i] = max(product[i] * factor[i], FLOOR)
                k += 1
                if (k - first) % 8 == 0:
                    log_scale += _rescaled(product)
            for s in range(len(joint)):
                part, total = product[s * n_effects : (s + 1) * n_effects], 0.0
                for u in range(n_effects):
                    total += part[u]
                joint[s] *= total
                total = 1 / total
                for u in range(n_effects):
                    part[u] *= total
        log_scale += _rescaled(joint)
    return log_scale


@njit(inline="always")
def _rescaled(values: FloatArray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    inverse = 1 / total
    for i in range(len(values)):
        values[i] = max(values[i] * inverse, FLOOR)
    return math.log(total)


@compiled
def grouped_scores(table: FloatArray, prior: FloatArray, n_states: int, rows: Rows, sets: IntArray) -> FloatArray:
    """(row, state): log P(the row's ratings | state). `prior` (state × effect,) repeats the effect's weights."""
    scores, products = np.ones((len(rows.weight), n_states)), np.empty((sets.max() + 1, len(prior)))
    for row in range(len(scores)):
        own = scores[row]
        log_scale = _forward(table, prior, rows.cells[rows.starts[row] : rows.starts[row + 1]], sets, own, products)
        for s in range(n_states):
            own[s] = math.log(own[s]) + log_scale
    return scores


@compiled
def grouped_sum_out(
    log_prior: FloatArray, table: FloatArray, prior: FloatArray, rows: Rows, sets: IntArray
) -> tuple[float, FloatArray, FloatArray]:
    """As `sweeps.sum_out`."""
    value, by_group, by_cell = 0.0, np.zeros(log_prior.shape), np.zeros(table.shape)
    weights, joint = np.exp(log_prior), np.empty(log_prior.shape[1])
    products, n_effects = np.empty((sets.max() + 1, len(prior))), len(prior) // len(joint)
    for row in range(len(rows.weight)):
        cells, first, last = rows.cells[rows.starts[row] : rows.starts[row + 1]], len(joint), 0
        for s in range(len(joint)):
            joint[s] = max(weights[rows.group[row], s], FLOOR)
        value += rows.weight[row] * (_rescaled(joint) + _forward(table, prior, cells, sets, joint, products))
        for s in range(len(joint)):
            if joint[s] > UNLIKELY:
                first, last = min(first, s), s + 1
            joint[s] *= rows.weight[row]
            by_group[rows.group[row], s] += joint[s]
        for k in range(len(cells)):
            own, counts = sets[cells[k]], by_cell[cells[k], first * n_effects : last * n_effects]
            if own == 0:
                for s in range(last - first):
                    counts[s * n_effects + n_effects // 2] += joint[first + s]
                continue
            share = products[own, first * n_effects : last * n_effects]
            if k == 0 or sets[cells[k - 1]] != own:
                for s in range(last - first):
                    part = share[s * n_effects : (s + 1) * n_effects]
                    for u in range(n_effects):
                        part[u] *= joint[first + s]
            for i in range(len(counts)):
                counts[i] += share[i]
    return value, by_group, by_cell


@compiled
def grouped_likelihood(
    log_prior: FloatArray,
    table: FloatArray,
    log_weights: FloatArray,
    cells: IntArray,
    starts: IntArray,
    weight: FloatArray,
    group: IntArray,
    sets: IntArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """As `sweeps.likelihood`."""
    flat, prior = np.maximum(table.reshape(-1, table.shape[2]), FLOOR), np.empty(table.shape[2])
    for i in range(len(prior)):
        prior[i] = math.exp(log_weights[i % len(log_weights)])
    top = np.zeros((len(log_prior), 1))
    for g in range(len(top)):
        top[g, 0] = log_prior[g].max()
    value, by_group, by_cell = grouped_sum_out(log_prior - top, flat, prior, Rows(cells, starts, weight, group), sets)
    return np.asarray(value + (top * by_group).sum()), by_group, (by_cell / flat).reshape(table.shape)
