"""The difference in score between two annotators, or between two lists of them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayes_annot.analysis.comparisons.conditions import annotator_sets
from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.phrases import listed, shown
from bayes_annot.errors import DataError
from bayes_annot.results import clusters
from bayes_annot.results.intervals import check_prob, interval
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record
from bayes_annot.results.resampled import has_ample_gold, resampled_auc
from bayes_annot.results.scores import is_resampled, score_draws
from bayes_annot.signatures import check_numbers

SHARES = (np.arange(20_000) + 0.5) / 20_000
"""Evenly spaced quantiles stand in for random draws of a t distribution."""


def contrast(
    fit: Record, a: Any, b: Any, prob: float, readers: str, scope: str, by: Any = None, margin: float | None = None
) -> pd.Series:
    """The mean score of `a` less that of `b`."""
    check_prob(prob)
    if margin is not None:
        check_numbers("margin", margin, 1, lambda x: 0 <= x < 1, "how much lower a score may be, like 0.05")
    first, second = _sides(fit, a, b, readers) if by is None else _sets(fit, a, b, readers, by)
    who, name = np.union1d(first, second), fit.layout.truth.skill if by or fit.study.reference else fit.score
    scores, resampled = _scores(fit, who, scope, name)
    weights = np.bincount(first, minlength=len(fit.annotator_ids)) / len(first)
    weights -= np.bincount(second, minlength=len(weights)) / len(second)
    difference = as_modelled = scores @ weights[who]
    if scope == "population" and fit.run.method in ("ml", "map"):
        # A point fit may still have draws of a link, but they move both sides together and say little of this.
        return difference_summary(difference.mean(keepdims=True), prob, name, margin)
    if scope == "population" and not resampled and clusters.is_clustered(fit):
        difference = clusters.widened(fit, difference, clusters.score_influence(fit, name) @ weights)
    if readers == "these":
        return difference_summary(difference, prob, name, margin)
    by_reader = scores[:, np.searchsorted(who, first)] - scores[:, np.searchsorted(who, second)]
    by_reader += (difference - as_modelled)[:, None]
    at_large = _obuchowski_rockette(by_reader) if resampled else _mean_of_all_readers(by_reader, fit.run.seed)
    summary = difference_summary(np.clip(at_large, -1, 1), prob, name, margin)
    summary["estimate"] = difference.mean()  # a t distribution with one degree of freedom has no mean of its own
    return summary


def difference_summary(draws: FloatArray, prob: float, name: str, margin: float | None = None) -> pd.Series:
    """The estimate, its interval and the probability that it is above zero, with a tie counting half."""

    def above(least: float) -> float:
        return (np.sign((draws - least).round(12)).mean() + 1) / 2 if len(draws) > 1 else np.nan

    values = dict(zip(("estimate", "low", "high"), interval(draws, prob), strict=True)) | {"probability": above(0)}
    values |= {} if margin is None else {"non_inferior": above(-margin)}
    return pd.Series(values, dtype=float, name=f"{name} difference")


def _sets(fit: Record, a: Any, b: Any, readers: str, by: Any) -> tuple[IntArray, IntArray]:
    """The annotators with these values of a fact. Of two conditions, only the readers of both, where there are any."""
    sets = annotator_sets(fit, by)
    members = list(sets.values())
    first, second = (np.concatenate([members[k] for k in positions(pd.Index(sets), side, by)]) for side in (a, b))
    if by == "condition" and fit.conditions is not None:
        one, other = (pd.Index(fit.conditions["reader"].iloc[side]) for side in (first, second))
        if len(both := one.intersection(other)) > 1 and one.is_unique and other.is_unique:
            first, second = first[one.get_indexer(both)], second[other.get_indexer(both)]
        elif readers == "any":
            raise DataError('readers="any" needs two conditions with at least two readers in common. Use "these".')
    elif readers == "any":
        raise DataError('readers="any" pairs each reader under two conditions, so it needs by="condition".')
    return _sides(fit, fit.annotator_ids[first], fit.annotator_ids[second], readers)


def _sides(fit: Record, a: Any, b: Any, readers: str) -> tuple[IntArray, IntArray]:
    first, second = (positions(fit.annotator_ids, side, "annotator") for side in (a, b))
    if set(first) == set(second):
        raise DataError("Both sides of the contrast name the same annotators. Name different ones.")
    for side in (first, second) if readers == "these" else (np.concatenate([first, second]),):
        if (repeated := pd.Index(side).duplicated()).any():
            raise DataError(f"The contrast names {shown(fit.annotator_ids[side[repeated][0]])} twice. Name each once.")
    if readers == "any" and not len(first) == len(second) > 1:
        raise DataError(
            f'readers="any" needs two lists of the same length, paired reader by reader, with at least two readers. '
            f'These have {len(first)} and {len(second)}. Otherwise use readers="these".'
        )
    return first, second


def _scores(fit: Record, who: IntArray, scope: str, name: str) -> tuple[FloatArray, bool]:
    """(draw, annotator), and whether the draws are samples of the items rather than from a posterior."""
    if scope == "population" and is_resampled(fit):
        return _defined(fit, score_draws(fit, scope, None)[:, who], who), True
    if scope == "population" and has_ample_gold(fit, who):
        scores = _defined(fit, resampled_auc(fit, who), who)
        if np.ptp(scores - scores[:, :1], axis=0).max() > 1e-12:  # no sample tells two faultless annotators apart
            return scores, True
    resampled = scope == "population" and fit.run.method == "bootstrap"
    is_raw = scope == "population" and clusters.is_clustered(fit)  # clusters widen the difference, not each side
    return _defined(fit, (fit.values[name] if is_raw else score_draws(fit, scope, None, name))[:, who], who), resampled


def _defined(fit: Record, scores: FloatArray, who: IntArray) -> FloatArray:
    """The draws in which all these annotators have a score."""
    missing = np.isnan(scores)
    complete = ~missing.any(axis=1)
    if complete.sum() < min(2, len(scores)):
        raise DataError(
            f"There is no {fit.score} for {listed(fit.annotator_ids[who[missing.any(axis=0)]])}, who met no item of "
            'some class. Leave them out, or use scope="population" on a fit by "laplace" or "nuts".'
        )
    return scores[complete]


def _mean_of_all_readers(by_reader: FloatArray, seed: int) -> FloatArray:
    """Posterior draws of the mean of a normal population, of which each draw's readers are a sample."""
    n = by_reader.shape[1]
    centre, error = by_reader.mean(axis=1), by_reader.std(axis=1, ddof=1) / np.sqrt(n)
    draw = np.random.default_rng(seed).permutation(len(SHARES)) % len(by_reader)
    return centre[draw] + error[draw] * stdtrit(n - 1, SHARES)


def _obuchowski_rockette(by_reader: FloatArray) -> FloatArray:
    """The same from samples of the items, with Hillis's degrees of freedom.

    The spread of the readers' estimates already holds each one's own sampling error, so the samples add only the
    part that readers have in common from seeing the same items.
    """
    n, estimates = by_reader.shape[1], by_reader.mean(axis=0)
    between = max(estimates.var(ddof=1) / n, 1e-18)
    common = max(np.cov(by_reader.T)[~np.eye(n, dtype=bool)].mean(), 0)
    freedom = (n - 1) * (1 + common / between) ** 2
    return estimates.mean() + np.sqrt(between + common) * stdtrit(freedom, SHARES)
