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
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.tables import SIDE


@dataclass(frozen=True, eq=False)
class WithTruth(Independent):
    """The inputs are the plain log prior and table, which serve drawing, and then those of `of_truth`."""

    plain: Independent
    chosen: IntArray
    """The items of whose class more is known than their ratings."""
    link: Informed
    names: tuple[str, ...]

    def log_likelihood(self, value: Array, log_prior: Array, *rest: Array) -> Array:
        blind, inputs, of_truth = self.split(value, log_prior, *rest)
        return blind.log_likelihood(value, *inputs)[constant(self.chosen)].inc(of_truth)

    def split(self, value: Array, log_prior: Array, *rest: Array) -> tuple[Independent, tuple[Array, ...], Array]:
        table, log_weights, by_class, *values = rest
        of_truth = self.of_truth(value, table, log_weights, by_class, dict(zip(self.names, values, strict=True)))
        return replace(self.plain, group=np.zeros_like(self.group)), (log_weights[None], table), of_truth

    def chances(self, state: Array, rng: Array, *table: Array) -> tuple[Array, Array]:
        return self.plain.chances(state, rng, table[0])

    def of_truth(self, value: Array, table: Array, log_weights: Array, by_class: Array, given: Parameters) -> Array:
        """(chosen item,): log Σ_class P(class | ratings) exp(by_class)"""
        (some, kept), link, n = self.plain.take(self.chosen), self.link, len(self.link.share)
        level, item, who = value[constant(kept)], constant(some.item), constant(some.annotator.astype(np.int64))
        trait = pt.special.softmax(some.scores(level, table) + log_weights, axis=-1)
        far = pt.full((given["thresholds"].shape[0], 1), 1e3)
        edges = pt.concatenate([-far, given["thresholds"], far], axis=1).ravel()
        perceived, cell = (
            given["discrimination"][who] * (trait @ constant(link.trait.nodes))[item],
            who * constant(self.n_levels + 1) + level,
        )
        error = surprise(edges[cell] - perceived, edges[cell + 1] - perceived, TENSORS)
        error *= constant(link.has_insight[some.annotator])

        def by_item(values: Array, place: Array = item) -> Array:
            return pt.zeros_like(by_class[:, 0])[place].inc(values)

        pairs, pair = np.unique(some.item.astype(np.int64) * n + some.annotator, return_inverse=True)
        squares = by_item(constant(np.zeros(len(pairs)))[constant(pair)].inc(error) ** 2, constant(pairs // n))
        lean = by_item(link.leans(given, TENSORS)[who] / constant(np.bincount(some.item)[some.item].astype(float)))
        chance = trait @ TENSORS.normal_cdf(link.distance(given, TENSORS))
        margin = link.margin(given, chance, lean, by_item(error), squares, TENSORS) + by_item(
            error * given["insight"][who]
        )
        return TENSORS.log_sum_exp(TENSORS.log_normal_cdf(pt.clip(margin, -8, 8)[:, None] * SIDE.T) + by_class)


def with_truth(
    link: Informed, parameters: Parameters, design: Design, weight: Array, plain: Any, log_prior: Array, table: Array
) -> tuple[Any, ...]:
    """`weight` (item, class), if there is one, takes in the gold."""
    chosen = np.flatnonzero((design.item_gold != UNKNOWN) | (weight is not None))
    by_class = constant(link.allowed(design.item_gold[chosen])) if weight is None else weight
    used = {"discrimination", "loading", "thresholds", "cut", "slope", "insight", "insight_sd", "face_value"}
    names = tuple(name for name in parameters if name in used)
    structure = WithTruth(plain.item, plain.annotator, plain.group, plain.n_levels, plain, chosen, link, names)
    log_weights = link.trait.log_weights(parameters, TENSORS)
    return structure, log_prior, table, log_weights, by_class, *(parameters[name] for name in names)
