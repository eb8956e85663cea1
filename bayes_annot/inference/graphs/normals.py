"""The variables of a graph that are normal on the sampler's scale, which one kernel can serve all at once.

They are the normal and log-normal ones with a fixed prior, and the pooled effects whose mean and spread are fixed or
are among those.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pymc as pm
import pytensor
from pymc.logprob.transforms import LogTransform
from pymc.pytensorf import rvs_in_graph
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.basic import LogNormalRV, NormalRV

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.distributions.ratings import UNCOMPILED
from bayes_annot.inference.graphs.evaluation import Tensor
from bayes_annot.models.graphs.pieces import PartlyCentred

FIXED = -1
"""This is the place of a mean or an sd that is not in the vector."""


class Priors(NamedTuple):
    """For each number of the vector, these are the arguments of the kernel `normals`."""

    mean: FloatArray
    log_sd: FloatArray
    mean_at: IntArray
    sd_at: IntArray
    centring: FloatArray


@dataclass(frozen=True, eq=False)
class Normals:
    """These variables lie end to end in one vector."""

    places: dict[Tensor, IntArray]
    """These are each variable's positions in the vector, in its own shape."""
    pooled: list[Tensor]
    priors: Priors

    @classmethod
    def of(cls, graph: pm.Model, shapes: dict[Tensor, tuple[int, ...]]) -> Self:
        """Find them among the free variables, whose shapes are given."""
        fixed = [rv for rv in graph.free_RVs if _has_a_fixed_normal_prior(graph, rv)]
        pooled = [rv for rv in graph.free_RVs if _is_pooled(graph, rv, fixed)]

        # Single numbers come first, so that their places, which are compiled in, do not depend on the data.
        places, size = {}, 0
        for rv in sorted(fixed + pooled, key=lambda rv: rv.ndim > 0):
            places[rv] = size + np.arange(np.prod(shapes[rv], dtype=int)).reshape(shapes[rv])
            size += places[rv].size

        constants = list({part for rv in places for part in rv.owner.inputs[-2:] if not rvs_in_graph(part)})
        value_of = dict(zip(constants, pytensor.function([], constants, UNCOMPILED)(), strict=True))
        priors = Priors(np.zeros(size), np.zeros(size), np.full(size, FIXED), np.full(size, FIXED), np.ones(size))
        for rv, place in places.items():
            mean, sd = rv.owner.inputs[-2:]
            if mean in value_of:
                priors.mean[place] = value_of[mean]
            else:
                priors.mean_at[place] = places[_before_broadcasting(mean)]
            if sd in value_of:
                priors.log_sd[place] = np.log(value_of[sd], dtype=float)
            else:
                priors.sd_at[place] = places[_before_broadcasting(sd)]
            if rv in pooled:
                priors.centring[place.T] = graph.rvs_to_transforms[rv].weight  # by annotator, which is the first axis
        return cls(places, pooled, priors)


def _has_a_fixed_normal_prior(graph: pm.Model, rv: Tensor) -> bool:
    op, transform = rv.owner.op, graph.rvs_to_transforms[rv]
    is_normal = isinstance(op, NormalRV) and transform is None
    is_log_normal = isinstance(op, LogNormalRV) and isinstance(transform, LogTransform)
    return (is_normal or is_log_normal) and not rvs_in_graph(rv.owner.inputs[2:])


def _is_pooled(graph: pm.Model, rv: Tensor, fixed: list[Tensor]) -> bool:
    """Say whether this is a pooled effect whose mean and spread are each a constant, or a variable in `fixed`."""

    def is_plain(part: Tensor, kind: type) -> bool:
        variable = _before_broadcasting(part)
        return not rvs_in_graph(part) or (variable in fixed and isinstance(variable.owner.op, kind))

    if not isinstance(graph.rvs_to_transforms[rv], PartlyCentred):
        return False
    mean, spread = rv.owner.inputs[-2:]
    return is_plain(mean, NormalRV) and is_plain(spread, LogNormalRV)


def _before_broadcasting(part: Tensor) -> Tensor:
    """Return a parameter without the leading axes that PyTensor added to it."""
    is_expanded = part.owner and isinstance(part.owner.op, DimShuffle) and part.owner.op.is_left_expand_dims
    return part.owner.inputs[0] if is_expanded else part
