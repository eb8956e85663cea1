"""The sampler's fast density against the plain graph that defines each model, and its kernels against SciPy."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from cases import binormal_study, every_generative_model, quick_fit, study_for
from operation_cases import rubric
from scipy import sparse
from scipy.special import logsumexp, softmax
from scipy.stats import norm

import bayes_annot as ba
from bayes_annot.distributions.ratings import UNCOMPILED
from bayes_annot.inference.graphs.rewrite import LogPosterior
from bayes_annot.inference.nuts import native
from bayes_annot.inference.nuts.native import Density
from bayes_annot.numerics.compiled import normal
from bayes_annot.numerics.compiled.sweeps import sum_out
from bayes_annot.numerics.rows import Rows


def near_the_start(posterior):
    x = np.random.default_rng(0).normal(posterior.start, 0.3)
    parts = np.split(x, np.cumsum([like.size for like in posterior.first.values()])[:-1])
    return x, [part.reshape(like.shape) for part, like in zip(parts, posterior.first.values(), strict=True)]


def value_and_gradient(density, inputs, values):
    outputs = [density, *pytensor.grad(density, inputs, disconnected_inputs="ignore")]
    return np.hstack([np.ravel(part) for part in pytensor.function(inputs, outputs, UNCOMPILED)(*values)])


def assert_rewrite_changes_nothing(graph):
    posterior = LogPosterior.of(graph, {})
    x, values = near_the_start(posterior)
    fast = value_and_gradient(posterior.logp, posterior.inputs, posterior.arguments(x))
    plain = value_and_gradient(graph.logp(), list(posterior.first), values)
    assert np.isfinite(plain).all()
    np.testing.assert_allclose(fast, plain, rtol=1e-9, atol=1e-8)


@every_generative_model
@pytest.mark.parametrize("n_gold", [0, 10], ids=["no gold", "gold"])
@pytest.mark.slow
def test_the_kernels_give_the_graphs_density_and_gradient(model, n_gold):
    assert_rewrite_changes_nothing(model.to_pymc(study_for(model, n_gold=n_gold)))


@pytest.mark.slow
def test_the_kernels_serve_several_questions():
    table, truth = rubric("binary", 20)
    assert_rewrite_changes_nothing(ba.LatentTrait().to_pymc(ba.read(table, gold=truth.loc[:4])))


@pytest.mark.parametrize("n_levels", [2, 7])
@pytest.mark.slow
def test_the_kernels_serve_any_scale_and_a_lopsided_prior(n_levels):
    model = ba.Binormal(prevalence=(1.5, 7))
    assert_rewrite_changes_nothing(model.to_pymc(model.simulate(60, 4, n_levels, seed=0).ratings))


@pytest.mark.parametrize("model", [ba.Binormal(), ba.LatentTrait(nodes=11)], ids=repr)
@pytest.mark.slow
def test_the_kernels_serve_a_graph_that_a_user_built_on_and_changed(model):
    data, x = study_for(model, n_items=40, n_gold=5), np.linspace(-1, 1, 40)
    with pm.Model() as graph:
        b, scale = pm.Normal("b", [0, 1], 2), pm.HalfNormal("scale")
        evidence = 800 + scale * np.stack([x, -x], axis=1)  # its exponential would overflow
        model.to_pymc(data, prevalence=pm.math.sigmoid(b[0] + b[1] * x), evidence=evidence)
        pm.Normal("opinion", graph["leniency"], scale, observed=np.zeros(5))
    assert_rewrite_changes_nothing(pm.do(graph, {"spread_leniency": 0.3, "typical_spacing": graph["b"][0] / 4}))


def test_normal_masses_keep_ten_digits_far_into_both_tails():
    lower = np.linspace(-36, 35.5, 573)
    upper = lower + 0.5
    mass, density = normal.intervals(np.stack([lower, upper], axis=-1)[None])
    between = np.where(lower > 0, norm.sf(lower) - norm.sf(upper), norm.cdf(upper) - norm.cdf(lower))
    np.testing.assert_allclose(mass[0], [norm.cdf(lower), between, norm.sf(upper)], rtol=1e-10)
    np.testing.assert_allclose(density[0].T, norm.pdf([lower, upper]), rtol=1e-10)


@pytest.mark.parametrize("n_states", [2, 41])
def test_the_sweep_is_exact_where_a_product_of_probabilities_underflows(n_states):
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(60), [2] * 30 + [150] * 28 + [3000] * 2)
    ratings = {"item": item, "annotator": rng.integers(4, size=len(item)), "rating": rng.integers(3, size=len(item))}
    design = ba.Binormal().design(ba.read(pd.DataFrame(ratings), gold={0: 1, 40: 0, 59: 1}))
    log_prior, table = np.log(rng.dirichlet(np.ones(n_states), 3)), rng.uniform(0.1, 0.6, (12, n_states))
    scores = design.counts @ np.log(table) + log_prior[design.gold + 1]
    assert scores.max(axis=1).min() < np.log(1e-308)

    value, by_group, by_cell = sum_out(log_prior, table, Rows(design.counts, design.weight, design.gold + 1).packed)
    weighted = design.weight[:, None] * softmax(scores, axis=1)
    assert value == pytest.approx(design.weight @ logsumexp(scores, axis=1), rel=1e-12)
    np.testing.assert_allclose(by_cell, design.counts.T @ weighted, atol=1e-8)
    np.testing.assert_allclose(by_group, np.eye(3)[design.gold + 1].T @ weighted, atol=1e-8)


def test_the_sweep_is_exact_where_a_product_of_rows_overflows():
    rows = Rows(sparse.csr_array(np.ones((2000, 1))), np.ones(2000), np.zeros(2000, dtype=int))
    value = sum_out(np.zeros((1, 8)), np.full((1, 8), 0.5), rows.packed)[0]
    assert value == pytest.approx(2000 * np.log(4))


@pytest.mark.parametrize("model", [ba.Binormal(), ba.LatentTrait()], ids=lambda model: model.name)
@pytest.mark.slow
def test_one_c_function_gives_the_graphs_density_on_data_of_any_size(model):
    functions = []
    for separation, n_items in (([1, 2, 1.5, 1, 1], 40), ([1, 2, 1.5, 1, 1, 2, 2, 1, 1], 120)):
        graph = model.to_pymc(binormal_study(separation, n_items).ratings)
        density = Density.of(posterior := LogPosterior.of(graph, {}))
        x, values = near_the_start(posterior)
        np.testing.assert_allclose(
            np.hstack(density(x)), value_and_gradient(graph.logp(), list(posterior.first), values), atol=1e-8
        )
        assert density(np.full(len(x), np.nan))[0] == -np.inf
        functions.append(density.function)
    assert functions[0] is functions[1]

    native._c_function.cache_clear()  # as in a new process
    assert Density.of(posterior).function.cache_hits == 1


@pytest.mark.slow
def test_a_changed_model_is_sampled_with_its_change():
    data = binormal_study([1, 2, 1.5], 60).ratings
    with ba.Binormal().to_pymc(data) as changed:
        pm.Potential("rare", pm.logp(pm.Beta.dist(2000, 8000), changed["prevalence"]))
    fit = quick_fit(data, "binormal", "nuts", pymc_model=changed, draws=100, tune=150, chains=2)
    assert fit.prevalence()["estimate"] == pytest.approx(0.2, abs=0.01)
