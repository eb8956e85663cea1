"""The intervals of the agreement statistics: their range, their response to clusters, and how often they hold."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from study_cases import long, modalities

import bayes_annot as ba

N_STUDIES = 400


def test_the_interval_of_percent_agreement_is_near_the_beta_posterior():
    """With the prior items, 70 agreements in 100 give Beta(71, 31). A quantile of the draws has an error of 0.003."""
    ratings = np.repeat([[0, 0], [1, 1], [0, 1], [1, 0]], [40, 30, 20, 10], axis=0)
    _, low, high = ba.inter_rater(ratings).loc["Percent agreement"]
    assert [low, high] == pytest.approx(stats.beta(71, 31).interval(0.95), abs=0.01)


@pytest.mark.parametrize("levels", [[0, 1], [1, 2, 3, 4, 5]])
def test_perfect_agreement_is_doubted_less_with_more_items(levels):
    few, many = (ba.inter_rater(np.resize(levels, n).repeat(2).reshape(n, 2)) for n in (10, 300))
    assert few[["estimate", "high"]].to_numpy() == pytest.approx(1)
    assert (few["low"] < 0.9).all()
    assert many["low"].between(0.9, 0.999).all()


@pytest.mark.parametrize("seed", range(40))
def test_intervals_of_tiny_studies_have_width_and_stay_in_range(seed):
    rng = np.random.default_rng(seed)
    n_levels, shape = rng.integers(2, 6), (rng.integers(3, 8), rng.integers(2, 5))
    truth = rng.integers(n_levels, size=(shape[0], 1))
    ratings = np.where(rng.random(shape) < rng.choice([0, 0.2, 1]), rng.integers(n_levels, size=shape), truth)
    table = ba.inter_rater(long(ratings).iloc[seed % 2 :], levels=range(n_levels)).dropna(how="all")
    assert np.isfinite(table).all(axis=None)
    assert table["estimate"].between(table["low"], table["high"]).all()
    assert (table["high"] - table["low"] > 0.01).all()
    assert (table["high"] <= 1).all()
    assert (table["low"] >= table["estimate"].clip(upper=-1)).all()
    assert table.loc["Percent agreement", "low"] >= 0


def test_copies_of_items_in_clusters_double_the_width():
    table = modalities(0, 800, cluster_size=4)[0]
    plain, clustered = (ba.inter_rater(table, condition="scan", cluster=name) for name in (None, "patient"))
    ratio = (clustered["high"] - clustered["low"]) / (plain["high"] - plain["low"])
    assert ratio.between(1.6, 2.4).all()


def test_copies_in_clusters_add_nothing_to_a_small_study_with_a_rare_class():
    ratings = np.repeat([[0, 0], [1, 1], [0, 1]], [36, 2, 2], axis=0)
    once = long(ratings[:, [0, 1, 1, 0]], ["a", "b", "a", "b"])
    copies = pd.concat([once.assign(item=8 * once["item"] + k, patient=once["item"]) for k in range(8)])
    rows = ["Percent agreement", "Cohen's kappa", "Gwet's AC1", "Cohen's kappa (intra-rater)"]
    clustered = ba.inter_rater(copies.reset_index(drop=True), cluster="patient")
    pd.testing.assert_frame_equal(clustered.loc[rows[:3]], ba.inter_rater(once).loc[rows[:3]])
    assert clustered.loc[rows[3], "low"] == pytest.approx(ba.inter_rater(once).loc[rows[3], "low"], abs=0.05)


def classes(rng, n_items, n_annotators, care, shares):
    """Each rating is the truth with the chance `care`, and otherwise a guess by the classes' shares."""
    shape = n_items, n_annotators
    truth, guess = rng.choice(len(shares), (n_items, 1), p=shares), rng.choice(len(shares), shape, p=shares)
    return long(np.where(rng.random(shape) < care, truth, guess)), {"levels": range(len(shares))}


def words(rng, n_items, **design):
    table, _ = classes(rng, n_items, **design)
    return table.assign(rating=np.array(["cat", "dog", "hen"])[table["rating"]]), {}


