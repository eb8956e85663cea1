"""Hui and Walter's design, with default options."""

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit

HERDS = pd.DataFrame({"herd": np.repeat(["a", "b"], 1000)})
BY_HERD = {"formulas": {"truth": "herd"}, "item_data": HERDS}
SENSITIVITY, SPECIFICITY = np.array([0.7, 0.9, 0.8, 0.6]), np.array([0.95, 0.9, 0.97, 0.99])


def results_of(n_tests):
    rng = np.random.default_rng(n_tests)
    sick = rng.random(2000) < np.where(HERDS["herd"] == "a", 0.1, 0.6)
    results = rng.random((2000, 4)) < np.where(sick[:, None], SENSITIVITY, 1 - SPECIFICITY)
    return 1 * results[:, :n_tests], pd.Series(sick)


@pytest.mark.parametrize("n_tests", [2, 3, 4])
def test_tests_are_taken_to_err_alike_in_every_population(n_tests):
    results, sick = results_of(n_tests)
    fit = quick_fit(results, "auto", "laplace", **BY_HERD)
    found, points = fit.prevalence_by("herd", 0.999), fit.operating_point(1, 0.999)
    pd.testing.assert_frame_equal(found, fit.prevalence_by("herd", 0.999, bias=0))
    assert sick.groupby(HERDS["herd"]).mean().between(found["low"], found["high"]).all()
    assert found.eval("high - low").max() < 0.15
    assert pd.Series(SENSITIVITY[:n_tests]).between(*points[["sensitivity_low", "sensitivity_high"]].T.to_numpy()).all()


def test_groups_that_the_formula_does_not_name_may_still_be_favoured():
    fit, parity = quick_fit(results_of(2)[0], "auto", **BY_HERD), HERDS.index.to_series() % 2
    pd.testing.assert_frame_equal(fit.prevalence_by(parity), fit.prevalence_by(parity, bias=0.45))


def test_judges_of_a_matter_of_degree_are_not_taken_for_independent_tests():
    rng = np.random.default_rng(0)
    degree = rng.normal(np.where(HERDS["herd"] == "a", -1.2, 0.25))
    assert (
        quick_fit(1 * (rng.normal(1.5 * degree[:, None], size=(2000, 4)) > 0), "auto", **BY_HERD).model.name
        == "latent_trait"
    )
