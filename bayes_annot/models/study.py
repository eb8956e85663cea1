"""What a model reads from a study before any fitting: its structure, and the arrays that a page of PyMC uses."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.scale import Label, Scale
from bayes_annot.data.values import cut_position
from bayes_annot.errors import DataError
from bayes_annot.models.design import Design, Layout, item_means
from bayes_annot.models.formulas.terms import CollinearError, Terms
from bayes_annot.signatures import check_numbers

MOST_PAIRED = 40
"""Each reader whose errors go together across conditions costs a pass of their own over the items."""
MOST_COMPARED = 3000
"""Agreement is measured on about so many items at most."""
CLEARLY_REVERSED = -2.0
"""Gold runs against the ratings if their correlation lies so many standard errors from zero."""
type FaceValuePrior = tuple[float, float, float, float]
"""These are a median, the sd of the log odds, a power, and the number of gold items that halves the median."""
FACE_VALUE = (0.6, 0.8, 3.0, 10.0)
"""This is the default models' prior of `face_value`. A median above ½ keeps each label to the item's one rating."""


@dataclass(frozen=True)
class Structure:
    """These facts about a study shape its model. Fitting fills them in, and annotators are given by position."""

    reference: tuple[int, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()
    """These sets of annotators share a further effect on each item."""
    is_reversed: bool = False
    """This says that the gold shows low ratings to mean positive."""
    repeat_correlation: tuple[float, ...] = (0.0,)
    """This is as in `Design`."""
    repeat_weight: tuple[float, ...] = (1.0,)
    """This is the mean weight that this leaves each annotator's ratings, or one number for all."""
    ratings_per_item: float = np.inf
    """This is the mean number of ratings that an item has, with repeats counted by their weight."""
    levels_in_use: tuple[int, ...] = ()
    """These are the levels that some rating or gold has, if others have none."""

    def group_of(self, n_annotators: int) -> IntArray:
        """Return each annotator's group, counted from 1, or 0 for one who is in none."""
        group = np.zeros(n_annotators, dtype=int)
        for number, members in enumerate(self.groups, 1):
            group[list(members)] = number
        return group

    def n_items(self, layout: Layout) -> float:
        """Return about the number of items in the whole study, of which the ratings in hand may be a sample."""
        n_ratings = (layout.n_ratings * self.repeat_weight).sum()
        return float(n_ratings / min(self.ratings_per_item, layout.n_annotators))

    def say_in_the_truth(self, layout: Layout) -> FloatArray:
        """Return each annotator's share of the ratings that the link's prior is centred on."""
        n_ratings = layout.n_ratings * self.repeat_weight
        if self.reference:
            n_ratings = n_ratings * np.isin(np.arange(layout.n_annotators), self.reference)
        return n_ratings / n_ratings.sum()

    def unchecked(self, layout: Layout, votes: FloatArray) -> float:
        """Return how far the ratings cannot be checked against each other, from 0 to 1.

        That is so where items have one rating each, and where annotators each give one class only, as labelling rules
        do. `votes` (level, class) says what each level counts for.
        """
        by_class = layout.usage @ votes
        n_ratings, overall = layout.n_ratings, by_class.sum(axis=0) / layout.usage.sum()
        own = by_class / np.maximum(n_ratings, 1)[:, None]
        between_annotators = n_ratings @ ((own - overall) ** 2).sum(axis=1) / (1 - overall @ overall + 1e-9)
        by_chance = np.count_nonzero(n_ratings) - 1
        one_sided = (between_annotators - by_chance) / max(layout.usage.sum() - by_chance, 1)
        n_observers = self.ratings_per_item + layout.has_probabilities
        return float(np.clip(np.maximum(1 / n_observers, one_sided), 0.01, 1))


