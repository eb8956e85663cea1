"""The truth among the features, with which a classifier would look perfect."""

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.data.phrases import option, shown
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.reading import roles

FEWEST_TO_SHOW_A_COPY = 60
"""Gold items. On fewer, a strong feature may agree with them all."""


def require_no_truth_among_features(data: Ratings) -> None:
    if data.features is None:
        return
    for name, values in zip(data.features.names, data.features.values.T, strict=True):
        if _is_named_as_truth(data, name, values) or _repeats_the_gold(data, values):
            raise DataError(
                f"{data.source}: the features have a column {shown(name)}, which seems to be the truth. Remove it, and "
                f"pass it as {option('gold')} if it is to be used. If it only has such a name, give it another."
            )


def _is_named_as_truth(data: Ratings, name: Label, values: FloatArray) -> bool:
    """A name such as "target" or "y" means the truth only if its values are a few codes."""
    if roles.rank(name, "truth") == 0:
        return True
    is_hinted = roles.has_role(name, "truth") or not {"truth", "true", "gold"}.isdisjoint(roles.words(name))
    if not (is_hinted or roles.folded(name) in ("label", "class", "y")):
        return False
    return not (values % 1).any() and len(np.unique(values)) <= max(len(data.levels), 2)


def _repeats_the_gold(data: Ratings, values: FloatArray) -> bool:
    """Whether a feature has one value for each class of the gold, on enough items that are not all alike."""
    if data.gold is None:
        return False
    codes = data.gold.level if data.gold.binary is None else data.gold.binary
    assert codes is not None
    truth, values = codes[codes != UNKNOWN], values[codes != UNKNOWN]
    if len(truth) < FEWEST_TO_SHOW_A_COPY or np.bincount(truth).max() > 0.8 * len(truth):
        return False
    _, first, position = np.unique(truth, return_index=True, return_inverse=True)
    by_class = values[first]
    return len(set(by_class)) == len(by_class) and np.array_equal(values, by_class[position])
