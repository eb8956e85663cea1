"""The default model, in the situations where a normal trait or two plain classes go wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import THRESHOLDS, binormal_study, prepared, quick_fit
from level_cases import grades
from scipy.special import logit
from scipy.stats import kstest
from sklearn.metrics import log_loss, roc_auc_score

import bayes_annot as ba
from bayes_annot.data.ratings import Gold
from bayes_annot.inference.link import link_draws
from bayes_annot.models.draws import as_draws

every_seed = pytest.mark.parametrize("seed", range(3))


def actual_aucs(table, truth):
    return table.groupby("annotator").apply(lambda own: roc_auc_score(truth[own["item"]], own["rating"]))


@every_seed
def test_the_shape_follows_the_items(seed):
    even = ba.LatentTrait().simulate(1500, 6, parameters={"discrimination": 1.3, "thresholds": THRESHOLDS}, seed=seed)
    studies = binormal_study([2.2] * 6, 1500, 0.3, seed), even
    tight, loose = (
        quick_fit(study.ratings, "auto").datatree["posterior"]["trait_separation"].item() for study in studies
    )
    assert tight > 1.5 > 0.5 > loose


@pytest.mark.slow
def test_on_two_clear_classes_forty_gold_items_give_aucs_that_hold():
    """A study's coverage has a standard deviation of 0.12, so that of the mean of forty is 0.02."""
    errors, held = [], []
    for seed in range(40):
        study = binormal_study(np.linspace(1.2, 2.4, 6), 500, 0.3, seed)
        table = quick_fit(study.ratings, "auto", gold=study.truth[:40]).annotators(0.9, scope="rated")
        actual = actual_aucs(study.ratings.to_frame(), study.truth)
        errors.append(table["auc"] - actual)
        held.append(actual.between(table["low"], table["high"]))
    assert abs(np.mean(errors)) < 0.015
    assert np.mean(held) >= 0.85


@every_seed
def test_with_no_shared_items_the_labels_follow_the_ratings(seed):
    rating = np.random.default_rng(seed).integers(2, size=300)
    table = pd.DataFrame({"item": range(300), "annotator": np.arange(300) % 3, "rating": rating})
    assert (quick_fit(table, "auto").consensus()["label"] == rating).all()


@pytest.mark.parametrize("model", [ba.LatentTrait(), ba.LatentGrade(), ba.LookAlike()], ids=lambda model: model.name)
def test_a_simulation_takes_ratings_at_face_value_as_seldom_whatever_the_number_of_levels(model):
    """Five annotators who took turns over five levels would each give one, as labelling rules do."""
    median, sd, power, _ = model.face_value
    drawn = [model.simulate(40, 5, 5, seed=seed).parameters["face_value_log_odds"] for seed in range(25)]
    assert np.mean(drawn) == pytest.approx(logit(median / 5**power), abs=4 * sd / np.sqrt(25))


def test_gold_lowers_the_chance_that_a_rating_is_taken_at_face_value():
    table, truth = grades([0.3, 0.4, 0.5, 0.7, 1.2], 300, 3)
    chances = [quick_fit(table, "latent_grade", gold=gold)._record.values["face_value"] for gold in (None, truth[:90])]
    assert chances[1].mean() < chances[0].mean() / 4


@every_seed
def test_rules_that_each_give_one_class_are_taken_at_face_value(seed):
    rng, says = np.random.default_rng(seed), np.arange(6) % 2
    truth = rng.integers(2, size=1000)
    item, rule = np.nonzero(rng.random((1000, 6)) < np.where(truth[:, None] == says, 0.55, 0.08))
    table = pd.DataFrame({"item": item, "annotator": rule, "rating": says[rule]})
    ours, vote = (quick_fit(table, model).consensus()["label"] for model in ("auto", "majority_vote"))
    assert (ours == truth[ours.index]).mean() > (vote == truth[vote.index]).mean() - 0.02


