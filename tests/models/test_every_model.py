"""Facts that hold for every model. A new entry in the table of models is tested here without a change."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import every_generative_model, every_model, prepared, quick_fit, study_for, table_for
from level_cases import ANIMALS, classes

import bayes_annot as ba
from bayes_annot.inference.em.loop import InMemory, optimise
from bayes_annot.inference.options import EMOptions

with_and_without_gold = pytest.mark.parametrize("n_gold", [0, 10], ids=["no gold", "gold"])


@every_generative_model
@with_and_without_gold
@pytest.mark.parametrize("with_prior", [False, True], ids=["ml", "map"])
@pytest.mark.parametrize("accelerate", [False, True], ids=["plain", "accelerated"])
def test_em_never_lowers_its_objective(model, n_gold, with_prior, accelerate):
    model, design = prepared(model, study_for(model, n_gold=n_gold), with_prior)
    options = EMOptions(max_iter=50, tol=0, accelerate=accelerate)
    optimum = optimise(model, model.solver(design, with_prior=with_prior), InMemory(design), options, seed=0)
    assert optimum.n_iter == 50
    assert optimum.history[-1] > optimum.history[0]
    assert np.diff(optimum.history).min() > -1e-9


@every_model
@pytest.mark.parametrize("method", ["ml", "map"])
@pytest.mark.slow
def test_results_do_not_depend_on_row_order_or_names(model, method):
    table, options = table_for(model)
    first = quick_fit(ba.read(table, **options), model, method, tol=1e-13)
    items, annotators = {i: f"i{997 * i % 1009}" for i in range(120)}, dict(enumerate("qzakd"))
    table = table.sample(frac=1, random_state=1)
    table = table.assign(item=table["item"].map(items), annotator=table["annotator"].map(annotators))
    renamed = replace(model, groups=[["q", "z"]]) if getattr(model, "groups", ()) else model
    options = {name: value.rename(index=items) for name, value in options.items()}
    second = quick_fit(ba.read(table, **options), renamed, method, tol=1e-13)
    probability = second.consensus()["probability"].loc[list(items.values())]
    np.testing.assert_allclose(first.consensus()["probability"], probability, atol=2e-3)
    np.testing.assert_allclose(
        first.annotators().iloc[:, 0], second.annotators().iloc[:, 0].loc[list("qzakd")], atol=2e-3
    )


@every_model
@with_and_without_gold
@pytest.mark.parametrize("method", ["ml", "laplace"])
@pytest.mark.slow
def test_a_loaded_fit_gives_the_same_answers(model, n_gold, method, tmp_path):
    options = {"draws": 40} if method == "laplace" else {}
    fit = quick_fit(study_for(model, n_gold=n_gold), model, method, **options)
    fit.save(tmp_path / "fit.nc")
    loaded = ba.load(tmp_path / "fit.nc")
    new = study_for(model, n_items=20, seed=5)
    for ask in (ba.Fit.consensus, ba.Fit.annotators, lambda f: f.annotators(scope="rated"), lambda f: f.predict(new)):
        pd.testing.assert_frame_equal(ask(fit), ask(loaded))
    assert (loaded.model, loaded.log_likelihood, loaded.summary()) == (fit.model, fit.log_likelihood, fit.summary())


@every_model
@pytest.mark.slow
def test_a_fit_saved_without_ratings_still_scores_and_predicts(model, tmp_path):
    data = study_for(model)
    fit = quick_fit(data, model)
    fit.save(tmp_path / "fit.nc", ratings=False)
    loaded = ba.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.predict(data), fit.predict(data))
    pd.testing.assert_series_equal(loaded.annotators().iloc[:, 0], fit.annotators().iloc[:, 0])
    assert "Annotators" in loaded.summary()
    with pytest.raises(ba.DataError, match="without its ratings"):
        loaded.consensus()


@every_model
def test_predicting_the_fitted_items_gives_their_consensus(model):
    data = study_for(model)
    fit = quick_fit(data, model)
    pd.testing.assert_frame_equal(fit.predict(data), fit.consensus())


@every_model
@pytest.mark.parametrize("method", ["ml", "map"])
def test_an_unseen_annotator_counts_as_a_typical_one(model, method):
    table, options = table_for(model)
    fit = quick_fit(ba.read(table, **options), model, method)
    low, high = fit.data.levels[0], fit.data.levels[-1]
    new = pd.DataFrame({"item": [0, 0, 1, 1], "annotator": ["x", "y"] * 2, "rating": [low, low, high, high]})
    predicted = fit.predict(new, **{name: value.iloc[:2] * 0 for name, value in options.items()})
    assert predicted["label"].tolist() == fit.class_probabilities().columns[[0, -1]].tolist()


@every_model
def test_gold_items_keep_their_truth(model):
    table, options = table_for(model, n_gold=30)
    fit = quick_fit(ba.read(table, **options), model)
    assert fit.consensus()["label"].iloc[:30].tolist() == options["gold"].tolist()
    np.testing.assert_allclose(fit.class_probabilities().iloc[:30].max(axis=1), 1)


@every_generative_model
def test_a_seed_reproduces_a_fit(model):
    data = study_for(model)
    first, again, other = (quick_fit(data, model, "laplace", seed=seed, draws=20).annotators() for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)


@every_generative_model
def test_a_fit_recovers_the_parameters_of_a_simulation(model):
    if model.is_density:
        pytest.skip("labels are simulated from the density's two-point form, which is not the model that is fitted")
    data = study_for(model, n_items=3000)
    if isinstance(model, ba.LookAlike):  # three levels of a scale can be explained by looks in more than one way
        data = ba.read(classes([0.9, 0.85, 0.8, 0.7, 0.6], 3000, names=ANIMALS[:5], hard=0.2)[0])
    source = quick_fit(data, model)
    posterior = source.datatree["posterior"]
    parameters = {
        name: posterior[name].to_numpy()[0, 0] for name in model.dims(model.design(data).layout) if name in posterior
    }
    left_out = ("effects", "typical", "spread", "insight", "insight_spread", "insight_shift")
    given = {name: value for name, value in parameters.items() if name not in left_out}
    study = model.fill(data, given, np.random.default_rng(0))
    found = quick_fit(study.ratings, model).annotators()
    np.testing.assert_allclose(found.iloc[:, 0], source.annotators().iloc[:, 0], atol=0.04)


@every_generative_model
def test_a_simulation_has_the_size_asked_for_and_follows_its_seed(model):
    first, again = (model.simulate(50, 6, 2, ratings_per_item=3, seed=1) for _ in range(2))
    table = first.ratings.to_frame()
    assert table.equals(again.ratings.to_frame())
    assert table.groupby("item")["annotator"].nunique().tolist() == [3] * len(first.truth) == [3] * 50
