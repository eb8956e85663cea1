"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from bayes_annot.data.column import objects
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.errors import DataError
from bayes_annot.reading import limits, roles
from bayes_annot.reading.formats.grid import grid_table, headless_table
from bayes_annot.reading.table import Table

type Record = dict[str, Any]

# Between documents there may be a comment, or the fence of a block copied from a chat.
_GAP = re.compile(r"(?:[\s\x1e\ufeff]+|(?:```|//)[^\r\n]*)*")
_SURROGATES = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w))")
_TOO_DEEP = f"the JSON is nested more than {limits.MAX_NESTING} deep. Export one flat record for each rating."


def is_json(text: bytes) -> bool:
    """A title such as "[Draft]" does not make a file JSON."""
    return bool(re.match(rb'\s*(?:(?:```|//).*\s+){0,9}(\{\s*["}\']|\[\s*[\[\]{"])', text[: 2**16]))


def parse(text: bytes, source: str) -> Any:
    """The one document in the text, or a list of them if it has several, as JSON Lines does."""
    # Half of an emoji, as cutting a text leaves, is no character that could be stored or printed. It stays an escape.
    content = _SURROGATES.sub(lambda found: "\\" * bool(found[1]) + found[0], text.decode())
    decoder, documents = json.JSONDecoder(object_pairs_hook=_object), []
    place = _skip(content, 0)
    try:
        while place < len(content):
            document, place = decoder.raw_decode(content, place)
            documents.append(document)
            place = _skip(content, place)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{source}, line {error.lineno}, column {error.colno}: the JSON is broken or cut short ({error.msg}). "
            "Mend that line, or export it again."
        ) from None
    except RecursionError:
        raise DataError(f"{source}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise DataError(f"{source}, from line {content.count('\n', 0, place) + 1}: {error}") from None
    return documents[0] if len(documents) == 1 else documents


def _skip(content: str, place: int) -> int:
    gap = _GAP.match(content, place)
    return gap.end() if gap else place


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        twice = next(name for name, value in pairs if record.pop(name, ...) is ...)
        raise DataError(f"an object has the key {shown(twice)} twice, so one value would be lost. Keep one.")
    return record


def document_table(document: Any, source: str, wide: bool, header: bool = True) -> Table:
    if isinstance(document, dict):
        return _object_table(document, source, wide)
    if isinstance(document, list) and document and all(isinstance(row, list) for row in document):
        grid = [objects(row) for row in document]
        return grid_table(grid, source, header=0) if header else headless_table(grid, source)
    if not isinstance(document, list):
        raise DataError(f"{source}: the JSON must be a list of objects, one for each rating or item.")
    if odd := [number for number, record in enumerate(document, 1) if not isinstance(record, dict)]:
        raise DataError(f"{source}, record {odd[0]}: {shown(document[odd[0] - 1])} is not an object. Remove it.")
    rows = [(number, row) for number, record in enumerate(document, 1) for row in _rows(record)]
    return records_table([row for _, row in rows], [number for number, _ in rows], source)


def records_table(records: Sequence[Record], numbers: Sequence[int], source: str, row_word: str = "record") -> Table:
    """Nested objects become columns with dotted names."""
    flat = [flattened(record, source) for record in records]
    names = list(dict.fromkeys(name for record in flat for name in record))
    limits.check_cells(len(flat), len(names), source)
    columns = {place: objects(record.get(name) for record in flat) for place, name in enumerate(names)}
    cells = pd.DataFrame(columns, index=list(numbers), dtype=object).set_axis(objects(names), axis=1)
    return Table(source, cells, row_word=row_word)


def flattened(record: Record, source: str, depth: int = 1) -> Record:
    if depth > limits.MAX_NESTING:
        raise DataError(f"{source}: {_TOO_DEEP}")
    flat: Record = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": cell for inner, cell in flattened(value, source, depth + 1).items()}
        else:
            flat[name] = value
    return flat


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(entry, dict) for entry in value)


def _rows(record: Record) -> Iterator[Record]:
    """An item that lists its ratings, or an annotator who lists theirs, makes a row for each."""
    lists = [name for name, value in record.items() if _is_records(value) and _lists_ratings(record, name)]
    if len(lists) != 1:
        yield record
        return
    # Where a key is on both levels, the outer "id" is the item's, but the outer "label" is nobody's rating.
    theirs = {name for inner in record[lists[0]] for name in inner if roles.has_role(name, "rating", "annotator")}
    outer = {f"{name} (outer)" if name in theirs else name: value for name, value in record.items() if name != lists[0]}
    for inner in record[lists[0]]:
        yield outer | {f"{lists[0]} ({name})" if name in outer else name: value for name, value in inner.items()}


