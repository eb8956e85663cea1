"""What a fit holds. `Fit` adds the questions that a user can ask of it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import pandas as pd
import xarray as xr

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Change, Ratings
from bayes_annot.data.stretches import own_ids
from bayes_annot.data.subsets import by_question
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.design import ITEM_WEIGHT, Design, Layout
from bayes_annot.models.draws import Draws
from bayes_annot.models.generative import Generative
from bayes_annot.results.chunks import thinned
from bayes_annot.results.consensus import RowLabels, by_item, class_probabilities, row_labels
from bayes_annot.results.intervals import USUAL_PROB
from bayes_annot.results.posterior import as_draws_of
from bayes_annot.results.run import Run

type Groups = dict[str, xr.Dataset]
"""These are the datasets of a fit, by their names in ArviZ, such as "posterior"."""


class AnnotatorFacts(NamedTuple):
    """This is what a fit knows of its annotators, even without its ratings."""

    annotator_data: pd.DataFrame | None = None
    reference: tuple[Any, ...] = ()
    leniency: tuple[float, ...] | None = None
    """This is each annotator's leniency, in a fit that has left out the measurements behind it."""
    changes: tuple[Change, ...] | None = None
    """These are as in `Ratings`."""


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A record holds a fitted model with its ratings, its draws and the account of its run.

    Its fields never change. What follows from them is computed when first needed, and is kept in the two caches
    declared last. They are not arguments, so a copy made by `dataclasses.replace` starts with empty ones.
    """

    model: Model
    data: Ratings | None
    """These are the ratings, unless the fit was saved without them."""
    layout: Layout
    annotator_ids: pd.Index
    made: Groups | Callable[[], Groups]
    """These are the `groups`, or the function that makes them when they are first needed."""
    run: Run
    study: AnnotatorFacts
    _derived: dict[str, Any] = field(default_factory=dict, init=False)
    """This cache holds what follows from the model, the ratings and the draws. `with_run` hands it on."""
    _answers: dict[Hashable, Any] = field(default_factory=dict, init=False)
    """This cache is that of `cached`. Its entries may depend on the run, so `with_run` does not hand it on."""

    @classmethod
    def of(
        cls,
        model: Model,
        data: Ratings,
        design: Design,
        groups: Groups | Callable[[], Groups],
        run: Run,
        *,
        draws: Draws | None = None,
    ) -> Self:
        """Make the record of a fit that has just run, which keeps its design and so need not build it again.

        Given the `draws`, it can label items without making its groups, for which it would score its annotators.
        """
        facts = AnnotatorFacts(data.annotator_data, data.reference, changes=data.changes)
        record = cls(model, data, design.layout, data.annotators, groups, run, facts)
        record._derived["design"] = design
        if draws is not None:
            record._derived["item_draws"] = record.parameters_among(draws)
        return record

    @property
    def groups(self) -> Groups:
        """These are the posterior and the fit's other stored datasets."""
        if callable(self.made):
            return once(self._derived, "groups", self.made)
        return self.made

    @property
    def reported(self) -> xr.Dataset:
        """This is what a fit that was saved without its ratings keeps in their place. Any other has nothing here."""
        return self.groups.get("reported", xr.Dataset())

    @property
    def conditions(self) -> pd.DataFrame | None:
        """This table gives each annotator's `reader` and `condition`, if the ratings were read with conditions."""
        facts = self.study.annotator_data
        if facts is None or "condition" not in self.run.read_options:
            return None
        return facts[["reader", "condition"]]

    @property
    def _record(self) -> Self:
        """A record is its own record, so it serves wherever a `Fitted` does."""
        return self

    def cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute an answer once, because the files, the summary and the report of one run all need it."""
        return once(self._answers, key, compute)

    def with_run(self, **changes: Any) -> Self:
        """Return a copy with these fields of its run changed, which keeps the draws and design found so far."""
        changed = replace(self, run=replace(self.run, **changes))
        changed._derived.update(self._derived)
        return changed

    def with_items(self, data: Ratings, design: Design) -> Self:
        """Return the same draws as a fit of other items, or of some of its own."""
        size = {"items": len(data.items), "gold": int((design.item_gold != UNKNOWN).sum())}
        other = replace(self, data=data, made=lambda: self.groups, run=replace(self.run, size=size))
        other._derived.update(ratings=data, design=design, draws=self.draws)
        return other

    @property
    def by_question(self) -> dict[Any, Self]:
        """These are the fits of each question's items, which have their plain ids."""

        def each() -> dict[Any, Self]:
            parts = zip(self.layout.questions, by_question(self.ratings), strict=True)
            designs = ((name, data, replace(self.model.design(data), layout=self.layout)) for name, data in parts)
            return {name: self.with_items(data, design) for name, data, design in designs}

        return self.cached("by question", each)

    @property
    def people(self) -> pd.Index:
        """These are the annotators' ids, without those of the earlier work of any who changed, which come last."""
        return own_ids(self.annotator_ids, self.study.changes)

    @property
    def values(self) -> Draws:
        """These are the draws of every variable, derived ones included."""

        def gather() -> Draws:
            datasets = [self.groups[name] for name in ("posterior", "link_posterior") if name in self.groups]
            return as_draws_of(datasets, self.run.renamed)

        return once(self._derived, "values", gather)

    @property
    def draws(self) -> Draws:
        """These are the draws of the model's parameters."""
        return once(self._derived, "draws", lambda: self.parameters_among(self.values))

    @property
    def item_draws(self) -> Draws:
        """These are the `draws` that items' probabilities need, which a new fit has before it scores anyone."""
        return self._derived.get("item_draws") or self.draws

    def parameters_among(self, values: Draws) -> Draws:
        """Pick the model's parameters out of the draws of any variables."""
        dims = self.model.dims(self.layout)
        return {name: value for name, value in values.items() if name in dims}

    @property
    def ratings(self) -> Ratings:
        """These are the fitted ratings. A fit that lacks them raises a `DataError` that says why."""
        return once(self._derived, "ratings", self._checked_ratings)

    def _checked_ratings(self) -> Ratings:
        self.require_ratings_were_held("This")
        if self.data is None:
            raise DataError(
                "This fit was saved without its ratings, so it knows nothing of single items. "
                "Its annotators, prevalence and ROC curves are there, and `predict` takes any ratings."
            )
        return self.data.positioned() if self.run.by_item or ITEM_WEIGHT in self.item_draws else self.data

    @property
    def design(self) -> Design:
        """This is the ratings in the form that the model computes on."""
        return once(self._derived, "design", lambda: self.model.design(self.ratings))

    @property
    def design_if_any(self) -> Design | None:
        """This is the design, or None for a fit without its ratings."""
        return None if self.data is None else self.design

    @property
    def labels(self) -> IntArray:
        """This is each row's likeliest class, for the checks.

        A posterior's comes from a few draws. A point fit's costs about as much as its consensus, and so is taken there.
        """
        if self.run.method in ("ml", "map"):
            return self._any_row_labels().label
        few = thinned(self.item_draws, 20)
        return once(self._derived, "labels", lambda: row_labels(self.model, few, self.design, USUAL_PROB).label)

    @property
    def soft_labels(self) -> FloatArray:
        """These are the items' class probabilities (item, class), from at most 100 draws."""
        draws = thinned(self.item_draws, 100)
        return once(self._derived, "soft labels", lambda: class_probabilities(self.model, draws, self.design))

    def consensus(self, prob: float) -> pd.DataFrame:
        """Return the table of items."""
        return by_item(self._row_labels(prob), self.design, self.ratings, prob)

    @property
    def class_chances(self) -> FloatArray:
        """These are the items' class probabilities (item, class)."""
        return self._any_row_labels().chances.T[self.design.row]

    def _any_row_labels(self) -> RowLabels:
        """Labels and their chances do not depend on `prob`, so whichever consensus is kept will serve."""
        prob, _ = self._derived.get("row labels", (USUAL_PROB, None))
        return self._row_labels(prob)

    def _row_labels(self, prob: float) -> RowLabels:
        """These are large, so only the last that were asked for are kept."""
        kept_prob, rows = self._derived.get("row labels", (None, None))
        if rows is None or kept_prob != prob:
            rows = row_labels(self.model, self.item_draws, self.design, prob)
            self._derived["row labels"] = (prob, rows)
        return rows

    @property
    def score(self) -> str:
        """This is the name of the score that the table of annotators leads with."""
        return self.layout.truth.score

    def generative(self, question: str) -> Generative:
        """Return the model, or refuse the question if the model is only a baseline."""
        if not isinstance(self.model, Generative):
            raise DataError(
                f'{question} needs a model of the ratings, and "{self.model.name}" is a baseline. '
                'Fit a model such as "auto".'
            )
        return self.model

    def require_ratings_were_held(self, question: str) -> None:
        """Refuse a fit whose ratings were never in one place. One saved without them keeps its findings."""
        if self.data is None and self.run.findings is None:
            raise DataError(
                f"{question} needs the ratings, and the fit is without its ratings: they stayed on the cluster. "
                "Fit them, or a sample of the items, as one file or DataFrame."
            )

    def require_binary(self, question: str) -> None:
        """Refuse the question unless the truth is negative or positive."""
        if not self.layout.truth.has_roc:
            why = (
                'truth is a grade. Fit with truth="binary" (--truth binary).'
                if self.layout.is_graded
                else "classes have no such order. With two labels, name the positive one with positive=."
            )
            raise DataError(f"{question} needs a truth that is negative or positive, and this fit's {why}")


@runtime_checkable
class Fitted(Protocol):
    """This is a `Fit`, as the layers below it know one."""

    @property
    def _record(self) -> Record: ...


def once[T](cache: dict[Any, Any], key: Hashable, compute: Callable[[], T]) -> T:
    """Return the cache's entry for this key, computing it first if there is none."""
    if key not in cache:
        cache[key] = compute()
    return cache[key]
