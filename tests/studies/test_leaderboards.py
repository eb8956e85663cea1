import numpy as np
import pandas as pd
import pytest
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
    board = fit.mean_by("system")
    for column in ("estimate", "low", "high"):
        assert board[column].tolist() == pytest.approx(actual[board.index].tolist())
    assert board["rank_high"].tolist() == actual.rank(ascending=False, method="min")[board.index].tolist()


@pytest.mark.parametrize(("graded", "n_gold"), [(False, 10), (True, 10), (False, 0)])
@pytest.mark.slow
def test_intervals_hold_where_judges_favour_some_systems(graded, n_gold):
    held = []
    for seed in range(10):
        fit, _, actual = fitted(seed, n_gold, graded)
        board = fit.mean_by("system", 0.9)
        held += actual[board.index].between(board["low"], board["high"]).tolist()
    assert np.mean(held) >= 0.78


def test_chances_of_beating_add_up_and_follow_the_ranks():
    board = fitted(1, 10)[0].mean_by("system")
    beats = board.filter(like="beats_").to_numpy()
    assert list(board.filter(like="beats_")) == [f"beats_{name}" for name in board.index]
    assert (beats + beats.T)[np.triu_indices(6, 1)] == pytest.approx(1)
    assert beats[0, -1] > 0.95
    assert (board["rank_low"] <= board["rank"]).all()
    assert (board["rank"] <= board["rank_high"]).all()


def test_next_gold_foretells_the_width_after_its_items_are_checked():
    ratios = []
    for seed in range(4):
        fit, truth, _ = fitted(seed, 5)
        plan = fit.next_gold(120, by="system")
        assert plan.index.is_unique
        assert plan["group"].nunique() == 6
        after = fit.calibrate(truth[plan.index]).mean_by("system")
        assert after["n_gold"].sum() == 150
        ratios.append(plan["width"].iloc[-1] / (after["high"] - after["low"]).mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.2)


def test_next_gold_begins_with_a_system_that_has_none():
    ratings, items, truth = judged_systems(0)
    fit = ba.fit(ratings, item_data=items, gold=truth[items["system"] != "s3"][::3], **QUICK)
    assert fit.next_gold(3, by="system")["group"].tolist() == ["s3"] * 3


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
