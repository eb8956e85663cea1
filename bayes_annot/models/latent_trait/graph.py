"""The latent-trait model as a page of PyMC."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import ndtri, softmax

from bayes_annot.distributions import MarginalRatings, graded_table
from bayes_annot.distributions.tables import normal_cdf, normal_intervals, normal_quantile
from bayes_annot.models.graphs.pieces import (
    PartlyCentred,
    anchor,
    by_item,
    earlier_studies,
    given_truth,
    over_questions,
    pooled,
    pooled_thresholds,
    question_shift,
    with_face_value,
)
from bayes_annot.models.latent_grade.model import LatentGrade
from bayes_annot.models.latent_trait.link import CUTS, EDGE, LARGEST_LOG_FACTOR
from bayes_annot.models.latent_trait.model import GROUP_REACH, LatentTrait
from bayes_annot.models.latent_trait.trait import NARROWEST
from bayes_annot.models.study import Study
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.roc import trapezoid_auc

GOLD_TO_CENTRE = 300
"""About so many gold items tell as much of an insight as its prior does. It only affects speed."""


def latent_trait(model: LatentTrait, study: Study) -> None:
    """Each item has a trait θ, which is how positive it looks. The ratings depend on it, and the truth z on both.

    A `pooled` effect is Normal(typical, σ) for each annotator, where typical ~ Normal(prior.mean, prior.sd) and
    σ ~ LogNormal(log prior.spread, prior.spread_sd). Terms have a typical value each, and share σ. A user's formula for
    the `role` moves each annotator's mean. `by_item` is the identity, unless questions, a formula or a classifier's
    probabilities make items differ in their prior. `earlier_studies` adds binomial counts for annotators of `known`
    accuracy. `EDGE` only keeps numbers finite.
    """
    # The items. θ is one of two normals, at ±centre with one sd, and is summed out on a grid. The prior of their
    # separation is the model's `separation`, with its sd times items / (items + items_to_shape × annotators). Without
    # it, as for shape="normal", θ is a standard normal. `NARROWEST` is 0.15.
    trait, centre, upper_share = np.linspace(-model.reach, model.reach, model.nodes or 31), pt.zeros(()), 0.5
    if prior := model.separation_prior(study.layout):
        separation = pm.Normal("trait_separation", *prior)
        centre = pt.sqrt((1 - NARROWEST**2) * pt.sigmoid(2 * separation))
        upper_share = pt.sigmoid(pm.Normal("trait_balance", 0, model.balance_sd))
    sd = pt.sqrt(1 - centre**2)
    upper, lower = (pt.exp(-(((trait - side * centre) / sd) ** 2) / 2) for side in (1, -1))
    density = upper_share * upper + (1 - upper_share) * lower
    weights = density / density.sum()

    # The annotators. Each perceives discrimination × θ + loading × u + Normal(0, 1), and cuts that at their thresholds.
    # The effect u ~ Normal(0, 1) is shared on each item by the members of a group. Without groups there is none.
    # In sds of that, their mean is −leniency, and on K levels their gaps are
    # (3 / K) exp(spacing + pattern · cosine waves). Those three effects are pooled.
    acuity = pooled("acuity", model.acuity_prior, study, role="skill")
    discrimination = pm.Deterministic("discrimination", pt.sinh(acuity), dims="annotator")
    loading = group_loading(model, study)
    perceived_sd = pt.sqrt(1 + discrimination**2 + loading**2)
    standard_thresholds = pooled_thresholds(model.leniency, model.spacing, model.pattern, study)
    thresholds = pm.Deterministic(
        "thresholds", perceived_sd[:, None] * standard_thresholds, dims=("annotator", "boundary")
    )
    table, by_trait, groups = response_tables(discrimination, loading, thresholds, trait, model.group_nodes, study)

    # The crowd, which the link's prior is centred on. `say` is each annotator's share of the ratings, or of the
    # reference's if there is one. `votes` is 1 for a level that counts as positive, ½ for the middle and otherwise 0.
    # θ is taken as a standard normal here, and an annotator counts in the second mean by how well they see it.
    say, votes = study.structure.say_in_the_truth(study.layout), model.votes(study.layout)
    positive = votes[0] + (normal_cdf(-thresholds / perceived_sd[:, None]) * np.diff(votes)).sum(axis=1)
    explained = (discrimination / perceived_sd) ** 2
    crowd_positive = EDGE + (1 - 2 * EDGE) * (say * positive).sum()
    crowd_explained = EDGE + (1 - 2 * EDGE) * (say * explained**2).sum() / ((say * explained).sum() + EDGE)
    crowd_discrimination = pt.sqrt(crowd_explained / (1 - crowd_explained))

    # The link. P(z = 1 | θ) = Φ(slope (θ − cut)), where the slope stays under `steepest`. Items that fall into
    # two tight classes are likelier to be divided cleanly and near the middle, so both depend on the classes' sd.
    # The shift is from the crowd's share of positive ratings, or from a stated prevalence.
    sharpness = pm.LogNormal("sharpness", np.log(model.sharpness_prior[0]), model.sharpness_prior[1])
    slope = pm.Deterministic("slope", ((sharpness * crowd_discrimination / sd) ** -2 + model.steepest**-2) ** -0.5)
    shift = pm.Normal("prevalence_shift", 0, model.prevalence_sd)
    if model.prevalence is None:
        cut = pm.Deterministic(
            "cut", -(normal_quantile(crowd_positive) + shift) * pt.sqrt(1 + slope**-2) * sd**model.nearer
        )
    else:
        prevalence = pm.Deterministic("prevalence", normal_cdf(ndtri(model.prevalence) + shift))
        cut = pm.Deterministic("cut", cut_that_gives(prevalence, slope, sd, upper_share))

    # With several questions, each has its own weights of θ and its own shift of the cut.
    item_weights = by_item(weights, model, study)
    distance = slope * (trait - cut) + question_shift(model, study) * pt.sqrt(1 + slope**2)
    link, by_node = over_questions(pt.stack([normal_cdf(-distance), normal_cdf(distance)], axis=-1), study)  # (θ, z)

    # Insight multiplies the odds of z = 1 by exp(Σ insight × departure). A departure is how much higher an annotator
    # rates the item than its other annotators do, in sds of the ratings' ranks, over the root of their number. Only
    # the checked items, which have gold or evidence, need the link.
    if model.insight_prior:
        spread = pm.LogNormal("insight_spread", np.log(model.insight_prior), model.insight_log_sd)
        insight = pm.Normal("insight", 0, spread, dims="annotator", default_transform=centred_by_gold(study))
        log_factor = weighed_departures(insight, model, study).clip(-LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR)
        odds = link * pt.stack([pt.ones_like(log_factor), pt.exp(log_factor)], axis=1)[:, None]
        link = odds / odds.sum(axis=-1, keepdims=True)  # (checked item, θ, z)

    # With the chance `face_value`, z is instead the vote of one of the item's ratings, picked at random. For the prior
    # (median, sd, power, n), its log odds are Normal(logit(m), sd), where
    # m = median / (ratings an item)^power / (1 + gold items / n).
    link, shares = with_face_value(link, weights @ by_node, model.face_value_prior, np.c_[1 - votes, votes], study)
    MarginalRatings("rating", item_weights, table, link=link, **groups, **study.ratings)

    # These AUCs leave out insight and face value. If nothing else directs θ, most annotators must rate high θ higher.
    by_class = given_truth(weights, by_node, by_trait)
    pm.Deterministic("auc", trapezoid_auc(by_class[:, 0], by_class[:, 1]), dims="annotator")
    if model.prevalence is None:
        pm.Deterministic("prevalence", shares[1])
    earlier_studies(model, by_class, study)
    if model.is_symmetric(study.layout):
        anchor(discrimination / perceived_sd, study)


def group_loading(model: LatentTrait | LatentGrade, study: Study) -> Array:
    """Return each annotator's loading on their group's effect, whose log is pooled. It is 0 outside any group."""
    if not study.structure.groups:
        return 0.0
    is_member = study.structure.group_of(study.layout.n_annotators) > 0
    loading = pt.exp(pooled("log_loading", model.log_loading, study))
    return pm.Deterministic("loading", loading * is_member, dims="annotator")


def response_tables(
    discrimination: Array, loading: Array, thresholds: Array, trait: Array, n_effects: int, study: Study
) -> tuple[Array, Array, dict[str, Array]]:
    """Return P(level | θ, u), the same with u summed out, and the groups as `MarginalRatings` takes them."""
    if not study.structure.groups:
        table = graded_table(discrimination, thresholds, trait)
        return table, table, {}
    effect = np.linspace(-GROUP_REACH, GROUP_REACH, n_effects)
    effect_weights = softmax(-(effect**2) / 2)
    mean = discrimination[:, None] * trait.repeat(n_effects) + loading[:, None] * np.tile(effect, len(trait))
    table = normal_intervals(thresholds[:, None, :] - mean[..., None])
    groups = {"group": study.structure.group_of(study.layout.n_annotators), "effect_weights": effect_weights}
    return table, np.kron(np.eye(len(trait)), effect_weights) @ table, groups


def centred_by_gold(study: Study) -> PartlyCentred:
    """Return the form in which insight is sampled, which suits each annotator's number of gold items."""
    n_checked = np.bincount(study.annotator, np.isin(study.item, study.checked), study.layout.n_annotators)
    return PartlyCentred(n_checked / (n_checked + GOLD_TO_CENTRE))


