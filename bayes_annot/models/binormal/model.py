"""The binormal model: its options, and what it reports."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.binormal.response import MOST_ASYMMETRY, TwoNormals
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws, marked
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.hierarchy import Pooled
from bayes_annot.models.parts.states import Classes
from bayes_annot.models.parts.thresholds import LENIENCY, PATTERN, SPACING, Thresholds
from bayes_annot.models.protocols import Notation, Solver
from bayes_annot.models.solver import PooledSolver
from bayes_annot.models.study import Study
from bayes_annot.signatures import check_concentration, check_fields


@dataclass(frozen=True)
class Binormal(Composed):
    """An annotator perceives a normal variable and cuts it at ordered thresholds (Raykar and Yu).

        z ~ Bernoulli(prevalence)
        d | z ~ Normal((z − ½) separation, exp((2z − 1) asymmetry))
        rating = k if thresholds[k − 1] < d ≤ thresholds[k]

    This is the paper's model in a form that treats the two classes alike. Its ROC curve is Φ(a + b Φ⁻¹(t)), with
    a = separation exp(−asymmetry) and b = exp(−2 asymmetry). With two levels b is not identified, and is 1.

    `leniency` is minus the mean threshold, `spacing` the mean log gap between thresholds, and `pattern` how the gaps
    differ. `prevalence` is a Beta prior: one more than the imagined numbers of positive and of negative items.
    """

    prevalence: tuple[float, float] = (2.0, 2.0)
    separation: Pooled = Pooled(0.0, 2.0, 0.5)
    asymmetry: Pooled = Pooled(0.0, 0.3, 0.1)
    leniency: Pooled = LENIENCY
    spacing: Pooled = SPACING
    pattern: Pooled = PATTERN

    name: ClassVar = "binormal"
    columns: ClassVar = ("auc_latent", "a", "b")

    def __post_init__(self) -> None:
        check_concentration("prevalence", self.prevalence)
        check_fields(self)

    def page(self, study: Study) -> None:
        from bayes_annot.models.binormal.graph import binormal  # imports PyMC

        binormal(self, study)

    def compose(self, layout: Layout) -> Parts:
        kinds = {"separation": self.separation} | ({"asymmetry": self.asymmetry} if layout.n_levels > 2 else {})
        cuts = Thresholds(layout.n_levels).kinds(self.leniency, self.spacing, self.pattern)
        return Parts(Classes.two(self.prevalence), TwoNormals({**kinds, **cuts}, layout.n_levels))

    def ml_solver(self, design: Design) -> Solver:
        parts = self.parts(design.layout)
        bounded = TwoNormals(parts.response.kinds, design.layout.n_levels, MOST_ASYMMETRY)
        return PooledSolver(replace(parts, response=bounded), design, None, None)

    def derived(self, draws: Draws, design: Design) -> Draws:
        a, b = _intercept_and_slope(draws)
        return super().derived(draws, design) | {"auc_latent": ndtr(a / np.hypot(1, b)), "a": a, "b": b}

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        """The paper measures its thresholds from the negatives' mean, in their standard deviations."""
        a, b = _intercept_and_slope(draws)
        c = (draws["thresholds"] + draws["separation"][..., None] / 2) / np.sqrt(b)[..., None]
        own: Notation = {"a": (("annotator",), a), "b": (("annotator",), b), "c": (("annotator", "boundary"), c)}
        return {"p": ((), draws["prevalence"])} | own

    def smooth_roc(self, draws: Draws, layout: Layout, false_positive_rate: FloatArray) -> FloatArray:
        a, b = _intercept_and_slope(draws)
        return ndtr(a[..., None] + b[..., None] * ndtri(false_positive_rate))

    def doubts(self, draws: Draws) -> dict[str, Any]:
        text = (
            "have too few operating points inside the unit square for an ML binormal curve, so a, b and "
            "auc_latent are NaN; other methods give a pooled estimate"
        )
        found = super().doubts(draws) | {text: np.atleast_2d(marked(draws, "lacks_curve")).all(axis=0)}
        # The curve meets the diagonal a / |1 − b| sds from the negatives' mean. Within one sd, the hook shows.
        a, b = _intercept_and_slope(draws)
        text = "have a binormal curve that hooks under the diagonal, as b is far from 1: prefer auc to auc_latent"
        return found | {text: ((a > 0.5) & (a < np.abs(1 - b))).mean(axis=0) > 0.5}


def _intercept_and_slope(draws: Draws) -> tuple[FloatArray, FloatArray]:
    asymmetry = np.where(marked(draws, "lacks_curve"), np.nan, draws["asymmetry"])
    return draws["separation"] * np.exp(-asymmetry), np.exp(-2 * asymmetry)
