"""How insight shows in an annotator's scores: as a further distance between the classes, in standard deviations."""

import numpy as np

from bayes_annot.models.latent_trait.link import SURE
from bayes_annot.numerics.backend import NUMPY, Array, Backend

PSEUDO_RATINGS = 10
"""What insight moves among an annotator's items is averaged as if they had this many more that it leaves alone."""


def shifted(table: Array, shift: Array, prevalence: Array, xp: Backend = NUMPY) -> Array:
    """P(level | class), with the classes moved `shift` (..., annotator) further apart."""
    below, sides = _probits(table, prevalence, xp)
    return xp.normal_intervals(below - sides * shift[..., None, None])


def shift_for(covariance: Array, table: Array, prevalence: Array, xp: Backend = NUMPY) -> Array:
    """The shift that adds this much (..., annotator) to the covariance of the level with the truth."""
    below, sides = _probits(table, prevalence, xp)
    gain, shift = covariance / (prevalence * (1 - prevalence))[..., None], 0 * covariance
    for _ in range(4):  # Newton's method, on the gap between the classes' mean levels
        edges = below - sides * shift[..., None, None]
        moved = (xp.normal_cdf(below) - xp.normal_cdf(edges)).sum(axis=-1)
        slope = (xp.abs(sides) * xp.exp(-(edges**2) / 2)).sum(axis=(-2, -1)) / np.sqrt(2 * np.pi)
        shift = shift + xp.clip((gain - moved[..., 1] + moved[..., 0]) / (slope + 1e-6), -0.75, 0.75)
    return shift


def _probits(table: Array, prevalence: Array, xp: Backend) -> tuple[Array, Array]:
    """Each class's standard thresholds, and its part of a shift."""
    sides = xp.stack([-prevalence, 1 - prevalence], axis=-1)[..., None, :, None]
    return xp.normal_quantile(xp.clip(table.cumsum(axis=-1)[..., :-1], SURE, 1 - SURE)), sides
