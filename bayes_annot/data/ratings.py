"""The one container of ratings."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.ids import ITEM_AND_QUESTION, as_text, id_text, match_ids, without_question
from bayes_annot.data.phrases import as_html, counted, listed, shown
from bayes_annot.data.scale import Label, Scale
from bayes_annot.errors import AnnotationWarning

UNKNOWN = -1
CODES = ("item_codes", "annotator_codes", "level_codes")


@dataclass(frozen=True, eq=False)
class Gold:
    """The known truth of some items, coded by item with `UNKNOWN` for the rest.

    Which coding applies depends on the model, so both are kept. One that the values do not allow is `None`.
    """

    binary: IntArray | None
    """0 for negative and 1 for positive."""
    level: IntArray | None
    """The position on the scale, for models with a class for each label."""
    classes: tuple[Label, Label] = (0, 1)
    """The user's names for negative and positive."""
    grade: FloatArray | None = None
    """Where some gold lies between two levels, as a mean of grades does: its exact position, and NaN for no gold.

    `level` is then the nearest.
    """


@dataclass(frozen=True, eq=False)
class Features:
    """Finite numbers that describe the items, in the user's units."""

    values: FloatArray  # (item, feature)
    names: tuple[Label, ...]


class Change(NamedTuple):
    """An annotator, given by position, has worked differently since this time."""

    annotator: int
    since: Any


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Who gave which rating to which item. Made by `read`, and never changed afterwards.

    With several questions, `items` holds the pairs of an item and a question, each of which has a truth of its own.
    """

    items: pd.Index
    annotators: pd.Index
    scale: Scale
    item_codes: IntArray  # (rating,) positions in `items`
    annotator_codes: IntArray  # (rating,) positions in `annotators`
    level_codes: IntArray  # (rating,) positions in `levels`, before any binning
    gold: Gold | None = None
    features: Features | None = None
    source: str = "the ratings"
    """What messages call this data: a file's name without its folder, say."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options of `read` that chose columns, rows and the truth, as JSON, so that new data is read alike."""
    notes: tuple[str, ...] = ()
    """How the source was understood, and all that was dropped or merged."""
    warnings: tuple[str, ...] = ()
    """The doubts that reading raised."""
    positions: IntArray | None = None
    """(item,): for a fit that gives each item a prior or evidence of its own, where these items stand among its own."""
    probabilities: FloatArray | None = None
    """(item, class): a model's, with a column for each level or two for negative and positive. NaN where none."""

    item_data: pd.DataFrame | None = None
    """Facts about the items, indexed by `items`."""
    annotator_data: pd.DataFrame | None = None
    """Facts about the annotators, indexed by `annotators`. With conditions it has `reader` and `condition`."""
    reference: tuple[Label, ...] = ()
    """The annotators whose common judgement is the truth."""
    covariates: FloatArray | None = None
    """(item, term): in the ratings of a fit with a formula for the truth, that formula's standardised terms."""
    times: pd.Index | None = None
    """(rating,): when each was given, as numbers or dates. Some may be missing."""
    changes: tuple[Change, ...] | None = None
    """In the ratings of a fit that has looked for them. The work before each counts as that of one more annotator, and
    those come last."""

    def __post_init__(self) -> None:
        for codes in (self.item_codes, self.annotator_codes, self.level_codes):
            codes.setflags(write=False)

    @property
    def levels(self) -> list[Label]:
        """The scale, from most negative to most positive."""
        return list(self.scale.levels)

    @property
    def condition(self) -> pd.Series | None:
        """By annotator, the modality or prompt that they rated under."""
        return self.annotator_facts.get("condition") if "condition" in self.options else None

    @property
    def cluster(self) -> pd.Series | None:
        """By item, the patient or document that it belongs to. Failing that, an item's questions belong together."""
        if "cluster" in self.options:
            return self.item_facts.get("cluster")
        return self.item_facts.get("item") if has_questions(self.options) else None

    @property
    def questions(self) -> pd.Index | None:
        """The questions, aspects or tags, if the ratings were read with any."""
        return self.item_facts["question"].cat.categories.rename("question") if has_questions(self.options) else None

    @property
    def question_codes(self) -> IntArray | None:
        """(item,): positions in `questions`."""
        return self.item_facts["question"].cat.codes.to_numpy(np.int32) if has_questions(self.options) else None

    @property
    def cluster_codes(self) -> IntArray:
        """(item,): without clusters, each item is its own."""
        return np.arange(len(self.items)) if self.cluster is None else pd.factorize(self.cluster)[0]

    @property
    def item_facts(self) -> pd.DataFrame:
        """`item_data`, or a table with no columns."""
        return pd.DataFrame(index=self.items) if self.item_data is None else self.item_data

    @property
    def annotator_facts(self) -> pd.DataFrame:
        """`annotator_data`, with the column `reference` if some annotators are."""
        facts = pd.DataFrame(index=self.annotators) if self.annotator_data is None else self.annotator_data
        return facts.assign(reference=facts.index.isin(self.reference)) if self.reference else facts

    @property
    def is_anonymous(self) -> bool:
        """Whether the ratings do not say who gave them. One annotator then stands for the whole crowd."""
        return says_anonymous(self.options)

    def annotators_called(self, name: Label) -> list[Label]:
        """The annotator who has this id, before and since any change, or else that reader under each condition."""
        if (position := match_ids(self.annotators, [name])[0]) >= 0:
            changes = self.changes or ()
            earlier = [k - len(changes) for k, change in enumerate(changes) if change.annotator == position]
            return self.annotators[[position, *earlier]].tolist()
        if self.condition is None:
            return []
        readers = as_text(pd.Index(self.annotator_facts["reader"]))
        return self.annotators[readers == id_text(name)].tolist()

    def __len__(self) -> int:
        return len(self.item_codes)

    def positioned(self) -> Self:
        """The same ratings, marked as the very items of a fit."""
        return replace(self, positions=np.arange(len(self.items)))

    def take(self, kept: BoolArray | slice) -> Self:
        """Some of the ratings. Every item and every annotator stays."""
        codes: dict[str, Any] = {name: getattr(self, name)[kept] for name in CODES}
        return replace(self, times=None if self.times is None else self.times[kept], **codes)

    def to_frame(self) -> pd.DataFrame:
        """One row a rating, with the user's own ids and values: item, any question, annotator, rating and any time."""
        columns = id_columns(self.items.take(self.item_codes))
        columns["annotator"] = self.annotators.take(self.annotator_codes)
        columns["rating"] = pd.Index(self.levels).take(self.level_codes)
        return pd.DataFrame(columns if self.times is None else columns | {"time": self.times})

    @property
    def size_text(self) -> str:
        items = counted(len(self.items), "item")
        if self.questions is not None:
            n_items = without_question(self.items).nunique()
            items = f"{counted(n_items, 'item')} on {counted(len(self.questions), 'question')}"
        return f"{counted(len(self), 'rating')} of {items} by {counted(len(self.annotators), 'annotator')}"

    @property
    def scale_text(self) -> str:
        levels = self.scale.levels
        if not self.scale.ordered:
            return f"Levels, in no order: {listed(levels)}."
        if self.scale.own:
            return f"Annotators use {counted(len(self.scale.own.scales), 'scale')}, on which higher is more positive."
        if self.options.get("truth") == "grade":
            return f"{len(levels):,} levels, from {shown(levels[0])} (lowest) to {shown(levels[-1])} (highest)."
        if len(levels) > 12:
            return f"{len(levels):,} levels, from {shown(levels[0])} (negative) to {shown(levels[-1])} (positive)."
        return f"Levels, from negative to positive: {listed(levels)}."

    def __repr__(self) -> str:
        return "\n".join([f"Ratings: {self.size_text}", self.scale_text, *self.notes, *self.warnings])

    def _repr_html_(self) -> str:
        lines = [self.scale_text, *self.notes, *(f"Warning: {text}" for text in self.warnings)]
        return as_html("Ratings", self.size_text, lines)


