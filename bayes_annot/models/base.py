"""What the engines, the results and the analyses may ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.design import Design, Layout, binary_design
from bayes_annot.models.draws import Dims, Draws, Parameters

type KernelTerms = tuple[FloatArray, FloatArray]
"""What the kernel needs: the log prior by (group, state), and the log table by (annotator, state, level)."""
type Notation = dict[str, tuple[tuple[str, ...], FloatArray]]
"""By symbol, the dimensions of a parameter and its draws."""

NAMED: dict[str, type["Model"]] = {}
"""Every model class that this process has defined. A saved fit holds only the name, so opening it runs no code."""


@dataclass(frozen=True, eq=False)
class Expectations:
    """The result of an E-step. Those of separate items add up."""

    log_likelihood: float
    counts: dict[str, FloatArray]

    def __add__(self, other: Self) -> "Expectations":
        counts = {name: value + other.counts[name] for name, value in self.counts.items()}
        return Expectations(self.log_likelihood + other.log_likelihood, counts)


class ItemSummary(NamedTuple):
    """All that the tables need of `item_probabilities`, for a run of rows."""

    mean: FloatArray  # (row, class)
    of: Callable[[IntArray], FloatArray]
    """From a class for each row to the draws (draw, row) of its probability."""


class Solver(Protocol):
    """A model's M-step for one data set, on a flat vector that EM may extrapolate freely."""

    @property
    def blocks(self) -> tuple[int, int]:
        """The vector opens with this many blocks of this size, each of which takes a Newton step of its own."""

    def begin(self, expected: Expectations) -> FloatArray:
        """A first vector, from the counts of a start."""

    def parameters(self, x: FloatArray) -> Parameters: ...

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """A vector at which the expected log likelihood plus the log prior is no lower."""

    def propose(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Such a step without its safeguards, for a caller who checks the objective itself."""

    def log_prior(self, x: FloatArray) -> float: ...

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Of the objective, by Fisher's identity: `expected` must be the E-step at `x`."""

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple["Solver", float]:
        """The solver after one empirical-Bayes update of its prior's scales, and their largest relative change."""

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        """The parameters to keep, with a mark on those that the data leaves undefined."""


@dataclass(frozen=True)
class Model(ABC):
    """A frozen record of options and priors, with the mathematics of one model or baseline."""

    name: ClassVar[str]
    assumption: ClassVar[str] = (
        "The model assumes that annotators err independently, so it is too sure if some items are hard for everyone."
    )
    """What the model's intervals take for granted, in a sentence."""
    allows_hard_items: ClassVar[bool] = False
    """Whether an item can be hard for every annotator at once."""
    has_free_tables: ClassVar[bool] = False
    """Whether each cell of an annotator's table is a parameter, so that the table shows any habit of their own."""
    uses_features: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ()
    """What `derived` adds to the table of annotators."""

    def __init_subclass__(cls) -> None:
        if "compose" in vars(cls) and "name" not in vars(cls):  # or its fits would open as its parent's
            cls.name = cls.__name__
        if "name" in vars(cls):
            NAMED[cls.name] = cls

    @property
    def is_density(self) -> bool:
        """Its likelihood is not a probability of the ratings, so it cannot be compared with other models'."""
        return False

    @property
    def places_the_cut(self) -> bool:
        """Whether it knows where positive begins, even if all the ratings lie in one half of the scale."""
        return True

    @property
    def positive_from(self) -> Any:
        """The level at which the user said that positive begins, or None."""
        return None

    def method(self, asked: str) -> str:
        """The method that it is fitted by, when this one is asked for."""
        return asked

    def for_study(self, data: Ratings, *, with_prior: bool = True) -> tuple[Ratings, Self]:
        """The ratings and the model, each with what formulas and the study's structure add."""
        if data.reference:
            raise DataError(
                f'The model "{self.name}" would let other annotators outvote the reference. For a truth that is binary '
                "or a grade, leave out the model. For classes, give the labels that the reference agrees on as gold."
            )
        return data if data.covariates is None else replace(data, covariates=None), self

    def for_posterior(self, size: int) -> Self:
        """The model, ready to work through this many draws of its parameters."""
        return self

    def without_items(self) -> Self:
        """The model, with nothing in it that came from single items."""
        return self

    def with_formulas(self, formulas: Any) -> Self:
        remedy = "Its features take their place" if self.uses_features else "Leave out the model"
        raise DataError(f'The model "{self.name}" takes no formulas. {remedy}.')

    def resolved(self, annotators: pd.Index, ratings_per_item: float) -> Self:
        """The model, with any option that depends on the data filled in."""
        return self

    def design(self, data: Ratings) -> Design:
        return binary_design(data)

    @abstractmethod
    def dims(self, layout: Layout) -> Dims:
        """Those of each parameter that a fit may hold."""

    def coords(self, layout: Layout) -> dict[str, list[Any]]:
        """The labels along each dimension, other than item and annotator."""
        levels = list(layout.scale.bin_labels)
        return {"truth": list(layout.classes), "response": levels, "boundary": levels[1:]}

    def n_states(self, layout: Layout) -> int:
        """How many the likelihood of an item sums over."""
        return len(layout.classes)

    def n_sources(self, layout: Layout) -> int:
        """How many annotators, or groups of them, err independently of each other."""
        return layout.n_annotators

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
    def level_probabilities(self, draws: Draws, layout: Layout, design: Design | None = None) -> FloatArray:
        """(draw, annotator, class, level): the probability of each rating, given the truth."""

    @abstractmethod
    def derived(self, draws: Draws, design: Design) -> Draws:
        """What the tables report: `prevalence`, and the columns by annotator."""

    @abstractmethod
    def notation(self, draws: Draws, layout: Layout) -> Notation:
        """The parameters as the model's paper writes them. The draws include those that are derived."""

    def kernel_terms(self, parameters: Parameters, layout: Layout) -> KernelTerms | None:
        """For a model whose E-step is one run of the kernel. Laplace's method is much faster with them."""
        return None

    def cost(self, draws: Draws, design: Design | None) -> int:
        """About how many numbers the work on one draw holds at once, so that callers can size their pieces."""
        rows = design.n_rows * self.n_states(design.layout) if design else 0
        return rows + 2 * sum(value[0].size for value in draws.values())

    def item_summaries(self, draws: Draws, design: Design) -> Iterator[ItemSummary] | None:
        """For a model that has a quicker way to them than through the draws of every class."""
        return None

    def item_cost(self, draws: Draws, design: Design) -> int:
        """The same for `item_probabilities`, beyond its result."""
        return self.cost(draws, design)

    def for_new_items(self, data: Ratings, layout: Layout) -> Design:
        """The design of new ratings, whose annotators are the fit's and then one who stands for all the others."""
        if len(layout.classes) > 2 and not layout.is_graded:  # gold may have shown that a scale's numbers are classes
            data = replace(data, scale=replace(data.scale, ordered=False))
        return replace(self.design(data), layout=replace(layout, has_gold=data.gold is not None), is_new=True)

    def truth_draws(self, draws: Draws, design: Design, rng: np.random.Generator, n: int) -> IntArray:
        """(n, item): draws of the true classes, cycling through the draws of the parameters."""
        below = self.item_probabilities(draws, design)[..., :-1].cumsum(axis=-1)
        chosen = below[np.arange(n) % len(below)][:, design.row]
        return (rng.random((*chosen.shape[:2], 1)) >= chosen).sum(axis=-1)

    def smooth_roc(self, draws: Draws, layout: Layout, false_positive_rate: FloatArray) -> FloatArray | None:
        """(draw, annotator, point): the true positive rate of the latent decision variable, if there is one."""
        return None

    def recentred(self, draws: Draws, mode: Parameters, layout: Layout) -> Draws:
        """Normal draws about the mode, corrected for any skew of the posterior that the model knows of."""
        return draws

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        """The draws relabelled so that higher ratings mean positive, where that leaves the posterior unchanged."""
        return draws

    def link_draws(self, draws: Draws, design: Design, rng: np.random.Generator) -> Draws:
        """Draws of the parameters that stay uncertain even in a point fit."""
        return {}

    def unscored(self, draws: Draws) -> Any:
        """(draw, annotator), or plain False: a mask of those whose score is undefined."""
        return np.asarray(False)

    def doubts(self, draws: Draws) -> dict[str, Any]:
        """Sentences about some annotators, each with a mask of those whom it concerns."""
        return {}

    def to_pymc(self, data: Ratings, prevalence: Any = None, evidence: Any = None) -> Any:
        raise DataError(f'"{self.name}" is a baseline and has no PyMC model. Use "empirical_roc" or another model.')
