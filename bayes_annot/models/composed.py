"""All that follows from a model's parts and their priors: its solver, its orientation, and simulation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.design import ITEM_WEIGHT, Design, Layout, binary_design
from bayes_annot.models.draws import Dims, Draws, Parameters, as_draws, changed_where, marked
from bayes_annot.models.formulas.syntax import ROLES, checked
from bayes_annot.models.formulas.terms import QUESTION, Terms, with_question
from bayes_annot.models.generative import Generative, drawn_truth
from bayes_annot.models.mixture import Mixture
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.hierarchy import Hierarchy, is_pooled
from bayes_annot.models.parts.item_terms import ItemTerm
from bayes_annot.models.parts.known import EarlierStudies, placed
from bayes_annot.models.parts.states import Classes
from bayes_annot.models.parts.trust import Trust
from bayes_annot.models.parts.truth_formula import BY_QUESTION, TruthFormula
from bayes_annot.models.protocols import Solver
from bayes_annot.models.simulation import Simulation, with_shared_errors
from bayes_annot.models.solver import PooledSolver
from bayes_annot.models.study import Structure, Study, annotator_terms, runs_against_gold
from bayes_annot.numerics.backend import NUMPY
from bayes_annot.numerics.mixture import draw_categories, safe_log


@dataclass(frozen=True)
class Composed(Mixture, Generative):
    """A model is made of parts. A subclass is a frozen dataclass of options, with a `name` and a method `compose`."""

    roles: ClassVar[tuple[str, ...]] = ROLES
    """These are the roles that it takes formulas for."""
    heeds_reference: ClassVar[bool] = False

    known: Any = field(default=(), kw_only=True)
    """This maps single annotators to what is `Known` of them. Fitting adds their positions."""
    formulas: Any = field(default=None, kw_only=True, hash=False)
    """This maps "truth", "skill" or "leniency" to a right-hand side over the facts by item or by annotator."""
    coefficient_sd: float = field(default=2.5, kw_only=True)
    """This is the prior sd of a standardised coefficient of the formula for the truth, as in Gelman and others."""
    question_spread: float = field(default=2.0, kw_only=True)
    """This is the prior sd of a question's coefficient, if the questions are the whole formula for the truth."""
    trust: tuple[float, float] = field(default=(0.7, 0.5), kw_only=True)
    """These are the prior mean and sd of the power on any `probabilities`. Most classifiers are a little too sure."""
    trust_offset_sd: float = field(default=2.0, kw_only=True)
    structure: Structure = field(default=Structure(), kw_only=True, repr=False, compare=False)

    def page(self, study: Study) -> None:
        from bayes_annot.models.graphs.generic import from_parts  # imports PyMC

        from_parts(self, study)

    def with_formulas(self, formulas: Any) -> Self:
        return replace(self, formulas=checked(self.formulas) | checked(formulas))

    def without_items(self) -> Self:
        own = {"truth": self.terms["truth"].without_rows()} if "truth" in self.terms else {}
        return replace(self, terms=self.terms | own)

    def for_study(
        self, data: Ratings, *, with_prior: bool = True, ratings_per_item: float | None = None
    ) -> tuple[Ratings, Self]:
        if data.reference and not self.heeds_reference:
            super().for_study(data)  # it refuses
        data, terms = self._with_terms(replace(data, covariates=None), with_prior=with_prior)
        if self.known and data.questions is not None:
            raise DataError("known= is an annotator's accuracy on one question. Fit each question apart, or give gold.")
        known = placed(self.known, data.annotators) if self.known else ()
        return data, replace(self, terms=terms, known=known, structure=self.structure_of(data, ratings_per_item))

    def structure_of(self, data: Ratings, ratings_per_item: float | None) -> Structure:
        """Return what the model takes from the study's structure."""
        return Structure(is_reversed=runs_against_gold(data, data.gold.binary if data.gold else None))

    def plain_design(self, data: Ratings) -> Design:
        """Return the design for this model's kind of truth."""
        return binary_design(data)

    def design(self, data: Ratings) -> Design:
        design, structure = self.plain_design(data), self.structure
        return replace(design, repeat_correlation=structure.repeat_correlation, is_reversed=structure.is_reversed)

    def for_new_items(self, data: Ratings, layout: Layout) -> Design:
        terms = self.terms.get("truth")
        covariates = terms.standardised(data.item_facts) if terms and not terms.are_the_questions else None
        design = super().for_new_items(replace(data, covariates=covariates), layout)
        return replace(design, repeat_correlation=(0.0,)) if data.is_anonymous else design

    def parts(self, layout: Layout) -> Parts:
        parts = self.compose(layout)
        item_terms: list[ItemTerm] = []
        if layout.has_probabilities:
            item_terms.append(Trust(parts.link.apparent, self.trust, self.trust_offset_sd))
        if terms := self.terms.get("truth"):
            sd = self.question_spread if terms.are_the_questions else self.coefficient_sd
            item_terms.append(TruthFormula(parts.states, terms, sd))
        of_annotators = {role: terms for role, terms in self.terms.items() if role != "truth"}
        n_questions = len(layout.questions)
        return replace(parts, item_terms=tuple(item_terms), annotator_terms=of_annotators, n_questions=n_questions)

    def question_shares(self, draws: Draws, design: Design) -> FloatArray:
        if BY_QUESTION not in draws:
            return super().question_shares(draws, design)
        parts = self.parts(design.layout)
        shares = parts.joint_by_question(draws).sum(axis=-1)
        shares /= shares.sum(axis=-1, keepdims=True)
        if not parts.face_value:
            return shares
        by_vote = draws["face_value"][:, None, None]
        return (1 - by_vote) * shares + by_vote * design.question_means(parts.face_value.vote(design))

    def hierarchy(self, layout: Layout) -> Hierarchy:
        return self.compose(layout).response.hierarchy

    def dims(self, layout: Layout) -> Dims:
        return super().dims(layout) | {ITEM_WEIGHT: ("item", "truth")}

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        own: dict[str, list[Any]] = {f"{role}_term": list(terms.names) for role, terms in self.terms.items()}
        if "truth" in self.terms:
            own["state"] = list(range(self.compose(layout).states.size))
        return super().coords(layout) | own

    def earlier_studies(self, layout: Layout) -> EarlierStudies | None:
        """Return the studies behind `known`."""
        return EarlierStudies.of(self.known, layout) if self.known else None

    def solver(self, design: Design, *, with_prior: bool) -> Solver:
        if self.known and not with_prior:
            raise DataError('known= is a prior, and maximum likelihood uses none. Use the method "map".')
        parts = self.parts(design.layout)
        if with_prior:
            spread = parts.response.hierarchy.median_spread
            return PooledSolver(parts, design, spread, self.earlier_studies(design.layout))
        needs_scoring = self.has_free_tables and parts.item_terms  # counting cannot fit such a term
        return PooledSolver(parts, design, None, None) if needs_scoring else self.ml_solver(design)

    def ml_solver(self, design: Design) -> Solver:
        """Return the solver of maximum likelihood."""
        return PooledSolver(self.parts(design.layout), design, None, None)

    def is_symmetric(self, layout: Layout, *, with_prior: bool = True) -> bool:
        """Say whether reversing the states leaves the posterior as it is."""
        parts = self.compose(layout)
        response, states = parts.response, parts.states
        if not response.mirrored or layout.has_gold or layout.has_probabilities:
            return False
        mirrored_means = response.hierarchy.mean[response.hierarchy.signs(*response.mirrored) < 0]
        is_lopsided = (
            mirrored_means.any() or (isinstance(states, Classes) and np.ptp(states.concentration)) or self.known
        )
        return not (with_prior and is_lopsided)

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        if not self.is_symmetric(layout, with_prior=is_pooled(draws)):
            return draws
        parts = self.parts(layout)
        is_backwards = parts.response.direction(draws, NUMPY) @ layout.n_ratings < 0
        mirrored = parts.response.reversed(draws) | parts.states.mirrored(draws)
        mirrored |= parts.predictors.mirrored(draws, parts.response.mirrored)
        for term in parts.item_terms:
            mirrored |= term.mirrored(draws)
        return changed_where(is_backwards, mirrored, draws)

    def doubts(self, draws: Draws) -> dict[str, Any]:
        text = "met no item of some class, so maximum likelihood cannot score them (NaN); other methods can"
        return {text: np.atleast_2d(marked(draws, "lacks_class")).all(axis=0)}

    def prior_draw(self, layout: Layout, rng: np.random.Generator) -> Parameters:
        parts = self.parts(layout)
        drawn = parts.priors.sample(rng) | parts.response.hierarchy.sample(layout.n_annotators, rng)
        if insight := parts.link.insight:
            drawn["insight_spread"] = insight.of_spread.sample(rng)
            drawn["insight"] = rng.normal(0, drawn["insight_spread"], layout.n_annotators)
        standard = rng.normal(0, parts.predictors.sd)
        drawn["effects"] += parts.predictors.shift(standard)
        drawn |= parts.predictors.parameters(standard) | parts.response.at(drawn["effects"])
        for term in parts.item_terms:
            drawn |= term.derived(drawn, None)
        return parts.with_link(drawn)

    def log_prior(self, draws: Draws, layout: Layout) -> Draws:
        parts = self.parts(layout)
        found = super().log_prior(draws, layout) | parts.priors.log_densities(draws) | parts.predictors.log_prior(draws)
        if insight := parts.link.insight:
            found["insight_spread"] = insight.of_spread.log_density(draws["insight_spread"])
            del found["insight"]
        if earlier := self.earlier_studies(layout):
            found["known"] = earlier.log_likelihood(parts.by_class(draws))
        return found

    def replicate(
        self, parameters: Parameters, data: Ratings, layout: Layout, rng: np.random.Generator
    ) -> tuple[IntArray, IntArray]:
        parts = self.parts(layout)
        states, link = np.exp(parts.states.log_weights(parameters)), np.exp(parts.log_links(parameters))
        for term in parts.item_terms:
            if isinstance(term, TruthFormula):
                states = term.item_chances(parameters, data)
        if parts.question_links:
            link = link[data.question_codes]  # (item, class, state)
            truth = drawn_truth(safe_log(np.vecdot(states[:, None], link)), parameters, data, layout, rng)
            state = draw_categories(states * link[np.arange(len(truth)), truth], rng)
        else:
            truth = drawn_truth(safe_log(states @ link.T), parameters, data, layout, rng)
            state = truth if parts.own_link is None else draw_categories(states * link[truth], rng)
        levels = parts.likelihood.draw(parameters, state, data, rng)
        return truth, with_shared_errors(levels, data, self.structure.repeat_correlation, rng)

    def fill(self, blank: Ratings, given: Mapping[str, ArrayLike], rng: np.random.Generator) -> Simulation[Ratings]:
        """Where the truth depends on the ratings themselves, it is drawn again once they are there."""
        study = super().fill(blank, given, rng)
        design = self.design(study.ratings)
        parts = self.parts(design.layout)
        if not (parts.face_value or parts.link.insight):
            return study
        chances = self.item_probabilities(as_draws(study.parameters), design)[0, design.row]
        labels = pd.Index(design.layout.classes).take(draw_categories(chances, rng))
        return replace(study, truth=pd.Series(labels, blank.items, name="truth"))

    def _with_terms(self, data: Ratings, *, with_prior: bool) -> tuple[Ratings, dict[str, Terms]]:
        """Return the ratings with any terms by item, and the terms of each formula."""
        formulas = {} if self.formulas is None else checked(self.formulas)
        terms: dict[str, Terms] = {}
        questions, question = data.questions, data.question_codes
        formula = formulas.get("truth")
        if questions is not None and len(questions) > 1:
            formula = with_question(formula)
        if formula is not None and "truth" not in self.roles:
            what = "no formula for the truth" if questions is None else "one question"
            raise DataError(f'"{self.name}" takes {what}. Use the model "dawid_skene".')
        if formula == QUESTION and questions is not None and question is not None:
            terms["truth"] = Terms.of_questions(questions, question)
        elif formula is not None:
            own, covariates = Terms.of("truth", formula, data.item_facts, question)
            if own.names:
                terms["truth"], data = own, replace(data, covariates=covariates)
        for role in ("skill", "leniency"):
            is_pooled_role = with_prior and role in self.roles
            if role in formulas and not is_pooled_role:
                why = f'"{self.name}" has no {role}' if with_prior else 'maximum likelihood pools nobody. Use "map"'
                raise DataError(f"The formula for {role} cannot be used: {why}.")
            if is_pooled_role and (found := annotator_terms(role, formulas.get(role), data)):
                terms[role] = found
        return data, terms
