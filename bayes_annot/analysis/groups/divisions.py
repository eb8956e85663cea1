"""The user's groups within each question. Groups are compared on one question at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.groups.grouping import grouping
from bayes_annot.analysis.groups.means import GroupMeans, group_answers
from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, recode
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.formulas.terms import QUESTION
from bayes_annot.results.record import Record

type Part = tuple[Record, IntArray]
"""This is a fit of some items, with each one's group or EMPTY."""


@dataclass(frozen=True, eq=False)
class Division:
    """These groups stand side by side in a table. They are of one part, unless each is a whole question."""

    names: pd.Index
    parts: list[Part]

    def shares(self, bias: float | None) -> GroupMeans:
        """Return the draws (draw, group, class) of each class's share."""
        return _side_by_side([group_answers(fit, group, bias).shares for fit, group in self.parts])

    def means(self, bias: float | None) -> GroupMeans:
        """Return the draws (draw, group) of the pass rate or the mean grade."""
        return _side_by_side([group_answers(fit, group, bias).means for fit, group in self.parts])

    @property
    def n_items(self) -> IntArray:
        """These are the groups' sizes."""
        return np.concatenate([np.bincount(group[group != EMPTY]) for _, group in self.parts])

    @property
    def n_gold(self) -> IntArray:
        """These are the groups' numbers of items with gold."""
        counts = (np.bincount(group + 1, fit.design.item_gold != UNKNOWN)[1:] for fit, group in self.parts)
        return np.concatenate(list(counts)).astype(int)


def divisions(fit: Record, groups: Any) -> dict[Any, Division]:
    """Divide the items of each question. Without questions, or if they are the groups, the one key is `None`."""
    group, names = grouping(fit.ratings, groups)
    if (question := fit.ratings.question_codes) is None:
        return {None: Division(names, [(fit, group)])}
    if isinstance(groups, str) and groups == QUESTION:
        wholes = [(own, np.zeros(len(own.ratings.items), dtype=int)) for own in fit.by_question.values()]
        return {None: Division(pd.Index(fit.layout.questions, name=QUESTION), wholes)}
    found = {}
    for (name, own), (_, codes) in zip(fit.by_question.items(), pd.Series(group).groupby(question), strict=True):
        if len(present := np.unique(codes[codes != EMPTY])):
            place = pd.Index(present).get_indexer(np.arange(len(names)))
            found[name] = Division(names[present], [(own, recode(codes.to_numpy(), place))])
    return found


def _side_by_side(each: list[Any]) -> GroupMeans:
    return GroupMeans(*(np.concatenate(draws, axis=1) for draws in zip(*each, strict=True)))
