"""How common each class is, and which is taken for which."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.errors import DataError
from bayes_annot.plots import choosing
from bayes_annot.plots.canvas import MOST_NAMED, axes, forest, height_for, label_columns, label_rows, with_interval
from bayes_annot.plots.text import as_typed, name
from bayes_annot.results.confusion import confusion as matrices
from bayes_annot.results.record import Fitted
from bayes_annot.results.sampling import population_shares
from bayes_annot.results.tables import prevalence_table
from bayes_annot.signatures import Ids, checked

MOST_CLASSES = 16


@checked
def prevalence(fit: Fitted, ax: Axes | None = None, *, prob: float = 0.95) -> Axes:
    """The share of each class, commonest first, or of each grade in order, with its interval.

    With questions, each has its own rows. More than 40 are shown by rank, without their names.
    """
    truth, table = fit._record.layout.truth, prevalence_table(fit._record, prob)
    by_question = bool(fit._record.layout.questions)
    if isinstance(table, pd.Series):
        table = table.to_frame("positive").T
    if not truth.is_ordered or (by_question and truth.has_roc):
        table = table.sort_values("estimate", ascending=False, kind="stable")
    estimate, low, high = table.to_numpy().T
    ax = axes(ax, height_for(len(table)))
    forest(ax, estimate, low, high, most=1000)
    noun = "truth" if truth.has_roc else truth.name
    if by_question:
        noun = "question" if truth.has_roc else f"question and {noun}"
    label_rows(ax, table.index, noun)
    if len(table) > MOST_NAMED and not (by_question and truth.has_roc):
        rows = "grades" if truth.is_ordered else "classes, commonest first"
        ax.set_ylabel(f"{len(table):,} {rows}" + ", by question" * by_question)
    share = "Share of positives" if by_question and truth.has_roc else "Share of items"
    ax.set(xlim=(0, None), xlabel=with_interval(share, low, prob))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


@checked
def confusion(fit: Fitted, ax: Axes | None = None, *, annotators: Ids = None) -> Axes:
    """The percentage of each rating, given the truth: by one annotator, or by several, weighted by their ratings.

    Of more than 16 classes it shows those in the commonest mix-ups, with the classes of each next to each other.
    """
    record = fit._record
    layout, who = record.layout, choosing.chosen(record, annotators)
    tables = matrices(record, who)[0].value
    weight = ~np.isnan(tables) * np.maximum(layout.n_ratings[who], 1)[:, None, None]
    if not weight.any():
        raise DataError('Maximum likelihood leaves these annotators without a matrix. Use the method "map".')
    table = (np.nan_to_num(tables) * weight).sum(axis=0) / weight.sum(axis=0)
    truths, ratings = list(layout.classes), list(layout.scale.bin_labels)
    title = f'By "{name(record.annotator_ids[who[0]], 24)}"' if len(who) == 1 else f"By {len(who):,} annotators"
    if layout.truth.has_roc:
        truths = ["negative", "positive"]
    if layout.scale.own and len(who) == 1:
        table, ratings = table[:, layout.scale.can_give(who)[0]], list(layout.scale.labels_of(who[0]))
    if not layout.truth.is_ordered and len(truths) > MOST_CLASSES:
        shown = _most_confused(table * population_shares(record).mean(axis=0)[:, None])
        title += f": the {len(shown)} most confused of {len(truths):,} classes"
        table, truths = table[np.ix_(shown, shown)], [truths[c] for c in shown]
        ratings = truths
    ax = axes(ax, 3.0 if layout.truth.has_roc else 4.8)
    x, y = (np.arange(len(labels) + 1) + 0.5 for labels in (ratings, truths))
    # On a linear scale the diagonal would leave the mistakes too pale to see.
    ax.pcolormesh(x, y, table, cmap="Blues", norm=PowerNorm(0.6, 0, 1), edgecolors="white", linewidth=0.4)
    if len(ratings) <= MOST_CLASSES:
        for row, column in np.argwhere(table >= 0.005):
            share, size = table[row, column], "small" if len(ratings) <= 10 else "xx-small"
            colour = "white" if share > 0.45 else "black"
            ax.text(column + 1, row + 1, f"{100 * share:.0f}", color=colour, size=size, ha="center", va="center")
    label_rows(ax, truths, "truth")
    label_columns(ax, x[1:] - 0.5, ratings)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_xlabel("Rating, in percent of each row")
    as_typed([ax.set_title(title, size="medium", loc="right")])
    return ax


def _most_confused(joint: FloatArray) -> IntArray:
    """From P(truth, rating), the classes of the likeliest pairs of different ones."""
    first, second = np.triu_indices(len(joint), 1)
    order = np.argsort(-(joint + joint.T)[first, second], kind="stable")
    return pd.unique(np.column_stack([first, second])[order].ravel())[:MOST_CLASSES]
