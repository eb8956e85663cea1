"""The curvature from one pass, against second differences of the log posterior itself."""

import numpy as np
import pytest
from cases import em_run, prepared, study_for

import bayes_annot as ba
from bayes_annot.inference.laplace import curvature

MODELS = [ba.EmpiricalROC(), ba.Binormal(), ba.DawidSkene(), ba.LatentTrait(), ba.LatentGrade()]


@pytest.mark.parametrize("products_a_pair", [0, np.inf], ids=["by pairs", "whole"])
@pytest.mark.parametrize("n_gold", [0, 25], ids=["no gold", "gold"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_louis_gives_the_second_derivative_along_any_direction(model, n_gold, products_a_pair, monkeypatch):
    monkeypatch.setattr(curvature, "PRODUCTS_A_PAIR", products_a_pair)
    monkeypatch.setattr(curvature, "AT_ONCE", 3000)
    data, rng = study_for(model, n_items=400, n_gold=n_gold), np.random.default_rng(0)
    model, design = prepared(model, data)
    assert design.weight.max() > 1
    em, x = em_run(model, design)
    point = em.at(x + rng.normal(0, 0.1, len(x)))
    matrix = curvature.louis(em.solver, em.data, point)
    for direction in [*rng.normal(size=(6, len(x))), *np.eye(len(x))[-3:]]:
        up, down = (em.at(point.x + step * direction).objective for step in (2e-4, -2e-4))
        assert direction @ matrix @ direction == pytest.approx((2 * point.objective - up - down) / 4e-8, rel=1e-4)
