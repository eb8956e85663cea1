"""The distribution of all the ratings of a study, with each item's state summed out."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.sparse as ps
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.distributions import given
from bayes_annot.distributions.backend import TENSORS
from bayes_annot.errors import DataError
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY

constant = TENSORS.constant


@dataclass(frozen=True, eq=False)
class Independent:
    """Who rated what, where ratings are independent given the state. The table is (annotator, state, level)."""

    item: IntArray  # (rating,)
    annotator: IntArray  # (rating,)
    group: IntArray  # (item,): its row of the log prior
    n_levels: int

    has_like_items: ClassVar[bool] = True
    """Whether items of one group with the same ratings have the same likelihood."""
    has_blends: ClassVar[bool] = False
    """Whether the states and tables are those of `blended_likelihood`."""

    def log_likelihood(self, value: Array, log_prior: Array, *table: Array) -> Array:
        """(..., item), from levels (..., rating) and the log prior (group, state)."""
        prior = log_prior[constant(self.group)] if self.group.any() else log_prior[0]
        return TENSORS.log_sum_exp(self.scores(value, *table) + prior)

    def scores(self, value: Array, *table: Array) -> Array:
        """(..., item, state)"""
        return self._looked_up(value, table[0], self.item, len(self.group))

    def chances(self, state: Array, rng: Array, *table: Array) -> tuple[Array, Array]:
        """The generator after use, and (..., rating, level) for items in the states (..., item)."""
        return rng, table[0][self.annotator, state[..., self.item]]

    def split(self, value: Array, *inputs: Array) -> tuple["Independent", tuple[Array, ...], Array]:
        """A structure and its inputs whose likelihood is a plain sum over states, and what is left to add to it."""
        return self, inputs, pt.zeros(())

    def take(self, items: IntArray) -> tuple[Self, IntArray]:
        """The structure of some of the items, and the positions of their ratings."""
        place = np.full(len(self.group), -1)
        place[items] = np.arange(len(items))
        kept = np.flatnonzero(place[self.item] >= 0)
        return replace(self, item=place[self.item[kept]], annotator=self.annotator[kept], group=self.group[items]), kept

    def _looked_up(self, value: Array, table: Array, row: IntArray, n_rows: int) -> Array:
        by_cell = pt.log(table + TINY).transpose(0, 2, 1).reshape((-1, table.shape[1]))
        first, n_cells = (
            self.annotator.astype(np.int64) * self.n_levels,
            (self.annotator.max(initial=0) + 1) * self.n_levels,
        )
        return summed(by_cell[: constant(n_cells)], constant(first) + value, row, (n_rows, n_cells))


@dataclass(frozen=True, eq=False)
class InGroups(Independent):
    """Annotators of one set share a further effect on each item. A state of the table is a pair (state, effect)."""

    sets: IntArray  # (annotator,)
    log_weights: FloatArray  # (effect,)

    def scores(self, value: Array, *table: Array) -> Array:
        n_sets, n_items, weights = self.sets.max() + 1, len(self.group), constant(self.log_weights)
        scores = self._looked_up(value, table[0], self.sets[self.annotator] * n_items + self.item, n_sets * n_items)
        scores = scores.reshape((*tuple(value.shape)[:-1], constant(n_sets), constant(n_items), -1, weights.shape[0]))
        return TENSORS.log_sum_exp(scores + weights).sum(axis=-3)

    def chances(self, state: Array, rng: Array, *table: Array) -> tuple[Array, Array]:
        size = (*tuple(state.shape), self.sets.max() + 1)
        rng, effect = pt.random.categorical(np.exp(self.log_weights), size=size, rng=rng, return_next_rng=True)
        pair = state[..., None] * len(self.log_weights) + effect
        return rng, table[0][self.annotator, pair[..., self.item, self.sets[self.annotator]]]


def summed(terms: Array, which: Array, row: IntArray, shape: tuple[int, int]) -> Array:
    """(..., row, state): the sum of terms[which] over each row's ratings, where `which` is (..., rating).

    `shape` is the number of rows and of terms.
    """
    if which.ndim > 1:
        return pt.zeros((*tuple(which.shape)[:-1], shape[0], terms.shape[1]))[..., row, :].inc(terms[which])
    order = np.argsort(row, kind="stable")
    starts = np.searchsorted(row[order], np.arange(shape[0] + 1)).astype(np.int32)
    columns, size = which[constant(order)].astype("int32"), constant(np.array(shape, dtype=np.int32))
    counts = ps.CSR(constant(np.ones(len(row))), columns, constant(starts), size)
    return ps.structured_dot(counts, terms)


class MarginalRatingsRV(SymbolicRandomVariable):
    name = "marginal_ratings"
    _print_name = ("MarginalRatings", r"\operatorname{MarginalRatings}")
    _ndim_supp = 1
    structure: Independent
    origin: Any
    """The model and ratings that it was built from, if by `to_pymc`."""

    @classmethod
    def rv_op(
        cls, *inputs: Array, structure: Independent, origin: Any = None, size: Any = None, rng: Any = None
    ) -> Array:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        log_prior, *table = inner = [value.type() for value in inputs]
        shape = None if rv_size_is_none(size) else (*size, len(structure.group))
        chances = pt.special.softmax(log_prior[structure.group], axis=-1)
        after, state = pt.random.categorical(chances, size=shape, rng=rng, return_next_rng=True)
        after, chances = structure.chances(state, after, *table)
        outputs = pt.random.categorical(chances, rng=after, return_next_rng=True)
        cores = (",".join(f"d{k}_{axis}" for axis in range(value.ndim)) for k, value in enumerate(inputs))
        signature = f"[rng],[size],{','.join(f'({core})' for core in cores)}->[rng],(r)"
        op = cls(inputs=[rng, size, *inner], outputs=list(outputs), extended_signature=signature)
        op.structure, op.origin = structure, origin
        return op(rng, size, *inputs)

    def rebuild_rv(self, *inputs: Array, **options: Any) -> Array:
        return self.rv_op(*inputs, structure=self.structure, origin=self.origin, **options)


class Marginal(pm.distributions.Discrete):
    """`MarginalRatings` for any structure, from the log prior (group, state) and the tables that it takes."""

    rv_type = MarginalRatingsRV
    rv_op = MarginalRatingsRV.rv_op

    @classmethod
    def dist(cls, *inputs: Array, **options: Any) -> Array:
        return super().dist(list(inputs), **options)

    def support_point(rv: Array, *inputs: Array) -> Array:
        return pt.zeros_like(rv)


@_logprob.register(MarginalRatingsRV)
def _log_likelihood(
    op: MarginalRatingsRV, values: list[Array], rng: Array, size: Array, *inputs: Array, **_: Any
) -> Array:
    return op.structure.log_likelihood(pt.as_tensor(values[0]).astype("int64"), *inputs)


class MarginalRatings(Marginal):
    """One level for each rating, counted from 0, with the state of each item summed out.

        state[i] ~ Categorical(p[i])
        rating[r] ~ Categorical(table[annotator[r], state[item[r]]])

    `p` is (state,) or (item, state), and `table` is (annotator, state, level). `item` and `annotator` give each
    rating's positions, from 0. `evidence` (item, state) is the log likelihood of whatever else was observed of an item.
    The log probability has one value an item, as that is the unit which is independent.
    """

    rv_type = MarginalRatingsRV
    rv_op = MarginalRatingsRV.rv_op

    def __new__(cls, name: str, *parameters: Any, **options: Any) -> Array:
        rv = super().__new__(cls, name, *parameters, **options)
        if options.get("observed") is not None:
            given.positions("observed", pt.as_tensor(options["observed"]).eval(), rv.owner.op.structure.n_levels)
        return rv

    @classmethod
    def dist(cls, p: Array, table: Array, item: Any, annotator: Any, evidence: Array = None, **shape: Any) -> Array:
        p, table = (pt.as_tensor(value).astype("float64") for value in (p, table))
        sizes, p_sizes = given.shape_of(table), given.shape_of(p)
        if len(sizes) != 3 or p.ndim not in (1, 2) or p_sizes[-1] != sizes[1]:
            raise DataError(
                "table must be (annotator, state, level), and p (state,) or (item, state). "
                f"They are {sizes} and {p_sizes}."
            )
        by_item = [given.shape_of(x)[0] for x in (p, evidence) if x is not None and pt.as_tensor(x).ndim == 2]
        item = given.positions("item", item, min(by_item, default=np.inf))
        annotator, n_items = given.positions("annotator", annotator, sizes[0]), max(by_item, default=item.max() + 1)
        if len(item) != len(annotator):
            raise DataError(f"item and annotator need one value a rating. They have {len(item)} and {len(annotator)}.")
        log_prior = pt.atleast_2d(pt.log(p + TINY))
        if evidence is not None:
            log_prior += given.by_item_and_class("evidence", evidence, pd.RangeIndex(n_items), range(sizes[1]))
        group = np.arange(n_items) if by_item else np.zeros(n_items, dtype=int)
        return super().dist(log_prior, table, structure=Independent(item, annotator, group, sizes[2]), **shape)
