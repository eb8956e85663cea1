"""Text files, workbooks, JSON, Parquet and archives."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from bayes_annot.errors import DataError
from bayes_annot.reading import limits
from bayes_annot.reading.formats import grid
from bayes_annot.reading.read import read

HEADER = ["item", "annotator", "rating"]
ROWS = [["007", "NA", 2], ["007", "Zoë", 1], ["7", "NA", 3], ["7", "Zoë", 3], ["a", "Zoë", 2]]
CSV = "".join(f"{item},{who},{value}\n" for item, who, value in [HEADER, *ROWS])
WIDE = "item,NA,Zoë\n007,2,1\n7,3,3\na,,2\n"
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
FRAME = pd.DataFrame(RECORDS)


def rows(data):
    return sorted(data.to_frame().to_numpy().tolist())


@pytest.fixture
def save(tmp_path):
    def saved(content, name="ratings.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return saved


@pytest.fixture(params=["at once", "in batches"])
def any_size(request, monkeypatch):
    if request.param == "in batches":
        monkeypatch.setattr(grid, "CELLS_AT_ONCE", 1)


def workbook(**sheets):
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(content)
    return content.getvalue()


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


DISGUISES = {
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "separate accent": lambda text: text.replace("ë", "e\u0308", 1),
    "titles": lambda text: "Study 12, wave 2, final\nExported by:,Jo,\n,,\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "margins": lambda text: "".join(f",{line},\n" for line in text.splitlines()),
    "all quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "header again": lambda text: text + text.partition("\n")[0],
    "total": lambda text: text + "Total,,11\n",
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
    "zip": lambda text: zipped(inner=text),
}


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("text", [CSV, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_ordinary_variants_read_as_the_clean_file(save, disguise, text):
    assert rows(read(save(DISGUISES[disguise](text)))) == ROWS


@pytest.mark.usefixtures("any_size")
def test_errors_give_the_row_that_a_spreadsheet_shows(save):
    with pytest.raises(DataError, match=r'ratings.csv, row 10: the rating "-1" .* 1, 2, 3 \(1 time\).*--missing=-1'):
        read(save("A title,,\n\n" + CSV + "\nb,NA,-1\n"), levels=[1, 2, 3])


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('item,annotator,rating,note\na,x,1,"oops\nb,x,2,\nc,x,3,\n', "row 2: a quotation mark"),
        ('item,annotator,rating,note\na,x,1,"oops\nb,x,2,\nc,x,3,"ok" then\n', "row 2: a quotation mark"),
        ("item,annotator,rating\na,x,1\nb,x,2,5\n", "row 3: there are 4 cells"),
        ("item,annotator,rating\na,x,1,5\nb,x,2,5\n", "row 2: there are 4 cells"),
        ("item,annotator,rating\na,x,1\nb,,2\n", "row 3: .* no annotator"),
        ("item,annotator,rating,rating\na,x,1,2\n", 'any of the columns "rating", "rating.1"'),
        ("item,A,A,B\na,1,2,3\n", 'more than one column is called "A"'),
        ("1,2,1\n2,2,1\n1,1,2\n", "--header=False"),
        ("1,2,3\n2,2,1\n1,1,3\n", "looks like data"),
        ("<html><table>", "web page"),
        ("", "empty"),
    ],
)
def test_text_that_would_lose_a_rating_is_refused(save, text, message):
    with pytest.raises(DataError, match=message):
        read(save(text))


def test_a_tsv_that_never_quotes_keeps_every_row(save):
    data = read(save('item\tworker\tlabel\ttext\na\tx\t1\t"Hello\nb\tx\t2\t5" disk "ok\n'))
    assert rows(data) == [["a", "x", 1], ["b", "x", 2]]


def test_r_row_names_have_no_heading(save):
    assert rows(read(save('"A" "B"\n"x" 1 2\n"y" 2 NA\n'))) == [["x", "A", 1], ["x", "B", 2], ["y", "A", 2]]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Małgorzata", "Łukasz"]),
        ("mac_roman", ["José", "Zoë"]),
        ("cp1251", ["Александр", "Екатерина"]),
        ("shift_jis", ["さとう たろう", "すずき はなこ"]),
    ],
)
def test_another_encoding_is_named_in_a_warning_and_can_be_stated(save, encoding, names):
    lines = [f"{item},{name},1" for item in range(20) for name in names]
    path = save("\n".join(["item,annotator,rating", *lines]).encode(encoding))
    assert re.search(r"was read as \w+.*encoding=", read(path).warnings[0])
    stated = read(path, encoding=encoding)
    assert (list(stated.annotators), stated.warnings) == (names, ())
    assert encoding in repr(stated) or encoding in " ".join(stated.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_is_decoded(save, encoding):
    text = "item,annotator,rating\n" + "".join(f"{item},Ann,1\n" for item in range(30_000)) + "1,José,2\n"
    data = read(save(text.encode(encoding)))
    assert (list(data.annotators), bool(data.warnings)) == (["Ann", "José"], encoding != "utf-8")


@pytest.mark.parametrize("encoding", ["nonsense", "base64", 5, "ascii"])
def test_an_encoding_that_cannot_be_right_is_refused(save, encoding):
    with pytest.raises(DataError, match="encoding="):
        read(save("item,annotator,rating\n1,Zoë,2\n"), encoding=encoding)


def test_an_open_file_is_read():
    assert rows(read(io.StringIO(CSV))) == ROWS


def test_a_file_that_is_not_there_is_named(tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv: cannot open"):
        read(tmp_path / "absent.csv")


def test_a_workbook_gives_its_one_sheet_of_ratings_and_any_other_by_name(save):
    content = workbook(About=[["Our study"]], Data=[["Title"], [], HEADER, *ROWS], Key=[["item", "truth"], [7, 1]])
    path = save(content, "book.xlsx")
    data = read(path, gold=f"{path}#Key")
    assert rows(data) == ROWS
    assert dict(zip(data.items, data.gold.binary, strict=True)) == {"7": 1, "007": -1, "a": -1}


@pytest.mark.parametrize(
    "content", [workbook(a=[HEADER, *ROWS], b=[HEADER, ROWS[0]]), zipped(a=CSV, b=WIDE)], ids=["book", "zip"]
)
def test_two_tables_in_one_file_need_a_choice(save, content):
    path = save(content, "both")
    with pytest.raises(DataError, match="both#"):
        read(path)
    assert rows(read(f"{path}#a")) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"version": 2, "results": RECORDS}),
        json.dumps([HEADER, *ROWS]),
        json.dumps(FRAME.to_dict("list")),
        *(FRAME.to_json(orient=orient) for orient in ["records", "columns", "index", "split", "table"]),
        "```json\n" + FRAME.to_json(orient="records", lines=True) + "```",
        json.dumps([{"id": item, "meta": {"judge": who}, "score": [value]} for item, who, value in ROWS]),
        json.dumps([{"id": item, "votes": [{"id": 1, "worker": who, "label": value}]} for item, who, value in ROWS]),
        json.dumps(
            [
                {"id": "007", "scores": {"NA": 2, "Zoë": 1}},
                {"id": 7, "scores": {"NA": 3, "Zoë": 3}},
                {"id": "a", "scores": {"Zoë": 2}},
            ]
        ),
    ],
    ids=range(12),
)
def test_the_usual_shapes_of_json_agree(save, text):
    assert [[item, who.removeprefix("scores."), value] for item, who, value in rows(read(save(text)))] == ROWS


def test_half_an_emoji_stays_an_escape(save):
    names = ["\ud83d", "😀", "\\ud83e"]
    data = read(save(json.dumps([{"item": 1} | dict.fromkeys(names, 1)])))
    assert set(data.annotators) == {"\\ud83d", "😀", "\\ud83e"}


def test_a_mapping_of_mappings_must_be_said_to_go_by_item(save):
    path = save(json.dumps({"007": {"NA": 2, "Zoë": 1}, "7": {"NA": 3, "Zoë": 3}, "a": {"Zoë": 2}}))
    with pytest.raises(DataError, match="items or annotators"):
        read(path)
    assert rows(read(path, format="wide")) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"item": 1, "judge": "a", "score": 1}\n{"item": 2, "ju', "line 2.*cut short"),
        ('[{"item": 1, "judge": "a", "score": 1, "score": 2}]', '"score" twice'),
        ('[{"item": 1, "judge": "a", "score": [1, 2]}]', "record 1.*not one"),
        ("[" * 100_000, "nested"),
        ('[{"a":' + '{"a":' * 60 + "1" + "}" * 61 + "]", "nested"),
    ],
    ids=range(5),
)
def test_bad_json_names_its_fault(save, text, message):
    with pytest.raises(DataError, match=message):
        read(save(text))


def test_long_ids_in_parquet_are_not_rounded_by_a_gap(tmp_path):
    frame = pd.DataFrame({"item": [2**60, 2**60 + 1, None], "annotator": "x", "rating": [1, 2, None]}, dtype=object)
    frame.to_parquet(tmp_path / "r.parquet")
    assert list(read(tmp_path / "r.parquet").items) == [str(2**60), str(2**60 + 1)]


@pytest.mark.parametrize("pack", [gzip.compress, lambda raw: zipped(inner=raw)], ids=["gzip", "zip"])
def test_a_file_that_unpacks_past_the_limit_is_refused(save, monkeypatch, pack):
    monkeypatch.setattr(limits, "RATIO_FROM", 2**20)
    with pytest.raises(DataError, match="unpacks to more than"):
        read(save(pack(b"0" * 2**23)))


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(DataError, match="1,048,576 rows by 16,384 columns"):
        read(tmp_path / "far.xlsx")


@pytest.mark.parametrize("kind", ["xls", "xlsb", "ods"])
def test_other_kinds_of_workbook_read_the_same(save, kind):
    path = Path(__file__).parent / "workbooks" / f"ratings.{kind}"
    assert rows(read(path)) == ROWS
    with pytest.raises(DataError):
        read(save(path.read_bytes()[:1000]))


def edited(content, edit):
    book, saved = openpyxl.load_workbook(io.BytesIO(content)), io.BytesIO()
    edit(book)
    book.save(saved)
    return saved.getvalue()


def test_a_cell_merged_down_a_column_fills_its_rows(save):
    content = edited(workbook(one=[HEADER, *ROWS]), lambda book: book["one"].merge_cells("A2:A3"))
    assert rows(read(save(content))) == ROWS


def test_a_hidden_sheet_is_read_only_by_name(save):
    content = workbook(new=[HEADER, *ROWS], old=[HEADER, ROWS[0]])
    path = save(edited(content, lambda book: setattr(book["old"], "sheet_state", "hidden")))
    assert (rows(read(path)), rows(read(f"{path}#old"))) == (ROWS, ROWS[:1])


def test_formulas_that_were_never_calculated_are_counted(save):
    assert "1 formula had no stored result" in repr(read(save(workbook(one=[HEADER, *ROWS, ["b", "NA", "=1+1"]]))))


def test_a_workbook_may_have_a_sheet_for_each_annotator(save):
    sheets = {who: [["case", "score"], *([i, y] for i, j, y in ROWS if j == who)] for who in ("NA", "Zoë")}
    path = save(workbook(**sheets, Truth=[["case", "score"], ["a", 1]]))
    assert rows(read(path)) == ROWS
    with pytest.raises(DataError, match='row 2 of the sheet "Zoë"'):
        read(path, levels=[2, 3])


BY_ITEM = {"007": {"NA": 2, "Zoë": 1}, "7": {"NA": 3, "Zoë": 3}, "a": {"Zoë": 2}}


def listing(given):
    return [{"rater": who, "label": value} for who, value in given.items()]


@pytest.mark.parametrize(
    "document",
    [
        [{"id": item, "scores": given} for item, given in BY_ITEM.items()],
        [{"id": item, "judges": {j: {"score": y} for j, y in given.items()}} for item, given in BY_ITEM.items()],
        [{"id": item, "raters": list(given), "labels": list(given.values())} for item, given in BY_ITEM.items()],
        [{"id": item, "label": 9, "votes": listing(given)} for item, given in BY_ITEM.items()],
        {item: listing(given) for item, given in BY_ITEM.items()},
        {"items": [{"id": item} for item in BY_ITEM], "ratings": RECORDS},
    ],
)
def test_ratings_nested_in_their_items_are_read(save, document):
    assert rows(read(save(json.dumps(document)))) == ROWS


def test_lists_side_by_side_must_be_equally_long(tmp_path):
    frame = pd.DataFrame({"id": ["a", "b"], "raters": [["x", "y"], ["x"]], "labels": [[1, 2], [3]]})
    frame.to_parquet(tmp_path / "lists")
    assert rows(read(tmp_path / "lists")) == [["a", "x", 1], ["a", "y", 2], ["b", "x", 3]]
    with pytest.raises(DataError, match=r"row 1.*differ in length"):
        read(frame.assign(labels=[[1, 2], [3, 4]]))


def test_a_cell_may_hold_a_whole_document_and_the_csv_module_keeps_its_limit(save):
    limit = csv.field_size_limit()
    document = "x" * (limit + 1)
    assert document in read(save(CSV.replace("a,Zoë", f"{document},Zoë"))).items
    assert csv.field_size_limit() == limit
