"""The latent-trait model: options, likelihood and simulation."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, ndtri

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.models.base import Draws, Expectations, Parameters, Terms, as_draws, n_draws, one_draw, take_draws
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.kernel import draw_categories, expected_counts, normalise, safe_log
from bayes_annot.models.latent_trait import bivariate
from bayes_annot.models.latent_trait.insight import informed, learned, surprises, widening
from bayes_annot.models.latent_trait.link import Link, log_link, standard
from bayes_annot.models.latent_trait.options import checked_groups, group_members, positive_votes
from bayes_annot.models.latent_trait.response import Graded, Grid
from bayes_annot.models.latent_trait.solver import TraitSolver
from bayes_annot.models.pooled import MARK_DIMS, undefined_where, where_draws
from bayes_annot.models.priors import HIERARCHY_DIMS, Hierarchy, Pooled, check_numbers
from bayes_annot.models.probit import Thresholds, interval_probabilities
from bayes_annot.models.simulation import Simulates
from bayes_annot.numerics.roc import polyline

LINK = ("link", "cut", "slope", "insight")
LINK_DRAWS = 256
"""Draws of the link in a point fit."""


@dataclass(frozen=True)
class LatentTrait(Simulates):
    """Each item has a continuous trait that all annotators perceive, so their errors go together.

        θ ~ Normal(0, 1)
        P(rating > k | θ) = Φ(discrimination θ + loading u − thresholds[k])
        P(z = 1 | θ) = Φ(slope (θ − cut))

    `groups` lists sets of annotators who share mistakes, or maps each such annotator to a group's name. Each group has
    its own u ~ Normal(0, 1) on each item. Other annotators have no u.

    Ratings say nothing of the cut and the slope, which come from gold and from a prior:

    - The prevalence is about the share of ratings in the upper half of the scale, or at `deciding_level` and above,
      or is about the stated `prevalence`. `prevalence_sd` is the doubt in that, on the probit scale.
    - The slope is some multiple of a typical annotator's discrimination. `sharpness` is the median and the log sd of
      that multiple.

    `insight` is the prior sd of how much an annotator's own error says about the truth. Gold teaches it, and then
    moves the consensus; it also widens the intervals of scope="rated". With 0, the truth depends on θ alone.

    θ is integrated on `nodes` points, by default more of them the more ratings an item has.
    """

    groups: Any = ()
    prevalence: float | None = None
    deciding_level: Label | None = None
    prevalence_sd: float | None = None
    sharpness: tuple[float, float] = (2.0, 0.9)
    insight: float = 0.15
    discrimination: Pooled = Pooled(0.0, 1.5, 0.4)
    log_loading: Pooled = Pooled(-0.3, 0.7, 0.25)
    leniency: Pooled = Pooled(0.0, 1.0, 0.35)
    spacing: Pooled = Pooled(0.0, 0.7, 0.25)
    pattern: Pooled = Pooled(0.0, 0.8, 0.35)
    nodes: int | None = None
    members: tuple[tuple[int, ...], ...] = field(default=(), repr=False, compare=False)
    """The positions of each group's annotators, which fitting fills in."""

    name: ClassVar = "latent_trait"
    dims: ClassVar = {
        "discrimination": ("annotator",),
        "loading": ("annotator",),
        "thresholds": ("annotator", "boundary"),
        "link": ("link_coordinate",),
        "insight": ("annotator",),
        "cut": (),
        "slope": (),
        **HIERARCHY_DIMS,
        **MARK_DIMS,
    }
    allows_hard_items: ClassVar = True
    assumption: ClassVar = 'Every interval carries the doubt about where "positive" begins, which gold reduces.'

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", checked_groups(self.groups))
        if self.prevalence is not None and self.deciding_level is not None:
            raise DataError("prevalence and deciding_level both say where positive begins. Give one of them.")
        if self.prevalence is not None:
            check_numbers("prevalence", self.prevalence, 1, lambda x: 0 < x < 1, "a share between 0 and 1")
        if self.prevalence_sd is not None:
            check_numbers("prevalence_sd", self.prevalence_sd, 1, lambda x: x > 0, "a number above zero")
        check_numbers("sharpness", self.sharpness, 2, lambda x: x > 0, "a median and a log sd, both above zero")
        check_numbers("insight", self.insight, 1, lambda x: 0 <= x <= 1, "a number from 0 to 1")
        if self.nodes is not None and not (isinstance(self.nodes, int) and 11 <= self.nodes <= 1001):
            raise DataError(f"nodes={self.nodes} cannot be used: give a whole number from 11 to 1001.")

    def resolved(self, annotators: pd.Index, ratings_per_item: float) -> Self:
        nodes = self.nodes or 10 * int(np.clip(np.ceil(1.4 * np.sqrt(ratings_per_item)), 4, 20)) + 1
        return replace(
            self, nodes=nodes, prevalence_sd=self._prevalence_sd, members=group_members(self.groups, annotators)
        )

    def response(self, layout: Layout) -> Graded:
        thresholds = Thresholds(layout.n_levels)
        hierarchy = Hierarchy.of(
            discrimination=(self.discrimination, 1),
            log_loading=(self.log_loading, int(bool(self.members))),
            **thresholds.kinds(self.leniency, self.spacing, self.pattern),
        )
        size = self.nodes or 41
        shared = Grid(2 * (size // 5) + 1 if self.members else 1, 3.5)
        return Graded(hierarchy, thresholds, Grid(size, 4.5), shared, self.members)

    def link(self, layout: Layout) -> Link:
        sd = np.array([self._prevalence_sd, self.sharpness[1]])
        share = layout.n_ratings / layout.n_ratings.sum()
        return Link(share, positive_votes(layout.scale, self.deciding_level), self.prevalence, self.sharpness[0], sd)

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        return (
            super().coords(layout)
            | self.response(layout).hierarchy.coords
            | {"link_coordinate": ["prevalence", "sharpness"]}
        )

    def solver(self, layout: Layout, *, with_prior: bool) -> TraitSolver:
        response = self.response(layout)
        spread = response.hierarchy.median_spread if with_prior else None
        return TraitSolver(
            response, layout.n_annotators, spread, self.link(layout), response.trait.nodes, layout.has_gold
        )

    def start(self, design: Design, attempt: int, seed: int) -> Expectations:
        """Each item begins near the normal score of its mean rank."""
        response, guess = self.response(design.layout), 1.5 * ndtri(design.mean_rank())
        if attempt:
            guess += np.random.default_rng([seed, attempt]).normal(size=len(guess))
        scores = response.trait.log_weights - 2 * (response.trait.nodes - guess[:, None]) ** 2
        return self._count(None, design, -np.inf, normalise(scores)[1])

    def kernel_terms(self, parameters: Parameters, layout: Layout) -> Terms | None:
        if self.members:
            return None
        response = self.response(layout)
        weights, link = response.trait.log_weights, log_link(parameters, response.trait.nodes)
        return np.vstack([weights, weights + link]), np.log(interval_probabilities(response.edges(parameters)))

    def expect(self, parameters: Parameters, design: Design) -> Expectations:
        if terms := self.kernel_terms(parameters, design.layout):
            total, by_gold, cells = expected_counts(design, *terms)
            return Expectations(total, {"cells": np.ascontiguousarray(cells), "gold": by_gold[1:]})
        scores, known = self._scores(parameters, design), np.flatnonzero(design.gold != UNKNOWN)
        scores[known] += log_link(parameters, self.response(design.layout).trait.nodes)[design.gold[known]]
        log_likelihood, responsibility = normalise(scores)
        return self._count(parameters, design, float(design.weight @ log_likelihood), responsibility)

    def item_log_likelihood(self, draws: Draws, design: Design) -> FloatArray:
        log_total, trait = normalise(self._scores(draws, design))
        found, known = np.broadcast_to(log_total.T, (n_draws(draws), design.n_rows)).copy(), design.gold != UNKNOWN
        by_class = np.exp(log_link(draws, self.response(design.layout).trait.nodes))[design.gold[known]]
        found[:, known] += safe_log((trait[known] * by_class).sum(axis=-1)).T
        return found

    def traits(self, draws: Draws, design: Design) -> FloatArray:
        """(draw, row, node): each item's trait given its ratings alone. A point fit has one draw of it."""
        return normalise(self._scores(draws, design))[1].swapaxes(0, 1)

    def item_probabilities(self, draws: Draws, design: Design) -> FloatArray:
        nodes = self.response(design.layout).trait.nodes
        trait, link = self.traits(draws, design), np.exp(log_link(draws, nodes)[1])
        positive = np.clip(link @ trait[0].T if len(trait) == 1 else (trait @ link[..., None])[..., 0], 0, 1)
        if "insight" in draws and draws["insight"].any():
            for k, share in enumerate(np.split(positive, len(trait))):
                own = one_draw(draws, k)
                share[:] = informed(share, surprises(own, design, trait[k] @ nodes), own["insight"], self.insight)
        known = design.gold != UNKNOWN
        positive[:, known] = design.gold[known]
        return np.stack([1 - positive, positive], axis=-1)

    def truth_draws(self, draws: Draws, design: Design, rng: np.random.Generator, n: int) -> IntArray:
        """Each draw also has its own insights, so that the truth may side with some annotators more than θ implies."""
        probit = ndtri(self.item_probabilities(draws, design)[..., 1])[np.arange(n) % n_draws(draws)]
        surprise = self._surprises(draws, design)
        noise = (surprise @ rng.normal(0, self.insight, (surprise.shape[1], n))).T
        margin = (probit * widening(surprise, self.insight) + noise)[:, design.row]
        return (rng.standard_normal(margin.shape) < margin).astype(np.int8)

    def level_probabilities(self, draws: Draws, design: Design | None) -> FloatArray:
        return bivariate.level_probabilities(*self._bivariate(draws))

    def derived(self, draws: Draws, design: Design) -> Draws:
        _, rho, cut = self._bivariate(draws)
        latent = undefined_where(draws, "lacks_curve", bivariate.latent_auc(rho, cut))
        return super().derived(draws, design) | {"prevalence": ndtr(-cut), "auc_latent": latent}

    def smooth_roc(self, draws: Draws, false_positive_rate: FloatArray) -> FloatArray:
        _, rho, cut = self._bivariate(draws)
        table = bivariate.level_probabilities(np.linspace(-3.3, 3.3, 34), rho, cut)
        return polyline(table[..., 0, :], table[..., 1, :], false_positive_rate)

    def cost(self, draws: Draws, design: Design | None) -> int:
        rows, cells = design.n_rows if design else 0, draws["thresholds"][0].size
        nodes = self.nodes or 41
        if len(draws["thresholds"]) == 1:  # only the link varies, and the kernel runs once for all its draws
            return rows + 8 * cells
        return (rows + 2 * cells) * nodes * (nodes * 2 // 5 if self.members else 1)

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        """Turn the trait round where higher ratings mean a lower trait. Without gold, the link is only its prior."""
        if layout.has_gold or (self.discrimination.mean and "typical" in draws):
            return draws
        signs = self.response(layout).hierarchy.signs("discrimination")
        backwards = standard(draws)[0] @ layout.n_ratings < 0
        mirror = {"discrimination": -draws["discrimination"]}
        mirror |= {name: draws[name] * signs for name in ("effects", "typical") if name in draws}
        return draws | {name: where_draws(backwards, value, draws[name]) for name, value in mirror.items()}

    def link_draws(self, draws: Draws, design: Design, rng: np.random.Generator) -> Draws:
        """The link and the insights given the gold, with the rating model held at each of its draws."""
        draws = {name: value for name, value in draws.items() if name not in LINK}
        link, n = self.link(design.layout), n_draws(draws)
        centre, noise = link.centre(draws), _even_noise(LINK_DRAWS if n == 1 else n, rng)
        insight = np.zeros_like(draws["discrimination"])
        if not design.layout.has_gold:
            return link.parameters(centre, ndtri(noise)) | {"insight": insight}
        gold = design.take(np.flatnonzero(design.gold != UNKNOWN))
        # Beyond LINK_DRAWS, neighbours share the first one's view of the gold items, which differs little.
        used = np.array([run[0] for run in np.array_split(np.arange(n), min(n, LINK_DRAWS))])
        trait = np.concatenate([self.traits(take_draws(draws, used[k : k + 8]), gold) for k in range(0, len(used), 8)])
        points = link.draws(centre[used], trait, gold, self.response(design.layout).trait.nodes, noise)
        found = link.parameters(centre, (points - centre) / link.sd)
        if self.insight:
            chance = np.exp(log_link(found, self.response(design.layout).trait.nodes)[1]).mean(axis=0)
            insight += learned(trait.mean(axis=0) @ chance, self._surprises(draws, gold), gold, self.insight)
        return found | {"insight": insight}

    def prior_draw(self, layout: Layout, rng: np.random.Generator) -> Parameters:
        response, link = self.response(layout), self.link(layout)
        drawn = response.hierarchy.sample(layout.n_annotators, rng)
        drawn |= response.parameters(drawn["effects"])
        return drawn | link.parameters(link.centre(drawn), rng.standard_normal(2))

    def replicate(self, parameters: Parameters, data: Ratings, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        n_items, who = len(data.items), data.annotator_codes
        trait = rng.standard_normal(n_items)
        truth = (rng.random(n_items) < ndtr(parameters["slope"] * (trait - parameters["cut"]))).astype(np.int32)
        if data.gold is not None and data.gold.binary is not None:
            known, fine = data.gold.binary != UNKNOWN, Grid(201, 4.5)
            truth[known] = data.gold.binary[known]
            trait[known] = fine.nodes[
                draw_categories(np.exp(log_link(parameters, fine.nodes) + fine.log_weights)[truth[known]], rng)
            ]
        perceived = parameters["discrimination"][who] * trait[data.item_codes] + rng.standard_normal(len(who))
        for group in self.members:
            shared = rng.standard_normal(n_items)[data.item_codes]
            perceived += np.isin(who, group) * parameters["loading"][who] * shared
        return truth, (perceived[:, None] > parameters["thresholds"][who]).sum(axis=1)

    @property
    def _prevalence_sd(self) -> float:
        usual = 0.1 if self.prevalence is not None else 0.25 if self.deciding_level is not None else 0.45
        return self.prevalence_sd or usual

    def _surprises(self, draws: Draws, design: Design) -> sparse.csr_array:
        mean = {name: value.mean(axis=0) for name, value in draws.items()}
        return surprises(
            mean, design, self.traits(as_draws(mean), design)[0] @ self.response(design.layout).trait.nodes
        )

    def _bivariate(self, draws: Draws) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Standard thresholds, each annotator's correlation with the truth's own variable, and its standard cut."""
        correlation, thresholds = standard(draws)
        sharpness = draws["slope"] / np.hypot(1, draws["slope"])
        rho = np.clip(correlation * sharpness[..., None], -0.999999, 0.999999)
        return thresholds, rho, np.clip(draws["cut"] * sharpness, -5, 5)

    def _scores(self, parameters: Parameters, design: Design) -> FloatArray:
        response, population = self.response(design.layout), None
        if design.is_new and "typical" in parameters:
            population = response.parameters(response.hierarchy.population_sample(parameters))
        return response.scores(parameters, design, population)

    def _count(
        self, parameters: Parameters | None, design: Design, log_likelihood: float, responsibility: FloatArray
    ) -> Expectations:
        responsibility *= design.weight[:, None]
        gold = np.stack([responsibility[design.gold == truth].sum(axis=0) for truth in (0, 1)])
        cells = self.response(design.layout).counts(parameters, design, responsibility)
        return Expectations(log_likelihood, {"cells": cells, "gold": gold})


def _even_noise(n: int, rng: np.random.Generator) -> FloatArray:
    """(n, 2): a shifted, shuffled Fibonacci lattice. Each point is uniform, and their averages hardly vary by seed."""
    steps = rng.permutation(n)
    return np.stack([(steps + rng.uniform(0.01, 0.99)) / n, (steps * (np.sqrt(5) - 1) / 2 + rng.random()) % 1], axis=1)
