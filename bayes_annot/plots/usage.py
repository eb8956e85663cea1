"""How annotators use the scale."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayes_annot.arrays import FloatArray
from bayes_annot.data.own_scales import OwnScale
from bayes_annot.plots import choosing
from bayes_annot.plots.canvas import (
    COLOURS,
    GREY,
    MOST_NAMED,
    axes,
    evenly,
    height_for,
    label_rows,
    legend_beside,
    ramp,
)
from bayes_annot.plots.text import name
from bayes_annot.results.record import Fitted
from bayes_annot.signatures import Ids, checked

MOST_STRIPES = 100
MOST_KEYS = 12
ROOM = 0.07
"""The least share of the width in which a number can be written."""


@checked
def scale_use(fit: Fitted, ax: Axes | None = None, *, annotators: Ids = None) -> Axes:
    """The share of each annotator's ratings at each level, with the lowest raters on top.

    More than 40 are shown by rank, and more than 100 are averaged with their neighbours in rank.
    """
    record = fit._record
    layout, who = record.layout, choosing.chosen(record, annotators)
    shares = layout.usage[who] / np.maximum(layout.n_ratings[who], 1)[:, None]
    labels, ordered = list(layout.scale.bin_labels), layout.truth.is_ordered  # numbers may be only codes of classes
    if not ordered and len(labels) > MOST_KEYS:
        common, rare = np.split(np.argsort(-layout.usage.sum(axis=0), kind="stable"), [MOST_KEYS - 1])
        shares = np.column_stack([shares[:, common], shares[:, rare].sum(axis=1)])
        labels = [*(labels[k] for k in common), f"{len(rare):,} others"]
    order = np.argsort(shares @ np.arange(len(labels)), kind="stable")
    edges = evenly(len(who) + 1, MOST_STRIPES + 1)
    stripes = np.add.reduceat(shares[order], edges[:-1]) / np.diff(edges)[:, None]
    ends = np.pad(stripes.cumsum(axis=1), ((0, 0), (1, 0)))
    colours = list(ramp(len(labels))) if ordered else _distinct(len(labels))
    if len(labels) < layout.n_levels:
        colours[-1] = (GREY, 0.25)
    ax = axes(ax, height_for(len(who)))
    style: dict[str, Any] = {"orientation": "horizontal", "fill": True, "edgecolor": "white", "linewidth": 0.3}
    entries = [
        (ax.stairs(ends[:, k + 1], edges + 0.5, baseline=ends[:, k], facecolor=colours[k], **style), name(label))
        for k, label in enumerate(labels)
    ]
    if len(who) <= MOST_NAMED:
        ax.hlines(edges + 0.5, 0, 1, color="white", linewidth=2)
        if own := layout.scale.own:
            for row, j in enumerate(who[order]):
                _write_units(ax, row + 1, own.of(j), ends[row])
    label_rows(ax, list(record.annotator_ids[who[order]]), "annotator", "lowest raters first" if ordered else "")
    ax.set(xlim=(0, 1), xlabel="Share of their ratings")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend_beside(
        ax, [entries[k] for k in evenly(len(entries), MOST_KEYS)], "On own scale" if layout.scale.own else "Rating"
    )
    return ax


def _write_units(ax: Axes, row: int, scale: OwnScale, starts: FloatArray) -> None:
    """The value at which each of an annotator's bins begins, as far as there is room."""
    free = 0.0
    for part in scale.bins:
        if free <= (x := starts[part.response]) <= 1 - ROOM / 2:
            colour = "white" if part.response > len(starts) / 2 - 1 else "black"
            ax.text(x + 0.004, row, f"{float(f'{part.first:.3g}'):g}", color=colour, fontsize=7, va="center")
            free = x + ROOM


def _distinct(n: int) -> list[Any]:
    """Colours for classes. When they run out they come round again, paler."""
    return [(COLOURS[k % len(COLOURS)], 1 / (1 + 2 * (k // len(COLOURS)))) for k in range(n)]
