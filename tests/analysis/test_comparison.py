from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, every_generative_model, quick_fit, study_for

import bayes_annot as ba
from bayes_annot.analysis.selection.held_out import held_out_log_likelihood

ZIGZAG = [[0.45, 0.05, 0.35, 0.05, 0.1], [0.05, 0.3, 0.05, 0.4, 0.2]]
"""No binormal annotator uses the scale like this."""
STUDY = ba.EmpiricalROC().simulate(200, 4, parameters={"prevalence": 0.5, "confusion": ZIGZAG}, seed=0)
TABLE = STUDY.ratings.to_frame()


@pytest.fixture(scope="module")
def posteriors():
    models = {"wrong": "binormal", "true": "empirical_roc"}
    return {name: quick_fit(TABLE, model, "laplace", draws=400) for name, model in models.items()}


@pytest.mark.parametrize("criterion", ["loo", "held_out"])
def test_the_model_that_made_the_data_comes_first(posteriors, criterion):
    table = ba.compare(posteriors, criterion=criterion)
    assert table.index.tolist() == ["true", "wrong"]
    assert table["difference"]["wrong"] < -3 * table["difference_se"]["wrong"] < 0
    assert table.loc["true", ["difference", "difference_se"]].tolist() == [0, 0]


def test_loo_agrees_with_arviz(posteriors):
    from arviz_stats import loo

    table = ba.compare(posteriors)
    peers = {name: loo(fit.datatree, pointwise=True, reff=1.0) for name, fit in posteriors.items()}
    assert table["elpd"].to_dict() == pytest.approx({name: peer.elpd for name, peer in peers.items()})
    behind = (peers["wrong"].elpd_i - peers["true"].elpd_i).to_numpy()
    assert table["difference_se"]["wrong"] == pytest.approx(np.sqrt(200) * behind.std(ddof=1))


def test_with_a_fold_an_item_and_all_gold_the_held_out_likelihood_is_a_matter_of_counting():
    study = binormal_study([0.8, 0.5], 40, thresholds=np.array([0.0]))
    table, truth = study.ratings.to_frame(), study.truth
    alike = table.assign(truth=table["item"].map(truth)).groupby(["annotator", "truth", "rating"]).transform("size")
    others = truth.groupby(truth).transform("size") - 1
    expected = np.log(others / 39) + np.log((alike - 1) / table["item"].map(others)).groupby(table["item"]).sum()
    found = held_out_log_likelihood(ba.EmpiricalROC(), ba.read(table, gold=truth), folds=40, with_prior=False)
    np.testing.assert_allclose(found, expected)


def test_overfitting_wins_in_sample_and_loses_held_out():
    data = binormal_study([1.5] * 12, 80, ratings_per_item=5).ratings
    free, pooled = (quick_fit(data, "empirical_roc", method) for method in ("ml", "map"))
    assert free.log_likelihood > pooled.log_likelihood
    assert ba.compare([free, pooled]).index.tolist() == ["empirical_roc 2", "empirical_roc 1"]


@every_generative_model
@pytest.mark.slow
def test_a_fit_ties_with_itself_on_shuffled_rows(model):
    data = study_for(model, n_items=40, n_gold=10)
    order = np.random.default_rng(0).permutation(len(data))
    codes = {name: getattr(data, name)[order] for name in ("item_codes", "annotator_codes", "level_codes")}
    fits = [quick_fit(rows, model, tol=1e-6) for rows in (data, replace(data, **codes))]
    if model.is_density:
        with pytest.raises(ba.DataError, match="density"):
            ba.compare(fits)
        return
    table = ba.compare(fits, folds=2)
    assert (table["criterion"] == "held_out").all()
    assert table["elpd"].iloc[1] == pytest.approx(table["elpd"].iloc[0], rel=1e-3)


def test_ratings_from_a_file_compare_with_the_same_from_a_frame(posteriors, tmp_path):
    TABLE.to_csv(tmp_path / "ratings.csv", index=False)
    table = ba.compare([posteriors["wrong"], quick_fit(tmp_path / "ratings.csv", "binormal", "laplace", draws=400)])
    assert table["difference"].tolist() == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("data", "model", "message"),
    [
        (TABLE.iloc[1:], "binormal", "different ratings"),
        (TABLE.assign(rating=np.roll(TABLE["rating"], 1)), "binormal", "different ratings"),
        (ba.read(TABLE, gold=STUDY.truth[:20]), "binormal", "different gold"),
        (ba.read(TABLE, bins=3), "binormal", "different bins"),
        (TABLE, "majority_vote", "baseline"),
    ],
)
def test_fits_whose_likelihoods_are_of_different_things_are_refused(posteriors, data, model, message):
    with pytest.raises(ba.DataError, match=message):
        ba.compare([posteriors["true"], quick_fit(data, model)])


def test_bad_arguments_are_refused(posteriors, tmp_path):
    fit = posteriors["true"]
    fit.save(tmp_path / "bare.nc", ratings=False)
    for fits, options, message in [
        (fit, {}, "give a list"),
        ([fit], {}, "two or more"),
        ([fit, pd.DataFrame()], {}, "two or more"),
        ([fit, ba.load(tmp_path / "bare.nc")], {}, "without its ratings"),
        ([fit, quick_fit(TABLE, "binormal")], {"criterion": "loo"}, '"binormal" lacks'),
        (posteriors, {"criterion": "waic"}, "criterion="),
        (posteriors, {"folds": 1}, "folds="),
    ]:
        with pytest.raises(ba.DataError, match=message):
            ba.compare(fits, **options)
