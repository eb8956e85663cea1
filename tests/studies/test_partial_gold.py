"""Scores that are counted against the gold, beside sums over pairs of cases and a jackknife that refits everything."""

import numpy as np
import pandas as pd
import pytest
from cases import quick_fit
from scipy import optimize, stats
from scipy.special import expit, log_expit
from sklearn.metrics import roc_auc_score
from study_cases import long, modalities

import bayes_annot as ba

ANY = {"by": "condition", "readers": "any"}
ENDS = ["estimate", "low", "high", "se"]


def study(seed, n_gold, n_items=150, method="map", model="auto", **options):
    """Gives the fit, the ratings by (case, condition, reader) with the new scan first, and the truth."""
    table, truth = modalities(seed, n_items)
    fit = quick_fit(table, model, method, condition="scan", gold=truth[:n_gold], **options)
    ratings = table.pivot(index="item", columns=["scan", "reader"], values="rating").sort_index(axis=1)
    return fit, ratings.to_numpy().reshape(n_items, 2, -1), truth.to_numpy()


def obuchowski_rockette(whole, without):
    """From each reader's difference, and the same (case, reader) without each case."""
    n_cases, n_readers = without.shape
    covariance = (n_cases - 1) * np.cov(without.T, ddof=0)
    between = whole.var(ddof=1) / n_readers
    variance = between + max(covariance[np.triu_indices(n_readers, 1)].mean(), 0)
    freedom = (n_readers - 1) * (variance / between) ** 2
    return [whole.mean(), *stats.t.interval(0.95, freedom, whole.mean(), np.sqrt(variance)), np.sqrt(variance)]


def augmented_differences(ratings, terms, truth, has_gold):
    def cost(coefficients):
        signed = (2 * truth - 1) * (terms @ coefficients)
        return -log_expit(signed[has_gold]).sum() + ((coefficients / [2.5, 2.5, 0.5]) ** 2).sum() / 2

    p = expit(terms @ optimize.minimize(cost, np.zeros(3)).x)
    t = p + has_gold * (truth - p) / has_gold.mean()
    pairs = np.outer(t, 1 - t) * (1 - np.eye(len(t)))
    auc = np.einsum("ij,ijcr->cr", pairs, np.sign(ratings[:, None] - ratings) + 1) / 2 / pairs.sum()
    return auc[0] - auc[1]


@pytest.mark.parametrize("n_gold", [30, 80])
def test_the_contrast_is_the_augmented_auc_with_a_jackknife_that_refits(n_gold):
    fit, ratings, truth = study(0, n_gold, 80)
    new, old = stats.rankdata(ratings, axis=0).mean(axis=2).T
    terms, has_gold = np.c_[np.ones(80), stats.zscore(new + old), stats.zscore(new - old)], np.arange(80) < n_gold
    whole = augmented_differences(ratings, terms, truth, has_gold)
    without = [
        augmented_differences(*(x[kept] for x in (ratings, terms, truth, has_gold))) for kept in ~np.eye(80, dtype=bool)
    ]
    expected, found = obuchowski_rockette(whole, np.array(without)), fit.contrast("new", "old", **ANY)
    assert found["estimate"] == pytest.approx(expected[0], abs=1e-5)
    # With gold missing, one Newton step stands in for each refit.
    assert found["se"] == pytest.approx(expected[3], rel=1e-6 if has_gold.all() else 0.03)


@pytest.mark.parametrize(
    ("model", "method"), [("binormal", "laplace"), ("empirical_roc", "ml"), ("latent_trait", "map")]
)
def test_the_contrast_is_the_same_under_every_model_method_and_seed(model, method):
    expected = study(1, 50)[0].contrast("new", "old", **ANY)
    table, truth = modalities(1)
    found = quick_fit(table, model, method, condition="scan", gold=truth[:50], seed=5).contrast("new", "old", **ANY)
    assert found.tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize(("score", "truth_of"), [("sensitivity", 1), ("specificity", 0)])
def test_with_all_gold_an_operating_point_is_counted_and_its_contrast_is_obuchowski_and_rockettes(score, truth_of):
    fit, ratings, truth = study(2, 150)
    right = ((ratings >= 3) == truth_of)[truth == truth_of] * 1.0
    points = fit.operating_point(3).join(fit.annotators()[["condition", "reader"]])
    assert points.sort_values(["condition", "reader"])[score].tolist() == pytest.approx(right.mean(axis=0).ravel())
    assert fit.conditions(score=score, level=3)[score].tolist() == pytest.approx(right.mean(axis=(0, 2)))
    gain = right[:, 0] - right[:, 1]
    expected = obuchowski_rockette(gain.mean(axis=0), (gain.sum(axis=0) - gain) / (len(gain) - 1))
    assert fit.contrast("new", "old", **ANY, score=score, level=3)[ENDS].tolist() == pytest.approx(expected)
    in_hand = fit.contrast("new", "old", by="condition", score=score, level=3, scope="rated")
    assert in_hand[["estimate", "low", "high"]].tolist() == pytest.approx([gain.mean()] * 3)


@pytest.mark.parametrize("n_gold", [45, 150])
def test_every_table_gives_one_sensitivity(n_gold):
    fit = study(3, n_gold)[0]
    point = fit.operating_point(3).loc["0/new"]
    on_curve = fit.roc().query("annotator == '0/new' and kind == 'point' and threshold == 3").iloc[0]
    assert on_curve[["tpr", "tpr_low", "tpr_high"]].tolist() == pytest.approx(point.iloc[:3].tolist())
    assert fit.confusion().loc[("0/new", 1), "estimate"].loc[3:].sum() == pytest.approx(point["sensitivity"])


