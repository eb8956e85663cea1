"""What more ratings would buy, and plans for a new batch."""

import numpy as np
import pandas as pd
import pytest
from operation_cases import quick, shift
from scipy.stats import binom

import bayes_annot as ba

N, ACCURACY = 3000, 0.75


@pytest.fixture(scope="module")
def pilot():
    truth = np.arange(N) % 2
    return quick(shift(truth, np.full((N, 12), ACCURACY)), "empirical_roc", gold=pd.Series(truth)[::7], time=False)


def test_equal_annotators_are_as_right_as_condorcets_jury(pilot):
    sizes = np.array([1, 3, 5, 9, 21])
    found = pilot.expected_accuracy(ratings_per_item=sizes.tolist())
    jury = binom.sf(sizes // 2, sizes, ACCURACY)
    assert ((found["low"] < jury) & (jury < found["high"])).all()
    np.testing.assert_allclose(found["estimate"], jury, atol=4 * np.sqrt(ACCURACY * (1 - ACCURACY) / N))


@pytest.mark.parametrize("sizes", [[0], [2.5], [], [10**6]])
def test_an_impossible_number_of_ratings_is_refused(pilot, sizes):
    with pytest.raises(ba.DataError, match="ratings_per_item"):
        pilot.expected_accuracy(ratings_per_item=sizes)


def test_a_plan_for_a_new_batch_settles_its_ties_first(pilot):
    batch = pd.DataFrame(
        {"item": np.repeat(list("abcdef"), 2), "annotator": ["w0", "w1"] * 6, "rating": [0, 1, 1, 1, 0, 0] * 2}
    )
    plan = pilot.next_ratings(2, new=batch, annotators=["w0", "w2"])
    assert sorted(plan[["item", "annotator"]].to_numpy().tolist()) == [["a", "w2"], ["d", "w2"]]


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_items_that_nobody_has_rated_come_first(pilot, layout):
    batch = pd.DataFrame({"item": ["a", "a", "b"], "annotator": ["w0", "w1", None], "rating": [1, 1, None]})
    if layout == "wide":
        batch = pd.DataFrame({"item": ["a", "b"], "w0": [1, None], "w1": [1, None]})
    assert pilot.next_ratings(1, new=batch)["item"].tolist() == ["b"]
    assert pilot.predict(batch).index.tolist() == ["a"]
