"""Simulated ratings."""

from itertools import permutations

import numpy as np
import pandas as pd

import bayes_annot as ba

PREVALENCE = 0.4
BRIEF = {"draws": 10, "tune": 10, "chains": 1}
"""Enough of NUTS to warm the caches."""


def crowd_parameters(n_annotators):
    rng = np.random.default_rng(1)
    thresholds = np.array([-1.2, -0.4, 0.4, 1.2]) + rng.normal(0, 0.3, (n_annotators, 1))
    separation, asymmetry = rng.normal(1.5, 0.5, n_annotators), rng.normal(0, 0.1, n_annotators)
    return {"prevalence": PREVALENCE, "separation": separation, "asymmetry": asymmetry, "thresholds": thresholds}


def binormal_crowd(n_ratings, n_annotators):
    """Five levels, and five ratings an item unless there are fewer annotators."""
    each, given = min(5, n_annotators), crowd_parameters(n_annotators)
    return ba.Binormal().simulate(
        int(n_ratings) // each, n_annotators, 5, ratings_per_item=each, parameters=given, seed=0
    )


def workers(n_items, n_annotators, n_classes=None):
    """A table of five ratings an item: a trait seen on five levels, or named classes that are right 80% of the time."""
    rng, n = np.random.default_rng(0), 5 * int(n_items)
    item, annotator = np.arange(n) // 5, rng.integers(n_annotators, size=n)
    if n_classes is None:
        seen = rng.uniform(0.5, 2, n_annotators)[annotator] * rng.normal(size=n // 5).repeat(5) + rng.normal(size=n)
        rating = np.digitize(seen, np.arange(-1.5, 2))
    else:
        truth, guess = rng.integers(n_classes, size=n // 5).repeat(5), rng.integers(n_classes, size=n)
        names = np.array(["".join(letters) for letters in permutations("bcdfgh", 3)])
        rating = names[np.where(rng.random(n) < 0.8, truth, guess)]
    return pd.DataFrame({"item": item, "annotator": annotator, "rating": rating})


def fit(data, model, method, **options):
    return ba.fit(data, model, method=method, seed=1, progress=False, **options)
