"""The sum over an item's look, class and second class, at a cost that is linear in the classes for each rating.

A second class that none of an item's ratings names explains none of them, so all such share one likelihood. The sum is
that likelihood, plus an excess for each label that was named.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.look_alike.link import Steps
from bayes_annot.models.look_alike.response import end_to_end
from bayes_annot.models.look_alike.states import BLENDED, FAINT, IS_BLENDED
from bayes_annot.numerics.mixture import TINY, normalise, safe_log

NEGLIGIBLE, SLIGHT = 1e-13, 1e-4
AT_ONCE = 1000


class Named(NamedTuple):
    """A design's ratings by the cells (annotator, label) that occur, and by the labels that each row names."""

    annotator: IntArray  # (cell,)
    label: IntArray  # (cell,)
    by_row: sparse.csr_array  # (row, cell)
    by_name: sparse.csr_array  # (name, cell)
    row: IntArray  # (name,), rising
    name: IntArray  # (name,): its label
    of_row: sparse.csr_array  # (row, name)


_NAMED: WeakKeyDictionary[Design, Named] = WeakKeyDictionary()


def named(design: Design) -> Named:
    if design not in _NAMED:
        counts, n = design.counts.tocoo(), design.layout.n_levels
        cells, cell = np.unique(counts.col, return_inverse=True)
        names, name = np.unique(counts.row.astype(np.int64) * n + counts.col % n, return_inverse=True)
        by_name = sparse.csr_array((counts.data, (name, cell)), (len(names), len(cells)))
        of_row = _summing(names // n, design.n_rows)
        _NAMED[design] = Named(*np.divmod(cells, n), of_row @ by_name, by_name, *np.divmod(names, n), of_row)
    return _NAMED[design]


@dataclass(frozen=True, eq=False)
class Posterior:
    """Of each row's look, class and second class, at one set of parameters."""

    named: Named
    log_likelihood: FloatArray  # (row,)
    states: FloatArray  # (row, look, class)
    common: FloatArray
    """(row, look, class): times the prior of a second class, the part of its posterior that all have in common."""
    excess: FloatArray  # (name, blended look, class): the rest, for the labels that were named
    swayed: FloatArray  # (cell, look but the first, class): P(the rating was swayed), if it could have been

    def chances(self, steps: Steps) -> FloatArray:
        """(draw, row, truth), under some draws of the link. The posterior must be of the ratings alone."""
        n_draws, (n_rows, _, n) = len(steps.slip), self.states.shape
        if n_draws == 1:
            return self.settled(Steps(*(part[0] for part in steps)), self.excess).clip(0) @ steps.slip
        stays, moves = self._flows
        settled = self.common.reshape(n_rows, -1) @ steps.settle.reshape(n_draws, -1, n)
        settled += stays + (moves @ steps.swap.reshape(n_draws, -1).T).T.reshape(settled.shape)
        return settled.clip(0) @ steps.slip

    def settled(self, steps: Steps, excess: FloatArray) -> FloatArray:
        """(row, settled class), under one link."""
        data, (n_rows, _, n) = self.named, self.states.shape
        moved = (excess * steps.swap.transpose(2, 0, 1)[data.name]).sum(axis=1)
        by_name = excess.sum(axis=1) - moved
        by_name[np.arange(len(moved)), data.name] += moved.sum(axis=1)
        return self.common.reshape(n_rows, 5 * n) @ steps.settle.reshape(-1, n) + data.of_row @ by_name

    def averaged(self, mean: "MeanSteps") -> FloatArray:
        """(row, truth): the mean of `chances` over the draws, without forming those."""
        data, moved = self.named, np.empty((len(self.excess), self.states.shape[-1]))
        for name in np.unique(data.name):
            own = np.flatnonzero(data.name == name)
            moved[own] = self.excess[own].reshape(len(own), -1) @ mean.by_excess[name]
        return (self.common.reshape(len(self.common), -1) @ mean.by_state + data.of_row @ moved).clip(0)

    def chances_of(self, truth: IntArray, mean: "MeanSteps") -> FloatArray:
        """(draw, row): `chances` of one truth for each row, less the swaps of slight weight, which hardly vary."""
        (stays, row, pair, mass), (n_rows, _, n) = self._excesses(SLIGHT), self.states.shape
        found, common = np.empty((n_rows, mean.swap.shape[1])), self.common.reshape(n_rows, -1)
        for one in np.unique(truth):
            rows = np.flatnonzero(truth == one)
            found[rows] = common[rows] @ mean.settled[one] + stays[rows] @ mean.slip[one]
        for part in (slice(start, start + AT_ONCE) for start in range(0, len(row), AT_ONCE)):
            first, second, own = *np.divmod(pair[part] % (n * n), n), truth[row[part]]
            change = mean.swap[pair[part]] * (mean.slip[own, second] - mean.slip[own, first])
            rows, place = np.unique(row[part], return_inverse=True)
            found[rows] += sparse.csr_array((mass[part], (place, np.arange(len(place))))) @ change
        return found.T

    def _excesses(self, least: float) -> tuple[FloatArray, IntArray, IntArray, FloatArray]:
        """The excess by (row, class). Then each part of it above `least`: its row, place in a swap, and size."""
        data, n = self.named, self.states.shape[-1]
        k, look, first = np.nonzero(self.excess > least)
        pair = (look * n + first) * n + data.name[k]
        return data.of_row @ self.excess.sum(axis=1), data.row[k], pair, self.excess[k, look, first]

    @cached_property
    def _flows(self) -> tuple[FloatArray, sparse.csr_array]:
        """The excess by (row, class), and the matrix that takes the chances of a swap to the changes in that."""
        (stays, row, pair, mass), (n_rows, _, n) = self._excesses(NEGLIGIBLE), self.states.shape
        first, second = np.divmod(pair % (n * n), n)
        places = np.r_[row * n + second, row * n + first], np.tile(pair, 2)
        return stays, sparse.csr_array((np.r_[mass, -mass], places), (n_rows * n, 2 * n * n))


class MeanSteps(NamedTuple):
    """Many draws of a link, arranged for `Posterior.averaged` and `chances_of`."""

    by_state: FloatArray  # (look × class, truth): the mean of both steps
    by_excess: FloatArray  # (second class, blended look × class, truth): the same for a blend
    settled: FloatArray  # (truth, look × class, draw): both steps
    slip: FloatArray  # (truth, settled class, draw)
    swap: FloatArray  # (blended look × class × second class, draw)

    @classmethod
    def of(cls, steps: Steps) -> Self:
        size, n = steps.slip.shape[:2]
        both = steps.settle.reshape(size, -1, n) @ steps.slip
        swap, slip = np.ascontiguousarray(np.moveaxis(steps.swap, 0, -1)), steps.slip.swapaxes(0, 1)
        swapped = (swap.swapaxes(1, 2) @ slip).swapaxes(1, 2) / size
        by_excess = np.moveaxis(swapped + (1 - swap) @ slip / size, 2, 0).reshape(n, -1, n)
        settled, slips = (np.ascontiguousarray(part.T) for part in (both, steps.slip))
        return cls(both.mean(axis=0), by_excess, settled, slips, swap.reshape(-1, size))


def posterior(
    design: Design, tables: list[FloatArray], prior: FloatArray, steps: Steps, weight: FloatArray | None = None
) -> Posterior:
    """`prior` is (look, class), or that by row. `weight` (row, settled class) is the likelihood of any gold."""
    data, (confusion, guesses, sway) = named(design), tables
    sway, shape = sway[data.annotator, :, None], prior.shape[-2:]
    clear = confusion[data.annotator, None, :, data.label]
    kept, other = (1 - sway) * clear + TINY, sway * np.ones(shape[1])
    other[np.arange(len(other)), :2, data.label] = 0  # no class is its own second
    other[:, 2:] *= guesses[data.annotator, data.label, None, None]
    either = kept + other
    logs = np.log(np.concatenate([clear + TINY, kept[:, :2], either[:, 2:]], axis=1))
    gain = _times(data.by_name, np.log(either[:, :2]) - logs[:, BLENDED])

    top, first = np.zeros((design.n_rows, *gain.shape[1:])), np.flatnonzero(np.diff(data.row, prepend=-1))
    top[data.row[first]] = np.maximum.reduceat(gain, first) if len(first) else 0
    base = np.exp(-top)
    excess = (np.exp(gain - top[data.row]) - base[data.row]) * _second(data, steps, weight)
    overall = np.ones((design.n_rows, *shape))
    if weight is not None:
        overall = (weight @ steps.settle.reshape(-1, shape[1]).T).reshape(overall.shape)
    overall[:, BLENDED] = overall[:, BLENDED] * base + _times(data.of_row, excess)

    scores = _times(data.by_row, logs) + safe_log(overall) + safe_log(prior)
    scores[:, BLENDED] += top
    log_likelihood, states = normalise(scores.reshape(len(scores), math.prod(shape)))
    states = states.reshape(overall.shape)
    common = states / (overall + TINY)
    excess *= common[data.row, BLENDED]
    common[:, BLENDED] *= base
    return Posterior(data, log_likelihood, states, common, excess, other / either)


def expected_counts(found: Posterior, design: Design, steps: Steps, weight: FloatArray | None) -> dict[str, FloatArray]:
    data, n = found.named, found.states.shape[-1]
    states, common = (part * design.weight[:, None, None] for part in (found.states, found.common[:, BLENDED]))
    excess = found.excess * design.weight[data.row, None, None]
    in_state = _times(data.by_row.T, states)
    is_second = _times(data.by_name.T, excess + common[data.row] * _second(data, steps, weight))
    swayed = np.concatenate([is_second, in_state[:, FAINT]], axis=1) * found.swayed

    own = in_state.sum(axis=1) - swayed.sum(axis=1)
    if weight is None:
        blends = common.sum(axis=(0, 1))[:, None]
    else:
        staying = np.einsum("ilc,ic->lc", common, weight)[..., None]
        blends = (staying + steps.swap * (common.transpose(1, 2, 0) @ weight - staying)).sum(axis=0)
    blends = blends * steps.second + (_summing(data.name, n) @ excess.sum(axis=1)).T
    by_cell = own, in_state[:, 1:].sum(axis=2), swayed.sum(axis=2)
    return laid_out(design.layout, data.annotator, data.label, *by_cell, states.sum(axis=0), blends)


def laid_out(
    layout: Layout,
    annotator: IntArray,
    label: IntArray,
    own: FloatArray,
    hard: FloatArray,
    swayed: FloatArray,
    states: FloatArray,
    blends: FloatArray,
) -> dict[str, FloatArray]:
    """The counts as `Swayed.table` lays them out, and as `Looks` does.

    By cell, `own` has the ratings that were not swayed by class, `hard` those that met each hard look, and `swayed`
    those that it swayed. `states` has the items by look and class, and `blends` by their two classes.
    """
    n, who = layout.n_levels, _summing(annotator, layout.n_annotators)
    by_class, guessed = np.zeros((layout.n_annotators, n, n)), np.zeros((layout.n_annotators, n))
    by_class[annotator, :, label], guessed[annotator, label] = own.clip(0), swayed[:, 2:].sum(axis=1)
    hard, swayed = who @ hard, who @ swayed
    groups = np.r_[states[~IS_BLENDED].sum(axis=0), states.sum(axis=1), blends.ravel(), np.zeros(n)]
    return {"cells": end_to_end(by_class, guessed, (hard - swayed).clip(0), swayed), "groups": groups[None]}


def settled_odds(found: Posterior, steps: Steps, weight: FloatArray) -> FloatArray:
    """(row, settled class): its probability given the ratings alone, over that of the row's gold."""
    prior = _second(found.named, steps, None)
    return found.settled(steps, found.excess * prior / (_second(found.named, steps, weight) + TINY))


def _second(data: Named, steps: Steps, weight: FloatArray | None) -> FloatArray:
    """(name, blended look, class): the prior that the label is the second class, times the row's weight if it is."""
    prior = steps.second.T[data.name, None]
    if weight is None:
        return prior
    own, swap = weight[data.row, None], steps.swap.transpose(2, 0, 1)[data.name]
    return prior * (own + swap * (weight[data.row, data.name, None, None] - own))


def _summing(group: IntArray, n_groups: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))), (n_groups, len(group)))


def _times(matrix: sparse.sparray, array: FloatArray) -> FloatArray:
    return (matrix @ array.reshape(len(array), math.prod(array.shape[1:]))).reshape(matrix.shape[0], *array.shape[1:])
