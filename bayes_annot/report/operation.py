"""What the manager of a crowd asks first: how many labels are right, what more would buy, and whom to stop."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_annot.analysis.checks.gold import FROM_THE_PRIOR
from bayes_annot.analysis.drift.scores import drift_table, got_worse
from bayes_annot.analysis.planning.accuracy import expected_accuracy, labels_right, ratings_an_item
from bayes_annot.data.phrases import counted, when
from bayes_annot.models.generative import Generative
from bayes_annot.report.columns import intervals, numbers, texts
from bayes_annot.report.formats import ABSENT, decimal, percent
from bayes_annot.report.sections import Answer, Quote, bounds, named
from bayes_annot.results.record import Record
from bayes_annot.results.tables import annotator_table, as_they_work_now

MOST_IN_A_PANEL = 12
"""So many annotators who each rate nearly every item are a panel of readers or judges, and no crowd."""
OF_NO_USE = {"constant": "gives one answer", "reversed": "worse than guessing", "random": "close to guessing"}
"""By verdict, these are the reasons to stop an annotator."""
MOST_DATED, MOST_LISTED = 5, 50
WORTH_BUYING = 0.01


def is_a_crowd(fit: Record) -> bool:
    """Say whether the ratings are bought work, whose labels are the product. A study of the annotators is not."""
    if fit.data is None or fit.conditions is not None or fit.study.reference or fit.run.custom_graph:
        return False
    if not isinstance(fit.model, Generative) or fit.run.is_ml or fit.run.size["gold"] == fit.run.size["items"]:
        return False
    n, is_run = len(fit.people), bool(fit.layout.questions) or fit.data.times is not None or fit.data.is_anonymous
    return is_run or n > MOST_IN_A_PANEL or len(fit.data) < 0.75 * n * len(fit.data.items)


def for_the_manager(fit: Record, prob: float, quoted: Quote) -> Iterator[Answer]:
    """Answer for a crowd. Annotators who got worse are named in any study."""
    if is_a_crowd(fit):
        yield from (_labels(fit, prob), _more_ratings(fit, prob))
    if fit.data is not None and not fit.data.is_anonymous and (is_a_crowd(fit) or fit.data.times is not None):
        yield _whom_to_stop(fit, prob, quoted)


def _labels(fit: Record, prob: float) -> Answer:
    n, (share, low, high) = fit.run.size["items"], labels_right(fit).interval(prob)
    text = (
        f"About {share * n:,.0f} of the {n:,} labels are right, which is {percent(float(share))} "
        f"(probably {percent(float(low))} to {percent(float(high))})."
    )
    if n_gold := fit.run.size["gold"]:
        text += f" That includes the {n_gold:,} with gold."
    if fit.layout.questions:
        text += " An item has a label for each question."
    methods = "The number of right labels is the sum of their probabilities."
    return Answer("labels", "Labels", "", text, [], methods)


def _more_ratings(fit: Record, prob: float) -> Answer:
    found, own = expected_accuracy(fit, None, prob), ratings_an_item(fit)
    share = found["estimate"]
    text = f"With {counted(own, 'rating')} an item, about as now, a new batch would have {percent(share[own])} right."
    if len(more := share[share.index > own]):
        worth = more[more >= more.max() - WORTH_BUYING]
        if more.max() < share[own] + WORTH_BUYING:
            text += f" More would buy little: even {more.index[-1]} would give {percent(more.iloc[-1])}."
        else:
            size = worth.index[0]
            text += f" With {size} it would have {percent(share[size])}{bounds(found.loc[size], percent)}."
    if len(fewer := share[share.index < own]):
        size = max(fewer.index[fewer.index <= own / 2], default=1)
        text += f" With {size} it would have {percent(share[size])}."
    if fit.model.allows_hard_items and not fit.layout.has_gold:
        unknown = FROM_THE_PRIOR[fit.layout.truth.name]
        text += f" The doubt about {unknown} holds these figures down, so check about 40 items before you buy more."
    table = [
        texts("Ratings an item", found.index),
        numbers("Labels right", share, percent, "In a batch like this one, with the annotators as they work now."),
        *intervals(found, percent),
    ]
    methods = (
        "Expected accuracy is from batches that were simulated from the fit's draws and labelled by the fit, with an "
        "allowance for the model's own error."
    )
    return Answer("more_ratings", "More ratings", "What would more ratings buy?", text, table, methods)


def _whom_to_stop(fit: Record, prob: float, quoted: Quote) -> Answer:
    found = as_they_work_now(fit, annotator_table(fit, prob))
    skill, has_times = fit.layout.truth.skill, fit.ratings.times is not None
    worse = got_worse(fit) if has_times else pd.DataFrame({"since": []})
    others = found[~found.index.isin(worse.index)].sort_values("n_ratings", ascending=False, kind="stable")
    useless = others[others["verdict"].isin(OF_NO_USE)]
    weak = others[others["below_crowd"] & ~others["verdict"].isin(OF_NO_USE)]

    dated = ", ".join(f"{quoted(who)} since {when(since)}" for who, since in worse["since"].head(MOST_DATED).items())
    dated += f" and {len(worse) - MOST_DATED:,} more" * (len(worse) > MOST_DATED)
    sentences = [
        f"Stop or retrain those who got worse: {dated}." * bool(len(worse)),
        f"Stop those whose ratings tell nothing, or mislead: {named(useless.index, quoted)}." * bool(len(useless)),
        f"Retrain those clearly below the crowd: {named(weak.index, quoted)}." * bool(len(weak)),
    ]
    ids = worse.index.append([useless.index, weak.index])
    if not len(ids):
        text = "Nobody clearly needs to be stopped or retrained." + " Nobody has clearly got worse." * has_times
        return Answer("stop", "Whom to stop", "", text, [])
    share = found["n_ratings"][ids].sum() / found["n_ratings"].sum()
    sentences.append(f"They gave {percent(share)} of the ratings.")

    reasons = [*["got worse"] * len(worse), *useless["verdict"].map(OF_NO_USE), *["below the crowd"] * len(weak)]
    listed, heading = found.loc[ids[:MOST_LISTED]], "AUC" if skill == "auc" else "Accuracy"
    shown = (lambda score: decimal(score, 2)) if skill == "auc" else percent
    now = listed[skill].where(~listed.index.isin(worse.index), worse.get("end", np.nan))
    table = [texts("Annotator", listed.index), texts("Why", reasons[:MOST_LISTED])]
    if len(worse):
        before = drift_table(fit, prob)["start"].where(lambda start: start.index.isin(worse.index))[listed.index]
        since = (when(worse["since"][who]) if who in worse.index else ABSENT for who in listed.index)
        table += [texts("Since", since), numbers(f"{heading} before", before, shown)]
    meaning = "For one who got worse, this is from their later ratings alone." * bool(len(worse))
    table += [numbers(f"{heading} now", now, shown, meaning), numbers("Ratings", listed["n_ratings"], "{:,}".format)]
    methods = "Changes were found by a Bayes factor of 100 for two stretches of an annotator's work against one."
    text = " ".join(filter(None, sentences))
    cut = f"The table has the first {MOST_LISTED} of {len(ids):,}." * (len(ids) > MOST_LISTED)
    return Answer(
        "stop", "Whom to stop", "Who should stop or be retrained?", text, table, methods * has_times, lead=cut
    )
