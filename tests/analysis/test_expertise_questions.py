"""All that the paper derives from a fit, against its equations written out by hand."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from cases import every_model, quick_fit, study_for
from expertise_cases import KINDS, NAMES, class_prior, estimate, every_kind, joint, rating_likelihood, study
from scipy.special import expit, logit
from scipy.stats import norm

import bayes_annot as ba


@cache
def fitted(kind, method="map"):
    model, table, features, _ = study(kind)
    fit = quick_fit(ba.read(table, features=features), model, method, **({"draws": 100} if method == "laplace" else {}))
    return fit, estimate(fit), table, features


def reported(scores):
    """The consensus table's probability, from unnormalised class probabilities (item, class)."""
    shares = np.array(scores) / np.sum(scores, axis=1, keepdims=True)
    return shares[:, 1] if shares.shape[1] == 2 else shares.max(axis=1)


@every_kind
def test_the_truth_is_summed_out_once_an_item(kind):
    fit, found, table, features = fitted(kind)
    scores = [joint(kind, found, features.loc[item], rows) for item, rows in table.groupby("item")]
    assert fit.log_likelihood == pytest.approx(np.log(np.sum(scores, axis=1)).sum())
    np.testing.assert_allclose(fit.consensus()["probability"], reported(scores))


@every_kind
def test_a_subset_of_annotators_counts_alone_and_none_leaves_the_classifier(kind):
    fit, found, table, features = fitted(kind)
    some = [joint(kind, found, features.loc[i], rows[rows["annotator"] < 2]) for i, rows in table.groupby("item")]
    np.testing.assert_allclose(fit.predict(fit.data, annotators=[0, 1])["probability"], reported(some))
    classified = fit.classify(features)
    np.testing.assert_allclose(classified["probability"], reported([class_prior(found, x) for x in features.values]))
    pd.testing.assert_frame_equal(fit.predict(fit.data, annotators=[]), classified, check_index_type=False)


@every_kind
def test_ratings_without_features_are_summed_over_the_training_items(kind, monkeypatch):
    monkeypatch.setattr("bayes_annot.models.expertise.likelihood.PIECE", 3000)  # several runs of items
    fit, found, table, features = fitted(kind)
    new = table[table["item"] < 3]
    scores = [sum(joint(kind, found, x, rows) for x in features.values) for _, rows in new.groupby("item")]
    np.testing.assert_allclose(fit.predict(new)["probability"], reported(scores))


def test_a_fit_saved_without_ratings_asks_for_features_and_answers_with_them(tmp_path):
    fit, _, table, features = fitted("ordinal")
    fit.save(tmp_path / "fit.nc", ratings=False)
    loaded = ba.load(tmp_path / "fit.nc")
    with pytest.raises(ba.DataError, match=r"saved without its ratings.*--features"):
        loaded.predict(table)
    for ask in (ba.Fit.classify, ba.Fit.expertise, ba.Fit.best_annotator):
        pd.testing.assert_frame_equal(ask(loaded, features[NAMES[::-1]]), ask(fit, features))
    for ask in (ba.Fit.weights, ba.Fit.roc):
        pd.testing.assert_frame_equal(ask(loaded), ask(fit))


@every_kind
def test_expertise_and_the_best_annotator_follow_from_the_weights_in_the_users_units(kind):
    fit, _, _, features = fitted(kind)
    weights = fit.weights().query("part == 'expertise'").pivot(index="feature", columns="of", values="weight")
    u = (features @ weights.loc[NAMES] + weights.loc["(intercept)"]).to_numpy()
    by_hand = {"gaussian": expit(0.5 / (expit(u) + 0.3) ** 2), "ordinal": norm.cdf(u / np.sqrt(2))}.get(kind, expit(u))
    np.testing.assert_allclose(fit.expertise(features), by_hand)
    best = fit.best_annotator()
    assert best["annotator"].tolist() == by_hand.argmax(axis=1).tolist()
    np.testing.assert_allclose(best["expertise"], by_hand.max(axis=1))


@every_kind
def test_the_parts_of_the_log_odds_are_the_papers_and_add_up(kind):
    fit, found, _, features = fitted(kind)
    parts = fit.explain()
    shares = fit.class_probabilities()
    odds = [
        shares.at[i, a] / shares.at[i, b]
        for i, a, b in parts.groupby("item")[["label", "against"]].first().itertuples()
    ]
    np.testing.assert_allclose(parts.groupby("item")["log_odds"].sum(), np.log(odds), atol=1e-9)
    assert (parts["part"] == "rating").sum() == len(fit.data)
    pd.testing.assert_frame_equal(fit.explain([7, 3]), parts[parts["item"].isin([3, 7])].reset_index(drop=True))
    if KINDS[kind][1] == 2:
        for row in fit.explain([3]).query("part == 'rating'").itertuples():
            u = (
                found["expertise_weights"][row.annotator] @ features.loc[3]
                + found["expertise_intercept"][row.annotator]
            )
            size = u if kind == "bernoulli" else 0.5 / (expit(u) + 0.3) ** 2
            assert row.log_odds == pytest.approx((2 * row.rating - 1) * size)
        own = parts.query("part == 'classifier'")["log_odds"]
        np.testing.assert_allclose(own, logit(fit.classify(features)["probability"]))


