"""How annotators rate an item of a given trait."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import sparse

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, Parameters
from bayes_annot.models.parts.hierarchy import Pooled
from bayes_annot.models.parts.responses import Response
from bayes_annot.models.parts.states import Trait
from bayes_annot.numerics.backend import COMPILED, NUMPY, Array, Backend
from bayes_annot.numerics.graded import GradedCurves
from bayes_annot.numerics.mixture import Sums, cell_scores, draw_categories, expected_counts, normalise, swept
from bayes_annot.numerics.newton import Blocks
from bayes_annot.numerics.tables import graded_edges, trait_edges

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

LOG_LOADING = Pooled(-0.3, 0.7, 0.25)
COMPILED_FROM = 1000
"""From this many ratings times draws, groups' effects are summed out by compiled code."""


def standard(parameters: Parameters, xp: Backend = NUMPY) -> tuple[Array, Array]:
    """Each annotator's correlation with the trait, and their thresholds, for a perceived value of variance 1."""
    sd = xp.sqrt(1 + parameters["discrimination"] ** 2 + parameters.get("loading", 0) ** 2)
    return parameters["discrimination"] / sd, parameters["thresholds"] / sd[..., None]


@dataclass(frozen=True, eq=False)
class OnGrid(Response):
    """A response to a trait on a grid, through ordered thresholds. Large data sets get compiled code."""

    nodes: FloatArray
    compiled: bool = field(default=False, kw_only=True)

    @cached_property
    def curves(self) -> GradedCurves:
        return GradedCurves(self.nodes[None].copy(), self.compiled)

    @property
    def xp(self) -> Backend:
        return COMPILED if self.compiled else NUMPY

    def edges(self, parameters: Parameters, xp: Backend) -> Array:
        """(..., annotator, state, boundary): each threshold's distance from the mean of what is perceived."""
        return xp.whole(trait_edges, parameters["discrimination"], parameters["thresholds"], xp.constant(self.nodes))

    def judged(self, parameters: Parameters, xp: Backend) -> Array:
        """(..., annotator, state, level): the chance that what is perceived falls between each pair of edges."""
        if xp is not COMPILED:
            return xp.normal_intervals(self.edges(parameters, xp))
        slopes, thresholds = self.slopes(parameters), parameters["thresholds"]
        lead = np.broadcast_shapes(slopes.shape[:-1], thresholds.shape[:-1])
        rows = (np.broadcast_to(x, (*lead, x.shape[-1])).reshape(-1, x.shape[-1]).copy() for x in (slopes, thresholds))
        table = self.curves.table(next(rows), next(rows), np.ones((math.prod(lead), self.n_levels), dtype=bool))
        return table.reshape(*lead, self.n_levels, -1).swapaxes(-1, -2)

    def slopes(self, parameters: Parameters) -> FloatArray:
        """(..., annotator, slope), on the basis of `curves`."""
        return parameters["discrimination"][..., None]

    def by_cell(self, parameters: Parameters, used: BoolArray) -> FloatArray:
        """(annotator, level, state), as in `GradedCurves.table`."""
        return self.curves.table(self.slopes(parameters), parameters["thresholds"], used)

    def fit_to(self, effects: FloatArray, counts: FloatArray) -> FloatArray:
        counts = counts.transpose(0, 2, 1)
        table = self.by_cell(self.at(effects), counts @ np.ones(counts.shape[-1]) > 0)
        return np.einsum("jks,jks->j", counts, np.log(table))

    def swept(self, parameters: Parameters, design: Design, log_prior: FloatArray) -> Sums | None:
        table = self.by_cell(parameters, design.cells_used)
        if self.compiled:
            return swept(design, log_prior, table)
        return expected_counts(design, log_prior, np.log(table).transpose(0, 2, 1))

    def scores(self, parameters: Parameters, design: Design) -> FloatArray:
        lead, used = parameters["thresholds"].shape[:-2], design.cells_used
        if design.is_new or not (self.compiled or math.prod(lead) == 1):
            return super().scores(parameters, design)
        found = np.empty((*lead, design.n_rows, len(self.nodes)))
        for k in np.ndindex(lead):
            table = self.by_cell({name: parameters[name][k] for name in self.parameter_dims}, used)
            found[k] = design.counts @ np.log(table).reshape(-1, len(self.nodes))
        return np.moveaxis(found, -2, 0)

    def states(self, draws: Draws, design: Design, log_weights: FloatArray) -> FloatArray | None:
        if design.is_new or not (self.compiled and self.is_independent):
            return None
        from bayes_annot.numerics.compiled.sweeps import posterior_states

        found, priors = (
            np.empty((len(draws["thresholds"]), design.n_rows, len(self.nodes))),
            np.atleast_2d(np.exp(log_weights)),
        )
        for k, own in enumerate(found):
            table = self.by_cell({name: draws[name][k] for name in self.parameter_dims}, design.cells_used)
            if not posterior_states(priors[k % len(priors)], table.reshape(-1), *design.in_turn, own):
                return None
        return found


