"""The sampler's fast density against the plain graph that defines each model, and its kernels against SciPy."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from cases import binormal_study, every_generative_model, quick_fit, study_for
from pymc.initial_point import make_initial_point_fn
from scipy.special import logsumexp, softmax
from scipy.stats import norm

import bayes_annot as ba
from bayes_annot.inference.nuts import UNCOMPILED, native
from bayes_annot.inference.nuts.native import Density
from bayes_annot.models.fused import normal
from bayes_annot.models.fused.graph import log_posterior
from bayes_annot.models.fused.sweeps import Rows, sum_out


def graph_and_point(model, data):
    model = model.resolved(data.annotators, len(data) / len(data.items))
    graph = model.graph().build(model, data, model.design(data), collapsed=True)
    point, rng = make_initial_point_fn(model=graph, return_transformed=True)(0), np.random.default_rng(0)
    return graph, {name: np.asarray(rng.normal(value, 0.4)) for name, value in point.items()}


def value_and_gradient(graph, density, point):
    outputs = [density, *pytensor.grad(density, graph.value_vars)]
    value, *slopes = graph.compile_fn(outputs, inputs=graph.value_vars, mode=UNCOMPILED)(point)
    return np.concatenate([[value], *map(np.ravel, slopes)])


@every_generative_model
@pytest.mark.parametrize("n_gold", [0, 10], ids=["no gold", "gold"])
def test_the_fused_density_and_gradient_are_the_graphs(model, n_gold):
    graph, point = graph_and_point(model, study_for(model, n_gold=n_gold))
    fused, plain = (value_and_gradient(graph, density, point) for density in (log_posterior(graph), graph.logp()))
    np.testing.assert_allclose(fused, plain, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("n_levels", [2, 7])
def test_the_fused_density_serves_any_scale_and_a_lopsided_prior(n_levels):
    model = ba.Binormal(prevalence=(1.5, 7))
    graph, point = graph_and_point(model, model.simulate(60, 4, n_levels, seed=0).ratings)
    fused, plain = (value_and_gradient(graph, density, point) for density in (log_posterior(graph), graph.logp()))
    np.testing.assert_allclose(fused, plain, rtol=1e-9, atol=1e-8)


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

    value, by_group, by_cell = sum_out(log_prior, table, Rows.of(design))
    weighted = design.weight[:, None] * softmax(scores, axis=1)
    assert value == pytest.approx(design.weight @ logsumexp(scores, axis=1), rel=1e-12)
    np.testing.assert_allclose(by_cell, design.counts.T @ weighted, atol=1e-8)
    np.testing.assert_allclose(by_group, np.eye(3)[design.gold + 1].T @ weighted, atol=1e-8)


@pytest.mark.slow
def test_one_c_function_gives_the_graphs_density_on_data_of_any_size():
    small, large = binormal_study([1, 2, 1.5], 40).ratings, study_for(ba.Binormal(), n_gold=10)
    functions = []
    for data in (small, large):
        graph, point = graph_and_point(ba.Binormal(), data)
        density = Density.of(graph, point)
        x = np.concatenate([point[value.name].ravel() for value in graph.value_vars])
        np.testing.assert_allclose(np.hstack(density(x)), value_and_gradient(graph, graph.logp(), point), atol=1e-8)
        assert density(np.full(len(x), np.nan))[0] == -np.inf
        functions.append(density.function)
    assert functions[0] is functions[1]

    native._RECENT.clear()  # as in a new process
    assert Density.of(graph, point).function.cache_hits == 1


@pytest.mark.slow
def test_a_changed_model_is_sampled_with_its_change():
    data = binormal_study([1, 2, 1.5], 60).ratings
    with ba.Binormal().to_pymc(data) as changed:
        pm.Potential("rare", pm.logp(pm.Beta.dist(2000, 8000), changed["prevalence"]))
    fit = quick_fit(data, "binormal", "nuts", pymc_model=changed, draws=100, tune=150, chains=2)
    assert fit.prevalence()["estimate"] == pytest.approx(0.2, abs=0.01)
