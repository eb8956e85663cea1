"""`numerics.blends`, compiled: the likelihood and its gradients in one sweep over the ratings.

Each cell has seven factors for each class: its chance under each of the five looks, where a blend's second class is not
the cell's label, and its chance under the two blends where it is. They are kept as (cell, run of classes, factor,
class in the run), which is the order in which the sweep reads them.
"""

import math

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.blends import FLOOR, N_LOOKS
from bayes_annot.numerics.compiled.cache import compiled, in_order, inner
from bayes_annot.numerics.compiled.lanes import WIDTH, add_to, load, repeated, store, summed
from bayes_annot.numerics.compiled.sweeps import PackedRows, largest_by_group

N_FACTORS = 7

type BlendSums = tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]


@compiled
def blended_likelihood(
    log_prior: FloatArray,
    second: FloatArray,
    confusion: FloatArray,
    guesses: FloatArray,
    sway: FloatArray,
    used: IntArray,
    cells: IntArray,
    starts: IntArray,
    weight: FloatArray,
    group: IntArray,
    base: IntArray,
    power: FloatArray,
) -> BlendSums:
    """Return the log likelihood, and its gradients in the first five arguments.

    The last six are `PackedRows`, whose cells count only those that are `used`.
    """
    n = guesses.shape[1]
    padded = (n + WIDTH - 1) // WIDTH * WIDTH
    n_cells = len(used) + len(base)
    annotator, label, exponent = np.empty(n_cells, np.int64), np.empty(n_cells, np.int64), np.ones(n_cells)
    for cell in range(n_cells):
        is_further = cell >= len(used)
        annotator[cell], label[cell] = divmod(used[base[cell - len(used)]] if is_further else used[cell], n)
        exponent[cell] = power[cell - len(used)] if is_further else 1.0

    largest = largest_by_group(log_prior)
    prior = np.zeros((len(log_prior), N_LOOKS, padded))
    for g in range(len(prior)):
        for look in range(N_LOOKS):
            for c in range(n):
                prior[g, look, c] = math.exp(log_prior[g, look * n + c] - largest[g])
    as_second = np.zeros((n, padded))
    for name in range(n):
        for c in range(n):
            as_second[name, c] = second[c, name]
    factors = _factors(confusion, guesses, sway, annotator, label, exponent, padded)

    items, by_name, counts = np.zeros(prior.shape), np.zeros(as_second.shape), np.zeros(factors.shape)
    given = prior.reshape(-1), as_second.reshape(-1), factors.reshape(-1)
    sums = items.reshape(-1), by_name.reshape(-1), counts.reshape(-1)
    value = _sweep(n, padded, label, PackedRows(cells, starts, weight, group, base, power), given, sums)

    by_prior, by_second = np.empty(log_prior.shape), np.empty(second.shape)
    for g in range(len(prior)):
        for look in range(N_LOOKS):
            for c in range(n):
                by_prior[g, look * n + c] = items[g, look, c]
                value += largest[g] * items[g, look, c]
    for name in range(n):
        for c in range(n):
            by_second[c, name] = by_name[name, c]
    by_confusion, by_guesses, by_sway = _gradients(confusion, guesses, sway, annotator, label, exponent, counts)
    return np.asarray(value), by_prior, by_second, by_confusion, by_guesses, by_sway


