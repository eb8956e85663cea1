"""Parameters in the papers' notation, held to the papers' own equations."""

import numpy as np
import pandas as pd
import pytest
from cases import every_model, quick_fit, study_for
from scipy.special import expit, ndtr

import bayes_annot as ba

DATA = study_for(ba.Binormal(), n_items=400)


def symbols(fit):
    return {name: rows["estimate"].to_numpy() for name, rows in fit.parameters().groupby("parameter")}


def test_alpha_and_beta_give_the_auc_by_the_papers_sum():
    fit = quick_fit(DATA, "empirical_roc", "ml")
    found = symbols(fit)
    alpha = np.pad(found["alpha"].reshape(5, 2), ((0, 0), (1, 1)), constant_values=(1, 0))
    beta = np.pad(found["beta"].reshape(5, 2), ((0, 0), (1, 1)), constant_values=(0, 1))
    np.testing.assert_allclose(
        ((alpha[:, 1:] + alpha[:, :-1]) * np.diff(beta)).sum(axis=1) / 2, fit.annotators()["auc"]
    )


def test_a_b_and_c_give_the_operating_points():
    fit = quick_fit(DATA, "binormal")
    found, points = symbols(fit), fit.roc().query("kind == 'point'")
    np.testing.assert_allclose(ndtr(-found["c"]), points["fpr"])
    np.testing.assert_allclose(ndtr(found["a"].repeat(2) - found["b"].repeat(2) * found["c"]), points["tpr"])
    assert fit.parameters().query("parameter == 'c'")["level"].tolist() == points["threshold"].tolist()


def test_alpha_beta_w_and_gamma_give_the_classifier_and_the_expertise():
    fit = quick_fit(data := study_for(model := ba.Expertise("bernoulli")), model)
    found, x = symbols(fit), data.features.values
    np.testing.assert_allclose(expit(x @ found["alpha"] + found["beta"]), fit.classify(x)["probability"])
    np.testing.assert_allclose(expit(x @ found["w"].reshape(5, 2).T + found["gamma"]), fit.expertise())


@every_model
@pytest.mark.parametrize("method", ["map", "laplace"])
@pytest.mark.slow
def test_every_model_has_the_table_without_its_ratings_too(model, method, tmp_path):
    fit = quick_fit(study_for(model), model, method)
    fit.save(tmp_path / "fit.nc", ratings=False)
    table = ba.load(tmp_path / "fit.nc").parameters()
    pd.testing.assert_frame_equal(*(one.drop(columns=["low", "high"]) for one in (table, fit.parameters())))
    # Without the ratings, repeated reads widen every interval by their mean design effect.
    ratio = table.eval("high - low") / fit.parameters().eval("high - low")
    assert ratio.dropna().between(0.85, 1.18).all()
    assert set(table["annotator"].dropna()) == set(range(5))
    assert not (table["low"] > table["high"]).any()
