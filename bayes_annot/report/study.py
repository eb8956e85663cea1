"""The answer to the study's own question, with which a report opens."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.comparisons.conditions import mean_scores
from bayes_annot.analysis.comparisons.contrasts import contrast
from bayes_annot.analysis.comparisons.reference import MARGIN, against_reference
from bayes_annot.analysis.groups.leaderboard import MOST_GROUPS, mean_by
from bayes_annot.data.phrases import counted
from bayes_annot.errors import DataError
from bayes_annot.models.composed import Composed
from bayes_annot.reading.roles import folded
from bayes_annot.report.columns import Column, intervals, numbers, texts
from bayes_annot.report.formats import decimal, percent, quoted
from bayes_annot.results.effects import effect_table
from bayes_annot.results.record import Record
from bayes_annot.results.scores import is_resampled

LIKELY = 0.95
MOST_NAMED = 6

type Quote = Callable[[Any], str]


@dataclass(frozen=True)
class Answer:
    key: str
    """Also the name of its plot."""
    label: str
    question: str
    text: str
    table: list[Column]


def answers(fit: Record, by: str | None, prob: float, quoted: Quote = quoted) -> list[Answer]:
    """`by` is the column of `item_data` whose groups have a leaderboard."""
    found = [*_conditions(fit, prob, quoted), *_leaderboard(fit, by, prob, quoted), *_reference(fit, prob, quoted)]
    return found + list(_effects(fit, prob))


def systems(fit: Record) -> str | None:
    """The column of `item_data` that plainly names the system behind each item."""
    if fit.data is None or not fit.layout.truth.is_ordered:
        return None
    named = (name for name in fit.data.item_facts if folded(name) in ("system", "model"))
    return next((name for name in named if 1 < fit.data.item_facts[name].nunique() <= MOST_GROUPS), None)


def _bounds(row: pd.Series, shown: Callable[[float], str] = decimal) -> str:
    return "" if np.isnan(row["low"]) else f" (probably {shown(row['low'])} to {shown(row['high'])})"


def _chance(share: float) -> str:
    """That all the draws agree does not make a thing certain."""
    return percent(np.clip(share, 5e-4, 1 - 5e-4))


def _named(ids: pd.Index, quoted: Quote) -> str:
    return ", ".join(map(quoted, ids[:MOST_NAMED])) + f" and {len(ids) - MOST_NAMED:,} more" * (len(ids) > MOST_NAMED)


def _conditions(fit: Record, prob: float, quoted: Quote) -> Iterator[Answer]:
    if fit.conditions is None or fit.conditions["condition"].nunique() < 2:
        return
    score = "AUC" if fit.layout.truth.is_ordered else "accuracy"
    means = mean_scores(fit, "condition", prob).rename(columns={fit.layout.truth.skill: "estimate"})
    means = means.dropna(subset="estimate").sort_values("estimate", ascending=False, kind="stable")
    if len(means) < 2:
        return
    best, *others = means.index

    def lead(other: Any, readers: str = "these") -> pd.Series | None:
        try:
            return contrast(fit, [best], [other], prob, readers, "population", "condition")
        except DataError:  # too few readers in common, or one without a score
            return None

    leads = pd.DataFrame([lead(other) for other in others], columns=["estimate", "low", "high", "probability"])
    first, which = leads.iloc[0], "the next best, " * (len(others) > 1)
    text = (
        f"The mean {score} is {decimal(first['estimate'])} higher{_bounds(first)} under condition {quoted(best)} than "
        f"under {which}{quoted(others[0])}."
    )
    if not np.isnan(first["low"]):
        text += f" For these readers, the chance that {quoted(best)} is better is {_chance(first['probability'])}."
        if (anyone := lead(others[0], "any")) is not None:
            text += (
                f" For readers at large it is {_chance(anyone['probability'])}, and the difference is probably "
                f"{decimal(anyone['low'])} to {decimal(anyone['high'])}."
            )
    behind = pd.concat([pd.DataFrame(np.nan, [-1], leads.columns), leads])
    meaning = "Of the readers' own ratings." if is_resampled(fit) else ""
    table = [
        texts("Condition", means.index),
        numbers(f"Mean {score}", means["estimate"], decimal, meaning),
        *intervals(means, decimal),
        numbers(
            "Behind the best", behind["estimate"], decimal, "Among readers of both, where they have any in common."
        ),
        *intervals(behind, decimal),
    ]
    yield Answer("conditions", "Conditions", "Do the conditions differ?", text, table)


def _leaderboard(fit: Record, by: str | None, prob: float, quoted: Quote) -> Iterator[Answer]:
    if by is None:
        return
    board, is_binary = mean_by(fit, by, prob), fit.layout.truth.has_roc
    quantity, shown = ("pass rate", percent) if is_binary else ("mean grade", partial(decimal, digits=2))
    best, top = board.index[0], board.iloc[0]
    rivals = board.index[1:][board[f"beats_{best}"].iloc[1:] > 1 - LIKELY]
    text = f"{quoted(best)} leads, with a {quantity} of {shown(top['estimate'])}{_bounds(top, shown)}. "
    text += f"It is not clearly ahead of {_named(rivals, quoted)}." if len(rivals) else "It is clearly ahead of all."
    if unchecked := int((board["n_gold"] == 0).sum()):
        text += (
            f" No item was checked in {counted(unchecked, 'group')}. Only checked items show whether annotators favour "
            "a group, so its interval allows for that."
        )
    ends = zip(board["rank_low"], board["rank_high"], strict=True)
    table = [
        texts(by[:1].upper() + by[1:], board.index),
        numbers(quantity.capitalize(), board["estimate"], shown, "Of the items in hand, if every truth were known."),
        *intervals(board, shown),
        texts("Probable rank", (low if low == high else f"{low} to {high}" for low, high in ends)),
        numbers("Items", board["n_items"], "{:,}".format),
        numbers("Checked", board["n_gold"], "{:,}".format),
    ]
    yield Answer("leaderboard", "Leaderboard", f"Which {by} is best?", text, table)


def _reference(fit: Record, prob: float, quoted: Quote) -> Iterator[Answer]:
    if not fit.study.reference:
        return
    found = against_reference(fit, prob)
    best, top, chance = found.index[0], found.iloc[0], found["non_inferior"]
    text = (
        f"The reference is {_named(pd.Index(fit.study.reference), quoted)}. The best of the others is {quoted(best)}, "
        f"whose AUC differs from their mean by {decimal(top['estimate'])}{_bounds(top)}."
    )
    table = [
        texts("Annotator", found.index),
        numbers("Difference in AUC", found["estimate"], decimal, "Theirs less the mean of the reference annotators'."),
        *intervals(found, decimal),
    ]
    if chance.notna().all():
        able = found.index[chance > LIKELY]
        who = _named(able, quoted) if len(able) else "None of them"
        text += f" {who} can be trusted to stand in for one of the reference, with an AUC at most {MARGIN} lower."
        table.append(numbers("Can stand in", chance, _chance, f"The chance of being at most {MARGIN} worse."))
    yield Answer("reference", "Reference", "Can the others stand in for the reference?", text, table)


def _effects(fit: Record, prob: float) -> Iterator[Answer]:
    """Only if the user gave formulas. The other answers say what the unasked ones do, in plainer units."""
    if not (isinstance(fit.model, Composed) and fit.model.formulas and fit.model.terms):
        return
    found = effect_table(fit, prob)
    clear = found[(found["low"] > 0) | (found["high"] < 0)]
    parts = [
        f"{term} goes with {'higher' if row.low > 0 else 'lower'} {role}" for (role, term), row in clear.iterrows()
    ]
    text = f"Clear effects: {'; '.join(parts)}." if parts else "No term has a clear effect."
    text = text if found["low"].notna().any() else "This fit has no intervals for them."
    meaning = "For the truth, in log odds. For skill and leniency, on the scale of the model's own effects."
    table = [
        texts("Term", found.index.get_level_values("term")),
        texts("Acts on", found.index.get_level_values("formula")),
        numbers("Effect", found["estimate"], decimal, meaning),
        *intervals(found, decimal),
    ]
    yield Answer("effects", "Effects", "What do the facts explain?", text, table)
