"""The summed-out likelihood and its expected counts in one compiled sweep over the ratings."""

import math

import numpy as np
from numba import njit

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled, in_order, inner
from bayes_annot.numerics.compiled.lanes import WIDTH, add_to, load, store, summed
from bayes_annot.numerics.compiled.underflow import flush_underflows, restore
from bayes_annot.numerics.rows import PackedRows

SAFE = 1e-200
"""A product of probabilities that is above this has lost nothing to underflow."""
NEGLIGIBLE = 1e-18
"""States with less than this share of an item's probability are left out of its counts."""
IMPOSSIBLE = 1e-100
"""A state with less than this share gets none, so that no later product with it underflows, which is slow."""


@compiled
def sum_out(log_prior: FloatArray, table: FloatArray, rows: PackedRows) -> tuple[float, FloatArray, FloatArray]:
    """Return Σ_row weight log Σ_state exp(log_prior[group, state]) Π_cell table[cell, state], and the expected counts
    of each state by group and by cell.

    Multiplying probabilities spares an exponential for each row and state. A row that underflows is redone in logs.
    """
    factors = with_powers(table, rows)
    prior, largest = _exponentials(log_prior)
    by_group, by_cell, totals = np.zeros(log_prior.shape), np.zeros(factors.shape), np.empty(len(rows.weight))
    if table.shape[1] == 2:
        _two_states(prior, factors.reshape(-1), rows, totals, by_group, by_cell.reshape(-1))
    elif table.shape[1] >= WIDTH:
        _many_states(prior, factors.reshape(-1), rows, totals, by_group.reshape(-1), by_cell.reshape(-1))
    else:
        _few_states(prior, factors, rows, totals, by_group, by_cell)
    value = _finished(log_prior, largest, factors, rows, totals, by_group, by_cell)
    return value, by_group, without_powers(by_cell, rows)


@njit(inline="always")
def sum_out_many(log_prior: FloatArray, table: FloatArray, rows: PackedRows) -> tuple[float, FloatArray, FloatArray]:
    """This is `sum_out` for at least `WIDTH` states, with less to compile."""
    factors = with_powers(table, rows)
    prior, largest = _exponentials(log_prior)
    by_group, by_cell, totals = np.zeros(log_prior.shape), np.zeros(factors.shape), np.empty(len(rows.weight))
    _many_states(prior, factors.reshape(-1), rows, totals, by_group.reshape(-1), by_cell.reshape(-1))
    value = _finished(log_prior, largest, factors, rows, totals, by_group, by_cell)
    return value, by_group, without_powers(by_cell, rows)


@inner
def with_powers(table: FloatArray, rows: PackedRows) -> FloatArray:
    """Return the table (cell, state) with the rows' further cells after its own."""
    if not len(rows.base):
        return table
    longer = np.empty((len(table) + len(rows.base), table.shape[1]))
    for cell in range(len(table)):
        for s in range(table.shape[1]):
            longer[cell, s] = table[cell, s]
    for further in range(len(rows.base)):
        for s in range(table.shape[1]):
            longer[len(table) + further, s] = table[rows.base[further], s] ** rows.power[further]
    return longer


@inner
def without_powers(by_cell: FloatArray, rows: PackedRows) -> FloatArray:
    """Return the expected counts of the table's own cells, with those of the further cells added to them."""
    n_cells = len(by_cell) - len(rows.base)
    for further in range(len(rows.base)):
        for s in range(by_cell.shape[1]):
            by_cell[rows.base[further], s] += rows.power[further] * by_cell[n_cells + further, s]
    return by_cell[:n_cells]


@inner
def largest_by_group(log_prior: FloatArray) -> FloatArray:
    """Return each group's largest log prior. A user's evidence may put it far from zero."""
    largest = np.full(len(log_prior), -np.inf)
    for g in range(len(log_prior)):
        for s in range(log_prior.shape[1]):
            largest[g] = max(largest[g], log_prior[g, s])
    return largest


