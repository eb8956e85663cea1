"""Annotators who got worse."""

from collections.abc import Iterator

from bayes_annot.analysis.checks.findings import Finding
from bayes_annot.analysis.drift.scores import got_worse
from bayes_annot.data.phrases import counted, shown, when
from bayes_annot.results.record import Record

MOST_NAMED = 30


def drift(fit: Record) -> Iterator[Finding]:
    """Name those who clearly got worse, and say since when."""
    data = fit.ratings
    if data.times is None or data.is_anonymous or fit.study.changes == () or (worse := got_worse(fit)).empty:
        return
    score = "AUC" if fit.layout.truth.is_ordered else "accuracy"
    each = [
        f"{shown(str(row.Index))} since {when(row.since)} ({score} {row.start:.2f} to {row.end:.2f})"
        for row in worse.head(MOST_NAMED).itertuples()
    ]
    more = f", and {len(worse) - MOST_NAMED:,} more in drift()" * (len(worse) > MOST_NAMED)
    remedy = "Stop or retrain them. "
    if 2 * worse["n_ratings"].sum() > len(data) and len(worse) > 2:
        remedy = "They did most of the work, so first see whether the items or the instructions changed. "
    if fit.study.changes:
        remedy += "The labels already count their later ratings for less."
    else:
        remedy += "This fit counts their later ratings in full, so fit again without those."
    message = f"{counted(len(worse), 'annotator')} clearly got worse: {'; '.join(each)}{more}."
    yield Finding("drift", True, message, remedy)
