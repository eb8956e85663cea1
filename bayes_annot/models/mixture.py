"""The likelihood of any model that is made of parts:

P(ratings, truth of an item) = Σ_state P(state) P(truth | state) Π_ratings P(level | annotator, state)
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.base import Expectations, KernelTerms, Model, Notation
from bayes_annot.models.design import Design, Layout, item_log_weight
from bayes_annot.models.draws import Dims, Draws, Parameters, marked, n_draws
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts import trust
from bayes_annot.models.parts.hierarchy import HIERARCHY_DIMS
from bayes_annot.models.parts.links import Identity, Link
from bayes_annot.models.parts.populations import Populations
from bayes_annot.models.parts.predictors import Predictors
from bayes_annot.models.parts.responses import Response
from bayes_annot.models.parts.states import States
from bayes_annot.numerics.backend import NUMPY, Array, Backend
from bayes_annot.numerics.mixture import normalise, safe_log
from bayes_annot.numerics.roc import rate_above

MARKS: Dims = {"lacks_class": ("annotator",), "lacks_curve": ("annotator",)}


class Parts:
    """A model's parts, for one data set. Without a link, the states are the classes."""

    def __init__(self, states: States, response: Response, link: Link | None = None) -> None:
        self.states, self.response, self.link = states, response, link or Identity(states.size)
        self.predictors = Predictors(response.hierarchy, {})
        self.populations: Populations | None = None

    def regressed(self, terms: Mapping[str, Terms]) -> Self:
        """The parts, once they have the terms of the formulas."""
        kinds = {self.response.kind_for(role): own for role, own in terms.items() if role != "truth"}
        self.predictors = Predictors(self.response.hierarchy, {kind: own for kind, own in kinds.items() if kind})
        self.populations = Populations(self.states, terms["truth"]) if "truth" in terms else None
        return self

    def with_priors_of(self, states: States, response: Response) -> Self:
        other = copy(self)
        other.states, other.response = states, response
        return other

    @cached_property
    def dims(self) -> Dims:
        of_formulas = self.predictors.dims | (self.populations.dims if self.populations else {})
        return self.states.dims | self.response.parameter_dims | self.link.dims | HIERARCHY_DIMS | MARKS | of_formulas

    def log_joint(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., class, state)"""
        return self.states.log_weights(parameters, xp)[..., None, :] + self.link.log_table(parameters, xp)

    def log_prior(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(group, state): for items without gold, and then for those of each class."""
        plain = self.states.log_weights(parameters, xp)[..., None, :]
        return xp.concatenate([plain, plain + self.link.log_table(parameters, xp)], axis=-2)

    def shares(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., class)"""
        return xp.exp(self.log_joint(parameters, xp)).sum(axis=-1)

    def by_class(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(..., annotator, class, level): P(level | class)."""
        table = self.response.table(parameters, xp)
        return self.link.by_class(parameters, self.states.log_weights(parameters, xp), table, xp)


