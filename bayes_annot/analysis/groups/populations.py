"""What the ratings alone say of items, when each group has a population of its own.

A fit has one population, which pulls every doubtful item toward the overall share and so hides part of any difference
between groups. Here each group tilts it:

    P(state | group) ∝ P(state) × exp(tilt[group] × the state's score),   tilt ~ Normal(0, spread)

The spread is learned, so groups lean on each other as far as the ratings show them to be alike.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.design import Design, item_log_weight
from bayes_annot.models.draws import Draws, mean_draw, n_draws, take_draws
from bayes_annot.models.generative import Generative
from bayes_annot.models.mixture import Mixture
from bayes_annot.numerics.mixture import TINY, safe_log
from bayes_annot.numerics.noise import stratified_noise
from bayes_annot.results.chunks import thinned
from bayes_annot.results.record import Record

N_DRAWS = 64
"""The fit's doubt about the groups is carried by this many of its draws."""
SPREADS = np.exp(ndtri((np.arange(60) + 0.5) / 60) * 1.5 - 0.5)
"""These are evenly spaced quantiles of the spread's prior, which is LogNormal(−0.5, 1.5)."""
LEAST_PRECISION = 0.5
"""A group whose items all look alike has no best tilt, and a normal around one would reach the other end of the scale.

This keeps its doubt near what Jeffreys's prior leaves about the log odds of a sample without failures.
"""
N_PASSES = 20
N_PASSES_A_DRAW = 2


class ByRatings(NamedTuple):
    """This is the ratings' verdict on some items, with the doubt in what it says of each group."""

    chances: FloatArray  # (item, class)
    shares: FloatArray  # (draw, group, class): the groups' mean chances, under each draw of the fit and of the tilts


@dataclass(frozen=True, eq=False)
class Tilting:
    """These are the items' states under one draw of the fit, before and after their ratings are seen."""

    prior: FloatArray  # (item or 1, state)
    posterior: FloatArray  # (item, state)
    scores: FloatArray  # (direction, state): one direction along a scale, or one for each class
    members: sparse.csr_array  # (group, item)

    @classmethod
    def of(cls, fit: Record, draw: Draws, design: Design, members: sparse.csr_array) -> Self:
        """Find the states. Those of a model that is no mixture are its classes."""
        model = fit.model
        unrated = design if design.has_item_priors or model.uses_features else design.take(slice(1))
        unrated = replace(unrated, counts=sparse.csr_array(unrated.counts.shape))
        if isinstance(model, Mixture):
            prior, posterior = (model.item_states(draw, own)[0] for own in (unrated, design))
            parts = model.parts(fit.layout)
            scores = parts.states.scores if fit.layout.truth.is_ordered else parts.link.apparent
        else:
            prior, posterior = (model.item_probabilities(draw, own)[0] for own in (unrated, design))
            scores = np.array([-0.5, 0.5]) if fit.layout.truth.is_ordered else np.eye(len(fit.layout.classes))
        return cls(prior + TINY, posterior + TINY, np.atleast_2d(scores), members)

    def states(self, tilt: FloatArray) -> FloatArray:
        """Return the posterior (item, state) under these tilts (group, direction)."""
        return self._tilted(self.posterior, tilt)

    def reading(self, tilt: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the tilts that a Newton step from these would reach without a prior, and their precisions."""
        slopes = (self._tilted(self.posterior, tilt) - self._tilted(self.prior, tilt)) @ self.scores.T
        # One group's slopes may all be small by chance, so each is taken to have one more item, of the usual size.
        precision = np.maximum(self.members @ slopes**2 + (slopes**2).mean(axis=0), LEAST_PRECISION)
        return tilt + self.members @ slopes / precision, precision

    def _tilted(self, states: FloatArray, tilt: FloatArray) -> FloatArray:
        weighted = states * (self.members.T @ softmax(tilt @ self.scores, axis=1))
        return weighted / weighted.sum(axis=1, keepdims=True)


def by_ratings(fit: Record, design: Design, group: IntArray, n_groups: int, rng: np.random.Generator) -> ByRatings:
    """Judge the rows of a design without gold, which are one for each item."""
    members = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))), (n_groups, len(group)))
    size = np.maximum(members.sum(axis=1), 1)[:, None]
    if not isinstance(fit.model, Generative):  # a baseline's consensus has no population in it to replace
        chances = fit.model.item_probabilities(mean_draw(fit.draws), design)[0]
        return ByRatings(chances, (members @ chances / size)[None])

    at_the_mean = Tilting.of(fit, mean_draw(fit.draws), design, members)
    tilt = np.zeros((n_groups, len(at_the_mean.scores)))
    for _ in range(N_PASSES):
        reading, precision = at_the_mean.reading(tilt)
        spread = _spread(reading, precision)
        tilt = _step(tilt, reading, precision, spread)

    draws = thinned(fit.draws, N_DRAWS)
    is_point = fit.run.method in ("ml", "map")
    total, shares = np.zeros((len(group), len(fit.layout.classes))), []
    for k, noise in enumerate(stratified_noise(N_DRAWS, tilt.size, rng).reshape(-1, *tilt.shape)):
        draw = take_draws(draws, np.array([k % n_draws(draws)]))
        tilting, own = at_the_mean if is_point else Tilting.of(fit, draw, design, members), tilt
        for _ in range(0 if is_point else N_PASSES_A_DRAW):
            own = _step(own, *tilting.reading(own), spread)
        chances = _chances(fit, draw, tilting.states(own + noise / np.sqrt(precision + spread**-2)), design)
        total += chances
        shares.append(members @ chances / size)
    return ByRatings(total / N_DRAWS, np.array(shares))


def _spread(reading: FloatArray, precision: FloatArray) -> float:
    """Return the root of the posterior mean of the tilts' variance, given normal readings of them."""
    variance = SPREADS[:, None] ** 2 + 1 / precision.ravel()
    posterior = softmax(-(np.log(variance) + reading.ravel() ** 2 / variance).sum(axis=1) / 2)
    return float(np.sqrt(posterior @ SPREADS**2))


def _step(tilt: FloatArray, reading: FloatArray, precision: FloatArray, spread: float) -> FloatArray:
    """Move toward the pooled reading. The tilts of several classes all move at once, so each goes half way."""
    pooled = reading * precision / (precision + spread**-2)
    return tilt + (pooled - tilt).clip(-1, 1) / min(tilt.shape[1], 2)


def _chances(fit: Record, draw: Draws, states: FloatArray, design: Design) -> FloatArray:
    """Carry the items' states over to their classes."""
    if not isinstance(fit.model, Mixture):
        return states
    chances = fit.model.parts(fit.layout).chances(draw, states[None], design)[0]
    weight = item_log_weight(draw, design.position)
    return chances if weight is None else softmax(safe_log(chances) + weight[:, 0], axis=1)
