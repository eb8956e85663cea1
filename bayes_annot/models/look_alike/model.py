"""The model of classes whose items can look alike: its options, and what it reports."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, cast

import numpy as np

from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design, Layout, labelled_design
from bayes_annot.models.draws import Draws
from bayes_annot.models.generative import Generative, refuse_a_prevalence
from bayes_annot.models.look_alike.likelihood import Blends
from bayes_annot.models.look_alike.link import SlipLink
from bayes_annot.models.look_alike.response import Answers
from bayes_annot.models.look_alike.states import LOOKS, LooksAndClasses
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.face_value import FaceValue
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.models.study import FACE_VALUE, FaceValuePrior, Structure, Study, check_shared_options, with_repeats
from bayes_annot.numerics.backend import NUMPY
from bayes_annot.signatures import check_concentration, check_fields, check_numbers, check_positive


@dataclass(frozen=True, kw_only=True)
class LookAlike(Composed):
    """The truth is one of the labels. An item may be clear, a blend of two classes, or so faint that people guess.

        look ~ Categorical(look_shares), and the item's class ~ Categorical(class_shares)
        for a blend, P(class, second class) ∝ both their shares × exp(likeness of the pair)
        with probability sway[annotator, look], the rating is the second class, or a guess by the annotator's habit
        otherwise, P(rating = k) = clear_confusion[annotator, class, k]

    So agreement on a wrong class is blamed on the item, and is not counted as many independent votes. The looks are
    clear, two blends (leaning and borderline) and two faint ones (murky and lost). `prevalence` and `looks` are the
    concentrations of the two Dirichlet priors, and `likeness_sd` is the sd of a pair's likeness. That sd is halved
    where there are only `items_to_likeness` items for each pair.

    An annotator's log odds of the right label against a wrong one are skill + `focus_weight` × focus, and their `habit`
    adds a liking for each label. `sway` holds the log odds that each hard look sways an annotator, and their focus
    lowers those. So in a blend, the class is the one that the better annotators give.

    The truth is the item's class, unless it slips to another. Gold teaches how often. `slip_rate` is the median of that
    chance on a blend and the sd of its log odds, to which each look adds its `slip_by_look`. The share
    `slips_to_alike` of slips go to classes that look alike. `tilt_sd` is the doubt in how far the truth favours each
    class, on the log scale. `face_value` and `repeat_correlation` are as in `LatentTrait`.
    """

    prevalence: float = 2.0
    looks: tuple[float, ...] = (100.0, 15.0, 20.0, 5.0, 5.0)
    likeness_sd: float = 1.5
    items_to_likeness: float = 5.0
    skill: Pooled = Pooled(3.0, 1.0, 0.3, 0.0)
    focus: Pooled = Pooled(0.0, 0.2, 0.4, 0.0)
    focus_weight: float = 1.4
    habit: Pooled = Pooled(0.0, 0.1, 0.55, 0.0)
    sway: tuple[float, ...] = (-1.3, -0.3, -0.5, 1.5)
    slip_rate: tuple[float, float] = (0.09, 0.75)
    slip_by_look: tuple[float, ...] = (-1.0, 0.0, 0.0, 1.0, 2.0)
    slips_to_alike: float = 0.5
    tilt_sd: float = 1.0
    face_value: FaceValuePrior | None = FACE_VALUE
    repeat_correlation: float | None = None

    name: ClassVar = "look_alike"
    roles: ClassVar = ("skill",)
    allows_hard_items: ClassVar = True
    assumption: ClassVar = (
        "Every interval carries the doubt about how often an item is not what it looks like, which gold reduces."
    )

    def __post_init__(self) -> None:
        check_concentration("prevalence", self.prevalence, 1)
        check_numbers("looks", self.looks, len(LOOKS), lambda x: x >= 1, f"five numbers from 1 up: {', '.join(LOOKS)}")
        check_numbers("sway", self.sway, len(LOOKS) - 1, lambda x: True, f"four log odds: {', '.join(LOOKS[1:])}")
        check_numbers(
            "slip_by_look", self.slip_by_look, len(LOOKS), lambda x: True, f"five numbers: {', '.join(LOOKS)}"
        )
        check_numbers("items_to_likeness", self.items_to_likeness, 1, lambda x: x >= 0, "a number from 0 up")
        check_numbers("focus_weight", self.focus_weight, 1, lambda x: x >= 0, "a number from 0 up")
        check_positive(self, "slip_rate", "likeness_sd", "tilt_sd")
        check_numbers("slip_rate", self.slip_rate[0], 1, lambda x: x < 1, "a median share below 1")
        check_numbers("slips_to_alike", self.slips_to_alike, 1, lambda x: 0 <= x < 1, "a share from 0 to under 1")
        check_shared_options(self.face_value, self.repeat_correlation)
        if self.known:
            raise DataError('look_alike takes no known=. Give that annotator\'s labels as gold, or use "dawid_skene".')
        check_fields(self)

    def structure_of(self, data: Ratings, ratings_per_item: float | None) -> Structure:
        return with_repeats(Structure(), data, data.scale.unbinned(), self.repeat_correlation, ratings_per_item)

    def plain_design(self, data: Ratings) -> Design:
        design = labelled_design(data)
        # Items of one class meet the same entries of the tables, which then stay in the processor's cache.
        return design if design.has_item_priors else design.sorted_by(design.vote.argmax(axis=1))

    def with_free_prevalence(self) -> Generative:
        raise refuse_a_prevalence(self)

    def likeness_prior_sd(self, layout: Layout) -> float:
        """Return the sd of a pair's likeness. Where pairs are many, a wide one would fit mistakes made by chance."""
        n_items, n_pairs = self.structure.n_items(layout), layout.n_levels * (layout.n_levels - 1) / 2
        return float(self.likeness_sd * n_items / (n_items + self.items_to_likeness * n_pairs))

    def page(self, study: Study) -> None:
        from bayes_annot.models.look_alike.graph import look_alike  # imports PyMC

        look_alike(self, study)

    def compose(self, layout: Layout) -> Parts:
        n = layout.n_levels
        states = LooksAndClasses(n, self.prevalence, self.looks, self.likeness_prior_sd(layout))
        kinds: Kinds = {"skill": self.skill, "focus": self.focus, "habit": (self.habit, n)}
        response = Answers(kinds, n, self.sway, self.focus_weight)
        link = SlipLink(
            n,
            states=states,
            slip_rate=self.slip_rate,
            slip_by_look=self.slip_by_look,
            slips_to_alike=self.slips_to_alike,
            tilt_sd=self.tilt_sd,
        )
        face_value = FaceValue.of(self.face_value, np.eye(n), layout, self.structure) if self.face_value else None
        return Parts(states, response, link, Blends(states, response), face_value, own_derivatives=link.derivatives)

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        return super().coords(layout) | {"look": list(LOOKS), "hard_look": list(LOOKS[1:]), "pair": self.pairs(layout)}

    def pairs(self, layout: Layout) -> list[str]:
        """Return the labels of the pairs of classes."""
        return [f"{first} | {second}" for first, second in combinations(layout.classes, 2)]

    def cost(self, draws: Draws, design: Design | None) -> int:
        n_annotators, n, _ = draws["clear_confusion"].shape[1:]
        rows = design.n_rows * (len(LOOKS) if len(draws["sway"]) > 1 else 1) if design else n_annotators * n
        return n * (rows + 2 * n_annotators + 15 * n)

    def derived(self, draws: Draws, design: Design) -> Draws:
        layout, parts = design.layout, self.parts(design.layout)
        if layout.truth.has_roc:
            return super().derived(draws, design)
        tables, log_weights = parts.response.table(draws, NUMPY), parts.states.log_weights(draws)
        accuracy = cast(SlipLink, parts.link).accuracy(draws, log_weights, tables)
        if parts.face_value:
            own_share = parts.face_value.own_share(draws)[:, None]
            accuracy = (1 - own_share) * accuracy + own_share
        return {"prevalence": parts.shares(draws), "accuracy": accuracy}
