"""A word on each annotator, given only when the evidence supports it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.numerics.roc import balance
from bayes_annot.results.curves import table_moments
from bayes_annot.results.estimates.counted import weight_of_counts
from bayes_annot.results.estimates.design_effect import widened
from bayes_annot.results.intervals import interval, quantiles
from bayes_annot.results.record import Record
from bayes_annot.results.sampling import effective_ratings, population_shares, score_error, share_error
from bayes_annot.results.scores import score_estimate

TOO_FEW = "too few ratings"
"""This is the verdict on an annotator with fewer than `FEWEST` ratings."""
UNCLEAR = "unclear"
"""This is the verdict when the evidence supports no other."""
STANDING = {"good": 0, "weak": 1, UNCLEAR: 1, TOO_FEW: 1, "random": 2, "constant": 2, "reversed": 3}
"""Annotators of whom little can be said stand among the weak, by their scores."""
FEWEST = 10
"""With fewer ratings than this, an estimate mostly repeats what the other annotators are like."""
GOOD = {"auc": 0.75, "accuracy": 0.8}
"""A good annotator has at least this skill. With classes it is a kappa of 0.6: right on 65% of eight even classes."""
MEDIOCRE = 0.75
"""Among many classes it is easy to beat chance, so there a good annotator must also be shown to beat this skill,
unless they have `ENOUGH` ratings for the estimate to be their own."""
ENOUGH = 30
"""With this many ratings, an annotator's estimate is their own and not the crowd's."""
NEAR_CHANCE = 0.15
"""A skill within this distance of ½ is no better than guessing, for practical purposes."""
MARGIN = 0.05
"""A smaller distance from the crowd's score is no reason to drop anyone, however certain it is."""
FALSE_ALARMS = 0.025
"""This is the accepted chance of wrongly placing an annotator below the crowd."""
N_QUANTILES = 256
"""Where a skill has no draws, this many of its quantiles stand in for them."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """This is what a verdict rests on, for annotators of ratings or of pairs."""

    skill: FloatArray
    """These are draws (draw, annotator) of a score that is ½ for a guesser and 1 for the best."""
    chance: FloatArray
    """This is a guesser's score, on the scale that the table shows."""
    chance_error: FloatArray
    """This is the standard error of the skill of a guesser with as many answers."""
    n_answers: np.ndarray
    good: float
    clear_of_mediocre: FloatArray | float = 0.0

    def verdicts(self, low: FloatArray, high: FloatArray, is_constant: BoolArray) -> np.ndarray:
        """Give each annotator a verdict. It must not belie the interval `low` to `high` that is shown beside it."""
        skill, chance = self.skill, self.chance
        mean, least, most = interval(skill, 0.95)
        near_chance = (np.abs(skill - 0.5) < NEAR_CHANCE).mean(axis=0) > 0.8
        excludes_chance = (least > 0.5) | (most < 0.5) | (low > chance) | (high < chance)

        # Of many guessers, some will be lucky. Bonferroni's bound keeps the chance that any is praised to one in 40.
        n_guessers = max(int(near_chance.sum()), 1)
        critical_z = np.maximum(2.3, near_chance * -ndtri(0.025 / n_guessers))
        # Pooling can lift anyone with a few ratings above chance, so praise also needs enough ratings of their own.
        is_probably_above = (skill > 0.5).mean(axis=0) > 0.95
        beats_chance = is_probably_above & (mean > 0.5 + critical_z * self.chance_error)
        is_good = beats_chance & (mean >= self.good)

        is_surely_below = (skill < 0.5).mean(axis=0) > 0.99
        is_far_below = mean < 0.5 - 0.1 * chance / (1 - chance)
        rules = {  # the first that holds decides
            "constant": is_constant,
            TOO_FEW: self.n_answers < FEWEST,
            UNCLEAR: np.isnan(mean),
            "reversed": is_surely_below & is_far_below,
            "good": is_good & (mean > self.clear_of_mediocre),
            "random": near_chance & ~excludes_chance,
            "weak": beats_chance & ~is_good,
        }
        return np.select(list(rules.values()), list(rules), UNCLEAR)


def verdicts(fit: Record, low: FloatArray, high: FloatArray) -> np.ndarray:
    """Give each annotator of ratings a verdict."""
    layout = fit.layout
    mediocre = 0.0 if layout.truth.is_ordered else _clear_of_mediocre(fit)
    good = GOOD[layout.truth.skill]
    evidence = Evidence(skill_draws(fit), chance_scores(fit), _chance_error(fit), layout.n_ratings, good, mediocre)
    return evidence.verdicts(low, high, is_constant(layout.usage))


def best_first(table: pd.DataFrame) -> pd.DataFrame:
    """Sort a table of annotators by their verdicts, and within those by the score that verdicts go by."""
    score = table["auc" if "auc" in table else "accuracy"].to_numpy()
    standing = np.where(np.isnan(score), max(STANDING.values()) + 1, table["verdict"].map(STANDING))
    return table.iloc[np.lexsort((-score, standing))]


