"""The distribution of all the ratings of a study, with each item's state summed out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param
from pytensor.graph import FunctionGraph
from pytensor.tensor.random.utils import normalize_size_param
from pytensor.tensor.rewriting.shape import ShapeFeature

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.errors import DataError
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY

UNCOMPILED = pytensor.compile.Mode(linker="py", optimizer=None).including("inline_ofg_expansion")
"""This mode evaluates a graph in Python, with nothing to compile."""


@dataclass(frozen=True, eq=False)
class Rated:
    """This says who rated what, and which items have a prior of their own."""

    item: IntArray  # (rating,)
    annotator: IntArray  # (rating,)
    weight: FloatArray  # (rating,): the power of its probability, which is under 1 for repeats that share their error
    n_items: int
    n_annotators: int
    n_levels: int
    checked: IntArray
    """These are the items that the evidence has rows for."""
    has_item_priors: bool
    has_link: bool
    repeat_correlation: tuple[float, ...]

    @property
    def group(self) -> IntArray:
        """This is each item's row of the `log_prior`."""
        if self.has_item_priors:
            return np.arange(self.n_items)
        group = np.zeros(self.n_items, dtype=int)
        group[self.checked] = 1 + np.arange(len(self.checked))
        return group

    def log_prior(self, p: Array, link: Array, evidence: Array) -> Array:
        """Return log P(state, the item's evidence), as (group, state)."""
        log_p = pt.atleast_2d(pt.log(p + TINY))
        if not len(self.checked):
            return log_p
        by_state = evidence
        if self.has_link:
            largest = pytensor.gradient.disconnected_grad(evidence.max(axis=-1, keepdims=True))
            by_state = largest + pt.log((link * pt.exp(evidence - largest)[:, None]).sum(axis=-1) + TINY)
        return log_p[self.checked].inc(by_state) if self.has_item_priors else pt.concatenate([log_p, log_p + by_state])


@dataclass(frozen=True, eq=False)
class Independent:
    """Given the state, ratings are independent. The one table is (annotator, state, level)."""

    rated: Rated

    def log_likelihood(self, value: Array, p: Array, link: Array, evidence: Array, *tables: Array) -> Array:
        """Return that of each item, from the levels (..., rating)."""
        log_prior, group = self.rated.log_prior(p, link, evidence), self.rated.group
        return log_sum_exp(self.scores(value, *tables) + (log_prior[group] if group.any() else log_prior[0]))

    def scores(self, value: Array, *tables: Array) -> Array:
        """Return log P(an item's ratings | state), as (..., item, state)."""
        return self.summed_logs(value, tables[0], self.rated.item, self.rated.n_items)

    def chances(self, state: Array, rng: Array, *tables: Array) -> tuple[Array, Array]:
        """Return the generator after use, and P(level) as (..., rating, level) for items in the states (..., item)."""
        return rng, tables[0][self.rated.annotator, state[..., self.rated.item]]

    def summed_logs(self, value: Array, table: Array, row: IntArray, n_rows: int) -> Array:
        """Return the sum (..., row, state) of the log table over each row's ratings."""
        rated = self.rated
        by_cell = pt.log(table + TINY).transpose(0, 2, 1).reshape((-1, table.shape[1]))
        return summed(by_cell, rated.annotator * rated.n_levels + value, rated.weight, row, n_rows)


@dataclass(frozen=True, eq=False)
class InGroups(Independent):
    """Annotators of one group share a further effect on each item. The table is (annotator, state × effect, level)."""

    group: IntArray  # (annotator,)
    effect_weights: FloatArray  # (effect,)

    def scores(self, value: Array, *tables: Array) -> Array:
        rated, n_groups = self.rated, self.group.max() + 1
        row = self.group[rated.annotator] * rated.n_items + rated.item
        scores = self.summed_logs(value, tables[0], row, n_groups * rated.n_items)
        scores = scores.reshape((*tuple(value.shape)[:-1], n_groups, rated.n_items, -1, len(self.effect_weights)))
        return log_sum_exp(scores + np.log(self.effect_weights)).sum(axis=-3)

    def chances(self, state: Array, rng: Array, *tables: Array) -> tuple[Array, Array]:
        rated, size = self.rated, (*tuple(state.shape), self.group.max() + 1)
        rng, effect = pt.random.categorical(self.effect_weights, size=size, rng=rng, return_next_rng=True)
        both = state[..., None] * len(self.effect_weights) + effect
        return rng, tables[0][rated.annotator, both[..., rated.item, self.group[rated.annotator]]]


