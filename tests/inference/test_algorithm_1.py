"""Maximum likelihood for tables of counts, against Algorithm 1 of Raykar and Yu written out plainly."""

import numpy as np
import pandas as pd
import pytest
from cases import binormal_study, quick_fit

import bayes_annot as ba


def algorithm_1(table, n_iterations):
    """Each item's probability, from the soft vote and so many M-steps and E-steps."""
    y = table.pivot(index="item", columns="annotator", values="rating").to_numpy(float)
    rated, levels = ~np.isnan(y), np.unique(table["rating"])
    mu = np.nanmean((1 + np.sign(y - (levels[0] + levels[-1]) / 2)) / 2, axis=1)
    for _ in range(n_iterations):
        a, b = np.full(len(y), mu.mean()), np.full(len(y), 1 - mu.mean())
        for j in range(y.shape[1]):
            alpha = [mu[y[:, j] >= k].sum() / mu[rated[:, j]].sum() for k in levels] + [0]
            beta = [(1 - mu)[y[:, j] < k].sum() / (1 - mu)[rated[:, j]].sum() for k in levels] + [1]
            for k, level in enumerate(levels):
                a[y[:, j] == level] *= alpha[k] - alpha[k + 1]
                b[y[:, j] == level] *= beta[k + 1] - beta[k]
        mu = a / (a + b)
    return mu


def probabilities(table, model, method="ml", **options):
    return quick_fit(table, model, method, bins=None, tol=0, **options).consensus()["probability"].to_numpy()


@pytest.mark.parametrize("n", [1, 2, 3, 8, 20])
@pytest.mark.parametrize(
    ("model", "thresholds"), [("empirical_roc", np.linspace(-2, 2, 14)), ("dawid_skene", np.zeros(1))]
)
def test_each_pass_is_an_iteration_of_the_papers(model, thresholds, n):
    table = binormal_study([0.6, 1, 1.4, 1.8], 300, 0.3, 0, thresholds, ratings_per_item=3).ratings.to_frame()
    np.testing.assert_allclose(probabilities(table, model, max_iter=n), algorithm_1(table, n), atol=1e-9)


@pytest.mark.parametrize(
    ("model", "method", "by_default"),
    [("empirical_roc", "ml", False), ("empirical_roc", "map", True), ("binormal", "ml", True)],
)
def test_acceleration_is_left_off_only_for_tables_of_counts_and_can_be_chosen(model, method, by_default):
    table = binormal_study([0.6, 1, 1.4], 100).ratings.to_frame()
    default, same, other = (
        probabilities(table, model, method, max_iter=12, accelerate=on) for on in (None, by_default, not by_default)
    )
    np.testing.assert_array_equal(default, same)
    assert np.abs(default - other).max() > 1e-6


def test_a_saved_fit_is_refitted_with_the_acceleration_that_it_had(tmp_path):
    study, options = binormal_study([0.6, 1, 1.4], 100), {"max_iter": 12, "tol": 0}
    for chosen in ({}, {"accelerate": True}):
        quick_fit(study.ratings, "empirical_roc", "ml", **options, **chosen).save(tmp_path / "fit.nc")
        refitted = ba.load(tmp_path / "fit.nc").calibrate(study.truth[:10])
        direct = quick_fit(study.ratings, "empirical_roc", "ml", gold=study.truth[:10], **options, **chosen)
        pd.testing.assert_frame_equal(refitted.consensus(), direct.consensus())
