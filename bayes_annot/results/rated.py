"""What would be found if the truth of the items in hand were revealed, by drawing that truth."""

from collections.abc import Iterable, Iterator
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

N_TRUTHS = 1000


def chosen_items(data: Ratings, items: Iterable[Any] | None) -> BoolArray:
    """(item,): a mask of the listed items, or of all."""
    if items is None:
        return np.ones(len(data.items), dtype=bool)
    return np.isin(np.arange(len(data.items)), positions(data.items, items, "item"))


def positions(known: pd.Index, wanted: Any, kind: str) -> IntArray:
    """Where one id, or each of a list, stands among the fit's."""
    wanted = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    if not wanted:
        raise DataError(f"The list of {kind}s is empty. Name at least one.")
    found = match_ids(known, wanted)
    if (found < 0).any():
        first, some = wanted[int(np.argmax(found < 0))], ", ".join(f'"{name}"' for name in known[:3])
        raise DataError(
            f'The fit has no {kind} "{first}" ({(found < 0).sum()} unknown in all). Its ids are like {some}.'
        )
    return found


def truths(model: Model, draws: Draws, design: Design, seed: int) -> Iterator[IntArray]:
    """(draw, item): draws of every item's class, a few at a time. The same seed gives the same ones."""
    rng, draws = np.random.default_rng([seed, 1]), thinned(draws, N_TRUTHS)
    cost = max(model.cost(draws, design), len(design.row) * len(design.layout.classes))
    for part in slices(N_TRUTHS, BUDGET // cost):
        some = take_draws(draws, np.arange(part.start, part.stop) % n_draws(draws))
        yield model.truth_draws(some, design, rng, part.stop - part.start)


def class_shares(drawn: Iterable[IntArray], chosen: BoolArray, n_classes: int) -> FloatArray:
    """(draw, class)"""
    counts = [np.bincount(truth[chosen], minlength=n_classes) for some in drawn for truth in some]
    return np.array(counts) / chosen.sum()


def auc(drawn: Iterable[IntArray], data: Ratings, chosen: BoolArray) -> FloatArray:
    """(draw, annotator): the Mann-Whitney AUC of each annotator's unbinned ratings. NaN with one class only."""
    kept = chosen[data.item_codes]
    item, annotator = data.item_codes[kept], data.annotator_codes[kept]
    rank = pd.Series(data.level_codes[kept]).groupby(annotator).rank().to_numpy()
    shape = (len(data.annotators), len(data.items))
    ranks, ones = (sparse.csr_array((value, (annotator, item)), shape=shape) for value in (rank, np.ones(len(rank))))
    total, parts = ones.sum(axis=1)[:, None], []
    for truth in drawn:
        positive = np.ascontiguousarray(truth.T, dtype=float)
        n = ones @ positive
        pairs = n * (total - n)
        parts.append(((ranks @ positive - n * (n + 1) / 2) / np.where(pairs > 0, pairs, np.nan)).T)
    return np.concatenate(parts)


def ordinal_auc(drawn: Iterable[IntArray], data: Ratings, chosen: BoolArray, n_grades: int) -> FloatArray:
    """(draw, annotator): the same over all pairs of items of different grades."""
    kept = chosen[data.item_codes]
    item, annotator = data.item_codes[kept], data.annotator_codes[kept].astype(np.int64)
    rank = pd.Series(data.level_codes[kept]).groupby(annotator).rank(method="dense").to_numpy(int) - 1
    shape, scores = (len(data.annotators), n_grades, rank.max(initial=0) + 1), []
    first = annotator * n_grades * shape[2] + rank
    for truth in (truth for some in drawn for truth in some):
        counts = np.bincount(first + truth[item].astype(np.int64) * shape[2], minlength=np.prod(shape)).reshape(shape)
        n = counts.sum(axis=-1)
        pairs = (n * (n.cumsum(axis=-1) - n)).sum(axis=-1)
        scores.append(concordant(counts) / np.where(pairs > 0, pairs, np.nan))
    return np.array(scores)


def accuracy(drawn: Iterable[IntArray], data: Ratings, chosen: BoolArray, scale: Scale) -> FloatArray:
    """(draw, annotator): the share of each annotator's labels that are right, on the model's `scale`."""
    kept, n = chosen[data.item_codes], len(data.annotators)
    item, annotator, label = data.item_codes[kept], data.annotator_codes[kept], scale.responses(data)[kept]
    total = np.bincount(annotator, minlength=n)
    right = [np.bincount(annotator, truth[item] == label, minlength=n) for some in drawn for truth in some]
    return np.array(right) / np.where(total > 0, total, np.nan)