class MarginalRatingsRV(SymbolicRandomVariable):
    """Its inputs are P(state), P(class | state), the evidence, and then the tables that its structure takes."""

    name = "marginal_ratings"
    _print_name = ("MarginalRatings", r"\operatorname{MarginalRatings}")
    _ndim_supp = 1
    structure: Independent
    origin: Any = None
    """This is the model and the ratings that it was built from, if by `to_pymc`."""

    @classmethod
    def rv_op(
        cls, *inputs: Array, structure: Independent, origin: Any = None, size: Any = None, rng: Any = None
    ) -> Array:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        inner, rated = [value.type() for value in inputs], structure.rated
        shape = None if rv_size_is_none(size) else (*size, rated.n_items)
        of_states = pt.special.softmax(rated.log_prior(*inner[:3])[rated.group], axis=-1)
        after, state = pt.random.categorical(of_states, size=shape, rng=rng, return_next_rng=True)
        after, of_levels = structure.chances(state, after, *inner[3:])
        outputs = pt.random.categorical(of_levels, rng=after, return_next_rng=True)

        cores = (",".join(f"d{k}_{axis}" for axis in range(value.ndim)) for k, value in enumerate(inputs))
        signature = f"[rng],[size],{','.join(f'({core})' for core in cores)}->[rng],(r)"
        op = cls(inputs=[rng, size, *inner], outputs=list(outputs), extended_signature=signature)
        op.structure, op.origin = structure, origin
        return op(rng, size, *inputs)

    def rebuild_rv(self, *inputs: Array, **options: Any) -> Array:
        return self.rv_op(*inputs, structure=self.structure, origin=self.origin, **options)


@_logprob.register(MarginalRatingsRV)
def _log_likelihood(
    op: MarginalRatingsRV, values: list[Array], rng: Array, size: Array, *inputs: Array, **_: Any
) -> Array:
    return op.structure.log_likelihood(pt.as_tensor(values[0]).astype("int64"), *inputs)


class Marginal(pm.distributions.Discrete):
    """This is what the distributions of whole studies have in common."""

    rv_type = MarginalRatingsRV
    rv_op = MarginalRatingsRV.rv_op

    def __new__(cls, name: str, *parameters: Any, **options: Any) -> Array:
        rv = super().__new__(cls, name, *parameters, **options)
        if options.get("observed") is not None:
            observed = pt.as_tensor(options["observed"]).eval(mode=UNCOMPILED)
            positions("observed", observed, rv.owner.op.structure.rated.n_levels)
        return rv

    def support_point(rv: Array, *inputs: Array) -> Array:
        return pt.zeros_like(rv)

    @classmethod
    def rated(
        cls,
        sizes: tuple[int, int, int],
        p: Array,
        item: Any,
        annotator: Any,
        evidence: Array = None,
        *,
        link: Array = None,
        checked: Any = None,
        n_items: int | None = None,
        repeat_correlation: Any = 0.0,
        **shape: Any,
    ) -> tuple[Rated, list[Array], dict[str, Any]]:
        """Check the arguments against the numbers of annotators, states and levels.

        It returns who rated what, the variable's first three inputs, and the options that are left.
        """
        n_annotators, n_states, n_levels = sizes
        p, p_shape = _as_floats(p), shape_of(p)
        if len(p_shape) not in (1, 2) or p_shape[-1] != n_states:
            raise DataError(
                f"table must be (annotator, state, level), and p (state,) or (item, state). "
                f"They are {sizes} and {p_shape}."
            )
        link_shape = (n_states, n_states) if link is None else shape_of(link)
        if len(link_shape) not in (2, 3) or link_shape[-2] != n_states:
            raise DataError(f"link must be (state, class), with {n_states} states. It is {link_shape}.")

        by_item = [p_shape[0]] * (len(p_shape) == 2) + [n_items] * (n_items is not None)
        if evidence is not None and checked is None:
            by_item += shape_of(evidence)[:1]
        item = positions("item", item, min(by_item, default=np.inf))  # type: ignore[type-var, arg-type]
        annotator = positions("annotator", annotator, n_annotators)
        if len(item) != len(annotator):
            raise DataError(f"item and annotator need one value a rating. They have {len(item)} and {len(annotator)}.")
        n_items = int(max(by_item, default=item.max() + 1))  # type: ignore[type-var, arg-type]

        if evidence is None:
            checked, evidence = np.empty(0, dtype=int), np.zeros((0, link_shape[-1]))
        checked = np.arange(n_items) if checked is None else np.asarray(checked)
        if shape_of(evidence) != (len(checked), link_shape[-1]):
            raise DataError(
                f"evidence has the shape {shape_of(evidence)}. Give a row for each of the {len(checked):,} items, in "
                f"their order, and a column for each of the {link_shape[-1]} classes."
            )

        _, pair, n_repeats = np.unique(item * n_annotators + annotator, return_inverse=True, return_counts=True)
        correlation = np.take(np.atleast_1d(repeat_correlation), annotator, mode="clip")
        weight = 1 / (1 + (n_repeats[pair] - 1) * correlation)
        rated = Rated(
            item,
            annotator,
            weight,
            n_items,
            n_annotators,
            n_levels,
            checked,
            len(p_shape) == 2,
            link is not None,
            tuple(np.atleast_1d(repeat_correlation).astype(float).tolist()),
        )
        return rated, [p, _as_floats(np.eye(n_states) if link is None else link), _as_floats(evidence)], shape


