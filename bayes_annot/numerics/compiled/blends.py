"""The likelihood of items that can look alike, and its slopes, in one compiled sweep over the ratings."""

import math

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled

MOST_RATINGS = 30
"""Of one item. The sweep multiplies probabilities, and longer products could leave the range of a float."""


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
    n = guesses.shape[1]
    table, gain = _tables(confusion, guesses, sway, annotator, label)
    by_table, by_gain = np.zeros(table.shape), np.zeros(gain.shape)
    by_prior, by_second = np.zeros(log_prior.shape), np.zeros(second.shape)
    chance, by_chance = second.reshape(-1, n, 2 * n), by_second.reshape(-1, n, 2 * n)
    top, prior = np.full(len(log_prior), -np.inf), np.empty(log_prior.shape)
    for g in range(len(prior)):
        for s in range(5 * n):
            top[g] = max(top[g], log_prior[g, s])
        for s in range(5 * n):
            prior[g, s] = math.exp(log_prior[g, s] - top[g])

    joint, plain, gained = np.empty(5 * n), np.empty(2 * n), np.empty((n, 2 * n))
    names, last_named, value = np.empty(n, np.uint32), np.full(n, -1), 0.0
    for row in range(len(weight)):
        g, n_names = group[row], 0
        for s in range(5 * n):
            joint[s] = prior[g, s]
        for k in range(starts[row], starts[row + 1]):
            cell = cells[k]
            name = label[cell]
            if last_named[name] != row:
                last_named[name], names[n_names] = row, name
                n_names += 1
                for s in range(2 * n):
                    gained[name, s] = 1.0
            for s in range(5 * n):
                joint[s] *= table[cell, s]
            for s in range(2 * n):
                gained[name, s] *= gain[cell, s]
        blended = joint[n : 3 * n]
        for s in range(2 * n):
            plain[s] = blended[s]
        for name in names[:n_names]:
            for s in range(2 * n):
                blended[s] += plain[s] * chance[g, name, s] * (gained[name, s] - 1)
        total = joint.sum()
        value += weight[row] * (top[g] + math.log(total))
        scale = weight[row] / total
        for s in range(5 * n):
            joint[s] *= scale
            by_prior[g, s] += joint[s]
        for name in names[:n_names]:
            for s in range(2 * n):
                by_chance[g, name, s] += scale * plain[s] * (gained[name, s] - 1)
                gained[name, s] *= scale * plain[s] * chance[g, name, s]
        for k in range(starts[row], starts[row + 1]):
            cell = cells[k]
            for s in range(5 * n):
                by_table[cell, s] += joint[s]
            for s in range(2 * n):
                by_gain[cell, s] += gained[label[cell], s]
    by_confusion, by_guesses, by_sway = _slopes(by_table, by_gain, table, confusion, guesses, sway, annotator, label)
    return np.asarray(value), by_prior, by_second, by_confusion, by_guesses, by_sway


@compiled
def _tables(
    confusion: FloatArray, guesses: FloatArray, sway: FloatArray, annotator: IntArray, label: IntArray
) -> tuple[FloatArray, FloatArray]:
    """By cell: its probability in each state if it is not the second class, and the factor in a blend if it is."""
    n = guesses.shape[1]
    table, gain = np.empty((len(label), 5 * n)), np.empty((len(label), 2 * n))
    for cell in range(len(label)):
        j, k = annotator[cell], label[cell]
        for c in range(n):
            table[cell, c] = confusion[j, c, k] + 1e-100
        for look in range(4):
            swayed = sway[j, look]
            guess = swayed * guesses[j, k] if look >= 2 else 0.0
            for c in range(n):
                table[cell, (look + 1) * n + c] = (1 - swayed) * table[cell, c] + guess
        for look in range(2):
            for c in range(n):
                gain[cell, look * n + c] = 1 + sway[j, look] / table[cell, (look + 1) * n + c]
            gain[cell, look * n + k] = 1.0
    return table, gain


@compiled
def _slopes(
    by_table: FloatArray,
    by_gain: FloatArray,
    table: FloatArray,
    confusion: FloatArray,
    guesses: FloatArray,
    sway: FloatArray,
    annotator: IntArray,
    label: IntArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """From the expected counts of each cell by state, and of those among them whose label is the second class."""
    n = guesses.shape[1]
    by_confusion, by_guesses, by_sway = np.zeros(confusion.shape), np.zeros(guesses.shape), np.zeros(sway.shape)
    for cell in range(len(label)):
        j, k = annotator[cell], label[cell]
        for c in range(n):
            by_clear = by_table[cell, c] / table[cell, c]
            for look in range(4):
                s, swayed = (look + 1) * n + c, sway[j, look]
                if look >= 2:
                    by_kept = by_table[cell, s] / table[cell, s]
                    by_guesses[j, k] += by_kept * swayed
                    by_sway[j, look] += by_kept * guesses[j, k]
                else:
                    as_second = by_gain[cell, s - n] if c != k else 0.0
                    by_either = as_second / (table[cell, s] + swayed)
                    by_kept = (by_table[cell, s] - as_second) / table[cell, s] + by_either
                    by_sway[j, look] += by_either
                by_clear += by_kept * (1 - swayed)
                by_sway[j, look] -= by_kept * table[cell, c]
            by_confusion[j, c, k] = by_clear
    return by_confusion, by_guesses, by_sway
