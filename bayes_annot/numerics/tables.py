"""Ordered thresholds, and the tables of P(level | state) that they give. Tables are (..., annotator, state, level)."""

import numpy as np

from bayes_annot.numerics.backend import Array, Backend

SIDE = np.array([[-1.0], [1.0]])  # (class, 1): 2z − 1


def thresholds(leniency: Array, spacing: Array, pattern: Array, basis: Array, steps: Array, xp: Backend) -> Array:
    """(..., annotator, boundary). The log gaps are spacing + pattern @ basis, and `steps` sums them about zero."""
    return xp.exp(spacing[..., None] + pattern @ basis) @ steps - leniency[..., None]


def binormal_edges(parameters: dict[str, Array], xp: Backend) -> Array:
    """(..., annotator, class, boundary): each threshold in standard units of each class."""
    distance = parameters["thresholds"][..., None, :] - SIDE * parameters["separation"][..., None, None] / 2
    return distance * xp.exp(-SIDE * parameters["asymmetry"][..., None, None])


def graded_edges(means: Array, thresholds: Array) -> Array:
    """(..., annotator, state, boundary), from the mean (..., annotator, state) of what each annotator perceives."""
    return thresholds[..., None, :] - means[..., None]


def trait_edges(discrimination: Array, thresholds: Array, nodes: Array, xp: Backend) -> Array:
    """`graded_edges` of annotators who perceive the trait alone."""
    return graded_edges(discrimination[..., None] * nodes, thresholds)
