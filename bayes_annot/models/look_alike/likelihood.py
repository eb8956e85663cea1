"""The likelihood of the ratings of items that can look alike."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, Parameters, one_draw
from bayes_annot.models.look_alike.response import AnswerCounts, Answers
from bayes_annot.models.look_alike.states import IS_BLENDED, LooksAndClasses
from bayes_annot.models.parts.hierarchy import is_pooled
from bayes_annot.models.parts.likelihood import Likelihood
from bayes_annot.numerics.backend import NUMPY
from bayes_annot.numerics.blends import N_LOOKS, BlendTables, Names, blend_counts, blend_likelihood, fits_in_a_float
from bayes_annot.numerics.mixture import PREDICTION_FLOOR, Sums, added_up, draw_categories
from bayes_annot.numerics.rows import Rows

COMPILED_FROM = 25_000
"""From this many ratings times classes, compiled code repays the time that it takes to load."""


@dataclass(frozen=True, eq=False)
class Blends(Likelihood):
    """Given an item's look, class and second class, its ratings are independent."""

    states: LooksAndClasses
    response: Answers

    def scores(self, draws: Draws, design: Design) -> FloatArray:
        found = np.empty((design.n_rows, len(draws["sway"]), self.states.size))
        names = Names.of(design.effective_counts, self.states.n_classes)
        for k in range(found.shape[1]):
            parameters = one_draw(draws, k)
            tables, second = self.tables_for(parameters, design), self.states.second(parameters)
            found[:, k] = blend_likelihood(names, tables, second).scores.reshape(found[:, k].shape)
        return found

    def expect(
        self, parameters: Parameters, design: Design, log_prior: FloatArray
    ) -> tuple[float, FloatArray, Parameters]:
        """Beside the cells, "second" is the gradient in log P(second class | class)."""
        tables, second, n = (
            self.response.table(parameters, NUMPY),
            self.states.second(parameters),
            self.states.n_classes,
        )
        is_large = design.layout.usage.sum() * n >= COMPILED_FROM and fits_in_a_float(design.counts, n)
        e_step = partial(_compiled_counts if is_large else blend_counts, log_prior, tables, second)
        total, items, by_second, by_confusion, by_guesses, by_sway = added_up(e_step, design.blocks)

        # The gradient in the sway is exact whatever the number of ratings that met each look, which is only near this.
        n_ratings = (design.weight @ design.effective_counts).reshape(-1, n).sum(axis=1)
        n_hard = np.outer(n_ratings, parameters["look_shares"][1:])
        swayed = tables.sway * (n_hard + (1 - tables.sway) * by_sway)
        cells = AnswerCounts(by_confusion * tables.confusion, by_guesses * tables.guesses, n_hard - swayed, swayed)
        return total, items, {"cells": cells.joined(), "second": by_second * second}

    def cells(self, design: Design, items: FloatArray) -> FloatArray:
        """At the start no rating counts as swayed."""
        n = self.states.n_classes
        by_class = items.reshape(len(items), N_LOOKS, n).sum(axis=1)
        own = (design.effective_counts.T @ by_class).reshape(-1, n, n).swapaxes(1, 2)
        none = np.zeros((len(own), N_LOOKS - 1))
        return AnswerCounts(own, np.zeros((len(own), n)), none, none).joined()

    def draw(self, parameters: Parameters, state: IntArray, data: Ratings, rng: np.random.Generator) -> IntArray:
        confusion, guesses, sway = self.response.table(parameters, NUMPY)
        look, first = np.divmod(state, self.states.n_classes)
        second = draw_categories(self.states.second(parameters)[first], rng)
        who, item = data.annotator_codes, data.item_codes
        is_swayed = rng.random(len(who)) < np.pad(sway, ((0, 0), (1, 0)))[who, look[item]]
        if_swayed = np.where(IS_BLENDED[look[item]], second[item], draw_categories(guesses[who], rng))
        return np.where(is_swayed, if_swayed, draw_categories(confusion[who, first[item]], rng))

    def tables_for(self, parameters: Parameters, design: Design) -> BlendTables:
        """Return the tables for a design. For new items they have one more annotator, as in `table_for`."""
        tables = self.response.table(parameters, NUMPY)
        if not design.is_new:
            return tables
        others = tables
        weights: FloatArray | None = design.layout.n_ratings
        if is_pooled(parameters):
            population = self.response.parameters(self.response.hierarchy.population_sample(parameters), NUMPY)
            others, weights = self.response.table(population, NUMPY), None
        newcomer = [np.average(table, 0, weights, keepdims=True) for table in others]
        longer = [np.concatenate(both) for both in zip(tables, newcomer, strict=True)]
        return BlendTables(*(table.clip(PREDICTION_FLOOR, 1 - PREDICTION_FLOOR) for table in longer))


def _compiled_counts(log_prior: FloatArray, tables: BlendTables, second: FloatArray, rows: Rows) -> Sums:
    from bayes_annot.numerics.compiled.blends import blended_likelihood  # loading Numba takes half a second

    used, among_used = rows.among_used_cells
    return blended_likelihood(log_prior, second, *map(np.ascontiguousarray, tables), used, *among_used.packed)
