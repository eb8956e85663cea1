import numpy as np
import pandas as pd
import pytest
from study_cases import long, modalities

import bayes_annot as ba

N = np.nan


def test_krippendorffs_example_with_gaps():
    """From his "Computing Krippendorff's Alpha-Reliability" (2011), part C onward."""
    observers = [
        [1, 2, 3, 3, 2, 1, 4, 1, 2, N, N, N],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, N, 3],
        [N, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, N],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, N],
    ]
    found = ba.inter_rater(np.transpose(observers))["estimate"].filter(like="alpha")
    assert found.tolist() == pytest.approx([0.743, 0.815, 0.849], abs=5e-4)


def test_shrout_and_fleisss_table_2():
    """The intervals are those of R's psych."""
    targets = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    found = ba.inter_rater(np.array(targets)).filter(like="ICC", axis=0).to_numpy()
    assert found == pytest.approx(np.array([[0.17, -0.133, 0.72], [0.29, 0.019, 0.76], [0.71, 0.342, 0.95]]), abs=5e-3)


def test_fleisss_kappa_of_counted_votes():
    """The usual worked example, of 14 raters and 10 subjects."""
    votes = [[0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]]
    votes += [[7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]]
    found = ba.inter_rater(pd.DataFrame(votes, columns=["cat", "dog", "cow", "hen", "pig"]), format="counts")
    assert found.loc["Fleiss's kappa", "estimate"] == pytest.approx(0.210, abs=5e-4)
    assert len(found) == 2


def test_intervals_hold_the_agreement_of_the_population():
    """Two annotators who are each right 85% of the time on even classes have a kappa of 0.7²."""
    held = []
    for rng in map(np.random.default_rng, range(100)):
        ratings = (rng.random((150, 1)) < 0.5) ^ (rng.random((150, 2)) < 0.15)
        _, low, high = ba.inter_rater(long(1 * ratings), 0.9).loc["Fleiss's kappa"]
        held.append(low < 0.49 < high)
    assert 0.8 <= np.mean(held) <= 0.98


def test_copies_of_items_in_clusters_double_the_width():
    table = modalities(0, 800, cluster_size=4)[0]
    plain, clustered = (ba.inter_rater(table, condition="scan", cluster=name) for name in (None, "patient"))
    assert set(plain.index.get_level_values("condition")) == {"old", "new"}
    ratio = (clustered["high"] - clustered["low"]) / (plain["high"] - plain["low"])
    assert ratio.between(1.6, 2.4).all()


def test_repeat_readings_are_no_second_opinion():
    alone = pd.DataFrame({"item": [1, 1, 2, 2], "annotator": "a", "rating": [0, 0, 1, 1]})
    with pytest.raises(ba.DataError, match="two annotators both rated"):
        ba.inter_rater(alone)
