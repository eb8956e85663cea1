"""A word on each annotator, given only when the evidence supports it."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.numerics.roc import balance
from bayes_annot.results.curves import table_moments
from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Record
from bayes_annot.results.sampling import population_shares, score_error, share_error

TOO_FEW = "too few ratings"
UNCLEAR = "unclear"
STANDING = {"good": 0, "weak": 1, UNCLEAR: 1, TOO_FEW: 1, "random": 2, "constant": 2, "reversed": 3}
"""Annotators of whom little can be said stand among the weak, by their scores."""
FEWEST = 10
"""With fewer ratings than this, an estimate mostly repeats what the other annotators are like."""
GOOD = {"auc": 0.75, "accuracy": 0.8}
"""The least skill of a good annotator. With classes that is a kappa of 0.6: right on 65% of eight even classes."""
MEDIOCRE = 0.75
"""Among many classes it is easy to beat chance, so there a good annotator must also be shown to beat this skill,
unless they have `ENOUGH` ratings for the estimate to be their own."""
ENOUGH = 30
NEAR_CHANCE = 0.15
MARGIN = 0.05
"""A smaller distance from the crowd's score is no reason to drop anyone, however certain it is."""
FALSE_ALARMS = 0.025


def verdicts(fit: Record, low: FloatArray, high: FloatArray) -> np.ndarray:
    """(annotator,). `low` and `high` are the interval that is shown beside the verdict, which must not belie it."""
    skill, chance = skill_draws(fit), _chance(fit)
    (mean, least, most), above = interval(skill, 0.95), (skill > 0.5).mean(axis=0)
    near_chance = (np.abs(skill - 0.5) < NEAR_CHANCE).mean(axis=0) > 0.8
    excludes_chance = (least > 0.5) | (most < 0.5) | (low > chance) | (high < chance)
    # Of many guessers, some will be lucky. Bonferroni's bound keeps the chance that any is praised to one in 40.
    errors = np.maximum(2.3, near_chance * -ndtri(0.025 / max(int(near_chance.sum()), 1)))
    # Pooling can lift anyone with a few ratings above chance, so praise also needs enough ratings of their own.
    shown = (above > 0.95) & (mean > 0.5 + errors * _chance_error(fit))
    is_good = shown & (mean >= GOOD[fit.layout.truth.skill])
    rules = {
        "constant": _is_constant(fit.layout.usage),
        TOO_FEW: fit.layout.n_ratings < FEWEST,
        UNCLEAR: np.isnan(mean),
        "reversed": ((skill < 0.5).mean(axis=0) > 0.99) & (mean < 0.5 - 0.1 * chance / (1 - chance)),
        "good": is_good & (fit.layout.truth.is_ordered or mean > _clear_of_mediocre(fit)),
        "random": near_chance & ~excludes_chance,
        "weak": shown & ~is_good,
    }
    return np.select(list(rules.values()), list(rules), UNCLEAR)


def best_first(table: pd.DataFrame) -> pd.DataFrame:
    """A table of annotators in the order of their verdicts, and within those by the score that verdicts go by."""
    score = table["auc" if "auc" in table else "accuracy"].to_numpy()
    standing = np.where(np.isnan(score), max(STANDING.values()) + 1, table["verdict"].map(STANDING))
    return table.iloc[np.lexsort((-score, standing))]


