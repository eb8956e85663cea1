"""Values published by others: MRMCaov, poLCA, and Raykar and Yu."""

import numpy as np
import pandas as pd
import pytest
import raykar_yu
from cases import THRESHOLDS, binormal_study, quick_fit
from scipy.stats import norm

import bayes_annot as ba


def with_all_gold(folder, **options):
    return ba.read(folder / "ratings.csv", gold=folder / "truth.csv", **options)


def test_van_dykes_empirical_aucs(shared):
    fit = quick_fit(with_all_gold(shared / "data/vandyke"), "empirical_roc", "ml")
    published = [0.9196457, 0.8587762, 0.9038647, 0.9731079, 0.8297907]
    np.testing.assert_allclose(fit.annotators()["auc"], published, rtol=0, atol=1e-6)
    np.testing.assert_allclose(fit.annotators(scope="rated")["auc"], published, rtol=0, atol=1e-6)


def test_van_dykes_binormal_curves(shared):
    table = quick_fit(with_all_gold(shared / "data/vandyke"), "binormal", "ml").annotators()
    np.testing.assert_allclose(table["a"], [1.70, 1.40, 1.74, 1.93, 1.06], atol=0.01)
    np.testing.assert_allclose(table["b"], [0.537, 0.561, 0.635, 0.202, 0.464], atol=0.01)
    np.testing.assert_allclose(table["auc_latent"], [0.933, 0.890, 0.929, 0.970, 0.833], atol=0.001)


def test_van_dykes_fourth_reader_has_no_binormal_estimate_in_the_second_condition(shared):
    data = with_all_gold(shared / "data/vandyke_both", annotator=["annotator", "condition"])
    second = [f"{reader}/2" for reader in range(1, 6)]
    empirical = quick_fit(data, "empirical_roc", "ml").annotators().loc[second, "auc"]
    np.testing.assert_allclose(empirical, [0.9478261, 0.9053140, 0.9217391, 0.9993559, 0.9299517], atol=1e-6)
    with pytest.warns(ba.AnnotationWarning, match='too few operating points.*"4/2"'):
        table = quick_fit(data, "binormal", "ml").annotators()
    assert table.index[table["a"].isna()].tolist() == ["4/2"]


@pytest.mark.parametrize("model", ["empirical_roc", "binormal", "dawid_skene"])
def test_the_carcinoma_log_likelihood(shared, model):
    fit = quick_fit(shared / "data/carcinoma_binary/ratings.csv", model, "ml")
    assert fit.log_likelihood == pytest.approx(-317.2568, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "lower_ends"),
    [("wordsim", [[0.89, 0.87], [0.86, 0.70]]), ("surprise", [[0.56, 0.69], [0.56, 0.78]])],
)
def test_table_2_of_raykar_and_yu(shared, name, lower_ends):
    means = raykar_yu.scores(shared / "data" / name).groupby("model").mean()
    assert (means.loc[["EM-ROC", "EM-BLDV"], ["AUC", "accuracy"]].to_numpy() >= lower_ends).all()


@pytest.mark.slow
def test_figure_2_of_raykar_and_yu():
    separation = np.array([1, 1.5, 2])
    cuts = np.r_[-np.inf, THRESHOLDS, np.inf]
    negative, positive = (np.diff(norm.cdf(cuts + side * separation[:, None] / 2)) for side in (1, -1))
    wins = np.tril(np.ones((5, 5)), -1) + np.eye(5) / 2
    true_auc = np.einsum("jp,pn,jn->j", positive, wins, negative)
    studies = [binormal_study(separation, 500, seed=seed).ratings for seed in range(50)]
    errors = {
        model: pd.DataFrame([quick_fit(data, model, "ml").annotators()["auc"] - true_auc for data in studies])
        for model in ("majority_vote", "empirical_roc", "binormal")
    }
    assert (errors["majority_vote"].mean()[[1, 2]] < -0.02).all()
    for model in ("empirical_roc", "binormal"):
        assert errors[model].abs().mean(axis=None) < errors["majority_vote"].abs().mean(axis=None) / 2
