"""How the file was read, and a methods paragraph for a paper."""

import inspect
from dataclasses import asdict, fields
from functools import partial
from typing import Any

import numpy as np

from bayes_annot.analysis.checks.replicates import sample_of
from bayes_annot.analysis.comparisons.inter_rater import INTRA_RATER, OWN_RANKS, PERCENT_AGREEMENT, inter_rater
from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError
from bayes_annot.models.draws import n_draws
from bayes_annot.models.mixture import Mixture
from bayes_annot.models.parts.hierarchy import Pooled
from bayes_annot.models.parts.known import Known
from bayes_annot.report.columns import Column, intervals, numbers, texts
from bayes_annot.report.formats import ABSENT, PROB, decimal
from bayes_annot.report.routes import about_scores, about_the_design, is_counted
from bayes_annot.report.sections import Answer
from bayes_annot.report.summary import convergence, doubts_of_the_model, what_was_fitted
from bayes_annot.results.record import Record
from bayes_annot.results.run import Run

MOST_FOR_AGREEMENT = 1_000_000
STATISTICS = {
    PERCENT_AGREEMENT: "Percent agreement is the share of pairs of ratings that are the same, by chance or not.",
    "Gwet": "Gwet's coefficients expect less of chance than kappa does where one level is much the commonest.",
    "weights": "Weights give part credit for a near miss.",
    "ICC(2,k)": "ICC(2,k) is for the mean of all annotators' ratings, and the other ICCs are for one rating.",
    OWN_RANKS: "Ranks within annotators leave out differences of units and of leniency, which most others count.",
    INTRA_RATER: "Intra-rater rows compare an annotator's first and second ratings of an item.",
}
"""What the report says of the agreement statistics whose names hold these words."""


def reading(data: Ratings) -> list[str]:
    counts = {
        "item": np.bincount(data.item_codes, minlength=len(data.items)),
        "annotator": np.bincount(data.annotator_codes),
    }
    return [*data.notes, data.scale_text, *(how_many(f"Ratings per {who}", n) for who, n in counts.items())]


def agreement(data: Ratings) -> list[Column]:
    """Questions have a section of their own, with one statistic each."""
    if data.questions is not None and len(data.questions) > 1:
        return []
    try:
        table = inter_rater(sample_of(data, MOST_FOR_AGREEMENT), PROB).reset_index()
    except DataError:  # too few items were rated twice
        return []
    names = table["statistic"]
    explained = [text for words, text in STATISTICS.items() if names.str.contains(words, regex=False).any()]
    columns = [texts("Statistic", names, " ".join(explained))]
    if "condition" in table:
        columns.append(texts("Condition", table["condition"]))

    has_percent = names.str.startswith(PERCENT_AGREEMENT).any()
    exception = ", except in percent agreement, where it is no agreement at all" if has_percent else ""
    meaning = f"1 is perfect agreement. 0 is what chance gives{exception}. It does not say who is right."
    if table["estimate"].isna().any():
        meaning += f" {ABSENT} means that the ratings leave it undefined."
    if len(data) > MOST_FOR_AGREEMENT:
        meaning += " These are from a sample of the items."
    shown = partial(decimal, digits=2)
    return [*columns, numbers("Agreement", table["estimate"], shown, meaning), *intervals(table, shown)]


def how_many(what: str, n: np.ndarray) -> str:
    spread = f"from {n.min():,} to {n.max():,}, with a median of {np.median(n):,.10g}"
    return f"{what}: {spread if n.min() < n.max() else f'{n.max():,}'}."


def paragraphs(fit: Record, answers: list[Answer]) -> list[str]:
    """Say how the scores and the answers were reached, and what the model was. What gave the scores comes first."""
    run = fit.run
    role = ""
    if is_counted(fit):
        role = "A model gave only the rest: the share of positives, any unknown labels, and any smooth curves."
    of_model = [
        role,
        what_was_fitted(fit),
        run.reason,
        run.method_reason,
        _priors(fit),
        _structure(fit),
        about_draws(run, n_draws(fit.draws)),
        convergence(fit),
    ]
    of_intervals = [doubts_of_the_model(fit), about_the_design(fit)]
    software = [about_software(run)]
    designs = [answer.design for answer in answers]
    of_answers = [about_scores(fit), *dict.fromkeys(answer.methods for answer in answers)]
    if is_counted(fit):
        ordered = [designs, of_answers, of_model + of_intervals, software]
    else:
        ordered = [designs, of_model + of_intervals, of_answers, software]
    return [text for parts in ordered if (text := " ".join(filter(None, parts)))]


