"""Which method "auto" picks, and why.

It goes by the costs that `budget` works out from a study's sizes for a reference machine, and so picks alike on all.
"""

from typing import NamedTuple

from bayes_annot.data.phrases import option
from bayes_annot.inference.budget import GIB
from bayes_annot.progress import duration

NUTS_SECONDS = 10.0
"""NUTS is picked if it samples in so many seconds."""
INTERVAL_SECONDS, INTERVAL_BYTES = 300.0, 4 * GIB
"""Draws are worth so much time and memory."""


class Costs(NamedTuple):
    """These are what the two methods with draws would take on a study."""

    nuts_seconds: float | None
    """This is None on a cluster, where NUTS does not run."""
    laplace_seconds: float
    laplace_bytes: int


class Choice(NamedTuple):
    """This is a method, with the sentences that the summary and the report give for it."""

    method: str
    reason: str


def choose_method(costs: Costs, *, wants_draws: bool = False, is_far_from_normal: bool = False) -> Choice:
    """Pick NUTS if it is quick, Laplace's method if that can be afforded, and otherwise the posterior's peak.

    Where the posterior is known to be far from normal, NUTS is worth as long a wait as any intervals are.
    """
    patience = INTERVAL_SECONDS if is_far_from_normal else NUTS_SECONDS
    if costs.nuts_seconds is not None and costs.nuts_seconds <= patience:
        return Choice("nuts", 'The method "auto" picked NUTS, which gives the full posterior.')

    ask_for_nuts = f"For the full posterior, fit {'in one process ' * (costs.nuts_seconds is None)}with "
    ask_for_nuts += f"{option('method', 'nuts')}."
    is_too_long = costs.laplace_seconds > INTERVAL_SECONDS
    if wants_draws or not (is_too_long or costs.laplace_bytes > INTERVAL_BYTES):
        why = "does not run on a cluster" if costs.nuts_seconds is None else _would_take(costs.nuts_seconds)
        return Choice("laplace", f'The method "auto" picked Laplace\'s approximation, as NUTS {why}. {ask_for_nuts}')

    why = _would_take(costs.laplace_seconds) if is_too_long else f"would need {costs.laplace_bytes / GIB:,.0f} GiB"
    return Choice(
        "map",
        f'The method "auto" picked the posterior mode, as even Laplace\'s approximation {why}. To wait for it, fit '
        f"with {option('method', 'laplace')}. {ask_for_nuts}",
    )


def _would_take(seconds: float) -> str:
    return f"would take about {duration(seconds)} on two cores"
