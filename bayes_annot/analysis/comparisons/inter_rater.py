"""Krippendorff's alpha, Fleiss's kappa and the intraclass correlations of Shrout and Fleiss. They need no model.

Each is a function of a few sums over items, so a bootstrap sample is one weighted sum.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import fdtri

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError
from bayes_annot.results.grades import level_numbers
from bayes_annot.results.intervals import check_prob, interval

N_SAMPLES = 1000
MOST_UNITS = 500
"""More items or clusters than this are resampled in random bundles, which vary as much."""
MOST_CATEGORIES = 12
"""On a longer ordered scale, exact agreement says little."""

type Row = tuple[str, float, float, float]


@dataclass(frozen=True, eq=False)
class Sample:
    """The ratings of the items that have two or more."""

    item: IntArray  # (rating,)
    who: IntArray  # (rating,)
    bundles: sparse.csr_array  # (bundle, item)
    weights: FloatArray  # (sample, bundle): the first is the data themselves

    @property
    def size(self) -> FloatArray:
        return np.bincount(self.item).astype(float)

    def total(self, by_item: FloatArray | sparse.csr_array) -> FloatArray:
        """(sample, ...)"""
        return self.weights @ (self.bundles @ by_item)

    def by_item(self, codes: IntArray, values: FloatArray) -> sparse.csr_array:
        return sparse.csr_array((values, (self.item, codes)))

    def squares(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The sums of squares within each item (item,), and in all (sample,)."""
        sums, squares = np.bincount(self.item, y), np.bincount(self.item, y**2)
        return squares - sums**2 / self.size, self.total(squares) - self.total(sums) ** 2 / self.total(self.size)


def inter_rater(data: Ratings, prob: float = 0.95) -> pd.DataFrame:
    """By statistic or, with conditions, by condition and statistic: `estimate`, `low` and `high`."""
    check_prob(prob)
    pair = data.item_codes.astype(np.int64) * len(data.annotators) + data.annotator_codes
    first = ~pd.Index(pair).duplicated() | data.is_anonymous  # a repeat reading is no second opinion
    if data.condition is None:
        tables = {None: _table(data, first, prob)}
    else:
        own = data.condition.to_numpy()[data.annotator_codes]
        tables = {name: _table(data, first & (own == name), prob) for name in data.condition.unique()}
    if all(table.empty for table in tables.values()):
        raise DataError(f"{data.source}: agreement takes at least two items that two annotators both rated.")
    return tables[None] if None in tables else pd.concat(tables, names=["condition"])


def _table(data: Ratings, kept: np.ndarray, prob: float) -> pd.DataFrame:
    kept = kept & (np.bincount(data.item_codes, kept)[data.item_codes] > 1)
    items, item = np.unique(data.item_codes[kept], return_inverse=True)
    rows: list[Row] = []
    if len(items) > 1:
        rng = np.random.default_rng(0)
        unit = pd.factorize(data.cluster_codes[items])[0]
        unit = rng.permutation(unit.max() + 1)[unit] % MOST_UNITS
        weights = rng.multinomial(n := unit.max() + 1, np.full(n, 1 / n), N_SAMPLES)
        bundles = sparse.csr_array((np.ones(len(unit)), (unit, np.arange(len(unit)))))
        sample = Sample(item, pd.factorize(data.annotator_codes[kept])[0], bundles, np.r_[np.ones((1, n)), weights])
        with np.errstate(all="ignore"):
            rows = list(_statistics(data, sample, data.level_codes[kept], prob))
    return pd.DataFrame(rows, columns=["statistic", "estimate", "low", "high"]).set_index("statistic")


