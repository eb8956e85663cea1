"""Short functions of plain PyMC that several pages use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor.random.basic import NormalRV
from scipy.special import logit

from bayes_annot.arrays import FloatArray
from bayes_annot.distributions.tables import as_one_operator
from bayes_annot.models.parts.hierarchy import Pooled
from bayes_annot.models.parts.known import EarlierStudies
from bayes_annot.models.parts.truth_formula import BY_QUESTION
from bayes_annot.models.study import FaceValuePrior, Study
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY
from bayes_annot.numerics.thresholds import ordered_thresholds, threshold_basis

RATINGS_TO_CENTRE = 60
"""About so many ratings tell as much of an annotator's effect as the other annotators do. It only affects speed."""


def pooled(name: str, prior: Pooled, study: Study, *, n_terms: int | None = None, role: str | None = None) -> Array:
    """Add an effect for each annotator, or `n_terms` of them, drawn from a population that is learned.

        typical ~ Normal(prior.mean, prior.sd)
        spread  ~ LogNormal(log prior.spread, prior.spread_sd)
        effect  ~ Normal(typical, spread)

    If the study has a formula for this `role`, its terms move each annotator's mean.
    """
    if n_terms == 0:
        return pt.zeros((study.layout.n_annotators, 0))
    terms = () if n_terms is None else (dimension(f"{name}_term", range(1, n_terms + 1)),)
    normal = StartedHigh if role == "skill" and not prior.mean else pm.Normal
    mean = normal(f"typical_{name}", prior.mean, prior.sd, dims=terms or None)
    spread = learned_spread(f"spread_{name}", prior.spread, prior.spread_sd)
    if role and role in study.terms:
        formula = study.terms[role]
        dims = dimension(f"{role}_term", formula.names)
        standard = pm.Normal(formula.standard, 0, prior.coefficient_sd, dims=dims)
        pm.Deterministic(formula.coefficients, formula.parameters(standard)[formula.coefficients], dims=dims)
        mean = mean + formula.matrix @ standard
    return partly_centred(name, mean, spread, study.layout.n_ratings, dims=("annotator", *terms))


def learned_spread(name: str, median: float, log_sd: float) -> Array:
    """Add a standard deviation whose prior is LogNormal(log median, log_sd). A `log_sd` of zero fixes it."""
    if log_sd:
        return pm.LogNormal(name, np.log(median), log_sd)
    return pm.Deterministic(name, pt.as_tensor(np.float64(median)))


def partly_centred(name: str, mean: Array, spread: Array, n_ratings: np.ndarray, dims: Any) -> Array:
    """Add effects that are Normal(mean, spread), in the form that NUTS finds easiest given their numbers of ratings."""
    transform = PartlyCentred(n_ratings / (n_ratings + RATINGS_TO_CENTRE))
    return pm.Normal(name, mean, spread, dims=dims, default_transform=transform)


def pooled_thresholds(leniency: Pooled, spacing: Pooled, pattern: Pooled, study: Study) -> Array:
    """Add each annotator's rising thresholds, and return them as (annotator, boundary).

    Their mean is minus the annotator's pooled `leniency`. With K levels, the gaps between them are
    (3 / K) exp(spacing + pattern · cosine contrasts), where `spacing` and each term of `pattern` are pooled too.
    """
    contrasts, steps, offset = threshold_basis(study.layout.n_levels, study.structure.levels_in_use)
    own_leniency = pooled("leniency", leniency, study, role="leniency")
    if not len(steps):
        return offset - own_leniency[:, None]
    own_spacing = pooled("spacing", spacing, study)
    own_pattern = pooled("pattern", pattern, study, n_terms=len(contrasts))
    return offset + as_one_operator(ordered_thresholds, own_leniency, own_spacing, own_pattern, contrasts, steps)


def with_face_value(
    link: Array, shares: Array, prior: FaceValuePrior | None, votes: FloatArray, study: Study
) -> tuple[Array, Array]:
    """Add the chance that the truth is simply one of the item's ratings, and mix it into the link and the shares.

        logit(face_value) ~ Normal(logit(median × unchecked^power / (1 + gold items / halving_gold)), sd)

    `unchecked` is 1 over the ratings that an item has, and nearer 1 if annotators each give one class only.
    `votes` (level, class) says what a rating counts for. The link comes back as (checked item, state, class).
    """
    if prior is None:
        return link, shares
    median, sd, power, halving_gold = prior
    median *= study.structure.unchecked(study.layout, votes) ** power / (1 + study.layout.n_gold / halving_gold)
    face_value = pm.Deterministic("face_value", pt.sigmoid(pm.Normal("face_value_log_odds", logit(median), sd)))
    usage = study.layout.usage.sum(axis=0)
    by_item, overall = study.design.level_shares[study.checked] @ votes, usage @ votes / usage.sum()
    return (1 - face_value) * link + face_value * by_item[:, None], (1 - face_value) * shares + face_value * overall


