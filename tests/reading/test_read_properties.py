"""Any table reads back the same in every form, and any bytes give ratings or a DataError."""

import contextlib
import gzip
import io
import json
import re
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_annot.errors import DataError
from bayes_annot.reading.describe import describe
from bayes_annot.reading.formats import grid
from bayes_annot.reading.read import read

pytestmark = pytest.mark.filterwarnings("ignore::bayes_annot.errors.AnnotationWarning")
quick = settings(derandomize=True, deadline=None, database=None, max_examples=15)
many = settings(quick, max_examples=100)

ids = st.text("07aZë名 ,;|\"'-/", min_size=1, max_size=5).filter(lambda text: text == " ".join(text.split()))
scales = st.sampled_from([[0, 1], [1, 2, 3, 4, 5], [-1.5, 0.25, 80], ["low", "medium", "high"], ["cat", "dog"]])
tables = scales.flatmap(
    lambda scale: st.dictionaries(st.tuples(ids, ids), st.sampled_from(scale), min_size=1, max_size=12)
)


def rows(data):
    return sorted(data.to_frame().to_numpy().tolist())


def as_excel(frame):
    content = io.BytesIO()
    frame.to_excel(content, index=False)
    return content.getvalue()


WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "european": lambda frame: frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode(
        "utf-8-sig"
    ),
    "utf-16 tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode("utf-16"),
    "gzip": lambda frame: gzip.compress(frame.to_csv().encode(), mtime=0),
    "json": lambda frame: frame.to_json(orient="records").encode(),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True, force_ascii=False).encode(),
    "parquet": lambda frame: frame.to_parquet(),
    "excel": as_excel,
}


@pytest.mark.parametrize("form", WRITERS)
@quick
@given(table=tables, large=st.booleans())
@pytest.mark.slow
def test_any_table_reads_back_the_same(form, table, large):
    expected = sorted([item, who, value] for (item, who), value in table.items())
    long = pd.DataFrame(expected, columns=["item", "annotator", "rating"])
    wide = long.pivot(index="item", columns="annotator", values="rating").reset_index()
    with patch.object(grid, "CELLS_AT_ONCE", 1 if large else grid.CELLS_AT_ONCE):
        assert rows(read(io.BytesIO(WRITERS[form](long)))) == expected
        assert rows(read(io.BytesIO(WRITERS[form](wide)), format="wide")) == expected
        with contextlib.suppress(DataError):
            assert rows(read(io.BytesIO(WRITERS[form](wide)))) == expected


@quick
@given(table=tables, data=st.data())
def test_ids_and_scale_do_not_depend_on_the_order_of_rows(table, data):
    records = [{"item": item, "annotator": who, "rating": value} for (item, who), value in table.items()]
    one, other = read(records), read(data.draw(st.permutations(records)))
    assert (list(one.items), list(one.annotators), one.scale) == (
        list(other.items),
        list(other.annotators),
        other.scale,
    )


@quick
@given(st.sets(st.text("ab129", min_size=1, max_size=6), min_size=1))
def test_ids_come_in_natural_order(names):
    def natural(name):
        return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]

    assert list(read(pd.DataFrame({"item": list(names), "rater": "x", "rating": 1})).items) == sorted(
        names, key=natural
    )


def reads_or_refuses(content):
    with contextlib.suppress(DataError):
        assert describe(read(io.BytesIO(content)))
    with contextlib.suppress(DataError):
        read([[0], [1]], gold=io.BytesIO(content))
    with contextlib.suppress(DataError):
        read([[0], [1]], features=io.BytesIO(content))


NAMES = [
    "item",
    "annotator",
    "rating",
    "id",
    "n",
    "truth",
    "A",
    "B",
    "answer",
    "accept",
    "data",
    "columns",
    "annotations",
    "result",
    "value",
    "completed_by",
    "from_name",
]
HEADERS = [
    "item,annotator,rating",
    "item,A,B",
    "A,B,n",
    "item,truth",
    "HITId,WorkerId,Answer.taskAnswers",
    "INPUT:a,OUTPUT:b,ASSIGNMENT:worker_id",
    "id,annotator,annotation_id,A",
    "_input_hash,_session_id,answer",
    "readerID,caseID,modalityID,score",
    "BEGIN DATA:",
]
cells = st.sampled_from([*NAMES[:6], "", "0", "1", "2", "-1", "1e999", "NA", "Total", '"', "[{}]", "accept", "é", " "])
lines = st.lists(cells, max_size=4).map(",".join)
texts = st.tuples(st.sampled_from(HEADERS) | lines, st.lists(lines, max_size=5).map("\n".join)).map("\n".join)
documents = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.floats() | cells | st.just("\ud800") | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=4),
    max_leaves=8,
)
records = st.sampled_from(HEADERS).flatmap(
    lambda header: st.lists(st.fixed_dictionaries(dict.fromkeys(header.split(","), documents)), max_size=3)
)


@many
@given(st.binary(max_size=80) | texts.map(str.encode), st.booleans())
@pytest.mark.slow
def test_any_bytes_give_ratings_or_a_data_error(content, large):
    with patch.object(grid, "CELLS_AT_ONCE", 1 if large else grid.CELLS_AT_ONCE):
        reads_or_refuses(content)


@many
@given(documents | records)
@pytest.mark.slow
def test_any_json_gives_ratings_or_a_data_error(document):
    reads_or_refuses(json.dumps(document).encode())


@pytest.mark.parametrize("form", ["gzip", "parquet", "excel", "utf-16 tsv"])
def test_a_damaged_file_gives_ratings_or_a_data_error(form):
    content = WRITERS[form](pd.DataFrame({"item": [0, 1], "annotator": "x", "rating": [1, 2]}))

    @quick
    @given(st.integers(0, len(content) - 1), st.binary(min_size=1, max_size=3), st.booleans())
    def damage(place, noise, cut):
        reads_or_refuses(content[:place] + (b"" if cut else noise + content[place + len(noise) :]))

    damage()
