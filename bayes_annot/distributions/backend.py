"""PyTensor as the `xp` of a response that is written once for both libraries."""

from functools import partial

import pytensor.tensor as pt

from bayes_annot.distributions.tables import as_one_operator, normal_cdf, normal_intervals
from bayes_annot.numerics.backend import Backend
from bayes_annot.numerics.thresholds import ordered_thresholds


class Tensors(Backend):
    """These are PyTensor's functions, under the names of `Backend`."""

    library = pt
    sigmoid = staticmethod(pt.sigmoid)
    softmax = staticmethod(pt.special.softmax)
    normal_cdf = staticmethod(normal_cdf)
    normal_intervals = staticmethod(normal_intervals)
    ordered_thresholds = staticmethod(partial(as_one_operator, ordered_thresholds))


TENSORS = Tensors()
