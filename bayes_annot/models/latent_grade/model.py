"""The model of ordered grades: its options, and what it reports."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design, Layout, graded_design
from bayes_annot.models.draws import Draws
from bayes_annot.models.generative import Generative, refuse_a_prevalence
from bayes_annot.models.latent_grade.link import GradeLink
from bayes_annot.models.latent_grade.response import HitOrJudge
from bayes_annot.models.latent_grade.trait import GradedTrait
from bayes_annot.models.latent_trait.groups import InGroups
from bayes_annot.models.latent_trait.model import GROUP_REACH, LOG_LOADING
from bayes_annot.models.latent_trait.response import Grouped
from bayes_annot.models.latent_trait.trait import Trait
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.face_value import FaceValue
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.models.parts.likelihood import backend_of
from bayes_annot.models.parts.thresholds import LENIENCY, PATTERN, SPACING, Thresholds
from bayes_annot.models.protocols import Notation
from bayes_annot.models.study import (
    FaceValuePrior,
    Structure,
    Study,
    check_shared_options,
    reference_positions,
    runs_against_gold,
    with_repeats,
)
from bayes_annot.numerics.backend import backend_for
from bayes_annot.numerics.roc import ordinal_auc
from bayes_annot.signatures import check_fields, check_numbers, check_positive

GROUP_NODES = 17
"""This is the size of the grid of the effect that the annotators outside a reference share."""


@dataclass(frozen=True, kw_only=True)
class LatentGrade(Composed):
    """The truth is a grade on the annotators' own scale. Each item lies somewhere along it, perhaps between two grades.

        θ ~ a learned distribution along the scale
        with probability hit_rate, the rating is the grade nearest to θ
        otherwise, P(rating > k | θ) = Φ(discrimination θ − thresholds[k])

    `shape_sd` is the prior sd of each term of θ's log density. `exactness` is the prior of Φ⁻¹(hit_rate), and
    `acuity` that of asinh(discrimination). The typical annotator is taken to use the scale about as it is written,
    which is what fixes the units of θ. A level that nobody used takes no room on it.

    The truth is one more annotator, of whom the ratings say nothing. Gold teaches how they grade. The prior has them
    give each grade about as often as the crowd does, with a doubt of `shift_sd` on the probit scale about whether
    they are harsher, and `share_sd` about the log of each share. Their slope is a multiple of the crowd's, under
    `steepest`, and `sharpness` is the median and the log sd of that multiple. `truth_exactness` is the mean and the sd
    of how much higher their log odds of a hit are. Better annotators count for more in the crowd's use of the grades,
    but only as far as items have more ratings than `thin_crowd`. With several questions, `question_sd` is the sd of
    each one's further shift.

    With a reference, nobody hits, and the other annotators share an effect on each item with the prior `log_loading`.
    The thresholds then have the priors `reference_thresholds`. The multiple's median is `reference_sharpness`, and
    the truth's sds are `reference_doubt` times as large. `face_value` and `repeat_correlation` are as in `LatentTrait`.
    """

    sharpness: tuple[float, float] = (1.4, 1.0)
    shift_sd: float = 0.35
    share_sd: float = 0.55
    truth_exactness: tuple[float, float] = (-2.8, 3.0)
    steepest: float = 8.0
    shape_sd: float = 0.8
    thin_crowd: float = 3.0
    exactness: Pooled = Pooled(-0.95, 0.1, 0.4, 0.1)
    acuity: Pooled = Pooled(1.0, 0.75, 0.32, 0.15)
    leniency: Pooled = Pooled(0.0, 0.1, 0.3, 0.1)
    spacing: Pooled = Pooled(0.0, 0.05, 0.15, 0.1)
    pattern: Pooled = Pooled(0.0, 0.15, 0.15, 0.1)
    face_value: FaceValuePrior | None = (0.85, 0.8, 1.2, 10.0)
    repeat_correlation: float | None = None
    log_loading: Pooled = LOG_LOADING
    reference_thresholds: tuple[Pooled, Pooled, Pooled] = (LENIENCY, SPACING, PATTERN)
    reference_sharpness: float = 30.0
    reference_doubt: float = 0.1
    question_sd: float = 0.25

    heeds_reference: ClassVar = True
    name: ClassVar = "latent_grade"
    columns: ClassVar = ("auc",)
    allows_hard_items: ClassVar = True
    assumption: ClassVar = "Every interval carries the doubt about where each grade begins, which gold reduces."

    def __post_init__(self) -> None:
        check_positive(self, "sharpness", "shift_sd", "share_sd", "steepest", "shape_sd")
        check_positive(self, "reference_sharpness", "reference_doubt", "thin_crowd")
        check_numbers("truth_exactness", self.truth_exactness, 2, lambda x: True, "a mean and an sd")
        check_numbers("question_sd", self.question_sd, 1, lambda x: x >= 0, "a number from 0 up")
        check_shared_options(self.face_value, self.repeat_correlation)
        check_fields(self)

    def structure_of(self, data: Ratings, ratings_per_item: float | None) -> Structure:
        gold = data.gold.level if data.gold else None
        if runs_against_gold(data, gold):
            raise DataError(
                f"{data.source}: the gold runs opposite to the ratings, as its higher grades go with lower ratings. "
                "Reverse one of the two scales."
            )
        scale, reference = data.scale, reference_positions(data)
        is_used = np.bincount(scale.responses(data), minlength=scale.n_bins) > 0
        if gold is not None and not scale.own:
            is_used[scale.bins[gold[gold != UNKNOWN]]] = True
        others = tuple(sorted(set(range(len(data.annotators))) - set(reference)))
        structure = Structure(
            reference=reference,
            groups=(others,) if reference else (),
            levels_in_use=() if is_used.all() or is_used.sum() < 2 else tuple(np.flatnonzero(is_used).tolist()),
        )
        return with_repeats(structure, data, scale, self.repeat_correlation, ratings_per_item)

    def plain_design(self, data: Ratings) -> Design:
        return graded_design(data)

    def with_free_prevalence(self) -> Generative:
        raise refuse_a_prevalence(self)

    @property
    def face_value_prior(self) -> FaceValuePrior | None:
        """A reference or a known annotator says more than the ratings' face value does."""
        return None if self.structure.reference or self.known else self.face_value

    def trait(self, layout: Layout) -> GradedTrait:
        """Return the grid of θ."""
        return GradedTrait(layout.n_levels, self.shape_sd, self.structure.levels_in_use)

    def link(self, layout: Layout) -> GradeLink:
        """Return the link, whose priors are narrower where a reference defines the truth."""
        has_reference = bool(self.structure.reference)
        doubt = self.reference_doubt if has_reference else 1
        return GradeLink(
            layout.n_levels,
            trait=self.trait(layout),
            say=self.structure.say_in_the_truth(layout),
            exactness=(self.truth_exactness[0], doubt * self.truth_exactness[1]),
            sharpness=(self.reference_sharpness if has_reference else self.sharpness[0], doubt * self.sharpness[1]),
            shift_sd=doubt * self.shift_sd,
            share_sd=doubt * self.share_sd,
            steepest=self.steepest,
            weighting=max(1 - self.thin_crowd / self.structure.ratings_per_item, 0),
        )

    def page(self, study: Study) -> None:
        from bayes_annot.models.latent_grade.graph import latent_grade  # imports PyMC

        latent_grade(self, study)

    def compose(self, layout: Layout) -> Parts:
        n, structure, link = layout.n_levels, self.structure, self.link(layout)
        trait, in_use = link.trait, structure.levels_in_use
        if not structure.reference:
            kinds: Kinds = {"exactness": self.exactness, "acuity": self.acuity}
            kinds |= Thresholds(n, in_use).kinds(self.leniency, self.spacing, self.pattern)
            xp, prior = backend_for(layout.usage, trait.size), self.face_value_prior
            face_value = FaceValue.of(prior, np.eye(n), layout, structure) if prior else None
            hit_or_judge = HitOrJudge(kinds, n, trait.nodes, trait.nearest, in_use=in_use, xp=xp)
            return Parts(trait, hit_or_judge, link, None, face_value, question_sd=self.question_sd)

        # Exact hits could not be shared within a group, so the others would use them to take over the trait.
        kinds = {"acuity": self.acuity, "log_loading": self.log_loading}
        kinds |= Thresholds(n, in_use).kinds(*self.reference_thresholds)
        shared, group = Trait(GROUP_NODES, GROUP_REACH), structure.group_of(layout.n_annotators)
        xp = backend_for(layout.usage, trait.size * shared.size)
        response = Grouped(kinds, n, trait.nodes, shared, group, bool(self.known), in_use=in_use, xp=xp)
        return Parts(trait, response, link, InGroups(response))

    def derived(self, draws: Draws, design: Design) -> Draws:
        parts = self.parts(design.layout)
        joint, shares = (
            parts.joint(draws, backend_of(parts.response, draws, design, parts.states.size)),
            parts.shares(draws),
        )
        auc = ordinal_auc(joint / joint.sum(axis=-1, keepdims=True), shares)
        return {"prevalence": shares, "accuracy": np.trace(joint, axis1=-2, axis2=-1), "auc": auc}

    def cost(self, draws: Draws, design: Design | None) -> int:
        return super().cost(draws, design) + (600 if self.structure.reference else 40) * draws["thresholds"][0].size

    def is_symmetric(self, layout: Layout, *, with_prior: bool = True) -> bool:
        return False

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        return super().coords(layout) | {"shape_term": self.shape_terms(layout)}

    def shape_terms(self, layout: Layout) -> list[str]:
        """Return the labels of the terms of `trait_shape`."""
        return ["below", *(str(layout.classes[grade]) for grade in self.trait(layout).grades), "above"]

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        hit_rate: Notation = {"h": (("annotator",), draws["hit_rate"])} if "hit_rate" in draws else {}
        return {
            "p": (("truth",), draws["prevalence"]),
            **hit_rate,
            "a": (("annotator",), draws["discrimination"]),
            "c": (("annotator", "boundary"), draws["thresholds"]),
        }
