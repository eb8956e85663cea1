"""Baselines: a fixed rule gives the consensus, and annotators are scored by one M-step from it."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import as_votes
from bayes_annot.errors import DataError
from bayes_annot.models.base import Draws, Expectations, Parameters, Solver
from bayes_annot.models.counting import CountingSolver
from bayes_annot.models.design import Design, Layout, binary_design, item_means, labelled_design
from bayes_annot.models.kernel import ClassModel, safe_log, starting_classes
from bayes_annot.models.pooled import MARK_DIMS, undefined_where


@dataclass(frozen=True)
class Baseline(ClassModel):
    """The rule's consensus stands where an E-step's would, so EM is done after one step."""

    is_generative: ClassVar = False
    dims: ClassVar = {"prevalence": ("truth",), "confusion": ("annotator", "truth", "response"), **MARK_DIMS}

    @abstractmethod
    def design(self, data: Ratings) -> Design:
        """A design whose vote is the rule's consensus."""

    def solver(self, layout: Layout, *, with_prior: bool) -> Solver:
        return CountingSolver((layout.n_annotators, len(layout.classes), layout.n_levels), scalar_prevalence=False)

    def log_table(self, parameters: Parameters) -> FloatArray:
        return safe_log(parameters["confusion"])

    def class_shares(self, parameters: Parameters) -> FloatArray:
        return parameters["prevalence"]

    def population_sample(self, draws: Draws, design: Design) -> Draws:
        return draws

    def gold_classes(self, data: Ratings) -> IntArray | None:
        return (data.gold.binary if _is_binary(data) else data.gold.level) if data.gold else None

    def start(self, design: Design, attempt: int, seed: int) -> Expectations:
        return self._count(design, -np.inf, _consensus(design))

    def expect(self, parameters: Parameters, design: Design) -> Expectations:
        log_likelihood = super().expect(parameters, design).log_likelihood
        return replace(self.start(design, 0, 0), log_likelihood=log_likelihood)

    def item_probabilities(self, draws: Draws, design: Design) -> FloatArray:
        return _consensus(design)[None]

    def derived(self, draws: Draws, design: Design) -> Draws:
        return {name: undefined_where(draws, "lacks_class", v) for name, v in super().derived(draws, design).items()}

    def doubts(self, draws: Draws) -> dict[str, Any]:
        return {"met no item of some class, so they have no score (NaN)": draws["lacks_class"].all(axis=0)}

    def graph(self) -> ModuleType:
        raise DataError(f'"{self.name}" is a baseline and has no PyMC model. Use "empirical_roc" or another model.')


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

    def design(self, data: Ratings) -> Design:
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

    def design(self, data: Ratings) -> Design:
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
