"""Each agreement statistic against a published example or a peer, and the designs that it is given for."""

import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from study_cases import long

import bayes_annot as ba
from bayes_annot.report.methods import agreement

N = np.nan
OBSERVERS = np.transpose(
    [
        [1, 2, 3, 3, 2, 1, 4, 1, 2, N, N, N],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, N, 3],
        [N, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, N],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, N],
    ]
)
"""From Krippendorff's "Computing Krippendorff's Alpha-Reliability" (2011). Gwet's handbook has the same ratings."""
TARGETS = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
"""Table 2 of Shrout and Fleiss (1979)."""
WEIGHTS = ["", " (linear weights)", " (quadratic weights)"]
GWET = ["Gwet's AC1", "Gwet's AC2 (linear weights)", "Gwet's AC2 (quadratic weights)"]
ICCS = ["ICC(1,1)", "ICC(2,1)", "ICC(3,1)", "ICC(2,k)"]


def estimates(ratings, **options):
    return ba.inter_rater(ratings, **options)["estimate"]


def graded(seed, n_items, n_annotators):
    """Ratings from 0 to 4, by annotators who differ in leniency."""
    rng = np.random.default_rng(seed)
    seen = rng.normal(size=(n_items, 1)) + rng.normal(
        np.linspace(-0.5, 0.5, n_annotators), 0.6, (n_items, n_annotators)
    )
    return np.digitize(seen, [-1.2, -0.4, 0.4, 1.2])


def test_krippendorffs_example_with_gaps():
    found = estimates(OBSERVERS)[[f"Krippendorff's alpha ({kind})" for kind in ("nominal", "ordinal", "interval")]]
    assert found.tolist() == pytest.approx([0.743, 0.815, 0.849], abs=5e-4)


def test_gwets_example_with_gaps():
    """The values are those of irrCAC 0.4.4. The item with one rating moves AC1 by 0.0003."""
    found = estimates(OBSERVERS)
    assert found["Percent agreement"] == pytest.approx(0.818182, abs=1e-6)
    assert found[GWET].tolist() == pytest.approx([0.775444, 0.858739, 0.914001], abs=1e-6)


def test_gwets_coefficients_count_stated_levels_that_nobody_used():
    """The values are irrCAC's."""
    found = estimates(OBSERVERS, levels=range(1, 8))
    assert found[GWET].tolist() == pytest.approx([0.79176, 0.91025, 0.96461], abs=1e-6)


def test_weights_go_by_the_levels_numbers():
    """The values are irrCAC's, on the items that have two ratings or more."""
    uneven = pd.DataFrame(OBSERVERS[:11]).replace({4: 6, 5: 10}).to_numpy()
    found = estimates(uneven, levels=[1, 2, 3, 6, 10])
    conger = found[[f"Cohen-Conger kappa{weights}" for weights in WEIGHTS]]
    assert conger.tolist() == pytest.approx([0.762449, 0.858302, 0.92125], abs=1e-6)
    assert found[GWET].tolist() == pytest.approx([0.775152, 0.911261, 0.960622], abs=1e-6)
    assert found["Fleiss's kappa"] == pytest.approx(0.762483, abs=1e-6)


@pytest.mark.parametrize(("name", "weights"), list(zip(WEIGHTS, [None, "linear", "quadratic"], strict=True)))
def test_cohens_kappa_is_scikit_learns_on_the_items_that_both_rated(name, weights):
    ratings = graded(0, 90, 2).astype(float)
    ratings[:7, 0] = ratings[7:10, 1] = N
    expected = cohen_kappa_score(*ratings[10:].T, weights=weights)
    assert estimates(ratings)[f"Cohen's kappa{name}"] == pytest.approx(expected)


def test_a_long_scale_has_the_quadratic_kappa_and_no_exact_agreement():
    ratings = 8 * graded(1, 200, 2) + np.random.default_rng(1).integers(8, size=(200, 2))
    found = estimates(ratings)
    expected = cohen_kappa_score(*ratings.T, labels=range(40), weights="quadratic")
    assert found["Cohen's kappa (quadratic weights)"] == pytest.approx(expected)
    assert not {"Percent agreement", "Cohen's kappa", "Gwet's AC1"} & set(found.index)


