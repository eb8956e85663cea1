"""Each annotator's ratings in order of time, with what the other ratings of the same items foretell of them.

A rating is foretold through the item's class, as the others see it. So a run of hard items, or of one class, changes
what is expected of the annotator, and is not taken for a change in them.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.column import pair_codes
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.stretches import people
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws
from bayes_annot.numerics.mixture import sum_by
from bayes_annot.results.consensus import class_probabilities

MOST_FOLDS = 10
"""An item's annotators are left out one at a time or, if there are more than this, in so many turns."""
NEIGHBOURS = 20
"""The mix of classes that an annotator meets is judged from so many of their items on each side."""
ROUNDS = 6
"""The tables of ratings by class take so many rounds of EM, and that mix twice as many."""
OWN_PRIOR = 4.0
"""An annotator's table is drawn toward the crowd's, as if it had so many of their ratings in each class."""
SURPRISE = 0.02
"""Any rating is possible, since this share of each forecast is spread evenly over the levels."""


@dataclass(frozen=True, eq=False)
class Work:
    """These are the ratings that have a time and can be checked, sorted by annotator and then by time."""

    person: IntArray
    time: pd.Index
    level: IntArray
    n_levels: int
    as_themselves: FloatArray
    """This is the chance of each rating, if its annotator answers as they do over all their work."""
    as_at_first: FloatArray
    """This is its chance if they answer as they do in the first third of it."""
    as_at_last: FloatArray
    """This is the same for the last third."""
    as_the_crowd: FloatArray
    """This is its chance if they answer as everyone does."""
    by_frequency: FloatArray
    """This is its chance if they ignore the item, and give each level as often as everyone does."""
    merit: FloatArray
    """This says how much likelier the rating is for its item than for the neighbouring items.

    Its mean is zero for anyone who ignores the items, whatever their habit and the mix of classes.
    """
    weight: FloatArray
    """This is the merit to be expected of the crowd. So Σ merit / Σ weight is 0 for a guesser, and 1 for the crowd."""
    case: IntArray
    """Ratings of one case may err together, as those of an item's several questions do."""

    @classmethod
    def of(cls, model: Model, point: Draws, design: Design, data: Ratings) -> Self:
        """Foretell the ratings under one draw of a fit."""
        assert data.times is not None
        person = people(len(data.annotators), data.changes)[data.annotator_codes]
        fold, n_people = _folds(data.item_codes, person)
        can_be_checked = (n_people > 1) | (design.item_gold != UNKNOWN)[data.item_codes]
        rows = np.flatnonzero(can_be_checked & data.times.notna())
        rows = rows[np.lexsort((pd.factorize(data.times[rows], sort=True)[0], person[rows]))]

        item, level, n_levels = data.item_codes[rows], design.layout.scale.responses(data)[rows], design.layout.n_levels
        question = np.zeros_like(item) if data.question_codes is None else data.question_codes[item]
        task = pd.factorize(pair_codes(person[rows], question))[0]
        chances, mix = _with_local_mix(_by_the_others(model, point, design, data, fold)[rows], task, question)
        crowds = _table(chances, question, level, np.full(chances.shape, 1 / n_levels), 1.0)
        own = _table(chances, task, level, crowds, OWN_PRIOR)
        place = pd.Series(rows).groupby(person[rows]).cumcount().to_numpy() / np.bincount(person[rows])[person[rows]]

        half = pd.factorize(pair_codes(person[rows], data.cluster_codes[item]))[0] % 2
        ends = (_table_within(end, chances, task, level, own, half) for end in (place < 1 / 3, place > 2 / 3))
        forecasts = [np.vecdot(chances, table) for table in (own, *ends, crowds)]
        forecasts.append(np.bincount(level)[level] / max(len(level), 1))
        forecasts = [(1 - SURPRISE) * one + SURPRISE / n_levels for one in forecasts]

        merit, clarity = np.vecdot(chances - mix, crowds), np.vecdot(chances - mix, chances - mix) + 1e-9
        weight = clarity * max(merit.sum(), 1e-9) / max(clarity.sum(), 1e-9)
        themselves, at_first, at_last, the_crowd, by_frequency = forecasts
        return cls(
            person[rows],
            data.times[rows],
            level,
            n_levels,
            themselves,
            at_first,
            at_last,
            the_crowd,
            by_frequency,
            merit,
            weight,
            data.cluster_codes[item],
        )

    def skill(self, group: IntArray, n_groups: int = 0) -> FloatArray:
        """Return Σ merit / Σ weight in each group of the ratings, which is NaN for an empty one."""
        weight = np.bincount(group, self.weight, n_groups)
        return np.bincount(group, self.merit, n_groups) / np.where(weight > 0, weight, np.nan)

    @property
    def design_effect(self) -> float:
        """This is the number of ratings that are worth an independent one, since those of one case go together."""
        errors = self.merit - self.weight * self.skill(self.person)[self.person]
        by_case = np.bincount(pd.factorize(pair_codes(self.person, self.case))[0], errors)
        return max(float(by_case @ by_case / (errors @ errors + 1e-12)), 1.0)


