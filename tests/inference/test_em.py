"""The fast paths of EM against the plain mathematics."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, em_run, prepared, study_for
from scipy.special import logsumexp, softmax

import bayes_annot as ba
from bayes_annot.inference.options import EMOptions
from bayes_annot.models.design import binary_design
from bayes_annot.models.draws import as_draws
from bayes_annot.models.latent_trait import groups
from bayes_annot.numerics import mixture, probit
from bayes_annot.numerics.rows import Rows


@pytest.mark.parametrize("n_states", [2, 5, 31])
@pytest.mark.parametrize("offset", [0, -900, 900], ids=["plain", "underflow", "overflow"])
def test_normalise_is_a_softmax_with_its_log_total(n_states, offset):
    scores = np.random.default_rng(0).normal(-5, 10, (9000, 2, n_states))
    scores[-1] += offset
    scores[0, 0, 1:] = -np.inf
    log_total, shares = mixture.normalise(scores.copy())
    np.testing.assert_allclose(log_total, logsumexp(scores, axis=-1), atol=1e-12)
    np.testing.assert_allclose(shares, softmax(scores, axis=-1), rtol=1e-11)
    assert shares[0, 0, 0] == 1


@pytest.mark.parametrize(("n_states", "n_gold"), [(2, 0), (2, 30), (7, 30), (8, 0), (21, 30)])
@pytest.mark.parametrize("path", ["whole", "blocks", "compiled"])
def test_every_path_of_the_e_step_gives_the_dense_sums(path, n_states, n_gold):
    design, rng = binary_design(study_for(ba.Binormal(), n_items=400, n_gold=n_gold)), np.random.default_rng(0)
    log_prior, log_table = np.log(rng.dirichlet(np.ones(n_states), 3)), np.log(rng.dirichlet([1, 1, 1], (5, n_states)))
    log_prior[1, 0] = -np.inf
    log_prior = log_prior if n_gold else log_prior[:1]
    counts = design.counts.toarray().reshape(-1, 5, 3)
    scores = np.einsum("rjk,jsk->rs", counts, log_table) + log_prior[design.gold + 1]
    weighted = design.weight[:, None] * softmax(scores, axis=1)

    runs = np.array_split(np.arange(design.n_rows), 1 if path == "whole" else 5)
    blocks = [Rows(design.counts[run], design.weight[run], design.gold[run] + 1) for run in runs]
    table = np.exp(log_table).swapaxes(1, 2).reshape(-1, n_states)
    e_step = partial(mixture.expected_counts, blocks, log_prior, table, compiled=path == "compiled")

    found = log_likelihood, by_group, by_cell = e_step()
    assert log_likelihood == pytest.approx(design.weight @ logsumexp(scores, axis=1), rel=1e-12)
    np.testing.assert_allclose(by_group, np.eye(len(log_prior))[design.gold + 1].T @ weighted, atol=1e-10)
    np.testing.assert_allclose(by_cell, np.einsum("rjk,rs->jks", counts, weighted).reshape(table.shape), atol=1e-10)
    with ThreadPoolExecutor(1) as thread:  # where it uses one core
        np.testing.assert_equal(thread.submit(e_step).result(), found)


@pytest.mark.parametrize("n_gold", [0, 30])
@pytest.mark.slow
def test_the_compiled_sum_over_groups_is_the_plain_one(n_gold, monkeypatch):
    data = study_for(ba.Binormal(), n_items=200, n_gold=n_gold)
    model, design = prepared(ba.LatentTrait(groups=[list(data.annotators[:2]), list(data.annotators[2:4])]), data)
    parameters, found = model.prior_draw(design.layout, np.random.default_rng(0)), []
    for threshold in (0, 10**12):
        monkeypatch.setattr(groups, "COMPILED_FROM", threshold)
        expected = model.e_step(design.layout).expect(parameters, design)
        states = model.item_states(as_draws(parameters), design)
        found.append([expected.log_likelihood, expected.counts["states"], expected.counts["cells"][:4], states])
    for compiled, plain in zip(*found, strict=True):
        np.testing.assert_allclose(compiled, plain, atol=1e-7)


def test_large_tables_get_the_masses_and_derivatives_of_small_ones(monkeypatch):
    rng = np.random.default_rng(0)
    edges, counts = np.sort(rng.normal(0, 6, (20, 7, 4))), rng.random((20, 7, 5))
    edges[0, 0] = [-60, -50, 50, 60]
    plain = [probit.interval_probabilities(edges), *probit.edge_derivatives(edges, counts)]
    monkeypatch.setattr(probit, "COMPILED_FROM", 0)
    compiled = [probit.interval_probabilities(edges), *probit.edge_derivatives(edges, counts)]
    for found, expected in zip(compiled, plain, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-290)


def test_items_share_a_row_exactly_when_their_ratings_and_gold_are_the_same():
    data = study_for(ba.Binormal(), n_items=2000, n_gold=300)
    whole, collapsed = binary_design(data, collapse=False), binary_design(data)
    patterns = pd.DataFrame(np.column_stack([whole.counts.toarray(), whole.gold]))
    assert collapsed.n_rows == len(patterns.drop_duplicates()) < 1000
    np.testing.assert_array_equal(collapsed.counts.toarray()[collapsed.row], whole.counts.toarray())
    np.testing.assert_array_equal(collapsed.gold[collapsed.row], whole.gold)


def run_em(model, data, *, with_prior, accelerate=True):
    run, x = em_run(*prepared(model, data, with_prior), with_prior)
    return run, run.run(x, EMOptions(accelerate=accelerate), fit_spreads=False)


def test_the_gradient_of_free_tables_matches_finite_differences():
    model = ba.DawidSkene()
    run, point = run_em(model, study_for(model, n_gold=10), with_prior=False)
    x = point.x + np.random.default_rng(0).uniform(0.05, 0.3, len(point.x))
    numeric = [(run.at(x + step).objective - run.at(x - step).objective) / 2e-6 for step in 1e-6 * np.eye(len(x))]
    np.testing.assert_allclose(run.solver.gradient(x, run.at(x).expected), numeric, atol=1e-5)


@pytest.mark.parametrize("with_prior", [False, True], ids=["ml", "map"])
def test_acceleration_takes_far_fewer_passes_to_an_optimum_as_good(with_prior):
    data = binormal_study(np.linspace(0.2, 1.6, 30), n_items=3000, ratings_per_item=3).ratings
    (fast, top), (plain, reached) = (
        run_em(ba.EmpiricalROC(), data, with_prior=with_prior, accelerate=on) for on in (True, False)
    )
    assert top.objective > reached.objective - 1e-3
    assert 3 * fast.n_iter <= plain.n_iter
