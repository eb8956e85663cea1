"""Response tables (annotator, state, level) of P(level | state), as `MarginalRatings` takes them."""

from collections.abc import Callable

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph

from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY


class Formula(OpFromGraph):
    """A formula stays one operator until it is compiled, so that a compiled kernel can take its place."""

    function: Callable[..., Array]


def as_one_operator(function: Callable[..., Array], *arrays: Array) -> Array:
    """Return `function(*arrays)`, as a `Formula`."""
    tensors = [pt.as_tensor(array).astype("float64") for array in arrays]
    inputs = [pt.tensor(dtype="float64", shape=[1 if one else None for one in x.broadcastable]) for x in tensors]
    operator = Formula(inputs, [function(*inputs)], inline=True, name=function.__name__)
    operator.function = function
    return operator(*tensors)


def normal_cdf(x: Array) -> Array:
    """Return Φ(x), which is accurate far into the lower tail."""
    return pt.erfc(-x / np.sqrt(2)) / 2


def normal_quantile(p: Array) -> Array:
    """Return Φ⁻¹(p)."""
    return np.sqrt(2) * pt.erfinv(2 * p - 1)


def normal_intervals(edges: Array) -> Array:
    """Return the standard normal's mass (..., level) between rising edges (..., boundary)."""
    return as_one_operator(between_edges, edges)


def binary_table(sensitivity: Array, specificity: Array) -> Array:
    """For ratings of 0 and 1, from each annotator's chance of being right about a positive and about a negative."""
    positive = pt.stack(pt.broadcast_arrays(1 - pt.as_tensor(specificity), pt.as_tensor(sensitivity)), axis=-1)
    return pt.stack([1 - positive, positive], axis=-1)


def binormal_table(separation: Array, thresholds: Array, asymmetry: Array = 0.0) -> Array:
    """Normal((z − ½) separation, exp((2z − 1) asymmetry)), cut at the thresholds (annotator, boundary)."""
    side = np.array([[-1.0], [1.0]])  # (class, 1): 2z − 1
    mean = side * pt.as_tensor(separation)[..., None, None] / 2
    sd = pt.exp(side * pt.as_tensor(asymmetry)[..., None, None])
    return normal_intervals((pt.as_tensor(thresholds)[..., None, :] - mean) / sd)


def graded_table(discrimination: Array, thresholds: Array, traits: Array) -> Array:
    """Normal(discrimination × trait, 1), cut at the thresholds. Each value of `traits` is a state."""
    return as_one_operator(graded_response, discrimination, thresholds, traits)


def graded_edges(discrimination: Array, thresholds: Array, traits: Array) -> Array:
    """Return each threshold's distance (..., annotator, state, boundary) from the mean of what is perceived."""
    return thresholds[..., None, :] - (discrimination[..., None] * traits)[..., None]


def graded_response(discrimination: Array, thresholds: Array, traits: Array) -> Array:
    """This is the formula of `graded_table`."""
    return between_edges(graded_edges(discrimination, thresholds, traits))


def between_edges(edges: Array) -> Array:
    """Φ is split into a step at zero and the nearer tail, so that no difference is taken between numbers near one."""
    step, zero = pt.gt(edges, 0).astype("float64"), pt.zeros_like(edges[..., :1])
    tail = (1 - 2 * step) * normal_cdf((1 - 2 * step) * edges)
    holds_zero = pt.gt(pt.diff(pt.concatenate([zero, step, zero + 1], axis=-1)), 0)
    of_tails = pt.diff(pt.concatenate([zero, tail, zero], axis=-1))
    return pt.switch(holds_zero, 1 + of_tails, of_tails) + TINY  # PyTensor would reorder a sum, and lose the tails
