"""A reader study's section: its design, the endpoint under each condition, and the differences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.comparisons.conditions import mean_scores
from bayes_annot.analysis.comparisons.contrasts import Comparison, difference_summary
from bayes_annot.analysis.comparisons.endpoints import Endpoint
from bayes_annot.data.phrases import counted
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.errors import DataError
from bayes_annot.report.columns import Column, intervals, numbers, texts
from bayes_annot.report.formats import ABSENT, PROB, decimal
from bayes_annot.report.routes import about_contrasts
from bayes_annot.report.sections import Answer, Asked, Quote, bounds, chance
from bayes_annot.results.estimates.cases import has_repeats
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.record import Record

THESE, AT_LARGE = "these readers", "readers at large"
MOST_READERS = 60
"""Beyond this many readers, the table of annotators serves in place of one by condition."""


def reader_study(fit: Record, asked: Asked, prob: float, quoted: Quote) -> Iterator[Answer]:
    """Set the best condition against each of the others."""
    if fit.conditions is None or fit.conditions["condition"].nunique() < 2:
        return
    endpoint = Endpoint.of(fit, asked.score, asked.level, fit.layout.truth.skill)
    name = "AUC" if endpoint.score == "auc" else endpoint.score
    means = mean_scores(fit, "condition", prob, asked.score, asked.level).rename(columns={endpoint.score: "estimate"})
    means = means.dropna(subset="estimate").sort_values("estimate", ascending=False, kind="stable")
    if len(means) < 2:
        return
    best, runner_up = means.index[:2]
    differences, refusal = _differences(fit, endpoint, means.index, prob)
    table = [texts("Condition", means.index), numbers(f"Mean {name}", means["estimate"], decimal)]
    further = []
    if len(differences):
        further.append((f"Differences in {name}", _difference_columns(differences, best, name)))
    if fit.conditions["reader"].nunique() <= MOST_READERS:
        further.append((f"Each reader's {name}", _by_reader(endpoint.of_each(fit), fit.conditions, means.index)))

    first = differences[differences["other"] == runner_up].set_index("readers")
    if THESE in first.index:
        text = _lead(first, name, quoted(best), "the next best, " * (len(means) > 2) + quoted(runner_up))
        text += _about_the_margin(first.iloc[-1], asked.margin, quoted(best), quoted(runner_up))
    else:
        text = f"The mean {name} is highest under condition {quoted(best)}. No difference can be given. {refusal}"
    yield Answer(
        "conditions",
        "Conditions",
        "Do the conditions differ?",
        text,
        [*table, *intervals(means, decimal)],
        methods=about_contrasts(fit, AT_LARGE in first.index) if len(differences) else "",
        design=f"{_design(fit, fit.conditions)} {_about_the_endpoint(endpoint, name, asked.margin, quoted)}",
        further_tables=tuple(further),
    )


def precise(difference: float) -> str:
    """Write a difference with a fourth decimal, which may decide the sign of an interval's end."""
    return decimal(difference, 4)


def _differences(fit: Record, endpoint: Endpoint, order: pd.Index, prob: float) -> tuple[pd.DataFrame, str]:
    """Tabulate the contrasts that the study allows. The text says why the first one that is missing is."""
    rows, refusals = [], []
    for other in order[1:]:
        for readers, words in (("these", THESE), ("any", AT_LARGE)):
            try:
                sides = [order[0]], [other]
                comparison = Comparison.of(
                    fit, *sides, readers, "population", "condition", endpoint.score, endpoint.level
                )
            except DataError as error:  # too few readers or cases in common, or a reader without a score
                refusals.append(str(error))
                continue
            row = difference_summary(comparison.estimate(readers), prob, endpoint.score)
            if readers == "these" or not np.isnan(row["low"]):
                rows.append({"other": other, "readers": words, **row})
    columns = ["other", "readers", "estimate", "low", "high", "probability", "se"]
    return pd.DataFrame(rows, columns=columns), next(iter(refusals), "")


def _lead(rows: pd.DataFrame, name: str, best: str, other: str) -> str:
    these = rows.loc[THESE]
    gap, direction = these[["estimate", "low", "high"]], "higher"
    if these["estimate"] < 0:
        gap, direction = -gap.rename({"low": "high", "high": "low"}), "lower among the readers of both"
    amount = f"{decimal(gap['estimate'])} {direction}{bounds(gap, precise)}"
    text = f"The mean {name} is {amount} under condition {best} than under {other}."
    if not np.isnan(these["low"]):
        text += f" For these readers, the chance that {best} is better is {chance(these['probability'])}."
    if AT_LARGE in rows.index:
        anyone = rows.loc[AT_LARGE]
        text += (
            f" For readers at large it is {chance(anyone['probability'])}, and the difference is probably "
            f"{precise(anyone['low'])} to {precise(anyone['high'])}."
        )
    return text


