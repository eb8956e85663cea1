"""Simulated studies with structure, written without the package's own simulators."""

import numpy as np
import pandas as pd
from scipy.special import expit

CUTS = [-1.2, -0.4, 0.4, 1.2]


def long(ratings, annotators=None):
    item, who = np.indices(ratings.shape).reshape(2, -1)
    names = who if annotators is None else np.array(annotators)[who]
    return pd.DataFrame({"item": item, "annotator": names, "rating": ratings.ravel()})


def regressed(seed, n_items=400, n_annotators=12, site=1.5, age=0.04, years=0.08, senior=0.5):
    """Binormal annotators, with a logistic truth, skill that grows with the years, and lenient seniors."""
    rng = np.random.default_rng(seed)
    items = pd.DataFrame({"site": rng.choice(["north", "south"], n_items), "age": rng.integers(30, 80, n_items)})
    people = pd.DataFrame({"years": rng.uniform(0, 20, n_annotators), "senior": np.arange(n_annotators) % 2 == 1})
    truth = rng.random(n_items) < expit(-1 + site * (items["site"] == "south") + age * (items["age"] - 55))
    skill = 0.8 + years * people["years"].to_numpy() + rng.normal(0, 0.4, n_annotators)
    leniency = senior * people["senior"].to_numpy() + rng.normal(0, 0.3, n_annotators)
    seen = np.outer(truth - 0.5, skill) + leniency + rng.normal(size=(n_items, n_annotators))
    return long(np.searchsorted([-0.6, 0.6], seen)), items, people, pd.Series(truth * 1)


def modalities(seed, n_items=150, n_readers=4, separations=(1.4, 1.9), cluster_size=1):
    """Each reader's errors correlate at a half across conditions. Items of a cluster are copies of one another."""
    rng, n = np.random.default_rng(seed), n_items // cluster_size
    truth = rng.random(n) < 0.4
    noise = np.sqrt(0.5) * (rng.normal(size=(n, n_readers, 1)) + rng.normal(size=(n, n_readers, 2)))
    rating = np.searchsorted(CUTS, (truth[:, None, None] - 0.5) * np.array(separations) + noise).repeat(cluster_size, 0)
    item, reader, condition = np.indices(rating.shape).reshape(3, -1)
    columns = {"item": item, "reader": reader, "scan": np.array(["old", "new"])[condition], "rating": rating.ravel()}
    return pd.DataFrame(columns | {"patient": item // cluster_size}), pd.Series(truth.repeat(cluster_size) * 1)


def judged_systems(seed, n_systems=6, each=80, favour=0.5, graded=False):
    """Three judges share a favour toward each system. Gives the ratings, each item's system and its truth."""
    rng = np.random.default_rng(seed)
    system = np.arange(n_systems).repeat(each)
    quality = np.linspace(-0.7, 0.7, n_systems)[system] + rng.normal(size=len(system))
    seen = quality + rng.normal(0, favour, n_systems)[system] + rng.normal(0, 0.5, len(system))
    ratings = np.searchsorted(CUTS, seen[:, None] + rng.normal(0, 0.6, (len(system), 3)))
    truth = np.searchsorted(CUTS, quality) if graded else 1 * (quality > 0)
    return long(ratings), pd.DataFrame({"system": [f"s{k}" for k in system]}), pd.Series(truth)


PEOPLE, JUDGES = ["p1", "p2", "p3"], [f"j{k}" for k in range(1, 7)]


def judges_and_people(seed, n_items=300):
    """Judges agree with each other more than people do, on something that is mostly not the people's trait."""
    rng = np.random.default_rng(seed)
    trait, quirk = rng.normal(size=(2, n_items, 1))
    people = trait + rng.normal(0, 0.8, (n_items, 3))
    judges = 0.5 * trait + 0.9 * quirk + rng.normal(0, 0.4, (n_items, 6))
    return long(np.searchsorted(CUTS, np.c_[people, judges]), PEOPLE + JUDGES), trait[:, 0]
