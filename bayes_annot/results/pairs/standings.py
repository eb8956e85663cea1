"""How the objects stand: their scores, their ranks, and their chances against each other."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.errors import DataError
from bayes_annot.models.draws import Draws
from bayes_annot.models.preference.answers import of_annotators, spread_of
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.numerics.logistic import mean_logistic
from bayes_annot.results.chunks import over_draws
from bayes_annot.results.intervals import quantiles, tails
from bayes_annot.results.pairs.record import PairRecord

N_KINDS = 20
"""For a win rate, the annotators are merged into this many kinds, with equal shares of the comparisons."""
N_GAPS = 48
MOST_HEAD_TO_HEAD = 300
MOST_OPPONENTS = 64
"""Among more objects than this, so many that are evenly spaced in rank stand for all."""


def unit(layout: PairLayout, draws: Draws) -> FloatArray:
    """Return the mean discrimination (draw, 1) of the reference. That of all annotators is 1."""
    return of_annotators(draws, len(layout.annotators))[0] @ layout.say[:, None]


def scores(layout: PairLayout, draws: Draws) -> FloatArray:
    """Return the scores (draw, object) in the reference's or the mean annotator's log odds, centred in each group."""
    found = pd.DataFrame((unit(layout, draws) * draws["score"]).T)
    return (found - found.groupby(layout.group).transform("mean")).to_numpy().T


def ranks(layout: PairLayout, score: FloatArray) -> IntArray:
    """Rank the objects within their groups in each draw, from 1 for the best."""
    order = np.lexsort((-score, np.broadcast_to(layout.group, score.shape)))
    sizes = np.bincount(layout.group)
    found = np.empty(score.shape, np.int32)
    np.put_along_axis(found, order, np.arange(score.shape[1]) - (sizes.cumsum() - sizes).repeat(sizes) + 1, axis=1)
    return found


def best_first(fit: PairRecord) -> IntArray:
    """Order the objects by group, and within each by their scores."""
    return fit.cached("order", lambda: np.lexsort((-_mean_scores(fit), fit.layout.group)))


def ranking(fit: PairRecord, prob: float) -> pd.DataFrame:
    """Tabulate each object's score and rank with their intervals, and its chance of being the best."""
    layout, mean, drawn = fit.layout, _mean_scores(fit), scores(fit.layout, fit.draws)
    columns: dict[str, Any] = {"score": mean}
    columns["low"], columns["high"] = quantiles(drawn, tails(prob))
    columns["rank"] = ranks(layout, mean[None])[0]
    if fit.is_point:
        columns |= dict.fromkeys(("rank_low", "rank_high", "best"), np.nan)
    else:
        place = ranks(layout, drawn)
        low, high = np.quantile(place, tails(prob), axis=0, method="inverted_cdf")
        columns["rank_low"], columns["rank_high"] = np.minimum(low, columns["rank"]), np.maximum(high, columns["rank"])
        columns["best"] = (place == 1).mean(axis=0)
    return _by_object(fit, columns | {"n_comparisons": layout.n_comparisons})


def win_rate(fit: PairRecord, prob: float) -> pd.DataFrame:
    """Tabulate each object's mean chance of beating the others in its group."""
    shares = tails(prob)
    drawn = fit.cached("win rates", lambda: _win_rates(fit))
    low, high = quantiles(drawn[:1] if fit.is_point else drawn, shares)
    return _by_object(fit, {"estimate": drawn.mean(axis=0), "low": low, "high": high})


def head_to_head(fit: PairRecord, chosen: IntArray) -> pd.DataFrame:
    """Tabulate the chance that each row beats each column. It is NaN between groups that never met."""
    layout, n = fit.layout, len(chosen)
    if n > MOST_HEAD_TO_HEAD:
        raise DataError(
            f"Up to {MOST_HEAD_TO_HEAD} objects can be set head to head, not {n:,}. Pick some with objects=."
        )
    mean = _chances(fit, chosen, np.tile(chosen, (n, 1)), lambda chance: chance.sum(axis=0, keepdims=True)).sum(axis=0)
    is_known = (layout.group[chosen, None] == layout.group[chosen]) & ~np.eye(n, dtype=bool)
    names = layout.objects[chosen]
    return pd.DataFrame(
        np.where(is_known, mean / len(fit.best_draws["score"]), np.nan), names, names.rename("opponent")
    )


