"""A word on each annotator, given only when the evidence supports it."""

import numpy as np
from scipy.special import ndtri

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.results.chunks import thinned
from bayes_annot.results.curves import level_tables
from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Record

TOO_FEW = "too few ratings"
UNCLEAR = "unclear"
FEWEST = 10
"""With fewer ratings than this, an estimate mostly repeats what the other annotators are like."""
GOOD = 0.75
NEAR_CHANCE = 0.15


def verdicts(fit: Record, low: FloatArray, high: FloatArray) -> np.ndarray:
    """(annotator,). `low` and `high` are the interval that is shown beside the verdict, which must not belie it."""
    skill = skill_draws(fit)
    (mean, least, most), above = interval(skill, 0.95), (skill > 0.5).mean(axis=0)
    near_chance = (np.abs(skill - 0.5) < NEAR_CHANCE).mean(axis=0) > 0.8
    excludes_chance = (least > 0.5) | (most < 0.5) | (((low > 0.5) | (high < 0.5)) & fit.layout.truth.has_roc)
    # Of many guessers, some will be lucky. Bonferroni's bound keeps the chance that any is praised to one in 40.
    errors = np.maximum(2.3, near_chance * -ndtri(0.025 / max(int(near_chance.sum()), 1)))
    # Pooling can lift anyone with a few ratings above chance, so praise also needs enough ratings of their own.
    shown = (above > 0.95) & (mean > 0.5 + errors * _chance_error(fit))
    rules = {
        "constant": _is_constant(fit.layout.usage),
        TOO_FEW: fit.layout.n_ratings < FEWEST,
        UNCLEAR: np.isnan(mean),
        "reversed": ((skill < 0.5).mean(axis=0) > 0.99) & (mean < 0.4),
        "good": shown & (mean >= GOOD),
        "random": near_chance & ~excludes_chance,
        "weak": shown,
    }
    return np.select(list(rules.values()), list(rules), UNCLEAR)


def leniency(fit: Record) -> FloatArray:
    """(annotator,): how much higher than the crowd each rates an even mix of the classes, as a share of their scale."""
    scale, n_ratings = fit.layout.scale, fit.layout.n_ratings
    tables = level_tables(fit.model, thinned(fit.draws, 100), fit.layout, None, np.arange(len(n_ratings)))
    position = scale.response_positions(np.arange(len(n_ratings)))
    mean = interval((tables.mean(axis=-2) * position).sum(axis=-1), 0.5)[0]
    return mean - np.nansum(mean * n_ratings) / max(n_ratings[~np.isnan(mean)].sum(), 1)


def skill_draws(fit: Record) -> FloatArray:
    """(draw, annotator): the AUC, or with several classes the balanced accuracy rescaled to make chance ½."""
    n_classes = len(fit.layout.classes)
    skill = fit.values[fit.score]
    if not fit.layout.truth.has_roc:
        balanced = np.where(np.isnan(skill), np.nan, np.einsum("djcc->dj", fit.values["confusion"]) / n_classes)
        skill = 0.5 + (balanced - 1 / n_classes) / (1 - 1 / n_classes) / 2
    if fit.run.method not in ("ml", "map"):
        return skill
    # A point fit has no draws of annotators' parameters, so the sampling error stands in for them.
    return skill[np.arange(256) % len(skill)] + ndtri((np.arange(256)[:, None] + 0.5) / 256) * _chance_error(fit)


def _chance_error(fit: Record) -> FloatArray:
    """(annotator,): the standard error of the AUC of someone who guesses on that many items."""
    share = np.clip(fit.values["prevalence"].mean(axis=0).max(), 0.01, 0.99) if fit.layout.truth.has_roc else 0.5
    return 1 / np.sqrt(12 * share * (1 - share) * np.maximum(fit.layout.n_ratings, 1))


def _is_constant(usage: FloatArray) -> BoolArray:
    """One level throughout, for longer than chance explains at the rate at which the others give that level."""
    level, n = usage.argmax(axis=1), usage.sum(axis=1)
    others = (usage.sum(axis=0)[level] - usage.max(axis=1) + 1) / (usage.sum() - n + 2)
    return (usage.max(axis=1) == n) & (n >= FEWEST) & (others**n < 0.01)
