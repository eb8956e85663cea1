"""The method "auto", and the time that long work has left."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, prepared

import bayes_annot as ba
from bayes_annot import progress
from bayes_annot.inference import budget
from bayes_annot.inference.automatic import Costs, choose_method
from bayes_annot.inference.methods import Job
from bayes_annot.inference.options import AutoOptions
from bayes_annot.numerics import threads

QUIET = {"seed": 1, "progress": False}


def crowd(n_items, n_annotators):
    return binormal_study([1.5] * n_annotators, n_items, ratings_per_item=5).ratings


def picked(data, model=None, draws=None):
    model, design = prepared(model or ba.LatentTrait(), data)
    return Job(model, data, design, seed=0).choice(AutoOptions(draws)).method


@pytest.fixture(scope="module")
def fit():
    return ba.fit(crowd(1200, 60), **QUIET)


def test_a_small_study_gets_nuts_a_crowd_laplace_and_very_many_classes_the_peak():
    many_classes = ba.DawidSkene().simulate(4000, 20, 110, ratings_per_item=5, seed=0).ratings
    assert picked(ba.example()) == "nuts"
    assert picked(crowd(1200, 60)) == "laplace"
    assert picked(many_classes, ba.LookAlike()) == "map"
    assert picked(many_classes, ba.LookAlike(), draws=50) == "laplace"


def test_the_machine_does_not_change_the_choice(monkeypatch):
    studies = [ba.example(), crowd(1200, 60)]
    here = [picked(data) for data in studies]
    for n_cores, memory in ((1, 2**29), (128, 2**42)):
        monkeypatch.setattr(threads, "n_cores", lambda n=n_cores: n)
        monkeypatch.setattr(budget, "available_memory", lambda n=memory: n)
        assert [picked(data) for data in studies] == here


def test_an_annotator_of_known_accuracy_is_worth_a_longer_wait_for_nuts():
    assert (
        picked(crowd(1200, 60), ba.LatentTrait(known={0: ba.Known(sensitivity=0.9, specificity=0.9, n=500)})) == "nuts"
    )


def test_a_cluster_judges_the_cost_by_all_the_ratings_and_not_by_its_sample():
    class Elsewhere:
        whole = None

    model, design = prepared(ba.LatentTrait(), data := crowd(1200, 60))
    for times, method in ((1, "laplace"), (10_000, "map")):
        of_all = replace(design, layout=replace(design.layout, usage=times * design.layout.usage))
        assert Job(model, data, of_all, seed=0, spread=Elsewhere()).choice(AutoOptions()).method == method


def test_the_reason_for_the_peak_names_what_draws_would_take():
    assert "about 20 minutes" in choose_method(Costs(1e5, 1200, 0)).reason
    assert "need 9 GiB" in choose_method(Costs(1e5, 10, 9 * 2**30)).reason


def test_it_gives_the_fit_of_the_method_that_it_picked(fit):
    named = ba.fit(fit.data, method="laplace", **QUIET)
    assert fit.method == "laplace"
    pd.testing.assert_frame_equal(fit.annotators(), named.annotators())
    assert 'The method "auto"' not in " ".join(named.summary().split())


@pytest.mark.parametrize("ratings", [True, False])
def test_the_summary_and_the_report_say_what_it_picked_and_how_to_ask_for_nuts(fit, ratings, tmp_path):
    fit.save(tmp_path / "fit.nc", ratings=ratings)
    saved = ba.load(tmp_path / "fit.nc")
    saved.report(tmp_path / "page.html")
    for text in (saved.summary(), (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert re.search(
            r"picked Laplace.*NUTS would take about \d+ .*--method=nuts",
            " ".join(text.split()),
        )


def test_it_picks_for_comparisons_too():
    fit = ba.fit(ba.Preference().simulate(2000, n_objects=5, n_annotators=4, seed=1).ratings, draws=40, **QUIET)
    assert (fit.method, fit.datatree["posterior"].sizes["draw"]) == ("laplace", 40)
    assert "--method=nuts" in " ".join(fit.summary().split())


def test_an_unknown_option_is_refused_with_those_of_every_method_that_it_may_pick():
    with pytest.raises(ba.DataError, match=r"no option tunes\..*draws, tune, chains"):
        ba.fit(ba.example(), tunes=5)


@pytest.mark.slow
def test_an_option_that_only_nuts_has_asks_for_nuts():
    assert ba.fit(crowd(1200, 60), draws=20, tune=20, chains=1, **QUIET).method == "nuts"


@pytest.mark.parametrize(
    ("done", "total", "seconds", "text"),
    [
        (100, 400, 10, "100 of 400, about 30 seconds left"),
        (1, 1001, 0.6, "1 of 1,001, about 10 minutes left"),
        (10, 20, 7200, "10 of 20, about 2 hours left"),
        (0, 20, 3, "0 of 20"),
        (20, 20, 3, "20 of 20"),
    ],
)
def test_the_time_left_is_that_of_the_rest_at_the_pace_so_far(done, total, seconds, text):
    assert progress.status(done, total, seconds) == text


def test_long_work_shows_the_time_left_on_standard_error(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    ba.fit(ba.example(), truth="class", method="laplace", seed=1)
    out, error = capsys.readouterr()
    assert not out
    for work in (r"EM passes: 1 of perhaps \d+", r"Curvature: 1 of \d+"):
        assert re.search(rf"{work}, about \d+ seconds? left", error)


def test_a_guess_at_the_total_grows_once_the_work_passes_it(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    with progress.progress_bar("Passes", 10, show=True, is_a_guess=True) as advance:
        advance(40)
    assert np.array(re.findall(r"perhaps (\d+)", capsys.readouterr().err), dtype=int) > 40
