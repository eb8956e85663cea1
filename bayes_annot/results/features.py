"""The features of new items, in the order of the fit's own."""

from dataclasses import replace

import pandas as pd

from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.models.expertise.design import FittedFeatures
from bayes_annot.reading.features import read_features
from bayes_annot.results.record import Record


def feature_names(fit: Record) -> tuple[Label, ...]:
    """Return the names of the fit's features, which its posterior knows even without the ratings."""
    if fit.data is not None and fit.data.features is not None:
        return fit.data.features.names
    return tuple(fit.groups["posterior"]["feature"].to_numpy().tolist())


def with_fitted_features(fit: Record, new: Ratings) -> Ratings:
    """Match the new items' features to the fit's by name or, if they have none, give them the fit's own."""
    names = feature_names(fit)
    if new.features is None:
        if fit.data is None or fit.data.features is None:
            raise DataError(
                f"{new.source}: ratings without features are judged against the features of the fitted items, and "
                "this fit was saved without its ratings. Give the new items' features with features= (--features)."
            )
        return replace(new, features=FittedFeatures(fit.data.features.values, names))
    values = new.features.values
    given = new.features.names
    if given == names:
        return new
    is_unnamed = given == tuple(range(len(given)))  # as an array's columns are, which then count by position
    source = values if is_unnamed else pd.DataFrame(values, new.items, list(given))
    return replace(new, features=read_features(source, names)[1])
