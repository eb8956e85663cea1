"""Formulas for annotators' skill and leniency, which move the mean of the hierarchy:

effect[annotator] ~ Normal(typical + terms[annotator] · coefficients, spread)
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts.hierarchy import Hierarchy, log_normal
from bayes_annot.numerics.backend import NUMPY, Array, Backend

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder


@dataclass(frozen=True, eq=False)
class Predictors:
    hierarchy: Hierarchy
    terms: dict[str, Terms]
    """By the kind of effect that they predict."""

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def dims(self) -> Dims:
        return {name: (f"{t.role}_term",) for t in self.terms.values() for name in (t.standard, t.coefficients)}

    def prior_sd(self, kind: str) -> float:
        """Kinds of annotator may differ by as much as the typical one is in doubt, or as two annotators often do."""
        prior = self.hierarchy.kinds[kind][0]
        return max(prior.sd, 2 * prior.spread)

    @cached_property
    def sd(self) -> FloatArray:
        """(coefficient,), for all the formulas side by side."""
        return np.array([self.prior_sd(kind) for kind, terms in self.terms.items() for _ in terms.names])

    @cached_property
    def onto(self) -> FloatArray:
        """(coefficient, effect): 1 for the effect that each moves."""
        kinds = [list(self.hierarchy.kinds).index(kind) for kind, terms in self.terms.items() for _ in terms.names]
        return np.equal.outer(kinds, self.hierarchy.kind).astype(float)

    @cached_property
    def matrix(self) -> FloatArray:
        """(annotator, coefficient)"""
        return np.hstack([terms.matrix for terms in self.terms.values()])

    def shift(self, standard: Array, xp: Backend = NUMPY) -> Array:
        """(annotator, effect), from all the coefficients."""
        return (xp.constant(self.matrix) * standard) @ xp.constant(self.onto) if self else 0.0

    def slopes(self, by_effect: FloatArray) -> FloatArray:
        """(coefficient,): a gradient in the shift (annotator, effect), carried back to the coefficients."""
        return (self.matrix.T @ by_effect * self.onto).sum(axis=1) if self else np.empty(0)

    def fitted(self, effects: FloatArray, precision: FloatArray) -> FloatArray:
        """The coefficients' mode. Each formula's terms are centred and uncorrelated, so each has its own equation."""
        return self.slopes(effects * precision) / (self.onto @ precision * len(effects) / 4 + self.sd**-2)

    def parameters(self, standard: FloatArray) -> Parameters:
        ends = np.cumsum([len(terms.names) for terms in self.terms.values()], dtype=int)
        parts = zip(self.terms.values(), np.split(standard, ends, axis=-1), strict=False)
        return {name: value for terms, own in parts for name, value in terms.parameters(own).items()}

    def declare(self, graph: "Builder") -> tuple[Parameters, Array]:
        """The parameters in PyMC, and their shift."""
        found: Parameters = {}
        for kind, terms in self.terms.items():
            standard = graph.free(terms.standard, "Normal", 0, self.prior_sd(kind))
            found |= graph.all_named(terms.parameters(standard, graph))
        if not self:
            return found, None
        return found, self.shift(graph.joined([found[terms.standard] for terms in self.terms.values()]), graph)

    def log_prior(self, draws: Draws) -> Draws:
        return {t.standard: log_normal(draws[t.standard], 0, self.prior_sd(kind)) for kind, t in self.terms.items()}

    def mirrored(self, draws: Draws, flipped: tuple[str, ...]) -> Draws:
        own = (terms for kind, terms in self.terms.items() if kind in flipped)
        return {name: -draws[name] for terms in own for name in (terms.standard, terms.coefficients)}
