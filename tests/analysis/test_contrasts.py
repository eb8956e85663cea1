import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, every_model, quick_fit, study_for
from scipy import stats

import bayes_annot as ba

OLD, NEW = ([f"{reader}/{modality}" for reader in range(1, 6)] for modality in (1, 2))
CUTS = np.array([-0.4, 0.3, 0.9, 1.6])
SEPARATIONS = (1.2, 1.45)


@pytest.fixture(scope="module")
def vandyke(shared):
    folder = shared / "data" / "vandyke_both"
    return ba.read(folder / "ratings.csv", annotator=["annotator", "condition"], gold=folder / "truth.csv")


@pytest.fixture(scope="module", params=[("empirical_roc", "ml"), ("binormal", "laplace"), ("latent_trait", "map")])
def vandyke_fit(vandyke, request):
    return quick_fit(vandyke, *request.param)


@pytest.fixture(scope="module")
def crowd():
    return quick_fit(binormal_study([2.5, 2.0, 1.5, 1.0, 0.3]).ratings, "binormal", "laplace")


def two_modalities(seed, n_items=150, correlation=0.9):
    """Five readers, each of whom sees much the same in an item under either modality."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n_items) < 0.5
    seen = np.sqrt(correlation) * (0.6 * rng.normal(size=(n_items, 1)) + 0.8 * rng.normal(size=(n_items, 5)))
    scores = [m * truth[:, None] + seen + np.sqrt(1 - correlation) * rng.normal(size=seen.shape) for m in SEPARATIONS]
    wide = pd.DataFrame(np.digitize(np.hstack(scores), CUTS), columns=pd.Index(OLD + NEW, name="annotator"))
    return ba.read(wide.rename_axis("item").stack().rename("rating").reset_index(), gold=pd.Series(truth.astype(int)))


def true_auc(separation):
    negative, positive = (np.diff(stats.norm.cdf([-np.inf, *CUTS, np.inf], mean)) for mean in (0, separation))
    pairs = np.outer(positive, negative)
    return np.tril(pairs, -1).sum() + np.trace(pairs) / 2


def paired_and_unpaired(seed, model, share_of_gold=1.0):
    """The contrast, and the width of a 95% interval from each modality's jackknife variance alone."""
    data = two_modalities(seed)
    variance = sum(jackknife(data, side)[1].mean() for side in (OLD, NEW))
    gold = pd.Series(data.gold.binary).sample(frac=share_of_gold, random_state=seed)
    fit = quick_fit(ba.read(data.to_frame(), gold=gold), model, "laplace", draws=100)
    return fit.contrast(NEW, OLD), 2 * 1.96 * np.sqrt(variance)


def jackknife(data, annotators):
    """The annotators' AUCs against the gold, and the covariance of those."""
    table = data.to_frame().pivot(index="item", columns="annotator", values="rating").loc[data.items]
    scores, truth, n = table[annotators].to_numpy(float), data.gold.binary == 1, len(table)

    def auc(kept):
        return (np.sign(scores[kept & truth][:, None] - scores[kept & ~truth]).mean(axis=(0, 1)) + 1) / 2

    return auc(np.ones(n, bool)), (n - 1) * np.cov([auc(kept) for kept in ~np.eye(n, dtype=bool)], rowvar=False, ddof=0)


def test_vandyke_interval_for_these_readers_is_the_published_one(vandyke_fit):
    found = vandyke_fit.contrast(NEW, OLD)[["estimate", "low", "high", "se"]]
    assert found.tolist() == pytest.approx([0.0438, 0.00711, 0.08049, 0.01872], abs=1e-5)


def test_vandyke_interval_for_any_reader_matches_a_jackknife_analysis_of_variance(vandyke, vandyke_fit):
    (auc, covariance), less = jackknife(vandyke, NEW + OLD), np.hstack([np.eye(5), -np.eye(5)])
    whole, covariance = less @ auc, less @ covariance @ less.T
    between = whole.var(ddof=1) / 5
    variance = between + covariance[np.triu_indices(5, 1)].mean()
    expected = stats.t.interval(0.95, 4 * (variance / between) ** 2, whole.mean(), np.sqrt(variance))
    found = vandyke_fit.contrast(NEW, OLD, readers="any")
    assert found[["low", "high"]].tolist() == pytest.approx(expected)


