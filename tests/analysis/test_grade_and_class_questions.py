"""Decisions, plans, comparisons and checks, when the truth is a grade or a class."""

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, quick_fit
from level_cases import ANIMALS, classes, counted, grades

import bayes_annot as ba

THREE = ANIMALS[:3]
NOISE = [0.3, 0.4, 0.5, 0.7, 1.2]
STUDIES = {
    "look_alike": classes([0.95, 0.85, 0.8, 0.75, 0.5], 300, 3, THREE, hard=0.2),
    "latent_grade": grades(NOISE, 300, 3),
}
each_model = pytest.mark.parametrize("model", STUDIES)


@pytest.fixture(scope="module")
def fits():
    return {model: quick_fit(table, model) for model, (table, _) in STUDIES.items()}


def serious(fit):
    return {finding.name for finding in fit.check() if finding.serious}


def test_a_decision_has_the_least_expected_cost_whatever_the_order_of_the_frame(fits):
    fit = fits["look_alike"]
    costs = pd.DataFrame([[0, 1, 1, 0.3], [3, 0, 1, 0.3], [1, 1, 0, 0.3]], THREE, [*THREE, "ask"])
    found, chances = fit.decide(costs=costs.iloc[::-1, ::-1]), fit.class_probabilities()
    assert found["label"].tolist() == (chances @ costs).idxmin(axis=1).tolist()
    assert set(found["label"]) == set(costs.columns)
    np.testing.assert_allclose(found["cost"], (chances @ costs).min(axis=1))
    stated = [chances.loc[item].get(label, np.nan) for item, label in found["label"].items()]
    np.testing.assert_allclose(found["probability"], stated)


def test_the_distance_between_grades_as_cost_gives_the_median(fits):
    fit, levels = fits["latent_grade"], np.arange(5)
    median = (fit.class_probabilities().cumsum(axis=1) >= 0.5).idxmax(axis=1)
    assert fit.decide(costs=abs(levels - levels[:, None]))["label"].tolist() == median.tolist()


def test_a_binary_matrix_is_the_two_costs():
    fit = quick_fit(binormal_study([1, 1, 1], 100).ratings, "latent_trait")
    pd.testing.assert_frame_equal(fit.decide(costs=[[0, 2], [7, 0]]), fit.decide(false_positive=2, false_negative=7))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "needs costs="),
        ({"costs": np.ones((3, 4))}, r'shape \(3, 4\).*"ant", "bee", "cat"'),
        ({"costs": pd.DataFrame(np.ones((3, 3)))}, "rows of costs are 0, 1, 2"),
        ({"costs": pd.DataFrame(1, THREE, ["a", "a"])}, "each decision once"),
        ({"costs": pd.DataFrame({"keep": [0, None, 1]}, THREE)}, 'nan for deciding "keep" when the truth is "bee"'),
        ({"costs": "costs.csv"}, "numbers only"),
        ({"costs": np.ones((3, 3)), "false_negative": 3}, "leave out"),
    ],
)
def test_bad_costs_get_an_error_that_helps(fits, options, words):
    with pytest.raises(ba.DataError, match=words):
        fits["look_alike"].decide(**options)


@each_model
def test_next_gold_picks_distinct_items_of_every_class_whose_probabilities_are_in_doubt(fits, model):
    picked, record = fits[model].next_gold(30), fits[model]._record
    chances = record.model.item_probabilities(record.draws, record.design)[:, record.design.row]
    information = pd.Series((chances.var(axis=0) / chances.mean(axis=0)).sum(axis=1), record.ratings.items)
    assert picked.index.is_unique
    assert picked["label"].nunique() >= 3
    assert information[picked.index].mean() > 1.05 * information.mean()


@each_model
def test_next_ratings_asks_good_annotators_about_doubtful_items(fits, model):
    plan, sure = fits[model].next_ratings(30), fits[model].consensus()["probability"]
    assert plan.merge(STUDIES[model][0]).empty
    assert plan["annotator"].mode()[0] in (0, 1)
    assert sure[plan["item"]].mean() < sure.mean()


def test_anonymous_votes_are_planned_by_item():
    fit = quick_fit(counted(STUDIES["look_alike"][0]), "look_alike", format="counts")
    plan, sure = fit.next_ratings(40), fit.consensus()["probability"]
    assert len(plan) == 40
    assert sure[plan["item"]].max() < sure.median()


@each_model
def test_the_best_annotator_wins_the_contrast_and_agrees_most(fits, model):
    assert fits[model].contrast(0, 4, scope="rated")["estimate"] > 0.1
    assert fits[model].agreement()["information"].idxmin() == 4


