"""Fits saved in each format version, with the answers that they gave then. Never regenerate these files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from storage_cases import share_stored, stored_text

import bayes_annot as ba
from bayes_annot.results.estimates.counted import weight_of_counts
from bayes_annot.results.netcdf import FORMAT_VERSION

FOLDER = Path(__file__).parent / "formats"
ANSWERS = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
NEW = pd.DataFrame({"item": [0, 0, 1, 1], "annotator": ["A", "B", "C", "stranger"], "rating": [5, 4, 1, 2]})


def answers(fit):
    features = {"features": pd.DataFrame({"size": [1.0, -1.0]})} if fit.model.name == "expertise" else {}
    features |= (
        {"item_data": pd.DataFrame({"site": ["north", "south"]})} if getattr(fit.model, "formulas", None) else {}
    )
    is_counted_now = fit.data is not None and weight_of_counts(fit._record).any()
    found = {
        "scores": fit._record.values["auc"].mean(axis=0) if is_counted_now else fit.annotators().iloc[:, 0],
        "prevalence": np.ravel(fit.prevalence()["estimate"]),
        "predicted": fit.predict(NEW, **features)["probability"],
        "consensus": [] if fit.data is None else fit.consensus()["probability"][::5],
    }
    found |= {"effects": fit.effects()["estimate"]} if getattr(fit.model, "formulas", None) else {}
    return {name: list(map(float, values)) for name, values in found.items()}


def answers_of_pairs(fit):
    found = {
        "scores": fit.ranking()["score"],
        "win_rates": fit.win_rate()["estimate"],
        "accuracies": fit.annotators()["accuracy"],
        "effects": fit.effects()["estimate"],
        "predicted": fit.predict(fit.data.to_frame()[:5])["left"],
    }
    return {name: list(map(float, values)) for name, values in found.items()}


@pytest.mark.parametrize("name", ANSWERS)
def test_an_old_file_gives_the_answers_that_it_gave(name):
    fit = ba.load(FOLDER / name)
    for question, values in answers(fit).items():
        np.testing.assert_allclose(values, ANSWERS[name][question], atol=1e-7, err_msg=question)
    assert fit.model.name in fit.summary()


def test_an_old_reader_study_has_the_counted_scores_of_a_new_one():
    old = ba.load(FOLDER / "v2-binormal-all-gold.nc")
    new = ba.fit(old.data, "empirical_roc", method="ml", progress=False)
    pd.testing.assert_frame_equal(*(fit.annotators()[["auc", "low", "high"]] for fit in (old, new)))
    pd.testing.assert_series_equal(*(fit.contrast("new", "old", by="condition") for fit in (old, new)))


def test_an_old_reader_study_without_its_ratings_keeps_its_resampled_contrast(tmp_path):
    whole, private = (ba.load(FOLDER / f"v2-binormal-all-gold{end}.nc") for end in ("", "-private"))
    private.save(tmp_path / "again.nc", ratings=False)
    expected = whole.contrast("new", "old", by="condition")[["estimate", "se"]]
    for fit in (private, ba.load(tmp_path / "again.nc")):
        found = fit.contrast("new", "old", by="condition")[["estimate", "se"]]
        np.testing.assert_allclose(found, expected, atol=0.1 * expected["se"])  # the bootstrap beside the jackknife
        assert fit.operating_point(3).notna().all(axis=None)


def test_an_old_fit_of_pairs_gives_the_answers_that_it_gave():
    fit = ba.load(FOLDER / "v3-preference-laplace.nc")
    expected = json.loads((FOLDER / "answers-of-pairs.json").read_text(encoding="utf-8"))
    for question, values in answers_of_pairs(fit).items():
        np.testing.assert_allclose(values, expected[question], atol=1e-7, err_msg=question)
    assert (len(fit.data), fit.data.reference) == (300, ("a0",))


def answers_of_an_operation(fit):
    found = {
        "consensus": fit.consensus()["probability"][::15],
        "prevalence": fit.prevalence()["estimate"],
        "scores": fit.annotators()["auc"],
        "predicted": fit.predict(fit.data.to_frame()[::40])["probability"],
    }
    return {name: list(map(float, values)) for name, values in found.items()}


def test_an_old_fit_with_questions_and_times_gives_the_answers_that_it_gave():
    fit = ba.load(FOLDER / "v3-latent_trait-questions.nc")
    expected = json.loads((FOLDER / "answers-of-an-operation.json").read_text(encoding="utf-8"))
    for question, values in answers_of_an_operation(fit).items():
        np.testing.assert_allclose(values, expected[question], atol=1e-7, err_msg=question)
    assert fit.consensus().index[-1] == (99, "style")
    assert fit.data.to_frame()["time"].max() == pd.Timestamp("2026-03-17 03:00")
    assert fit.drift()["since"].dropna().index.tolist() == ["w0"]


def test_every_format_version_has_files():
    assert {name.split("-")[0] for name in ANSWERS} == {f"v{k + 1}" for k in range(FORMAT_VERSION)}


def test_an_old_fit_gives_new_items_the_coding_of_its_formula():
    fit = ba.load(FOLDER / "v2-binormal-calls.nc")
    old = fit.data.item_data.query("age >= 60")
    found = fit.predict(fit.data.to_frame().query("item in @old.index"), item_data=old)["probability"]
    assert found.tolist() == pytest.approx(fit.consensus()["probability"][old.index].tolist())
    assert "formula" not in [finding.name for finding in fit.check()]


def test_an_old_fit_whose_formula_overflowed_says_so():
    assert "formula" in [one.name for one in ba.load(FOLDER / "v2-binormal-overflow.nc").check() if one.serious]


def test_saving_an_old_private_fit_again_removes_what_it_should_not_hold(tmp_path):
    old = ba.load(FOLDER / "v2-binormal-private.nc")
    assert "@example.org" in stored_text(FOLDER / "v2-binormal-private.nc")
    old.save(tmp_path / "fit.nc", ratings=False)
    assert "@example.org" not in (text := stored_text(tmp_path / "fit.nc"))
    assert share_stored(old._record.layout.scale.levels, text) < 0.05
    pd.testing.assert_frame_equal(ba.load(tmp_path / "fit.nc").annotators(), old.annotators())
