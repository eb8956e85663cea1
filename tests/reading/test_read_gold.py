"""Gold, features, and the matching of their ids."""

import io

import numpy as np
import pandas as pd
import pytest

from bayes_annot.data.ids import match_ids
from bayes_annot.errors import AnnotationWarning, DataError
from bayes_annot.reading.features import read_features
from bayes_annot.reading.gold import with_gold
from bayes_annot.reading.read import read

FEATURES = pd.DataFrame({"x": [30.0, 10, 20, 0, 40], "text": [3, 1, 2, 0, 4]}, index=[10, 1, 2, 0, 4])


def rated(values=(1, 3, 5), **options):
    return read(pd.DataFrame({"item": range(len(values)), "annotator": "x", "rating": values}), **options)


def codes(data):
    return tuple(None if coding is None else coding.tolist() for coding in (data.gold.binary, data.gold.level))


@pytest.mark.parametrize(
    ("known", "wanted", "found"),
    [
        (["007", "7", "a"], [7, 7.0, "007", "07", np.int8(7)], [1, 1, 0, -1, 1]),
        ([5, 7], ["7", "007", 7.0, 7.5], [1, -1, 1, -1]),
        ([7, "7"], ["7", 7], [1, 0]),
        ([7.0, 7.5], pd.Index(["7.5", "7"]), [1, 0]),
        (["a/1"], [("a", 1)], [0]),
        ([], [1], [-1]),
        ([1], [], []),
    ],
)
def test_ids_match_across_types_but_not_across_spellings(known, wanted, found):
    assert match_ids(pd.Index(known), wanted).tolist() == found


@pytest.mark.parametrize(
    "gold",
    [
        {0: 0, 2: 1},
        {"2": True, "0": False, "1": None},
        {0: -1, 2: "+1"},
        {0: "-", 2: "+"},
        {0: "Benign", 2: "MALIGNANT", 1: "n/a"},
        {0: "no cancer", 2: "cancer"},
        pd.Series([1.0, np.nan, 0.0], index=[2.0, 1.0, 0.0]),
        pd.DataFrame({"case": [2, 0], "biopsy": ["yes", "no"], "notes": ""}),
        pd.DataFrame({"truth": [1, 0]}, index=[2, 0]),
        np.array([0, np.nan, 1]),
        io.BytesIO("Résumé;\n\nCase ID;Truth\n2;1,0\n0;0,0\n".encode("cp1252")),
        io.StringIO('{"0": 0, "2": 1}'),
    ],
)
def test_gold_comes_in_many_forms(gold):
    assert rated([2, 3, 5], gold=gold).gold.binary.tolist() == [0, -1, 1]


@pytest.mark.parametrize(
    ("ratings", "gold", "positive", "levels", "expected"),
    [
        ([1, 2], [0, 1], None, [1, 2], ([0, 1], [0, 1])),
        ([1, 2], [1, 2], None, [1, 2], ([0, 1], [0, 1])),
        ([1, 2], [0, 1], 1, [1, 2], ([0, 1], [0, 1])),
        ([1, 2], [1, 2], "1", [2, 1], ([1, 0], [1, 0])),
        ([1, 2], [1, None], 2, [1, 2], ([0, -1], [0, -1])),
        ([1, 2], [True, None], None, [1, 2], ([1, -1], [1, -1])),
        ([1, 2, 3], [0, 1, 1], None, [1, 2, 3], ([0, 1, 1], None)),
        ([0, 1, 2], [0, 1, 1], None, [0, 1, 2], ([0, 1, 1], [0, 1, 1])),
        ([0, 1, 2], [0, 1, 2], None, [0, 1, 2], (None, [0, 1, 2])),
        ([0, 1, 4, 4, 3, 4], [0, 1, 1, 1, 1, 1], None, [0, 1, 3, 4], ([0, 1, 1, 1, 1, 1], None)),
        (["cat", "dog"], ["Dog", "cat"], None, ["cat", "dog"], (None, [1, 0])),
        (["cat", "dog"], ["Dog", "cat"], "cat", ["dog", "cat"], ([0, 1], [0, 1])),
        (["cat", "dog"], [1, 0], "cat", ["dog", "cat"], ([1, 0], [1, 0])),
        ([1, 3, 5], ["cyst", "tumour", "cyst"], "Tumour", [1, 3, 5], ([0, 1, 0], None)),
    ],
)
def test_gold_is_coded_in_each_way_that_its_values_allow(ratings, gold, positive, levels, expected):
    data = rated(ratings, gold=dict(enumerate(gold)), positive=positive)
    assert (data.levels, codes(data)) == (levels, expected)
    assert data.to_frame()["rating"].tolist() == ratings


@pytest.mark.parametrize(
    ("ratings", "options", "message"),
    [
        ([1, 3, 5], {"gold": {0: "cyst", 1: "tumour"}}, '"cyst", "tumour".*--positive'),
        ([1, 3, 5], {"gold": {0: "cyst", 1: "tumour"}, "positive": "tumor"}, '"cyst", "tumour"'),
        ([1, 3, 5], {"gold": {0: 1, "0": 0}}, "item 0 has conflicting gold"),
        ([1, 2], {"gold": {0: 1}}, "could mean positive"),
        ([1, 2], {"gold": [1]}, "no ids"),
        ([1, 3, 5], {"gold": io.StringIO("0,1\n1,0\n2,1")}, "looks like data"),
    ],
)
def test_unclear_gold_is_refused(ratings, options, message):
    with pytest.raises(DataError, match=message):
        rated(ratings, **options)


def test_gold_for_unknown_items_is_counted_in_a_warning():
    with pytest.warns(AnnotationWarning, match="2 items"):
        data = rated(gold={0: 0, "00": 1, 9: 1})
    assert data.gold.binary.tolist() == [0, -1, -1]
    assert len(data.warnings) == 1