@inner
def _factors(
    confusion: FloatArray,
    guesses: FloatArray,
    sway: FloatArray,
    annotator: IntArray,
    label: IntArray,
    exponent: FloatArray,
    padded: int,
) -> FloatArray:
    """Return the factors, each raised to its cell's exponent."""
    n, factors = guesses.shape[1], np.ones((len(label), padded // WIDTH, N_FACTORS, WIDTH))
    for cell in range(len(label)):
        j, k = annotator[cell], label[cell]
        for c in range(n):
            run, lane = c // WIDTH, c % WIDTH
            clear = factors[cell, run, 0, lane] = confusion[j, c, k] + FLOOR
            for blend in range(2):
                named, guess = sway[j, blend], sway[j, 2 + blend]
                factors[cell, run, 1 + blend, lane] = (1 - named) * clear
                factors[cell, run, 3 + blend, lane] = (1 - guess) * clear + guess * guesses[j, k]
                factors[cell, run, 5 + blend, lane] = (1 - named) * clear + named
            if exponent[cell] != 1:
                for factor in range(N_FACTORS):
                    factors[cell, run, factor, lane] **= exponent[cell]
    return factors


@inner
def _gradients(
    confusion: FloatArray,
    guesses: FloatArray,
    sway: FloatArray,
    annotator: IntArray,
    label: IntArray,
    exponent: FloatArray,
    counts: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the gradients in the three tables, from the expected counts of the factors."""
    by_confusion, by_guesses, by_sway = np.zeros(confusion.shape), np.zeros(guesses.shape), np.zeros(sway.shape)
    for cell in range(len(label)):
        j, k, times = annotator[cell], label[cell], exponent[cell]
        for blend in range(2):
            named, guess = sway[j, blend], sway[j, 2 + blend]
            n_unnamed = by_named = by_guess = by_guessed = 0.0
            for c in range(guesses.shape[1]):
                run, lane, clear = c // WIDTH, c % WIDTH, confusion[j, c, k] + FLOOR
                n_kept = counts[cell, run, 1 + blend, lane] + (counts[cell, run, 0, lane] if blend == 0 else 0.0)
                per_named = counts[cell, run, 5 + blend, lane] / ((1 - named) * clear + named)
                per_faint = counts[cell, run, 3 + blend, lane] / ((1 - guess) * clear + guess * guesses[j, k] + FLOOR)
                by_confusion[j, c, k] += times * (n_kept / clear + per_named * (1 - named) + per_faint * (1 - guess))
                n_unnamed += counts[cell, run, 1 + blend, lane]
                by_named += per_named * (1 - clear)
                by_guess += per_faint * (guesses[j, k] - clear)
                by_guessed += per_faint * guess
            by_sway[j, blend] += times * (by_named - n_unnamed / (1 - named + FLOOR))
            by_sway[j, 2 + blend] += times * by_guess
            by_guesses[j, k] += times * by_guessed
    return by_confusion, by_guesses, by_sway


@in_order
def _sweep(
    n: int, padded: int, label: IntArray, rows: PackedRows, given: tuple[FloatArray, ...], sums: tuple[FloatArray, ...]
) -> float:
    """Return the log likelihood, and add to the sums. All arrays are flat, and classes go in runs of `WIDTH`."""
    prior, second, factors = given
    items, by_second, counts = sums
    stride = N_FACTORS * padded
    joint = np.empty(N_LOOKS * padded)  # P(the row's ratings, look, class)
    excess = np.empty(n * padded)  # by name: what being the second class adds to the blends' likelihood
    as_second = np.empty(2 * n * padded)  # by name and blend: the part of `joint` in which it is the second class
    names, last_named = np.empty(n, np.int64), np.full(n, -1)
    value = 0.0
    for row in range(len(rows.weight)):
        first, last = rows.starts[row], rows.starts[row + 1]
        own_prior = N_LOOKS * np.int64(rows.group[row]) * padded
        n_names = 0
        for k in range(first, last):
            name = label[rows.cells[k]]
            if last_named[name] != row:
                last_named[name] = row
                names[n_names] = name
                n_names += 1

        mass = repeated(0.0)
        for run in range(0, padded, WIDTH):
            clear = load(prior, own_prior + run)
            unnamed_leaning = load(prior, own_prior + padded + run)
            unnamed_even = load(prior, own_prior + 2 * padded + run)
            murky = load(prior, own_prior + 3 * padded + run)
            lost = load(prior, own_prior + 4 * padded + run)
            for k in range(first, last):
                at = rows.cells[k] * stride + run * N_FACTORS
                clear = clear * load(factors, at)
                unnamed_leaning = unnamed_leaning * load(factors, at + WIDTH)
                unnamed_even = unnamed_even * load(factors, at + 2 * WIDTH)
                murky = murky * load(factors, at + 3 * WIDTH)
                lost = lost * load(factors, at + 4 * WIDTH)
            leaning, even = unnamed_leaning, unnamed_even
            for name in names[:n_names]:
                named_leaning = load(prior, own_prior + padded + run)
                named_even = load(prior, own_prior + 2 * padded + run)
                for k in range(first, last):
                    cell = rows.cells[k]
                    at = cell * stride + run * N_FACTORS + (5 if label[cell] == name else 1) * WIDTH
                    named_leaning = named_leaning * load(factors, at)
                    named_even = named_even * load(factors, at + WIDTH)
                chance = load(second, name * padded + run)
                store(excess, name * padded + run, (named_leaning - unnamed_leaning) + (named_even - unnamed_even))
                store(as_second, 2 * name * padded + run, chance * named_leaning)
                store(as_second, (2 * name + 1) * padded + run, chance * named_even)
                leaning = leaning + chance * (named_leaning - unnamed_leaning)
                even = even + chance * (named_even - unnamed_even)
            store(joint, run, clear)
            store(joint, run + padded, leaning)
            store(joint, run + 2 * padded, even)
            store(joint, run + 3 * padded, murky)
            store(joint, run + 4 * padded, lost)
            mass = mass + clear + leaning + even + murky + lost

        total = summed(mass)
        value += rows.weight[row] * math.log(total)
        scale = rows.weight[row] / total
        for run in range(0, N_LOOKS * padded, WIDTH):
            add_to(items, own_prior + run, load(joint, run) * scale)
        for name in names[:n_names]:
            for run in range(name * padded, (name + 1) * padded, WIDTH):
                add_to(by_second, run, load(excess, run) * scale)
        for k in range(first, last):
            cell = rows.cells[k]
            for run in range(0, padded, WIDTH):
                at = cell * stride + run * N_FACTORS
                leaning = load(as_second, 2 * label[cell] * padded + run)
                even = load(as_second, (2 * label[cell] + 1) * padded + run)
                add_to(counts, at, load(joint, run) * scale)
                add_to(counts, at + WIDTH, (load(joint, run + padded) - leaning) * scale)
                add_to(counts, at + 2 * WIDTH, (load(joint, run + 2 * padded) - even) * scale)
                add_to(counts, at + 3 * WIDTH, load(joint, run + 3 * padded) * scale)
                add_to(counts, at + 4 * WIDTH, load(joint, run + 4 * padded) * scale)
                add_to(counts, at + 5 * WIDTH, leaning * scale)
                add_to(counts, at + 6 * WIDTH, even * scale)
    return value
