"""The likelihood of ratings whose annotators are in groups, each of which shares a further effect on each item."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, Parameters, as_draws
from bayes_annot.models.latent_trait.response import Grouped
from bayes_annot.models.parts.likelihood import Likelihood, own_draws, table_for
from bayes_annot.numerics.backend import COMPILED, NUMPY
from bayes_annot.numerics.mixture import (
    Sums,
    added_up,
    cell_scores,
    draw_categories,
    normalise,
    safe_log,
    weighted_posterior,
)
from bayes_annot.numerics.rows import Rows

COMPILED_FROM = 1000
"""From this many ratings times draws, the groups' effects are summed out by compiled code."""


class OneGroup(NamedTuple):
    """These are one group's ratings, with its effect summed out."""

    members: IntArray
    counts: sparse.csr_array  # (row, member × level)
    scores: FloatArray  # (row, draw, trait): log P(their ratings | trait)
    effect: FloatArray  # (row, draw, trait, effect): P(the group's effect | trait, their ratings)


@dataclass(frozen=True, eq=False)
class InGroups(Likelihood):
    """Given the trait, groups are independent. Given their effect as well, so are a group's members."""

    response: Grouped

    def scores(self, draws: Draws, design: Design) -> FloatArray:
        each = own_draws(self.response, draws)
        if design.is_new or design.counts.nnz * len(each) < COMPILED_FROM:
            table = table_for(self.response.alone, draws, design, NUMPY)
            return self._scores(table, design.effective_counts, list(self._groups(draws, design.effective_counts)))

        from bayes_annot.numerics.compiled.groups import grouped_scores  # loading Numba takes half a second

        rows, n_nodes = design.single_rows.packed_by(self._sets), len(self.response.nodes)
        tables = (self._by_cell(parameters, design) for parameters in each)
        return np.stack([grouped_scores(table, self._prior, n_nodes, rows, self._sets) for table in tables], axis=1)

    def expect(
        self, parameters: Parameters, design: Design, log_prior: FloatArray
    ) -> tuple[float, FloatArray, Parameters]:
        if design.counts.nnz < COMPILED_FROM:
            total, by_group, by_cell = self._in_numpy(as_draws(parameters), log_prior, design.blocks[0])
        else:
            from bayes_annot.numerics.compiled.groups import grouped_sum_out

            table = self._by_cell(parameters, design)
            total, by_group, by_cell = added_up(
                lambda rows: grouped_sum_out(log_prior, table, self._prior, rows.packed_by(self._sets), self._sets),
                design.blocks,
            )
        cells = by_cell.reshape(len(self.response.group), self.response.n_levels, -1).swapaxes(1, 2)
        return total, by_group, {"cells": cells}

    def cells(self, design: Design, items: FloatArray) -> FloatArray:
        by_cell = self._with_no_effect(design.effective_counts, items)
        return by_cell.reshape(len(by_cell), self.response.n_levels, -1).swapaxes(1, 2)

    def draw(self, parameters: Parameters, state: IntArray, data: Ratings, rng: np.random.Generator) -> IntArray:
        response = self.response
        effect = rng.choice(response.shared.size, (response.group.max() + 1, len(state)), p=response.within_a_state)
        both_nodes = (state * response.shared.size + effect)[response.group[data.annotator_codes], data.item_codes]
        return draw_categories(response.by_both_nodes(parameters, NUMPY)[data.annotator_codes, both_nodes], rng)

    @property
    def _sets(self) -> IntArray:
        """This is the group of each cell's annotator."""
        return self.response.group.repeat(self.response.n_levels).astype(np.int64)

    @property
    def _prior(self) -> FloatArray:
        """These are the weights of the group effect, once for each node of the trait."""
        return np.tile(self.response.within_a_state, len(self.response.nodes))

    def _by_cell(self, parameters: Parameters, design: Design) -> FloatArray:
        table = self.response.by_cell(parameters, design.cells_used, COMPILED)
        return table.reshape(-1, table.shape[-1])

    def _in_numpy(self, draws: Draws, log_prior: FloatArray, rows: Rows) -> Sums:
        groups = list(self._groups(draws, rows.counts))
        scores = self._scores(self.response.alone.table(draws, NUMPY), rows.counts, groups)[:, 0]
        total, by_group, items = weighted_posterior(scores, log_prior, rows)
        by_cell = self._with_no_effect(rows.counts, items)
        for group in groups:
            by_both_nodes = (group.effect[:, 0] * items[..., None]).reshape(len(items), -1)
            by_cell[group.members] = (group.counts.T @ by_both_nodes).reshape(-1, *by_cell.shape[1:])
        return total, by_group, by_cell

    def _scores(self, table: FloatArray, counts: sparse.csr_array, groups: list[OneGroup]) -> FloatArray:
        """`table` serves the annotators who are in no group."""
        log_table = safe_log(table)
        log_table[:, np.flatnonzero(self.response.group)] = 0
        return cell_scores(counts, log_table) + sum(group.scores for group in groups)

    def _with_no_effect(self, counts: sparse.csr_array, items: FloatArray) -> FloatArray:
        """Return the expected ratings (annotator, level, trait, effect), all at the node where the effect is zero."""
        by_trait = (counts.T @ items).reshape(-1, self.response.n_levels, items.shape[1])
        by_cell = np.zeros((*by_trait.shape, self.response.shared.size))
        by_cell[..., self.response.shared.size // 2] = by_trait
        return by_cell

    def _groups(self, draws: Draws, counts: sparse.csr_array) -> Iterator[OneGroup]:
        response, n_levels = self.response, self.response.n_levels
        for number in range(1, response.group.max() + 1):
            members = np.flatnonzero(response.group == number)
            own = {name: draws[name][:, members] for name in ("discrimination", "loading", "thresholds")}
            own_counts = counts[:, (members[:, None] * n_levels + np.arange(n_levels)).ravel()]
            scores = cell_scores(own_counts, safe_log(response.by_both_nodes(own, NUMPY)))
            scores = scores.reshape(*scores.shape[:-1], len(response.nodes), response.shared.size)
            yield OneGroup(members, own_counts, *normalise(scores + response.shared.normal))
