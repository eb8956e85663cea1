"""The answer, and whether to trust it, for a reader who knows no statistics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.checks.findings import Findings
from bayes_annot.analysis.checks.suite import check
from bayes_annot.data.phrases import counted, shown
from bayes_annot.report.columns import VERDICTS
from bayes_annot.report.formats import PROB, decimal, percent, quoted
from bayes_annot.report.routes import is_counted
from bayes_annot.report.sections import Answer
from bayes_annot.results.intervals import interval
from bayes_annot.results.record import Record
from bayes_annot.results.tables import prevalence_table
from bayes_annot.results.verdicts import TOO_FEW
from bayes_annot.results.wording import wording

SURE = 0.9
"""An item counts as settled when its label has this probability."""
MOST_CLASSES = 5
MOST_NAMED = 10
IN_PLAIN_WORDS = {
    "convergence": "The computation did not settle, so a longer run may give other numbers.",
    "copies": "Some annotators look like copies of each other, so they get too much say and too high a score.",
    "groups": "Some annotators seem to share mistakes among themselves, which gives those mistakes too much weight.",
    "drift": "Some annotators got worse as they worked.",
    "dependence": "Annotators share more mistakes than the model allows, so it is surer than it should be.",
}
"""For the findings whose own message, which the checks give in full, is too technical or too long to open with."""


@dataclass(frozen=True)
class Trust:
    level: str
    """"sound", "rough" or "doubtful"."""
    headline: str
    reasons: list[str]


def who_rated(fit: Record) -> str:
    is_anonymous = fit.data is not None and fit.data.is_anonymous
    if fit.conditions is not None:
        readers, conditions = fit.conditions.nunique()
        return f"{counted(readers, 'reader')} under {counted(conditions, 'condition')}"
    return "anonymous voters" if is_anonymous else counted(len(fit.people), "annotator")


def what_was_rated(fit: Record) -> str:
    """Count the items and, if there are any, the questions."""
    if not (questions := fit.layout.questions):
        return counted(fit.run.size["items"], "item")
    n_items = max(fit.layout.question_sizes) if fit.data is None else len(fit.data.items.unique("item"))
    return f"{counted(n_items, 'item')} on {counted(len(questions), 'question')}"


def unit(fit: Record) -> str:
    """Name what has one truth."""
    return "answer" if fit.layout.questions else "item"


def about_shares(fit: Record) -> str:
    shares = prevalence_table(fit, PROB)
    if fit.layout.questions:
        return _about_questions_shares(fit, shares["estimate"])
    if isinstance(shares, pd.Series):
        share = f"About {percent(shares['estimate'])} of items like these are positive{_bounds(shares)}."
        return f"{share} {about_yes_or_no(fit, quoted) or _meaning_of_positive(fit, quoted)}"
    top = shares.sort_values("estimate", ascending=False, kind="stable").head(MOST_CLASSES)
    if fit.layout.is_graded:
        top = shares[shares.index.isin(top.index)]
    parts = [f"{percent(row['estimate'])} are {quoted(label)}{_bounds(row)}" for label, row in top.iterrows()]
    rest = f", and the rest fall in {len(shares) - len(top):,} more" if len(shares) > len(top) else ""
    return f"Of items like these, about {', '.join(parts)}{rest}."


def _about_questions_shares(fit: Record, shares: pd.Series) -> str:
    if not fit.layout.truth.has_roc:
        return f"Each question has its own share of each {fit.layout.truth.name}."
    least, most = (f"{percent(shares[name])} for {quoted(name)}" for name in (shares.idxmin(), shares.idxmax()))
    share = f"runs from {least} to {most}" if len(shares) > 1 else f"is {most}"
    if "ticks" in fit.run.read_options:
        return f"The share of items to which a label truly applies {share}."
    return f"The share of positives {share}. {about_yes_or_no(fit, quoted) or _meaning_of_positive(fit, quoted)}"


def _bounds(share: pd.Series) -> str:
    return "" if np.isnan(share["low"]) else f" (probably {percent(share['low'])} to {percent(share['high'])})"


def about_yes_or_no(fit: Record, quoted: Callable[[Any], str] = shown) -> str:
    """For a longer scale whose truth is negative or positive, as labels of 0 and 1 are easily taken for grades."""
    scale = fit.layout.scale
    if not fit.layout.truth.has_roc or len(scale.levels) == 2 or scale.own:
        return ""
    if fit.run.size["gold"] == fit.run.size["items"]:  # nothing was taken: the user's own labels are the truth
        return ""
    if fit.layout.has_gold and fit.conditions is not None:  # a reader study's scale is one of confidence
        return ""
    return (
        f"The truth is taken to be yes or no, so the labels are not grades. {_meaning_of_positive(fit, quoted)} "
        'For a grade on the scale itself, fit with truth="grade" (--truth grade).'
    )


def _meaning_of_positive(fit: Record, quoted: Callable[[Any], str]) -> str:
    levels, positive = fit.layout.scale.levels, fit.layout.classes[1]
    if (first := fit.model.positive_from) is not None and not fit.layout.scale.own:
        return f"Positive means {quoted(first)} or higher on the scale."
    if len(levels) == 2 or isinstance(positive, str):
        return f"Positive means {quoted(positive)}."
    if fit.layout.scale.own:
        return "Positive is what high ratings point to, on each annotator's own scale."
    return f"Positive is what ratings near {quoted(levels[-1])} point to, rather than those near {quoted(levels[0])}."


def about_probabilities(fit: Record, prob: float = PROB) -> str:
    """How far a model's probabilities were trusted, if any were given."""
    if "trust" not in fit.values:
        return ""
    trust, low, high = interval(fit.values["trust"], prob)
    bounds = f" ({prob * 100:g}% interval {low:.2f} to {high:.2f})" if high - low >= 0.005 else ""
    return (
        f"The probabilities that were given count as evidence with a trust of {trust:.2f}{bounds}, "
        "where 1 takes them at face value and 0 ignores them."
    )


