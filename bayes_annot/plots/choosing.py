"""Which annotators a plot shows, and in what order."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.plots.canvas import COLOURS
from bayes_annot.plots.text import name
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record
from bayes_annot.results.scores import score_estimate

MOST_CURVES = 60


def chosen(fit: Record, annotators: Iterable[Any] | None) -> IntArray:
    """Return the positions of those named, or else of everyone, as they work now."""
    if annotators is None:
        return np.arange(len(fit.people))
    return pd.unique(positions(fit.annotator_ids, annotators, "annotator"))


def scores(fit: Record) -> FloatArray:
    """Return each annotator's score as the tables give it, or NaN."""
    return score_estimate(fit, fit.score).value


def best_first(fit: Record, who: IntArray) -> IntArray:
    """Those without a score come last."""
    return who[np.argsort(-scores(fit)[who], kind="stable")]


def with_curves(fit: Record, who: IntArray) -> IntArray:
    """Best first, those who have a score. Of a crowd, the busiest, since least is known of the others."""
    scored = who[np.isfinite(scores(fit)[who])]
    return best_first(fit, scored[np.argsort(-fit.layout.n_ratings[scored], kind="stable")[:MOST_CURVES]])


def singled_out(fit: Record, ranked: IntArray) -> dict[int, str]:
    """A label for each annotator who gets a colour: all of a few, or else the best, the median and the worst."""
    ids = fit.annotator_ids
    if len(ranked) <= len(COLOURS):
        return {int(j): name(ids[j]) for j in ranked}
    places = {"top": ranked[0], "median": ranked[len(ranked) // 2], "lowest": ranked[-1]}
    return {int(j): f'{place} AUC: "{name(ids[j], 28)}"' for place, j in places.items()}


def whom(n_shown: int, n_asked: int) -> str:
    """Whom a legend or an axis lists."""
    if n_shown == n_asked:
        return f"Of {n_asked:,} annotators" if n_asked > len(COLOURS) else "Annotator"
    if n_shown == MOST_CURVES:
        return f"The {n_shown} busiest of {n_asked:,}"
    return f"The {n_shown} of {n_asked:,} with a score"