def _lists_ratings(record: Record, name: str) -> bool:
    inner, outer = record[name][0], [other for other in record if other != name]
    if roles.best(inner, "annotator"):
        return roles.n_roles(outer) < 3
    return bool(roles.best(outer, "annotator") and roles.best(inner, "rating") and not roles.best(outer, "rating"))


def _object_table(document: Record, source: str, wide: bool) -> Table:
    """A list under one key, what pandas writes, a mapping by item, or a single record."""
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _split_table(document, source)
    lists = [name for name, value in document.items() if _is_records(value)]
    if len(lists) == 1 and "schema" in document:
        return document_table(document[lists[0]], source, wide)
    if len(lists) > 1 and len(whole := [name for name in lists if roles.n_roles(document[name][0]) >= 3]) == 1:
        others = [name for name in lists if name not in whole]
        table = document_table(document[whole[0]], source, wide)
        return table.noting(f"Read the list {shown(whole[0])}, and not {listed(others)}.")
    if len(lists) > 1 and (role := _role_of_keys(document)):
        return document_table([{role: name} | row for name, rows in document.items() for row in rows], source, wide)
    if len(lists) > 1:
        raise DataError(f"{source}: the ratings could be in any of the lists {listed(lists)}. Keep one in the file.")
    if lists and not roles.n_roles(name for name in document if name != lists[0]):
        return document_table(document[lists[0]], source, wide)
    if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return document_table(
            [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)], source, wide
        )
    if values and all(isinstance(value, dict) for value in values):
        return _nested_table(document, source, wide)
    if lists or roles.n_roles(document) or not values:
        return document_table([document], source, wide)
    return document_table([{"item": item, "truth": value} for item, value in document.items()], source, wide)


def _role_of_keys(document: Record) -> str | None:
    """In a mapping to lists of ratings, the keys are the items or the annotators, whichever the lists do not name."""
    if not all(value == [] or _is_records(value) for value in document.values()):
        return None
    names = {name for rows in document.values() for row in rows for name in row}
    lacking = [role for role in ("item", "annotator", "rating") if not roles.best(names, role)]
    return lacking[0] if lacking in (["item"], ["annotator"]) else None


def _split_table(document: Record, source: str) -> Table:
    rows, index = [document["columns"], *document["data"]], document.get("index")
    if not all(isinstance(row, list) for row in rows):
        raise DataError(f'{source}: beside "columns", "data" must be a list of rows.')
    if isinstance(index, list) and len(index) == len(rows) - 1:
        rows = [[name, *row] for name, row in zip(["", *index], rows, strict=True)]
    return grid_table([objects(row) for row in rows], source, header=0)


def _nested_table(document: dict[str, Record], source: str, wide: bool) -> Table:
    inner = list(dict.fromkeys(name for record in document.values() for name in record))
    limits.check_cells(len(document), len(inner), source)
    if roles.n_roles(document) >= 2 or any(roles.rank(name, "item") == 0 for name in document):
        records = [{name: column.get(row) for name, column in document.items()} for row in inner]
    elif not wide and all(roles.hints(name, "annotator") for name in document) and not roles.n_roles(inner):
        pairs = ((name, *pair) for name, record in document.items() for pair in record.items())
        records = [dict(zip(("annotator", "item", "rating"), one, strict=True)) for one in pairs]
    elif wide or roles.n_roles(inner):
        # The keys of records that list ratings are their items, unless they have an id of their own.
        is_keyed = any(len(list(_rows(record))) > 1 for record in document.values()) and not roles.best(
            inner, "annotator"
        )
        key = "item" if is_keyed and not any(roles.rank(name, "item") in (0, 1, 3) for name in inner) else ""
        records = [{key: name} | record for name, record in document.items()]
    else:
        raise DataError(
            f"{source}: the outer keys ({listed(document, 3)}) may be items or annotators. If they are items, pass "
            f"{option('format', 'wide')}. Otherwise write a list of objects with item, annotator and rating."
        )
    return document_table(records, source, wide)
