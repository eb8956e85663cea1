"""An annotator's ordered thresholds, from free effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.tables import thresholds

LENIENCY, SPACING, PATTERN = Pooled(0.0, 1.0, 0.35), Pooled(0.0, 0.7, 0.25), Pooled(0.0, 0.8, 0.35)


def contrasts(n: int) -> FloatArray:
    """(n, n): an orthonormal cosine basis. Row 0 is constant, row 1 rises steadily, and later rows wiggle more."""
    basis = -np.cos(np.pi * np.arange(n)[:, None] * (np.arange(n) + 0.5) / max(n, 1))
    basis[:1] = 1
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


@dataclass(frozen=True)
class Thresholds:
    """`leniency` is minus the mean threshold, `spacing` the mean log gap, and `pattern` how the log gaps differ.

    Gaps are positive, so the order holds by construction, in prior draws too. With no spacing and no pattern, the
    levels share three standard deviations evenly.
    """

    n_levels: int

    def kinds(self, leniency: Pooled = LENIENCY, spacing: Pooled = SPACING, pattern: Pooled = PATTERN) -> Kinds:
        gaps: Kinds = {"spacing": spacing, "pattern": (pattern, self.n_levels - 3)} if self.n_levels > 2 else {}
        return {"leniency": leniency, **gaps}

    def __call__(self, effects: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., annotator, boundary)"""
        if self.n_levels == 2:
            return -effects["leniency"][..., None]
        own = (effects[name] for name in ("leniency", "spacing", "pattern"))
        return xp.whole(thresholds, *own, xp.constant(self.gap_basis[1:]), xp.constant(self.steps))

    @cached_property
    def gap_basis(self) -> FloatArray:
        """(effect, gap)"""
        basis = contrasts(self.n_levels - 2)
        basis[:1] = 1
        return basis

    @cached_property
    def steps(self) -> FloatArray:
        """(gap, boundary): the cumulative sum of gaps of the usual size, less its mean."""
        steps = np.triu(np.ones((self.n_levels - 2, self.n_levels - 1)), 1)
        return 3 / self.n_levels * (steps - steps.mean(axis=1, keepdims=True))

    def derivative(self, effects: FloatArray) -> FloatArray:
        """(annotator, boundary, effect), from the three kinds side by side."""
        by_gap = (np.exp(effects[:, 1:] @ self.gap_basis)[:, None, :] * self.steps.T) @ self.gap_basis.T
        return np.concatenate([np.full((*by_gap.shape[:2], 1), -1.0), by_gap], axis=-1)

    def chained(
        self, effects: FloatArray, gradient: FloatArray, bend: FloatArray, scale: FloatArray | float = 1.0
    ) -> tuple[FloatArray, FloatArray]:
        """A gradient (coordinate, annotator) and minus a Hessian whose last coordinates are thresholds, with the three
        kinds in their place. `scale` multiplies the gaps. Where a gap would rather shrink, its own curvature counts.
        """
        own, basis = len(gradient) - self.n_levels + 1, self.gap_basis
        sizes = np.ones_like(gradient)
        sizes[own + 1 :] = np.exp(basis.T @ effects[:, 1:].T) * scale
        to_gaps, to_effects = np.eye(len(gradient)), np.eye(len(gradient))
        to_gaps[own:, own:], to_effects[own + 1 :, own + 1 :] = np.vstack([-np.ones(len(basis) + 1), self.steps]), basis
        gradient = to_gaps @ gradient * sizes
        bend = _on_both_sides(to_gaps, bend) * sizes * sizes[:, None]
        gaps = np.arange(own + 1, len(gradient))
        bend[gaps, gaps] += np.maximum(-gradient[gaps], 0)
        return to_effects @ gradient, _on_both_sides(to_effects, bend)

    def guess(self, usage: FloatArray, sd: FloatArray) -> FloatArray:
        """The effects under which a normal variable of this sd (annotator,) gives these counts of each level."""
        below = (usage + 1 / self.n_levels).cumsum(axis=1)
        cuts = sd[:, None] * ndtri(below[:, :-1] / below[:, -1:])
        gaps = np.log(np.diff(cuts, axis=1) * self.n_levels / 3) @ self.gap_basis.T / (self.gap_basis**2).sum(axis=1)
        return np.concatenate([-cuts.mean(axis=1, keepdims=True), gaps], axis=1)


def _on_both_sides(change: FloatArray, bend: FloatArray) -> FloatArray:
    return change @ (change @ bend.reshape(len(bend), -1)).reshape(bend.shape)
