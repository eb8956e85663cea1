import runpy
import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, every_generative_model, quick_fit, study_for
from scipy.stats import entropy, norm

import bayes_annot as ba
from bayes_annot.analysis.planning import shortlist

STUDY = binormal_study([2.5, 2.0, 1.6, 1.2, 0.9, 0.6, 0.0], 150, thresholds=np.array([-0.6, 0.6]), ratings_per_item=3)
TABLE = STUDY.ratings.to_frame()
PAIR = ["item", "annotator"]


@pytest.fixture(scope="module")
def fit():
    return quick_fit(ba.read(TABLE, gold=STUDY.truth[:20]), "empirical_roc")


def told(fit, item, annotators):
    """The information in bits from these annotators together, by listing every way in which they could answer."""
    p = fit.consensus()["probability"][item]
    confusion = fit.datatree["posterior"]["confusion"].to_numpy()[0, 0]
    joint = np.array([[1 - p, p] * np.prod(rows, axis=0) for rows in product(*(confusion[j].T for j in annotators))])
    return entropy([1 - p, p], base=2) - joint.sum(axis=1) @ entropy(joint, base=2, axis=1)


def test_an_items_gains_add_up_to_what_its_planned_ratings_tell_together(fit):
    plan = fit.next_ratings(300)
    assert plan["item"].value_counts().max() == 4
    for item, own in list(plan.groupby("item"))[:25]:
        assert own["gain"].sum() == pytest.approx(told(fit, item, own["annotator"]), abs=1e-9)


def test_the_first_pair_is_the_best_of_all(fit):
    every = pd.MultiIndex.from_product([range(20, 150), range(7)]).difference(pd.MultiIndex.from_frame(TABLE[PAIR]))
    p = fit.consensus()["probability"]
    doubtful = [(item, j) for item, j in every if 0.2 < p[item] < 0.8]
    assert fit.next_ratings(1)["gain"][0] == pytest.approx(max(told(fit, item, [j]) for item, j in doubtful))


def test_sampled_futures_stay_close_to_the_full_list():
    data = binormal_study([1.0] * 9, 200, thresholds=np.array([-0.6, 0.6]), ratings_per_item=3).ratings
    fit = quick_fit(data, "empirical_roc")
    plan = fit.next_ratings(120, candidates=pd.DataFrame(product(range(20), range(9)), columns=PAIR))
    errors = [own["gain"].sum() - told(fit, item, own["annotator"]) for item, own in plan.groupby("item")]
    assert np.abs(errors).max() < 0.03


def test_a_smaller_budget_is_the_top_of_a_larger_one(fit):
    pd.testing.assert_frame_equal(fit.next_ratings(40), fit.next_ratings(120).head(40))


@every_generative_model
def test_a_plan_has_only_new_pairs_and_goes_to_doubtful_items(model):
    data = study_for(model, n_gold=10)
    fit = quick_fit(data, model)
    plan, doubt = fit.next_ratings(15), fit.class_probabilities().apply(entropy, axis=1)
    assert plan.columns.tolist() == [*PAIR, "gain"]
    assert len(plan.drop_duplicates(PAIR)) == 15
    assert plan.merge(data.to_frame()).empty
    assert plan["item"].min() >= 10
    assert plan["gain"].between(0, 1.6, inclusive="neither").all()
    assert doubt[plan["item"]].mean() > doubt.mean()


