"""Draws of each group's share of each class, with a population of its own for every group.

A fit has one population of items, which pulls every doubtful item toward the overall share and so hides part of any
difference between groups. Here a Gibbs sampler alternates the items' latent states with each group's distribution of
them, which enters as a tilt: its ratio to the fit's own. Annotators' parameters stay as the fit drew them.

The groups are pooled. The fit's population is each group's prior, and is worth as many items as its `concentration`,
which the sampler learns too: many if the groups are alike, and few if they differ.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, softmax

from bayes_annot.analysis.groups.bias import Bias
from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.column import EMPTY
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, n_draws, one_draw
from bayes_annot.models.generative import Generative
from bayes_annot.models.latent_trait.trait import Trait
from bayes_annot.models.mixture import Mixture
from bayes_annot.numerics.mixture import TINY
from bayes_annot.results.chunks import pieces, thinned
from bayes_annot.results.rated import N_TRUTHS
from bayes_annot.results.record import Record
from bayes_annot.results.tables import design_of_new

WARM_UP = 100
SWEEPS = 2
"""For each draw that is kept."""
FIRST_CONCENTRATION = 3.0
"""The median of its prior."""
CONCENTRATIONS = (1e-3, 1e6)
"""Beyond these the groups are wholly apart or as one, and the evidence is lost in rounding."""


@dataclass(frozen=True, eq=False)
class DirichletPrevalences:
    """One draw of a model whose states are the classes. Each group has a prevalence, with a Dirichlet prior."""

    by_ratings: FloatArray  # (class, item)
    link: FloatArray  # (class, class): the identity
    beyond: FloatArray  # (class, item): ones
    expected: FloatArray  # (class, group): the number of items before any rating is seen

    n_concentrations: ClassVar = 1

    def log_evidence(self, counts: IntArray, concentration: FloatArray) -> float:
        prior, n = self._prior(concentration), counts.sum(axis=0)
        by_class = gammaln(prior + counts) - gammaln(prior)
        return by_class.sum() + (gammaln(concentration) - gammaln(concentration + n)).sum()

    def tilt(self, counts: IntArray, concentration: FloatArray, rng: np.random.Generator) -> FloatArray:
        shares = rng.standard_gamma(counts + self._prior(concentration))  # a Dirichlet draw, up to a factor a group
        return shares / (self.expected + TINY) + TINY

    def _prior(self, concentration: FloatArray) -> FloatArray:
        return concentration * self.expected / self.expected.sum(axis=0) + TINY


@dataclass(frozen=True, eq=False)
class Traits:
    """One draw of a model whose states are the nodes of a trait. Each group's is normal, with a conjugate prior.

    The trait is taken on the scale of its normal scores, so that the population's is normal whatever its shape.
    One concentration is that of the groups' means and one that of their variances. Whatever they are, the variances
    within and between groups add up to the population's, which is 1.
    """

    by_ratings: FloatArray  # (node, item)
    link: FloatArray  # (class, node): P(class | trait)
    beyond: FloatArray
    """(class, item): the weight of all else that speaks of its class, such as annotators' insight."""
    nodes: FloatArray

    n_concentrations: ClassVar = 2

    def log_evidence(self, counts: IntArray, concentration: FloatArray) -> float:
        def log_normaliser(counts: IntArray) -> float:
            _, weight, freedom, squares = self._posterior(counts, concentration)
            return (gammaln(freedom / 2) - (freedom * np.log(squares) + np.log(weight)) / 2).sum()

        return log_normaliser(counts) - log_normaliser(np.zeros_like(counts))

    def tilt(self, counts: IntArray, concentration: FloatArray, rng: np.random.Generator) -> FloatArray:
        centre, weight, freedom, squares = self._posterior(counts, concentration)
        variance = squares / rng.chisquare(freedom)
        mean, trait = rng.normal(centre, np.sqrt(variance / weight)), self.nodes[:, None]
        return softmax((trait**2 - (trait - mean) ** 2 / variance) / 2, axis=0) + TINY

    def _posterior(self, counts: IntArray, concentration: FloatArray) -> tuple[FloatArray, ...]:
        """By group: the mean's centre and weight, and the variance's degrees of freedom and sum of squares."""
        n, total, squares = np.vander(self.nodes, 3, increasing=True).T @ counts
        of_mean, of_variance = concentration
        weight, within = of_mean + n, of_mean / (of_mean + 1)
        return total / weight, weight, of_variance + 4 + n, (of_variance + 2) * within + squares - total**2 / weight


