"""What makes items differ in their prior: facts about them, or a classifier's probabilities."""

from typing import NamedTuple, Protocol

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Dims, Draws, Parameters
from bayes_annot.models.parts.priors import Prior


class TermDerivatives(NamedTuple):
    """These are the log likelihood's derivatives in a term's parameters, and what the term does to the states'."""

    gradient: FloatArray
    information: FloatArray
    states: FloatArray
    """These stand in for the expected items by state, in the gradient and the information of the states' weights."""


class ItemTerm(Protocol):
    """This is a factor on each item's prior probability of each state."""

    @property
    def priors(self) -> tuple[Prior, ...]: ...

    @property
    def dims(self) -> Dims:
        """These are the dimensions of what `derived` gives."""

    def derived(self, parameters: Parameters, design: Design | None) -> Parameters:
        """Return the normalising constants. `design` has all the fitted items, and is None in a draw from the prior."""

    def log_ratio(self, parameters: Parameters, design: Design) -> FloatArray | None:
        """Return the log of the factor, as (..., row, state), or None if these items lack what it needs."""

    def sums(self, parameters: Parameters, design: Design, items: FloatArray) -> Parameters:
        """Return the E-step's sums, from the expected items (row, state)."""

    def derivatives(self, parameters: Parameters, counts: Parameters) -> TermDerivatives:
        """Return the derivatives, from the sums over all items."""

    def mirrored(self, draws: Draws) -> Draws:
        """Return the parameters that change when the states are reversed."""
        return {}
