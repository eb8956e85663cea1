"""A graph's log posterior as a function of one vector, with compiled kernels in the place of parts of the graph.

Only speed depends on the kernels. Each gives the same value as dozens of small operators, which each allocate, and each
take a while to compile.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.transforms import LogTransform
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.replace import clone_replace
from pytensor.tensor.random.basic import LogNormalRV, NormalRV
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.distributions.blends import WithSecondClass
from bayes_annot.distributions.ratings import UNCOMPILED, Independent, InGroups, MarginalRatingsRV, Rated, shape_of
from bayes_annot.distributions.tables import between_edges, graded_edges, graded_response
from bayes_annot.inference.graphs import kernels
from bayes_annot.inference.graphs.evaluation import Tensor, for_all_draws, rebuilt
from bayes_annot.models.draws import Draws
from bayes_annot.models.graphs.pieces import PartlyCentred
from bayes_annot.numerics.blends import fits_in_a_float
from bayes_annot.numerics.rows import Rows, distinct_rows
from bayes_annot.numerics.sinkhorn import balancing_factors
from bayes_annot.numerics.thresholds import ordered_thresholds


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """This is `graph.logp()`. Its vector holds the unconstrained values of the free variables in turn."""

    graph: pm.Model
    logp: Tensor
    inputs: list[Tensor]
    """The first is one vector of all the variables with a fixed normal or log-normal prior. The others follow."""
    first: dict[Tensor, FloatArray]
    """These are the starting values, in the vector's order."""

    @classmethod
    def of(cls, graph: pm.Model, start: dict[Tensor, Any], seed: int = 0) -> Self:
        """`start` gives the values at which some of the free variables begin."""
        point = make_initial_point_fn(model=graph, overrides=start, jitter_rvs=set(), return_transformed=True)(seed)
        value_of, normal = graph.rvs_to_values, _normal_priors(graph)
        first = {value_of[rv]: point[value_of[rv].name] for rv in normal}

        vector, slices, means, sds, end = pt.vector(), {}, [np.empty(0)], [np.empty(0)], 0
        for (value, like), (mean, sd) in zip(first.items(), normal.values(), strict=True):
            part = vector[end] if not like.ndim else vector[_data(end + np.arange(like.size).reshape(like.shape))]
            slices[value], end = value.type.filter_variable(part), end + like.size
            means.append(np.broadcast_to(mean, like.shape).ravel())
            sds.append(np.broadcast_to(sd, like.shape).ravel())
        of_normal = kernels.normal_prior(vector, _data(np.concatenate(means)), _data(np.concatenate(sds)))[0]

        logp = of_normal + clone_replace(
            _Rewriter(graph).log_density([rv for rv in graph.basic_RVs if rv not in normal]), slices
        )
        rest = [value for value in graph.value_vars if value not in first]
        return cls(graph, logp, [vector, *rest], first | {value: point[value.name] for value in rest})

    @property
    def start(self) -> FloatArray:
        """This is the starting vector."""
        return np.concatenate([np.ravel(value) for value in self.first.values()])

    def arguments(self, x: FloatArray) -> list[FloatArray]:
        """Split a vector into the values of the `inputs`."""
        shapes = [self.first[value].shape for value in self.inputs[1:]]
        sizes = [int(np.prod(shape)) for shape in shapes]
        joined, *rest = np.split(x, len(x) - sum(sizes) + np.cumsum([0, *sizes])[:-1])
        return [joined, *(part.reshape(shape) for part, shape in zip(rest, shapes, strict=True))]

    def at(self, vectors: FloatArray, wanted: dict[str, Tensor]) -> Draws:
        """Return the draws of the wanted variables, at these vectors (draw, number)."""
        ends = np.cumsum([like.size for like in self.first.values()])
        parts = np.split(vectors, ends[:-1], axis=1)
        values = {
            value: part.reshape(len(part), *like.shape)
            for (value, like), part in zip(self.first.items(), parts, strict=True)
        }
        outputs = self.graph.replace_rvs_by_values(list(wanted.values()))
        return for_all_draws(values, dict(zip(wanted, outputs, strict=True)))


