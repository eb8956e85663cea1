"""The study's independent units: its clusters or, without any, its items, each with all its reads."""

import numpy as np

from bayes_annot.arrays import IntArray
from bayes_annot.results.record import Record

MOST_FOLDS = 2000
FEWEST_FOLDS = 100
MOST_NUMBERS = 2_000_000
"""A crowd gets fewer folds, so that a number for each fold and annotator comes to no more than this."""


def folds(fit: Record) -> IntArray:
    """Return each item's fold. Each case is a fold of its own, unless there are so many that they must share."""
    n_folds = np.clip(MOST_NUMBERS // len(fit.annotator_ids), FEWEST_FOLDS, MOST_FOLDS)
    case = fit.ratings.cluster_codes
    if case.max() < n_folds:
        return case
    return np.random.default_rng(0).permutation(case.max() + 1)[case] % n_folds


def is_clustered(fit: Record) -> bool:
    """Say whether the ratings were read with clusters, or with questions, whose item is their cluster."""
    return "cluster" in fit.run.read_options or bool(fit.layout.questions)


def has_repeats(fit: Record) -> bool:
    """Say whether anyone rated an item twice. Anonymous votes are of different people."""
    return fit.data is not None and not fit.data.is_anonymous and fit.design.n_repeats is not None
