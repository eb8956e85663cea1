"""What a fit holds. `Fit` adds the questions that a user can ask of it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
import xarray as xr

from bayes_annot.arrays import IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.design import ITEM_WEIGHT, Design, Layout
from bayes_annot.models.draws import Draws
from bayes_annot.models.generative import Generative
from bayes_annot.results.chunks import thinned
from bayes_annot.results.consensus import consensus_table, summaries
from bayes_annot.results.posterior import as_draws_of
from bayes_annot.results.run import Run

type Groups = dict[str, xr.Dataset]


class Study(NamedTuple):
    """What a fit knows of its annotators, even without its ratings."""

    annotator_data: pd.DataFrame | None = None
    reference: tuple[Any, ...] = ()
    leniency: tuple[float, ...] | None = None
    """By annotator, in a fit that has left out the measurements that it is worked out from."""


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    model: Model
    data: Ratings | None
    """The ratings, unless the fit was saved without them."""
    layout: Layout
    annotator_ids: pd.Index
    made: Groups | Callable[[], Groups]
    """The `groups`, or what makes them when they are first needed."""
    run: Run
    study: Study

    @classmethod
    def of(cls, model: Model, data: Ratings, design: Design, groups: Groups | Callable[[], Groups], run: Run) -> Self:
        study = Study(data.annotator_data, data.reference)
        return cls(model, data, design.layout, data.annotators, groups, run, study).with_design(design)

    @cached_property
    def groups(self) -> Groups:
        return self.made() if callable(self.made) else self.made

    @property
    def conditions(self) -> pd.DataFrame | None:
        """By annotator, their `reader` and `condition`."""
        facts = self.study.annotator_data
        return facts[["reader", "condition"]] if facts is not None and "condition" in self.run.read_options else None

    @property
    def _record(self) -> Self:
        return self

    def cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """An answer that the files, the summary and the report of one run all need is worked out once."""
        answers = vars(self).setdefault("_answers", {})
        if key not in answers:
            answers[key] = compute()
        return answers[key]

    def with_design(self, design: Design) -> Self:
        """The record, spared from building its design again."""
        vars(self)["design"] = design
        return self

    def with_draws(self, draws: Draws) -> Self:
        """The record, which can then label items without first scoring its annotators."""
        vars(self)["draws"] = self.parameters_among(draws)
        return self

    def with_run(self, **changes: Any) -> Self:
        changed = replace(self, run=replace(self.run, **changes))
        vars(changed).update({name: value for name, value in vars(self).items() if name not in ("run", "_answers")})
        return changed

    @cached_property
    def values(self) -> Draws:
        """The draws of every variable, derived ones included."""
        return as_draws_of(
            (self.groups[g] for g in ("posterior", "link_posterior") if g in self.groups), self.run.renamed
        )

    @cached_property
    def draws(self) -> Draws:
        """The draws of the model's parameters."""
        return self.parameters_among(self.values)

    def parameters_among(self, values: Draws) -> Draws:
        dims = self.model.dims(self.layout)
        return {name: value for name, value in values.items() if name in dims}

    @cached_property
    def ratings(self) -> Ratings:
        self.require_ratings_were_held("This")
        if self.data is None:
            raise DataError(
                "This fit was saved without its ratings, so it knows nothing of single items. "
                "Its annotators, prevalence and ROC curves are there, and `predict` takes any ratings."
            )
        return self.data.positioned() if ITEM_WEIGHT in self.draws else self.data

    @cached_property
    def design(self) -> Design:
        return self.model.design(self.ratings)

    @property
    def design_if_any(self) -> Design | None:
        return None if self.data is None else self.design

    @cached_property
    def labels(self) -> IntArray:
        """(row,): the likeliest class, from a few draws. Checks use it; the consensus table takes more care."""
        parts = summaries(self.model, thinned(self.draws, 20), self.design)
        narrow = np.min_scalar_type(len(self.layout.classes))
        return np.concatenate([part.mean.argmax(axis=1).astype(narrow) for part in parts])

    def consensus(self, prob: float) -> pd.DataFrame:
        """The last table asked for is kept, as the files and the report of one run all need it."""
        if vars(self).get("_consensus", (None,))[0] != prob:
            vars(self)["_consensus"] = prob, consensus_table(self.model, self.draws, self.design, self.ratings, prob)
        return vars(self)["_consensus"][1]

    @property
    def score(self) -> str:
        """The name of an annotator's score."""
        return self.layout.truth.score

    def generative(self, question: str) -> Generative:
        if not isinstance(self.model, Generative):
            raise DataError(
                f'{question} needs a model of the ratings, and "{self.model.name}" is a baseline. '
                'Fit a model such as "auto".'
            )
        return self.model

    def require_ratings_were_held(self, question: str) -> None:
        """Refuses a fit whose ratings were never in one place. One that was saved without them keeps its findings."""
        if self.data is None and self.run.findings is None:
            raise DataError(
                f"{question} needs the ratings, and the fit is without its ratings: they stayed on the cluster. "
                "Fit them, or a sample of the items, as one file or DataFrame."
            )

    def require_binary(self, question: str) -> None:
        if not self.layout.truth.has_roc:
            why = (
                'truth is a grade. Fit with truth="binary" (--truth binary).'
                if self.layout.is_graded
                else "classes have no such order. With two labels, name the positive one with positive=."
            )
            raise DataError(f"{question} needs a truth that is negative or positive, and this fit's {why}")


@runtime_checkable
class Fitted(Protocol):
    """A `Fit`, as the layers below it know one."""

    @property
    def _record(self) -> Record: ...
