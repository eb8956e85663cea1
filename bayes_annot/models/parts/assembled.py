"""A model's parts for one data set, and the three tables that follow from them.

P(ratings, truth of an item) = Σ_state P(state) P(ratings | state) P(truth | state)
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts.face_value import FaceValue
from bayes_annot.models.parts.hierarchy import HIERARCHY_DIMS
from bayes_annot.models.parts.insight import Insight
from bayes_annot.models.parts.item_terms import ItemTerm
from bayes_annot.models.parts.likelihood import Independent, Likelihood
from bayes_annot.models.parts.links import Evidence, Identity, Link, with_levels
from bayes_annot.models.parts.predictors import Predictors
from bayes_annot.models.parts.priors import Normal, Priors
from bayes_annot.models.parts.question_links import QuestionLinks
from bayes_annot.models.parts.responses import Response, kind_for, parameter_dims
from bayes_annot.models.parts.states import States
from bayes_annot.models.parts.truth_formula import BY_QUESTION
from bayes_annot.numerics.backend import NUMPY, Backend
from bayes_annot.numerics.mixture import TINY, safe_log

MARKS: Dims = {"lacks_class": ("annotator",), "lacks_curve": ("annotator",)}
"""Maximum likelihood leaves these marks on annotators whose estimates are undefined."""


@dataclass(frozen=True, eq=False)
class Parts:
    """A model needs states and a response. By default the states are the classes, and ratings are independent."""

    states: States
    response: Response
    own_link: Link | None = None
    own_likelihood: Likelihood | None = None
    face_value: FaceValue | None = None
    item_terms: tuple[ItemTerm, ...] = ()
    annotator_terms: dict[str, Terms] = field(default_factory=dict)
    """By role, these are the terms of the formulas for skill and leniency."""
    own_derivatives: Callable[[Parameters, Parameters], tuple[FloatArray, FloatArray]] | None = None
    """This gives the gradient and the information in the states' and link's parameters, where those are too many
    for differences."""
    expansion: Callable[[FloatArray, Parameters], tuple[FloatArray, FloatArray]] | None = field(
        default=None, kw_only=True
    )
    """This gives any moves of all the effects at once that only the states' weights resist, with their information."""
    question_sd: float = field(default=0.0, kw_only=True)
    """This is the prior sd of each question's shift of the link, for a link that can be shifted."""
    n_questions: int = field(default=0, kw_only=True)

    @cached_property
    def link(self) -> Link:
        """This is P(class | state)."""
        return self.own_link or Identity(self.states.size)

    @cached_property
    def question_links(self) -> QuestionLinks | None:
        """These take the link's place in a study with several questions."""
        is_by_question = self.n_questions > 1 and self.question_sd > 0
        return QuestionLinks(self.link, self.n_questions, self.question_sd) if is_by_question else None

    @cached_property
    def likelihood(self) -> Likelihood:
        """This is P(ratings | state)."""
        return self.own_likelihood or Independent(self.response, self.states.size)

    @cached_property
    def predictors(self) -> Predictors:
        """These are the formulas for the kinds of effect that the response has."""
        by_kind = {kind_for(self.response, role): terms for role, terms in self.annotator_terms.items()}
        return Predictors(self.response.hierarchy, {kind: terms for kind, terms in by_kind.items() if kind})

    @cached_property
    def truth_priors(self) -> tuple[Normal, ...]:
        """These are the priors of all the parameters of which only gold speaks. Any insight comes last."""
        further = [part.prior for part in (self.face_value, self.question_links) if part]
        return *self.link.priors, *further, *([self.link.insight.given_spread] if self.link.insight else [])

    @cached_property
    def priors(self) -> Priors:
        """These are the priors of all that annotators share. Any insight comes last here too."""
        of_terms = [prior for term in self.item_terms for prior in term.priors]
        each = [*self.states.priors, *self.truth_priors, *of_terms]
        return Priors(sorted(each, key=lambda prior: prior.name == "insight"))

    @property
    def truth_dims(self) -> Dims:
        """These are the dimensions of the parameters of which only gold speaks, and of all that follows from them."""
        numbers = ["face_value"] * bool(self.face_value) + ["insight_spread"] * bool(self.link.insight)
        return Priors(self.truth_priors).dims | self.link.dims | dict.fromkeys(numbers, ())

    @property
    def dims(self) -> Dims:
        """These are the dimensions of every parameter."""
        dims = self.priors.dims | parameter_dims(self.response) | self.truth_dims | self.predictors.dims
        for term in self.item_terms:
            dims |= term.dims
        return dims | HIERARCHY_DIMS | MARKS

    def with_link(self, parameters: Parameters) -> Parameters:
        """Return the parameters, with those of the link's table worked out from the others."""
        found = parameters | self.link.derived(parameters, self.link.crowd(parameters).sum(axis=-2))
        return found | {"face_value": expit(found["face_value_log_odds"])} if self.face_value else found

    def with_insight(self, insight: Insight | None) -> Self:
        """Return the parts with another spread of the insights, or with no insight."""
        return replace(self, own_link=replace(self.link, insight=insight))

    def log_joint(self, parameters: Parameters) -> FloatArray:
        """Return log P(class, state) by the link, as (..., class, state)."""
        if self.question_links:
            return safe_log(self.joint_by_question(parameters).sum(axis=-3))
        return self.states.log_weights(parameters)[..., None, :] + self.link.log_table(parameters)

    def log_links(self, parameters: Parameters) -> FloatArray:
        """Return the link's log table (..., class, state), or those of the questions (..., question, class, state)."""
        return self.question_links.log_tables(parameters) if self.question_links else self.link.log_table(parameters)

    def joint_by_question(self, parameters: Parameters) -> FloatArray:
        """Return P(question, class, state), as (..., question, class, state)."""
        links = np.exp(self.log_links(parameters))
        return parameters[BY_QUESTION][..., None, :] * (links if self.question_links else links[..., None, :, :])

    def shares(self, parameters: Parameters) -> FloatArray:
        """Return P(class), as (..., class)."""
        shares = np.exp(self.log_joint(parameters)).sum(axis=-1)
        return self.face_value.shares(parameters, shares) if self.face_value else shares

    def by_class(self, parameters: Parameters, xp: Backend = NUMPY) -> FloatArray:
        """Return P(level | class), as (..., annotator, class, level)."""
        if self.own_link is None:
            return self.response.table(parameters, xp)
        joint = self.joint(parameters, xp)
        return joint / (joint @ np.ones(joint.shape[-1]))[..., None]

    def joint(self, parameters: Parameters, xp: Backend = NUMPY) -> FloatArray:
        """Return P(class, level), as (..., annotator, class, level)."""
        table = self.response.table(parameters, xp)
        if self.question_links:
            joint = with_levels(self.log_joint(parameters), table)
        else:
            joint = self.link.joint(parameters, self.states.log_weights(parameters), table)
        return (self.face_value.joint(parameters, joint) if self.face_value else joint) + TINY

    def item_log_prior(self, parameters: Parameters, design: Design) -> FloatArray:
        """Return log P(state) as (row, ..., state), with one row only if all items are alike in that."""
        log_prior = self.states.log_weights(parameters)[None]
        for term in self.item_terms:
            if (ratio := term.log_ratio(parameters, design)) is not None:
                log_prior = log_prior + np.moveaxis(ratio, -2, 0)
        return log_prior

    def chances(self, draws: Draws, states: FloatArray, design: Design) -> FloatArray:
        """Return P(class | ratings) as (draw, row, class), from P(state | ratings)."""
        chances = (self.question_links or self.link).chances(draws, states, design)
        return self.face_value.chances(draws, chances, design) if self.face_value else chances

    def evidence(self, parameters: Parameters, rows: Design, by_class: Any) -> Evidence:
        """Carry a likelihood (row, class) over to the states, at one set of parameters."""
        evidence = (self.question_links or self.link).evidence(parameters, rows, by_class)
        return self.face_value.evidence(parameters, evidence, rows, by_class) if self.face_value else evidence
