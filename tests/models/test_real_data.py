"""The default fit on public ratings whose truth is known."""

import methods
import pandas as pd
import pytest
from cases import quick_fit
from sklearn.metrics import log_loss, roc_auc_score


@pytest.mark.parametrize("name", ["vandyke", "kundel", "anger", "bluebird", "rte"])
def test_auto_ranks_as_well_as_the_mean_and_is_better_calibrated_than_em_roc(shared, name):
    folder = shared / "data" / name
    truth = pd.read_csv(folder / "truth.csv", dtype={"item": str}).set_index("item")["truth"]
    auto, mean, paper = (
        quick_fit(folder / "ratings.csv", *how).consensus()["probability"].loc[truth.index].clip(1e-6, 1 - 1e-6)
        for how in (("auto", "map"), ("mean_rating", "ml"), ("empirical_roc", "ml"))
    )
    assert roc_auc_score(truth, auto) > roc_auc_score(truth, mean) - 0.015
    assert log_loss(truth, auto) < log_loss(truth, paper) / 2


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("vandyke", marks=pytest.mark.slow),
        *(pytest.param(name, marks=pytest.mark.exhaustive) for name in ("rte", "web")),
    ],
)
def test_nuts_converges_and_the_quicker_methods_match_it(shared, name):
    found = methods.compared(shared / "data" / name)
    assert found["converged"]
    assert found["log loss, nuts"] < found["log loss, map"] + 0.01
    assert found["AUC width, laplace / nuts"] == pytest.approx(1, abs=0.2)
