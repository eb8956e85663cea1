"""The AUCs of the ratings themselves, on samples of the items that are the same for every annotator.

Where the truth is mostly known this needs no model of how annotators err together, and pools nobody toward the rest.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.numerics.roc import trapezoid_auc
from bayes_annot.results import rated
from bayes_annot.results.record import Record

LEAST_PER_CLASS = 10
"""With fewer gold items of a class, resampling understates an annotator's doubt, and pooling does better."""
SAMPLES_PER_TRUTH = 4
"""The items are resampled this many times for each draw of their truth."""


def drawn_truths(fit: Record) -> Iterator[IntArray]:
    """Yield draws of the fitted items' classes, a few at a time, as (draw, item)."""
    return rated.truths(fit.model, fit.draws, fit.design, fit.run.seed)


def has_ample_gold(fit: Record, who: IntArray) -> bool:
    """Say whether most of each of these annotators' ratings are of gold items, with enough of both classes."""
    if not fit.layout.truth.has_roc:
        return False
    if fit.data is None:
        if fit.run.size["gold"] >= 2 * LEAST_PER_CLASS:
            fit.require_ratings_were_held("With gold, a contrast may resample the items, which")
        return False
    counts = np.zeros((len(fit.annotator_ids), 3))  # of negative, positive and unknown items
    np.add.at(counts, (fit.data.annotator_codes, fit.design.item_gold[fit.data.item_codes]), 1)
    known = counts[who, :2]
    unknown = counts[who, UNKNOWN]
    return bool(known.min() >= LEAST_PER_CLASS and (known.sum(axis=1) > unknown).all())


def resampled_auc(fit: Record, who: IntArray) -> FloatArray:
    """Bootstrap these annotators' AUCs over items or their clusters, as (sample, annotator).

    The fit draws the truths that are unknown.
    """
    tallies = [_tally(fit.ratings, annotator) for annotator in who]
    rng = np.random.default_rng([fit.run.seed, 5])
    cluster = fit.ratings.cluster_codes
    n_clusters = cluster.max() + 1
    in_hand = []
    resampled = []
    for truth in drawn_truths(fit):
        in_hand.append(_auc(tallies, truth, np.ones(truth.shape)))
        for _ in range(SAMPLES_PER_TRUTH):
            picks = rng.integers(n_clusters, size=(len(truth), n_clusters))
            copies = np.array([np.bincount(picked, minlength=n_clusters) for picked in picks])  # (draw, cluster)
            resampled.append(_auc(tallies, truth, copies[:, cluster]))
    samples = np.concatenate(resampled)
    # The samples' mean differs from the AUC of the items in hand by chance alone.
    return samples + np.concatenate(in_hand).mean(axis=0) - np.nanmean(samples, axis=0)


def _tally(data: Ratings, annotator: int) -> sparse.csr_array:
    """Count one annotator's ratings as (item, level), over the unbinned levels that they used."""
    own = data.annotator_codes == annotator
    used, level = np.unique(data.level_codes[own], return_inverse=True)
    return sparse.csr_array((np.ones(len(level)), (data.item_codes[own], level)), shape=(len(data.items), len(used)))


def _auc(tallies: list[sparse.csr_array], truth: IntArray, copies: np.ndarray) -> FloatArray:
    """Return the Mann-Whitney AUC as (draw, annotator), with each item counted as often as `copies` says."""
    negative_copies = copies * (1 - truth)
    positive_copies = copies * truth
    scores = []
    for tally in tallies:
        negative = negative_copies @ tally  # (draw, level)
        positive = positive_copies @ tally
        n_pairs = negative.sum(axis=1) * positive.sum(axis=1)
        scores.append(trapezoid_auc(negative, positive) / np.where(n_pairs > 0, n_pairs, np.nan))
    return np.stack(scores, axis=1)
