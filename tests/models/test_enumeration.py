"""Likelihoods against a sum over every assignment of truths, written from the papers' equations."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from cases import em_run
from scipy.stats import norm

import bayes_annot as ba
from bayes_annot.models.draws import as_draws
from bayes_annot.numerics.probit import interval_probabilities

# Item 0 is read twice by annotator 0, and items 2 and 3 look alike.
ROWS = [(0, 0, 0), (0, 0, 1), (0, 1, 2), (1, 1, 0), (1, 2, 1), (2, 0, 2), (2, 2, 2), (3, 0, 2), (3, 2, 2)]


def from_table(p, j, z, k):
    return p["confusion"][j, z, k]


def from_the_papers_binormal(p, j, z, k):
    """d is N(0, 1) for negatives and N(m, s²) for positives."""
    unit = np.exp(-p["asymmetry"][j])
    cuts = np.r_[-np.inf, (p["thresholds"][j] + p["separation"][j] / 2) / unit, np.inf]
    perceived = norm(p["separation"][j] / unit, np.exp(2 * p["asymmetry"][j])) if z else norm()
    return perceived.cdf(cuts[k + 1]) - perceived.cdf(cuts[k])


@pytest.mark.parametrize("gold", [{}, {1: 0, 2: 1}], ids=["no gold", "gold"])
@pytest.mark.parametrize(
    ("model", "chance"),
    [(ba.EmpiricalROC(), from_table), (ba.Binormal(), from_the_papers_binormal), (ba.DawidSkene(), from_table)],
    ids=["empirical_roc", "binormal", "dawid_skene"],
)
def test_likelihood_and_consensus_equal_enumeration(model, chance, gold):
    design = model.design(ba.read(pd.DataFrame(ROWS, columns=["item", "annotator", "rating"]), gold=gold or None))
    p = model.prior_draw(design.layout, np.random.default_rng(4))
    shares = p["prevalence"] if np.ndim(p["prevalence"]) else [1 - p["prevalence"], p["prevalence"]]
    joint = np.zeros((4, len(shares)))
    for truth in product(range(len(shares)), repeat=4):
        if all(truth[i] == z for i, z in gold.items()):
            terms = [shares[z] for z in truth] + [chance(p, j, truth[i], k) for i, j, k in ROWS]
            joint[range(4), truth] += np.prod(terms)
    assert model.e_step(design.layout).expect(p, design).log_likelihood == pytest.approx(
        np.log(joint[0].sum()), abs=1e-10
    )
    found = model.item_probabilities(as_draws(p), design)[0, design.row]
    np.testing.assert_allclose(found, joint / joint[0].sum(), atol=1e-12)


def test_normal_intervals_are_accurate_in_both_tails():
    far = np.log(interval_probabilities(np.array([-31.0, -30.0, 30.0, 31.0])))
    expected = [norm.logcdf(-31), norm.logcdf(-30), 0, norm.logsf(30), norm.logsf(31)]
    np.testing.assert_allclose(far, expected, atol=1e-9)


@pytest.mark.parametrize("model", [ba.EmpiricalROC(), ba.Binormal()], ids=lambda model: model.name)
def test_swapping_the_classes_leaves_the_posterior_unchanged(model):
    design = model.design(ba.read(pd.DataFrame(ROWS, columns=["item", "annotator", "rating"])))
    em, start = em_run(model, design)
    x = np.random.default_rng(0).normal(size=len(start))
    signs = model.hierarchy(design.layout).signs(*model.parts(design.layout).response.mirrored)
    mirror = x * np.r_[np.tile(signs, 4), -1]
    assert em.at(x).objective == pytest.approx(em.at(mirror).objective, abs=1e-10)
    first, second = (model.oriented(as_draws(em.solver.parameters(v)), design.layout) for v in (x, mirror))
    for name in first:
        np.testing.assert_allclose(first[name], second[name], atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [ba.Binormal(prevalence=(2, 9)), ba.Binormal(separation=ba.Pooled(1, 1, 0.5))],
    ids=["prevalence", "separation"],
)
def test_a_lopsided_prior_is_never_relabelled(model):
    layout = model.design(model.simulate(10, 3, seed=0).ratings).layout
    draws = as_draws(model.prior_draw(layout, np.random.default_rng(0)) | {"separation": -np.ones(3)})
    assert (model.oriented(draws, layout)["separation"] == -1).all()


def test_the_structured_solve_of_dawid_skene_equals_a_dense_one():
    model, rng = ba.DawidSkene(), np.random.default_rng(0)
    response = model.parts(model.design(model.simulate(10, 1, 4, seed=0).ratings).layout).response
    effects, counts = rng.normal(size=(1, 17)), rng.uniform(0, 9, (1, 4, 4))
    gradient, information = response.linearise(effects, counts)
    precision = np.r_[2.0, np.full(16, 3.0)]
    hessian = [(gradient - response.linearise(effects + step, counts)[0])[0] / 1e-6 for step in 1e-6 * np.eye(17)]
    inverse = np.linalg.inv(hessian + np.diag(precision))
    np.testing.assert_allclose(information.solve(precision, gradient)[0], inverse @ gradient[0], atol=1e-4)
    np.testing.assert_allclose(information.variances(precision)[0], inverse.diagonal(), atol=1e-5)
