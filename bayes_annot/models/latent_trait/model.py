"""The latent-trait model: its options, and what it reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.models.arguments import check_numbers, positive_votes
from bayes_annot.models.base import Notation
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws, as_draws, marked, n_draws
from bayes_annot.models.latent_trait.format_1 import Averaged
from bayes_annot.models.latent_trait.insight import Informed, surprises
from bayes_annot.models.latent_trait.link import Probit
from bayes_annot.models.latent_trait.link_draws import Regression, from_the_prior
from bayes_annot.models.latent_trait.options import checked_groups, group_members
from bayes_annot.models.latent_trait.response import LOG_LOADING, Graded, Grouped
from bayes_annot.models.latent_trait.shape import PRIOR_SD, Lumps
from bayes_annot.models.latent_trait.shifts import shifted
from bayes_annot.models.mixture import Parts
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.models.parts.link_draws import LINK_DRAWS, MOST_GOLD
from bayes_annot.models.parts.states import Trait
from bayes_annot.models.parts.thresholds import LENIENCY, PATTERN, SPACING, Thresholds
from bayes_annot.models.simulation import Simulation
from bayes_annot.models.study import SHARPEST, reference_positions, say_in_the_truth, sharing_mistakes
from bayes_annot.numerics.mixture import repays_compiling
from bayes_annot.numerics.roc import polyline
from bayes_annot.signatures import check_fields

MOST_MEASURED = 100_000
"""What insight does to annotators' scores is measured on about this many ratings at most."""