@pytest.mark.parametrize("kind", ["bernoulli", "ordinal"])
def test_auc_is_that_of_the_ratings_averaged_over_the_items(kind):
    fit, found, _, features = fitted(kind)
    levels = range(KINDS[kind][1])
    table = sum(
        np.array([class_prior(found, x) * rating_likelihood(kind, found, x, 1, k) for k in levels])
        for x in features.values
    )
    negative, positive = (table / table.sum(axis=0)).T
    auc = sum(positive[a] * negative[b] * (np.sign(a - b) + 1) / 2 for a in levels for b in levels)
    assert fit.annotators()["auc"][1] == pytest.approx(auc)
    assert fit.prevalence()["estimate"] == pytest.approx(table[:, 1].sum() / len(features))


@every_kind
def test_agreement_is_the_probability_of_a_rating_given_the_others(kind):
    fit, found, table, features = fitted(kind)
    logs = []
    for row in table[table["annotator"] == 0].itertuples():
        x, others = features.loc[row.item], table[table["item"] == row.item].drop(row.Index)
        given = joint(kind, found, x, others)
        chances = [given @ rating_likelihood(kind, found, x, 0, k) for k in range(KINDS[kind][1])]
        logs.append(np.log(chances[fit.data.levels.index(row.rating)] / sum(chances)))
    assert fit.agreement()["agreement"][0] == pytest.approx(np.exp(np.mean(logs)))


@every_model
def test_agreement_finds_the_guesser_in_every_model(model):
    data = study_for(model, n_items=400, n_gold=10)
    table = data.to_frame()
    guesses = table["annotator"] == 0
    table.loc[guesses, "rating"] = np.random.default_rng(0).permutation(table.loc[guesses, "rating"])
    features = data.features and pd.DataFrame(data.features.values)
    scores = quick_fit(ba.read(table, features=features), model).agreement()
    assert scores["information"].idxmin() == 0
    assert scores["information"][0] < 0.02
    assert scores["agreement"].between(0, 1).all()
    assert scores["low"].isna().all()


def test_agreement_counts_each_of_the_items_that_share_a_pattern():
    data = study_for(ba.Binormal(), n_items=600)
    fit, table = quick_fit(data, ba.DawidSkene()), data.to_frame()
    assert fit._record.design.n_rows < 600
    found, logs = estimate(fit), {}
    for _, rows in table.groupby("item"):
        terms = found["confusion"][rows["annotator"], :, rows["rating"] - 1]
        for k, index in enumerate(rows.index):
            given = found["prevalence"] * np.delete(terms, k, axis=0).prod(axis=0)
            logs[index] = np.log(given @ terms[k] / given.sum())
    np.testing.assert_allclose(fit.agreement()["agreement"], np.exp(pd.Series(logs).groupby(table["annotator"]).mean()))


@every_kind
def test_each_answer_has_an_interval_when_there_are_draws_and_none_otherwise(kind):
    (point, _, table, features), drawn = fitted(kind), fitted(kind, "laplace")[0]
    questions = {
        "probability": lambda fit: pd.concat([fit.classify(features), fit.predict(table.head(8))]),
        "expertise": ba.Fit.best_annotator,
        "weight": ba.Fit.weights,
        "agreement": ba.Fit.agreement,
        "log_odds": lambda fit: fit.explain().query("log_odds != 0"),
    }
    for column, ask in questions.items():
        answer = ask(drawn)
        assert (answer["low"] < answer["high"]).all()
        assert answer[column].between(answer["low"], answer["high"]).mean() > 0.97
        assert ask(point)[["low", "high"]].isna().all(axis=None)
    assert (drawn.expertise(quantile=0.05) < drawn.expertise(quantile=0.95)).all(axis=None)
    assert point.expertise(quantile=0.05).isna().all(axis=None)
    assert drawn.best_annotator()["probability_best"].between(0.1, 1).all()


@pytest.mark.parametrize("question", ["expertise", "best_annotator", "explain", "weights"])
def test_a_model_without_features_says_what_it_lacks(question):
    fit = quick_fit(study_for(ba.Binormal()), ba.Binormal())
    with pytest.raises(ba.DataError, match=f'{question} needs a model with features.*"binormal"'):
        getattr(fit, question)()
