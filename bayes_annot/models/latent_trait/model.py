"""The latent-trait model: its options, and what it reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws, marked, mean_draw
from bayes_annot.models.latent_trait.curves import by_class_at, by_class_on_grid, latent_auc
from bayes_annot.models.latent_trait.expansion import shift_and_stretch
from bayes_annot.models.latent_trait.groups import InGroups
from bayes_annot.models.latent_trait.insight import measured_shift, shifted
from bayes_annot.models.latent_trait.link import Probit
from bayes_annot.models.latent_trait.options import checked_groups, group_members
from bayes_annot.models.latent_trait.response import Graded, Grouped, perceived_sd
from bayes_annot.models.latent_trait.trait import Trait
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.face_value import FaceValue
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.models.parts.insight import Insight
from bayes_annot.models.parts.thresholds import Thresholds
from bayes_annot.models.parts.truth_formula import BY_QUESTION
from bayes_annot.models.protocols import Notation
from bayes_annot.models.simulation import Simulation
from bayes_annot.models.study import (
    FACE_VALUE,
    FaceValuePrior,
    Structure,
    Study,
    agreement_beyond_chance,
    check_shared_options,
    positive_votes,
    reference_positions,
    sharing_mistakes,
    with_repeats,
)
from bayes_annot.numerics.backend import Backend, backend_for
from bayes_annot.numerics.roc import polyline
from bayes_annot.signatures import check_fields, check_numbers, check_positive

LOG_LOADING = Pooled(-0.3, 0.7, 0.25)
GROUP_REACH = 3.5
"""The grid of a group's effect reaches so many sds to each side."""
USUAL_DISCRIMINATION = 2.0
"""Annotators who are sharper than this need a finer grid of the trait."""
MOST_MEASURED = 100_000
"""What insight does to annotators' scores is measured on about this many ratings at most."""


