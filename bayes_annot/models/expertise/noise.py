"""How a rating follows from the truth and from u, the annotator's linear function of the item's features."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, ndtr

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.draws import Draws
from bayes_annot.numerics.mixture import TINY

FAR = 1e6
"""This stands in for the infinite thresholds at the ends of the scale."""
HALVES = np.array([-0.5, 0.5])
"""These are the values of z − ½ in the two classes."""


class RatingDerivatives(NamedTuple):
    """These are each rating's expected log likelihood, its derivative in u, and the size of its second."""

    value: FloatArray
    slope: FloatArray
    curvature: FloatArray
    by_bound: FloatArray | None = None
    """This is the log likelihood's derivative in the thresholds below and above, as (rating, class, 2)."""


class Noise(Protocol):
    """A noise model gives the distribution of a rating from the item's class and the linear predictor u."""

    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        """Return log P(level | class), as (..., draw, class), for u (..., draw) and codes of shape (...)."""

    def derivatives(
        self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws, truth: FloatArray
    ) -> RatingDerivatives:
        """Differentiate in u (rating,) at one draw, given the class probabilities `truth` (rating, class)."""

    def table(self, u: FloatArray, share: FloatArray, draws: Draws) -> FloatArray:
        """Sum share × P(level | class) over items, to give (draw, annotator, class, level).

        u is (draw, annotator, item), and `share` is (draw, item, class).
        """

    def crossed(self, u: FloatArray, share: FloatArray, weight: FloatArray, draws: Draws) -> FloatArray:
        """Sum weight × P(level) over items, to give (draw, annotator, class, level).

        An item's P(level) mixes the classes by `share`. That and `weight` are (draw, item, class).
        """

    def skill(self, u: FloatArray) -> FloatArray:
        """Return how good the annotator is on the item, from 0 to 1."""


@dataclass(frozen=True)
class Bernoulli:
    """The rating is right with probability η = logistic(u), and is otherwise any other class."""

    n_classes: int

    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        """Return log η for the class that the rating names, and log((1 − η) / (classes − 1)) for the others."""
        is_wrong = 1 - np.eye(self.n_classes).take(level, axis=0)[..., None, :]
        log_odds = u + np.log(self.n_classes - 1)  # of the right class against one wrong one
        return log_logistic(u)[..., None] - is_wrong * log_odds[..., None]

    def derivatives(
        self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws, truth: FloatArray
    ) -> RatingDerivatives:
        """Return the derivatives of a logistic regression on the chance that the rating is right."""
        wrong = _chance_wrong(truth, level)
        log_right = log_logistic(u)
        right = np.exp(log_right)
        log_odds = u + np.log(self.n_classes - 1)
        return RatingDerivatives(
            value=log_right - wrong * log_odds, slope=1 - right - wrong, curvature=right * (1 - right)
        )

    def table(self, u: FloatArray, share: FloatArray, draws: Draws) -> FloatArray:
        """Put the expected right ratings on the diagonal, and spread the rest of each class evenly."""
        right = self.skill(u) @ share  # (draw, annotator, class)
        wrong = np.maximum(share.sum(axis=1)[:, None] - right, 0) / (self.n_classes - 1)
        diagonal = np.eye(self.n_classes)
        return right[..., None] * diagonal + wrong[..., None] * (1 - diagonal)

    def crossed(self, u: FloatArray, share: FloatArray, weight: FloatArray, draws: Draws) -> FloatArray:
        """Sum weight × P(level) over items, where P(level) = if_wrong + η (share − if_wrong)."""
        if_wrong = (1 - share) / (self.n_classes - 1)  # (draw, item, level)
        gain = weight[..., None] * (share - if_wrong)[:, :, None]  # (draw, item, class, level)
        from_skill = self.skill(u) @ gain.reshape(*share.shape[:2], -1)
        from_skill = from_skill.reshape(*u.shape[:2], self.n_classes, self.n_classes)
        without_skill = weight.swapaxes(1, 2) @ if_wrong  # (draw, class, level)
        return np.maximum(from_skill + without_skill[:, None], 0)

    def skill(self, u: FloatArray) -> FloatArray:
        """Return η, the probability of a right rating."""
        return expit(u)


@dataclass(frozen=True)
class Gaussian(Bernoulli):
    """A label of 0 or 1 has the density of Normal(z, σ), with σ = logistic(u) + floor.

    Tables and simulations take its two-point form, which is right with probability logistic(1 / 2σ²).
    """

    floor: float

    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        """Return the normal log density, in which the squared error is 1 for a wrong label and 0 for a right one."""
        sd = (expit(u) + self.floor)[..., None]
        is_wrong = level[..., None, None] != np.arange(2)
        return -np.log(np.sqrt(2 * np.pi) * sd) - is_wrong / (2 * sd**2)

    def derivatives(
        self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws, truth: FloatArray
    ) -> RatingDerivatives:
        """Differentiate the expected log density through log σ."""
        logistic = expit(u)
        sd = logistic + self.floor
        squared_error = _chance_wrong(truth, level) / sd**2  # expected, in units of σ
        log_sd_slope = logistic * (1 - logistic) / sd
        value = -np.log(np.sqrt(2 * np.pi) * sd) - squared_error / 2
        slope = log_sd_slope * (squared_error - 1)
        curvature = np.abs(log_sd_slope**2 * (3 * squared_error - 1) - slope * (1 - 2 * logistic))
        return RatingDerivatives(value, slope, curvature)

    def skill(self, u: FloatArray) -> FloatArray:
        """Return the probability of a right rating in the two-point form."""
        return expit(0.5 / (expit(u) + self.floor) ** 2)


