"""The expertise model of Yan and others as a page of PyMC."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_annot.arrays import FloatArray
from bayes_annot.distributions.expertise import ExpertiseRatings
from bayes_annot.models.expertise.design import FeatureDesign, standard_of
from bayes_annot.models.expertise.likelihood import averaged
from bayes_annot.models.expertise.model import Expertise, outcomes
from bayes_annot.models.graphs.pieces import PartlyCentred, anchor, dimension, pooled, pooled_thresholds
from bayes_annot.models.study import Study
from bayes_annot.numerics.backend import Array

RATINGS_A_WEIGHT = 10
"""About so many ratings, for each feature, tell as much of a weight as its prior does. It only affects speed."""


def expertise(model: Expertise, study: Study) -> None:
    """A classifier gives each item's class from its features x, and how good an annotator is depends on x too.

    A `pooled` effect is Normal(typical, σ) for each annotator, where typical ~ Normal(prior.mean, prior.sd) and
    σ ~ LogNormal(log prior.spread, prior.spread_sd). Features are in standard units.
    """
    layout, design = study.layout, study.design
    assert isinstance(design, FeatureDesign)
    x = standard_of(layout)(design.features)
    dimension("feature", standard_of(layout).features.names)
    n_outcomes = len(outcomes(layout))

    # The classifier is a logistic regression or, with more than two classes, a softmax.
    intercept = pm.Normal("standard_intercept", 0, model.intercept_sd, dims=dimension("outcome", outcomes(layout)))
    sizes = np.full(n_outcomes, design.is_observed.sum() / n_outcomes)
    intercept, weights = linear_function("classifier", intercept, model.predictability, "outcome", sizes, model, study)
    scores = intercept + x @ weights.T
    shares = (
        pt.special.softmax(scores, axis=-1)
        if n_outcomes > 1
        else pt.sigmoid(scores[:, 0, None] * np.array([-1.0, 1.0]))
    )

    # An annotator's expertise on an item is u = skill + weights · x. `ExpertiseRatings` turns it into a rating.
    skill = pooled("skill", model.skill, study, role="skill")
    if model.input_dependent:
        skill, weights = linear_function(
            "expertise", skill, model.specialisation, "annotator", layout.n_ratings, model, study
        )
    else:
        skill, weights = pm.Deterministic("expertise_intercept", skill, dims="annotator"), None
    u = skill[study.annotator] + (0 if weights is None else by_rating(x, weights, study))

    # Bernoulli noise: the rating is the class with probability logistic(u), and otherwise any other alike.
    # Gaussian noise: it has the density Normal(class, sd = logistic(u) + floor), so here a higher u is worse.
    # Ordinal noise, for two classes on a longer scale: Normal((class − ½) u, 1) is cut at the annotator's thresholds.
    # The thresholds' mean is −leniency, and on K levels their gaps are (3 / K) exp(spacing + pattern · cosine waves).
    # Those three effects are pooled.
    noise = {"floor": model.floor} if model.is_density else {}
    if model.is_ordinal(layout):
        thresholds = pooled_thresholds(model.leniency, model.spacing, model.pattern, study)
        noise["thresholds"] = pm.Deterministic("thresholds", thresholds, dims=("annotator", "boundary"))

    # In the paper that class is the truth. Here the truth may instead be a draw from `base_rates`, with the chance
    # `lapse`, or else a fresh draw of the classifier, with the chance `ambiguity`. All three are fixed options, and
    # only the checked items, which have gold or evidence, observe the truth.
    to_truth, link = model.truth_link(layout), None
    if to_truth:
        redrawn = (1 - model.lapse) * model.ambiguity * shares + model.lapse * to_truth.base_rates
        link = (1 - model.lapse) * (1 - model.ambiguity) * np.eye(len(layout.classes)) + redrawn[:, None]
    checked_link = None if link is None else link[study.checked]
    rating = ExpertiseRatings("rating", shares, u, link=checked_link, **noise, **study.ratings)

    # Annotators' scores are averages over the items or, if those are many, over an even sample of them.
    some = averaged(np.arange(design.n_rows))
    everyones_u = skill + (np.zeros((len(some), 1)) if weights is None else x[some] @ weights.T)
    cuts = [noise["thresholds"]] if "thresholds" in noise else []
    table = rating.owner.op.structure.table(np.arange(layout.n_annotators), everyones_u, *cuts)
    with_truth = shares[..., None] * (np.eye(len(layout.classes)) if link is None else link)  # (item, class, truth)
    joint = pt.tensordot(with_truth[some], table, [[0, 1], [0, 2]]).swapaxes(0, 1)  # (annotator, truth, level)
    overall = with_truth.sum(axis=1).mean(axis=0)
    pm.Deterministic("prevalence", layout.truth.reported(overall), dims=None if layout.truth.has_roc else "truth")
    score = layout.truth.scores(joint / joint.sum(axis=-1, keepdims=True), overall)
    pm.Deterministic(layout.truth.score, score, dims="annotator")
    if model.is_symmetric(layout):
        anchor(skill, study)  # of two mirror images, it keeps the one whose mean skill is above zero


def linear_function(
    name: str, intercept: Array, median: float, dim: str, sizes: FloatArray, model: Expertise, study: Study
) -> tuple[Array, Array]:
    """Add weights ~ Normal(0, spread / √features), where spread ~ LogNormal(log median, spread_sd).

    The function passes through the user's units, so that `pm.do` works on either, and comes back in standard ones.
    `sizes` are the numbers of observations behind each row of weights, and only choose the form that is sampled.
    """
    standard = standard_of(study.layout)
    spread = pm.LogNormal(f"{name}_spread", np.log(median), model.spread_sd)
    centring = PartlyCentred(sizes / (sizes + RATINGS_A_WEIGHT * standard.n_features))
    weights = pm.Normal(
        f"standard_{name}", 0, spread * standard.share, dims=(dim, "feature"), default_transform=centring
    )

    own_weights = pm.Deterministic(f"{name}_weights", weights * standard.gain, dims=(dim, "feature"))
    own_intercept = pm.Deterministic(f"{name}_intercept", intercept - own_weights @ standard.centre, dims=dim)
    sd = np.divide(1, standard.gain, out=np.zeros(standard.n_features), where=standard.gain > 0)
    return own_intercept + own_weights @ standard.centre, own_weights * sd


def by_rating(x: FloatArray, weights: Array, study: Study) -> Array:
    """Return weights · x for each rating. One dense product is quickest, unless most of it would be thrown away."""
    n_annotators = study.layout.n_annotators
    if len(x) * n_annotators <= len(study.item) * x.shape[1]:
        return (x @ weights.T).ravel()[study.item * n_annotators + study.annotator]
    return (x[study.item] * weights[study.annotator]).sum(axis=1)
