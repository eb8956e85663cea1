"""A graph's log density as a C function for nutpie, which calls it on all cores and without Python.

nutpie can build such a function itself, but builds it anew in every process. This one holds no size and no address:
it reads them from a table, so Numba keeps it on disk, and it serves every data set of a model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from itertools import batched
from typing import Any, Self

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from nutpie.compile_pymc import CompiledPyMCModel, address_as_void_pointer
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.aliasing import add_supervisor_to_fgraph
from pytensor.graph import FunctionGraph
from pytensor.graph.basic import equal_computations
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key
from pytensor.tensor.shape import SpecifyShape

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.inference.graphs.evaluation import Tensor
from bayes_annot.inference.graphs.rewrite import LogPosterior
from bayes_annot.numerics.compiled.cache import KEY, cached, inner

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

MOST_ARGUMENTS = 30
"""Python builds a call with more in a way that Numba cannot read."""
PLAIN_NUMBERS = (0, 0.5, 1, 2)
"""These constants stay in the compiled code, where they simplify it. Any other may have come from the data."""


@dataclass(frozen=True, eq=False)
class Density:
    """This is the log posterior and its gradient, at the vector of a `LogPosterior`."""

    function: Any
    table: IntArray
    """For each argument of the compiled graph, this has its offset in the vector or its address, and then its shape."""
    data: list[np.ndarray]
    """This keeps alive the arrays whose addresses are in the table."""

    @classmethod
    def of(cls, posterior: LogPosterior) -> Self:
        """Compile the log posterior, unless that of another data set has the same form."""
        values = posterior.arguments(posterior.start)
        given = {leaf: _contents(leaf) for leaf in graph_inputs([posterior.logp]) if _is_data(leaf)}
        data = list(given.values())
        offsets = np.cumsum([0, *(value.nbytes for value in values[:-1])])
        places = [*offsets, *(array.ctypes.data for array in data)]
        table = [n for place, array in zip(places, values + data, strict=True) for n in (place, *array.shape)]
        form = _Form.of(posterior.logp, posterior.inputs, list(given))
        return cls(_c_function(form), np.array(table, dtype=np.int64), data)

    def __call__(self, x: FloatArray) -> tuple[float, FloatArray]:
        x, gradient, value = np.ascontiguousarray(x, dtype=float), np.empty(len(x)), np.empty(1)
        failed = self.function.ctypes(len(x), *(array.ctypes.data for array in (x, gradient, value, self.table)))
        return -np.inf if failed else float(value[0]), gradient

    def for_nutpie(self, size: int, first_point: Callable[[int], FloatArray]) -> CompiledPyMCModel:
        """Return a model whose one variable, `x`, is the vector."""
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


def _is_data(leaf: Tensor) -> bool:
    """Say whether a leaf of the graph may differ between data sets. A few whole numbers are taken to be a shape."""
    if not isinstance(leaf, pt.TensorConstant):
        return isinstance(leaf, pytensor.compile.SharedVariable)
    if leaf.data.size == 1:
        return (
            leaf.dtype.startswith("float")
            and np.isfinite(leaf.data).all()
            and abs(leaf.data.item()) not in PLAIN_NUMBERS
        )
    return leaf.data.size > 4 or leaf.dtype.startswith("float")


def _contents(leaf: Tensor) -> np.ndarray:
    """Return a leaf's numbers. PyTensor narrows a constant where no digit is lost, which would vary with the data."""
    array = leaf.data if isinstance(leaf, pt.TensorConstant) else leaf.get_value(borrow=True)
    return np.array(array, dtype=_widened(leaf.dtype), order="C")


def _widened(dtype: str) -> str:
    return "float64" if dtype.startswith("float") else dtype


@dataclass(frozen=True, eq=False)
class _Form:
    """This is a log density with neither data nor sizes in it. Two are equal if they compute the same."""

    logp: Tensor
    inputs: list[Tensor]
    n_values: int
    """So many of the inputs are parameters, and the rest are data."""

    @classmethod
    def of(cls, logp: Tensor, values: list[Tensor], data: list[Tensor]) -> Self:
        inputs = [
            pt.tensor(dtype=_widened(leaf.dtype), shape=[1 if one else None for one in leaf.broadcastable])
            for leaf in values + data
        ]
        done = dict(zip(values + data, inputs, strict=True))
        for node in list(toposort([logp])):
            own = [done.get(part, part) for part in node.inputs]
            if isinstance(node.op, SpecifyShape):
                axes = np.flatnonzero(node.outputs[0].broadcastable).tolist()
                done[node.outputs[0]] = pt.specify_broadcastable(own[0], *axes)
            else:
                done.update(zip(node.outputs, node.op.make_node(*own).outputs, strict=True))
        return cls(done[logp], inputs, len(values))

    def __hash__(self) -> int:
        return hash((self.n_values, *(given.type for given in self.inputs)))

    def __eq__(self, other: Any) -> bool:
        return hash(self) == hash(other) and equal_computations([self.logp], [other.logp], self.inputs, other.inputs)


@lru_cache(8)
def _c_function(form: _Form) -> Any:
    """Rewriting a graph takes as long as a small fit, so the last few are kept."""
    return _compiled(_rewritten(form.logp, form.inputs, form.n_values), form.n_values)


def _rewritten(logp: Tensor, inputs: list[Tensor], n_values: int) -> FunctionGraph:
    """Return the function from the values and then the data, to the log density and then its gradient in each value."""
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
    if len(arguments) <= MOST_ARGUMENTS:  # Numba cannot inline the longer calls of `_listed`
        function = numba.njit(function.py_func, inline="always")  # so that the graph is not compiled twice
    known = {"function": function, "write": _write, "pointer": address_as_void_pointer, "carray": numba.carray}
    density = compile_numba_function_src(source, "density", known | {"np": np, "__name__": __name__}, cache_key=key)
    cache = bool(key and pytensor.config.numba__cache)
    return numba.cfunc("int64(int64, int64, int64, int64, int64)", cache=cache)(density)


def _listed(arguments: list[str]) -> str:
    """Write a call's arguments, as joined tuples if they are too many for Numba to read one by one."""
    if len(arguments) <= MOST_ARGUMENTS:
        return ", ".join(arguments)
    return "*(" + " + ".join(f"({', '.join(some)},)" for some in batched(arguments, 20)) + ")"


@inner
def _write(values: FloatArray, address: int) -> bool:
    """Copy the values, and say whether all are finite."""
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
