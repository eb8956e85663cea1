"""PyMC models that a user builds on ours. The quick tests stand draws of the prior in for a trace."""

import sys
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from cases import binormal_study, every_generative_model, quick_fit, study_for
from scipy import sparse
from scipy.special import expit, logit, logsumexp
from scipy.stats import norm

import bayes_annot as ba
from bayes_annot.distributions.ratings import UNCOMPILED

SMALL = {"draws": 400, "tune": 400, "chains": 2}
DATA = binormal_study([1, 2, 1.5], 30).ratings
X = np.linspace(-2, 2, 30)


def trace_of(graph, n=8):
    names = graph.free_RVs + graph.deterministics
    drawn = pm.draw(names, n, random_seed=0, mode=UNCOMPILED)
    variables = {
        var.name: (
            ("chain", "draw", *(f"{var.name}_{k}" for k in range(var.ndim))),
            value.reshape(2, n // 2, *value.shape[1:]),
        )
        for var, value in zip(names, drawn, strict=True)
    }
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables)})


def yes_or_no_tests(rng, truth, sensitivity, specificity):
    says = np.where(truth[:, None], sensitivity, 1 - np.array(specificity))
    return ba.read(pd.DataFrame((rng.random(says.shape) < says) * 1))


def regression(model, data=DATA, **more):
    with pm.Model() as graph:
        b = pm.Normal("b", 0, 1, shape=2)
        model.to_pymc(data, prevalence=pm.math.sigmoid(b[0] + b[1] * X), **more)
    return graph


@pytest.mark.slow
def test_tables_follow_an_items_own_prevalence_and_evidence_by_bayes_rule():
    evidence = norm.logpdf(X[:, None], [0, 1])
    graph = regression(ba.EmpiricalROC(), ba.read(DATA, gold={3: 1}), evidence=evidence)
    fit = ba.from_pymc(trace := trace_of(graph), graph)
    b, table = (
        trace["posterior"][name].to_numpy().reshape(8, *shape) for name, shape in [("b", [2]), ("confusion", [3, 2, 5])]
    )
    share = expit(b[:, :1] + b[:, 1:] * X)
    joint = np.log(np.stack([1 - share, share], axis=-1)) + evidence
    for item, annotator, level in zip(DATA.item_codes, DATA.annotator_codes, DATA.level_codes, strict=True):
        joint[:, item] += np.log(table[:, annotator, :, level])
    joint[:, 3, 0] = -np.inf
    by_item = logsumexp(joint, axis=-1)
    np.testing.assert_allclose(fit.datatree["log_likelihood"]["rating"].to_numpy().reshape(8, 30), by_item)
    np.testing.assert_allclose(fit.consensus()["probability"], np.exp(joint[..., 1] - by_item).mean(axis=0))
    assert fit.prevalence()["estimate"] == pytest.approx(share.mean())


@every_generative_model
@pytest.mark.slow
def test_every_model_takes_evidence_and_answers_every_question_with_it(model, tmp_path):
    data = study_for(model, n_items=30, n_gold=4)
    n_classes = len(model.design(data).layout.classes)
    certain = np.where(np.arange(n_classes) == 1, 0, -60) * (np.arange(30) >= 10)[:, None]
    graph = model.to_pymc(data, evidence=certain)
    fit = ba.from_pymc(trace_of(graph), graph)
    assert (fit.class_probabilities().iloc[10:, 1] > 0.99).all()
    rated = fit.prevalence(scope="rated", items=range(10, 30))
    assert np.ravel(rated["estimate"]).max() > 0.9  # it allows for a favour toward these items
    assert fit.datatree["prior_predictive"]["rating"][0, :2].to_numpy().shape == (2, len(data))
    assert "takes its evidence from the user" in fit.summary()
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(ba.load(tmp_path / "fit.nc").consensus(), fit.consensus())
    fit.save(tmp_path / "bare.nc", ratings=False)
    assert all(
        30 not in node.sizes.values()
        for node in xr.load_datatree(tmp_path / "bare.nc", engine="h5netcdf")["posterior"].subtree
    )
    with pytest.warns(ba.AnnotationWarning, match="New items lack"):
        fit.predict(data)


