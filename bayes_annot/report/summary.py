"""A fit as a page of text."""

from textwrap import fill

import numpy as np
import pandas as pd

from bayes_annot.analysis.checks.findings import Findings, bulleted
from bayes_annot.analysis.checks.gold import is_scored_on_gold
from bayes_annot.analysis.checks.suite import check
from bayes_annot.data.phrases import bare, counted, inert, shown
from bayes_annot.report import study
from bayes_annot.report.answer import (
    about_probabilities,
    about_the_weakest,
    about_yes_or_no,
    says_whom_to_stop,
    what_was_rated,
    who_rated,
)
from bayes_annot.report.routes import about_scores, is_counted
from bayes_annot.report.sections import Asked
from bayes_annot.results.record import Record
from bayes_annot.results.run import Run
from bayes_annot.results.tables import annotator_table, as_they_work_now, prevalence_table
from bayes_annot.results.verdicts import best_first
from bayes_annot.results.wording import wording

MOST_ROWS = 20
METHODS = {
    "ml": "maximum likelihood (EM)",
    "map": "its posterior mode (EM)",
    "laplace": "Laplace's approximation",
    "nuts": "NUTS",
    "bootstrap": "EM on bootstrap samples of the items",
}


def summary(fit: Record, prob: float) -> str:
    found, annotators = check(fit), as_they_work_now(fit, annotator_table(fit, prob))
    answers = study.answers(fit, Asked(study.systems(fit)), prob, shown)
    sections = [
        paragraph(what_was_fitted(fit), about_yes_or_no(fit), fit.run.reason, fit.run.method_reason, convergence(fit)),
        *(paragraph(one.text) for one in answers),
        _prevalence(fit, prob),
        paragraph(about_probabilities(fit, prob)),
        _annotators(annotators, fit.score, prob),
        "" if says_whom_to_stop(answers) else paragraph(about_the_weakest(annotators)),
        fill(doubts_included(fit), 100),
        remarks(found, fit.run),
    ]
    return "\n\n".join(section for section in sections if section)


def remarks(found: Findings, run: Run) -> str:
    """List the serious findings, and then the others and the warnings."""
    serious = [str(finding) for finding in found if finding.serious]
    others = [text for text in dict.fromkeys([*run.warnings, *map(str, found)]) if text not in serious]
    lists = {"Serious findings": serious, "Notes": others}
    return "\n\n".join(f"{heading}:\n{bulleted(texts)}" for heading, texts in lists.items() if texts)


def paragraph(*sentences: str) -> str:
    return fill(inert(" ".join(filter(None, sentences))), 100, break_on_hyphens=False)


def what_was_fitted(fit: Record) -> str:
    gold = fit.run.size["gold"]
    how = wording(fit).fitted.format(name=fit.model.name, method=METHODS[fit.run.method])
    return (
        f"{how} "
        f"{counted(int(fit.layout.usage.sum()), 'rating')} of {what_was_rated(fit)} "
        f"by {who_rated(fit)}, "
        + (f"with gold for {gold:,}{' answers' * bool(fit.layout.questions)}." if gold else "without gold.")
        + (" Gold given after the fit changed only the link to the truth." if fit.run.calibrated else "")
        + _changes(fit.run)
    )


def _changes(run: Run) -> str:
    """What a PyMC model of the user's holds that the stock one does not."""
    parts = [
        f"takes its {' and '.join(run.given)} from the user" * bool(run.given),
        f"adds {'; '.join(run.added)}" * bool(run.added),
        f"replaces {', '.join(run.replaced)}" * bool(run.replaced),
    ]
    return "".join(f" The PyMC model {part}." for part in parts if part)


def convergence(fit: Record) -> str:
    return about_sampling(fit.run) if fit.run.method == "nuts" else wording(fit).passes.format(run=fit.run)


def about_sampling(run: Run) -> str:
    """Give the diagnostics of NUTS."""
    found = run.diagnostics
    r_hat = f"R-hat at most {found['r_hat']:.3f}, " if "r_hat" in found else ""
    size = f"effective sample size at least {found['ess']:,.0f}"
    return f"Sampling: {r_hat}{size}, {found['divergences']:.0f} divergences."