class MarginalRatings(Marginal):
    """One level for each rating, counted from 0, with the state of each item summed out.

        state[i] ~ Categorical(p[i])
        rating[r] ~ Categorical(table[annotator[r], state[item[r]]])
        truth[i] ~ Categorical(link[state[i]])

    `p` is (state,) or (item, state), and `table` is (annotator, state, level). `item` and `annotator` give each
    rating's positions, from 0. Without a `link` (state, class), the states are the classes. `evidence` (item, class) is
    the log likelihood of whatever else was observed of an item. The log probability has one value an item, as that is
    the unit which is independent.

    With `checked`, the evidence has rows for those items only, and the link may then be (checked item, state, class).
    With `repeat_correlation` ρ, which may be by annotator, each of an annotator's m ratings of an item has the weight
    1 / (1 + (m − 1) ρ). With `group` (annotator,) and `effect_weights` (effect,), each group has a further effect on
    each item, and the table's states are the pairs of a state and an effect. Group 0 must not depend on its effect.
    """

    rv_type = MarginalRatingsRV
    rv_op = MarginalRatingsRV.rv_op

    @classmethod
    def dist(
        cls,
        p: Array,
        table: Array,
        item: Any,
        annotator: Any,
        evidence: Array = None,
        *,
        group: Any = None,
        effect_weights: Any = (1.0,),
        **options: Any,
    ) -> Array:
        table, sizes = _as_floats(table), shape_of(table)
        if len(sizes) != 3:
            raise DataError(f"table must be (annotator, state, level). It is {sizes}.")
        by_state = sizes[0], sizes[1] // len(effect_weights), sizes[2]
        rated, inputs, shape = cls.rated(by_state, p, item, annotator, evidence, **options)
        structure = (
            Independent(rated) if group is None else InGroups(rated, np.asarray(group), np.asarray(effect_weights))
        )
        return super().dist([*inputs, table], structure=structure, **shape)


def summed(terms: Array, which: Array, weight: FloatArray, row: IntArray, n_rows: int) -> Array:
    """Return the weighted sum (..., row, state) of terms[which] over each row's ratings. `which` is (..., rating)."""
    if which.ndim > 1:
        zeros = pt.zeros((*tuple(which.shape)[:-1], n_rows, terms.shape[1]))
        return zeros[..., row, :].inc(weight[:, None] * terms[which])
    order = np.argsort(row, kind="stable")
    starts = np.searchsorted(row[order], np.arange(n_rows + 1)).astype(np.int32)
    size = pt.stack([pt.as_tensor(starts).shape[0] - 1, terms.shape[0]]).astype("int32")
    return ps.structured_dot(ps.CSR(weight[order], which[order].astype("int32"), starts, size), terms)


def log_sum_exp(scores: Array) -> Array:
    """Sum over the last axis. The shift cancels, so keeping it out of the gradient is exact and saves work."""
    largest = pytensor.gradient.disconnected_grad(scores.max(axis=-1))
    return largest + pt.log(pt.exp(scores - largest[..., None]).sum(axis=-1))


def shape_of(value: Array) -> tuple[int, ...]:
    """Return the shape of a tensor, in numbers."""
    tensor = pt.as_tensor(value)
    if None not in tensor.type.shape:
        return tensor.type.shape
    # The lengths are inferred from those of the inputs, as some priors have no draws to measure.
    graph = FunctionGraph(outputs=[tensor], features=[shapes := ShapeFeature()], clone=False)
    lengths = pt.stack(shapes.shape_tuple(graph.outputs[0]))
    return tuple(lengths.eval(mode=UNCOMPILED).tolist())


def positions(name: str, value: Any, n: float) -> IntArray:
    """Return whole numbers from 0 to under `n`, or raise an error that names the argument."""
    codes = np.asarray(value)
    if codes.dtype.kind not in "iubf" or not codes.size or not ((codes >= 0) & (codes < n) & (codes % 1 == 0)).all():
        upto, held = f" to {n - 1}" if n < np.inf else "", name.replace("observed", "level")
        raise DataError(f"{name} must be whole numbers from 0{upto}. `Ratings` has them, as {held}_codes.")
    return codes.astype(np.int64)


def _as_floats(value: Array) -> Array:
    return pt.as_tensor(value).astype("float64")
