"""Gold that contradicts clear ratings.

A fit absorbs wrong gold by trusting the ratings less, and then expects the very errors that it sees. What gives wrong
gold away is that its disagreements do not fade as the ratings get clearer. So the gold is regressed on the ratings'
evidence twice, with and without a share of slips that ignore the item, and the two likelihoods are compared:

    P(gold = c) = (1 − share) softmax(slope × evidence + intercept)[c] + share / classes
"""

import numpy as np
from scipy.special import bdtrc, softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.design import Design
from bayes_annot.numerics.mixture import TINY, cell_scores
from bayes_annot.results.chunks import thinned
from bayes_annot.results.curves import level_tables
from bayes_annot.results.record import Record

LEAST_GAIN = 2.7
"""In log likelihood. Right gold gains this much about once in 100 studies."""
CLEAR = 0.05
"""Ratings are clearly against a class when they leave it less chance than this."""
RAREST_RATING = 0.01
"""Added to each cell of a table, so that no single rating settles an item."""
PRIOR_SD = 10.0
"""Of the slope and the intercepts. It only keeps them finite when the ratings separate the classes."""
CLEAR_VOTE = 0.8
USUAL_UPSETS = 0.02
"""The share of clear votes that right gold may overturn without remark."""


def upsets(gold: Design, chances: FloatArray) -> IntArray:
    """The rows of `gold` that both a clear vote and the fit's `chances` oppose, worst first. None, if they are few."""
    winner, own = gold.vote.argmax(axis=1), chances[np.arange(gold.n_rows), gold.gold]
    clear = (gold.vote.max(axis=1) >= CLEAR_VOTE - 1e-9) & (gold.counts.sum(axis=1) >= 3)
    clear &= chances[np.arange(gold.n_rows), winner] >= CLEAR_VOTE
    rows = np.flatnonzero(clear & (winner != gold.gold))
    are_many = len(rows) > 1 and bdtrc(len(rows) - 1, clear.sum(), USUAL_UPSETS) < 0.05
    return rows[np.argsort(own[rows], kind="stable")] if are_many else rows[:0]


def slips(fit: Record, gold: Design) -> IntArray:
    """The rows of `gold` that are likely to be wrong, worst first. None, unless the gold as a whole shows slips."""
    evidence = _evidence(fit, gold)
    without, _ = _regression(evidence, gold.gold, 0.0)
    with_slips, chance = _regression(evidence, gold.gold, 0.5)
    n_clear = (chance < CLEAR).sum() if with_slips - without > LEAST_GAIN else 0
    return np.argsort(chance, kind="stable")[:n_clear]


def _evidence(fit: Record, gold: Design) -> FloatArray:
    """(row, class): the log likelihood of independent ratings, damped as they are not, and scaled to an sd of 1."""
    tables = level_tables(fit.model, thinned(fit.draws, 20), fit.layout, fit.design, np.arange(fit.layout.n_annotators))
    log_table = np.log(np.nan_to_num(tables).mean(axis=0) + RAREST_RATING)
    evidence = cell_scores(gold.counts, log_table) / np.sqrt(np.maximum(gold.counts.sum(axis=1), 1))[:, None]
    evidence -= evidence.mean(axis=1, keepdims=True)
    evidence -= evidence.mean(axis=0)
    return evidence / max(evidence.std(), 1e-9)


def _regression(evidence: FloatArray, gold: IntArray, most_slips: float) -> tuple[float, FloatArray]:
    """The greatest log likelihood, and the chance that each row's ratings then leave its gold, slips apart."""
    n_classes, is_gold = evidence.shape[1], gold[:, None] == np.arange(evidence.shape[1])

    def chances(x: FloatArray) -> FloatArray:
        return softmax(x[1] * evidence + x[2:], axis=1)

    def loss(x: FloatArray) -> tuple[float, FloatArray]:
        share, of_class = x[0], chances(x)
        own = of_class[is_gold]
        likelihood = (1 - share) * own + share / n_classes + TINY
        by_score = ((1 - share) * own / likelihood)[:, None] * (is_gold - of_class)
        by_share = ((1 / n_classes - own) / likelihood).sum()
        gradient = np.r_[by_share, np.r_[(by_score * evidence).sum(), by_score.sum(axis=0)] - x[1:] / PRIOR_SD**2]
        return x[1:] @ x[1:] / PRIOR_SD**2 / 2 - np.log(likelihood).sum(), -gradient

    from scipy.optimize import minimize  # slow to import

    bounds = [(most_slips / 1000, most_slips), (0, None), *[(None, None)] * n_classes]
    best = minimize(loss, np.r_[most_slips / 3, 2.0, np.zeros(n_classes)], jac=True, bounds=bounds)
    return -best.fun, chances(best.x)[is_gold]
