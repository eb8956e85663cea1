"""Simulated labelling operations: several questions about each item, and annotators who change."""

import numpy as np
import pandas as pd
from cases import quick_fit

QUESTIONS = ["facts", "safety", "style"]


def quick(source, model="auto", **options):
    return quick_fit(source, model, seed=1, **options)


def rubric(kind, n_items=150, n_annotators=8, seed=0):
    """Return ratings of three questions, whose truths rise from the first to the last, and those truths."""
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([range(n_items), QUESTIONS], names=["item", "question"])
    trait = rng.normal(np.tile([-0.9, 0, 0.7], n_items))
    who = rng.random((n_items, n_annotators)).argsort(axis=1)[:, :3].repeat(3, axis=0).ravel()
    seen = rng.normal(trait.repeat(3) + rng.normal(0, 0.1, n_annotators)[who], 0.4)
    truth, rating = (_coded(kind, values) for values in (trait, seen))
    table = index.repeat(3).to_frame(index=False).assign(annotator=[f"w{j}" for j in who], rating=rating)
    return table, pd.Series(truth, index, name="truth")


def _coded(kind, values):
    if kind == "class":
        return np.array(["fox", "cat", "dog"])[np.digitize(values, [-0.5, 0.5])]
    return (values > 0).astype(int) if kind == "binary" else 1 + np.digitize(values, [-1, 0, 1])


def shift(truth, accuracy, seed=0):
    """Return three ratings of each item, in order of time. `accuracy` is by item and annotator."""
    rng, n_classes = np.random.default_rng(seed), truth.max() + 1
    item, who = np.arange(len(truth)).repeat(3), rng.random(accuracy.shape).argsort(axis=1)[:, :3].ravel()
    error = np.where(rng.random(len(who)) < accuracy[item, who], 0, rng.integers(1, n_classes, len(who)))
    rating = (truth[item] + error) % n_classes
    return pd.DataFrame({"item": item, "annotator": [f"w{j}" for j in who], "rating": rating, "time": item})


def with_a_cheat(table):
    """Date the ratings of a rubric, an item an hour, and let w0 give the highest rating from the middle on."""
    is_cheating = (table["annotator"] == "w0") & (table["item"] > table["item"].median())
    time = pd.Timestamp("2026-03-13") + pd.to_timedelta(table["item"], "h")
    return table.assign(rating=table["rating"].mask(is_cheating, table["rating"].max()), time=time)
