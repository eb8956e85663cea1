"""A fit in Jupyter: the report's opening and its annotators, with no plots and no script."""

import pandas as pd

from bayes_annot.report import answer, study
from bayes_annot.report.columns import annotator_columns
from bayes_annot.report.formats import PROB
from bayes_annot.report.rendering import render
from bayes_annot.report.sections import Asked
from bayes_annot.report.summary import what_was_fitted
from bayes_annot.results.record import Record
from bayes_annot.results.tables import annotator_table, as_they_work_now

AT_EACH_END = 6


def as_html(fit: Record) -> str:
    table = as_they_work_now(fit, annotator_table(fit, PROB))
    answers = study.answers(fit, Asked(study.systems(fit)), PROB)
    ranked = answer.told_apart(fit, table) if len(table) > 2 * AT_EACH_END else table
    shown = ranked.sort_values(fit.score, ascending=False, kind="stable")
    if len(shown) > 2 * AT_EACH_END:
        shown = pd.concat([shown.head(AT_EACH_END), shown.tail(AT_EACH_END)])
    ends = f"first and last {AT_EACH_END} of " * (len(shown) < len(ranked))
    enough = " with enough ratings" * (len(ranked) < len(table))
    return render(
        "notebook.html",
        fitted=what_was_fitted(fit),
        answer=[
            *(one.text for one in answers),
            f"{answer.about_shares(fit)} {answer.about_probabilities(fit)}".strip(),
            f"{answer.about_verdicts(table, answers)} {answer.about_annotators(fit, table)}",
        ],
        trust=answer.trust(fit),
        columns=annotator_columns(fit, shown),
        shown=f"The {ends}{len(ranked):,} annotators{enough}." * (len(shown) < len(table)),
        whole="annotators()",
    )
