"""What a fit of comparisons says, in sentences."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy.special import expit

from bayes_annot.analysis.checks.pairs import check
from bayes_annot.data.phrases import counted
from bayes_annot.models.draws import n_draws
from bayes_annot.report.answer import Trust, about_verdicts, trust_from
from bayes_annot.report.formats import percent
from bayes_annot.report.methods import about_draws, about_software
from bayes_annot.report.sections import Quote, bounds, chance, named
from bayes_annot.report.summary import about_sampling
from bayes_annot.results.pairs import standings
from bayes_annot.results.pairs.record import PairRecord
from bayes_annot.results.verdicts import TOO_FEW

CLEAR = 0.95
"""The leader is clearly ahead of those whom it is above with this probability."""
MOST_GROUPS = 3
METHODS = {
    "ml": "maximum likelihood, as Bradley and Terry's plain model",
    "map": "the centre of its posterior",
    "laplace": "a normal approximation of its posterior",
    "nuts": "NUTS",
}


def size(fit: PairRecord) -> str:
    """Say how much there is of everything."""
    layout, n = fit.layout, fit.run.size
    text = f"{counted(n['comparisons'], 'comparison')} of {counted(len(layout.objects), 'object')}"
    return (
        f"{text} by {counted(len(layout.annotators), 'annotator')}"
        + f" on {counted(n['prompts'], 'prompt')}" * bool(n["prompts"])
    )


def what_was_fitted(fit: PairRecord) -> str:
    """Name the model, the method and the data."""
    sampling = f" {about_sampling(fit.run)}" if fit.run.method == "nuts" else ""
    return f"The preference model, fitted by {METHODS[fit.run.method]} to {size(fit)}.{sampling}"


def who_leads(fit: PairRecord, prob: float, quoted: Quote) -> str:
    """Say who leads and how sure that is. Groups that never met each have a leader of their own."""
    rates = standings.win_rate(fit, prob)[["estimate", "low", "high"]]
    table = standings.ranking(fit, prob).drop(columns=["low", "high"]).join(rates)
    if "group" not in table:
        return _leader(fit, table, quoted)
    n = table["group"].max()
    leaders = [
        f"In group {k}, {_leader(fit, own, quoted)}" for k, own in table[table["group"] <= MOST_GROUPS].groupby("group")
    ]
    return " ".join(
        [f"The objects fall into {n:,} groups that never met, so nothing says which group is better.", *leaders]
    )


def _leader(fit: PairRecord, table: pd.DataFrame, quoted: Quote) -> str:
    top, objects = table.iloc[0], fit.layout.objects
    text = f"{quoted(table.index[0])} leads, and wins {percent(top['estimate'])}{bounds(top, percent)} of the time"
    text += " against the others."
    if fit.is_point:
        return text
    score = standings.scores(fit.layout, fit.draws)[:, objects.get_indexer(table.index)]
    rivals = table.index[1:][(score[:, :1] > score[:, 1:]).mean(axis=0) < CLEAR]
    text += f" The chance that it is the best is {chance(top['best'])}. "
    return text + (
        f"It is not clearly ahead of {named(rivals, quoted)}." if len(rivals) else "It is clearly ahead of all."
    )


def about_annotators(table: pd.DataFrame, quoted: Quote) -> str:
    """Give the verdicts, and the range of accuracy among those who answered enough."""
    enough = table[table["verdict"] != TOO_FEW]
    accuracy = (enough if len(enough) > 1 else table)["accuracy"].sort_values()
    meaning = "Accuracy is how often they prefer the better object, when they prefer either: 50% is guessing."
    if np.ptp(accuracy) < 1e-9:
        return f"Their accuracy is {percent(accuracy.iloc[0])}. {meaning}"
    worst, best = (f"{percent(accuracy.iloc[k])} ({quoted(accuracy.index[k])})" for k in (0, -1))
    return f"{about_verdicts(table)} Accuracy runs from {worst} to {best}. {meaning}"


def about_position(table: pd.DataFrame, quoted: Quote) -> str:
    """Name those who clearly favour a side."""
    if table["position_low"].isna().all():
        return ""
    leaning = table[(table["position_low"] > 0) | (table["position_high"] < 0)]["position_bias"]
    if leaning.empty:
        return "No annotator clearly favours one side."
    most = leaning.iloc[leaning.abs().argmax()], leaning.index[leaning.abs().argmax()]
    return (
        f"Of {counted(len(table), 'annotator')}, {(leaning > 0).sum():,} clearly favour the left and "
        f"{(leaning < 0).sum():,} the right. Between equal objects, {quoted(most[1])} picks the "
        f"{'left' if most[0] > 0 else 'right'} about {percent(expit(abs(most[0])))} of the time. "
        "The ranking allows for this."
    )


def basis(fit: PairRecord) -> str:
    """Say whose judgement the ranking is, and what its intervals are about."""
    layout = fit.layout
    if layout.is_reference.any():
        n = counted(layout.n_answers[layout.is_reference].sum(), "answer")
        text = (
            f"The ranking is the reference's. It gave {n}, and the others count only as far as they agree with those."
        )
    else:
        text = "The ranking is what the annotators have in common, so a liking that they all share goes unseen."
    return text + " It is about new prompts like these." * ("spread_prompt_effect" in fit.draws)


def trust(fit: PairRecord) -> Trust:
    """Say how far to trust the answer."""
    rough = ['This point fit has no intervals. For those, use "laplace" or "nuts".'] * fit.is_point
    return trust_from(check(fit), rough, [basis(fit)])


def methods(fit: PairRecord) -> list[str]:
    """Write the paragraphs for a paper."""
    effects = fit.model.effects(fit.layout)
    parts = {
        "score": "a score for each object",
        "prompt_effect": "an effect of each object on each prompt",
        "favour": "a favour for each object that annotators outside the reference shared",
        "discrimination": "each annotator's discrimination",
        "typical_position_bias": "a position bias" + " for each annotator" * ("position_bias" in effects),
        "typical_log_tie": "a threshold for ties (Rao and Kupper)"
        + " that varied by annotator" * ("log_tie" in effects),
        "bias_standard": f"a regression of the bias on {(fit.model.formulas or {}).get('bias')}",
    }
    model = f"It was a Bradley-Terry model with {'; '.join(text for name, text in parts.items() if name in effects)}."
    options = "; ".join(f"{k} = {v}" for k, v in asdict(fit.model).items() if v is not None and k != "formulas")
    priors = f"Effects were normal, with log-normal priors on their spreads (median, log sd): {options}."
    if fit.run.method in ("map", "laplace"):
        priors += " The centre maximised the log posterior's mean over a normal about it, with the spreads estimated."
    rates = "A win rate is the mean chance of beating each other object, in either order, with ties counting half."
    draws = about_draws(fit.run, n_draws(fit.draws))
    first = [what_was_fitted(fit), fit.run.method_reason, model, priors * (fit.run.method != "ml"), draws]
    return [" ".join(filter(None, first)), f"{basis(fit)} {rates}", about_software(fit.run)]
