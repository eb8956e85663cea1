"""What "auto" picks, and why."""

import numpy as np

from bayes_annot.analysis.checks.dependence import dependence
from bayes_annot.analysis.checks.findings import listed
from bayes_annot.analysis.checks.replicates import sample_of
from bayes_annot.arrays import IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.errors import DataError
from bayes_annot.inference.methods import Job
from bayes_annot.inference.options import EMOptions
from bayes_annot.models.base import Model
from bayes_annot.models.binormal import Binormal
from bayes_annot.models.dawid_skene import DawidSkene
from bayes_annot.models.empirical_roc import EmpiricalROC
from bayes_annot.models.expertise.model import Expertise
from bayes_annot.models.latent_trait.model import LatentTrait
from bayes_annot.results.record import Record

MARGIN = 1.0
"""The lead in log likelihood that two distinct classes need. Wrongly assuming them costs more than the reverse."""
BY_CHANCE = 0.25
"""The further lead, for each annotator, that shows them to be distinct enough to count ratings as independent.

One more free parameter gains ½ by chance, and annotators' parameters are pooled, so only partly free.
"""
MOSTLY = 0.75


def choose_model(data: Ratings) -> tuple[Model, str]:
    model, why = _choice(data)
    return model, f'"auto" picked {model.name} because {why}.'


def _choice(data: Ratings) -> tuple[Model, str]:
    if data.features is not None:
        return Expertise(), "the items have features"
    if not data.scale.ordered:
        return DawidSkene(), "the labels have no order"
    if data.gold is not None and data.gold.binary is None and data.gold.level is not None:
        _refuse_two_classes(data, data.gold.level)
        return DawidSkene(), "the gold uses the labels as its classes"
    if data.gold is not None and data.gold.binary is not None and (data.gold.binary != UNKNOWN).mean() >= MOSTLY:
        return EmpiricalROC(), "the truth of most items is known, so annotators can be scored against it directly"
    sample = sample_of(data)
    classes, trait = (_quick_fit(model, sample) for model in (Binormal(), LatentTrait()))
    lead = classes.run.log_likelihood - trait.run.log_likelihood - MARGIN
    if lead < 0:
        return LatentTrait(), "items that range from clear to borderline explain the ratings no worse than two classes"
    sharp, why = (
        LatentTrait(sharpness=(4.0, 0.6)),
        "the items fall into two fairly distinct classes, hence a sharp link",
    )
    if any(dependence(classes)):
        return sharp, f"{why}, but annotators still err together"
    # That check is blind on thin data. Two classes can absorb any correlation between just two ratings of an item.
    n_ratings = np.bincount(sample.item_codes)[sample.item_codes]
    if np.median(n_ratings) < 3 or lead < BY_CHANCE * len(np.unique(sample.annotator_codes)):
        return sharp, f"{why}, but the ratings are too few to show that annotators err independently"
    return Binormal(), "the items fall into two distinct classes, and annotators seem to err independently"


def _refuse_two_classes(data: Ratings, gold: IntArray) -> None:
    """Gold of 1 and 2 beside a scale of 1 to 5 could be negative and positive, or two of five classes."""
    used = [data.levels[code] for code in np.unique(gold) if code != UNKNOWN]
    if len(used) <= 2:
        raise DataError(
            f"{data.source}: the gold holds only {listed(used)}, which are also levels of the scale. If the truth is "
            "negative or positive, name the positive class with positive= (--positive). If each level is a class, "
            'ask for the model "dawid_skene".'
        )


def _quick_fit(model: Model, data: Ratings) -> Record:
    model = model.resolved(data.annotators, len(data) / len(data.items))
    return Job(model, data, model.design(data), seed=0, em=EMOptions(max_iter=100, tol=1e-6)).point(with_prior=True)
