"""The centre of the posterior, and the spreads of its effects.

A study has an effect for nearly every few comparisons, and the plain peak of so many is biased: it credits them with
less variance than they have. So this is the peak of the log posterior's mean over a normal distribution about it, as in
variational inference. A few fixed draws stand for that mean, and each spread is set to what they show.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.inference.pairs.normal import Normal
from bayes_annot.models.preference.likelihood import PairLikelihood
from bayes_annot.numerics.noise import unit_noise
from bayes_annot.progress import progress_bar
from bayes_annot.results.chunks import slices

FEWEST_DRAWS, MOST_DRAWS = 6, 32
NUMBERS_AT_ONCE = 100_000
"""A small study gets as many pairs of draws as make this many numbers, and a large one is taken a draw at a time."""
PLAIN_STEPS = 3
"""So many steps come first, with the spreads at their priors' medians."""
MOMENTUM = 0.5
FASTEST_PACE = 2
ERROR_OF_INFORMATION = 0.1
"""The approximate information about an effect is taken to be right to within this share."""
TOLERANCE = 0.01
"""The search stops when neither the effects, in standard deviations, nor the log spreads move by more than this."""
USUAL_STEPS = 30
"""The time that is left is told from this."""


@dataclass(frozen=True, eq=False)
class Peak:
    """This is where the search ended."""

    theta: FloatArray
    spreads: dict[str, float]
    normal: Normal
    n_iter: int
    converged: bool


def climb(likelihood: PairLikelihood, max_iter: int, *, with_prior: bool, progress: bool) -> Peak:
    """Alternate a Newton step in the effects with a step in the spreads. Without a prior it is the plain peak."""
    effects, n_rows = likelihood.effects.values(), len(likelihood.count)
    spreads = np.array([effect.spread[0] for effect in effects], float)
    pace, last_change = np.ones(len(effects)), np.zeros(len(effects))
    theta, last_step, doubts = np.zeros(likelihood.size), np.zeros(likelihood.size), np.zeros((likelihood.size, 1))
    n_pairs = int(np.clip(NUMBERS_AT_ONCE // n_rows, FEWEST_DRAWS, MOST_DRAWS))
    noise = unit_noise(2 * n_pairs, likelihood.n_root_rows + 2 * len(theta), np.random.default_rng(0))[::2].T.copy()

    n_iter, converged, information = 0, False, np.zeros((3, n_rows))
    with progress_bar("Newton steps", USUAL_STEPS, show=progress, is_a_guess=True) as advance:
        while n_iter < max_iter and not converged:
            is_under_way = with_prior and n_iter >= PLAIN_STEPS
            sd = spreads.repeat([effect.size for effect in effects])
            gradient, latest = _mean_derivatives(likelihood, theta, doubts)
            gradient -= theta / sd**2
            # The draws and the information follow from each other, and would swing if each were taken in full.
            information = (information + latest) / 2 if is_under_way else latest
            normal = Normal.at(likelihood, theta, information, sd, doubts[:, :n_pairs])
            newton = normal.newton_step(gradient, _damping(likelihood, doubts, information))
            step, distance = _shortened(likelihood, theta, doubts, sd, newton), np.sqrt(abs(newton @ gradient))
            theta = theta + step
            converged = bool(distance < 1e-6) and not with_prior
            if with_prior:
                draws, freedom = normal.draws_from(noise)
                doubts = np.hstack([draws, -draws])
            if is_under_way:
                change = np.log(_next_spreads(likelihood, theta, freedom) / spreads)
                converged = bool(max(*np.abs(change), distance / np.sqrt(max(freedom.sum(), 1))) < TOLERANCE)
                if not converged:  # effects and their spreads can creep along together, which momentum cuts short
                    pace = _next_pace(pace, change * last_change)
                    spreads, last_change = spreads * np.exp(pace * change), change
                    push = MOMENTUM * last_step * max(_cosine(step / sd, last_step / sd), 0)
                    theta, last_step = theta + push, step + push
            advance(n_iter := n_iter + 1)
    return Peak(theta, dict(zip(likelihood.effects, spreads.tolist(), strict=True)), normal, n_iter, converged)


def _next_pace(pace: FloatArray, agreement: FloatArray) -> FloatArray:
    """A spread that keeps its direction takes longer steps, and one that swings to and fro takes shorter ones."""
    return np.minimum(pace * np.select([agreement > 0, agreement < 0], [1.3, 0.5], 1), FASTEST_PACE)


def _cosine(first: FloatArray, second: FloatArray) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))