@dataclass(frozen=True)
class LatentTrait(Composed):
    """Each item has a continuous trait that all annotators perceive, so their errors go together.

        θ ~ one of two normal lumps, at −m and m with sd s, where m² + s² = 1
        P(rating > k | θ) = Φ(discrimination θ + loading u − thresholds[k])
        P(z = 1 | θ) = Φ(slope (θ − cut))

    The lumps are learned, so items may range evenly from clear to borderline, or fall into two clear classes.
    `shape="normal"` makes the trait a standard normal.

    `groups` lists sets of annotators who share mistakes, or maps each such annotator to a group's name. Each group has
    its own u ~ Normal(0, 1) on each item. Other annotators have no u.

    Ratings say nothing of the cut and the slope, which come from gold and from a prior:

    - Positive begins about where ratings enter the upper half of the scale, or reach `deciding_level`, or it makes the
      stated `prevalence`. `prevalence_sd` is the doubt in that, on the probit scale.
    - The slope is some multiple of a typical annotator's discrimination, and steeper between tight lumps. `sharpness`
      is the median and the log sd of that multiple.

    `insight` is the prior's typical size of how much an annotator's own error says about the truth. Gold teaches each
    annotator's, and so how far to trust the trait. With 0, the truth depends on θ alone.

    θ is integrated on `nodes` points, by default more of them the more ratings an item has.
    """

    groups: Any = ()
    prevalence: float | None = None
    deciding_level: Label | None = None
    prevalence_sd: float | None = None
    sharpness: tuple[float, float] = (0.9, 0.8)
    insight: float = 0.12
    discrimination: Pooled = Pooled(1.0, 0.75, 0.4)
    log_loading: Pooled = LOG_LOADING
    leniency: Pooled = LENIENCY
    spacing: Pooled = SPACING
    pattern: Pooled = PATTERN
    nodes: int | None = None
    members: tuple[tuple[int, ...], ...] = field(default=(), repr=False, compare=False)
    """The positions of each group's annotators, which fitting fills in."""
    shape: Literal["learned", "normal"] = field(default="learned", kw_only=True)
    unasked: tuple[tuple[int, ...], ...] = field(default=(), kw_only=True, repr=False, compare=False)
    """The groups that the study's structure implies, by position."""
    reference: tuple[int, ...] = field(default=(), kw_only=True, repr=False, compare=False)
    from_format_1: bool = field(default=False, kw_only=True, repr=False, compare=False)

    name: ClassVar = "latent_trait"
    columns: ClassVar = ("auc_latent",)
    allows_hard_items: ClassVar = True
    heeds_reference: ClassVar = True
    assumption: ClassVar = 'Every interval carries the doubt about where "positive" begins, which gold reduces.'

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", checked_groups(self.groups))
        if pd.api.types.is_list_like(self.deciding_level):
            raise DataError("deciding_level must be one level: the lowest that means positive.")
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
        if self.shape not in ("learned", "normal"):
            raise DataError(f'shape={self.shape!r} is unknown. Use "learned" or "normal".')
        check_fields(self)

    def for_study(self, data: Ratings, *, with_prior: bool = True) -> tuple[Ratings, Self]:
        data, model = super().for_study(data, with_prior=with_prior)
        if data.reference and self.groups:
            raise DataError("With reference=, all other annotators form one group already. Leave out groups.")
        unasked = () if self.groups else sharing_mistakes(data)
        groups = [[who for name in group for who in data.annotators_called(name) or [name]] for group in self.groups]
        return data, replace(model, groups=groups, unasked=unasked, reference=reference_positions(data))

    def resolved(self, annotators: pd.Index, ratings_per_item: float) -> Self:
        nodes = self.nodes or 10 * int(np.clip(np.ceil(1.4 * np.sqrt(ratings_per_item)), 4, 20)) + 1
        model, members = super().resolved(annotators, ratings_per_item), group_members(self.groups, annotators)
        members = members or self.unasked
        return replace(model, nodes=nodes, prevalence_sd=self._prevalence_sd, members=members, from_format_1=False)

    @property
    def places_the_cut(self) -> bool:
        return self.prevalence is not None or self.deciding_level is not None

    @property
    def positive_from(self) -> Label | None:
        return self.deciding_level

    def compose(self, layout: Layout) -> Parts:
        trait = (Lumps if self.shape == "learned" else Trait)(self.nodes or 41)
        kinds: Kinds = {"discrimination": self.discrimination}
        cuts = Thresholds(layout.n_levels).kinds(self.leniency, self.spacing, self.pattern)
        compiled = repays_compiling(layout.usage, trait.size, self.posterior_size)
        response = Graded(kinds | cuts, layout.n_levels, trait.nodes, compiled=compiled)
        if self.members:
            group, shared = np.zeros(layout.n_annotators, dtype=int), Trait(2 * (trait.size // 5) + 1, 3.5)
            for number, members in enumerate(self.members, 1):
                group[list(members)] = number
            kinds["log_loading"] = self.log_loading
            compiled = repays_compiling(layout.usage, trait.size * shared.size, self.posterior_size)
            response = Grouped(
                kinds | cuts, layout.n_levels, trait.nodes, shared, group, bool(self.known), compiled=compiled
            )
        link = Probit(
            2,
            np.array([self._prevalence_sd, self.sharpness[1]]),
            trait=trait,
            xp=response.xp,
            share=say_in_the_truth(layout, self.reference),
            votes=(votes := positive_votes(layout.scale, self.deciding_level)),
            voted=float(layout.usage.sum(axis=0) @ votes / layout.usage.sum()),
            stated=self.prevalence,
            sharpness=SHARPEST if self.reference else self.sharpness[0],
        )
        if self.from_format_1:
            link = Averaged(**vars(link), scale=self.insight)
        elif self.insight and not self.reference:
            is_known = np.isin(np.arange(layout.n_annotators), [position for _, position, _ in self.known])
            link = Informed(**vars(link), scale=float(self.insight), has_insight=(~is_known).astype(float))
        return Parts(trait, response, link)

    def n_states(self, layout: Layout) -> int:
        return self.parts(layout).response.within(np.ones(super().n_states(layout))).size

    def n_sources(self, layout: Layout) -> int:
        return layout.n_annotators - sum(map(len, self.members)) + len(self.members)

    def cost(self, draws: Draws, design: Design | None) -> int:
        rows, cells = design.n_rows if design else 0, draws["thresholds"][0].size
        nodes = self.nodes or 41
        if len(draws["thresholds"]) == 1:  # only the link varies, and the kernel runs once for all its draws
            return rows + 24 * cells
        return (rows + 2 * cells) * nodes * (nodes * 2 // 5 if self.members else 1)

    def is_symmetric(self, layout: Layout, *, with_prior: bool = True) -> bool:
        """Which way the trait runs is only a convention, so its prior is taken as folded onto the usual way."""
        return not (
            layout.has_gold or layout.has_probabilities or self.known or (with_prior and self.discrimination.mean < 0)
        )

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        draws = super().oriented(draws, layout)
        return draws | self._link(layout).parameters(draws, draws["link"])  # a stated prevalence depends on the balance

    def derived(self, draws: Draws, design: Design) -> Draws:
        """The AUC of the perceived value is a sum over the gaps between a positive item's trait and a negative's."""
        link, measured = self._link(design.layout), self._in_hand(draws, design)
        draws = draws | measured
        joint = np.exp(self.parts(design.layout).log_joint(draws)) + 1e-300
        joint, n = joint / joint.sum(axis=-1, keepdims=True), link.trait.size
        by_gap = np.fft.irfft(np.fft.rfft(joint[:, 1], 2 * n) * np.fft.rfft(joint[:, 0, ::-1], 2 * n))[:, :-1]
        gaps = np.linspace(-2, 2, 2 * n - 1) * link.trait.reach / np.sqrt(2)
        wins = link.xp.normal_cdf((draws["discrimination"] / np.hypot(1, draws.get("loading", 0)))[..., None] * gaps)
        won = by_gap @ wins[0].T if len(wins) == 1 else (wins @ by_gap[..., None])[..., 0]
        latent = link.xp.normal_quantile(np.clip(won, 1e-12, 1 - 1e-12)) + link.shift(draws) / np.sqrt(2)
        return (
            measured
            | super().derived(draws, design)
            | {"auc_latent": np.where(marked(draws, "lacks_curve"), np.nan, link.xp.normal_cdf(latent))}
        )

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        own: Notation = {
            "a": (("annotator",), draws["discrimination"]),
            "c": (("annotator", "boundary"), draws["thresholds"]),
        }
        own |= {"lambda": (("annotator",), draws["loading"])} if self.members else {}
        return {"p": ((), draws["prevalence"]), "cut": ((), draws["cut"]), "slope": ((), draws["slope"])} | own

    def smooth_roc(self, draws: Draws, layout: Layout, false_positive_rate: FloatArray) -> FloatArray:
        link, sd = self._link(layout), np.sqrt(1 + draws["discrimination"] ** 2 + draws.get("loading", 0) ** 2)
        table = link.in_closed_form(draws, sd[..., None] * np.linspace(-3.3, 3.3, 34))
        if (shift := link.shift(draws)).any():
            table = shifted(table, shift, self.parts(layout).shares(draws)[:, 1])
        return polyline(table[..., 0, :], table[..., 1, :], false_positive_rate)

    def truth_draws(self, draws: Draws, design: Design, rng: np.random.Generator, n: int) -> IntArray:
        if not isinstance(link := self._link(design.layout), Averaged):
            return super().truth_draws(draws, design, rng, n)
        mean = {name: value.mean(axis=0) for name, value in draws.items()}
        surprise = surprises(mean, design, self.item_states(as_draws(mean), design)[0] @ link.trait.nodes)
        positive = self.item_probabilities(draws, design)[np.arange(n) % n_draws(draws), :, 1]
        return link.truths(positive, surprise, design.row, rng)

    def link_draws(self, draws: Draws, design: Design, rng: np.random.Generator) -> Draws:
        """The link given the gold. What the gold says is judged at the mean of the rating model's draws."""
        link, imagined = self._link(design.layout), self.imagined(design.layout)
        draws = {name: value for name, value in draws.items() if name not in link.dims}
        n, mean = LINK_DRAWS if n_draws(draws) == 1 else n_draws(draws), {k: v.mean(axis=0) for k, v in draws.items()}
        order = np.lexsort((mean["thresholds"][:, 0].round(5), mean["discrimination"].round(5)))
        if not (design.layout.has_gold or imagined):
            return link.parameters(draws, *from_the_prior(n, link.n_offsets, order, rng))
        rows = np.flatnonzero(design.gold != UNKNOWN)
        gold = design.take(rows.repeat(design.weight[rows].astype(int)))
        trait = self.item_states(as_draws(mean), gold)[0]
        rows = np.lexsort((gold.gold, (trait @ link.trait.nodes).round(5)))
        rows = rows[np.sort(rng.permutation(len(rows))[:MOST_GOLD])]
        gold, trait, side = gold.take(rows), trait[rows], 2.0 * gold.gold[rows] - 1

        def at(offsets: FloatArray) -> Draws:
            return as_draws(mean) | link.parameters(mean, offsets)

        def log_known(offsets: FloatArray) -> Any:
            return imagined.log_likelihood(self.parts(design.layout).by_class(at(offsets))) if imagined else 0

        view = link.view(mean, gold, trait)
        regression = Regression(
            link.n_offsets,
            lambda offsets: side * link.margins(at(offsets), view),
            lambda offsets: at(offsets).get("insight_sd", np.ones(len(offsets))),
            sparse.diags_array(side) @ view.surprise,
            log_known,
        )
        return link.parameters(draws, *regression.draws(n, order, rng))

    def fill(self, blank: Ratings, given: Mapping[str, ArrayLike], rng: np.random.Generator) -> Simulation:
        """If any parameters are given, the trait is normal and nobody has insight, unless those are given too."""
        model = replace(self, shape="normal") if given and not given.keys() & PRIOR_SD.keys() else self
        model = (
            replace(model, insight=0)
            if given and not given.keys() & Informed.dims.keys() - {"link", "cut", "slope"}
            else model
        )
        study = Composed.fill(model, blank, given, rng)
        if not model.insight:
            return study
        design = model.design(study.ratings)
        truth = model.truth_draws(as_draws(study.parameters), design, rng, 1)[0]
        return replace(study, truth=pd.Series(pd.Index(design.layout.classes).take(truth), blank.items, name="truth"))

    def _in_hand(self, draws: Draws, design: Design) -> Draws:
        if not (isinstance(link := self._link(design.layout), Informed) and design.layout.has_gold):
            return {}
        some = design.take(slice(None, None, -(-design.counts.nnz // MOST_MEASURED)))
        trait = self.item_states({name: value.mean(axis=0, keepdims=True) for name, value in draws.items()}, some)[0]
        return link.in_hand(draws, some, trait, self.parts(design.layout).response.table(draws, link.xp))

    def _link(self, layout: Layout) -> Probit:
        return cast(Probit, self.parts(layout).link)

    @property
    def _prevalence_sd(self) -> float:
        usual = 0.1 if self.prevalence is not None else 0.25 if self.deciding_level is not None else 0.45
        return self.prevalence_sd or usual
