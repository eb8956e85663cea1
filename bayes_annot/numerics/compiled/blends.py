"""The likelihood of items that can look alike, and its expected counts, in one compiled sweep over the ratings."""

import math

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled, in_order
from bayes_annot.numerics.compiled.lanes import WIDTH, add_to, load, repeated, store, summed
from bayes_annot.numerics.compiled.sweeps import Rows

MOST_RATINGS = 30
"""Of one item. The sweep multiplies probabilities, and longer products could leave the range of a float."""
FLOOR = 1e-100

type BlendSums = tuple[float, FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]


@compiled
def blended_likelihood(
    log_prior: FloatArray,
    second: FloatArray,
    confusion: FloatArray,
    guesses: FloatArray,
    sway: FloatArray,
    annotator: IntArray,
    label: IntArray,
    cells: IntArray,
    starts: IntArray,
    weight: FloatArray,
    group: IntArray,
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]:
    """The log likelihood, and its slopes in the first five arguments, which are as in the model's graph.

    `annotator` and `label` are by cell, and the last four are `Rows`.
    """
    value, by_prior, by_second, own, hard, swayed = sum_out_blends(
        log_prior, second, confusion, guesses, sway, annotator, label, Rows(cells, starts, weight, group)
    )
    by_confusion, by_guesses, by_sway = np.zeros(confusion.shape), np.zeros(guesses.shape), np.zeros(sway.shape)
    for cell in range(len(label)):
        j, k = annotator[cell], label[cell]
        for c in range(guesses.shape[1]):
            by_confusion[j, c, k] = own[cell, c] / (confusion[j, c, k] + FLOOR)
        by_guesses[j, k] = (swayed[cell, 2] + swayed[cell, 3]) / (guesses[j, k] + FLOOR)
        for look in range(4):
            kept = hard[cell, look] - swayed[cell, look]
            by_sway[j, look] += swayed[cell, look] / (sway[j, look] + FLOOR) - kept / (1 - sway[j, look] + FLOOR)
    return np.asarray(value), by_prior, by_second, by_confusion, by_guesses, by_sway


@compiled
def sum_out_blends(
    log_prior: FloatArray,
    second: FloatArray,
    confusion: FloatArray,
    guesses: FloatArray,
    sway: FloatArray,
    annotator: IntArray,
    label: IntArray,
    rows: Rows,
) -> BlendSums:
    """The log likelihood, the expected items by group and state, and the slopes in `second`. Then by cell, the expected
    ratings that were not swayed (by class), that met each hard look, and that it swayed."""
    n, n_cells, n_groups = guesses.shape[1], len(label), len(log_prior)
    padded = (n + WIDTH - 1) // WIDTH * WIDTH
    prior, chance, top = np.zeros((n_groups, 5, padded)), np.zeros((n_groups, n, 2, padded)), np.full(n_groups, -np.inf)
    for g in range(n_groups):
        for s in range(5 * n):
            top[g] = max(top[g], log_prior[g, s])
        for c in range(n):
            for look in range(5):
                prior[g, look, c] = math.exp(log_prior[g, look * n + c] - top[g])
        for name in range(n):
            for c in range(n):
                chance[g, name, 0, c], chance[g, name, 1, c] = second[g, name, 0, c], second[g, name, 1, c]
    clear, keep, lure = np.ones((n_cells, padded)), np.empty((n_cells, 4)), np.empty((n_cells, 4))
    for cell in range(n_cells):
        j, k = annotator[cell], label[cell]
        for c in range(n):
            clear[cell, c] = confusion[j, c, k] + FLOOR
        for look in range(4):
            keep[cell, look] = 1 - sway[j, look]
            lure[cell, look] = sway[j, look] * (guesses[j, k] if look >= 2 else 1.0)

    by_state, by_chance, own = np.zeros(prior.shape), np.zeros(chance.shape), np.zeros(clear.shape)
    hard, by_lane = np.zeros((n_cells, 4)), np.zeros((n_cells, 4, WIDTH))
    given = prior.reshape(-1), chance.reshape(-1), clear.reshape(-1), keep, lure
    sums = by_state.reshape(-1), by_chance.reshape(-1), own.reshape(-1), hard, by_lane.reshape(-1)
    value = _sweep(n, padded, label, rows, given, sums)

    by_prior, by_second, swayed = np.empty(log_prior.shape), np.empty(second.shape), np.empty((n_cells, 4))
    for g in range(n_groups):
        for c in range(n):
            for look in range(5):
                by_prior[g, look * n + c] = by_state[g, look, c]
                value += top[g] * by_state[g, look, c]
        for name in range(n):
            for c in range(n):
                by_second[g, name, 0, c], by_second[g, name, 1, c] = by_chance[g, name, 0, c], by_chance[g, name, 1, c]
    for cell in range(n_cells):
        for look in range(4):
            swayed[cell, look] = summed(load(sums[4], (4 * cell + look) * WIDTH))
    return value, by_prior, by_second, own, hard, swayed


