"""How an annotator rates an item in each state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayes_annot.arrays import BoolArray, FloatArray
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.parts.hierarchy import Hierarchy, Kinds
from bayes_annot.models.parts.thresholds import Thresholds
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import safe_log
from bayes_annot.numerics.newton import Information, central_differences, fisher
from bayes_annot.numerics.roc import trapezoid_auc


@dataclass(frozen=True, eq=False)
class Response(ABC):
    """A new response needs `table`, and `parameters` unless they are its effects. All else has a default.

    Both are written with `xp`, which is NumPy for EM and PyTensor for the graph, and allow leading axes.
    """

    kinds: Kinds
    n_levels: int

    mirrored: ClassVar[tuple[str, ...]] = ()
    """These effects and parameters change sign when the states are reversed. The first is the annotator's skill."""
    dims: ClassVar[Dims] = {"thresholds": ("annotator", "boundary"), "confusion": ("annotator", "truth", "response")}
    """These are the dimensions of the parameters that are more than one number an annotator."""

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """This is the prior of the effects."""
        return Hierarchy(self.kinds)

    @cached_property
    def thresholds(self) -> Thresholds:
        """This leads from the effects to ordered thresholds, for a response that has them."""
        return Thresholds(self.n_levels)

    @property
    def within_a_state(self) -> FloatArray:
        """These are the weights of any further effect on the item, by which `by_cell` divides each state."""
        return np.ones(1)

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        """Return what the table depends on and a fit reports, from the effects (..., annotator) of each kind."""
        return effects

    @abstractmethod
    def table(self, parameters: Parameters, xp: Backend) -> Array:
        """Return P(level | state), as (..., annotator, state, level)."""

    def at(self, effects: FloatArray) -> Parameters:
        """Return the parameters at effects (..., annotator, effect)."""
        return self.parameters(self.hierarchy.named(effects), NUMPY)

    def by_cell(self, parameters: Parameters, used: BoolArray, xp: Backend) -> FloatArray:
        """Return one table as (annotator, level, state). It need only be right in the cells that are `used`."""
        return self.table(parameters, NUMPY).swapaxes(-1, -2)

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Information]:
        """Return the gradient of Σ counts × log table in the effects, and its information.

        By default they come from differences, so deriving them only gains speed.
        """
        score = central_differences(lambda trial: safe_log(self.table(self.at(trial), NUMPY)), effects)
        return fisher(score, self.table(self.at(effects), NUMPY), counts)

    def guess(self, counts: FloatArray) -> FloatArray:
        """Return the effects (annotator, effect) at which the first M-step begins."""
        return np.tile(self.hierarchy.mean, (len(counts), 1))

    def undefined(self, effects: FloatArray, counts: FloatArray) -> Parameters:
        """Return marks on the annotators whose ML estimate does not exist."""
        return {}

    def direction(self, parameters: Parameters, xp: Backend) -> Array:
        """Return a number (..., annotator) that is above zero for one who rates the later states higher."""
        table = self.table(parameters, xp)
        return trapezoid_auc(table[..., 0, :], table[..., -1, :]) - 0.5

    def reversed(self, draws: Draws) -> Draws:
        """Return the parameters that change when the states are reversed."""
        flipped = {name: -draws[name] for name in self.mirrored if name in draws}
        return flipped | self.hierarchy.mirrored(draws, self.mirrored)


@dataclass(frozen=True, eq=False)
class FreeTable(Response):
    """The table is itself the parameter, `confusion`. By default it has no effects, and is given or counted."""

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        return {"confusion": np.empty((1, 1, self.n_levels))}

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        return parameters["confusion"]

    def reversed(self, draws: Draws) -> Draws:
        return super().reversed(draws) | {"confusion": draws["confusion"][..., ::-1, :]}


def parameter_dims(response: Response) -> Dims:
    """Return the dimensions of each of a response's parameters."""
    known = response.hierarchy.views | response.dims
    return {name: known.get(name, ("annotator",)) for name in response.at(response.hierarchy.mean[None])}


def kind_for(response: Response, role: str) -> str | None:
    """Return the kind of effect that a formula for "skill" or "leniency" predicts, if there is one."""
    names = (*response.mirrored[:1], "skill", "acuity", "discrimination") if role == "skill" else (role,)
    return next((name for name in names if name in response.kinds), None)