def test_under_a_latent_trait_gains_are_about_the_class_and_not_the_trait():
    fit = quick_fit(TABLE, ba.LatentTrait(prevalence_sd=1e-6, sharpness=(2.0, 1e-6), shape="normal", insight=0))
    found = {name: value.to_numpy()[0, 0] for name, value in fit.datatree["posterior"].items()}
    trait = np.linspace(-6, 6, 601)
    edges = np.pad(found["thresholds"], ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    table = np.diff(norm.cdf(edges[..., None] - found["discrimination"][:, None, None] * trait), axis=1)
    link = norm.cdf(np.outer(found["slope"] * (trait - found["cut"]), [-1, 1]))
    for item, own in list(fit.next_ratings(200).groupby("item"))[:20]:
        given = TABLE[TABLE["item"] == item]
        belief = norm.pdf(trait) * table[given["annotator"], given["rating"] - 1].prod(axis=0)
        joint = np.array([belief * np.prod(rows, axis=0) for rows in product(*table[own["annotator"]])]) @ link
        expected = entropy(joint.sum(axis=0), base=2) - joint.sum(axis=1) @ entropy(joint, base=2, axis=1) / joint.sum()
        assert own["gain"].sum() == pytest.approx(expected, abs=1e-4)


def test_a_binned_scale_plans_as_its_bins_would():
    fine = binormal_study([2.0, 1.5, 1.0, 0.5], thresholds=np.linspace(-2, 2, 19), ratings_per_item=3).ratings
    data = ba.read(fine.to_frame())
    coarse = data.to_frame().assign(rating=data.scale.responses(data))
    gains = [quick_fit(source, "binormal").next_ratings(30)["gain"] for source in (data, coarse)]
    np.testing.assert_allclose(*gains, rtol=0.01)


def test_only_available_annotators_and_listed_pairs_are_planned(fit, tmp_path):
    assert set(fit.next_ratings(60, annotators=[2, "3"])["annotator"]) == {2, 3}
    offered = pd.DataFrame(product(range(10, 40), [0, 3, 3, 6]), columns=PAIR)
    offered.to_csv(tmp_path / "offered.csv", index=False)
    expected = {pair for pair in product(range(20, 40), [0, 3]) if pair not in set(map(tuple, TABLE[PAIR].values))}
    for candidates in (offered, tmp_path / "offered.csv"):
        with pytest.warns(ba.AnnotationWarning, match=f"room for {len(expected)} ratings"):
            plan = fit.next_ratings(100, annotators=[0, 3], candidates=candidates)
        assert sorted(map(tuple, plan[PAIR].values)) == sorted(expected)


def test_a_cap_shares_out_the_work_and_gains_still_add_up(fit):
    assert fit.next_ratings(40)["annotator"].value_counts().max() > 8
    plan = fit.next_ratings(40, per_annotator=8)
    assert len(plan.drop_duplicates(PAIR)) == 40
    assert plan.merge(TABLE).empty
    assert plan["item"].min() >= 20
    assert plan["annotator"].value_counts()[[0, 1, 2]].tolist() == [8, 8, 8]
    for item, own in plan.groupby("item"):
        assert own["gain"].sum() == pytest.approx(told(fit, item, own["annotator"]), abs=1e-9)


def test_a_cap_that_does_not_bind_costs_next_to_nothing(fit):
    assert fit.next_ratings(60, per_annotator=60)["gain"].sum() > 0.98 * fit.next_ratings(60)["gain"].sum()


def test_caps_that_cannot_fill_the_budget_are_announced(fit):
    offered = pd.DataFrame(product(range(150), [0, 3, 5]), columns=PAIR)
    with pytest.warns(ba.AnnotationWarning, match="room for 6 ratings: nobody may give more than 3"):
        plan = fit.next_ratings(20, annotators=[0, 1, 3], candidates=offered, per_annotator=3)
    assert plan["annotator"].value_counts().to_dict() == {0: 3, 3: 3}


def test_under_a_cap_the_shortlist_fills_the_budget_and_loses_little(monkeypatch):
    fit = quick_fit(binormal_study(np.linspace(0, 2.5, 40), 600, ratings_per_item=3).ratings, "binormal")
    full = fit.next_ratings(50, per_annotator=3)
    monkeypatch.setattr(shortlist, "LEAST_PAIRS", 0)
    short = fit.next_ratings(50, per_annotator=3)
    assert (len(short), short["annotator"].value_counts().max()) == (50, 3)
    assert short["gain"].sum() > 0.9 * full["gain"].sum()


@pytest.mark.parametrize("cap", [None, 2])
def test_nothing_to_plan_is_an_empty_table(fit, cap):
    for budget, candidates in ((0, None), (5, TABLE), (5, TABLE[:0])):
        assert fit.next_ratings(budget, candidates=candidates, per_annotator=cap).shape == (0, 3)


def test_the_shortlist_loses_little_of_the_full_plans_gain(monkeypatch):
    fit = quick_fit(binormal_study(np.linspace(0, 2.5, 20), 600, ratings_per_item=3).ratings, "binormal")
    full = fit.next_ratings(50)
    monkeypatch.setattr(shortlist, "LEAST_PAIRS", 0)
    assert 0.97 < fit.next_ratings(50)["gain"].sum() / full["gain"].sum() <= 1 + 1e-9


@pytest.mark.slow
def test_memory_does_not_grow_with_items_times_annotators():
    data = binormal_study(np.linspace(0.5, 2.5, 5000), 200_000, thresholds=np.array([0.0]), ratings_per_item=3).ratings
    fit = quick_fit(data, "empirical_roc", max_iter=20)
    tracemalloc.start()
    plan, peak = fit.next_ratings(1000), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(plan) == 1000
    assert peak < 5000 * 200_000 / 4  # a quarter of a byte for each pair


@pytest.mark.parametrize(
    ("budget", "options", "message"),
    [
        (-1, {}, "budget="),
        (2.5, {}, "budget="),
        (5, {"per_annotator": 0}, "per_annotator="),
        (5, {"annotators": []}, "empty"),
        (5, {"annotators": ["nobody"]}, 'no annotator "nobody"'),
        (5, {"candidates": TABLE[["item"]]}, '"item" and "annotator"'),
        (5, {"candidates": {"item": ["new"], "annotator": [0]}}, 'no item "new"'),
        (5, {"candidates": {"item": [30, None], "annotator": [0, 1]}}, "row 1: this pair has no item"),
    ],
)
def test_a_plan_that_cannot_be_made_is_refused(fit, budget, options, message):
    with pytest.raises(ba.DataError, match=message):
        fit.next_ratings(budget, **options)


def test_a_two_class_model_warns_of_planning_from_two_ratings_an_item():
    fit = quick_fit(TABLE.groupby("item").head(2), "binormal")
    with pytest.warns(ba.AnnotationWarning, match='Plan with a fit of the model "latent_trait"'):
        fit.next_ratings(5)


def test_a_baseline_cannot_plan():
    with pytest.raises(ba.DataError, match="baseline"):
        quick_fit(TABLE, "majority_vote").next_ratings(5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["web", "rte"])
def test_replayed_ratings_match_random_relabelling_with_a_quarter_fewer_on_a_normal_trait(shared, name):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "relabelling.py"))
    accuracy = benchmark["curves"](shared / "data" / name, ba.LatentTrait(shape="normal"), extra=1, repeats=3)
    assert benchmark["saving"](accuracy, 1) >= 0.25


@pytest.mark.slow
@pytest.mark.parametrize("name", ["web", "rte"])
def test_replayed_ratings_of_the_default_model_end_more_accurate_than_random_ones(shared, name):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "relabelling.py"))
    accuracy = benchmark["curves"](shared / "data" / name, ba.LatentTrait(), extra=1, repeats=3)
    assert accuracy["planned"][1] > max(accuracy["random"][1], accuracy["planned"][0])
