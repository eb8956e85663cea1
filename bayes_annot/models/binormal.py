"""The binormal model: likelihood, M-step and priors."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtr, ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.arguments import check_concentration
from bayes_annot.models.base import Notation
from bayes_annot.models.composed import Composed
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws, Parameters, marked
from bayes_annot.models.mixture import Parts
from bayes_annot.models.parts.hierarchy import Pooled
from bayes_annot.models.parts.responses import Response
from bayes_annot.models.parts.states import Classes
from bayes_annot.models.parts.thresholds import LENIENCY, PATTERN, SPACING, Thresholds
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.newton import DAMPING, Blocks
from bayes_annot.numerics.probit import probit_fisher
from bayes_annot.numerics.roc import rate_above, trapezoid_auc
from bayes_annot.numerics.tables import SIDE, binormal_edges
from bayes_annot.signatures import check_fields

MOST_ASYMMETRY = np.log(20) / 2
"""ML keeps b between 1/20 and 20. A curve that reaches either is creeping to a limit, and is reported as undefined."""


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

    def compose(self, layout: Layout) -> Parts:
        kinds = {"separation": self.separation} | ({"asymmetry": self.asymmetry} if layout.n_levels > 2 else {})
        cuts = Thresholds(layout.n_levels).kinds(self.leniency, self.spacing, self.pattern)
        return Parts(Classes.two(self.prevalence), TwoNormals({**kinds, **cuts}, layout.n_levels))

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


@dataclass(frozen=True, eq=False)
class TwoNormals(Response):
    """Effects are the separation, the asymmetry if there are over two levels, and those of the thresholds."""

    bound: float = np.inf

    mirrored: ClassVar = ("separation", "asymmetry")

    @property
    def n_own(self) -> int:
        return 2 if self.n_levels > 2 else 1

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        asymmetry = effects["asymmetry"] if self.n_own == 2 else xp.zeros_like(effects["separation"])
        asymmetry = np.clip(asymmetry, -self.bound, self.bound) if self.bound < np.inf else asymmetry
        return {"separation": effects["separation"], "asymmetry": asymmetry, "thresholds": self.thresholds(effects, xp)}

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        return xp.normal_intervals(binormal_edges(parameters, xp))

    def flat(self) -> Self:
        return replace(self, bound=MOST_ASYMMETRY)

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Blocks]:
        parameters = self.at(effects)
        edges = binormal_edges(parameters, NUMPY)
        scale = np.exp(-SIDE * parameters["asymmetry"][:, None, None])
        by_own = np.stack(np.broadcast_arrays(-SIDE * scale / 2, -SIDE * edges)[: self.n_own], axis=-1)
        by_threshold = self.thresholds.derivative(effects[:, self.n_own :])
        gradient, information = probit_fisher(edges, counts, by_own, scale, by_threshold)
        held = np.abs(parameters["asymmetry"]) == self.bound
        if not held.any():
            return gradient, information
        # A step inward is worth taking only if it still points inward once the other effects have adjusted.
        held[held] = (
            Blocks(information.matrix[held]).solve(np.full(effects.shape[1], DAMPING), gradient[held])[:, 1]
            * effects[held, 1]
            > 0
        )
        gradient[held, 1] = information.matrix[held, 1] = information.matrix[held, :, 1] = 0
        return gradient, information

    def guess(self, counts: FloatArray) -> FloatArray:
        table = counts + 0.5 / counts.shape[-1]
        table /= table.sum(axis=-1, keepdims=True)
        own = np.zeros((len(counts), self.n_own))
        own[:, 0] = np.sqrt(2) * ndtri(trapezoid_auc(table[:, 0], table[:, 1]))
        balanced = table.mean(axis=1) * counts.sum(axis=(1, 2))[:, None]
        return np.concatenate([own, self.thresholds.guess(balanced, np.hypot(1, own[:, 0] / 2))], axis=1)

    def undefined(self, effects: FloatArray, counts: FloatArray) -> Parameters:
        """A curve needs an interior operating point, and its slope needs a third level in use and a finite optimum."""
        total = counts.sum(axis=-1, keepdims=True)
        above = rate_above(counts / np.maximum(total, 1e-12)) * total
        interior = (np.minimum(above, total - above).min(axis=1) > 1e-3).any(axis=-1)
        has_slope = (counts.sum(axis=1) > 0.5).sum(axis=-1) > self.n_own
        finite = np.abs(self.at(effects)["asymmetry"]) < 0.99 * self.bound
        return {"lacks_curve": (~(interior & has_slope & finite)).astype(float)}
