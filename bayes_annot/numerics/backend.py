"""The array functions that formulas are written with, so that one formula serves NumPy and PyTensor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from bayes_annot.numerics.probit import interval_probabilities

type Array = Any
"""A NumPy array or a PyTensor tensor, with any leading axes."""


class Backend:
    """What a formula gets as `xp`: NumPy's functions and a few more. `distributions.backend` has PyTensor's."""

    library: Any = np
    sigmoid: Any = staticmethod(special.expit)
    softmax: Any = staticmethod(special.softmax)
    normal_cdf: Any = staticmethod(special.ndtr)
    log_normal_cdf: Any = staticmethod(special.log_ndtr)
    normal_quantile: Any = staticmethod(special.ndtri)
    normal_intervals: Any = staticmethod(interval_probabilities)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.library, name)

    def constant(self, value: Any) -> Array:
        """A value that depends on the data. Kept out of compiled code, it lets one compilation serve every data set."""
        return value

    def named(self, name: str, value: Array) -> Array:
        """The value, which a PyMC graph holds as a variable of this name."""
        return value

    def whole(self, formula: Callable[..., Array], *arrays: Array) -> Array:
        """`formula(*arrays, xp)`, which a graph holds as one operator that a compiled kernel can replace."""
        return formula(*arrays, self)


class Compiled(Backend):
    """The same functions to about twelve digits, and several times as fast on many numbers."""

    @staticmethod
    def normal_cdf(x: Array) -> Array:
        from bayes_annot.numerics.compiled.normal import cdf

        return cdf(np.ravel(x)).reshape(np.shape(x))

    @staticmethod
    def normal_quantile(p: Array) -> Array:
        from bayes_annot.numerics.compiled.normal import LEAST_TAIL, quantile

        flat = np.ravel(p)
        if not (flat.min(initial=0.5) >= LEAST_TAIL and flat.max(initial=0.5) <= 1 - LEAST_TAIL):
            return special.ndtri(p)
        return quantile(flat).reshape(np.shape(p))

    @staticmethod
    def normal_intervals(edges: Array) -> Array:
        from bayes_annot.numerics.compiled.normal import masses

        found = masses(np.ascontiguousarray(edges).reshape(-1, edges.shape[-1]))
        return found.reshape(*edges.shape[:-1], -1)


NUMPY, COMPILED = Backend(), Compiled()