@njit(inline="always")
def _exponentials(log_prior: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the prior over its largest value in each group, and the logs of those values."""
    prior, largest = np.empty(log_prior.shape), largest_by_group(log_prior)
    for g in range(len(prior)):
        for s in range(prior.shape[1]):
            prior[g, s] = math.exp(log_prior[g, s] - largest[g])
    return prior, largest


@in_order
def _two_states(
    prior: FloatArray,
    table: FloatArray,
    rows: PackedRows,
    totals: FloatArray,
    by_group: FloatArray,
    by_cell: FloatArray,
) -> None:
    """Two states fit in registers, which is three times as fast as a loop over them."""
    cells, starts, weight, group, _, _ = rows
    one, two = np.uint64(1), np.uint64(2)
    for row in range(len(weight)):
        first, second = prior[group[row], 0], prior[group[row], 1]
        for k in range(starts[row], starts[row + 1]):
            first, second = first * table[two * cells[k]], second * table[two * cells[k] + one]
        totals[row] = total = first + second
        if total > SAFE:
            first, second = first * (weight[row] / total), second * (weight[row] / total)
            by_group[group[row], 0] += first
            by_group[group[row], 1] += second
            for k in range(starts[row], starts[row + 1]):
                place = two * cells[k]
                by_cell[place] += first
                by_cell[place + one] += second


@in_order
def _many_states(
    priors: FloatArray,
    table: FloatArray,
    rows: PackedRows,
    totals: FloatArray,
    by_group: FloatArray,
    by_cell: FloatArray,
) -> None:
    """The states go in runs of `WIDTH`. The last run ends at the last state, and its overlap is given no weight."""
    cells, starts, weight, group, _, _ = rows
    n, prior, width = np.uint64(priors.shape[1]), priors.reshape(-1), np.uint64(WIDTH)
    firsts = np.empty((priors.shape[1] + WIDTH - 1) // WIDTH, np.uint64)
    joint, is_new, masses = np.empty(len(firsts) * WIDTH), np.empty(len(firsts) * WIDTH), np.empty(len(firsts))
    for run in range(len(firsts)):
        firsts[run] = min(run * WIDTH, priors.shape[1] - WIDTH)
        for lane in range(WIDTH):
            is_new[run * WIDTH + lane] = np.int64(firsts[run]) + lane >= run * WIDTH
    mode = flush_underflows()
    for row in range(len(weight)):
        own, whole = group[row] * n, 0.0
        for run in range(np.uint64(len(firsts))):
            product = load(prior, own + firsts[run]) * load(is_new, run * width)
            for k in range(starts[row], starts[row + 1]):
                product = product * load(table, cells[k] * n + firsts[run])
            store(joint, run * width, product)
            masses[run] = summed(product)
            whole += masses[run]
        totals[row] = whole
        if not whole > SAFE:
            continue
        scale = weight[row] / whole
        for run in range(np.uint64(len(firsts))):
            if masses[run] > NEGLIGIBLE * whole:
                share, first = load(joint, run * width) * scale, firsts[run]
                add_to(by_group, own + first, share)
                for k in range(starts[row], starts[row + 1]):
                    add_to(by_cell, cells[k] * n + first, share)
    restore(mode)


@compiled
def posterior_states(prior: FloatArray, table: FloatArray, rows: PackedRows, found: FloatArray) -> bool:
    """Fill `found` (group, state) with P(state | the ratings of the group's one row). Return False on an underflow."""
    factors, flat = with_powers(table, rows).reshape(-1), found.reshape(-1)
    n = np.uint64(len(prior))
    total = 1.0
    mode = flush_underflows()
    for row in range(len(rows.group)):
        place = rows.group[row]
        for run in range(0, len(prior), WIDTH):
            first = np.uint64(min(run, len(prior) - WIDTH))
            product = load(prior, first)
            for k in range(rows.starts[row], rows.starts[row + 1]):
                product = product * load(factors, rows.cells[k] * n + first)
            store(flat, place * n + first, product)
        total = 0.0
        for s in range(n):
            total += found[place, s]
        if not total > SAFE:
            break
        for s in range(n):
            found[place, s] = found[place, s] * (1 / total) if found[place, s] > IMPOSSIBLE * total else 0.0
    restore(mode)
    return total > SAFE


@inner
def _few_states(
    prior: FloatArray,
    table: FloatArray,
    rows: PackedRows,
    totals: FloatArray,
    by_group: FloatArray,
    by_cell: FloatArray,
) -> None:
    cells, starts, weight, group, _, _ = rows
    joint = np.empty(table.shape[1])
    for row in range(len(weight)):
        own, total = group[row], 0.0
        for s in range(len(joint)):
            joint[s] = prior[own, s]
        for k in range(starts[row], starts[row + 1]):
            cell = cells[k]
            for s in range(len(joint)):
                joint[s] *= table[cell, s]
        for s in range(len(joint)):
            total += joint[s]
        totals[row] = total
        if total > SAFE:
            _add(joint, weight[row] / total, rows, row, by_group, by_cell)


@inner
def _finished(
    log_prior: FloatArray,
    largest: FloatArray,
    table: FloatArray,
    rows: PackedRows,
    totals: FloatArray,
    by_group: FloatArray,
    by_cell: FloatArray,
) -> float:
    """Return the log likelihood, once the rows that underflowed have been redone in logs."""
    value, product = 0.0, 1.0
    joint, logs = np.empty(table.shape[1]), table
    for row in range(len(totals)):
        if totals[row] > SAFE:
            value += rows.weight[row] * largest[rows.group[row]]
            if rows.weight[row] != 1:
                value += rows.weight[row] * math.log(totals[row])
            elif not 1e-100 < (product := product * totals[row]) < 1e100:  # many rows share one logarithm
                value, product = value + math.log(product), 1.0
            continue
        if logs is table:
            logs = np.empty(table.shape)
            for cell in range(len(table)):
                for s in range(len(joint)):
                    logs[cell, s] = math.log(table[cell, s])
        top, total = -np.inf, 0.0
        for s in range(len(joint)):
            joint[s] = log_prior[rows.group[row], s]
        for k in range(rows.starts[row], rows.starts[row + 1]):
            for s in range(len(joint)):
                joint[s] += logs[rows.cells[k], s]
        for s in range(len(joint)):
            top = joint[s] if joint[s] > top else top
        for s in range(len(joint)):
            joint[s] = math.exp(joint[s] - top)
            total += joint[s]
        value += rows.weight[row] * (top + math.log(total))
        _add(joint, rows.weight[row] / total, rows, row, by_group, by_cell)
    return value + math.log(product)


@njit(inline="always")
def _add(
    joint: FloatArray, scale: float, rows: PackedRows, row: int, by_group: FloatArray, by_cell: FloatArray
) -> None:
    own = rows.group[row]
    for s in range(len(joint)):
        joint[s] *= scale
        by_group[own, s] += joint[s]
    for k in range(rows.starts[row], rows.starts[row + 1]):
        cell = rows.cells[k]
        for s in range(len(joint)):
            by_cell[cell, s] += joint[s]


@compiled
def likelihood(
    log_prior: FloatArray,
    table: FloatArray,
    cells: IntArray,
    starts: IntArray,
    weight: FloatArray,
    group: IntArray,
    base: IntArray,
    power: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the log likelihood, and its gradients in the first two arguments. `table` is (annotator, level, state)."""
    rows = PackedRows(cells, starts, weight, group, base, power)
    value, by_group, by_cell = sum_out(log_prior, table.reshape(-1, table.shape[2]), rows)
    counts, probabilities = by_cell.reshape(-1), table.reshape(-1)
    for i in range(len(counts)):
        counts[i] = counts[i] / probabilities[i] if probabilities[i] > 0 else 0.0
    return np.asarray(value), by_group, by_cell.reshape(table.shape)
