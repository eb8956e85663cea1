"""A labelling operation: annotators' scores over time, and what more ratings would buy."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayes_annot.analysis.drift.scores import drift_table, periods
from bayes_annot.analysis.planning import accuracy
from bayes_annot.errors import DataError
from bayes_annot.plots.canvas import BLUE, COLOURS, GREY, MARKERS, SKY, axes, legend_beside
from bayes_annot.plots.studies import skill_heading
from bayes_annot.plots.text import name
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Fitted
from bayes_annot.signatures import Ids, checked

USUAL_LINES = 3


@checked
def drift(fit: Fitted, ax: Axes | None = None, *, annotators: Ids = None, prob: float = 0.95) -> Axes:
    """Annotators' scores over time, each with its band. A dashed line marks a change.

    By default it shows up to three who changed, those who fell most first, or else the busiest.
    """
    record = fit._record
    table = drift_table(record, prob).reset_index(drop=True)
    changed, busiest = table.dropna(subset="since").sort_values("change"), table.nlargest(USUAL_LINES, "n_ratings")
    usual = (changed if len(changed) else busiest).index[:USUAL_LINES]
    who = usual if annotators is None else pd.unique(positions(record.people, annotators, "annotator"))
    if len(who) > len(COLOURS):
        raise DataError(f"The plot of drift has room for {len(COLOURS)} annotators, not {len(who):,}. Name fewer.")

    ax, entries = axes(ax, 3.6), []
    for person, colour, marker in zip(who, COLOURS, MARKERS, strict=False):
        scores = periods(record, person, prob)
        ax.fill_between(scores.index, scores["low"], scores["high"], color=colour, alpha=0.15, linewidth=0)
        [line] = ax.plot(scores["estimate"], marker=marker, color=colour, markersize=4, linewidth=1.3, clip_on=False)
        entries.append((line, name(record.people[person], 16)))
        if pd.notna(since := table["since"][person]):
            ax.axvline(since, color=colour, linestyle="--", linewidth=1)
    if table["since"][who].notna().any():
        entries.append((Line2D([], [], color=GREY, linestyle="--", linewidth=1), "a change"))
    if record.layout.truth.is_ordered:
        ax.axhline(0.5, color=GREY, linestyle=":", linewidth=1)
        entries.append((Line2D([], [], color=GREY, linestyle=":", linewidth=1), "guessing"))
    if isinstance(record.ratings.times, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=9))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=5)
    score = skill_heading(record)
    ax.set(ylim=(None, 1), xlabel="Time", ylabel=f"{score[0].upper()}{score[1:]}, with {prob * 100:g}% band")
    legend_beside(ax, entries, "Annotator")
    return ax


@checked
def expected_accuracy(fit: Fitted, ax: Axes | None = None, *, ratings_per_item: Any = None, prob: float = 0.95) -> Axes:
    """The share of labels that would be right, by the number of ratings an item. A dotted line marks the fit's own."""
    record = fit._record
    table = accuracy.expected_accuracy(record, ratings_per_item, prob).sort_index()
    ax, own = axes(ax, 3.4), record.layout.usage.sum() / record.run.size["items"]
    ax.fill_between(table.index, table["low"], table["high"], color=SKY, alpha=0.3, linewidth=0)
    ax.plot(table["estimate"], "o-", color=BLUE, markersize=4, clip_on=False)
    ax.axvline(own, color=GREY, linestyle=":", linewidth=1)
    ax.text(own, 1, "now", transform=ax.get_xaxis_transform(), ha="center", va="bottom", size="small")
    ax.set(ylim=(None, 1), xlabel="Ratings an item", ylabel=f"Labels that are right, with {prob * 100:g}% band")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax
