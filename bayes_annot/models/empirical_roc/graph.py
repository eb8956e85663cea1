"""The empirical ROC model as a page of PyMC."""

import pymc as pm
import pytensor.tensor as pt

from bayes_annot.distributions import MarginalRatings
from bayes_annot.models.empirical_roc.model import EmpiricalROC
from bayes_annot.models.empirical_roc.response import level_scores
from bayes_annot.models.graphs.pieces import anchor, by_item, earlier_studies, pooled
from bayes_annot.models.study import Study
from bayes_annot.numerics.roc import trapezoid_auc


def empirical_roc(model: EmpiricalROC, study: Study) -> None:
    """Raykar and Yu's empirical model: an annotator has a free table of P(level | truth), and so a free ROC curve.

    A `pooled` effect is Normal(typical, σ) for each annotator, where typical ~ Normal(prior.mean, prior.sd) and
    σ ~ LogNormal(log prior.spread, prior.spread_sd). Terms have a typical value each, and share σ. A user's formula for
    the `role` moves each annotator's mean. `by_item` is the identity, unless a formula or a classifier's probabilities
    make items differ in their prior. `earlier_studies` adds binomial counts for annotators of `known` accuracy.
    """
    # Each item's truth z is 1 with this probability.
    prevalence = pm.Beta("prevalence", *model.prevalence)
    shares = pt.stack([1 - prevalence, prevalence])

    # K levels are scored by cosines: one that rises with a mean square of 1, and K − 2 waves whose squares add to 1.
    scores = level_scores(study.layout.n_levels)
    rising, waves = scores[0], scores[1:]

    skill = pooled("skill", model.skill, study, role="skill")
    shape = pooled("shape", model.shape, study, n_terms=len(waves))
    leniency = pooled("leniency", model.leniency, study, role="leniency")
    habit = pooled("habit", model.habit, study, n_terms=len(waves))

    # log P(level | z) = usual + (z − ½) difference + a constant
    usual = leniency[:, None] * rising + habit @ waves
    difference = skill[:, None] * rising + shape @ waves
    logits = pt.stack([usual - difference / 2, usual + difference / 2], axis=1)
    table = pm.Deterministic("confusion", pt.special.softmax(logits, axis=-1), dims=("annotator", "truth", "response"))

    # Given z, an item's ratings are independent. z is summed out, unless the item has gold.
    MarginalRatings("rating", by_item(shares, model, study), table, **study.ratings)

    # This AUC is that of the ratings. If nothing else tells the classes apart, its mean is kept above ½.
    auc = pm.Deterministic("auc", trapezoid_auc(table[:, 0], table[:, 1]), dims="annotator")
    earlier_studies(model, table, study)
    if model.is_symmetric(study.layout):
        anchor(auc - 0.5, study)
