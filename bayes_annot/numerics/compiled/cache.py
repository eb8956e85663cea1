"""Numba's decorators as the kernels use them, with compiled code kept on disk."""

from collections.abc import Callable
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
KEY = sha256(version("bayes-annot").encode() + _SOURCES).hexdigest()
"""Compiled code holds copies of the kernels that it calls, so its key must cover this whole folder."""


def cached(jit: Callable[..., Any], *signature: str, **options: Any) -> Callable[[Any], Any]:
    """Return Numba's decorator `jit`, with a cache wherever one can be kept."""

    def decorate(function: Any) -> Any:
        # Numba notices a change to the function's own file only. It files the code under the function's name,
        # so a name that holds the key makes a change to any other kernel count too.
        function.__qualname__ += f"_{KEY[:12]}"
        try:
            return jit(*signature, cache=True, **options)(function)
        except RuntimeError:  # Numba found no folder that it can write
            return jit(*signature, **options)(function)

    return decorate


_ALWAYS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
compiled = cached(numba.njit, fastmath={"contract", "reassoc", "nsz"}, **_ALWAYS)
inner = cached(numba.njit, fastmath={"contract", "reassoc", "nsz"}, no_cpython_wrapper=True, **_ALWAYS)
"""Only other kernels may call such a function, which spares compiling the way in from Python."""
in_order = cached(numba.njit, fastmath={"contract", "nsz"}, no_cpython_wrapper=True, **_ALWAYS)
"""This is `inner` for a short product. If the compiler may reorder one, it can take three times as long."""
