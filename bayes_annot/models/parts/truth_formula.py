"""A formula for the truth, by which items differ in how likely each state is:

    P(state | item) ∝ P(state) exp(offset[state] + terms[item] · coefficients × score[state])

With two classes this is a logistic regression. The offsets make the mean over the study's items P(state) itself, so the
prevalence, its prior and all that follows from them keep their meaning.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts.item_terms import ItemTerm, TermDerivatives
from bayes_annot.models.parts.priors import Normal
from bayes_annot.models.parts.states import States

SINKHORN_ROUNDS = 40
"""The offsets come from so many rounds of Sinkhorn's iteration."""
OFFSET = "truth_offset"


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
        return {self.terms.coefficients: self.priors[0].dims, OFFSET: ("state",)}

    def derived(self, parameters: Parameters, design: Design | None) -> Parameters:
        kernel = softmax(self._tilts(parameters, self.terms.matrix), axis=-1) + 1e-100  # (..., pattern, state)
        weights, shares = np.exp(self.states.log_weights(parameters)), np.array(self.terms.shares)
        factor = np.ones(weights.shape)
        for _ in range(SINKHORN_ROUNDS):
            by_pattern = shares / (kernel @ (weights * factor)[..., None])[..., 0]
            factor = 1 / (by_pattern[..., None, :] @ kernel)[..., 0, :]
        return self.terms.parameters(parameters[self.terms.standard]) | {OFFSET: np.log(factor)}

    def log_ratio(self, parameters: Parameters, design: Design) -> FloatArray | None:
        return None if design.covariates is None else self._log_ratio(parameters, design.covariates)

    def chances(self, parameters: Parameters, rows: FloatArray) -> FloatArray:
        """Return P(state | terms) as (row, state), at one set of parameters."""
        return np.exp(self._log_ratio(parameters, rows) + self.states.log_weights(parameters))

    def sums(self, parameters: Parameters, design: Design, items: FloatArray) -> Parameters:
        """These are the log likelihood's gradients in the offsets and in the coefficients, each with the other held."""
        assert design.covariates is not None
        excess = items - self.chances(parameters, design.covariates) * design.weight[:, None]
        return {"by_offset": excess.sum(axis=0), "by_term": (self.states.scores @ excess.T @ design.covariates).ravel()}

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
        return flipped | {OFFSET: draws[OFFSET][..., ::-1]}

    def _tilts(self, parameters: Parameters, rows: FloatArray) -> FloatArray:
        """Return what the terms add to the log weights, as (..., row, state)."""
        linear, scores = parameters[self.terms.standard] @ rows.T, self.states.scores
        return linear[..., None] * scores if scores.ndim == 1 else linear.swapaxes(-1, -2) @ scores

    def _log_ratio(self, parameters: Parameters, rows: FloatArray) -> FloatArray:
        tilts = self._tilts(parameters, rows) + parameters[OFFSET][..., None, :]
        weights = np.exp(self.states.log_weights(parameters))[..., None, :]
        return tilts - np.log((weights * np.exp(tilts)).sum(axis=-1, keepdims=True))
