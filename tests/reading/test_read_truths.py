"""Grades and classes: their gold, votes counted by level, and a model's probabilities."""

import io

import numpy as np
import pandas as pd
import pytest

from bayes_annot.data.subsets import take_items
from bayes_annot.errors import AnnotationWarning, DataError
from bayes_annot.reading.gold import with_gold
from bayes_annot.reading.read import as_ratings, read, read_like

PETS = ["cat", "dog", "fox"]
CHANCES = pd.DataFrame([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.0, 0.2, 0.8]], columns=PETS)
VOTES = "item,cat,dog,fox\na,3,1,0\nb,0,2,0\nc,1,0,0\n"


def rated(values=range(5), **options):
    return read(pd.DataFrame({"item": range(len(values)), "annotator": "x", "rating": values}), **options)


def tally(data):
    return data.to_frame().groupby(["item", "rating"]).size().to_dict()


def test_a_mean_of_grades_keeps_its_place_between_the_levels():
    data = rated([0, 10, 20, 40], gold={0: 2.5, 1: 10, 3: 36})
    np.testing.assert_allclose(data.gold.grade, [0.25, 1, np.nan, 2.8])
    assert data.gold.level.tolist() == [0, 1, -1, 3]
    assert "2 lie between" in repr(data)
    np.testing.assert_allclose(read(data, levels=[40, 20, 10, 0]).gold.grade, [2.75, 2, np.nan, 0.2])
    np.testing.assert_allclose(with_gold(data, {2: 20}).gold.grade, [0.25, 1, 2, 2.8])
    np.testing.assert_allclose(take_items(data, np.array([3, 0])).gold.grade, [2.8, 0.25])
    with pytest.raises(DataError, match="conflicts"):
        with_gold(data, {0: 2})


@pytest.mark.parametrize("mean", [1.5, 2.5])
def test_halves_go_up_as_often_as_down_wherever_the_item_stands(mean):
    ratings, gold = np.arange(1000) % 5, pd.Series(mean, range(1000))
    level = rated(ratings, gold=gold).gold.level
    assert level.mean() == pytest.approx(mean, abs=4 * 0.5 / np.sqrt(1000))
    assert (rated(ratings, gold=gold[501:]).gold.level[501:] == level[501:]).all()


@pytest.mark.parametrize(
    ("levels", "gold", "cut"),
    [
        (range(5), [0, 2, 3, 4], {"deciding_level": 3}),
        (range(5), [0, 2.67, 3, 3.5], {"deciding_level": "3"}),
        (range(5), [0, 2.67, 3, 3.5], {"positive": [3, 4]}),
        (range(5), [0, 0, 1, 1], {"deciding_level": 3}),
        (range(5), [4, 0, 2, 2], {"positive": [2]}),
        (range(5), [4, 2, 1, 0], {"deciding_level": 1, "levels": [4, 3, 2, 1, 0]}),
        (range(5), ["cyst", "fat", "DCIS", "invasive"], {"positive": ["dcis", "invasive"]}),
        (range(5), ["no", "no", "yes,sure", "yes,sure"], {"positive": ["yes", "sure"]}),
        (["poor", "fair", "good", "excellent"], ["poor", "fair", "good", "excellent"], {"deciding_level": "Good"}),
    ],
)
def test_graded_gold_is_cut_where_the_user_says(levels, gold, cut):
    assert rated(levels, gold=dict(enumerate(gold)), **cut).gold.binary[:4].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("cut", [{"deciding_level": 3}, {"positive": [3, 4]}])
def test_after_graded_gold_a_batch_of_zeros_and_ones_is_graded_too(cut):
    data = with_gold(rated(gold={3: 2, 4: 4}, **cut), {0: 0, 1: 1})
    assert with_gold(data, {2: "yes"}).gold.binary.tolist() == [0, 0, 1, 0, 1]
    assert as_ratings(data, {"deciding_level": 1}).gold.binary.tolist() == [0, 1, -1, 1, 1]
    assert as_ratings(data, {"truth": "grade"}).gold.level.tolist() == [0, 1, -1, 2, 4]


