import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, every_model, quick_fit, study_for
from scipy import stats
from scipy.special import expit, logit

import bayes_annot as ba


def two_systems(seed, n=300, shares=(0.7, 0.4)):
    """Ratings by four mediocre judges, with each item's truth and system."""
    studies = [binormal_study([1.4, 1.2, 1.0, 0.8], n, share, [seed, k]) for k, share in enumerate(shares)]
    table = pd.concat(study.ratings.to_frame().eval(f"item = item + {k * n}") for k, study in enumerate(studies))
    return table, pd.concat([study.truth for study in studies], ignore_index=True), pd.Series(["a"] * n + ["b"] * n)


TABLE, TRUTH, SYSTEM = two_systems(0)


@pytest.fixture(scope="module")
def fit():
    return quick_fit(TABLE, "binormal", "laplace", draws=200)


@pytest.mark.parametrize("model", [ba.Binormal(), ba.LatentTrait()], ids=["binormal", "latent_trait"])
def test_with_all_gold_the_shares_are_counted(model):
    found = quick_fit(ba.read(TABLE, gold=TRUTH), model).prevalence_by(SYSTEM)
    for column in ("estimate", "low", "high"):
        assert found[column].to_dict() == pytest.approx(TRUTH.groupby(SYSTEM).mean().to_dict())
    assert found["n_items"].tolist() == [300, 300]


def test_the_difference_matches_a_sum_over_each_groups_prevalence_and_the_shares_add_up_to_the_whole():
    fit = quick_fit(TABLE, "binormal")
    p, overall = fit.consensus()["probability"], fit.prevalence()["estimate"]
    tilts, spreads = np.linspace(-3, 3, 601)[:, None], stats.lognorm.ppf(np.arange(0.005, 1, 0.01), 1.5, 0, np.e**-0.5)
    prior = stats.norm.pdf(tilts, 0, spreads)
    grid, evidence, means = expit(logit(overall) + tilts), 1, []
    for _, own in p.groupby(SYSTEM):
        positive, negative = grid * own.to_numpy() / overall, (1 - grid) * (1 - own.to_numpy()) / (1 - overall)
        weight = (positive + negative).prod(axis=1)[:, None] * prior
        means.append((positive / (positive + negative)).mean(axis=1) @ weight / weight.sum(axis=0))
        evidence *= weight.sum(axis=0)
    expected, found = means @ evidence / evidence.sum(), fit.prevalence_by(SYSTEM, bias=0)["estimate"]
    assert np.ptp(found) / 2 == pytest.approx(np.ptp(expected) / 2, abs=0.004)  # 5 Monte Carlo standard errors
    assert found.mean() == pytest.approx(fit.prevalence(scope="rated")["estimate"])