@dataclass(frozen=True)
class LatentTrait(Composed):
    """Each item has a continuous trait that all annotators perceive, so their errors go together.

        θ ~ one of two normals, at −m and m with sd s, where m² + s² = 1
        P(rating > k | θ) = Φ(discrimination θ + loading u − thresholds[k])
        P(z = 1 | θ) = Φ(slope (θ − cut))

    The shape is learned, so items may range evenly from clear to borderline, or fall into two clear classes.
    `separation` is the prior mean and sd of log(m / s). That sd is halved where there are only `items_to_shape` items
    for each annotator. `balance_sd` is the prior sd of the upper normal's log odds.
    `shape="normal"` makes the trait a standard normal. θ is integrated on `nodes` points, by default more of them the
    more ratings an item has and the more closely they agree. `discrimination` is the prior of asinh(discrimination).
    `leniency`, `spacing` and `pattern` are those of the thresholds, in sds of what the annotator perceives.

    `groups` lists sets of annotators who share mistakes, or maps each such annotator to a group's name. Each group has
    its own u ~ Normal(0, 1) on each item. Other annotators have no u.

    Ratings say nothing of the cut and the slope, which come from gold and from a prior:

    - Positive begins about where ratings enter the upper half of the scale, or reach `deciding_level`, or it makes the
      stated `prevalence`. `prevalence_sd` is the doubt in that, on the probit scale. The cut is drawn toward
      the middle of two tight classes, by the factor s to the power `nearer`.
    - The slope is some multiple of the crowd's discrimination over s, and stays under `steepest`. `sharpness` is the
      median and the log sd of that multiple. With a reference, its median is `reference_sharpness`.
    - With several questions, each one's cut has a further shift on the probit scale, whose sd is `question_sd`.

    The odds of a positive are multiplied by exp(Σ insight × departure), where a departure is how much higher an
    annotator rates the item than its other annotators do. Gold teaches those weights and their spread, whose
    prior has the median `insight` and the log sd `insight_log_sd`. With 0, the truth depends on θ alone.

    `face_value` is the prior of the chance that the truth is simply one of the item's ratings: its median where each
    item has one rating, the sd of its log odds, the power of the ratings an item by which it falls, and the number of
    gold items that halves it. `repeat_correlation` says how far an annotator's repeated ratings of an item share their
    error, and by default is estimated for each annotator.
    """

    groups: Any = ()
    prevalence: float | None = None
    deciding_level: Label | None = None
    prevalence_sd: float | None = None
    sharpness: tuple[float, float] = (1.05, 1.0)
    insight: float = 1.5
    discrimination: Pooled = Pooled(1.0, 0.5, 0.35, 0.1)
    log_loading: Pooled = LOG_LOADING
    leniency: Pooled = Pooled(0.0, 0.8, 0.25)
    spacing: Pooled = Pooled(-0.3, 0.7, 0.25)
    pattern: Pooled = Pooled(0.0, 0.8, 0.35)
    nodes: int | None = None
    shape: Literal["learned", "normal"] = field(default="learned", kw_only=True)
    separation: tuple[float, float] = field(default=(0.6, 0.4), kw_only=True)
    items_to_shape: float = field(default=30.0, kw_only=True)
    balance_sd: float = field(default=1.5, kw_only=True)
    insight_log_sd: float = field(default=0.5, kw_only=True)
    steepest: float = field(default=8.0, kw_only=True)
    nearer: float = field(default=0.125, kw_only=True)
    question_sd: float = field(default=0.35, kw_only=True)
    reference_sharpness: float = field(default=30.0, kw_only=True)
    face_value: FaceValuePrior | None = field(default=FACE_VALUE, kw_only=True)
    repeat_correlation: float | None = field(default=None, kw_only=True)

    name: ClassVar = "latent_trait"
    columns: ClassVar = ("auc_latent",)
    allows_hard_items: ClassVar = True
    heeds_reference: ClassVar = True
    assumption: ClassVar = 'Every interval carries the doubt about where "positive" begins, which gold reduces.'

    def __post_init__(self) -> None:
        if not isinstance(self.groups, tuple) or self.groups:
            object.__setattr__(self, "groups", checked_groups(self.groups))
        if pd.api.types.is_list_like(self.deciding_level):
            raise DataError("deciding_level must be one level: the lowest that means positive.")
        if self.prevalence is not None and self.deciding_level is not None:
            raise DataError("prevalence and deciding_level both say where positive begins. Give one of them.")
        if self.prevalence is not None:
            check_numbers("prevalence", self.prevalence, 1, lambda x: 0 < x < 1, "a share between 0 and 1")
        if self.prevalence_sd is not None:
            check_numbers("prevalence_sd", self.prevalence_sd, 1, lambda x: x > 0, "a number above zero")
        check_positive(self, "sharpness", "balance_sd", "insight_log_sd", "steepest", "reference_sharpness")
        check_numbers("insight", self.insight, 1, lambda x: x >= 0, "a number from 0 up")
        check_numbers("separation", self.separation, 2, lambda x: True, "a mean and an sd")
        check_numbers("separation", self.separation[1], 1, lambda x: x > 0, "an sd above zero")
        check_numbers("items_to_shape", self.items_to_shape, 1, lambda x: x >= 0, "a number from 0 up")
        check_numbers("question_sd", self.question_sd, 1, lambda x: x >= 0, "a number from 0 up")
        check_numbers("nearer", self.nearer, 1, lambda x: x >= 0, "a number from 0 up")
        check_shared_options(self.face_value, self.repeat_correlation)
        if self.nodes is not None and not (isinstance(self.nodes, int) and 11 <= self.nodes <= 1001):
            raise DataError(f"nodes={self.nodes} cannot be used: give a whole number from 11 to 1001.")
        if self.shape not in ("learned", "normal"):
            raise DataError(f'shape={self.shape!r} is unknown. Use "learned" or "normal".')
        check_fields(self)

    @property
    def places_the_cut(self) -> bool:
        return self.prevalence is not None or self.deciding_level is not None

    @property
    def positive_from(self) -> Label | None:
        return self.deciding_level

    def for_study(
        self, data: Ratings, *, with_prior: bool = True, ratings_per_item: float | None = None
    ) -> tuple[Ratings, Self]:
        if data.reference and self.groups:
            raise DataError("With reference=, all other annotators form one group already. Leave out groups.")

        def members(group: Sequence[Label]) -> list[Label]:
            """A fit's own groups already list the earlier work of those who changed."""
            called = ((name, who) for name in group for who in data.annotators_called(name) or [name])
            return [who for name, who in called if who == name or who not in group]

        named = replace(self, groups=tuple(map(members, self.groups)))
        data, model = Composed.for_study(named, data, with_prior=with_prior, ratings_per_item=ratings_per_item)

        usual_sd = 0.1 if self.prevalence is not None else 0.25 if self.deciding_level is not None else 0.45
        nodes = self.nodes or self._usual_nodes(data, ratings_per_item or len(data) / len(data.items))
        return data, replace(model, nodes=nodes, prevalence_sd=self.prevalence_sd or usual_sd)

    def _usual_nodes(self, data: Ratings, ratings_per_item: float) -> int:
        """Return the size of a grid whose steps are about as narrow as an item's posterior.

        That narrows with the root of the item's ratings, and with the annotators' discrimination. On a grid that is too
        coarse the likelihood has false peaks, where thresholds fall between two points.
        """
        discrimination = 0.9 / max(1 - agreement_beyond_chance(data), 0.01)  # as for yes or no, with high agreement
        sharpness = np.sqrt(ratings_per_item) * max(discrimination / USUAL_DISCRIMINATION, 1)
        tens = np.clip(np.ceil(0.3 * self.reach * sharpness), np.floor(self.reach), 4.5 * self.reach)
        return 10 * int(tens) + 1

    def structure_of(self, data: Ratings, ratings_per_item: float | None) -> Structure:
        groups = group_members(self.groups, data.annotators) if self.groups else sharing_mistakes(data)
        structure = replace(super().structure_of(data, None), groups=groups, reference=reference_positions(data))
        return with_repeats(structure, data, data.scale, self.repeat_correlation, ratings_per_item)

    def with_free_prevalence(self) -> Self:
        return replace(self, prevalence=0.5, deciding_level=None)  # the user's own then takes its place

    def separation_prior(self, layout: Layout) -> tuple[float, float] | None:
        """Return the mean and the sd of `trait_separation`, or None for a normal trait.

        Where annotators are many and items few, their own quirks cannot be told from the shape, so the sd shrinks.
        """
        if self.shape == "normal":
            return None
        n_items = self.structure.n_items(layout)
        mean, sd = self.separation
        return mean, float(sd * n_items / (n_items + self.items_to_shape * layout.n_annotators))

    @property
    def reach(self) -> float:
        """The trait's grid reaches so far to each side."""
        return 3.5 if self.shape == "learned" else 4.5

    @property
    def group_nodes(self) -> int:
        """This is the size of the grid of a group's effect."""
        return 2 * (((self.nodes or 31) + 1) // 4) + 1

    @property
    def acuity_prior(self) -> Pooled:
        """This is `discrimination`, turned round if the gold shows that low ratings mean positive."""
        prior = self.discrimination
        return replace(prior, mean=-prior.mean) if self.structure.is_reversed else prior

    @property
    def sharpness_prior(self) -> tuple[float, float]:
        """Where a reference defines the truth, it is the trait itself, cut."""
        return (self.reference_sharpness, self.sharpness[1]) if self.structure.reference else self.sharpness

    @property
    def insight_prior(self) -> float:
        """Nobody knows better than a reference."""
        return 0.0 if self.structure.reference else self.insight

    @property
    def question_sd_prior(self) -> float:
        """A reference defines the truth of every question alike."""
        return 0.0 if self.structure.reference else self.question_sd

    @property
    def face_value_prior(self) -> FaceValuePrior | None:
        """A stated prevalence, a reference or a known annotator says more than the ratings' face value does."""
        return None if self.prevalence is not None or self.structure.reference or self.known else self.face_value

    def votes(self, layout: Layout) -> FloatArray:
        """Return how far a rating at each level counts as positive."""
        votes = positive_votes(layout.scale, self.deciding_level)
        return 1 - votes if self.structure.is_reversed else votes

    def page(self, study: Study) -> None:
        from bayes_annot.models.latent_trait.graph import latent_trait  # imports PyMC

        latent_trait(self, study)

    def compose(self, layout: Layout) -> Parts:
        trait = Trait(self.nodes or 31, self.reach, self.separation_prior(layout), self.balance_sd)
        votes, structure, insight = self.votes(layout), self.structure, self.insight_prior
        link = Probit(
            2,
            trait=trait,
            say=structure.say_in_the_truth(layout),
            votes=votes,
            stated=self.prevalence,
            prevalence_sd=self.prevalence_sd or 0.45,
            sharpness=self.sharpness_prior,
            steepest=self.steepest,
            nearer=self.nearer,
            voted=float(layout.usage.sum(axis=0) @ votes / layout.usage.sum()),
            insight=Insight(layout.n_annotators, insight, self.insight_log_sd, insight) if insight else None,
            known=tuple(position for _, position, _ in self.known),
        )
        prior = self.face_value_prior
        face_value = FaceValue.of(prior, np.c_[1 - votes, votes], layout, structure) if prior else None

        kinds: Kinds = {"acuity": self.acuity_prior}
        of_thresholds = Thresholds(layout.n_levels).kinds(self.leniency, self.spacing, self.pattern)
        if structure.groups:
            kinds |= {"log_loading": self.log_loading} | of_thresholds
            shared, group = Trait(self.group_nodes, GROUP_REACH), structure.group_of(layout.n_annotators)
            xp = backend_for(layout.usage, trait.size * shared.size)
            grouped = Grouped(kinds, layout.n_levels, trait.nodes, shared, group, bool(self.known), xp=xp)
            response: Graded = grouped
            likelihood = InGroups(grouped)
        else:
            xp = backend_for(layout.usage, trait.size)
            response, likelihood = Graded(kinds | of_thresholds, layout.n_levels, trait.nodes, xp=xp), None
        expansion = partial(shift_and_stretch, trait, response)
        return Parts(
            trait, response, link, likelihood, face_value, expansion=expansion, question_sd=self.question_sd_prior
        )

    def cost(self, draws: Draws, design: Design | None) -> int:
        rows, cells = design.n_rows if design else 0, draws["thresholds"][0].size
        if len(draws["thresholds"]) == 1:  # only the link varies, and the kernel runs once for all its draws
            return rows + 24 * cells + 8 * draws.get(BY_QUESTION, np.empty(0)).size
        return (rows + 2 * cells) * (self.nodes or 31) * (self.group_nodes if self.structure.groups else 1)

    def is_symmetric(self, layout: Layout, *, with_prior: bool = True) -> bool:
        """Which way the trait runs is only a convention, so its prior is taken as folded onto the usual way."""
        is_directed = layout.has_gold or layout.has_probabilities or self.known or self.structure.is_reversed
        return not (is_directed or (with_prior and self.discrimination.mean < 0))

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        draws = super().oriented(draws, layout)
        return self.parts(layout).with_link(draws) if "cut" in draws else draws  # a stated prevalence needs the balance

    def level_probabilities(self, draws: Draws, layout: Layout, design: Design | None = None) -> FloatArray:
        return self._with_insight(super().level_probabilities(draws, layout), draws, layout)

    def derived(self, draws: Draws, design: Design) -> Draws:
        layout, parts, xp = design.layout, self.parts(design.layout), _backend(draws, design.layout)
        table, prevalence = super().level_probabilities(draws, layout), parts.shares(draws)[:, 1]
        found = {"prevalence": prevalence}
        if parts.link.insight:
            found["insight_shift"] = self._measured_shift(draws, design, table)
        table = self._with_insight(table, draws | found, layout)

        by_trait = latent_auc(draws, cast(Trait, parts.states), np.exp(parts.log_joint(draws)) + 1e-300, xp)
        shift = self.insight_shift(draws | found, layout)
        latent = by_trait if shift is None else ndtr(ndtri(by_trait.clip(1e-12, 1 - 1e-12)) + shift / np.sqrt(2))
        found["auc_latent"] = np.where(marked(draws, "lacks_curve"), np.nan, latent)
        return found | layout.truth.all_scores(table, None)

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        of_link: Notation = {"p": ((), draws["prevalence"]), "cut": ((), draws["cut"]), "slope": ((), draws["slope"])}
        own: Notation = {
            "a": (("annotator",), draws["discrimination"]),
            "c": (("annotator", "boundary"), draws["thresholds"]),
        }
        return of_link | own | ({"lambda": (("annotator",), draws["loading"])} if self.structure.groups else {})

    def smooth_roc(self, draws: Draws, layout: Layout, false_positive_rate: FloatArray) -> FloatArray:
        thresholds = perceived_sd(draws)[..., None] * np.linspace(-3.3, 3.3, 34)
        parts = self.parts(layout)
        if layout.questions:
            table = by_class_on_grid(draws, cast(Trait, parts.states), np.exp(parts.log_joint(draws)), thresholds)
        else:
            table = by_class_at(draws, cast(Trait, parts.states), thresholds)
        table = self._with_insight(table, draws, layout)
        return polyline(table[..., 0, :], table[..., 1, :], false_positive_rate)

    def fill(self, blank: Ratings, given: Mapping[str, ArrayLike], rng: np.random.Generator) -> Simulation[Ratings]:
        """If any parameters are given, the trait is normal and the truth depends on it alone, unless those are too."""
        plain: dict[str, Any] = {"shape": "normal", "insight": 0, "face_value": None}
        for option, parameter in {
            "shape": "trait_separation",
            "insight": "insight",
            "face_value": "face_value",
        }.items():
            if parameter in given or not given:
                del plain[option]
        return Composed.fill(replace(self, **plain), blank, given, rng)

    def insight_shift(self, draws: Draws, layout: Layout) -> FloatArray | None:
        """Return how much further apart insight puts the classes for each annotator, once it has been measured."""
        return draws.get("insight_shift")

    def _with_insight(self, table: FloatArray, draws: Draws, layout: Layout) -> FloatArray:
        if (shift := self.insight_shift(draws, layout)) is None:
            return table
        prevalence = self.parts(layout).shares(draws)[:, 1].clip(1e-12, 1 - 1e-12)
        return shifted(table, shift, prevalence, _backend(draws, layout))

    def _measured_shift(self, draws: Draws, design: Design, table: FloatArray) -> FloatArray:
        """Measure the shift on the items in hand, with their traits as the mean of the draws has them."""
        parts, stride = self.parts(design.layout), -(-design.counts.nnz // MOST_MEASURED)
        some = design if stride <= 1 else design.take(slice(None, None, stride))
        states = self.item_states(mean_draw(draws), some)
        with_insight, by_trait = (
            (own.question_links or own.link).chances(draws, states, some) for own in (parts, parts.with_insight(None))
        )
        moved = with_insight[..., 1] - by_trait[..., 1]
        prevalence = parts.shares(draws)[:, 1].clip(1e-12, 1 - 1e-12)
        return measured_shift(moved, some, table, prevalence, _backend(draws, design.layout))


def _backend(draws: Draws, layout: Layout) -> Backend:
    return backend_for(layout.usage, 31, has_draws=len(draws["thresholds"]) > 1)