def _statistics(data: Ratings, sample: Sample, level: IntArray, prob: float) -> Iterator[Row]:
    def row(name: str, values: FloatArray) -> Row:
        return name, values[0], *map(float, interval(np.where(np.isfinite(values), values, np.nan)[1:], prob)[1:])  # type: ignore[return-value]

    scale, size = data.scale, sample.size
    if scale.own:  # only the order of an annotator's ratings is common to all
        ranks = pd.Series(level).groupby(sample.who).rank(pct=True).to_numpy()
        yield row("Krippendorff's alpha (ordinal)", _interval_alpha(sample, ranks))
        return
    if not scale.ordered or len(scale.levels) <= MOST_CATEGORIES:
        counts, n = sample.by_item(level, np.ones(len(level))), sample.total(size)
        agreeing = (counts.power(2).sum(axis=1) - size) / (size - 1)
        by_chance = ((sample.total(counts) ** 2).sum(axis=1) - n) / (n - 1)
        yield row("Krippendorff's alpha (nominal)", (sample.total(agreeing) - by_chance) / (n - by_chance))
        n_items = sample.total(np.ones(len(size)))
        by_chance = ((sample.total(sparse.diags_array(1 / size) @ counts) / n_items[:, None]) ** 2).sum(axis=1)
        yield row("Fleiss's kappa", (sample.total(agreeing / size) / n_items - by_chance) / (1 - by_chance))
    if not scale.ordered:
        return
    y = level_numbers(scale)[level]
    if len(scale.levels) > 2:
        yield row("Krippendorff's alpha (ordinal)", _interval_alpha(sample, pd.Series(level).rank(pct=True).to_numpy()))
        yield row("Krippendorff's alpha (interval)", _interval_alpha(sample, y - y.mean()))
    for name, values, low, high in _intraclass(sample, y - y.mean(), lambda a, b: fdtri(a, b, (1 + prob) / 2)):
        _, estimate, least, most = row(name, values)
        yield (
            (name, estimate, low, high) if data.cluster is None else (name, estimate, min(low, least), max(high, most))
        )


def _interval_alpha(sample: Sample, y: FloatArray) -> FloatArray:
    """On the ratings' mid-ranks this is the ordinal alpha."""
    (within, total), size = sample.squares(y), sample.size
    return 1 - sample.total(within * size / (size - 1)) / total * (1 - 1 / sample.total(size))


def _intraclass(
    sample: Sample, y: FloatArray, quantile: Callable[[float, float], float]
) -> Iterator[tuple[str, FloatArray, float, float]]:
    """Each one's samples, and its interval from the F distribution, whose upper `quantile` is given."""

    def ratio(name: str, error: FloatArray, freedom: float) -> tuple[str, FloatArray, float, float]:
        f = between[0] / error[0]
        bounds = f / quantile(n[0] - 1, freedom), f * quantile(freedom, n[0] - 1)
        low, high = (1 - k[0] / (bound + k[0] - 1) for bound in bounds)
        return name, (between - error) / (between + (k - 1) * error), low, high

    (within, total), size = sample.squares(y), sample.size
    within, n, n_ratings = sample.total(within), sample.total(np.ones(len(size))), sample.total(size)
    between, k = (total - within) / (n - 1), (n_ratings - sample.total(size**2) / n_ratings) / (n - 1)
    yield ratio("ICC(1,1)", within / (n_ratings - n), n_ratings[0] - n[0])
    if len(y) != len(size) * (sample.who.max() + 1):  # the others need every annotator to have rated every item
        return
    sums = sample.total(sample.by_item(sample.who, y))
    raters = sums.var(axis=1, ddof=1) / n
    error = np.maximum(within - raters * (k - 1), 0) / ((n - 1) * (k - 1))
    agreement = (between - error) / (between + (k - 1) * error + k * (raters - error) / n)
    rho, b, r, e, m, j = (float(values[0]) for values in (agreement, between, raters, error, n, k))
    of_raters, of_error = j * rho * r, (m * (1 + (j - 1) * rho) - j * rho) * e
    freedom = np.divide((of_raters + of_error) ** 2, of_raters**2 / (j - 1) + of_error**2 / ((m - 1) * (j - 1)))
    rest = j * r + (j * m - j - m) * e
    low, high = (m * (f * b - e) / (rest + m * f * b) for f in (1 / quantile(m - 1, freedom), quantile(freedom, m - 1)))
    yield "ICC(2,1)", agreement, low, high
    yield ratio("ICC(3,1)", error, (m - 1) * (j - 1))