class TwoPoint(Gaussian):
    """This is the Gaussian density, normalised over the two labels."""

    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        """Return the log likelihood of Bernoulli noise whose log odds are 1 / 2σ²."""
        sd = expit(u) + self.floor
        return Bernoulli(2).log_likelihood(0.5 / sd**2, annotator, level, draws)


@dataclass(frozen=True)
class Ordinal:
    """The annotator perceives Normal((z − ½) u, 1), and cuts it at their thresholds."""

    def log_likelihood(self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> FloatArray:
        """Return the log of the normal probability between the rating's two thresholds."""
        low, high = _edges(u, annotator, level, draws)
        return np.log(_mass(low, high))

    def derivatives(
        self, u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws, truth: FloatArray
    ) -> RatingDerivatives:
        """Return the derivatives of an ordered probit, in u and in the thresholds."""
        low, high = _edges(u[:, None], annotator, level, draws)
        low = low[:, 0]  # (rating, class)
        high = high[:, 0]
        mass = _mass(low, high)
        below = _density_over_mass(low, mass)
        above = _density_over_mass(high, mass)
        # These two are in the mean of the perceived variable, which is u × HALVES.
        score = below - above
        information = score**2 + high * above - low * below
        return RatingDerivatives(
            value=(truth * np.log(mass)) @ np.ones(2),
            slope=(truth * score) @ HALVES,
            curvature=np.abs(truth * information) @ HALVES**2,
            by_bound=np.stack([-below, above], axis=-1),
        )

    def table(self, u: FloatArray, share: FloatArray, draws: Draws) -> FloatArray:
        """Sum the cumulative probabilities over items, and take their differences."""
        mean = HALVES[:, None] * u[:, :, None, :]  # (draw, annotator, class, item)
        edges = draws["thresholds"][:, :, None, :, None] - mean[:, :, :, None, :]
        item_weight = share.transpose(0, 2, 1)[:, None, :, :, None]
        cumulative = (ndtr(edges) @ item_weight)[..., 0]  # (draw, annotator, class, boundary)
        total = np.broadcast_to(share.sum(axis=1)[:, None, :, None], (*cumulative.shape[:-1], 1))
        return np.maximum(np.diff(cumulative, prepend=0, append=total), 0)

    def crossed(self, u: FloatArray, share: FloatArray, weight: FloatArray, draws: Draws) -> FloatArray:
        """Weigh the items for each class in turn, and sum `table` over the class that annotators see."""
        by_class = [self.table(u, share * weight[..., [z]], draws).sum(axis=2) for z in range(2)]
        return np.stack(by_class, axis=2)

    def skill(self, u: FloatArray) -> FloatArray:
        """Return the local AUC of the perceived variable."""
        return ndtr(u / np.sqrt(2))


def log_logistic(u: FloatArray) -> FloatArray:
    """Compute `scipy.special.log_expit` in a third of its time, as NumPy's functions use vector instructions."""
    return np.minimum(u, 0) - np.log(1 + np.exp(-np.abs(u)))


def _chance_wrong(truth: FloatArray, level: IntArray) -> FloatArray:
    """Return the chance that each rating differs from the truth, whose probabilities are (rating, class)."""
    row_starts = np.arange(0, truth.size, truth.shape[1])
    return 1 - truth.ravel().take(row_starts + level)


def _edges(u: FloatArray, annotator: IntArray, level: IntArray, draws: Draws) -> tuple[FloatArray, FloatArray]:
    """Return the thresholds below and above each rating, less the perceived variable's mean, as (..., draw, class)."""
    thresholds = draws["thresholds"].T  # (boundary, annotator, draw)
    end = np.full((1, *thresholds.shape[1:]), FAR)
    padded = np.concatenate([-end, thresholds, end])
    mean = u[..., None] * HALVES
    low = padded[level, annotator][..., None] - mean
    high = padded[level + 1, annotator][..., None] - mean
    return low, high


def _density_over_mass(edge: FloatArray, mass: FloatArray) -> FloatArray:
    """Return φ(edge) / mass, with a cap, because the objective is flat past the floor on the mass."""
    density = np.exp(-(edge**2) / 2) / np.sqrt(2 * np.pi)
    return np.minimum(density / mass, 1e12)


def _mass(low: FloatArray, high: FloatArray) -> FloatArray:
    """Return Φ(high) − Φ(low), taken in the lower tail, where it is accurate."""
    side = np.where(low + high > 0, -1.0, 1.0)
    return np.maximum(side * (ndtr(side * high) - ndtr(side * low)), TINY)
