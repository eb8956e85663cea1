import numpy as np
import pandas as pd
import pytest
from scipy import stats
from study_cases import JUDGES, PEOPLE, judged_systems, judges_and_people

import bayes_annot as ba

QUICK = {"method": "map", "seed": 1, "progress": False}


def fitted(seed, n_gold, graded=False, **options):
    ratings, items, truth = judged_systems(seed, graded=graded, **options)
    gold = truth.groupby(items["system"]).sample(n_gold, random_state=seed) if n_gold else None
    fit = ba.fit(ratings, item_data=items, gold=gold, truth="grade" if graded else "binary", **QUICK)
    return fit, truth, truth.groupby(items["system"]).mean()


@pytest.mark.parametrize("graded", [False, True])
def test_with_all_gold_the_leaderboard_is_the_plain_means(graded):
    fit, _, actual = fitted(0, 80, graded)
    board = fit.mean_by("system", scope="rated")
    for column in ("estimate", "low", "high"):
        assert board[column].tolist() == pytest.approx(actual[board.index].tolist())
    assert board["rank_high"].tolist() == actual.rank(ascending=False, method="min")[board.index].tolist()


@pytest.mark.parametrize(("graded", "n_gold"), [(False, 10), (True, 10), (False, 0)])
@pytest.mark.slow
def test_intervals_hold_where_judges_favour_some_systems(graded, n_gold):
    held = []
    for seed in range(10):
        fit, _, actual = fitted(seed, n_gold, graded)
        board = fit.mean_by("system", 0.9, "rated")
        held += actual[board.index].between(board["low"], board["high"]).tolist()
    assert np.mean(held) >= 0.78


def test_with_all_gold_a_pass_rate_on_new_items_has_jeffreyss_interval():
    fit, _, actual = fitted(0, 80)
    board = fit.mean_by("system").loc[actual.index]
    expected = stats.beta.interval(0.95, 80 * actual + 0.5, 80 * (1 - actual) + 0.5)
    assert board["estimate"].tolist() == pytest.approx(actual.tolist())
    # A tail's quantile of 1,000 draws has an error of 0.085 sds, and an sd here is 0.055 at most.
    np.testing.assert_allclose(board[["low", "high"]].T, expected, atol=4 * 0.085 * 0.055)


def test_systems_are_paired_by_their_documents():
    rng = np.random.default_rng(0)
    quality = rng.normal(size=(60, 1)) + rng.normal([0, 0.1], 0.4, (60, 2))
    grades = np.digitize(quality, [-1.2, -0.4, 0.4, 1.2])
    facts = pd.DataFrame({"document": np.arange(120) // 2, "system": ["a", "b"] * 60})
    ratings = np.digitize(rng.normal(quality.reshape(-1, 1), 0.5, (120, 3)), [-1.2, -0.4, 0.4, 1.2])
    fit = ba.fit(ratings, item_data=facts, cluster="document", gold=pd.Series(grades.ravel()), truth="grade", **QUICK)
    expected = stats.ttest_rel(grades[:, 1], grades[:, 0], alternative="less").pvalue
    assert fit.mean_by("system").loc["b", "beats_a"] == pytest.approx(expected, abs=4 * 0.5 / np.sqrt(1000))


@pytest.mark.parametrize("n_gold", [0, 10])
def test_a_share_is_one_number_however_it_is_asked_for(n_gold):
    fit = fitted(3, n_gold)[0]
    ends, items = ["estimate", "low", "high"], fit.data.item_data.query("system == 's2'").index
    expected = fit.prevalence_by("system").loc["s2", ends].tolist()
    assert fit.prevalence(scope="rated", items=items)[ends].tolist() == pytest.approx(expected)
    assert fit.mean_by("system", scope="rated").loc["s2", ends].tolist() == pytest.approx(expected)
    assert fit.mean_by("system").loc["s2", ends].tolist() == pytest.approx(
        fit.prevalence_by("system", scope="population").loc["s2", ends].tolist()
    )


def test_chances_of_beating_add_up_and_follow_the_ranks():
    board = fitted(1, 10)[0].mean_by("system")
    beats = board.filter(like="beats_").to_numpy()
    assert list(board.filter(like="beats_")) == [f"beats_{name}" for name in board.index]
    assert (beats + beats.T)[np.triu_indices(6, 1)] == pytest.approx(1)
    assert beats[0, -1] > 0.95
    assert (board["rank_low"] <= board["rank"]).all()
    assert (board["rank"] <= board["rank_high"]).all()


@pytest.mark.slow
def test_next_gold_foretells_the_width_after_its_items_are_checked():
    ratios = []
    for seed in range(4):
        fit, truth, _ = fitted(seed, 5)
        plan = fit.next_gold(120, by="system")
        assert plan.index.is_unique
        assert plan["group"].nunique() == 6
        after = fit.calibrate(truth[plan.index]).mean_by("system", scope="rated")
        assert after["n_gold"].sum() == 150
        ratios.append(plan["width"].iloc[-1] / (after["high"] - after["low"]).mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.2)


def test_next_gold_begins_with_a_system_that_has_none():
    ratings, items, truth = judged_systems(0)
    fit = ba.fit(ratings, item_data=items, gold=truth[items["system"] != "s3"][::3], **QUICK)
    assert fit.next_gold(3, by="system")["group"].tolist() == ["s3"] * 3


@pytest.mark.slow
def test_the_report_opens_with_the_leaderboard(tmp_path):
    fit = fitted(2, 10, favour=0)[0]
    fit.report(path := tmp_path / "report.html")
    assert f"<dl>\n<dt>Leaderboard</dt><dd>“{fit.mean_by('system').index[0]}” leads" in path.read_text()


@pytest.mark.parametrize("truth", ["binary", "grade"])
@pytest.mark.slow
def test_judges_who_share_mistakes_cannot_outvote_the_reference(truth, tmp_path):
    ratings, trait = judges_and_people(0)
    plain, fit = (ba.fit(ratings, reference=who, truth=truth, **QUICK) for who in (None, PEOPLE))
    column = "expected" if truth == "grade" else "probability"
    before, after = (one.consensus()[column].corr(pd.Series(trait), "spearman") for one in (plain, fit))
    assert before < 0.7 < 0.85 < after
    assert all(fit.contrast(judge, PEOPLE)["estimate"] < -0.05 for judge in JUDGES)
    assert not {"groups", "camps", "vote"} & {finding.name for finding in fit.check()}
    fit.report(path := tmp_path / "report.html")
    assert "<dl>\n<dt>Reference</dt>" in path.read_text()


def test_judges_inform_items_that_the_reference_did_not_rate():
    ratings, trait = judges_and_people(1)
    fit = ba.fit(ratings[ratings["annotator"].isin(JUDGES) | (ratings["item"] < 150)], reference=PEOPLE, **QUICK)
    unrated = fit.consensus()["probability"][150:]
    assert np.corrcoef(unrated, trait[150:])[0, 1] > 0.3
    assert unrated.between(0.05, 0.95).mean() > 0.9


@pytest.mark.parametrize("options", [{"model": "binormal"}, {"truth": "class"}])
def test_a_model_that_would_ignore_the_reference_is_refused(options):
    with pytest.raises(ba.DataError, match="outvote the reference"):
        ba.fit(judges_and_people(0, 30)[0], reference=PEOPLE, **QUICK | options)
