"""The distribution of the ratings of items that are clear, a blend of two classes, or faint."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import Constant

from bayes_annot.distributions.ratings import UNCOMPILED, Independent, Marginal, MarginalRatingsRV, shape_of, summed
from bayes_annot.numerics.backend import Array
from bayes_annot.numerics.blends import FLOOR, N_LOOKS
from bayes_annot.numerics.mixture import TINY


@dataclass(frozen=True, eq=False)
class WithSecondClass(Independent):
    """A state is a look and a class. The second class is summed out as in `numerics.blends`."""

    def scores(self, value: Array, *tables: Array) -> Array:
        second, confusion, guesses, sway = tables
        n, sway = self.rated.n_levels, sway[:, None, :, None]
        clear = confusion.transpose(0, 2, 1)[:, :, None] + FLOOR  # (annotator, label, 1, class)
        kept = (1 - sway) * clear
        faint = kept[:, :, 2:] + sway[:, :, 2:] * guesses[:, :, None, None]
        unnamed = pt.concatenate([clear, kept[:, :, :2], faint], axis=2).reshape((clear.shape[0], n, -1))
        scores = self.summed_logs(value, unnamed.transpose(0, 2, 1), self.rated.item, self.rated.n_items)

        is_other = 1 - np.eye(n)[:, None]
        gain, label = self._by_name(value, pt.log1p(is_other * sway[:, :, :2] / kept[:, :, :2]).reshape((-1, 2 * n)))
        prior = pt.concatenate([second.T, second.T], axis=1)[label]
        largest = pytensor.gradient.disconnected_grad(gain.max(axis=1))
        if_unnamed = pt.exp(-largest)
        total = if_unnamed + (prior * (pt.exp(gain - largest[:, None]) - if_unnamed[:, None])).sum(axis=1)
        return scores[:, n : 3 * n].inc(largest + pt.log(total + TINY))

    def chances(self, state: Array, rng: Array, *tables: Array) -> tuple[Array, Array]:
        second, confusion, guesses, sway = tables
        rated = self.rated
        look, first = divmod(state, rated.n_levels)
        rng, second = pt.random.categorical(second[first], rng=rng, return_next_rng=True)
        look, first, second = (by_item[..., rated.item] for by_item in (look, first, second))
        swayed = pt.concatenate([0 * sway[:, :1], sway], axis=1)[rated.annotator, look][..., None]
        if_swayed = pt.where((look < 3)[..., None], pt.eye(rated.n_levels)[second], guesses[rated.annotator])
        return rng, (1 - swayed) * confusion[rated.annotator, first] + swayed * if_swayed

    def _by_name(self, value: Array, terms: Array) -> tuple[Array, Any]:
        """Sum terms by cell over the ratings that name each label. It returns (item, name, term) and each name's label.

        Observed ratings name few of the labels, so only those get a place.
        """
        rated, n = self.rated, self.rated.n_levels
        cell = rated.annotator * n + value
        if not isinstance(value, Constant | SharedVariable):
            sums = pt.zeros((rated.n_items * n, terms.shape[1]))[rated.item * n + value]
            return sums.inc(rated.weight[:, None] * terms[cell]).reshape((rated.n_items, n, -1)), np.arange(n)
        names, name = np.unique(rated.item * n + value.eval(mode=UNCOMPILED), return_inverse=True)
        place = np.arange(len(names)) - np.searchsorted(names // n, names // n)
        label = np.zeros((rated.n_items, place.max() + 1), dtype=np.int64)
        label[names // n, place] = names % n
        sums = summed(terms, cell, rated.weight, rated.item * label.shape[1] + place[name], label.size)
        return sums.reshape((rated.n_items, -1, terms.shape[1])), label


class BlendedRatings(Marginal):
    """`MarginalRatings` for labels, where an item's state is one of five looks and a class, in that order.

        second[i] ~ Categorical(second[class[i]]), for looks 1 and 2
        with probability sway[annotator, look − 1], a rating is second[i] for looks 1 and 2, and for looks 3 and 4 it is
            a draw from guesses[annotator]
        otherwise, and always for look 0, it is a draw from confusion[annotator, class[i]]

    `second` is (class, second class), with zeros on its diagonal. The other arguments are those of `MarginalRatings`.
    """

    rv_type = MarginalRatingsRV
    rv_op = MarginalRatingsRV.rv_op

    @classmethod
    def dist(cls, p: Array, second: Array, confusion: Array, guesses: Array, sway: Array, **options: Any) -> Array:
        n_annotators, n_classes = shape_of(guesses)
        rated, inputs, shape = cls.rated((n_annotators, N_LOOKS * n_classes, n_classes), p, **options)
        tables = [pt.as_tensor(table).astype("float64") for table in (second, confusion, guesses, sway)]
        return super().dist([*inputs, *tables], structure=WithSecondClass(rated), **shape)