@dataclass(frozen=True, eq=False)
class Study:
    """These are the data as a page of PyMC reads them."""

    item: IntArray  # (rating,)
    annotator: IntArray  # (rating,)
    level: IntArray  # (rating,), counted from 0
    layout: Layout
    structure: Structure
    terms: Mapping[str, Terms]
    """By role, these are the terms of the formulas."""
    design: Design
    """This has a row for each item."""
    checked: IntArray
    """These are the items of whose class more is known than their ratings."""
    evidence: Any
    """This is the log likelihood (checked item, class) of their gold and of any evidence of the user's, or None."""

    @property
    def ratings(self) -> dict[str, Any]:
        """These are the arguments by which `MarginalRatings` observes the study."""
        who = {"item": self.item, "annotator": self.annotator, "n_items": self.design.n_rows}
        known = {"evidence": self.evidence, "checked": self.checked}
        repeats = {"repeat_correlation": self.structure.repeat_correlation}
        return who | known | repeats | {"observed": self.level, "dims": "observation"}


def check_shared_options(face_value: Any, repeat_correlation: Any) -> None:
    """Check the two options that all the default models have."""
    if face_value is not None:
        check_numbers(
            "face_value", face_value, 4, lambda x: x > 0, "a median, an sd, a power and a count above zero, or None"
        )
        check_numbers("face_value", face_value[0], 1, lambda x: x < 1, "a median below 1")
    if repeat_correlation is not None:
        check_numbers("repeat_correlation", repeat_correlation, 1, lambda x: 0 <= x <= 1, "a number from 0 to 1")


def with_repeats(
    structure: Structure, data: Ratings, scale: Scale, stated: float | None, ratings_per_item: float | None
) -> Structure:
    """Fill in how far repeats share their error, and how many ratings that leaves an item.

    `ratings_per_item` is the plain mean of the whole study, if these ratings are a sample of it.
    """
    correlation, weights = _shared_error_of_repeats(data, scale, stated)
    plain_mean = ratings_per_item or len(data) / np.count_nonzero(np.bincount(data.item_codes))
    if weights is None:
        return replace(structure, repeat_correlation=correlation, ratings_per_item=plain_mean)
    who, n = data.annotator_codes, len(data.annotators)
    by_annotator = (np.bincount(who, weights, n) + 1e-9) / (np.bincount(who, minlength=n) + 1e-9)
    return replace(
        structure,
        repeat_correlation=correlation,
        repeat_weight=tuple(by_annotator.round(6).tolist()),
        ratings_per_item=round(plain_mean * float(weights.mean()), 9),
    )


def _shared_error_of_repeats(
    data: Ratings, scale: Scale, stated: float | None
) -> tuple[tuple[float, ...], FloatArray | None]:
    """Return the `repeat_correlation`, and the weight that it gives each rating if there are any repeats.

    Unless it is stated, an annotator's is 1 − (how often they differ from themselves) / (how often they differ from
    others on those items). Few repeats are drawn toward everyone's value. Counted votes are no repeats.
    """
    if data.is_anonymous:
        return (0.0,), None
    n_annotators = len(data.annotators)
    shape = len(data.items), n_annotators
    by_pair = sparse.csr_array((np.ones(len(data)), (data.item_codes, data.annotator_codes)), shape)
    if by_pair.nnz == len(data):
        return (1.0 if stated is None else float(stated),), None

    has_a_repeat = np.diff(by_pair.indptr) < np.bincount(data.item_codes, minlength=len(data.items))
    among = np.flatnonzero(has_a_repeat[data.item_codes])  # the other items say nothing of this
    annotator, level = data.annotator_codes[among], scale.responses(data)[among]
    item = data.item_codes[among].astype(np.int64)
    pair, n_levels = item * n_annotators + annotator, level.max() + 1

    def n_alike(codes: IntArray) -> IntArray:
        kind = pd.factorize(codes)[0]
        return np.bincount(kind)[kind]

    n_own, n_all = n_alike(pair), n_alike(item)
    own_alike, all_alike = n_alike(pair * n_levels + level), n_alike(item * n_levels + level)
    share = (n_own > 1) / n_own  # so that each repeated pair of an item and an annotator counts once
    from_self = np.bincount(annotator, share * (n_own - own_alike) / np.maximum(n_own - 1, 1), n_annotators)
    others_unlike = (n_all - n_own) - (all_alike - own_alike)
    from_others = np.bincount(annotator, share * others_unlike / np.maximum(n_all - n_own, 1), n_annotators)

    usual = (from_self.sum() + 0.5) / (from_others.sum() + 1)
    correlation = np.clip(1 - np.r_[(from_self + 2 * usual) / (from_others + 2), usual], 0, 1).round(3)
    if stated is not None:
        correlation[:] = stated
    weights = np.ones(len(data))
    weights[among] = 1 / (1 + (n_own - 1) * correlation[annotator])
    return tuple(correlation.tolist()), weights


