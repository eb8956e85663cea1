"""How a rating follows from the truth and from u, the annotator's linear function of the item's features."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, ndtr

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.draws import Draws
from bayes_annot.numerics.mixture import TINY

FAR = 1e6
"""Stands in for the infinite thresholds at the ends of the scale."""
HALVES = np.array([-0.5, 0.5])  # (class,): z − ½


class Terms(NamedTuple):
    """Each rating's expected log likelihood, with its first derivative in u and the size of its second."""

    value: FloatArray
    slope: FloatArray
    curvature: FloatArray
    by_bound: FloatArray | None = None
    """(rating, class, 2): the derivative of the log likelihood in the thresholds below and above the rating."""


class Noise(Protocol):
    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        """(..., draw, class), for u of shape (..., draw) and codes that broadcast to (...)."""

    def terms(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws, truth: FloatArray) -> Terms:
        """For one draw, with u (rating,) and the class probabilities `truth` (rating, class)."""

    def table(self, u: FloatArray, share: FloatArray, draws: Draws) -> FloatArray:
        """(draw, annotator, class, level): Σ share × P(level | class) over items.

        u is (draw, annotator, item), and `share` is (draw, item, class).
        """

    def crossed(self, u: FloatArray, share: FloatArray, weight: FloatArray, draws: Draws) -> FloatArray:
        """(draw, annotator, class, level): Σ weight × P(level) over items whose classes have these shares."""

    def skill(self, u: FloatArray) -> FloatArray:
        """How good the annotator is on the item, from 0 to 1."""


@dataclass(frozen=True)
class Bernoulli:
    """Right with probability η = logistic(u), and otherwise any other class."""

    n_classes: int

    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        is_wrong = 1 - np.eye(self.n_classes).take(level, axis=0)[..., None, :]
        return log_logistic(u)[..., None] - is_wrong * (u + np.log(self.n_classes - 1))[..., None]

    def terms(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws, truth: FloatArray) -> Terms:
        wrong, log_right = _chance_wrong(truth, level), log_logistic(u)
        right = np.exp(log_right)
        return Terms(log_right - wrong * (u + np.log(self.n_classes - 1)), 1 - right - wrong, right * (1 - right))

    def table(self, u: FloatArray, share: FloatArray, draws: Draws) -> FloatArray:
        right, same = self.skill(u) @ share, np.eye(self.n_classes)
        wrong = np.maximum(share.sum(axis=1)[:, None] - right, 0) / (self.n_classes - 1)
        return right[..., None] * same + wrong[..., None] * (1 - same)

    def crossed(self, u: FloatArray, share: FloatArray, weight: FloatArray, draws: Draws) -> FloatArray:
        if_wrong = (1 - share) / (self.n_classes - 1)
        gain = (weight[..., None] * (share - if_wrong)[:, :, None]).reshape(*share.shape[:2], -1)
        total = (self.skill(u) @ gain).reshape(*u.shape[:2], self.n_classes, self.n_classes)
        return np.maximum(total + (weight.swapaxes(1, 2) @ if_wrong)[:, None], 0)

    def skill(self, u: FloatArray) -> FloatArray:
        return expit(u)


@dataclass(frozen=True)
class Gaussian(Bernoulli):
    """The density of Normal(z, σ) at a label of 0 or 1, with σ = logistic(u) + floor.

    Tables and simulations take its two-point form, which is right with probability logistic(1 / 2σ²).
    """

    floor: float

    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        sd, is_wrong = (expit(u) + self.floor)[..., None], level[..., None, None] != np.arange(2)
        return -np.log(np.sqrt(2 * np.pi) * sd) - is_wrong / (2 * sd**2)

    def terms(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws, truth: FloatArray) -> Terms:
        part = expit(u)
        sd = part + self.floor
        surprise, rate = _chance_wrong(truth, level) / sd**2, part * (1 - part) / sd
        slope = rate * (surprise - 1)
        curvature = np.abs(rate**2 * (3 * surprise - 1) - slope * (1 - 2 * part))
        return Terms(-np.log(np.sqrt(2 * np.pi) * sd) - surprise / 2, slope, curvature)

    def skill(self, u: FloatArray) -> FloatArray:
        return expit(0.5 / (expit(u) + self.floor) ** 2)


class TwoPoint(Gaussian):
    """The Gaussian density, normalised over the two labels."""

    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        return Bernoulli(2).log_likelihood(0.5 / (expit(u) + self.floor) ** 2, annotator, level, draws)


@dataclass(frozen=True)
class Ordinal:
    """Normal((z − ½) u, 1), cut at the annotator's thresholds."""

    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        return np.log(_mass(*_edges(u, annotator, level, draws)))

    def terms(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws, truth: FloatArray) -> Terms:
        low, high = (edge[:, 0] for edge in _edges(u[:, None], annotator, level, draws))
        mass = _mass(low, high)
        # Past the floor on the mass the objective is flat, which the cap respects.
        below, above = (np.minimum(np.exp(-(e**2) / 2) / np.sqrt(2 * np.pi) / mass, 1e12) for e in (low, high))
        bend = (below - above) ** 2 + high * above - low * below
        value, curvature = (truth * np.log(mass)) @ np.ones(2), np.abs(truth * bend) @ HALVES**2
        return Terms(value, (truth * (below - above)) @ HALVES, curvature, np.stack([-below, above], axis=-1))

    def table(self, u: FloatArray, share: FloatArray, draws: Draws) -> FloatArray:
        edges = draws["thresholds"][:, :, None, :, None] - (HALVES[:, None] * u[:, :, None, :])[:, :, :, None, :]
        below = (ndtr(edges) @ share.transpose(0, 2, 1)[:, None, :, :, None])[..., 0]
        total = np.broadcast_to(share.sum(axis=1)[:, None, :, None], (*below.shape[:-1], 1))
        return np.maximum(np.diff(below, prepend=0, append=total), 0)

    def crossed(self, u: FloatArray, share: FloatArray, weight: FloatArray, draws: Draws) -> FloatArray:
        return np.stack([self.table(u, share * weight[..., [z]], draws).sum(axis=2) for z in range(2)], axis=2)

    def skill(self, u: FloatArray) -> FloatArray:
        """The local AUC of the perceived variable."""
        return ndtr(u / np.sqrt(2))


def log_logistic(u: FloatArray) -> FloatArray:
    """As `scipy.special.log_expit`, in a third of the time, because NumPy's own functions use vector instructions."""
    return np.minimum(u, 0) - np.log(1 + np.exp(-np.abs(u)))


def _chance_wrong(truth: FloatArray, level: IntArray) -> FloatArray:
    return 1 - truth.ravel().take(np.arange(0, truth.size, truth.shape[1]) + level)


def _edges(u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> tuple[FloatArray, FloatArray]:
    """(..., draw, class): the thresholds below and above each rating, less the mean of the perceived variable."""
    thresholds = draws["thresholds"].T
    end = np.full((1, *thresholds.shape[1:]), FAR)
    padded, mean = np.concatenate([-end, thresholds, end]), u[..., None] * HALVES
    return padded[level, annotator][..., None] - mean, padded[level + 1, annotator][..., None] - mean


def _mass(low: FloatArray, high: FloatArray) -> FloatArray:
    """Φ(high) − Φ(low), taken in the lower tail, where it is accurate."""
    side = np.where(low + high > 0, -1.0, 1.0)
    return np.maximum(side * (ndtr(side * high) - ndtr(side * low)), TINY)
