"""The latent-trait model: options, likelihood and simulation."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, ndtri

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.models.arguments import check_numbers
from bayes_annot.models.base import Notation
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Dims, Draws, as_draws, marked, n_draws, one_draw, take_draws
from bayes_annot.models.latent_trait.insight import informed, learned, surprises, widening
from bayes_annot.models.latent_trait.link import Probit
from bayes_annot.models.latent_trait.options import checked_groups, group_members, positive_votes
from bayes_annot.models.latent_trait.response import Graded, Grouped, standard
from bayes_annot.models.mixture import Parts
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.models.parts.states import Trait
from bayes_annot.models.parts.thresholds import LENIENCY, PATTERN, SPACING, Thresholds
from bayes_annot.numerics import bivariate
from bayes_annot.numerics.backend import NUMPY
from bayes_annot.numerics.roc import polyline

LINK = ("link", "cut", "slope", "insight")
LINK_DRAWS = 256
"""Draws of the link in a point fit."""


@dataclass(frozen=True)
class LatentTrait(Composed):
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
    leniency: Pooled = LENIENCY
    spacing: Pooled = SPACING
    pattern: Pooled = PATTERN
    nodes: int | None = None
    members: tuple[tuple[int, ...], ...] = field(default=(), repr=False, compare=False)
    """The positions of each group's annotators, which fitting fills in."""

    name: ClassVar = "latent_trait"
    columns: ClassVar = ("auc_latent",)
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
        model, members = super().resolved(annotators, ratings_per_item), group_members(self.groups, annotators)
        return replace(model, nodes=nodes, prevalence_sd=self._prevalence_sd, members=members)

    @property
    def places_the_cut(self) -> bool:
        return self.prevalence is not None or self.deciding_level is not None

    def compose(self, layout: Layout) -> Parts:
        trait = Trait(self.nodes or 41)
        kinds: Kinds = {"discrimination": self.discrimination}
        cuts = Thresholds(layout.n_levels).kinds(self.leniency, self.spacing, self.pattern)
        response = Graded(kinds | cuts, layout.n_levels, trait.nodes)
        if self.members:
            group, shared = np.zeros(layout.n_annotators, dtype=int), Trait(2 * (trait.size // 5) + 1, 3.5)
            for number, members in enumerate(self.members, 1):
                group[list(members)] = number
            kinds["log_loading"] = self.log_loading
            response = Grouped(kinds | cuts, layout.n_levels, trait.nodes, shared, group)
        link = Probit(
            2,
            np.array([self._prevalence_sd, self.sharpness[1]]),
            nodes=trait.nodes,
            share=layout.n_ratings / layout.n_ratings.sum(),
            votes=positive_votes(layout.scale, self.deciding_level),
            stated=self.prevalence,
            sharpness=self.sharpness[0],
        )
        return Parts(trait, response, link)

    def dims(self, layout: Layout) -> Dims:
        return super().dims(layout) | {"insight": ("annotator",)}

    def n_states(self, layout: Layout) -> int:
        return self.parts(layout).response.within(np.ones(super().n_states(layout))).size

    def n_sources(self, layout: Layout) -> int:
        return layout.n_annotators - sum(map(len, self.members)) + len(self.members)

    def _by_ratings(self, draws: Draws, design: Design) -> FloatArray:
        link, trait = self._link(design.layout), self.item_states(draws, design)
        table = np.exp(link.log_table(draws)[:, 1])
        positive = np.clip(table @ trait[0].T if len(trait) == 1 else (trait @ table[..., None])[..., 0], 0, 1)
        if np.any(draws.get("insight", 0)):
            for k, share in enumerate(np.split(positive, len(trait))):
                own = one_draw(draws, k)
                share[:] = informed(share, surprises(own, design, trait[k] @ link.nodes), own["insight"], self.insight)
        return np.stack([1 - positive, positive], axis=-1)

    def truth_draws(self, draws: Draws, design: Design, rng: np.random.Generator, n: int) -> IntArray:
        """Each draw also has its own insights, so that the truth may side with some annotators more than θ implies."""
        probit = ndtri(self.item_probabilities(draws, design)[..., 1])[np.arange(n) % n_draws(draws)]
        surprise = self._surprises(draws, design)
        noise = (surprise @ rng.normal(0, self.insight, (surprise.shape[1], n))).T
        margin = (probit * widening(surprise, self.insight) + noise)[:, design.row]
        return (rng.standard_normal(margin.shape) < margin).astype(np.int8)

    def level_probabilities(self, draws: Draws, layout: Layout, design: Design | None = None) -> FloatArray:
        return bivariate.level_probabilities(*self._bivariate(draws))

    def derived(self, draws: Draws, design: Design) -> Draws:
        _, rho, cut = self._bivariate(draws)
        latent = np.where(marked(draws, "lacks_curve"), np.nan, bivariate.latent_auc(rho, cut))
        return super().derived(draws, design) | {"prevalence": ndtr(-cut), "auc_latent": latent}

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        own: Notation = {
            "a": (("annotator",), draws["discrimination"]),
            "c": (("annotator", "boundary"), draws["thresholds"]),
        }
        own |= {"lambda": (("annotator",), draws["loading"])} if self.members else {}
        return {"p": ((), draws["prevalence"]), "cut": ((), draws["cut"]), "slope": ((), draws["slope"])} | own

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

    def link_draws(self, draws: Draws, design: Design, rng: np.random.Generator) -> Draws:
        """The link and the insights given the gold, with the rating model held at each of its draws."""
        draws = {name: value for name, value in draws.items() if name not in LINK}
        parts, link, n = self.parts(design.layout), self._link(design.layout), n_draws(draws)
        centre, noise = link.centre(draws), _even_noise(LINK_DRAWS if n == 1 else n, rng)
        insight, imagined = np.zeros_like(draws["discrimination"]), self.imagined(design.layout)
        if not (design.layout.has_gold or imagined):
            return link.parameters(centre, ndtri(noise)) | {"insight": insight}
        gold = design.take(np.flatnonzero(design.gold != UNKNOWN))
        # Beyond LINK_DRAWS, neighbours share the first one's view of the gold items, which differs little.
        used = np.array([run[0] for run in np.array_split(np.arange(n), min(n, LINK_DRAWS))])
        some = [take_draws(draws, used[k : k + 8]) for k in range(0, len(used), 8)]
        trait = np.concatenate([self.item_states(piece, gold) for piece in some])
        rows = trait, gold.gold, gold.weight
        if imagined:
            table = np.concatenate([parts.response.table(piece, NUMPY) for piece in some])
            more = imagined.as_gold(np.exp(parts.states.log_weights(draws)), table)
            rows = np.concatenate([trait, more[0]], axis=1), np.r_[gold.gold, more[1]], np.r_[gold.weight, more[2]]
        found = link.parameters(centre, (link.draws(centre[used], *rows, noise) - centre) / link.sd)
        if self.insight and gold.n_rows:
            chance = np.exp(link.log_table(found)[:, 1]).mean(axis=0)
            insight += learned(trait.mean(axis=0) @ chance, self._surprises(draws, gold), gold, self.insight)
        return found | {"insight": insight}

    def _link(self, layout: Layout) -> Probit:
        return cast(Probit, self.parts(layout).link)

    @property
    def _prevalence_sd(self) -> float:
        usual = 0.1 if self.prevalence is not None else 0.25 if self.deciding_level is not None else 0.45
        return self.prevalence_sd or usual

    def _surprises(self, draws: Draws, design: Design) -> sparse.csr_array:
        mean = {name: value.mean(axis=0) for name, value in draws.items()}
        return surprises(mean, design, self.item_states(as_draws(mean), design)[0] @ self._link(design.layout).nodes)

    def _bivariate(self, draws: Draws) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Standard thresholds, each annotator's correlation with the truth's own variable, and its standard cut."""
        correlation, thresholds = standard(draws)
        sharpness = draws["slope"] / np.hypot(1, draws["slope"])
        rho = np.clip(correlation * sharpness[..., None], -0.999999, 0.999999)
        return thresholds, rho, np.clip(draws["cut"] * sharpness, -5, 5)


def _even_noise(n: int, rng: np.random.Generator) -> FloatArray:
    """(n, 2): a shifted, shuffled Fibonacci lattice. Each point is uniform, and their averages hardly vary by seed."""
    steps = rng.permutation(n)
    return np.stack([(steps + rng.uniform(0.01, 0.99)) / n, (steps * (np.sqrt(5) - 1) / 2 + rng.random()) % 1], axis=1)
