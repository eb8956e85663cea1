"""How insight shows in an annotator's scores: as a further distance between the classes, in standard deviations."""

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import PSEUDO_RATINGS, Design
from bayes_annot.numerics.backend import Backend

NEWTON_STEPS, LONGEST_STEP = 4, 0.75


def shifted(table: FloatArray, shift: FloatArray, prevalence: FloatArray, xp: Backend) -> FloatArray:
    """Return P(level | class), with the classes moved `shift` (..., annotator) further apart."""
    return xp.normal_intervals(_probits(table) - _sides(prevalence) * shift[..., None, None])


def measured_shift(
    moved: FloatArray, design: Design, table: FloatArray, prevalence: FloatArray, xp: Backend
) -> FloatArray:
    """Return the shift (draw, annotator) that matches how far insight has moved the rows' probabilities (draw, row).

    It adds as much to the covariance of an annotator's level with the truth as insight does among their items. So an
    annotator also gains from the insight of others who rate as they do.
    """
    n_levels = design.layout.n_levels
    usage = (design.weight @ design.counts).reshape(-1, n_levels)
    n_ratings, levels = usage.sum(axis=1, keepdims=True), np.arange(n_levels)
    centred = (levels - usage @ levels[:, None] / np.maximum(n_ratings, 1)) / (n_ratings + PSEUDO_RATINGS)
    by_cell = (design.counts.T @ (moved * design.weight).T).reshape(*usage.shape, -1)
    covariance = np.einsum("jkd,jk->dj", by_cell, centred)

    wanted = covariance / (prevalence * (1 - prevalence))[..., None]  # in the gap between the classes' mean levels
    probits, sides = _probits(table), _sides(prevalence)
    below, shift = xp.normal_cdf(probits), np.zeros(wanted.shape)
    for _ in range(NEWTON_STEPS):
        edges = probits - sides * shift[..., None, None]
        by_class = (below - xp.normal_cdf(edges)).sum(axis=-1)
        derivative = (np.abs(sides) * np.exp(-(edges**2) / 2)).sum(axis=(-2, -1)) / np.sqrt(2 * np.pi)
        step = (wanted - by_class[..., 1] + by_class[..., 0]) / (derivative + 1e-6)
        shift += step.clip(-LONGEST_STEP, LONGEST_STEP)
    return shift


def _probits(table: FloatArray) -> FloatArray:
    """Return each class's thresholds on a standard normal."""
    return ndtri(np.clip(table.cumsum(axis=-1)[..., :-1], 1e-12, 1 - 1e-12))


def _sides(prevalence: FloatArray) -> FloatArray:
    """Return each class's part of a shift, such that the mean over both stays as it is."""
    return np.stack([-prevalence, 1 - prevalence], axis=-1)[..., None, :, None]
