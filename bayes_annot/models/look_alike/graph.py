"""The ratings of items that can look alike, in PyMC."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import Constant

from bayes_annot.distributions.backend import UNCOMPILED
from bayes_annot.distributions.ratings import Independent, constant, summed
from bayes_annot.models.look_alike.link import Steps
from bayes_annot.models.look_alike.states import BLENDED, IS_BLENDED
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.mixture import TINY


def given(prior: Array, steps: Steps, weight: Array) -> tuple[Array, Array]:
    """By group, from the likelihood (group, truth) of what is known of its items: the log prior of the states, and
    P(second class | state) as (group, second class, blended look, class)."""
    weight = weight @ steps.slip.T
    overall = (steps.settle @ weight.T).transpose(2, 0, 1) + TINY
    own, swap = weight[:, None, None], steps.swap.transpose(2, 0, 1)
    second = steps.second.T[:, None] * (own + swap * (weight[:, :, None, None] - own))
    return pt.log(prior * overall + TINY).reshape((weight.shape[0], -1)), second / overall[:, None, BLENDED]


@dataclass(frozen=True, eq=False)
class WithSecond(Independent):
    """A state is a look and a class. The tables are the second of `given`, the clear confusion, guesses and sway."""

    has_blends: ClassVar = True

    def scores(self, value: Array, *table: Array) -> Array:
        second, confusion, guesses, sway = table
        n_items, n, sway = len(self.group), constant(self.n_levels), sway[:, None, :, None]
        clear = confusion.transpose(0, 2, 1)[:, :, None] + TINY  # (annotator, label, 1, class)
        kept = (1 - sway) * clear
        faint = kept[:, :, 2:] + sway[:, :, 2:] * guesses[:, :, None, None]
        plain = pt.concatenate([clear, kept[:, :, :2], faint], axis=2).reshape((clear.shape[0], n, -1))
        scores = self._looked_up(value, plain.transpose(0, 2, 1), self.item, n_items)

        other = constant(1 - np.eye(self.n_levels))[:, None]
        gain, label = self._by_name(value, pt.log1p(other * sway[:, :, :2] / kept[:, :, :2]).reshape((-1, 2 * n)))
        second = second.reshape((-1, 2 * n))[constant(self.group.astype(np.int64)[:, None] * self.n_levels + label)]
        top = pytensor.gradient.disconnected_grad(gain.max(axis=1))
        base = pt.exp(-top)
        total = base + (second * (pt.exp(gain - top[:, None]) - base[:, None])).sum(axis=1)
        return scores[:, n : 3 * n].inc(top + pt.log(total + TINY))

    def chances(self, state: Array, rng: Array, *table: Array) -> tuple[Array, Array]:
        (second, confusion, guesses, sway), (look, first) = table, divmod(state, self.n_levels)
        by_second = second.transpose(0, 2, 3, 1)[self.group, pt.clip(look - 1, 0, 1), first]
        rng, second = pt.random.categorical(by_second, rng=rng, return_next_rng=True)
        look, first, second = (part[..., self.item] for part in (look, first, second))
        swayed = pt.concatenate([0 * sway[:, 0, None], sway], axis=1)[self.annotator, look][..., None]
        other = pt.where(
            pt.as_tensor(IS_BLENDED)[look][..., None], pt.eye(self.n_levels)[second], guesses[self.annotator]
        )
        return rng, (1 - swayed) * confusion[self.annotator, first] + swayed * other

    def _by_name(self, value: Array, terms: Array) -> tuple[Array, Any]:
        """(item, name, term): sums of the terms by cell over the ratings that name a label, and (item, name) its label.

        Observed ratings name few of the labels, so only those get a place.
        """
        n_items, n = len(self.group), self.n_levels
        cell, item = constant(self.annotator.astype(np.int64) * n) + value, self.item.astype(np.int64)
        if not isinstance(value, Constant | SharedVariable):
            sums = pt.zeros((n_items * n, terms.shape[1]))[item * n + value].inc(terms[cell])
            return sums.reshape((n_items, n, -1)), np.arange(n)
        names, name = np.unique(item * n + value.eval(mode=UNCOMPILED), return_inverse=True)
        place = np.arange(len(names)) - np.searchsorted(names // n, names // n)
        label = np.zeros((n_items, place.max() + 1), dtype=np.int64)
        label[names // n, place] = names % n
        n_cells = (self.annotator.max() + 1) * n
        sums = summed(terms[: constant(n_cells)], cell, item * label.shape[1] + place[name], (label.size, n_cells))
        return sums.reshape((constant(n_items), -1, terms.shape[1])), label
