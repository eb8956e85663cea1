"""The default fit on public ratings whose truth is known."""

import methods
import pandas as pd
import pytest
from cases import quick_fit
from sklearn.metrics import log_loss, roc_auc_score


@pytest.mark.parametrize("name", ["vandyke", "kundel", "anger", "bluebird", "rte"])
def test_auto_ranks_as_well_as_the_mean_and_is_better_calibrated_than_em_roc(shared, name):
    folder = shared / "data" / name
    truth = pd.read_csv(folder / "truth.csv", dtype={"item": str}).set_index("item")["truth"]
    auto, mean, paper = (
        quick_fit(folder / "ratings.csv", *how).consensus()["probability"].loc[truth.index].clip(1e-6, 1 - 1e-6)
        for how in (("auto", "map"), ("mean_rating", "ml"), ("empirical_roc", "ml"))
    )
    assert roc_auc_score(truth, auto) > roc_auc_score(truth, mean) - 0.015
    assert log_loss(truth, auto) < log_loss(truth, paper) / 2


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("vandyke", marks=pytest.mark.slow),
        *(pytest.param(name, marks=pytest.mark.exhaustive) for name in ("rte", "web")),
    ],
)
def test_nuts_converges_and_the_quicker_methods_match_it(shared, name):
    found = methods.compared(shared / "data" / name)
    assert found["r_hat"] <= 1.01
    assert found["ess"] >= 400
    # On vandyke about one seed in twenty has a divergent step, and which seed it is depends on the processor.
    assert found["divergences"] <= 2
    # On vandyke the gap is 0.005, with a standard deviation of 0.002 over seeds.
    assert found["log loss, nuts"] < found["log loss, map"] + 0.015
    assert found["AUC width, laplace / nuts"] == pytest.approx(1, abs=0.2)


def truth_of(folder):
    name = "grades.csv" if (folder / "grades.csv").exists() else "truth.csv"
    return pd.read_csv(folder / name, dtype={"item": str}).set_index("item")["truth"]


@pytest.mark.parametrize(
    ("name", "kind"), [("dog", "class"), ("labelme", "class"), ("weather_amt", "class"), ("nyt_relevance", "grade")]
)
def test_grades_and_classes_are_as_accurate_as_dawid_skene_and_far_better_calibrated(shared, name, kind):
    folder = shared / "data" / name
    truth, data = truth_of(folder), pd.read_csv(folder / "ratings.csv", dtype={"item": str})
    truth = truth[truth.index.isin(data["item"])]
    auto, plain = (
        fit.class_probabilities().loc[truth.index]
        for fit in (quick_fit(data, "auto", truth=kind), quick_fit(data, "dawid_skene"))
    )
    gain = 1 * (auto.idxmax(axis=1) == truth) - (plain.idxmax(axis=1) == truth)  # by item
    assert gain.mean() > -max(0.03, 2 * gain.sem())  # 120 items cannot show a difference of 0.03
    assert log_loss(truth, auto, labels=auto.columns) < 0.7 * log_loss(truth, plain, labels=plain.columns)


def test_graders_who_hit_the_grade_are_believed(shared):
    truth = truth_of(folder := shared / "data" / "web")
    found = quick_fit(folder / "ratings.csv", "auto", truth="grade").consensus()["label"]
    assert (found[truth.index] == truth).mean() >= 0.85


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        pytest.param("nyt_relevance", "grade", marks=pytest.mark.slow),
        pytest.param("dog", "class", marks=pytest.mark.exhaustive),
    ],
)
def test_nuts_converges_on_grades_and_classes_and_laplace_agrees(shared, name, kind):
    data = pd.read_csv(shared / "data" / name / "ratings.csv")
    nuts, laplace = (quick_fit(data, "auto", method, truth=kind) for method in ("nuts", "laplace"))
    assert nuts.converged
    assert (nuts.class_probabilities() - laplace.class_probabilities()).abs().mean(axis=None) < 0.06
    ours, theirs = (fit.annotators() for fit in (nuts, laplace))
    assert (ours["accuracy"] - theirs["accuracy"]).abs().mean() < 0.06
    assert theirs.eval("high - low").mean() == pytest.approx(ours.eval("high - low").mean(), rel=0.25)
