"""One fit of several questions."""

import numpy as np
import pandas as pd
import pytest
from operation_cases import QUESTIONS, quick, rubric, with_a_cheat

import bayes_annot as ba


@pytest.fixture(scope="module")
def tags():
    table, truth = rubric("binary", 400)
    return quick(table, gold=truth.loc[:39]), table, truth


def test_each_question_has_its_own_prevalence(tags):
    fit, _, truth = tags
    found = fit.prevalence(scope="rated", prob=0.999)
    assert found.index.tolist() == QUESTIONS
    assert truth.groupby("question").mean().between(found["low"], found["high"]).all()
    assert (found["high"].to_numpy()[:-1] < found["estimate"].to_numpy()[1:]).all()


def test_tables_are_by_item_and_question_and_predict_agrees(tags):
    fit, table, truth = tags
    assert fit.consensus().index.equals(truth.index)
    assert len(fit.annotators()) == 8
    found = fit.predict(table.query("item >= 40 and question == 'style'"))["probability"]
    np.testing.assert_allclose(found, fit.consensus()["probability"][found.index], atol=1e-6)


def test_a_new_question_is_refused(tags):
    with pytest.raises(ba.DataError, match="tone"):
        tags[0].predict(tags[1].replace("style", "tone"))


def test_agreement_is_that_of_each_questions_own_ratings():
    table, _ = rubric("grade", 40)
    alone = ba.inter_rater(table.query("question == 'style'").drop(columns="question"))
    pd.testing.assert_series_equal(ba.inter_rater(table).loc["style", "estimate"], alone["estimate"])


def test_gold_moves_only_the_link_of_a_question_that_is_ticked_too_readily():
    table, truth = rubric("binary", 300)
    is_style = truth.index.get_level_values("question") == "style"
    votes = table.groupby(["item", "question"])["rating"].sum()
    strict = truth.mask(is_style, (votes == 3) & (np.random.default_rng(0).random(len(truth)) < 0.4)).astype(int)
    found = quick(table, gold=strict.loc[:99]).consensus()["probability"].loc[100:].groupby("question").mean()
    actual = strict.loc[100:].groupby("question").mean()
    np.testing.assert_allclose(found, actual, atol=3 * np.sqrt(0.25 / 100 + 0.25 / 200))


def test_the_names_and_the_order_of_questions_change_nothing():
    table, _ = rubric("grade", 60)
    renamed = table.replace("facts", "truthfulness").sample(frac=1, random_state=0)
    model = ba.LatentGrade(question_sd=0)  # or the questions would exchange their random draws of the shift
    first, second = (quick(one, model).consensus()["expected"] for one in (table, renamed))
    np.testing.assert_allclose(second.rename({"truthfulness": "facts"})[first.index], first, atol=1e-3)


@pytest.mark.parametrize("kind", ["binary", *(pytest.param(k, marks=pytest.mark.slow) for k in ("grade", "class"))])
@pytest.mark.slow
def test_a_saved_fit_keeps_its_questions_times_and_changes(kind, tmp_path):
    table, truth = rubric(kind)
    fit = quick(with_a_cheat(table), gold=truth.loc[:19], truth=kind)
    assert fit.drift()["since"].dropna().index.tolist() == ["w0"]
    fit.save(tmp_path / "fit.nc")
    fit.save(tmp_path / "private.nc", ratings=False)
    whole, private = ba.load(tmp_path / "fit.nc"), ba.load(tmp_path / "private.nc")
    pd.testing.assert_frame_equal(whole.data.to_frame(), fit.data.to_frame())
    for name in ("consensus", "annotators", "prevalence", "drift"):
        pd.testing.assert_frame_equal(getattr(whole, name)(), getattr(fit, name)())
    pd.testing.assert_frame_equal(private.predict(table), fit.predict(table))


@pytest.mark.slow
def test_annotators_of_grades_are_scored_where_items_are_clusters_with_gold():
    table, truth = rubric("grade", 60)
    fit = quick(table, gold=truth.loc[:29], truth="grade", method="laplace")
    scores, found = fit.annotators()["auc"], fit.contrast("w1", "w2")
    assert found["low"] < scores["w1"] - scores["w2"] < found["high"]


@pytest.mark.slow
def test_a_leaderboard_has_a_row_for_each_system_and_question():
    table, truth = rubric("grade", 60)
    system = pd.Series(np.tile(["A", "B"], 30), name="system")
    fit = quick(table, gold=truth, truth="grade", item_data=system.to_frame())
    expected = truth.reset_index().join(system, on="item").groupby(["question", "system"])["truth"].mean()
    found = fit.mean_by("system", scope="rated")["estimate"]
    np.testing.assert_allclose(found[expected.index], expected)
