"""What the models of formats 1 and 2 have in common."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bayes_annot.data.ratings import Ratings
from bayes_annot.models.composed import Composed
from bayes_annot.models.draws import Parameters
from bayes_annot.models.latent_trait.response import Graded, Grouped
from bayes_annot.numerics.backend import Backend


@dataclass(frozen=True)
class Earlier(Composed):
    """This is a model that only answers for its saved draws. Asked to take on a study, it gives way to today's."""

    earlier_format: int = field(default=2, kw_only=True)

    successor: ClassVar[type[Composed]]
    kept: ClassVar[tuple[str, ...]] = ()
    """These options mean the same in today's model."""
    has_prior: ClassVar = False

    def for_study(self, data: Ratings, **options: Any) -> tuple[Ratings, Any]:
        kept = {name: getattr(self, name) for name in ("known", "formulas", *self.kept)}
        return self.successor(**kept).for_study(data, **options)


class RawGraded(Graded):
    """The effects are the discrimination itself, and those of the thresholds in its units."""

    mirrored: ClassVar = ("discrimination",)

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        return {"discrimination": effects["discrimination"], "thresholds": self.thresholds(effects)}


class RawGrouped(Grouped):
    """This is the same, for annotators in groups."""

    mirrored: ClassVar = ("discrimination",)

    @cached_property
    def alone(self) -> Graded:
        return RawGraded(self.kinds, self.n_levels, self.nodes)

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        return self.alone.parameters(effects, xp) | {"loading": np.exp(effects["log_loading"]) * (self.group > 0)}


def recast[T](part: Any, kind: type[T], **changes: Any) -> T:
    """Return one of today's parts as an instance of its earlier subclass."""
    return kind(**{own.name: getattr(part, own.name) for own in fields(part)} | changes)


def in_raw_units(response: Any) -> Graded:
    """Return a graded response whose first effect is the discrimination, and not the acuity."""
    kinds = {"discrimination" if name == "acuity" else name: prior for name, prior in response.kinds.items()}
    return recast(response, RawGrouped if isinstance(response, Grouped) else RawGraded, kinds=kinds)