@pytest.mark.parametrize("truth", ["grade", "class"])
def test_zeros_and_ones_are_levels_when_the_truth_is(truth):
    ratings, gold = [0, 1, 4, 4, 3, 4, 2], dict(enumerate([0, 1, 1, 1, 1, 1]))
    assert rated(ratings, gold=gold).gold.level is None
    at_once, later = rated(ratings, gold=gold, truth=truth), with_gold(rated(ratings, truth=truth), gold)
    for data in (at_once, later, as_ratings(rated(ratings, gold=gold), {"truth": truth})):
        assert (data.gold.binary, data.gold.level.tolist()) == (None, [0, 1, 1, 1, 1, 1, -1])


@pytest.mark.parametrize(
    ("ratings", "gold", "truth", "levels"),
    [
        ([1, 2, 4, 5], [1, 2, 3, 5], "grade", [1, 2, 3, 4, 5]),
        ([1, 2, 3, 3], [1, 2, 3, 4], "grade", [1, 2, 3, 4]),
        ([1, 3, 5, 5], [1, 2, 3, 5], "class", [1, 2, 3, 5]),
        (["cat", "dog", "dog", "cat"], ["cat", "dog", "fox", "cat"], "class", PETS),
    ],
)
def test_gold_may_have_a_level_that_nobody_gave(ratings, gold, truth, levels):
    with pytest.warns(AnnotationWarning, match="nobody gave"):
        data = rated(ratings, gold=gold, truth=truth)
    for same in (data, read(data)):
        assert same.levels == levels
        assert (same.to_frame()["rating"].tolist(), [levels[k] for k in same.gold.level]) == (ratings, gold)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": "ordinal"}, '"binary", "grade", "class"'),
        ({"truth": "grade", "deciding_level": 3}, "negative or positive"),
        ({"truth": "class", "bins": 3}, "--bins"),
        ({"truth": "grade", "bins": "own"}, "one scale"),
        ({"truth": "grade", "gold": {0: 0, 1: 1, 2: 1}}, "0 is not among the levels"),
        ({"truth": "grade", "gold": {0: 1, 1: 2, 2: 6}, "levels": [1, 2, 3, 4, 5]}, "6 is not among"),
        ({"truth": "class", "gold": {0: 1, 1: 2}, "positive": 2}, "none is positive"),
        ({"gold": {0: 1, 1: 2, 2: 6}}, "--levels"),
        ({"gold": {0: 1, 1: 2, 2: 5}, "positive": [4, 7]}, "lists 7"),
        ({"gold": {0: 1, 1: 2, 2: 5}, "positive": 5}, r"positive=\[5\]"),
        ({"positive": [2, 3]}, "top levels"),
        ({"positive": [4, 5], "deciding_level": 4}, "Give one"),
    ],
)
def test_options_that_contradict_the_truth_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        rated([1, 2, 3, 4, 5], **options)


def test_codes_of_classes_are_not_binned_or_doubted():
    codes = [*range(40), 99]
    data = rated(codes, truth="class")
    assert (data.scale.n_bins, data.scale.ordered, data.warnings) == (41, False, ())
    assert "bins" not in repr(data)
    assert as_ratings(rated(codes[:-1]), {"truth": "class"}).scale == rated(codes[:-1], truth="class").scale


@pytest.mark.parametrize(
    "text",
    [
        VOTES,
        "Votes so far\n\nImage ID;cat;dog;fox;Total;Majority\na;3;1;;4;cat\n\nb;;2;;2;dog\nc;1;;;1;cat\nSum;4;3;0;7;",
        "slug,fox,dog,cat,truth,notes\na,0,1,2,cat,\nb,0,2.0,0,dog,odd\nc,0,0,1,cat,\na,0,0,1,cat,\nd,0,0,0,,",
        '{"a": {"cat": 3, "dog": 1, "fox": 0}, "b": {"dog": 2}, "c": {"cat": 1}}',
    ],
)
def test_counted_votes_are_that_many_ratings(text):
    data = read(io.StringIO(text), format="counts")
    assert tally(data) == {("a", "cat"): 3, ("a", "dog"): 1, ("b", "dog"): 2, ("c", "cat"): 1}
    assert (data.levels, list(data.annotators), data.is_anonymous) == (PETS, ["votes"], True)
    assert "repeat" not in repr(read(data))


