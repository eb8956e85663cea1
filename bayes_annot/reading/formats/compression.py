"""gzip, bzip2, xz, Zstandard and zip, unpacked in memory up to a limit."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from bayes_annot.data.phrases import listed
from bayes_annot.errors import DataError
from bayes_annot.reading import limits
from bayes_annot.reading.formats.excel import is_workbook

_OPENERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def unpacked(raw: bytes, source: str, member: str | None) -> tuple[bytes, str | None]:
    """The content, and `member` again unless it picked a file from an archive."""
    try:
        if opener := next((opener for magic, opener in _OPENERS.items() if raw.startswith(magic)), None):
            raw = _drained(partial(_opened, opener, raw), len(raw), source)
        elif raw.startswith(b"PK\3\4") and not is_workbook(raw):
            with zipfile.ZipFile(io.BytesIO(raw)) as archive:
                raw, member = _drained(partial(archive.open, _member(archive, source, member)), len(raw), source), None
    except DataError:
        raise
    except _DAMAGE as error:
        raise DataError(f"{source}: it cannot be unpacked ({error}). Get a whole copy, without a password.") from None
    if raw[257:263] in (b"ustar\0", b"ustar "):
        raise DataError(f"{source}: this is a tar archive. Unpack it, and pass the file of ratings.")
    return raw, member


def _member(archive: zipfile.ZipFile, source: str, wanted: str | None) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    chosen = [name for name in names if wanted in (None, name, PurePosixPath(name).name)]
    if len(chosen) != 1:
        raise DataError(f'{source}: the archive holds {listed(names) or "no file"}. Name one, as in "{source}#NAME".')
    return chosen[0]


def _opened(opener: Callable[[io.BytesIO], Any], raw: bytes) -> Any:
    return opener(io.BytesIO(raw))


def _drained(opened: Callable[[], Any], packed: int, source: str) -> bytes:
    """The content is measured before any of it is kept, so that a refusal costs no memory."""
    size = 0
    with opened() as stream:
        while chunk := stream.read(2**22):
            limits.check_unpacked(size := size + len(chunk), packed, source)
    with opened() as stream:
        return stream.read()
