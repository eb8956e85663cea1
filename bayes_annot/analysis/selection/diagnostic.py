"""Whether a study is one of diagnostic tests in several populations, as in Hui and Walter's design."""

from typing import Any

import numpy as np

from bayes_annot.analysis.checks.dependence import dependence
from bayes_annot.data.ratings import Ratings
from bayes_annot.inference.budget import checked_design
from bayes_annot.inference.methods import Job
from bayes_annot.models.empirical_roc.model import EmpiricalROC

MOST_TESTS = 8
ITEMS_A_POPULATION = 200
"""With fewer on average, shared errors could too easily go unseen."""


def are_independent_tests(data: Ratings, formulas: Any) -> bool:
    """Say whether these are a few tests, used in a few populations, whose errors show no dependence.

    Tests answer yes or no, or in units of their own. Annotators who share a longer scale are taken to be judges.
    """
    is_of_tests = data.scale.is_binary or bool(data.scale.own)
    if not is_of_tests or len(data.annotators) > MOST_TESTS or data.condition is not None:
        return False
    data, model = EmpiricalROC().with_formulas(formulas).for_study(data, with_prior=True, ratings_per_item=None)
    if data.covariates is None or len(data.items) < ITEMS_A_POPULATION * len(np.unique(data.covariates, axis=0)):
        return False
    first_fit = Job(model, data, checked_design(model, data), seed=0).point(with_prior=True)
    return not any(dependence(first_fit))