def doubts_included(fit: Record) -> str:
    """Say which doubts the intervals of annotators' scores include."""
    return about_scores(fit) if is_counted(fit) else f"{doubts_of_the_model(fit)} {about_scores(fit)}".strip()


def doubts_of_the_model(fit: Record) -> str:
    """Say which doubts the model's own intervals include."""
    included = {
        "nuts": "The model's intervals include the doubt about the true labels, every parameter, and how much "
        "annotators differ.",
        "laplace": "The model's intervals include the doubt about the true labels and the parameters, by a normal "
        "approximation. How much annotators differ is held at its estimate.",
        "bootstrap": "The model's intervals show how the estimates vary with the sample of items.",
    }
    scope = (
        " A score's sampling error stands in for it."
        if "link_posterior" in fit.groups
        else ' It has intervals only with scope="rated".'
    )
    point = (
        f'This point fit leaves out the doubt about annotators\' parameters: for that, use "laplace" or "nuts".{scope}'
    )
    if is_counted(fit) and fit.run.method in ("ml", "map"):
        return ""
    assumption = "" if is_scored_on_gold(fit) else fit.model.assumption
    return wording(fit).intervals or f"{included.get(fit.run.method, point)} {assumption}".strip()


def _prevalence(fit: Record, prob: float) -> str:
    shares = prevalence_table(fit, prob)
    if isinstance(shares, pd.DataFrame):
        title = "Share of positives" if fit.layout.truth.has_roc else f"Share of each {fit.layout.truth.name}"
        title += ", by question" * bool(fit.layout.questions)
        if len(shares) > MOST_ROWS:
            title += f" (the {MOST_ROWS} commonest of {len(shares):,})"
            shares = shares.nlargest(MOST_ROWS, "estimate")
        return f"{title}:\n{as_text(shares)}"
    bounds = (
        "" if np.isnan(shares["low"]) else f" ({prob * 100:g}% interval {shares['low']:.3f} to {shares['high']:.3f})"
    )
    name = fit.layout.classes[1]
    label = "" if name == 1 else f" (label {shown(str(name))})"
    return f"Share of positives{label}: {shares['estimate']:.3f}{bounds}"


def _annotators(table: pd.DataFrame, score: str, prob: float) -> str:
    table = table.drop(
        columns=[
            "auc_low",
            "auc_high",
            "auc_latent_low",
            "auc_latent_high",
            "below_crowd",
            "reader",
            "condition",
            "since",
        ],
        errors="ignore",
    )
    table = best_first(table)
    title = "Annotators, best first" + with_intervals(table, prob)
    unscored = table[score].isna()
    if len(table) > MOST_ROWS and 0 < unscored.sum() < len(table):  # or they would stand in for the worst
        title, table = f"{title}, without {unscored.sum():,} who have no score", table[~unscored]
    return both_ends(title, table)


def with_intervals(table: pd.DataFrame, prob: float) -> str:
    """Name the intervals of a table, if it has any."""
    return f", with {prob * 100:g}% intervals" if table["low"].notna().any() else ""


def both_ends(title: str, table: pd.DataFrame) -> str:
    """Write a table that has the best first, without its middle if it is long."""
    if len(table) <= MOST_ROWS:
        return f"{fill(title, 100)}:\n{as_text(table)}"
    half = MOST_ROWS // 2
    title += f" (the {half} best and {half} worst of {len(table):,})"
    lines = as_text(pd.concat([table.head(half), table.tail(half)])).split("\n")
    return "\n".join([f"{fill(title, 100)}:", *lines[:-half], "...", *lines[-half:]])


def as_text(table: pd.DataFrame) -> str:
    if "low" in table and table["low"].isna().all():
        table = table.drop(columns=["low", "high"])
    return table.rename(index=bare).reset_index().to_string(index=False, float_format="{:.3f}".format)
