"""The prior and the M-step of a model that is made of parts. The M-step is one of Fisher scoring."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray
from bayes_annot.models.counting import lacks_a_class
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.known import EarlierStudies
from bayes_annot.models.parts.priors import Dirichlet, Normal, Prior, Priors
from bayes_annot.models.parts.states import Classes
from bayes_annot.models.protocols import Expectations, added
from bayes_annot.models.shared_derivatives import through_the_link, through_the_shifts, through_the_tables
from bayes_annot.numerics.backend import NUMPY
from bayes_annot.numerics.newton import DAMPING, Information

LONGEST_STEP = 1.5
"""No effect moves further than this in one step, and no shared parameter further than 1."""
FIRST_STEPS = 4
LONGEST_EXPANSION = 0.3
"""Nor do all the effects move together further than this."""

type Curvatures = list[tuple[slice, FloatArray]]
"""These are runs of the shared parameters, each with its information as a matrix or as a diagonal."""


class Vector(NamedTuple):
    """These are views of the parts of vectors along the last axis."""

    effects: FloatArray  # (..., annotator, effect)
    typical: FloatArray  # (..., effect)
    coefficients: FloatArray  # (..., term), of the formulas for skill and leniency
    shared: FloatArray

    def joined(self) -> FloatArray:
        """Return one vector's parts end to end."""
        return np.concatenate([self.effects.ravel(), self.typical, self.coefficients, self.shared])


class Derivatives(NamedTuple):
    """This is the log posterior's gradient, with the likelihood's information."""

    gradient: Vector
    of_effects: Information
    of_shared: Curvatures


