"""The sweep for annotators in sets, each of which shares a further effect on each item.

A table is (cell, state × effect). Set 0 shares nothing, and is read at the middle effect.
"""

import math

import numpy as np
from numba import njit

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled
from bayes_annot.numerics.compiled.sweeps import PackedRows, largest_by_group, with_powers, without_powers

FLOOR = 1e-150
"""Of each factor and product, which keeps the processor clear of subnormal numbers. They are very slow."""
UNLIKELY = 1e-14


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
def _with_further_cells(table: FloatArray, rows: PackedRows, sets: IntArray) -> tuple[FloatArray, IntArray]:
    """Return the table and each cell's set, with the rows' further cells after the table's own."""
    return with_powers(np.maximum(table, FLOOR), rows), np.concatenate((sets, sets[rows.base]))


@compiled
def grouped_scores(table: FloatArray, prior: FloatArray, n_states: int, rows: PackedRows, sets: IntArray) -> FloatArray:
    """Return log P(the ratings of each group's one row | state). `prior` repeats the effect's weights by state."""
    table, sets = _with_further_cells(table, rows, sets)
    scores, products = np.ones((len(rows.weight), n_states)), np.empty((sets.max() + 1, len(prior)))
    for row in range(len(scores)):
        own = scores[rows.group[row]]
        log_scale = _forward(table, prior, rows.cells[rows.starts[row] : rows.starts[row + 1]], sets, own, products)
        for s in range(n_states):
            own[s] = math.log(own[s]) + log_scale
    return scores


@compiled
def grouped_sum_out(
    log_prior: FloatArray, table: FloatArray, prior: FloatArray, rows: PackedRows, sets: IntArray
) -> tuple[float, FloatArray, FloatArray]:
    """This is `sweeps.sum_out` for annotators in sets."""
    table, sets = _with_further_cells(table, rows, sets)
    largest = largest_by_group(log_prior)
    value, by_group, by_cell = 0.0, np.zeros(log_prior.shape), np.zeros(table.shape)
    weights, joint = np.exp(log_prior - largest.reshape(-1, 1)), np.empty(log_prior.shape[1])
    products, n_effects = np.empty((sets.max() + 1, len(prior))), len(prior) // len(joint)
    for row in range(len(rows.weight)):
        cells, first, last = rows.cells[rows.starts[row] : rows.starts[row + 1]], len(joint), 0
        for s in range(len(joint)):
            joint[s] = max(weights[rows.group[row], s], FLOOR)
        log_scale = largest[rows.group[row]] + _rescaled(joint)
        value += rows.weight[row] * (log_scale + _forward(table, prior, cells, sets, joint, products))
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
    return value, by_group, without_powers(by_cell, rows)


@compiled
def grouped_likelihood(
    log_prior: FloatArray,
    table: FloatArray,
    prior: FloatArray,
    sets: IntArray,
    cells: IntArray,
    starts: IntArray,
    weight: FloatArray,
    group: IntArray,
    base: IntArray,
    power: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """This is `sweeps.likelihood` for annotators in sets."""
    flat, rows = table.reshape(-1, table.shape[2]), PackedRows(cells, starts, weight, group, base, power)
    value, by_group, by_cell = grouped_sum_out(log_prior, flat, prior, rows, sets)
    return np.asarray(value), by_group, (by_cell / np.maximum(flat, FLOOR)).reshape(table.shape)
