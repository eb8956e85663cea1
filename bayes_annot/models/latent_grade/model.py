"""The model of ordered grades: its options, and what it reports."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayes_annot.data.ratings import Ratings
from bayes_annot.models.arguments import check_numbers
from bayes_annot.models.base import Notation
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design, Layout, graded_design
from bayes_annot.models.draws import Draws
from bayes_annot.models.latent_grade.link import Cuts
from bayes_annot.models.latent_grade.response import HitOrJudge
from bayes_annot.models.latent_grade.trait import GradedTrait
from bayes_annot.models.latent_trait.response import LOG_LOADING, Grouped
from bayes_annot.models.mixture import Parts
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.models.parts.states import Trait
from bayes_annot.models.parts.thresholds import Thresholds
from bayes_annot.models.study import SHARPEST, reference_positions, say_in_the_truth
from bayes_annot.numerics.mixture import repays_compiling
from bayes_annot.signatures import check_fields

EXACTNESS_SD = 2.5
"""Of the log odds that the truth is the grade nearest to the trait."""


@dataclass(frozen=True, kw_only=True)
class LatentGrade(Composed):
    """The truth is a grade on the annotators' own scale. Each item lies somewhere along it, perhaps between two grades.

        θ ~ a learned distribution along the scale, which may have a lump at each grade
        with probability hit_rate, the rating is the grade nearest to θ
        otherwise, P(rating > k | θ) = Φ(discrimination θ − thresholds[k])

    `exactness` is the prior of the log odds of a hit, and `acuity` that of asinh(discrimination). The typical
    annotator is taken to use the scale about as it is written, which is what fixes the units of θ.

    The truth is one more annotator, of whom the ratings say nothing. Gold teaches how they grade. The prior has them
    give each grade about as often as the crowd does, with a doubt of `shift_sd` on the probit scale about whether
    they are harsher, and `share_sd` about the log of each share. Their slope is a multiple of the crowd's, and
    `sharpness` is the median and the log sd of that multiple.
    """

    sharpness: tuple[float, float] = (1.1, 0.8)
    shift_sd: float = 0.35
    share_sd: float = 0.55
    exactness: Pooled = Pooled(-1.5, 1.5, 1.0)
    acuity: Pooled = Pooled(1.0, 0.75, 0.35)
    leniency: Pooled = Pooled(0.0, 0.15, 0.4)
    spacing: Pooled = Pooled(0.0, 0.05, 0.25)
    pattern: Pooled = Pooled(0.0, 0.15, 0.35)

    reference: tuple[int, ...] = field(default=(), repr=False, compare=False)
    """The positions of the reference annotators, which fitting fills in."""

    heeds_reference: ClassVar = True
    name: ClassVar = "latent_grade"
    columns: ClassVar = ("auc",)
    allows_hard_items: ClassVar = True
    assumption: ClassVar = "Every interval carries the doubt about where each grade begins, which gold reduces."

    def __post_init__(self) -> None:
        check_numbers("sharpness", self.sharpness, 2, lambda x: x > 0, "a median and a log sd, both above zero")
        for name in ("shift_sd", "share_sd"):
            check_numbers(name, getattr(self, name), 1, lambda x: x > 0, "a number above zero")
        check_fields(self)

    def for_study(self, data: Ratings, *, with_prior: bool = True) -> tuple[Ratings, Self]:
        data, model = super().for_study(data, with_prior=with_prior)
        return data, replace(model, reference=reference_positions(data))

    def n_states(self, layout: Layout) -> int:
        return self.parts(layout).response.within(np.ones(super().n_states(layout))).size

    def n_sources(self, layout: Layout) -> int:
        return len(self.reference) + 1 if self.reference else layout.n_annotators

    def cost(self, draws: Draws, design: Design | None) -> int:
        return super().cost(draws, design) + bool(self.reference) * 600 * draws["thresholds"][0].size

    def design(self, data: Ratings) -> Design:
        return graded_design(data)

    def compose(self, layout: Layout) -> Parts:
        n = layout.n_levels
        trait, sd = GradedTrait(n), np.r_[EXACTNESS_SD, self.sharpness[1], self.shift_sd, np.full(n, self.share_sd)]
        link = Cuts(n, sd, trait=trait, share=say_in_the_truth(layout, self.reference), sharpness=self.sharpness[0])
        if not self.reference:
            kinds: Kinds = {"exactness": self.exactness, "acuity": self.acuity}
            kinds |= Thresholds(n).kinds(self.leniency, self.spacing, self.pattern)
            compiled = repays_compiling(layout.usage, trait.size, self.posterior_size)
            return Parts(trait, HitOrJudge(kinds, n, trait.nodes, trait.nearest, compiled=compiled), link)
        # Exact hits could not be shared within a group, so the others would use them to take over the trait.
        group = 1 - np.isin(np.arange(layout.n_annotators), self.reference)
        kinds = {"discrimination": self.acuity, "log_loading": LOG_LOADING} | Thresholds(n).kinds()
        shared = Trait(17, 3.5)
        compiled = repays_compiling(layout.usage, trait.size * shared.size, self.posterior_size)
        response = Grouped(kinds, n, trait.nodes, shared, group, bool(self.known), compiled=compiled)
        return Parts(trait, response, replace(link, sd=np.r_[0.1, sd[1:] / 4], sharpness=SHARPEST))

    def is_symmetric(self, layout: Layout, *, with_prior: bool = True) -> bool:
        return False

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        return super().coords(layout) | {"shape_term": ["below", *map(str, layout.classes), "above", "lumps"]}

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        return {
            "p": (("truth",), draws["prevalence"]),
            **({} if self.reference else {"h": (("annotator",), draws["hit_rate"])}),
            "a": (("annotator",), draws["discrimination"]),
            "c": (("annotator", "boundary"), draws["thresholds"]),
        }
