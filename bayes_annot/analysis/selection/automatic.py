"""What "auto" picks, and why."""

import numpy as np

from bayes_annot.analysis.checks.findings import listed
from bayes_annot.arrays import IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.dawid_skene import DawidSkene
from bayes_annot.models.empirical_roc import EmpiricalROC
from bayes_annot.models.expertise.model import Expertise
from bayes_annot.models.latent_trait.model import LatentTrait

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
    return LatentTrait(), "it learns how far items range from clear to borderline, and which annotators to trust"


def _refuse_two_classes(data: Ratings, gold: IntArray) -> None:
    """Gold of 1 and 2 beside a scale of 1 to 5 could be negative and positive, or two of five classes."""
    used = [data.levels[code] for code in np.unique(gold) if code != UNKNOWN]
    if len(used) <= 2:
        raise DataError(
            f"{data.source}: the gold holds only {listed(used)}, which are also levels of the scale. If the truth is "
            "negative or positive, name the positive class with positive= (--positive). If each level is a class, "
            'ask for the model "dawid_skene".'
        )
