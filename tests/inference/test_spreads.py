"""The scales of the priors that EM learns."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import prepared, quick_fit
from scipy import optimize, stats

import bayes_annot as ba
from bayes_annot.inference.em.loop import EMRun, InMemory, optimise
from bayes_annot.inference.options import EMOptions
from bayes_annot.models.parts.hierarchy import next_spread


@pytest.mark.parametrize(("true_spread", "information"), [(0.8, 5.0), (0.3, 1.0), (0.0, 0.1)])
def test_a_spread_settles_at_the_mode_of_its_exact_posterior(true_spread, information):
    """Normal effects seen with normal noise. Their information is overstated in the last case, as EM's is."""
    rng, prior = np.random.default_rng(0), ba.Pooled(0, 1, spread=1.5, spread_sd=0.5)
    noise = rng.uniform(0.5, 2, 5000) / information
    seen = rng.normal(0, np.sqrt(true_spread**2 + noise * (1 if true_spread else 0.3)))

    def depth(log_spread):
        likelihood = stats.norm.logpdf(seen, 0, np.sqrt(np.exp(2 * log_spread) + noise)).sum()
        return -likelihood - stats.norm.logpdf(log_spread, np.log(prior.spread), prior.spread_sd)

    spread = prior.spread
    for _ in range(200):
        share = spread**2 / (spread**2 + noise)
        spread = next_spread(prior, spread, ((share * seen) ** 2).sum(), share.sum(), share @ share)
    assert np.log(spread) == pytest.approx(optimize.minimize_scalar(depth, bounds=(-8, 2)).x, abs=1e-3)


@pytest.mark.parametrize(("n_classes", "n_items"), [(30, 3000), pytest.param(100, 10_000, marks=pytest.mark.slow)])
def test_random_mistakes_among_many_classes_are_not_blamed_on_the_items(n_classes, n_items):
    rng = np.random.default_rng(0)
    truth, item = rng.integers(n_classes, size=n_items), np.arange(n_items).repeat(5)
    label = np.where(rng.random(len(item)) < 0.8, truth[item], rng.integers(n_classes, size=len(item)))
    table = pd.DataFrame({"item": item, "annotator": rng.integers(20, size=len(item)), "rating": label})
    fit = quick_fit(table, "auto", truth="class")
    assert fit.annotators()["accuracy"].mean() == pytest.approx((label == truth[item]).mean(), abs=0.05)
    assert fit.consensus()["probability"].mean() > 0.93


@pytest.mark.slow
def test_moving_the_typical_effects_too_saves_passes_to_an_optimum_as_good():
    model, alike = ba.LatentTrait(), {"discrimination": 1.2, "thresholds": [-1.0, 0.0, 1.0]}
    model, design = prepared(model, model.simulate(1500, 1500, 4, ratings_per_item=4, parameters=alike, seed=0).ratings)
    e_step, items = model.e_step(design.layout), InMemory(design)
    solver = optimise(model, model.solver(design, with_prior=True), items, EMOptions(), seed=0).solver
    together, apart = (EMRun(e_step, items, one) for one in (solver, replace(solver, determined=None)))
    start = solver.begin(e_step.start(design, 0, 0))
    heights = [em.run(start, EMOptions(), fit_spreads=False).objective for em in (together, apart)]
    assert together.n_iter < 0.8 * apart.n_iter
    assert heights[0] > heights[1] - 0.01
