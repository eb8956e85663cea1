"""The tables of a fit whose truth is a grade or a class."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, in_units, quick_fit
from level_cases import ANIMALS, classes, grades
from scipy.stats import somersd, spearmanr

import bayes_annot as ba
from bayes_annot.numerics.roc import auc_error, balance, ordinal_auc, trapezoid_auc

NOISE = [0.3, 0.4, 0.5, 0.7, 1.2]


def test_the_ordinal_auc_is_the_mean_over_pairs_of_grades():
    rng = np.random.default_rng(0)
    table, shares = rng.dirichlet(np.ones(3), (2, 4)), rng.dirichlet(np.ones(4))
    pairs = list(combinations(range(4), 2))
    each = [trapezoid_auc(table[:, a], table[:, b]) for a, b in pairs]
    expected = np.average(each, axis=0, weights=[shares[a] * shares[b] for a, b in pairs])
    np.testing.assert_allclose(ordinal_auc(table, shares), expected)


def test_the_error_of_a_guessers_ordinal_auc_is_its_spread_in_simulation():
    rng, shares, n = np.random.default_rng(0), np.array([0.6, 0.2, 0.15, 0.05]), 200
    truth, rating = rng.choice(4, n, p=shares), rng.random((2000, n))
    low, high = np.nonzero(truth[:, None] < truth)
    measured = np.std([(one[high] > one[low]).mean() for one in rating])
    size = 2 * balance(np.bincount(truth) / n) * n
    assert auc_error(0.5, size, size) == pytest.approx(measured, rel=3 / np.sqrt(4000))


def test_with_all_gold_the_rated_scores_are_somers_d_and_the_share_of_hits():
    table, truth = grades(NOISE, 150)
    found = quick_fit(table, "latent_grade", gold=truth).annotators(scope="rated", items=range(100))
    for who, own in table.query("item < 100").groupby("annotator"):
        actual = truth[own["item"]].to_numpy()
        assert found.loc[who, "auc"] == pytest.approx((somersd(actual, own["rating"]).statistic + 1) / 2)
        assert found.loc[who, "accuracy"] == pytest.approx((actual == own["rating"]).mean())


@pytest.mark.parametrize(
    ("levels", "numbers"), [((0, 10, 20, 50), (0, 10, 20, 50)), (("poor", "fair", "good", "great"), range(4))]
)
def test_the_expected_grade_and_its_interval_follow_from_the_probabilities(levels, numbers):
    fit = quick_fit(grades(NOISE, 150, levels=levels)[0], "latent_grade", levels=levels)
    found, chances = fit.consensus(prob=0.8), fit.class_probabilities()
    np.testing.assert_allclose(found["expected"], chances @ np.array(numbers))
    assert found["grade_low"].tolist() == (chances.cumsum(axis=1) > 0.1).idxmax(axis=1).tolist()
    assert found["grade_high"].tolist() == (chances.cumsum(axis=1) >= 0.9).idxmax(axis=1).tolist()


def test_gold_that_is_a_mean_of_grades_is_the_expected_grade():
    table, truth = grades(NOISE, 100)
    gold = truth[:30].astype(float).where(lambda z: z.index != 3, 2.4)
    found = quick_fit(table, "latent_grade", gold=gold).consensus().loc[:29]
    np.testing.assert_allclose(found["expected"], gold)
    np.testing.assert_array_equal(found[["grade_low", "grade_high"]].T, [np.floor(gold), np.ceil(gold)])


def test_on_a_long_scale_grades_are_in_the_users_units_and_accuracy_is_by_bin():
    table, truth = grades([3, 3, 4, 5], 300, levels=range(101))
    fit = quick_fit(table, "latent_grade")
    found = fit.consensus().sort_index()
    assert truth.between(found["grade_low"], found["grade_high"]).mean() > 0.9
    assert (found["expected"] - truth).abs().mean() < 6
    np.testing.assert_allclose(fit.annotators(scope="rated")["accuracy"], fit.annotators()["accuracy"], atol=0.08)


def test_a_harsh_grader_has_a_low_leniency_and_is_not_blamed_for_it():
    table, _ = grades([0.4] * 6 + [2.5], 400, 5, leniency=[0, 0, 0, 0, 0, -1, 0])
    found = quick_fit(table, "latent_grade").annotators().sort_index()
    assert found["leniency"].idxmin() == 5
    assert found.loc[5, "accuracy"] < 0.8 * found["accuracy"].median()
    assert found["below_crowd"].tolist() == [False] * 6 + [True]
    assert set(found["verdict"][:6]) == {"good"}


@pytest.mark.slow
def test_with_all_gold_laplace_gives_the_shares_no_tail_that_the_gold_rules_out():
    """The truth's hit rate is bounded from above only, so a normal alone makes the rarest grade's interval too wide."""
    table, truth = grades(NOISE)
    shares = quick_fit(table, "latent_grade", "laplace", gold=truth).prevalence()
    binomial = 2 * 1.96 * np.sqrt(shares["estimate"] * (1 - shares["estimate"]) / len(truth))
    assert (shares["high"] - shares["low"] < 1.1 * binomial).all()


@pytest.mark.parametrize(("model", "study"), [("latent_grade", grades(NOISE)), ("look_alike", classes([0.8] * 5))])
def test_with_all_gold_a_point_fits_intervals_are_still_as_wide_as_the_binomial(model, study):
    fit = quick_fit(study[0], model, gold=study[1])
    workers, shares = fit.annotators(), fit.prevalence()
    for table, share, n in ((workers, workers["accuracy"], workers["n_ratings"]), (shares, shares["estimate"], 300)):
        assert ((table["high"] - table["low"]) / (2 * 1.96 * np.sqrt(share * (1 - share) / n))).between(0.99, 1.5).all()


@pytest.mark.parametrize("model", ["look_alike", "dawid_skene", "latent_grade"])
def test_a_new_batch_gets_the_soft_labels_of_the_same_ratings_in_the_fit(model):
    table = grades(NOISE, 120)[0]
    fit = quick_fit(table, model)
    new = table.query("item < 10").rename(columns={"rating": "stars"}).eval("item = item + 500")
    found = fit.class_probabilities(new, rating="stars")
    assert found.index.tolist() == list(range(500, 510))
    np.testing.assert_allclose(found, fit.class_probabilities().loc[:9], atol=1e-9)
    with pytest.raises(ba.DataError, match="new batch"):
        fit.class_probabilities(rating="stars")


@pytest.mark.parametrize("model", ["dawid_skene", "empirical_roc"])
def test_with_all_gold_the_ml_confusion_is_the_cross_table(model):
    study = binormal_study([2, 1.5, 1], 200)
    table, truth = (study.ratings.to_frame(), study.truth) if model == "empirical_roc" else classes([0.7] * 4)
    found = quick_fit(table, model, "ml", gold=truth).confusion(annotators=[1]).loc[1]
    own = table.query("annotator == 1")
    counts = pd.crosstab(truth[own["item"]].to_numpy(), own["rating"].to_numpy())
    np.testing.assert_allclose(found["count"].unstack(), counts, atol=1e-9)
    np.testing.assert_allclose(found["estimate"].unstack(), counts.div(counts.sum(axis=1), axis=0), atol=1e-6)
    assert (found[["low", "high"]].isna() == (model == "dawid_skene")).all(axis=None)  # a binary truth is counted


@pytest.mark.parametrize("seed", range(2))
def test_confusion_shows_one_annotators_swap_and_nobody_elses(seed):
    table, _ = classes([0.85] * 10, 600, seed=seed)
    swaps = table["annotator"] == 3
    table.loc[swaps, "rating"] = table.loc[swaps, "rating"].replace({"cat": "dog", "dog": "cat"})
    found = quick_fit(table, "look_alike").confusion()
    np.testing.assert_allclose(found["estimate"].groupby(["annotator", "truth"]).sum(), 1)
    mistakes = found.query("truth != rating and low > 0.25")
    assert mistakes.index.tolist() == [(3, "cat", "dog"), (3, "dog", "cat")]
    assert mistakes["estimate"].min() > 0.5


@pytest.mark.parametrize(("model", "method"), [("look_alike", "map"), ("dawid_skene", "laplace")])
def test_confusions_intervals_hold_the_true_diagonal(model, method):
    accuracy = np.linspace(0.6, 0.9, 10)
    found = (
        quick_fit(classes(accuracy, 600, names=ANIMALS[:4])[0], model, method).confusion(0.9).query("truth == rating")
    )
    actual = accuracy[found.index.get_level_values("annotator")]
    assert ((found["low"] < actual) & (actual < found["high"])).mean() > 0.75
    assert (found["high"] - found["low"]).mean() < 0.25


def test_confusion_is_in_each_annotators_own_units():
    found = quick_fit(in_units()[0], "binormal").confusion()
    assert found.loc["rapid"].index.tolist() == [(0, 0), (0, 1), (1, 0), (1, 1)]
    np.testing.assert_allclose(found["estimate"].groupby(["annotator", "truth"]).sum(), 1, atol=0.02)


@pytest.mark.slow
def test_without_its_ratings_a_fit_has_the_models_confusion(tmp_path):
    fit = quick_fit(classes([0.8] * 5)[0], "look_alike")
    fit.save(tmp_path / "fit.nc", ratings=False)
    loaded = ba.load(tmp_path / "fit.nc")
    assert loaded.confusion()["count"].isna().all()
    assert (loaded.confusion()["estimate"] - fit.confusion()["estimate"]).abs().mean() < 0.01
    pd.testing.assert_frame_equal(loaded.annotators(), fit.annotators())


@pytest.mark.parametrize("model", ["look_alike", "dawid_skene"])
@pytest.mark.slow
def test_half_right_among_eight_classes_is_not_good_and_is_below_the_crowd(model):
    table, _ = classes([0.8] * 12 + [0.5, 0.5, 1 / 8], 500)
    fit = quick_fit(table, model)
    found = fit.annotators().sort_index()
    assert found["verdict"].tolist()[:14] == ["good"] * 12 + ["weak"] * 2
    assert found["verdict"][14] in ("random", "unclear")
    assert found.index[found["below_crowd"]].tolist() == [12, 13, 14]
    assert "Retrain those clearly below the crowd: 12, 13" in " ".join(fit.summary().split())


def test_beating_a_guess_among_many_classes_takes_less_than_among_two():
    table, truth = classes([0.9] * 4 + [0.3], 60, 5, names=[f"c{k}" for k in range(20)])
    assert quick_fit(table, "dawid_skene", gold=truth).annotators().loc[4, "verdict"] == "weak"


@pytest.mark.parametrize(("model", "method"), [("look_alike", "map"), ("dawid_skene", "ml"), ("latent_grade", "map")])
@pytest.mark.slow
def test_among_many_equals_hardly_anyone_is_below_the_crowd(model, method):
    make, alike = (grades, 0.6) if model == "latent_grade" else (classes, 0.8)
    fits = (quick_fit(make([alike] * 60, 600, seed=seed)[0], model, method) for seed in range(4))
    assert sum(fit.annotators()["below_crowd"].sum() for fit in fits) <= 1


def test_on_labelme_workers_are_ranked_and_none_is_praised_who_is_right_half_the_time(shared):
    table, truth = (pd.read_csv(shared / "data" / "labelme" / f"{name}.csv") for name in ("ratings", "truth"))
    actual = (table["rating"] == table["item"].map(truth.set_index("item")["truth"])).groupby(table["annotator"]).mean()
    found = quick_fit(table, "look_alike").annotators(scope="rated").assign(actual=actual).query("n_ratings >= 20")
    assert spearmanr(found["accuracy"], found["actual"]).statistic > 0.5
    assert (found.query("below_crowd")["actual"] < found["actual"].median()).all()
    assert (found["verdict"] == "good").mean() > 0.4
    assert "good" not in set(found.query("actual < 0.55")["verdict"])


@pytest.mark.parametrize("model", [ba.LookAlike(), ba.LatentGrade()], ids=lambda model: model.name)
def test_two_ordered_levels_are_negative_and_positive_to_these_models_too(model):
    data = ba.read(classes([0.95, 0.8, 0.8, 0.6], names=[0, 1])[0])
    found = quick_fit(data, model).annotators()["auc"]
    assert (found.idxmax(), found.idxmin()) == (0, 3)
    assert "auc" in model.to_pymc(data).named_vars
