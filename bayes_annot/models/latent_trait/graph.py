"""The likelihood of items whose truth depends on their ratings as well as on their trait, in PyMC."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayes_annot.arrays import IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.distributions.backend import TENSORS
from bayes_annot.distributions.ratings import Independent, constant
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_trait.insight import Informed, surprise
from bayes_annot.models.parts.trust import BY_STATE
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.tables import SIDE


@dataclass(frozen=True, eq=False)
class WithTruth(Independent):
    """The inputs are the plain log prior and table, which serve drawing, the log weight of each class
    for the chosen items, and then the variables in `names`."""

    plain: Independent
    chosen: IntArray
    """The items of whose class more is known than their ratings."""
    link: Informed
    names: tuple[str, ...]

    def log_likelihood(self, value: Array, log_prior: Array, *rest: Array) -> Array:
        blind, inputs, of_truth = self.split(value, log_prior, *rest)
        return blind.log_likelihood(value, *inputs)[constant(self.chosen)].inc(of_truth)

    def split(self, value: Array, log_prior: Array, *rest: Array) -> tuple[Independent, tuple[Array, ...], Array]:
        table, by_class, *values = rest
        given, (some, kept) = dict(zip(self.names, values, strict=True)), self.plain.take(self.chosen)
        log_weights, blind = given["log_weights"], replace(self.plain, group=np.zeros_like(self.group))
        if log_weights.ndim == 2:
            given["log_weights"], blind = (
                log_weights[constant(self.chosen)],
                replace(blind, group=np.arange(len(self.group))),
            )
        margin = _margins(self.link, some, value[constant(kept)], table, given)[1]
        of_truth = TENSORS.log_sum_exp(TENSORS.log_normal_cdf(margin[:, None] * SIDE.T) + by_class)
        return blind, (pt.atleast_2d(log_weights), table), of_truth

    def chances(self, state: Array, rng: Array, *table: Array) -> tuple[Array, Array]:
        return self.plain.chances(state, rng, table[0])


def _log_weights(link: Informed, parameters: Parameters) -> Array:
    """(node,), or (item, node) given a classifier's probabilities."""
    plain = link.trait.log_weights(parameters, TENSORS)
    return plain + parameters[BY_STATE] if BY_STATE in parameters else plain


def _margins(link: Informed, some: Independent, level: Array, table: Array, given: Parameters) -> tuple[Array, Array]:
    """(item,): the probability of being positive by the trait alone, and Φ⁻¹ of that with the ratings' insight."""
    item, who, n = constant(some.item), constant(some.annotator.astype(np.int64)), len(link.share)
    trait = pt.special.softmax(some.scores(level, table) + given["log_weights"], axis=-1)
    far = pt.full((given["thresholds"].shape[0], 1), 1e3)
    edges = pt.concatenate([-far, given["thresholds"], far], axis=1).ravel()
    perceived = given["discrimination"][who] * (trait @ constant(link.trait.nodes))[item]
    cell = who * constant(some.n_levels + 1) + level
    error = surprise(edges[cell] - perceived, edges[cell + 1] - perceived, TENSORS) * constant(link.has_insight)[who]

    def by_item(values: Array, place: Array = item) -> Array:
        return constant(np.zeros(len(some.group)))[place].inc(values)

    pairs, pair = np.unique(some.item.astype(np.int64) * n + some.annotator, return_inverse=True)
    squares = by_item(constant(np.zeros(len(pairs)))[constant(pair)].inc(error) ** 2, constant(pairs // n))
    lean = by_item(link.leans(given, TENSORS)[who] / constant(np.bincount(some.item)[some.item].astype(float)))
    chance = trait @ TENSORS.normal_cdf(link.distance(given, TENSORS))
    margin = link.margin(given, chance, lean, by_item(error), squares, TENSORS)
    return chance, pt.clip(margin + by_item(error * given["insight"][who]), -8, 8)


def in_hand(
    link: Informed, parameters: Parameters, design: Design, plain: Independent, levels: IntArray, *tables: Array
) -> Parameters:
    """As `Informed.in_hand`."""
    given, usage = parameters | {"log_weights": _log_weights(link, parameters)}, design.layout.usage
    chance, margin = _margins(link, plain, constant(levels), tables[0], given)
    moved = (TENSORS.normal_cdf(margin) - chance)[constant(plain.item)]
    by_cell = constant(np.zeros(usage.size))[constant(plain.annotator * plain.n_levels + levels)].inc(moved)
    return link.measured(parameters, by_cell.reshape(usage.shape), usage, tables[1], TENSORS)


def with_truth(
    link: Informed, parameters: Parameters, design: Design, weight: Array, plain: Any, log_prior: Array, table: Array
) -> tuple[Any, ...]:
    """`weight` (item, class), if there is one, takes in the gold."""
    chosen = np.flatnonzero((design.item_gold != UNKNOWN) | (weight is not None))
    by_class = constant(link.allowed(design.item_gold[chosen])) if weight is None else weight
    used = {"discrimination", "loading", "thresholds", "cut", "slope", "insight", "insight_sd", "face_value"}
    given = {name: value for name, value in parameters.items() if name in used}
    given["log_weights"] = _log_weights(link, parameters)
    structure = WithTruth(plain.item, plain.annotator, plain.group, plain.n_levels, plain, chosen, link, tuple(given))
    return structure, log_prior, table, by_class, *given.values()
