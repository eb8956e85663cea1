"""What makes items differ in their prior, in PyMC. `parts.trust` and `parts.truth_formula` give the reasons."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_annot.distributions.tables import as_one_operator
from bayes_annot.models.composed import Composed
from bayes_annot.models.graphs.pieces import dimension
from bayes_annot.models.parts.trust import Trust, log_probabilities
from bayes_annot.models.parts.truth_formula import BY_QUESTION, OFFSET, TruthFormula
from bayes_annot.models.study import Study
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.sinkhorn import balancing_factors


def with_item_terms(weights: Array, model: Composed, study: Study) -> Array:
    """Return P(state) (state,) times each item's factors, as (item, state)."""
    by_item = weights
    for term in model.parts(study.layout).item_terms:
        if isinstance(term, Trust):
            by_item = by_item * _of_probabilities(term, study)
        elif isinstance(term, TruthFormula):
            by_item = by_item * _of_facts(term, weights, study)
    return by_item


def _of_probabilities(term: Trust, study: Study) -> Array:
    """Return the likelihood (item, state) of a classifier's probabilities."""
    probabilities = study.design.probabilities
    assert probabilities is not None
    is_given = np.isfinite(probabilities[:, 0])
    trust = pm.Normal("trust", *term.trust)
    offset = pm.Normal("trust_offset", 0, term.offset_sd, dims="truth")
    recalibrated = pt.special.softmax(trust * log_probabilities(probabilities) + offset, axis=-1)
    mean = pm.Deterministic("trust_mean", (is_given / is_given.sum()) @ recalibrated, dims="truth")
    return (pt.where(is_given[:, None], recalibrated / mean, 1) + 1e-100) @ term.apparent


def _of_facts(term: TruthFormula, weights: Array, study: Study) -> Array:
    """Return P(state | the item's terms) / P(state), as (item, state)."""
    formula, scores = term.terms, term.states.scores
    dims = ("truth", dimension("truth_term", formula.names))[-scores.ndim :]
    standard = pm.Normal(formula.standard, 0, term.coefficient_sd, dims=dims)
    pm.Deterministic(formula.coefficients, formula.parameters(standard)[formula.coefficients], dims=dims)

    def tilts(rows: Array) -> Array:
        linear = rows @ standard.T
        return linear[:, None] * scores if scores.ndim == 1 else linear @ scores

    # These offsets make the mean over the items P(state) itself.
    # PyTensor's softmax keeps the number of rows in its compiled code, which would then serve one data set alone.
    log_kernel = tilts(formula.matrix)
    kernel = pt.exp(log_kernel - log_kernel.max(axis=1, keepdims=True))
    kernel = kernel / kernel.sum(axis=1, keepdims=True) + 1e-100
    factor = as_one_operator(balancing_factors, kernel, weights, np.array(formula.shares))
    offset = pm.Deterministic(OFFSET, pt.log(factor), dims=dimension("state", range(term.states.size)))

    def ratio(rows: Array) -> Array:
        factors = pt.exp(tilts(rows) + offset)
        return factors / (factors * weights).sum(axis=1, keepdims=True)

    if formula.questions:
        by_question = term.question_shares @ (ratio(formula.matrix) * weights)
        pm.Deterministic(BY_QUESTION, by_question, dims=(dimension("question", study.layout.questions), "state"))
    if formula.are_the_questions:
        return ratio(formula.matrix)[study.design.question]
    assert study.design.covariates is not None
    patterns, pattern = np.unique(study.design.covariates, axis=0, return_inverse=True)
    return ratio(patterns)[pattern]
