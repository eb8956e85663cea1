"""Each PyMC graph against the NumPy model. The graphs are evaluated uncompiled, which is quick at this size."""

import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from cases import em_run, every_generative_model, prepared, study_for, table_for
from pymc.initial_point import make_initial_point_fn

import bayes_annot as ba
from bayes_annot.distributions.ratings import UNCOMPILED
from bayes_annot.models.draws import as_draws, one_draw


def function_of(graph, outputs):
    outputs = graph.replace_rvs_by_values(outputs)
    return graph.compile_fn(outputs, inputs=graph.value_vars, mode=UNCOMPILED, on_unused_input="ignore")


def by_name(graph, parameters):
    origin = graph["rating"].owner.op.origin
    views = origin.model.hierarchy(origin.model.design(origin.data).layout).by_kind(as_draws(parameters))
    return one_draw(views, 0) | parameters


def point_at(graph, parameters):
    values = {rv: by_name(graph, parameters)[rv.name] for rv in graph.free_RVs}
    return make_initial_point_fn(model=graph, overrides=values, jitter_rvs=set(), return_transformed=True)(0)


def assert_one_density(model, data):
    """The graph's log posterior and EM's objective differ by a constant, and have the same gradient."""
    graph, rng = model.to_pymc(data), np.random.default_rng(0)
    em, start = em_run(*prepared(model, data))
    transforms = [graph.rvs_to_transforms[rv] for rv in graph.free_RVs]
    forward = [t.forward(rv, *rv.owner.inputs) if t else rv for rv, t in zip(graph.free_RVs, transforms, strict=True)]
    unconstrained = pytensor.function(graph.free_RVs, forward, UNCOMPILED)
    density = graph.logp([*graph.basic_RVs, *(one for one in graph.potentials if one.name != "anchor")])
    evaluate = pytensor.function(graph.value_vars, [density, *pytensor.grad(density, graph.value_vars)], UNCOMPILED)

    def values_at(x):
        named = by_name(graph, em.solver.estimate(x, None))
        return unconstrained(*(np.asarray(named[rv.name], float) for rv in graph.free_RVs))

    constants = []
    for x in start + rng.normal(0, 0.2, (2, len(start))):
        point, (value, *gradient) = em.at(x), evaluate(*values_at(x))
        constants.append(value - point.objective)
        for direction in rng.normal(size=(3, len(x))):
            up, down = values_at(x + 1e-6 * direction), values_at(x - 1e-6 * direction)
            of_graph = sum(np.vdot(g, (a - b) / 2e-6) for g, a, b in zip(gradient, up, down, strict=True))
            assert em.solver.gradient(x, point.expected) @ direction == pytest.approx(of_graph, rel=1e-5, abs=1e-4)
    assert constants[0] == pytest.approx(constants[1], abs=1e-7)


@every_generative_model
@pytest.mark.parametrize("n_gold", [0, 10], ids=["no gold", "gold"])
def test_the_page_and_the_fast_path_are_one_density_with_default_options(model, n_gold):
    assert_one_density(model, study_for(model, n_items=60, n_gold=n_gold))