@dataclass(frozen=True, eq=False)
class Graded(OnGrid):
    """The graded response model. Effects are the discrimination, and those of the thresholds."""

    mirrored: ClassVar = ("discrimination",)

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        return {"discrimination": effects["discrimination"], "thresholds": self.thresholds(effects, xp)}

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        return self.judged(parameters, xp)

    def log_table(self, parameters: Parameters) -> FloatArray:
        return np.log(Graded.table(self, parameters, self.xp))

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Blocks]:
        parameters = self.at(effects)
        slopes = self.slopes(parameters)
        gradient, bend = self.curves.derivatives(slopes, parameters["thresholds"], counts.transpose(0, 2, 1))
        for k in range(1, slopes.shape[1]):  # a loading's effect is its log
            gradient[k] *= slopes[:, k]
            bend[k] *= slopes[:, k]
            bend[:, k] *= slopes[:, k]
            bend[k, k] += np.maximum(-gradient[k], 0)
        gradient, bend = self.thresholds.chained(effects[:, slopes.shape[1] :], gradient, bend)
        return gradient.T, Blocks(bend.transpose(2, 0, 1))

    def guess(self, counts: FloatArray) -> FloatArray:
        cuts = self.thresholds.guess(counts.sum(axis=1), np.full(len(counts), 1.2))
        return np.hstack([np.tile([0.5, -0.7][: len(self.hierarchy.kind) - cuts.shape[1]], (len(counts), 1)), cuts])

    def undefined(self, effects: FloatArray, counts: FloatArray) -> Parameters:
        return {"lacks_curve": ((counts.sum(axis=1) > 0.5).sum(axis=1) < 2).astype(float)}

    def lean(self, parameters: Parameters, xp: Backend) -> Array:
        return standard(parameters, xp)[0]


