"""Baselines: a fixed rule gives the consensus, and annotators are scored by one M-step from it."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import as_votes
from bayes_annot.errors import DataError
from bayes_annot.models.counting import CountingSolver
from bayes_annot.models.design import Design, Layout, binary_design, item_means, labelled_design
from bayes_annot.models.draws import Draws, Parameters, marked
from bayes_annot.models.e_step import MixtureEStep
from bayes_annot.models.mixture import Mixture
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.responses import FreeTable
from bayes_annot.models.parts.states import Classes, starting_classes
from bayes_annot.models.protocols import EStep, Expectations, Solver


@dataclass(frozen=True)
class Baseline(Mixture):
    """The rule's consensus stands where an E-step's would, so EM is done after one step."""

    has_free_tables: ClassVar = True

    @abstractmethod
    def voted(self, data: Ratings) -> Design:
        """Return a design whose vote is the rule's consensus."""

    def design(self, data: Ratings) -> Design:
        return self.voted(replace(data, probabilities=None))

    def compose(self, layout: Layout) -> Parts:
        return Parts(Classes(np.ones(len(layout.classes))), FreeTable({}, layout.n_levels))

    def e_step(self, layout: Layout) -> EStep:
        return _ByRule(self.parts(layout))

    def solver(self, design: Design, *, with_prior: bool) -> Solver:
        layout = design.layout
        return CountingSolver((layout.n_annotators, len(layout.classes), layout.n_levels), scalar_prevalence=False)

    def item_probabilities(self, draws: Draws, design: Design) -> FloatArray:
        return _consensus(design)[None]

    def doubts(self, draws: Draws) -> dict[str, Any]:
        return {"met no item of some class, so they have no score (NaN)": marked(draws, "lacks_class").all(axis=0)}


class _ByRule(MixtureEStep):
    """The counts are always those of the rule's consensus."""

    def start(self, design: Design, attempt: int, seed: int) -> Expectations:
        return self.counted(design, _consensus(design))

    def expect(self, parameters: Parameters, design: Design) -> Expectations:
        return replace(self.start(design, 0, 0), log_likelihood=super().expect(parameters, design).log_likelihood)


@dataclass(frozen=True)
class MajorityVote(Baseline):
    """The share of an item's ratings above the middle of the scale, with one on the middle counting half.

    `rule="median"` or `"mode"` lets the item's median or most frequent level cast the only vote. Ties split it.
    With unordered labels, each label's share of the ratings is its probability.
    """

    rule: Literal["share", "median", "mode"] = "share"

    name: ClassVar = "majority_vote"

    def __post_init__(self) -> None:
        if self.rule not in ("share", "median", "mode"):
            raise DataError(f'rule="{self.rule}" is unknown. Use "share", "median" or "mode".')

    def voted(self, data: Ratings) -> Design:
        if not _is_binary(data) and self.rule != "median":
            design = labelled_design(data, collapse=False)
            top = design.vote == design.vote.max(axis=1, keepdims=True)
            return design if self.rule == "share" else replace(design, vote=top / top.sum(axis=1, keepdims=True))
        design = binary_design(data, collapse=False)
        if self.rule == "share":
            return design
        votes = _median_vote(data) if self.rule == "median" else _mode_vote(data)
        return _with_share(design, votes.reindex(range(len(data.items)), fill_value=0.5).to_numpy())


@dataclass(frozen=True)
class MeanRating(Baseline):
    """An item's mean rating, rescaled so that the ends of the scale are 0 and 1. It is a score, and not calibrated."""

    name: ClassVar = "mean_rating"

    def voted(self, data: Ratings) -> Design:
        return _with_share(binary_design(data, collapse=False), item_means(data, data.scale.positions(data)))


def _is_binary(data: Ratings) -> bool:
    return data.scale.ordered and (data.gold is None or data.gold.binary is not None)


def _consensus(design: Design) -> FloatArray:
    return starting_classes(replace(design, layout=replace(design.layout, vote_varies=True)), 0, 0)


def _with_share(design: Design, share: FloatArray) -> Design:
    return replace(design, vote=np.stack([1 - share, share], axis=1))


def _median_vote(data: Ratings) -> pd.Series:
    median = pd.Series(data.scale.positions(data)).groupby(data.item_codes).median()
    return (np.sign((median - 0.5).round(12)) + 1) / 2


def _mode_vote(data: Ratings) -> pd.Series:
    counts = pd.DataFrame({"item": data.item_codes, "position": data.scale.positions(data)}).value_counts()
    modes = counts[counts == counts.groupby("item").transform("max")].reset_index()
    return pd.Series(as_votes(modes["position"].to_numpy())).groupby(modes["item"]).mean()
