"""Percent agreement, and the coefficients that correct it for chance.

Each coefficient is 1 − observed disagreement / disagreement by chance. They differ in what they take chance to be.
Every function gives the statistic by draw, the first being its estimate.
"""

import numpy as np
from scipy import sparse

from bayes_annot.analysis.agreement.distances import Distance, Nominal, Quadratic
from bayes_annot.analysis.agreement.sample import Sample
from bayes_annot.arrays import FloatArray


def percent_agreement(sample: Sample) -> FloatArray:
    """The share of an item's pairs of ratings that are the same, averaged over the items."""
    return 1 - sample.mean(sample.disagreement(Nominal()))


def krippendorff_alpha(sample: Sample, distance: Distance) -> FloatArray:
    """Krippendorff's alpha. Chance pairs any two of all the ratings, and every rating weighs the same."""
    n = sample.total(sample.size)
    observed = sample.total(sample.size * sample.disagreement(distance)) / n
    totals = sample.total(distance.totals(sample.counts))
    by_chance = distance.pair_sum(totals) / (n * (n - 1))
    return corrected_for_chance(observed, by_chance, sample.has_variation)


def ordinal_alpha(sample: Sample) -> FloatArray:
    """Krippendorff's ordinal alpha, which is the interval alpha of the ratings' mid-ranks."""
    shares = sample.level_use / sample.n_ratings
    ranks = shares.cumsum() - shares / 2
    alpha = krippendorff_alpha(sample, Quadratic(ranks))
    return 1 - (1 - alpha) * np.exp(_effect_of_reranking(sample, ranks))


def _effect_of_reranking(sample: Sample, ranks: FloatArray) -> FloatArray:
    """(draw,): how log(1 − alpha) would change, to first order, if each draw ranked the levels by its own weights."""
    if not sample.disagreement(Nominal())[: sample.n_items].any():
        return np.zeros(len(sample.weights))
    item, level = sample.item[: sample.n_ratings], sample.level[: sample.n_ratings]
    size, rank = sample.size[item], ranks[level]
    within = (rank - np.bincount(item, rank)[item] / size) * size / (size - 1)
    overall = rank - rank.mean()
    # The derivatives of log(observed disagreement / disagreement by chance):
    by_rating = 2 * within / (within @ rank) - 2 * overall / (overall @ rank)
    by_rank = np.bincount(level, by_rating, len(ranks))
    by_share = by_rank[::-1].cumsum()[::-1] - by_rank / 2  # a level's share lifts the ranks above it, and half its own
    effect = sample.total(sample.counts @ by_share) / sample.total(sample.size)
    return effect - effect[0]


def fleiss_kappa(sample: Sample) -> FloatArray:
    """Fleiss's kappa (1971). By chance, all annotators draw from the same shares of the levels."""
    observed = sample.mean(sample.disagreement(Nominal()))
    by_chance = Nominal().pair_sum(sample.mean(_level_shares(sample)))
    return corrected_for_chance(observed, by_chance, sample.has_variation)


def cohen_kappa(sample: Sample, distance: Distance) -> FloatArray:
    """Cohen's kappa (1960, 1968), and for more than two annotators Conger's (1980).

    By chance, each annotator draws from their own shares of the levels.
    """
    observed = sample.mean(sample.disagreement(distance))
    by_chance = between_annotators(sample.annotator_counts, sample.weights, distance)
    return corrected_for_chance(observed, by_chance, sample.has_variation)


def between_annotators(counts: list[sparse.csr_array], weights: FloatArray, distance: Distance) -> FloatArray:
    """(draw,): the mean distance between independent ratings by two different annotators.

    `counts` has a table (bundle, level) for each annotator, and `weights` are (draw, bundle).
    """
    pooled, with_themselves = np.zeros(1), np.zeros(1)
    for own in counts:
        n_ratings = weights @ own.sum(axis=1)
        shares = weights @ distance.totals(own) / n_ratings[:, None]
        pooled = pooled + shares
        with_themselves = with_themselves + distance.pair_sum(shares)
    n_pairs = len(counts) * (len(counts) - 1)
    return (distance.pair_sum(pooled) - with_themselves) / n_pairs


def gwet_ac(sample: Sample, distance: Distance) -> FloatArray:
    """Gwet's AC1 (2008), and with a distance other than the nominal his AC2.

    Only a part of the ratings is given by chance, evenly over the scale. That part is judged by how evenly the levels
    are used, and here Gwet also counts the items that have one rating.
    """
    observed = sample.mean(sample.disagreement(distance))
    n_levels = sample.counts.shape[1]
    use = sample.total(_level_shares(sample)) + sample.weights @ sample.lone_counts
    shares = use / use.sum(axis=1, keepdims=True)
    random_part = Nominal().pair_sum(shares) / (1 - 1 / n_levels)
    even_shares = np.full((1, n_levels), 1 / n_levels)
    random_agreement = 1 - distance.pair_sum(distance.totals(even_shares))
    return 1 - observed / (1 - random_part * random_agreement)


def corrected_for_chance(observed: FloatArray, by_chance: FloatArray, is_defined: bool) -> FloatArray:
    """The coefficient of these two disagreements."""
    return 1 - observed / by_chance if is_defined else np.full(len(observed), np.nan)


def _level_shares(sample: Sample) -> sparse.csr_array:
    """(item, level)"""
    return sparse.diags_array(1 / sample.size) @ sample.counts
