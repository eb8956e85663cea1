"""The items on which agreement is measured, and the Bayesian bootstrap of them (Rubin, 1981).

Every statistic is a function of a few sums over items, so a draw is one set of random weights for those sums.

A bootstrap cannot draw what the study did not see, such as a disagreement where all agreed, or agreement on a rare
class. So the draws also weigh a few prior items. For two annotators and two levels, these amount to Jeffreys' prior of
half an item in each cell of their table. The estimates give them no weight.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, stdtrit

from bayes_annot.analysis.agreement.distances import Distance, Nominal, Quadratic, Table
from bayes_annot.arrays import BoolArray, FloatArray, IntArray

MOST_DRAWS, FEWEST_DRAWS = 2000, 400
MOST_TOTALS = 2_000_000
"""Each draw has a total for every class, so thousands of classes get fewer draws."""
MOST_BUNDLES = 500
"""More clusters than this are weighted in random bundles, whose sums vary as much."""
PRIOR_WEIGHTS = (0.5, 0.5, 1.0)
"""In clusters: of agreement on the one anchor level, of agreement on the other, and of disagreement."""
LEAST_FILLED = 2 / 3
"""Annotators are a panel if they filled this share of the table of items by annotators."""


class Estimate(NamedTuple):
    estimate: float
    low: float
    high: float


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class Reads:
    """Ratings as codes, with at most one of each item by each annotator unless they are anonymous."""

    item: IntArray  # (rating,)
    annotator: IntArray  # (rating,)
    level: IntArray  # (rating,)
    cluster: IntArray  # (rating,)

    def take(self, kept: BoolArray | IntArray) -> Self:
        return type(self)(self.item[kept], self.annotator[kept], self.level[kept], self.cluster[kept])

    @cached_property
    def is_paired(self) -> BoolArray:
        """(rating,): whether its item has another."""
        return np.bincount(self.item)[self.item] > 1

    @property
    def n_paired_items(self) -> int:
        return int(np.count_nonzero(np.bincount(self.item) > 1))


@dataclass(frozen=True, eq=False)
class Sample:
    """The items that have two or more ratings, followed by the prior items.

    Along the axis `draw`, the first entry is for the data themselves and the rest are the bootstrap's.
    """

    item: IntArray  # (rating,)
    annotator: IntArray  # (rating,)
    level: IntArray  # (rating,)
    counts: sparse.csr_array  # (item, level)
    bundles: sparse.csr_array  # (bundle, item): how much of each item a bundle holds
    lone_counts: sparse.csr_array  # (bundle, level): the ratings that are their item's only one
    weights: FloatArray  # (draw, bundle)
    n_items: int
    """Like the two counts below, this leaves out the prior items."""
    n_ratings: int
    n_clusters: int

    @cached_property
    def size(self) -> FloatArray:
        """(item,): the number of ratings."""
        return self.counts.sum(axis=1)

    @cached_property
    def level_use(self) -> IntArray:
        """(level,): the number of real ratings."""
        return np.bincount(self.level[: self.n_ratings], minlength=self.counts.shape[1])

    @cached_property
    def n_annotators(self) -> int:
        return int(self.annotator[: self.n_ratings].max()) + 1

    @property
    def has_variation(self) -> bool:
        """Whether two levels are in use. With one, chance explains all agreement, and a kappa is 0 / 0."""
        return bool(np.count_nonzero(self.level_use) > 1)

    @property
    def is_panel(self) -> bool:
        """Whether the same annotators, two or more, rated most of the items."""
        return self.n_annotators > 1 and self.n_ratings >= LEAST_FILLED * self.n_items * self.n_annotators

    def total(self, by_item: Table) -> FloatArray:
        """(draw, ...): the weighted sum over the items."""
        return self.weights @ (self.bundles @ by_item)

    def mean(self, by_item: Table) -> FloatArray:
        """(draw, ...): the weighted mean over the items."""
        return self.total(by_item) / self.n_items

    @cached_property
    def annotator_counts(self) -> list[sparse.csr_array]:
        """For each annotator, the counts (bundle, level) of their ratings."""
        positions = pd.Series(self.annotator).groupby(self.annotator).indices
        return [self.bundles @ _tally(self.item[own], self.level[own], self.counts.shape) for own in positions.values()]

    def disagreement(self, distance: Distance) -> FloatArray:
        """(item,): the mean distance between two of its ratings."""
        return _disagreement(self.counts, distance)

    def bounds(self, draws: FloatArray, prob: float) -> tuple[float, float]:
        """The equal-tailed interval of a statistic's `draws`. One cluster gives none.

        The bootstrap is too sure with few clusters. So its tails are moved out as far as makes its interval for a mean
        that of Student's t, as in Hesterberg's expanded percentile interval.
        """
        n, defined = self.n_clusters, draws[1:][np.isfinite(draws[1:])]
        if n < 2 or not len(defined):
            return np.nan, np.nan
        tail = ndtr(np.sqrt((n + 1) / (n - 1)) * stdtrit(n - 1, (1 - prob) / 2))
        low, high = np.quantile(defined, [tail, 1 - tail])
        return low, high

    def summary(self, draws: FloatArray, prob: float) -> Estimate:
        """A statistic's estimate and interval."""
        return within_range(draws[0], *self.bounds(draws, prob))


def within_range(estimate: float, low: float, high: float) -> Estimate:
    """An estimate with its interval, kept between -1 and 1 and then stretched to hold the estimate."""
    if not np.isfinite(estimate):
        return UNDEFINED
    low, high = np.clip([low, high], -1, 1)
    return Estimate(float(estimate), float(np.minimum(low, estimate)), float(np.maximum(high, estimate)))


