"""Each shortcut of the default models against the plain way to the same numbers."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import em_run, prepared, quick_fit, study_for
from scipy.special import ndtr

import bayes_annot as ba
from bayes_annot.inference.laplace import draws as laplace
from bayes_annot.inference.link import link_draws
from bayes_annot.inference.options import EMOptions
from bayes_annot.models.latent_trait import link
from bayes_annot.models.look_alike import likelihood as blends
from bayes_annot.numerics import backend, mixture, threads
from bayes_annot.numerics.backend import COMPILED, NUMPY
from bayes_annot.numerics.graded import graded_derivatives, graded_table
from bayes_annot.numerics.newton import DenseInformation
from bayes_annot.results import consensus as runs
from bayes_annot.results.consensus import probability_draws


def compile_from(threshold, monkeypatch):
    for module in (backend, blends):
        monkeypatch.setattr(module, "COMPILED_FROM", threshold)
    monkeypatch.setattr(link, "MANY_STATES", threshold)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("n_slopes", "n_levels"), [(1, 2), (1, 5), (2, 3)])
def test_the_graded_table_and_its_derivatives_are_those_of_the_formula(compiled, n_slopes, n_levels):
    rng = np.random.default_rng(0)
    basis = rng.normal(size=(n_slopes, 13))
    x = np.c_[rng.normal(0, 0.5, (6, n_slopes)), np.cumsum(rng.uniform(0.3, 1, (6, n_levels - 1)), axis=1) - 1]
    used = rng.random((6, n_levels)) < 0.6
    counts = rng.random((6, n_levels, 13)) * used[..., None]

    def table(x):
        return np.diff(ndtr(x[:, n_slopes:, None] - (x[:, :n_slopes] @ basis)[:, None]), 1, 1, 0, 1)

    def slopes(function, x):
        return np.array([function(x + step) - function(x - step) for step in 1e-4 * np.eye(x.shape[1])]) / 2e-4

    def gradient(x):
        return slopes(lambda x: (counts * np.log(table(x))).sum(axis=(1, 2)), x)

    given = x[:, :n_slopes], basis, x[:, n_slopes:]
    np.testing.assert_allclose(graded_table(*given, used, compiled=compiled)[used], table(x)[used], atol=1e-11)
    found = graded_derivatives(*given, counts, compiled=compiled)
    np.testing.assert_allclose(found[0], gradient(x), atol=1e-5)
    np.testing.assert_allclose(found[1], -slopes(gradient, x), atol=1e-3)


@pytest.mark.slow
def test_the_compiled_normal_functions_keep_ten_digits():
    x = np.linspace(-7.3, 7.3, 1001).reshape(7, 143)
    np.testing.assert_allclose(COMPILED.normal_cdf(x.T), ndtr(x.T), rtol=1e-10)
    np.testing.assert_allclose(COMPILED.normal_intervals(4 * x), NUMPY.normal_intervals(4 * x), rtol=1e-9)


@pytest.mark.parametrize("n_annotators", [3, 80])
def test_the_annotators_steps_solve_their_own_systems(n_annotators):
    rng, precision = np.random.default_rng(0), np.array([2.0, 5.0, 9.0])
    root, gradient = rng.normal(size=(n_annotators, 3, 3)), 1e-9 * rng.normal(size=(n_annotators, 3))
    plain = np.linalg.solve(root @ root.mT + np.diag(precision), gradient[..., None])[..., 0]
    np.testing.assert_allclose(
        DenseInformation(root @ root.mT).solve(precision, gradient), plain, rtol=1e-5, atol=1e-16
    )
    inverse = np.linalg.inv(root @ root.mT + np.diag(precision))
    np.testing.assert_allclose(DenseInformation(root @ root.mT).variances(precision), inverse.diagonal(0, 1, 2))


@pytest.mark.parametrize("n_gold", [0, 20])
@pytest.mark.parametrize("model", [ba.LatentTrait(), ba.LatentGrade(), ba.LookAlike()], ids=lambda model: model.name)
def test_compiled_code_gives_the_fit_and_the_tables_of_numpy(model, n_gold, monkeypatch):
    data, found = study_for(model, n_items=150, n_gold=n_gold), []
    for threshold in (np.inf, 0):
        compile_from(threshold, monkeypatch)
        fit = quick_fit(data, model)
        found.append((fit.consensus(), fit.annotators()))
    for plain, compiled in zip(*found, strict=True):
        pd.testing.assert_frame_equal(plain, compiled, atol=1e-4)


@pytest.mark.parametrize("method", ["map", "laplace"])
def test_the_compiled_link_gives_the_formulas_probability_in_every_draw(method, monkeypatch):
    data = study_for(ba.LatentTrait(), n_items=1200, n_gold=40)
    record = quick_fit(data, ba.LatentTrait(), method, **({"draws": 6} if method == "laplace" else {}))._record
    found = []
    for threshold in (np.inf, 0):
        compile_from(threshold, monkeypatch)
        assert (record.model.parts(record.layout).response.xp is COMPILED) == (threshold == 0)
        found.append(record.model.item_probabilities(record.draws, record.design.without_gold()))
    np.testing.assert_allclose(*found, atol=1e-9)


def test_a_sweep_full_of_underflows_is_right_and_leaves_the_processor_as_it_was():
    design = ba.LatentTrait().design(study_for(ba.LatentTrait()))
    table = np.exp(-np.random.default_rng(0).uniform(0, 200, (5 * 3, 41)))
    log_prior = np.full((1, 41), -np.log(41))
    both = (mixture.expected_counts(design.blocks, log_prior, table, compiled=on) for on in (True, False))
    for found, plain in zip(*both, strict=True):
        np.testing.assert_allclose(found, plain, atol=1e-9)
    assert np.array([1e-300]) / 1e10 > 0


@pytest.mark.parametrize("n_classes", [3, 8, 19])
def test_the_sweep_over_blends_gives_the_plain_counts(n_classes, monkeypatch):
    table = ba.LookAlike().simulate(80, 6, n_classes, seed=0).ratings.to_frame()
    table = pd.concat([table, *[table[:4]] * 9, table[30:33]])  # an item too long to sweep, and some repeats
    data = ba.read(table, truth="class", duplicates="keep", gold={table["item"].iloc[50]: table["rating"].iloc[50]})
    model, design = prepared(ba.LookAlike(), data)
    parameters, found = model.prior_draw(design.layout, np.random.default_rng(0)), []
    for threshold in (np.inf, 0):
        compile_from(threshold, monkeypatch)
        found.append(model.e_step(design.layout).expect(parameters, design))
    assert found[1].log_likelihood == pytest.approx(found[0].log_likelihood, rel=1e-12)
    for name, counts in found[0].counts.items():
        np.testing.assert_allclose(found[1].counts[name], counts, atol=1e-9)


@pytest.mark.parametrize("states_at_once", [10**9, 1000])
def test_the_consensus_of_classes_is_that_of_every_draw_of_the_link(states_at_once, monkeypatch):
    monkeypatch.setattr(runs, "RUN", states_at_once)
    fit = quick_fit(study_for(ba.LookAlike(), n_gold=10), ba.LookAlike())
    record = fit._record
    chances = np.concatenate(list(probability_draws(fit.model, record.draws, record.design)), 1)[:, record.design.row]
    np.testing.assert_allclose(fit.class_probabilities(), chances.mean(axis=0), atol=1e-9)
    stated = chances[:, np.arange(chances.shape[1]), chances.mean(axis=0).argmax(axis=1)]
    np.testing.assert_allclose(fit.consensus()[["low", "high"]].T, np.quantile(stated, [0.025, 0.975], 0), atol=3e-4)


@pytest.mark.parametrize("method", ["map", "laplace"])
@pytest.mark.parametrize("model", [ba.LatentTrait(), ba.LatentGrade(), ba.LookAlike()], ids=lambda model: model.name)
def test_labels_come_before_the_annotators_are_scored_and_from_the_same_draws(model, method):
    fit = quick_fit(study_for(model), model, method, **({"draws": 20} if method == "laplace" else {}))
    fit.consensus()
    assert "groups" not in fit._record._derived
    np.testing.assert_equal(fit._record.draws, replace(fit._record).draws)


@pytest.mark.slow
def test_the_number_of_cores_does_not_change_a_result(monkeypatch):
    data, found = ba.LatentTrait().simulate(1500, 400, 4, ratings_per_item=4, seed=0).ratings, []
    monkeypatch.setattr(laplace, "MOST_SPARSE", 0)
    for n_cores in (1, 3):
        monkeypatch.setattr(threads, "n_cores", lambda n=n_cores: n)
        fit = quick_fit(data, "auto", "laplace", draws=60)
        found.append((fit.consensus(), fit.annotators()))
    for alone, shared in zip(*found, strict=True):
        pd.testing.assert_frame_equal(alone, shared, check_exact=True)


def test_rounding_in_a_large_crowds_estimates_does_not_deal_out_the_links_draws_anew():
    """A cluster adds up in another order than one process does."""
    rng = np.random.default_rng(0)
    item, annotator = np.arange(6000).repeat(5), rng.integers(1500, size=30_000)
    rating = np.digitize(rng.normal(size=6000)[item] + rng.normal(size=len(item)), [-1, 0, 1])
    record = quick_fit(pd.DataFrame({"item": item, "annotator": annotator, "rating": rating}), "latent_trait")._record
    point = {name: value[:1] for name, value in record.item_draws.items()}
    nudged = point | {"discrimination": point["discrimination"] + rng.normal(0, 1e-7, point["discrimination"].shape)}
    insights = [
        link_draws(record.model, one, record.design, np.random.default_rng(1))["insight"] for one in (point, nudged)
    ]
    np.testing.assert_array_equal(*insights)


@pytest.mark.parametrize("compiled", [False, True])
def test_cutting_the_annotators_into_runs_changes_no_derivative(compiled, monkeypatch):
    rng = np.random.default_rng(0)
    given = rng.normal(size=(11, 1)), rng.normal(size=(1, 13)), np.sort(rng.normal(size=(11, 3)))
    counts, used = rng.random((11, 4, 13)), np.ones((11, 4), dtype=bool)

    def found():
        return graded_table(*given, used, compiled=compiled), *graded_derivatives(*given, counts, compiled=compiled)

    at_once = found()
    monkeypatch.setattr("bayes_annot.numerics.graded.RUN", 100)
    for in_runs, whole in zip(found(), at_once, strict=True):
        np.testing.assert_allclose(in_runs, whole, rtol=1e-12)


def test_ctrl_c_drops_the_tasks_that_other_threads_have_yet_to_begin(monkeypatch):
    monkeypatch.setattr(threads, "n_cores", lambda: 2)
    begun = []

    def work(task):
        if task == 0:
            raise KeyboardInterrupt
        begun.append(task)
        time.sleep(0.1)

    with pytest.raises(KeyboardInterrupt):
        threads.side_by_side(work, range(200))
    assert len(begun) < 100


def test_em_at_its_peak_spends_no_passes_on_steps_that_fall_by_rounding():
    em, x = em_run(*prepared(ba.LatentTrait(), ba.example()))
    peak = em.run(x, EMOptions(tol=1e-14))
    em = replace(em, n_iter=0, converged=False)
    em.run(peak.x, EMOptions(tol=0, max_iter=40), fit_spreads=False)
    assert len(em.history) == em.n_iter


@pytest.mark.parametrize("seed", range(12))
def test_every_m_step_begins_uphill_so_em_ends_where_the_gradient_vanishes(seed):
    em, x = em_run(*prepared(ba.LatentTrait(), ba.LatentTrait().simulate(200, 6, 5, seed=seed).ratings))
    peak = em.run(x, EMOptions())
    assert np.abs(em.solver.gradient(peak.x, peak.expected)).max() < 0.1
    for nudge in np.random.default_rng(seed).normal(0, 0.02, (5, len(x))):
        near = em.at(peak.x + nudge)
        gradient, stepped = em.solver.ascent(near.x, near.expected)
        assert gradient @ (stepped - near.x) > 0
