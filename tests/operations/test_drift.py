"""Annotators who change, and changes that are not theirs."""

import numpy as np
import pandas as pd
import pytest
from operation_cases import quick, rubric, shift, with_a_cheat

import bayes_annot as ba

N, SINCE = 1200, 700


def classes(rising_share=False):
    rng = np.random.default_rng(0)
    is_other = rng.random(N) < (np.linspace(0.05, 0.95, N) if rising_share else 0.75)
    return is_other * rng.integers(1, 4, N)


def findings(fit):
    return [finding for finding in fit.check() if finding.name == "drift"]


@pytest.fixture(scope="module")
def tired():
    """w0 starts to guess, and w1 stops guessing."""
    accuracy = np.full((N, 8), 0.85)
    accuracy[SINCE:, 0] = accuracy[:400, 1] = 0.25
    table = shift(classes(), accuracy)
    return quick(table, truth="class"), table


def test_a_change_is_dated_and_measured(tired):
    fit, table = tired
    found, own = fit.drift(prob=0.999), table.query("annotator == 'w0'")
    assert found["since"].dropna().index.tolist() == ["w0", "w1"]
    assert own["time"].between(*sorted([SINCE, found["since"]["w0"]])).sum() < 15  # a rating tells about half a nat
    assert found["low"]["w0"] < -0.6 < found["high"]["w0"] < 0 < found["low"]["w1"] < 0.6 < found["high"]["w1"]


def test_only_one_who_got_worse_is_named(tired):
    [finding] = findings(tired[0])
    assert finding.serious
    assert '"w0" since' in finding.message
    assert "w1" not in finding.message


def test_the_labels_are_those_of_a_fit_that_is_told_of_the_changes(tired):
    fit, table = tired
    is_earlier = table["time"] < table["annotator"].map(fit.drift()["since"])
    told = table.drop(columns="time").assign(annotator=table["annotator"] + np.where(is_earlier, " before", ""))
    np.testing.assert_allclose(fit.class_probabilities(), quick(told, truth="class").class_probabilities(), atol=0.02)
    assert fit.annotators().index.tolist() == fit.data.annotators.tolist() == [f"w{j}" for j in range(8)]


def test_a_new_batch_counts_an_annotator_as_they_work_now(tired):
    batch = pd.DataFrame({"item": ["a", "b"], "annotator": ["w0", "w1"], "rating": 2})
    of_guesser, of_worker = tired[0].class_probabilities(batch).iloc[:, 2]
    assert of_guesser < 0.5 < of_worker


def test_only_the_order_of_the_times_matters(tired):
    fit, table = tired
    dated = table.assign(time=pd.Timestamp("2026-01-01") + pd.to_timedelta(table["time"] ** 2, "s"))
    found = quick(dated.sample(frac=1, random_state=0), truth="class").drift()
    np.testing.assert_allclose(found["change"], fit.drift()["change"], atol=0.01)


@pytest.mark.parametrize("cause", ["the mix of classes", "harder items"])
def test_what_changes_for_everyone_is_no_drift_and_nor_is_always_guessing(cause):
    accuracy = np.full((N, 10), 0.9)
    if cause == "harder items":
        accuracy[N // 2 :] = 0.7
    accuracy[:, 0] = 0.25
    fit = quick(shift(classes(cause == "the mix of classes"), accuracy), truth="class")
    assert fit.drift()["since"].isna().all()
    assert not findings(fit)


def test_times_change_nothing_where_nobody_changed():
    table = shift(classes(), np.full((N, 8), 0.85))
    with_times, without = (quick(table, truth="class", time=time) for time in ("time", False))
    pd.testing.assert_frame_equal(with_times.consensus(), without.consensus())
    with pytest.raises(ba.DataError, match="time="):
        without.drift()


@pytest.mark.slow
def test_a_changed_member_of_a_group_can_be_calibrated():
    table, truth = rubric("binary")
    fit = quick(with_a_cheat(table), ba.LatentTrait(groups=[["w0", "w3"]]))
    assert fit.calibrate(truth.loc[:9]).consensus()["label"].loc[:9].tolist() == truth.loc[:9].tolist()


def test_the_plot_marks_the_change(tired):
    scores, change = ba.plots.drift(tired[0], annotators=["w0"]).lines
    assert change.get_xdata()[0] == tired[0].drift()["since"]["w0"]
    time, score = scores.get_data()
    assert score[time < SINCE].min() > 0.55 > score[time > SINCE].max()


@pytest.mark.slow
def test_large_tables_of_classes_do_not_add_up_to_a_change():
    truth, accuracy = np.random.default_rng(0).integers(20, size=3000), np.tile(np.linspace(0.5, 0.9, 10), (3000, 1))
    n_changed = sum(quick(shift(truth, accuracy, seed), "dawid_skene").drift()["since"].count() for seed in range(4))
    assert n_changed <= 1  # of 40 steady annotators, at one in a hundred


@pytest.mark.slow
def test_many_small_tables_do_not_add_up_to_a_change():
    """Each of these steady annotators has a table for each of 40 questions."""
    rng = np.random.default_rng(0)
    trait, who = rng.normal(size=(700, 40)), rng.random((700, 12)).argsort(axis=1)
    item, turn, question = np.indices((700, 3, 40)).reshape(3, -1)
    seen = rng.normal(trait[item, question], np.linspace(0.3, 0.7, 12)[who[item, turn]])
    columns = {"item": item, "question": question, "annotator": who[item, turn], "rating": (seen > 0) * 1, "time": item}
    assert quick(pd.DataFrame(columns)).drift()["since"].isna().all()
