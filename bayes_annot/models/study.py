"""What a study's structure asks of a model without being told: effects of conditions and roles, and shared mistakes."""

from contextlib import suppress

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.design import Layout
from bayes_annot.models.formulas.terms import CollinearError, Terms

SHARPEST = 30.0
"""The link's sharpness where a reference defines the truth, which is then the trait itself, cut."""
MOST_PAIRED = 40
"""Each reader whose errors go together across conditions costs a pass of their own over the items."""


def annotator_terms(role: str, formula: str | None, data: Ratings) -> Terms | None:
    """The user's formula, with the condition and the reference added unless it names them or is "1"."""
    facts = data.annotator_facts
    terms = None if formula is None else Terms.of(role, formula, facts)[0]
    unasked = ["condition"] * (data.condition is not None) + ["reference"] * bool(data.reference)
    for name in unasked if terms is None or terms.names else []:
        if facts[name].nunique() > 1 and (terms is None or name not in terms.columns):
            with suppress(CollinearError):  # the formula already tells them apart
                terms = Terms.of(role, f"{terms.formula} + {name}" if terms else name, _as_categories(facts, name))[0]
    return terms if terms and terms.names else None


def _as_categories(facts: pd.DataFrame, name: str) -> pd.DataFrame:
    return facts.astype({name: "category"}) if name == "condition" else facts


def reference_positions(data: Ratings) -> tuple[int, ...]:
    return tuple(np.flatnonzero(data.annotators.isin(data.reference)).tolist()) if data.reference else ()


def say_in_the_truth(layout: Layout, reference: tuple[int, ...]) -> FloatArray:
    """(annotator,): each one's share of the ratings that the link's prior is centred on."""
    n = layout.n_ratings * (np.isin(np.arange(layout.n_annotators), reference) if reference else 1)
    return n / n.sum()


def sharing_mistakes(data: Ratings) -> tuple[tuple[int, ...], ...]:
    """Sets of annotators, by position: all who are not the reference, or else each reader under their conditions."""
    if data.reference:
        others = tuple(np.flatnonzero(~data.annotators.isin(data.reference)).tolist())
        return (others,) * (len(others) > 1)
    if data.condition is None:
        return ()
    reader = pd.factorize(data.annotator_facts["reader"])[0]
    rated = pd.DataFrame({"item": data.item_codes, "annotator": data.annotator_codes}).drop_duplicates()
    rated = rated.assign(reader=reader[rated["annotator"]])
    paired = np.unique(rated["reader"][rated.duplicated(["item", "reader"])])
    if len(paired) > MOST_PAIRED:
        return ()
    return tuple(tuple(np.flatnonzero(reader == one).tolist()) for one in paired)