def _folds(item: IntArray, person: IntArray) -> tuple[IntArray, IntArray]:
    """Return the turn in which each rating is left out, and the number of annotators that its item has."""
    _, first, pair = np.unique(pair_codes(item, person), return_index=True, return_inverse=True)
    n_people = np.bincount(item[first])
    place = np.arange(len(first)) - (n_people.cumsum() - n_people)[item[first]]
    return place[pair] % MOST_FOLDS, n_people[item]


def _by_the_others(model: Model, point: Draws, design: Design, data: Ratings, fold: IntArray) -> FloatArray:
    """Return P(class | the item's other annotators, and any gold), as (rating, class)."""
    n_classes = len(design.layout.classes)
    chances = np.empty((len(data), n_classes))
    for turn in range(fold.max() + 1):
        others = replace(model.design(data.take(fold != turn)), layout=design.layout)
        chances[fold == turn] = class_probabilities(model, point, others)[data.item_codes[fold == turn]]
    return 0.999 * chances + 0.001 / n_classes


def _with_local_mix(chances: FloatArray, task: IntArray, question: IntArray) -> tuple[FloatArray, FloatArray]:
    """Replace the overall mix of classes, in each item's chances, by that of the annotator's neighbouring items.

    It returns those chances and that mix, each as (rating, class).
    """
    order = np.argsort(task, kind="stable")
    overall = (_sums(chances, question) / np.bincount(question)[question, None])[order]
    chances, place, sizes = chances[order], np.arange(len(task)), np.bincount(task)
    first = np.maximum(place - NEIGHBOURS, (sizes.cumsum() - sizes)[task[order]])
    end = np.minimum(place + NEIGHBOURS + 1, sizes.cumsum()[task[order]])
    n_classes, local = chances.shape[1], chances
    for _ in range(2 * ROUNDS):
        totals = np.vstack([np.zeros(n_classes), local.cumsum(axis=0)])
        mix = _normalised(totals[end] - totals[first] - local + n_classes * overall)
        local = _normalised(chances * mix / overall)
    return local[np.argsort(order)], mix[np.argsort(order)]


def _table(chances: FloatArray, owner: IntArray, level: IntArray, prior: FloatArray, strength: float) -> FloatArray:
    """Return P(the level given | class) as (rating, class), by EM on the other ratings that have the same owner."""
    cell, table = pd.factorize(pair_codes(owner, level))[0], prior
    for _ in range(ROUNDS):
        classes = _normalised(chances * table)
        table = (_sums(classes, cell) - classes + strength * prior) / (_sums(classes, owner) - classes + strength)
    return table


def _table_within(
    part: BoolArray, chances: FloatArray, owner: IntArray, level: IntArray, prior: FloatArray, half: IntArray
) -> FloatArray:
    """Return that table from a part of the work, where each rating gets it from the other half of the cases.

    Leaving out the rating alone would not do. It would foretell itself through the classes that EM gives the others,
    and over many classes or questions that adds up to a change that is not there.
    """
    own_half = pd.factorize(pair_codes(owner, half))[0]
    classes = np.zeros(chances.shape)
    table = _table(chances[part], own_half[part], level[part], prior[part], OWN_PRIOR)
    classes[part] = _normalised(chances[part] * table)
    cell, own_cell = (pd.factorize(pair_codes(one, level))[0] for one in (owner, own_half))
    at_this_level = _sums(classes, cell) - _sums(classes, own_cell)
    at_any_level = _sums(classes, owner) - _sums(classes, own_half)
    return (at_this_level + OWN_PRIOR * prior) / (at_any_level + OWN_PRIOR)


def _sums(values: FloatArray, group: IntArray) -> FloatArray:
    """Return, for each row, the sum of the rows in its group."""
    return sum_by(group, values, group.max(initial=0) + 1)[group]


def _normalised(values: FloatArray) -> FloatArray:
    return values / (values @ np.ones(values.shape[1]))[:, None]
