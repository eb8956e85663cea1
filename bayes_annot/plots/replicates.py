"""The predictive check: the ratings beside ratings that the fitted model makes up."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.subsets import take_items
from bayes_annot.models.design import Layout
from bayes_annot.models.draws import n_draws, one_draw
from bayes_annot.plots.canvas import BLACK, SKY, axes, legend_above
from bayes_annot.plots.text import as_typed, name
from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Fitted
from bayes_annot.signatures import checked

N_STUDIES = 100
MOST_RATINGS = 20_000
MOST_BINS = 13


@checked
def predictive(fit: Fitted, ax: Axes | None = None, *, prob: float = 0.95) -> Axes:
    """The spread of items' mean ratings, against its range in 100 studies simulated from the fit.

    A model that takes annotators to be independent, when some items are hard for everyone, misses this shape.
    With labels as classes it shows how far an item's ratings agree. Of a large study, a random sample of items is used.
    """
    record = fit._record
    model = record.generative("Simulating ratings")
    rng, layout = np.random.default_rng([record.run.seed, 4]), record.layout
    data = _sample(record.ratings, rng)
    statistic = _mean_level if layout.truth.is_ordered else _agreement
    n_bins = _n_bins(data, layout)

    def shares(levels: IntArray) -> FloatArray:
        place = np.floor(statistic(data, levels, layout) * (n_bins - 1) + 0.5 + 1e-9).astype(int)
        return np.bincount(place, minlength=n_bins) / len(place)

    chosen = rng.integers(n_draws(record.draws), size=N_STUDIES)
    made_up = np.array([shares(model.replicate(one_draw(record.draws, k), data, layout, rng)[1]) for k in chosen])
    _, low, high = interval(made_up, prob)
    ax, x = axes(ax, 3.6), np.linspace(0, 1, n_bins)
    band = ax.bar(x, high - low, 0.8 / (n_bins - 1), low, color=SKY, edgecolor=SKY, linewidth=0.8)
    [dots] = ax.plot(x, shares(layout.scale.responses(data)), "o", color=BLACK, markersize=5, clip_on=False)
    legend_above(ax, [(dots, "the real ratings"), (band[0], f"{prob * 100:g}% of simulated studies")])
    ax.use_sticky_edges = False
    ax.set(ylim=(0, None), ylabel="Share of items")
    ax.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))  # or 2.5% would be written as 2%
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _label_statistic(ax, layout)
    return ax


def _sample(data: Ratings, rng: np.random.Generator) -> Ratings:
    rated = np.flatnonzero(np.bincount(data.item_codes))
    size = min(len(rated), max(500, len(rated) * MOST_RATINGS // len(data)))
    return take_items(data, rng.choice(rated, size, replace=False))


def _n_bins(data: Ratings, layout: Layout) -> int:
    """Bins are centred on the values that a typical item's statistic can take, so that none is empty by arithmetic."""
    steps = int(np.median(np.bincount(data.item_codes))) * (layout.n_levels - 1 if layout.truth.is_ordered else 1)
    return int(np.ceil(steps / np.ceil(steps / (MOST_BINS - 1)))) + 1


def _mean_level(data: Ratings, levels: IntArray, layout: Layout) -> FloatArray:
    return np.bincount(data.item_codes, levels) / np.bincount(data.item_codes) / (layout.n_levels - 1)


def _agreement(data: Ratings, levels: IntArray, layout: Layout) -> FloatArray:
    cells = data.item_codes.astype(np.int64) * layout.n_levels + levels
    counts = np.bincount(cells, minlength=len(data.items) * layout.n_levels).reshape(-1, layout.n_levels)
    return counts.max(axis=1) / counts.sum(axis=1)


def _label_statistic(ax: Axes, layout: Layout) -> None:
    if not layout.truth.is_ordered:
        ax.set_xlabel("Share of an item's ratings that give its commonest label")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        return
    labels = layout.scale.bin_labels
    ticks = np.arange(len(labels)) if sum(len(str(label)) + 2 for label in labels) < 40 else np.array([0, -1])
    ax.set_xticks(ticks % len(labels) / (len(labels) - 1), [name(labels[k]) for k in ticks])
    as_typed(ax.get_xticklabels())
    ax.set_xlabel("An item's mean rating" + ", on each annotator's own scale" * bool(layout.scale.own))
