"""What would be found if the truth of the items in hand were revealed, by drawing that truth."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.ids import match_ids
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Scale
from bayes_annot.errors import DataError
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, n_draws, take_draws
from bayes_annot.numerics.roc import concordant
from bayes_annot.results.chunks import BUDGET, slices, thinned
from bayes_annot.results.record import Record

N_TRUTHS = 1000
"""The truth of every item is drawn this many times."""


def chosen_items(data: Ratings, items: Iterable[Any] | None) -> BoolArray:
    """Return a mask over the items that marks the listed ones, or all if there is no list."""
    if items is None:
        return np.ones(len(data.items), dtype=bool)
    wanted = list(items) if pd.api.types.is_list_like(items) else [items]
    if isinstance(data.items, pd.MultiIndex) and not any(isinstance(one, tuple) for one in wanted):
        return np.isin(data.items.codes[0], positions(data.items.levels[0], wanted, "item"))  # with all their questions
    return np.isin(np.arange(len(data.items)), positions(data.items, wanted, "item"))


def positions(known: pd.Index, wanted: Any, kind: str) -> IntArray:
    """Find where one id, or each of a list, stands among the fit's, and refuse any that is unknown."""
    wanted = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    if not wanted:
        raise DataError(f"The list of {kind}s is empty. Name at least one.")
    found = match_ids(known, wanted)
    if (found < 0).any():
        first = wanted[int(np.argmax(found < 0))]
        some = ", ".join(f'"{name}"' for name in known[:3])
        raise DataError(
            f'The fit has no {kind} "{first}" ({(found < 0).sum()} unknown in all). Its ids are like {some}.'
        )
    return found


def truths(model: Model, draws: Draws, design: Design, seed: int) -> Iterator[IntArray]:
    """Yield draws of every item's class, a few at a time, as (draw, item). The same seed gives the same ones."""
    rng = np.random.default_rng([seed, 1])
    draws = thinned(draws, N_TRUTHS)
    cost = max(model.cost(draws, design), len(design.row) * len(design.layout.classes))
    for part in slices(N_TRUTHS, BUDGET // cost):
        recycled = np.arange(part.start, part.stop) % n_draws(draws)
        below = model.item_probabilities(take_draws(draws, recycled), design)[:, design.row, :-1].cumsum(axis=-1)
        yield (rng.random((len(recycled), len(design.row), 1)) >= below).sum(axis=-1)


def drawn_truths(fit: Record) -> Iterator[IntArray]:
    """Yield draws of the fitted items' classes, a few at a time, as (draw, item)."""
    return truths(fit.model, fit.draws, fit.design, fit.run.seed)


def class_counts(fit: Record) -> IntArray:
    """Return draws of the number of the fitted items in each class, as (draw, class)."""

    def count() -> IntArray:
        drawn = chain.from_iterable(drawn_truths(fit))
        return np.array([np.bincount(truth, minlength=len(fit.layout.classes)) for truth in drawn])

    return fit.cached("class counts", count)


def auc(drawn: Iterable[IntArray], data: Ratings, chosen: BoolArray) -> FloatArray:
    """Return the Mann-Whitney AUC of each annotator's unbinned ratings, as (draw, annotator).

    It is NaN where the annotator's items are all of one class.
    """
    kept = chosen[data.item_codes]
    item = data.item_codes[kept]
    annotator = data.annotator_codes[kept]
    rank = pd.Series(data.level_codes[kept]).groupby(annotator).rank().to_numpy()
    shape = (len(data.annotators), len(data.items))
    ranks = sparse.csr_array((rank, (annotator, item)), shape=shape)
    counts = sparse.csr_array((np.ones(len(rank)), (annotator, item)), shape=shape)
    n_ratings = counts.sum(axis=1)[:, None]
    parts = []
    for truth in drawn:
        positive = np.ascontiguousarray(truth.T, dtype=float)  # (item, draw)
        n_positive = counts @ positive  # (annotator, draw)
        n_pairs = n_positive * (n_ratings - n_positive)
        u_statistic = ranks @ positive - n_positive * (n_positive + 1) / 2
        parts.append((u_statistic / np.where(n_pairs > 0, n_pairs, np.nan)).T)
    return np.concatenate(parts)


def rate(drawn: Iterable[IntArray], data: Ratings, is_right: BoolArray, truth: int) -> FloatArray:
    """Return the share of each annotator's ratings of items of this class that are marked, as (draw, annotator)."""
    pairs, shape = (data.item_codes, data.annotator_codes), (len(data.items), len(data.annotators))
    right, given = (sparse.csr_array((values, pairs), shape) for values in (is_right * 1.0, np.ones(len(data))))
    parts = []
    for classes in drawn:
        n = (classes == truth) @ given
        parts.append((classes == truth) @ right / np.where(n > 0, n, np.nan))
    return np.concatenate(parts)


def ordinal_auc(drawn: Iterable[IntArray], data: Ratings, chosen: BoolArray, n_grades: int) -> FloatArray:
    """Return each annotator's AUC over all pairs of items of different grades, as (draw, annotator)."""
    kept = chosen[data.item_codes]
    item = data.item_codes[kept]
    annotator = data.annotator_codes[kept].astype(np.int64)
    rank = pd.Series(data.level_codes[kept]).groupby(annotator).rank(method="dense").to_numpy(int) - 1
    n_ranks = rank.max(initial=0) + 1
    shape = (len(data.annotators), n_grades, n_ranks)
    cell_at_lowest_grade = annotator * n_grades * n_ranks + rank
    scores = []
    for truth in chain.from_iterable(drawn):
        cell = cell_at_lowest_grade + truth[item].astype(np.int64) * n_ranks
        counts = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
        in_grade = counts.sum(axis=-1)  # (annotator, grade)
        below_grade = in_grade.cumsum(axis=-1) - in_grade
        n_pairs = (in_grade * below_grade).sum(axis=-1)
        scores.append(concordant(counts) / np.where(n_pairs > 0, n_pairs, np.nan))
    return np.array(scores)


def accuracy(drawn: Iterable[IntArray], data: Ratings, chosen: BoolArray, scale: Scale) -> FloatArray:
    """Return the share of each annotator's labels that are right, on the model's `scale`, as (draw, annotator)."""
    kept = chosen[data.item_codes]
    item = data.item_codes[kept]
    annotator = data.annotator_codes[kept]
    label = scale.responses(data)[kept]
    n = len(data.annotators)
    total = np.bincount(annotator, minlength=n)
    right = [np.bincount(annotator, truth[item] == label, minlength=n) for truth in chain.from_iterable(drawn)]
    return np.array(right) / np.where(total > 0, total, np.nan)
