"""The mean truth of each group of the items in hand, such as each system's outputs, and the groups' ranks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bayes_annot.analysis.groups.favour import GroupBiasProbit
from bayes_annot.analysis.groups.prevalence import check_bias, grouping
from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.column import EMPTY
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.errors import DataError
from bayes_annot.inference.options import require_count
from bayes_annot.numerics.probit import edge_derivatives
from bayes_annot.reading.grades import exact_positions
from bayes_annot.results.grades import level_numbers
from bayes_annot.results.intervals import check_prob, interval
from bayes_annot.results.record import Record

MOST_GROUPS = 300
BIAS = 0.45


@dataclass(frozen=True, eq=False)
class Board:
    items: IntArray
    group: IntArray  # (item,), of those
    names: pd.Index
    values: FloatArray  # (class,): what each counts for
    model: GroupBiasProbit
    coefficients: FloatArray  # (draw, coefficient)
    cuts: FloatArray  # (draw, boundary)
    means: FloatArray  # (draw, group)

    @classmethod
    def of(cls, fit: Record, groups: Any, bias: float) -> Self:
        if not fit.layout.truth.is_ordered:
            raise DataError("Classes have no mean. For their shares in each group, use prevalence_by.")
        check_bias(bias)
        group, names = grouping(fit.ratings, groups)
        if len(names) > MOST_GROUPS:
            raise DataError(f"A leaderboard has up to {MOST_GROUPS} groups, not {len(names):,}. Use prevalence_by.")
        items, rng = np.flatnonzero(group != EMPTY), np.random.default_rng([fit.run.seed, 6])
        group, (values, checked) = group[items], _values(fit)
        model = GroupBiasProbit.of(fit, items, group, bias)
        coefficients, cuts = model.draws(rng)
        unknown = np.flatnonzero(model.gold == UNKNOWN)
        sums = np.tile(np.bincount(group, np.nan_to_num(checked[items])), (len(cuts), 1))
        for part, margin in model.margins(coefficients, unknown):
            margin += rng.standard_normal(margin.shape)
            for total, own, seen in zip(sums[part], cuts[part], margin, strict=True):
                total += np.bincount(group[unknown], values[np.searchsorted(own, seen)], len(names))
        return cls(items, group, names, values, model, coefficients, cuts, sums / np.bincount(group))


def _values(fit: Record) -> tuple[FloatArray, FloatArray]:
    """What each class counts for, and each item's gold in those units, or NaN."""
    scale, gold = fit.layout.scale, fit.design.item_gold
    if fit.layout.truth.has_roc:
        return np.arange(2.0), np.where(gold == UNKNOWN, np.nan, gold)
    numbers = level_numbers(scale)
    exact = exact_positions(fit.ratings.gold) if fit.ratings.gold else np.full(len(gold), np.nan)
    return np.bincount(scale.bins, numbers) / np.bincount(scale.bins), np.interp(exact, range(len(numbers)), numbers)


def board(fit: Record, groups: Any, bias: float = BIAS) -> Board:
    if isinstance(groups, str) and isinstance(bias, float):
        return fit.cached(("board", groups, bias), lambda: Board.of(fit, groups, bias))
    return Board.of(fit, groups, bias)


def mean_by(fit: Record, groups: Any, prob: float, bias: float = BIAS) -> pd.DataFrame:
    check_prob(prob)
    found = board(fit, groups, bias)
    columns: dict[str, Any] = dict(zip(("estimate", "low", "high"), interval(found.means, prob), strict=True))
    means = found.means.round(12) * np.sign(found.values[-1] - found.values[0])  # the scale's last level is its best
    ranks, tail = pd.DataFrame(-means).rank(axis=1, method="min").to_numpy(int), (1 - prob) / 2
    columns["rank"] = pd.Series(-means.mean(axis=0).round(12)).rank(method="min").to_numpy(int)
    columns["rank_low"], columns["rank_high"] = np.quantile(ranks, [tail, 1 - tail], axis=0, method="inverted_cdf")
    columns["n_items"] = np.bincount(found.group)
    columns["n_gold"] = np.bincount(found.group, found.model.gold != UNKNOWN).astype(int)
    order = np.argsort(columns["rank"], kind="stable")
    for k in order:
        chance = (np.sign(means - means[:, k, None]).mean(axis=0) + 1) / 2
        columns[f"beats_{found.names[k]}"] = np.where(np.arange(len(order)) == k, np.nan, chance)
    return pd.DataFrame(columns, found.names).iloc[order]


