"""Draws of the link's standard normal numbers given the gold, with the rating model held fixed.

The few that everyone shares come from adaptive importance sampling, with annotators' own insights integrated out by
Laplace's method. A few Gibbs steps (Albert and Chib) then mend what that method understates.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr, ndtri, ndtri_exp, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.parts.link_draws import in_pairs

PARTICLES = 1024
MOST_ROUNDS = 24
SWEEPS = 20
MOST_LEARNED = 300
"""Own insights are learned for this many annotators with the most gold. The others keep the prior's."""

type OfOffsets = Callable[[FloatArray], FloatArray]


def even_noise(n: int, size: int, rng: np.random.Generator) -> FloatArray:
    """(n, size): a shifted, shuffled lattice. Each point is standard normal, and their averages hardly vary by seed."""
    steps = rng.permutation(n)[:, None]
    others = (steps * np.sqrt([1.25, 2, 3, 7][: size - 1]) + rng.random(size - 1)) % 1
    return ndtri(np.hstack([(steps + rng.uniform(0.01, 0.99)) / n, others]))


def from_the_prior(n: int, size: int, order: IntArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Offsets (n, size) and own insights (n, annotator). Noise goes by `order`, so that ids do not change results."""
    offsets = in_pairs(even_noise((n + 1) // 2, size, rng), np.array([-1, -1, 1, -1, -1][:size]), n)
    return offsets, in_pairs(rng.standard_normal(((n + 1) // 2, len(order))), -1, n)[:, np.argsort(order)]


@dataclass(frozen=True, eq=False)
class Regression:
    """P(gold of an item) = Φ(margins + insight_sd × surprise @ own insights), where both are signed by the gold."""

    size: int
    margins: OfOffsets  # to (particle, item)
    insight_sd: OfOffsets  # to (particle,)
    surprise: sparse.csr_array  # (item, annotator)
    log_known: OfOffsets
    """To (particle,): the log likelihood of whatever else is known."""

    def draws(self, n: int, order: IntArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """As `from_the_prior`."""
        own, squares = from_the_prior(n, self.size, order, rng)[1], self.surprise.power(2)
        strength = np.ones(squares.shape[0]) @ squares
        learned = order[np.argsort(-strength[order], kind="stable")[: min(np.count_nonzero(strength), MOST_LEARNED)]]
        unlearned = squares @ ~np.isin(np.arange(len(order)), learned)
        dense = self.surprise[:, learned].toarray()
        scale, axes = np.linalg.eigh(dense.T @ dense)
        axes = (axes * np.sign(axes.sum(axis=0)))[:, scale > 1e-9]
        x, scale = dense @ axes, scale[scale > 1e-9]

        def margins(offsets: FloatArray) -> FloatArray:
            return self.margins(offsets) / np.sqrt(1 + self.insight_sd(offsets)[:, None] ** 2 * unlearned)

        offsets, along = self._sampled(margins, x, n, rng)
        base, sd = margins(offsets), self.insight_sd(offsets)[:, None]
        for _ in range(SWEEPS if len(scale) else 0):
            shift, precision = along @ x.T, scale + sd**-2
            seen = shift - ndtri_exp(log_ndtr(base + shift) - rng.standard_exponential(shift.shape))
            along = (seen @ x + rng.standard_normal(along.shape) * np.sqrt(precision)) / precision
        own[:, learned] += (along / sd - own[:, learned] @ axes) @ axes.T
        return offsets, own

    def _sampled(
        self, margins: OfOffsets, x: FloatArray, n: int, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        """Offsets (n, size), and the insights (n, axis) along the columns of x."""
        mean, root, bend, is_last = np.zeros(self.size), 1.3 * np.eye(self.size), np.full(len(x), 0.3), False
        for attempt in range(MOST_ROUNDS + 1):
            z = even_noise(PARTICLES if is_last else PARTICLES // 4, self.size, rng)
            offsets, turn = mean + z @ root.T, np.linalg.eigh((x.T * bend) @ x)[1]
            turn *= np.sign(turn.sum(axis=0))
            turned, base, precision = x @ turn, margins(offsets), self.insight_sd(offsets)[:, None] ** -2
            mode, margin = np.zeros((len(z), len(turn))), base
            for _ in range(4 if len(turn) else 1):  # Newton's method. On these axes the curvature is nearly diagonal
                hazard = np.exp(-(margin**2) / 2 - log_ndtr(margin)) / np.sqrt(2 * np.pi)
                bends = hazard * (hazard + margin)
                curvature = bends @ turned**2 + precision
                mode += (hazard @ turned - precision * mode) / curvature
                margin = base + mode @ turned.T
            penalty = (precision * mode**2 + np.log(curvature / precision)).sum(axis=1) + (offsets**2 - z**2).sum(
                axis=1
            )
            chance = softmax(log_ndtr(margin).sum(axis=1) + self.log_known(offsets) - penalty / 2)
            if is_last:
                break
            effective, mean, bend = 1 / (chance @ chance), chance @ offsets, chance @ bends
            root = np.linalg.cholesky(
                1.5 * (chance * (offsets - mean).T) @ (offsets - mean) + root @ root.T / (1 + effective)
            )
            is_last = effective > len(z) / 5 or attempt == MOST_ROUNDS - 1
        ranked = np.argsort(offsets[:, 0])
        k = rng.permutation(ranked[np.searchsorted(chance[ranked].cumsum(), (np.arange(n) + 0.5) / n)])
        return offsets[k], (mode[k] + rng.standard_normal(mode[k].shape) * curvature[k] ** -0.5) @ turn.T
