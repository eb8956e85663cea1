"""NUTS, and ArviZ and PyMC on its results."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from cases import binormal_study, every_generative_model, quick_fit, study_for
from level_cases import ANIMALS, classes

import bayes_annot as ba
from bayes_annot.inference.graphs.rewrite import LogPosterior
from bayes_annot.inference.nuts.native import Density

ORDINAL = ["empirical_roc", "binormal"]


def assert_converged(fit):
    table = az.summary(fit.datatree, var_names=["auc", "prevalence"], kind="diagnostics", round_to="none")
    assert table["r_hat"].max() <= 1.01
    assert table["ess_bulk"].min() >= 400
    assert not fit.datatree["sample_stats"]["diverging"].any()
    assert fit.converged


@pytest.fixture(scope="module")
def study():
    return binormal_study([1, 1.5, 2], 500)


@pytest.fixture(scope="module")
def fit(study):
    return quick_fit(study.ratings, "binormal", "nuts")


@pytest.mark.slow
def test_nuts_converges_and_surrounds_the_ml_estimate_and_works_with_arviz(study, fit):
    assert_converged(fit)
    table = fit.annotators(prob=0.9)
    assert quick_fit(study.ratings, "binormal", "ml").annotators()["auc"].between(table["low"], table["high"]).all()

    loo = az.loo(fit.datatree, pointwise=True)
    assert loo.elpd_i.sizes == {"item": 500}
    assert fit.log_likelihood - 25 < loo.elpd < fit.log_likelihood - 8  # about one for each of 19 parameters
    for group in ("posterior_predictive", "prior_predictive"):
        assert az.plot_ppc_rootogram(fit.datatree, group=group, backend="none") is not None
    replicated = fit.datatree["posterior_predictive"]["rating"][0, :200].mean("observation")
    assert replicated.min() < fit.datatree["observed_data"]["rating"].mean() < replicated.max()

    with pytest.warns(ba.AnnotationWarning, match="effective sample size is as low as"):
        first, again = (quick_fit(study.ratings, "binormal", "nuts", draws=30, tune=60) for _ in range(2))
    assert not first.converged
    pd.testing.assert_frame_equal(first.annotators(), again.annotators())


@pytest.mark.slow
@pytest.mark.parametrize("model", ORDINAL)
@pytest.mark.parametrize("name", ["simulation", "vandyke", "web"])
def test_nuts_converges_with_default_settings(model, name, study, request):
    data = study.ratings if name == "simulation" else request.getfixturevalue("shared") / "data" / name / "ratings.csv"
    assert_converged(quick_fit(data, model, "nuts"))


@pytest.mark.slow
@every_generative_model
def test_nuts_and_laplace_agree_and_a_sampled_fit_survives_saving(model, tmp_path):
    data = study_for(model, n_items=400)
    if isinstance(model, ba.LookAlike):  # three levels of a scale can be explained by looks in more than one way
        data = ba.read(classes([0.9, 0.85, 0.8, 0.7, 0.6], 400, names=ANIMALS[:5], hard=0.2)[0])
    sampled, approximate = quick_fit(data, model, "nuts", draws=400, tune=400), quick_fit(data, model, "laplace")
    exact = sampled.annotators()
    assert ((approximate.annotators().iloc[:, 0] - exact.iloc[:, 0]).abs() < (exact["high"] - exact["low"]) / 3).all()
    sampled.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(ba.load(tmp_path / "fit.nc").consensus(), sampled.consensus())


@pytest.mark.slow
def test_pymc_computes_the_same_log_likelihood_and_predicts_from_a_fit(study, fit):
    some = fit.datatree.isel(draw=slice(20))
    with ba.Binormal().to_pymc(study.ratings):
        theirs = pm.compute_log_likelihood(some, extend_inferencedata=False, progressbar=False)
        predicted = pm.sample_posterior_predictive(some, random_seed=0, progressbar=False)
    np.testing.assert_allclose(theirs["rating"], some["log_likelihood"]["rating"], atol=1e-8)
    assert float(predicted["posterior_predictive"]["rating"].mean()) == pytest.approx(2, abs=0.15)


@pytest.mark.slow
def test_a_changed_pymc_model_gives_a_fit(study):
    model = ba.Binormal()
    with pm.do(model.to_pymc(study.ratings), {"prevalence": 0.3}) as changed:
        pm.Deterministic("gap", changed["separation"][2] - changed["separation"][0])
    fit = quick_fit(study.ratings, model, "nuts", pymc_model=changed, draws=200, tune=200)
    assert fit.prevalence().tolist() == pytest.approx([0.3] * 3)
    assert fit.datatree["posterior"]["gap"].mean() > 0.3


@pytest.mark.slow
def test_sampler_options_reach_pymc(study, fit):
    options = {"nuts": {"max_treedepth": 4}, "cores": 1}
    other = quick_fit(study.ratings, "binormal", "nuts", draws=300, tune=300, chains=2, sampler_options=options)
    assert other.datatree["sample_stats"]["tree_depth"].max() == 4
    np.testing.assert_allclose(other.annotators()["auc"], fit.annotators()["auc"], atol=0.02)


@pytest.mark.slow
def test_divergences_are_reported_in_plain_words(study):
    with pytest.warns(ba.AnnotationWarning, match="divergent steps"):
        quick_fit(study.ratings, "binormal", "nuts", draws=300, tune=200, sampler_options={"target_accept": 0.02})


@pytest.mark.slow
def test_a_graph_with_very_many_inputs_compiles():
    with pm.Model() as graph:
        pm.Laplace("x", sum(pm.Data(f"part_{k}", [1.0]) for k in range(40)), 1)
    value, gradient = Density.of(LogPosterior.of(graph, {graph["x"]: np.zeros(1)}, 0))(np.array([41.0]))
    assert (value, gradient[0]) == pytest.approx((-1 - np.log(2), -1))