def below_crowd(fit: Record) -> BoolArray:
    """Mark the annotators whose score is clearly under the median annotator's."""
    name = fit.layout.truth.skill
    scores, estimate, weight = fit.values[name], score_estimate(fit, name), weight_of_counts(fit)
    mean = estimate.value
    judged = np.flatnonzero((fit.layout.n_ratings >= FEWEST) & ~np.isnan(mean))
    below = np.zeros(len(fit.annotator_ids), dtype=bool)
    if len(judged) < 3:
        return below
    # Doubt about the truth moves everyone's score together, so each draw has its own median.
    draws = pd.DataFrame(scores[:, judged])
    gaps = draws.rsub(draws.median(axis=1), axis=0)  # the median less each score
    gap = gaps.mean().to_numpy()
    error = pd.DataFrame(widened(fit, gaps.to_numpy())).std(ddof=0).to_numpy()
    if fit.run.method in ("ml", "map"):
        halfway = (mean + np.median(mean[judged])) / 2
        error = np.hypot(error, score_error(fit, name, halfway)[judged])
    # Pooling draws the unlucky among many equals back to the crowd. Without it Bonferroni's bound has to, with a
    # quarter to spare for the doubt about the truth.
    unpooled_z = -ndtri(FALSE_ALARMS / len(judged))
    margin = (1.25 * unpooled_z if fit.run.is_ml else -ndtri(FALSE_ALARMS)) * error
    is_counted = weight[judged] > 0
    gap = np.where(is_counted, np.median(mean[judged]) - mean[judged], gap)
    margin = np.where(is_counted, unpooled_z * estimate.se[judged], margin)
    below[judged] = gap > np.maximum(MARGIN, margin)
    return below


def leniency(fit: Record) -> FloatArray:
    """Return how much higher than the crowd each annotator rates an even mix of classes, as a share of their scale."""
    if fit.study.leniency is not None:
        return np.array(fit.study.leniency)
    n_ratings = fit.layout.n_ratings
    tables, _ = table_moments(fit.model, fit.draws, fit.layout, None, 100)  # (annotator, class, level)
    positions = fit.layout.scale.response_positions(np.arange(len(n_ratings)))
    mean = (tables.mean(axis=-2) * positions).sum(axis=-1)
    crowd_mean = np.nansum(mean * n_ratings) / max(n_ratings[~np.isnan(mean)].sum(), 1)
    return mean - crowd_mean


def skill_draws(fit: Record) -> FloatArray:
    """Return the AUC, or with classes the accuracy, as (draw, annotator), rescaled so that chance is ½ and best 1."""
    skill = _modelled_skill(fit)
    if not (is_counted := weight_of_counts(fit) > 0).any():
        return skill
    counted = score_estimate(fit, "auc").quantiles((np.arange(N_QUANTILES) + 0.5) / N_QUANTILES)
    return np.where(is_counted, counted, quantiles(skill, np.linspace(0, 1, N_QUANTILES)))


def _modelled_skill(fit: Record) -> FloatArray:
    score = widened(fit, fit.values[fit.layout.truth.skill])
    chance = chance_scores(fit)
    skill = 0.5 + (score - chance) / (1 - chance) / 2
    if fit.run.method not in ("ml", "map"):
        return skill
    # A point fit has no draws of annotators' parameters, so the sampling error stands in for them.
    error = _chance_error(fit)
    if not fit.layout.truth.is_ordered:  # among many classes, a guesser's accuracy varies far less than a worker's
        error = np.fmax(error, score_error(fit, "accuracy", score.mean(axis=0)) / (1 - chance) / 2)
    index = np.arange(N_QUANTILES)
    normal_scores = ndtri((index[:, None] + 0.5) / len(index))
    return skill[index % len(skill)] + normal_scores * error


def chance_scores(fit: Record) -> FloatArray:
    """Return the score that each annotator would get by giving each label as often as they do, but at random."""
    if fit.layout.truth.is_ordered:
        return np.full(len(fit.annotator_ids), 0.5)
    shares = population_shares(fit).mean(axis=0)
    return np.minimum((fit.layout.usage + shares) @ shares / (fit.layout.n_ratings + 1), 0.999)


def _chance_error(fit: Record) -> FloatArray:
    """Return the standard error of the skill of someone who guesses on as many items as each annotator rated."""
    n = np.maximum(effective_ratings(fit), 1)
    if fit.layout.truth.is_ordered:
        shares = population_shares(fit).mean(axis=0)
        return 1 / np.sqrt(12 * max(balance(shares), 0.0099) * n)
    chance = chance_scores(fit)
    return share_error(chance, n) / (1 - chance) / 2


def _clear_of_mediocre(fit: Record) -> FloatArray:
    """Return the skill that luck seldom gives on each annotator's number of items, if the true one is `MEDIOCRE`."""
    chance = chance_scores(fit)
    accuracy = chance + (2 * MEDIOCRE - 1) * (1 - chance)
    margin = 2.3 * share_error(accuracy, effective_ratings(fit)) / (1 - chance) / 2
    return MEDIOCRE + margin * (fit.layout.n_ratings < ENOUGH)


def is_constant(usage: FloatArray) -> BoolArray:
    """Mark those who gave one level throughout, for longer than the others' rate of giving that level explains."""
    n = usage.sum(axis=1)
    favourite = usage.argmax(axis=1)
    n_favourite = usage.max(axis=1)
    others_rate = (usage.sum(axis=0)[favourite] - n_favourite + 1) / (usage.sum() - n + 2)
    return (n_favourite == n) & (n >= FEWEST) & (others_rate**n < 0.01)
