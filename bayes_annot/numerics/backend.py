"""The array functions that a response's table is written with, so that one formula serves NumPy and PyTensor."""

from typing import Any

import numpy as np
from scipy import special

from bayes_annot.numerics.mixture import MANY_STATES
from bayes_annot.numerics.probit import interval_probabilities
from bayes_annot.numerics.thresholds import ordered_thresholds

type Array = Any
"""An array is NumPy's or a PyTensor tensor, and may have any leading axes."""

COMPILED_FROM = 120_000_000
"""From this many products of probabilities, compiled code repays the half second that Numba takes to load."""
GAIN_ON_FEW_STATES = 0.2
"""With few states, SciPy's sparse products are nearly as quick, and compiled code gains only this share."""
EM_PASSES, DRAWS_IN_A_TABLE = 40, 1000


class Backend:
    """A formula gets this as `xp`. It has NumPy's functions and a few more, and `distributions` has PyTensor's."""

    library: Any = np
    sigmoid: Any = staticmethod(special.expit)
    softmax: Any = staticmethod(special.softmax)
    normal_cdf: Any = staticmethod(special.ndtr)
    normal_intervals: Any = staticmethod(interval_probabilities)
    ordered_thresholds: Any = staticmethod(ordered_thresholds)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.library, name)


class Compiled(Backend):
    """These are the same functions to about twelve digits, and are several times as fast on many numbers."""

    @staticmethod
    def normal_cdf(x: Array) -> Array:
        from bayes_annot.numerics.compiled.normal import cdf

        return cdf(np.ravel(x)).reshape(np.shape(x))

    @staticmethod
    def normal_intervals(edges: Array) -> Array:
        from bayes_annot.numerics.compiled.normal import masses

        found = masses(np.ascontiguousarray(edges).reshape(-1, edges.shape[-1]))
        return found.reshape(*edges.shape[:-1], -1)


NUMPY, COMPILED = Backend(), Compiled()


def backend_for(usage: Array, n_states: int, *, has_draws: bool = False) -> Backend:
    """Choose compiled code if the work repays it. The choice depends on the sizes alone, as results must.

    `usage` counts the ratings by annotator and level. The work is that of EM, or of a table over many draws.
    """
    n_passes = DRAWS_IN_A_TABLE if has_draws else EM_PASSES
    per_state = usage.sum() + 8 * usage.size  # a cell of the table costs about as much as eight ratings
    gain = 1 if n_states >= MANY_STATES else GAIN_ON_FEW_STATES
    return COMPILED if gain * per_state * n_states * n_passes >= COMPILED_FROM else NUMPY