@pytest.mark.slow
def test_a_traits_prevalence_by_item_is_each_items_chance_before_its_ratings():
    graph = regression(ba.LatentTrait())
    fit = ba.from_pymc(trace := trace_of(graph), graph)
    b = trace["posterior"]["b"].to_numpy().reshape(8, 2)
    record, share = fit._record, expit(b[:, :1] + b[:, 1:] * X)
    unrated = replace(record.design, counts=sparse.csr_array(record.design.counts.shape))
    # The cut that gives the mean share is interpolated, which moves all items' log odds alike.
    gap = logit(fit.model.item_probabilities(record.draws, unrated)[..., 1]) - logit(share)
    assert np.ptp(gap, axis=1).max() < 1e-9
    assert fit.prevalence()["estimate"] == pytest.approx(share.mean(), abs=1e-3)


@pytest.mark.slow
def test_a_users_variables_and_dimensions_may_have_our_names(tmp_path):
    with pm.Model(coords={"annotator": ["x", "y"]}) as graph:
        for name in ("a", "auc", "effect", "rating", "lacks_class", "thresholds"):
            pm.Normal(name, 7, 0.01, dims="annotator")
        ba.Binormal().to_pymc(DATA, prevalence=pm.Beta("prevalence", 3, 3))
    ba.from_pymc(trace_of(graph), graph).save(tmp_path / "fit.nc")
    fit = ba.load(tmp_path / "fit.nc")
    posterior, table = fit.datatree["posterior"], fit.annotators()
    assert all(abs(posterior[name] - 7).max() < 0.1 for name in ("a", "auc", "effect", "thresholds"))
    assert list(posterior["annotator"]) == ["x", "y"]
    np.testing.assert_allclose(
        table[["auc", "a"]].T, [posterior[f"ratings_{n}"].mean(["chain", "draw"]) for n in ("auc", "a")]
    )
    assert table["auc"].between(0, 1).all()
    assert len(fit.parameters()) == 1 + 3 * 6


@pytest.mark.slow
def test_one_graph_holds_two_sets_of_ratings():
    other = binormal_study([1, 2], 12).ratings
    with pm.Model() as graph:
        share = pm.Beta("share", 2, 2)
        for data in (DATA, other):
            ba.Binormal().to_pymc(data, prevalence=share)
    with pytest.raises(ba.DataError, match='one of: "rating", "ratings_rating"'):
        ba.from_pymc(trace := trace_of(graph), graph)
    first, second = (ba.from_pymc(trace, graph, name=name) for name in ("rating", "ratings_rating"))
    assert (len(first.annotators()), len(second.annotators())) == (3, 2)
    pd.testing.assert_series_equal(first.prevalence(), second.prevalence())


@pytest.mark.filterwarnings("ignore:Intervention expression")
@pytest.mark.slow
def test_the_report_names_what_was_added_and_replaced(tmp_path):
    with ba.Binormal().to_pymc(DATA) as graph:
        slope = pm.Normal("per_year", 0, 0.5)
        pm.Potential("<audit>", pm.logp(pm.Beta.dist(3, 7), graph["prevalence"]))
    changed = pm.do(graph, {"separation": graph["separation"] + slope * np.arange(3), "spread_leniency": 0.2})
    ba.from_pymc(trace_of(changed), changed).report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "adds per_year ~ Normal(0, 0.5); the potential &lt;audit&gt;." in page
    assert "replaces separation, spread_leniency." in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda graph: pm.do(graph, {"auc": np.full(3, 0.9)}), '"auc" only reports'),
        (lambda graph: pm.do(graph, {"thresholds": np.tile([1.0, 0, -1, -2], (3, 1))}), "thresholds rise"),
        (lambda graph: pm.observe(graph, {"rating": DATA.level_codes[::-1].astype(int)}), "observes other ratings"),
        (lambda graph: ba.Binormal().to_pymc(binormal_study([1, 2, 1.5], 30, seed=1).ratings), "built from other"),
        (lambda graph: ba.Binormal().to_pymc(ba.read(DATA, gold={0: 1})), "built from other"),
        (lambda graph: ba.EmpiricalROC().to_pymc(DATA), 'is of "empirical_roc"'),
        (lambda graph: ba.Binormal().to_pymc(DATA, prevalence=pt.as_tensor(1.5)), "lie from 0 to 1"),
        (lambda graph: pm.Model(), "observes no ratings"),
        (lambda graph: "graph", "must be a pm.Model"),
    ],
)
def test_a_graph_that_the_tables_cannot_follow_is_refused_before_sampling(change, message):
    with pytest.raises(ba.DataError, match=message):
        quick_fit(DATA, "binormal", "nuts", pymc_model=change(ba.Binormal().to_pymc(DATA)))


