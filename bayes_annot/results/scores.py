"""Draws of annotators' scores and of the classes' shares, as the tables report them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError
from bayes_annot.results import clusters, rated
from bayes_annot.results.record import Record
from bayes_annot.results.resampled import drawn_truths, has_ample_gold, resampled_auc
from bayes_annot.results.sampling import population_shares

MOST_RESAMPLED = 200
"""More annotators than this are a crowd, which pooling serves better than resampling."""


def score_draws(fit: Record, scope: str, items: Iterable[Any] | None, name: str | None = None) -> FloatArray:
    """Return draws of "auc" or "accuracy", as (draw, annotator). The default is the score that the table leads with."""
    name = name or fit.score
    if not _is_rated(scope, items):
        return fit.cached(("scores", name), lambda: _of_population(fit, name))
    truths = drawn_truths(fit)
    chosen = rated.chosen_items(fit.ratings, items)
    if name == "accuracy":
        return rated.accuracy(truths, fit.ratings, chosen, fit.layout.scale)
    if fit.layout.truth.has_roc:
        return rated.auc(truths, fit.ratings, chosen)
    return rated.ordinal_auc(truths, fit.ratings, chosen, len(fit.layout.classes))


def is_resampled(fit: Record) -> bool:
    """Say whether AUCs are the ratings' own, as a reader study with most truths known reports them."""
    if "reported" in fit.groups:
        return bool(fit.groups["reported"].attrs["resampled"])
    is_study = fit.conditions is not None or clusters.is_clustered(fit)
    everyone = np.arange(len(fit.annotator_ids))
    return is_study and len(everyone) <= MOST_RESAMPLED and has_ample_gold(fit, everyone)


def _of_population(fit: Record, name: str) -> FloatArray:
    """Return the draws of a score on items yet to come, resampled or widened where the study calls for it."""
    if "reported" in fit.groups:
        return fit.groups["reported"][name].to_numpy()
    draws = fit.values[name]
    if is_resampled(fit):
        samples = resampled_auc(fit, np.arange(len(fit.annotator_ids)))
        # No sample shows a doubt about one who made no mistake.
        is_flat = np.nanmax(samples, axis=0) - np.nanmin(samples, axis=0) < 1e-12
        recycled = draws[np.arange(len(samples)) % len(draws)]
        return np.where(is_flat & (len(draws) > 1), recycled, samples.clip(0, 1))
    if clusters.is_clustered(fit):
        return clusters.widened(fit, draws, clusters.score_influence(fit, name)).clip(0, 1)
    return draws


def share_draws(fit: Record, scope: str, items: Iterable[Any] | None) -> FloatArray:
    """Return draws of the classes' shares in the population or among the rated items, as (draw, class)."""
    if _is_rated(scope, items):
        return rated.class_shares(drawn_truths(fit), rated.chosen_items(fit.ratings, items), len(fit.layout.classes))
    if "reported" in fit.groups:
        return fit.groups["reported"]["shares"].to_numpy()
    if clusters.is_clustered(fit):
        return clusters.widened(fit, population_shares(fit), clusters.share_influence(fit)).clip(0, 1)
    return population_shares(fit)


def reported(fit: Record) -> dict[str, xr.Dataset]:
    """Gather the draws that take the ratings to work out, as a group for a fit that is saved without those."""
    if not (clusters.is_clustered(fit) or is_resampled(fit)):
        return {}
    names = {fit.score, fit.layout.truth.skill}
    arrays = {name: (("sample", "annotator"), score_draws(fit, "population", None, name)) for name in names}
    arrays["shares"] = (("draw", "truth"), share_draws(fit, "population", None))
    return {"reported": xr.Dataset(arrays, attrs={"resampled": int(is_resampled(fit))})}


def _is_rated(scope: str, items: Iterable[Any] | None) -> bool:
    """Check the scope, and say whether it is that of the items in hand."""
    if scope not in ("population", "rated"):
        raise DataError(f'scope="{scope}" is unknown. Use "population" (items yet to come) or "rated" (those in hand).')
    if items is not None and scope != "rated":
        raise DataError('items= picks among the items in hand, so it needs scope="rated".')
    return scope == "rated"
