"""The consensus, and whether its probabilities come true."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import betaincinv

from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.errors import DataError
from bayes_annot.plots import truths
from bayes_annot.plots.canvas import BLUE, GREY, axes, forest, height_for, label_columns, label_rows, with_interval
from bayes_annot.results.grades import level_numbers
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Fitted, Record
from bayes_annot.results.wording import wording
from bayes_annot.signatures import Ids, checked

MOST_TICKS = 12


@checked
def consensus(fit: Fitted, ax: Axes | None = None, *, items: Ids = None, prob: float = 0.95) -> Axes:
    """Each item's probability of being positive (with several classes, of its label) and its interval.

    With grades it is the expected grade, and the interval of grades.
    More than 40 items are shown by rank, without their names.
    """
    table = fit._record.consensus(prob)
    if items is not None:
        table = table.iloc[positions(table.index, items, "item")]
    return draw_consensus(fit._record, table, ax, prob)


def draw_consensus(fit: Record, table: pd.DataFrame, ax: Axes | None, prob: float) -> Axes:
    if fit.layout.is_graded:
        return _draw_grades(fit, table, ax, prob)
    table = table.sort_values("probability", ascending=False, kind="stable")
    estimate, low, high = (table[column].to_numpy() for column in ("probability", "low", "high"))
    ax = axes(ax, height_for(len(table)))
    forest(ax, estimate, low, high, most=200)
    if fit.layout.truth.has_roc:
        ax.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
    label_rows(ax, table.index, "item", "likeliest first" if fit.layout.truth.has_roc else "surest first")
    ax.set(xlim=(-0.01, 1.01), xlabel=with_interval(wording(fit).quantity, low, prob))
    return ax


def _draw_grades(fit: Record, table: pd.DataFrame, ax: Axes | None, prob: float) -> Axes:
    table, scale = table.sort_values("expected", ascending=False, kind="stable"), fit.layout.scale
    numbers = level_numbers(scale)
    low, high = (numbers[pd.Index(scale.levels).get_indexer(table[end])] for end in ("grade_low", "grade_high"))
    ax = axes(ax, height_for(len(table)))
    forest(ax, table["expected"].to_numpy(), low, high, most=200)
    label_rows(ax, table.index, "item", "highest first")
    if len(numbers) <= MOST_TICKS or isinstance(scale.levels[0], str):
        label_columns(ax, numbers, scale.levels)
    margin = 0.03 * np.ptp(numbers)
    ax.set(xlim=(numbers.min() - margin, numbers.max() + margin), xlabel=with_interval("Expected grade", low, prob))
    return ax


@checked
def reliability(
    fit: Fitted, ax: Axes | None = None, *, gold: Any = None, positive: Any = None, prob: float = 0.95
) -> Axes:
    """How often items turn out positive, against the probability that they were given. The diagonal is ideal.

    `gold` and `positive` are as in `read`, and only items whose truth the fit did not know count. Without `gold` the
    fit's own is used, with each item's truth hidden in turn; the parameters learned from it, so this flatters a little.
    With several classes it shows how often the label is right. Intervals are Jeffreys', and numbers count items.
    """
    check_prob(prob)
    record = fit._record
    truth = record.design.item_gold if gold is None else truths.other_truth(record, gold, positive)
    known = np.flatnonzero(truth != UNKNOWN)
    if not len(known):
        cause = "This fit has no gold" if gold is None else "gold= covers no item beyond the fit's own gold"
        raise DataError(f"{cause}, so its probabilities cannot be checked. Pass the truth of other items as gold=.")
    chances = truths.blind_probabilities(record, known)
    claimed = np.ones(len(known), dtype=int) if record.layout.truth.has_roc else chances.argmax(axis=1)
    stated, hits, n = _binned(chances[np.arange(len(known)), claimed], truth[known] == claimed)
    low, high = (betaincinv(hits + 0.5, n - hits + 0.5, tail) for tail in ((1 - prob) / 2, (1 + prob) / 2))
    low, high = np.minimum(low, hits / n), np.maximum(high, hits / n)
    ax = axes(ax, 4.5)
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    ax.vlines(stated, low, high, color=BLUE, linewidth=1.4)
    ax.plot(stated, hits / n, "o", color=BLUE, markersize=5)
    for x, y, count in zip(stated, high, n, strict=True):
        ax.annotate(f"{count:,}", (x, y), (0, 4), textcoords="offset points", ha="center", size="x-small")
    outcome = "Share that are truly positive" if record.layout.truth.has_roc else "Share of labels that are right"
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.06), aspect="equal", xlabel=wording(record).quantity, ylabel=outcome)
    return ax


def _binned(stated: np.ndarray, happened: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each bin in use: the mean stated probability, the events and the items."""
    n_bins = int(np.clip(np.sqrt(len(stated) / 4), 3, 10))
    place = np.minimum((stated * n_bins).astype(int), n_bins - 1)
    n = np.bincount(place)
    used = n > 0
    return np.bincount(place, stated)[used] / n[used], np.bincount(place, happened)[used], n[used]