@dataclass(frozen=True, eq=False)
class Grouped(Graded):
    """Each group of annotators has its own effect on each item, on the grid `shared`. A member has a log loading.

    A state of `log_table` is a pair of nodes (trait, group effect). `table` has the group effect summed out.
    """

    shared: Trait
    group: IntArray
    """(annotator,): from 1, or 0 for one who is in none."""

    on_grid: bool = False
    """Whether `table` sums over the grid, as the E-step of known annotators does. The closed form is far quicker."""
    is_independent: ClassVar = False

    @cached_property
    def lone(self) -> Graded:
        return Graded(self.kinds, self.n_levels, self.nodes, compiled=self.compiled)

    def of(self, who: IntArray | slice) -> Self:
        return replace(self, group=self.group[who])

    def parameters(self, effects: Parameters, xp: Backend) -> Parameters:
        loading = xp.exp(effects["log_loading"]) * xp.constant(np.sign(self.group).astype(float))
        return super().parameters(effects, xp) | {"loading": loading}

    def edges(self, parameters: Parameters, xp: Backend) -> Array:
        trait, shared = map(xp.constant, self.curves.basis)
        means = parameters["discrimination"][..., None] * trait + parameters["loading"][..., None] * shared
        return graded_edges(means, parameters["thresholds"])

    @cached_property
    def curves(self) -> GradedCurves:
        basis = self.nodes.repeat(self.shared.size), np.tile(self.shared.nodes, len(self.nodes))
        return GradedCurves(np.stack(basis), self.compiled)

    def slopes(self, parameters: Parameters) -> FloatArray:
        return np.stack([parameters["discrimination"], parameters["loading"]], axis=-1)

    def table(self, parameters: Parameters, xp: Backend) -> Array:
        if self.on_grid:
            return xp.constant(self.within(np.eye(len(self.nodes)))) @ super().table(parameters, xp)
        sd = xp.sqrt(1 + parameters["loading"] ** 2)[..., None, None]
        return xp.normal_intervals(self.lone.edges(parameters, xp) / sd)

    def within(self, by_state: FloatArray) -> FloatArray:
        return np.kron(by_state, np.exp(self.shared.normal)).astype(float)

    def swept(self, parameters: Parameters, design: Design, log_prior: FloatArray) -> Sums | None:
        if not self._is_large(design, 1):
            return None
        from bayes_annot.numerics.compiled.groups import grouped_sum_out  # loading Numba takes half a second

        total, by_group, by_cell = grouped_sum_out(
            log_prior, self._by_cell(parameters, design), *self._compiled_inputs(design)
        )
        return total, by_group, by_cell.reshape(len(self.group), self.n_levels, -1).transpose(0, 2, 1)

    def scores(self, parameters: Parameters, design: Design) -> FloatArray:
        lead = parameters["thresholds"].shape[:-2]
        if self._is_large(design, int(np.prod(lead))):
            from bayes_annot.numerics.compiled.groups import grouped_scores

            prior, *inputs = self._compiled_inputs(design)
            own = ({name: parameters[name][k] for name in self.parameter_dims} for k in np.ndindex(lead))
            each = [grouped_scores(self._by_cell(one, design), prior, len(self.nodes), *inputs) for one in own]
            return np.stack(each, axis=1).reshape(design.n_rows, *lead, len(self.nodes))
        log_table = self.lone.log_table_for(parameters, design)
        log_table[..., np.flatnonzero(self.group), :, :] = 0
        scores = cell_scores(design.counts, log_table)
        for _, _, log_total, _ in self._groups(parameters, design):
            scores += log_total
        return scores

    def counts(self, parameters: Parameters | None, design: Design, weighted: FloatArray) -> FloatArray:
        """Those outside any group, and everyone at the start, are counted at the node where the group effect is 0."""
        alone = (design.counts.T @ weighted).reshape(-1, self.n_levels, len(self.nodes))
        cells = np.zeros((*alone.shape, self.shared.size))
        cells[..., self.shared.size // 2] = alone
        for members, counts, _, share in self._groups(parameters, design) if parameters else ():
            share *= weighted[..., None]
            cells[members] = (counts.T @ share.reshape(len(share), -1)).reshape(len(members), *cells.shape[1:])
        return np.ascontiguousarray(cells.reshape(len(cells), self.n_levels, -1).transpose(0, 2, 1))

    def draw(self, parameters: Parameters, state: IntArray, data: Ratings, rng: np.random.Generator) -> IntArray:
        shared = rng.choice(self.shared.size, (self.group.max() + 1, len(state)), p=np.exp(self.shared.normal))
        pair = (state * self.shared.size + shared)[self.group[data.annotator_codes], data.item_codes]
        return draw_categories(super().table(parameters, NUMPY)[data.annotator_codes, pair], rng)

    def observed(self, graph: "Builder", parameters: Parameters, data: Ratings, group: IntArray) -> tuple[Any, Array]:
        rated = data.item_codes, data.annotator_codes, group, self.n_levels
        return graph.InGroups(*rated, self.group, self.shared.normal), super().table(parameters, graph)

    def _is_large(self, design: Design, n_draws: int) -> bool:
        return not design.is_new and design.counts.nnz * n_draws >= COMPILED_FROM

    def _by_cell(self, parameters: Parameters, design: Design) -> FloatArray:
        from bayes_annot.numerics.compiled.groups import FLOOR

        table = np.maximum(self.by_cell(parameters, design.cells_used), FLOOR)
        return table.reshape(-1, table.shape[-1])

    def _compiled_inputs(self, design: Design) -> tuple[FloatArray, Any, IntArray]:
        from bayes_annot.numerics.compiled.groups import rows_by_set

        sets = self.group.repeat(self.n_levels).astype(np.int64)
        rows = rows_by_set(design.counts, design.weight, design.gold + 1, sets)
        return self.within(np.ones(len(self.nodes))), rows, sets

    def _groups(
        self, parameters: Parameters, design: Design
    ) -> Iterator[tuple[IntArray, sparse.csr_array, FloatArray, FloatArray]]:
        """For each group: its members, their counts, and `normalise` of their ratings over the group effect."""
        for members in (np.flatnonzero(self.group == k + 1) for k in range(self.group.max())):
            own = {name: parameters[name][..., members] for name in ("discrimination", "loading")}
            log_table = self.log_table(own | {"thresholds": parameters["thresholds"][..., members, :]})
            counts = design.counts[:, (members[:, None] * self.n_levels + np.arange(self.n_levels)).ravel()]
            scores = cell_scores(counts, log_table)
            scores = scores.reshape(*scores.shape[:-1], len(self.nodes), self.shared.size)
            scores += self.shared.normal
            yield members, counts, *normalise(scores)