@in_order
def _sweep(
    n: int, padded: int, label: IntArray, rows: Rows, given: tuple[FloatArray, ...], sums: tuple[FloatArray, ...]
) -> float:
    """Classes go in runs of `WIDTH`. A blend's likelihood is the one in which no rating names its second class, plus an
    excess for each label that was named."""
    (prior, chance, clear, keep, lure), (by_state, by_chance, own, hard, by_lane) = given, sums
    joint, excess, as_second = np.empty(5 * padded), np.empty(2 * n * padded), np.empty(2 * n * padded)
    names, last_named, value = np.empty(n, np.int64), np.full(n, -1), 0.0
    for row in range(len(rows.weight)):
        first, last, g, n_names = rows.starts[row], rows.starts[row + 1], np.int64(rows.group[row]), 0
        for k in range(first, last):
            name = label[rows.cells[k]]
            if last_named[name] != row:
                last_named[name], names[n_names] = row, name
                n_names += 1
        plain_mass = leaning_mass = even_mass = murky_mass = lost_mass = repeated(0.0)
        for run in range(0, padded, WIDTH):
            at = 5 * g * padded + run
            plain, murky, lost = load(prior, at), load(prior, at + 3 * padded), load(prior, at + 4 * padded)
            unnamed_leaning, unnamed_even = load(prior, at + padded), load(prior, at + 2 * padded)
            for k in range(first, last):
                cell = rows.cells[k]
                right = load(clear, cell * padded + run)
                plain = plain * right
                unnamed_leaning = unnamed_leaning * (right * keep[cell, 0])
                unnamed_even = unnamed_even * (right * keep[cell, 1])
                murky = murky * (right * keep[cell, 2] + lure[cell, 2])
                lost = lost * (right * keep[cell, 3] + lure[cell, 3])
            leaning, even = unnamed_leaning, unnamed_even
            for m in range(np.uint64(n_names)):
                name = names[m]
                named_leaning, named_even = load(prior, at + padded), load(prior, at + 2 * padded)
                for k in range(first, last):
                    cell = rows.cells[k]
                    right, is_named = load(clear, cell * padded + run), np.float64(label[cell] == name)
                    named_leaning = named_leaning * (right * keep[cell, 0] + is_named * lure[cell, 0])
                    named_even = named_even * (right * keep[cell, 1] + is_named * lure[cell, 1])
                here = 2 * name * padded + run
                to_leaning, to_even = (
                    load(chance, 2 * g * n * padded + here),
                    load(chance, (2 * g * n + 1) * padded + here),
                )
                store(excess, here, named_leaning - unnamed_leaning)
                store(excess, here + padded, named_even - unnamed_even)
                store(as_second, here, to_leaning * named_leaning)
                store(as_second, here + padded, to_even * named_even)
                leaning = leaning + to_leaning * (named_leaning - unnamed_leaning)
                even = even + to_even * (named_even - unnamed_even)
            store(joint, run, plain)
            store(joint, run + padded, leaning)
            store(joint, run + 2 * padded, even)
            store(joint, run + 3 * padded, murky)
            store(joint, run + 4 * padded, lost)
            plain_mass, leaning_mass, even_mass = plain_mass + plain, leaning_mass + leaning, even_mass + even
            murky_mass, lost_mass = murky_mass + murky, lost_mass + lost
        masses = summed(leaning_mass), summed(even_mass), summed(murky_mass), summed(lost_mass)
        total = summed(plain_mass) + masses[0] + masses[1] + masses[2] + masses[3]
        value, scale = value + rows.weight[row] * math.log(total), rows.weight[row] / total

        for run in range(0, 5 * padded, WIDTH):
            add_to(by_state, 5 * g * padded + run, load(joint, run) * scale)
        for m in range(np.uint64(n_names)):
            for run in range(2 * names[m] * padded, 2 * (names[m] + 1) * padded, WIDTH):
                add_to(by_chance, 2 * g * n * padded + run, load(excess, run) * scale)
        for k in range(first, last):
            cell = rows.cells[k]
            leaning = even = murky = lost = repeated(0.0)
            for run in range(0, padded, WIDTH):
                right, here = load(clear, cell * padded + run), 2 * label[cell] * padded + run
                to_leaning = load(as_second, here) * lure[cell, 0] / (right * keep[cell, 0] + lure[cell, 0])
                to_even = load(as_second, here + padded) * lure[cell, 1] / (right * keep[cell, 1] + lure[cell, 1])
                per_murky = load(joint, run + 3 * padded) / (right * keep[cell, 2] + lure[cell, 2])
                per_lost = load(joint, run + 4 * padded) / (right * keep[cell, 3] + lure[cell, 3])
                in_blends = load(joint, run + padded) - to_leaning + (load(joint, run + 2 * padded) - to_even)
                in_faint = right * (per_murky * keep[cell, 2] + per_lost * keep[cell, 3])
                add_to(own, cell * padded + run, (load(joint, run) + in_blends + in_faint) * scale)
                leaning, even, murky, lost = leaning + to_leaning, even + to_even, murky + per_murky, lost + per_lost
            add_to(by_lane, 4 * cell * WIDTH, leaning * scale)
            add_to(by_lane, (4 * cell + 1) * WIDTH, even * scale)
            add_to(by_lane, (4 * cell + 2) * WIDTH, murky * (scale * lure[cell, 2]))
            add_to(by_lane, (4 * cell + 3) * WIDTH, lost * (scale * lure[cell, 3]))
            for look in range(4):
                hard[cell, look] += masses[look] * scale
    return value
