"""Crowds whose truth is a class or a grade, made without the package's models."""

import numpy as np
import pandas as pd

ANIMALS = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"]


def _pairs(rng, n_items, n_annotators, each):
    who = rng.random((n_items, n_annotators)).argsort(axis=1)[:, :each]
    return np.arange(n_items).repeat(who.shape[1]), who.ravel()


def classes(accuracy, n_items=300, each=4, names=ANIMALS, hard=0.0, seed=0):
    """A long table and the truth. On a share `hard` of the items, half the annotators see the next class."""
    rng, n = np.random.default_rng(seed), len(names)
    truth, is_hard = rng.integers(n, size=n_items), rng.random(n_items) < hard
    item, who = _pairs(rng, n_items, len(accuracy), each)
    seen = truth[item] + (is_hard[item] & (rng.random(len(item)) < 0.5))
    given = seen + (rng.random(len(item)) > np.asarray(accuracy)[who]) * rng.integers(1, n, len(item))
    names = np.array(names)
    return pd.DataFrame({"item": item, "annotator": who, "rating": names[given % n]}), pd.Series(names[truth])


def grades(noise, n_items=300, each=4, levels=(1, 2, 3, 4, 5), leniency=0.0, seed=0):
    """A long table and the truth. Annotators see an item's quality through noise, in steps of the scale."""
    rng, levels = np.random.default_rng(seed), np.array(levels)
    quality = rng.normal((len(levels) - 1) / 2, len(levels) / 4.5, n_items)
    item, who = _pairs(rng, n_items, len(noise), each)
    seen = rng.normal(quality[item] + np.broadcast_to(leniency, len(noise))[who], np.asarray(noise)[who])
    rating, truth = (levels[np.clip(x.round(), 0, len(levels) - 1).astype(int)] for x in (seen, quality))
    return pd.DataFrame({"item": item, "annotator": who, "rating": rating}), pd.Series(truth)


def counted(table):
    """Votes by class, with no annotators."""
    return pd.crosstab(table["item"], table["rating"]).rename_axis(columns=None)
