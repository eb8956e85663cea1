"""The binormal model: likelihood, M-step and priors."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.base import Draws, Parameters
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.newton import DAMPING, Blocks, ClassSolver
from bayes_annot.models.pooled import MARK_DIMS, PooledModel, undefined_where
from bayes_annot.models.priors import HIERARCHY_DIMS, Hierarchy, Pooled, check_concentration
from bayes_annot.models.probit import Thresholds, interval_probabilities, probit_fisher
from bayes_annot.numerics.roc import rate_above, trapezoid_auc

SIDE = np.array([[-1.0], [1.0]])  # (class, 1): 2z − 1
MOST_ASYMMETRY = np.log(20) / 2
"""ML keeps b between 1/20 and 20. A curve that reaches either is creeping to a limit, and is reported as undefined."""


@dataclass(frozen=True)
class Binormal(PooledModel):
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
    leniency: Pooled = Pooled(0.0, 1.0, 0.35)
    spacing: Pooled = Pooled(0.0, 0.7, 0.25)
    pattern: Pooled = Pooled(0.0, 0.8, 0.35)

    name: ClassVar = "binormal"
    dims: ClassVar = {
        "prevalence": (),
        "separation": ("annotator",),
        "asymmetry": ("annotator",),
        "thresholds": ("annotator", "boundary"),
        **HIERARCHY_DIMS,
        **MARK_DIMS,
    }
    swapped_kinds: ClassVar = ("separation", "asymmetry")

    def __post_init__(self) -> None:
        check_concentration("prevalence", self.prevalence)

    def response(self, layout: Layout) -> "TwoNormals":
        thresholds = Thresholds(layout.n_levels)
        hierarchy = Hierarchy.of(
            separation=(self.separation, 1),
            asymmetry=(self.asymmetry, int(layout.n_levels > 2)),
            **thresholds.kinds(self.leniency, self.spacing, self.pattern),
        )
        return TwoNormals(hierarchy, thresholds)

    def concentration(self, layout: Layout) -> FloatArray:
        return np.array(self.prevalence[::-1], dtype=float)

    def solver(self, layout: Layout, *, with_prior: bool) -> ClassSolver:
        solver = self.class_solver(layout, with_prior=with_prior)
        return solver if with_prior else replace(solver, response=replace(self.response(layout), bound=MOST_ASYMMETRY))

    def log_table(self, parameters: Parameters) -> FloatArray:
        return np.log(interval_probabilities(_edges(parameters)))

    def derived(self, draws: Draws, design: Design) -> Draws:
        a, b = _intercept_and_slope(draws)
        return super().derived(draws, design) | {"auc_latent": ndtr(a / np.hypot(1, b)), "a": a, "b": b}

    def smooth_roc(self, draws: Draws, false_positive_rate: FloatArray) -> FloatArray:
        a, b = _intercept_and_slope(draws)
        return ndtr(a[..., None] + b[..., None] * ndtri(false_positive_rate))

    def doubts(self, draws: Draws) -> dict[str, Any]:
        found = super().doubts(draws)
        if "lacks_curve" in draws:
            text = (
                "have too few operating points inside the unit square for an ML binormal curve, so a, b and "
                "auc_latent are NaN; other methods give a pooled estimate"
            )
            found[text] = draws["lacks_curve"].all(axis=0)
        # The curve meets the diagonal a / |1 − b| sds from the negatives' mean. Within one sd, the hook shows.
        a, b = _intercept_and_slope(draws)
        text = "have a binormal curve that hooks under the diagonal, as b is far from 1: prefer auc to auc_latent"
        return found | {text: ((a > 0.5) & (a < np.abs(1 - b))).mean(axis=0) > 0.5}


def _edges(parameters: Parameters) -> FloatArray:
    """(..., annotator, class, boundary): each threshold in standard units of each class."""
    separation, asymmetry = parameters["separation"][..., None, None], parameters["asymmetry"][..., None, None]
    return (parameters["thresholds"][..., None, :] - SIDE * separation / 2) * np.exp(-SIDE * asymmetry)


def _intercept_and_slope(draws: Draws) -> tuple[FloatArray, FloatArray]:
    asymmetry = undefined_where(draws, "lacks_curve", draws["asymmetry"])
    return draws["separation"] * np.exp(-asymmetry), np.exp(-2 * asymmetry)


@dataclass(frozen=True, eq=False)
class TwoNormals:
    """Effects are the separation, the asymmetry if there are over two levels, and those of the thresholds."""

    hierarchy: Hierarchy
    thresholds: Thresholds
    bound: float = np.inf

    @property
    def n_own(self) -> int:
        return 2 if self.thresholds.n_levels > 2 else 1

    def parameters(self, effects: FloatArray) -> Parameters:
        asymmetry = effects[..., 1] if self.n_own == 2 else np.zeros(effects.shape[:-1])
        return {
            "separation": effects[..., 0],
            "asymmetry": np.clip(asymmetry, -self.bound, self.bound),
            "thresholds": self.thresholds(effects[..., self.n_own :]),
        }

    def log_table(self, effects: FloatArray) -> FloatArray:
        return np.log(interval_probabilities(_edges(self.parameters(effects))))

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Blocks]:
        parameters = self.parameters(effects)
        edges, scale = _edges(parameters), np.exp(-SIDE * parameters["asymmetry"][:, None, None])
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
        finite = np.abs(self.parameters(effects)["asymmetry"]) < 0.99 * self.bound
        return {"lacks_curve": (~(interior & has_slope & finite)).astype(float)}
