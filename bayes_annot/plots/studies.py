"""A study's own question: conditions, a leaderboard, and judges against the reference."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from bayes_annot.analysis.comparisons.conditions import mean_curves, mean_scores
from bayes_annot.analysis.comparisons.reference import MARGIN, against_reference
from bayes_annot.analysis.groups.leaderboard import mean_by
from bayes_annot.plots.canvas import (
    COLOURS,
    GREY,
    axes,
    legend,
    ranked_rows,
)
from bayes_annot.plots.text import name
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Fitted, Record
from bayes_annot.signatures import Ids, checked

DASHES = ("-", "--", "-.", ":")


@checked
def conditions(fit: Fitted, ax: Axes | None = None, *, by: str = "condition", prob: float = 0.95) -> Axes:
    """The mean ROC curve of each condition. Without curves, or with more than seven, the mean scores."""
    record = fit._record
    means = mean_scores(record, by, prob).rename(columns={record.layout.truth.skill: "estimate"})
    if not record.layout.truth.has_roc or len(means) > len(COLOURS):
        return ranked_rows(ax, means, "condition", f"Mean {skill_heading(record)}", prob)
    ax, entries = axes(ax, 4.8), []
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    for k, (value, curve) in enumerate(mean_curves(record, by, prob).groupby(by, sort=False)):
        band = curve["fpr"], curve["tpr_low"], curve["tpr_high"]
        ax.fill_between(*band, color=COLOURS[k], alpha=0.6 / (len(means) + 1.5), linewidth=0)
        [line] = ax.plot(curve["fpr"], curve["tpr"], DASHES[k % len(DASHES)], color=COLOURS[k], linewidth=1.6)
        entries.append((line, name(value)))
    ax.set(xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    ax.set(xlabel="False positive rate (1 − specificity)", ylabel="Mean true positive rate (sensitivity)")
    legend(ax, entries, title=name(by.capitalize()), loc="lower right")
    return ax


@checked
def leaderboard(
    fit: Fitted, ax: Axes | None = None, *, by: Any = "system", prob: float = 0.95, question: Ids = None
) -> Axes:
    """The pass rate or mean grade of each group of items, best first. `by` is as the groups of `mean_by`.

    With questions, each has its own rows, or `question` picks some.
    """
    record = fit._record
    quantity = "Pass rate" if record.layout.truth.has_roc else "Mean grade"
    board, noun = mean_by(record, by, prob), name(by) if isinstance(by, str) else "group"
    if question is not None:
        questions = pd.Index(record.layout.questions)
        board = board.loc[questions[positions(questions, question, "question")]]
    if board.index.nlevels > 1:
        return ranked_rows(ax, board, f"question and {noun}", quantity, prob, "each question's best first")
    return ranked_rows(ax, board, noun, quantity, prob)


@checked
def reference(fit: Fitted, ax: Axes | None = None, *, prob: float = 0.95) -> Axes:
    """Each other annotator's AUC less the mean of the reference annotators'."""
    ax = ranked_rows(ax, against_reference(fit._record, prob), "annotator", "AUC less the reference's", prob)
    ax.axvline(0, color=GREY, linewidth=1)
    ax.axvline(-MARGIN, color=GREY, linestyle=":", linewidth=1)
    ax.text(0, 1, "as good", transform=ax.get_xaxis_transform(), ha="center", va="bottom", size="small")
    return ax


def skill_heading(fit: Record) -> str:
    return "AUC" if fit.layout.truth.is_ordered else "accuracy"