def structured(model, structure):
    table, options = table_for(model, n_items=60, n_gold=10)
    rng, classes = np.random.default_rng(1), model.design(study_for(model)).layout.classes
    match structure:
        case "probabilities":
            options["probabilities"] = pd.DataFrame(rng.dirichlet(np.ones(len(classes)), 50), columns=classes)
        case "formulas":
            options["item_data"] = pd.DataFrame({"age": rng.normal(size=60)})
            options["annotator_data"] = pd.DataFrame({"years": [1, 2, 4, 3, 9]})
            model = model.with_formulas({"skill": "years"} | ({"truth": "age"} if "truth" in model.roles else {}))
        case "reference":
            options["reference"] = [0, 1]
        case "known":
            model = type(model)(known={0: ba.Known(accuracy=0.8)})
        case "prevalence":
            model = type(model)(prevalence=0.3)
        case "reversed":
            options["gold"] = 1 - table_for(model, n_items=60, n_gold=40)[1]["gold"]
        case "unused level":
            options["levels"] = [1, 2, 3, 4]
        case "questions":
            table = table.assign(item=table["item"] // 3, question=table["item"] % 3)
            options["gold"] = options["gold"].set_axis([options["gold"].index // 3, options["gold"].index % 3])
        case "one rating":
            table = table.groupby("item").head(1)
    return model, ba.read(table, **options)


STRUCTURES = {
    ba.LatentTrait(): ["probabilities", "formulas", "reference", "known", "prevalence", "reversed", "one rating"],
    ba.LatentGrade(): ["probabilities", "formulas", "reference", "known", "unused level", "one rating"],
    ba.LookAlike(): ["probabilities", "formulas", "one rating"],
    ba.Binormal(): ["probabilities", "formulas", "known"],
    ba.DawidSkene(): ["formulas", "known"],
}


@pytest.mark.parametrize(
    ("model", "structure"),
    [pytest.param(model, one, id=f"{model.name}, {one}") for model, each in STRUCTURES.items() for one in each],
)
@pytest.mark.slow
def test_they_are_one_density_whatever_the_study_adds(model, structure):
    assert_one_density(*structured(model, structure))


@pytest.mark.parametrize("model", [ba.LatentTrait(), ba.LatentGrade(), ba.DawidSkene()], ids=lambda model: model.name)
@pytest.mark.slow
def test_they_are_one_density_with_several_questions(model):
    assert_one_density(*structured(model, "questions"))


@pytest.mark.slow
def test_building_the_default_graph_passes_through_few_files():
    data, files = ba.example(), set()
    ba.LatentTrait().to_pymc(data)  # so that imports are not counted
    sys.setprofile(lambda frame, event, _: files.add(frame.f_code.co_filename))
    try:
        ba.LatentTrait().to_pymc(data)
    finally:
        sys.setprofile(None)
    ours = {name for name in files if name.startswith(ba.__path__[0])}
    assert 3 < len(ours) <= 15, sorted(ours)


@every_generative_model
@pytest.mark.parametrize("n_gold", [0, 10], ids=["no gold", "gold"])
@pytest.mark.slow
def test_the_graph_has_the_numpy_likelihood(model, n_gold):
    data = study_for(model, n_gold=n_gold)
    model, design = prepared(model, data)
    parameters = model.prior_draw(design.layout, np.random.default_rng(1))
    expected = model.item_log_likelihood(as_draws(parameters), design)[0, design.row]
    assert model.e_step(design.layout).expect(parameters, design).log_likelihood == pytest.approx(expected.sum())

    public = model.to_pymc(data)
    [by_item] = function_of(public, public.logp([public["rating"]], sum=False))(point_at(public, parameters))
    np.testing.assert_allclose(by_item, expected, rtol=0, atol=1e-8)

    if "face_value" in parameters:  # a page scores annotators by the states alone
        parameters |= {"face_value_log_odds": np.array(-40.0), "face_value": np.array(0.0)}
        parameters |= {"insight": 0 * parameters["insight"]} if "insight" in parameters else {}
    derived = as_draws(parameters) | model.derived(as_draws(parameters), design)
    names = [name for name in ("prevalence", design.layout.truth.score) if name in public.named_vars]
    for name, value in zip(
        names, function_of(public, [public[name] for name in names])(point_at(public, parameters)), strict=True
    ):
        np.testing.assert_allclose(value, derived[name][0], atol=2e-3)


@every_generative_model
@pytest.mark.slow
def test_the_graph_samples_forward(model):
    data = study_for(model, n_items=30)
    prior = pm.sample_prior_predictive(20, model.to_pymc(data), random_seed=0, compile_kwargs={"mode": UNCOMPILED})
    assert prior["prior_predictive"]["rating"].shape == (1, 20, len(data))
    assert set(np.unique(prior["prior_predictive"]["rating"])) == set(range(len(data.levels)))
    if "thresholds" in prior["prior"]:
        assert (prior["prior"]["thresholds"].diff("boundary") > 0).all()
