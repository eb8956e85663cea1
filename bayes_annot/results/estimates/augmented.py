"""Annotators' ratings counted against the gold, with the cases that lack it filled in so that no bias enters.

A logistic regression on the verified cases gives each case a chance p of being positive. The case then counts as

    t = p + verified × (truth − p) / (the share verified)

of a positive, and as 1 − t of a negative. With all gold t is the truth. With a random part it is right on average
however poor the regression is, and with a part chosen by the ratings it is right if the regression is.
Errors come from the jackknife, which leaves out one case at a time and refits both p and the share.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.results.estimates.cases import folds
from bayes_annot.results.record import Record

COEFFICIENT_SD = 2.5
"""This is the prior sd of the intercept, of the slope in the mean rank, and of the terms of a formula for the truth."""
CONDITION_SD = 0.5
"""This is the prior sd of the slope in the difference between conditions."""
MOST_LEVERAGE = 0.9


class Counts(NamedTuple):
    """These are weighted counts of ratings: first of all cases, and then without each fold in turn."""

    table: FloatArray  # (1 + fold, annotator, class, level)
    own_pairs: FloatArray
    """This is the weight (1 + fold, annotator) of the pairs in which one item is both the positive and the negative."""


@dataclass(frozen=True, eq=False)
class Verification:
    """This is what the gold says of every item, and how that changes without each fold."""

    data: Ratings
    fold: IntArray  # (item,)
    is_verified: BoolArray  # (item,)
    chance: FloatArray  # (item,): p
    residual: FloatArray  # (item,): the truth less p, or 0 without gold
    gradient: FloatArray  # (item, term): of p in the coefficients
    shifts: FloatArray  # (fold, term): the change in the coefficients without that fold
    stands_for: FloatArray
    """Each of an annotator's unverified ratings stands for so many. It is 1, unless a cluster's workers hold most."""

    @classmethod
    def of(cls, fit: Record) -> Self:
        """Fit the regression, and take one Newton step from it for each fold."""
        gold, fold = fit.design.item_gold, folds(fit)
        is_verified = gold != UNKNOWN
        terms, sd = _terms(fit.ratings)
        coefficients, covariance = _logistic(terms[is_verified], gold[is_verified], sd)
        chance = expit(terms @ coefficients)
        residual = np.where(is_verified, gold - chance, 0)
        gradient = (chance * (1 - chance))[:, None] * terms

        in_fold = sparse.csr_array((is_verified * 1.0, (fold, np.arange(len(fold)))))
        leverage = in_fold @ (gradient @ covariance * terms).sum(axis=1)
        shifts = -(in_fold @ (residual[:, None] * terms)) @ covariance / (1 - leverage.clip(0, MOST_LEVERAGE))[:, None]

        data, n_ratings = fit.ratings, fit.layout.n_ratings
        n_held = np.bincount(data.annotator_codes, minlength=len(n_ratings))
        n_unverified = np.bincount(data.annotator_codes, ~is_verified[data.item_codes], len(n_ratings))
        stands_for = 1 + (n_ratings - n_held) / np.maximum(n_unverified, 1)
        return cls(data, fold, is_verified, chance, residual, gradient, shifts, stands_for)

    def counts(self, who: IntArray, levels: IntArray, n_levels: int) -> Counts:
        """Count these annotators' ratings by class and level. `levels` codes every rating of the study."""
        place = np.full(len(self.data.annotators), -1)
        place[who] = np.arange(len(who))
        chosen = np.flatnonzero(place[self.data.annotator_codes] >= 0)
        item, annotator = self.data.item_codes[chosen], place[self.data.annotator_codes[chosen]]
        cell, n_cells = annotator * n_levels + levels[chosen], len(who) * n_levels
        verified, p, residual = self.is_verified[item], self.chance[item], self.residual[item]
        weight = np.where(verified, 1, self.stands_for[who][annotator])

        def by_annotator(values: FloatArray | BoolArray) -> FloatArray:
            return self._sums(item, annotator, len(who), values)

        def by_level(values: FloatArray) -> FloatArray:
            return self._sums(item, cell, n_cells, values).reshape(-1, len(who), n_levels)

        def refitting(counted: FloatArray) -> FloatArray:
            """This is how the sum of p over these ratings, outside each fold, changes with the coefficients."""
            slopes = sparse.csr_array((counted, (cell, item)), (n_cells, len(self.fold))) @ self.gradient
            of_all = np.pad(self.shifts @ slopes.T, ((1, 0), (0, 0))).reshape(-1, len(who), n_levels)
            outside = by_level(counted * (self.gradient * self.shifts[self.fold]).sum(axis=1)[item])
            return of_all - (outside[0] - outside)

        # The share verified is each annotator's own, since gold items are often given to everyone.
        n = by_level(weight)
        inverse_share = n.sum(axis=-1) / np.maximum(by_annotator(verified), 1)
        predicted = by_level(weight * p) + refitting(weight)
        correction = by_level(residual) - refitting(verified.astype(float))
        positive = predicted + inverse_share[..., None] * correction

        n_reads = pd.Series(item).groupby([annotator, item]).transform("size").to_numpy()
        own_pairs = by_annotator(n_reads * p * (1 - p))  # with the next two lines, the sum of t (1 − t)
        own_pairs += inverse_share * by_annotator(n_reads * residual * (1 - 2 * p))
        own_pairs -= inverse_share**2 * by_annotator(n_reads * residual**2)
        return Counts(np.stack([n - positive, positive], axis=2).round(9), own_pairs.round(9))

    def _sums(self, item: IntArray, cell: IntArray, n_cells: int, values: FloatArray | BoolArray) -> FloatArray:
        """Add up the ratings' values in each cell, as (1 + fold, cell): over all, and then without each fold."""
        left_out = (1 + self.fold[item].astype(np.int64)) * n_cells + cell
        by_fold = np.bincount(left_out, values, (1 + len(self.shifts)) * n_cells).reshape(-1, n_cells)
        return by_fold.sum(axis=0) - by_fold


