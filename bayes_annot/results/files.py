"""Files that are written whole or not at all, and tables that stay text in a spreadsheet."""

import csv
import os
import re
import secrets
import signal
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_annot.errors import DataError, PartlyReplaced

type Writer = Callable[[Path], object]

_FORMULA = re.compile(r"'*([\t\r]|[\s\0-\x1f\ufeff]*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_SPLITS = re.compile(r"[\r;\t]")
"""Python leaves these unquoted, and a spreadsheet may begin a new row or cell at them."""


def require_writable(folder: Path) -> None:
    """Raises unless files can be written in this folder, which need not exist yet. It leaves nothing behind.

    Permissions do not bind root and do not show a read-only mount, so it tries. Missing folders are tried inside a
    scratch folder, as another process may be making the real ones.
    """
    place = folder.absolute()
    existing = next(path for path in (place, *place.parents) if os.path.lexists(path))
    missing = [name for name in place.relative_to(existing).parts if name != os.pardir]
    if os.path.isfile(existing):  # noqa: PTH113 (Path's raises where it may not look)
        raise DataError(f"{folder} cannot be written, as {existing} is a file. Give another folder.")
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=existing) as scratch:
            trial = Path(scratch, *missing)
            trial.mkdir(parents=True, exist_ok=True)
            (trial / "trial").write_bytes(b"\0")
    except OSError as error:
        raise DataError(
            f"{folder} cannot be written ({error.strerror or error}). "
            f"Give another folder, or get permission and room to write in {existing}."
        ) from None


def write_together(writers: Mapping[Path, Writer]) -> None:
    """Write each file beside its place, and move them in only when all are on the disk."""
    for path in writers:
        if path.is_dir():
            raise IsADirectoryError(21, "This is a folder; give a file's name", str(path))
    drafts = {path: path.with_name(f".{secrets.token_hex(4)}.{path.name}") for path in writers}
    with _unwinding_on_sigterm():
        try:
            for path, write in writers.items():
                _draft(drafts[path], path, write)
            _move_in(drafts)
        finally:
            for draft in drafts.values():
                if draft.exists():
                    draft.unlink()


def _draft(draft: Path, path: Path, write: Writer) -> None:
    """It takes over the permissions and the group of the file that it will replace, and is never more open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if before := path.stat() if path.exists() else None:
        draft.touch(0o600)
    write(draft)
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    if before:
        with suppress(OSError, AttributeError):  # not one of the user's groups, or Windows
            os.chown(draft, -1, before.st_gid)
        draft.chmod(stat.S_IMODE(before.st_mode))


def _move_in(drafts: Mapping[Path, Path]) -> None:
    for n_moved, (path, draft) in enumerate(drafts.items()):
        try:
            draft.replace(path)
        except OSError as error:
            if not n_moved:
                raise
            names = [one.name for one in drafts]
            sides = f"New: {', '.join(names[:n_moved])}. Still as before: {', '.join(names[n_moved:])}"
            raise PartlyReplaced(error.errno, f"{error.strerror or error}. {sides}", str(path)) from error


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """SIGTERM would end the process with no cleaning up. Here it does so afterwards, unless the program handles it."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    received: list[int] = []

    def stop(number: int, frame: Any) -> None:
        received.append(number)
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. A number such as -12 does not.

    So does such text that has apostrophes before it already, so that removing one always gives the text back.
    """
    table = table.reset_index()
    texts = list(table.columns)
    for name in table.columns:
        if not pd.api.types.is_numeric_dtype(table[name]):
            table[name] = table[name].map(_as_text)
            texts += list(table[name].unique())
    quoting = csv.QUOTE_NONNUMERIC if any(_SPLITS.search(str(text)) for text in texts) else csv.QUOTE_MINIMAL
    table.rename(columns=_as_text).to_csv(
        path, index=False, compression=None, quoting=quoting, errors="backslashreplace"
    )


def _as_text(value: object) -> object:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value
