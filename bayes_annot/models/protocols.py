"""What the engines and the tables ask of a model, one small protocol for each job."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Dims, Draws, Parameters

type Notation = dict[str, tuple[tuple[str, ...], FloatArray]]
"""By symbol, these are the dimensions of a parameter and its draws."""


@dataclass(frozen=True, eq=False)
class Expectations:
    """This is the result of an E-step. Those of separate items add up."""

    log_likelihood: float
    counts: dict[str, FloatArray]

    def __add__(self, other: Self) -> "Expectations":
        return Expectations(self.log_likelihood + other.log_likelihood, added(self.counts, other.counts))


def added(first: dict[str, FloatArray], second: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """Return the sums of two sets of counts. Either may lack some names."""
    return first | second | {name: first[name] + second[name] for name in first.keys() & second.keys()}


class ItemSummary(NamedTuple):
    """This is all that the tables need of the items' probabilities, for a run of rows."""

    mean: FloatArray  # (row, class)
    of: Callable[[IntArray], FloatArray]
    """This leads from a class for each row to the draws (draw, row) of its probability."""
    weight: FloatArray  # (row,): the number of items in it


class EStep(Protocol):
    """This is the part of EM that passes over the items."""

    def start(self, design: Design, attempt: int, seed: int) -> Expectations:
        """Return counts to begin from: those of the vote, then of the mean rank, then of random disturbances."""

    def expect(self, parameters: Parameters, design: Design) -> Expectations:
        """Return the log likelihood, and the expected counts that give its gradient."""


class Solver(Protocol):
    """This is a model's prior and M-step for one data set, on a flat vector of unconstrained numbers."""

    @property
    def blocks(self) -> tuple[int, int]:
        """The vector opens with this many blocks of this size, one for each annotator."""

    def begin(self, expected: Expectations) -> FloatArray:
        """Return a first vector, from the counts of a start."""

    def parameters(self, x: FloatArray) -> Parameters:
        """Return the parameters at a vector."""

    def log_prior(self, x: FloatArray) -> float:
        """Return the log prior density of the vector, up to a constant."""

    def gradient(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Return the log posterior's gradient, by Fisher's identity. `expected` must be the E-step at `x`."""

    def maximise(self, x: FloatArray, expected: Expectations) -> FloatArray:
        """Return the vector after an M-step."""

    def ascent(self, x: FloatArray, expected: Expectations) -> tuple[FloatArray, FloatArray]:
        """Return both of the last two, which share most of their work."""

    def with_fitted_spreads(self, x: FloatArray, expected: Expectations) -> tuple["Solver", float]:
        """Return the solver after one empirical-Bayes update of the spreads, and their largest relative change."""

    def estimate(self, x: FloatArray, expected: Expectations) -> Parameters:
        """Return the parameters to keep, with a mark on those that the data leaves undefined."""


class Fittable(Protocol):
    """This is what the engines ask of a model."""

    def n_states(self, layout: Layout) -> int:
        """Return the number of states that the likelihood of an item sums over."""

    def e_step(self, layout: Layout) -> EStep:
        """Return the likelihood's side of EM."""

    def solver(self, design: Design, *, with_prior: bool) -> Solver:
        """Return the parameters' side of EM."""

    def oriented(self, draws: Draws, layout: Layout) -> Draws:
        """Relabel the draws so that higher ratings mean positive, where that leaves the posterior unchanged."""
        return draws


class JudgesItems(Protocol):
    """This is what the tables by item ask of a model."""

    def item_log_likelihood(self, draws: Draws, design: Design) -> FloatArray:
        """Return the log probability (draw, row) of an item's ratings and gold, with its truth summed out."""

    def item_probabilities(self, draws: Draws, design: Design) -> FloatArray:
        """Return the probability (draw, row, class) of each truth, given the item's ratings and gold."""

    def cost(self, draws: Draws, design: Design | None) -> int:
        """Return about how many numbers the work on one draw holds at once, so that callers can size their pieces."""


class ScoresAnnotators(Protocol):
    """This is what the tables of annotators and of parameters ask of a model."""

    def dims(self, layout: Layout) -> Dims:
        """Return the dimensions of each parameter that a fit may hold."""

    def level_probabilities(self, draws: Draws, layout: Layout, design: Design | None = None) -> FloatArray:
        """Return the probability (draw, annotator, class, level) of each rating, given the truth."""

    def derived(self, draws: Draws, design: Design) -> Draws:
        """Return what the tables report: `prevalence`, and the columns by annotator."""

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        """Return the parameters as the model's paper writes them. The draws include those that are derived."""

    def smooth_roc(self, draws: Draws, layout: Layout, false_positive_rate: FloatArray) -> FloatArray | None:
        """Return the true positive rate (draw, annotator, point) of the latent decision variable, if there is one."""
        return None

    def doubts(self, draws: Draws) -> dict[str, Any]:
        """Return sentences about some annotators, each with a mask of those whom it concerns."""
        return {}