def test_a_trace_of_another_graph_is_refused():
    graph = ba.Binormal().to_pymc(DATA)
    other = pm.do(graph, {"thresholds": np.tile([-2.0, -1, 0, 1], (3, 1))})
    with pytest.raises(ba.DataError, match='"auc" does not follow'):
        ba.from_pymc(trace_of(other), graph)
    with pytest.raises(ba.DataError, match='it has no "b"'):
        ba.from_pymc(trace_of(graph), regression(ba.Binormal()))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"prevalence": np.full(29, 0.5)}, r"prevalence has the shape \(29,\)"),
        ({"prevalence": 30}, "shares from 0 to 1"),
        ({"prevalence": pd.Series(0.5, range(1, 31))}, 'no row for the item "0"'),
        ({"evidence": X}, "a column for each of the 2 classes"),
        ({"evidence": "outcome"}, "must be a tensor or an array"),
    ],
)
def test_a_prevalence_or_evidence_that_does_not_fit_is_named(given, message):
    with pytest.raises(ba.DataError, match=message):
        ba.Binormal().to_pymc(DATA, **given)


def test_a_pandas_prevalence_is_matched_by_item():
    share = pd.Series(expit(X), DATA.items)
    graphs = [ba.Binormal().to_pymc(DATA, prevalence=given) for given in (share[::-1], share.to_numpy())]
    np.testing.assert_allclose(*(graph["item_log_weight"].eval(mode=UNCOMPILED) for graph in graphs))


@every_generative_model
def test_a_printed_model_shows_its_priors(model):
    graph = model.to_pymc(study_for(model, n_items=20))
    printed = " ".join(
        pm.printing.str_for_dist(prior, named_vars=set(graph.named_vars.values())) for prior in graph.free_RVs
    )
    assert "<" not in printed.replace("Dirichlet(<constant>)", "")  # PyMC prints no vector
    assert "spread_" in printed


@every_generative_model
@pytest.mark.slow
def test_the_stock_log_prior_is_the_graphs(model):
    fit = quick_fit(data := study_for(model, n_items=40), model, "laplace", draws=4)
    theirs = ba.from_pymc(fit.datatree, model.to_pymc(data)).datatree["log_prior"].to_dataset()
    xr.testing.assert_allclose(fit.datatree["log_prior"].to_dataset(), theirs)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_prior_sensitivity_and_prior_against_posterior_work():
    tree = quick_fit(DATA, ba.Binormal(prevalence=(80, 20)), "laplace").datatree
    assert float(tree["prior"]["prevalence"].mean()) == pytest.approx(0.8, abs=0.01)
    sensitivity = az.psense_summary(tree, var_names=["prevalence", "auc"], prior_var_names=["prevalence"])["prior"]
    assert sensitivity.idxmax() == "prevalence"
    assert az.plot_prior_posterior(tree, var_names=["prevalence"], backend="none") is not None