def agreement_beyond_chance(data: Ratings) -> float:
    """Return the kappa of two ratings of an item, or 0 if the ratings cannot show it."""
    kept = np.flatnonzero(data.item_codes % (1 + len(data.items) // MOST_COMPARED) == 0)
    counts = sparse.csr_array((np.ones(len(kept)), (data.item_codes[kept], data.scale.responses(data)[kept])))
    n_ratings, by_level = counts.sum(axis=1), counts.sum(axis=0)
    n_pairs, by_chance = n_ratings @ (n_ratings - 1), by_level @ by_level / len(kept) ** 2
    if not n_pairs or by_chance == 1:
        return 0.0
    agreeing = counts.data @ (counts.data - 1) / n_pairs
    return float((agreeing - by_chance) / (1 - by_chance))


def runs_against_gold(data: Ratings, gold: IntArray | None) -> bool:
    """Say whether items with higher gold clearly get lower ratings."""
    known = np.empty(0, dtype=int) if gold is None else np.flatnonzero(gold != UNKNOWN)
    if gold is None or len(known) < 2 or not data.scale.ordered:
        return False
    mean_rating = item_means(data, data.scale.positions(data))[known]
    if not (np.ptp(mean_rating) > 1e-9 and np.ptp(gold[known])):
        return False
    return bool(np.corrcoef(mean_rating, gold[known])[0, 1] * np.sqrt(len(known)) < CLEARLY_REVERSED)


def annotator_terms(role: str, formula: str | None, data: Ratings) -> Terms | None:
    """Return the terms of the user's formula, with the condition and the reference added unless it is "1"."""
    unasked = ["condition"] * (data.condition is not None) + ["reference"] * bool(data.reference)
    if formula is None and not unasked:
        return None
    facts = data.annotator_facts
    terms = None if formula is None else Terms.of(role, formula, facts)[0]
    if terms is not None and not terms.names:
        return None
    for name in unasked:
        if facts[name].nunique() > 1 and (terms is None or name not in terms.columns):
            longer = f"{terms.formula} + {name}" if terms else name
            with suppress(CollinearError):  # the formula already tells them apart
                terms = Terms.of(role, longer, facts.astype({name: "category"}) if name == "condition" else facts)[0]
    return terms


def reference_positions(data: Ratings) -> tuple[int, ...]:
    """Return the positions of the reference annotators."""
    return tuple(np.flatnonzero(data.annotators.isin(data.reference)).tolist()) if data.reference else ()


def sharing_mistakes(data: Ratings) -> tuple[tuple[int, ...], ...]:
    """Return the groups that a study implies: all who are not the reference, or each reader under their conditions."""
    if data.reference:
        others = tuple(np.flatnonzero(~data.annotators.isin(data.reference)).tolist())
        return (others,) if len(others) > 1 else ()
    if data.condition is None:
        return ()
    reader = pd.factorize(data.annotator_facts["reader"])[0]
    rated = pd.DataFrame({"item": data.item_codes, "annotator": data.annotator_codes}).drop_duplicates()
    rated = rated.assign(reader=reader[rated["annotator"]])
    paired = np.unique(rated["reader"][rated.duplicated(["item", "reader"])])
    if len(paired) > MOST_PAIRED:
        return ()
    return tuple(tuple(np.flatnonzero(reader == one).tolist()) for one in paired)


def positive_votes(scale: Scale, deciding_level: Label | None, annotator: int | None = None) -> FloatArray:
    """Return how far a rating in each bin counts as positive. By default, those above the scale's middle do."""
    if deciding_level is None:
        return scale.response_votes(None, annotator)
    position = cut_position(scale, deciding_level)
    if position < 1:
        raise DataError(
            f"deciding_level={deciding_level!r} must be one of the levels above the lowest: "
            f"{', '.join(map(str, scale.levels[1:13]))}{', ...' if len(scale.levels) > 13 else ''}."
        )
    return scale.response_votes(position, annotator)
