"""The likelihood of an item's ratings in each of its states."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.parts.hierarchy import is_pooled
from bayes_annot.models.parts.responses import Response, parameter_dims
from bayes_annot.numerics.backend import COMPILED, NUMPY, Backend, backend_for
from bayes_annot.numerics.mixture import (
    MANY_STATES,
    PREDICTION_FLOOR,
    cell_scores,
    draw_categories,
    expected_counts,
    normalise,
    safe_log,
)


class Likelihood(Protocol):
    """This says how a response's table makes the probability of all of an item's ratings."""

    def scores(self, draws: Draws, design: Design) -> FloatArray:
        """Return log P(the row's ratings | state), as (row, draw, state)."""

    def posterior(self, draws: Draws, design: Design, log_prior: FloatArray) -> FloatArray:
        """Return P(state | the row's ratings) as (draw, row, state), from a log prior (row or 1, draw, state)."""
        scores = self.scores(draws, design)
        scores += log_prior
        return normalise(scores)[1].swapaxes(0, 1)

    def expect(
        self, parameters: Parameters, design: Design, log_prior: FloatArray
    ) -> tuple[float, FloatArray, Parameters]:
        """Run an E-step under the log prior (group, state) of the design's blocks.

        It returns the log likelihood, the expected items by group and state, and the expected ratings as "cells".
        """

    def cells(self, design: Design, items: FloatArray) -> FloatArray:
        """Return the expected ratings, if so many items (row, state) are in each state."""

    def draw(self, parameters: Parameters, state: IntArray, data: Ratings, rng: np.random.Generator) -> IntArray:
        """Draw a level for each rating of items in these states."""


@dataclass(frozen=True, eq=False)
class Independent(Likelihood):
    """Given the state, the ratings of an item are independent."""

    response: Response
    n_states: int

    def scores(self, draws: Draws, design: Design) -> FloatArray:
        xp = backend_of(self.response, draws, design, self.n_states)
        return cell_scores(design.effective_counts, safe_log(table_for(self.response, draws, design, xp)))

    def posterior(self, draws: Draws, design: Design, log_prior: FloatArray) -> FloatArray:
        is_plain = len(log_prior) == 1 and not design.is_new and self.n_states >= MANY_STATES
        if is_plain and backend_of(self.response, draws, design, self.n_states) is COMPILED:
            found = self._compiled_posterior(draws, design, np.exp(log_prior[0]))
            if found is not None:
                return found
        return super().posterior(draws, design, log_prior)

    def expect(
        self, parameters: Parameters, design: Design, log_prior: FloatArray
    ) -> tuple[float, FloatArray, Parameters]:
        xp = backend_for(design.layout.usage, self.n_states)
        table = self.response.by_cell(parameters, design.cells_used, xp)
        flat = table.reshape(-1, self.n_states)
        total, by_group, by_cell = expected_counts(design.blocks, log_prior, flat, compiled=xp is COMPILED)
        return total, by_group, {"cells": by_cell.reshape(table.shape).swapaxes(1, 2)}

    def cells(self, design: Design, items: FloatArray) -> FloatArray:
        by_cell = design.effective_counts.T @ items
        return by_cell.reshape(-1, self.response.n_levels, items.shape[1]).swapaxes(1, 2)

    def draw(self, parameters: Parameters, state: IntArray, data: Ratings, rng: np.random.Generator) -> IntArray:
        table = self.response.table(parameters, NUMPY)
        return draw_categories(table[data.annotator_codes, state[data.item_codes]], rng)

    def _compiled_posterior(self, draws: Draws, design: Design, priors: FloatArray) -> FloatArray | None:
        """Return None if a product of probabilities underflows."""
        from bayes_annot.numerics.compiled.sweeps import posterior_states  # loading Numba takes half a second

        each = own_draws(self.response, draws)
        found = np.empty((len(each), design.n_rows, self.n_states))
        for k, parameters in enumerate(each):
            table = np.ascontiguousarray(self.response.by_cell(parameters, design.cells_used, COMPILED))
            prior = priors[k % len(priors)]
            if not posterior_states(prior, table.reshape(-1, self.n_states), design.single_rows.packed, found[k]):
                return None
        return found


def own_draws(response: Response, draws: Draws) -> list[Parameters]:
    """Return each draw of a response's parameters. A point fit has one, though its link may have many."""
    names = list(parameter_dims(response))
    return [{name: draws[name][k] for name in names} for k in range(len(draws[names[0]]))]


def n_own_draws(response: Response, draws: Draws) -> int:
    """Return the number of `own_draws`."""
    return len(draws[next(iter(parameter_dims(response)))])


def backend_of(response: Response, draws: Draws, design: Design, n_states: int) -> Backend:
    """Choose the backend for work on these draws."""
    return backend_for(design.layout.usage, n_states, has_draws=n_own_draws(response, draws) > 1)


def table_for(response: Response, draws: Draws, design: Design, xp: Backend) -> FloatArray:
    """Return the tables for a design. For new items they have one more annotator, the average of the population.

    An ML fit has no population. It takes the average of its own annotators by their ratings, and floors its zeros.
    """
    table = response.table(draws, xp)
    if not design.is_new:
        return table
    if is_pooled(draws):
        population = response.parameters(response.hierarchy.population_sample(draws), NUMPY)
        newcomer = response.table(population, NUMPY).mean(axis=-3, keepdims=True)
    else:
        table = np.maximum(table, PREDICTION_FLOOR)
        newcomer = np.average(table, -3, design.layout.n_ratings, keepdims=True)
    return np.concatenate([table, newcomer], axis=-3)
