"""Bytes as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import chardet

from bayes_annot.data.phrases import option, shown
from bayes_annot.data.ratings import warn_all
from bayes_annot.errors import DataError

_REMEDY = f"Name its encoding with {option('encoding')}, or save it as CSV in UTF-8, or as Excel, Parquet or JSON."
_NEVER = ("utf-7", "hz")  # plain ASCII can pass for these
_READING: ContextVar[tuple[str | None, list[str]]] = ContextVar("reading")


@contextmanager
def decoding(encoding: Any) -> Iterator[list[str]]:
    """Within it, every text file has this encoding, unless that is None. It gives a list that collects the warnings."""
    try:
        b"0000".decode("ascii" if encoding is None else encoding, errors="ignore")
    except (LookupError, TypeError, ValueError):
        raise DataError(f'encoding={shown(encoding)} is unknown. Give a name such as "utf-8" or "cp1252".') from None
    token = _READING.set((encoding, []))
    try:
        yield _READING.get()[1]
    finally:
        _READING.reset(token)


def as_utf8(raw: bytes, source: str) -> tuple[bytes, list[str]]:
    """The text, and a note of the encoding unless that was UTF-8."""
    stated, warnings = _READING.get((None, None))
    name = (
        stated or chardet.detect(raw, max_bytes=len(raw) + 1, compat_names=False, exclude_encodings=_NEVER)["encoding"]
    )
    try:
        text = raw.decode(name or "utf-8").removeprefix("\ufeff").removesuffix("\x1a").encode()
    except UnicodeError:
        raise DataError(
            f"{source}: this is not text{f' in {name}' if name else ''}, or is damaged. {_REMEDY}"
        ) from None
    if b"\0" in text:
        line = text.count(b"\n", 0, text.index(b"\0")) + 1
        raise DataError(f"{source}, line {line}: a NUL byte shows that this is damaged, or is not text. {_REMEDY}")
    if not stated and name and not name.startswith("utf") and text != raw.removesuffix(b"\x1a"):
        doubt = f"{source} is not in Unicode, and was read as {name}. If names look wrong, pass {option('encoding')}."
        warn_all([doubt]) if warnings is None else warnings.append(doubt)
    return text, [] if name in (None, "ascii", "utf-8", "utf-8-sig") else [f"The text was read as {name}."]
