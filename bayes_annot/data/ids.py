"""Ids of items and annotators: their text, their order, and matching them across types."""

import datetime
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, encode, is_text, objects, recode
from bayes_annot.data.scale import Label

SPACES = " \t\r\n\v\f\xa0\u2007\u2009\u202f\u3000\u200b\ufeff"
ITEM_AND_QUESTION = ("item", "question")
HASH_LENGTH = 8
"""From this length, ids that are all equally long are ordered by their letters, with no regard to numbers."""


def match_ids(known: pd.Index, wanted: Iterable[Label]) -> IntArray:
    """The position in `known` of each wanted id, or -1.

    An exact match comes first. Failing that, 7, 7.0 and "7" are one id, but "007" is another.
    """
    if isinstance(wanted, pd.MultiIndex):
        return np.arange(len(known), dtype=np.int32) if wanted.equals(known) else match_ids(known, objects(wanted))
    known = known.to_flat_index()
    typed = isinstance(wanted, pd.Index) or (isinstance(wanted, pd.Series | np.ndarray) and wanted.dtype != object)
    ids = pd.Index(wanted, dtype=wanted.dtype if isinstance(wanted, pd.Index) else None) if typed else objects(wanted)
    found = known.get_indexer(ids).astype(np.int32)
    absent = np.flatnonzero(found < 0)
    if len(absent) and len(known):
        texts = _trimmed(as_text(known))
        first = np.flatnonzero(~texts.duplicated())
        found[absent] = recode(texts[first].get_indexer(_trimmed(as_text(ids[absent]))), first)
    return found


def id_text(value: Label) -> str:
    """An id as a file would spell it. Spreadsheets and frames with gaps turn 7 into 7.0, and a day into a time."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "/".join(map(id_text, value)) if isinstance(value, tuple) else str(value)


def as_text(ids: pd.Index) -> pd.Index:
    if isinstance(ids, pd.MultiIndex):
        item, question = (as_text(level)[codes] for level, codes in zip(ids.levels, ids.codes, strict=True))
        return item + "/" + question
    if is_text(ids):
        return ids.astype("str")
    if ids.dtype.kind in "iu":
        return pd.Index(pa.array(ids).cast(pa.large_string()), dtype="str")
    return pd.Index([id_text(value).encode(errors="backslashreplace").decode() for value in ids], dtype="str")


def id_hashes(ids: pd.Index) -> np.ndarray:
    """A 64-bit number for each id, which its type does not change."""
    return pd.util.hash_array(as_text(ids).to_numpy(object), categorize=False)


def encode_ids(cells: pd.Series | pd.Index, from_file: bool) -> tuple[Column, int]:
    """The ids in some cells, and how many spellings were merged into another."""
    column = encode(cells)
    values = column.values
    if values.dtype.kind in "iu" or (values.dtype.kind in "fbMm" and not from_file):
        return column, 0
    texts = _trimmed(as_text(values)) if from_file else as_text(values)
    blank = np.asarray(texts == "")
    if is_text(values) and not blank.any() and texts.equals(as_text(values)):
        return Column(column.codes, texts), 0
    # Only a clash, such as 1 beside "1", makes the ids of a frame change their type.
    tidy = texts if from_file or not texts.is_unique else values
    merged = column.renamed(tidy.where(~blank))
    return Column(merged.codes, merged.values.infer_objects()), int((~blank).sum()) - len(merged.values)


def joined(parts: Sequence[Column]) -> Column:
    """One text id for each combination, written "a/b". Two combinations that spell the same both stay in `values`."""
    whole = parts[0]
    for part in parts[1:]:
        size = max(len(part.values), 1)
        filled = (whole.codes != EMPTY) & (part.codes != EMPTY)
        codes = np.full(len(filled), EMPTY, dtype=np.int32)
        codes[filled], pairs = pd.factorize(whole.codes[filled].astype(np.int64) * size + part.codes[filled])
        whole = Column(codes, as_text(whole.values)[pairs // size] + "/" + as_text(part.values)[pairs % size])
    return whole


def with_question(item: Column, question: Column) -> Column:
    """One id for each pair of an item and a question, which keeps both as they are."""
    filled = (item.codes != EMPTY) & (question.codes != EMPTY)
    codes = np.full(len(filled), EMPTY, dtype=np.int32)
    size = max(len(question.values), 1)
    codes[filled], pairs = pd.factorize(item.codes[filled].astype(np.int64) * size + question.codes[filled])
    return Column(codes, pd.MultiIndex([item.values, question.values], np.divmod(pairs, size), names=ITEM_AND_QUESTION))


def without_question(ids: pd.Index) -> pd.Index:
    """The item of each pair of an item and a question. Other ids stay as they are."""
    return ids.get_level_values(0) if isinstance(ids, pd.MultiIndex) else ids


def in_order(column: Column) -> tuple[Column, pd.Index]:
    """The column with only the ids that it uses, in natural order; and the ids that it does not use."""
    used = np.zeros(len(column.values), dtype=bool)
    used[column.codes] = True
    kept = np.flatnonzero(used)
    order = kept[natural_order(column.values if used.all() else column.values[kept])]
    position = np.full(len(used), EMPTY, dtype=np.int32)
    position[order] = np.arange(len(order), dtype=np.int32)
    return Column(recode(column.codes, position), column.values[order]), column.values[~used]


def natural_order(ids: pd.Index) -> IntArray:
    """The order that puts "r2" before "r10". Texts that are all equally long, as hashes are, go by their letters."""
    if isinstance(ids, pd.MultiIndex):
        ranks = [np.argsort(natural_order(level))[codes] for level, codes in zip(ids.levels, ids.codes, strict=True)]
        return np.lexsort(ranks[::-1])
    if ids.dtype.kind in "iufbMm" or not len(ids):
        return ids.argsort()
    texts = _arrow(as_text(ids))
    shortest, longest = pc.min_max(pc.binary_length(texts)).as_py().values()
    return (
        pc.sort_indices(texts if shortest == longest >= HASH_LENGTH else _sort_keys(texts)).to_numpy().astype(np.intp)
    )


def _sort_keys(texts: pa.Array) -> pa.Array:
    """Each text with a byte before every run of digits that gives its length, so that longer numbers sort later."""
    offsets = np.r_[0, pc.binary_length(texts).to_numpy().cumsum()]
    letters = np.frombuffer("".join(texts.to_pylist()).encode(), np.uint8)
    digit = (letters >= ord("0")) & (letters <= ord("9"))
    continues = np.zeros(len(letters) + 1, dtype=bool)
    continues[1:-1] = digit[1:] & digit[:-1]
    continues[offsets] = False
    starts, ends = np.flatnonzero(digit & ~continues[:-1]), np.flatnonzero(digit & ~continues[1:])
    keys = np.insert(letters, starts, np.minimum(ends - starts, 31))
    buffers = [None, pa.py_buffer(offsets + np.searchsorted(starts, offsets)), pa.py_buffer(keys)]
    return pa.Array.from_buffers(pa.large_binary(), len(texts), buffers)


def _arrow(texts: pd.Index) -> pa.Array:
    array = pa.array(texts, type=pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _trimmed(texts: pd.Index) -> pd.Index:
    """Without the differences that nobody can see: outer spaces, and two ways to encode one accent."""
    texts = texts.str.strip(SPACES)
    return texts if pc.all(pc.string_is_ascii(_arrow(texts))).as_py() else texts.str.normalize("NFC")
