import numpy as np
import pytest
from cases import quick_fit
from matplotlib.figure import Figure
from study_cases import modalities

import bayes_annot as ba


def pilot(n_items=150, n_readers=4, n_gold=None):
    table, truth = modalities(0, n_items, n_readers)
    return quick_fit(table, "auto", condition="scan", gold=truth[:n_gold])


@pytest.fixture(scope="module")
def fit():
    return pilot()


def test_van_dykes_study_gives_the_published_power(shared):
    """These are from the sample-size tables of RJafroc."""
    folder = shared / "data/vandyke_both"
    fit = quick_fit(folder / "ratings.csv", "auto", condition="condition", gold=folder / "truth.csv")
    found = fit.power(2, 1, readers=[6, 10], items=[163, 251])["power"]
    assert [found[6, 251], found[10, 163]] == pytest.approx([0.80, 0.802], abs=0.003)


@pytest.mark.parametrize(("options", "size"), [({"difference": 0}, 0.1), ({"difference": -0.03, "margin": 0.03}, 0.05)])
def test_where_the_claim_is_just_false_the_power_is_the_size_of_the_test(fit, options, size):
    assert fit.power("new", "old", prob=0.9, **options)["power"].to_numpy() == pytest.approx(size)


def test_power_grows_with_readers_cases_and_the_margin(fit):
    table = fit.power("new", "old", difference=0.02)["power"]
    for axis in (0, 1):
        assert (np.diff(table.unstack(), axis=axis) > 0).all()
    assert (fit.power("new", "old", difference=0.02, margin=0.02)["power"] > table).all()


def test_a_study_with_less_gold_needs_more_cases(fit):
    assert (pilot(n_gold=50).power("new", "old")["se"] > fit.power("new", "old")["se"]).all()


@pytest.mark.slow
def test_the_power_is_the_share_of_such_studies_that_succeed():
    def study(seed, n_items, n_readers):
        table, truth = modalities(seed, n_items, n_readers, separations=(1.4, 1.65))
        return quick_fit(table, "mean_rating", condition="scan", gold=truth)

    found = [study(seed, 120, 6).contrast("new", "old", by="condition", readers="any") for seed in range(1, 301)]
    difference, met = np.mean([row["estimate"] for row in found]), np.mean([row["low"] > 0 for row in found])
    foretold = study(0, 1500, 30).power("new", "old", readers=6, items=120, difference=difference)["power"].iloc[0]
    assert foretold == pytest.approx(met, abs=3 * np.sqrt(met * (1 - met) / 300))


def test_the_plot_has_a_line_for_each_number_of_readers(fit):
    table = fit.power("new", "old", readers=[5, 9], items=[100, 200, 300])
    ax = ba.plots.power(table, Figure().subplots())
    assert [line.get_ydata().tolist() for line in ax.lines[:2]] == table["power"].unstack().to_numpy().tolist()
    with pytest.raises(ba.DataError, match="table"):
        ba.plots.power(table.reset_index())


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        ({"n_readers": 2}, {}, "too small to size from: 2 readers"),
        ({"n_gold": 12}, {}, "too small to size from: some reader has gold for only"),
        ({}, {"readers": [1, 5]}, r"readers=\[1, 5\]"),
        ({}, {"items": [100.5]}, "whole numbers"),
        ({}, {"items": []}, "whole numbers"),
        ({}, {"difference": 5}, "difference=5"),
        ({}, {"margin": -0.1}, "margin=-0.1"),
    ],
)
def test_a_study_that_cannot_be_sized_is_refused(size, options, message):
    with pytest.raises(ba.DataError, match=message):
        pilot(60, **size).power("new", "old", **options)
