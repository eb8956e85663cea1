"""The two things that let NUTS sample annotators' pooled effects well."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor.random.basic import NormalRV

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.backend import Array


class PartlyCentred(Transform):
    """Samples a pooled effect between its centred form (weight 1) and its non-centred one (weight 0).

    The centred form suits annotators with many ratings and the other form those with few. A crowd has both.
    Effects of one `kind` share a standard deviation.
    """

    name = "blended"  # PyMC splits the name at an underscore
    ndim_supp = 0

    def __init__(self, weight: FloatArray, kind: IntArray) -> None:
        self.weight, self.kind = weight, kind

    def forward(self, value: Array, *inputs: Array) -> Array:
        mean = inputs[-2]
        return self._column(value) * mean + (value - mean) * pt.exp(-self.log_jac_det(value, *inputs))

    def backward(self, value: Array, *inputs: Array) -> Array:
        mean = inputs[-2]
        return mean + (value - self._column(value) * mean) * pt.exp(self.log_jac_det(value, *inputs))

    def log_jac_det(self, value: Array, *inputs: Array) -> Array:
        return (1 - self._column(value)) * pt.log(inputs[-1])

    def _column(self, value: Array) -> Array:
        """The plain array would put the number of annotators into the graph's types, and so into compiled code."""
        return pt.as_tensor(self.weight)[: value.shape[-2], None]


class StartedHighRV(NormalRV):
    pass


class StartedHigh(pm.Normal):
    """A normal whose chains start above its mean, and so inside the anchor. An `initval` would bar `pm.do`."""

    rv_op = StartedHighRV()

    def support_point(rv: Array, size: Any, mu: Array, sigma: Array) -> Array:
        return pt.zeros_like(rv) + mu + 0.75 * sigma
