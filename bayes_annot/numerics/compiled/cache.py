"""Keeps compiled code on disk. A cache that is stale, damaged or read-only costs a compilation, and never the fit."""

import atexit
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryFile, mkdtemp
from typing import Any

import numba

from bayes_annot.numerics.compiled.linking import SELF_CONTAINED

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
KEY = sha256(version("bayes-annot").encode() + _SOURCES).hexdigest()
"""Compiled code holds copies of the kernels that it calls, so its key must cover this whole folder."""


def _is_whole(path: str) -> bool:
    return Path(path).is_file() and sha256((data := Path(path).read_bytes())[:-32]).digest() == data[-32:]


_sealed = False
with suppress(ImportError, AttributeError):

    class _Sealed(numba.core.caching.IndexDataCacheFile):
        """Ends each file in a checksum, which plain Numba ignores. Damaged machine code can unpickle, then crash."""

        @contextmanager
        def _open_for_write(self, filepath: str) -> Iterator[BytesIO]:
            yield (buffer := BytesIO())
            with super()._open_for_write(filepath) as file:
                file.write(buffer.getvalue() + sha256(buffer.getvalue()).digest())

        def _load_index(self) -> Any:
            return super()._load_index() if _is_whole(self._index_path) else {}

        def _load_data(self, name: str) -> Any:
            return super()._load_data(name) if _is_whole(self._data_path(name)) else None

        def load(self, *entry: Any) -> Any:
            with suppress(Exception):
                return super().load(*entry)

        def save(self, *entry: Any) -> None:
            with suppress(Exception):
                super().save(*entry)

    # For the whole process, because PyTensor makes most of a graph's entries.
    numba.core.caching.IndexDataCacheFile, _sealed = _Sealed, True  # type: ignore[misc]


def cached(jit: Callable[..., Any], *signature: str, **options: Any) -> Callable[[Any], Any]:
    """Numba's decorator `jit`, with a cache wherever one can be kept."""
    options |= SELF_CONTAINED

    def decorate(function: Any) -> Any:
        function.__qualname__ += f"_{KEY[:12]}"  # Numba names the entry after it
        with suppress(RuntimeError):  # no folder can be written
            return jit(*signature, cache=_sealed, **options)(function)
        return jit(*signature, **options)(function)

    return decorate


compiled = cached(numba.njit, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
in_order = cached(numba.njit, nogil=True, error_model="numpy", fastmath={"contract", "nsz"})
"""If it may reorder a short product, the compiler uses gather instructions, which can take three times as long."""


def prepare(config: Any) -> None:
    """Gives `pytensor.config` a sound folder. Call it before PyTensor compiles, or `pytensor.link.numba` is loaded."""
    try:
        for folder in (config.base_compiledir / "numba", config.compiledir):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
        # PyTensor rebuilds its one C module if the stamp is gone. Loading one that is cut short kills the process.
        stamp, module = (config.compiledir / "lazylinker_ext" / name for name in ("__init__.py", "lazylinker_ext.so"))
        with suppress(FileNotFoundError):
            code = module.read_bytes()
            cut = code.startswith(b"\x7fELF\2\1") and int.from_bytes(code[40:48], "little") > len(code)
            if cut or not re.fullmatch(rb"(_version = \d+\.\d+\s+)?", stamp.read_bytes()):
                stamp.unlink()
    except (OSError, ValueError):
        atexit.register(rmtree, folder := Path(mkdtemp(prefix="bayes-annot-")), ignore_errors=True)
        with suppress(KeyError):  # PyTensor has no public way to move them once it is imported
            vars(type(config))["base_compiledir"].val = vars(type(config))["compiledir"].val = folder
