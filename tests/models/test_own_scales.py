"""Fits of annotators who rate in their own units."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from cases import UNITS, in_units, quick_fit
from sklearn.metrics import roc_auc_score

import bayes_annot as ba

ordinal_models = pytest.mark.parametrize("model", ["latent_trait", "binormal", "empirical_roc"])


def raw_auc(table, truth):
    return table.groupby("annotator").apply(lambda own: roc_auc_score(truth[own["item"]], own["rating"]))


def rated(**ratings):
    return pd.DataFrame({"item": "new", "annotator": list(ratings), "rating": list(ratings.values())})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("prevalence", [0.3, 0.05])
@pytest.mark.parametrize("units", [UNITS, dict.fromkeys("abc", UNITS["score"])], ids=["own", "common"])
@pytest.mark.slow
def test_bins_lose_next_to_no_auc(units, prevalence, seed):
    table, truth = in_units(units, 2000, seed, prevalence)
    found = quick_fit(table, "empirical_roc", "ml", gold=truth).annotators()["auc"]
    assert (found - raw_auc(table, truth)).abs().max(skipna=False) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_without_gold_each_annotator_has_the_auc_of_their_raw_ratings(seed):
    table, truth = in_units(n_items=3000, seed=seed)
    error = quick_fit(table, "binormal").annotators()["auc"] - raw_auc(table, truth)
    assert error.abs().max(skipna=False) < 0.025


@ordinal_models
def test_a_change_of_units_changes_nothing(model):
    table, _ = in_units()
    converted = table.assign(rating=table["rating"].where(table["annotator"] != "elisa", table["rating"] * 1000 + 7))
    first, second = (quick_fit(ratings, model) for ratings in (table, converted))
    pd.testing.assert_frame_equal(first.annotators(), second.annotators())
    pd.testing.assert_frame_equal(first.consensus(), second.consensus())


def test_operating_points_are_counted_at_thresholds_in_each_annotators_units():
    table, truth = in_units()
    fit = quick_fit(table, "empirical_roc", "ml", gold=truth, bins={"elisa": [15, 40]})
    points = fit.roc().query("kind == 'point'").set_index("annotator")
    assert points.groupby("annotator").size()[["rapid", "elisa", "reader"]].tolist() == [1, 2, 4]
    for point in points.itertuples():
        own = table[table["annotator"] == point.Index].set_index("item")["rating"]
        called = (own >= float(str(point.threshold).split()[0])).groupby(truth).mean()
        assert [point.fpr, point.tpr] == pytest.approx(called.tolist())


def test_the_vote_divides_each_scale_at_its_own_middle():
    table, _ = in_units()
    middle = table["annotator"].map({"rapid": 0.5, "reader": 3, "model": 0.5, "elisa": 25.0005, "score": 50.0005})
    expected = ((1 + np.sign(table["rating"] - middle)) / 2).groupby(table["item"]).mean()
    fit = quick_fit(table, "majority_vote", bins={"elisa": 25.0005, "score": 50.0005})
    np.testing.assert_allclose(fit.consensus()["probability"], expected)


def test_a_rare_class_is_not_held_against_a_vote_at_each_measurements_mean():
    table, _ = in_units({k: lambda x, k=k: 10**k * (x + 9) for k in range(6)}, 1000, prevalence=0.04)
    assert "vote" not in {finding.name for finding in quick_fit(table, "binormal").check()}


@ordinal_models
@pytest.mark.parametrize("ratings", [True, False])
def test_a_saved_fit_predicts_some_of_its_own_items_as_it_fitted_them(model, ratings, tmp_path):
    table, _ = in_units()
    fit = quick_fit(table, model, bins={"elisa": [15, 40]})
    fit.save(tmp_path / "fit.nc", ratings=ratings)
    loaded = ba.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.roc(), fit.roc())
    found = loaded.predict(table[table["item"] < 7])["probability"]
    np.testing.assert_allclose(found, fit.consensus()["probability"][:7], atol=1e-6)


def test_new_values_fall_in_the_fitted_annotators_bins():
    fit = quick_fit(in_units()[0], "binormal", bins={"elisa": [15, 40]})
    low, edge, inside, high = (fit.predict(rated(elisa=x))["probability"].item() for x in (14.9999, 15, 39.9999, 40))
    assert low < edge == inside < high
    assert fit.predict(rated(reader=5))["probability"].item() > fit.predict(rated(score=5))["probability"].item()


def test_an_unseen_annotator_is_read_on_the_scale_that_suits_their_ratings():
    fit = quick_fit(in_units()[0], "binormal")
    new = pd.DataFrame({"item": range(4), "annotator": ["x", "x", "y", "y"], "rating": [0.03, 0.97, 1, 5]})
    with pytest.warns(ba.AnnotationWarning):
        chance = fit.predict(new)["probability"]
    assert chance[[0, 2]].max() < fit.prevalence()["estimate"] < chance[[1, 3]].min()
    with pytest.raises(ba.DataError, match="on none of its annotators' scales"):
        fit.predict(rated(elisa=20, score=50, x=1e7))


def test_a_new_rating_off_its_annotators_scale_is_not_taken_silently():
    fit = quick_fit(in_units()[0], "binormal")
    for value in (0.5, 3):
        with pytest.raises(ba.DataError, match=f'rating {value} by "rapid".* not one of their levels 0, 1'):
            fit.predict(rated(rapid=value))
    with pytest.warns(ba.AnnotationWarning, match='rating 55 by "model".* far outside their fitted scale, 0 to 1'):
        fit.predict(rated(model=55))


@pytest.mark.slow
def test_plots_and_the_report_speak_in_each_annotators_units(tmp_path):
    fit = quick_fit(in_units()[0], "binormal", bins={"elisa": [15, 40]})
    assert {"15", "40"} <= {text.get_text() for text in ba.plots.scale_use(fit, annotators=["elisa"]).texts}
    plt.close("all")
    fit.report(tmp_path / "report.html")
    assert "elisa:\N{NO-BREAK SPACE}" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_nuts_copes_with_a_yes_or_no_test_beside_long_scales(seed):
    fit = quick_fit(in_units(seed=seed)[0], "binormal", "nuts", chains=2, seed=seed)
    assert fit.datatree["sample_stats"]["diverging"].sum() <= 2