@dataclass(frozen=True, eq=False)
class PooledSolver:
    """Effects are pooled if `spread` is given. Without it the fit is by maximum likelihood.

    The link's parameters are in the vector if gold or an earlier study speaks of them. Otherwise the likelihood does
    not depend on them, and their posterior is their prior.
    """

    parts: Parts
    design: Design
    spread: FloatArray | None
    earlier: EarlierStudies | None
    determined: FloatArray | None = None
    """This is the share (annotator, effect) that each one's own ratings determine, as of the spreads' update."""

    @property
    def blocks(self) -> tuple[int, int]:
        return self.design.layout.n_annotators, len(self.parts.response.hierarchy.kind)

    @property
    def learns_link(self) -> bool:
        """This says whether the link's parameters are in the vector."""
        return bool(self.parts.truth_priors and (self.design.layout.has_gold or self.earlier))

    @cached_property
    def priors(self) -> Priors:
        """These are the priors of the vector's shared parameters."""
        used = [one for one in self.parts.priors.each if self.learns_link or one not in self.parts.truth_priors]
        return Priors(used if self.spread is not None else map(_flattened, used))

    @cached_property
    def precision(self) -> FloatArray:
        """This is the prior precision of each effect about its typical value."""
        kind = self.parts.response.hierarchy.kind
        return np.zeros(len(kind)) if self.spread is None else self.spread[kind] ** -2

    def split(self, x: FloatArray) -> Vector:
        """Return the parts of vectors along the last axis."""
        n, size = self.blocks
        effects, typical = x[..., : n * size], x[..., n * size : (n + 1) * size]
        rest, n_terms = x[..., (n + 1) * size :], len(self.parts.predictors.sd)
        return Vector(effects.reshape(*x.shape[:-1], n, size), typical, rest[..., :n_terms], rest[..., n_terms:])

    def parameters(self, x: FloatArray) -> Parameters:
        parts, vector = self.parts, self.split(x)
        found = parts.response.at(vector.effects) | self.priors.values(vector.shared)
        if self.spread is not None:
            spread = np.broadcast_to(self.spread, (*x.shape[:-1], len(self.spread)))
            found |= {"effects": vector.effects, "typical": vector.typical, "spread": spread}
            found |= parts.predictors.parameters(vector.coefficients)
        for term in parts.item_terms:
            found |= term.derived(found, self.design)
        if self.learns_link and parts.link.insight:
            found["insight_spread"] = np.full(x.shape[:-1], parts.link.insight.spread)
        return parts.with_link(found) if self.learns_link else found

    def begin(self, expected: Expectations) -> FloatArray:
        parts, cells = self.parts, expected.counts["cells"]
        shared = self.priors.centre.copy()
        if isinstance(parts.states, Classes):
            log_items = np.log(expected.counts["states"] + 1)
            shared[self.priors.places["prevalence"]] = log_items[1:] - log_items[0]
        effects = parts.response.guess(cells)
        vector = Vector(effects, effects.mean(axis=0), np.zeros(len(parts.predictors.sd)), shared)
        for _ in range(FIRST_STEPS):
            gradient, information = parts.response.linearise(vector.effects, cells)
            step = self._effects_step(gradient - self.precision * self._deviations(vector), information)
            vector = self._with_effects(vector, vector.effects + step)
        return vector.joined()

    def log_prior(self, x: FloatArray) -> float:
        vector, hierarchy = self.split(x), self.parts.response.hierarchy
        found = self.priors.kernel(vector.shared)[0]
        if self.earlier:
            found += float(self.earlier.log_likelihood(self.parts.by_class(self.parameters(x))))
        if self.spread is None:
            return found
        squares = (self._deviations(vector) ** 2 @ self.precision).sum()
        squares += (((vector.typical - hierarchy.mean) / hierarchy.sd) ** 2).sum()
        squares += ((vector.coefficients / self.parts.predictors.sd) ** 2).sum()
        return found - float(squares) / 2

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        return self._derivatives(x, self.parameters(x), expected).gradient.joined()

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        return self.ascent(x, expected)[1]

    def ascent(self, x: FloatArray, expected: Expectations) -> tuple[FloatArray, FloatArray]:
        vector, parameters = self.split(x), self.parameters(x)
        derivatives = self._derivatives(x, parameters, expected)
        step = self._effects_step(derivatives.gradient.effects, derivatives.of_effects)
        if self.determined is not None:
            step += _if_uphill(self._step_in_common(vector, step, self.determined), derivatives.gradient)
        if self.parts.expansion and self.spread is not None:
            moves, information = self.parts.expansion(vector.effects, parameters)
            along = self._step_along(moves, expected.counts["states"].sum() * information, derivatives.gradient)
            step += _if_uphill(along, derivatives.gradient)
        stepped = self._with_effects(vector, vector.effects + step)
        shared = vector.shared + self._shared_step(vector.shared, derivatives)
        return derivatives.gradient.joined(), stepped._replace(shared=shared).joined()

    def insight_curvature(self, expected: Expectations) -> FloatArray:
        """Return about the curvature in each annotator's insight, with which the vector ends if it has any."""
        if "insight" not in self.priors.places:
            return np.empty(0)
        return self.priors.kernel(self.priors.centre)[2][self.priors.places["insight"]] + _diagonal(expected.counts)

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        solver, change = self._with_fitted_hierarchy(x, expected)
        insight = self.parts.link.insight
        if insight is None or "insight_information" not in expected.counts:
            return solver, change
        values = self.split(x).shared[self.priors.places["insight"]]
        fitted = insight.fitted(values, sparse.csr_array(expected.counts["insight_information"]))
        return replace(solver, parts=self.parts.with_insight(fitted)), max(
            change, abs(np.log(fitted.spread / insight.spread))
        )

    def _with_fitted_hierarchy(self, x: FloatArray, expected: Expectations) -> tuple[Self, float]:
        if self.spread is None:
            return self, 0.0
        vector, derivatives = self.split(x), self._derivatives(x, self.parameters(x), expected)
        # The spreads answer to where the effects are heading, which one Newton step foresees without a pass.
        step = derivatives.of_effects.solve(self.precision, derivatives.gradient.effects)
        deviations = self._deviations(self._with_effects(vector, vector.effects + step))
        variances = derivatives.of_effects.variances(self.precision)
        spread = self.parts.response.hierarchy.fitted_spread(deviations, variances, self.spread)
        determined = (1 - self.precision * variances).clip(0)
        return replace(self, spread=spread, determined=determined), float(np.abs(np.log(spread / self.spread)).max())

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        parts, found = self.parts, self.parameters(x)
        if not self.learns_link:
            link = Priors(parts.truth_priors)
            found = parts.with_link(found | link.values(link.centre))
            found |= {"insight_spread": np.array(parts.link.insight.median)} if parts.link.insight else {}
        if self.spread is not None:
            return found
        cells = expected.counts["cells"]
        marks = {"lacks_class": lacks_a_class(cells)} if isinstance(parts.states, Classes) else {}
        return found | marks | parts.response.undefined(self.split(x).effects, cells)

    def _derivatives(self, x: FloatArray, parameters: Parameters, expected: Expectations) -> Derivatives:
        parts, vector = self.parts, self.split(x)
        by_shared, of_shared, counts = self._shared_derivatives(x, parameters, expected.counts)

        by_effects, of_effects = parts.response.linearise(vector.effects, counts["cells"])
        if self.learns_link and "link" in counts:
            by_effects = by_effects + through_the_link(parts, vector.effects, parameters, counts)

        hierarchy, pull = parts.response.hierarchy, self.precision * self._deviations(vector)
        by_typical = pull.sum(axis=0) - (self.spread is not None) * (vector.typical - hierarchy.mean) / hierarchy.sd**2
        by_coefficients = parts.predictors.gradient(pull) - vector.coefficients / parts.predictors.sd**2
        return Derivatives(Vector(by_effects - pull, by_typical, by_coefficients, by_shared), of_effects, of_shared)

    def _shared_derivatives(
        self, x: FloatArray, parameters: Parameters, counts: Parameters
    ) -> tuple[FloatArray, Curvatures, Parameters]:
        """Return the gradient and information in the shared parameters, and the counts with any earlier studies'."""
        parts, places, shared = self.parts, self.priors.places, self.split(x).shared
        gradient = self.priors.kernel(shared)[1]
        curvatures: Curvatures = []

        def add(place: slice, own_gradient: FloatArray, information: FloatArray) -> None:
            gradient[place] += own_gradient
            curvatures.append((place, information))

        for term in parts.item_terms:
            of_term = term.derivatives(parameters, counts)
            add(slice(places[term.priors[0].name].start, places[term.priors[-1].name].stop), *of_term[:2])
            counts = counts | {"states": of_term.states}
        counts = added(counts, self._earlier_counts(x))

        of_tables = self._priors_of_tables
        place = slice(0, len(of_tables))
        if parts.own_derivatives:
            own_gradient, information = parts.own_derivatives(parameters, counts)
            add(place, own_gradient[place], information[place])
        elif len(of_tables):
            with_link = self.learns_link and "link" in counts
            add(place, *through_the_tables(parts, of_tables, shared[place], parameters, counts, with_link=with_link))

        if self.learns_link and parts.face_value:  # the E-step has these derivatives
            name = parts.face_value.prior.name
            add(places[name], counts.get(name, np.zeros(1)), np.atleast_1d(counts.get(f"{name}_information", 0)))
        if self.learns_link and parts.question_links and "link" in counts:
            add(places[parts.question_links.prior.name], *through_the_shifts(parts, parameters, counts))
        if self.learns_link and parts.link.insight:
            add(places["insight"], counts.get("insight", np.zeros(1)), _diagonal(counts))
        return gradient, curvatures, counts

    @cached_property
    def _priors_of_tables(self) -> Priors:
        """These are the priors of the states' weights and of the link's table, with which the shared ones begin."""
        return Priors([*self.parts.states.priors, *(self.parts.link.priors if self.learns_link else ())])

    def _earlier_counts(self, x: FloatArray) -> Parameters:
        """Return the E-step of the earlier studies of known annotators."""
        if not self.earlier:
            return {}
        parts, parameters = self.parts, self.parameters(x)
        joint = np.exp(parts.log_joint(parameters))
        table = parts.response.by_cell(parameters, np.ones(self.design.layout.usage.shape, dtype=bool), NUMPY)
        within = parts.response.within_a_state
        cells, by_joint = self.earlier.expected(np.kron(joint, within).astype(float), table.swapaxes(1, 2))
        by_joint = by_joint.reshape(*joint.shape, len(within)).sum(axis=-1)
        return {
            "cells": cells,
            "states": by_joint.sum(axis=0),
            "link": by_joint,
            "n_checked": np.array(self.earlier.counts.sum()),
        }

    def _deviations(self, vector: Vector) -> FloatArray:
        """Return each effect's distance (annotator, effect) from what the hierarchy expects of it."""
        return vector.effects - vector.typical - self.parts.predictors.shift(vector.coefficients)

    def _effects_step(self, gradient: FloatArray, information: Information) -> FloatArray:
        """Return each annotator's Newton step."""
        step = information.solve(self.precision + DAMPING, gradient)
        if np.abs(step).max() > LONGEST_STEP:
            step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
        return step

    def _step_in_common(self, vector: Vector, step: FloatArray, determined: FloatArray) -> FloatArray:
        """Return what each annotator's step gains from Newton's step in the typical effects.

        Annotators who gave few ratings follow the typical effects and hold them in place, so separate steps creep.
        """
        precision, hierarchy = self.precision, self.parts.response.hierarchy
        gradient = precision * (self._deviations(vector) + step).sum(axis=0)
        gradient -= (vector.typical - hierarchy.mean) / hierarchy.sd**2
        common = np.clip(gradient / (precision * determined.sum(axis=0) + hierarchy.sd**-2), -1, 1)
        return (1 - determined) * common

    def _step_along(self, moves: FloatArray, information: FloatArray, gradient: Vector) -> FloatArray:
        """Return Newton's step along these moves (move, annotator, effect), which the typical effects follow."""
        of_typical = moves.mean(axis=1)
        of_deviations = moves - of_typical[:, None]
        of_prior = np.tensordot(of_deviations * self.precision, of_deviations, ([1, 2], [1, 2]))
        of_prior += (of_typical / self.parts.response.hierarchy.sd**2) @ of_typical.T
        slopes = np.tensordot(moves, gradient.effects) + of_typical @ gradient.typical
        lengths = np.linalg.solve(information + of_prior, slopes)
        return np.tensordot(lengths.clip(-LONGEST_EXPANSION, LONGEST_EXPANSION), moves, 1)

    def _with_effects(self, vector: Vector, effects: FloatArray) -> Vector:
        """Return the vector with these effects, and the typical values and coefficients that suit them best."""
        if self.spread is None:
            return vector._replace(effects=effects)
        precision, hierarchy = self.precision, self.parts.response.hierarchy
        total = precision * effects.sum(axis=0) + hierarchy.mean / hierarchy.sd**2
        typical = total / (len(effects) * precision + hierarchy.sd**-2)
        return Vector(effects, typical, self.parts.predictors.fitted(effects, precision), vector.shared)

    def _shared_step(self, shared: FloatArray, derivatives: Derivatives) -> FloatArray:
        """Return Newton's step in the shared parameters, run by run."""
        gradient, precision = derivatives.gradient.shared, self.priors.kernel(shared)[2] + DAMPING
        step = np.zeros(len(shared))
        for place, information in derivatives.of_shared:
            if information.ndim == 2:
                own = np.linalg.solve(information + np.diag(precision[place]), gradient[place])
                step[place] = own / max(np.abs(own).max(), 1)
            else:
                step[place] = np.clip(gradient[place] / (information + precision[place]), -1, 1)
        return step


def _if_uphill(shortcut: FloatArray, gradient: Vector) -> FloatArray:
    """Return this further step in the effects. One that begins downhill is dropped, as it could stall EM early."""
    slope = np.vdot(shortcut, gradient.effects) + shortcut.mean(axis=0) @ gradient.typical
    return shortcut if slope > 0 else np.zeros_like(shortcut)


def _diagonal(counts: Parameters) -> FloatArray:
    """Return the diagonal of the insights' information, of which there is none without gold."""
    return counts["insight_information"].diagonal() if "insight_information" in counts else np.zeros(1)


def _flattened(prior: Prior) -> Prior:
    """Maximum likelihood has no prior on the classes' shares or on a formula. What ratings cannot fix keeps its own."""
    if isinstance(prior, Dirichlet) and prior.name in ("prevalence", "class_shares"):
        return replace(prior, concentration=np.zeros(len(prior.concentration)))
    return replace(prior, sd=np.inf) if isinstance(prior, Normal) and prior.name == "truth_standard" else prior
