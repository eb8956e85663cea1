"""A graph's log density as a C function for nutpie, which calls it on all cores and without Python.

nutpie can build such a function itself, but builds it anew in every process. This one holds no size and no address:
it reads them from a table, so Numba keeps it on disk, and it serves every data set of a model.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from itertools import batched
from typing import Any, Self

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from nutpie.compile_pymc import CompiledPyMCModel, address_as_void_pointer
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.aliasing import add_supervisor_to_fgraph
from pytensor.graph import FunctionGraph
from pytensor.graph.basic import equal_computations
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import graph_inputs
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.inference.nuts.evaluation import Tensor
from bayes_annot.inference.nuts.rewrite import log_posterior
from bayes_annot.numerics.compiled.cache import KEY, cached

TEMPLATE = """
def density(size, x, gradient, value, places):
    table = carray(pointer(places), {length}, np.int64)
    try:
        results = function({arguments})
    except Exception:
        return 1
    return 0 if write(results[0].ravel(), value) and {writes} else 1
"""
"""Pointers travel as integers. To nutpie, a result of 1 means that the point is impossible."""

_RECENT: deque[tuple[Tensor, list[Tensor], int, Any]] = deque(maxlen=8)
"""Densities without their data, with their inputs and C functions. Rewriting one takes as long as a small fit."""


@dataclass(frozen=True, eq=False)
class Density:
    """The log posterior and its gradient, at a vector that holds the graph's unconstrained values in turn."""

    function: Any
    table: IntArray
    """For each argument of the compiled graph: its offset in the vector or its address, and then its shape."""
    data: list[np.ndarray]
    """Keeps alive the arrays whose addresses are in the table."""
    order: list[Tensor]
    """The graph's values, as the vector holds them."""

    @classmethod
    def of(cls, graph: pm.Model, point: dict[str, FloatArray]) -> Self:
        logp, inputs, order = log_posterior(graph, point)
        shared = [given for given in graph_inputs([logp]) if isinstance(given, pytensor.compile.SharedVariable)]
        values = [point[value.name] for value in inputs[1:]]
        values.insert(0, np.empty(sum(point[value.name].size for value in order if value not in inputs)))
        data = [np.asarray(given.get_value(borrow=True), order="C") for given in shared]
        offsets = np.cumsum([0, *(value.nbytes for value in values[:-1])])
        places = [*offsets, *(array.ctypes.data for array in data)]
        table = [n for place, array in zip(places, values + data, strict=True) for n in (place, *array.shape)]
        return cls(_function(logp, inputs, shared), np.array(table, dtype=np.int64), data, order)

    def __call__(self, x: FloatArray) -> tuple[float, FloatArray]:
        x, gradient, value = np.ascontiguousarray(x, dtype=float), np.empty(len(x)), np.empty(1)
        failed = self.function.ctypes(len(x), *(array.ctypes.data for array in (x, gradient, value, self.table)))
        return -np.inf if failed else float(value[0]), gradient

    def for_nutpie(self, size: int, first_point: Callable[[int], FloatArray]) -> CompiledPyMCModel:
        """A model whose one variable, `x`, is the vector."""
        return CompiledPyMCModel(
            dims={},
            compiled_logp_func=self.function,
            compiled_expand_func=_keep,
            initial_point_func=first_point,
            shared_data=dict(enumerate(self.data)),
            shared_var_keys={},
            user_data=self.table,
            n_expanded=size,
            shape_info=(["x"], [slice(0, size)], [(size,)]),
            logp_func=None,
            expand_func=None,
            _n_dim=size,
            _shapes={"x": (size,)},
            _coords={},
        )


def _function(logp: Tensor, values: list[Tensor], shared: list[Tensor]) -> Any:
    inputs = [given.type() for given in (*values, *shared)]
    logp = clone_replace(logp, dict(zip((*values, *shared), inputs, strict=True)))
    for earlier, its_inputs, n_values, function in list(_RECENT):
        same_types = [given.type for given in inputs] == [given.type for given in its_inputs]
        if same_types and n_values == len(values) and equal_computations([logp], [earlier], inputs, its_inputs):
            return function
    function = _compiled(_rewritten(logp, inputs, len(values)), len(values))
    _RECENT.append((logp, inputs, len(values), function))
    return function


def _rewritten(logp: Tensor, inputs: list[Tensor], n_values: int) -> FunctionGraph:
    """From the values and then the data, to the log density and then its slope in each value."""
    logp = rewrite_pregrad(clone_replace(logp))  # it rewrites in place
    function_graph = FunctionGraph(inputs, [logp, *pt.grad(logp, inputs[:n_values], disconnected_inputs="ignore")])
    add_supervisor_to_fgraph(function_graph, [pytensor.In(given) for given in function_graph.inputs])
    mode = pytensor.compile.get_mode("NUMBA").including("local_check_parameter_to_ninf_switch")
    mode.optimizer.rewrite(function_graph)
    return function_graph


def _compiled(function_graph: FunctionGraph, n_values: int) -> Any:
    arguments, writes, at = [], [], 0
    for k, given in enumerate(function_graph.inputs):
        shape = "".join(f"table[{at + 1 + axis}], " for axis in range(given.ndim))
        arguments.append(f"carray(pointer({'x + ' * (k < n_values)}table[{at}]), ({shape}), np.{given.dtype})")
        writes.append(f"write(results[{k + 1}].ravel(), gradient + table[{at}])")
        at += 1 + given.ndim
    source = TEMPLATE.format(length=at, arguments=_listed(arguments), writes=" and ".join(writes[:n_values]))
    function, graph_key = numba_funcify_and_cache_key(function_graph)
    key = graph_key and sha256(f"{source}{graph_key}{pytensor.__version__}{KEY}".encode()).hexdigest()
    known = {"function": function, "write": _write, "pointer": address_as_void_pointer, "carray": numba.carray}
    density = compile_numba_function_src(source, "density", known | {"np": np, "__name__": __name__}, cache_key=key)
    cache = bool(key and pytensor.config.numba__cache)
    return numba.cfunc("int64(int64, int64, int64, int64, int64)", cache=cache)(density)


def _listed(arguments: list[str]) -> str:
    """Past 30 items, Python builds a call's arguments in a way that Numba cannot read. Joined tuples avoid that."""
    if len(arguments) <= 30:
        return ", ".join(arguments)
    return "*(" + " + ".join(f"({', '.join(some)},)" for some in batched(arguments, 20)) + ")"


@numba.njit
def _write(values: FloatArray, address: int) -> bool:
    """Copies the values, and says whether all are finite."""
    out, finite = numba.carray(address_as_void_pointer(address), len(values), np.float64), True
    for i in range(len(values)):
        out[i] = values[i]
        finite &= np.isfinite(values[i])
    return finite


@cached(numba.cfunc, "int64(int64, int64, CPointer(float64), CPointer(float64), voidptr)")
def _keep(size: int, n_kept: int, x: Any, kept: Any, places: Any) -> int:
    for i in range(size):
        kept[i] = x[i]
    return 0