def _around(likelihood: PairLikelihood, theta: FloatArray, doubts: FloatArray) -> Iterator[FloatArray]:
    for part in slices(doubts.shape[1], NUMBERS_AT_ONCE // len(likelihood.count)):
        yield theta[:, None] + doubts[:, part]


def _mean_derivatives(
    likelihood: PairLikelihood, theta: FloatArray, doubts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    gradient, information = np.zeros(len(theta)), np.zeros((3, len(likelihood.count)))
    for some in _around(likelihood, theta, doubts):
        own_gradient, own_information = likelihood.derivatives(some)
        gradient += own_gradient
        information += own_information
    return gradient / doubts.shape[1], information / doubts.shape[1]


def _damping(
    likelihood: PairLikelihood, doubts: FloatArray, information: FloatArray
) -> Callable[[FloatArray], FloatArray]:
    """Return the product with the curvature that the Fisher information at the centre leaves out.

    A lead is a discrimination times a gap, so the doubt about each stiffens the other. A discrimination meets as much
    twice more where it trades off against the gaps that only its annotator saw.
    """
    discrimination, gap, some = likelihood.discrimination, likelihood.gap, doubts[:, : (doubts.shape[1] + 1) // 2]
    of_gap, of_discrimination = (information[0] * ((one @ some) ** 2).mean(axis=1) for one in (gap, discrimination))
    in_discrimination = 3 * discrimination.T @ of_gap
    return lambda step: in_discrimination * step + gap.T @ (of_discrimination * (gap @ step))


def _shortened(
    likelihood: PairLikelihood, theta: FloatArray, doubts: FloatArray, sd: FloatArray, step: FloatArray
) -> FloatArray:
    """Halve a long step until it climbs."""

    def height(centre: FloatArray) -> float:
        mean = sum(map(likelihood.total, _around(likelihood, centre, doubts))) / doubts.shape[1]
        return mean - ((centre / sd) ** 2).sum() / 2

    if np.abs(step).max() > 0.3:
        start = height(theta)
        while np.abs(step).max() > 0.1 and not height(theta + step) > start:
            step = step / 2
    return step


def _next_spreads(likelihood: PairLikelihood, theta: FloatArray, freedom: FloatArray) -> FloatArray:
    pools = zip(likelihood.places.values(), likelihood.effects.values(), strict=True)
    return np.array([_next_spread(theta[own], freedom[own], *effect.spread) for own, effect in pools])


def _next_spread(means: FloatArray, freedom: FloatArray, median: float, log_sd: float) -> float:
    """Return the likeliest spread, if the means were as many independent draws as they have degrees of freedom.

    Those are approximate, and their error does not average out. Over thousands of effects that the data hardly show, it
    would outweigh the prior. So the data's weight is the share of their evidence's variance that is due to chance.
    """
    if not log_sd:
        return median
    n_free = max(freedom.sum(), 0)
    by_chance = 2 / len(means)  # the relative variance of a sum of so many squares
    by_error = (ERROR_OF_INFORMATION * (1 - n_free / len(means))) ** 2
    weight = by_chance / (by_chance + by_error)
    logs = np.log(median) + log_sd * np.linspace(-8, 8, 801)
    slope = weight * ((means**2).sum() * np.exp(-2 * logs) - n_free) - (logs - np.log(median)) / log_sd**2
    return float(np.exp(np.interp(0, -slope, logs)))
