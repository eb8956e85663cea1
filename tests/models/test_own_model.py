"""The model that the contributors' page defines, outside the package."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit
from test_every_graph import function_of, point_at

import bayes_annot as ba
from bayes_annot.models.draws import as_draws

PAGE = (Path(__file__).parents[2] / "docs/contributing.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def model():
    names = {"__name__": __name__}
    exec(re.findall(r"^```python\n(.*?)^```", PAGE, re.S | re.M)[0], names)
    return names["LogisticROC"]()


@pytest.fixture(scope="module")
def study(model):
    given = {"prevalence": 0.4, "skill": [1.5, 2.5, 3.5, 2], "thresholds": [-1.5, 0, 1.5]}
    return model.simulate(3000, 4, 4, parameters=given, seed=0)


@pytest.mark.parametrize("method", ["ml", "map", "laplace"])
def test_it_recovers_its_parameters_with_no_derivative_written(model, study, method):
    fit = quick_fit(study.ratings, model, method)
    assert fit.converged
    np.testing.assert_allclose(fit.datatree["posterior"]["skill"].mean(["chain", "draw"]), [1.5, 2.5, 3.5, 2], atol=0.5)


def test_its_graph_has_its_likelihood(model, study):
    graph, design = model.to_pymc(study.ratings), model.design(study.ratings)
    parameters = model.prior_draw(design.layout, np.random.default_rng(0))
    [by_item] = function_of(graph, graph.logp([graph["rating"]], sum=False))(point_at(graph, parameters))
    np.testing.assert_allclose(by_item, model.item_log_likelihood(as_draws(parameters), design)[0, design.row])


@pytest.mark.slow
def test_it_is_saved_by_name_and_opens_only_where_it_is_defined(model, study, tmp_path):
    fit = quick_fit(study.ratings, model)
    fit.save(tmp_path / "fit.nc")
    fit.report(tmp_path / "page.html")
    pd.testing.assert_frame_equal(ba.load(tmp_path / "fit.nc").annotators(), fit.annotators())
    command = [sys.executable, "-c", "import bayes_annot; bayes_annot.load('fit.nc')"]
    assert (
        "import or define its class first"
        in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    )


@pytest.mark.slow
def test_it_is_sampled(model, study):
    sampled = quick_fit(study.ratings, model, "nuts", draws=300, tune=300, chains=2).annotators()
    np.testing.assert_allclose(sampled["auc"], quick_fit(study.ratings, model).annotators()["auc"], atol=0.005)