def _mean_scores(fit: PairRecord) -> FloatArray:
    return fit.cached("scores", lambda: scores(fit.layout, fit.draws).mean(axis=0))


def _by_object(fit: PairRecord, columns: dict[str, Any]) -> pd.DataFrame:
    if fit.layout.group.any():
        columns["group"] = fit.layout.group + 1
    return pd.DataFrame(columns, fit.layout.objects).iloc[best_first(fit)]


def _win_rates(fit: PairRecord) -> FloatArray:
    group, sizes = fit.layout.group, np.bincount(fit.layout.group)
    size, first = sizes[group, None], (sizes.cumsum() - sizes)[group, None]
    n, turn = np.minimum(size, MOST_OPPONENTS), np.arange(min(int(sizes.max()), MOST_OPPONENTS))
    opponents = best_first(fit)[first + ((turn % n + 0.5) * size / n).astype(int)]
    against_all = _chances(fit, np.arange(len(group)), opponents, lambda chance: (chance * (turn < n) / n).sum(axis=-1))
    return ((against_all * size.T - 0.5) / (size.T - 1)).clip(0, 1)  # an object would beat itself half of the time


def _chances(
    fit: PairRecord, objects: IntArray, opponents: IntArray, reduced: Callable[[FloatArray], FloatArray]
) -> FloatArray:
    """Return what `reduced` makes of the chances (draw, object, opponent), a few draws at a time."""

    def some(draws: Draws) -> FloatArray:
        gaps = draws["score"][:, objects, None] - draws["score"][:, opponents]
        grids = np.linspace(0, 1, N_GAPS) ** 1.5 * (np.abs(gaps).max(axis=(1, 2))[:, None] + 1e-9)
        curves = _chance_by_gap(fit.layout, draws, grids)
        edge = [np.interp(np.abs(own), grid, curve - 0.5) for own, grid, curve in zip(gaps, grids, curves, strict=True)]
        return reduced(0.5 + np.sign(gaps) * np.array(edge))

    return over_draws(some, fit.best_draws, opponents.size + 8 * N_KINDS * N_GAPS)


def _chance_by_gap(layout: PairLayout, draws: Draws, gaps: FloatArray) -> FloatArray:
    """Return the chance of winning, with a tie counting half, at each of these gaps in score (draw, gap).

    It is the mean over new prompts, the two orders, and annotators by their say in the truth.
    """
    discrimination, position, threshold = of_annotators(draws, len(layout.annotators))
    kinds = _kinds(discrimination, np.stack([discrimination, np.abs(position), threshold]), layout.say)
    discrimination, position, threshold = kinds[..., None]  # each is (draw, kind, 1)
    of_prompts, of_ties = spread_of(draws, "prompt_effect")[..., None], spread_of(draws, "prompt_tie")[..., None]
    lead, variance = discrimination * gaps[:, None], 2 * (discrimination * of_prompts) ** 2
    shifts = [
        side * position + edge * threshold * np.exp(usual * of_ties)
        for side in (-1, 1)
        for edge, usual in ((-1, -1), (-1, 1), (1, -1), (1, 1))
    ]
    return np.mean([mean_logistic(lead + shift, variance).mean(axis=1) for shift in shifts], axis=0)


def _kinds(by: FloatArray, values: FloatArray, weights: FloatArray) -> FloatArray:
    """Sort annotators in each draw, and average their values (value, draw, annotator) in slices of equal weight."""
    if np.count_nonzero(weights) == 1:
        return values[..., weights > 0]
    edges, found = np.linspace(0, 1, N_KINDS + 1), np.empty((*values.shape[:2], N_KINDS))
    for k, order in enumerate(np.argsort(by, axis=1)):
        reached = np.r_[0, weights[order].cumsum()]
        for j, value in enumerate(values[:, k, order]):
            found[j, k] = np.diff(np.interp(edges, reached, np.r_[0, (weights[order] * value).cumsum()])) * N_KINDS
    return found
