"""The number that a level counts as, in means and in agreement statistics."""

import numpy as np
import pandas as pd
import pytest
from study_cases import long

import bayes_annot as ba
from bayes_annot.data.scale import Scale
from bayes_annot.results.grades import level_numbers


@pytest.mark.parametrize(
    ("levels", "numbers"),
    [
        (["Grade 1", "Grade 2", "Grade 5"], [1, 2, 5]),
        (["grade-1", "grade-2", "grade-5"], [1, 2, 5]),
        (["1 - awful", "4 - good", "5 - great"], [1, 4, 5]),
        (["-2 (bad)", "0 (neither)", "1 (good)"], [-2, 0, 1]),
        (["Awful (1)", "Good (4)", "Great (5)"], [1, 4, 5]),
        (["1 - awful", 2, "5 - great"], [1, 2, 5]),
        (["1 - 0-25%", "2 - 26-50%", "4 - 76-100%"], [1, 2, 4]),
        (["1 star", "2 stars", "4.5 stars"], [1, 2, 4.5]),
        (["1 day", "2 days", "7 days"], [1, 2, 7]),
        (["Stage I", "Stage II", "Stage IV"], [1, 2, 4]),
        (["I", "III", "IV"], [1, 3, 4]),
        (["Grade 1 - mild", "Grade 2 (moderate)", "Grade 5: fatal"], [1, 2, 5]),
        (["BI-RADS 2", "BI-RADS 4a", "BI-RADS 4c", "BI-RADS 5"], [2, 4.2, 4.6, 5]),
        ([3, 4, "4a", "4B", 5], [3, 4, 4.2, 4.4, 5]),
        (["Stage I", "Stage IIA", "Stage IIB", "Stage IV"], [1, 2.2, 2.4, 4]),
        (["Grade 5", "Grade 2", "Grade 1"], [5, 2, 1]),
        ([5, 2, 1], [5, 2, 1]),
    ],
)
def test_numbered_levels_count_as_their_numbers(levels, numbers):
    assert level_numbers(Scale(tuple(levels))).tolist() == pytest.approx(numbers)


@pytest.mark.parametrize(
    "levels",
    [
        ["low", "medium", "high"],
        ["none", "Grade 1", "Grade 4"],
        ["class_1", "class_2", "class_7"],
        ["0-10", "11-50", "51-100"],
        [1, 2, ">2"],
        ["30 minutes", "1 hour", "2 hours"],
        ["Grade 2", "Grade 1", "Grade 5"],
        [2, 1, 5],
    ],
)
def test_levels_without_ordered_numbers_count_as_their_positions(levels):
    assert level_numbers(Scale(tuple(levels))).tolist() == [0, 1, 2]


@pytest.mark.parametrize("steps", [[1, 2, 5], [5, 4, 1]])
@pytest.mark.slow
def test_numbered_words_give_the_results_of_plain_numbers(steps):
    rng = np.random.default_rng(0)
    seen = rng.integers(3, size=(60, 1)) + rng.normal(0, 0.4, (60, 3))
    table = long(np.array(steps)[np.digitize(seen, [0.5, 1.5])])
    results = []
    for name in (int, "Grade {}".format):
        gold = pd.Series(map(name, steps))
        data = ba.read(table.assign(rating=table["rating"].map(name)), levels=list(gold), truth="grade", gold=gold)
        fit = ba.fit(data, "latent_grade", method="map", seed=0)
        results.append([ba.inter_rater(data), fit.consensus()[["expected"]], fit.mean_by(lambda item: item % 2)])
    for of_numbers, of_words in zip(*results, strict=True):
        pd.testing.assert_frame_equal(of_words, of_numbers)
