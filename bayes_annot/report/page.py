"""The report: one HTML file that needs no network."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_annot.analysis.checks.suite import check
from bayes_annot.data.phrases import counted
from bayes_annot.data.stretches import rejoined
from bayes_annot.report import answer, methods, second_look, study
from bayes_annot.report.columns import annotator_columns
from bayes_annot.report.figures import figures
from bayes_annot.report.formats import PROB
from bayes_annot.report.rendering import render
from bayes_annot.report.routes import is_counted
from bayes_annot.report.sections import Asked
from bayes_annot.results.files import write_together
from bayes_annot.results.record import Record
from bayes_annot.results.tables import annotator_table, as_they_work_now

MOST_ANNOTATORS = 5_000
"""The table keeps the busiest of a larger crowd, so that the page can still be sent by mail."""


def write_report(fit: Record, path: str | PathLike[str], title: str | None, asked: Asked) -> None:
    write_together({Path(path): lambda draft: draft.write_bytes(page(fit, title, asked).encode())})


def page(fit: Record, title: str | None, asked: Asked) -> str:
    by = asked.by or study.systems(fit)
    answers = study.answers(fit, asked._replace(by=by), PROB)
    annotators, findings = as_they_work_now(fit, annotator_table(fit, PROB)), check(fit)
    consensus = None if fit.data is None else fit.consensus(PROB)
    busiest = annotators["n_ratings"].rank(method="first", ascending=False) <= MOST_ANNOTATORS
    n_ratings = counted(int(fit.layout.usage.sum()), "rating")
    said = {str(finding) for finding in findings}
    return render(
        "page.html",
        title=title or "What the ratings say",
        fit=fit,
        size=f"{n_ratings} of {answer.what_was_rated(fit)} by {answer.who_rated(fit)}",
        source=fit.data and fit.data.source,
        n_annotators=len(annotators),
        has_intervals=bool(annotators["low"].notna().any()),
        shares=answer.about_shares(fit),
        probabilities=answer.about_probabilities(fit),
        scores=answer.about_annotators(fit, annotators),
        verdicts=answer.about_verdicts(annotators, answers),
        trust=answer.trust(fit),
        annotators=annotator_columns(fit, annotators[busiest]),
        items=None if consensus is None else _items(fit, consensus),
        figures=figures(fit, consensus, answers, by),
        answers=answers,
        agreement=[] if fit.data is None else methods.agreement(rejoined(fit.data)),
        findings=findings,
        warnings=[text for text in fit.run.warnings if text not in said],
        is_counted=is_counted(fit),
        reading=None if fit.data is None else methods.reading(rejoined(fit.data)),
        methods=methods.paragraphs(fit, answers),
        definition=methods.definition(fit),
    )


def _items(fit: Record, consensus: pd.DataFrame) -> dict[str, Any]:
    return {
        "answer": answer.about_items(fit, consensus),
        "least_sure": second_look.least_sure(fit, consensus),
        "contradicted": second_look.contradicted_gold(fit),
    }