def _about_the_margin(row: pd.Series, margin: float | None, best: str, other: str) -> str:
    """Say which of the two conditions is shown not to be worse by the margin, or what margin the data would meet."""
    if np.isnan(row["low"]):
        return ""
    if margin is None:
        shortfall = np.ceil(-1000 * row["low"]) / 1000
        return f" So {best} is non-inferior for any margin of {decimal(shortfall)} or more." if shortfall > 0 else ""
    verdicts = (
        f"{one} is {'' if shortfall < margin else 'not shown to be '}non-inferior to {two}"
        for one, two, shortfall in ((best, other, -row["low"]), (other, best, row["high"]))
    )
    return f" With a margin of {margin:g}, for {row.name}, {', and '.join(verdicts)}."


def _design(fit: Record, conditions: pd.DataFrame) -> str:
    """Say who read what, and how many of the cases were verified."""
    (n_readers, n_conditions), n_items = conditions.nunique(), fit.run.size["items"]
    text = f"{counted(n_readers, 'reader')} rated {counted(n_items, 'case')} under {n_conditions} conditions."
    if (data := fit.data) is None:
        return f"{text} The truth of {fit.run.size['gold']:,} was known."
    n_read = len(np.unique(data.item_codes.astype(np.int64) * len(data.annotators) + data.annotator_codes))
    n_possible = n_readers * n_conditions * n_items
    if n_read == n_possible:
        text += " The design was fully crossed: every reader rated every case under every condition."
    else:
        text += f" Of the {n_possible:,} combinations of reader, condition and case, {n_read:,} were rated."
    if has_repeats(fit):
        text += f" With repeated reads there were {len(data):,} ratings."
    if data.cluster is not None:
        text += f" The cases came from {counted(data.cluster.nunique(), 'cluster')}."
    gold = fit.design.item_gold[fit.design.item_gold != UNKNOWN]
    if not len(gold):
        return f"{text} No case was verified."
    verified = "All the cases" if len(gold) == n_items else f"{len(gold):,} of the cases ({len(gold) / n_items:.0%})"
    classes = f": {gold.sum():,} positive and {len(gold) - gold.sum():,} negative" if fit.layout.truth.has_roc else ""
    return f"{text} {verified} were verified{classes}."


def _about_the_endpoint(endpoint: Endpoint, name: str, margin: float | None, quoted: Quote) -> str:
    text = f"The endpoint was the readers' mean {name}"
    if endpoint.level is not None:
        is_own = pd.api.types.is_list_like(endpoint.level)
        cut = "each reader's own cut" if is_own else f"a rating of {quoted(endpoint.level)}"
        text += f", with {cut} or above called positive"
    return f"{text}. " + ("No margin was set." if margin is None else f"The margin of non-inferiority was {margin:g}.")


def _difference_columns(differences: pd.DataFrame, best: Any, name: str) -> list[Column]:
    meaning = "Among the readers of both conditions, where they have any in common."
    columns = [
        texts("Conditions", (f"{best} less {other}" for other in differences["other"])),
        texts("For", differences["readers"]),
        numbers(f"Difference in {name}", differences["estimate"], precise, meaning),
        *intervals(differences, precise),
    ]
    return columns + [numbers("Standard error", differences["se"], precise)] * bool(differences["se"].notna().any())


def _by_reader(scores: Estimate, conditions: pd.DataFrame, order: pd.Index) -> list[Column]:
    """Lay the readers out by condition, with the difference if there are two."""
    value, low, high = scores.interval(PROB)
    ends = ("" if np.isnan(a) else f" ({decimal(a)} to {decimal(b)})" for a, b in zip(low, high, strict=True))
    table = conditions.assign(value=value)
    table["cell"] = [decimal(one) + interval for one, interval in zip(value, ends, strict=True)]
    readers = pd.Index(table["reader"].unique())
    by_condition = [table[table["condition"] == one].set_index("reader").reindex(readers) for one in order]
    columns = [texts(f"Under {one}", own["cell"].fillna(ABSENT)) for one, own in zip(order, by_condition, strict=True)]
    if len(order) == 2:
        columns.append(numbers("Difference", by_condition[0]["value"] - by_condition[1]["value"], decimal))
    return [texts("Reader", readers, f"In brackets are {PROB:.0%} intervals." * bool(np.isfinite(low).any())), *columns]
