"""A PyMC model that is written from the public pieces alone gives a fit."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from cases import binormal_study, quick_fit
from level_cases import classes
from scipy.special import expit

import bayes_annot as ba
from bayes_annot.distributions import MarginalRatings, OrderedThresholds, binary_table, graded_table

SENSITIVITY, SPECIFICITY = np.array([0.9, 0.8, 0.7, 0.85]), np.array([0.8, 0.9, 0.95, 0.7])


def diagnoses(n_items=1500, chance=0.35, **options):
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.random(n_items) < chance) * 1
    calls = rng.random((n_items, 4)) < np.where(truth.to_numpy()[:, None], SENSITIVITY, 1 - SPECIFICITY)
    return ba.read(pd.DataFrame(calls * 1), **options), truth


def rated(data):
    return {"item": data.item_codes, "annotator": data.annotator_codes, "observed": data.level_codes}


def two_by_two(data, prior=(4, 2), **options):
    with pm.Model() as graph:
        share = pm.Beta("prevalence", 2, 2)
        table = binary_table(pm.Beta("se", *prior, shape=4), pm.Beta("sp", *prior, shape=4))
        MarginalRatings("calls", [1 - share, share], table, **rated(data), **options)
    return graph


def fit_of(data, graph, method="laplace", **options):
    return quick_fit(data, "auto", method, pymc_model=graph, **options)


@pytest.fixture(scope="module")
def fit():
    data = diagnoses()[0]
    return fit_of(data, two_by_two(data))


@pytest.mark.slow
def test_the_peak_under_flat_priors_is_the_papers_estimate():
    data = diagnoses()[0]
    found = fit_of(data, two_by_two(data, prior=(1, 1)), "map")  # these priors do not say which class is which
    paper = quick_fit(data, "empirical_roc", "ml")
    assert found.converged
    np.testing.assert_allclose(found.annotators()["auc"], paper.annotators()["auc"], atol=0.003)
    assert found.annotators()["low"].isna().all()


def test_laplace_holds_the_true_rates_and_keeps_the_users_variables(fit):
    table = fit.annotators(0.999)
    assert ((table["low"] < (SENSITIVITY + SPECIFICITY) / 2) & (table["high"] > (SENSITIVITY + SPECIFICITY) / 2)).all()
    posterior = fit.datatree["posterior"]
    np.testing.assert_allclose(posterior["auc"], (posterior["se"].to_numpy() + posterior["sp"].to_numpy()) / 2)
    assert fit.prevalence()["estimate"] == pytest.approx(posterior["prevalence"].mean().item())


@pytest.mark.slow
def test_it_is_saved_whole_and_reported(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = ba.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.consensus(), fit.consensus())
    pd.testing.assert_frame_equal(loaded.predict(fit.data), fit.consensus())
    loaded.report(tmp_path / "report.html")
    assert "se ~ Beta(4, 2)" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_studys_gold_is_observed_and_counts_once():
    truth = diagnoses(300)[1]
    data = diagnoses(300, gold=truth)[0]
    evidence = np.where(np.eye(2)[truth], 0, -1e3)
    added, given = (fit_of(data, two_by_two(data, **options), "map") for options in ({}, {"evidence": evidence}))
    calls = data.to_frame().pivot(index="item", columns="annotator", values="rating")[truth == 1]
    for found in (added, given):  # in log odds, a Beta posterior peaks at its mean
        np.testing.assert_allclose(
            found.datatree["posterior"]["se"][0, 0], (calls.sum() + 4) / (len(calls) + 6), atol=1e-4
        )


@pytest.mark.slow
def test_a_prevalence_by_item_reaches_the_consensus():
    x = np.linspace(-2, 2, 600)
    data = diagnoses(600, expit(2 * x))[0]
    with pm.Model() as graph:
        share = pm.math.sigmoid(pm.Normal("slope", 0, 3) * x)
        table = binary_table(pm.Beta("se", 4, 2, shape=4), pm.Beta("sp", 4, 2, shape=4))
        MarginalRatings("calls", pm.math.stack([1 - share, share], axis=1), table, **rated(data))
    found = fit_of(data, graph, "map")
    se, sp, slope = (found.datatree["posterior"][name].to_numpy()[0, 0] for name in ("se", "sp", "slope"))
    calls = data.to_frame().pivot(index="item", columns="annotator", values="rating").to_numpy(int)
    log_ratio = np.where(calls, np.log(se / (1 - sp)), np.log((1 - se) / sp)).sum(axis=1)
    np.testing.assert_allclose(found.consensus()["probability"], expit(slope * x + log_ratio), atol=1e-9)
    assert "slope" in found.summary()


@pytest.mark.slow
def test_a_link_leads_from_a_trait_to_the_truth():
    study, trait = binormal_study([2.5, 2, 1.5, 0.5], 300), np.linspace(-3, 3, 13)
    weights, positive = np.exp(-(trait**2) / 2), expit(4 * trait)
    with pm.Model() as graph:
        table = graded_table(pm.Normal("a", 1, 1, shape=4), OrderedThresholds("c", 5, size=4), trait)
        MarginalRatings("y", weights / weights.sum(), table, link=np.c_[1 - positive, positive], **rated(study.ratings))
    found = fit_of(study.ratings, graph)
    assert found.annotators()["auc"].idxmin() == 3
    assert (found.consensus()["label"] == study.truth).mean() > 0.9


@pytest.mark.slow
def test_the_states_may_be_the_labels():
    table, truth = classes([0.9, 0.8, 0.7, 0.4], names=["ant", "bee", "cat"])
    data = ba.read(table)
    with pm.Model() as graph:
        confusion = pm.Dirichlet("confusion", np.ones((4, 3, 3)))
        MarginalRatings("y", pm.Dirichlet("shares", np.ones(3)), confusion, **rated(data))
    found = fit_of(data, graph, "map")
    assert (found.consensus()["label"] == truth).mean() > 0.85
    assert found.annotators()["accuracy"].idxmin() == 3


@pytest.mark.slow
def test_one_of_our_pages_needs_no_model_named():
    data = binormal_study([2.5, 2, 1.5], 300).ratings
    found = fit_of(data, ba.Binormal().to_pymc(data))
    np.testing.assert_allclose(
        found.annotators()["auc"], quick_fit(data, "binormal", "laplace").annotators()["auc"], atol=0.01
    )


@pytest.mark.slow
def test_nuts_agrees_with_laplace_and_a_trace_of_ones_own_serves_too(fit):
    graph = two_by_two(fit.data)
    sampled = fit_of(fit.data, graph, "nuts")
    assert sampled.converged
    columns = ["auc", "low", "high"]
    np.testing.assert_allclose(sampled.annotators()[columns], fit.annotators()[columns], atol=0.005)
    again = ba.from_pymc(sampled.datatree, graph, data=fit.data)
    pd.testing.assert_frame_equal(again.annotators(), sampled.annotators())


def test_a_graph_that_does_not_suit_the_ratings_is_refused():
    data = diagnoses(50)[0]
    with pytest.raises(ba.DataError, match="observes other ratings"):
        fit_of(diagnoses(60)[0], two_by_two(data))
    with pytest.raises(ba.DataError, match="observes no ratings"):
        fit_of(data, pm.Model())
    with pytest.raises(ba.DataError, match="Leave out the model"):
        quick_fit(data, "binormal", pymc_model=two_by_two(data))
    with pytest.raises(ba.DataError, match='"map", "laplace" or "nuts"'):
        fit_of(data, two_by_two(data), "ml")
    with pm.Model() as graph:
        MarginalRatings("y", np.ones(3) / 3, pm.Dirichlet("table", np.ones((4, 3, 2))), **rated(data))
    with pytest.raises(ba.DataError, match=r"3 classes.*link="):
        fit_of(data, graph)
