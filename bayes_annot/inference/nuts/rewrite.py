"""The one place where compiled kernels take over from parts of a graph. Only speed depends on it.

A kernel gives the same value as dozens of small operators, which each allocate, and each take a while to compile.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.transforms import LogOddsTransform, LogTransform
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.replace import clone_replace
from pytensor.tensor.random.basic import BetaRV, LogNormalRV, NormalRV
from scipy import sparse
from scipy.special import betaln

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.distributions.backend import UNCOMPILED, intervals, joined
from bayes_annot.distributions.pooled import PartlyCentred
from bayes_annot.distributions.ratings import Independent, InGroups, MarginalRatingsRV, constant
from bayes_annot.inference.nuts import kernels
from bayes_annot.inference.nuts.evaluation import Tensor, plainly, rebuilt
from bayes_annot.numerics.compiled.blends import MOST_RATINGS
from bayes_annot.numerics.compiled.groups import rows_by_set
from bayes_annot.numerics.compiled.sweeps import Rows
from bayes_annot.numerics.mixture import distinct_rows
from bayes_annot.numerics.tables import thresholds, trait_edges


def log_posterior(graph: pm.Model, point: dict[str, FloatArray]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """`graph.logp()`, its inputs, and the graph's values in the order in which those inputs hold them.

    The first input is one vector of all the variables that have a fixed normal or log-normal prior.
    """
    value_of, transform = graph.rvs_to_values, graph.rvs_to_transforms
    fixed = _fixed_priors(graph)
    normal = [rv for rv in fixed if not isinstance(rv.owner.op, BetaRV)]
    shapes = {rv: point[value_of[rv].name].shape for rv in normal}
    vector, ends = pt.vector(), np.cumsum([0, *(np.prod(shape, dtype=int) for shape in shapes.values())])
    place = {rv: np.arange(ends[k], ends[k + 1]) for k, rv in enumerate(normal)}
    mean, sd = (np.hstack([[], *(np.broadcast_to(fixed[rv][k], shapes[rv]).ravel() for rv in normal)]) for k in (0, 1))
    terms, others = [kernels.normal_prior(vector, constant(mean), constant(sd))[0]], []
    on_trait: dict[Tensor, list[Tensor]] = {}  # for edges and tables of the graded response, what they were made from

    def whole(node: Any, inputs: list[Tensor]) -> Tensor:
        if node.op.formula is joined and all(rv in place for rv in node.inputs):
            values = vector[constant(np.concatenate([place[rv] for rv in node.inputs]))]
            if len(logs := {transform[rv] is not None for rv in node.inputs}) == 1:
                return pt.exp(values) if logs.pop() else values
        if node.op.formula is thresholds and inputs[0].ndim == 1:
            return kernels.thresholds(*inputs)[0]
        if node.op.formula is intervals and inputs[0].ndim == 3:
            table = kernels.intervals(*inputs)[0].transpose(0, 2, 1)
            if inputs[0] in on_trait:
                on_trait[table] = on_trait[inputs[0]]
            return table
        found = plainly(node, inputs)
        if node.op.formula is trait_edges and inputs[0].broadcastable == inputs[1].broadcastable[:1] == (False,):
            on_trait[found] = inputs
        return found

    done = {rv: rv for rv in graph.basic_RVs}
    for rv in (rv for rv in graph.basic_RVs if rv not in place):
        value, form = value_of[rv], transform.get(rv)
        if rv in fixed:
            a, b = map(constant, fixed[rv])
            terms.append((-a * pt.softplus(-value) - b * pt.softplus(value) - constant(betaln(*fixed[rv]))).sum())
        elif isinstance(form, PartlyCentred) and rv.owner.inputs[-2].broadcastable[0]:  # one mean for everyone
            centre, spread = (part.ravel() for part in rebuilt(rv.owner.inputs[-2:], done, whole))
            centre += constant(np.zeros(len(form.kind))) if rv.owner.inputs[-2].broadcastable[-1] else 0
            log_spread = pt.log(spread[constant(np.unique(form.kind, return_index=True)[1])])
            fixed_parts = constant(form.kind.astype(np.uint32)), constant(form.weight)
            done[rv], density, *_ = kernels.pooled(value, centre, log_spread, *fixed_parts)
            terms.append(density)
        elif isinstance(rv.owner.op, MarginalRatingsRV) and rv in graph.observed_RVs:
            levels = value.eval(mode=UNCOMPILED).astype(np.int64)
            structure, inputs, rest = rv.owner.op.structure.split(
                constant(levels), *rebuilt(rv.owner.inputs[2:], done, whole)
            )
            terms += [_likelihood(structure, levels, on_trait.get(inputs[1]), *inputs), rest.sum()]
        else:
            others.append(rv)
    terms += [potential.sum() for potential in rebuilt(list(graph.potentials), done, whole)]
    logp = pt.add(*graph.replace_rvs_by_values(terms), graph.logp(others) if others else 0.0)
    slices = {value_of[rv]: vector[constant(place[rv].reshape(shapes[rv]))] for rv in normal}
    rest = [value for value in graph.value_vars if value not in slices]
    logp = clone_replace(logp, {value: value.type.filter_variable(part) for value, part in slices.items()})
    return logp, [vector, *rest], [*slices, *rest]


def _fixed_priors(graph: pm.Model) -> dict[Tensor, tuple[FloatArray, FloatArray]]:
    """The two parameters of each normal, log-normal or beta prior that depends on no other variable."""
    usual = ((NormalRV, type(None)), (LogNormalRV, LogTransform), (BetaRV, LogOddsTransform))
    found = [
        rv
        for rv in graph.free_RVs
        if any(isinstance(rv.owner.op, op) and isinstance(graph.rvs_to_transforms[rv], form) for op, form in usual)
        and not rvs_in_graph(rv.owner.inputs[2:])
    ]
    values = pytensor.function(
        [], [part.astype("float64") for rv in found for part in rv.owner.inputs[2:]], UNCOMPILED
    )()
    return dict(zip(found, zip(values[::2], values[1::2], strict=True), strict=True))


def _likelihood(
    structure: Independent, levels: IntArray, graded: list[Tensor] | None, log_prior: Tensor, *table: Tensor
) -> Tensor:
    """The sum over items, of which those that look alike are worked out once."""
    item, n_items = structure.item, len(structure.group)
    cell = structure.annotator.astype(np.int64) * structure.n_levels + levels
    counts = sparse.csr_array((np.ones(len(item)), (item, cell)), (n_items, cell.max() + 1))
    alike = distinct_rows(counts, structure.group) if structure.has_like_items else None
    row, member = alike or (np.arange(n_items),) * 2
    weight, group = np.bincount(row).astype(float), structure.group[member]
    if type(structure) is Independent and graded:
        return kernels.graded_likelihood(log_prior, *graded, *map(constant, Rows.of(counts[member], weight, group)))[0]
    if type(structure) is Independent:
        rows = map(constant, Rows.of(counts[member], weight, group))
        return kernels.likelihood(log_prior, table[0].transpose(0, 2, 1), *rows)[0]
    if type(structure) is InGroups:
        sets = structure.sets.repeat(structure.n_levels).astype(np.int64)
        data = map(constant, (structure.log_weights, *rows_by_set(counts[member], weight, group, sets), sets))
        return kernels.grouped_likelihood(log_prior, table[0].transpose(0, 2, 1), *data)[0]
    if structure.has_blends and np.bincount(item).max() <= MOST_RATINGS:
        used = np.unique(cell)
        places = (part.astype(np.uint32) for part in np.divmod(used, structure.n_levels))
        data = map(constant, (*places, *Rows.of(counts[member][:, used], weight, group)))
        return kernels.blended_likelihood(log_prior, *table, *data)[0]
    fewer, kept = structure.take(member)
    return constant(weight) @ fewer.log_likelihood(constant(levels[kept]), log_prior, *table)
