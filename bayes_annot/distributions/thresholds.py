"""A distribution of thresholds that are in order, in prior draws too."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param

from bayes_annot.errors import DataError
from bayes_annot.numerics.backend import Array


class OrderedThresholdsRV(SymbolicRandomVariable):
    name = "ordered_thresholds"
    extended_signature = "[rng],[size],(),(),(),(),()->[rng],(b)"
    _print_name = ("OrderedThresholds", r"\operatorname{OrderedThresholds}")

    @classmethod
    def rv_op(cls, *parameters: Array, size: Any = None, rng: Any = None) -> Array:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        n_levels, mu, sigma, gap, gap_sigma = inputs = [pt.as_tensor(value) for value in parameters]
        shape = pt.broadcast_arrays(*inputs)[0].shape if rv_size_is_none(size) else size
        after, noise = pt.random.normal(size=(*shape, n_levels.ravel()[0] - 1), rng=rng, return_next_rng=True)
        value = _placed(mu + sigma * noise[..., 0], gap[..., None] * pt.exp(gap_sigma[..., None] * noise[..., 1:]))
        return cls(inputs=[rng, size, *inputs], outputs=[after, value])(rng, size, *inputs)


class OrderedThresholds(pm.distributions.Continuous):
    """The `n_levels` − 1 rising thresholds of a scale, along the last axis.

    Their mean is Normal(`mu`, `sigma`). Each gap between two is log-normal, with median `gap` and log sd `gap_sigma`.
    By default the levels share three standard deviations evenly.
    """

    rv_type = OrderedThresholdsRV
    rv_op = OrderedThresholdsRV.rv_op

    def __new__(cls, name: str, *parameters: Any, **options: Any) -> Array:
        options.setdefault("default_transform", pm.distributions.transforms.ordered)
        return super().__new__(cls, name, *parameters, **options)

    @classmethod
    def dist(
        cls, n_levels: int, mu: Array = 0.0, sigma: Array = 1.0, gap: Array = None, gap_sigma: Array = 0.7, **shape: Any
    ) -> Array:
        if not pt.as_tensor(n_levels).dtype.startswith("int") or n_levels < 2:
            raise DataError(f"n_levels={n_levels!r} cannot be used: give a whole number, at least 2.")
        return super().dist([n_levels, mu, sigma, 3 / n_levels if gap is None else gap, gap_sigma], **shape)

    def support_point(rv: Array, size: Array, n_levels: Array, mu: Array, sigma: Array, gap: Array, _: Array) -> Array:
        return _placed(mu, gap[..., None] * pt.ones_like(rv[..., 1:]))

    def logp(value: Array, n_levels: Array, mu: Array, sigma: Array, gap: Array, gap_sigma: Array) -> Array:
        gaps = pm.logp(pm.LogNormal.dist(pt.log(gap)[..., None], gap_sigma[..., None]), pt.diff(value))
        return pm.logp(pm.Normal.dist(mu, sigma), value.mean(axis=-1)) + gaps.sum(axis=-1)


def _placed(mean: Array, gaps: Array) -> Array:
    steps = pt.concatenate([pt.zeros((*tuple(gaps.shape)[:-1], 1)), gaps.cumsum(axis=-1)], axis=-1)
    return mean[..., None] + steps - steps.mean(axis=-1, keepdims=True)
