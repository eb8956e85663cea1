"""PyTensor as the `xp` of a formula."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph

from bayes_annot.compile_folder import require_compile_folder
from bayes_annot.numerics.backend import Array, Backend
from bayes_annot.numerics.mixture import TINY

require_compile_folder(pytensor.config.base_compiledir)

UNCOMPILED = pytensor.compile.Mode(linker="py", optimizer=None).including("inline_ofg_expansion")


class Whole(OpFromGraph):
    """A formula that stays in one piece until it is compiled."""

    formula: Callable[..., Array]


class Tensors(Backend):
    library = pt
    sigmoid = staticmethod(pt.sigmoid)
    softmax = staticmethod(pt.special.softmax)

    def normal_cdf(self, x: Array) -> Array:
        return pt.erfc(-x / np.sqrt(2)) / 2

    def log_normal_cdf(self, x: Array) -> Array:
        return pt.log(self.normal_cdf(x) + TINY)

    def normal_quantile(self, p: Array) -> Array:
        return np.sqrt(2) * pt.erfinv(2 * p - 1)

    def normal_intervals(self, edges: Array) -> Array:
        return self.whole(intervals, edges)

    def constant(self, value: Any) -> Array:
        return pytensor.shared(np.array(value, order="C"))

    def whole(self, formula: Callable[..., Array], *arrays: Array) -> Array:
        tensors = [pt.as_tensor(array).astype("float64") for array in arrays]
        return _whole(formula, tuple(tensor.ndim for tensor in tensors))(*tensors)

    def log_sum_exp(self, scores: Array) -> Array:
        """Over the last axis. The shift cancels, so keeping it out of the gradient is exact and saves work."""
        top = pytensor.gradient.disconnected_grad(scores.max(axis=-1))
        return top + pt.log(pt.exp(scores - top[..., None]).sum(axis=-1))


TENSORS = Tensors()


def intervals(edges: Array, xp: Backend) -> Array:
    """As `probit.interval_probabilities`, by the same split of Φ into a step and a tail."""
    step, zero = pt.gt(edges, 0).astype("float64"), pt.zeros_like(edges[..., :1])
    tail = (1 - 2 * step) * xp.normal_cdf((1 - 2 * step) * edges)
    padded = pt.concatenate([zero, step, zero + 1], axis=-1), pt.concatenate([zero, tail, zero], axis=-1)
    return pt.diff(padded[0]) + pt.diff(padded[1]) + TINY


def joined(*parts: Any) -> Array:
    return pt.concatenate([part.ravel() for part in parts[:-1]])


@cache
def _whole(formula: Callable[..., Array], ndims: tuple[int, ...]) -> Whole:
    inputs = [pt.tensor(dtype="float64", shape=(None,) * ndim) for ndim in ndims]
    op = Whole(inputs, [formula(*inputs, TENSORS)], inline=True, name=formula.__name__)
    op.formula = formula
    return op
