"""From the trait to the truth: P(z = 1 | θ) = Φ(slope (θ − cut)), with its odds moved by annotators' insight."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr, ndtr, ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_trait.response import perceived_sd
from bayes_annot.models.latent_trait.trait import Trait
from bayes_annot.models.parts.links import Evidence, Link
from bayes_annot.models.parts.priors import LogNormal, Normal
from bayes_annot.numerics.odds import mean_with_odds_times, with_odds_times

EDGE = 1e-3
"""This keeps the prior's centre finite when annotators agree perfectly, or not at all, or use half of the scale."""
CUTS = np.linspace(-6, 6, 241)
"""The cut that gives a stated prevalence is interpolated among these, in sds of the truth's own variable."""
SIDE = np.array([[-1.0], [1.0]])  # (class, 1): 2z − 1
LARGEST_LOG_FACTOR = 30.0
"""Insight moves the log odds by at most this, which keeps the arithmetic finite."""
MANY_STATES = 40_000
"""From so many rows times nodes, compiled code repays the time that it takes to load."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Probit(Link):
    """The cut is centred where the annotators' own thresholds lie, unless a prevalence is stated.

    The slope is a multiple of their discrimination, since annotators who agree closely are more likely to be tracking
    the truth. Each counts there by how well they see the trait, so that guessers do not blunt the link.
    """

    trait: Trait
    say: FloatArray  # (annotator,): their share of the ratings
    votes: FloatArray  # (level,): how far each counts as a positive rating
    stated: float | None
    prevalence_sd: float
    sharpness: tuple[float, float]
    steepest: float
    nearer: float
    voted: float
    """This is the share of all ratings that are positive."""
    known: tuple[int, ...] = ()
    """These annotators have no insight, as their accuracy is known."""

    dims: ClassVar = {"cut": (), "slope": (), "insight_shift": ("annotator",)}

    @property
    def priors(self) -> tuple[Normal, ...]:
        sharpness = LogNormal("sharpness", np.log(self.sharpness[0]), self.sharpness[1])
        return Normal("prevalence_shift", 0, self.prevalence_sd), sharpness

    @property
    def apparent(self) -> FloatArray:
        return apparent_classes(self.trait.nodes, self.voted)

    def crowd(self, parameters: Parameters) -> FloatArray:
        """The sums are of the share of positive ratings, the share of variance due to θ, and the latter's square."""
        sd = perceived_sd(parameters)
        positive = self.votes[0] + ndtr(-parameters["thresholds"] / sd[..., None]) @ np.diff(self.votes)
        explained = (parameters["discrimination"] / sd) ** 2
        return self.say[:, None] * np.stack([positive, explained, explained**2], axis=-1)

    def derived(self, parameters: Parameters, sums: FloatArray) -> Parameters:
        positive = EDGE + (1 - 2 * EDGE) * sums[..., 0]
        explained = EDGE + (1 - 2 * EDGE) * sums[..., 2] / (sums[..., 1] + EDGE)
        crowd_discrimination = np.sqrt(explained / (1 - explained))
        sd = self.trait.components(parameters).sd
        unlimited = parameters["sharpness"] * crowd_discrimination / sd
        slope = (unlimited**-2 + self.steepest**-2) ** -0.5
        if self.stated is None:
            probit = ndtri(positive) + parameters["prevalence_shift"]
            return {"cut": -probit * np.hypot(1, 1 / slope) * sd**self.nearer, "slope": slope}
        probit = ndtri(self.stated) + parameters["prevalence_shift"]
        return {"cut": self._cut_for(probit, slope, parameters), "slope": slope}

    def distance(self, parameters: Parameters) -> FloatArray:
        """Return Φ⁻¹ of the probability (..., node) of being positive, by the trait alone."""
        return parameters["slope"][..., None] * (self.trait.nodes - parameters["cut"][..., None])

    def log_table(self, parameters: Parameters) -> FloatArray:
        return log_ndtr(SIDE * self.distance(parameters)[..., None, :])

    def shifted(self, parameters: Parameters, shift: FloatArray) -> Parameters:
        return parameters | {"cut": parameters["cut"] - shift * np.hypot(1, 1 / parameters["slope"])}

    def departures(self, design: Design) -> sparse.csr_array:
        """Return the departures (row, annotator) that insight weighs."""
        if not self.known:
            return design.departures
        return design.departures @ sparse.diags_array(1.0 - np.isin(np.arange(len(self.say)), self.known))

    def chances(self, parameters: Parameters, states: FloatArray, design: Design) -> FloatArray:
        if not self.insight:
            return super().chances(parameters, states, design)
        by_node, factor = ndtr(self.distance(parameters)).T, self._odds_factor(parameters, design)
        n_draws = max(len(states), by_node.shape[1], factor.shape[1])
        by_node, factor = (np.broadcast_to(part, (len(part), n_draws)) for part in (by_node, factor))
        if len(states) == 1:
            positive = mean_with_odds_times(states[0], by_node, factor, compiled=states.size >= MANY_STATES)
        else:
            each = zip(states, by_node.T, factor.T, strict=True)
            positive = np.stack([np.vecdot(own, with_odds_times(p, odds[:, None])) for own, p, odds in each], axis=1)
        chances = np.empty((2, *positive.shape))  # the draws of one item lie together, as they are sorted next
        np.minimum(positive, 1, out=chances[1])
        np.subtract(1, chances[1], out=chances[0])
        return chances.T

    def positive(self, parameters: Parameters, design: Design) -> FloatArray:
        """Return P(positive | node, ratings) as (row, node), at one set of parameters."""
        return with_odds_times(ndtr(self.distance(parameters)), self._odds_factor(parameters, design)[:, None])

    def by_insight(self, parameters: Parameters, states: FloatArray, design: Design) -> sparse.csr_array:
        positive = self.positive(parameters, design)
        return sparse.diags_array(np.vecdot(states, positive * (1 - positive))) @ self.departures(design)

    def evidence(self, parameters: Parameters, rows: Design, by_class: FloatArray) -> Evidence:
        if not self.insight:
            return super().evidence(parameters, rows, by_class)
        by_node = self.table(parameters)
        raised = by_node[1] * self._odds_factor(parameters, rows)[:, None]
        positive, negative = raised / (raised + by_node[0]), by_node[0] / (raised + by_node[0])
        likelihood = by_class[:, :1] * negative + by_class[:, 1:] * positive

        def gradients(by_state: FloatArray) -> Parameters:
            by_log_odds = by_state * (by_class[:, 1:] - by_class[:, :1]) * positive * negative
            by_row, departures = by_log_odds.sum(axis=1), self.departures(rows)

            # The chance that the ratings alone gave the gold turns the square of the score into Fisher's information.
            of_gold = np.vecdot(by_state, likelihood) / by_state.sum(axis=1)
            information = by_row**2 / rows.weight * of_gold / (1 - of_gold + 1e-9)
            return {
                "link": SIDE * by_log_odds.sum(axis=0),
                "insight": by_row @ departures,
                "insight_information": departures.T @ (departures * information[:, None]),
            }

        return Evidence(likelihood, gradients)

    def _odds_factor(self, parameters: Parameters, design: Design) -> FloatArray:
        """Return the factor (row, ...) that insight puts on each row's odds."""
        log_factor = self.departures(design) @ parameters["insight"].T
        return np.exp(log_factor.clip(-LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR, out=log_factor), out=log_factor)

    def _cut_for(self, probit: FloatArray, slope: FloatArray, parameters: Parameters) -> FloatArray:
        """Return the cut at which Φ⁻¹(prevalence) is `probit`. That is nearly straight, so it is inverted in pieces."""
        centre, sd, upper_share = (value[..., None] for value in self.trait.components(parameters))
        total_sd, sd = np.hypot(1, 1 / slope), np.hypot(sd, 1 / slope[..., None])
        cuts = total_sd[..., None] * CUTS
        prevalence = upper_share * ndtr((centre - cuts) / sd) + (1 - upper_share) * ndtr((-centre - cuts) / sd)
        probits = ndtri(np.clip(prevalence, 1e-10, 1 - 1e-10))
        passed = (probits[..., :-1] - probit[..., None]) / (probits[..., :-1] - probits[..., 1:] + 1e-12)
        return total_sd * (CUTS[0] + np.clip(passed, 0, 1) @ np.diff(CUTS))


def apparent_classes(nodes: FloatArray, voted: float) -> FloatArray:
    """Return `Link.apparent`. Items come to look positive about where the votes do, but not far from the middle."""
    return ndtr(2 * SIDE * (nodes + np.clip(ndtri(voted), -0.7, 0.7)))
