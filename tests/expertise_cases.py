"""Small studies with features, and the model's equations written out one rating at a time."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm

import bayes_annot as ba

KINDS = {"bernoulli": ("bernoulli", 2), "classes": ("bernoulli", 3), "gaussian": ("gaussian", 2), "ordinal": (None, 4)}
every_kind = pytest.mark.parametrize("kind", KINDS)
NAMES = ["age", "dose"]


def study(kind="bernoulli", n_items=150, seed=0):
    """The model, a long table with gaps and repeats, features in awkward units, and the truth."""
    noise, n_levels = KINDS[kind]
    parameters = {
        "classifier_intercept": 0,
        "classifier_weights": [[2, 0], [-1, 2], [-1, -2]] if kind == "classes" else [1.5, -1],
        "expertise_intercept": 1.5,
        "expertise_weights": [[1, 0], [-1, 0], [0, 1], [0, -1], [0, 0]],
    }
    source = ba.Expertise("bernoulli" if noise else None)
    made = source.simulate(n_items, 5, n_levels, ratings_per_item=4, parameters=parameters, seed=seed)
    table = made.ratings.to_frame()
    table = pd.concat([table, table.iloc[::40]], ignore_index=True)
    features = pd.DataFrame(made.ratings.features.values * [12, 0.01] + [50, 3], columns=NAMES)
    return ba.Expertise(noise), table, features, made.truth


def estimate(fit):
    return {name: value.to_numpy()[0, 0] for name, value in fit.datatree["posterior"].data_vars.items()}


def class_prior(found, x):
    scores = found["classifier_weights"] @ x + found["classifier_intercept"]
    return softmax(scores if len(scores) > 1 else [0, scores[0]])


def rating_likelihood(kind, found, x, annotator, level):
    """By class, for a level counted from zero."""
    u = found["expertise_weights"][annotator] @ x + found["expertise_intercept"][annotator]
    if kind == "gaussian":
        return norm.pdf(level, [0, 1], expit(u) + 0.3)
    if kind == "ordinal":
        cuts = [-np.inf, *found["thresholds"][annotator], np.inf]
        return norm.cdf(cuts[level + 1], [-u / 2, u / 2]) - norm.cdf(cuts[level], [-u / 2, u / 2])
    n = KINDS[kind][1]
    return np.where(np.arange(n) == level, expit(u), expit(-u) / (n - 1))


def joint(kind, found, x, ratings):
    """P(class, ratings | x) by class, for the rows of a long table."""
    first = 0 if KINDS[kind][1] == 2 else 1
    terms = [rating_likelihood(kind, found, x, row.annotator, row.rating - first) for row in ratings.itertuples()]
    return np.prod([class_prior(found, x), *terms], axis=0)


def uci(shared, name):
    folder = shared / "data" / f"uci_{name}"
    return pd.read_csv(folder / "features.csv", index_col=0), pd.read_csv(folder / "truth.csv", index_col=0)["truth"]
