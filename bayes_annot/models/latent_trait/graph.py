"""The latent-trait model in PyMC."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models import graph as parts
from bayes_annot.models.design import Design
from bayes_annot.models.graph import Tensor, constant
from bayes_annot.models.kernel import TINY, draw_categories
from bayes_annot.models.latent_trait.link import EDGE, STEEPEST, Link
from bayes_annot.models.latent_trait.model import LatentTrait
from bayes_annot.models.latent_trait.response import Graded


def build(model: LatentTrait, data: Ratings, design: Design, *, collapsed: bool) -> pm.Model:
    layout = design.layout
    response = model.response(layout)
    with parts.empty_model(model, data, layout) as graph:
        effects = parts.pooled_effects(response.hierarchy, layout, collapsed=collapsed)
        discrimination = pm.Deterministic("discrimination", effects[:, 0], dims="annotator")
        thresholds = parts.ordered_thresholds(response.thresholds, effects[:, response.n_own :])
        nodes, log_weights = constant(response.trait.nodes), constant(response.trait.log_weights)
        mean, variance = discrimination[:, None] * nodes, 1 + discrimination**2
        if response.members:
            grouped = constant(response.grouped(layout.n_annotators))
            loading = pm.Deterministic("loading", pt.exp(effects[:, 1]) * grouped, dims="annotator")
            mean = (mean[:, :, None] + loading[:, None, None] * constant(response.shared.nodes)).flatten(2)
            variance += loading**2

        cut, slope = _link(model.link(layout), discrimination**2 / variance, thresholds / pt.sqrt(variance)[:, None])
        log_link = pt.log(_normal_cdf(np.array([[-1.0], [1.0]]) * slope * (nodes - cut)) + TINY)
        log_table = parts.log_interval_probabilities(thresholds[:, None, :] - mean[:, :, None], layout.n_levels)
        if response.members:
            log_prior = pt.concatenate([log_link + log_weights, log_weights[None]])
            _observe_groups(response, data, design, log_prior, log_table, collapsed=collapsed)
        else:
            parts.observe(data, design, log_weights, log_link, log_table, collapsed=collapsed)
    return graph


def _normal_cdf(x: Tensor) -> Tensor:
    return pt.erfc(-x / np.sqrt(2)) / 2


def _link(link: Link, explained: Tensor, thresholds: Tensor) -> tuple[Tensor, Tensor]:
    """The cut and the slope. `link` is their distance from the prior's centre, in its standard deviations."""
    offset = pm.Normal("link", dims="link_coordinate") * constant(link.sd)
    share = constant(link.share)
    if link.stated is None:
        by_annotator = (_normal_cdf(-thresholds) * constant(np.diff(link.votes))).sum(axis=1)
        prevalence = EDGE + (1 - 2 * EDGE) * (constant(link.votes[0]) + (share * by_annotator).sum())
    else:
        prevalence = constant(link.stated)
    explained = EDGE + (1 - 2 * EDGE) * (share * explained).sum()
    variance = (1 / explained - 1) * pt.exp(-2 * offset[1]) / constant(float(link.sharpness)) ** 2 + STEEPEST**-2
    probit = np.sqrt(2) * pt.erfinv(2 * prevalence - 1) + offset[0]
    return pm.Deterministic("cut", -probit * pt.sqrt(1 + variance)), pm.Deterministic("slope", variance**-0.5)


def _observe_groups(
    response: Graded, data: Ratings, design: Design, log_prior: Tensor, log_table: Tensor, *, collapsed: bool
) -> None:
    """The kernel once for each group, on a matrix with a row for each group and item. Lone annotators make group 0."""
    group, n_levels = np.zeros(len(data.annotators), dtype=np.int32), design.layout.n_levels
    for number, members in enumerate(response.members, 1):
        group[list(members)] = number
    n_groups, n_items, gold = len(response.members) + 1, len(data.items), design.item_gold

    def by_item(counts: Tensor, gold: IntArray, log_prior: Tensor, log_table: Tensor) -> Tensor:
        shared = constant(response.shared.log_weights)
        scores = parts.cell_scores(counts, log_table).reshape((n_groups, -1, log_prior.shape[1], shared.shape[0]))
        return parts.log_sum_exp(parts.log_sum_exp(scores + shared).sum(axis=0) + log_prior[constant(gold)])

    if collapsed:
        cells = design.counts.tocoo()
        rows = group[cells.col // n_levels] * design.n_rows + cells.row
        stacked = sparse.csr_array((cells.data, (rows, cells.col)), (n_groups * design.n_rows, cells.shape[1]))
        by_row = by_item(parts.shared_counts(stacked), design.gold, log_prior, log_table)
        pm.Potential("rating", constant(design.weight) @ by_row)
        return
    pairs = group[data.annotator_codes] * n_items + data.item_codes
    split = replace(data, items=pd.RangeIndex(n_groups * n_items), item_codes=pairs)

    def log_density(value: Tensor, log_prior: Tensor, log_table: Tensor) -> Tensor:
        return by_item(parts.counts_of(split, value, n_levels), gold, log_prior, log_table)

    def draw(log_prior: FloatArray, log_table: FloatArray, rng: np.random.Generator) -> IntArray:
        trait = draw_categories(np.exp(log_prior)[gold], rng)
        shared = rng.choice(response.shared.size, n_groups * n_items, p=np.exp(response.shared.log_weights))
        state = trait[data.item_codes] * response.shared.size + shared[pairs]
        return draw_categories(np.exp(log_table[data.annotator_codes, state]), rng)

    parts.observed_ratings(data, design.layout, (log_prior, log_table), log_density, draw)
