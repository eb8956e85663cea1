"""A wrong guess stops the read, and the advice that comes with a refusal works."""

import ast
import gzip
import io
import json
import re
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayes_annot.errors import DataError
from bayes_annot.reading.read import read

RNG = np.random.default_rng(0)
LONG = pd.DataFrame({"post": np.repeat([f"p{k}" for k in range(60)], 3), "rater": ["ann", "bob", "cem"] * 60})
LONG["score"] = RNG.integers(1, 6, len(LONG))
WIDE = LONG.pivot(index="post", columns="rater", values="score")


def rows(data):
    return sorted(data.to_frame().astype(str).to_numpy().tolist())


def advised(source, **options):
    """The options in the first sentence of advice."""
    with pytest.raises(DataError) as refusal:
        read(source, **options)
    sentence = next((one for one in re.split(r"(?<=\))\. ", str(refusal.value)) if re.search(r"\w=[^ ]", one)), "")
    return {name: ast.literal_eval(value) for name, value in re.findall(r"(?<![-\w])(\w+)=(\S.*?) \(--", sentence)}


@pytest.mark.parametrize(
    "table",
    [
        LONG.assign(sample_no=range(180)),
        LONG.assign(task=np.repeat(["tone", "spam"], 90)),
        LONG.rename(columns={"score": "q1"})
        .rename(columns={"post": "item"})
        .assign(_id=range(180), trust=[0.9, 0.8, 0.7] * 60)
        .iloc[:, [3, 4, 0, 1, 2]],
        LONG.set_axis(["x", "y", "z"], axis=1),
        WIDE.reset_index(names="roi_id").assign(slide_kind=["a", "b"] * 30).iloc[:, [4, 0, 1, 2, 3]],
    ],
    ids=["row numbers", "a kind of work", "ids and facts", "odd names", "a fact in a wide table"],
)
def test_the_advice_leads_to_the_right_rows(table):
    assert rows(read(table, **advised(table))) == rows(read(LONG, item="post"))


def test_a_named_item_may_have_one_rating_and_stated_levels_may_hold_commas():
    assert len(read(LONG.assign(sample_no=range(180)), item="sample_no").items) == 180
    assert len(read(LONG.assign(score=["a,b", "a", "b"] * 60), item="post", levels=["a", "a,b", "b"]).levels) == 3


@pytest.mark.parametrize(
    ("answers", "advice"),
    [
        (['{"a": 1}', '{"a": 2}', "[]"], {}),
        (["1;2", "2;1", "2;2"], {"ticks": ";"}),
        (["x|y", "x", "y"], {"ticks": "|"}),
    ],
)
def test_json_or_lists_as_levels_stop_the_read_and_lists_may_be_ticks(answers, advice):
    assert advised(LONG.assign(score=answers * 60), item="post") == advice


@pytest.mark.parametrize("answers", [["Yes, fully", "Yes, partly", "No"], ["1,5", "5,1", "2"], ["[blank]", "a", "b"]])
def test_commas_and_brackets_in_plain_answers_do_not(answers):
    assert len(read(LONG.assign(score=answers * 60), item="post").levels) == 3


def test_void_work_stops_the_read_and_a_status_of_the_item_does_not():
    assert advised(LONG.assign(status=["submitted", "submitted", "discarded"] * 60), item="post") == {}
    assert len(read(LONG.assign(status=np.repeat(["accepted", "rejected"], 90)), item="post")) == 180


def test_advice_on_odd_values_covers_them_all():
    table = LONG.astype(str).rename(columns={"post": "item"})
    table.loc[[3, 9], "score"] = ["skip", "broken"]
    assert len(read(table, **advised(table))) == 178
    table.loc[10:15, "score"] = list("uvwxyz")
    assert advised(table) == {}


def test_rows_named_like_annotators_under_columns_named_like_items_are_read_so():
    turned = pd.DataFrame(WIDE.to_numpy().T, ["coder1", "coder2", "coder3"], [f"unit{k}" for k in range(60)])
    assert list(read(io.StringIO(turned.to_csv())).annotators) == list(turned.index)
    assert list(read(io.StringIO(json.dumps(turned.T.to_dict()))).annotators) == list(turned.index)


def stray_cell(place):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [list(LONG), *LONG.to_numpy().tolist()]:
        book.active.append(row)
    book.active[place] = "x"
    book.save(content)
    return content.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory in Linux's units")
@pytest.mark.slow
def test_small_files_that_would_fill_the_memory_are_refused_in_little_of_it(tmp_path):
    files = {"far.xlsx": stray_cell("Z1048576"), "farther.xlsx": stray_cell("GA1048576")}
    for name, content in (files | {"bomb.gz": gzip.compress(b"1,2,3\n" * 2**22) * 20}).items():
        (tmp_path / name).write_bytes(content)
    script = """
import pathlib, re, pytest, bayes_annot as ba
for path in pathlib.Path().iterdir():
    pytest.raises(ba.DataError, ba.read, path).match("limit")
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert int(done.stdout) < 400_000
