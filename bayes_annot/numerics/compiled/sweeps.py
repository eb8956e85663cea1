"""The summed-out likelihood and its expected counts in one compiled sweep over the ratings."""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled, in_order
from bayes_annot.numerics.compiled.lanes import WIDTH, add_to, load, store, summed
from bayes_annot.numerics.compiled.underflow import flush_underflows, restore

SAFE = 1e-200
"""A product of probabilities that is above this has lost nothing to underflow."""
NEGLIGIBLE = 1e-18
"""States with less than this share of an item's probability are left out of its counts."""
IMPOSSIBLE = 1e-100
"""A state with less than this share gets none, so that no later product with it underflows, which is slow."""


class Rows(NamedTuple):
    """A design as the sweep reads it. Indices are unsigned, which spares a test for negative ones at each use."""

    cells: IntArray  # (rating,)
    starts: IntArray  # (row + 1,): where each row's cells begin
    weight: FloatArray  # (row,)
    group: IntArray  # (row,): its row of the log prior

    @classmethod
    def of(cls, counts: sparse.csr_array, weight: FloatArray, group: IntArray) -> Self:
        # Rows of one length stand together, so that the processor foresees where each inner loop ends.
        lengths = counts.sum(axis=1).astype(np.int64)
        order = np.argsort(lengths, kind="stable")
        counts = counts[order]
        cells = counts.indices.astype(np.uint32).repeat(counts.data.astype(np.int64))
        starts = np.concatenate([[0], lengths[order].cumsum()]).astype(np.uint64)
        return cls(cells, starts, weight[order], group[order].astype(np.uint32))


@compiled
def sum_out(log_prior: FloatArray, table: FloatArray, rows: Rows) -> tuple[float, FloatArray, FloatArray]:
    """Σ_row weight log Σ_state exp(log_prior[group, state]) Π_cell table[cell, state], and the expected counts of each
    state by group and by cell.

    Multiplying probabilities spares an exponential for each row and state. A row that underflows is redone in logs.
    """
    by_group, by_cell, totals = np.zeros(log_prior.shape), np.zeros(table.shape), np.empty(len(rows.weight))
    prior = _exponentials(log_prior)
    if table.shape[1] == 2:
        _two_states(prior, table.reshape(-1), rows, totals, by_group, by_cell.reshape(-1))
    elif table.shape[1] >= WIDTH:
        _many_states(prior, table.reshape(-1), rows, totals, by_group.reshape(-1), by_cell.reshape(-1))
    else:
        _few_states(prior, table, rows, totals, by_group, by_cell)
    return _finished(log_prior, table, rows, totals, by_group, by_cell), by_group, by_cell


@njit(inline="always")
def sum_out_many(log_prior: FloatArray, table: FloatArray, rows: Rows) -> tuple[float, FloatArray, FloatArray]:
    """`sum_out` for at least `WIDTH` states, with less to compile."""
    by_group, by_cell, totals = np.zeros(log_prior.shape), np.zeros(table.shape), np.empty(len(rows.weight))
    _many_states(_exponentials(log_prior), table.reshape(-1), rows, totals, by_group.reshape(-1), by_cell.reshape(-1))
    return _finished(log_prior, table, rows, totals, by_group, by_cell), by_group, by_cell


@njit(inline="always")
def _exponentials(logs: FloatArray) -> FloatArray:
    found = np.empty(logs.shape)
    for g in range(len(logs)):
        for s in range(logs.shape[1]):
            found[g, s] = math.exp(logs[g, s])
    return found


@in_order
def _two_states(
    prior: FloatArray, table: FloatArray, rows: Rows, totals: FloatArray, by_group: FloatArray, by_cell: FloatArray
) -> None:
    """Two states fit in registers, which is three times as fast as a loop over them."""
    cells, starts, weight, group = rows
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
    priors: FloatArray, table: FloatArray, rows: Rows, totals: FloatArray, by_group: FloatArray, by_cell: FloatArray
) -> None:
    """The states go in runs of `WIDTH`. The last run ends at the last state, and its overlap is given no weight."""
    cells, starts, weight, group = rows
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
def posterior_states(
    prior: FloatArray, table: FloatArray, cells: IntArray, starts: IntArray, found: FloatArray
) -> bool:
    """Fills `found` (row, state) with P(state | the row's ratings), unless a row underflows. `table` is flat."""
    n, flat, mode, total = np.uint64(len(prior)), found.reshape(-1), flush_underflows(), 1.0
    for row in range(np.uint64(len(found))):
        for run in range(0, len(prior), WIDTH):
            first = np.uint64(min(run, len(prior) - WIDTH))
            product = load(prior, first)
            for k in range(starts[row], starts[row + np.uint64(1)]):
                product = product * load(table, cells[k] * n + first)
            store(flat, row * n + first, product)
        total = 0.0
        for s in range(n):
            total += found[row, s]
        if not total > SAFE:
            break
        for s in range(n):
            found[row, s] = found[row, s] * (1 / total) if found[row, s] > IMPOSSIBLE * total else 0.0
    restore(mode)
    return total > SAFE


@compiled
def _few_states(
    prior: FloatArray, table: FloatArray, rows: Rows, totals: FloatArray, by_group: FloatArray, by_cell: FloatArray
) -> None:
    cells, starts, weight, group = rows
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


@compiled
def _finished(
    log_prior: FloatArray, table: FloatArray, rows: Rows, totals: FloatArray, by_group: FloatArray, by_cell: FloatArray
) -> float:
    """The log likelihood, once the rows that underflowed have been redone in logs."""
    value, product, joint, logs = 0.0, 1.0, np.empty(table.shape[1]), table
    for row in range(len(totals)):
        if totals[row] > SAFE:
            if rows.weight[row] != 1:
                value += rows.weight[row] * math.log(totals[row])
            elif (product := product * totals[row]) < 1e-100:  # many rows share one logarithm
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
def _add(joint: FloatArray, scale: float, rows: Rows, row: int, by_group: FloatArray, by_cell: FloatArray) -> None:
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
    log_prior: FloatArray, table: FloatArray, cells: IntArray, starts: IntArray, weight: FloatArray, group: IntArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The log likelihood, and its slopes in the first two arguments. `table` is (annotator, level, state)."""
    flat = table.reshape(-1, table.shape[2])
    lowered, top = below_zero(log_prior)
    value, by_group, by_cell = sum_out(lowered, flat, Rows(cells, starts, weight, group))
    value += raised(top, by_group)
    counts, probabilities = by_cell.reshape(-1), table.reshape(-1)
    for i in range(len(counts)):
        counts[i] = counts[i] / probabilities[i] if probabilities[i] > 0 else 0.0
    return np.asarray(value), by_group, by_cell.reshape(table.shape)


@njit(inline="always")
def below_zero(log_prior: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A user's evidence may be above zero, and the sweep needs probabilities. Gives what each group was lowered by."""
    lowered, top = np.empty(log_prior.shape), np.empty(len(log_prior))
    for g in range(len(top)):
        top[g] = 0.0
        for s in range(log_prior.shape[1]):
            top[g] = log_prior[g, s] if log_prior[g, s] > top[g] else top[g]
        for s in range(log_prior.shape[1]):
            lowered[g, s] = log_prior[g, s] - top[g]
    return lowered, top


@njit(inline="always")
def raised(top: FloatArray, by_group: FloatArray) -> float:
    """What that took from the log likelihood."""
    value = 0.0
    for g in range(len(top)):
        for s in range(by_group.shape[1]):
            value += top[g] * by_group[g, s]
    return value
