"""Makes compiled code give the same last digits whether it was just compiled or was loaded from disk.

Numba copies the functions that a function calls into it, optimises them again, and leaves it to the linker which copy
runs. The copies round differently. NUTS magnifies that, so a machine's first fit would differ from later ones with the
same seed. Here each function keeps its copies to itself.
"""

from contextlib import suppress
from typing import Any

from llvmlite.binding import Linkage

SELF_CONTAINED: dict[str, Any] = {}
"""Options for Numba's decorators. They lean on its private names, and are empty if those are gone."""

with suppress(ImportError):
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class _Library(JITCodeLibrary):
        def _optimize_final_module(self) -> None:
            super()._optimize_final_module()
            for function in self._final_module.functions:
                # Numba finds its reference counting by name, so only mangled names may become private.
                if function.linkage == Linkage.linkonce_odr and function.name.startswith("_Z"):
                    function.linkage = Linkage.internal

    class _Compiler(Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    SELF_CONTAINED["pipeline_class"] = _Compiler
