"""The model of ordered grades as a page of PyMC."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_annot.distributions import MarginalRatings
from bayes_annot.distributions.tables import normal_cdf, normal_intervals, normal_quantile
from bayes_annot.models.graphs.pieces import (
    by_item,
    dimension,
    earlier_studies,
    given_truth,
    over_questions,
    pooled,
    pooled_thresholds,
    question_shift,
    with_face_value,
)
from bayes_annot.models.latent_grade.model import GROUP_NODES, LatentGrade
from bayes_annot.models.latent_trait.graph import group_loading, response_tables
from bayes_annot.models.latent_trait.link import EDGE
from bayes_annot.models.study import Study


def latent_grade(model: LatentGrade, study: Study) -> None:
    """Each item lies at some θ along the scale of grades. The ratings depend on it, and the true grade z on both.

    A reference is a set of annotators whom the user has named as defining the truth.

    A `pooled` effect is Normal(typical, σ) for each annotator, where typical ~ Normal(prior.mean, prior.sd) and
    σ ~ LogNormal(log prior.spread, prior.spread_sd). Terms have a typical value each, and share σ. A user's formula for
    the `role` moves each annotator's mean. `by_item` is the identity, unless questions, a formula or a classifier's
    probabilities make items differ in their prior. `earlier_studies` adds binomial counts for annotators of `known`
    accuracy. `EDGE` only keeps numbers finite.
    """
    has_reference, n_grades = bool(study.structure.reference), study.layout.n_levels

    # The items. θ is summed out on a grid with three nodes a grade, where `nearest` (θ, grade) marks each node's grade.
    # The K grades lie 3 / K apart, around zero. The log density is a standard normal's, plus a broken line whose
    # heights, at each grade and one step past each end, are `trait_shape`.
    grid = model.trait(study.layout)
    trait, nearest = grid.nodes, grid.nearest
    shape = pm.Normal("trait_shape", 0, model.shape_sd, dims=dimension("shape_term", model.shape_terms(study.layout)))
    weights = pt.special.softmax((shape[:, None] * grid.basis).sum(axis=0) - trait**2 / 2)

    # The annotators. With the chance `hit_rate` one gives the nearest grade. Otherwise they perceive
    # discrimination × θ + loading × u + Normal(0, 1), and cut that at their thresholds. With a reference nobody hits,
    # and the other annotators share the effect u ~ Normal(0, 1) on each item. Without one there is no u.
    # In sds of what is perceived, the thresholds' mean is −leniency, and their gaps are
    # (3 / K) exp(spacing + pattern · cosine waves). Those three effects are pooled, and so is the log loading.
    hit_rate = pt.zeros(1)
    if not has_reference:
        exactness = pooled("exactness", model.exactness, study)
        hit_rate = pm.Deterministic("hit_rate", normal_cdf(exactness), dims="annotator")
    acuity = pooled("acuity", model.acuity, study, role="skill")
    discrimination = pm.Deterministic("discrimination", pt.sinh(acuity), dims="annotator")
    loading = group_loading(model, study)
    priors = model.reference_thresholds if has_reference else (model.leniency, model.spacing, model.pattern)
    thresholds = pt.sqrt(1 + discrimination**2 + loading**2)[:, None] * pooled_thresholds(*priors, study)
    thresholds = pm.Deterministic("thresholds", thresholds, dims=("annotator", "boundary"))
    table, by_trait, groups = response_tables(discrimination, loading, thresholds, trait, GROUP_NODES, study)
    if not has_reference:
        table = by_trait = hit_rate[:, None, None] * nearest + (1 - hit_rate[:, None, None]) * table

    # The crowd, which the link's prior is centred on. `say` is each annotator's share of the ratings, or of the
    # reference's if there is one, so no loading enters. `explained` is about their share of variance due to θ.
    # Their use of the grades takes θ as normal, and better annotators count for more in it unless the crowd is thin.
    say = study.structure.say_in_the_truth(study.layout)
    mean = (weights * trait).sum()
    perceived_variance = 1 + discrimination**2 * ((weights * trait**2).sum() - mean**2)
    explained = (hit_rate + (1 - hit_rate) * pt.sqrt(1 + EDGE - 1 / perceived_variance)) ** 2 / (1 + 2 * EDGE)
    judged = normal_intervals((thresholds - discrimination[:, None] * mean) / pt.sqrt(perceived_variance)[:, None])
    usage = judged + hit_rate[:, None] * ((weights[:, None] * nearest).sum(axis=0) - judged)
    weighting = max(1 - model.thin_crowd / study.structure.ratings_per_item, 0)
    crowd_usage = ((say * explained**weighting)[:, None] * usage).sum(axis=0)
    crowd_hit_rate = EDGE + (1 - 2 * EDGE) * (say * hit_rate**2).sum() / ((say * hit_rate).sum() + EDGE)
    crowd_explained = EDGE + (1 - 2 * EDGE) * (say * explained**2).sum() / ((say * explained).sum() + EDGE)

    # The link. The truth is one more annotator, who hits, or else judges θ's normal score, so that the cuts give each
    # grade its share whatever θ's shape. The priors are the model's `truth_exactness`, `sharpness`, `shift_sd` and
    # `share_sd`. A reference multiplies their sds by `reference_doubt`, and leaves the truth next to no hits.
    prior = model.link(study.layout)
    more_exact = pm.Normal("truth_exactness", *prior.exactness)
    sharpness = pm.LogNormal("sharpness", np.log(prior.sharpness[0]), prior.sharpness[1])
    leniency = pm.Normal("truth_leniency", 0, prior.shift_sd)
    habit = pm.Normal("truth_habit", 0, prior.share_sd, dims="truth")

    truth_hit_rate = pm.Deterministic("truth_hit_rate", pt.sigmoid(pm.math.logit(crowd_hit_rate) + more_exact))
    unlimited = sharpness * pt.sqrt(crowd_explained / (1 - crowd_explained))
    slope = pm.Deterministic("slope", (unlimited**-2 + model.steepest**-2) ** -0.5)
    below = pt.special.softmax(pt.log(crowd_usage / crowd_usage.sum() + 5 * EDGE) + habit).cumsum()[:-1]
    cuts = pt.sqrt(1 + slope**2) * (normal_quantile(1e-9 + (1 - 2e-9) * below) - leniency)
    cuts = pm.Deterministic("cuts", cuts, dims="boundary")
    normal_score = normal_quantile(1e-4 + (1 - 2e-4) * (weights.cumsum() - weights / 2))

    # With several questions, each has its own weights of θ and its own shift of the cuts.
    item_weights = by_item(weights, model, study)
    perceived = slope * normal_score + question_shift(model, study) * pt.sqrt(1 + slope**2)
    by_judging = normal_intervals(cuts - perceived[..., None])
    link, by_node = over_questions(truth_hit_rate * nearest + (1 - truth_hit_rate) * by_judging, study)

    # With the chance `face_value`, z is instead one of the item's ratings, picked at random. For the prior
    # (median, sd, power, n), its log odds are Normal(logit(m), sd), where
    # m = median / (ratings an item)^power / (1 + gold items / n).
    link, shares = with_face_value(link, weights @ by_node, model.face_value_prior, np.eye(n_grades), study)
    MarginalRatings("rating", item_weights, table, link=link, **groups, **study.ratings)

    by_class = given_truth(weights, by_node, by_trait)
    pm.Deterministic("prevalence", shares, dims="truth")
    for name, score in study.layout.truth.all_scores(by_class, weights @ by_node).items():
        pm.Deterministic(name, score, dims="annotator")
    earlier_studies(model, by_class, study)