@pytest.mark.slow
def test_a_regression_of_the_prevalence_finds_its_slope():
    rng = np.random.default_rng(0)
    truth = rng.random(1000) < expit(2 * (x := rng.normal(size=1000)) - 1)
    data, model = yes_or_no_tests(rng, truth, [0.75] * 3, [0.85] * 3), ba.EmpiricalROC()
    with pm.Model() as graph:
        b = pm.Normal("b", 0, 2, shape=2)
        model.to_pymc(data, prevalence=pm.math.sigmoid(b[0] + b[1] * x))
    fit = quick_fit(data, model, "nuts", pymc_model=graph, **SMALL)
    slope = fit.datatree["posterior"]["b"][..., 1]
    assert abs(slope.mean() - 2) < 3.5 * slope.std() < 1.2
    right = [(one.consensus()["label"] == truth).mean() for one in (fit, quick_fit(data, model))]
    assert right[0] > right[1]


@pytest.mark.slow
def test_an_outcomes_effect_is_not_shrunk_by_noisy_ratings():
    rng = np.random.default_rng(0)
    truth = rng.random(1500) < 0.4
    outcome, data = rng.normal(2.0 * truth), yes_or_no_tests(rng, truth, [0.75] * 3, [0.75] * 3)
    with pm.Model() as graph:
        means = pm.Normal("base", 0, 2) + pm.Normal("change", 0, 3) * np.array([0, 1])
        ba.EmpiricalROC().to_pymc(data, evidence=pm.logp(pm.Normal.dist(means, 1), outcome[:, None]))
    fit = quick_fit(data, "empirical_roc", "nuts", pymc_model=graph, **SMALL)
    assert float(fit.datatree["posterior"]["change"].mean()) == pytest.approx(2, abs=0.2)
    with pytest.raises(ba.DataError, match="different evidence"):
        ba.compare([fit, quick_fit(data, "empirical_roc", "laplace")])


@pytest.mark.slow
def test_plain_sampling_switches_no_labels_and_gives_our_fit():
    data = yes_or_no_tests(rng := np.random.default_rng(0), rng.random(400) < 0.4, [0.8] * 4, [0.85] * 4)
    graph = ba.EmpiricalROC().to_pymc(data)
    trace = pm.sample(400, tune=400, chains=4, model=graph, random_seed=0, progressbar=False)
    assert float(az.rhat(trace, var_names=["auc"])["auc"].max()) < 1.05
    ours = quick_fit(data, "empirical_roc", "nuts", **SMALL).annotators()["auc"]
    np.testing.assert_allclose(ba.from_pymc(trace, graph).annotators()["auc"], ours, atol=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Intervention expression")
def test_setting_one_tests_table_reaches_the_likelihood():
    data = yes_or_no_tests(rng := np.random.default_rng(0), rng.random(4000) < 0.3, [0.7, 0.95], [0.99, 0.9])
    graph = ba.EmpiricalROC().to_pymc(data)
    changed = pm.do(graph, {"confusion": graph["confusion"][0].set(np.array([[0.99, 0.01], [0.3, 0.7]]))})
    fit = quick_fit(data, "empirical_roc", "nuts", pymc_model=changed, **SMALL)
    assert fit.prevalence().tolist() == pytest.approx([0.3] * 3, abs=0.06)
    assert fit.annotators()["auc"].iloc[0] == pytest.approx(0.845)


@pytest.mark.slow
def test_a_private_name_that_has_moved_costs_only_speed(monkeypatch):
    import nutpie.compile_pymc

    import bayes_annot.inference.nuts as package

    for name in ("chains", "native"):
        monkeypatch.delitem(sys.modules, f"{package.__name__}.{name}", raising=False)
        monkeypatch.delattr(package, name, raising=False)
    monkeypatch.delattr(nutpie.compile_pymc, "address_as_void_pointer")
    data = yes_or_no_tests(rng := np.random.default_rng(0), rng.random(400) < 0.4, [0.8] * 4, [0.85] * 4)
    with pytest.warns(ba.AnnotationWarning, match="address_as_void_pointer.*pm.sample was used"):
        fit = quick_fit(data, "empirical_roc", "nuts", draws=150, tune=150, chains=1)
    np.testing.assert_allclose(fit.annotators()["auc"], quick_fit(data, "empirical_roc").annotators()["auc"], atol=0.02)