def test_counts_are_never_guessed_and_need_no_names():
    counts = np.array([[3, 1, 0], [0, 2, 1], [9, 0, 0]])
    assert not read(counts, levels=range(10)).is_anonymous
    assert not read(io.StringIO(VOTES)).is_anonymous
    data = read(counts, format="counts", levels=["low", "average", "video"])
    assert tally(data) == {(0, "low"): 3, (0, "average"): 1, (1, "average"): 2, (1, "video"): 1, (2, "low"): 9}
    assert tally(read_like(counts, data.scale, data.options)) == tally(data)
    assert read(pd.DataFrame(counts), format="counts").levels == [0, 1, 2]


def test_numbered_items_under_an_unknown_heading_are_not_taken_for_votes():
    table = pd.DataFrame({"foto": range(1, 9), "cat": 2, "dog": 1})
    with pytest.raises(DataError, match="--item=foto"):
        read(table, format="counts")
    assert read(table.set_axis(["foto", 0, 1], axis=1), format="counts").levels == [0, 1]


@pytest.mark.parametrize("cell", ["0.5", "-1", "many"])
def test_a_count_must_be_a_whole_number(cell):
    with pytest.raises(DataError, match=f"row 3: the count .*{cell}"):
        read(io.StringIO(VOTES.replace("b,0", f"b,{cell}")), format="counts")


@pytest.mark.parametrize(
    "source",
    [
        CHANCES,
        CHANCES.to_numpy(),
        CHANCES.iloc[::-1, ::-1].rename(index=str, columns=str.upper),
        CHANCES.add_prefix("prob_").assign(predicted=PETS, confidence=0.7),
        CHANCES.to_dict("index"),
        io.StringIO(CHANCES.rename(columns="P({})".format).rename_axis("id").to_csv(sep=";", decimal=",")),
    ],
)
def test_probabilities_are_matched_by_item_and_level(source):
    data = rated(["fox", "dog", "cat", "cat"], probabilities=source)
    for same in (data, read(data)):
        np.testing.assert_allclose(same.probabilities, [*CHANCES.to_numpy(), [np.nan] * 3])


@pytest.mark.parametrize(
    ("ratings", "source", "options"),
    [
        ([1, 3, 5], pd.Series([0.1, 0.5, 0.8]), {}),
        ([0, 1, 1], pd.DataFrame([0.1, 0.5, 0.8]), {}),
        ([1, 3, 5], [0.1, 0.5, 0.8], {}),
        ([1, 3, 5], np.array([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]), {}),
        ([1, 3, 5], pd.DataFrame({"yes": [0.1, 0.5, 0.8], "no": [0.9, 0.5, 0.2]}), {}),
        (["cat", "dog", "dog"], pd.DataFrame({"cat": [0.1, 0.5, 0.8], "dog": [0.9, 0.5, 0.2]}), {"positive": "cat"}),
        (["cat", "dog", "dog"], pd.DataFrame({"p_dog": [0.9, 0.5, 0.2]}), {"positive": "cat"}),
        (["cat", "dog", "dog"], {0: 0.1, 1: 0.5, 2: 0.8}, {"positive": "cat"}),
    ],
)
def test_a_binary_truth_takes_one_column_or_two(ratings, source, options):
    data = rated(ratings, probabilities=source, **options)
    np.testing.assert_allclose(data.probabilities, [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]])


def test_probabilities_add_unrated_items_and_classes_that_nobody_chose():
    data = rated(["fox", "cat"], probabilities=CHANCES, gold={2: "fox", 1: "cat"})
    assert (list(data.items), data.levels, data.gold.level.tolist()) == ([0, 1, 2], PETS, [-1, 0, 2])
    assert data.to_frame()["rating"].tolist() == ["fox", "cat"]
    np.testing.assert_allclose(take_items(data, np.array([2, 0])).probabilities, CHANCES.iloc[[2, 0]])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (CHANCES * 100, 'row 0: the probability "cat" of the item 0 is 70.*percentages'),
        (np.log(CHANCES + 0.01), "logits"),
        (CHANCES.replace(0.6, 0.4), "item 1 sum to 0.8"),
        (CHANCES.replace(0.6, np.nan), '"dog" of the item 1 is missing'),
        (CHANCES.drop(columns="dog"), 'level "dog"'),
        (CHANCES.set_axis(list("abc")), "none of the rated"),
        (CHANCES.set_axis([0, 1, 1]), "second row"),
    ],
)
def test_bad_probabilities_name_the_place_and_the_cause(source, message):
    with pytest.raises(DataError, match=message):
        rated(PETS, probabilities=source)
