import numpy as np
import pytest
from cases import binormal_study, quick_fit
from sklearn.metrics import roc_auc_score, roc_curve

import bayes_annot as ba
from bayes_annot.results.intervals import interval

STUDY = binormal_study([2, 1.5, 1, 0.5], 250)
TABLE = STUDY.ratings.to_frame()


def test_intervals_are_numpys_quantiles_of_the_defined_draws():
    values = np.random.default_rng(0).normal(size=(101, 4))
    values[::3, 1] = np.nan
    expected = [np.nanmean(values, axis=0), *np.nanquantile(values, [0.1, 0.9], axis=0)]
    np.testing.assert_allclose(interval(values, 0.8), expected)


def test_a_point_fit_has_intervals_only_for_the_rated_items():
    fit = quick_fit(TABLE, "binormal")
    for table in (fit.consensus(), fit.annotators(), fit.prevalence().to_frame().T):
        assert table[["low", "high"]].isna().all(axis=None)
    rated = fit.prevalence(scope="rated")
    assert rated["low"] < STUDY.truth.mean() < rated["high"]
    assert rated["estimate"] == pytest.approx(fit.consensus()["probability"].mean(), abs=0.003)


def test_the_rated_auc_uses_unbinned_ratings_of_the_listed_items():
    table = TABLE.assign(rating=TABLE["rating"] * 20 + np.random.default_rng(0).integers(20, size=len(TABLE)))
    fit = quick_fit(table, "empirical_roc", gold=STUDY.truth)
    listed = table.query("item < 90")
    expected = [roc_auc_score(STUDY.truth[own["item"]], own["rating"]) for _, own in listed.groupby("annotator")]
    found = fit.annotators(scope="rated", items=range(90))
    np.testing.assert_allclose(found["auc"], expected)
    assert found["n_ratings"].tolist() == [90] * 4


def test_operating_points_and_curves_are_those_of_scikit_learn():
    roc = quick_fit(TABLE, "empirical_roc", "ml", gold=STUDY.truth).roc(annotators=[1])
    fpr, tpr, thresholds = roc_curve(STUDY.truth, TABLE.query("annotator == 1")["rating"], drop_intermediate=False)
    points, curve = roc.query("kind == 'point'"), roc.query("kind == 'curve'")
    np.testing.assert_allclose(points[["threshold", "fpr", "tpr"]].astype(float), np.c_[thresholds, fpr, tpr][-2:0:-1])
    np.testing.assert_allclose(curve["tpr"], np.interp(curve["fpr"], fpr, tpr), atol=1e-9)


def test_a_reversed_scale_mirrors_the_consensus():
    forward = quick_fit(TABLE, "binormal", tol=1e-13)
    backward = quick_fit(TABLE, "binormal", tol=1e-13, levels=[5, 4, 3, 2, 1])
    np.testing.assert_allclose(forward.consensus()["probability"], 1 - backward.consensus()["probability"], atol=1e-3)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("majority_vote", [0.5, 0.7, 0.4]),
        (ba.MajorityVote("median"), [0.5, 1, 0]),
        (ba.MajorityVote("mode"), [0, 1, 0.5]),
        ("mean_rating", [0.45, 0.6, 0.5]),
    ],
)
def test_baselines_follow_their_rules_whatever_the_method(model, expected):
    ratings = np.array([[1, 1, 3, 4, 5], [4, 4, 3, 5, 1], [5, 5, 2, 2, 1]])
    np.testing.assert_allclose(quick_fit(ratings, model, "nuts").consensus()["probability"], expected)


@pytest.mark.slow
def test_the_bootstrap_matches_the_binomial_spread_of_a_known_prevalence():
    fit = ba.bootstrap(TABLE, "empirical_roc", n=300, gold=STUDY.truth, seed=0, progress=False)
    share, draws = STUDY.truth.mean(), fit.datatree["posterior"]["prevalence"]
    assert draws.shape == (1, 300)
    assert float(draws.std()) == pytest.approx(np.sqrt(share * (1 - share) / 250), rel=3 / np.sqrt(600))


def test_predicting_for_strangers_raises_a_warning():
    with pytest.warns(ba.AnnotationWarning, match="100% of the new ratings.*has not seen"):
        quick_fit(TABLE, "binormal").predict(TABLE.eval("annotator = annotator + 10"))


def test_restarts_never_end_lower_and_sometimes_end_higher():
    studies = [binormal_study([1, 0.5, 0.5, 0.3, 0.2], 40, seed=seed).ratings for seed in range(6)]
    plain, restarted = (
        np.array([quick_fit(data, "empirical_roc", "ml", restarts=n).log_likelihood for data in studies])
        for n in (0, 6)
    )
    assert (restarted >= plain).all()
    assert (restarted > plain + 0.1).any()


def test_a_prior_that_the_user_sets_moves_the_estimate():
    model = ba.Binormal(prevalence=(2000, 8000))
    assert "prevalence=(2000, 8000)" in repr(model)
    assert quick_fit(TABLE, model).prevalence()["estimate"] == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ba.fit(TABLE, "binomial"), "binormal"),
        (lambda: ba.fit(TABLE, method="mcmc"), "nuts"),
        (lambda: ba.fit(TABLE, method="map", draws=5), "no option draws"),
        (lambda: ba.fit(TABLE, method="map", max_iter=0), "max_iter=0"),
        (lambda: ba.fit(TABLE, seed=-1), "seed=-1"),
        (lambda: ba.Binormal(prevalence=(0.5, 0.5)), "at least 1"),
        (lambda: ba.Binormal(prevalence=0.3), "a pair like"),
        (lambda: ba.LatentTrait(prevalence=(2, 10)), "a share"),
        (lambda: ba.LatentTrait(sharpness=2), "a median and an sd"),
        (lambda: quick_fit(TABLE, "auto", gold=STUDY.truth[:30] + 1), "positive=.*--truth"),
        (
            lambda: quick_fit(TABLE.eval("rating = rating + item"), "binormal").predict(TABLE.assign(rating=900)),
            "fitted scale",
        ),
        (lambda: ba.Pooled(0, 0, 1), "above zero"),
        (lambda: quick_fit(TABLE, "binormal").consensus(prob=95), "between 0 and 1"),
        (lambda: quick_fit(TABLE, "binormal").annotators(scope="all"), "rated"),
        (lambda: quick_fit(TABLE, "binormal").annotators(scope="rated", items=[999]), "999"),
        (lambda: quick_fit(TABLE, "binormal").predict(TABLE.assign(rating=7)), "7"),
        (lambda: quick_fit(TABLE, "dawid_skene").roc(), "negative or positive"),
    ],
)
def test_bad_arguments_get_an_error_that_helps(call, words):
    with pytest.raises(ba.DataError, match=words):
        call()
