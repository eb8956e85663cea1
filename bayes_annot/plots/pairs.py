"""Pairwise preferences: the ranking, who beats whom, and the annotators."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayes_annot.errors import DataError
from bayes_annot.plots.canvas import GREY, MOST_NAMED, axes, evenly, label_columns, label_rows, ranked_rows
from bayes_annot.results.pairs import standings
from bayes_annot.results.pairs.annotators import annotator_table
from bayes_annot.results.pairs.record import FittedPairs, PairRecord
from bayes_annot.results.rated import positions
from bayes_annot.signatures import Ids, checked

MOST_IN_A_GRID = 16


@checked
def ranking(fit: FittedPairs, ax: Axes | None = None, *, objects: Ids = None, prob: float = 0.95) -> Axes:
    """Each object's score and its interval, best first. Lines part any groups that never met.

    More than 40 are shown by rank, without their names.
    """
    table = _chosen(standings.ranking(fit._pairs, prob), objects, "object")
    ax = ranked_rows(ax, table.rename(columns={"score": "estimate"}), "object", "Score (log odds)", prob)
    if "group" in table:
        ax.set_ylabel(f"{table['group'].nunique():,} groups, each ranked by itself")
        borders = np.flatnonzero(np.diff(table["group"]))[:MOST_NAMED] + 1.5
        ax.hlines(borders, 0, 1, transform=ax.get_yaxis_transform(), color=GREY, linewidth=1)
    return ax


@checked
def head_to_head(fit: FittedPairs, ax: Axes | None = None, *, objects: Ids = None) -> Axes:
    """The chance that each row beats each column, with a tie counting half.

    Of more than 16 objects it shows so many, evenly spaced from the best to the worst.
    """
    record = fit._pairs
    chosen = standings.best_first(record)
    if objects is not None:
        chosen = chosen[np.isin(chosen, positions(record.layout.objects, objects, "object"))]
    table = standings.head_to_head(record, chosen[evenly(len(chosen), MOST_IN_A_GRID)])
    ax, edges, chances = axes(ax, 4.8), np.arange(len(table) + 1) + 0.5, table.to_numpy()
    ax.pcolormesh(edges, edges, chances, cmap="RdBu", vmin=0, vmax=1, edgecolors="white", linewidth=0.4)
    for row, column in np.argwhere(np.isfinite(chances)):
        chance, size = chances[row, column], "small" if len(table) <= 10 else "xx-small"
        colour = "white" if abs(chance - 0.5) > 0.3 else "black"
        text = f"{np.clip(100 * chance, 1, 99):.0f}"
        ax.text(column + 1, row + 1, text, color=colour, size=size, ha="center", va="center")
    label_rows(ax, list(table.index), "object")
    label_columns(ax, edges[1:] - 0.5, list(table.index))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_xlabel("Opponent")
    some = f" ({len(table)} of {len(chosen):,})" * (len(table) < len(chosen))
    ax.set_title(f"The row's chance of winning, in percent{some}", size="medium", loc="right")
    return ax


@checked
def position_bias(fit: FittedPairs, ax: Axes | None = None, *, annotators: Ids = None, prob: float = 0.95) -> Axes:
    """How far each annotator favours the left, with its interval. More than 40 are shown by rank."""
    table = _chosen(annotator_table(fit._pairs, prob), annotators, "annotator").filter(like="position")
    if table["position_bias"].isna().all():
        raise DataError("This fit has no position bias: the model leaves it out, or the comparisons have no order.")
    table = table.set_axis(["estimate", "low", "high"], axis=1).sort_values("estimate", ascending=False)
    ax = ranked_rows(ax, table, "annotator", "Bias toward the left (log odds)", prob, "highest first")
    _mark(ax, 0, "no bias")
    return ax


def accuracy(fit: PairRecord, ax: Axes | None, annotators: Ids, prob: float) -> Axes:
    """Draw what `plots.annotators` shows for pairs."""
    table = _chosen(annotator_table(fit, prob), annotators, "annotator").rename(columns={"accuracy": "estimate"})
    ax = ranked_rows(ax, table.sort_values("estimate", ascending=False), "annotator", "Accuracy", prob)
    _mark(ax, 0.5, "guessing")
    ax.set_xlim(max(ax.get_xlim()[0], 0), min(ax.get_xlim()[1], 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def _chosen(table: pd.DataFrame, ids: Ids, noun: str) -> pd.DataFrame:
    return table if ids is None else table.iloc[np.unique(positions(table.index, ids, noun))]


def _mark(ax: Axes, value: float, meaning: str) -> None:
    ax.axvline(value, color=GREY, linestyle=":", linewidth=1)
    ax.text(value, 1, meaning, transform=ax.get_xaxis_transform(), ha="center", va="bottom", size="small")
