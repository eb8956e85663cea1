"""An annotator's ordered thresholds, from free effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.parts.hierarchy import Kinds, Pooled
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.thresholds import SPAN, ThresholdBasis, threshold_basis

LENIENCY, SPACING, PATTERN = Pooled(0.0, 1.0, 0.35), Pooled(0.0, 0.7, 0.25), Pooled(0.0, 0.8, 0.35)


@dataclass(frozen=True)
class Thresholds:
    """`leniency` is minus the mean threshold, `spacing` the mean log gap, and `pattern` how the log gaps differ.

    Gaps are positive, so the order holds by construction, in prior draws too. With no spacing and no pattern, the
    levels share three standard deviations evenly. If `in_use` lists some levels, the others take no room.
    """

    n_levels: int
    in_use: tuple[int, ...] = ()

    @cached_property
    def basis(self) -> ThresholdBasis:
        """These are the fixed arrays that lead from the effects to the thresholds."""
        return threshold_basis(self.n_levels, self.in_use)

    @property
    def n_gaps(self) -> int:
        """This is the number of gaps between thresholds that the effects set."""
        return (len(self.in_use) or self.n_levels) - 2

    def kinds(self, leniency: Pooled = LENIENCY, spacing: Pooled = SPACING, pattern: Pooled = PATTERN) -> Kinds:
        """Return the kinds of effect that the thresholds need, with these priors."""
        gaps: Kinds = {"spacing": spacing, "pattern": (pattern, self.n_gaps - 1)} if self.n_gaps else {}
        return {"leniency": leniency, **gaps}

    def __call__(self, effects: Parameters, xp: Backend = NUMPY) -> Array:
        """Return the thresholds (..., annotator, boundary)."""
        pattern, steps, offset = self.basis
        if not self.n_gaps:
            return offset - effects["leniency"][..., None]
        own = effects["leniency"], effects["spacing"], effects["pattern"]
        return offset + xp.ordered_thresholds(*own, pattern, steps)

    def derivative(self, effects: FloatArray) -> FloatArray:
        """Return the thresholds' derivative (annotator, boundary, effect), from the three kinds side by side."""
        gaps = np.exp(self._log_gaps.T @ effects[:, 1:].T)  # (gap, annotator)
        by_gap = self.basis.steps.T[:, None] * self._log_gaps  # (boundary, effect, gap)
        by_leniency = np.full((self.n_levels - 1, 1, len(effects)), -1.0)
        return np.concatenate([by_leniency, by_gap @ gaps], axis=1).transpose(2, 0, 1)

    def guess(self, usage: FloatArray, sd: FloatArray) -> FloatArray:
        """Return the effects under which a normal variable of this sd (annotator,) gives these counts of each level."""
        usage = usage[:, list(self.in_use)] if self.in_use else usage
        below = (usage + 1 / usage.shape[1]).cumsum(axis=1)
        cuts = sd[:, None] * ndtri(below[:, :-1] / below[:, -1:])
        log_gaps = np.log(np.diff(cuts, axis=1) * usage.shape[1] / SPAN)
        gap_effects = log_gaps @ self._log_gaps.T / (self._log_gaps**2).sum(axis=1)
        return np.concatenate([-cuts.mean(axis=1, keepdims=True), gap_effects], axis=1)

    @cached_property
    def _log_gaps(self) -> FloatArray:
        """This says how the spacing and each term of the pattern change the log gaps, as (effect, gap)."""
        return np.vstack([np.ones(self.n_gaps), self.basis.pattern])[: self.n_gaps]
