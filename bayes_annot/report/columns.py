"""Tables as the template takes them, and the table of annotators."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.data.phrases import when
from bayes_annot.report.formats import ABSENT, PROB, decimal, percent
from bayes_annot.results.record import Record
from bayes_annot.results.verdicts import FEWEST, GOOD, TOO_FEW, UNCLEAR, best_first

EXTRAS = {
    "auc": (
        "AUC",
        "The chance of rating the higher of two items of different grades higher. Verdicts go by it, so that being "
        "harsh or lenient is not held against anyone.",
    ),
    "leniency": (
        "Leniency",
        "How much higher they rate than the others would on the same items, as a share of the scale.",
    ),
    "auc_latent": ("Smooth AUC", "The area under the smooth ROC curve: the AUC if the scale had no steps."),
}

VERDICTS = {
    "good": "clearly better than guessing, and at least {way:.0%} of the way from there to perfect",
    "weak": "better than guessing, but short of good",
    "random": "close to guessing",
    "reversed": "worse than guessing, as if the scale were misread",
    "constant": "gives the same answer every time",
    UNCLEAR: "the evidence does not settle it",
    TOO_FEW: f"fewer than {FEWEST}",
}


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    keys: list[str] | None = None
    """Numbers to sort by, empty where there is none. A column of text has no keys."""
    meaning: str = ""


def texts(heading: str, values: Iterable[Any], meaning: str = "") -> Column:
    return Column(heading, [str(value) for value in values], meaning=meaning)


def numbers(heading: str, values: Iterable[Any], shown: Callable[[Any], str], meaning: str = "") -> Column:
    values = list(values)
    keys = ["" if np.isnan(value) else f"{value:.8g}" for value in values]
    return Column(heading, [shown(value) for value in values], keys, meaning)


def intervals(table: pd.DataFrame, shown: Callable[[float], str], meaning: str = "") -> list[Column]:
    """A column that sorts by the lower end, or none for a fit without intervals."""
    if table["low"].isna().all():
        return []
    ends = zip(table["low"], table["high"], strict=True)
    cells = [ABSENT if np.isnan(low) else f"{shown(low)} to {shown(high)}" for low, high in ends]
    return [Column(f"{PROB:.0%} interval", cells, numbers("", table["low"], shown).keys, meaning)]


def annotator_columns(fit: Record, table: pd.DataFrame) -> list[Column]:
    """Best first."""
    table = best_first(table)
    heading, shown = fit.layout.truth.heading, decimal if fit.layout.truth.has_roc else percent
    unscored = f"{ABSENT} means that the ratings leave it undefined." if table[fit.score].isna().any() else ""
    columns = [
        texts("Annotator", table.index),
        verdict_column(table["verdict"], GOOD[fit.layout.truth.skill]),
        numbers(heading, table[fit.score], shown, unscored),
        *intervals(table, shown, "Where the true score probably lies. It is wider for those who rated few items."),
        numbers("Ratings", table["n_ratings"], "{:,}".format),
    ]
    extras = ((name, *about) for name, about in EXTRAS.items() if name in table and name != fit.score)
    columns += [numbers(title, table[name], partial(decimal, digits=2), text) for name, title, text in extras]
    if "since" in table:
        meaning = "Their work changed at this time, and their scores are for the work since then."
        columns.append(texts("Changed", (ABSENT if pd.isna(time) else when(time) for time in table["since"]), meaning))
    if table["below_crowd"].any():
        meaning = "Clearly worse than the median annotator. In a strong crowd, even a good one may be."
        columns.append(texts("Below the crowd", np.where(table["below_crowd"], "yes", "no"), meaning))
    return columns


def verdict_column(verdicts: pd.Series, good: float) -> Column:
    """Give the verdicts, and explain those that occur. `good` is the least skill that is called so."""
    used, way = set(verdicts), 2 * good - 1
    meanings = (f"“{word.capitalize()}”: {text.format(way=way)}." for word, text in VERDICTS.items() if word in used)
    return texts("Verdict", verdicts, " ".join(meanings))
