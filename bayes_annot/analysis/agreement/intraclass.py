"""The intraclass correlations of Shrout and Fleiss (1979).

Where cells are empty, the mean squares of the items and of the annotators are each adjusted for the other by least
squares. This is Henderson's method III, and on a full table it is the usual analysis of variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr
from scipy.special import fdtri

from bayes_annot.analysis.agreement.kappas import percent_agreement
from bayes_annot.analysis.agreement.sample import UNDEFINED, Estimate, Sample, within_range
from bayes_annot.arrays import FloatArray, IntArray

MOST_TIES = 0.25
"""From this percent agreement up, ratings are too coarse for the F distribution alone."""
ROUNDING = 1e-12
"""A variance below this, of ratings that are scaled to a variance of 1, is taken as 0."""


@dataclass(frozen=True)
class Anova:
    """What an intraclass correlation needs of an analysis of variance."""

    between: float
    """The mean square of the items."""
    error: float
    """What `between` would be if the items did not differ."""
    noise: float
    """The variance that counts against agreement: the error's, with or without the annotators'."""
    size: float
    """The effective number of ratings of an item."""
    between_df: float
    noise_df: float

    def icc(self, factor: float = 1.0) -> float:
        """The correlation, if the mean square of the items were `factor` times as large."""
        item_variance = (factor * self.between - self.error) / self.size
        total = item_variance + self.noise
        return item_variance / total if total > ROUNDING else np.nan

    def f_bounds(self, prob: float) -> tuple[float, float]:
        """The interval for normal ratings of independent items."""
        tail = (1 - prob) / 2
        upper, lower = fdtri(self.between_df, self.noise_df, [1 - tail, tail])
        return self.icc(1 / upper), self.icc(1 / lower)


def intraclass_correlations(sample: Sample, numbers: FloatArray, prob: float) -> dict[str, Estimate]:
    """ICC(1,1) and, for a panel, ICC(2,1), ICC(3,1) and ICC(2,k). `numbers` are those of the levels."""
    is_two_way = sample.is_panel and _is_connected(sample)
    if not sample.has_variation:
        names = ["ICC(1,1)", "ICC(2,1)", "ICC(3,1)", "ICC(2,k)"] if is_two_way else ["ICC(1,1)"]
        return dict.fromkeys(names, UNDEFINED)
    y = numbers[sample.level]
    y = (y - y[: sample.n_ratings].mean()) / y[: sample.n_ratings].std()
    between, within, size = _one_way(sample, y)
    anova = Anova(between[0], within[0], within[0], size[0], sample.n_items - 1, sample.n_ratings - sample.n_items)
    draws = (between - within) / (between + (size - 1) * within)
    found = {"ICC(1,1)": _summary(sample, anova, draws, prob)}
    return found | _two_way(sample, y, within, prob) if is_two_way else found


def _one_way(sample: Sample, y: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """By draw: the mean squares between and within items, and the effective number of ratings of an item."""
    n_items, n_ratings = sample.n_items, sample.total(sample.size)
    sums = np.bincount(sample.item, y)
    means = sums / sample.size
    within = sample.total(np.bincount(sample.item, (y - means[sample.item]) ** 2))
    between = np.maximum(sample.total(sums * means) - sample.total(sums) ** 2 / n_ratings, 0)
    size = (n_ratings - sample.total(sample.size**2) / n_ratings) / (n_items - 1)
    return between / (n_items - 1), within / (n_ratings - n_items), size


def _two_way(sample: Sample, y: FloatArray, within: FloatArray, prob: float) -> dict[str, Estimate]:
    """`within` is the mean square within items, by draw. It estimates the annotators' variance plus the error's."""
    n_items, n_annotators, n_ratings = sample.n_items, sample.n_annotators, sample.n_ratings
    annotator, real = sample.annotator[:n_ratings], y[:n_ratings]
    items_df, within_df = n_items - 1, n_ratings - n_items
    error_df = within_df - (n_annotators - 1)
    if error_df < 1:
        return {}

    adjusted = y.copy()
    adjusted[:n_ratings] -= _annotator_effects(sample, real)[annotator]
    adjusted_between, adjusted_within, adjusted_size = _one_way(sample, adjusted)
    error = adjusted_within * within_df / error_df
    item_variance = (adjusted_between - error) / adjusted_size

    annotator_means = np.bincount(annotator, real) / np.bincount(annotator)
    within_annotators = ((real - annotator_means[annotator]) ** 2).sum()
    between = max(within_annotators - error[0] * error_df, 0) / items_df
    size = (n_ratings - n_annotators) / items_df
    noise_df = _satterthwaite_df(between, error[0], within[0], size, within_df, error_df)
    absolute = Anova(between, error[0], within[0], size, items_df, noise_df)
    consistency = Anova(between, error[0], error[0], size, items_df, error_df)

    single = _summary(sample, absolute, item_variance / (item_variance + within), prob)
    return {
        "ICC(2,1)": single,
        "ICC(3,1)": _summary(sample, consistency, item_variance / (item_variance + error), prob),
        "ICC(2,k)": within_range(*(_spearman_brown(value, n_annotators) for value in single)),
    }


def _annotator_effects(sample: Sample, y: FloatArray) -> FloatArray:
    """(annotator,): their effects around 0, in the least-squares fit of rating = item's effect + annotator's effect."""
    item, annotator = sample.item[: sample.n_ratings], sample.annotator[: sample.n_ratings]
    design = sparse.hstack([_unit_indicators(item), _unit_indicators(annotator)], format="csr")
    solution = lsqr(design, y, atol=1e-12, btol=1e-12)[0]
    effects = solution[sample.n_items :] / np.sqrt(np.bincount(annotator))
    return effects - effects[annotator].mean()


def _unit_indicators(codes: IntArray) -> sparse.csr_array:
    """(rating, code): indicator columns of length 1, with which the solver converges in a few steps."""
    heights = 1 / np.sqrt(np.bincount(codes))
    return sparse.csr_array((heights[codes], (np.arange(len(codes)), codes)))


def _satterthwaite_df(between: float, error: float, within: float, size: float, within_df: int, error_df: int) -> float:
    """The degrees of freedom in the interval of ICC(2,1), whose noise mixes two mean squares (Fleiss and Shrout)."""
    if between <= error or within <= ROUNDING:
        return error_df
    odds = (between - error) / size / within  # of the correlation
    error_share = error_df / within_df
    annotators_part = size * odds * (within - error_share * error)
    error_part = error + size * odds * error_share * error
    annotators_df = within_df - error_df
    return between**2 / (annotators_part**2 / annotators_df + error_part**2 / error_df)


def _spearman_brown(icc: float, k: int) -> float:
    """The correlation of means of `k` ratings. It falls without bound as that of one nears −1 / (k − 1)."""
    denominator = 1 + (k - 1) * icc
    return -np.inf if denominator <= ROUNDING else k * icc / denominator


def _summary(sample: Sample, anova: Anova, draws: FloatArray, prob: float) -> Estimate:
    """The estimate with the F interval, widened to the bootstrap's where the F distribution cannot be trusted."""
    low, high = anova.f_bounds(prob)
    is_degenerate = min(anova.between, anova.noise) <= ROUNDING or np.isnan(low)
    if is_degenerate or sample.n_clusters < sample.n_items or _is_coarse(sample):
        least, most = sample.bounds(draws, prob)
        low = -1.0 if np.isnan(low) else low
        low, high = np.minimum(low, least), np.maximum(high, most)
    return within_range(anova.icc(), low, high)


def _is_coarse(sample: Sample) -> bool:
    """Whether the ratings are far from normal, in that many pairs of ratings of an item are exactly the same."""
    return bool(percent_agreement(sample)[0] >= MOST_TIES)


def _is_connected(sample: Sample) -> bool:
    """Whether shared items link every annotator to every other, so that their effects can be told from the items'."""
    n_nodes = sample.n_items + sample.n_annotators
    item, annotator = sample.item[: sample.n_ratings], sample.annotator[: sample.n_ratings]
    links = sparse.coo_array((np.ones(sample.n_ratings), (item, sample.n_items + annotator)), (n_nodes, n_nodes))
    return connected_components(links, directed=False, return_labels=False) == 1
