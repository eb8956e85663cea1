"""Agreement of annotators with themselves, between their first and second reads of an item."""

import numpy as np
import pandas as pd

from bayes_annot.analysis.agreement.distances import Distance
from bayes_annot.analysis.agreement.kappas import between_annotators, corrected_for_chance
from bayes_annot.analysis.agreement.sample import Reads, Sample, anchor_levels, bootstrapped
from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.column import pair_codes

FEWEST_REREADS = 10
"""Fewer do not show an annotator's own shares of the levels."""
MOST_STRATA = 50


def read_numbers(reads: Reads) -> IntArray:
    """(rating,): 0 for an annotator's first read of an item, 1 for their second, and 2 for any later one."""
    pair = pd.Index(_pair_codes(reads))
    numbers = pair.duplicated().astype(np.int8)
    repeats = np.flatnonzero(numbers)
    numbers[repeats] += pair[repeats].duplicated()
    return numbers


def reread_sample(first: Reads, second: Reads, n_levels: int, numbers: FloatArray | None) -> Sample:
    """The sample whose "items" are the pairs of a first and a second read.

    Its "annotators" 2s and 2s + 1 are the first and the second reads of stratum s. Pairs of the same real item, or of
    the same cluster, are weighted together.
    """
    first = first.take(pd.Index(_pair_codes(first)).get_indexer(_pair_codes(second)))
    stratum = _strata(second.annotator)
    pairs = Reads(
        item=np.tile(np.arange(len(stratum)), 2),
        annotator=np.append(2 * stratum, 2 * stratum + 1),
        level=np.append(first.level, second.level),
        cluster=np.append(first.cluster, second.cluster),
    )
    # The prior items fall to the first stratum, so they take its levels: another's may be in other units.
    anchors = anchor_levels(pairs.level[pairs.annotator < 2], numbers)
    return bootstrapped(pairs, n_levels, numbers, anchors)


def stratified_kappa(sample: Sample, distance: Distance) -> FloatArray:
    """Cohen's kappa of a `reread_sample`, by draw, with chance worked out within each stratum.

    It is a weighted mean of the strata's own kappas. One kappa of all the pairs would credit annotators with
    consistency for no more than being harsher or more lenient than each other.
    """
    counts = sample.annotator_counts
    by_chance = np.zeros(len(sample.weights))
    for first, second in zip(counts[::2], counts[1::2], strict=True):
        share = sample.weights @ first.sum(axis=1) / sample.n_items
        by_chance += share * between_annotators([first, second], sample.weights, distance)
    observed = sample.mean(sample.disagreement(distance))

    # In each stratum, chance pairs one read in n with its own twin, and a draw's uneven weights double that. Over many
    # strata this would pull the whole interval down, so the draws are freed of it for all strata beyond the first.
    twins = 2 * (len(counts) // 2 - 1) / sample.n_items
    by_chance[1:] = (by_chance[1:] - twins * observed[1:]) / (1 - twins)
    return corrected_for_chance(observed, by_chance, _varies_within_strata(sample))


def _varies_within_strata(sample: Sample) -> bool:
    levels = pd.Series(sample.level[: sample.n_ratings])
    stratum = sample.annotator[: sample.n_ratings] // 2
    return bool(levels.groupby(stratum).nunique().max() > 1)


def _strata(annotator: IntArray) -> IntArray:
    """(pair,): each annotator is a stratum, the busiest first. Those with few pairs share the last one."""
    n_pairs = np.bincount(annotator)
    rank = np.argsort(np.argsort(-n_pairs, kind="stable"))
    n_own = min(int(np.count_nonzero(n_pairs >= FEWEST_REREADS)), MOST_STRATA)
    return np.minimum(rank, n_own)[annotator]


def _pair_codes(reads: Reads) -> IntArray:
    """(rating,): one number for each item and annotator."""
    return pair_codes(reads.item, reads.annotator)