def anchor_levels(level: IntArray, numbers: FloatArray | None) -> tuple[int, int]:
    """The two levels of the prior items: the ends of those in use or, with no order, the commonest and the rarest.

    If only one is in use, the other is as far from it as the scale allows.
    """
    use = np.bincount(level)
    used = np.flatnonzero(use)
    if numbers is None:
        used = used[np.argsort(-use[used], kind="stable")]
    first = int(used[0])
    if len(used) > 1:
        return first, int(used[-1])
    if numbers is None or len(numbers) == 1:
        return first, 0 if first else 1
    return first, int(np.abs(numbers - numbers[first]).argmax())


def bootstrapped(
    reads: Reads, n_levels: int, numbers: FloatArray | None, anchors: tuple[int, int] | None = None
) -> Sample:
    """The sample of these reads, of which two or more items are paired. `numbers` are those of ordered levels."""
    rng = np.random.default_rng(0)
    n_levels = max(n_levels, 2)  # a disagreement takes two
    bundle = _bundle_codes(reads.cluster, rng)
    n_bundles = int(bundle.max()) + 1
    is_lone = ~reads.is_paired
    lone_counts = _tally(bundle[is_lone], reads.level[is_lone], (n_bundles + len(PRIOR_WEIGHTS), n_levels))

    paired = reads.take(reads.is_paired)
    item, annotator = _renumbered(paired.item), _renumbered(paired.annotator)
    n_items, n_ratings = int(item.max()) + 1, len(item)
    item_cluster, item_bundle = np.empty((2, n_items), dtype=int)
    item_cluster[item] = _renumbered(paired.cluster)
    item_bundle[item] = bundle[reads.is_paired]
    n_clusters = int(item_cluster.max()) + 1

    anchors = anchors or anchor_levels(paired.level, numbers)
    prior = _prior_ratings(anchors, size=round(n_ratings / n_items))
    prior_item, prior_annotator = np.indices(prior.shape).reshape(2, -1)
    item = np.append(item, n_items + prior_item)
    level = np.append(paired.level, prior)
    counts = _tally(item, level, (n_items + len(prior), n_levels))

    real_bundles = _tally(item_bundle, np.arange(n_items), (n_bundles, counts.shape[0]))
    prior_bundles = _prior_bundles(counts[:n_items], item_cluster, numbers)
    bundles = sparse.vstack([real_bundles, prior_bundles], format="csr")
    n_draws = np.clip(MOST_TOTALS // n_levels, FEWEST_DRAWS, MOST_DRAWS) if numbers is None else MOST_DRAWS
    weights = _weights(n_bundles, n_draws, rng)
    weights *= n_items / (weights @ bundles.sum(axis=1))[:, None]  # every draw has as many items as the data
    annotator = np.append(annotator, prior_annotator)
    return Sample(item, annotator, level, counts, bundles, lone_counts, weights, n_items, n_ratings, n_clusters)


def _bundle_codes(cluster: IntArray, rng: np.random.Generator) -> IntArray:
    """(rating,): its cluster, or a random bundle of clusters if they are many."""
    codes = _renumbered(cluster)
    return rng.permutation(codes.max() + 1)[codes] % MOST_BUNDLES


def _prior_ratings(anchors: tuple[int, int], size: int) -> IntArray:
    """(item, annotator): an item of agreement on each anchor level, and two that split the annotators between them."""
    one, other = anchors
    alternating = np.arange(size) % 2 == 0
    splits = [np.where(alternating, one, other), np.where(alternating, other, one)]
    return np.stack([np.full(size, one), np.full(size, other), *splits])


def _prior_bundles(counts: sparse.csr_array, cluster: IntArray, numbers: FloatArray | None) -> sparse.csr_array:
    """(bundle, item): the two agreements and the disagreement that `PRIOR_WEIGHTS` weigh, each the size of a cluster.

    The disagreement is a blend of the split items and the worst real cluster. The more disagreements the study has
    seen, the less of it is split, so that precise measurements are not suspected of differing by the whole scale.
    """
    disagreement = np.bincount(cluster, _disagreement(counts, Nominal()))
    n_seen = np.count_nonzero(disagreement)
    if n_seen and numbers is not None:
        disagreement = np.bincount(cluster, _disagreement(counts, Quadratic(numbers)))
    is_worst = cluster == disagreement.argmax()
    split = 1 / (n_seen + 1) ** 2

    of_real_items = np.outer([0, 0, 1 - split], is_worst)
    of_prior_items = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, split / 2, split / 2]])
    cluster_size = len(cluster) / len(disagreement)
    return sparse.csr_array(np.hstack([of_real_items, cluster_size * of_prior_items]))


def _weights(n_bundles: int, n_draws: int, rng: np.random.Generator) -> FloatArray:
    """(draw, bundle): the weights of the data themselves, and then Dirichlet weights that are yet to be scaled."""
    as_observed = np.append(np.ones(n_bundles), np.zeros(len(PRIOR_WEIGHTS)))
    concentration = np.append(np.ones(n_bundles), PRIOR_WEIGHTS)
    return np.vstack([as_observed, rng.dirichlet(concentration, n_draws)])


def _disagreement(counts: sparse.csr_array, distance: Distance) -> FloatArray:
    size = counts.sum(axis=1)
    return distance.pair_sum(distance.totals(counts)) / (size * (size - 1))


def _renumbered(codes: IntArray) -> IntArray:
    """The codes from 0 with no gaps, in the same order."""
    is_used = np.bincount(codes) > 0
    return (is_used.cumsum() - 1)[codes]


def _tally(rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
