"""Annotators' scores and the classes' shares, as every table reports them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError
from bayes_annot.results import rated
from bayes_annot.results.estimates.counted import auc_measure, for_saving, weight_of_counts
from bayes_annot.results.estimates.design_effect import design_effect, modelled, widened
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.estimates.routes import by_annotator
from bayes_annot.results.posterior import QUESTION_PREVALENCE
from bayes_annot.results.record import Record
from bayes_annot.results.sampling import effective_items, effective_ratings, population_shares, score_error, share_error


def score_estimate(fit: Record, name: str) -> Estimate:
    """Return each annotator's "auc", "accuracy" or "auc_latent" on items yet to come."""

    def estimate() -> Estimate:
        of_model = _from_the_draws(fit, name, fit.values[name])
        if "link_posterior" in fit.groups:
            of_model = _with_sampling_error(of_model, score_error(fit, name, of_model.value))
        if name != "auc" or not weight_of_counts(fit).any():
            return of_model
        return by_annotator(fit, np.arange(len(fit.annotator_ids)), of_model, auc_measure(fit))

    return fit.cached(("score", name), estimate)


def rated_scores(fit: Record, name: str, items: Iterable[Any] | None = None) -> FloatArray:
    """Return draws (draw, annotator) of the "auc" or "accuracy" on these items in hand, or on all."""
    truths = rated.drawn_truths(fit)
    chosen = rated.chosen_items(fit.ratings, items)
    if name == "accuracy":
        return rated.accuracy(truths, fit.ratings, chosen, fit.layout.scale)
    if fit.layout.truth.has_roc:
        return rated.auc(truths, fit.ratings, chosen)
    return rated.ordinal_auc(truths, fit.ratings, chosen, len(fit.layout.classes))


def share_estimate(fit: Record) -> Estimate:
    """Return the share of each class among items yet to come."""
    found = _from_the_draws(fit, "shares", population_shares(fit))
    if "link_posterior" not in fit.groups:
        return found
    return _with_sampling_error(found, share_error(found.value, effective_items(fit)))


def question_share_estimate(fit: Record) -> Estimate:
    """Return the share (question, class) of each class among items yet to come."""
    found = modelled(fit, fit.values[QUESTION_PREVALENCE], (0, 1))
    if "link_posterior" not in fit.groups:
        return found
    n_items = np.array(fit.layout.question_sizes)[:, None]
    if "cluster" in fit.run.read_options:
        n_items = np.minimum(n_items, effective_items(fit))
    return _with_sampling_error(found, share_error(found.value, n_items))


def is_rated(scope: str, items: Iterable[Any] | None = None) -> bool:
    """Check the scope, and say whether it is that of the items in hand."""
    if scope not in ("population", "rated"):
        raise DataError(f'scope="{scope}" is unknown. Use "population" (items yet to come) or "rated" (those in hand).')
    if items is not None and scope != "rated":
        raise DataError('items= picks among the items in hand, so it needs scope="rated".')
    return scope == "rated"


def reported(fit: Record) -> dict[str, xr.Dataset]:
    """Gather what takes the ratings to work out, as a group for a fit that is saved without those."""
    if fit.data is None:
        return {"reported": fit.reported} if fit.reported else {}
    group = xr.Dataset(for_saving(fit))
    if (effect := design_effect(fit)) is not None:
        group.attrs["design_effect"] = effect.mean
        group["shares"] = ("sample", "truth"), widened(fit, population_shares(fit)).clip(0, 1)
        for name in {"auc", "accuracy", "auc_latent"} & fit.values.keys():
            group[name] = ("sample", "annotator"), widened(fit, fit.values[name]).clip(0, 1)
    if effective_items(fit) < fit.run.size["items"] or (effective_ratings(fit) < fit.layout.n_ratings).any():
        group["effective_ratings"] = "annotator", effective_ratings(fit)
        group.attrs["effective_items"] = effective_items(fit)
    return {"reported": group} if group else {}


def _from_the_draws(fit: Record, name: str, draws: FloatArray) -> Estimate:
    """A fit that is saved without its ratings keeps these draws as the design widened them."""
    found = modelled(fit, draws, (0, 1))
    if name in fit.reported:
        return replace(Estimate.of_draws(fit.reported[name].to_numpy()), value=found.value)
    return found


def _with_sampling_error(estimate: Estimate, error: FloatArray) -> Estimate:
    """A point fit's draws of the link hold all else fixed, so with much gold their interval alone would vanish."""

    def quantiles(shares: FloatArray) -> FloatArray:
        margin = np.multiply.outer(ndtri(shares), error)
        return estimate.value + np.copysign(np.hypot(estimate.quantiles(shares) - estimate.value, margin), margin)

    return Estimate(estimate.value, np.hypot(estimate.se, error), quantiles).clipped(0, 1)
