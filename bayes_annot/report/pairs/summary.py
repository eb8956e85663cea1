"""A fit of comparisons as a page of text."""

from bayes_annot.analysis.checks.pairs import check
from bayes_annot.data.phrases import shown
from bayes_annot.report.pairs import words
from bayes_annot.report.study import about_effects
from bayes_annot.report.summary import both_ends, paragraph, remarks, with_intervals
from bayes_annot.results.pairs import standings
from bayes_annot.results.pairs.annotators import annotator_table, bias_table
from bayes_annot.results.pairs.record import PairRecord
from bayes_annot.results.verdicts import best_first


def summary(fit: PairRecord, prob: float) -> str:
    """Give the leader, the ranking, the annotators and the findings."""
    ranking = standings.ranking(fit, prob).assign(win_rate=standings.win_rate(fit, prob)["estimate"])
    ranking = ranking.drop(columns=["best", *["rank_low", "rank_high"] * fit.is_point])
    annotators = annotator_table(fit, prob)
    brief = best_first(annotators).drop(columns=["position_low", "position_high"]).dropna(axis=1, how="all")
    sections = [
        paragraph(words.what_was_fitted(fit), fit.run.method_reason),
        paragraph(words.who_leads(fit, prob, shown)),
        both_ends("Objects, best first" + with_intervals(ranking, prob), ranking),
        both_ends("Annotators, best first" + with_intervals(annotators, prob), brief),
        paragraph(words.about_position(annotators, shown)),
        paragraph(about_effects(bias_table(fit, prob), "").text) if fit.layout.terms else "",
        paragraph(words.basis(fit)),
        remarks(check(fit), fit.run),
    ]
    return "\n\n".join(filter(None, sections))
