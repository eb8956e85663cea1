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


def drawn_truths(fit: Record) -> Iterator[IntArray]:
    return rated.truths(fit.model, fit.draws, fit.design, fit.run.seed)


def has_ample_gold(fit: Record, who: IntArray) -> bool:
    """Whether most of each annotator's ratings are of gold items, with enough of both classes."""
    if not fit.layout.truth.has_roc:
        return False
    if fit.data is None:
        if fit.run.size["gold"] >= 2 * LEAST_PER_CLASS:
            fit.require_ratings_were_held("With gold, a contrast may resample the items, which")
        return False
    counts = np.zeros((len(fit.annotator_ids), 3))
    np.add.at(counts, (fit.data.annotator_codes, fit.design.item_gold[fit.data.item_codes]), 1)
    known, unknown = counts[who, :2], counts[who, UNKNOWN]
    return bool(known.min() >= LEAST_PER_CLASS and (known.sum(axis=1) > unknown).all())


def resampled_auc(fit: Record, who: IntArray) -> FloatArray:
    """(sample, annotator), for items or their clusters drawn with replacement. The fit draws unknown truths."""
    tallies = [_tally(fit.ratings, annotator) for annotator in who]
    rng, cluster = np.random.default_rng([fit.run.seed, 5]), fit.ratings.cluster_codes
    n = cluster.max() + 1
    whole, sampled = [], []
    for truth in drawn_truths(fit):
        whole.append(_auc(tallies, truth, np.ones(truth.shape)))
        for _ in range(SAMPLES_PER_TRUTH):
            copies = np.array([np.bincount(chosen, minlength=n) for chosen in rng.integers(n, size=(len(truth), n))])
            sampled.append(_auc(tallies, truth, copies[:, cluster]))
    samples = np.concatenate(sampled)
    # The samples' mean differs from the AUC of the items in hand by chance alone.
    return samples + np.concatenate(whole).mean(axis=0) - np.nanmean(samples, axis=0)


def _tally(data: Ratings, annotator: int) -> sparse.csr_array:
    """(item, level): one annotator's ratings, over the unbinned levels that they used."""
    own = data.annotator_codes == annotator
    used, level = np.unique(data.level_codes[own], return_inverse=True)
    return sparse.csr_array((np.ones(len(level)), (data.item_codes[own], level)), shape=(len(data.items), len(used)))


def _auc(tallies: list[sparse.csr_array], truth: IntArray, copies: np.ndarray) -> FloatArray:
    """(draw, annotator): the Mann-Whitney AUC, with each item counted as often as `copies` says."""
    by_class, scores = (copies * (1 - truth), copies * truth), []
    for tally in tallies:
        negative, positive = (weight @ tally for weight in by_class)
        pairs = negative.sum(axis=1) * positive.sum(axis=1)
        scores.append(trapezoid_auc(negative, positive) / np.where(pairs > 0, pairs, np.nan))
    return np.stack(scores, axis=1)
