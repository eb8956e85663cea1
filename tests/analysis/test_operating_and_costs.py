import numpy as np
import pytest
from cases import binormal_study, every_model, quick_fit, study_for
from scipy import integrate, stats
from sklearn.metrics import roc_auc_score, roc_curve

import bayes_annot as ba

STUDY = binormal_study([2.2, 1.5, 0.8, 0.0])
TABLE = STUDY.ratings.to_frame()
WITH_GOLD = ba.read(TABLE, gold=STUDY.truth)
OWN = [(STUDY.truth[own["item"]], own["rating"]) for _, own in TABLE.groupby("annotator")]


@pytest.fixture(scope="module")
def posterior():
    return quick_fit(STUDY.ratings, "binormal", "laplace")


@pytest.mark.parametrize("limit", [0.03, 0.2, 0.7])
def test_with_all_gold_the_partial_area_and_sensitivity_are_those_of_scikit_learn(limit):
    fit, chance = quick_fit(WITH_GOLD, "empirical_roc", "ml"), limit**2 / 2
    standardised = np.array([roc_auc_score(*own, max_fpr=limit) for own in OWN])
    area = chance + (2 * standardised - 1) * (limit - chance)
    assert fit.partial_auc(limit)["partial_auc"].tolist() == pytest.approx(area)
    height = [np.interp(limit, *roc_curve(*own)[:2]) for own in OWN]
    assert fit.sensitivity(1 - limit)["sensitivity"].tolist() == pytest.approx(height)


@pytest.mark.parametrize("limit", [0.1, 1])
def test_the_latent_columns_follow_the_binormal_curve(limit):
    fit = quick_fit(WITH_GOLD, "binormal", "ml")
    curves = [
        lambda t, a=a, b=b: stats.norm.cdf(a + b * stats.norm.ppf(t)) for a, b in fit.annotators()[["a", "b"]].values
    ]
    areas = [integrate.quad(curve, 0, limit)[0] for curve in curves]
    assert fit.partial_auc(limit)["partial_auc_latent"].tolist() == pytest.approx(areas, abs=1e-5)
    assert fit.sensitivity(0.8)["sensitivity_latent"].tolist() == pytest.approx([curve(0.2) for curve in curves])


@every_model
def test_the_whole_area_is_the_auc_and_equal_costs_give_the_consensus(model):
    fit = quick_fit(study_for(model, n_gold=10), model)
    if "accuracy" in fit.annotators():
        for question in (fit.partial_auc, fit.sensitivity, fit.decide):
            with pytest.raises(ba.DataError, match="negative or positive"):
                question()
        return
    assert fit.partial_auc(1)["partial_auc"].tolist() == pytest.approx(fit.annotators()["auc"].tolist())
    assert (fit.sensitivity(0.6)["sensitivity"] >= fit.sensitivity(0.9)["sensitivity"]).all()
    assert fit.decide()["label"].equals(fit.consensus()["label"])


def test_intervals_come_from_the_draws(posterior):
    columns = ["low", "high"]
    np.testing.assert_allclose(posterior.partial_auc(1, 0.8)[columns], posterior.annotators(0.8)[columns])
    assert quick_fit(STUDY.ratings, "binormal").sensitivity()[columns].isna().all(axis=None)


def test_a_fit_without_its_ratings_still_has_its_curves(posterior, tmp_path):
    posterior.save(tmp_path / "fit.nc", ratings=False)
    np.testing.assert_allclose(ba.load(tmp_path / "fit.nc").partial_auc(), posterior.partial_auc())


def test_a_costly_miss_moves_the_threshold_to_the_ratio_of_the_costs(posterior):
    found, p = posterior.decide(false_positive=2, false_negative=18), posterior.consensus()["probability"]
    assert (found["label"] == (p > 0.1)).all()
    np.testing.assert_allclose(found["cost"], np.minimum(2 * (1 - p), 18 * p))
    assert (found["cost_low"] < found["cost_high"]).all()


def test_labels_chosen_by_cost_cost_less_against_the_truth(posterior):
    def paid(table):
        return (table["label"] > STUDY.truth).sum() + 10 * (table["label"] < STUDY.truth).sum()

    assert paid(posterior.decide(false_negative=10)) < paid(posterior.consensus())


@pytest.mark.parametrize(
    ("question", "option", "values"),
    [
        ("partial_auc", "max_fpr", [0, 20, "0.2", np.nan, True]),
        ("sensitivity", "specificity", [0, 1, 90, None]),
        ("decide", "false_negative", [0, -1, np.inf, np.nan, "high"]),
    ],
)
def test_a_value_out_of_range_is_refused_by_name(posterior, question, option, values):
    for value in values:
        with pytest.raises(ba.DataError, match=f"{option}="):
            getattr(posterior, question)(**{option: value})


def test_a_point_fit_with_a_link_has_no_interval_for_part_of_a_curve():
    table = quick_fit(WITH_GOLD.to_frame(), "latent_trait").sensitivity()
    assert table.columns[table.notna().any()].tolist() == ["sensitivity", "sensitivity_latent"]
