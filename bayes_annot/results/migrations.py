"""What a fit saved in an earlier format needs, to be a fit of today's. Its ratings, gold and draws never change."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError
from bayes_annot.models.formulas.terms import Terms
from bayes_annot.models.mixture import Mixture
from bayes_annot.results.record import Record


def model_options(version: int, name: str, options: dict[str, Any]) -> dict[str, Any]:
    """The options with which today's model is the one that was fitted."""
    if version == 1 and name == "latent_trait":
        return options | {"shape": "normal", "from_format_1": True}
    return options


def migrated(version: int, fit: Record) -> Record:
    if version > 2 or not isinstance(model := fit.model, Mixture) or not model.terms:
        return fit
    terms = {role: _with_calls_as_written(own) for role, own in model.terms.items()}
    fit = replace(fit, model=replace(model, terms=terms))
    for role, own in terms.items():
        with suppress(DataError):  # `predict` says so if the formula cannot be used
            fit = _with_formula_checked(fit, role, own)
    return fit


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
