"""What annotators perceive, and where they cut it into levels.

The axis is the paper's: what an annotator perceives of a negative item is a standard normal variable.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.special import ndtri

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.errors import DataError
from bayes_annot.numerics.roc import rate_above
from bayes_annot.plots import canvas, choosing
from bayes_annot.plots.canvas import BLUE, GREY, MARKERS, MOST_NAMED, VERMILION
from bayes_annot.plots.text import name
from bayes_annot.results.chunks import thinned
from bayes_annot.results.curves import level_tables
from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Fitted, Record
from bayes_annot.signatures import Ids, checked

AXIS = "Standard deviations above a typical negative item"
FAR = 1e-15
"""A threshold that only this share of negatives passes, or fails, is in effect infinite: 8 standard deviations out."""


@checked
def thresholds(fit: Fitted, ax: Axes | None = None, *, annotators: Ids = None, prob: float = 0.95) -> Axes:
    """The evidence that each annotator needs for each level, with the most lenient on top.

    A threshold is Φ⁻¹ of the specificity at that level, so every model with a binary truth has them on one axis.
    More than 40 annotators are shown by rank, without their names or intervals.
    """
    record = fit._record
    record.require_binary("A threshold")
    who = choosing.chosen(record, annotators)
    cuts, low, high = interval(_threshold_draws(record, who), prob)
    order = np.argsort(pd.DataFrame(cuts).mean(axis=1).to_numpy(), kind="stable")
    shown = canvas.evenly(len(who), 300)
    cuts, low, high = (value[order[shown]] for value in (cuts, low, high))
    ax, few, entries = canvas.axes(ax, canvas.height_for(len(who))), len(who) <= MOST_NAMED, []
    labels = record.layout.scale.bin_labels
    for k, colour in enumerate(canvas.ramp(len(labels))[1:]):
        rows = shown + 1 + few * 0.5 * ((k + 0.5) / cuts.shape[1] - 0.5)  # staggered, so that intervals do not merge
        if few:
            ax.hlines(rows, low[:, k], high[:, k], color=colour, linewidth=1.2)
        [dots] = ax.plot(cuts[:, k], rows, MARKERS[k % len(MARKERS)], color=colour, markersize=5 if few else 2.5)
        entries.append((dots, name(labels[k + 1])))
    if few:
        ax.hlines(np.arange(1, len(who)) + 0.5, 0, 1, transform=ax.get_yaxis_transform(), color=GREY, linewidth=0.2)
    canvas.label_rows(ax, list(record.annotator_ids[who[order]]), "annotator", "most lenient first")
    ax.set_xlabel(AXIS)
    title = "Threshold for" + "\n(on own scale)" * bool(record.layout.scale.own)
    canvas.legend_beside(ax, [entries[k] for k in canvas.evenly(len(entries), 12)], title)
    return ax


@checked
def densities(fit: Fitted, ax: Axes | None = None, *, annotators: Ids = None) -> Axes:
    """The binormal model's two densities for each annotator, with their thresholds.

    Of more than seven annotators it shows the best, the median and the worst, among the 60 with most ratings.
    """
    record = fit._record
    if not {"a", "b"} <= record.values.keys():
        raise DataError(f'The {record.model.name} model has no pair of normal densities. Fit the model "binormal".')
    asked = choosing.chosen(record, annotators)
    a, b = (pd.DataFrame(record.values[key]).median().to_numpy() for key in "ab")
    ranked = choosing.with_curves(record, asked[np.isfinite(a + b)[asked]])
    if not len(ranked):
        raise DataError('None of these annotators has a binormal curve by maximum likelihood. Use the method "map".')
    labels = choosing.singled_out(record, ranked)
    who = np.array(list(labels))
    mean, sd = a[who] / b[who], 1 / b[who]
    x = np.linspace(min(-3.2, (mean - 3 * sd).min()), max(3.2, (mean + 3 * sd).max()), 200)
    rise = 0.85 * min(1, sd.min())
    ax = canvas.axes(ax, max(3.0, 1.2 + 0.6 * len(who)))
    for row, cuts in enumerate(interval(_threshold_draws(record, who), 0.5)[0]):
        floor = row + 1.45
        for centre, width, colour, line in ((0, 1, BLUE, "--"), (mean[row], sd[row], VERMILION, "-")):
            top = floor - rise * np.exp(-(((x - centre) / width) ** 2) / 2) / width
            ax.fill_between(x, floor, top, color=colour, alpha=0.2, linewidth=0)
            ax.plot(x, top, line, color=colour, linewidth=1.2)
        ax.vlines(cuts, floor, floor - 0.85, color=GREY, linewidth=0.9)
    canvas.label_rows(ax, list(labels.values()), "annotator")
    ax.set(xlim=x[[0, -1]], xlabel=AXIS, ylabel=choosing.whom(len(ranked), len(asked)))
    entries: list[Any] = [
        (Patch(facecolor=(BLUE, 0.2), edgecolor=BLUE, linestyle="--"), "negative items"),
        (Patch(facecolor=(VERMILION, 0.2), edgecolor=VERMILION), "positive items"),
        (Line2D([], [], color=GREY, marker="|", markersize=10, linestyle=""), "thresholds"),
    ]
    canvas.legend_above(ax, entries)
    return ax


def _threshold_draws(fit: Record, who: IntArray) -> FloatArray:
    """(draw, annotator, boundary)"""
    passing = rate_above(level_tables(fit.model, thinned(fit.draws, 200), fit.layout, None, who)[:, :, 0])
    passing = np.where(fit.layout.scale.has_threshold(who), passing, np.nan)
    if len(passing) > 1:
        return -ndtri(np.clip(passing, FAR, 1 - FAR))
    return -ndtri(np.where((passing > FAR) & (passing < 1 - FAR), passing, np.nan))
