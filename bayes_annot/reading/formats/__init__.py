"""One module for each kind of source, and the choice among them. Content decides, never the file's extension."""

import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.errors import DataError
from bayes_annot.reading.formats import excel, foreign, imrmc, label_studio, mturk, parquet, prodigy, records, toloka
from bayes_annot.reading.formats.compression import unpacked
from bayes_annot.reading.formats.delimited import delimited_table
from bayes_annot.reading.formats.encoding import as_utf8
from bayes_annot.reading.formats.frames import frame_table
from bayes_annot.reading.formats.lists import unlisted
from bayes_annot.reading.table import Table

LAYOUTS = ("long", "wide", "grouped", "counts")
_SEPARATORS = {"csv": ",", "tsv": "\t"}
_EXPORTS = {"label_studio": label_studio, "mturk": mturk, "toloka": toloka, "prodigy": prodigy, "imrmc": imrmc}
FORMATS = (*LAYOUTS, *_SEPARATORS, "excel", "parquet", "json", "jsonl", *_EXPORTS)
_MARKUP = re.compile(rb"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)


def format_name(format: Any) -> str | None:
    """The name in `FORMATS` that the user means."""
    if format is None:
        return None
    name = re.sub(r"[ -]", "_", str(format).lower())
    name = {"xlsx": "excel", "labelstudio": "label_studio", "ndjson": "jsonl"}.get(name, name)
    if name not in FORMATS:
        raise DataError(f"format must be one of {listed(FORMATS, len(FORMATS))}, not {shown(format)}.")
    return name


def reopenable(source: Any) -> Callable[[], Any]:
    """What gives the source as often as it is asked for, though an open file can be read only once."""
    if not hasattr(type(source), "read"):
        return lambda: source
    content = source.read()

    def copy() -> Any:
        stream: Any = io.StringIO(content, newline="") if isinstance(content, str) else io.BytesIO(content)
        stream.name = getattr(source, "name", "the ratings")
        return stream

    return copy


def open_ratings(source: Any, format: str | None, header: bool = True) -> Table:
    """The table in a source. If it is a platform's export, unfinished work is left out and the roles are known."""
    table = open_table(source, "the ratings", format, header)
    if format == "counts":
        return table
    for name, export in _EXPORTS.items():
        if (format == name or format not in _EXPORTS) and export.recognises(table):
            return export.prepared(table)
    if format in _EXPORTS:
        raise table.error(
            f"its columns ({listed(table.names)}) are not those of {format}. Leave out {option('format')}."
        )
    return unlisted(table.with_distinct_names())


def open_table(source: Any, what: str, format: str | None = None, header: bool = True) -> Table:
    """The table in a frame, a path or an open file. "book.xlsx#Name" picks a sheet, or a member of a zip archive."""
    if not isinstance(source, str | os.PathLike) and not hasattr(type(source), "read"):
        return frame_table(source, what)
    raw, name, part = _content(source, what)
    try:
        return _file_table(raw, name, part, format, header, is_decoded=isinstance(source, io.TextIOBase))
    except MemoryError:
        raise DataError(f"{name}: it is too large for the memory. Save it as a folder of Parquet files.") from None


def _file_table(raw: bytes, name: str, part: str | None, format: str | None, header: bool, is_decoded: bool) -> Table:
    raw, part = unpacked(raw, name, part)
    foreign.refuse_if_known(raw, name)
    if excel.is_workbook(raw):
        return excel.sheet_table(raw, name, part, header)
    if part is not None:
        raise DataError(f"{name}: it has no sheets or members for {shown('#' + part)} to choose among.")
    if parquet.is_parquet(raw):
        return parquet.parquet_table(raw, name)
    if format in ("excel", "parquet"):
        raise DataError(
            f"{name}: this is not a whole {format} file. If it is of another kind, drop {option('format')}."
        )
    text, notes = (raw.removeprefix("\ufeff".encode()), []) if is_decoded else as_utf8(raw, name)
    return _text_table(text, name, format, header).noting(*notes)


def _text_table(text: bytes, name: str, format: str | None, header: bool) -> Table:
    if format in ("json", "jsonl") or (format not in _SEPARATORS and records.is_json(text)):
        document = records.parse(text, name)
        if tasks := label_studio.tasks_in(document):
            return label_studio.tasks_table(tasks, name)
        return records.document_table(document, name, wide=format in ("wide", "counts"), header=header)
    if _MARKUP.match(text):
        raise DataError(f"{name}: this is a web page or XML. Save the table as CSV or as an Excel workbook.")
    if imrmc.is_study(text):
        return imrmc.study_table(text, name)
    return delimited_table(text, name, _SEPARATORS.get(format or ""), header)


def _content(source: Any, what: str) -> tuple[bytes, str, str | None]:
    """The bytes, the name that messages use, and the part after any "#"."""
    if not isinstance(source, str | os.PathLike):
        content = source.read()
        name = Path(str(getattr(source, "name", what))).name
        return (content.encode(errors="backslashreplace") if isinstance(content, str) else content), name, None
    location, part = os.path.expanduser(os.fsdecode(source)), None  # noqa: PTH111 (Path's raises on an unknown user)
    if "://" in location:
        raise DataError(f"{shown(location)} is a web address. Download the file, and pass its path.")
    if not os.path.lexists(location) and os.path.lexists(location.rpartition("#")[0]):
        location, _, part = location.rpartition("#")
    try:
        return Path(location).read_bytes(), Path(location).name, part
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{location}: cannot open the file for {what} ({reason}). Check the path.") from None
