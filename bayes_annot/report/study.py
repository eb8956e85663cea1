"""The answer to the study's own question, with which a report opens."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bayes_annot.analysis.comparisons.contrasts import check_margin
from bayes_annot.analysis.comparisons.reference import MARGIN, against_reference
from bayes_annot.analysis.groups.grouping import names_systems
from bayes_annot.analysis.groups.leaderboard import MOST_GROUPS, mean_by
from bayes_annot.data.phrases import counted, option
from bayes_annot.errors import DataError
from bayes_annot.models.composed import Composed
from bayes_annot.report.columns import intervals, numbers, texts
from bayes_annot.report.formats import decimal, percent, quoted
from bayes_annot.report.operation import for_the_manager
from bayes_annot.report.questions import about_questions
from bayes_annot.report.reader_study import reader_study
from bayes_annot.report.routes import about_contrasts, about_the_leaderboard
from bayes_annot.report.sections import MOST_NAMED, Answer, Asked, Quote, bounds, chance, named
from bayes_annot.results.effects import effect_table
from bayes_annot.results.record import Record

LIKELY = 0.95


def answers(fit: Record, asked: Asked, prob: float, quoted: Quote = quoted) -> list[Answer]:
    """Answer each question that the study's structure poses."""
    check_margin(asked.margin)
    if fit.conditions is None and any(value is not None for value in (asked.margin, asked.score, asked.level)):
        raise DataError(
            "A report's margin, score and level are for comparing conditions. Read the ratings with "
            f"{option('condition')}."
        )
    of_study = [*reader_study(fit, asked, prob, quoted), *_leaderboard(fit, asked.by, prob, quoted)]
    of_study += [*_reference(fit, prob, quoted), *_effects(fit, prob)]
    return [*of_study, *for_the_manager(fit, prob, quoted), *about_questions(fit, prob, quoted)]


def systems(fit: Record) -> str | None:
    """The column of `item_data` that plainly names the system behind each item."""
    if fit.data is None or not fit.layout.truth.is_ordered:
        return None
    named = (name for name in fit.data.item_facts if names_systems(name))
    return next((name for name in named if 1 < fit.data.item_facts[name].nunique() <= MOST_GROUPS), None)


def _leaderboard(fit: Record, by: str | None, prob: float, quoted: Quote) -> Iterator[Answer]:
    if by is None:
        return
    board, is_binary = mean_by(fit, by, prob), fit.layout.truth.has_roc
    quantity, shown = ("pass rate", percent) if is_binary else ("mean grade", partial(decimal, digits=2))
    by_question = board.index.nlevels > 1
    if by_question:
        text = _leaders(board, quoted)
    else:
        best, top, rivals = board.index[0], board.iloc[0], _rivals(board)
        text = f"{quoted(best)} leads, with a {quantity} of {shown(top['estimate'])}{bounds(top, shown)}. "
        text += f"It is not clearly ahead of {named(rivals, quoted)}." if len(rivals) else "It is clearly ahead of all."
    if not fit.study.reference and (unchecked := int((board["n_gold"].groupby(level=-1).sum() == 0).sum())):
        text += (
            f" No item was checked in {counted(unchecked, 'group')}. Only checked items show whether annotators favour "
            "a group, so its interval allows for that."
        )
    ends = zip(board["rank_low"], board["rank_high"], strict=True)
    table = [
        *[texts("Question", board.index.get_level_values(0))] * by_question,
        texts(by[:1].upper() + by[1:], board.index.get_level_values(-1)),
        numbers(quantity.capitalize(), board["estimate"], shown, "On new items like these."),
        *intervals(board, shown),
        texts("Probable rank", (low if low == high else f"{low} to {high}" for low, high in ends)),
        numbers("Items", board["n_items"], "{:,}".format),
        numbers("Checked", board["n_gold"], "{:,}".format),
    ]
    yield Answer("leaderboard", "Leaderboard", f"Which {by} is best?", text, table, about_the_leaderboard(fit))


def _rivals(board: pd.DataFrame) -> pd.Index:
    """Return the groups that the best is not clearly ahead of."""
    return board.index[1:][board[f"beats_{board.index[0]}"].iloc[1:] > 1 - LIKELY]


def _leaders(boards: pd.DataFrame, quoted: Quote) -> str:
    """Say who leads on which questions, and how often that is clear."""
    each = {question: boards.xs(question) for question in boards.index.unique("question")}
    leader = pd.Series({question: board.index[0] for question, board in each.items()})
    leads = [
        f"{quoted(who)} leads on {named(leader.index[leader == who], quoted)}" for who in leader.value_counts().index
    ]
    n_clear = sum(not len(_rivals(board)) for board in each.values())
    more = "; and others on the rest" * (len(leads) > MOST_NAMED)
    return (
        f"{'; '.join(leads[:MOST_NAMED])}{more}. The lead is clear on {n_clear:,} of {counted(len(each), 'question')}."
    )


def _reference(fit: Record, prob: float, quoted: Quote) -> Iterator[Answer]:
    if not fit.study.reference:
        return
    found = against_reference(fit, prob)
    best, top, can_stand_in = found.index[0], found.iloc[0], found["non_inferior"]
    text = (
        f"The reference is {named(pd.Index(fit.study.reference), quoted)}. The best of the others is {quoted(best)}, "
        f"whose AUC differs from their mean by {decimal(top['estimate'])}{bounds(top)}."
    )
    table = [
        texts("Annotator", found.index),
        numbers("Difference in AUC", found["estimate"], decimal, "Theirs less the mean of the reference annotators'."),
        *intervals(found, decimal),
    ]
    if can_stand_in.notna().all():
        able = found.index[can_stand_in > LIKELY]
        who = named(able, quoted) if len(able) else "None of them"
        text += f" {who} can be trusted to stand in for one of the reference, with an AUC at most {MARGIN} lower."
        table.append(numbers("Can stand in", can_stand_in, chance, f"The chance of being at most {MARGIN} worse."))
    question = "Can the others stand in for the reference?"
    yield Answer("reference", "Reference", question, text, table, about_contrasts(fit, has_readers_at_large=False))


def _effects(fit: Record, prob: float) -> Iterator[Answer]:
    """Only if the user gave formulas. The other answers say what the unasked ones do, in plainer units."""
    if not (isinstance(fit.model, Composed) and fit.model.formulas and fit.model.terms):
        return
    meaning = "For the truth, in log odds. For skill and leniency, on the scale of the model's own effects."
    yield about_effects(effect_table(fit, prob), meaning)


def about_effects(found: pd.DataFrame, meaning: str) -> Answer:
    """Say which coefficients are clear. `meaning` gives their units."""
    clear = found[(found["low"] > 0) | (found["high"] < 0)]
    parts = [_what_it_does(role, term, row.low > 0) for (role, term), row in clear.iterrows()]
    text = f"Clear effects: {'; '.join(parts)}." if parts else "No term has a clear effect."
    text = text if found["low"].notna().any() else "This fit has no intervals for them."
    table = [
        texts("Term", found.index.get_level_values("term")),
        texts("Acts on", found.index.get_level_values("formula")),
        numbers("Effect", found["estimate"], decimal, meaning),
        *intervals(found, decimal),
    ]
    return Answer("effects", "Effects", "What do the facts explain?", text, table)


def _what_it_does(role: str, term: str, is_positive: bool) -> str:
    if role == "bias":
        return f"{term} makes annotators {'more' if is_positive else 'less'} likely to prefer the left"
    return f"{term} goes with {'higher' if is_positive else 'lower'} {role}"