def about_the_weakest(table: pd.DataFrame, quoted: Callable[[Any], str] = shown) -> str:
    """Who is clearly below the crowd, worst first."""
    below = table[table["below_crowd"]].sort_values("auc" if "auc" in table else "accuracy", kind="stable").index
    if below.empty:
        return ""
    more = f" and {len(below) - MOST_NAMED:,} more" * (len(below) > MOST_NAMED)
    return f"Clearly below the crowd: {', '.join(map(quoted, below[:MOST_NAMED]))}{more}."


def confidence(fit: Record, consensus: pd.DataFrame) -> np.ndarray:
    """(item,): the probability of its label."""
    return fit.layout.truth.sureness(consensus["probability"].to_numpy())


def about_items(fit: Record, consensus: pd.DataFrame) -> str:
    n, n_gold, sentences = len(consensus), fit.run.size["gold"], []
    if fit.layout.truth.has_roc:
        positive = int((consensus["probability"] > 0.5).sum())
        sentences.append(f"{positive:,} of the {counted(n, unit(fit))} {_are(positive)} labelled positive.")
        if abs(positive / n - consensus["probability"].mean()) > 0.02 and not fit.layout.questions:
            sentences.append("That need not match the share above, since each item takes its likelier label.")
    if n_gold == n:
        sentences.append("The truth of every item was known beforehand.")
    else:
        unsure, words = int((confidence(fit, consensus) < SURE).sum()), wording(fit)
        sentences.append(
            (words.in_doubt if unsure else words.none_in_doubt).format(sure=SURE, items=counted(unsure, unit(fit)))
        )
    return " ".join(sentences).strip()


def _are(n: int) -> str:
    return "is" if n == 1 else "are"


