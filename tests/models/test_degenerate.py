"""Data that reads well and is hard to fit."""

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, quick_fit

import bayes_annot as ba

ORDINAL = ["empirical_roc", "binormal", "latent_trait"]
every_model = pytest.mark.parametrize("model", [*ORDINAL, "dawid_skene"])
ordinal_models = pytest.mark.parametrize("model", ORDINAL)
point_methods = pytest.mark.parametrize("method", ["ml", "map"])


def crowd(**options):
    study = binormal_study([2.5, 2, 2, 1.5], 200, **options)
    return study.ratings.to_frame(), study.truth


def with_rows(table, **columns):
    return pd.concat([table, pd.DataFrame(columns)], ignore_index=True)


@every_model
@pytest.mark.parametrize("method", ["ml", "map", "laplace"])
def test_when_everyone_agrees_the_labels_are_the_ratings(model, method):
    truth = np.arange(30) % 3 == 0
    fit = quick_fit(np.tile(truth[:, None], 4).astype(int) + 1, model, method)
    assert fit.consensus()["label"].tolist() == (truth + 1).tolist()
    assert (fit.annotators()["auc"] > 0.75).all()


def test_one_level_is_an_error():
    with pytest.raises(ba.DataError, match="only one level was ever used"):
        quick_fit(ba.read(np.full((9, 3), 2), levels=[1, 2, 3]), "binormal")


@ordinal_models
def test_a_constant_annotator_gets_a_finite_estimate_and_a_note(model):
    table = with_rows(crowd()[0], item=range(50), annotator=9, rating=3)
    with pytest.warns(ba.AnnotationWarning, match='one level only.*"9"'):
        fit = quick_fit(table, model)
    assert fit.annotators().loc[9, "auc"] == pytest.approx(0.55, abs=0.1)
    assert any("one level only" in text for text in fit.warnings)


@pytest.mark.parametrize("model", ["empirical_roc", "binormal"])
def test_an_annotator_who_saw_one_class_is_undefined_under_ml_and_pooled_otherwise(model):
    table, truth = crowd()
    data = ba.read(with_rows(table, item=truth.index[truth == 1][:6], annotator=9, rating=[4, 5] * 3), gold=truth)
    with pytest.warns(ba.AnnotationWarning, match='no item of some class.*"9"'):
        scores = quick_fit(data, model, "ml").annotators()["auc"]
    assert scores.index[scores.isna()].tolist() == [9]
    with pytest.warns(ba.AnnotationWarning, match='one class only.*"9"'):
        assert 0.75 < quick_fit(data, model).annotators().loc[9, "auc"] < 0.99


@every_model
@point_methods
def test_levels_that_annotators_never_used_give_finite_predictions(model, method):
    table = crowd()[0].query("not (annotator == 0 and rating == 5) and not (annotator == 1 and rating == 1)")
    new = pd.DataFrame({"item": [0, 0, 1], "annotator": [0, 1, 0], "rating": [5, 1, 5]})
    assert quick_fit(table, model, method).predict(new)["probability"].between(0, 1).all()


@every_model
@point_methods
@pytest.mark.parametrize("kept", ["annotator == 0", "annotator == item % 4"], ids=["one annotator", "one an item"])
def test_without_overlap_the_user_hears_that_the_prior_decides(model, method, kept):
    with pytest.warns(ba.AnnotationWarning, match="the prior decides"):
        fit = quick_fit(crowd()[0].query(kept), model, method)
    assert fit.consensus()["probability"].between(0, 1).all()


def test_groups_of_annotators_with_no_item_in_common_are_named():
    table = crowd()[0]
    table.loc[table["item"] >= 120, "annotator"] += 10
    with pytest.warns(ba.AnnotationWarning, match='2 disconnected groups.*"10", "11", "12", "13"'):
        quick_fit(table, "empirical_roc")


@every_model
@point_methods
def test_thousands_of_ratings_of_one_item_do_not_underflow(model, method):
    levels = np.random.default_rng(0).choice([3, 4, 5], 6000, p=[0.1, 0.3, 0.6])
    fit = quick_fit(with_rows(crowd()[0], item=0, annotator=np.arange(6000) % 4, rating=levels), model, method)
    assert np.isfinite(fit.log_likelihood)
    assert fit.consensus()["probability"].between(0, 1).all()


@ordinal_models
@point_methods
def test_a_backwards_annotator_scores_below_a_half_and_still_helps(model, method):
    study = binormal_study([1.5, 1.5, 1.2, 1.2, -2.5], 600)
    table = study.ratings.to_frame()
    fit, without = quick_fit(table, model, method), quick_fit(table.query("annotator < 4"), model, method)
    assert fit.annotators().loc[4, "auc"] < 0.25
    assert (fit.consensus()["label"] == study.truth).mean() > (without.consensus()["label"] == study.truth).mean()


@pytest.mark.parametrize("model", ["empirical_roc", "binormal", "auto"])
@point_methods
@pytest.mark.parametrize("prevalence", [0.01, 0.99])
def test_rare_classes_are_not_swapped(model, method, prevalence):
    study = binormal_study([3, 3, 2.5, 2.5, 2], 3000, prevalence)
    fit = quick_fit(study.ratings, model, method)
    assert fit.prevalence()["estimate"] == pytest.approx(prevalence, abs=0.03)
    # Without gold, the default does not take thirty items that annotators agree on for a class of their own.
    assert (fit.annotators()["auc"] > (0.7 if model == "auto" else 0.8)).all()


def test_contradicting_the_vote_raises_a_warning():
    study = binormal_study([3, 3, 3], 300, thresholds=np.array([-4.5, -4, -3, 0]))
    with pytest.warns(ba.AnnotationWarning, match="contradicts the plain majority vote"):
        quick_fit(study.ratings, "empirical_roc")


@ordinal_models
def test_unordered_words_need_levels_or_dawid_skene(model):
    table = crowd()[0].replace({"rating": dict(enumerate(["cat", "dog", "owl", "elk", "ant"], 1))})
    with pytest.raises(ba.DataError, match=r"levels=.*dawid_skene"):
        quick_fit(table, model)
    assert quick_fit(table, "auto").model == ba.LookAlike()
