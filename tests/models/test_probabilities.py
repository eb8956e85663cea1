"""A classifier's probabilities as evidence."""

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit
from level_cases import ANIMALS, classes, grades
from scipy.special import softmax

import bayes_annot as ba

NAMES = ANIMALS[:4]


def classifier(truth, levels, skill, boldness=1.0, seed=0):
    """Calibrated for even shares if `boldness` is 1: its scores are normal, and `skill` higher for the true class."""
    scores = skill * np.equal.outer(truth.to_numpy(), levels) + np.random.default_rng(seed).normal(
        size=(len(truth), len(levels))
    )
    return pd.DataFrame(softmax(boldness * max(skill, 1) * scores, axis=1), truth.index, levels)


def loss(table, truth):
    return -np.log(table.to_numpy()[table.index.get_indexer(truth.index), table.columns.get_indexer(truth)]).mean()


def study(kind, n_items=600, seed=0):
    if kind == "grade":
        return *grades([1.0] * 8, n_items, 3, seed=seed), [1, 2, 3, 4, 5]
    names = [0, 1] if kind == "binary" else NAMES
    return *classes([0.75] * 8, n_items, 3, names, seed=seed), names


@pytest.mark.parametrize("method", ["ml", "map", "laplace"])
@pytest.mark.parametrize(
    ("kind", "model"),
    [("class", "auto"), ("class", "dawid_skene"), ("grade", "auto"), ("binary", "auto"), ("binary", "binormal")],
)
@pytest.mark.slow
def test_both_together_beat_either_alone(kind, model, method):
    table, truth, levels = study(kind, 1500)
    given = classifier(truth, levels, 1.5, seed=1)
    options = {"truth": kind} | ({"draws": 40} if method == "laplace" else {})
    if kind == "grade":  # only gold can show that the truth is much sharper than this noisy crowd
        options["gold"], truth = truth[:100], truth[100:]
    alone, both = (quick_fit(table, model, method, **options, **more) for more in ({}, {"probabilities": given}))
    assert loss(both.class_probabilities(), truth) < min(loss(alone.class_probabilities(), truth), loss(given, truth))


@pytest.mark.parametrize(("skill", "boldness", "trust"), [(1.5, 1, 1), (1.5, 2, 0.5), (0, 3, 0)])
def test_the_trust_undoes_boldness_and_ignores_noise(skill, boldness, trust):
    table, truth, levels = study("class", 3000)
    fit = quick_fit(table, "dawid_skene", probabilities=classifier(truth, levels, skill, boldness, seed=1))
    assert float(fit.datatree["posterior"]["trust"].mean()) == pytest.approx(trust, abs=0.15)


def test_an_item_without_probabilities_goes_by_its_ratings():
    table, truth, levels = study("class")
    fit = quick_fit(table, "auto", probabilities=classifier(truth, levels, 1.5).iloc[10:])
    with pytest.warns(ba.AnnotationWarning, match="only their ratings count"):
        again = fit.class_probabilities(table[table["item"] < 10])
    np.testing.assert_allclose(again, fit.class_probabilities().loc[again.index], atol=1e-9)


@pytest.mark.slow
def test_a_loaded_fit_uses_the_probabilities_of_a_new_batch(tmp_path):
    table, truth, levels = study("class")
    given = classifier(truth, levels, 1.5)
    quick_fit(table, "auto", probabilities=given).save(tmp_path / "fit.nc")
    fit = ba.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(fit.class_probabilities(table, probabilities=given), fit.class_probabilities())


def test_what_ignores_probabilities_says_so():
    table, truth, levels = study("class")
    given, plain = classifier(truth, levels, 1.5), quick_fit(table, "majority_vote")
    with pytest.warns(ba.AnnotationWarning, match="ignores probabilities"):
        fit = quick_fit(table, "majority_vote", probabilities=given)
    pd.testing.assert_frame_equal(fit.consensus(), plain.consensus())
    with pytest.warns(ba.AnnotationWarning, match="those of the new items are ignored"):
        quick_fit(table, "auto").predict(table, probabilities=given)
