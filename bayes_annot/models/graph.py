"""The parts of a PyMC graph that models share: the hierarchy, the thresholds and the summed-out likelihood.

Every array that depends on the data is a shared variable, so one compiled function serves all data sets of a model.
The costly parts also name a faster twin for the sampler (see `fused`).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from scipy import sparse
from scipy.special import betaln

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.fused import graph as fused
from bayes_annot.models.fused.sweeps import Rows
from bayes_annot.models.kernel import TINY, draw_categories
from bayes_annot.models.priors import LOG_SPREAD_SD, Hierarchy
from bayes_annot.models.probit import Thresholds

type Tensor = Any

RATINGS_TO_CENTRE = 60
"""About how many ratings tell as much of an annotator's effect as the other annotators do."""


def constant(value: Any) -> Tensor:
    """An array that is fixed for this data set, without being built into the compiled code."""
    return pytensor.shared(np.array(value, order="C"))


def empty_model(model: Model, data: Ratings, layout: Layout) -> pm.Model:
    return pm.Model(coords={"annotator": list(data.annotators), **model.coords(layout)})


def beta_prevalence(prior: tuple[float, float], *, collapsed: bool) -> Tensor:
    a, b = map(float, prior)
    prevalence = pm.Beta("prevalence", a, b)
    if collapsed:
        log_odds = pm.modelcontext(None).rvs_to_values[prevalence]
        fused.PRIORS[prevalence] = -a * pt.softplus(-log_odds) - b * pt.softplus(log_odds) - betaln(a, b)
    return prevalence


class PartlyCentred(Transform):
    """Samples a pooled effect between its centred form (weight 1) and its non-centred one (weight 0).

    The centred form suits annotators with many ratings and the other form those with few. A crowd has both.
    """

    name = "blended"  # PyMC splits the name at an underscore
    ndim_supp = 0

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight[:, None]

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        mean = inputs[-2]
        return self.weight * mean + (value - mean) * pt.exp(-self.log_jac_det(value, *inputs))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        mean = inputs[-2]
        return mean + (value - self.weight * mean) * pt.exp(self.log_jac_det(value, *inputs))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return (1 - self.weight) * pt.log(inputs[-1])


def pooled_effects(hierarchy: Hierarchy, layout: Layout, *, collapsed: bool) -> Tensor:
    """(annotator, effect), with `typical` and `spread` above them."""
    typical = pm.Normal("typical", constant(hierarchy.mean), constant(hierarchy.sd), dims="effect")
    spread = pm.LogNormal("spread", constant(np.log(hierarchy.median_spread)), LOG_SPREAD_SD, dims="kind")
    weight = layout.n_ratings / (layout.n_ratings + RATINGS_TO_CENTRE)
    # A transform may use a shared variable only if the distribution does too, here for its shape. That tie is lost
    # when PyMC copies a model to change it, so the public form has a plain constant.
    centring = constant(weight) if collapsed else pt.constant(weight)
    effects = pm.Normal(
        "effects",
        typical,
        spread[constant(hierarchy.kind)],
        shape=(centring.shape[0], typical.shape[0]),
        dims=("annotator", "effect"),
        default_transform=PartlyCentred(centring),
    )
    if collapsed:
        _fuse_hierarchy(hierarchy, centring, effects, typical, spread)
    return effects


def _fuse_hierarchy(hierarchy: Hierarchy, centring: Tensor, effects: Tensor, typical: Tensor, spread: Tensor) -> None:
    raw, centre, log_spread = (pm.modelcontext(None).rvs_to_values[rv] for rv in (effects, typical, spread))
    kind, log_median = constant(hierarchy.kind.astype(np.uint32)), np.log(hierarchy.median_spread)
    fused.TWINS[effects], fused.PRIORS[effects], *_ = fused.pooled(raw, centre, log_spread, kind, centring)
    fused.PRIORS[typical] = fused.normal_prior(centre, constant(hierarchy.mean), constant(hierarchy.sd))[0]
    doubt = np.full(len(log_median), LOG_SPREAD_SD)
    fused.PRIORS[spread] = fused.normal_prior(log_spread, constant(log_median), constant(doubt))[0]


def ordered_thresholds(thresholds: Thresholds, effects: Tensor) -> Tensor:
    """(annotator, boundary): a centre and positive gaps, so prior draws are ordered too."""
    value = -effects[:, 0][:, None]
    if thresholds.n_levels > 2:
        gaps = pt.exp(constant(thresholds.usual_log_gap) + effects[:, 1:] @ constant(thresholds.gap_basis))
        value = value + gaps @ constant(thresholds.cumulative)
    value = pm.Deterministic("thresholds", value, dims=("annotator", "boundary"))
    fused.TWINS[value] = fused.thresholds(effects, *map(constant, (thresholds.usual_log_gap, thresholds.gap_basis)))[0]
    return value


def log_interval_probabilities(edges: Tensor, n_levels: int) -> Tensor:
    """(annotator, state, level), by the same split of Φ into a step and a tail as on the fast path."""
    above = pt.gt(edges, 0).astype("float64")
    side = 1 - 2 * above
    tail = side * pt.erfc(-side * edges / np.sqrt(2)) / 2
    difference = constant(np.eye(n_levels - 1, n_levels) - np.eye(n_levels - 1, n_levels, 1))
    by_row = (-1, edges.shape[-1])
    step = above.reshape(by_row) @ difference + constant(np.eye(n_levels)[-1])
    mass = step + tail.reshape(by_row) @ difference
    log_mass = pt.log(mass + TINY).reshape((edges.shape[0], edges.shape[1], -1))
    fused.TWINS[log_mass] = pt.log(fused.intervals(edges)[0].transpose(0, 2, 1))
    return log_mass


