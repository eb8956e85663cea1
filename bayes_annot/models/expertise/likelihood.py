"""The joint probability of an item's truth and ratings, and the ratings' probabilities averaged over items."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.design import item_log_weight
from bayes_annot.models.draws import Draws
from bayes_annot.models.expertise.design import FeatureDesign
from bayes_annot.models.expertise.link import Blur
from bayes_annot.models.expertise.noise import Noise, log_logistic
from bayes_annot.numerics.mixture import TINY, normalise

PIECE = 500_000
"""About how many numbers the work on a run of items holds at once."""
MOST_AVERAGED = 5000
"""Annotators' scores are averages over the items, or over a fixed random sample of this many."""


def log_classifier(draws: Draws, features: FloatArray) -> FloatArray:
    """(item, draw, class): log P(class | features). Two classes share one score, the log odds of the second."""
    weights = draws["classifier_weights"]
    scores = (features @ weights.reshape(-1, weights.shape[-1]).T).reshape(len(features), *weights.shape[:2])
    scores += draws["classifier_intercept"]
    if scores.shape[-1] == 1:
        second = log_logistic(scores)
        return np.concatenate([second - scores, second], axis=-1)
    return scores - normalise(scores.copy())[0][..., None]


def everyones_u(draws: Draws, features: FloatArray) -> FloatArray:
    """(draw, annotator, item)"""
    intercept = draws["expertise_intercept"][..., None]
    if "expertise_weights" not in draws:
        return np.broadcast_to(intercept, (*intercept.shape[:2], len(features)))
    return intercept + draws["expertise_weights"] @ features.T


def rated_u(draws: Draws, design: FeatureDesign) -> FloatArray:
    """(rating, draw): u of its annotator at its item. It means nothing for an annotator who was not fitted."""
    u = draws["expertise_intercept"].T.take(design.annotator, axis=0, mode="clip")
    return u + design.products(draws["expertise_weights"]) if "expertise_weights" in draws else u


def log_seen(noise: Noise, draws: Draws, design: FeatureDesign, newcomer: FloatArray | None = None) -> FloatArray:
    """(row, draw, class): log P(the class that annotators see, ratings | features)."""
    by_rating = _of_ratings(noise, draws, rated_u(draws, design), design.annotator, design.level, newcomer)
    return design.sum_by_item(by_rating) + log_classifier(draws, design.features)


def log_joint(
    noise: Noise, draws: Draws, design: FeatureDesign, newcomer: FloatArray | None, blur: Blur | None
) -> FloatArray:
    """(row, draw, class): log P(class, ratings | features), and −∞ for a class that gold rules out.

    `newcomer` (level, draw, class) is the log likelihood of a rating by anyone whom the fit has not seen.
    """
    if design.is_pool:
        scores = _over_pool(noise, draws, design, newcomer, blur)
    else:
        scores = log_seen(noise, draws, design, newcomer)
        scores = blur.log_joint(scores, log_classifier(draws, design.features)) if blur else scores
    if (weight := item_log_weight(draws, design.position)) is not None:
        scores += weight
    known = np.flatnonzero(design.gold != UNKNOWN)
    scores[known] += np.where(np.eye(scores.shape[-1], dtype=bool), 0, -np.inf)[design.gold[known], None]
    return scores


def mean_table(noise: Noise, draws: Draws, features: FloatArray, n_levels: int, blur: Blur | None = None) -> FloatArray:
    """(draw, annotator, class, level): P(level | class) for an item picked at random from these."""
    total = np.zeros(())
    cost = draws["expertise_intercept"].size + (draws["classifier_intercept"].size if blur else 0)
    for some in _runs(averaged(features), cost * n_levels):
        u, share = everyones_u(draws, some), np.exp(log_classifier(draws, some)).swapaxes(0, 1) + TINY
        table = noise.table(u, share, draws)
        total = total + (blur.kept * table + noise.crossed(u, share, blur.redrawn(share), draws) if blur else table)
    return total / total.sum(axis=-1, keepdims=True)


def averaged(items: np.ndarray) -> np.ndarray:
    if len(items) <= MOST_AVERAGED:
        return items
    return items[np.random.default_rng(0).choice(len(items), MOST_AVERAGED, replace=False)]


def _of_ratings(
    noise: Noise, draws: Draws, u: FloatArray, annotator: IntArray, level: IntArray, newcomer: FloatArray | None
) -> FloatArray:
    if newcomer is None:
        return noise.log_likelihood(u, annotator, level, draws)
    n = draws["expertise_intercept"].shape[1]
    own = noise.log_likelihood(u, np.minimum(annotator, n - 1), level, draws)
    return np.where((annotator == n)[..., None, None], newcomer[level], own)


def _over_pool(
    noise: Noise, draws: Draws, design: FeatureDesign, newcomer: FloatArray | None, blur: Blur | None
) -> FloatArray:
    """The mean over the training items s of P(class | x_s) Π P(rating | class, x_s), in logs."""
    cells = np.unique(design.counts.indices)
    counts, (annotator, level) = design.counts[:, cells], np.divmod(cells, design.layout.n_levels)
    n, n_annotators = draws["expertise_intercept"].shape
    total = np.full((design.n_rows, n, len(design.layout.classes)), -np.inf)
    for some in _runs(design.features, total.size + (len(cells) + n_annotators) * total[0].size):
        u = everyones_u(draws, some).transpose(1, 2, 0).take(annotator, axis=0, mode="clip")
        by_cell = _of_ratings(noise, draws, u, annotator[:, None], level[:, None], newcomer)
        prior = log_classifier(draws, some)
        scores = (counts @ by_cell.reshape(len(cells), prior.size)).reshape(-1, *prior.shape) + prior
        total = np.logaddexp(total, logsumexp(blur.log_joint(scores, prior) if blur else scores, axis=1))
    return total - np.log(len(design.features))


def _runs(features: FloatArray, cost: int) -> Iterator[FloatArray]:
    length = max(PIECE // cost, 1)
    return (features[start : start + length] for start in range(0, len(features), length))
