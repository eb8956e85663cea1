"""The model of Dawid and Skene as a page of PyMC."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_annot.distributions import MarginalRatings
from bayes_annot.models.dawid_skene.model import DawidSkene
from bayes_annot.models.graphs.pieces import by_item, earlier_studies, pooled
from bayes_annot.models.study import Study


def dawid_skene(model: DawidSkene, study: Study) -> None:
    """Each annotator has a confusion matrix, and there is a class for each label.

    A `pooled` effect is Normal(typical, σ) for each annotator, where typical ~ Normal(prior.mean, prior.sd) and
    σ ~ LogNormal(log prior.spread, prior.spread_sd). Terms have a typical value each, and share σ. A user's formula for
    the `role` moves each annotator's mean. `by_item` is the identity, unless a formula or a classifier's probabilities
    make items differ in their prior. `earlier_studies` adds binomial counts for annotators of `known` accuracy.
    """
    n_classes = study.layout.n_levels
    prevalence = pm.Dirichlet("prevalence", np.full(n_classes, float(model.prevalence)), dims="truth")

    # log P(label | class) = skill [label = class] + mix_up[class, label] + a constant
    # Every cell has a mix-up, so only the priors tell skill from those. Skill's prior also gives each class its name.
    skill = pooled("skill", model.skill, study, role="skill")
    mix_up = pooled("mix_up", model.mix_up, study, n_terms=n_classes**2)
    is_right = pt.as_tensor(np.eye(n_classes))
    logits = skill[:, None, None] * is_right + mix_up[:, np.arange(n_classes**2).reshape(n_classes, n_classes)]
    table = pm.Deterministic("confusion", pt.special.softmax(logits, axis=-1), dims=("annotator", "truth", "response"))

    # Given its class, an item's ratings are independent. The class is summed out, unless the item has gold.
    MarginalRatings("rating", by_item(prevalence, model, study), table, **study.ratings)

    truth = study.layout.truth  # annotators are scored by their share of right labels or, on two ordered labels, by AUC
    pm.Deterministic(truth.score, truth.scores(table, prevalence), dims="annotator")
    earlier_studies(model, table, study)
