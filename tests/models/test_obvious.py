"""The default models are never worse than the obvious rule, for yes or no, for grades and for classes."""

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, quick_fit
from level_cases import classes, grades

import bayes_annot as ba

every_seed = pytest.mark.parametrize("seed", range(2))
every_truth = pytest.mark.parametrize("truth", ["binary", "grade", "class"])


def crowd(truth, seed, each=4):
    """Three good judges, and a fourth who is poor."""
    if truth == "grade":
        return grades([0.45, 0.45, 0.45, 1.5], 500, each, seed=seed)
    names = {"names": [0, 1]} if truth == "binary" else {}
    return classes([0.85, 0.85, 0.85, 0.62 if names else 0.45], 500, each, seed=seed, **names)


def accuracy(fit, truth):
    return (fit.consensus()["label"] == truth).mean()


@every_seed
@every_truth
def test_a_judge_who_repeats_itself_does_not_outvote_the_rest(truth, seed):
    table, actual = crowd(truth, seed)
    repeated = pd.concat([table, *[table[table["annotator"] == 3]] * 4])
    once, fit = (quick_fit(ba.read(rows, duplicates="keep"), "auto", truth=truth) for rows in (table, repeated))
    assert accuracy(fit, actual) == pytest.approx(accuracy(once, actual), abs=0.01)
    assert fit.annotators().iloc[:, 0].idxmin() == 3


def test_repeats_that_are_independent_keep_their_weight():
    table = binormal_study([1.0] * 12, 400).ratings.to_frame()
    as_repeats = quick_fit(ba.read(table.assign(annotator=table["annotator"] % 3), duplicates="keep"), "auto")
    assert max(as_repeats.model.structure.repeat_correlation) < 0.1


@every_seed
@every_truth
@pytest.mark.parametrize("method", ["map", "laplace"])
def test_with_one_rating_an_item_the_label_is_that_rating(truth, seed, method):
    table = crowd(truth, seed, each=1)[0]
    table = table[(table["rating"] != table["rating"].max()) | (table["item"] % 8 == 0)]  # one class is rare
    labels = quick_fit(table, "auto", method, truth=truth).consensus()["label"]
    assert labels.tolist() == table["rating"].tolist()


@every_seed
def test_gold_that_shows_low_to_mean_positive_gives_the_mirrored_fit(seed):
    study = binormal_study([2.2, 1.8, 1.5, 1.2], 400, 0.3, seed)
    table = study.ratings.to_frame()
    usual, low = (quick_fit(rows, "auto", gold=study.truth[:40]) for rows in (table, table.eval("rating = 6 - rating")))
    np.testing.assert_allclose(low.consensus()["probability"], usual.consensus()["probability"], atol=0.03)
    np.testing.assert_allclose(low.annotators()["auc"], 1 - usual.annotators()["auc"], atol=0.01)
    assert "low ratings were taken to mean positive" in repr(low.check())


@pytest.mark.parametrize("levels", [[1, 2, 4, 5, 6], [0, 1, 2, 4, 5], [1, 2, 3, 4, 5]], ids=["top", "bottom", "middle"])
def test_a_grade_that_nobody_used_changes_no_label(levels):
    table = grades([0.5, 0.6, 0.7, 0.9], levels=(1, 2, 4, 5))[0]
    plain, stated = (quick_fit(table, "auto", truth="grade", levels=one) for one in ([1, 2, 4, 5], levels))
    assert (plain.consensus()["label"] == stated.consensus()["label"]).mean() > 0.98


def test_thin_real_grades_are_as_good_as_the_vote(shared):
    folder = shared / "data" / "summeval_consistency"
    truth = pd.read_csv(folder / "truth.csv").set_index("item")["truth"].round()
    thin = pd.read_csv(folder / "ratings.csv").sample(frac=1, random_state=5).groupby("item").head(3)
    votes = pd.crosstab(thin["item"], thin["rating"])
    is_top = votes.eq(votes.max(axis=1), axis=0)
    of_vote = (
        is_top.div(is_top.sum(axis=1), axis=0) * np.equal.outer(truth[votes.index].to_numpy(), votes.columns.to_numpy())
    ).sum(axis=1)
    labels = quick_fit(thin, "auto", truth="grade").consensus()["label"]
    assert (labels == truth[labels.index]).mean() > of_vote.mean() - 0.02
