"""The tables of any model that is made of parts."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout, item_log_weight
from bayes_annot.models.draws import Dims, Draws, marked, n_draws, take_draws
from bayes_annot.models.e_step import MixtureEStep, class_log_weights
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.parts.assembled import Parts
from bayes_annot.models.parts.likelihood import n_own_draws
from bayes_annot.models.parts.truth_formula import BY_QUESTION
from bayes_annot.models.protocols import EStep, ItemSummary, Notation
from bayes_annot.numerics.backend import backend_for
from bayes_annot.numerics.mixture import normalise, safe_log
from bayes_annot.numerics.roc import rate_above

LINKS_AT_ONCE = 16
"""So many draws of a link's table are worked out at a time, as with many classes each is large."""


@dataclass(frozen=True)
class Mixture(Model):
    """Each item is in one of some states, which its ratings and its truth depend on."""

    terms: dict[str, Terms] = field(default_factory=dict, kw_only=True, repr=False, compare=False)
    """By role, this is what each formula came to. Fitting fills it in."""

    @abstractmethod
    def compose(self, layout: Layout) -> Parts:
        """Return the model's parts for a data set."""

    def parts(self, layout: Layout) -> Parts:
        """Return those parts, with what the study's formulas and probabilities add."""
        return self.compose(layout)

    def dims(self, layout: Layout) -> Dims:
        return self.parts(layout).dims

    def n_states(self, layout: Layout) -> int:
        parts = self.parts(layout)
        return parts.states.size * len(parts.response.within_a_state)

    def e_step(self, layout: Layout) -> EStep:
        return MixtureEStep(self.parts(layout))

    def cost(self, draws: Draws, design: Design | None) -> int:
        rows = design.n_rows * self.n_states(design.layout) if design else 0
        links = len(design.layout.classes) * draws[BY_QUESTION][0].size if design and BY_QUESTION in draws else 0
        return rows + links + 2 * sum(value[0].size for value in draws.values())

    def item_states(self, draws: Draws, design: Design) -> FloatArray:
        """Return each item's state (draw, row, state), given its ratings alone. A point fit has one draw of it."""
        parts = self.parts(design.layout)
        return parts.likelihood.posterior(draws, design, _item_log_prior(parts, draws, design))

    def item_log_likelihood(self, draws: Draws, design: Design) -> FloatArray:
        parts = self.parts(design.layout)
        scores = parts.likelihood.scores(draws, design) + _item_log_prior(parts, draws, design)
        of_ratings, states = normalise(scores)
        found = np.broadcast_to(of_ratings.T, (n_draws(draws), design.n_rows)).copy()
        if len(design.checked):
            chances = parts.chances(draws, states[design.checked].swapaxes(0, 1), design.checked_rows)
            by_class = class_log_weights(draws, design.checked_rows, n_axes=1).swapaxes(0, 1)
            found[:, design.checked] += normalise(safe_log(chances) + by_class)[0]
        return found

    def item_probabilities(self, draws: Draws, design: Design) -> FloatArray:
        chances = self.parts(design.layout).chances(draws, self.item_states(draws, design), design)
        if (weight := item_log_weight(draws, design.position)) is not None:
            chances = normalise(safe_log(chances) + weight.swapaxes(0, 1))[1]
        known = np.flatnonzero(design.gold != UNKNOWN)
        chances[:, known] = np.eye(chances.shape[-1])[design.gold[known]]
        return chances

    def level_probabilities(self, draws: Draws, layout: Layout, design: Design | None = None) -> FloatArray:
        parts = self.parts(layout)
        has_draws = n_own_draws(parts.response, draws) > 1
        return parts.by_class(draws, backend_for(layout.usage, parts.states.size, has_draws=has_draws))

    def derived(self, draws: Draws, design: Design) -> Draws:
        layout, shares = design.layout, self.parts(design.layout).shares(draws)
        scores = layout.truth.all_scores(self.level_probabilities(draws, layout), shares)
        own = {} if "prevalence" in self.dims(layout) else {"prevalence": layout.truth.reported(shares)}
        return own | {name: np.where(marked(draws, "lacks_class"), np.nan, score) for name, score in scores.items()}

    def notation(self, draws: Draws, layout: Layout) -> Notation:
        table, shares = self.level_probabilities(draws, layout), self.parts(layout).shares(draws)
        table = np.where(marked(draws, "lacks_class")[..., None, None], np.nan, table)
        if not layout.truth.has_roc:
            return {"p": (("truth",), shares), "pi": (("annotator", "truth", "response"), table)}
        rates = {"alpha": rate_above(table[:, :, 1]), "beta": 1 - rate_above(table[:, :, 0])}
        return {"p": ((), shares[:, 1])} | {name: (("annotator", "boundary"), rate) for name, rate in rates.items()}


def _item_log_prior(parts: Parts, draws: Draws, design: Design) -> FloatArray:
    """Return log P(state) as (row or 1, draw, state), also where the states' weights are fixed."""
    log_prior = parts.item_log_prior(draws, design)
    return log_prior if log_prior.ndim == 3 else log_prior[:, None]


def varies_only_in_its_link(model: Model, draws: Draws, layout: Layout) -> bool:
    """Say whether this is a point fit with draws of its link, for all of which the states are worked out once."""
    return isinstance(model, Mixture) and n_own_draws(model.parts(layout).response, draws) == 1 < n_draws(draws)


def linear_summary(model: Mixture, draws: Draws, layout: Layout) -> Callable[[Design], ItemSummary]:
    """Return what summarises the rows of a fit that `varies_only_in_its_link`, if that link is a plain table.

    The mean needs only the mean table, and the draws only one class an item. That matters with many classes.
    """
    parts = model.parts(layout)
    by_vote = np.broadcast_to(draws["face_value"] if parts.face_value else 0.0, n_draws(draws))
    tables = np.empty((len(layout.classes), n_draws(draws), parts.states.size))
    for k in range(0, n_draws(draws), LINKS_AT_ONCE):
        some = slice(k, k + LINKS_AT_ONCE)
        tables[:, some] = parts.link.table(take_draws(draws, some)).swapaxes(0, 1) * (1 - by_vote[some, None])
    mean_table = tables.mean(axis=1)

    def summary(rows: Design) -> ItemSummary:
        states, is_unknown = model.item_states(draws, rows)[0], rows.gold == UNKNOWN
        vote = parts.face_value.vote(rows) if parts.face_value else np.zeros((rows.n_rows, len(mean_table)))
        mean = states @ mean_table.T + by_vote.mean() * vote
        mean[~is_unknown] = np.eye(len(mean_table))[rows.gold[~is_unknown]]

        def of(chosen: IntArray) -> FloatArray:
            found = np.repeat(mean[np.arange(len(mean)), chosen, None], len(by_vote), axis=1)
            for label in np.unique(chosen):
                own = np.flatnonzero((chosen == label) & is_unknown)
                found[own] = states[own] @ tables[label].T + np.outer(vote[own, label], by_vote)
            return found.T

        return ItemSummary(mean, of, rows.weight)

    return summary
