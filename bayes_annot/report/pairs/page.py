"""The report of a fit of comparisons, and its view in a notebook."""

import inspect
from functools import partial

import pandas as pd
from markupsafe import Markup

from bayes_annot import plots
from bayes_annot.analysis.checks.pairs import check
from bayes_annot.plots.canvas import height_for
from bayes_annot.report.columns import Column, intervals, numbers, texts, verdict_column
from bayes_annot.report.figures import as_svg
from bayes_annot.report.formats import PROB, decimal, percent, quoted
from bayes_annot.report.methods import how_many
from bayes_annot.report.page import MOST_ANNOTATORS
from bayes_annot.report.pairs import words
from bayes_annot.report.rendering import render
from bayes_annot.report.sections import Answer, chance
from bayes_annot.report.study import about_effects
from bayes_annot.results.pairs import standings
from bayes_annot.results.pairs.annotators import annotator_table, bias_table
from bayes_annot.results.pairs.record import PairRecord
from bayes_annot.results.verdicts import GOOD, best_first

MOST_OBJECTS = 2000
IN_A_NOTEBOOK = 10
two_places = partial(decimal, digits=2)


def page(fit: PairRecord, title: str | None) -> str:
    """Write the whole report."""
    annotators, findings, data = annotator_table(fit, PROB), check(fit), fit.data
    busiest = annotators["n_comparisons"].rank(method="first", ascending=False) <= MOST_ANNOTATORS
    n_objects = len(fit.layout.objects)
    cut = f"The table has the first {MOST_OBJECTS:,} objects. The file ranking.csv has all." * (
        n_objects > MOST_OBJECTS
    )
    lead = words.who_leads(fit, PROB, quoted)
    answers = [Answer("ranking", "Ranking", "Which is best?", lead, _ranking_columns(fit, MOST_OBJECTS), design=cut)]
    if fit.layout.terms:
        answers.append(about_effects(bias_table(fit, PROB), "In log odds of preferring the left, for each unit."))
    counts = (
        how_many("Comparisons per object", fit.layout.n_comparisons),
        how_many("Per annotator", fit.layout.n_answers),
    )
    said = {str(finding) for finding in findings}
    return render(
        "pairs.html",
        title=title or "What the comparisons say",
        size=words.size(fit),
        source=data and data.source,
        answers=answers,
        about_annotators=words.about_annotators(annotators, quoted),
        about_position=words.about_position(annotators, quoted),
        trust=words.trust(fit),
        has_intervals=not fit.is_point,
        is_counted=False,
        n_annotators=len(annotators),
        annotators=_annotator_columns(annotators[busiest]),
        figures=_figures(fit, has_position=annotators["position_bias"].notna().any()),
        findings=findings,
        warnings=[text for text in fit.run.warnings if text not in said],
        reading=data and [*data.notes, data.answers_text, *counts],
        methods=words.methods(fit),
        definition=inspect.getdoc(type(fit.model)),
    )


def as_html(fit: PairRecord) -> str:
    """Give the leader and the top of the ranking."""
    n = len(fit.layout.objects)
    return render(
        "notebook.html",
        fitted=words.what_was_fitted(fit),
        answer=[words.who_leads(fit, PROB, quoted), words.about_annotators(annotator_table(fit, PROB), quoted)],
        trust=words.trust(fit),
        columns=_ranking_columns(fit, IN_A_NOTEBOOK),
        shown=f"The first {IN_A_NOTEBOOK} of {n:,} objects." * (n > IN_A_NOTEBOOK),
        whole="ranking()",
    )


def _ranking_columns(fit: PairRecord, most: int) -> list[Column]:
    table, rates = standings.ranking(fit, PROB).head(most), standings.win_rate(fit, PROB).head(most)
    columns = [texts("Object", table.index)]
    if "group" in table:
        columns.append(numbers("Group", table["group"], str, "Groups never met, so each is ranked by itself."))
    columns.append(numbers("Rank", table["rank"], str))
    if not fit.is_point:
        ends = zip(table["rank_low"], table["rank_high"], strict=True)
        columns.append(texts("Probable rank", (low if low == high else f"{low} to {high}" for low, high in ends)))
        columns.append(numbers("Chance of best", table["best"], chance))
    against = "The mean chance of being preferred to each other object, with a tie counting half."
    return [
        *columns,
        numbers("Win rate", rates["estimate"], percent, against),
        *intervals(rates, percent),
        numbers(
            "Score", table["score"], two_places, "A lead of 1 multiplies the odds of being preferred by about 2.7."
        ),
        numbers("Comparisons", table["n_comparisons"], "{:,}".format),
    ]


def _annotator_columns(table: pd.DataFrame) -> list[Column]:
    table = best_first(table)
    columns = [
        texts("Annotator", table.index),
        verdict_column(table["verdict"], GOOD["auc"]),
        numbers("Accuracy", table["accuracy"], percent, "All are measured on the same mix of pairs."),
        *intervals(table, percent),
        numbers("Comparisons", table["n_comparisons"], "{:,}".format),
    ]
    if table["position_bias"].notna().any():
        columns.append(numbers("Position bias", table["position_bias"], two_places, "Log odds in favour of the left."))
    return columns + [numbers("Ties", table[name], percent) for name in ("ties",) if name in table]


def _figures(fit: PairRecord, *, has_position: bool) -> dict[str, Markup]:
    of_objects, of_annotators = height_for(len(fit.layout.objects)), height_for(len(fit.layout.annotators))
    wanted = {
        "ranking": (partial(plots.ranking, fit, prob=PROB), max(of_objects, 4.0)),
        "head_to_head": (partial(plots.head_to_head, fit), 4.5),
        "annotators": (partial(plots.annotators, fit, prob=PROB), of_annotators),
    }
    if has_position:
        wanted["position_bias"] = (partial(plots.position_bias, fit, prob=PROB), of_annotators)
    return {name: as_svg(name, draw, height) for name, (draw, height) in wanted.items()}