def _terms(data: Ratings) -> tuple[FloatArray, FloatArray]:
    """Return the regression's terms (item, term), and the prior sd of each one's coefficient.

    They are the mean of the item's ranks, each condition's departure from that, and any formula for the truth.
    """
    rank = pd.Series(data.level_codes).groupby(data.annotator_codes).rank() - 0.5
    rank = rank / np.bincount(data.annotator_codes)[data.annotator_codes] - 0.5
    condition = np.zeros(len(data.annotators), int) if data.condition is None else pd.factorize(data.condition)[0]
    by_condition = rank.groupby([data.item_codes, condition[data.annotator_codes]]).mean().unstack()
    by_condition = by_condition.reindex(range(len(data.items)))
    mean = by_condition.mean(axis=1)
    ranks = pd.concat([mean, by_condition.sub(mean, axis=0)], axis=1).fillna(0).to_numpy()
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-6)

    facts = np.empty((len(ranks), 0)) if data.covariates is None else data.covariates
    n_conditions = by_condition.shape[1]
    sd = np.r_[[COEFFICIENT_SD] * 2, [CONDITION_SD / np.sqrt(n_conditions)] * n_conditions]
    return np.c_[np.ones(len(ranks)), ranks, facts], np.r_[sd, [COEFFICIENT_SD] * facts.shape[1]]


def _logistic(terms: FloatArray, truth: IntArray, sd: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mode and the covariance of a logistic regression's coefficients, under normal priors."""
    coefficients = np.zeros(len(sd))
    for _ in range(100):
        chance = expit(terms @ coefficients)
        covariance = np.linalg.inv(terms.T * (chance * (1 - chance)) @ terms + np.diag(sd**-2))
        step = covariance @ (terms.T @ (truth - chance) - coefficients / sd**2)
        coefficients += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-9:
            break
    return coefficients, covariance
