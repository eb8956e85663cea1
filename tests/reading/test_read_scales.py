"""Levels, their order, bins, and new data on an old scale."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bayes_annot.errors import AnnotationWarning, DataError
from bayes_annot.reading import limits
from bayes_annot.reading.read import read, read_like


def rated(values):
    column = values if isinstance(values, pd.Categorical | np.ndarray) else pd.Series(values, dtype=object)
    return pd.DataFrame({"item": range(len(values)), "annotator": "x", "rating": column})


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        ([3, "3", " 3.0 ", "3,0", "+3", "03", "3e0", "３", "'3"], [3] * 9),
        (["10", "9", "−1,5", ".5"], [10, 9, -1.5, 0.5]),
        (["1,250", "0,5"], [1.25, 0.5]),
        (["1 250", "1,250.5", "1.250,5"], [1250, 1250.5, 1250.5]),
        (["50%", "75 %"], [50, 75]),
        ([0.1 + 0.2, 0.3], [0.3, 0.3]),
        (np.array([0.1, 0.7], dtype=np.float32), [0.1, 0.7]),
        ([1, "None", "N/A", "null", "-", 2], [1, 2]),
    ],
)
def test_numbers_are_read_however_they_are_written(values, numbers):
    data = read(rated(values))
    assert data.to_frame()["rating"].tolist() == numbers
    assert data.levels == sorted(set(numbers))


@pytest.mark.parametrize(
    "scale",
    [
        ["Strongly disagree", "somewhat_disagree", "Neither agree nor disagree", "AGREE", "Strongly-agree"],
        ["definitely normal", "probably normal", "possibly abnormal", "probably abnormal", "definitely abnormal"],
        ["None", "mild", "moderate", "severe"],
        ["never", "rarely", "sometimes", "often", "always"],
        ["poor", "fair", "good", "very good", "excellent"],
        ["negative", "neutral", "positive"],
        ["low", "medium", "high"],
        ["no", "maybe", "yes"],
        ["normal", "abnormal"],
        ["not spam", "spam"],
        [False, True],
        ["1 - Worst", "2 - Bad", "10 - Best"],
        ["1 (worst)", 2, 3, "4 (best)"],
        ["Worse (-1)", "Alike (0)", "Better (1)"],
        ["grade-1", "grade-2", "grade-10"],
        ["BI-RADS 3", "BI-RADS 4a", "BI-RADS 4b", "BI-RADS 5"],
        ["Grade I", "Grade IV", "Grade V", "Grade IX"],
        ["LABEL_0", "LABEL_1"],
        ["one", "two", "four"],
        ["[[2]]", "[[10]]"],
        ["Not toxic", "Slightly toxic", "Toxic", "Very toxic"],
        ["Definitely benign", "Likely benign", "Likely malignant"],
        ["<10", "10-20", ">20"],
        ["2/5", "1/2", "3/4"],
        ["★☆☆", "★★☆", "★★★"],
    ],
    ids=str,
)
def test_words_are_ordered_by_meaning_or_number(scale):
    data = read(rated(scale[::-1]))
    assert (data.levels, data.scale.ordered) == (scale, True)


@pytest.mark.parametrize("words", [["cat", "dog"], ["A", "B", "C"], ["4a", "4b", "5a"], ["ok", "fair"]])
def test_other_words_get_no_order(words):
    assert not read(rated(words)).scale.ordered


@pytest.mark.parametrize(
    "classes",
    [["k0", "k1", "k2"], ["class_1", "class_2", "class_10"], ["Topic (1)", "Topic (2)"], ["Type I", "Type II"]],
)
def test_a_number_that_only_names_a_class_gives_no_order(classes):
    data = read(rated(classes[::-1]))
    assert (data.levels, data.scale.ordered, data.warnings) == (classes, False, ())


@pytest.mark.parametrize("words", [["yes", "Y", "no"], ["1 - Bad", "1-Bad", "2 - Good"]])
def test_two_spellings_that_spoil_a_scale_are_refused(words):
    with pytest.raises(DataError, match="one step"):
        read(rated(words))


def test_true_and_false_beside_one_and_zero_are_those():
    assert read(rated(["TRUE", "0", "1", "false"])).to_frame()["rating"].tolist() == [1, 0, 1, 0]


def test_minus_one_beside_zero_and_one_is_refused_only_if_rare():
    with pytest.raises(DataError, match="--missing=-1"):
        read(rated([0, 1] * 10 + [-1]))
    assert not read(rated([-1, 0, 1] * 7)).warnings


def test_one_word_that_spoils_a_scale_is_pointed_out():
    with pytest.warns(AnnotationWarning, match="--missing=skipped"):
        assert not read(rated(["low", "high", "skipped"])).scale.ordered


def test_a_numbered_refusal_to_rate_is_refused():
    with pytest.raises(DataError, match=r"Don't know.*--missing"):
        read(rated(["1 - Bad", "2 - Good", "9 - Don't know"]))


def test_spellings_merge_into_the_commonest():
    assert read(rated(["YES", "Yes", "Yes ", "Yes", "no"])).levels == ["no", "Yes"]


@pytest.mark.parametrize("odd", ["error", "3?", "2-3", "4-Mar", "1,250", np.inf, pd.Timestamp("2024-01-02")], ids=str)
def test_an_odd_value_among_numbers_is_refused_with_its_row(odd):
    with pytest.raises(DataError, match="row 2: the rating"):
        read(rated([1, 5, odd]))


def test_an_ordered_categorical_gives_the_scale_with_its_unused_levels():
    order = ["z", "m", "a"]
    assert read(rated(pd.Categorical(["a", "z"], order, ordered=True))).levels == order
    assert (
        read(pl.DataFrame({"item": [1, 2], "rater": "x", "rating": pl.Series(["a", "z"], dtype=pl.Enum(order))})).levels
        == order
    )
    assert not read(rated(pd.Categorical(["a", "z"], order))).scale.ordered


def test_options_given_as_text_match_numbers():
    data = read(rated([1.0, 3.0, -1.0]), levels=["3", "2", "1"], missing=["-1"])
    assert (data.levels, data.level_codes.tolist(), data.scale.missing) == ([3, 2, 1], [2, 0], (-1,))
    assert read(rated([0, 1]), positive="0").levels == [1, 0]


def test_a_stated_level_is_no_missing_mark():
    assert read(rated(["-", "+", "?"]), levels=["-", "?", "+"]).level_codes.tolist() == [0, 2, 1]


def test_a_minus_beside_a_plus_is_a_rating():
    data = read(rated(["+", "-", "++"]))
    assert (data.levels, len(data)) == (["-", "+", "++"], 3)


@pytest.mark.parametrize(
    "options",
    [
        {"levels": [1, "1.0", 2]},
        {"levels": []},
        {"levels": {1, 2}},
        {"levels": [1, 2], "missing": 2},
        {"levels": [1, 2], "positive": 1},
        {"positive": 3},
    ],
)
def test_contradictory_options_are_refused(options):
    with pytest.raises(DataError, match="levels"):
        read(rated([1, 2]), **options)


@pytest.mark.parametrize(
    ("top", "code"), [(5, -1), (5, 9), (5, 99), (5, 999), (5, -99), (5, 55), (100, -1), (100, 999)]
)
def test_an_isolated_value_is_refused_unless_it_is_missing_or_on_the_stated_scale(top, code):
    values = [*range(1, top + 1), *[code] * (1 if top == 5 else 3)]
    with pytest.raises(DataError, match=f"--missing={code}"):
        read(rated(values))
    assert code not in read(rated(values), missing=code).levels
    assert code in read(rated(values), levels=sorted(set(values))).levels


@pytest.mark.parametrize("values", [range(-1, 2), range(-3, 4), range(1, 10), range(100), [0, 50, 100], [1, 2, 5]])
def test_ordinary_scales_raise_no_doubt(values):
    assert read(rated(list(values))).warnings == ()


def test_bins_are_quantiles_and_the_values_are_kept():
    values = np.random.default_rng(0).normal(size=1000).round(8)
    data = read(rated(values), bins=10)
    assert data.scale.responses(data).tolist() == pd.qcut(values, 10, labels=False).tolist()
    assert data.to_frame()["rating"].tolist() == values.tolist()
    assert "For ordinal models" in repr(data)


@pytest.mark.parametrize(("n", "bins", "n_bins"), [(12, "auto", 12), (13, "auto", 10), (50, None, 50), (6, 3, 3)])
def test_bins_apply_past_their_threshold(n, bins, n_bins):
    assert read(rated(np.arange(n)), bins=bins).scale.n_bins == n_bins


@pytest.mark.parametrize("heavy", [0, 45, 90])
def test_a_heavy_tie_takes_one_bin_and_leaves_nine(heavy):
    counts = np.where(np.arange(91) == heavy, 10_000, 1)
    scale = read(rated(np.arange(91).repeat(counts)), bins=10).scale
    sizes = np.sort(np.bincount(scale.bins, counts))
    assert (len(sizes), sizes[-2]) == (10, 10)
    assert sizes[-1] < 10_010


def test_too_many_levels_are_refused(monkeypatch):
    with pytest.raises(DataError, match="free text"):
        read(rated([f"w{n}x" for n in range(limits.MAX_WORDS + 1)]))
    monkeypatch.setattr(limits, "MAX_NUMBERS", 10)
    with pytest.raises(DataError, match="Round them"):
        read(rated(np.arange(11)))


def test_new_data_takes_the_old_scale_missing_codes_and_columns():
    old = read(
        rated([3, 2, 1, 9]).assign(mode="CT", other=0), levels=[3, 2, 1], missing=9, annotator=["annotator", "mode"]
    )
    new = read_like(rated(["1", 9]).assign(mode="MR"), old.scale, old.options)
    assert (new.scale, new.level_codes.tolist(), list(new.annotators)) == (old.scale, [2], ["x/MR"])
    for source in (rated([1]), read(rated([1])), np.array([[1]]), pd.DataFrame({"A": [1], "B": [None]})):
        assert read_like(source, old.scale, old.options).level_codes.tolist() == [2]
    with pytest.raises(DataError, match=r"2\.5 is not one of the levels"):
        read_like(rated([2.5]), old.scale, old.options)


def test_new_data_after_a_wide_table_may_be_wide_or_long():
    old = read(pd.DataFrame({"A": [1, 2], "B": [2, 2], "age": [50, 60]}), rating=["A", "B"])
    wide = read_like(pd.DataFrame({"B": [1], "age": [70]}), old.scale, old.options)
    assert wide.to_frame().to_numpy().tolist() == [[0, "B", 1]]
    assert read_like(rated([2]), old.scale, old.options).to_frame().to_numpy().tolist() == [[0, "x", 2]]


@pytest.mark.parametrize("step", [1, -1])
def test_a_new_value_between_the_ends_joins_a_bin_without_moving_any(step):
    levels = list(range(0, 200, 2))[::step]
    old = read(rated(levels), levels=levels)
    new = read_like(rated([levels[9] + step, levels[10] + step, *levels]), old.scale, old.options)
    assert new.scale.bins[new.level_codes].tolist() == [0, 1, *old.scale.bins]
    with pytest.raises(DataError, match="199"):
        read_like(rated([199]), old.scale, old.options)