def by_item(weights: Array, model: Any, study: Study) -> Array:
    """Return P(state), or one for each item if the study has a formula for the truth or has probabilities."""
    if "truth" not in study.terms and not study.layout.has_probabilities:
        return weights
    from bayes_annot.models.graphs.item_terms import with_item_terms

    return with_item_terms(weights, model, study)


def question_shift(model: Any, study: Study) -> Array:
    """Add each question's shift of the link, which is Normal(0, question_sd), as (question, 1). With one, it is 0."""
    if not (study.layout.questions and (links := model.parts(study.layout).question_links)):
        return np.zeros(())
    return pm.Normal(links.prior.name, 0, links.sd, dims="question")[:, None]


def over_questions(by_node: Array, study: Study) -> tuple[Array, Array]:
    """Return the link of each checked item, and that of all the questions together, from one link or one for each."""
    if by_node.ndim == 2:
        return by_node, by_node
    joint = pm.modelcontext(None)[BY_QUESTION] + TINY  # P(question, state), which `by_item` has added
    together = (joint[..., None] * by_node).sum(axis=0) / joint.sum(axis=0)[:, None]
    return by_node[np.asarray(study.design.question)[study.checked]], together


def given_truth(weights: Array, link: Array, table: Array) -> Array:
    """Return P(level | class) as (annotator, class, level), from P(state), P(class | state) and P(level | state)."""
    joint = weights * link.T + TINY
    return (joint / joint.sum(axis=1, keepdims=True)) @ table


def earlier_studies(model: Any, by_class: Array, study: Study) -> None:
    """Add the binomial likelihood of the earlier studies behind `known`, if there are any."""
    if model.known:
        earlier = EarlierStudies.of(model.known, study.layout)
        pm.Potential("known", (earlier.counts * pt.log(earlier.chances(by_class))).sum())


def anchor(direction: Array, study: Study) -> None:
    """Of two mirror images with the same density, keep the one in which annotators mostly rate positives higher."""
    pm.Potential("anchor", pt.switch(direction @ study.layout.n_ratings >= 0, 0.0, -np.inf))


def dimension(name: str, labels: Sequence[Any]) -> str:
    """Add a dimension to the model in context, and return its name."""
    pm.modelcontext(None).add_coord(name, list(labels))
    return name


class PartlyCentred(Transform):
    """This samples a pooled effect between its centred form (weight 1) and its non-centred one (weight 0).

    The centred form suits annotators with many ratings, and the other form those with few. A crowd has both.
    """

    name = "blended"  # PyMC splits the name at an underscore
    ndim_supp = 0

    def __init__(self, weight: FloatArray) -> None:
        self.weight = weight

    def forward(self, value: Array, *inputs: Array) -> Array:
        mean = inputs[-2]
        return self._weight(*inputs) * mean + (value - mean) * pt.exp(-self.log_jac_det(value, *inputs))

    def backward(self, value: Array, *inputs: Array) -> Array:
        mean = inputs[-2]
        return mean + (value - self._weight(*inputs) * mean) * pt.exp(self.log_jac_det(value, *inputs))

    def log_jac_det(self, value: Array, *inputs: Array) -> Array:
        return (1 - self._weight(*inputs)) * pt.log(inputs[-1]) + pt.zeros_like(value)

    def _weight(self, *inputs: Array) -> FloatArray:
        return self.weight if inputs[-1].ndim == 1 else self.weight[:, None]


class StartedHighRV(NormalRV):
    """This is the variable of `StartedHigh`."""


class StartedHigh(pm.Normal):
    """This is a normal whose chains start above its mean, and so inside the anchor. An `initval` would bar `pm.do`."""

    rv_op = StartedHighRV()

    def support_point(rv: Array, size: Any, mu: Array, sigma: Array) -> Array:
        return pt.zeros_like(rv) + mu + 0.75 * sigma
