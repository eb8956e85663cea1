"""How annotators rate an item of a given trait, and the kernel that integrates the trait out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.base import Parameters
from bayes_annot.models.design import Design
from bayes_annot.models.kernel import cell_scores, normalise, with_unseen_annotator
from bayes_annot.models.newton import Blocks
from bayes_annot.models.priors import Hierarchy
from bayes_annot.models.probit import Thresholds, interval_probabilities, probit_fisher


@dataclass(frozen=True)
class Grid:
    """Evenly spaced nodes of a standard normal. For smooth integrands this beats Gauss-Hermite at equal cost."""

    size: int
    reach: float

    @cached_property
    def nodes(self) -> FloatArray:
        return np.linspace(-self.reach, self.reach, self.size) if self.size > 1 else np.zeros(1)

    @cached_property
    def log_weights(self) -> FloatArray:
        return log_softmax(-(self.nodes**2) / 2)


@dataclass(frozen=True, eq=False)
class Graded:
    """The graded response model. Effects are the discrimination, any log loading, and those of the thresholds.

    A state is a pair of nodes (trait, group effect). Annotators outside any group live at the middle node of the
    second grid, where the group effect is 0.
    """

    hierarchy: Hierarchy
    thresholds: Thresholds
    trait: Grid
    shared: Grid
    members: tuple[tuple[int, ...], ...]

    @property
    def n_own(self) -> int:
        return 2 if self.members else 1

    def parameters(self, effects: FloatArray) -> Parameters:
        found = {"discrimination": effects[..., 0], "thresholds": self.thresholds(effects[..., self.n_own :])}
        if self.members:
            found["loading"] = np.exp(effects[..., 1]) * self.grouped(effects.shape[-2])
        return found

    def grouped(self, n_annotators: int) -> FloatArray:
        """(annotator,): 1 for those in a group."""
        return np.isin(np.arange(n_annotators), [j for group in self.members for j in group]).astype(float)

    def edges(self, parameters: Parameters, *, with_groups: bool = True) -> FloatArray:
        """(..., annotator, state, boundary). Without groups, a state is a node of the trait alone."""
        mean = parameters["discrimination"][..., None] * self.trait.nodes
        if self.members and with_groups:
            mean = mean[..., None] + parameters["loading"][..., None, None] * self.shared.nodes
            mean = mean.reshape(*mean.shape[:-2], -1)
        return parameters["thresholds"][..., None, :] - mean[..., None]

    def log_table(self, effects: FloatArray) -> FloatArray:
        return np.log(interval_probabilities(self.edges(self.parameters(effects))))

    def linearise(self, effects: FloatArray, counts: FloatArray) -> tuple[FloatArray, Blocks]:
        parameters = self.parameters(effects)
        edges = self.edges(parameters)
        by_own = np.empty((*edges.shape, self.n_own))
        by_own[..., 0] = -self.trait.nodes.repeat(self.shared.size)[:, None]
        if self.members:
            by_own[..., 1] = -np.outer(parameters["loading"], np.tile(self.shared.nodes, self.trait.size))[..., None]
        by_threshold = self.thresholds.derivative(effects[:, self.n_own :])
        return probit_fisher(edges, counts, by_own, np.ones((*edges.shape[:2], 1)), by_threshold)

    def guess(self, counts: FloatArray) -> FloatArray:
        own = np.tile([0.5, -0.7][: self.n_own], (len(counts), 1))
        return np.concatenate([own, self.thresholds.guess(counts.sum(axis=1), np.full(len(counts), 1.2))], axis=1)

    def undefined(self, effects: FloatArray, counts: FloatArray) -> Parameters:
        return {}

    def scores(self, parameters: Parameters, design: Design, population: Parameters | None = None) -> FloatArray:
        """(row, ..., node): the log of the trait's weight times the probability of the row's ratings."""
        log_table = np.log(interval_probabilities(self.edges(parameters, with_groups=False)))
        if design.is_new:
            others = population and np.log(interval_probabilities(self.edges(population, with_groups=False)))
            log_table = with_unseen_annotator(log_table, others, design)  # type: ignore[arg-type]
        log_table[..., [j for group in self.members for j in group], :, :] = 0
        scores = cell_scores(design.counts, log_table)
        scores += self.trait.log_weights
        for _, _, log_total, _ in self._groups(parameters, design):
            scores += log_total
        return scores

    def counts(self, parameters: Parameters | None, design: Design, weighted: FloatArray) -> FloatArray:
        """(annotator, state, level), from the expected number of items of each row at each node of the trait.

        Without parameters, as at the start, the group effects are taken to be 0.
        """
        n_levels, middle = design.layout.n_levels, self.shared.size // 2
        alone = (design.counts.T @ weighted).reshape(-1, n_levels, self.trait.size)
        cells = np.zeros((*alone.shape, self.shared.size))
        cells[..., middle] = alone
        for group, counts, _, share in self._groups(parameters, design) if parameters else ():
            share *= weighted[..., None]
            cells[group] = (counts.T @ share.reshape(len(share), -1)).reshape(len(group), *cells.shape[1:])
        return np.ascontiguousarray(cells.reshape(len(cells), n_levels, -1).transpose(0, 2, 1))

    def _groups(
        self, parameters: Parameters, design: Design
    ) -> Iterator[tuple[IntArray, sparse.csr_array, FloatArray, FloatArray]]:
        """For each group: its members, their counts, and `normalise` of their ratings over the group effect."""
        n_levels = design.layout.n_levels
        for group in map(np.array, self.members):
            own = {name: parameters[name][..., group] for name in ("discrimination", "loading")}
            edges = self.edges(own | {"thresholds": parameters["thresholds"][..., group, :]})
            counts = design.counts[:, (group[:, None] * n_levels + np.arange(n_levels)).ravel()]
            scores = cell_scores(counts, np.log(interval_probabilities(edges)))
            scores = scores.reshape(*scores.shape[:-1], self.trait.size, self.shared.size)
            scores += self.shared.log_weights
            yield group, counts, *normalise(scores)