def test_a_gold_column_may_be_filled_once_but_must_agree():
    frame = pd.DataFrame({"item": list("aabb"), "rater": list("xyxy"), "score": [2, 3, 4, 5], "dx": [0, None, 1, 1]})
    assert read(frame, gold="dx").gold.binary.tolist() == [0, 1]
    with pytest.raises(DataError, match='"b" has conflicting'):
        read(frame.assign(dx=[0, 0, 0, 1]), gold="dx")


def test_more_gold_adds_to_the_gold_so_far_under_its_classes():
    data = rated(gold={0: "cyst", 1: "tumour"}, positive="tumour")
    more = with_gold(data, {1: "tumour", 2: "cyst"})
    assert (codes(more), more.gold.classes) == (([0, 1, 0], None), ("cyst", "tumour"))
    assert codes(data) == ([0, 1, -1], None)
    with pytest.raises(DataError, match="conflicts"):
        with_gold(data, {0: "tumour"})
    with pytest.raises(DataError, match="negative class"):
        with_gold(data, {2: "cyst"}, positive="cyst")


def test_a_lone_class_does_not_bar_the_other_later():
    data = rated(gold={1: "tumour"}, positive="tumour")
    more = with_gold(data, {0: "cyst"}, positive="tumour")
    assert (codes(more), more.gold.classes) == (([0, 1, -1], None), ("cyst", "tumour"))


def test_ratings_read_again_keep_their_gold_and_features():
    data = read(rated(gold={0: 5, 10: 1, 1: 3}, features=FEATURES), levels=[5, 3, 1])
    assert codes(data) == (None, [0, 1, -1, -1, 2])
    assert data.features.values[:, 0].tolist() == [0, 10, 20, 40, 30]


@pytest.mark.parametrize(
    "features",
    [
        FEATURES,
        FEATURES.rename(index=str),
        FEATURES.rename_axis("item").reset_index(),
        io.StringIO(FEATURES.rename_axis("id").to_csv(sep=";", decimal=",")),
        io.StringIO(FEATURES.to_csv()),
    ],
)
def test_features_align_by_item_and_add_the_unrated(features):
    data = rated(features=features)
    assert list(data.items) == [0, 1, 2, 4, 10]
    assert data.features.values.tolist() == [[0, 0], [10, 1], [20, 2], [40, 4], [30, 3]]
    assert data.features.names == ("x", "text")


def test_the_rows_of_arrays_go_together_even_when_one_has_no_rating():
    data = read(np.array([[1.0], [np.nan], [2.0]]), features=np.array([[10], [11], [12]]), gold=[0, 1, 0])
    assert (list(data.items), data.features.values[:, 0].tolist()) == ([0, 2, 1], [10, 12, 11])
    assert data.gold.binary.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (FEATURES.replace({"x": {20.0: np.nan}}), '"x" is missing for the item 2'),
        (FEATURES.assign(site=["1", "2", "north", "4", "5"]), '"site" is "north".*item 2'),
        (FEATURES.assign(day=pd.Timestamp("2024-01-01")), '"day"'),
        (FEATURES.drop(index=1), "no features for 1 rated item: 1"),
        (FEATURES.rename(index={4: 1}), "item 1 has a second row"),
        (np.ones(3), "items by features"),
    ],
)
def test_bad_features_name_the_column_and_item(features, message):
    with pytest.raises(DataError, match=message):
        rated(features=features)


def test_new_features_are_matched_to_the_old_names():
    items, features = read_features(FEATURES, names=("text", "x"))
    assert (items[0], features.values[0].tolist()) == (10, [3, 30])
    assert read_features(np.ones((1, 2)), names=("id", "x"))[1].names == ("id", "x")
    for names, culprit in [(("x",), "text"), (("x", "text", "z"), "z")]:
        with pytest.raises(DataError, match=f'feature "{culprit}"'):
            read_features(FEATURES, names)


@pytest.mark.parametrize("header", ["outcome,site,slug", "gold_score,checked_by,slug"])
def test_the_item_of_a_gold_file_is_the_column_that_holds_the_rated_ids(header):
    gold = io.StringIO(f"{header}\nyes,A,b\nno,A,a\nunknown,B,c")
    data = read(io.StringIO("item,x,y\na,1,2\nb,4,5\nc,3,3"), gold=gold)
    assert data.gold.binary.tolist() == [0, 1, -1]


def test_a_column_of_embeddings_is_one_feature_for_each_entry():
    ratings = pd.DataFrame({"item": ["a", "b"], "rater": "x", "rating": [1, 2]})
    features = pd.DataFrame({"slug": ["b", "a"], "vector": [[3.0, 4.0], [1.0, 2.0]]})
    assert read(ratings, features=features).features.values.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(DataError, match=r"row 1.*not a list of 2"):
        read(ratings, features=features.assign(vector=[[3.0, 4.0], [1.0]]))
    with pytest.raises(DataError, match='"truth", which seems to be the truth'):
        read(ratings, features=features.assign(truth=[0, 1]))


def test_a_total_below_gold_or_features_is_no_item():
    gold, features = (io.StringIO(f"item,{name}\na,1\nb,1\nc,0\nTotal,2") for name in ("truth", "size"))
    data = read(io.StringIO("item,x,y\na,1,2\nb,4,5\nc,3,3"), gold=gold, features=features)
    assert (list(data.items), data.gold.binary.tolist()) == (["a", "b", "c"], [1, 1, 0])


def test_a_point_beside_decimal_commas_may_mark_thousands():
    with pytest.raises(DataError, match=r'"1\.200" in the column "depth"'):
        read_features(io.StringIO("item;size;depth\na;1,5;1.200\nb;2,5;900"))