def id_columns(items: pd.Index) -> dict[str, pd.Index]:
    """Ids as the column `item` of a table, and with questions as two columns."""
    if isinstance(items, pd.MultiIndex):
        return {name: items.get_level_values(name) for name in ITEM_AND_QUESTION}
    return {"item": items}


def has_questions(options: Mapping[str, Any]) -> bool:
    """Whether these options of a reading are those of ratings that answer questions, or tick tags."""
    return "question" in options


def says_anonymous(options: Mapping[str, Any]) -> bool:
    """Whether these options of a reading are those of votes, counted by level or listed without an annotator."""
    return options.get("format") == "counts" or options.get("annotator") is False


def warn_all(doubts: Iterable[str]) -> None:
    """Raise each as a warning at the user's own line."""
    for doubt in doubts:
        warnings.warn(doubt, AnnotationWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def from_codes(item: IntArray, annotator: IntArray, level: IntArray, scale: Scale) -> Ratings:
    """Ratings whose ids are their codes, as simulations make them."""
    return Ratings(
        pd.RangeIndex(int(item.max()) + 1, name="item"),
        pd.RangeIndex(int(annotator.max()) + 1, name="annotator"),
        scale,
        np.array(item, dtype=np.int32),
        np.array(annotator, dtype=np.int32),
        np.array(level, dtype=np.int32),
    )
