"""The expertise model in PyMC."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytensor.tensor as pt

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.distributions.backend import TENSORS
from bayes_annot.distributions.builder import Builder
from bayes_annot.distributions.ratings import Independent, constant, summed
from bayes_annot.models.design import ITEM_WEIGHT
from bayes_annot.models.expertise.design import FeatureDesign
from bayes_annot.models.expertise.likelihood import averaged
from bayes_annot.models.expertise.link import TruthLink
from bayes_annot.models.expertise.noise import FAR, HALVES, Gaussian, Noise
from bayes_annot.models.expertise.prior import INTERCEPT_SD, Prior
from bayes_annot.models.parts.hierarchy import LOG_SPREAD_SD
from bayes_annot.models.parts.links import Link
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY

RATINGS_A_WEIGHT = 10
"""About how many ratings, for each feature, tell as much of a weight as its prior does."""


@dataclass(frozen=True, eq=False)
class ByFeatures(Independent):
    """The tables are u (rating,) and, for ordinal noise, the thresholds."""

    noise: Noise
    n_classes: int

    has_like_items: ClassVar = False

    def scores(self, value: Array, *table: Array) -> Array:
        by_rating = self._log_chance(value, constant(self.annotator), constant, *table)
        which = pt.arange(value.size).reshape(value.shape)
        return summed(by_rating.reshape((-1, by_rating.shape[-1])), which, self.item, (len(self.group), len(self.item)))

    def chances(self, state: Array, rng: Array, *table: Array) -> tuple[Array, Array]:
        return rng, self.table(self.annotator, *table)[np.arange(len(self.item)), state[..., self.item]]

    def table(self, annotator: IntArray, u: Array, *cuts: Array) -> Array:
        """(..., class, level). A density that is normalised over two levels is its own two-point form."""
        by_level = self._log_chance(pt.arange(self.n_levels), annotator[..., None], pt.as_tensor, u[..., None], *cuts)
        return pt.special.softmax(by_level, axis=-2).swapaxes(-1, -2)

    def _log_chance(self, level: Array, annotator: Array, fixed: Array, u: Array, *cuts: Array) -> Array:
        """(..., class). `fixed` makes a tensor of a number."""
        u, is_wrong = u[..., None], pt.neq(level[..., None], fixed(np.arange(self.n_classes)))
        if isinstance(self.noise, Gaussian):
            sd = pt.sigmoid(u) + fixed(float(self.noise.floor))
            return -pt.log(np.sqrt(2 * np.pi) * sd) - is_wrong / (2 * sd**2)
        if not cuts:
            return -pt.softplus(-u) - is_wrong * (u + fixed(np.log(self.n_classes - 1)))
        end = pt.full((cuts[0].shape[0], 1), FAR)
        padded = pt.concatenate([-end, cuts[0], end], axis=1)
        low, high = (padded.ravel()[annotator * padded.shape[1] + level + k][..., None] - u * HALVES for k in (0, 1))
        side = pt.switch(low + high > 0, -1.0, 1.0)  # the lower tail is the accurate one
        return pt.log(side * (TENSORS.normal_cdf(side * high) - TENSORS.normal_cdf(side * low)) + TINY)


def declare(
    graph: Builder,
    prior: Prior,
    noise: Noise,
    blur: TruthLink | None,
    data: Ratings,
    design: FeatureDesign,
    evidence: Array,
    *,
    anchored: bool,
) -> None:
    layout, standard, n_classes = design.layout, prior.standard(design.features), len(design.layout.classes)
    item, annotator, features = (
        data.item_codes.astype(np.int64),
        data.annotator_codes.astype(np.int64),
        constant(standard),
    )
    log_classes = _classifier(graph, prior, design, features)
    effects = prior.hierarchy.declare(graph, layout.n_ratings, ("skill",))
    cuts = (graph.named("thresholds", prior.thresholds(effects, graph)),) if prior.thresholds else ()
    skill, weights = effects["skill"], pt.zeros((1, 1))
    if not prior.input_dependent:
        skill = graph.named("expertise_intercept", skill)
        u = skill[constant(annotator)]
    else:
        skill, weights = _linear(graph, "expertise", prior, layout.n_ratings, skill)
        # One dense product is quickest, unless the crowd is so large that most of it would be thrown away.
        if design.n_rows * prior.n_annotators <= len(data) * prior.standard.n_features:
            u = (features @ weights.T + skill).ravel()[constant(item * prior.n_annotators + annotator)]
        else:
            u = skill[constant(annotator)] + (features[constant(item)] * weights[constant(annotator)]).sum(axis=1)
    structure = ByFeatures(item, annotator, np.arange(design.n_rows), layout.n_levels, noise, n_classes)

    some, shares = averaged(np.arange(design.n_rows)), pt.exp(log_classes)
    everyones = skill + (standard[some] @ weights.T if prior.input_dependent else np.zeros((len(some), 1)))
    joint = structure.table(np.arange(layout.n_annotators), everyones, *cuts) * shares[some, None, :, None]
    table = joint.sum(0)
    if blur:
        table = blur.kept * table + pt.tensordot(blur.redrawn(shares[some]), joint.sum(2), [[0], [0]]).swapaxes(0, 1)
    overall = (blur.shares(shares) if blur else shares).mean(axis=0)
    graph.named("prevalence", layout.truth.reported(overall))
    graph.named(layout.truth.score, layout.truth.scores(table / table.sum(-1, keepdims=True), overall))
    if anchored:
        graph.anchor(skill @ constant(layout.n_ratings))
    of_truth = [] if evidence is None else [graph.named(ITEM_WEIGHT, evidence)]
    of_truth += [constant(Link(n_classes).allowed(design.gold))] if layout.has_gold else []
    if of_truth and blur:
        total = TENSORS.log_sum_exp(sum(of_truth))[:, None]
        chance = pt.exp(sum(of_truth) - total)
        of_truth = [total + pt.log(blur.kept * chance + (chance * blur.redrawn(shares)).sum(axis=1, keepdims=True))]
    log_classes = sum(of_truth, log_classes)
    graph.observe(structure, log_classes, u, *cuts)


def _classifier(graph: Builder, prior: Prior, design: FeatureDesign, features: Array) -> Array:
    """(item, class): log P(class | features)."""
    sizes = np.full(prior.n_outcomes, design.is_observed.sum() / prior.n_outcomes)
    intercept = graph.free("standard_intercept", "Normal", 0, INTERCEPT_SD)
    intercept, weights = _linear(graph, "classifier", prior, sizes, intercept)
    scores = intercept + features @ weights.T
    if prior.n_outcomes == 1:
        return -pt.softplus(scores[:, 0][:, None] * (-2 * HALVES))
    return scores - TENSORS.log_sum_exp(scores)[:, None]


def _linear(graph: Builder, name: str, prior: Prior, sizes: FloatArray, intercept: Array) -> tuple[Array, Array]:
    """An intercept and weights in standard units. They pass through the user's units, so `pm.do` works on either."""
    standard, zeros = prior.standard, np.zeros(prior.standard.n_features)
    spread = graph.free(f"{name}_spread", "LogNormal", np.log(prior.medians[f"{name}_spread"]), LOG_SPREAD_SD)
    centring, sd = sizes / (sizes + RATINGS_A_WEIGHT * len(zeros)), (spread * constant(standard.share))[None]
    weights = graph.pooled(f"standard_{name}", 0, sd, zeros.astype(int), centring)
    own, centre = graph.named(f"{name}_weights", weights * constant(standard.gain)), constant(standard.centre)
    intercept = graph.named(f"{name}_intercept", intercept - own @ centre)
    return intercept + own @ centre, own * constant(np.divide(1, standard.gain, out=zeros, where=standard.gain > 0))
