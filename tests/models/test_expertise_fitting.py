"""Fitting the expertise model to features as users have them."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from cases import em_run, quick_fit
from expertise_cases import NAMES, estimate, every_kind, study
from sklearn.linear_model import LogisticRegression

import bayes_annot as ba
from bayes_annot.models.draws import as_draws, one_draw
from bayes_annot.models.expertise.prior import Coefficients


def fit_of(table, features, model="expertise", method="map", **options):
    return quick_fit(ba.read(table, features=features, gold=options.pop("gold", None)), model, method, **options)


def unpenalised():
    """Newer releases of scikit-learn call the penalty alpha."""
    penalty = {"alpha": 0} if "alpha" in LogisticRegression().get_params() else {"C": np.inf}
    return LogisticRegression(tol=1e-10, **penalty)


@every_kind
def test_the_gradient_matches_finite_differences_with_a_prior_and_beyond_the_wall(kind):
    model, table, features, truth = study(kind, 40)
    design = model.design(ba.read(table, features=features, gold=truth[:8]))
    for with_prior in (True, False):
        em, start = em_run(model, design, with_prior)
        x = np.random.default_rng(0).normal(0, 0.4, len(start))
        x[-1] = 25
        numeric = [(em.at(x + step).objective - em.at(x - step).objective) / 2e-5 for step in 1e-5 * np.eye(len(x))]
        np.testing.assert_allclose(em.solver.gradient(x, em.at(x).expected), numeric, atol=1e-4)


@pytest.mark.parametrize("kind", ["bernoulli", "classes"])
def test_with_all_gold_ml_is_logistic_regression(kind):
    model, table, features, truth = study(kind, 400)
    fit = fit_of(table, features, model, "ml", gold=truth, tol=1e-14)
    plain = (features - features.mean()) / features.std()
    peer = unpenalised().fit(plain, truth).predict_proba(plain)
    expected = peer[:, 1] if kind == "bernoulli" else peer.max(axis=1)
    np.testing.assert_allclose(fit.classify(features)["probability"], expected, atol=1e-4)
    own = table[table["annotator"] == 2]
    peer = unpenalised().fit(plain.loc[own["item"]], own["rating"] == truth[own["item"]].values)
    np.testing.assert_allclose(fit.expertise()[2], peer.predict_proba(plain)[:, 1], atol=1e-4)


@pytest.mark.parametrize("kind", ["bernoulli", "ordinal"])
def test_swapping_the_classes_changes_no_density_and_orienting_undoes_it(kind):
    model, table, features, _ = study(kind)
    fit = fit_of(table, features, model)
    draws, design = fit._record.draws, fit._record.design
    mirror = draws | model.swapped(draws, design.layout)
    np.testing.assert_allclose(model.item_log_likelihood(mirror, design), model.item_log_likelihood(draws, design))
    prior = model.prior(design.layout)
    names = ("effects", "standard_expertise", "typical", "standard_intercept", "standard_classifier")
    own, other = (Coefficients(*(side[name][0] for name in names)) for side in (draws, mirror))
    spreads = prior.median_spreads
    assert prior.log_density(own, spreads)[0] == pytest.approx(prior.log_density(other, spreads)[0])
    for name, value in model.oriented(mirror, design.layout).items():
        np.testing.assert_array_equal(value, draws[name])


@pytest.mark.parametrize("method", ["ml", "map"])
def test_units_constant_columns_row_order_and_unrated_items_change_nothing(method):
    model, table, features, _ = study(n_items=400)
    first = fit_of(table, features, model, method, tol=1e-13)
    changed = features.assign(age=features["age"] * 1e160, dose=1e6 - features["dose"], site=0.1, none=0.0)
    changed = pd.concat([changed, (changed.head(50) * 3).set_axis(range(1000, 1050))]).sample(frac=1, random_state=0)
    second = fit_of(table, changed, model, method, tol=1e-13)
    np.testing.assert_allclose(second.consensus()["probability"][:400], first.consensus()["probability"], atol=2e-3)
    one, other = (fit.weights().query("part == 'classifier'").set_index("feature")["weight"] for fit in (first, second))
    np.testing.assert_allclose(other[NAMES] * [1e160, -1], one[NAMES], rtol=5e-3)
    assert other[["site", "none"]].tolist() == [0, 0]
    unrated = second.consensus().loc[1000:]
    pd.testing.assert_frame_equal(unrated, second.classify(changed.loc[unrated.index]))


@pytest.mark.parametrize("method", ["ml", "laplace"])
def test_features_that_are_all_constant_leave_the_model_without_features(method):
    _, table, features, truth = study()
    fit = fit_of(table, features * 0 + 7, method=method)
    assert np.ptp(fit.expertise().to_numpy(), axis=0).max() < 1e-12
    assert (fit.consensus()["label"] == truth).mean() > 0.8


def test_more_columns_than_items_still_give_a_classifier():
    _, table, features, truth = study(n_items=400)
    rng = np.random.default_rng(0)
    plain = ((features - features.mean()) / features.std()).to_numpy()
    embedding = pd.DataFrame(plain @ rng.normal(size=(2, 500)) + rng.normal(size=(400, 500)))
    fit = fit_of(table[table["item"] < 100], embedding)
    assert fit.converged
    best = np.mean((plain[100:] @ [1.5, -1] > 0) == truth[100:])
    assert (fit.consensus()["label"] == truth)[100:].mean() > best - 0.05


def test_an_annotator_with_few_ratings_is_shrunk_to_constant_typical_skill():
    model, table, features, _ = study(n_items=600)
    few = table[(table["annotator"] != 0) | (table["item"] < 4)]
    much, little = (fit_of(part, features, model).expertise() for part in (table, few))
    assert little[0].std() < much[0].std() / 2
    assert little[0].mean() == pytest.approx(little[4].mean(), abs=0.08)


def test_the_default_noise_suits_the_scale():
    _, table, features, _ = study("ordinal")
    named = table.assign(rating=table["rating"].map({1: "cat", 2: "dog", 3: "eel", 4: "fox"}))
    for ratings, noise in [
        (table, "ordinal"),
        (table.assign(rating=table["rating"] > 2), "bernoulli"),
        (named, "bernoulli"),
    ]:
        default, stated = (fit_of(ratings, features, model) for model in (ba.Expertise(), ba.Expertise(noise)))
        pd.testing.assert_frame_equal(default.annotators(), stated.annotators())
    assert default.prevalence().index.tolist() == ["cat", "dog", "eel", "fox"]
    assert "accuracy" in default.annotators()


@pytest.mark.parametrize("seed", range(4))
def test_ordinal_ratings_that_crowd_one_half_of_the_scale_need_no_restart(seed):
    model, table, features, _ = study("ordinal", seed=seed)
    first, best = (fit_of(table, features, model, restarts=n).log_likelihood for n in (0, 2))
    assert first > best - 1


def test_expertise_that_ignores_the_input_costs_the_default_fit_little():
    gaps = []
    for seed in range(5):
        skills = {"expertise_intercept": [2, 1.4, 1, 0.6, 0.2], "expertise_weights": 0, "classifier_intercept": 0}
        made = ba.Expertise().simulate(400, 5, 2, parameters=skills, features=15, seed=seed)
        fits = [quick_fit(made.ratings, ba.Expertise(input_dependent=varies)) for varies in (False, True)]
        constant, default = ((fit.consensus()["label"] == made.truth).mean() for fit in fits)
        gaps.append(constant - default)
    assert abs(np.mean(gaps)) <= 0.01


@pytest.mark.parametrize("noise", ["bernoulli", "gaussian", "ordinal"])
@pytest.mark.parametrize("flawless", [5, 1], ids=["everyone", "one annotator"])
def test_separable_data_stops_ml_with_a_warning_and_finite_numbers(noise, flawless):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 2))
    truth = features[:, 0] > 0
    labels = truth[:, None] ^ ((rng.random((200, 5)) < 0.25) & (np.arange(5) >= flawless))
    data = ba.read(labels.astype(int), features=features)
    with pytest.warns(ba.AnnotationWarning) as caught:
        fit = quick_fit(data, ba.Expertise(noise), "ml")
    text = " ".join(str(warning.message) for warning in caught)
    assert "so their ML weights would grow without limit" in text
    assert "so the ML classifier's weights would grow without limit" in text
    assert fit.converged
    assert all(np.isfinite(value).all() for value in estimate(fit).values())
    assert (fit.consensus()["label"] == truth).mean() > 0.98
    assert not any("without limit" in warning for warning in quick_fit(data, ba.Expertise(noise)).warnings)


def test_ml_on_ample_noisy_data_gives_no_warning():
    model, table, features, _ = study(n_items=1500)
    assert fit_of(table, features, model, "ml").warnings == ()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.assign(dose=x["dose"].mask(x.index == 5)), r'"dose" is missing for the item "?5'),
        (lambda x: x.assign(age="old"), r'"age" is "old"'),
        (lambda x: x.drop(columns="dose"), r'lacks the feature "dose"'),
        (lambda x: x.assign(height=1.0), r'no feature "height"'),
        (lambda x: x.to_numpy()[:, :1], r'1 column, but must be "age".*"dose"'),
    ],
    ids=["missing", "text", "absent", "extra", "narrow"],
)
def test_bad_features_of_new_items_are_named(change, message):
    _, table, features, _ = study(n_items=30)
    fit = fit_of(table, features)
    for ask in (fit.classify, fit.expertise, fit.best_annotator, lambda x: fit.predict(table, features=x)):
        with pytest.raises(ba.DataError, match=message):
            ask(change(features))


def test_new_features_match_by_name_or_else_by_position():
    _, table, features, _ = study(n_items=30)
    fit = fit_of(table, features)
    for given in (features[NAMES[::-1]].iloc[::-1], features.to_numpy()):
        pd.testing.assert_frame_equal(fit.predict(table, features=given), fit.consensus())


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda table, x: fit_of(table, None), "needs numbers that describe the items.*--features"),
        (lambda table, x: fit_of(table, x.drop(7)), r'no features for 1 rated item: "?7'),
        (lambda table, x: fit_of(table, x, ba.Expertise("gaussian")), "two levels, and these have 4"),
        (lambda table, x: fit_of(table, x).expertise(quantile=95), "quantile=95"),
        (lambda table, x: ba.Expertise("normal"), "noise='normal' is unknown"),
        (lambda table, x: ba.Expertise(floor=0), "floor=0"),
        (lambda table, x: ba.Expertise(input_dependent="no"), "True or False"),
        (lambda table, x: ba.Expertise().simulate(parameters={"prevalence": 0.2}), "follows from other parameters"),
    ],
)
def test_what_cannot_be_fitted_is_refused(attempt, message):
    with pytest.raises(ba.DataError, match=message):
        attempt(*study("ordinal", 30)[1:3])


def test_a_pass_holds_no_array_of_ratings_by_features_or_of_items_by_annotators():
    model = ba.Expertise()
    made = model.simulate(4000, 1000, 2, ratings_per_item=10, features=100, seed=0)
    em, start = em_run(model, model.design(made.ratings))
    x = np.full(len(start), 0.01)
    tracemalloc.start()
    em.solver.gradient(x, em.at(x).expected)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4_000_000 / 2  # either array has four million numbers


def test_many_draws_at_once_equal_each_on_its_own():
    model, table, features, _ = study("ordinal", 30)
    fit = fit_of(table, features, model, "laplace", draws=4)._record
    each = [model.item_probabilities(as_draws(one_draw(fit.draws, k)), fit.design)[0] for k in range(4)]
    np.testing.assert_allclose(model.item_probabilities(fit.draws, fit.design), each)


@pytest.mark.slow
def test_the_command_line_fits_and_predicts_with_features(tmp_path):
    _, table, features, _ = study()
    table.to_csv(tmp_path / "ratings.csv", index=False)
    features.to_csv(tmp_path / "features.csv", index_label="item")
    for command in (
        "fit ratings.csv --model expertise --method map --out .",
        "predict fit.nc ratings.csv --out new.csv",
    ):
        words = [sys.executable, "-m", "bayes_annot", *command.split(), "--features", "features.csv"]
        subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
    expected = fit_of(table, features).consensus()["probability"]
    for name in ("consensus.csv", "new.csv"):
        np.testing.assert_allclose(pd.read_csv(tmp_path / name, index_col=0)["probability"], expected, atol=1e-4)
