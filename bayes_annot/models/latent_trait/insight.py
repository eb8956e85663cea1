"""A link that also sees the ratings, for what annotators know of the truth beyond the trait.

    P(z = 1 | ratings) = Φ((Φ⁻¹(P by the trait) + face_value × lean) × widening + Σ insight[annotator] × surprise)

A rating's surprise is the error of perception behind it, given the item's trait. It may be noise or may be insight, and
only gold tells which. The widening makes the probability, averaged over the insights' prior, what it was without them.

An item's lean is how far its annotators' shares of positive ratings lie above everyone's. It counts only where those
shares differ so much that they cannot all be leniency, as with rules that each give one class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from bayes_annot.arrays import FloatArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, Parameters, n_draws, one_draw, take_draws
from bayes_annot.models.latent_trait.link import SURE, Probit, View
from bayes_annot.models.latent_trait.shifts import PSEUDO_RATINGS, shift_for, shifted
from bayes_annot.models.parts.hierarchy import log_normal
from bayes_annot.numerics.backend import COMPILED, NUMPY, Array, Backend
from bayes_annot.numerics.mixture import BLOCK, TINY
from bayes_annot.numerics.threads import in_threads

if TYPE_CHECKING:
    from bayes_annot.distributions.builder import Builder

LOG_SD = 1.0
"""Of `insight_sd`: most crowds have little insight, and some have a great deal."""
FACE_VALUE = (2.0, 1.0)
_RATED: WeakKeyDictionary[Design, tuple[Any, ...]] = WeakKeyDictionary()
"""The places of each design's ratings, which every draw needs."""


def surprise(low: Array, high: Array, xp: Backend = NUMPY) -> Array:
    """The mean of a standard normal between two edges."""
    low, high = xp.clip(low, -5, 5), xp.clip(high, -5, 5)
    density = (xp.exp(-(low**2) / 2) - xp.exp(-(high**2) / 2)) / np.sqrt(2 * np.pi)
    return density / (xp.normal_cdf(high) - xp.normal_cdf(low) + 1e-12)


def surprises(parameters: Parameters, design: Design, trait: FloatArray, xp: Backend = NUMPY) -> sparse.csr_array:
    """(row, annotator), for items at this trait (row,). One whom the fit has not seen has none."""
    n, n_levels = design.layout.n_annotators, design.layout.n_levels
    if design not in _RATED:
        counts = design.counts[:, : n * n_levels] if design.is_new else design.counts
        who, rows = counts.indices.astype(np.intp) // n_levels, np.arange(design.n_rows).repeat(np.diff(counts.indptr))
        has_repeats = not sparse.csr_array((counts.data, who, counts.indptr), (design.n_rows, n)).has_canonical_format
        _RATED[design] = counts, who, rows, counts.indices + who, has_repeats
    counts, who, rows, lower, has_repeats = _RATED[design]
    edges, discrimination = np.full((n, n_levels + 1), np.inf), np.array(parameters["discrimination"], dtype=float)
    edges[:, 0], edges[:, 1:-1] = -np.inf, parameters["thresholds"]
    if xp is COMPILED:
        from bayes_annot.numerics.compiled import insight

        error = insight.surprises(discrimination, edges.ravel(), trait, rows, who, lower)
    else:
        perceived = discrimination[who] * trait[rows]
        error = surprise(edges.ravel()[lower] - perceived, edges.ravel()[1:][lower] - perceived)
    places = (part.astype(counts.indices.dtype) for part in (who, counts.indptr))
    found = sparse.csr_array((counts.data * error, *places), (design.n_rows, n))
    if has_repeats:
        found.sum_duplicates()
    return found


