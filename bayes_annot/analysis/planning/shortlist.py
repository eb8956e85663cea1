"""The pairs of item and annotator that are open to a new rating, cut down to a number that can be scored in full."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from bayes_annot.analysis.planning.information import information
from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.phrases import listed
from bayes_annot.data.ratings import UNKNOWN, id_columns
from bayes_annot.data.stretches import people
from bayes_annot.models.draws import Draws
from bayes_annot.numerics.mixture import TINY
from bayes_annot.reading.formats import open_table
from bayes_annot.reading.table import Table
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.curves import table_moments
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record

LEAST_PAIRS = 5000
"""Up to this many open pairs, nothing is cut."""
SPARE = 4
"""Beyond that, there are this many items for each rating of the budget, and this many annotators for each item."""


def thrift(fit: Record) -> float:
    """The share of the usual pairs and draws to work with. Each pair is tried at every level, for every class."""
    return min(1, 50 / (fit.layout.n_levels * len(fit.layout.classes)))


def shortlist(
    fit: Record, draws: Draws, budget: int, annotators: Iterable[Any] | None, candidates: Any, cap: int | None
) -> pd.DataFrame:
    """Columns item and annotator, as positions. They hold at least `budget` pairs within the cap, if they can."""
    data, size = fit.ratings, max(int(LEAST_PAIRS * thrift(fit)), SPARE**2 * budget)
    ranking = np.argsort(-_worth(fit, draws)[: len(fit.people)], kind="stable")
    if annotators is not None:
        ranking = ranking[np.isin(ranking, positions(fit.people, annotators, "annotator"))]
    rank = np.full(len(fit.annotator_ids), -1)
    rank[ranking] = np.arange(len(ranking))

    def keys(item: IntArray, annotator: IntArray) -> IntArray:
        """One number for each pair with an available annotator. They sort by item, and then best annotator first."""
        return np.unique((item.astype(np.int64) * len(ranking) + rank[annotator])[rank[annotator] >= 0])

    def per_item(keys: IntArray) -> IntArray:
        return np.bincount(keys // len(ranking), minlength=len(data.items))

    rated = keys(*_closed(fit))
    if cap is not None:
        allowed = None if candidates is None else _listed_pairs(fit, candidates)
        return _shared_out(fit, _by_promise(fit, draws), ranking, allowed, budget, cap, size)
    if candidates is None:
        quota = _quotas(fit, draws, len(ranking) - per_item(rated), size)
        # Each item is offered its quota of the best annotators, and one more for each who has rated it.
        reach = np.where(quota > 0, quota + per_item(rated), 0)
        offered = np.setdiff1d(np.arange(len(reach)).repeat(reach) * len(ranking) + _counted_off(reach), rated)
    else:
        offered = np.setdiff1d(keys(*_listed_pairs(fit, candidates)), rated)
        quota = _quotas(fit, draws, per_item(offered), size)
    item, place = np.divmod(offered, len(ranking))
    kept: BoolArray = _counted_off(per_item(offered)) < quota[item]
    return pd.DataFrame({"item": item[kept], "annotator": ranking[place[kept]]})


def _closed(fit: Record) -> tuple[IntArray, IntArray]:
    """The pairs that the fit's annotators have rated already. Anonymous votes can always be had from someone new."""
    data, n = fit.ratings, len(fit.annotator_ids)
    some = (data.annotator_codes < n) & (not data.is_anonymous)
    return data.item_codes[some], people(n, fit.study.changes)[data.annotator_codes[some]]


def _worth(fit: Record, draws: Draws) -> FloatArray:
    """(annotator,): the information in a first rating of an item that could be of any class."""
    total = np.nan_to_num(table_moments(fit.model, draws, fit.layout, fit.design)[0]) + TINY
    return information((total / np.sum(total, axis=(1, 2), keepdims=True)).swapaxes(1, 2))


