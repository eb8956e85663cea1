"""A formula for the truth, by which items differ in how likely each state is:

    P(state | item) ∝ P(state) exp(offset[state] + terms[item] · coefficients × score[state])

With two classes this is a logistic regression. The offsets make the mean over the study's items P(state) itself, so the
prevalence, its prior and all that follows from them keep their meaning.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts.item_terms import ItemTerm, TermDerivatives
from bayes_annot.models.parts.priors import Normal
from bayes_annot.models.parts.states import States
from bayes_annot.numerics.mixture import sum_by
from bayes_annot.numerics.sinkhorn import balancing_factors

OFFSET = "truth_offset"
BY_QUESTION = "question_states"
"""This names P(question, state), for a study with questions."""


@dataclass(frozen=True, eq=False)
class TruthFormula(ItemTerm):
    """This is the term of the facts by item."""

    states: States
    terms: Terms
    coefficient_sd: float

    @property
    def priors(self) -> tuple[Normal]:
        shape = (*self.states.scores.shape[:-1], len(self.terms.names))  # more than two classes have a row each
        return (Normal(self.terms.standard, 0, self.coefficient_sd, shape, ("truth", "truth_term")[-len(shape) :]),)

    @property
    def dims(self) -> Dims:
        dims: Dims = {self.terms.coefficients: self.priors[0].dims, OFFSET: ("state",)}
        return dims | {BY_QUESTION: ("question", "state")} if self.terms.questions else dims

    @cached_property
    def question_shares(self) -> FloatArray:
        """This is the share (question, pattern) of all the items that answer each question and have each pattern."""
        return np.eye(max(self.terms.questions) + 1)[:, self.terms.questions] * self.terms.shares

    def derived(self, parameters: Parameters, design: Design | None) -> Parameters:
        kernel = softmax(self._tilts(parameters, self.terms.matrix), axis=-1) + 1e-100  # (..., pattern, state)
        weights, shares = np.exp(self.states.log_weights(parameters)), np.array(self.terms.shares)
        factor = balancing_factors(kernel, weights, shares)
        found = self.terms.parameters(parameters[self.terms.standard]) | {OFFSET: np.log(factor)}
        if self.terms.questions:
            found[BY_QUESTION] = self.question_shares @ self.chances(parameters | found, self.terms.matrix)
        return found

    def log_ratio(self, parameters: Parameters, design: Design) -> FloatArray | None:
        if self.terms.are_the_questions:
            asked, place = np.unique(np.asarray(design.question), return_inverse=True)
            return self._log_ratio(parameters, self.terms.matrix[asked])[..., place, :]
        return None if design.covariates is None else self._log_ratio(parameters, design.covariates)

    def chances(self, parameters: Parameters, rows: FloatArray) -> FloatArray:
        """Return P(state | terms), as (..., row, state)."""
        return np.exp(self._log_ratio(parameters, rows) + self.states.log_weights(parameters)[..., None, :])

    def item_chances(self, parameters: Parameters, data: Ratings) -> FloatArray:
        """Return P(state) for each item of these ratings, or for all alike if they lack the terms."""
        if self.terms.are_the_questions:
            return self.chances(parameters, self.terms.matrix)[data.question_codes]
        if data.covariates is None:
            return np.exp(self.states.log_weights(parameters))
        return self.chances(parameters, data.covariates)

    def sums(self, parameters: Parameters, design: Design, items: FloatArray) -> Parameters:
        """These are the log likelihood's gradients in the offsets and in the coefficients, each with the other held."""
        rows, weight = design.covariates, design.weight
        if self.terms.are_the_questions:
            rows = self.terms.matrix
            weight = np.bincount(np.asarray(design.question), weight, len(rows))
            items = sum_by(np.asarray(design.question), items, len(rows))
        assert rows is not None
        excess = items - self.chances(parameters, rows) * weight[:, None]
        return {"by_offset": excess.sum(axis=0), "by_term": (self.states.scores @ excess.T @ rows).ravel()}

    def derivatives(self, parameters: Parameters, counts: Parameters) -> TermDerivatives:
        """The offsets follow from the rest, and their derivatives come from holding the mean over the items fixed."""
        rows, scores = self.terms.matrix, np.atleast_2d(self.states.scores)
        chances = self.chances(parameters, rows)
        joint = np.array(self.terms.shares)[:, None] * chances  # (pattern, state)
        weights = joint.sum(axis=0)

        # This is the mean's derivative in the offsets. Adding one to all of them changes nothing, so that is filled in.
        root = np.sqrt(weights) + 1e-150
        by_offset = (np.diag(weights) - chances.T @ joint) / root / root[:, None]
        scaled_inverse = np.linalg.inv(by_offset + np.outer(root, root) + 1e-9 * np.eye(len(root)))
        inverse = scaled_inverse / root / root[:, None]

        centred = scores - (chances @ scores.T)[..., None]  # (pattern, direction, state)
        across = np.einsum("ps,pds,pt->dts", joint, centred, rows, optimize=True).reshape(-1, len(weights))
        among = np.einsum("ps,pds,pes->pde", joint, centred, centred)
        among = np.einsum("pde,pt,pu->dteu", among, rows, rows, optimize=True).reshape(len(across), -1)

        n_items, by_mean = counts["states"].sum(), inverse @ counts["by_offset"]
        # Adding counts in proportion to the weights leaves their gradient alone, and keeps the step from overshooting.
        states = np.exp(self.states.log_weights(parameters)) * (
            n_items * np.linalg.eigvalsh(scaled_inverse)[-1] + by_mean
        )
        information = n_items * (among - across @ inverse @ across.T)
        return TermDerivatives(counts["by_term"] - across @ by_mean, information, states)

    def mirrored(self, draws: Draws) -> Draws:
        flipped = {name: -draws[name] for name in (self.terms.standard, self.terms.coefficients)}
        return flipped | {name: draws[name][..., ::-1] for name in (OFFSET, BY_QUESTION) if name in draws}

    def _tilts(self, parameters: Parameters, rows: FloatArray) -> FloatArray:
        """Return what the terms add to the log weights, as (..., row, state)."""
        linear, scores = parameters[self.terms.standard] @ rows.T, self.states.scores
        return linear[..., None] * scores if scores.ndim == 1 else linear.swapaxes(-1, -2) @ scores

    def _log_ratio(self, parameters: Parameters, rows: FloatArray) -> FloatArray:
        tilts = self._tilts(parameters, rows) + parameters[OFFSET][..., None, :]
        weights = np.exp(self.states.log_weights(parameters))[..., None, :]
        return tilts - np.log((weights * np.exp(tilts)).sum(axis=-1, keepdims=True))