def camps(seed, n_items=600):
    """Four judges see the truth, and eight mostly see the style."""
    rng = np.random.default_rng(seed)
    truth, style = rng.integers(2, size=n_items), rng.normal(size=n_items)
    seen = np.outer(2 * truth - 1, [1.3] * 4 + [0.2] * 8) + np.outer(style, [0] * 4 + [1.5] * 8)
    table = pd.DataFrame((rng.normal(seen) > 0) * 1).rename_axis(index="item", columns="annotator")
    return table.stack().rename("rating").reset_index(), pd.Series(truth)


@every_seed
@pytest.mark.slow
def test_camps_are_named_and_gold_finds_the_right_one(seed):
    table, truth = camps(seed)
    [found] = [finding for finding in quick_fit(table, "auto").check() if finding.name == "camps"]
    assert found.serious
    assert '["0", "1", "2", "3"]' in found.message

    fit, blind = (
        quick_fit(table, ba.LatentTrait(insight=size), gold=truth[:60]) for size in (ba.LatentTrait.insight, 0)
    )
    ours, theirs = (log_loss(truth[60:], one.consensus()["probability"][60:]) for one in (fit, blind))
    assert ours < 0.5 * theirs
    assert fit.annotators()["auc"][:4].min() > fit.annotators()["auc"][4:].max()


@every_seed
@pytest.mark.slow
def test_gold_gives_each_camp_its_aucs_and_each_class_its_share(seed):
    """This takes ten gold items for each judge. With five, the posterior itself still doubts the good camp."""
    table, truth = camps(seed)
    fit = quick_fit(table, "auto", gold=truth[:120])
    for scope in ("population", "rated"):
        np.testing.assert_allclose(fit.annotators(scope=scope)["auc"], actual_aucs(table, truth), atol=0.08)
    # Shares by group follow the consensus, where the trait alone would put both near a half.
    by_truth = fit.prevalence_by(truth, bias=0)["estimate"]
    assert by_truth[1] - by_truth[0] > 0.8


@every_seed
def test_one_crowd_forms_no_camps(seed):
    data = binormal_study(np.linspace(0.5, 2.5, 12), 600, seed=seed).ratings
    assert "camps" not in [finding.name for finding in quick_fit(data, "auto").check()]


@pytest.mark.slow
def test_loo_sees_insight():
    table, truth = camps(0, 300)
    fits = {
        size: quick_fit(table, ba.LatentTrait(insight=size), "laplace", gold=truth[:100])
        for size in (ba.LatentTrait.insight, 0)
    }
    with_it, without = (float(fit.datatree["log_likelihood"]["rating"][..., :100].mean()) for fit in fits.values())
    assert with_it > without + 0.2


def test_averaged_over_its_prior_insight_leaves_a_probability_as_it_was():
    data = binormal_study([1, 1.5, 2, 2], 40).ratings
    informed, plain = (quick_fit(data, ba.LatentTrait(insight=size)).consensus() for size in (0.3, 0))
    np.testing.assert_allclose(informed["probability"], plain["probability"], atol=0.03)
    assert informed.eval("high - low").mean() > plain.eval("high - low").mean()


@pytest.mark.slow
def test_draws_of_the_link_given_gold_are_calibrated():
    """At the true parameters of the ratings, each true value's rank among its draws is uniform."""
    ranks = []
    for seed in range(150):
        study = ba.LatentTrait(insight=0).simulate(40, 5, 3, seed=seed)
        model, design = prepared(
            ba.LatentTrait(insight=0), replace(study.ratings, gold=Gold(study.truth.to_numpy(), None))
        )
        true = as_draws(study.parameters)
        drawn = link_draws(model, true, design, np.random.default_rng(seed))
        ranks.append([(drawn[name] < true[name]).mean() for name in ("prevalence_shift", "sharpness")])
    assert min(kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.001


@pytest.mark.slow
def test_sampling_and_the_quick_draws_agree_on_insight():
    table, truth = camps(0, 200)
    sampled = quick_fit(table, "auto", "nuts", gold=truth[:40], draws=400, tune=400)
    quick = quick_fit(table, "auto", "laplace", gold=truth[:40])
    assert (sampled.consensus()["probability"] - quick.consensus()["probability"]).abs().mean() < 0.03
    np.testing.assert_allclose(sampled.annotators()["auc"], quick.annotators()["auc"], atol=0.04)