@dataclass(eq=False)
class _Rewriter:
    """This rebuilds the terms of a graph's log density, one variable after another."""

    graph: pm.Model
    done: dict[Tensor, Tensor] = field(default_factory=dict)
    graded: dict[Tensor, list[Tensor]] = field(default_factory=dict)
    """For each table of the graded response model, these are the arguments that it was made from."""

    def log_density(self, variables: list[Tensor]) -> Tensor:
        """Return the sum of these variables' terms and of the potentials, as a function of the graph's values."""
        graph, terms, others = self.graph, [pt.zeros(())], []
        self.done = {rv: rv for rv in graph.basic_RVs}
        for rv in variables:
            if _is_pooled(graph, rv):
                terms.append(self._pooled(rv))
            elif isinstance(rv.owner.op, MarginalRatingsRV) and rv in graph.observed_RVs:
                terms.append(self._likelihood(rv))
            else:
                others.append(rv)
        terms += [potential.sum() for potential in self._rebuilt(list(graph.potentials))]
        return pt.add(*graph.replace_rvs_by_values(terms), graph.logp(others) if others else 0.0)

    def _rebuilt(self, outputs: list[Tensor]) -> list[Tensor]:
        return rebuilt(outputs, self.done, self._formula)

    def _formula(self, function: Callable[..., Tensor], inputs: list[Tensor]) -> Tensor:
        if function is ordered_thresholds and inputs[0].ndim == 1:
            return kernels.thresholds(*inputs)[0]
        if function is balancing_factors:
            return kernels.balancing(*inputs)[0]
        if function is between_edges and inputs[0].ndim == 3:
            return kernels.intervals(*inputs)[0].transpose(0, 2, 1)
        if function is graded_response and [part.ndim for part in inputs] == [1, 2, 1]:
            table = self._formula(between_edges, [graded_edges(*inputs)])
            if not (inputs[0].broadcastable[0] or inputs[1].broadcastable[0] or rvs_in_graph(inputs[2])):
                self.graded[table] = inputs
            return table
        return function(*inputs)

    def _pooled(self, rv: Tensor) -> Tensor:
        """Return the log density of a pooled effect, and note its values for the terms to come."""
        raw, centring = self.graph.rvs_to_values[rv], self.graph.rvs_to_transforms[rv].weight
        raw = raw if rv.ndim == 2 else raw[:, None]
        typical, spread = (part.ravel().astype("float64") for part in self._rebuilt(rv.owner.inputs[-2:]))
        if rv.ndim == 2 and rv.owner.inputs[-2].broadcastable[1]:
            typical = typical[0] + pt.zeros_like(raw[0])
        effects, log_density, _ = kernels.pooled(raw, typical, spread[0], _data(centring))
        self.done[rv] = effects if rv.ndim == 2 else effects[:, 0]
        return log_density

    def _likelihood(self, rv: Tensor) -> Tensor:
        """Return the sum over the items, of which those that look alike are worked out once."""
        structure, levels = rv.owner.op.structure, self.graph.rvs_to_values[rv].eval(mode=UNCOMPILED).astype(np.int64)
        rated, inputs = structure.rated, self._rebuilt(rv.owner.inputs[2:])
        log_prior, tables = rated.log_prior(*inputs[:3]), inputs[3:]

        if type(structure) is Independent and tables[0] in self.graded:
            n_annotators = shape_of(rv.owner.inputs[-1])[0]
            rows = _rows(rated, levels * n_annotators + rated.annotator, n_annotators * rated.n_levels)
            return kernels.graded_likelihood(log_prior, *self.graded[tables[0]], *map(_data, rows.packed))[0]
        if type(structure) not in (Independent, InGroups, WithSecondClass):
            return structure.log_likelihood(pt.as_tensor(levels), *inputs).sum()

        n_annotators = shape_of(rv.owner.inputs[-1])[0]
        rows = _rows(rated, rated.annotator * rated.n_levels + levels, n_annotators * rated.n_levels)
        if type(structure) is Independent:
            return kernels.likelihood(log_prior, tables[0].transpose(0, 2, 1), *map(_data, rows.packed))[0]
        if type(structure) is InGroups:
            sets = structure.group.repeat(rated.n_levels).astype(np.int64)
            n_states = shape_of(rv.owner.inputs[2])[-1]
            data = np.tile(structure.effect_weights, n_states), sets, *rows.packed_by(sets)
            return kernels.grouped_likelihood(log_prior, tables[0].transpose(0, 2, 1), *map(_data, data))[0]
        if not fits_in_a_float(rows.counts, rated.n_levels):
            return structure.log_likelihood(pt.as_tensor(levels), *inputs).sum()
        used, among_used = rows.among_used_cells
        return kernels.blended_likelihood(log_prior, *tables, *map(_data, (used, *among_used.packed)))[0]


def _rows(rated: Rated, cell: IntArray, n_cells: int) -> Rows:
    """Count the ratings by item and cell, with like items in one row."""
    counts = sparse.csr_array((rated.weight, (rated.item, cell)), (rated.n_items, n_cells))
    row, member = distinct_rows(counts, rated.group) or (np.arange(rated.n_items),) * 2
    return Rows(counts[member], np.bincount(row).astype(float), rated.group[member])


def _data(array: np.ndarray) -> Tensor:
    """Return an array as an input of the density, so that the compiled code does not depend on it."""
    return pytensor.shared(np.ascontiguousarray(array))


def _is_pooled(graph: pm.Model, rv: Tensor) -> bool:
    """Say whether this is a pooled effect whose annotators all have one mean and one spread."""
    if not isinstance(graph.rvs_to_transforms.get(rv), PartlyCentred):
        return False
    mean, spread = rv.owner.inputs[-2:]
    return mean.broadcastable[0] and all(spread.broadcastable)


def _normal_priors(graph: pm.Model) -> dict[Tensor, tuple[FloatArray, FloatArray]]:
    """Return the mean and sd of each variable whose unconstrained value is normal and depends on no other."""

    def is_normal(rv: Tensor) -> bool:
        op, transform = rv.owner.op, graph.rvs_to_transforms[rv]
        is_log_normal = isinstance(op, LogNormalRV) and isinstance(transform, LogTransform)
        return is_log_normal or (isinstance(op, NormalRV) and transform is None)

    found = [rv for rv in graph.free_RVs if is_normal(rv) and not rvs_in_graph(rv.owner.inputs[2:])]
    parameters = [part.astype("float64") for rv in found for part in rv.owner.inputs[2:]]
    values = pytensor.function([], parameters, UNCOMPILED)()
    return dict(zip(found, zip(values[::2], values[1::2], strict=True), strict=True))
