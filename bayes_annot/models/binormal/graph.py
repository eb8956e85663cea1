"""The binormal model as a page of PyMC."""

import pymc as pm
import pytensor.tensor as pt

from bayes_annot.distributions import MarginalRatings, binormal_table
from bayes_annot.models.binormal.model import Binormal
from bayes_annot.models.graphs.pieces import anchor, by_item, earlier_studies, pooled, pooled_thresholds
from bayes_annot.models.study import Study
from bayes_annot.numerics.roc import trapezoid_auc


def binormal(model: Binormal, study: Study) -> None:
    """Raykar and Yu's binormal model: an annotator perceives a normal variable, and cuts it at ordered thresholds.

    A `pooled` effect is Normal(typical, σ) for each annotator, where typical ~ Normal(prior.mean, prior.sd) and
    σ ~ LogNormal(log prior.spread, prior.spread_sd). Terms have a typical value each, and share σ. A user's formula for
    the `role` moves each annotator's mean. `by_item` is the identity, unless a formula or a classifier's probabilities
    make items differ in their prior. `earlier_studies` adds binomial counts for annotators of `known` accuracy.
    """
    # Each item's truth z is 1 with this probability.
    prevalence = pm.Beta("prevalence", *model.prevalence)
    shares = pt.stack([1 - prevalence, prevalence])

    # An annotator perceives Normal((z − ½) separation, exp((2z − 1) asymmetry)). Two levels cannot show asymmetry.
    separation = pooled("separation", model.separation, study, role="skill")
    if study.layout.n_levels > 2:
        asymmetry = pooled("asymmetry", model.asymmetry, study)
    else:
        asymmetry = pm.Deterministic("asymmetry", pt.zeros_like(separation), dims="annotator")

    # The rating is the number of thresholds that lie below what is perceived.
    # The thresholds' mean is −leniency, and on K levels their gaps are (3 / K) exp(spacing + pattern · cosine waves).
    # Those three effects are pooled.
    thresholds = pooled_thresholds(model.leniency, model.spacing, model.pattern, study)
    thresholds = pm.Deterministic("thresholds", thresholds, dims=("annotator", "boundary"))
    table = binormal_table(separation, thresholds, asymmetry)  # (annotator, truth, level)

    # Given z, an item's ratings are independent. z is summed out, unless the item has gold.
    MarginalRatings("rating", by_item(shares, model, study), table, **study.ratings)

    # This AUC is that of the ratings. If nothing else tells the classes apart, its mean is kept above ½.
    auc = pm.Deterministic("auc", trapezoid_auc(table[:, 0], table[:, 1]), dims="annotator")
    earlier_studies(model, table, study)
    if model.is_symmetric(study.layout):
        anchor(auc - 0.5, study)
