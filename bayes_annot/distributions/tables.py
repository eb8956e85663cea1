"""Response tables (annotator, state, level) of P(level | state), as `MarginalRatings` takes them."""

import pytensor.tensor as pt

from bayes_annot.distributions.backend import TENSORS
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.tables import binormal_edges, graded_edges


def binary_table(sensitivity: Array, specificity: Array) -> Array:
    """For ratings of 0 and 1, from each annotator's chance of being right about a positive and about a negative."""
    positive = pt.stack(pt.broadcast_arrays(1 - pt.as_tensor(specificity), pt.as_tensor(sensitivity)), axis=-1)
    return pt.stack([1 - positive, positive], axis=-1)


def binormal_table(separation: Array, thresholds: Array, asymmetry: Array = 0.0) -> Array:
    """Normal((z − ½) separation, exp((2z − 1) asymmetry)), cut at the thresholds (annotator, boundary)."""
    given = {"separation": separation, "thresholds": thresholds, "asymmetry": asymmetry}
    return TENSORS.normal_intervals(binormal_edges({name: pt.as_tensor(x) for name, x in given.items()}, TENSORS))


def graded_table(discrimination: Array, thresholds: Array, traits: Array) -> Array:
    """Normal(discrimination × trait, 1), cut at the thresholds. Each value of `traits` is a state."""
    means = pt.as_tensor(discrimination)[..., None] * pt.as_tensor(traits)
    return TENSORS.normal_intervals(graded_edges(means, pt.as_tensor(thresholds)))
