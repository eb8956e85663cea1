"""The public PyMC pieces, against enumeration, SciPy and their own draws."""

from itertools import product

import numpy as np
import pymc as pm
import pytest
from scipy.special import logsumexp
from scipy.stats import chisquare, kstest, lognorm, norm

import bayes_annot as ba
from bayes_annot.distributions import MarginalRatings, OrderedThresholds, binary_table, binormal_table, graded_table
from bayes_annot.distributions.ratings import UNCOMPILED

RNG = np.random.default_rng(0)
ITEM, ANNOTATOR = np.array([1, 0, 1, 1]), np.array([0, 1, 1, 0])
TABLE, P = RNG.dirichlet(np.ones(2), (2, 3)), RNG.dirichlet(np.ones(3), 2)
EVERY_OUTCOME = np.array(list(product(range(2), repeat=4)))


def value_of(tensor):
    return tensor.eval(mode=UNCOMPILED)


@pytest.mark.parametrize("p", [P[0], P], ids=["one prior", "a prior an item"])
@pytest.mark.parametrize("evidence", [None, RNG.normal(size=(2, 3))], ids=["plain", "evidence"])
def test_the_log_probability_is_the_sum_over_each_items_states(p, evidence):
    ratings, levels = MarginalRatings.dist(p, TABLE, ITEM, ANNOTATOR, evidence), np.array([1, 0, 0, 1])
    scores = np.log(np.broadcast_to(p, (2, 3))) + (0 if evidence is None else evidence)
    for item, annotator, level in zip(ITEM, ANNOTATOR, levels, strict=True):
        scores[item] += np.log(TABLE[annotator, :, level])
    np.testing.assert_allclose(value_of(pm.logp(ratings, levels)), logsumexp(scores, axis=1))


@pytest.mark.slow
def test_ratings_are_drawn_as_often_as_their_probability_says():
    chances = np.exp(value_of(pm.logp(MarginalRatings.dist(P, TABLE, ITEM, ANNOTATOR), EVERY_OUTCOME)).sum(axis=1))
    assert chances.sum() == pytest.approx(1)
    drawn = pm.draw(MarginalRatings.dist(P, TABLE, ITEM, ANNOTATOR, size=20_000), random_seed=0, mode=UNCOMPILED)
    assert chisquare(np.bincount(drawn @ [8, 4, 2, 1], minlength=16), 20_000 * chances).pvalue > 1e-3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": TABLE[0]}, "table must be"),
        ({"p": [0.5, 0.5]}, "table must be"),
        ({"annotator": ANNOTATOR + 1}, "annotator must be whole numbers from 0 to 1"),
        ({"item": ITEM[:3]}, "one value a rating"),
        ({"evidence": np.zeros((2, 2))}, "evidence has the shape"),
        ({"observed": [1, 2, 1, 1]}, "observed must be whole numbers from 0 to 1"),
    ],
)
def test_arguments_that_do_not_fit_together_are_named(change, message):
    given = {"p": P, "table": TABLE, "item": ITEM, "annotator": ANNOTATOR, "observed": [0, 1, 1, 0]}
    with pm.Model(), pytest.raises(ba.DataError, match=message):
        MarginalRatings("rating", **given | change)


def test_thresholds_have_a_normal_mean_and_log_normal_gaps():
    prior, value = {"n_levels": 4, "mu": 0.5, "sigma": 2, "gap": 0.8, "gap_sigma": 0.4}, np.array([-1, 0.2, 0.5])
    expected = norm.logpdf(value.mean(), 0.5, 2) + lognorm.logpdf(np.diff(value), 0.4, scale=0.8).sum()
    assert value_of(pm.logp(OrderedThresholds.dist(**prior), value)) == pytest.approx(expected)
    assert value_of(pm.logp(OrderedThresholds.dist(**prior), value[::-1])) == -np.inf
    drawn = pm.draw(OrderedThresholds.dist(**prior, size=3000), random_seed=0, mode=UNCOMPILED)
    assert kstest(drawn.mean(axis=1), norm(0.5, 2).cdf).pvalue > 1e-3
    assert kstest(np.diff(drawn).ravel(), lognorm(0.4, scale=0.8).cdf).pvalue > 1e-3


@pytest.mark.parametrize("n_levels", [2, 5])
def test_a_model_of_the_pieces_starts_at_a_finite_density(n_levels):
    data = ba.Binormal().simulate(20, 3, n_levels, seed=0).ratings
    with pm.Model(coords={"reader": range(3), "boundary": range(n_levels - 1)}) as graph:
        table = binormal_table(np.ones(3), OrderedThresholds("cuts", n_levels, dims=("reader", "boundary")))
        MarginalRatings("rating", [0.5, 0.5], table, data.item_codes, data.annotator_codes, observed=data.level_codes)
    density = graph.compile_fn(graph.logp(), inputs=graph.value_vars, mode=UNCOMPILED)
    assert np.isfinite(density(graph.initial_point()))
    assert "OrderedThresholds(" in graph.str_repr()


def test_the_tables_are_those_of_their_definitions():
    cuts = np.array([[-1.0, 0.5], [0.0, 2.0]])
    np.testing.assert_allclose(value_of(binary_table([0.7, 0.8], 0.9))[1], [[0.9, 0.1], [0.2, 0.8]])
    found = value_of(binormal_table([1.0, 2.0], cuts, [0.0, 0.3]))[1, 1]
    np.testing.assert_allclose(found, np.diff(norm.cdf([-np.inf, 0, 2, np.inf], 1, np.exp(0.3))))
    found = value_of(graded_table([1.0, 2.0], cuts, [-1.0, 0.0, 1.5]))[1, 2]
    np.testing.assert_allclose(found, np.diff(norm.cdf([-np.inf, 0, 2, np.inf], 3)))
