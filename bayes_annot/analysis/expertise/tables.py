"""Questions for a fit with features: what an item is, who knows about it, and which features say so."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Features, Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.draws import n_draws
from bayes_annot.models.expertise.likelihood import everyones_u
from bayes_annot.models.expertise.model import Expertise, features_of, outcomes
from bayes_annot.reading.features import read_features
from bayes_annot.results.chunks import BUDGET, slices, thinned
from bayes_annot.results.consensus import MOST_DRAWS, consensus_table
from bayes_annot.results.estimates.design_effect import modelled
from bayes_annot.results.features import feature_names
from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Record
from bayes_annot.results.tables import design_of_new

INTERCEPT = "(intercept)"


def model_with_features(fit: Record, question: str) -> Expertise:
    if not isinstance(fit.model, Expertise):
        raise DataError(
            f'{question} needs a model with features, and this fit\'s is "{fit.model.name}". '
            'Read the ratings with features=, and fit the model "expertise".'
        )
    return fit.model


def classify(fit: Record, features: Any, prob: float) -> pd.DataFrame:
    """The consensus of items that nobody has rated."""
    model_with_features(fit, "classify")
    new = unrated(fit, *_described(fit, features))
    return consensus_table(fit.model, fit.draws, design_of_new(fit, new), new, prob)


def unrated(fit: Record, items: pd.Index, features: Features) -> Ratings:
    none = np.empty(0, dtype=np.int32)
    return Ratings(items, fit.annotator_ids, fit.layout.scale, none, none, none, features=features)


def expertise(fit: Record, features: Any, quantile: float | None) -> pd.DataFrame:
    """The chance of a right label, or under ordinal noise the local AUC."""
    model = model_with_features(fit, "expertise")
    if quantile is not None and not (isinstance(quantile, Real) and 0 < quantile < 1):
        raise DataError(f"quantile={quantile!r} cannot be used: give a number between 0 and 1, like 0.025.")
    items, described = _described(fit, features)

    def summary(skill: FloatArray) -> FloatArray:
        if quantile is None:
            return skill.mean(axis=0)
        return np.quantile(skill, quantile, axis=0) if len(skill) > 1 else np.full(skill.shape[1:], np.nan)

    parts = [summary(model.noise_model(fit.layout).skill(u)).T for u in _u_draws(fit, described)]
    return pd.DataFrame(np.concatenate(parts), index=items, columns=fit.annotator_ids)


def best_annotator(fit: Record, features: Any, prob: float) -> pd.DataFrame:
    """Who has the highest mean expertise, with that expertise and the probability that nobody's is higher."""
    model = model_with_features(fit, "best_annotator")
    items, described = _described(fit, features)
    parts = []
    for u in _u_draws(fit, described):
        skill = model.noise_model(fit.layout).skill(u)
        best = skill.mean(axis=0).argmax(axis=0)
        own = skill[:, best, np.arange(len(best))]
        is_best = (own >= skill.max(axis=1)).mean(axis=0) if len(u) > 1 else np.full(len(best), np.nan)
        parts.append((best, *interval(own, prob), is_best))
    best, *rest = (np.concatenate(column) for column in zip(*parts, strict=True))
    columns = dict(zip(("expertise", "low", "high", "probability_best"), rest, strict=True))
    return pd.DataFrame({"annotator": fit.annotator_ids[best], **columns}, index=items)


def weights(fit: Record, prob: float) -> pd.DataFrame:
    """One row a weight. `of` is the class in the `part` "classifier", and the annotator in the part "expertise"."""
    model_with_features(fit, "weights")
    tables = []
    for part, owners in (("classifier", outcomes(fit.layout)), ("expertise", list(fit.annotator_ids))):
        values, names = fit.draws[f"{part}_intercept"][..., None], [INTERCEPT]
        if f"{part}_weights" in fit.draws:
            values = np.concatenate([values, fit.draws[f"{part}_weights"]], axis=-1)
            names += feature_names(fit)
        labels = {"of": [owner for owner in owners for _ in names], "feature": names * len(owners)}
        found = zip(
            ("weight", "low", "high"), modelled(fit, values.reshape(len(values), -1)).interval(prob), strict=True
        )
        tables.append(pd.DataFrame(labels, dtype=object).assign(part=part, **dict(found)))
    return pd.concat(tables, ignore_index=True)[["part", "of", "feature", "weight", "low", "high"]]


def _described(fit: Record, features: Any) -> tuple[pd.Index, Features]:
    """The items of a table of features, or else the fitted ones."""
    if features is None:
        return fit.ratings.items, features_of(fit.ratings)
    return read_features(features, feature_names(fit), fit.run.read_options.get("item"))


def _u_draws(fit: Record, features: Features) -> Iterator[FloatArray]:
    """(draw, annotator, item) for one run of items after another."""
    draws = thinned(fit.draws, MOST_DRAWS)
    for rows in slices(len(features.values), BUDGET // (n_draws(draws) * len(fit.annotator_ids))):
        yield everyones_u(draws, features.values[rows])
