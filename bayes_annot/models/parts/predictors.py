"""Formulas for annotators' skill and leniency, which move the mean of the hierarchy:

effect[annotator] ~ Normal(typical + terms[annotator] · coefficients, spread)
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts.hierarchy import Hierarchy
from bayes_annot.models.parts.priors import log_normal


@dataclass(frozen=True, eq=False)
class Predictors:
    """These are all the formulas for annotators. Their standardised coefficients stand side by side."""

    hierarchy: Hierarchy
    terms: dict[str, Terms]
    """These are the formulas' terms, by the kind of effect that they predict."""

    @property
    def dims(self) -> Dims:
        """These are the dimensions of the coefficients, in both units."""
        return {name: (f"{t.role}_term",) for t in self.terms.values() for name in (t.standard, t.coefficients)}

    @cached_property
    def sd(self) -> FloatArray:
        """This is each coefficient's prior sd."""
        return np.array([self.hierarchy.kinds[kind].coefficient_sd for kind in self._kinds])

    def shift(self, standard: FloatArray) -> FloatArray | float:
        """Return what the coefficients add to each annotator's effects, as (annotator, effect)."""
        return (self._matrix * standard) @ self._onto if self.terms else 0.0

    def gradient(self, by_shift: FloatArray) -> FloatArray:
        """Carry a gradient in the shift back to the coefficients."""
        return (self._matrix.T @ by_shift * self._onto).sum(axis=1) if self.terms else np.empty(0)

    def fitted(self, effects: FloatArray, precision: FloatArray) -> FloatArray:
        """Return the coefficients' mode. Terms are centred and uncorrelated, with a variance of ¼."""
        return self.gradient(effects * precision) / (self._onto @ precision * len(effects) / 4 + self.sd**-2)

    def parameters(self, standard: FloatArray) -> Parameters:
        """Return each formula's coefficients by name, in both units."""
        found: Parameters = {}
        start = 0
        for terms in self.terms.values():
            found |= terms.parameters(standard[..., start : start + len(terms.names)])
            start += len(terms.names)
        return found

    def log_prior(self, draws: Draws) -> Draws:
        """Return the log density of each draw of each formula's coefficients."""
        sds = {terms.standard: self.hierarchy.kinds[kind].coefficient_sd for kind, terms in self.terms.items()}
        return {name: log_normal(draws[name], 0, sd) for name, sd in sds.items()}

    def mirrored(self, draws: Draws, flipped: tuple[str, ...]) -> Draws:
        """Return the coefficients of these kinds of effect, negated."""
        own = [terms for kind, terms in self.terms.items() if kind in flipped]
        return {name: -draws[name] for terms in own for name in (terms.standard, terms.coefficients)}

    @property
    def _kinds(self) -> list[str]:
        return [kind for kind, terms in self.terms.items() for _ in terms.names]

    @cached_property
    def _onto(self) -> FloatArray:
        """This is 1 for the effect that each coefficient moves, as (coefficient, effect)."""
        positions = [list(self.hierarchy.kinds).index(kind) for kind in self._kinds]
        return np.equal.outer(positions, self.hierarchy.kind).astype(float)

    @cached_property
    def _matrix(self) -> FloatArray:
        return np.hstack([terms.matrix for terms in self.terms.values()])
