"""The options and priors of the model of preferences."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bayes_annot.data.pairs import Pairs
from bayes_annot.errors import DataError
from bayes_annot.models.formulas.syntax import checked as checked_formulas
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.models.simulation import Simulation
from bayes_annot.signatures import check_fields, check_numbers, checked

type Spread = tuple[float, float]
"""This is the median and the log sd of a standard deviation's log-normal prior. A log sd of 0 fixes it."""

FLAT = 1e4
"""A normal prior with this sd stands for none."""


class Effect(NamedTuple):
    """An effect has a normal value for each member of a dimension, or one value if it has no dimension."""

    dim: str | None
    size: int
    spread: Spread
    mean: float = 0.0


@dataclass(frozen=True)
class Preference:
    """Bradley and Terry's model, with annotators' own skill and bias, objects that vary by prompt, and ties.

        quality = score[object] + prompt_effect[object, prompt] + favour[object] + prompt_favour[object, prompt]
        x = discrimination[annotator] × (quality of the left − quality of the right) + position_bias[annotator] + bias
        t = exp(log_tie[annotator] + prompt_tie[prompt])
        P(left) = logistic(x − t),  P(right) = logistic(−x − t),  and the rest is a tie

    The favours exist only with a reference, and are shared by all annotators outside it. `bias` is a regression on the
    terms of `formulas={"bias": ...}`, whose standardised coefficients have the prior sd `coefficient_sd`.

    Every effect is normal, and each option `..._spread` is the median and the log sd of the log-normal prior of its
    standard deviation. None leaves the effect out. Discrimination averages 1 over the comparisons. The typical position
    bias has the prior sd `position_sd`, and `typical_tie` is the mean and sd of the typical log_tie.
    """

    score_spread: Spread = (1.0, 0.7)
    prompt_spread: Spread | None = (0.7, 0.5)
    favour_spread: Spread | None = (0.45, 0.3)
    prompt_favour_spread: Spread | None = (0.6, 0.2)
    discrimination_spread: Spread | None = (0.5, 0.5)
    position_sd: float | None = 0.5
    position_spread: Spread | None = (0.3, 0.7)
    typical_tie: tuple[float, float] = (-0.7, 1.5)
    tie_spread: Spread | None = (0.5, 0.5)
    prompt_tie_spread: Spread | None = (0.3, 0.5)
    coefficient_sd: float = 1.5
    formulas: Mapping[str, str] | None = field(default=None, hash=False)

    name: ClassVar = "preference"

    def __post_init__(self) -> None:
        check_fields(self)
        for name in (one.name for one in fields(self) if one.name.endswith("_spread")):
            if (spread := getattr(self, name)) is not None:
                check_numbers(name, spread, 2, lambda x: x >= 0, "a median and a log sd, like (0.5, 0.5)")
                check_numbers(name, spread[0], 1, lambda x: x > 0, "a median above zero, or None for no such effect")
        check_numbers("typical_tie", self.typical_tie, 2, lambda _: True, "a mean and an sd")
        sds = {
            "typical_tie": self.typical_tie[1],
            "position_sd": self.position_sd,
            "coefficient_sd": self.coefficient_sd,
        }
        for name, sd in sds.items():
            if sd is not None:
                check_numbers(name, sd, 1, lambda x: x > 0, "an sd above zero")
        object.__setattr__(self, "formulas", checked_formulas(self.formulas, ("bias",)) or None)

    def bradley_terry(self) -> Self:
        """Return the model with scores alone, and no prior. With ties it is Rao and Kupper's."""
        absent: dict[str, Any] = {one.name: None for one in fields(self) if one.name.endswith("_spread")}
        flat: dict[str, Any] = {"score_spread": (FLAT, 0.0), "typical_tie": (0.0, FLAT), "coefficient_sd": FLAT}
        return replace(self, **absent | flat, position_sd=None)

    def layout(self, data: Pairs) -> PairLayout:
        """Describe the study as this model sees it."""
        return PairLayout.of(data, (self.formulas or {}).get("bias"))

    def effects(self, layout: PairLayout) -> dict[str, Effect]:
        """List the effects that the model has and the study can show. Annotators' are departures from the typical."""
        n_objects, n_annotators, n_prompts = len(layout.objects), len(layout.annotators), len(layout.prompts)
        n_terms, are_several = len(layout.terms.names) if layout.terms else 0, n_annotators > 1
        has_reference = layout.is_reference.any()
        typical_position = None if self.position_sd is None else (self.position_sd, 0.0)
        wanted = {
            "prompt_effect": ("cell", len(layout.cells), self.prompt_spread, n_prompts),
            "prompt_favour": ("cell", len(layout.cells), self.prompt_favour_spread, n_prompts and has_reference),
            "prompt_tie": ("prompt", n_prompts, self.prompt_tie_spread, n_prompts and layout.has_ties),
            "discrimination": ("annotator", n_annotators, self.discrimination_spread, are_several),
            "position_bias": ("annotator", n_annotators, self.position_spread, are_several and layout.has_order),
            "log_tie": ("annotator", n_annotators, self.tie_spread, are_several and layout.has_ties),
            "favour": ("object", n_objects, self.favour_spread, has_reference),
            "score": ("object", n_objects, self.score_spread, True),
            "bias_standard": ("bias_term", n_terms, (self.coefficient_sd, 0.0), n_terms),
            "typical_position_bias": (None, 1, typical_position, layout.has_order),
        }
        found = {name: Effect(dim, n, spread) for name, (dim, n, spread, shows) in wanted.items() if spread and shows}
        if layout.has_ties:
            found["typical_log_tie"] = Effect(None, 1, (self.typical_tie[1], 0.0), self.typical_tie[0])
        return found

    @checked
    def to_pymc(self, data: Pairs) -> Any:
        """The PyMC model of these comparisons. Inside a `with pm.Model()` block, it adds to that model."""
        from bayes_annot.models.preference.graph import graph_of  # imports PyMC

        return graph_of(self, self.layout(data), data)

    @checked
    def simulate(
        self,
        n_comparisons: int = 1000,
        n_objects: int = 8,
        n_annotators: int = 5,
        n_prompts: int = 0,
        *,
        ties: bool = True,
        parameters: Mapping[str, ArrayLike] | None = None,
        seed: int | None = None,
    ) -> Simulation[Pairs]:
        """Draw a study of random pairs. Its `ratings` are the `Pairs`, and its `truth` is the objects' scores.

        Parameters come from the prior, apart from those in `parameters`, which go by their names in a fit's posterior.
        """
        from bayes_annot.models.preference.simulation import simulate

        if (
            n_objects < 2
            or n_annotators < 1
            or n_prompts < 0
            or n_comparisons < max(n_objects, n_annotators, n_prompts)
        ):
            raise DataError(
                "A simulation needs n_objects of 2 or more, and n_comparisons enough for each to take part."
            )
        sizes = n_comparisons, n_objects, n_annotators, n_prompts
        return simulate(replace(self, formulas=None), *sizes, ties, parameters or {}, np.random.default_rng(seed))