@pytest.mark.slow
def test_a_model_on_a_scale_of_its_own_keeps_its_counted_auc_and_can_be_set_against_readers_at_large():
    rng = np.random.default_rng(4)
    truth = rng.integers(2, size=90)
    readers = np.digitize(rng.normal(truth[:, None] * np.linspace(0.8, 1.6, 5)), [-0.5, 0.3, 1, 1.8])
    ratings = np.c_[np.round(300 + 100 * rng.normal(2 * truth), 1), readers]
    fit = quick_fit(long(ratings), "auto", gold=pd.Series(truth))

    def leads(kept):
        auc = np.array([roc_auc_score(truth[kept], column[kept]) for column in ratings.T])
        return auc[0] - auc[1:]

    assert fit.annotators()["auc"][0] == pytest.approx(roc_auc_score(truth, ratings[:, 0]))
    assert fit.partial_auc(1)["partial_auc"].tolist() == pytest.approx(fit.annotators()["auc"].tolist())
    expected = obuchowski_rockette(leads(slice(None)), np.array([leads(kept) for kept in ~np.eye(90, dtype=bool)]))
    assert fit.contrast(0, [1, 2, 3, 4, 5], readers="any")[ENDS].tolist() == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("readers", ["these", "any"])
def test_nothing_jumps_as_the_counts_take_over_from_the_model(readers):
    """One more gold item moves each end by less than a standard error, as it does where one route serves alone."""
    found = pd.DataFrame(
        [
            study(5, n, 200, "laplace", "binormal")[0].contrast("new", "old", by="condition", readers=readers)
            for n in range(6, 30)
        ]
    )
    counted = study(5, 29, 200)[0].contrast("new", "old", by="condition", readers=readers)
    assert np.isnan(study(5, 6, 200)[0].contrast("new", "old", by="condition")["se"])
    assert found.iloc[-1].tolist() == pytest.approx(counted.tolist())
    assert found[["estimate", "low", "high"]].diff().abs().max().max() < found["se"].max()


@pytest.mark.slow
def test_the_interval_of_a_sensitivity_holds_beside_a_corner_of_the_curve():
    cuts, held = np.array([-0.3, 0.4, 1.1, 1.8]), []
    actual = np.interp(0.1, stats.norm.sf(cuts[::-1]), stats.norm.sf(cuts[::-1], 1.5))
    for seed in range(50):
        rng = np.random.default_rng(seed)
        truth = rng.integers(2, size=120)
        ratings = np.digitize(rng.normal(1.5 * truth[:, None], 1, (120, 8)), cuts)
        found = quick_fit(long(ratings), "mean_rating", gold=pd.Series(truth)).sensitivity(0.9)
        held += ((found["low"] <= actual) & (actual <= found["high"])).tolist()
    assert sum(held) >= stats.binom.ppf(0.005, len(held), 0.95)


def test_a_crowd_with_a_few_gold_items_keeps_the_models_estimate():
    rng = np.random.default_rng(6)
    truth = rng.integers(2, size=1000)
    table = long(1 * (rng.normal(truth[:, None] - 0.5, 0.7, (1000, 20)) > 0)).groupby("item").sample(5, random_state=0)
    fit = quick_fit(table, "binormal", "laplace", gold=pd.Series(truth[:40]), draws=100)
    assert fit.annotators()["auc"].tolist() == pytest.approx(fit.datatree.posterior["auc"].mean(["chain", "draw"]))


@pytest.mark.slow
def test_a_fit_without_its_ratings_keeps_the_counted_scores(tmp_path):
    fit = study(7, 60, model="empirical_roc")[0]
    fit.save(tmp_path / "fit.nc", ratings=False)
    ba.load(tmp_path / "fit.nc").save(tmp_path / "again.nc", ratings=False)
    private = ba.load(tmp_path / "again.nc")
    pd.testing.assert_frame_equal(private.annotators(), fit.annotators())
    pd.testing.assert_series_equal(private.contrast("new", "old", **ANY), fit.contrast("new", "old", **ANY))
    pd.testing.assert_frame_equal(private.power("new", "old"), fit.power("new", "old"))
    np.testing.assert_allclose(private.operating_point(2), fit.operating_point(2), atol=0.01)
    with pytest.raises(ba.DataError, match="without its ratings"):
        private.contrast("new", "old", by="condition", score="sensitivity", level=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "sensitivity"}, "needs level="),
        ({"score": "sensitivity", "level": 9}, "does not divide the scale. Give one of 1, 2, 3, 4"),
        ({"score": "specificity", "level": [2, 3]}, "Give one level"),
        ({"score": "specificity", "level": {"0/new": 2}}, 'no level for "0/old"'),
        ({"level": 3}, "level= belongs to"),
        ({"score": "accuracy"}, 'no score "accuracy"'),
        ({"score": "recall"}, "score="),
    ],
)
def test_an_endpoint_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(ba.DataError, match=message):
        study(8, 40, 40)[0].contrast("new", "old", by="condition", **options)


@pytest.mark.slow
def test_conditions_that_share_no_case_are_refused_and_the_report_says_why(tmp_path):
    table, truth = modalities(9)
    fit = quick_fit(table[(table["item"] % 2 == 0) == (table["scan"] == "new")], "auto", condition="scan", gold=truth)
    with pytest.raises(ba.DataError, match="share no case"):
        fit.contrast("new", "old", by="condition")
    fit.report(tmp_path / "report.html")
    assert "share no case" in (tmp_path / "report.html").read_text()
