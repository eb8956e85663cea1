"""Adds a model's variables to a PyMC model, beside any of the user's own.

Every number that depends on the data or the priors is a shared variable, so one compiled function serves them all.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.distributions.backend import Tensors, joined
from bayes_annot.distributions.pooled import PartlyCentred, StartedHigh
from bayes_annot.distributions.ratings import Independent, InGroups, Marginal
from bayes_annot.numerics.backend import Array

PREFIX = "ratings_"
"""Goes before one of our names that the user has taken."""


@dataclass(frozen=True, eq=False)
class Origin:
    """What a graph was built from. Its variable `rating` carries this through any change that PyMC makes."""

    model: Any
    data: Ratings
    levels: IntArray  # (rating,)
    given: tuple[str, ...] = ()
    """Which of `prevalence` and `evidence` the user gave."""
    names: dict[str, str] = field(default_factory=dict)
    """By our name for each variable and dimension, the graph's."""
    variables: list[str] = field(default_factory=list)
    free: list[str] = field(default_factory=list)


class Builder(Tensors):
    StartedHigh, Independent, InGroups = StartedHigh, Independent, InGroups

    def __init__(self, model: pm.Model, origin: Origin, dims: Mapping[str, Any], coords: Mapping[str, Any]) -> None:
        self.model, self.origin, self.dims, self.coords = model, origin, dims, coords
        self.variables: dict[str, Array] = {}
        for dim in ("annotator", "truth", "response", "boundary"):
            self._dim(dim)

    def free(self, name: str, distribution: Any, *parameters: Any, **options: Any) -> Array:
        """A variable with a prior. The distribution may be given by its name in PyMC."""
        self.origin.free.append(name)
        tensors = (x if isinstance(x, pt.TensorVariable) else self.constant(np.asarray(x, float)) for x in parameters)
        return self._add(name, vars(pm).get(distribution, distribution), *tensors, **options)

    def pooled(self, name: str, mean: Array, sd: Array, kind: IntArray, centring: FloatArray) -> Array:
        """(row, column): normal, with a mean by column, and an sd by the column's kind."""
        transform = PartlyCentred(centring, kind)
        return self.free(name, "Normal", mean, sd[self.constant(kind)], default_transform=transform)

    def dirichlet(self, name: str, concentration: FloatArray) -> Array:
        """PyMC prints no vector, so the concentrations are given one by one, or as one number if they are alike."""
        dist: Any
        given, dist, name_of_class = tuple(concentration), _one_by_one, "Dirichlet"
        if not np.ptp(concentration):
            given, dist, name_of_class = (given[0], self.constant(len(given))), _symmetric, "SymmetricDirichlet"
        signature, simplex = ",".join(["()"] * len(given)) + "->(n)", pm.distributions.transforms.simplex
        options = {"dist": dist, "class_name": name_of_class, "signature": signature, "default_transform": simplex}
        return self.free(name, "CustomDist", *given, **options)

    def named(self, name: str, value: Array) -> Array:
        return value if value is self.variables.get(name) else self._add(name, pm.Deterministic, value)

    def all_named(self, values: dict[str, Array]) -> dict[str, Array]:
        return {name: self.named(name, value) for name, value in values.items()}

    def joined(self, parts: list[Array]) -> Array:
        return self.whole(joined, *parts)

    def potential(self, name: str, value: Array) -> None:
        self._add(name, pm.Potential, value)

    def anchor(self, lean: Array) -> None:
        """Of two mirror images with the same density, keeps the one in which higher ratings mean positive."""
        self.potential("anchor", pt.switch(lean >= 0, 0.0, -np.inf))

    def observe(self, structure: Any, *inputs: Array) -> None:
        options = {"structure": structure, "origin": self.origin, "observed": self.origin.levels.astype(np.int64)}
        self._add("rating", Marginal, *inputs, **options)

    def _add(self, name: str, make: Any, *inputs: Any, **options: Any) -> Array:
        dims, own = tuple(map(self._dim, self.dims.get(name, ()))), name
        while self.model.name_for(own) in self.model.named_vars or own in self.model.coords:
            own = PREFIX + own
        variable = self.variables[name] = make(own, *inputs, dims=dims or None, **options)
        self.origin.names[name] = variable.name
        self.origin.variables.append(name)
        return variable

    def _dim(self, name: str) -> str:
        """A dimension of the user's with the same labels is shared."""
        if name not in self.origin.names:
            own, labels = name, tuple(self.coords[name]) if name in self.coords else None
            while own in self.model.named_vars or self.model.coords.get(own, labels or ()) != (labels or ()):
                own = PREFIX + own
            self.model.add_coord(own, labels, length=len(self.origin.levels) if labels is None else None)
            self.origin.names[name] = own
        return self.origin.names[name]


def _symmetric(concentration: Array, n: Array, size: Array) -> Array:
    return pm.Dirichlet.dist(pt.full((n,), concentration), size=size)


def _one_by_one(*given: Array) -> Array:
    return pm.Dirichlet.dist(pt.stack(given[:-1]), size=given[-1])


@contextmanager
def building(origin: Origin, dims: dict[str, Any], coords: Mapping[str, Any]) -> Iterator[Builder]:
    """On the model of the enclosing `with` block, or on a new one."""
    with pm.Model.get_context(error_if_none=False) or pm.Model() as model:
        yield Builder(model, origin, dims | {"rating": ("observation",)}, coords)
