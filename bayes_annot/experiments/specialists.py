"""The paper's simulated labellers, each of whom knows one cluster of the items."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from bayes_annot.arrays import IntArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import listed
from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError
from bayes_annot.inference.options import require_count
from bayes_annot.models.simulation import Simulation
from bayes_annot.reading.features import read_features
from bayes_annot.reading.read import read


def simulate_specialists(
    features: Any, truth: Any, n_annotators: int = 5, *, flip: float = 0.35, seed: int | None = None
) -> Simulation[Ratings]:
    """Cluster the standardised features by k-means. Annotator t is exact on cluster t, and errs on `flip` of the rest.

    `truth` is a Series by item, or a list in the order of the features' rows. With several classes a wrong label is
    any of the others. The result's `ratings` carry the features, and `parameters["cluster"]` has each item's cluster.
    """
    require_count("n_annotators", n_annotators, 1)
    if not isinstance(flip, Real) or not 0 <= float(flip) <= 1:
        raise DataError(f"flip={flip!r} cannot be used: give the share of labels to get wrong, from 0 to 1.")
    items, described = read_features(features)
    if n_annotators > len(items):
        raise DataError(f"{len(items)} items cannot make a cluster for each of {n_annotators} annotators. Use fewer.")
    codes, classes = _coded(truth, items)
    rng = np.random.default_rng(seed)
    cluster = KMeans(n_annotators, n_init=10, random_state=rng.integers(2**31)).fit_predict(scale(described.values))
    labels = np.tile(codes[:, None], n_annotators)
    for annotator in range(n_annotators):
        unknown = np.flatnonzero(cluster != annotator)
        wrong = rng.choice(unknown, round(flip * len(unknown)), replace=False)
        labels[wrong, annotator] = (codes[wrong] + rng.integers(1, len(classes), len(wrong))) % len(classes)
    ratings = read(classes.to_numpy()[labels], levels=list(classes), bins=None)
    scale_of_classes = replace(ratings.scale, ordered=len(classes) == 2)
    ratings = replace(
        ratings, items=items, scale=scale_of_classes, features=described, source="the simulation", notes=()
    )
    return Simulation(ratings, pd.Series(classes[codes], index=items, name="truth"), {"cluster": cluster})


def _coded(truth: Any, items: pd.Index) -> tuple[IntArray, pd.Index]:
    """Each item's position among the classes, and the classes in rising order."""
    if isinstance(truth, pd.Series):
        rows = match_ids(truth.index, items) if truth.index.is_unique else np.full(len(items), -1)
        if (rows < 0).any():
            raise DataError(f"the truth must have one value for each item, such as {listed(items[rows < 0], 5)}.")
        truth = truth.iloc[rows]
    if np.shape(truth) != (len(items),):
        raise DataError(f"the truth must have one value for each of {len(items):,} items, not shape {np.shape(truth)}.")
    codes, classes = pd.factorize(pd.Series(list(truth)), sort=True)
    if (codes < 0).any():
        raise DataError(f"the truth is missing for the item {listed(items[codes < 0], 5)}. Fill it in, or drop them.")
    if len(classes) < 2:
        raise DataError(f"the truth has only the class {listed(classes)}, and a simulation needs two.")
    return codes, classes