def about_annotators(fit: Record, table: pd.DataFrame) -> str:
    ranked = told_apart(fit, table)
    opening = "The" if len(ranked) == len(table) else f"Among the {len(ranked):,} with enough ratings, the"
    scores = ranked[fit.score].dropna().sort_values(kind="stable")
    if scores.empty:
        return "No annotator could be scored."
    written: Callable[[float], str]
    if fit.layout.truth.has_roc:
        name, written = "AUC", partial(decimal, digits=2)
        meaning = "AUC is the chance of rating a positive item above a negative one: 0.5 is guessing and 1 is perfect."
    else:
        name, written, meaning = "accuracy", percent, "Accuracy is the share of an annotator's labels that are right."
    worst, best = (f"{written(scores.iloc[k])} (annotator {quoted(scores.index[k])})" for k in (0, -1))
    if len(scores) == 1:
        return f"The only {name} is {best}. {meaning}"
    return f"{opening} {name} runs from {worst} to {best}, with a median of {written(scores.median())}. {meaning}"


def told_apart(fit: Record, table: pd.DataFrame) -> pd.DataFrame:
    """Those with enough ratings for a verdict, if they are two or more. The others reach either end by luck."""
    enough = table[fit.score].notna() & (table["verdict"] != TOO_FEW)
    return table[enough] if enough.sum() > 1 else table


def about_verdicts(table: pd.DataFrame, answers: Sequence[Answer] = ()) -> str:
    """Count the verdicts, and name the weakest unless one of the answers has."""
    counts = table["verdict"].value_counts()
    order = [word for word in dict.fromkeys([*VERDICTS, *counts.index]) if word in counts]
    parts = [f"{counts[word]:,} {'with ' * (word == TOO_FEW)}{word}" for word in order]
    weakest = about_the_weakest(table, quoted) if "below_crowd" in table and not says_whom_to_stop(answers) else ""
    return f"Verdicts: {', '.join(parts)}. {weakest}".strip()


def says_whom_to_stop(answers: Sequence[Answer]) -> bool:
    return any(one.key == "stop" for one in answers)


def trust(fit: Record) -> Trust:
    findings, rough = check(fit), _roughness(fit)
    is_unchecked = fit.data is None and fit.run.findings is None
    has_doubts = any(finding.serious for finding in findings) or rough or is_unchecked
    # That every truth is known is a reason for trust, and would read oddly among doubts.
    basis = [] if fit.run.size["gold"] == fit.run.size["items"] and has_doubts else [_basis(fit)]
    if is_unchecked:
        basis.append("The fit is without its ratings, so the checks that need them could not be run.")
    found = trust_from(findings, rough, basis)
    return Trust("rough", "Not every check could be run", basis) if is_unchecked and found.level == "sound" else found


def trust_from(findings: Findings, rough: list[str], basis: list[str]) -> Trust:
    """Choose the headline, given the findings and any reasons why the fit is only a rough one."""
    serious = [IN_PLAIN_WORDS.get(finding.name, finding.message) for finding in findings if finding.serious]
    reasons = [*dict.fromkeys(serious), *rough, *basis]
    if serious:
        return Trust("doubtful", "Treat this with caution", reasons)
    if rough:
        return Trust("rough", "Take this as a rough guide", reasons)
    return Trust("sound", "The checks found no serious problem", reasons)


def _roughness(fit: Record) -> list[str]:
    needs_no_model = is_counted(fit) and fit.run.size["gold"] == fit.run.size["items"]
    return [wording(fit).roughness] if fit.run.method in ("ml", "map") and not needs_no_model else []


def _basis(fit: Record) -> str:
    n_gold, n = fit.run.size["gold"], fit.run.size["items"]
    if n_gold == n:
        return "The truth of every item was known."
    if fit.study.reference and not n_gold:
        return "The truth is what the reference annotators have in common, so a mistake that all make goes unseen."
    if n_gold:
        return (
            f"The truth of {n_gold:,} of the {counted(n, unit(fit))} was known. The rest is inferred from the ratings."
        )
    return (
        "No item's truth was known, so all is inferred from how annotators agree, and a mistake that they all make "
        "would go unseen. Checking a few dozen items, picked at random, would guard against that."
    )
