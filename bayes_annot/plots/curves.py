"""ROC curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from bayes_annot.plots import choosing
from bayes_annot.plots.canvas import COLOURS, GREY, MARKERS, axes, legend
from bayes_annot.results.record import Fitted
from bayes_annot.results.tables import roc_table
from bayes_annot.signatures import Ids, checked


@checked
def roc(fit: Fitted, ax: Axes | None = None, *, annotators: Ids = None, prob: float = 0.95) -> Axes:
    """ROC curves with their bands, and a marker at each operating point.

    Up to seven annotators get a colour each. Of more, the best, the median and the worst do, and the others are
    grey. Of more than 60, those with most ratings are drawn.
    """
    record = fit._record
    record.require_binary("An ROC curve")
    asked = choosing.chosen(record, annotators)
    ranked = choosing.with_curves(record, asked)
    table = roc_table(record, prob, record.annotator_ids[ranked]) if len(ranked) else None
    ax = axes(ax, 4.8)
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    ax.set(xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    ax.set(xlabel="False positive rate (1 − specificity)", ylabel="True positive rate (sensitivity)")
    if table is None:
        ax.text(0.5, 0.6, "No annotator has a curve", ha="center")
        return ax
    rows = dict(zip(ranked, (part for _, part in table.groupby("annotator", sort=False)), strict=True))
    labels = choosing.singled_out(record, ranked)
    entries = [
        (_coloured(ax, rows[j], k, 0.6 / (len(labels) + 1.5)), label) for k, (j, label) in enumerate(labels.items())
    ]
    if others := [_curve(part)[["fpr", "tpr"]].to_numpy() for j, part in rows.items() if j not in labels]:
        ax.add_collection(LineCollection(others, colors=GREY, linewidths=0.6, alpha=0.5, zorder=1.5))
        entries.append((Line2D([], [], color=GREY, linewidth=0.8), "the others"))
    backing = {"frameon": True, "edgecolor": "none", "framealpha": 0.85}
    legend(ax, entries, title=choosing.whom(len(ranked), len(asked)), loc="lower right", **backing)
    return ax


def _curve(rows: pd.DataFrame) -> pd.DataFrame:
    """Where ML leaves the smooth curve undefined, the operating points still have straight lines between them."""
    curve = rows[rows["kind"] == "curve"]
    if curve["tpr"].notna().any():
        return curve
    corners = pd.DataFrame({"fpr": [0.0, 1.0], "tpr": [0.0, 1.0]})
    return pd.concat([rows[rows["kind"] == "point"], corners]).sort_values(["fpr", "tpr"])


def _coloured(ax: Axes, rows: pd.DataFrame, k: int, opacity: float) -> Artist:
    curve, points, colour = _curve(rows), rows[rows["kind"] == "point"], COLOURS[k]
    if np.isfinite(curve["tpr_low"]).any():
        ax.fill_between(curve["fpr"], curve["tpr_low"], curve["tpr_high"], color=colour, alpha=opacity, linewidth=0)
    ax.plot(curve["fpr"], curve["tpr"], color=colour, linewidth=1.6)
    marker: dict[str, Any] = {"marker": MARKERS[k], "color": colour, "markersize": 5.5, "markeredgewidth": 0}
    ax.plot(points["fpr"], points["tpr"], linestyle="", clip_on=False, zorder=3, **marker)
    return Line2D([], [], **marker)