@each_model
def test_with_gold_the_interval_of_a_contrast_holds_the_counted_one(fits, model):
    """Ratings alone cannot show that these graders' truth has no noise of its own."""
    table, truth = STUDIES[model]
    actual = (table["rating"] == table["item"].map(truth)).groupby(table["annotator"]).mean()
    found = fits[model].calibrate(truth[:100]).contrast(0, 4, 0.99, scope="rated")
    assert found["low"] < actual[0] - actual[4] < found["high"]


@each_model
def test_the_shares_of_groups_are_those_of_their_truth(fits, model):
    truth = STUDIES[model][1]
    is_marked = truth > truth.median() if model == "latent_grade" else truth == truth.mode()[0]
    group = (is_marked | (truth.index % 2 == 0)).map({True: "mostly", False: "never"})
    actual = pd.crosstab(group, truth, normalize="index").stack()
    found = fits[model].prevalence_by(group, bias=0)
    np.testing.assert_allclose(found["estimate"][actual.index], actual, atol=0.2)


@pytest.mark.slow
def test_compare_prefers_the_model_that_suits_the_ratings():
    for table, best in (
        (grades([0.6] * 6, 300)[0], "latent_grade"),
        (classes([0.9] * 6, 400, 6, hard=0.4)[0], "look_alike"),
    ):
        assert ba.compare([quick_fit(table, model) for model in ("dawid_skene", best)], folds=3).index[0] == best


@pytest.mark.parametrize("question", [lambda fit: fit.roc(), lambda fit: fit.sensitivity(), ba.plots.thresholds])
def test_questions_about_positives_say_how_to_get_a_binary_fit(fits, question):
    with pytest.raises(ba.DataError, match="--truth binary"):
        question(fits["latent_grade"])


@pytest.mark.parametrize("n_seeds", [4, pytest.param(10, marks=pytest.mark.slow)])
@pytest.mark.parametrize("model", [ba.LatentGrade(), ba.LookAlike(), ba.DawidSkene()], ids=lambda model: model.name)
@pytest.mark.slow
def test_studies_drawn_from_the_model_seldom_raise_a_serious_finding(model, n_seeds):
    studies = (model.simulate(300, 6, 5, seed=seed) for seed in range(n_seeds))
    assert (
        sum(bool(serious(quick_fit(one.ratings, model, gold=one.truth[:60]))) for one in studies) <= 1 + n_seeds // 10
    )


@pytest.mark.slow
def test_an_overconfident_fit_of_classes_points_to_the_model_that_allows_for_it():
    table, _ = classes([0.9] * 6, 500, 6, hard=0.4)
    [found] = [finding for finding in quick_fit(table, "dawid_skene").check() if finding.name == "dependence"]
    assert 'truth="class"' in found.remedy
    assert not serious(quick_fit(table, "look_alike"))
    assert not serious(quick_fit(counted(table), "look_alike", format="counts"))


def with_a_copier(table):
    wide = table.pivot(index="item", columns="annotator", values="rating")
    wide[1] = wide[1].where(wide.index % 3 == 0, wide[0])
    return wide


@pytest.mark.parametrize(
    ("model", "study"), [("latent_grade", grades([0.8] * 10, 400, 10)), ("dawid_skene", classes([0.7] * 10, 400, 10))]
)
def test_annotators_who_share_mistakes_are_named(model, study):
    [found] = [one for one in quick_fit(with_a_copier(study[0]), model).check() if one.name == "groups"]
    assert '["0", "1"]' in found.message


def test_two_who_share_mistakes_are_not_taken_for_experts_on_classes_that_look_alike():
    found = quick_fit(with_a_copier(classes([0.7] * 10, 400, 10)[0]), "look_alike").annotators()["accuracy"]
    assert found[[0, 1]].max() < found.drop([0, 1]).mean() + 0.08


def test_graded_gold_that_runs_backwards_is_refused():
    table, truth = STUDIES["latent_grade"]
    with pytest.raises(ba.DataError, match=r"opposite to the ratings.*Reverse"):
        quick_fit(table, "latent_grade", gold=6 - truth[:40])


def test_an_expert_whom_the_crowd_outvotes_is_found_by_the_gold():
    table, truth = classes([0.9] * 6, 300, 6, THREE)
    misleads = (table["item"] % 4 == 0) & (table["annotator"] > 0)
    table.loc[misleads, "rating"] = table.loc[misleads, "rating"].map(dict(zip(THREE, np.roll(THREE, 1), strict=True)))
    found = quick_fit(table, "look_alike").calibrate(truth[:150]).check()
    assert 'far from what the ratings suggest: "0"' in " ".join(map(str, found))
