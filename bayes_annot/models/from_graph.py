"""The model behind the fit of a PyMC graph that the user wrote: only the three tables that its ratings were given."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import logsumexp

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.design import ITEM_WEIGHT, Design, Layout, binary_design, graded_design, labelled_design
from bayes_annot.models.draws import Dims, Parameters
from bayes_annot.models.generative import Generative, drawn_truth
from bayes_annot.models.mixture import Mixture
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.hierarchy import Hierarchy
from bayes_annot.models.parts.links import Link
from bayes_annot.models.parts.responses import Response
from bayes_annot.models.parts.states import States
from bayes_annot.models.protocols import Solver
from bayes_annot.models.simulation import with_shared_errors
from bayes_annot.numerics.backend import Array, Backend
from bayes_annot.numerics.mixture import draw_categories, safe_log

WEIGHTS, TABLE, LINK, BY_ITEM = "state_weights", "state_table", "state_link", "item_log_ratio"
"""These name P(state), P(level | state), P(class | state), and log P(state | item) / P(state) in the draws."""
DESIGNS = {"binary": binary_design, "grade": graded_design, "class": labelled_design}


@dataclass(frozen=True)
class FromGraph(Mixture, Generative):
    """The user's own PyMC model gave three tables to `MarginalRatings`, and all else follows from their draws.

        state ~ Categorical(state_weights)
        P(rating = k | state) = state_table[annotator, state, k]
        P(z = c | state) = state_link[state, c]

    Without a link, the states are the classes.
    """

    truth: Literal["binary", "grade", "class"] = "binary"
    states: int = 2
    has_link: bool = False
    repeat_correlation: tuple[float, ...] = (0.0,)

    name: ClassVar = "pymc_model"
    has_prior: ClassVar = False
    assumption: ClassVar = "The model is the user's own, and takes ratings as independent given an item's state."

    def design(self, data: Ratings) -> Design:
        design = DESIGNS[self.truth](replace(data, probabilities=None))
        return replace(design, repeat_correlation=self.repeat_correlation)

    def compose(self, layout: Layout) -> Parts:
        link = _GivenLink(len(layout.classes)) if self.has_link else None
        return _GivenParts(_GivenStates(self.states), _GivenTable({}, layout.n_levels), link)

    def dims(self, layout: Layout) -> Dims:
        return super().dims(layout) | {WEIGHTS: ("state",), BY_ITEM: ("item", "state"), ITEM_WEIGHT: ("item", "truth")}

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        return Mixture.coords(self, layout) | {"state": list(range(self.states))}

    def hierarchy(self, layout: Layout) -> Hierarchy:
        return Hierarchy({})

    def replicate(
        self, parameters: Parameters, data: Ratings, layout: Layout, rng: np.random.Generator
    ) -> tuple[IntArray, IntArray]:
        parts = self.parts(layout)
        log_joint = parts.log_joint(parameters)[None]  # (item or 1, class, state)
        if BY_ITEM in parameters and data.positions is not None:
            log_joint = log_joint + parameters[BY_ITEM][data.positions, None]
        truth = drawn_truth(logsumexp(log_joint, axis=-1), parameters, data, layout, rng)
        given_truth = log_joint[np.arange(len(truth)) % len(log_joint), truth]
        state = draw_categories(np.exp(given_truth - given_truth.max(axis=1, keepdims=True)), rng)
        levels = parts.likelihood.draw(parameters, state, data, rng)
        return truth, with_shared_errors(levels, data, self.repeat_correlation, rng)

    def solver(self, design: Design, *, with_prior: bool) -> Solver:
        raise _needs_the_graph()

    def prior_draw(self, layout: Layout, rng: np.random.Generator) -> Parameters:
        raise _needs_the_graph()

    def page(self, study: Any) -> None:
        raise _needs_the_graph()


def _needs_the_graph() -> DataError:
    return DataError("This model is only the tables of a PyMC model of your own. Give that itself, as pymc_model=.")


@dataclass(frozen=True, eq=False)
class _GivenStates(States):
    n_states: int

    @property
    def size(self) -> int:
        return self.n_states

    @property
    def priors(self) -> tuple[()]:
        return ()

    @property
    def scores(self) -> FloatArray:
        return np.eye(self.size)  # they need have no order

    def log_weights(self, parameters: Parameters) -> FloatArray:
        return safe_log(parameters[WEIGHTS])


class _GivenTable(Response):
    dims: ClassVar = {TABLE: ("annotator", "state", "response")}

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        return {TABLE: np.empty((1, 1, self.n_levels))}

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        return parameters[TABLE]


class _GivenLink(Link):
    dims: ClassVar = {LINK: ("state", "truth")}

    def log_table(self, parameters: Parameters) -> FloatArray:
        return safe_log(parameters[LINK]).swapaxes(-1, -2)


class _GivenParts(Parts):
    def item_log_prior(self, parameters: Parameters, design: Design) -> FloatArray:
        log_prior = super().item_log_prior(parameters, design)
        if design.position is None or BY_ITEM not in parameters:
            return log_prior
        return log_prior + np.moveaxis(parameters[BY_ITEM][..., design.position, :], -2, 0)
