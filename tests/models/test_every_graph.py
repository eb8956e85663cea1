"""Each PyMC graph against the NumPy model. The graphs are evaluated uncompiled, which is quick at this size."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from cases import every_generative_model, study_for, table_for
from pymc.blocking import DictToArrayBijection, RaveledVars
from pymc.initial_point import make_initial_point_fn
from scipy.optimize import minimize

import bayes_annot as ba
from bayes_annot.distributions.backend import UNCOMPILED
from bayes_annot.inference.em.loop import InMemory, optimise
from bayes_annot.inference.options import EMOptions
from bayes_annot.models.draws import as_draws, one_draw


def function_of(graph, outputs):
    outputs = graph.replace_rvs_by_values(outputs)
    return graph.compile_fn(outputs, inputs=graph.value_vars, mode=UNCOMPILED, on_unused_input="ignore")


def point_at(graph, parameters):
    model = graph["rating"].owner.op.origin.model
    views = model.hierarchy(model.design(graph["rating"].owner.op.origin.data).layout).by_kind(as_draws(parameters))
    values = {rv: (one_draw(views, 0) | parameters)[rv.name] for rv in graph.free_RVs}
    return make_initial_point_fn(model=graph, overrides=values, jitter_rvs=set(), return_transformed=True)(0)


@every_generative_model
@pytest.mark.parametrize("n_gold", [0, 10], ids=["no gold", "gold"])
def test_the_graph_has_the_numpy_likelihood(model, n_gold):
    data = study_for(model, n_gold=n_gold)
    design = model.design(data)
    parameters = model.prior_draw(design.layout, np.random.default_rng(1))
    expected = model.item_log_likelihood(as_draws(parameters), design)[0, design.row]
    of_em = {name: value for name, value in parameters.items() if "insight" not in name}
    by_row = model.item_log_likelihood(as_draws(of_em), design)[0]
    assert model.expect(of_em, design).log_likelihood == pytest.approx(by_row @ design.weight, abs=1e-8)

    public = model.to_pymc(data)
    [by_item] = function_of(public, public.logp([public["rating"]], sum=False))(point_at(public, parameters))
    np.testing.assert_allclose(by_item, expected, rtol=0, atol=1e-8)

    derived = as_draws(parameters) | model.derived(as_draws(parameters), design)
    names = ["prevalence", design.layout.truth.score]
    for name, value in zip(
        names, function_of(public, [public[name] for name in names])(point_at(public, parameters)), strict=True
    ):
        np.testing.assert_allclose(value, derived[name][0], atol=2e-3)


@every_generative_model
@pytest.mark.parametrize("n_gold", [0, 10], ids=["no gold", "gold"])
@pytest.mark.slow
def test_the_graph_weighs_probabilities_as_numpy_does(model, n_gold):
    if model.uses_features:
        pytest.skip("it takes no probabilities")
    table, options = table_for(model, n_gold=n_gold)
    classes, rng = model.design(study_for(model)).layout.classes, np.random.default_rng(1)
    given = pd.DataFrame(rng.dirichlet(np.ones(len(classes)), 100), columns=classes)
    data = ba.read(table, probabilities=given, **options)
    design, public = model.design(data), model.to_pymc(data)
    parameters = model.prior_draw(design.layout, rng)
    outputs = [*public.logp([public["rating"]], sum=False), public["trust_mean"]]
    by_item, parameters["trust_mean"] = function_of(public, outputs)(point_at(public, parameters))
    np.testing.assert_allclose(by_item, model.item_log_likelihood(as_draws(parameters), design)[0], rtol=0, atol=1e-8)


@every_generative_model
@pytest.mark.parametrize("n_gold", [0, 10], ids=["no gold", "gold"])
@pytest.mark.slow
def test_the_em_map_is_the_mode_of_the_graph(model, n_gold):
    model = replace(model, insight=0) if isinstance(model, ba.LatentTrait) else model  # EM leaves it out
    data = study_for(model, n_items=60, n_gold=n_gold)
    optimum = optimise(model, InMemory(model.design(data)), EMOptions(tol=1e-14), with_prior=True, seed=0)
    estimate = one_draw(optimum.draws, 0)
    named = estimate | one_draw(model.hierarchy(model.design(data).layout).by_kind(optimum.draws), 0)
    scales = {name: value for name, value in named.items() if "spread" in name and name != "spread"}
    scales |= {"link": estimate["link"]} if isinstance(model, ba.LookAlike) else {}  # EM holds it at its centre
    graph = pm.do(model.to_pymc(data), scales)
    density = graph.logp(jacobian=False)
    evaluate = function_of(graph, [density, *pytensor.grad(density, graph.value_vars)])
    at_em = DictToArrayBijection.map(point_at(graph, estimate))

    def loss(x):
        value, *gradient = evaluate(DictToArrayBijection.rmap(RaveledVars(x, at_em.point_map_info)))
        return -value, -np.concatenate([np.ravel(part) for part in gradient])

    nearby = at_em.data + np.random.default_rng(0).normal(0, 0.1, len(at_em.data))
    direct = minimize(loss, nearby, jac=True, method="L-BFGS-B", options={"ftol": 1e-14, "gtol": 1e-6})
    np.testing.assert_allclose(direct.x, at_em.data, atol=2e-3)


@every_generative_model
@pytest.mark.slow
def test_the_graph_samples_forward(model):
    data = study_for(model, n_items=30)
    prior = pm.sample_prior_predictive(20, model.to_pymc(data), random_seed=0, compile_kwargs={"mode": UNCOMPILED})
    assert prior["prior_predictive"]["rating"].shape == (1, 20, len(data))
    assert set(np.unique(prior["prior_predictive"]["rating"])) == set(range(len(data.levels)))
    if "thresholds" in prior["prior"]:
        assert (prior["prior"]["thresholds"].diff("boundary") > 0).all()
