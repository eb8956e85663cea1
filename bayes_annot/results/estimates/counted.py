"""Scores that are counted against the gold, and the rule for when they take the place of the model's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.errors import DataError
from bayes_annot.numerics.roc import trapezoid_auc
from bayes_annot.results.chunks import BUDGET, slices
from bayes_annot.results.estimates.augmented import Counts, Verification
from bayes_annot.results.estimates.cases import is_clustered
from bayes_annot.results.record import Record

LEAST_SHARE_WITH_CONDITIONS = 0.25
"""A model shrinks the difference between conditions, so a study of them turns to the counts sooner."""
MOST_SAVED_JOINTLY = 200
"""A fit that is saved without its ratings keeps the covariance of the AUCs of up to this many annotators."""
SMALL_STEP = 0.01
"""Such a fit has no cases to leave out. It moves the counts by this many of their standard deviations instead."""
N_HALF_SAMPLES = 256


class Measure(NamedTuple):
    """This says how a score follows from the counts of an annotator's ratings."""

    score: Callable[[Counts, IntArray], FloatArray]
    """Given the counts of these annotators, this returns their scores as (1 + fold, annotator, ...)."""
    levels: IntArray | None = None
    """This is the level under which each rating is counted. By default it is the model's level or bin."""
    highest: float = 1.0
    has_corners: bool = False
    """The height of an ROC curve has corners, which leaving out one case seldom reaches. It takes half samples."""


@dataclass(frozen=True, eq=False)
class Counted:
    """These are annotators' scores, with the jackknife's account of their errors."""

    value: FloatArray  # (annotator, ...)
    errors: FloatArray
    """The sums of products of these (fold, annotator, ...), over the folds, are the scores' covariances."""
    is_joint: bool = True
    """Otherwise only each annotator's own variance is right."""


def weight_of_counts(fit: Record) -> FloatArray:
    """Return the weight, from 0 to 1, that each annotator's counted scores get against the model's.

    The gold's worth is the number of their verified cases in the rarer class, times the share of their ratings that is
    verified. The weight rises evenly from 0 at a worth of 1, to 1 at a worth of 2.
    """
    if fit.data is None:
        return _stored(fit, "weight_of_counts", np.zeros(len(fit.annotator_ids)))
    if not (fit.layout.truth.has_roc and fit.layout.has_gold):
        return np.zeros(len(fit.annotator_ids))

    def weigh() -> FloatArray:
        data = fit.ratings
        is_verified = fit.design.item_gold[data.item_codes] != UNKNOWN
        share = np.bincount(data.annotator_codes, is_verified, len(data.annotators)) / np.maximum(
            fit.layout.n_ratings, 1
        )
        if fit.conditions is not None:
            share = np.maximum(share, LEAST_SHARE_WITH_CONDITIONS)
        return np.clip(verified_cases(fit).min(axis=1) * share - 1, 0, 1)

    return fit.cached("weight of counts", weigh)


def verified_cases(fit: Record) -> FloatArray:
    """Count the cases with gold that each annotator rated, as (annotator, class)."""
    if fit.data is None:
        return _stored(fit, "verified_cases", np.zeros((len(fit.annotator_ids), 2)))

    def count() -> FloatArray:
        data = fit.ratings
        truth = fit.design.item_gold[data.item_codes]
        table = pd.DataFrame({"cell": 2 * data.annotator_codes + truth, "case": data.cluster_codes[data.item_codes]})
        cells = table[truth != UNKNOWN].drop_duplicates()["cell"]
        return np.bincount(cells, minlength=2 * len(data.annotators)).reshape(-1, 2).astype(float)

    return fit.cached("verified cases", count)


def freedom(fit: Record, who: IntArray) -> float:
    """Return the degrees of freedom of a jackknife's variance: infinite, unless the cases are clusters."""
    if not (fit.layout.truth.has_roc and is_clustered(fit)):
        return np.inf
    return max(verified_cases(fit)[who].sum(axis=1).max(initial=0) - 1, 1)


