"""From an item's state to its truth."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.parts.hierarchy import log_normal
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import TINY, draw_categories, normalise, safe_log

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

IMPOSSIBLE = -1e30
"""Stands in for the logarithm of zero, so that gradients stay finite."""


@dataclass(frozen=True, eq=False)
class Link:
    """P(class | state). Ratings say nothing of it, so it comes from gold and from a prior.

    The prior is normal in a few coordinates. Its centre is a function of sums over the annotators' parameters.
    """

    n_classes: int
    sd: FloatArray = field(default_factory=lambda: np.empty(0))  # (coordinate,)

    dims: ClassVar[Dims] = {}
    takes_shares: ClassVar[bool] = True
    """Whether a prevalence of the user's can take the place of its prior."""
    is_fitted_by_em: ClassVar[bool] = True
    """If not, EM holds it at its centre, and gold teaches it afterwards."""

    @property
    def coordinates(self) -> tuple[str, ...]:
        return ()

    def log_table(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., class, state)"""
        raise NotImplementedError

    @property
    def apparent(self) -> FloatArray:
        """(class, state): how far an item in each state looks like each class, whatever its truth."""
        return np.eye(self.n_classes)

    def terms(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., annotator, sum): each annotator's part of the sums."""
        return np.empty((1, 0))

    def centre_at(self, sums: Array, xp: Backend = NUMPY) -> Array:
        return sums

    def at(self, point: Array, others: Parameters, xp: Backend = NUMPY) -> Parameters:
        """The parameters at a point (..., coordinate)."""
        return {}

    def centre(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        return self.centre_at(self.terms(parameters, xp).sum(axis=-2), xp)

    def parameters(self, others: Parameters, offset: FloatArray, own: FloatArray | None = None) -> Parameters:
        """`link` is the point's distance from the centre, in the prior's standard deviations."""
        return {"link": offset} | self.at(self.centre(others) + self.sd * offset, others) if self.coordinates else {}

    def sample(self, others: Parameters, rng: np.random.Generator) -> Parameters:
        return self.parameters(others, rng.standard_normal(len(self.sd)))

    def log_prior(self, draws: Draws) -> Draws:
        return {"link": log_normal(draws["link"], 0, 1)} if self.coordinates else {}

    def observed(self, parameters: Parameters, design: Design, weight: Array, *plain: Any) -> tuple[Any, ...]:
        """The structure and inputs of the graph's `MarginalRatings`, from those of a truth that follows the state."""
        return plain

    def declare(self, graph: "Builder", others: Parameters, shares: Array | None) -> Parameters:
        """The parameters in PyMC. `shares` (class,) stands in for any prior of the prevalence."""
        return self.at(self.declared_point(graph, others), others, graph) if self.coordinates else {}

    def declared_point(self, graph: "Builder", others: Parameters) -> Array:
        return self.centre(others, graph) + graph.constant(self.sd) * graph.free("link", "Normal", 0, 1)

    def for_reports(self, parameters: Parameters, design: Design, structure: Any, *given: Any) -> Parameters:
        """What else `by_class` needs in a graph, given the levels, the structure's table and the plain one."""
        return {}

    def allowed(self, gold: IntArray) -> FloatArray:
        """(row, class): 0, or `IMPOSSIBLE` for a class that the row's gold rules out."""
        return np.where((gold[:, None] == np.arange(self.n_classes)) | (gold[:, None] == UNKNOWN), 0, IMPOSSIBLE)

    def by_state(self, parameters: Parameters, log_weight: Array, xp: Backend = NUMPY) -> Array:
        """(row, ..., state): the log of each state's expected weight, from log weights (row, ..., class)."""
        top = log_weight.max(axis=-1, keepdims=True)
        weight = xp.exp(log_weight - top)[..., None, :] @ xp.exp(self.log_table(parameters, xp))
        return top + xp.log(weight[..., 0, :] + TINY)

    def draw(self, log_joint: FloatArray, truth: IntArray, rng: np.random.Generator) -> IntArray:
        """A state for each item of these classes."""
        return draw_categories(np.exp(log_joint)[truth], rng)

    def chances(self, parameters: Parameters, states: FloatArray, design: Design) -> FloatArray:
        """(draw, row, class), from the probabilities (draw, row, state), of which one draw may serve all."""
        return states @ np.exp(self.log_table(parameters)).swapaxes(-1, -2)

    def log_joint(self, draws: Draws, scores: FloatArray, design: Design) -> FloatArray:
        """(row, draw, class): log P(ratings, class), from log P(ratings, state), which it overwrites."""
        total, states = normalise(scores)
        return total[..., None] + safe_log(self.chances(draws, states.swapaxes(0, 1), design)).swapaxes(0, 1)

    def by_class(self, parameters: Parameters, log_weights: Array, table: Array, xp: Backend = NUMPY) -> Array:
        """(..., annotator, class, level), from the table by state."""
        joint = xp.exp(log_weights[..., None, :] + self.log_table(parameters, xp)) + TINY
        given = joint / joint.sum(axis=-1, keepdims=True)
        if isinstance(table, np.ndarray) and table.ndim == 4 and len(table) == 1:  # one product serves all draws
            return np.tensordot(given, table[0], (-1, 1)).swapaxes(-2, -3)
        return given[..., None, :, :] @ table


class Identity(Link):
    """The state is the class."""

    def log_table(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        return xp.constant(np.where(np.eye(self.n_classes, dtype=bool), 0, IMPOSSIBLE))

    def by_state(self, parameters: Parameters, log_weight: Array, xp: Backend = NUMPY) -> Array:
        return log_weight

    def draw(self, log_joint: FloatArray, truth: IntArray, rng: np.random.Generator) -> IntArray:
        return truth

    def chances(self, parameters: Parameters, states: FloatArray, design: Design) -> FloatArray:
        return states

    def log_joint(self, draws: Draws, scores: FloatArray, design: Design) -> FloatArray:
        return scores

    def by_class(self, parameters: Parameters, log_weights: Array, table: Array, xp: Backend = NUMPY) -> Array:
        return table
