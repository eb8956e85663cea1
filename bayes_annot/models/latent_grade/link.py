"""From the trait to the true grade. The truth is one more annotator, who is sharper than the crowd and like it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit, ndtri, softmax

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_grade.trait import GradedTrait
from bayes_annot.models.latent_trait.link import EDGE
from bayes_annot.models.parts.links import Link
from bayes_annot.models.parts.priors import LogNormal, Normal
from bayes_annot.numerics.probit import interval_probabilities


@dataclass(frozen=True, eq=False, kw_only=True)
class GradeLink(Link):
    """With probability `truth_hit_rate` the truth is the grade nearest to the trait. Otherwise

        P(grade > k | trait) = Φ(slope × the trait's normal score − cuts[k])

    These centre on the crowd's own hit rate, discrimination and use of the grades. The better an annotator is, the
    more they count in those.
    """

    trait: GradedTrait
    say: FloatArray  # (annotator,): their share of the ratings
    exactness: tuple[float, float]
    sharpness: tuple[float, float]
    shift_sd: float
    share_sd: float
    steepest: float
    weighting: float
    """An annotator counts in the use of the grades by this power of the share of their variance that θ explains."""

    dims: ClassVar = {"truth_hit_rate": (), "slope": (), "cuts": ("boundary",)}

    @property
    def priors(self) -> tuple[Normal, ...]:
        return (
            Normal("truth_exactness", *self.exactness),
            LogNormal("sharpness", np.log(self.sharpness[0]), self.sharpness[1]),
            Normal("truth_leniency", 0, self.shift_sd),
            Normal("truth_habit", 0, self.share_sd, (self.n_classes,), ("truth",)),
        )

    @property
    def apparent(self) -> FloatArray:
        return self.trait.nearest.T

    def crowd(self, parameters: Parameters) -> FloatArray:
        """The sums are of the hit rate, the share of variance due to θ, their squares, and the grades' use."""
        weights, nodes = np.exp(self.trait.log_weights(parameters)), self.trait.nodes
        mean = (weights @ nodes)[..., None]
        variance = (weights @ nodes**2)[..., None] - mean**2
        discrimination = parameters["discrimination"]
        perceived_variance = 1 + discrimination**2 * variance
        hit_rate = np.broadcast_to(parameters.get("hit_rate", 0), perceived_variance.shape)
        correlation = hit_rate + (1 - hit_rate) * np.sqrt(1 + EDGE - 1 / perceived_variance)
        explained = correlation**2 / (1 + 2 * EDGE)

        edges = (parameters["thresholds"] - (discrimination * mean)[..., None]) / np.sqrt(perceived_variance)[..., None]
        judged, hit = interval_probabilities(edges), (weights @ self.trait.nearest)[..., None, :]
        usage = judged + hit_rate[..., None] * (hit - judged)
        own = np.stack([hit_rate, hit_rate**2, explained, explained**2], axis=-1)
        return self.say[:, None] * np.concatenate([own, explained[..., None] ** self.weighting * usage], axis=-1)

    def derived(self, parameters: Parameters, sums: FloatArray) -> Parameters:
        hit_rate = EDGE + (1 - 2 * EDGE) * sums[..., 1] / (sums[..., 0] + EDGE)
        explained = EDGE + (1 - 2 * EDGE) * sums[..., 3] / (sums[..., 2] + EDGE)
        usage = sums[..., 4:] / sums[..., 4:].sum(axis=-1, keepdims=True) + 5 * EDGE

        unlimited = parameters["sharpness"] * np.sqrt(explained / (1 - explained))
        slope = (unlimited**-2 + self.steepest**-2) ** -0.5
        below = softmax(np.log(usage) + parameters["truth_habit"], axis=-1).cumsum(axis=-1)[..., :-1]
        standard_cuts = ndtri(1e-9 + (1 - 2e-9) * below) - parameters["truth_leniency"][..., None]
        return {
            "truth_hit_rate": expit(logit(hit_rate) + parameters["truth_exactness"]),
            "slope": slope,
            "cuts": np.hypot(1, slope)[..., None] * standard_cuts,
        }

    def log_table(self, parameters: Parameters) -> FloatArray:
        weights = np.exp(self.trait.log_weights(parameters))
        normal_score = ndtri(1e-4 + (1 - 2e-4) * (weights.cumsum(axis=-1) - weights / 2))
        perceived = parameters["slope"][..., None] * normal_score
        judged = interval_probabilities(parameters["cuts"][..., None, :] - perceived[..., None])
        hit_rate = parameters["truth_hit_rate"][..., None, None]
        return np.log(hit_rate * self.trait.nearest + (1 - hit_rate) * judged + 1e-100).swapaxes(-1, -2)

    def shifted(self, parameters: Parameters, shift: FloatArray) -> Parameters:
        return parameters | {"cuts": parameters["cuts"] - (shift * np.hypot(1, parameters["slope"]))[..., None]}