def below_crowd(fit: Record) -> BoolArray:
    """(annotator,): whose score is clearly under the median annotator's."""
    name, below = fit.layout.truth.skill, np.zeros(len(fit.annotator_ids), dtype=bool)
    scores = fit.values[name]
    mean = interval(scores, 0.5)[0]
    judged = np.flatnonzero((fit.layout.n_ratings >= FEWEST) & ~np.isnan(mean))
    if len(judged) < 3:
        return below
    # Doubt about the truth moves everyone's score together, so each draw has its own median.
    gaps = pd.DataFrame(scores[:, judged]).pipe(lambda draws: draws.rsub(draws.median(axis=1), axis=0))
    gap, error = gaps.mean().to_numpy(), gaps.std(ddof=0).to_numpy()
    if fit.run.method in ("ml", "map"):
        error = np.hypot(error, score_error(fit, name, (mean + np.median(mean[judged])) / 2)[judged])
    # Pooling draws the unlucky among many equals back to the crowd. Without it Bonferroni's bound has to, with a
    # quarter to spare for the doubt about the truth.
    errors = -1.25 * ndtri(FALSE_ALARMS / len(judged)) if fit.run.is_ml else -ndtri(FALSE_ALARMS)
    below[judged] = gap > np.maximum(MARGIN, errors * error)
    return below


def leniency(fit: Record) -> FloatArray:
    """(annotator,): how much higher than the crowd each rates an even mix of the classes, as a share of their scale."""
    if fit.study.leniency is not None:
        return np.array(fit.study.leniency)
    scale, n_ratings = fit.layout.scale, fit.layout.n_ratings
    tables = table_moments(fit.model, fit.draws, fit.layout, None, 100)[0]
    mean = (tables.mean(axis=-2) * scale.response_positions(np.arange(len(n_ratings)))).sum(axis=-1)
    return mean - np.nansum(mean * n_ratings) / max(n_ratings[~np.isnan(mean)].sum(), 1)


def skill_draws(fit: Record) -> FloatArray:
    """(draw, annotator): the AUC, or with classes the accuracy, rescaled so that chance is ½ and perfection 1."""
    score, chance, error = fit.values[fit.layout.truth.skill], _chance(fit), _chance_error(fit)
    skill = 0.5 + (score - chance) / (1 - chance) / 2
    if fit.run.method not in ("ml", "map"):
        return skill
    if not fit.layout.truth.is_ordered:  # among many classes, a guesser's accuracy varies far less than a worker's
        error = np.fmax(error, score_error(fit, "accuracy", score.mean(axis=0)) / (1 - chance) / 2)
    # A point fit has no draws of annotators' parameters, so the sampling error stands in for them.
    return skill[np.arange(256) % len(skill)] + ndtri((np.arange(256)[:, None] + 0.5) / 256) * error


def _chance(fit: Record) -> FloatArray:
    """(annotator,): the score of someone who gives each label as often as they do, without looking at the item."""
    if fit.layout.truth.is_ordered:
        return np.full(len(fit.annotator_ids), 0.5)
    shares = population_shares(fit).mean(axis=0)
    return np.minimum((fit.layout.usage + shares) @ shares / (fit.layout.n_ratings + 1), 0.999)


def _chance_error(fit: Record) -> FloatArray:
    """(annotator,): the standard error of the skill of someone who guesses on that many items."""
    n, chance = np.maximum(fit.layout.n_ratings, 1), _chance(fit)
    if fit.layout.truth.is_ordered:
        return 1 / np.sqrt(12 * max(balance(population_shares(fit).mean(axis=0)), 0.0099) * n)
    return share_error(chance, n) / (1 - chance) / 2


def _clear_of_mediocre(fit: Record) -> FloatArray:
    """(annotator,): the skill that luck seldom gives on that many items, if the true one is `MEDIOCRE`."""
    chance = _chance(fit)
    error = share_error(chance + (2 * MEDIOCRE - 1) * (1 - chance), fit.layout.n_ratings)
    return MEDIOCRE + 2.3 * error / (1 - chance) / 2 * (fit.layout.n_ratings < ENOUGH)


def _is_constant(usage: FloatArray) -> BoolArray:
    """One level throughout, for longer than chance explains at the rate at which the others give that level."""
    level, n = usage.argmax(axis=1), usage.sum(axis=1)
    others = (usage.sum(axis=0)[level] - usage.max(axis=1) + 1) / (usage.sum() - n + 2)
    return (usage.max(axis=1) == n) & (n >= FEWEST) & (others**n < 0.01)
