"""The items most worth another look. There are never more than a page of them."""

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.ratings import UNKNOWN, Ratings, id_columns
from bayes_annot.plots.truths import blind_probabilities
from bayes_annot.report.answer import SURE, confidence
from bayes_annot.report.columns import Column, intervals, numbers, texts
from bayes_annot.report.formats import percent
from bayes_annot.results.record import Record
from bayes_annot.results.wording import wording

MOST_ITEMS = 20
MOST_LEVELS = 8


def least_sure(fit: Record, consensus: pd.DataFrame) -> list[Column]:
    """The rated items, gold apart, whose labels are likeliest to be wrong."""
    sure = confidence(fit, consensus)
    eligible = np.flatnonzero((fit.design.item_gold == UNKNOWN) & (consensus["n_ratings"] > 0) & (sure < 0.99))
    items = eligible[np.argsort(sure[eligible], kind="stable")[:MOST_ITEMS]]
    if not len(items):
        return []
    table = consensus.iloc[items]
    labels = list(table["label"])
    if fit.layout.truth.has_roc:
        labels = _class_names(fit, (table["probability"] > 0.5).to_numpy().astype(int))
    return [
        *_ids(table.index),
        texts("Label", labels),
        numbers(wording(fit).heading, table["probability"], percent),
        *(_grades(table) if fit.layout.is_graded else intervals(table, percent)),
        _tallies(fit, items),
    ]


def _ids(items: pd.Index) -> list[Column]:
    return [texts(name.capitalize(), ids) for name, ids in id_columns(items).items()]


def _grades(table: pd.DataFrame) -> list[Column]:
    ends = zip(table["grade_low"], table["grade_high"], strict=True)
    return [texts("Probable grades", (low if low == high else f"{low} to {high}" for low, high in ends))]


def contradicted_gold(fit: Record) -> list[Column]:
    """The gold that the ratings are surest is wrong."""
    truth = fit.design.item_gold
    known = np.flatnonzero(truth != UNKNOWN)
    if not len(known):
        return []
    chance = blind_probabilities(fit, known)[np.arange(len(known)), truth[known]]
    worst = np.argsort(chance, kind="stable")[: min(MOST_ITEMS // 2, (chance < 1 - SURE).sum())]
    if not len(worst):
        return []
    return [
        *_ids(fit.ratings.items[known[worst]]),
        texts("Known truth", _class_names(fit, truth[known[worst]])),
        numbers("Its chance, by the ratings", chance[worst], percent),
        _tallies(fit, known[worst]),
    ]


def _class_names(fit: Record, codes: IntArray) -> list[str]:
    """A bare 0 or 1 would be taken for a rating."""
    classes = fit.layout.classes
    names = ("negative", "positive") if fit.layout.truth.has_roc and not isinstance(classes[1], str) else classes
    return [str(names[code]) for code in codes]


def _tallies(fit: Record, items: IntArray) -> Column:
    data = fit.ratings
    rows = np.flatnonzero(np.isin(data.item_codes, items))
    item, level = data.item_codes[rows], data.level_codes[rows]
    if data.scale.own:
        meaning = "Each annotator's rating is on their own scale."
        return texts("Ratings given", (_by_annotator(data, rows[item == one]) for one in items), meaning)
    meaning = "4 (×3) means that the rating 4 was given three times."
    return texts(
        "Ratings given", (_tally(data, level[item == one], fit.layout.truth.is_ordered) for one in items), meaning
    )


def _by_annotator(data: Ratings, rows: IntArray) -> str:
    rows = rows[np.argsort(data.annotator_codes[rows], kind="stable")]
    given = zip(data.annotators[data.annotator_codes[rows]], data.level_codes[rows[:MOST_LEVELS]], strict=False)
    text = ", ".join(f"{who}:\N{NO-BREAK SPACE}{data.scale.levels[code]:.6g}" for who, code in given) or "none"
    return text + f" and {len(rows) - MOST_LEVELS:,} more" * (len(rows) > MOST_LEVELS)


def _tally(data: Ratings, levels: IntArray, is_ordered: bool) -> str:
    used, counts = np.unique(levels, return_counts=True)
    names = data.scale.levels
    if len(used) > MOST_LEVELS and is_ordered:
        return f"{len(levels):,} ratings, from {names[used[0]]} to {names[used[-1]]}"
    top = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    parts = (f"{names[used[k]]}" + f"\N{NO-BREAK SPACE}(×{counts[k]:,})" * int(counts[k] > 1) for k in top)
    rest = counts.sum() - counts[top].sum()
    return (", ".join(parts) or "none") + f" and {rest:,} more" * int(rest > 0)
