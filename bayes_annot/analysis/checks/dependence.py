"""Whether annotators err together more than the model allows: a posterior predictive check."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from bayes_annot.analysis.checks.findings import Finding, for_hard_items
from bayes_annot.analysis.checks.replicates import replicates
from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, n_draws
from bayes_annot.numerics.mixture import cell_scores
from bayes_annot.results.record import Record

LEAST_EXCESS = 0.02
"""A smaller excess of correlation does little harm, however certain it is."""
SERIOUS_EXCESS = 0.05
LEAST_Z = 2.5


def dependence(fit: Record) -> Iterator[Finding]:
    data, simulations = replicates(fit)
    design = fit.model.design(data)
    observed: list[FloatArray] = []
    simulated, once = [], n_draws(fit.draws) == 1
    for draw, replicate in simulations:
        residuals = _residuals(fit, draw, fit.model.level_probabilities(draw, fit.layout, design)[0])
        observed.append(observed[0] if once and observed else _correlation(fit, draw, design, residuals))
        simulated.append(_correlation(fit, draw, fit.model.design(replicate), residuals))
    excess = np.subtract(observed, simulated)
    mean = excess.mean(axis=0)
    least_z = -ndtri(ndtr(-LEAST_Z) * 3 / len(mean))  # as many false alarms, however many classes there are
    beyond = (mean > least_z * excess.std(axis=0, ddof=1)) & (mean > LEAST_EXCESS)
    if beyond.any():
        worst = np.argmax(np.where(beyond, mean, 0))
        found = np.mean(observed, axis=0)[worst]
        yield Finding(
            "dependence",
            bool(mean[worst] > SERIOUS_EXCESS or not fit.model.allows_hard_items),
            f"Annotators err together: among items of one class their errors correlate at {found:.2f}, where the "
            f"model expects {found - mean[worst]:z.2f}. "
            "The same evidence is counted more than once, so probabilities and intervals are too sure.",
            _remedy(fit),
        )


def _remedy(fit: Record) -> str:
    if not fit.model.allows_hard_items:
        return f"Use {for_hard_items(fit.layout)}, and add gold."
    if fit.layout.truth.has_roc and not fit.study.reference:
        return "Declare annotators who share mistakes with groups=, and add gold."
    return "Check some items (see next_gold), and pass them to calibrate. Of annotators who are copies, keep one."


def _residuals(fit: Record, draw: Draws, table: FloatArray) -> FloatArray:
    """(annotator, class, level): how far a rating lies from what that annotator gives that class, on average."""
    score = fit.layout.truth.level_scores(table, fit.layout.level_ranks)
    return score - (table * score).sum(axis=-1, keepdims=True)


def _correlation(fit: Record, draw: Draws, design: Design, residuals: FloatArray) -> FloatArray:
    """The mean correlation between the residuals of two ratings of one item: in each class, then in all."""
    others = design.counts.sum(axis=1)[:, None] - 1
    weight = design.weight[:, None] * fit.model.item_probabilities(draw, design)[0] * (others > 0)
    total, squares = cell_scores(design.counts, residuals), cell_scores(design.counts, residuals**2)
    products, scale = (
        (weight * (total**2 - squares) / np.maximum(others, 1)).sum(axis=0),
        (weight * squares).sum(axis=0),
    )
    return np.r_[products, products.sum()] / np.maximum(np.r_[scale, scale.sum()], 1e-9)