def _quotas(fit: Record, draws: Draws, n_open: IntArray, size: int) -> IntArray:
    """(item,): how many of its open pairs to score, so that they come to about `size`."""
    n_open = np.where(fit.design.item_gold == UNKNOWN, n_open, 0)
    if n_open.sum() <= size:
        return n_open
    order = _by_promise(fit, draws)
    ahead = np.minimum(n_open[order], SPARE).cumsum()
    n_open[order[np.searchsorted(ahead, size) + 1 :]] = 0
    with_at_least = np.bincount(n_open)[:0:-1].cumsum()[::-1]
    return np.minimum(n_open, np.searchsorted(with_at_least.cumsum(), size) + 1)


def doubt(fit: Record, draws: Draws) -> FloatArray:
    """(item,): the entropy of its class, in bits."""
    return entr(class_probabilities(fit.model, draws, fit.design)).sum(axis=1) / np.log(2)


def _by_promise(fit: Record, draws: Draws) -> IntArray:
    """A rating can tell no more than the doubt that is left, and tells less of it the more ratings an item has had."""
    n_ratings = np.bincount(fit.ratings.item_codes, minlength=len(fit.ratings.items))
    return np.argsort(-doubt(fit, draws) / (1 + n_ratings), kind="stable")


def _shared_out(
    fit: Record,
    order: IntArray,
    ranking: IntArray,
    allowed: tuple[IntArray, IntArray] | None,
    budget: int,
    cap: int,
    size: int,
) -> pd.DataFrame:
    """Under a cap the work goes to many annotators, so the best of them deal out the most promising items."""
    n_items = len(order)
    place, has_gold = np.argsort(order), (fit.design.item_gold != UNKNOWN)[order]

    def by_annotator(item: IntArray, annotator: IntArray) -> list[IntArray]:
        keys = np.unique(annotator.astype(np.int64) * n_items + place[item])
        return np.split(keys % n_items, np.searchsorted(keys, n_items * np.arange(1, len(fit.annotator_ids))))

    rated, offered = by_annotator(*_closed(fit)), allowed and by_annotator(*allowed)
    each = max(size * min(cap, budget) // max(2 * budget, 1), size // len(ranking))
    reach, unchecked = max(each, 2 * budget), np.flatnonzero(~has_gold)
    items, annotators, room, n_pairs = [], [], 0, 0
    for turn, annotator in enumerate(ranking):
        own = offered[annotator] if offered else unchecked[: reach + len(rated[annotator])]
        own = np.setdiff1d(own[~has_gold[own]], rated[annotator], assume_unique=True)[:reach]
        step = max(len(own) // each, 1)
        items.append(order[own[turn % step :: step]])
        annotators.append(np.full(len(items[-1]), annotator))
        room, n_pairs = room + min(cap, len(own)), n_pairs + len(items[-1])
        if room >= 2 * budget and n_pairs >= size:
            break
    return pd.DataFrame({"item": np.concatenate(items), "annotator": np.concatenate(annotators)})


def _counted_off(sizes: IntArray) -> IntArray:
    """0, 1, 2, ... within each of some runs of these sizes."""
    return np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)


def _listed_pairs(fit: Record, candidates: Any) -> tuple[IntArray, IntArray]:
    """With questions, a pair that names none stands for all of its item's."""
    table, items = open_table(candidates, what="the candidates"), fit.ratings.items
    if isinstance(items, pd.MultiIndex) and table.lookup("question") is None:
        listed_item = _listed(table, ["item"], items.levels[0])
        pairs = pd.DataFrame({"item": listed_item, "annotator": _listed(table, ["annotator"], fit.people)})
        pairs = pairs.merge(pd.DataFrame({"item": items.codes[0], "row": np.arange(len(items))}))
        return pairs["row"].to_numpy(), pairs["annotator"].to_numpy()
    return _listed(table, list(id_columns(items[:0])), items), _listed(table, ["annotator"], fit.people)


def _listed(table: Table, columns: list[str], known: pd.Index) -> IntArray:
    """The position among the known ids of the one that each candidate has in these columns."""
    names, role = list(map(table.lookup, columns)), columns[0]
    if None in names:
        raise table.error(f'it needs the columns "item" and "annotator", and has {listed(table.names)}.')
    ids = table.ids(names)[0]
    if (blank := ids.codes < 0).any():
        raise table.error(f"this pair has no {role}. Fill it in, or remove the row.", int(blank.argmax()))
    return positions(known, ids.values, role)[ids.codes] if len(ids.codes) else ids.codes
