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
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.replace import clone_replace
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.distributions.blends import WithSecondClass
from bayes_annot.distributions.ratings import UNCOMPILED, Independent, InGroups, MarginalRatingsRV, Rated, shape_of
from bayes_annot.distributions.tables import between_edges, graded_edges, graded_response
from bayes_annot.inference.graphs import kernels
from bayes_annot.inference.graphs.evaluation import Tensor, for_all_draws, rebuilt
from bayes_annot.inference.graphs.normals import Normals
from bayes_annot.models.draws import Draws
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
    """The first is one vector of all the `Normals`. The others follow."""
    first: dict[Tensor, FloatArray]
    """These are the starting values, in the vector's order."""

    @classmethod
    def of(cls, graph: pm.Model, start: dict[Tensor, Any], seed: int = 0) -> Self:
        """`start` gives the values at which some of the free variables begin."""
        point = make_initial_point_fn(model=graph, overrides=start, jitter_rvs=set(), return_transformed=True)(seed)
        value_of = graph.rvs_to_values
        normals = Normals.of(graph, {rv: point[value_of[rv].name].shape for rv in graph.free_RVs})

        vector = pt.vector()
        effects, of_normals, _ = kernels.normals(vector, *map(_data, normals.priors))
        pooled = {rv: _part(effects, normals.places[rv], rv) for rv in normals.pooled}
        of_others = _Rewriter(graph, pooled).log_density([rv for rv in graph.basic_RVs if rv not in normals.places])
        in_the_vector = {value_of[rv]: _part(vector, place, value_of[rv]) for rv, place in normals.places.items()}
        logp = of_normals + clone_replace(of_others, in_the_vector)

        rest = [value for value in graph.value_vars if value not in in_the_vector]
        return cls(graph, logp, [vector, *rest], {value: point[value.name] for value in [*in_the_vector, *rest]})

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
    done: dict[Tensor, Tensor]
    """These are the tensors that have been rebuilt, which at first are the pooled effects."""
    graded: dict[Tensor, list[Tensor]] = field(default_factory=dict)
    """For each table of the graded response model, these are the arguments that it was made from."""

    def log_density(self, variables: list[Tensor]) -> Tensor:
        """Return the sum of these variables' terms and of the potentials, as a function of the graph's values."""
        graph, terms, others = self.graph, [pt.zeros(())], []
        self.done = {rv: rv for rv in graph.basic_RVs} | self.done
        for rv in variables:
            if isinstance(rv.owner.op, MarginalRatingsRV) and rv in graph.observed_RVs:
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

    def _likelihood(self, rv: Tensor) -> Tensor:
        """Return the sum over the items, of which those that look alike are worked out once."""
        structure, levels = rv.owner.op.structure, self.graph.rvs_to_values[rv].eval(mode=UNCOMPILED).astype(np.int64)
        rated, inputs = structure.rated, self._rebuilt(rv.owner.inputs[2:])
        log_prior, tables = rated.log_prior(*inputs[:3]), inputs[3:]

        if type(structure) is Independent and tables[0] in self.graded:
            rows = _rows(rated, levels * rated.n_annotators + rated.annotator)
            return kernels.graded_likelihood(log_prior, *self.graded[tables[0]], *map(_data, rows.packed))[0]
        if type(structure) not in (Independent, InGroups, WithSecondClass):
            return structure.log_likelihood(pt.as_tensor(levels), *inputs).sum()

        rows = _rows(rated, rated.annotator * rated.n_levels + levels)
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


def _rows(rated: Rated, cell: IntArray) -> Rows:
    """Count the ratings by item and cell, with like items in one row."""
    counts = sparse.csr_array((rated.weight, (rated.item, cell)), (rated.n_items, rated.n_annotators * rated.n_levels))
    row, member = distinct_rows(counts, rated.group) or (np.arange(rated.n_items),) * 2
    return Rows(counts[member], np.bincount(row).astype(float), rated.group[member])


def _data(array: np.ndarray) -> Tensor:
    """Return an array as an input of the density, so that the compiled code does not depend on it."""
    return pytensor.shared(np.ascontiguousarray(array))


def _part(vector: Tensor, place: IntArray, like: Tensor) -> Tensor:
    """Return the numbers at these places, as a tensor that can stand for `like`."""
    return like.type.filter_variable(vector[_data(place) if place.ndim else int(place)])