def weighed_departures(insight: Array, model: LatentTrait, study: Study) -> Array:
    """Return Σ insight × departure for each checked item. An annotator whose accuracy is known has no insight."""
    departures = study.design.departures[study.checked].tocoo()
    is_counted = ~np.isin(departures.col, [position for _, position, _ in model.known])
    terms = insight[departures.col.astype(np.int64)] * (departures.data * is_counted)
    return pt.as_tensor(np.zeros(len(study.checked)))[departures.row.astype(np.int64)].inc(terms)


def cut_that_gives(prevalence: Array, slope: Array, sd: Array, upper_share: Array) -> Array:
    """Return the cut at which P(z = 1) is this prevalence, by linear interpolation on the probit scale."""
    total_sd, within_sd, centre = pt.sqrt(1 + slope**-2), pt.sqrt(sd**2 + slope**-2), pt.sqrt(1 - sd**2)
    cuts = total_sd * CUTS
    above = upper_share * normal_cdf((centre - cuts) / within_sd)
    above += (1 - upper_share) * normal_cdf((-centre - cuts) / within_sd)
    probits = normal_quantile(above.clip(1e-10, 1 - 1e-10))
    passed = (probits[:-1] - normal_quantile(prevalence)) / (probits[:-1] - probits[1:] + 1e-12)
    return total_sd * (CUTS[0] + (passed.clip(0, 1) * np.diff(CUTS)).sum())
