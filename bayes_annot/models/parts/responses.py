"""How an annotator rates an item in each state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import logsumexp

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.parts.hierarchy import Hierarchy, Kinds, is_pooled
from bayes_annot.models.parts.thresholds import Thresholds
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import (
    PREDICTION_FLOOR,
    Sums,
    cell_counts,
    cell_scores,
    draw_categories,
    expected_counts,
    safe_log,
)
from bayes_annot.numerics.newton import Information, scoring
from bayes_annot.numerics.roc import trapezoid_auc

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder


@dataclass(frozen=True, eq=False)
class Response(ABC):
    """A new response needs `table`, and `parameters` unless they are its effects. All else has a default.

    Both are written with `xp`, which is NumPy for EM and PyTensor for the graph, and allow leading axes.
    """

    kinds: Kinds
    n_levels: int

    mirrored: ClassVar[tuple[str, ...]] = ()
    """The effects and parameters that change sign when the states are reversed. The first is the annotator's skill."""
    dims: ClassVar[Dims] = {"thresholds": ("annotator", "boundary"), "confusion": ("annotator", "truth", "response")}
    """Of the parameters that are more than one number an annotator."""
    held: ClassVar[tuple[str, ...]] = ()
    """The kinds whose spread the counts say too little of, so that EM holds it at the prior's median."""
    is_independent: ClassVar[bool] = True
    """Whether ratings are independent given the item's state."""

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        """What the table depends on and a fit reports, from the effects (..., annotator) of each kind."""
        return effects

    @abstractmethod
    def table(self, parameters: Parameters, xp: Backend) -> Array:
        """(..., annotator, state, level): P(level | state)."""

    @property
    def xp(self) -> Backend:
        """For work on the tables of many annotators or draws."""
        return NUMPY

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.kinds)

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.n_levels)

    @cached_property
    def parameter_dims(self) -> Dims:
        known = self.hierarchy.views | self.dims
        return {name: known.get(name, ("annotator",)) for name in self.at(self.hierarchy.mean[None])}

    def kind_for(self, role: str) -> str | None:
        """The kind of effect that a formula for "skill" or "leniency" predicts, if there is one."""
        names = (*self.mirrored[:1], "skill", "acuity", "discrimination") if role == "skill" else (role,)
        return next((name for name in names if name in self.kinds), None)

    def of(self, who: IntArray | slice) -> Self:
        """The response of some of the annotators."""
        return self

    def at(self, effects: FloatArray) -> Parameters:
        """The parameters at effects (..., annotator, effect)."""
        return self.parameters(self.hierarchy.named(effects), NUMPY)

    def log_table(self, parameters: Parameters) -> FloatArray:
        return safe_log(self.table(parameters, NUMPY))

    def fit_to(self, effects: FloatArray, counts: FloatArray) -> FloatArray:
        """(annotator,): Σ counts × log_table."""
        return np.einsum("jsk,jsk->j", counts, self.log_table(self.at(effects)))

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Information]:
        """The gradient of Σ counts × log_table in the effects, and its curvature. Deriving them only gains speed."""
        return scoring(lambda trial: self.log_table(self.at(trial)), effects, counts)

    def guess(self, counts: FloatArray) -> FloatArray:
        """(annotator, effect): where the first M-step begins."""
        return np.tile(self.hierarchy.mean, (len(counts), 1))

    def flat(self) -> Self:
        """The response as maximum likelihood fits it."""
        return self

    def undefined(self, effects: FloatArray, counts: FloatArray) -> Parameters:
        """Marks on the annotators whose ML estimate does not exist."""
        return {}

    def lean(self, parameters: Parameters, xp: Backend) -> Array:
        """(..., annotator): above zero for one who rates the later states higher."""
        table = self.table(parameters, xp)
        return trapezoid_auc(table[..., 0, :], table[..., -1, :]) - 0.5

    def reversed(self, draws: Draws) -> Draws:
        """The parameters that change when the states are reversed."""
        flipped = {name: -draws[name] for name in self.mirrored if name in draws}
        return flipped | self.hierarchy.mirrored(draws, self.mirrored)

    def scores(self, parameters: Parameters, design: Design) -> FloatArray:
        """(row, ..., state): log P(the row's ratings | state)."""
        return cell_scores(design.counts, self.log_table_for(parameters, design))

    def swept(self, parameters: Parameters, design: Design, log_prior: FloatArray) -> Sums | None:
        """A whole E-step at once, as `expected_counts` gives, if the response has a quick way to it."""
        if not self.is_independent:
            return None
        total, groups, cells = expected_counts(design, log_prior, self.log_table(parameters))
        return total, groups, np.ascontiguousarray(cells)

    def states(self, draws: Draws, design: Design, log_weights: FloatArray) -> FloatArray | None:
        """(draw, row, state): P(state | the row's ratings), if the response has a quicker way to it than `scores`."""
        return None

    def counts(self, parameters: Parameters | None, design: Design, weighted: FloatArray) -> FloatArray:
        """What `linearise` takes, from the expected number of items of each row in each state."""
        return cell_counts(design, weighted, self.n_levels)

    def log_table_for(self, parameters: Parameters, design: Design) -> FloatArray:
        """For new items it has one more annotator, who is the average of the population.

        An ML fit has no population. It takes the average of its own annotators by their ratings, and floors its zeros.
        """
        log_table = safe_log(self.table(parameters, self.xp))
        if not design.is_new:
            return log_table
        if is_pooled(parameters):
            population = self.parameters(self.hierarchy.population_sample(parameters), NUMPY)
            anyone = safe_log(self.table(population, NUMPY).mean(axis=-3, keepdims=True))
        else:
            share = design.layout.n_ratings / design.layout.n_ratings.sum()
            log_table = np.maximum(log_table, np.log(PREDICTION_FLOOR))
            anyone = logsumexp(log_table, axis=-3, b=share[:, None, None], keepdims=True)
        return np.concatenate([log_table, anyone], axis=-3)

    def within(self, by_state: FloatArray) -> FloatArray:
        """Probabilities (..., state), shared out over the states of `log_table` if it has more."""
        return by_state

    def draw(self, parameters: Parameters, state: IntArray, data: Ratings, rng: np.random.Generator) -> IntArray:
        """A level for each rating of items in these states."""
        return draw_categories(self.table(parameters, NUMPY)[data.annotator_codes, state[data.item_codes]], rng)

    def observed(self, graph: "Builder", parameters: Parameters, data: Ratings, group: IntArray) -> tuple[Any, Array]:
        """The structure and the table of the graph's `MarginalRatings`."""
        structure = graph.Independent(data.item_codes, data.annotator_codes, group, self.n_levels)
        return structure, self.table(parameters, graph)


@dataclass(frozen=True, eq=False)
class FreeTable(Response):
    """The table is itself the parameter, `confusion`."""

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        return {"confusion": xp.softmax(self.logits(effects, xp), axis=-1)}

    def logits(self, effects: Parameters, xp: Backend) -> Array:
        """(..., annotator, state, level): its logarithm, up to a constant in each row."""
        return np.zeros((1, 1, self.n_levels))

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        return parameters["confusion"]

    def reversed(self, draws: Draws) -> Draws:
        return super().reversed(draws) | {"confusion": draws["confusion"][..., ::-1, :]}
