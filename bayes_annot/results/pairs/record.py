"""All that a fit of pairwise comparisons holds."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import xarray as xr

from bayes_annot.data.pairs import Pairs
from bayes_annot.models.draws import Draws
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.models.preference.model import Preference
from bayes_annot.results.posterior import as_dataset, as_draws_of
from bayes_annot.results.record import Groups, once
from bayes_annot.results.run import Run

OF_PROMPTS = ("prompt_effect", "prompt_favour", "prompt_tie")
"""These effects are too many to keep in every draw."""
DIMS = {
    **dict.fromkeys(("score", "favour"), ("object",)),
    **dict.fromkeys(("discrimination", "position_bias", "log_tie"), ("annotator",)),
    **dict.fromkeys(("bias_standard", "bias_coefficients"), ("bias_term",)),
    **dict.fromkeys(("prompt_effect", "prompt_favour"), ("cell",)),
    "prompt_tie": ("prompt",),
}


@dataclass(frozen=True, eq=False, repr=False)
class PairRecord:
    """A record holds the fitted model with its comparisons, its draws and the account of its run."""

    model: Preference
    data: Pairs | None
    layout: PairLayout
    groups: Groups
    run: Run
    _answers: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @cached_property
    def draws(self) -> Draws:
        """These are the draws of all but the prompts' effects. A point fit has one."""
        return as_draws_of([self.groups["posterior"]], {})

    @cached_property
    def joint_draws(self) -> Draws:
        """These are a few draws of every effect, the prompts' included. Even a fit by "map" has them."""
        return as_draws_of([self.groups["joint_posterior"]], {})

    @property
    def is_point(self) -> bool:
        """This says whether the fit has no intervals."""
        return self.run.method in ("ml", "map")

    @property
    def best_draws(self) -> Draws:
        """These are the most draws that the fit has, from which its estimates are averaged."""
        return self.joint_draws if self.is_point else self.draws

    @property
    def _pairs(self) -> Self:
        return self

    def cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute an answer once."""
        return once(self._answers, key, compute)

    def with_run(self, **changes: Any) -> Self:
        """Return a copy with these fields of its run changed."""
        return replace(self, run=replace(self.run, **changes))


@runtime_checkable
class FittedPairs(Protocol):
    """This is a `Fit` of comparisons, as the layers below it know one."""

    @property
    def _pairs(self) -> PairRecord: ...


def as_groups(layout: PairLayout, draws: Draws, joint: Draws, stats: xr.Dataset | None) -> Groups:
    """Lay the draws out as ArviZ does."""
    labels = {"object": layout.objects, "annotator": layout.annotators, "prompt": layout.prompts}
    labels |= {"bias_term": layout.terms.names} if layout.terms else {}
    # A saved fit comes back in this order of memory, and so its sums round alike.
    draws, joint = ({name: np.ascontiguousarray(value) for name, value in one.items()} for one in (draws, joint))
    kept = {name: value for name, value in draws.items() if name not in OF_PROMPTS}
    groups = {
        "posterior": as_dataset(kept, 1 if stats is None else stats.sizes["chain"], DIMS, labels),
        "joint_posterior": as_dataset(joint, 1, DIMS, labels),
    }
    return groups if stats is None else groups | {"sample_stats": stats}
