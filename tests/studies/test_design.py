"""Clusters and repeated reads reach every interval. Exact copies add nothing, which gives the right width."""

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit
from study_cases import CUTS, long

import bayes_annot as ba
from bayes_annot.results.sampling import effective_items, effective_ratings

N = 300


def widths(fit):
    def median(table, prefix=""):
        gaps = np.ravel(table[f"{prefix}high"] - table[f"{prefix}low"])
        return np.median(gaps[gaps > 0])

    plain = ["annotators", "sensitivity", "partial_auc", "confusion", "parameters"]
    found = {name: median(getattr(fit, name)()) for name in plain}
    found |= {"roc": median(fit.roc(), "tpr_"), "point": median(fit.operating_point(2), "specificity_")}
    found |= {"prevalence": median(fit.prevalence()), "contrast": median(fit.contrast(0, 3))}
    return pd.Series(found | ({"effects": median(fit.effects())} if fit.model.formulas else {}))


def ratings(seed):
    rng = np.random.default_rng(seed)
    site = rng.integers(2, size=N)
    truth = 1 * (rng.random(N) < 0.3 + 0.3 * site)
    return np.searchsorted(CUTS, rng.normal(np.outer(truth - 0.5, np.linspace(1, 2.2, 5)))), truth, site


def copied(copies, n_gold, method="laplace", model="binormal"):
    levels, truth, site = ratings(0)
    patient = np.arange(N).repeat(copies)
    facts = pd.DataFrame({"patient": patient, "site": site[patient]})
    gold = pd.Series(truth[patient])[patient < n_gold] if n_gold else None
    data = ba.read(long(levels[patient]), item_data=facts, cluster="patient" if copies > 1 else None, gold=gold)
    return quick_fit(data, model, method, formulas={"truth": "site"})


@pytest.mark.parametrize("n_gold", [0, 150])
def test_copies_in_a_cluster_leave_every_interval_as_wide(n_gold):
    ratio = widths(copied(5, n_gold)) / widths(copied(1, n_gold))
    assert ratio.between(0.75, 1.33).all(), ratio


@pytest.mark.parametrize("n_gold", [0, N])
def test_a_repeated_read_that_never_differs_leaves_every_interval_about_as_wide(n_gold):
    levels, truth, _ = ratings(1)
    table, gold = long(levels), pd.Series(truth) if n_gold else None
    model = "binormal" if n_gold else "latent_trait"
    once, four_times = (quick_fit(pd.concat([table] * n), model, "laplace", gold=gold) for n in (1, 4))
    ratio = widths(four_times) / widths(once)
    assert ratio.between(0.75, 1.33).all(), ratio


def test_clusters_that_have_nothing_in_common_widen_nothing():
    table, facts = long(ratings(2)[0]), pd.DataFrame({"patient": np.arange(N) // 3})
    plain, clustered = (
        quick_fit(table, "binormal", "laplace", item_data=facts, cluster=one) for one in (None, "patient")
    )
    assert (widths(clustered) / widths(plain)).between(1 - 1e-9, 1.15).all()


def test_in_a_crowd_a_shared_truth_widens_the_prevalence_and_not_the_annotators():
    rng = np.random.default_rng(3)
    truth = rng.integers(2, size=300).repeat(8)
    table = (
        long(1 * (rng.normal(truth[:, None] - 0.5, 0.45, (2400, 150)) > 0)).groupby("item").sample(6, random_state=0)
    )
    facts = pd.DataFrame({"patient": np.arange(2400) // 8})
    plain, fit = (
        quick_fit(table, "empirical_roc", "laplace", item_data=facts, cluster=one) for one in (None, "patient")
    )
    assert fit.prevalence()["high"] - fit.prevalence()["low"] == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(300), rel=0.2)
    before, after = (one.annotators().eval("high - low").mean() for one in (plain, fit))
    assert after / before < 1.15


def test_a_point_fits_sampling_error_counts_the_clusters():
    once, copies = (copied(n, 0, "map", "latent_trait")._record for n in (1, 5))
    assert effective_items(copies) == pytest.approx(effective_items(once))
    assert effective_ratings(copies) == pytest.approx(effective_ratings(once))


@pytest.mark.slow
def test_the_errors_of_a_comparison_of_models_count_the_clusters():
    def errors(copies):
        return ba.compare({model: copied(copies, 0, model=model) for model in ("binormal", "empirical_roc")})["se"]

    assert (errors(5) / 5).tolist() == pytest.approx(errors(1).tolist(), rel=0.05)


@pytest.mark.slow
def test_a_fit_without_its_ratings_keeps_the_wider_intervals(tmp_path):
    fit = copied(5, 0)
    fit.save(tmp_path / "fit.nc", ratings=False)
    private = ba.load(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(private.prevalence(), fit.prevalence())
    np.testing.assert_allclose(private.annotators()[["low", "high"]], fit.annotators()[["low", "high"]])
    assert private.effects().eval("high - low").tolist() == pytest.approx(fit.effects().eval("high - low"), rel=0.2)
