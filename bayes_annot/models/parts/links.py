"""From an item's state to its truth. Ratings say nothing of this link, so it comes from gold and from a prior."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Parameters
from bayes_annot.models.parts.insight import Insight
from bayes_annot.models.parts.priors import Normal
from bayes_annot.numerics.mixture import TINY

IMPOSSIBLE = -1e30
"""This stands in for the logarithm of zero, so that gradients stay finite."""


class Evidence(NamedTuple):
    """This is what gold, or other evidence of the class, says of some rows' states."""

    by_state: FloatArray  # (row, state): its likelihood
    gradients: Callable[[FloatArray], Parameters]
    """This leads from a gradient in `by_state` to those in the link's log table and in any further parameters."""


@dataclass(frozen=True, eq=False)
class Link:
    """This is P(class | state). Its prior may be centred on what the annotators are like."""

    n_classes: int
    insight: Insight | None = field(default=None, kw_only=True)
    """This is the prior of the weights of annotators' departures, for a link that has them."""

    dims: ClassVar[Dims] = {}
    """These are the dimensions of what `derived` gives."""

    @property
    def priors(self) -> tuple[Normal, ...]:
        """These are the priors of the few parameters that set the table."""
        return ()

    @property
    def is_a_table(self) -> bool:
        """This says whether an item's `chances` follow from its state and `log_table` alone."""
        return self.insight is None

    @property
    def apparent(self) -> FloatArray:
        """This says how far an item in each state looks like each class, whatever its truth, as (class, state)."""
        return np.eye(self.n_classes)

    def crowd(self, parameters: Parameters) -> FloatArray:
        """Return each annotator's part (..., annotator, sum) of the sums that the prior is centred on."""
        return np.empty((1, 0))

    def derived(self, parameters: Parameters, sums: FloatArray) -> Parameters:
        """Return the parameters of the table, from those that have priors and from the sums (..., sum) of `crowd`."""
        return {}

    def log_table(self, parameters: Parameters) -> FloatArray:
        """Return log P(class | state), as (..., class, state)."""
        raise NotImplementedError

    def table(self, parameters: Parameters) -> FloatArray:
        """Return P(class | state), as (..., class, state)."""
        return np.exp(self.log_table(parameters))

    def shifted(self, parameters: Parameters, shift: FloatArray) -> Parameters:
        """Return the parameters of a truth that lies this much higher on the probit scale, for a link that has cuts."""
        raise NotImplementedError

    def chances(self, parameters: Parameters, states: FloatArray, design: Design) -> FloatArray:
        """Return P(class | ratings) as (draw, row, class), from P(state | ratings), of which one draw may serve all."""
        return states @ self.table(parameters).swapaxes(-1, -2)

    def by_insight(self, parameters: Parameters, states: FloatArray, design: Design) -> Any:
        """Return the derivative (row, annotator) of P(positive | ratings) in the insights, for a link that has them."""
        raise NotImplementedError

    def evidence(self, parameters: Parameters, rows: Design, by_class: FloatArray) -> Evidence:
        """Carry a likelihood (row, class) over to the states, at one set of parameters."""
        table = self.table(parameters)
        return Evidence(by_class @ table, lambda by_state: {"link": table * (by_class.T @ by_state)})

    def joint(self, parameters: Parameters, log_weights: FloatArray, table: Any) -> FloatArray:
        """Return P(class, level) as (..., annotator, class, level), from the response's table."""
        return with_levels(log_weights[..., None, :] + self.log_table(parameters), table)


def with_levels(log_joint: FloatArray, table: FloatArray) -> FloatArray:
    """Return P(class, level) as (..., annotator, class, level), from log P(class, state) and the response's table."""
    with_state = np.exp(log_joint) + TINY
    if table.ndim == 4 and len(table) == 1:  # in a point fit, one product serves all draws of the link
        return np.tensordot(with_state, table[0], (-1, 1)).swapaxes(-2, -3)
    return with_state[..., None, :, :] @ table


class Identity(Link):
    """The state is the class."""

    def log_table(self, parameters: Parameters) -> FloatArray:
        return np.where(np.eye(self.n_classes, dtype=bool), 0, IMPOSSIBLE)

    def chances(self, parameters: Parameters, states: FloatArray, design: Design) -> FloatArray:
        return states

    def evidence(self, parameters: Parameters, rows: Design, by_class: FloatArray) -> Evidence:
        return Evidence(by_class, lambda by_state: {})

    def joint(self, parameters: Parameters, log_weights: FloatArray, table: Any) -> FloatArray:
        return np.exp(log_weights)[..., None, :, None] * table
