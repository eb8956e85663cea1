"""Ordinary calls with default options give the right answer, or stop."""

import re

import numpy as np
import pandas as pd
import pytest

import bayes_annot as ba
from bayes_annot.analysis.selection.codes import are_codes

QUICK = {"method": "map", "seed": 1, "progress": False}


@pytest.mark.parametrize(("n_classes", "first"), [(3, 0), (5, 1), (20, 100)])
def test_numbers_that_are_codes_of_classes_are_fitted_as_classes(n_classes, first):
    rng = np.random.default_rng(n_classes)
    truth = rng.integers(n_classes, size=(400, 1))
    ratings = first + np.where(rng.random((400, 5)) < 0.75, truth, rng.integers(n_classes, size=(400, 5)))
    fit = ba.fit(ratings, **QUICK)
    assert (fit.consensus()["label"] == first + truth[:, 0]).mean() > 0.9
    assert "codes of classes" in " ".join(fit.summary().split())
    assert "order" in [finding.name for finding in ba.fit(ratings, truth="binary", **QUICK).check()]


def test_numbered_names_of_classes_are_codes_too():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=(300, 1))
    names = np.array(["1 - cat", "2 - dog", "3 - fox", "4 - owl"])
    fit = ba.fit(names[np.where(rng.random((300, 4)) < 0.75, truth, rng.integers(4, size=(300, 4)))], **QUICK)
    assert (fit.consensus()["label"] == names[truth[:, 0]]).mean() > 0.9


def test_a_scale_on_which_annotators_hardly_agree_is_not_taken_for_codes(shared):
    table = pd.read_csv(shared / "data/people_fluency/ratings.csv").sample(frac=0.6, random_state=1)
    assert ba.fit(table, **QUICK).model.name == "latent_trait"


@pytest.fixture(scope="module")
def two_scans():
    table = ba.example().to_frame()
    blurred = table.assign(rating=table["rating"].mask(np.random.default_rng(0).random(len(table)) < 0.3, 3))
    return (
        pd.concat([table.assign(modality="ct"), blurred.assign(modality="mr")])
        .groupby("annotator")
        .sample(frac=0.3, random_state=0)
    )


def test_a_group_names_readers_under_all_their_conditions(two_scans):
    groups = [["A", "B"]], [["A/ct", "A/mr", "B/ct", "B/mr"]]
    short, spelt = (ba.fit(two_scans, ba.LatentTrait(groups=one), **QUICK) for one in groups)
    pd.testing.assert_frame_equal(short.consensus(), spelt.consensus())


def test_a_new_batch_without_its_conditions_is_not_by_strangers(two_scans):
    with pytest.raises(ba.DataError, match="under each condition"):
        ba.fit(two_scans, "binormal", **QUICK).predict(ba.example().to_frame())


@pytest.mark.slow
def test_the_summary_and_the_report_list_annotators_as_their_verdicts_rank_them(tmp_path):
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(1, 6, 400))
    ways = {"noisy": (0, 2.6), "harsh": (-1.5, 0.3), "sound": (0, 0.6)}
    table = pd.DataFrame({name: rng.normal(truth + shift, sd) for name, (shift, sd) in ways.items()})
    fit = ba.fit(table.round().clip(1, 5), truth="grade", gold=truth, **QUICK)
    scores = fit.annotators()
    assert scores["accuracy"]["harsh"] < scores["accuracy"]["noisy"]
    assert scores["verdict"][["harsh", "noisy"]].tolist() == ["good", "weak"]
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for listed in (
        re.findall(r"^ *(\w+) +0\.", fit.summary(), re.MULTILINE),
        re.findall(r">(\w+)</(?:bdi|td|th)>", page),
    ):
        assert listed.index("harsh") < listed.index("noisy")


def test_new_measurements_in_other_units_or_with_a_code_are_refused():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(10 + 2 * (rng.random((200, 1)) < 0.4), 1, (200, 3)) * [1, 1, 20]).round(2)
    fit = ba.fit(table.to_numpy(), "binormal", **QUICK)
    for spoilt in (table * [1000, 1, 1], table.replace(table.iloc[0, 0], 999)):
        with pytest.raises(ba.DataError, match="far outside their fitted scale"):
            fit.predict(spoilt.to_numpy())


def test_judges_who_repeat_themselves_on_a_long_scale_give_no_codes():
    rng = np.random.default_rng(0)
    scores = (50 + 5 * rng.normal(size=(600, 1)) + 15 * rng.normal(size=(600, 3))).round().clip(0, 100)
    table = pd.DataFrame(scores).rename_axis(index="item", columns="annotator").stack().rename("rating").reset_index()
    assert not are_codes(ba.read(pd.concat([table] * 3)))


def test_a_slider_left_at_its_middle_on_unreadable_items_gives_no_codes():
    rng = np.random.default_rng(0)
    scores = (50 + 10 * rng.normal(size=(5000, 1)) + 15 * rng.normal(size=(5000, 5))).round().clip(0, 100)
    scores[:300] = 50
    assert not are_codes(ba.read(scores))


def test_over_a_thousand_codes_are_not_taken_for_a_measurement():
    with pytest.raises(ba.DataError, match="1,200 different labels"):
        ba.fit(np.repeat(np.arange(1200)[:, None], 3, axis=1), **QUICK)
