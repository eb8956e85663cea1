"""The expertise model in PyMC."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.sparse as ps
import pytensor.tensor as pt
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.models.expertise.design import FeatureDesign
from bayes_annot.models.expertise.model import Expertise
from bayes_annot.models.expertise.noise import FAR, HALVES
from bayes_annot.models.expertise.prior import INTERCEPT_SD, Prior
from bayes_annot.models.graph import (
    PartlyCentred,
    Tensor,
    constant,
    empty_model,
    log_sum_exp,
    observed_ratings,
    ordered_thresholds,
    pooled_effects,
    shared_counts,
)
from bayes_annot.models.kernel import TINY, draw_categories
from bayes_annot.models.priors import LOG_SPREAD_SD

RATINGS_A_WEIGHT = 10
"""About how many ratings, for each feature, tell as much of a weight as its prior does."""


def build(model: Expertise, data: Ratings, design: FeatureDesign, *, collapsed: bool) -> pm.Model:
    layout, prior = design.layout, model.prior(design.layout)
    features = constant(prior.standard(design.features))
    with empty_model(model, data, layout) as graph:
        log_classes = _classifier(prior, design, features, collapsed)
        effects = pooled_effects(prior.hierarchy, layout, collapsed=collapsed)
        u = _expertise(prior, data, design, features, effects[:, 0], collapsed)
        cuts = (ordered_thresholds(prior.thresholds, effects[:, 1:]),) if prior.thresholds else ()
        if layout.has_gold:
            allowed = (design.gold[:, None] == np.arange(len(layout.classes))) | (design.gold[:, None] == UNKNOWN)
            log_classes = log_classes + constant(np.where(allowed, 0, -1e30))
        log_density = partial(_log_density, model, data, len(layout.classes))
        if collapsed:
            level = constant(layout.scale.responses(data).astype(np.int64))
            pm.Potential("rating", log_density(level, log_classes, u, *cuts).sum())
        else:
            observed_ratings(data, layout, (log_classes, u, *cuts), log_density, partial(_draw, model, data, design))
    return graph


def _classifier(prior: Prior, design: FeatureDesign, features: Tensor, collapsed: bool) -> Tensor:
    """(item, class): log P(class | features)."""
    intercept = pm.Normal("standard_intercept", 0, INTERCEPT_SD, dims="outcome")
    sizes = np.full(prior.n_outcomes, design.is_observed.sum() / prior.n_outcomes)
    weights = _weights("classifier", "outcome", prior, sizes, intercept, collapsed)
    scores = intercept + features @ weights.T
    if prior.n_outcomes == 1:
        return -pt.softplus(scores[:, 0][:, None] * (-2 * HALVES))
    return scores - log_sum_exp(scores)[:, None]


def _expertise(
    prior: Prior, data: Ratings, design: FeatureDesign, features: Tensor, skill: Tensor, collapsed: bool
) -> Tensor:
    """(rating,): u of its annotator at its item."""
    item, annotator = (codes.astype(np.int64) for codes in (data.item_codes, data.annotator_codes))
    if not prior.input_dependent:
        return pm.Deterministic("expertise_intercept", skill, dims="annotator")[constant(annotator)]
    weights = _weights("expertise", "annotator", prior, design.layout.n_ratings, skill, collapsed)
    # One dense product is quickest, unless the crowd is so large that most of it would be thrown away.
    if design.n_rows * prior.n_annotators <= len(data) * prior.standard.n_features:
        return (features @ weights.T + skill).ravel()[constant(item * prior.n_annotators + annotator)]
    return skill[constant(annotator)] + (features[constant(item)] * weights[constant(annotator)]).sum(axis=1)


def _weights(name: str, dim: str, prior: Prior, sizes: FloatArray, intercept: Tensor, collapsed: bool) -> Tensor:
    """(dim, feature) in standard units. The same function in the user's units is recorded beside it."""
    standard = prior.standard
    spread = pm.LogNormal(f"{name}_spread", np.log(prior.medians[f"{name}_spread"]), LOG_SPREAD_SD)
    centring = sizes / (sizes + RATINGS_A_WEIGHT * standard.n_features)
    centring = constant(centring) if collapsed else pt.constant(centring)
    share = constant(np.full(standard.n_features, standard.share))
    weights = pm.Normal(
        f"standard_{name}",
        0,
        spread * share,
        shape=(centring.shape[0], share.shape[0]),
        dims=(dim, "feature"),
        default_transform=PartlyCentred(centring),
    )
    own = pm.Deterministic(f"{name}_weights", weights * constant(standard.gain), dims=(dim, "feature"))
    pm.Deterministic(f"{name}_intercept", intercept - own @ constant(standard.centre), dims=dim)
    return weights


def _log_density(
    model: Expertise, data: Ratings, n_classes: int, level: Tensor, log_classes: Tensor, u: Tensor, *cuts: Tensor
) -> Tensor:
    """(item,): with the truth summed out."""
    u, is_wrong = u[:, None], pt.neq(level[:, None], constant(np.arange(n_classes)))
    if cuts:
        by_rating = _log_ordinal(u, constant(data.annotator_codes.astype(np.int64)), level, *cuts)
    elif model.is_density:
        sd = pt.sigmoid(u) + constant(float(model.floor))
        by_rating = -pt.log(np.sqrt(2 * np.pi) * sd) - is_wrong / (2 * sd**2)
    else:
        by_rating = -pt.softplus(-u) - is_wrong * (u + constant(np.log(n_classes - 1)))
    n = len(data)
    membership = sparse.csr_array((np.ones(n), (data.item_codes, np.arange(n))), shape=(len(data.items), n))
    return log_sum_exp(log_classes + ps.structured_dot(shared_counts(membership), by_rating))


def _log_ordinal(u: Tensor, annotator: Tensor, level: Tensor, thresholds: Tensor) -> Tensor:
    """(rating, class), taken in the lower tail as on the fast path."""
    end = pt.full((thresholds.shape[0], 1), FAR)
    padded = pt.concatenate([-end, thresholds, end], axis=1)
    cell, mean = annotator * padded.shape[1] + level, u * HALVES
    low, high = (padded.ravel()[cell + k][:, None] - mean for k in (0, 1))
    side = pt.switch(low + high > 0, -1.0, 1.0)
    return pt.log(side * (pt.erfc(-side * high / np.sqrt(2)) - pt.erfc(-side * low / np.sqrt(2))) / 2 + TINY)


def _draw(model: Expertise, data: Ratings, design: FeatureDesign, *values: Tensor) -> IntArray:
    log_classes, u, *cuts, rng = values
    truth = draw_categories(np.exp(log_classes), rng)
    draws = {"thresholds": cuts[0][None]} if cuts else {}
    return model.drawn_levels(draws, design.layout, data, u, truth, rng)
