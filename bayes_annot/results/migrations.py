"""What a fit saved in an earlier format needs, to be a fit of today's. Its ratings, gold and draws never change."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.composed import Composed
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.mixture import Mixture
from bayes_annot.models.study import Structure
from bayes_annot.results.earlier.common import Earlier
from bayes_annot.results.earlier.latent_grade import EarlierGrade
from bayes_annot.results.earlier.latent_trait import EarlierTrait
from bayes_annot.results.earlier.look_alike import EarlierLookAlike
from bayes_annot.results.record import Record

EARLIER: dict[str, type[Earlier]] = {model.name: model for model in (EarlierTrait, EarlierGrade, EarlierLookAlike)}


def saved_model(version: int, kind: type[Model], options: dict[str, Any], n_annotators: int) -> Model:
    """Return the model that was fitted, from its saved options. Only today's models have saved a `structure`."""
    if "earlier_format" in options:
        return EARLIER[kind.name](**options)
    if "structure" in options or not issubclass(kind, Composed):
        return kind(**options)
    dropped = "posterior_size", "members", "unasked", "reference", "from_format_1"
    kept = {name: value for name, value in options.items() if name not in dropped}
    if kind.name not in EARLIER:
        return kind(**kept)

    reference, groups = options.get("reference", ()), options.get("members", ())
    if reference and kind.name == "latent_grade":
        groups = (tuple(sorted(set(range(n_annotators)) - set(reference))),)
    is_first = version == 1 or options.get("from_format_1")
    kept |= {"shape": "normal"} if is_first else {}
    kept |= {"face_value": None, "repeat_correlation": 0.0, "structure": Structure(reference, groups)}
    return EARLIER[kind.name](**kept, earlier_format=1 if is_first else 2)


def migrated(version: int, fit: Record) -> Record:
    """Return the fit with what formats 1 and 2 lacked."""
    if version <= 2 and fit.reported:
        fit = replace(fit, made=fit.groups | {"reported": _reported(fit)})
    if version > 2 or not isinstance(model := fit.model, Mixture) or not model.terms:
        return fit
    terms = {role: _with_calls_as_written(own) for role, own in model.terms.items()}
    fit = replace(fit, model=replace(model, terms=terms))
    for role, own in terms.items():
        with suppress(DataError):  # `predict` says so if the formula cannot be used
            fit = _with_formula_checked(fit, role, own)
    return fit


def _reported(fit: Record) -> xr.Dataset:
    """Without its ratings, format 2 kept draws of the scores: widened for clusters, or from samples of the items."""
    group = fit.reported
    name, shares = fit.layout.truth.skill, group["shares"].to_numpy()
    if not group.attrs["resampled"]:
        ratio = group[name].to_numpy().var(axis=0).mean() / (fit.values[name].var(axis=0).mean() + 1e-300)
        return group.assign_attrs(design_effect=max(ratio, 1))
    samples, n = group[name].to_numpy(), len(fit.annotator_ids)
    mean = np.nanmean(samples, axis=0)
    tables = "annotator", "truth", "response"
    unknown = np.full((n, 2, fit.layout.n_levels), np.nan)
    return group.drop_vars(name).assign(
        weight_of_counts=("annotator", np.ones(n)),
        verified_cases=(tables[:2], np.tile(fit.run.size["gold"] * shares.mean(axis=0), (n, 1))),
        counted_auc=("annotator", mean),
        counted_auc_errors=(("auc_direction", "annotator"), np.nan_to_num(samples - mean) / np.sqrt(len(samples))),
        counts=(tables, unknown),
        counts_errors=(("count_direction", *tables), unknown[None]),
    )


def _with_calls_as_written(terms: Terms) -> Terms:
    """Format 2 kept what scale(`body mass`) had learned under the text scale(body_mass)."""
    learned = json.loads(terms.state)
    for name in re.findall(r"`([^`]+)`", terms.formula):
        alias = "_" * name[0].isdigit() + re.sub(r"\W", "_", name)
        written = name if name.isidentifier() else f"`{name}`".replace("\\", "\\\\")
        learned |= {re.sub(rf"\b{alias}\b", written, call): state for call, state in learned.items()}
    return replace(terms, state=json.dumps(learned))


def _with_formula_checked(fit: Record, role: str, terms: Terms) -> Record:
    """Format 2 did not keep the levels of C(age > 40), and its arithmetic on small integers could overflow."""
    facts, fitted = _facts_and_terms(fit, role, terms)
    if facts is None or fitted is None or not isinstance(fit.model, Mixture):
        return fit
    state = json.loads(Terms.of(role, terms.formula, facts)[0].state) | json.loads(terms.state)
    terms = replace(terms, state=json.dumps(state))
    fit = replace(fit, model=replace(fit.model, terms=fit.model.terms | {role: terms}))
    if np.allclose(terms.standardised(facts), fitted, atol=1e-3):
        return fit
    message = (
        f"The release that made this fit miscalculated the formula for {role}, as it did with small integers and with "
        "sums of yes-or-no facts. The effects, and all that rests on them, are off."
    )
    doubt = ("formula", True, message, "Fit again.")
    findings = None if fit.run.findings is None else (doubt, *fit.run.findings)
    return fit.with_run(doubts=(*fit.run.doubts, doubt), findings=findings)


def _facts_and_terms(fit: Record, role: str, terms: Terms) -> tuple[pd.DataFrame | None, FloatArray | None]:
    if role != "truth":
        return fit.study.annotator_data, terms.matrix
    return (None, None) if fit.data is None else (fit.data.item_data, fit.data.covariates)
