"""Known truths beside what the ratings alone say of those items."""

from typing import Any

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.errors import DataError
from bayes_annot.reading.gold import with_gold
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.record import Record


def other_truth(fit: Record, gold: Any, positive: Any) -> IntArray:
    """(item,): the class by `gold`, for the items whose truth the fit did not know."""
    data = with_gold(fit.ratings, gold, positive)
    if data.scale != fit.ratings.scale:
        raise DataError(f"positive={positive!r} would change the order of the fit's scale. Leave it out.")
    design = fit.model.design(data)
    return np.where(fit.design.item_gold == UNKNOWN, design.item_gold, UNKNOWN)


def blind_probabilities(fit: Record, items: IntArray) -> FloatArray:
    """(item, class), with each item's own gold hidden. Otherwise gold would agree with itself."""
    design = fit.design.take(fit.design.row[items])
    return class_probabilities(fit.model, fit.draws, design.without_gold())
