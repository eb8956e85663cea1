"""A prior for single annotators."""

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit, study_for
from test_every_graph import assert_one_density

import bayes_annot as ba

PCR = {0: ba.Known(sensitivity=0.7, specificity=0.99, n=5000)}


def two_tests(seed):
    rng = np.random.default_rng(seed)
    says = np.where(rng.random((4000, 1)) < 0.3, [0.7, 0.95], [0.01, 0.1])
    return ba.read(pd.DataFrame((rng.random(says.shape) < says) * 1))


@pytest.mark.parametrize("model", [ba.EmpiricalROC, ba.Binormal])
def test_a_test_of_known_accuracy_settles_what_two_tests_cannot(model, tmp_path):
    vague, fit = (quick_fit(two_tests(0), model(known=known), "laplace") for known in ((), PCR))
    share = fit.prevalence()
    assert share["estimate"] == pytest.approx(0.3, abs=0.035)
    assert share["high"] - share["low"] < (vague.prevalence()["high"] - vague.prevalence()["low"]) / 2
    fit.save(tmp_path / "fit.nc")
    assert ba.load(tmp_path / "fit.nc").model == fit.model


def test_laplace_stops_when_its_draws_miss_what_is_known():
    with pytest.raises(ba.DataError, match=r"stray from what known=.*--method=nuts"):
        quick_fit(two_tests(0), ba.LatentTrait(known=PCR), "laplace")
    assert quick_fit(two_tests(0), ba.Binormal(known=PCR), "laplace").converged


def test_it_teaches_a_traits_link():
    fit = quick_fit(two_tests(0), ba.LatentTrait(known=PCR))
    rates = fit.roc().query("kind == 'point'").iloc[0]
    assert (rates["tpr"], rates["fpr"]) == pytest.approx((0.7, 0.01), abs=0.02)


@pytest.mark.parametrize(
    "model",
    [
        ba.Binormal(known={1: ba.Known(sensitivity=0.6, n=40, level=3)}),
        ba.DawidSkene(known={1: ba.Known(accuracy=0.6, n=40)}),
        ba.LatentTrait(known={1: ba.Known(sensitivity=0.6, specificity=0.9, n=40)}, nodes=15, insight=0),
        ba.LatentTrait(
            groups=[[0, 1]], known={1: ba.Known(accuracy=0.8, n=40), 3: ba.Known(accuracy=0.7)}, nodes=11, insight=0
        ),
    ],
    ids=lambda model: model.name,
)
@pytest.mark.slow
def test_the_page_and_the_fast_path_weigh_each_kind_of_knowledge_alike(model):
    data = study_for(model, n_items=60)
    assert "known" in model.to_pymc(data).named_vars
    assert_one_density(model, data)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda data: quick_fit(data, ba.Binormal(known={"nobody": PCR[0]})), '"nobody", who has no ratings'),
        (lambda data: quick_fit(data, ba.Binormal(known={0: 0.9})), "known must map"),
        (lambda data: quick_fit(data, ba.Binormal(known=PCR), "ml"), "maximum likelihood uses none"),
        (lambda data: ba.Known(sensitivity=90), "a share from 0 to 1"),
        (lambda data: ba.Known(), "needs a sensitivity"),
    ],
)
def test_what_cannot_be_known_is_refused(fit, message):
    with pytest.raises(ba.DataError, match=message):
        fit(two_tests(0))
