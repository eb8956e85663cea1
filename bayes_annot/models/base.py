"""What the engines and the results ask of a model.

EM works on one set of parameters. All else works on draws: the same dict with a leading axis on each array.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.design import Design, Layout, binary_design
from bayes_annot.numerics.roc import trapezoid_auc

if TYPE_CHECKING:
    import pymc as pm

type Parameters = dict[str, FloatArray]
type Draws = dict[str, FloatArray]
type Terms = tuple[FloatArray, FloatArray]
"""What the kernel needs: the log prior by (group, state), and the log table by (annotator, state, level)."""


@dataclass(frozen=True, eq=False)
class Expectations:
    """The result of an E-step. Those of separate items add up."""

    log_likelihood: float
    counts: dict[str, FloatArray]

    def __add__(self, other: Self) -> "Expectations":
        counts = {name: value + other.counts[name] for name, value in self.counts.items()}
        return Expectations(self.log_likelihood + other.log_likelihood, counts)


class Solver(Protocol):
    """A model's M-step for one data set, on a flat vector that EM may extrapolate freely."""

    def begin(self, expected: Expectations) -> FloatArray:
        """A first vector, from the counts of a start."""

    def parameters(self, x: FloatArray) -> Parameters: ...

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """A vector at which the expected log likelihood plus the log prior is no lower."""

    def log_prior(self, x: FloatArray) -> float: ...

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple["Solver", float]:
        """The solver after one empirical-Bayes update of its prior's scales, and their largest relative change."""

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        """The parameters to keep, with a mark on those that the data leaves undefined."""


@dataclass(frozen=True)
class Model(ABC):
    """A frozen record of options and priors, with the mathematics of one model."""

    name: ClassVar[str]
    dims: ClassVar[dict[str, tuple[str, ...]]]
    """The named dimensions of each parameter."""
    assumption: ClassVar[str] = (
        "The model assumes that annotators err independently, so it is too sure if some items are hard for everyone."
    )
    """What the model's intervals take for granted, in a sentence."""
    allows_hard_items: ClassVar[bool] = False
    """Whether an item can be hard for every annotator at once."""
    is_generative: ClassVar[bool] = True
    """Baselines are not: they have no prior, no posterior and no PyMC graph."""

    def resolved(self, annotators: pd.Index, ratings_per_item: float) -> Self:
        """The model, with any option that depends on the data filled in."""
        return self

    def design(self, data: Ratings) -> Design:
        return binary_design(data)

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        """The labels along each dimension, other than item and annotator."""
        levels = list(layout.scale.bin_labels)
        return {"truth": list(layout.classes), "response": levels, "boundary": levels[1:]}

    @abstractmethod
    def solver(self, layout: Layout, *, with_prior: bool) -> Solver: ...

    @abstractmethod
    def start(self, design: Design, attempt: int, seed: int) -> Expectations:
        """Counts to begin EM from: the soft vote, then the mean rank, then random disturbances of those."""

    @abstractmethod
    def expect(self, parameters: Parameters, design: Design) -> Expectations:
        """The E-step."""

    @abstractmethod
    def item_log_likelihood(self, draws: Draws, design: Design) -> FloatArray:
        """(draw, row): the log probability of an item's ratings and gold, with its truth summed out."""

    @abstractmethod
    def item_probabilities(self, draws: Draws, design: Design) -> FloatArray:
        """(draw, row, class): the probability of each truth, given the item's ratings and gold."""

    @abstractmethod
    def level_probabilities(self, draws: Draws, design: Design | None) -> FloatArray:
        """(draw, annotator, class, level): the probability of each rating, given the truth."""

    @abstractmethod
    def replicate(self, parameters: Parameters, data: Ratings, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        """New truths for the items of `data`, gold apart, and a new level in place of each of its ratings."""

    def kernel_terms(self, parameters: Parameters, layout: Layout) -> Terms | None:
        """For a model whose E-step is one run of the kernel. Laplace's method is much faster with them."""
        return None

    def cost(self, draws: Draws, design: Design | None) -> int:
        """About how many numbers the work on one draw holds at once, so that callers can size their pieces."""
        rows = design.n_rows * len(design.layout.classes) if design else 0
        return rows + 2 * sum(value[0].size for value in draws.values())

    def for_new_items(self, data: Ratings, layout: Layout) -> Design:
        """The design of new ratings, whose annotators are the fit's and then one who stands for all the others."""
        if len(layout.classes) > 2:  # gold may have shown that a scale's numbers are classes
            data = replace(data, scale=replace(data.scale, ordered=False))
        return replace(self.design(data), layout=replace(layout, has_gold=data.gold is not None), is_new=True)

    def truth_draws(self, draws: Draws, design: Design, rng: np.random.Generator, n: int) -> IntArray:
        """(n, item): draws of the true classes, cycling through the draws of the parameters."""
        below = self.item_probabilities(draws, design)[..., :-1].cumsum(axis=-1)
        chosen = below[np.arange(n) % len(below)][:, design.row]
        return (rng.random((*chosen.shape[:2], 1)) >= chosen).sum(axis=-1)

    def derived(self, draws: Draws, design: Design) -> Draws:
        """What the tables report: `prevalence` unless it is a parameter, and the columns by annotator."""
        table = self.level_probabilities(draws, design)
        if design.layout.binary:
            return {"auc": trapezoid_auc(table[..., 0, :], table[..., 1, :])}
        return {"accuracy": np.einsum("djcc,dc->dj", table, draws["prevalence"])}

    def smooth_roc(self, draws: Draws, false_positive_rate: FloatArray) -> FloatArray | None:
        """(draw, annotator, point): the true positive rate of the latent decision variable, if there is one."""
        return None

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        """The draws relabelled so that higher ratings mean positive, where that leaves the posterior unchanged."""
        return draws

    def link_draws(self, draws: Draws, design: Design, rng: np.random.Generator) -> Draws:
        """Draws of the parameters that stay uncertain even in a point fit."""
        return {}

    def doubts(self, draws: Draws) -> dict[str, Any]:
        """Sentences about some annotators, each with a mask of those whom it concerns."""
        return {}

    def graph(self) -> ModuleType:
        """The `graph.py` beside the model, loaded on demand so that EM never imports PyMC."""
        owner = next(cls for cls in type(self).__mro__ if "dims" in vars(cls))
        return import_module(owner.__module__.rpartition(".")[0] + ".graph")

    def to_pymc(self, data: Ratings) -> "pm.Model":
        """The PyMC model of these ratings, with named dims, to inspect, change or extend."""
        model = self.resolved(data.annotators, len(data) / len(data.items))
        return self.graph().build(model, data, model.design(data), collapsed=False)


def as_draws(parameters: Parameters) -> Draws:
    """A point estimate as a posterior of one draw."""
    return {name: np.asarray(value)[None] for name, value in parameters.items()}


def n_draws(draws: Draws) -> int:
    return max(len(value) for value in draws.values())


def take_draws(draws: Draws, index: slice | IntArray) -> Draws:
    """Some of the draws. A parameter with one draw is common to all, and stays as it is."""
    return {name: value if len(value) == 1 else value[index] for name, value in draws.items()}


def one_draw(draws: Draws, index: int) -> Parameters:
    return {name: value[index % len(value)] for name, value in draws.items()}
