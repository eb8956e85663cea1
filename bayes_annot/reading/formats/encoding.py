"""Text in any usual encoding, as UTF-8."""

import codecs
import re

import numpy as np
import pyarrow as pa

from bayes_annot.data.blocks import in_parallel, spans
from bayes_annot.errors import DataError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LATIN = ("cp1252", "cp1250", "mac_roman")
_SAMPLE = 2**16
_REMEDY = "Save it as CSV in UTF-8, or as Excel, Parquet or JSON."


def as_utf8(raw: bytes, source: str) -> tuple[bytes, list[str]]:
    """The text, and a note if its encoding had to be worked out."""
    notes = []
    if wide := _wide_encoding(raw):
        raw = _recoded(raw, wide, source)
    raw = raw.removeprefix(codecs.BOM_UTF8)
    if b"\0" in raw:
        line = raw.count(b"\n", 0, raw.index(b"\0")) + 1
        raise DataError(f"{source}, line {line}: a NUL byte shows that this is damaged, or is not text. {_REMEDY}")
    if not _is_utf8(raw):
        encoding = _legacy_encoding(raw, source)
        if encoding in _LATIN:
            # Files pasted together may have lines of both kinds, and a name must come out the same in each.
            raw = b"\n".join(line if _is_utf8(line) else _recoded(line, encoding, source) for line in raw.split(b"\n"))
        else:
            raw = _recoded(raw, encoding, source)
        notes.append(f"The text is not UTF-8, and was read as {encoding}. If names look wrong, save it as UTF-8.")
    return raw.removesuffix(b"\x1a"), notes


def is_plain(raw: memoryview) -> bool:
    """Whether `as_utf8` would have nothing to change or refuse."""
    letters = np.frombuffer(raw, dtype=np.uint8)
    # As signed numbers, the bytes beyond ASCII are negative, so one pass settles the usual case.
    if min(in_parallel(lambda span: letters[span].view(np.int8).min(), spans(len(letters), 2**20))) <= 0:
        offsets = pa.py_buffer(np.array([0, len(raw)], dtype=np.int64))
        try:
            pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(raw)).validate(full=True)
        except pa.ArrowInvalid:
            return False
        if letters.min() == 0:
            return False
    return raw[-1:] != b"\x1a" and raw[:3] != codecs.BOM_UTF8


def _is_utf8(raw: bytes) -> bool:
    try:
        return raw.isascii() or bool(raw.decode())
    except UnicodeDecodeError:
        return False


def _recoded(raw: bytes, encoding: str, source: str) -> bytes:
    try:
        return raw.decode(encoding).encode()
    except UnicodeError:
        raise DataError(f"{source}: the text is damaged, or in an unknown encoding. {_REMEDY}") from None


def _wide_encoding(raw: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return encoding
    even, odd = (raw[start:_SAMPLE:2].count(0) for start in (0, 1))
    if max(even, odd) > len(raw[:_SAMPLE]) / 4 > 10 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _legacy_encoding(raw: bytes, source: str) -> str:
    """Detection is unreliable on a few accented letters, so the usual Latin encodings are tried directly."""
    start = max(0, raw.rfind(b"\n", 0, _first_high_byte(raw)))
    sample = raw[start : start + _SAMPLE]
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(len(run) <= 2 for run in runs) >= 0.8 * len(runs):
        oddities = {encoding: _oddities(sample.decode(encoding, errors="replace")) for encoding in _LATIN}
        best = min(oddities, key=oddities.__getitem__)
        if oddities[best] < len(runs) or best == _LATIN[0]:
            return best
    from charset_normalizer import from_bytes

    match = from_bytes(sample.rpartition(b"\n")[0] or sample).best()
    if match is None:
        raise DataError(f"{source}: this is not text in a known encoding. {_REMEDY}")
    return match.encoding


def _oddities(text: str) -> int:
    """How often a word has a symbol or a late capital in it, as "Ma³gorzata" and "JosŽ" do."""
    pairs = re.findall(r"(?<=[a-z])[^\0-\x7f\xa0’”»…–—°®™²]", text)
    return 100 * text.count("\ufffd") + sum(not letter.islower() for letter in pairs)


def _first_high_byte(raw: bytes) -> int:
    found = re.search(rb"[\x80-\xff]", raw)
    return found.start() if found else 0