def test_fleisss_kappa_of_counted_votes():
    """The usual worked example, of 14 raters and 10 subjects. Such votes have no annotators to pair."""
    votes = [[0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]]
    votes += [[7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]]
    found = estimates(pd.DataFrame(votes, columns=["cat", "dog", "cow", "hen", "pig"]), format="counts")
    assert found[["Percent agreement", "Fleiss's kappa"]].tolist() == pytest.approx([0.378, 0.210], abs=5e-4)
    assert list(found.index) == ["Percent agreement", "Fleiss's kappa", "Gwet's AC1", "Krippendorff's alpha (nominal)"]


def test_shrout_and_fleisss_example():
    """The estimates are the paper's, and the intervals are those of pingouin 0.7."""
    found = ba.inter_rater(TARGETS).loc[ICCS]
    assert found["estimate"].tolist() == pytest.approx([0.17, 0.29, 0.71, 0.62], abs=5e-3)
    assert found["low"].tolist() == pytest.approx([-0.132932, 0.018787, 0.342465, 0.071137], abs=1e-6)
    assert found["high"].tolist() == pytest.approx([0.722560, 0.761084, 0.945858, 0.927232], abs=1e-6)


def test_iccs_with_empty_cells_are_hendersons():
    """The sums of squares are those of statsmodels' `anova_lm(typ=2)`, on 21 ratings of 6 items by 4 annotators."""
    items, annotators, error = 56.615686 / 5, 73.215686 / 3, 11.117647 / 12
    item_variance = (items - error) / ((21 - 4) / 5)
    annotator_variance = (annotators - error) / ((21 - 6) / 3)
    noises = np.array([annotator_variance + error, error, (annotator_variance + error) / 4])
    found = estimates(long(TARGETS).drop([1, 10, 23]))
    assert found[ICCS[1:]].tolist() == pytest.approx(item_variance / (item_variance + noises), abs=1e-6)


def test_annotators_who_are_no_panel_get_no_two_way_statistics():
    table = long(graded(2, 200, 3))
    crowd = table.assign(annotator=(table["annotator"] + table["item"]) % 20)
    two_teams = table.assign(annotator=table["annotator"] + 3 * (table["item"] < 2))
    for ratings in (crowd, two_teams):
        found = estimates(ratings)
        assert "ICC(1,1)" in found
        assert found.filter(regex=r"Cohen|ICC\([23]").empty


def test_own_scales_change_no_published_statistic():
    rng = np.random.default_rng(3)
    seen = rng.normal(size=(80, 1)) + rng.normal(0, 0.35, (80, 3))
    ratings = ([50, 50, 90] + [18, 18, 2.5] * seen).round()
    own, common = (ba.inter_rater(ratings, bins=bins) for bins in ("own", "common"))
    pd.testing.assert_frame_equal(own.drop("Alpha of ranks within annotators"), common)

    def alpha(values):
        return 1 - values.var(axis=1, ddof=1).mean() / values.var(ddof=1)

    pooled_ranks = pd.Series(ratings.ravel()).rank().to_numpy().reshape(ratings.shape)
    own_ranks = pd.DataFrame(ratings).rank().to_numpy()
    assert own.loc["Krippendorff's alpha (ordinal)", "estimate"] == pytest.approx(alpha(pooled_ranks))
    assert own.loc["Alpha of ranks within annotators", "estimate"] == pytest.approx(alpha(own_ranks))


@pytest.mark.parametrize("level", [0.1, 0.2, 0.7])
@pytest.mark.parametrize("n_items", [4, 7, 13])
def test_one_level_leaves_kappas_alphas_and_iccs_undefined(level, n_items):
    table = ba.inter_rater(np.full((n_items, 3), level), levels=[0.1, 0.2, 0.7])
    defined = ["Percent agreement", *GWET]
    assert table.drop(defined).isna().all(axis=None)
    assert table.loc[defined, "estimate"].tolist() == pytest.approx([1] * 4)
    assert (table.loc[defined, "low"] < 0.9).all()


