"""The link of `models.latent_trait.insight` for many items and draws, compiled. Tests hold it to the formulas there."""

import math

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled
from bayes_annot.numerics.compiled.normal import between, clipped, inverse_cdf, tail_and_density

AT_ONCE = 1024
"""So many numbers, and what they are combined with, stay in the processor's nearest cache."""


@compiled
def surprises(
    discrimination: FloatArray, edges: FloatArray, trait: FloatArray, rows: IntArray, who: IntArray, lower: IntArray
) -> FloatArray:
    """(rating,). The last three are by rating: its row of `trait`, its annotator, and the place of its lower edge."""
    found, lows, highs = np.empty(len(rows)), np.empty(AT_ONCE), np.empty(AT_ONCE)
    for first in range(0, len(rows), AT_ONCE):
        at, end = np.uint64(first), np.uint64(min(AT_ONCE, len(rows) - first))
        for i in range(end):
            perceived, place = discrimination[who[at + i]] * trait[rows[at + i]], lower[at + i]
            lows[i], highs[i] = edges[place] - perceived, edges[place + 1] - perceived
        for i in range(end):
            low_tail, low_density = tail_and_density(clipped(lows[i], -5.0, 5.0))
            high_tail, high_density = tail_and_density(clipped(highs[i], -5.0, 5.0))
            found[at + i] = (low_density - high_density) / (between(low_tail, high_tail) + 1e-12)
    return found


@compiled
def inform(
    chance: FloatArray,
    lean: FloatArray,
    surprise: tuple[FloatArray, IntArray, IntArray],
    link: tuple[FloatArray, FloatArray, FloatArray],
    scale: float,
    least: float,
) -> None:
    """Turns `chance` (row, draw), the probability of being positive by the trait alone, into that with insight.

    `surprise` is the data, indices and row starts of a sparse matrix. `link` is the face value and `insight_sd`, each
    (draw,), and the insights (annotator, draw). A chance counts as at least `least` from 0 and from 1.
    """
    (errors, who, starts), (face_value, insight_sd, insight) = surprise, link
    n, n_rows, flat = np.uint64(chance.shape[1]), max(AT_ONCE // chance.shape[1], 1), chance.reshape(-1)
    size = n_rows * chance.shape[1]
    shift, variance, known = np.empty(size), np.empty(size), np.empty(size)
    for first in range(0, len(chance), n_rows):
        last = min(first + n_rows, len(chance))
        for row in range(first, last):
            at, total, squares = np.uint64(row - first) * n, 0.0, 0.0
            for d in range(n):
                known[at + d] = 0.0
            for k in range(starts[row], starts[row + 1]):
                error, j = errors[k], np.uint64(who[k])
                total, squares = total + error, squares + error * error
                for d in range(n):
                    known[at + d] += error * insight[j, d]
            own_lean, typical = lean[row], 1 + (scale * total) ** 2
            for d in range(n):
                shift[at + d], variance[at + d] = face_value[d] * own_lean, typical + insight_sd[d] ** 2 * squares
        at, end = np.uint64(first) * n, np.uint64(last - first) * n
        for i in range(end):
            shift[i] += inverse_cdf(clipped(flat[at + i], least, 1 - least))
        for i in range(end):
            tail = tail_and_density(clipped(shift[i] * math.sqrt(variance[i]) + known[i], -8.0, 8.0))[0]
            flat[at + i] = tail + 1 if tail < 0 else tail