def about_software(run: Run) -> str:
    """Name the versions and the seed."""
    versions = ", ".join(f"{name} {number}" for name, number in run.versions.items())
    return f"Software: {versions}, with random seed {run.seed}."


def definition(fit: Record) -> str:
    """The model's equations, from where they are kept."""
    return inspect.getdoc(type(fit.model)) or ""


def _priors(fit: Record) -> str:
    settings = {field.name: getattr(fit.model, field.name) for field in fields(fit.model) if field.repr}
    settings.pop("formulas", None)
    truth = getattr(fit.model, "terms", {}).get("truth")
    is_unused = {
        ("log_loading",): "loading" not in fit.values,  # only annotators in a group have one
        ("trust", "trust_offset_sd"): not fit.layout.has_probabilities,
        ("coefficient_sd",): truth is None or truth.are_the_questions,
        ("question_spread",): truth is None or not truth.are_the_questions,
        ("question_sd",): "question_shift" not in fit.values,
        ("reference_sharpness", "reference_thresholds", "reference_doubt"): not fit.study.reference,
    }
    unused = {name for names, applies in is_unused.items() if applies for name in names}
    settings = {name: value for name, value in settings.items() if name not in unused}
    pooled = {name: value for name, value in settings.items() if isinstance(value, Pooled)}
    others = [_setting(fit, name, value) for name, value in settings.items() if name not in pooled and _is_set(value)]
    listed = f"The model's settings were: {'; '.join(others)}." if others else ""
    if pooled and fit.run.is_ml:
        return f"{listed} Maximum likelihood uses none of the priors of the ratings' model.".strip()
    own = "The PyMC model was the user's, and what it changed overrides these." * fit.run.custom_graph
    return " ".join(filter(None, [listed, _hierarchy(pooled), own]))


def _structure(fit: Record) -> str:
    terms = fit.model.terms.items() if isinstance(fit.model, Mixture) else ()
    formulas = "; ".join(f"{role} ~ {own.formula}" for role, own in terms)
    shared = "loading" in fit.values and not getattr(fit.model, "groups", ())
    sentences = {
        f"The formulas were: {formulas}, with normal priors on the coefficients of standardised terms.": formulas,
        "The questions shared annotators' effects, and each had its own prevalence.": fit.layout.questions,
        "Each question had its own shift of the link from ratings to truth.": "question_shift" in fit.values,
        "An annotator who changed counted as two, before and since.": fit.study.changes,
        "Annotators outside the reference shared a further effect on each item.": shared and fit.study.reference,
        "Each reader's ratings of an item shared a further effect.": shared and not fit.study.reference,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _is_set(value: Any) -> bool:
    return value is not None and value != ()


def _setting(fit: Record, name: str, value: Any) -> str:
    match name, value:
        case "prevalence", (first, second):
            return f"prevalence ~ Beta({first:g}, {second:g})"
        case "prevalence", _ if "truth" in fit.model.dims(fit.layout).get(name, ()):
            return f"prevalence ~ symmetric Dirichlet({value:g})"
        case "sharpness", (median, sd):
            return f"sharpness ~ LogNormal(log {median:g}, {sd:g})"
        case "known", _:
            return "; ".join(f"for {who}, {_known(known)}" for who, _, known in value)
    return f"{name} = {value}"


def _known(known: Known) -> str:
    shares = [
        f"{name} {share:g}" for name, share in asdict(known).items() if name not in ("n", "level") and share is not None
    ]
    return f"an earlier study of {known.n:g} items a class with {' and '.join(shares)}"


def _hierarchy(pooled: dict[str, Pooled]) -> str:
    each = "; ".join(
        f"{name} ({one.mean:g}, {one.sd:g}, {one.spread:g}, {one.spread_sd:g})" for name, one in pooled.items()
    )
    return each and (
        "Annotators' effects were normal around a typical value with prior Normal(m, s), and their standard "
        f"deviation had prior LogNormal(log t, u), where (m, s, t, u) was: {each}."
    )


def about_draws(run: Run, n: int) -> str:
    """Say where the n draws came from."""
    options = run.options
    tuning = f", after {options['tune']:,} to tune" if "tune" in options else ""
    how = {
        "nuts": "{chains} chains of the No-U-Turn Sampler (NUTS) each gave {draws:,} draws{tuning}.",
        "laplace": "{n:,} draws were taken from a normal approximation of the posterior.",
        "bootstrap": "The model was refitted to {n:,} samples, drawn with replacement.",
    }.get(run.method)
    if how is None:
        return ""
    how = how.format_map(options | {"n": n, "tuning": tuning})
    return f"{how} The model's estimates are means over these, with equal-tailed {PROB:.0%} intervals."
