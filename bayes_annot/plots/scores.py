"""The forest plot of annotators."""

from typing import cast

import numpy as np
from matplotlib.axes import Axes

from bayes_annot.plots import choosing, pairs
from bayes_annot.plots.canvas import (
    GREY,
    MOST_NAMED,
    VERMILION,
    axes,
    forest,
    height_for,
    label_rows,
    legend,
    with_interval,
)
from bayes_annot.results.pairs.record import FittedPairs, PairRecord
from bayes_annot.results.record import Fitted
from bayes_annot.results.tables import annotator_table
from bayes_annot.signatures import Ids, checked


@checked
def annotators(
    fit: Fitted | FittedPairs, ax: Axes | None = None, *, annotators: Ids = None, prob: float = 0.95
) -> Axes:
    """Each annotator's AUC (with several classes or with pairs, accuracy) and its interval, highest first.

    More than 40 are shown by rank, without their names.
    """
    if isinstance(record := getattr(fit, "_fitted", fit), PairRecord):
        return pairs.accuracy(record, ax, annotators, prob)
    record = cast(Fitted, fit)._record
    who = choosing.best_first(record, choosing.chosen(record, annotators))
    table = annotator_table(record, prob).iloc[who]
    estimate, low, high = table[[record.score, "low", "high"]].to_numpy().T
    ax = axes(ax, height_for(len(who)))
    forest(ax, estimate, low, high, most=1000)
    label_rows(ax, list(record.annotator_ids[who]), "annotator", "highest first")
    if len(below := np.flatnonzero(table["below_crowd"])):
        size = 6 if len(who) <= MOST_NAMED else 3
        [marks] = ax.plot(estimate[below], below + 1, "s", color=VERMILION, markersize=size, clip_on=False)
        ax.set_ylim(top=-0.5 if len(who) <= MOST_NAMED else -0.07 * len(who))  # room for the legend
        legend(ax, [(marks, "below the crowd")], loc="upper right", handletextpad=0, borderaxespad=0)
    unscored = np.flatnonzero(np.isnan(estimate))
    if len(who) <= MOST_NAMED:
        for row in unscored + 1:
            _note(ax, int(row), "no estimate")
    elif len(unscored):
        _note(ax, min(unscored.mean() + 1, 0.97 * len(who)), f"{len(unscored):,} with no estimate")
    least = np.nanmin([*estimate, *low, 0.5])
    if record.layout.truth.has_roc:
        ax.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
        ax.text(0.5, 1, "guessing", transform=ax.get_xaxis_transform(), ha="center", va="bottom", size="small")
    ax.set_xlim(max(least - 0.04, 0), 1)
    ax.set_xlabel(with_interval(record.layout.truth.heading, low, prob))
    return ax


def _note(ax: Axes, row: float, text: str) -> None:
    ax.text(0.98, row, text, transform=ax.get_yaxis_transform(), ha="right", va="center", size="small", style="italic")