def normal(rng, n_items, n_annotators, icc, shares=None, cluster_size=1, empty=0.0):
    """Normal ratings, cut into levels of these shares. Half of each variance is common to a cluster."""

    def effects(width):
        shared = rng.normal(size=(n_items // cluster_size, width)).repeat(cluster_size, axis=0)
        return np.sqrt(0.5) * (shared + rng.normal(size=(n_items, width)))

    seen = np.sqrt(icc) * effects(1) + np.sqrt(1 - icc) * effects(n_annotators)
    ratings = seen.round(2) if shares is None else np.digitize(seen, stats.norm.ppf(np.cumsum(shares)[:-1]))
    table = long(ratings)[rng.random(ratings.size) >= empty]
    options = {"bins": None} if shares is None else {"levels": range(len(shares))}
    if cluster_size > 1:
        return table.assign(patient=table["item"] // cluster_size), options | {"cluster": "patient"}
    return table, options


def rereads(rng, n_items, n_annotators):
    """Each item is read twice by one annotator. The annotators' rates run from 10% to 50%."""
    who = np.arange(n_items) % n_annotators
    rate = np.linspace(0.1, 0.5, n_annotators)[who, None]
    opinion, guess = rng.random((n_items, 1)) < rate, rng.random((n_items, 2)) < rate
    table = long(1 * np.where(rng.random((n_items, 2)) < 0.8, opinion, guess))
    return table.assign(annotator=who.repeat(2)), {"levels": [0, 1]}


DESIGNS = {
    "50 items, 2 annotators, a class of 5%": (50, partial(classes, n_annotators=2, care=0.8, shares=[0.95, 0.05])),
    "20 items, 2 annotators, a class of 10%": (20, partial(classes, n_annotators=2, care=0.9, shares=[0.9, 0.1])),
    "30 items, 5 annotators, a class of 5%": (30, partial(classes, n_annotators=5, care=0.8, shares=[0.95, 0.05])),
    "15 items, 2 annotators, kappa 0.94": (15, partial(classes, n_annotators=2, care=0.97, shares=[0.5, 0.5])),
    "200 items, 2 annotators, even classes": (200, partial(classes, n_annotators=2, care=0.7, shares=[0.5, 0.5])),
    "30 items, 3 annotators, 3 classes": (30, partial(words, n_annotators=3, care=0.8, shares=[0.8, 0.15, 0.05])),
    "30 items, 3 annotators, rare grades": (30, partial(normal, n_annotators=3, icc=0.8, shares=[0.85, 0.1, 0.05])),
    "40 items, 2 annotators, far slips": (40, partial(classes, n_annotators=2, care=0.9, shares=[0.8, *[0.05] * 4])),
    "30 items, 4 annotators, 10% empty": (30, partial(normal, n_annotators=4, icc=0.7, shares=[0.2] * 5, empty=0.1)),
    "30 items, 3 annotators, measured, 10% empty": (30, partial(normal, n_annotators=3, icc=0.9, empty=0.1)),
    "15 clusters of 4, a class of 10%": (
        60,
        partial(normal, n_annotators=3, icc=0.8, shares=[0.9, 0.1], cluster_size=4),
    ),
    "8 clusters of 20": (160, partial(normal, n_annotators=3, icc=0.7, shares=[0.3, 0.4, 0.3], cluster_size=20)),
    "3 annotators reread 15 items each": (45, partial(rereads, n_annotators=3)),
    "40 annotators reread 10 items each": (400, partial(rereads, n_annotators=40)),
}


@pytest.mark.parametrize(
    "design",
    [
        pytest.param(name, marks=pytest.mark.exhaustive if n > 200 else pytest.mark.slow)
        for name, (n, _) in DESIGNS.items()
    ],
)
def test_intervals_hold_the_agreement_of_the_population(design):
    """No statistic's 95% interval holds clearly less often than nine times in ten, nor is it wide to no purpose.

    The population's value is the estimate from 200,000 items. Run with `-s` to see the manual's figures.
    """
    n_items, simulate = DESIGNS[design]
    rng = np.random.default_rng(0)

    def study(n):
        table, options = simulate(rng, n)
        return ba.inter_rater(table, **options)

    population = study(200_000)["estimate"]
    found = pd.concat([study(n_items) for _ in range(N_STUDIES)]).dropna()
    truth = population[found.index].to_numpy()
    coverage = ((found["low"] <= truth) & (truth <= found["high"])).groupby("statistic").mean()
    print(f"\n| {design} | {coverage.min():.0%} | {coverage.median():.0%} | {coverage.max():.0%} |")
    assert coverage.min() > 0.9 - 2 * np.sqrt(0.9 * 0.1 / N_STUDIES)

    width = (found["high"] - found["low"]).groupby("statistic").mean()
    normal_width = 2 * 1.96 * found["estimate"].groupby("statistic").std()
    assert (width / normal_width).median() < 2