@dataclass(frozen=True, eq=False, kw_only=True)
class Informed(Probit):
    """insight[annotator] = typical_insight + insight_sd × own_insight[annotator]

    EM leaves these out, which by the widening is close to averaging over them. They are drawn afterwards.
    """

    scale: float
    """The sd of `typical_insight`, and the median of `insight_sd`."""
    has_insight: FloatArray
    """(annotator,): 0 for one whose accuracy is known, and otherwise 1."""

    dims: ClassVar = Probit.dims | {
        "own_insight": ("annotator",),
        "typical_insight": (),
        "insight_sd": (),
        "face_value": (),
        "insight_shift": ("annotator",),
    }

    @property
    def n_offsets(self) -> int:
        return 5

    def parameters(self, others: Parameters, offset: FloatArray, own: FloatArray | None = None) -> Parameters:
        """`offset` has two coordinates for the plain link, or all five. `own` is `own_insight`, by default nil."""
        found = super().parameters(others, offset[..., :2])
        if offset.shape[-1] == 2:
            return found
        sd, typical = self.scale * np.exp(LOG_SD * offset[..., 2]), self.scale * offset[..., 3]
        found |= {
            "insight_sd": sd,
            "typical_insight": typical,
            "face_value": FACE_VALUE[0] + FACE_VALUE[1] * offset[..., 4],
        }
        return found if own is None else self._with_insight(found | {"own_insight": own}, NUMPY)

    def sample(self, others: Parameters, rng: np.random.Generator) -> Parameters:
        return self.parameters(others, rng.standard_normal(5), rng.standard_normal(len(self.share)))

    def log_prior(self, draws: Draws) -> Draws:
        log_sd = np.log(draws["insight_sd"])
        return super().log_prior(draws) | {
            "insight_sd": log_normal(log_sd, np.log(self.scale), LOG_SD) - log_sd,
            "typical_insight": log_normal(draws["typical_insight"], 0, self.scale),
            "face_value": log_normal(draws["face_value"], *FACE_VALUE),
            "own_insight": log_normal(draws["own_insight"], 0, 1),
        }

    def declare(self, graph: "Builder", others: Parameters, shares: Array | None) -> Parameters:
        found = super().declare(graph, others, shares) | {
            "insight_sd": graph.free("insight_sd", "LogNormal", np.log(self.scale), LOG_SD),
            "typical_insight": graph.free("typical_insight", "Normal", 0, self.scale),
            "face_value": graph.free("face_value", "Normal", *FACE_VALUE),
            "own_insight": graph.free("own_insight", "Normal", 0, 1),
        }
        return self._with_insight(found, graph)

    def observed(self, parameters: Parameters, design: Design, weight: Array, *plain: Any) -> tuple[Any, ...]:
        if weight is None and not design.layout.has_gold:
            return plain
        from bayes_annot.models.latent_trait.graph import with_truth  # imports PyMC

        return with_truth(self, parameters, design, weight, *plain)

    def leans(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """(annotator,): the excess in their share of positive ratings, weighed by how much depends on who rates."""
        positive, share = self.positive(parameters, xp), xp.constant(self.share)
        overall = share @ positive
        return (positive - overall) * (share @ (positive - overall) ** 2 / (overall * (1 - overall) + 1e-3)) ** 2

    def margin(self, link: Parameters, chance: Array, lean: Array, total: Array, squares: Array, xp: Backend) -> Array:
        """(..., row): all but the sum of insights, from the sums by row of the surprises and of their squares."""
        base = xp.normal_quantile(xp.clip(chance, SURE, 1 - SURE)) + link["face_value"][..., None] * lean
        return base * xp.sqrt(1 + link["insight_sd"][..., None] ** 2 * squares + (xp.constant(self.scale) * total) ** 2)

    def view(self, parameters: Parameters, design: Design, trait: FloatArray) -> View:
        found = surprises(parameters, design, trait @ self.trait.nodes, self.xp)
        if not self.has_insight.all():
            found.data *= self.has_insight[found.indices]
        leans = np.r_[self.leans(parameters), [0] * design.is_new].repeat(design.layout.n_levels)
        return View(trait, found, design.counts @ leans / np.maximum(design.counts @ np.ones(len(leans)), 1))

    def margins(self, link: Draws, view: View) -> FloatArray:
        """(draw, row): Φ⁻¹ of the probability of being positive. Without `insight`, everyone has the typical one."""
        surprise, ones = view.surprise, np.ones(view.surprise.shape[1])
        squared = sparse.csr_array((surprise.data**2, surprise.indices, surprise.indptr), surprise.shape)
        total, chance = surprise @ ones, self._by_node(link) @ view.trait.T
        own = surprise @ link["insight"].T if "insight" in link else total[:, None] * link["typical_insight"]
        return self.margin(link, chance, view.lean, total, squared @ ones, self.xp) + own.T

    def chances(self, parameters: Parameters, states: FloatArray, design: Design) -> FloatArray:
        if "insight_sd" not in parameters:
            return super().chances(parameters, states, design)
        # The draws of one item lie together in memory, as they are sorted next.
        found = np.empty((2, design.n_rows, max(n_draws(parameters), len(states))))

        def fill(own: slice, positive: Callable[[slice], FloatArray], rows: slice) -> None:
            found[1, rows, own] = chance = positive(rows)
            np.subtract(1, chance, out=found[0, rows, own])

        size = max(2 * BLOCK * len(states) // found.shape[2], 1)  # so few rows stay in the processor's cache
        runs = [slice(start, start + size) for start in range(0, design.n_rows, size)]
        for k, trait in enumerate(states):
            own = slice(None) if len(states) == 1 else slice(k, k + 1)
            view = self.view(one_draw(parameters, k), design, trait)
            list(in_threads(partial(fill, own, self._positive(take_draws(parameters, own), view)), runs))
        return found.T

    def _positive(self, link: Draws, view: View) -> Callable[[slice], FloatArray]:
        """From a run of rows to their probabilities (row, draw) of being positive."""
        if self.xp is not COMPILED or "insight" not in link:
            return lambda rows: ndtr(self.margins(link, view.take(rows)).clip(-8, 8)).T
        from bayes_annot.numerics.compiled.insight import inform

        given = self._by_node(link), link["face_value"], link["insight_sd"], link["insight"]
        by_node, *by_draw = (np.broadcast_to(x, (max(map(len, given)), *x.shape[1:])).T.copy() for x in given)
        errors, who, starts = view.surprise.data, view.surprise.indices, view.surprise.indptr

        def positive(rows: slice) -> FloatArray:
            chance = view.trait[rows] @ by_node
            inform(chance, view.lean[rows], (errors, who, starts[rows.start :]), tuple(by_draw), self.scale, SURE)
            return chance

        return positive

    def _by_node(self, link: Draws) -> FloatArray:
        """(draw, node): the probability of being positive. The floor keeps products from underflow, which is slow."""
        return np.maximum(ndtr(self.distance(link)), 1e-100)

    def by_class(self, parameters: Parameters, log_weights: Array, table: Array, xp: Backend = NUMPY) -> Array:
        table = super().by_class(parameters, log_weights, table, xp)
        if "insight" not in parameters:
            return table
        return shifted(table, self.shift(parameters, xp), self._prevalence(parameters, xp), xp)

    def shift(self, parameters: Parameters, xp: Backend = NUMPY) -> Array:
        """Without gold it is only a doubt, and an insight is taken for the correlation of an annotator's error with
        the truth's own noise. With gold it is measured, by `in_hand`."""
        if "insight_shift" in parameters:
            return parameters["insight_shift"]
        weights, nodes = xp.exp(self.trait.log_weights(parameters, xp)), xp.constant(self.trait.nodes)
        joint = weights[..., None, :] * xp.exp(self.log_table(parameters, xp)) + TINY
        shares = joint.sum(axis=-1)
        within = weights @ nodes**2 - ((joint @ nodes) ** 2 / shares).sum(axis=-1)
        density = (weights * xp.exp(-(self.distance(parameters, xp) ** 2) / 2)).sum(axis=-1) / np.sqrt(2 * np.pi)
        sd = xp.sqrt(1 + parameters["discrimination"] ** 2 * within[..., None] + parameters.get("loading", 0) ** 2)
        return parameters["insight"] * (density / shares.prod(axis=-1))[..., None] / sd

    def in_hand(self, draws: Draws, design: Design, trait: FloatArray, table: FloatArray) -> Draws:
        """The shifts, from what insight moves among these items. So an annotator gains from that of their whole camp.

        `trait` is at the mean of the draws, and `table` is each draw's by state.
        """
        view = self.view({name: value.mean(axis=0) for name, value in draws.items()}, design, trait)
        moved = self.xp.normal_cdf(self.margins(draws, view)) - self.xp.normal_cdf(super().margins(draws, view))
        moved *= design.weight
        by_cell = (design.counts.T @ moved.T).T.reshape(len(moved), len(self.share), -1)
        return self.measured(draws, by_cell, (design.weight @ design.counts).reshape(by_cell.shape[1:]), table, self.xp)

    def measured(
        self, parameters: Parameters, moved: Array, usage: FloatArray, table: Array, xp: Backend
    ) -> Parameters:
        """From the sums (..., annotator, level) of how far insight moves the items' probabilities."""
        n, levels = usage.sum(axis=1, keepdims=True), np.arange(usage.shape[1])
        score = (levels - usage @ levels[:, None] / np.maximum(n, 1)) / (n + PSEUDO_RATINGS) * self.has_insight[:, None]
        log_weights = self.trait.log_weights(parameters, xp)
        plain, prevalence = super().by_class(parameters, log_weights, table, xp), self._prevalence(parameters, xp)
        return {"insight_shift": shift_for((moved * xp.constant(score)).sum(axis=-1), plain, prevalence, xp)}

    def for_reports(self, parameters: Parameters, design: Design, structure: Any, *given: Any) -> Parameters:
        if not design.layout.has_gold:
            return {}
        from bayes_annot.models.latent_trait.graph import in_hand  # imports PyMC

        return in_hand(self, parameters, design, structure, *given)

    def _prevalence(self, parameters: Parameters, xp: Backend) -> Array:
        weights = xp.exp(self.trait.log_weights(parameters, xp))
        return xp.clip((weights * xp.normal_cdf(self.distance(parameters, xp))).sum(axis=-1), SURE, 1 - SURE)

    def _with_insight(self, found: Parameters, xp: Backend) -> Parameters:
        insight = found["typical_insight"][..., None] + found["insight_sd"][..., None] * found["own_insight"]
        return found | {"insight": insight * xp.constant(self.has_insight)}
