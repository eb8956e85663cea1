"""All that follows from a model's parts and their priors: EM, orientation, simulation and the PyMC graph."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.base import Solver
from bayes_annot.models.design import ITEM_WEIGHT, Design, Layout
from bayes_annot.models.draws import Dims, Draws, Parameters, as_draws, changed_where, n_draws
from bayes_annot.models.formulas.syntax import ROLES, checked
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.generative import Generative, drawn_truth
from bayes_annot.models.mixture import Mixture
from bayes_annot.models.parts import trust
from bayes_annot.models.parts.hierarchy import Hierarchy, is_pooled
from bayes_annot.models.parts.known import Imagined, placed
from bayes_annot.models.parts.link_draws import LINK_DRAWS, MOST_GOLD, given_gold, stratified_noise
from bayes_annot.models.parts.populations import SD, Regressing
from bayes_annot.models.solver import NewtonSolver
from bayes_annot.models.study import annotator_terms
from bayes_annot.numerics.backend import NUMPY, Array
from bayes_annot.numerics.mixture import TINY, draw_categories, safe_log

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder


@dataclass(frozen=True)
class Composed(Mixture, Generative):
    """A model made of parts. A subclass is a frozen dataclass of options, with a `name` and a method `compose`."""

    roles: ClassVar[tuple[str, ...]] = ROLES
    """What it takes formulas for."""
    heeds_reference: ClassVar[bool] = False

    known: Any = field(default=(), kw_only=True)
    """Maps single annotators to what is `Known` of them. Fitting adds their positions."""

    formulas: Any = field(default=None, kw_only=True, hash=False)
    """Maps "truth", "skill" or "leniency" to a right-hand side over the facts by item or by annotator."""

    posterior_size: int = field(default=1, kw_only=True, repr=False, compare=False)
    """How many draws its fit has. Many repay compiled code."""

    def for_posterior(self, size: int) -> Self:
        return replace(self, posterior_size=size)

    def without_items(self) -> Self:
        own = {"truth": self.terms["truth"].without_rows()} if "truth" in self.terms else {}
        return replace(self, terms=self.terms | own)

    def with_formulas(self, formulas: Any) -> Self:
        return replace(self, formulas=checked(self.formulas) | checked(formulas))

    def for_study(self, data: Ratings, *, with_prior: bool = True) -> tuple[Ratings, Self]:
        formulas, reference = checked(self.formulas), data.reference
        terms: dict[str, Terms] = {}
        data, _ = super().for_study(replace(data, reference=()) if self.heeds_reference and reference else data)
        data = replace(data, reference=reference) if reference else data
        if "truth" in formulas:
            if "truth" not in self.roles:
                raise DataError(f'"{self.name}" takes no formula for the truth. Use the model "dawid_skene".')
            own, covariates = Terms.of("truth", formulas["truth"], data.item_facts)
            terms, data = ({"truth": own}, replace(data, covariates=covariates)) if own.names else (terms, data)
        for role in ("skill", "leniency"):
            if role in formulas and not (with_prior and role in self.roles):
                why = f'"{self.name}" has no {role}' if with_prior else 'maximum likelihood pools nobody. Use "map"'
                raise DataError(f"The formula for {role} cannot be used: {why}.")
            if with_prior and role in self.roles and (found := annotator_terms(role, formulas.get(role), data)):
                terms[role] = found
        return data, replace(self, terms=terms)

    def resolved(self, annotators: pd.Index, ratings_per_item: float) -> Self:
        return replace(self, known=placed(self.known, annotators), posterior_size=1)

    def hierarchy(self, layout: Layout) -> Hierarchy:
        return self.parts(layout).response.hierarchy

    def dims(self, layout: Layout) -> Dims:
        return super().dims(layout) | {ITEM_WEIGHT: ("item", "truth")}

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        own: dict[str, list[Any]] = {f"{role}_term": list(terms.names) for role, terms in self.terms.items()}
        own |= {"state": list(range(self.parts(layout).states.size))} if "truth" in self.terms else {}
        return super().coords(layout) | own | {"link_coordinate": list(self.parts(layout).link.coordinates)}

    def for_new_items(self, data: Ratings, layout: Layout) -> Design:
        covariates = self.terms["truth"].standardised(data.item_facts) if "truth" in self.terms else None
        return super().for_new_items(replace(data, covariates=covariates), layout)

    def imagined(self, layout: Layout) -> Imagined | None:
        return Imagined.of(self.known, layout) if self.known else None

    def solver(self, layout: Layout, *, with_prior: bool) -> Solver:
        if self.known and not with_prior:
            raise DataError('known= is a prior, and maximum likelihood uses none. Use the method "map".')
        solver: Solver = (
            NewtonSolver.of(self.parts(layout), layout, self.imagined(layout)) if with_prior else self.ml_solver(layout)
        )
        if populations := self.parts(layout).populations:
            inner = solver if with_prior else Composed.ml_solver(self, layout)
            solver = Regressing(inner, populations, with_prior / SD**2)
        return trust.Trusting.of(solver, len(layout.classes)) if layout.has_probabilities else solver

    def ml_solver(self, layout: Layout) -> Solver:
        return NewtonSolver.of(self.parts(layout), layout, None).flat()

    def is_symmetric(self, layout: Layout, *, with_prior: bool = True) -> bool:
        """Whether reversing the states leaves the posterior as it is."""
        states, response = self.parts(layout).states, self.parts(layout).response
        means = response.hierarchy.mean[response.hierarchy.signs(*response.mirrored) < 0]
        lopsided = means.any() or not states.is_symmetric or self.known
        return bool(response.mirrored) and not (
            layout.has_gold or layout.has_probabilities or (with_prior and lopsided)
        )

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        if not self.is_symmetric(layout, with_prior=is_pooled(draws)):
            return draws
        parts = self.parts(layout)
        backwards = parts.response.lean(draws, NUMPY) @ layout.n_ratings < 0
        mirrored = parts.response.reversed(draws) | parts.states.mirrored(draws)
        mirrored |= parts.predictors.mirrored(draws, parts.response.mirrored)
        mirrored |= parts.populations.mirrored(draws) if parts.populations else {}
        return changed_where(backwards, mirrored, draws)

    def doubts(self, draws: Draws) -> dict[str, Any]:
        text = "met no item of some class, so maximum likelihood cannot score them (NaN); other methods can"
        return {text: np.atleast_2d(self.unscored(draws)).all(axis=0)}

    def link_draws(self, draws: Draws, design: Design, rng: np.random.Generator) -> Draws:
        """The link given the gold. What the gold says is judged at the mean of the rating model's draws."""
        parts, imagined = self.parts(design.layout), self.imagined(design.layout)
        if not (link := parts.link).coordinates:
            return {}
        draws = {name: value for name, value in draws.items() if name not in link.dims}
        n, mean = LINK_DRAWS if n_draws(draws) == 1 else n_draws(draws), {k: v.mean(axis=0) for k, v in draws.items()}
        if not (design.layout.has_gold or imagined):
            return link.parameters(draws, stratified_noise(n, len(link.sd), rng))
        rows = np.flatnonzero(design.gold != UNKNOWN)
        rows = rows.repeat(design.weight[rows].astype(int))
        gold = design.take(np.sort(rng.permutation(rows)[:MOST_GOLD]))
        chances = self.under_any_link(as_draws(mean), gold)

        def log_chances(offsets: FloatArray) -> FloatArray:
            at = as_draws(mean) | link.parameters(mean, offsets)
            found = safe_log(chances(at)[:, np.arange(gold.n_rows), gold.gold])
            return np.c_[found, imagined.log_likelihood(parts.by_class(at))] if imagined else found

        return link.parameters(draws, given_gold(log_chances, n, len(link.sd), rng))

    def implied(self, draws: Draws, layout: Layout) -> Draws:
        return self.parts(layout).response.at(draws["effects"])

    def prior_draw(self, layout: Layout, rng: np.random.Generator) -> Parameters:
        parts = self.parts(layout)
        drawn = parts.states.sample(rng) | parts.response.hierarchy.sample(layout.n_annotators, rng)
        if parts.predictors:
            standard = rng.normal(0, parts.predictors.sd)
            drawn["effects"] += parts.predictors.shift(standard)
            drawn |= parts.predictors.parameters(standard)
        drawn |= parts.response.at(drawn["effects"]) | (
            parts.populations.sample(drawn, rng) if parts.populations else {}
        )
        drawn |= parts.link.sample(drawn, rng)
        return drawn | trust.sample(len(layout.classes), rng) if layout.has_probabilities else drawn

    def log_prior(self, draws: Draws, layout: Layout) -> Draws:
        parts = self.parts(layout)
        found = super().log_prior(draws, layout) | parts.states.log_prior(draws) | parts.predictors.log_prior(draws)
        found |= parts.populations.log_prior(draws) if parts.populations else {}
        if imagined := self.imagined(layout):
            found["known"] = imagined.log_likelihood(parts.by_class(draws))
        return found | parts.link.log_prior(draws) | (trust.log_prior(draws) if layout.has_probabilities else {})

    def replicate(
        self, parameters: Parameters, data: Ratings, layout: Layout, rng: np.random.Generator
    ) -> tuple[IntArray, IntArray]:
        parts = self.parts(layout)
        if parts.populations and data.covariates is not None:
            states = parts.populations.chances(parameters, data.covariates)
            link = np.exp(parts.link.log_table(parameters))
            truth = drawn_truth(safe_log(states @ link.T), parameters, data, layout, rng)
            state = draw_categories(states * link[truth], rng)
        else:
            truth = drawn_truth(safe_log(parts.shares(parameters)), parameters, data, layout, rng)
            state = parts.link.draw(parts.log_joint(parameters), truth, rng)
        return truth, parts.response.draw(parameters, state, data, rng)

    def declare(self, graph: "Builder", data: Ratings, design: Design, shares: Array, evidence: Array) -> None:
        layout, parts = design.layout, self.parts(design.layout)
        parameters, population, weight = self.declare_parameters(graph, design, shares, evidence)
        log_prior, group = parts.states.log_weights(parameters, graph)[None], design.item_gold + 1
        if weight is not None:
            weight += graph.constant(parts.link.allowed(design.item_gold))
            log_prior, group = log_prior + parts.link.by_state(parameters, weight, graph), np.arange(len(group))
        elif layout.has_gold:
            log_prior = parts.log_prior(parameters, graph)
        if trust.BY_STATE in parameters:
            log_prior = log_prior[graph.constant(group)] if group.any() else log_prior
            log_prior, group = log_prior + parameters[trust.BY_STATE], np.arange(len(group))
        structure, table = parts.response.observed(graph, parameters, data, group)
        tables = table, parts.response.table(parameters, graph)
        reported = parameters | parts.link.for_reports(parameters, design, structure, graph.origin.levels, *tables)
        graph.all_named(layout.truth.all_scores(parts.by_class(reported, graph), population))
        graph.observe(*parts.link.observed(parameters, design, weight, structure, log_prior, table))

    def declare_parameters(
        self, graph: "Builder", design: Design, shares: Array, evidence: Array
    ) -> tuple[Parameters, Array, Array]:
        """The parameters, the classes' shares, and any log weights (item, class) that the user's own model adds."""
        layout, parts = design.layout, self.parts(design.layout)
        response, by_item = parts.response, shares is not None and shares.ndim == 2
        if shares is not None and not parts.link.takes_shares:
            raise DataError(
                f"The prevalence of {self.name} follows from its other variables. Give what you know of each item as "
                "evidence=, or use the prevalence= of ba.DawidSkene()."
            )
        overall = shares.mean(axis=0) if by_item else shares
        parameters = parts.states.declare(graph, overall)
        coefficients, shift = parts.predictors.declare(graph)
        effects = response.hierarchy.declare(graph, layout.n_ratings, response.mirrored[:1], shift)
        parameters |= coefficients | graph.all_named(response.parameters(effects, graph))
        parameters |= graph.all_named(parts.link.declare(graph, parameters, overall))

        population = parts.shares(parameters, graph)
        if "prevalence" not in graph.variables:
            graph.named("prevalence", layout.truth.reported(population))
        if self.is_symmetric(layout):
            graph.anchor(response.lean(parameters, graph) @ graph.constant(layout.n_ratings))
        if imagined := self.imagined(layout):
            graph.potential("known", imagined.log_likelihood(parts.by_class(parameters, graph), graph))
        if layout.has_probabilities:
            parameters[trust.BY_STATE] = graph.log(trust.declare(graph, design) @ graph.constant(parts.link.apparent))
        if parts.populations and design.covariates is not None:
            if by_item:
                raise DataError("A formula for the truth and a prevalence by item say the same thing. Give one.")
            parameters |= parts.populations.declare(graph, parameters)
            rows, row = np.unique(design.covariates, axis=0, return_inverse=True)
            ratio = parts.populations.log_ratio(parameters, rows, graph)[graph.constant(row[design.row])]
            parameters[trust.BY_STATE] = parameters.get(trust.BY_STATE, 0) + ratio
        if not by_item and evidence is None:
            return parameters, population, None
        weight = graph.log((shares + TINY) / (population + TINY)) if by_item else 0
        return parameters, population, graph.named(ITEM_WEIGHT, weight if evidence is None else weight + evidence)
