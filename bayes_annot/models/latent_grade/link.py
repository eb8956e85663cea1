"""From the trait to the true grade. The truth is one more annotator, who is sharper than the crowd and like it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_grade.trait import GradedTrait
from bayes_annot.models.parts.links import Link
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.tables import graded_edges

EDGE = 1e-3
"""Keeps the centre finite when annotators agree perfectly, or not at all, or never give some grade."""
STEEPEST = 8.0
EXACTER = 1.0
"""How much higher the truth's log odds of a hit are than the annotators'."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Cuts(Link):
    """With probability `truth_hit_rate` the truth is the grade nearest to the trait. Otherwise

        P(grade > k | trait) = Φ(slope × the trait's normal score − cuts[k])

    The coordinates are the log odds of that rate, the log slope, a shift of all the cuts, and the log of each grade's
    share. They centre on the annotators' own hit rate, discrimination and shares.
    """

    trait: GradedTrait
    share: FloatArray  # (annotator,): of all ratings
    sharpness: float

    dims: ClassVar = {"link": ("link_coordinate",), "truth_hit_rate": (), "slope": (), "cuts": ("boundary",)}
    takes_shares: ClassVar = False

    @property
    def coordinates(self) -> tuple[str, ...]:
        return "exactness", "sharpness", "shift", *(f"share_{k + 1}" for k in range(self.n_classes))

    @property
    def apparent(self) -> FloatArray:
        return self.trait.nearest.T

    def log_table(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        weights = xp.exp(self.trait.log_weights(parameters, xp))
        score = xp.normal_quantile(1e-4 + (1 - 2e-4) * (weights.cumsum(axis=-1) - weights / 2))
        judged = xp.normal_intervals(graded_edges(parameters["slope"][..., None] * score, parameters["cuts"]))
        hit = parameters["truth_hit_rate"][..., None, None]
        return xp.log(hit * xp.constant(self.trait.nearest) + (1 - hit) * judged + 1e-100).swapaxes(-1, -2)

    def terms(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """Each annotator's part of the hit rate, of the variance due to the trait and its square, and of each grade's
        share. The last takes the trait as normal."""
        weights, nodes = xp.exp(self.trait.log_weights(parameters, xp)), xp.constant(self.trait.nodes)
        mean, a = (weights @ nodes)[..., None], parameters["discrimination"]
        hit = parameters.get("hit_rate", 0 * a)
        variance = 1 + a**2 * ((weights @ nodes**2)[..., None] - mean**2)
        judged = xp.normal_intervals((parameters["thresholds"] - (a * mean)[..., None]) / xp.sqrt(variance)[..., None])
        hits = (weights @ xp.constant(self.trait.nearest))[..., None, :]
        explained = (hit + (1 - hit) * xp.sqrt(1 + EDGE - 1 / variance)) ** 2 / (1 + 2 * EDGE)
        own = xp.stack([hit, explained, explained**2], axis=-1)
        used = (judged + hit[..., None] * (hits - judged)) * explained[..., None]
        return xp.constant(self.share)[:, None] * xp.concatenate([own, used], axis=-1)

    def centre_at(self, sums: Array, xp: Backend = NUMPY) -> Array:
        hit, explained = (EDGE + (1 - 2 * EDGE) * x for x in (sums[..., 0], sums[..., 2] / (sums[..., 1] + EDGE)))
        log_slope = xp.constant(np.log(self.sharpness)) + 0.5 * xp.log(explained / (1 - explained))
        own = xp.stack([xp.log(hit / (1 - hit)) + EXACTER, log_slope, 0 * hit], axis=-1)
        return xp.concatenate(
            [own, xp.log(sums[..., 3:] / sums[..., 3:].sum(axis=-1, keepdims=True) + 5 * EDGE)], axis=-1
        )

    def at(self, point: Array, others: Parameters, xp: Backend = NUMPY) -> Parameters:
        slope = (xp.exp(-2 * point[..., 1]) + STEEPEST**-2) ** -0.5
        below = xp.softmax(point[..., 3:], axis=-1).cumsum(axis=-1)[..., :-1]
        cuts = xp.sqrt(1 + slope**2)[..., None] * (xp.normal_quantile(1e-9 + (1 - 2e-9) * below) - point[..., 2, None])
        return {"truth_hit_rate": xp.sigmoid(point[..., 0]), "slope": slope, "cuts": cuts}
