import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from study_cases import long, modalities

import bayes_annot as ba

LAPLACE = {"method": "laplace", "seed": 1, "progress": False}


def width(found):
    return found["high"] - found["low"]


def real(folder, **options):
    return ba.fit(folder / "ratings.csv", condition="condition", gold=folder / "truth.csv", **LAPLACE | options)


@pytest.fixture(scope="module")
def known():
    table, truth = modalities(0)
    return table, truth, ba.fit(table, condition="scan", gold=truth, **LAPLACE)


def test_with_all_gold_the_tables_and_the_contrast_are_the_ratings_own(known):
    table, truth, fit = known
    auc = table.groupby(["scan", "reader"]).apply(lambda rows: roc_auc_score(truth[rows["item"]], rows["rating"]))
    found = fit.annotators().set_index(["condition", "reader"])["auc"]
    assert found[auc.index].tolist() == pytest.approx(auc.tolist(), abs=1e-4)
    assert fit.conditions()["auc"].to_dict() == pytest.approx(auc.groupby("scan").mean().to_dict(), abs=1e-4)
    lead = auc["new"].mean() - auc["old"].mean()
    assert fit.contrast("new", "old", by="condition")["estimate"] == pytest.approx(lead, abs=1e-4)


@pytest.mark.parametrize("readers", ["these", "any"])
def test_a_margin_at_the_end_of_the_interval_has_that_tails_probability(known, readers):
    low = known[2].contrast("old", "new", 0.9, by="condition", readers=readers)["low"]
    found = known[2].contrast("old", "new", by="condition", readers=readers, margin=-low)
    assert found["non_inferior"] == pytest.approx(0.95, abs=0.002)


def test_the_mean_curve_is_the_mean_of_the_readers_curves(known):
    each, mean = known[2].roc().query("kind == 'curve'"), known[2].roc(by="condition")
    expected = each[each["annotator"].str.endswith("new")].groupby("fpr")["tpr"].mean()
    assert mean.query("condition == 'new'")["tpr"].tolist() == pytest.approx(expected.tolist())


@pytest.mark.slow
def test_the_report_and_the_summary_open_with_the_difference(known, tmp_path):
    known[2].report(path := tmp_path / "report.html")
    lead = f"{known[2].contrast('new', 'old', by='condition')['estimate']:.3f} higher"
    assert lead in re.search(r"<dd>(.*?)</dd>", path.read_text())[1]
    assert lead in known[2].summary()
    assert "Krippendorff" in path.read_text()


@pytest.mark.slow
def test_the_report_has_the_design_the_endpoint_and_the_readers_by_condition(known, tmp_path):
    _, truth, fit = known
    fit.report(path := tmp_path / "report.html", margin=0.05, score="sensitivity", level=3)
    text, found = (
        path.read_text(),
        fit.contrast("new", "old", by="condition", readers="any", score="sensitivity", level=3),
    )
    assert f"All the cases were verified: {truth.sum()} positive and {(1 - truth).sum()} negative" in text
    assert "The margin of non-inferiority was 0.05" in text
    assert f"{found['se']:.4f}" in text
    for point in fit.operating_point(3).itertuples():
        assert f"{point.sensitivity:.3f} ({point.sensitivity_low:.3f} to {point.sensitivity_high:.3f})" in text


@pytest.mark.parametrize(
    ("n_gold", "said", "unsaid"),
    [
        (150, "variance from the jackknife", "inverse-probability"),
        (50, "inverse-probability", "variance from the posterior"),
        (0, "variance from the posterior draws", "jackknife"),
    ],
)
@pytest.mark.slow
def test_the_methods_follow_the_route_that_the_contrast_took(n_gold, said, unsaid, tmp_path):
    table, truth = modalities(0)
    fit = ba.fit(table, "binormal", condition="scan", gold=truth[:n_gold] if n_gold else None, **LAPLACE)
    fit.report(path := tmp_path / "report.html")
    assert said in path.read_text()
    assert unsaid not in path.read_text()


def test_a_condition_has_effects_and_shared_errors_unasked():
    fit = ba.fit(modalities(1, 100, 3)[0], condition="scan", **LAPLACE | {"method": "map"})
    assert fit.effects().index.tolist() == [("skill", "condition[T.old]"), ("leniency", "condition[T.old]")]
    assert fit.model.structure.groups == ((0, 1), (2, 3), (4, 5))