_LAST: WeakKeyDictionary[Layout, tuple[Model, Parts]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Mixture(Model):
    terms: dict[str, Terms] = field(default_factory=dict, kw_only=True, repr=False, compare=False)
    """By role, what each formula came to. Fitting fills it in."""

    @abstractmethod
    def compose(self, layout: Layout) -> Parts: ...

    def parts(self, layout: Layout) -> Parts:
        if (last := _LAST.get(layout)) is None or last[0] is not self:
            last = _LAST[layout] = self, self.compose(layout).regressed(self.terms)
        return last[1]

    def dims(self, layout: Layout) -> Dims:
        return self.parts(layout).dims | trust.TRUST_DIMS

    def n_states(self, layout: Layout) -> int:
        return self.parts(layout).states.size

    def start(self, design: Design, attempt: int, seed: int) -> Expectations:
        return self._counted(None, design, -np.inf, self.parts(design.layout).states.start(design, attempt, seed))

    def kernel_terms(self, parameters: Parameters, layout: Layout) -> KernelTerms | None:
        parts = self.parts(layout)
        if not parts.response.is_independent or layout.has_probabilities or parts.populations:
            return None
        return parts.log_prior(parameters), parts.response.log_table(parameters)

    def expect(self, parameters: Parameters, design: Design) -> Expectations:
        parts = self.parts(design.layout)
        is_plain = design.position is None and not (design.layout.has_probabilities or parts.populations)
        if is_plain and (sums := parts.response.swept(parameters, design, parts.log_prior(parameters))):
            total, groups, cells = sums
            return Expectations(total, {"cells": cells, "groups": groups})
        scores, link = self._scores(parameters, design), parts.link
        rows, by_class = self._of_class(parameters, design, 0)
        scores[rows] += link.by_state(parameters, by_class)
        by_row, responsibility = normalise(scores)
        of_items = self._trust_counts(parameters, design, responsibility)
        if parts.populations and design.covariates is not None:
            of_items |= parts.populations.counts(parameters, design.covariates, design.weight, responsibility)
        found = self._counted(parameters, design, float(design.weight @ by_row), responsibility)
        return Expectations(found.log_likelihood, found.counts | of_items)

    def item_log_likelihood(self, draws: Draws, design: Design) -> FloatArray:
        scores, link = self._scores(draws, design), self.parts(design.layout).link
        rows, by_class = self._of_class(draws, design, 1)
        joint = link.log_joint(draws, scores[rows], design.take(rows)) + by_class if len(rows) else by_class
        found = np.broadcast_to(normalise(scores)[0].T, (n_draws(draws), design.n_rows)).copy()
        found[:, rows] = normalise(joint)[0].T
        return found

    def item_states(self, draws: Draws, design: Design) -> FloatArray:
        """(draw, row, state): each item's state given its ratings alone. A point fit has one draw of it."""
        parts = self.parts(design.layout)
        is_plain = not (design.layout.has_probabilities or parts.populations)
        if is_plain and (found := parts.response.states(draws, design, parts.states.log_weights(draws))) is not None:
            return found
        return normalise(self._scores(draws, design))[1].swapaxes(0, 1)

    def under_any_link(self, draws: Draws, design: Design) -> Callable[[Draws], FloatArray]:
        """From these draws with some of a link, (draw, row, class): P(class | the item's ratings)."""
        return partial(self.parts(design.layout).link.chances, states=self.item_states(draws, design), design=design)

    def item_probabilities(self, draws: Draws, design: Design) -> FloatArray:
        chances = self.under_any_link(draws, design)(draws)
        if (weight := item_log_weight(draws, design.position)) is not None:
            chances = normalise(safe_log(chances) + weight.swapaxes(0, 1))[1]
        known = np.flatnonzero(design.gold != UNKNOWN)
        chances[:, known] = np.eye(chances.shape[-1])[design.gold[known]]
        return chances

    def item_cost(self, draws: Draws, design: Design) -> int:
        """In a point fit only the link varies, and the states are worked out once for all its draws."""
        is_point = all(len(draws[name]) == 1 for name in self.parts(design.layout).response.parameter_dims)
        return 0 if is_point else self.cost(draws, design)

    def level_probabilities(self, draws: Draws, layout: Layout, design: Design | None = None) -> FloatArray:
        return self.parts(layout).by_class(draws, self.parts(layout).response.xp)

    def derived(self, draws: Draws, design: Design) -> Draws:
        layout, shares = design.layout, self.parts(design.layout).shares(draws)
        scores = layout.truth.all_scores(self.level_probabilities(draws, layout), shares)
        own = {} if "prevalence" in self.dims(layout) else {"prevalence": layout.truth.reported(shares)}
        return own | {name: np.where(self.unscored(draws), np.nan, score) for name, score in scores.items()}

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        table, shares = self.level_probabilities(draws, layout), self.parts(layout).shares(draws)
        table = np.where(self.unscored(draws)[..., None, None], np.nan, table)
        if not layout.truth.has_roc:
            return {"p": (("truth",), shares), "pi": (("annotator", "truth", "response"), table)}
        rates = {"alpha": rate_above(table[:, :, 1]), "beta": 1 - rate_above(table[:, :, 0])}
        return {"p": ((), shares[:, 1])} | {name: (("annotator", "boundary"), rate) for name, rate in rates.items()}

    def unscored(self, draws: Draws) -> Any:
        return marked(draws, "lacks_class")

    def _scores(self, parameters: Parameters, design: Design) -> FloatArray:
        """(row, ..., state): log P(the row's ratings, state)."""
        parts = self.parts(design.layout)
        scores = parts.response.scores(parameters, design)
        scores += parts.states.log_weights(parameters)
        if (looks := trust.of_looks(parameters, design)) is not None:
            scores += np.moveaxis(np.log(looks @ parts.link.apparent), -2, 0)
        if parts.populations and design.covariates is not None:
            scores += np.moveaxis(parts.populations.log_ratio(parameters, design.covariates), -2, 0)
        return scores

    def _trust_counts(self, parameters: Parameters, design: Design, states: FloatArray) -> dict[str, FloatArray]:
        if (looks := trust.of_looks(parameters, design)) is None:
            return {}
        apparent = self.parts(design.layout).link.apparent
        return trust.counts(parameters, design, looks * (states / (looks @ apparent) @ apparent.T))

    def _of_class(self, parameters: Parameters, design: Design, n_axes: int) -> tuple[IntArray, FloatArray]:
        """The rows of whose class more is known than their ratings, and that as log weights (row, ..., class)."""
        link, weight = self.parts(design.layout).link, item_log_weight(parameters, design.position)
        rows = np.flatnonzero((design.gold != UNKNOWN) | (weight is not None))
        allowed = np.expand_dims(link.allowed(design.gold[rows]), tuple(range(1, 1 + n_axes)))
        return rows, allowed if weight is None else allowed + weight

    def _counted(self, parameters: Parameters | None, design: Design, total: float, share: FloatArray) -> Expectations:
        share *= design.weight[:, None]
        groups = np.stack([np.bincount(design.gold + 1, own, len(design.layout.classes) + 1) for own in share.T], 1)
        cells = self.parts(design.layout).response.counts(parameters, design, share)
        return Expectations(total, {"cells": cells, "groups": groups})