@pytest.mark.parametrize(
    "model", ["binormal", "dawid_skene", ba.LatentTrait(prevalence=0.05)], ids=lambda m: str(m)[:8]
)
@pytest.mark.slow
def test_small_groups_average_to_the_share_of_the_whole(model):
    rng = np.random.default_rng(0)
    truth = rng.random(1000) < 0.05
    fit = quick_fit(((rng.random((1000, 4)) < 0.85) == truth[:, None]) * 1, model)
    by_group = fit.prevalence_by(lambda item: item // 5)["estimate"]
    assert by_group.mean() == pytest.approx(fit.prevalence(scope="rated")["estimate"], abs=0.008)


def test_small_groups_that_really_differ_are_not_pooled_away():
    rng, group = np.random.default_rng(0), pd.Series(np.arange(1000) // 10)
    truth = pd.Series(rng.random(1000) < np.where(group % 4, 0.03, 0.9))
    fit = quick_fit(((rng.random((1000, 3)) < 0.8) == truth.to_numpy()[:, None]) * 1, "binormal")
    actual, plain = (by.groupby(group).mean() for by in (truth, fit.consensus()["probability"]))
    assert (fit.prevalence_by(group, bias=0)["estimate"] - actual).abs().mean() < 0.7 * (plain - actual).abs().mean()


@pytest.mark.slow
def test_the_difference_covers_where_a_mean_of_the_consensus_shrinks_it():
    rows, n = [], 60
    for seed in range(n):
        table, truth, system = two_systems(seed)
        fit = quick_fit(table, "binormal", "laplace", draws=200)
        actual, plain = (-by.groupby(system).mean().diff()["b"] for by in (truth, fit.consensus()["probability"]))
        rows.append({"actual": actual, "plain": plain, **fit.prevalence_difference(system, "a", "b", bias=0)})
    found = pd.DataFrame(rows)
    covered, mean = found["actual"].between(found["low"], found["high"]).sum(), found.mean()
    print(f"covered {covered} of {n}; {mean.round(3).to_dict()}")
    assert covered >= stats.binom.ppf(0.005, n, 0.95)
    assert abs(mean["estimate"] - mean["actual"]) < abs(mean["plain"] - mean["actual"]) / 3


def test_under_a_latent_trait_the_difference_is_neither_shrunk_nor_stretched():
    rng, system = np.random.default_rng(0), pd.Series(["a", "b"]).repeat(1000).reset_index(drop=True)
    trait = np.where(system == "a", 0.6, -0.6) + 0.8 * rng.normal(size=2000)
    truth = pd.Series(rng.random(2000) < stats.norm.cdf(1.8 * trait))
    ratings = np.digitize(0.7 * trait[:, None] + rng.normal(size=(2000, 3)), [-0.6, 0.6])
    fit = quick_fit(ratings, ba.LatentTrait(prevalence_sd=0.01, sharpness=(1.8 / 0.7, 0.01), shape="normal", insight=0))
    actual, plain = (-by.groupby(system).mean().diff()["b"] for by in (truth, fit.consensus()["probability"]))
    found = fit.prevalence_difference(system, "a", "b", prob=0.99, bias=0)
    assert plain < found["low"] < actual < found["high"]


@pytest.mark.parametrize("model", ["binormal", "dawid_skene"])
@pytest.mark.parametrize("n", [30, 300])
def test_a_group_that_always_passes_and_one_that_never_does_are_told_apart(model, n):
    truth = pd.Series(np.arange(2).repeat(n))
    ratings = 1 * ((np.random.default_rng(0).random((2 * n, 5)) < 0.9) == truth.to_numpy()[:, None])
    found = quick_fit(ratings, model).prevalence_by(truth, bias=0)
    assert found.loc[0, "high"] < 0.15
    assert found.loc[1, "low"] > 0.85


def test_the_difference_is_that_of_the_table(fit):
    shares, found = fit.prevalence_by(SYSTEM)["estimate"], fit.prevalence_difference(SYSTEM, "a", "b")
    assert found["estimate"] == pytest.approx(shares["a"] - shares["b"])
    assert found["low"] < found["estimate"] < found["high"]
    assert 0.75 < found["probability"] < 0.99 < fit.prevalence_difference(SYSTEM, "a", "b", bias=0)["probability"]


def favoured(seed, n_groups, n=200, sd=0.5):
    """Ratings, truth and groups, where annotators see each group's items as better or worse than they are."""
    rng, group = np.random.default_rng(seed), pd.Series(np.arange(n_groups).repeat(n))
    quality = rng.normal(size=len(group))
    seen = quality + sd * stats.norm.ppf((group.to_numpy() + 0.5) / n_groups)
    ratings = np.digitize(1.5 * seen[:, None] + rng.normal(size=(len(group), 5)), [-1, 0, 1])
    return ratings, pd.Series(quality + 0.4 * rng.normal(size=len(group)) > 0).astype(int), group


@pytest.mark.parametrize("model", ["latent_trait", "empirical_roc"])
@pytest.mark.slow
def test_intervals_hold_when_annotators_are_more_lenient_in_some_groups(model):
    ratings, truth, group = favoured(0, 16, n=120)
    fit, actual = quick_fit(ba.read(ratings, gold=truth[::12]), model), truth.groupby(group).mean()
    trusting, doubting = (fit.prevalence_by(group, 0.9, **options) for options in ({"bias": 0}, {}))
    least = stats.binom.ppf(0.01, 16, 0.9)
    assert actual.between(trusting["low"], trusting["high"]).sum() < least
    assert actual.between(doubting["low"], doubting["high"]).sum() >= least


@pytest.mark.slow
def test_gold_in_both_groups_removes_a_difference_that_is_only_favour():
    ratings, truth, group = favoured(1, 2, n=400)
    actual, fit = truth.groupby(group).mean().diff()[1], quick_fit(ratings, "latent_trait")
    before, after = (one.prevalence_difference(group, 1, 0) for one in (fit, fit.calibrate(truth[::4])))
    assert abs(after["estimate"] - actual) < abs(before["estimate"] - actual) / 2
    for found in (before, after):
        assert found["low"] < actual < found["high"]
    assert after["high"] - after["low"] < (before["high"] - before["low"]) / 3


def test_the_doubt_about_favour_widens_the_shares_and_leaves_the_whole_where_it_was():
    table, _, system = two_systems(0, shares=(0.08, 0.9))
    trusting, doubting = (quick_fit(table, "binormal").prevalence_by(system, bias=bias) for bias in (0, 0.45))
    assert doubting["estimate"].mean() == pytest.approx(trusting["estimate"].mean())
    assert (doubting["low"] < trusting["low"]).all()
    assert (trusting["high"] < doubting["high"]).all()


@pytest.mark.parametrize("bias", [-1, np.nan, True, "none"])
def test_a_bias_that_cannot_be_used_is_refused(fit, bias):
    with pytest.raises(ba.DataError, match="bias="):
        fit.prevalence_by(SYSTEM, bias=bias)


@every_model
@pytest.mark.slow
def test_every_model_finds_more_positives_among_items_rated_higher(model):
    data = study_for(model, n_items=60)
    mean = data.to_frame().groupby("item")["rating"].mean()
    found = quick_fit(data, model).prevalence_by(mean > mean.median())["estimate"]
    if found.index.nlevels == 2:
        assert found.groupby("group").sum().tolist() == pytest.approx([1, 1])
        found = found.xs(data.levels[-1], level="label")
    assert found[True] > found[False] + 0.2


def test_a_mapping_a_function_and_a_long_column_mean_the_same(fit):
    expected = fit.prevalence_by(SYSTEM)
    by_text = {str(item): name for item, name in SYSTEM[::-1].items()}
    for groups in (by_text, lambda item: "ab"[item // 300], SYSTEM[TABLE["item"]]):
        pd.testing.assert_frame_equal(fit.prevalence_by(groups), expected)


def test_items_left_out_are_announced(fit):
    with pytest.warns(ba.AnnotationWarning) as caught:
        found = fit.prevalence_by({0: "x", 1: "x", 2: None, "stranger": "y"})
    assert ["stranger" in str(caught[0].message), "598 items without" in str(caught[1].message)] == [True, True]
    assert found["n_items"].to_dict() == {"x": 2}


@pytest.mark.parametrize(
    ("groups", "b", "message"),
    [
        (SYSTEM.tolist(), "b", "Series or mapping"),
        ({"stranger": "a"}, "b", "none of the fit's items"),
        (pd.Series(["a", "b"], index=[7, 7]), "b", "item 7 in two groups"),
        (SYSTEM, "c", 'no group "c"'),
        (SYSTEM, "a", "two different groups"),
        (SYSTEM, ["b"], "is one group"),
    ],
)
def test_a_grouping_that_cannot_be_used_is_refused(fit, groups, b, message):
    with pytest.raises(ba.DataError, match=message):
        fit.prevalence_difference(groups, "a", b)


@pytest.mark.slow
@pytest.mark.parametrize("n_gold", [0, 40, 400])
def test_intervals_hold_the_share_of_relevant_passages_by_query(shared, n_gold):
    folder, rows = shared / "data" / "llmjudge", []
    truth = pd.read_csv(folder / "truth.csv", index_col="item")["truth"]
    query = truth.index.to_series().str.split("-").str[0]
    fit, actual = quick_fit(folder / "ratings.csv", "latent_trait"), truth.groupby(query).mean()
    for seed in range(10 if n_gold else 1):
        calibrated = fit.calibrate(truth.sample(n_gold, random_state=seed)) if n_gold else fit
        for name, options in (("bias=0", {"bias": 0}), ("default", {})):
            found = calibrated.prevalence_by(query, 0.9, **options).assign(name=name, actual=actual)
            rows.append(found.eval("held = low <= actual <= high\nwidth = high - low\nerror = abs(estimate - actual)"))
    means = pd.concat(rows).groupby("name")[["held", "width", "error"]].mean()
    print(f"{n_gold} gold items\n{means.round(2)}")
    assert means["held"]["default"] > 0.75
