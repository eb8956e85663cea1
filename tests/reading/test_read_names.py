"""Columns under the names that people give them, and columns that are nobody's ratings."""

import io

import numpy as np
import pytest

from bayes_annot.errors import DataError
from bayes_annot.reading.read import read

SCORES = np.random.default_rng(0).integers(1, 6, size=(12, 3)).tolist()
ROWS = sorted([f"c{i}", who, y] for i, ys in enumerate(SCORES) for who, y in zip(["Ann", "Bob", "Cy"], ys, strict=True))


def rows(data):
    return sorted(data.to_frame().to_numpy().tolist())


def long(header, line="{0},{1},{2}"):
    return io.StringIO("\n".join([header, *(line.format(*row, n=n) for n, row in enumerate(ROWS))]))


def wide(header, line="c{n},{0},{1},{2}", foot=()):
    return io.StringIO("\n".join([header, *(line.format(*y, n=n, flag=n % 2) for n, y in enumerate(SCORES)), *foot]))


@pytest.mark.parametrize(
    "header",
    [
        "image_path,labeler_email,label",
        "Study ID,Radiologist,BI-RADS",
        "sample_id,judge_model,judge_score",
        "Patient ID,Reader Initials,Confidence (1-5)",
        "comment_id,worker_id,toxicity",
        "biopsy_id,pathologist,outcome",
        "paper,reviewer,recommendation",
    ],
)
def test_usual_headers_need_no_options(header):
    assert rows(read(long(header))) == ROWS


@pytest.mark.parametrize("header", ["id,post_id,rater,label", "No,Scan,Reader,Score"])
def test_a_column_that_numbers_the_rows_is_not_the_item(header):
    assert rows(read(long(header, "{n},{0},{1},{2}"))) == ROWS


def test_a_time_does_not_rival_the_score():
    assert rows(read(long("case,reader,overall_score,Reading time (s)", "{0},{1},{2},{n}"))) == ROWS


@pytest.mark.parametrize(
    ("header", "line", "message"),
    [
        ("id,thing,rater,label", "{n},{0},{1},{2}", '"thing", "id"'),
        ("prompt,answer_id,judge,score", "same,{0},{1},{2}", '"prompt", "answer_id"'),
        ("item,judge,rating,score", "{0},{1},,{2}", '"rating", "score"'),
        ("item,judge,confidence,tone", "{0},{1},{2},{2}", '"confidence", "tone"'),
    ],
)
def test_a_name_does_not_outweigh_what_the_columns_hold(header, line, message):
    with pytest.raises(DataError, match=message):
        read(long(header, line))


@pytest.mark.parametrize(
    "name",
    ["Mean score", "true_score", "final_label", "Truth (biopsy)", "pathology", "site", "n_ratings", "Cy confidence"],
)
def test_a_column_that_is_no_annotator_is_left_out_and_named(name):
    data = read(wide(f"case,Ann,Bob,Cy,{name}", "c{n},{0},{1},{2},{0}"))
    assert rows(data) == ROWS
    assert f'not used: "{name}"' in repr(data)


def test_annotators_may_have_names_that_resemble_roles():
    names = ["Dr Gold", "final2", "r1_confidence"]
    assert list(read(wide(",".join(["case", *names]))).annotators) == names


def test_a_flag_beside_a_longer_scale_is_no_annotator():
    with pytest.raises(DataError, match=r'"cancer".*--rating=Ann,Bob,Cy'):
        read(wide("case,Ann,Bob,Cy,cancer", "c{n},{0},{1},{2},{flag}"))


@pytest.mark.parametrize(
    "foot",
    [["Grand Total,30,31,32"], ["Mean score,3,3,3", "Std. dev.,1,1,1"], ["Mean,3,3,3", "Min,1,1,1", "Max,5,5,5"]],
)
def test_summaries_at_the_foot_are_no_items(foot):
    assert rows(read(wide("case,Ann,Bob,Cy", foot=foot))) == ROWS


def test_a_last_item_may_be_called_max():
    assert "Max" in read(wide("case,Ann,Bob,Cy", foot=["Max,1,2,3"])).items


@pytest.mark.parametrize("name", ["cases", "total"])
def test_a_last_column_that_may_count_patterns_is_not_dropped(name):
    text = f"A,B,{name}\n0,0,12\n0,1,3\n1,1,5"
    with pytest.raises(DataError, match=f"--count={name}"):
        read(io.StringIO(text))
    assert len(read(io.StringIO(text), count=name).items) == 20


def test_rows_that_may_be_annotators_stop_the_read():
    text = "Name,case 1,case 2,case 3\nAnn,1,2,3\nBob,2,2,3"
    with pytest.raises(DataError, match="--annotator=Name"):
        read(io.StringIO(text))
    assert list(read(io.StringIO(text), format="wide", annotator="Name").annotators) == ["Ann", "Bob"]
    with pytest.raises(DataError, match="each other column is an item"):
        read(io.StringIO("rater,p,q,r\nAnn,1,2,3\nBob,2,2,3"))


@pytest.mark.parametrize(
    "lines",
    [["P,Q", "yes,yes", "no,yes", "no,no", "yes,no"], ["P,Q", "no,no", "yes,yes"], ["P,Q", "no,true", "no,false"]],
)
def test_a_rating_of_no_does_not_make_its_row_the_header(lines):
    data = read(io.StringIO("\n".join(lines)), format="wide")
    assert (list(data.annotators), len(data.items)) == (["P", "Q"], len(lines) - 1)


def test_a_column_of_verdicts_is_not_taken_for_the_names_of_judges():
    text = "id,judge,label\na,pass,pass\nb,fail,pass\nc,fail,fail"
    with pytest.raises(DataError, match=r"same values.*--format=wide"):
        read(io.StringIO(text))
    assert list(read(io.StringIO(text), format="wide").annotators) == ["judge", "label"]
    assert list(read(wide("case,expert,bot_score", "c{n},{0},{1}")).annotators) == ["bot_score", "expert"]


def test_a_table_with_a_row_for_each_annotator_names_the_columns_that_it_leaves_out():
    assert 'not used: "age"' in repr(read(io.StringIO("rater,age,p,q\nAnn,30,2,3\nBob,40,2,3"), format="wide"))


@pytest.mark.parametrize("pair", ["annotator_{0},label_{0}", "Rater {0} ID,Rater {0} score"])
def test_numbered_pairs_of_columns_say_who_gave_each_rating(pair):
    header = ",".join(["case", *map(pair.format, (1, 2, 3, 4))])
    assert rows(read(wide(header, "c{n},Cy,{2},Ann,{0},Bob,{1},,"))) == ROWS


def test_row_numbers_beside_the_ids_are_no_annotator():
    assert rows(read(wide("#,case,Ann,Bob,Cy", "{n},c{n},{0},{1},{2}"))) == ROWS
    with pytest.raises(DataError, match='"seq"'):
        read(wide("seq,case,Ann,Bob,Cy", "{n},c{n},{0},{1},{2}"))


def test_a_second_header_in_another_order_is_refused():
    with pytest.raises(DataError, match=r"row 14.*another order"):
        read(wide("case,Ann,Bob,Cy", foot=["case,Cy,Bob,Ann", "d,1,2,3"]))


def test_two_columns_for_the_item_may_be_joined():
    with pytest.raises(DataError, match="--item=doc_id,query_id"):
        read(long("query_id,doc_id,assessor,relevance", "{0},d,{1},{2}"))
