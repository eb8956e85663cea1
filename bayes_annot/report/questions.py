"""The questions of a rubric or a list of tags, side by side: how far people agree on each, and what the answers are."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayes_annot.analysis.checks.replicates import sample_of
from bayes_annot.analysis.comparisons.inter_rater import alpha_by_question
from bayes_annot.analysis.groups.means import class_values
from bayes_annot.analysis.planning.accuracy import labels_right
from bayes_annot.data.phrases import counted
from bayes_annot.data.stretches import rejoined
from bayes_annot.models.generative import Generative
from bayes_annot.report.columns import Column, intervals, numbers, texts
from bayes_annot.report.formats import decimal, percent
from bayes_annot.report.sections import Answer, Quote
from bayes_annot.results.record import Record
from bayes_annot.results.tables import prevalence_table

MOST_NAMED = 3
MOST_RATINGS = 1_000_000
"""Agreement is measured on a sample of about this many ratings, at most."""


def about_questions(fit: Record, prob: float, quoted: Quote) -> Iterator[Answer]:
    """Say which questions people disagree on most. Those come first in the table."""
    if len(fit.layout.questions) < 2:
        return
    questions, shown = pd.Index(fit.layout.questions), partial(decimal, digits=2)
    text, table = f"There are {counted(len(questions), 'question')}, each with its own answers.", []
    if fit.data is not None and len(alpha := _agreement(fit, prob)):
        questions = alpha.index.append(questions.difference(alpha.index, sort=False))
        each = [f"{quoted(name)} ({shown(value)})" for name, value in alpha["estimate"].items()]
        text = f"People disagree most on {', '.join(each[: max(min(MOST_NAMED, len(each) // 2), 1)])}"
        text += f", and agree best on {each[-1]}" * (len(each) > 1)
        text += ". The numbers are their agreement, where 0 is chance and 1 is perfect."
        meaning = "Krippendorff's alpha. Where it is low, the question may need clearer instructions."
        alpha = alpha.reindex(questions)
        table += [numbers("Agreement", alpha["estimate"], shown, meaning), *intervals(alpha, shown)]
    if fit.data is not None and isinstance(fit.model, Generative):
        right = (float(labels_right(fit.by_question[name]).value) for name in questions)
        table.append(numbers("Labels right", right, percent, "The share of its labels that are probably right."))
    table = [texts("Question", questions), *table, _answers(fit, questions, prob)]
    yield Answer("questions", "Questions", "Which questions do people disagree on?", text, table)


def _agreement(fit: Record, prob: float) -> pd.DataFrame:
    """Tabulate the questions whose agreement is defined, lowest first."""
    found = fit.cached(("alpha", prob), lambda: alpha_by_question(sample_of(rejoined(fit.ratings), MOST_RATINGS), prob))
    return found.dropna(subset="estimate").sort_values("estimate", kind="stable")


def _answers(fit: Record, questions: pd.Index, prob: float) -> Column:
    """Sum up each question's truth: its share of positives, its mean grade or its commonest class."""
    shares = prevalence_table(fit, prob)["estimate"]
    if fit.layout.truth.has_roc:
        return numbers("Positive", shares[questions], percent, "The share of items like these for which it holds.")
    by_class = pd.DataFrame(shares.to_numpy().reshape(len(questions), -1), fit.layout.questions).loc[questions]
    if fit.layout.is_graded:
        return numbers("Mean grade", by_class @ class_values(fit), partial(decimal, digits=2))
    commonest = zip(by_class.idxmax(axis=1), by_class.max(axis=1), strict=True)
    return texts("Commonest class", (f"{fit.layout.classes[k]} ({percent(share)})" for k, share in commonest))
