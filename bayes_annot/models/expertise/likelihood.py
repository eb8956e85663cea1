"""The joint probability of an item's truth and ratings, and the ratings' probabilities averaged over items."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.design import item_log_weight
from bayes_annot.models.draws import Draws
from bayes_annot.models.expertise.design import FeatureDesign
from bayes_annot.models.expertise.link import TruthLink
from bayes_annot.models.expertise.noise import Noise, log_logistic
from bayes_annot.numerics.mixture import TINY, normalise

PIECE = 500_000
"""The work on one run of items holds about this many numbers at once."""
MOST_AVERAGED = 5000
"""Annotators' scores are averages over the items, or over a fixed random sample of this many."""


def log_classifier(draws: Draws, features: FloatArray) -> FloatArray:
    """Return log P(class | features), as (item, draw, class). Two classes share one score, the second's log odds."""
    weights = draws["classifier_weights"]  # (draw, outcome, feature)
    scores = features @ weights.reshape(-1, weights.shape[-1]).T
    scores = scores.reshape(len(features), *weights.shape[:2])  # (item, draw, outcome)
    scores += draws["classifier_intercept"]
    if scores.shape[-1] == 1:
        log_second = log_logistic(scores)
        return np.concatenate([log_second - scores, log_second], axis=-1)
    log_total, _ = normalise(scores.copy())
    return scores - log_total[..., None]


def everyones_u(draws: Draws, features: FloatArray) -> FloatArray:
    """Return the linear predictor u of every annotator at every item, as (draw, annotator, item)."""
    intercept = draws["expertise_intercept"][..., None]
    if "expertise_weights" not in draws:
        return np.broadcast_to(intercept, (*intercept.shape[:2], len(features)))
    return intercept + draws["expertise_weights"] @ features.T


def rated_u(draws: Draws, design: FeatureDesign) -> FloatArray:
    """Return the linear predictor u of each rating's annotator at its item, as (rating, draw).

    It means nothing for an annotator who was not fitted.
    """
    intercept = draws["expertise_intercept"].T.take(design.annotator, axis=0, mode="clip")
    if "expertise_weights" not in draws:
        return intercept
    return intercept + design.products(draws["expertise_weights"])


def log_seen(
    noise: Noise, draws: Draws, design: FeatureDesign, newcomer: FloatArray | None = None, u: FloatArray | None = None
) -> FloatArray:
    """Return log P(the class that annotators see, ratings | features), as (row, draw, class).

    A caller who has `rated_u` already may pass it as `u`.
    """
    if u is None:
        u = rated_u(draws, design)
    by_rating = _of_ratings(noise, draws, u, design.annotator, design.level, newcomer)
    return design.sum_by_item(by_rating) + log_classifier(draws, design.features)


def log_joint(
    noise: Noise,
    draws: Draws,
    design: FeatureDesign,
    newcomer: FloatArray | None,
    link: TruthLink | None,
    u: FloatArray | None = None,
) -> FloatArray:
    """Return log P(class, ratings | features), as (row, draw, class), with −∞ for a class that gold rules out.

    `newcomer` (level, draw, class) is the log likelihood of a rating by anyone whom the fit has not seen.
    A caller who has `rated_u` already may pass it as `u`.
    """
    if design.is_marginal:
        scores = _over_fitted_features(noise, draws, design, newcomer, link)
    else:
        scores = log_seen(noise, draws, design, newcomer, u)
        if link:
            scores = link.log_joint(scores, log_classifier(draws, design.features))
    log_weight = item_log_weight(draws, design.position)
    if log_weight is not None:
        scores += log_weight
    known = np.flatnonzero(design.gold != UNKNOWN)
    log_allowed = np.where(np.eye(scores.shape[-1], dtype=bool), 0, -np.inf)  # (gold, class)
    scores[known] += log_allowed[design.gold[known], None]
    return scores


def mean_table(
    noise: Noise, draws: Draws, features: FloatArray, n_levels: int, link: TruthLink | None = None
) -> FloatArray:
    """Return P(level | class) for an item picked at random from these, as (draw, annotator, class, level)."""
    cost = draws["expertise_intercept"].size
    if link:
        cost += draws["classifier_intercept"].size
    total = np.zeros(())
    for some in _runs(averaged(features), cost * n_levels):
        u = everyones_u(draws, some)
        share = np.exp(log_classifier(draws, some)).swapaxes(0, 1) + TINY  # (draw, item, class)
        table = noise.table(u, share, draws)
        if link:
            table = link.kept * table + noise.crossed(u, share, link.redrawn(share), draws)
        total = total + table
    return total / total.sum(axis=-1, keepdims=True)


def averaged(items: np.ndarray) -> np.ndarray:
    """Return the items that annotators' scores are averaged over: all of them, or a fixed random sample."""
    if len(items) <= MOST_AVERAGED:
        return items
    return items[np.random.default_rng(0).choice(len(items), MOST_AVERAGED, replace=False)]


def _of_ratings(
    noise: Noise, draws: Draws, u: FloatArray, annotator: IntArray, level: IntArray, newcomer: FloatArray | None
) -> FloatArray:
    """Return each rating's log likelihood (..., draw, class). The code after the last annotator's is a newcomer's."""
    if newcomer is None:
        return noise.log_likelihood(u, annotator, level, draws)
    n_fitted = draws["expertise_intercept"].shape[1]
    if_fitted = noise.log_likelihood(u, np.minimum(annotator, n_fitted - 1), level, draws)
    is_newcomer = annotator == n_fitted
    return np.where(is_newcomer[..., None, None], newcomer[level], if_fitted)


def _over_fitted_features(
    noise: Noise, draws: Draws, design: FeatureDesign, newcomer: FloatArray | None, link: TruthLink | None
) -> FloatArray:
    """Return the log of the mean, over the training items s, of P(class | x_s) Π P(rating | class, x_s)."""
    cells = np.unique(design.counts.indices)  # the pairs of an annotator and a level that occur
    counts = design.counts[:, cells]
    annotator, level = np.divmod(cells, design.layout.n_levels)
    n_draws, n_annotators = draws["expertise_intercept"].shape
    total = np.full((design.n_rows, n_draws, len(design.layout.classes)), -np.inf)
    cost = total.size + (len(cells) + n_annotators) * total[0].size
    for some in _runs(design.features, cost):
        u = everyones_u(draws, some).transpose(1, 2, 0).take(annotator, axis=0, mode="clip")  # (cell, s, draw)
        by_cell = _of_ratings(noise, draws, u, annotator[:, None], level[:, None], newcomer)
        log_prior = log_classifier(draws, some)  # (s, draw, class)
        by_row = counts @ by_cell.reshape(len(cells), log_prior.size)
        scores = by_row.reshape(-1, *log_prior.shape) + log_prior  # (row, s, draw, class)
        if link:
            scores = link.log_joint(scores, log_prior)
        total = np.logaddexp(total, logsumexp(scores, axis=1))
    return total - np.log(len(design.features))


def _runs(features: FloatArray, cost: int) -> Iterator[FloatArray]:
    """Yield the features a few items at a time, where one item costs this many numbers."""
    length = max(PIECE // cost, 1)
    return (features[start : start + length] for start in range(0, len(features), length))
