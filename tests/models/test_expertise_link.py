"""A truth that may differ from what annotators see, and the default with features, which allows for that."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import em_run, quick_fit
from expertise_cases import KINDS, class_prior, estimate, every_kind, joint, rating_likelihood, study
from scipy.special import logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

import bayes_annot as ba
from bayes_annot.experiments import simulate_specialists


def link(found, x):
    """P(truth | seen, x) as (seen, truth), for an ambiguity of 0.3, a lapse of 0.1 and base rates of 1 : 2 : ..."""
    prior = class_prior(found, x)
    rates = np.arange(1, len(prior) + 1)
    return 0.9 * (0.7 * np.eye(len(prior)) + 0.3 * prior) + 0.1 * rates / rates.sum()


def blurred(kind):
    model, table, features, truth = study(kind, 60)
    model = replace(model, ambiguity=0.3, lapse=0.1, base_rates=(1, 2, 3)[: truth.nunique()])
    return model, ba.read(table, features=features, gold=truth[:15]), table, features, truth


@every_kind
def test_the_likelihood_consensus_and_confusion_are_sums_over_what_is_seen(kind):
    model, data, table, features, truth = blurred(kind)
    fit = quick_fit(data, model)
    found, gold = estimate(fit), np.searchsorted(np.unique(truth), truth[:15])

    def scores(x, rows):
        return joint(kind, found, x, rows) @ link(found, x)

    by_item = np.array([scores(features.loc[item], rows) for item, rows in table.groupby("item")])
    assert fit.log_likelihood == pytest.approx(np.log([*by_item[range(15), gold], *by_item[15:].sum(axis=1)]).sum())
    np.testing.assert_allclose(fit.class_probabilities()[15:], softmax(np.log(by_item[15:]), axis=1))
    pooled = sum(scores(x, table[table["item"] == 0]) for x in features.values)
    np.testing.assert_allclose(fit.class_probabilities(table[table["item"] == 0]).iloc[0], pooled / pooled.sum())

    def by_truth_and_level(x):
        levels = np.array([rating_likelihood(kind, found, x, 1, level) for level in range(KINDS[kind][1])])
        return link(found, x).T @ (class_prior(found, x) * levels / levels.sum(axis=0)).T

    total = sum(map(by_truth_and_level, features.values))
    np.testing.assert_allclose(found["confusion"][1], total / total.sum(axis=1, keepdims=True))


@every_kind
def test_gold_pulls_on_the_parameters_as_finite_differences_say(kind):
    model, data, *_ = blurred(kind)
    em, start = em_run(model, model.design(data))
    x = np.random.default_rng(0).normal(0, 0.4, len(start))
    numeric = [(em.at(x + step).objective - em.at(x - step).objective) / 2e-5 for step in 1e-5 * np.eye(len(x))]
    np.testing.assert_allclose(em.solver.gradient(x, em.at(x).expected), numeric, atol=1e-4)


def test_the_parts_of_an_explanation_still_add_up():
    model, data, *_ = blurred("bernoulli")
    fit = quick_fit(data, model)
    total = fit.explain().groupby("item")["log_odds"].sum()
    np.testing.assert_allclose(total[15:], logit(fit.consensus()["probability"][15:]))


def test_simulated_annotators_are_as_often_right_as_the_model_says():
    parameters = {"expertise_intercept": 20, "expertise_weights": 0, "classifier_intercept": 0, "classifier_weights": 0}
    made = ba.Expertise(ambiguity=0.4, lapse=0.5).simulate(4000, 2, 2, parameters=parameters, seed=0)
    given = made.ratings.to_frame().pivot(index="item", columns="annotator", values="rating")
    assert (given[0] == given[1]).all()
    assert (given[0] == made.truth).mean() == pytest.approx(0.3 + 0.7 / 2, abs=4 * 0.5 / np.sqrt(4000))


def misled_crowd(n_classes, seed, n_items=1500):
    """Annotators all see one noisy version of the item, and half of the time judge it by a look of their own."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_items, n_classes))
    truth, shared, *own = (2.5 * features + rng.gumbel(size=(6, *features.shape))).argmax(axis=-1)
    shared = np.where(rng.random(n_items) < 0.5, truth, shared)
    return np.where(rng.random((4, n_items)) < 0.5, shared, own).T, pd.DataFrame(features), truth


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_default_is_far_less_overconfident_than_the_paper(n_classes):
    labels, features, truth = misled_crowd(n_classes, seed=0)
    data = ba.read(labels, features=features, truth="class")
    ours, paper = (quick_fit(data, model).class_probabilities().to_numpy() for model in ("auto", "expertise"))
    assert log_loss(truth, ours) < 0.75 * log_loss(truth, paper)
    excess = [(chances.max(axis=1) - (chances.argmax(axis=1) == truth)).mean() for chances in (ours, paper)]
    assert abs(excess[0]) < excess[1] / 2


@pytest.mark.slow
def test_independent_annotators_lose_little_and_gold_can_show_shared_mistakes(tmp_path):
    _, table, features, truth = study("classes", 600)
    fit = quick_fit(ba.read(table, features=features, truth="class"), "auto")
    paper = quick_fit(fit.data, "expertise")
    assert log_loss(truth, fit.class_probabilities()) < log_loss(truth, paper.class_probabilities()) + 0.06
    fit.save(tmp_path / "fit.nc")
    fit = ba.load(tmp_path / "fit.nc")
    assert fit.model.ambiguity < 0.15
    misled = truth.where(truth.index % 2 == 0, truth % 3 + 1)
    assert fit.calibrate(truth[:100]).model.lapse < fit.model.lapse < fit.calibrate(misled[:100]).model.lapse / 4


@pytest.mark.parametrize("name", ["labelme", "uci_ionosphere", "uci_cleveland", "uci_glass", "uci_housing"])
def test_on_public_data_the_default_does_as_well_as_logistic_regression(shared, name):
    features, truth = (
        pd.read_csv(shared / "data" / name / f"{file}.csv", index_col=0) for file in ("features", "truth")
    )
    truth = truth["truth"][features.index]
    if name == "labelme":
        table = pd.read_csv(shared / "data/labelme/ratings.csv")
    else:
        table = simulate_specialists(features[::2], truth[::2], seed=0).ratings.to_frame()
    ours = quick_fit(table, "auto", features=features, truth="class").class_probabilities().loc[features.index]
    plain, vote = features.apply(scale), table.groupby("item")["rating"].agg(lambda own: own.mode()[0])
    peer = LogisticRegression(max_iter=1000).fit(plain.loc[vote.index], vote).predict_proba(plain)
    for some in (is_rated := features.index.isin(vote.index), ~is_rated):
        assert log_loss(truth[some], ours[some]) < log_loss(truth[some], peer[some])