def test_annotators_who_each_keep_to_one_level_have_no_consistency():
    found = estimates(np.tile([0.1, 0.2, 0.7], (9, 1)), levels=[0.1, 0.2, 0.7])
    assert np.isnan(found["ICC(3,1)"])
    assert found[["Percent agreement", "Cohen-Conger kappa", "ICC(2,1)"]].tolist() == pytest.approx([0] * 3, abs=1e-9)


def test_a_reversed_scale_and_shuffled_rows_give_the_same_estimates():
    table = long(graded(4, 60, 4)).drop([3, 17, 40])
    reversed_scale = estimates(table.sample(frac=1, random_state=0), levels=[4, 3, 2, 1, 0])
    pd.testing.assert_series_equal(reversed_scale, estimates(table))


def test_one_annotators_repeats_give_cohens_kappa_of_the_first_two_reads():
    reads = graded(5, 70, 3)
    found = estimates(long(reads).assign(annotator="a"))
    expected = [cohen_kappa_score(*reads.T[:2], weights=weights) for weights in (None, "linear", "quadratic")]
    assert found.index.str.contains("intra-rater").all()
    assert found.tolist() == pytest.approx([np.mean(reads[:, 0] == reads[:, 1]), *expected])


def test_intra_rater_kappa_gives_no_credit_for_leniency():
    """Two annotators guess, at rates of 10% and 90%. Their pairs of reads, thrown together, have a kappa of 0.64."""
    reads = 1 * (np.random.default_rng(6).random((300, 4)) < [0.1, 0.1, 0.9, 0.9])
    found = estimates(long(reads, ["a", "a", "b", "b"]))["Cohen's kappa (intra-rater)"]
    pairs = reads[:, :2], reads[:, 2:]
    own = [cohen_kappa_score(*pair.T) for pair in pairs]
    by_chance = [np.mean(pair[:, :1] != pair[:, 1]) for pair in pairs]
    assert found == pytest.approx(np.average(own, weights=by_chance))


def test_repeated_reads_are_no_second_opinion():
    first, second = long(graded(7, 40, 3)), long(graded(8, 40, 3))
    found = ba.inter_rater(pd.concat([first, second], ignore_index=True))
    pd.testing.assert_frame_equal(found[~found.index.str.contains("intra")], ba.inter_rater(first))


def test_each_condition_has_the_rows_of_its_own_ratings():
    tables = {"old": long(graded(9, 40, 3)), "new": long(graded(10, 40, 3))}
    both = pd.concat([table.assign(scan=name) for name, table in tables.items()], ignore_index=True)
    found = ba.inter_rater(both, condition="scan")
    assert found.index.names == ["condition", "statistic"]
    for name, table in tables.items():
        pd.testing.assert_frame_equal(found.loc[name], ba.inter_rater(table))


def test_items_that_nobody_shares_are_refused():
    apart = pd.DataFrame({"item": [1, 2, 3, 4], "annotator": list("aabb"), "rating": [0, 1, 0, 1]})
    with pytest.raises(ba.DataError, match="two annotators both rated"):
        ba.inter_rater(apart)


def test_the_report_explains_the_rows_that_it_shows():
    def caption(ratings):
        return " ".join(column.meaning for column in agreement(ba.read(ratings)))

    repeated = caption(long(graded(11, 40, 3), ["a", "a", "b"]))
    measured = caption(np.random.default_rng(11).normal(size=(40, 3)))
    for words in ("except in percent agreement", "Intra-rater"):
        assert words in repeated
        assert words not in measured


@pytest.mark.slow
@pytest.mark.parametrize(("n_annotators", "n_levels"), [(5000, 5), (4, 50_000), (5000, 50_000)])
def test_memory_and_time_do_not_go_by_annotators_or_levels(n_annotators, n_levels):
    """A table of items by annotators would take 2 GB, and one of levels by levels 20 GB."""
    rng = np.random.default_rng(12)
    table = long(rng.integers(n_levels, size=(50_000, 4)))
    table["annotator"] = (table["annotator"] + table["item"]) % n_annotators
    data = ba.read(table, bins=None)
    start = time.process_time()
    tracemalloc.start()
    ba.inter_rater(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert time.process_time() - start < 10