def observe_classes(data: Ratings, design: Design, shares: Tensor, log_table: Tensor, *, collapsed: bool) -> None:
    """The likelihood of a model whose states are its classes."""
    n_classes = len(design.layout.classes)
    log_link = constant(np.where(np.eye(n_classes, dtype=bool), 0, -1e30))
    observe(data, design, pt.log(shares), log_link, log_table, collapsed=collapsed)


def observe(
    data: Ratings, design: Design, log_weights: Tensor, log_link: Tensor, log_table: Tensor, *, collapsed: bool
) -> None:
    """The likelihood, with each item's state summed out once.

    `log_weights` is by state, `log_link` (class, state) is log P(class | state), and `log_table` is
    (annotator, state, level). The public form is an observed variable, `rating`, whose log density is by item. The
    collapsed form has the same total, at less cost, and only serves sampling.
    """
    # One row of prior log weights for each class of gold, and a last one for items without gold.
    log_prior = pt.concatenate([log_link + log_weights, log_weights[None]])
    if collapsed:
        prior = log_prior[constant(design.gold)] if design.layout.has_gold else log_weights
        scores = cell_scores(shared_counts(design.counts), log_table) + prior
        total = pm.Potential("rating", constant(design.weight) @ log_sum_exp(scores))
        fused.TWINS[total] = _fused_likelihood(design, log_weights, log_link, log_table)
        return
    gold, n_levels = design.item_gold, design.layout.n_levels

    def log_density(value: Tensor, log_prior: Tensor, log_table: Tensor) -> Tensor:
        return log_sum_exp(cell_scores(counts_of(data, value, n_levels), log_table) + log_prior[constant(gold)])

    def draw(log_prior: FloatArray, log_table: FloatArray, rng: np.random.Generator) -> IntArray:
        state = draw_categories(np.exp(log_prior)[np.where(gold == UNKNOWN, -1, gold)], rng)
        return draw_categories(np.exp(log_table)[data.annotator_codes, state[data.item_codes]], rng)

    observed_ratings(data, design.layout, (log_prior, log_table), log_density, draw)


def _fused_likelihood(design: Design, log_weights: Tensor, log_link: Tensor, log_table: Tensor) -> Tensor:
    if not design.layout.has_gold:
        log_link = constant(np.zeros((0, 0)))  # no row uses it
    # The sweep multiplies probabilities, so a logarithm that was only just taken is left out.
    twin: Tensor = fused.TWINS.get(log_table, log_table)
    table = twin.owner.inputs[0] if twin.owner and twin.owner.op == pt.log else pt.exp(log_table)
    return fused.likelihood(log_weights, log_link, table.transpose(0, 2, 1), *map(constant, Rows.of(design)))[0]


def observed_ratings(
    data: Ratings,
    layout: Layout,
    parameters: tuple[Tensor, ...],
    log_density: Callable[..., Tensor],
    draw: Callable[..., IntArray],
) -> None:
    """The variable `rating`: each rating's position on the model's scale, with a log density by item."""

    def random(*values: FloatArray, rng: np.random.Generator, size: Any = None) -> IntArray:
        return draw(*values[:-1], rng)

    observed = layout.scale.responses(data).astype(np.int64)
    shapes = ["(" + ",".join(f"d{k}_{axis}" for axis in range(p.ndim)) + ")" for k, p in enumerate(parameters)]
    pm.modelcontext(None).add_coord("observation", length=len(observed))
    pm.CustomDist(
        "rating",
        *parameters,
        constant(data.item_codes),  # gives the variable its length
        logp=lambda value, *values: log_density(value, *values[:-1]),
        random=random,
        signature=",".join([*shapes, "(n)"]) + "->(n)",
        dtype="int64",
        observed=observed,
        dims="observation",
    )


def shared_counts(counts: sparse.csr_array) -> Tensor:
    parts = (counts.data, counts.indices.astype(np.int32), counts.indptr.astype(np.int32))
    return ps.CSR(*map(constant, parts), constant(np.array(counts.shape, dtype=np.int32)))


def counts_of(data: Ratings, value: Tensor, n_levels: int) -> Tensor:
    """The sparse counts of items by cells, as a function of the ratings' values."""
    order = np.argsort(data.item_codes, kind="stable")
    starts = np.searchsorted(data.item_codes[order], np.arange(len(data.items) + 1)).astype(np.int32)
    cells = constant(data.annotator_codes[order] * n_levels) + value[constant(order)]
    shape = np.array([len(data.items), len(data.annotators) * n_levels], dtype=np.int32)
    return ps.CSR(constant(np.ones(len(order))), cells.astype("int32"), constant(starts), constant(shape))


def cell_scores(counts: Tensor, log_table: Tensor) -> Tensor:
    """(row, state)"""
    return ps.structured_dot(counts, log_table.transpose(0, 2, 1).reshape((-1, log_table.shape[1])))


def log_sum_exp(scores: Tensor) -> Tensor:
    """Over the last axis. The shift cancels, so keeping it out of the gradient is exact and saves work."""
    top = pytensor.gradient.disconnected_grad(scores.max(axis=-1))
    return top + pt.log(pt.exp(scores - top[..., None]).sum(axis=-1))