def next_gold_by(fit: Record, n: int, groups: Any, prob: float) -> pd.DataFrame:
    """Each next item comes from the group in which one narrows the intervals most, and within it is picked at random.

    A group's mean is taken as linear in the coefficients, and an item's truth as a normal reading of them.
    """
    require_count("n", n, 1)
    check_prob(prob)
    found, rng = board(fit, groups), np.random.default_rng(fit.run.seed)
    if not len(unknown := rng.permutation(np.flatnonzero(found.model.gold == UNKNOWN))):
        raise DataError("Every item already has gold, so there is none left to check.")
    used = np.flatnonzero(found.model.pool < 3)  # the clusters' effects are too many to follow
    terms, group, size = found.model.terms[unknown][:, used], found.group[unknown], np.bincount(found.group)
    edges = found.cuts.mean(axis=0) - found.model.score[unknown, None]
    edges -= (terms @ found.coefficients[:, used].mean(axis=0))[:, None]
    chances = np.diff(ndtr(edges), axis=1, prepend=0, append=1)
    _, diagonal, beside = edge_derivatives(edges, chances)
    information = diagonal.sum(axis=1) + 2 * beside.sum(axis=1)
    noise = (chances @ found.values**2 - (chances @ found.values) ** 2) / size[group] ** 2
    slope = np.exp(-(edges**2) / 2) @ np.diff(found.values) / np.sqrt(2 * np.pi) / size[group]
    queues = [list(np.flatnonzero(group == k)) for k in range(len(size))]
    slopes, left = np.stack([slope[queue] @ terms[queue] for queue in queues]), np.bincount(group, noise, len(size))
    typical = np.stack([terms[queue].sum(axis=0) / max(len(queue), 1) for queue in queues])
    typical_information = np.array([information[queue].mean() if queue else 1.0 for queue in queues])
    covariance = np.cov(found.coefficients[:, used].T)

    def sds(slopes: FloatArray, covariance: FloatArray, left: FloatArray) -> FloatArray:
        return np.sqrt(np.maximum((slopes @ covariance * slopes).sum(axis=1) + left, 0))

    def after(i: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        row, own = terms[[i]].toarray()[0], np.arange(len(size)) == group[i]
        moved = covariance @ row
        shrunk = covariance - np.outer(moved, moved) * information[i] / (1 + information[i] * row @ moved)
        return slopes - np.outer(own, slope[i] * row), shrunk, left - own * noise[i]

    _, low, high = interval(found.means, prob)
    to_width = (high - low).sum() / max(sds(slopes, covariance, left).sum(), 1e-300)
    picked, widths = [], []
    for _ in range(min(n, len(unknown))):
        now, waiting = sds(slopes, covariance, left), np.flatnonzero([len(queue) for queue in queues])
        # A check's worth is judged for a typical item of its group, so that the choice within the group stays random.
        moved, own = typical @ covariance, np.eye(len(size)) / np.maximum(list(map(len, queues)), 1)
        taught = (moved @ slopes.T) ** 2 / (1 / typical_information + (moved * typical).sum(axis=1))[:, None]
        gain = (taught + own * (2 * now**2 - left)) @ (1 / (now + 1e-12))
        picked.append(queues[waiting[gain[waiting].argmax()]].pop())
        slopes, covariance, left = after(picked[-1])
        widths.append(to_width * sds(slopes, covariance, left).mean())
    index = fit.ratings.items[found.items[unknown[picked]]]
    return pd.DataFrame({"group": found.names[group[picked]], "width": widths}, index)