def test_any_reader_on_these_items_is_the_paired_t_test(vandyke):
    fit = quick_fit(vandyke, "empirical_roc", "ml")
    auc = fit.annotators()["auc"]
    test, found = stats.ttest_rel(auc[NEW], auc[OLD]), fit.contrast(NEW, OLD, readers="any", scope="rated")
    assert found[["low", "high"]].tolist() == pytest.approx(test.confidence_interval(), abs=1e-4)
    assert found["probability"] == pytest.approx(1 - test.pvalue / 2, abs=1e-3)


def test_pairing_narrows_the_interval_of_correlated_modalities():
    found, unpaired = paired_and_unpaired(0, "binormal")
    assert found["high"] - found["low"] < unpaired / 2


@pytest.mark.slow
@pytest.mark.parametrize(("model", "gold", "n"), [(ba.Binormal(), 1.0, 100), (ba.LatentTrait(), 0.8, 40)])
def test_the_paired_interval_covers_the_difference_between_correlated_modalities(model, gold, n):
    difference = true_auc(SEPARATIONS[1]) - true_auc(SEPARATIONS[0])
    found, unpaired = zip(*(paired_and_unpaired(seed, model, gold) for seed in range(n)), strict=True)
    found = pd.DataFrame(found)
    covered, width = ((found["low"] < difference) & (difference < found["high"])).sum(), found["high"] - found["low"]
    print(f"covered {covered} of {n}; width {width.mean():.4f} against {np.mean(unpaired):.4f} unpaired")
    print(f"mean estimate {found['estimate'].mean():.4f} of {difference:.4f}")
    assert covered >= stats.binom.ppf(0.005, n, 0.95)
    assert (width < np.array(unpaired)).all()


def test_faultless_annotators_still_have_an_interval():
    truth = np.arange(40) % 2
    data = ba.read(np.column_stack([truth, truth, np.arange(40) % 3 > 0]), gold=truth)
    found = quick_fit(data, "binormal", "laplace").contrast(0, 1)
    assert found["low"] < 0 < found["high"]


@pytest.mark.parametrize("scope", ["population", "rated"])
@every_model
def test_the_estimate_is_the_difference_in_the_table_of_annotators(model, scope):
    fit = quick_fit(study_for(model), model)
    score, found = fit.annotators(scope=scope).iloc[:, 0], fit.contrast([0, 1], 4, scope=scope)
    assert found["estimate"] == pytest.approx(score[[0, 1]].mean() - score[4])
    assert found["low"] < found["high"] if scope == "rated" else found[1:].isna().all()


def test_swapping_the_sides_mirrors_the_answer(crowd):
    estimate, low, high, probability, se = crowd.contrast(1, 2)
    assert crowd.contrast("2", "1").tolist() == pytest.approx([-estimate, -high, -low, 1 - probability, se])


def test_readers_at_large_are_less_certain_than_these_readers(crowd):
    these, anyone = (crowd.contrast([0, 1], [4, 2], readers=readers) for readers in ("these", "any"))
    assert anyone["estimate"] == these["estimate"]
    assert anyone["low"] < these["low"] < these["high"] < anyone["high"]


def test_an_annotator_without_a_score_is_named():
    study = binormal_study([2.0, 1.5, 1.0])
    table = study.ratings.to_frame()
    table = table[(table["annotator"] != 2) | (table["item"].map(study.truth) == 1)]
    with pytest.raises(ba.DataError, match="no auc for 2"):
        quick_fit(ba.read(table, gold=study.truth), "empirical_roc", "ml").contrast(0, 2)


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (0, "nobody", {}, 'no annotator "nobody"'),
        (0, 0, {}, "same annotators"),
        ([], 1, {}, "empty"),
        ([0, 0], 1, {}, "0 twice"),
        ([0, 1], [1, 2], {"readers": "any"}, "1 twice"),
        (0, 1, {"readers": "any"}, "at least two readers"),
        ([0, 1], [2, 3, 4], {"readers": "any"}, "same length"),
        (0, 1, {"readers": "all"}, "readers="),
        (0, 1, {"scope": "all"}, "scope="),
        (0, 1, {"prob": 95}, "prob="),
    ],
)
def test_a_contrast_that_makes_no_sense_is_refused(crowd, a, b, options, message):
    with pytest.raises(ba.DataError, match=message):
        crowd.contrast(a, b, **options)


def test_the_difference_for_readers_at_large_stays_possible():
    fit = quick_fit(binormal_study([3, 2, 0, 2]).ratings, "binormal", "laplace", draws=100)
    assert fit.contrast([0, 1], [2, 3], readers="any")[["low", "high"]].tolist() == [-1, 1]
