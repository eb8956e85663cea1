"""The compiled kernels as PyTensor operators."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from bayes_annot.numerics.compiled import blends, effects, graded, groups, normal, sinkhorn, sweeps
from bayes_annot.numerics.compiled.cache import KEY

type Tensor = Any
type Tensors = list[Tensor]


class Kernel(Op):
    """This is a compiled function of arrays. The leading outputs are its values, and the rest are kept for `gradients`.

    `gradients(inputs, outputs, by_values)` gives the gradients in the leading `n_free` inputs. The others are data.
    """

    __props__ = ("label",)

    def __init__(
        self,
        function: Any,
        ndims: tuple[int, ...],
        gradients: Callable[[Tensors, Tensors, Tensors], Tensors] | None = None,
        n_free: int = 1,
        n_values: int = 1,
    ) -> None:
        self.function, self.label, self.ndims = function, function.__name__, ndims
        self.gradients, self.n_free, self.n_values = gradients, n_free, n_values

    def make_node(self, *inputs: Tensor) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * ndim) for ndim in self.ndims]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        for cell, value in zip(outputs, self.function(*(np.asarray(x, order="C") for x in inputs)), strict=True):
            cell[0] = value

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        inputs, outputs = range(len(node.inputs)), range(len(node.outputs))
        return [[i < self.n_free and o < self.n_values for o in outputs] for i in inputs]

    def pullback(self, inputs: Tensors, outputs: Tensors, cotangents: Tensors) -> Tensors:
        if self.gradients is None:
            raise NotImplementedError("The kernels have no second derivatives.")
        pairs = zip(outputs[: self.n_values], cotangents, strict=False)
        by_values = [value.zeros_like() if isinstance(by.type, DisconnectedType) else by for value, by in pairs]
        return [*self.gradients(inputs, outputs, by_values), *(DisconnectedType()() for _ in inputs[self.n_free :])]


@register_funcify_and_cache_key(Kernel)
def _in_numba(kernel: Kernel, node: Apply, **context: Any) -> tuple[Any, str]:
    names = [f"x{k}" for k in range(len(node.inputs))]
    arguments = [f"contiguous({x})" if value.ndim else x for x, value in zip(names, node.inputs, strict=True)]
    only = "[0]" if len(node.outputs) == 1 else ""
    source = f"def {kernel.label}({', '.join(names)}): return function({', '.join(arguments)}){only}"
    known = {"function": kernel.function, "contiguous": np.ascontiguousarray}
    call = compile_numba_function_src(source, kernel.label, known)
    return numba_njit(call), sha256((source + KEY).encode()).hexdigest()


def _scaled(inputs: Tensors, outputs: Tensors, by_values: Tensors) -> Tensors:
    """This serves a kernel that gives a number and then its gradients."""
    return [by_values[0] * gradient for gradient in outputs[1:]]


likelihood = Kernel(sweeps.likelihood, (0, 2, 3), _scaled, n_free=2)
graded_likelihood = Kernel(graded.graded_likelihood, (0, 2, 1, 2), _scaled, n_free=3)
blended_likelihood = Kernel(blends.blended_likelihood, (0, 2, 2, 3, 2, 2), _scaled, n_free=5)
grouped_likelihood = Kernel(groups.grouped_likelihood, (0, 2, 3), _scaled, n_free=2)
intervals = Kernel(normal.intervals, (3, 3), lambda _, out, by: [Kernel(normal.interval_gradients, (3,))(out[1], *by)])
thresholds = Kernel(
    effects.thresholds,
    (2, 2),
    lambda given, out, by: Kernel(effects.threshold_gradients, (1, 1, 2))(*given[3:], out[1], *by),
    n_free=3,
)
normals = Kernel(
    effects.normals,
    (1, 0, 2),
    lambda given, out, by: [Kernel(effects.normal_gradient, (1,))(*given[3:], out[2], *by)],
    n_values=2,
)
balancing = Kernel(
    sinkhorn.balancing,
    (1, 2, 2),
    lambda given, out, by: Kernel(sinkhorn.balancing_gradients, (2, 1))(*given, *out[1:], *by),
    n_free=2,
)