@pytest.mark.parametrize("n_gold", [0, 400])
def test_four_copies_of_each_item_in_a_cluster_count_as_one(n_gold):
    def widths(size, **options):
        table, truth = modalities(2, 100 * size, cluster_size=size)
        fit = ba.fit(table, "binormal", condition="scan", gold=truth if n_gold else None, **LAPLACE | options)
        found = fit.contrast("new", "old", by="condition"), fit.prevalence(), fit.conditions().iloc[0]
        point = fit.operating_point(2)
        rate = (point["sensitivity_high"] - point["sensitivity_low"]).mean()
        return np.r_[list(map(width, found)), width(fit.annotators()).mean(), rate]

    assert widths(4, cluster="patient") / widths(1) == pytest.approx(1, abs=0.3)


def test_the_bootstrap_resamples_whole_clusters():
    table, truth = modalities(3, 200, 2, cluster_size=4)
    fit = ba.bootstrap(
        table, "empirical_roc", 150, gold=truth, condition="scan", cluster="patient", seed=1, progress=False
    )
    assert width(fit.prevalence()) == pytest.approx(2 * 1.96 * truth.std() / np.sqrt(50), rel=0.25)


def test_an_operating_point_inside_a_bin_is_the_ratings_own():
    rng = np.random.default_rng(0)
    truth = pd.Series(1 * (rng.random(1500) < 0.3))
    values = (50 + 15 * (rng.normal(size=(1500, 3)) + 1.5 * truth.to_numpy()[:, None])).round(1)
    fit = ba.fit(long(values), "empirical_roc", gold=truth, bins=3, **LAPLACE)
    for level in (48.05, 71.05):
        says, found = values > level, fit.operating_point(level)
        expected = [says[truth == 1].mean(0), 1 - says[truth == 0].mean(0), truth @ says / says.sum(0)]
        assert pytest.approx(np.array(expected), abs=0.02) == found[["sensitivity", "specificity", "ppv"]].to_numpy().T
    assert fit.operating_point({2: 71.05}).iloc[0].tolist() == pytest.approx(found.iloc[2].tolist())


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.contrast("new", "older", by="condition"), 'no condition "older"'),
        (lambda fit: fit.contrast("new", "old", by="scanner"), "not a fact about the annotators"),
        (lambda fit: fit.contrast("new", "old", by="condition", margin=-0.1), "margin=-0.1"),
        (lambda fit: fit.operating_point(0), "does not divide the scale"),
        (lambda fit: fit.mean_by("system"), "not among its columns"),
    ],
)
def test_a_question_that_the_study_cannot_answer_is_refused(known, ask, message):
    with pytest.raises(ba.DataError, match=message):
        ask(known[2])


def test_van_dykes_contrast_has_the_obuchowski_rockette_interval(shared):
    """MRMCaov gives 0.0438, from 0.0004 to 0.0872, with DeLong's covariances."""
    found = real(shared / "data/vandyke_both").contrast(2, 1, by="condition", readers="any")
    assert found["estimate"] == pytest.approx(0.0438, abs=5e-5)
    assert found[["low", "high"]].tolist() == pytest.approx([0.0004, 0.0872], abs=0.003)


def test_the_clustered_interval_on_mitosis_is_as_wide_as_a_cluster_bootstraps(shared):
    folder, pair = shared / "data/mitosis", ["microscope", "scanner.A"]
    wide = pd.read_csv(folder / "ratings.csv").pivot(index="item", columns=["condition", "annotator"], values="rating")
    truth = pd.read_csv(folder / "truth.csv", index_col=0)["truth"]
    lead = wide[pair[0]].mean(axis=1) - wide[pair[1]].mean(axis=1)
    parts = pd.DataFrame({"yes": lead * truth, "n_yes": truth, "no": lead * (1 - truth), "n_no": 1 - truth})
    sums = parts.groupby(pd.read_csv(folder / "items.csv", index_col=0)["cluster"]).sum().to_numpy().T

    def difference(yes, n_yes, no, n_no, axis):
        return (yes.sum(axis) / n_yes.sum(axis) - no.sum(axis) / n_no.sum(axis)) / 2

    low, high = stats.bootstrap(sums, difference, paired=True, method="percentile", rng=0).confidence_interval
    found = real(folder, item_data=folder / "items.csv", cluster="cluster").contrast(*pair, by="condition")
    assert width(found) == pytest.approx(high - low, rel=0.15)