def _next_concentration(
    belief: DirichletPrevalences | Traits, counts: IntArray, concentration: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """A Metropolis step on its log.

    The prior is uniform on 1 / √(1 + concentration): the sd between groups, as a share of the most that it can be.
    """

    def log_density(value: FloatArray) -> float:
        return belief.log_evidence(counts, value) + (np.log(value) - 1.5 * np.log1p(value)).sum()

    step = rng.choice([0.1, 0.5, 2.0])  # many groups need short steps, and few need long ones
    proposed = concentration * np.exp(rng.normal(0, step, len(concentration)))
    if (proposed != proposed.clip(*CONCENTRATIONS)).any():
        return concentration
    return proposed if log_density(proposed) - log_density(concentration) > -rng.exponential() else concentration


def group_shares(fit: Record, group: IntArray, n_groups: int, bias: float) -> FloatArray:
    """(draw, group, class): the shares that would be found if the truth of the items in hand were revealed."""
    items, rng = np.flatnonzero(group != EMPTY), np.random.default_rng([fit.run.seed, 4])
    group, tilt, draws = group[items], np.ones((1, n_groups)), thinned(fit.draws, N_TRUTHS)
    gold, n_classes, doubt = fit.design.item_gold[items], len(fit.layout.classes), Bias(bias)
    known, blind = gold != UNKNOWN, fit.design.without_gold()

    def counts(state: IntArray, n_states: int, chosen: Any = slice(None)) -> IntArray:
        cells = (state * n_groups + group)[chosen]
        return np.bincount(cells, minlength=n_states * n_groups).reshape(n_states, n_groups)

    kept: list[IntArray] = []
    for belief in _beliefs(fit, draws, blind, items, group):
        if not kept:
            concentration = np.full(belief.n_concentrations, FIRST_CONCENTRATION)
        posterior = belief.by_ratings * (belief.link.T @ belief.beyond)
        posterior[:, known] = (belief.by_ratings[:, known] + TINY) * belief.link[gold[known]].T
        for _ in range(N_TRUTHS // n_draws(draws)):
            for _ in range(SWEEPS if kept else WARM_UP):
                by_item = tilt.take(group, axis=1)
                state = _drawn(posterior * by_item, rng)
                if isinstance(fit.model, Generative):  # a baseline's consensus has no population in it to replace
                    by_state = counts(state, len(posterior))
                    concentration = _next_concentration(belief, by_state, concentration, rng)
                    tilt = belief.tilt(by_state, concentration, rng)
            found = counts(_drawn(belief.link.take(state, axis=1) * belief.beyond, rng), n_classes, ~known)
            if bias:
                chances = belief.beyond * (belief.link @ (belief.by_ratings * by_item)) + TINY
                found = doubt.corrected(found, chances / chances.sum(axis=0), gold, group, rng)
            kept.append(found.T)
    return (np.array(kept) + counts(gold, n_classes, known).T) / np.bincount(group)[:, None]


def _drawn(weights: FloatArray, rng: np.random.Generator) -> IntArray:
    """A state for each item, from weights (state, item). With states first, every operation is on a long row."""
    left, state = rng.random(weights.shape[1]) * weights.sum(axis=0), np.zeros(weights.shape[1], dtype=np.intp)
    for weight in weights[:-1]:
        left -= weight
        state += left >= 0
    return state


def _beliefs(
    fit: Record, draws: Draws, blind: Design, items: IntArray, group: IntArray
) -> Iterator[DirichletPrevalences | Traits]:
    if isinstance(model := fit.model, Mixture) and isinstance(trait := model.parts(fit.layout).states, Trait):
        return _traits(model, trait, draws, replace(blind, covariates=None), items)  # the groups take their place
    return _classes(fit, draws, blind, items, group)


def _classes(
    fit: Record, draws: Draws, blind: Design, items: IntArray, group: IntArray
) -> Iterator[DirichletPrevalences]:
    none = np.empty(0, np.int32)
    blank = design_of_new(fit, replace(fit.ratings, item_codes=none, annotator_codes=none, level_codes=none, gold=None))
    rows, blank_rows, link = blind.row[items], blank.row[items], np.eye(len(fit.layout.classes))
    for piece in pieces(draws, fit.model.cost(draws, blind)):
        by_ratings, prior = (fit.model.item_probabilities(piece, design) for design in (blind, blank))
        for k in range(n_draws(piece)):
            expected = [np.bincount(group, share[blank_rows]) for share in prior[k % len(prior)].T]
            yield DirichletPrevalences(
                by_ratings[k % len(by_ratings)].T.take(rows, axis=1),
                link,
                np.ones((len(link), len(rows))),
                np.array(expected),
            )


def _traits(model: Mixture, trait: Trait, draws: Draws, blind: Design, items: IntArray) -> Iterator[Traits]:
    rows, link, normal = blind.row[items], model.parts(blind.layout).link, np.exp(trait.normal)
    for piece in pieces(draws, model.cost(draws, blind)):
        states, chances = model.item_states(piece, blind), model.item_probabilities(piece, blind)
        for k, table in enumerate(np.exp(link.log_table(piece))):
            if k < len(states):  # a point fit has one draw of the ratings' model, and many of the link
                joint = _matched(normal, np.exp(trait.log_weights(one_draw(piece, k))))
                by_ratings = joint / joint.sum(axis=0) @ states[k].T.take(rows, axis=1)
            by_score = table @ (joint / joint.sum(axis=1, keepdims=True)).T + 1e-12
            yield Traits(by_ratings, by_score, chances[k, rows].T / (by_score @ by_ratings), trait.nodes)


def _matched(first: FloatArray, second: FloatArray) -> FloatArray:
    """(node, node): the joint distribution of two variables with these weights, one of which rises with the other."""
    tops = first.cumsum(), second.cumsum()
    overlap = np.minimum.outer(*tops) - np.maximum.outer(tops[0] - first, tops[1] - second)
    return np.maximum(overlap, 0) + 1e-15 * np.eye(len(first))
