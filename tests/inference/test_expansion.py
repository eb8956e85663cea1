"""The steps that shorten EM's climb for the latent trait."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, prepared, quick_fit

import bayes_annot as ba
from bayes_annot.inference.em.loop import EMRun, InMemory
from bayes_annot.inference.options import EMOptions
from bayes_annot.numerics.backend import NUMPY


@pytest.mark.parametrize("groups", [(), [[0, 1]]])
@pytest.mark.parametrize("thresholds", [[0.0], [-1.0, 0.0, 0.5, 1.0]])
def test_each_move_of_the_effects_is_a_shift_or_a_stretch_of_the_trait(groups, thresholds):
    data = binormal_study([2, 1.5, 1, 0.5], 50, thresholds=np.array(thresholds)).ratings
    model, design = prepared(ba.LatentTrait(groups=groups), data)
    parts, step = model.parts(design.layout), 1e-6
    response, drawn = parts.response, model.prior_draw(design.layout, np.random.default_rng(0))
    moves, _ = parts.expansion(drawn["effects"], drawn)

    here = response.table(drawn, NUMPY)
    for move, nodes in zip(moves, [response.nodes + step, response.nodes * (1 + step)], strict=True):
        by_effects = response.table(response.at(drawn["effects"] + step * move), NUMPY)
        by_trait = replace(response, nodes=nodes).table(drawn, NUMPY)
        assert np.abs(by_trait - here).max() > step / 10
        np.testing.assert_allclose((by_effects - here) / step, (by_trait - here) / step, atol=1e-4)


def test_em_reaches_the_same_peak_in_fewer_passes_where_items_have_many_ratings():
    data = ba.LatentTrait().simulate(400, 30, 4, parameters={"discrimination": 1.5}, seed=0).ratings
    model, design = prepared(ba.LatentTrait(), data)
    e_step, solver = model.e_step(design.layout), model.solver(design, with_prior=True)
    start = solver.begin(e_step.start(design, 0, 0))
    plain = replace(solver, parts=replace(solver.parts, expansion=None))

    runs = [EMRun(e_step, InMemory(design), one) for one in (solver, plain)]
    peaks = [run.run(start, EMOptions(), fit_spreads=False).objective for run in runs]
    assert peaks[0] == pytest.approx(peaks[1], abs=1e-2)
    assert runs[0].n_iter < runs[1].n_iter


def test_the_passes_do_not_grow_as_the_same_ratings_come_from_more_annotators():
    rng, item = np.random.default_rng(0), np.arange(1500).repeat(5)
    rating = np.digitize(rng.normal(size=1500)[item] + rng.normal(size=len(item)), [-1, 0, 1])

    def passes(n_annotators):
        table = pd.DataFrame({"item": item, "annotator": rng.integers(n_annotators, size=len(item)), "rating": rating})
        return quick_fit(table, "latent_trait").n_iter

    assert passes(4000) < 1.5 * passes(400)


def test_annotators_who_nearly_always_agree_get_a_grid_without_false_peaks():
    given = {"discrimination": 6.0, "thresholds": [7.0], "prevalence_shift": 0.0}
    data = ba.LatentTrait().simulate(2000, 4, 2, parameters=given, seed=0).ratings
    fit = quick_fit(data, "latent_trait")
    finest = quick_fit(data, ba.LatentTrait(nodes=301))
    assert fit.model.nodes > quick_fit(binormal_study([1.5] * 4).ratings, "latent_trait").model.nodes
    assert fit.log_likelihood == pytest.approx(finest.log_likelihood, abs=0.1)
