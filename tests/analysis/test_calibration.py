"""Simulation-based calibration. `bayes-annot sbc` runs it at full size."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pandas as pd
import pytest
from cases import binormal_study, quick_fit
from sklearn.metrics import roc_auc_score

import bayes_annot as ba
from bayes_annot.api import MODELS
from bayes_annot.models.generative import Generative


@pytest.mark.slow
@pytest.mark.parametrize("model", [name for name, model in MODELS.items() if issubclass(model, Generative)])
def test_true_values_rank_uniformly_among_the_draws(model):
    table = ba.sbc(model, 24, n_items=60, progress=False)
    assert table["p_uniform"].min() > 0.01 / len(table)
    assert table["coverage_90"].mean() > 0.78


@pytest.mark.slow
def test_calibration_notices_a_wrong_model():
    @dataclass(frozen=True)
    class Mismatched(ba.Binormal):
        def prior_draw(self, layout, rng):
            return super().prior_draw(layout, rng) | {"prevalence": 0.02}

    table = ba.sbc(Mismatched(prevalence=(30, 30)), 12, method="laplace", progress=False)
    assert table.loc["prevalence", "p_uniform"] < 1e-4


def test_an_executor_changes_nothing():
    with ThreadPoolExecutor(2) as executor:
        tables = [ba.sbc("binormal", 4, method="laplace", progress=False, executor=e) for e in (None, executor)]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("model", ["majority_vote", ba.Expertise("gaussian")])
def test_what_is_not_generative_is_refused(model):
    with pytest.raises(ba.DataError, match="not a distribution over ratings"):
        ba.sbc(model)


@pytest.mark.slow
def test_rated_intervals_hold_the_auc_that_the_truth_reveals():
    held = []
    for seed in range(60):
        study = binormal_study([1, 1.5, 2], 500, seed=seed)
        table = quick_fit(study.ratings, "binormal", "laplace").annotators(prob=0.9, scope="rated")
        found = [roc_auc_score(study.truth, own["rating"]) for _, own in study.ratings.to_frame().groupby("annotator")]
        held += list((table["low"] <= found) & (found <= table["high"]))
    assert sum(held) / len(held) == pytest.approx(0.9, abs=0.08)
