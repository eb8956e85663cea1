"""Which column is what, in frames and arrays, and what happens to repeats."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

from bayes_annot.errors import AnnotationWarning, DataError
from bayes_annot.reading.describe import describe
from bayes_annot.reading.read import read

ROWS = [[0, 0, 1], [0, 1, 2], [1, 0, 3], [1, 1, 3], [1, 2, 1]]
LONG = pd.DataFrame(ROWS, columns=["item", "annotator", "rating"])
MATRIX = np.array([[1, 2, np.nan], [3, 3, 1]])


def rows(data):
    return sorted(data.to_frame().to_numpy().tolist())


def text(*lines):
    return io.StringIO("\n".join(lines))


SOURCES = {
    "crowd-kit": LONG.set_axis(["task", "worker", "label"], axis=1),
    "reader study": LONG.set_axis(["Case ID", "Reader No.", "SCORE"], axis=1),
    "shuffled": LONG.iloc[::-1, ::-1],
    "indexed": LONG.set_index(["item", "annotator"]),
    "series": LONG.set_index(["item", "annotator"])["rating"],
    "nullable": LONG.astype("Int64"),
    "categorical": LONG.astype("category"),
    "pivoted": LONG.pivot(index="item", columns="annotator", values="rating"),
    "bare frame": pd.DataFrame(MATRIX),
    "polars": pl.from_pandas(LONG),
    "lazy polars": pl.from_pandas(LONG).lazy(),
    "arrow": pa.Table.from_pandas(LONG),
    "records": LONG.to_dict("records"),
    "array": MATRIX,
    "lists": [[1, "2", None], [3, 3.0, 1]],
    "masked": np.ma.masked_equal([[1, 2, 9], [3, 3, 1]], 9),
    "DataArray": xr.DataArray(MATRIX),
    "turned DataArray": xr.DataArray(MATRIX.T, dims=["reader", "case"]),
    "Ratings": read(LONG),
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_kind_of_source_gives_the_same_ratings(name):
    data = read(SOURCES[name])
    assert rows(data) == ROWS
    assert [type(level) for level in data.levels] == [int] * 3
    assert (data.items.name, data.annotators.name) == ("item", "annotator")
    assert {codes.dtype for codes in (data.item_codes, data.annotator_codes, data.level_codes)} == {np.dtype("int32")}
    json.dumps(data.options)


def test_reading_leaves_the_frame_alone_and_does_not_follow_later_changes():
    frame = LONG.astype("int32")
    data = read(frame)
    frame.loc[0, :] = 1
    assert rows(data) == ROWS


def test_several_columns_join_into_one_id():
    data = read(LONG.assign(mode=["CT", "MR", "MR", "MR", "CT"]), annotator=["annotator", "mode"])
    assert data.to_frame()["annotator"].tolist() == ["0/CT", "1/MR", "0/MR", "1/MR", "2/CT"]


def test_different_ids_that_would_join_into_one_are_refused():
    with pytest.raises(DataError, match='"a/b/c"'):
        read(text("x,y,annotator,rating", "a/b,c,r,1", "a,b/c,r,2"), item=["x", "y"])


def test_one_and_the_text_one_are_merged_with_a_note():
    data = read(LONG.assign(item=pd.Series([0, "0", 1, "1", 1.0], dtype=object)))
    assert data.item_codes.tolist() == [0, 0, 1, 1, 1]
    assert "Merged 2 ids" in repr(data)


def test_names_that_differ_in_case_stay_apart_with_a_warning():
    with pytest.warns(AnnotationWarning, match='"Ann", "ann"') as caught:
        data = read(text("item,annotator,rating", "a,Ann,1", "b,ann,2"))
    assert (len(data.annotators), caught[0].filename) == (2, __file__)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["item,annotator,label,score", "a,x,1,2"], '"label", "score"'),
        (["item,reader,judge,rating", "a,x,u,1", "b,x,v,2"], '"reader", "judge"'),
        (["id,task,judge,score", "1,sum,x,1", "1,sum,y,2", "2,sum,x,3"], '"task", "id"'),
        (["item,rating,confidence", "a,1,5", "a,2,4"], "--annotator"),
        (["item,Judge,Smith", "a,1,2", "b,2,2"], "--format=wide"),
        (["item,q,v", "a,x,1", "a,y,2"], "second row"),
        (["p,q,v", *(f"{i},{j},{i}" for i in (1, 2, 3) for j in (1, 2, 3))], "two ways"),
        (["item,A,B,BMI", "a,1,2,24", "b,2,3,31"], '"BMI".*--rating=A,B'),
        (["item,A,B,GT", "a,1,2,1", "b,2,1,0"], '"GT"'),
        (["item,cat,dog", *(f"i{k},{k},{9 - k}" for k in range(9))], "votes for each class"),
        (["item,A,B,count", "a,1,2,3", "b,2,2,1"], "--count=count"),
        (["A,B,n", "1,2,many", "2,2,10"], "row 2.*whole number"),
        (["A,B,n", "1,2,", "2,2,10"], "row 2.*is empty"),
        (["A,B,n", "1,2,1000000000000", "2,2,10"], "limit"),
    ],
)
def test_a_table_with_two_readings_names_the_way_out(lines, message):
    with pytest.raises(DataError, match=message):
        read(text(*lines))


def test_a_wide_table_keeps_truth_summaries_and_remarks_out_of_the_ratings():
    data = read(text("id,text,A,N,mean,truth,notes", "a,Hi,1,2,1.5,0,", "b,Ho,2,2,2,1,hard"), gold="truth")
    assert rows(data) == [["a", "A", 1], ["a", "N", 2], ["b", "A", 2], ["b", "N", 2]]
    assert data.gold.binary.tolist() == [0, 1]
    assert '"text", "mean", "notes"' in repr(data)


def test_listed_columns_are_the_annotators():
    assert rows(read(text("item,A,B,age", "a,1,2,54"), rating=["A", "B"])) == [["a", "A", 1], ["a", "B", 2]]


def test_a_wide_table_may_have_a_row_for_each_annotator():
    assert rows(read(text("reader,a,b", "x,1,2", "y,3,"), format="wide")) == [
        ["a", "x", 1],
        ["a", "y", 3],
        ["b", "x", 2],
    ]


def test_an_annotator_who_disagrees_on_a_few_items_is_not_taken_for_their_ids():
    assert rows(read(pd.DataFrame({"A": [1], "B": [5], "C": [5]}))) == [[0, "A", 1], [0, "B", 5], [0, "C", 5]]


def test_counts_repeat_a_rating_in_a_long_table_and_an_item_in_a_wide_one():
    assert rows(read(text("item,rater,rating,k", "a,x,1,2", "b,x,2,0"), count="k")) == [["a", "x", 1]] * 2
    wide = read(text("item,A,B,k", "a,1,,2", "b,,2,1"), count="k")
    assert rows(wide) == [["a/1", "A", 1], ["a/2", "A", 1], ["b/1", "B", 2]]


@pytest.mark.parametrize(("policy", "kept"), [("keep", [1, 2, 3]), ("first", [1, 2]), ("last", [2, 3])])
def test_repeats_follow_the_policy_and_a_missing_rating_replaces_none(policy, kept):
    data = read(text("item,annotator,rating", "a,x,1", "b,x,2", "a,x,3", "a,x,"), duplicates=policy)
    assert data.to_frame()["rating"].tolist() == data.levels == kept
    assert "1 repeat rating" in repr(data)


def test_a_refused_repeat_gives_both_rows():
    with pytest.raises(DataError, match=r'row 4: .*"x" already rated the item "a" in row 2'):
        read(text("item,annotator,rating", "a,x,1", "b,x,2", "a,x,3"), duplicates="error")


def test_ids_with_no_rating_are_dropped_and_counted():
    data = read(text("item,annotator,rating", "a,x,1", "b,x,n/a", "a,y,", "b,y,-9"), missing="-9")
    assert rows(data) == [["a", "x", 1]]
    assert 'Dropped 3 missing ratings: "-9" (1), "n/a" (1), empty (1).' in data.notes
    assert {'Dropped 1 item with no rating: "b".', 'Dropped 1 annotator with no rating: "y".'} <= set(data.notes)


@pytest.mark.parametrize(
    "options",
    [
        {"item": "nope"},
        {"item": "rating", "rating": "rating"},
        {"duplicates": "mean"},
        {"format": "sav"},
        {"format": "mturk"},
        {"bins": 1},
        {"gold": "nope"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(DataError, match=str(next(iter(options.values())))):
        read(LONG, **options)


@pytest.mark.parametrize(
    "source", [None, 3, np.ones(3), np.ones((2, 2, 2)), np.empty((0, 3)), pd.DataFrame(), [[1], [1, 2]]]
)
def test_what_is_no_table_is_refused(source):
    with pytest.raises(DataError):
        read(source)


def test_describe_counts_the_overlap():
    report = describe(read(text("item,annotator,rating", "a,x,1", "a,y,2", "b,x,1", "b,y,1", "c,z,2")))
    assert "2 of 3 items have more than one annotator" in report
    assert "1 of 3 pairs of annotators share an item" in report
    assert '2 groups that share no item. Outside the largest: "z"' in report
    assert ["1", "3", "60.0%"] in [line.split() for line in report.splitlines()]


def test_markup_and_terminal_codes_in_the_data_are_shown_as_text():
    data = read(text("item,<script>,\x1b[2J", "=SUM(A1),<b>,<b>", "-12,<b>,x"))
    assert list(data.items) == ["-12", "=SUM(A1)"]
    assert "&lt;script&gt;" in data._repr_html_()
    assert "<b>" not in data._repr_html_()
    assert "\x1b" not in describe(data)


def test_reading_a_csv_imports_nothing_slow():
    code = (
        "import io, sys; from bayes_annot.reading.read import read; read(io.StringIO('item,rater,rating\\na,x,1'));"
        "print(*{'scipy.stats', 'python_calamine', 'charset_normalizer', 'narwhals', 'pymc'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