def counted(fit: Record, measure: Measure, who: IntArray) -> Counted:
    """Count a score for these annotators, who are distinct."""
    if fit.data is None:
        return _counted_without_ratings(fit, measure, who)
    verification = fit.cached("verification", partial(Verification.of, fit))
    levels = fit.layout.scale.responses(fit.data) if measure.levels is None else measure.levels
    n_levels = fit.layout.n_levels if measure.levels is None else max(int(levels.max()) + 1, 2)
    parts = []
    with np.errstate(divide="ignore", invalid="ignore"):  # a score without a case to count is undefined
        for part in slices(len(who), BUDGET // (max(len(verification.shifts), N_HALF_SAMPLES) * n_levels)):
            counts = verification.counts(who[part], levels, n_levels)
            if measure.has_corners:
                counts = _half_samples(counts.table[0], counts.table[1:] - counts.table[0])
            parts.append(measure.score(counts, who[part]))
    scores = np.concatenate(parts, axis=1)
    changes = np.nan_to_num(scores[1:] - scores[0], posinf=0, neginf=0)
    if measure.has_corners:
        return Counted(scores[0], changes / np.sqrt(N_HALF_SAMPLES))
    # A case that a score does not depend on, as a negative is to a sensitivity, is not one of its sample.
    n = np.maximum((np.abs(changes) > 1e-10).sum(axis=0), 1)
    return Counted(scores[0], changes * np.sqrt((n - 1) / n))


def _half_samples(table: FloatArray, changes: FloatArray) -> Counts:
    """Return the counts, and then the counts with half of the folds left out and the others doubled, many times."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (N_HALF_SAMPLES, len(changes)))
    tables = table + np.tensordot(np.pad(signs, ((1, 0), (0, 0))), changes, axes=1)
    return Counts(tables, np.zeros(tables.shape[:2]))


def auc_measure(fit: Record) -> Measure:
    """Return the AUC of the ratings as they were given, before any binning."""
    return Measure(_auc, own_ranks(fit))


def own_ranks(fit: Record) -> IntArray | None:
    """Code each rating by its place among the values that its annotator used."""
    if fit.data is None or (fit.layout.scale.own is None and fit.layout.scale.bin_starts is None):
        return None
    return pd.Series(fit.data.level_codes).groupby(fit.data.annotator_codes).rank(method="dense").to_numpy(int) - 1


def _auc(counts: Counts, who: IntArray) -> FloatArray:
    """An item that is partly positive and partly negative ties with itself, and those pairs are left out."""
    negative, positive = counts.table[:, :, 0], counts.table[:, :, 1]
    n_pairs = negative.sum(axis=-1) * positive.sum(axis=-1) - counts.own_pairs
    return (trapezoid_auc(negative, positive) - counts.own_pairs / 2) / n_pairs


def rates(counts: Counts) -> FloatArray:
    """Return P(level | class). Weights may be negative, so the shares below each level are first put in order."""
    below = counts.table.cumsum(axis=-1) / counts.table.sum(axis=-1, keepdims=True)
    rising = np.maximum.accumulate(below, axis=-1)
    falling = np.minimum.accumulate(below[..., ::-1], axis=-1)[..., ::-1]
    ordered = ((rising + falling) / 2).clip(0, 1)
    return np.diff(ordered, axis=-1, prepend=0)


def for_saving(fit: Record) -> dict[str, xr.Variable]:
    """Gather what a fit without its ratings needs to give the same scores: counts and covariances, but no case."""
    if not weight_of_counts(fit).any():
        return {}
    everyone = np.arange(len(fit.annotator_ids))
    auc = counted(fit, auc_measure(fit), everyone)
    tables = counted(fit, Measure(lambda counts, _: counts.table), everyone)
    own_errors = tables.errors.reshape(len(tables.errors), len(everyone), -1).swapaxes(0, 1)
    table_errors = _root(own_errors).swapaxes(0, 1).reshape(-1, *tables.value.shape)
    is_joint = len(everyone) <= MOST_SAVED_JOINTLY
    auc_errors = _root(auc.errors) if is_joint else np.linalg.norm(auc.errors, axis=0, keepdims=True)
    return {
        "weight_of_counts": xr.Variable("annotator", weight_of_counts(fit)),
        "verified_cases": xr.Variable(("annotator", "truth"), verified_cases(fit)),
        "counted_auc": xr.Variable("annotator", auc.value),
        "counted_auc_errors": xr.Variable(("auc_direction", "annotator"), auc_errors),
        "counts": xr.Variable(("annotator", "truth", "response"), tables.value),
        "counts_errors": xr.Variable(("count_direction", "annotator", "truth", "response"), table_errors),
    }


def _root(errors: FloatArray) -> FloatArray:
    """Return errors (..., direction, quantity) with the same covariance, which are a function of that alone."""
    variances, directions = np.linalg.eigh(errors.mT @ errors)
    return (directions * np.sqrt(variances.clip(0))[..., None, :]).mT


def _stored(fit: Record, name: str, otherwise: FloatArray) -> FloatArray:
    return fit.reported[name].to_numpy() if name in fit.reported else otherwise


def _counted_without_ratings(fit: Record, measure: Measure, who: IntArray) -> Counted:
    stored = {name: values.to_numpy() for name, values in fit.reported.items()}
    if measure.score is _auc:
        is_joint = len(fit.annotator_ids) <= MOST_SAVED_JOINTLY
        return Counted(stored["counted_auc"][who], stored["counted_auc_errors"][:, who], is_joint)
    table, errors = stored["counts"][who], stored["counts_errors"][:, who]
    if measure.has_corners:
        counts, step = _half_samples(table, errors), np.sqrt(N_HALF_SAMPLES)
    else:
        moved = table + np.pad(SMALL_STEP * errors, ((1, 0), (0, 0), (0, 0), (0, 0)))
        counts, step = Counts(moved, np.zeros(moved.shape[:2])), SMALL_STEP
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = measure.score(counts, who)
    return Counted(scores[0], np.nan_to_num(scores[1:] - scores[0]) / step, is_joint=False)


def require_joint(found: Counted) -> None:
    """Refuse to combine annotators whose errors' covariance was not saved."""
    if not found.is_joint:
        raise DataError(
            "This fit was saved without its ratings, and does not know how far these annotators' errors go together. "
            "Ask the fit that has the ratings."
        )
