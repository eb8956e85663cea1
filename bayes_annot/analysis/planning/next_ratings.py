"""Which ratings to collect next."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import heappop, heappush
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.planning.information import Forecast, Futures
from bayes_annot.analysis.planning.shortlist import doubt, shortlist, thrift
from bayes_annot.arrays import FloatArray
from bayes_annot.data.phrases import counted
from bayes_annot.data.ratings import Ratings, id_columns, warn_all
from bayes_annot.data.subsets import take_items
from bayes_annot.inference.options import require_count
from bayes_annot.models.composed import Composed
from bayes_annot.models.draws import Draws, mean_draw
from bayes_annot.numerics.mixture import TINY
from bayes_annot.results.chunks import thinned
from bayes_annot.results.record import Record
from bayes_annot.results.tables import in_fitted_coding

MOST_DRAWS = 64
MOST_VOTES = 4
"""Anonymous ones, for one item in one plan."""


def next_ratings(
    fit: Record, budget: int, annotators: Iterable[Any] | None, candidates: Any, cap: int | None, new: Ratings | None
) -> pd.DataFrame:
    """The pairs in the order to collect them. `gain` is in bits, given the rows above for the same item."""
    require_count("budget", budget, 0)
    if cap is not None:
        require_count("per_annotator", cap, 1)
    fit.generative("Saying what a rating would add")
    warn_all(_too_sure(fit))
    if new is None:
        coded = in_fitted_coding(fit, replace(fit.ratings, times=None))
    else:
        coded = in_fitted_coding(fit, new)
        fit = fit.with_items(coded, fit.model.for_new_items(coded, fit.layout))
    draws = _for_planning(fit)
    pairs = shortlist(fit, draws, budget, annotators, candidates, cap)
    if fit.ratings.is_anonymous:
        pairs = pd.concat([pairs] * MOST_VOTES, ignore_index=True)
    if (room := int(pairs["annotator"].value_counts().clip(upper=cap).sum())) < budget:
        why = f"nobody may give more than {cap:,}." if room < len(pairs) else _CLOSED
        warn_all([f"The budget is {budget:,}, and there is room for {counted(room, 'rating')}: {why}"])
    plan = pairs.assign(gain=0.0).head(0)
    if budget and len(pairs):
        items, pairs["item"] = np.unique(pairs["item"], return_inverse=True)
        open_items = take_items(replace(coded, gold=None, times=None), items)  # none of these has gold
        forecast = Forecast(fit, draws, open_items)
        pairs["gain"], _ = forecast.gain(Futures.of(pairs["item"].to_numpy()), pairs["annotator"].to_numpy())
        if cap is not None:
            pairs = _within_cap(pairs, doubt(fit, draws)[items], budget, cap)
        plan = _allocated(forecast, _queues(pairs), budget, np.random.default_rng(fit.run.seed))
        plan["item"] = items[plan["item"]]
    ids = id_columns(fit.ratings.items.take(plan["item"])) | {"annotator": fit.people.take(plan["annotator"])}
    return pd.DataFrame(ids | {"gain": plan["gain"].to_numpy()})


def _for_planning(fit: Record) -> Draws:
    """Hold annotators at their posterior means, so that each imagined item is judged once. The link keeps its doubt."""
    draws = thinned(fit.draws, max(int(MOST_DRAWS * thrift(fit)), 4))
    if not isinstance(fit.model, Composed):
        return draws
    of_link = fit.model.parts(fit.layout).truth_dims
    return mean_draw(fit.draws) | {name: value for name, value in draws.items() if name in of_link}


_CLOSED = "every other pair is rated already, is not on offer, or is of an item with gold."


def _too_sure(fit: Record) -> Iterator[str]:
    """Two ratings an item cannot tell lenient annotators from common positives, and a plan never tests what is sure."""
    model, n_ratings = fit.model, fit.layout.usage.sum() / fit.run.size["items"]
    if fit.data is not None:
        n_ratings = np.median(np.bincount(fit.data.item_codes))
    has_other_help = model.allows_hard_items or model.uses_features or fit.layout.has_gold
    if fit.layout.truth.has_roc and not has_other_help and n_ratings < 3:
        yield (
            f'With under three ratings an item and no gold, "{model.name}" is too sure of which items are settled, '
            'and its plan may do no better than chance. Plan with a fit of the model "latent_trait".'
        )


def _within_cap(pairs: pd.DataFrame, doubt: FloatArray, budget: int, cap: int) -> pd.DataFrame:
    """A greedy choice of the pairs, taking each rating to remove the same share of an item's doubt as it would alone.

    Gains then only fall, so a pair needs a second look only when it comes to the top.
    """
    item, annotator, gain = (pairs[name].tolist() for name in ("item", "annotator", "gain"))
    left, work, chosen = [1.0] * len(doubt), Counter[int](), list[int]()
    waiting = sorted((-alone, row) for row, alone in enumerate(gain))
    while waiting and len(chosen) < budget:
        last, row = heappop(waiting)
        if work[annotator[row]] == cap:
            continue
        if (now := gain[row] * left[item[row]]) < -last:
            heappush(waiting, (-now, row))
            continue
        chosen.append(row)
        work[annotator[row]] += 1
        left[item[row]] *= 1 - gain[row] / max(doubt[item[row]], gain[row], TINY)
    return pairs.iloc[chosen]


def _queues(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs with each one's `turn` on its item: annotators queue by what they would tell if asked alone."""
    queues = pairs.sort_values(["item", "gain"], ascending=[True, False])
    return queues.assign(turn=queues.groupby("item").cumcount())


def _allocated(forecast: Forecast, queues: pd.DataFrame, budget: int, rng: np.random.Generator) -> pd.DataFrame:
    """The greedy plan, found a turn at a time. Only an item whose last rating is in the plan gets another turn."""
    plan = queues[queues["turn"] == 0].assign(priority=lambda first: first["gain"]).nlargest(budget, "priority")
    futures, last = Futures.of(np.sort(plan["item"].to_numpy())), np.full(len(forecast.data.items), np.inf)
    for turn, offered in queues.groupby("turn"):
        futures = futures.take(np.isin(futures.item, offered["item"]))
        if not len(futures.item):
            break
        offered = offered[offered["item"].isin(futures.item)]
        annotator = offered["annotator"].to_numpy()
        gain, chance = forecast.gain(futures, annotator)
        # Dependent ratings can tell more together than apart, yet a later one cannot be had before an earlier one.
        last[futures.item] = np.minimum(last[futures.item], gain)
        scored = offered.assign(gain=gain, priority=last[futures.item])
        plan = pd.concat([plan[plan["turn"] < turn], scored]).sort_values("priority", ascending=False, kind="stable")
        plan = plan.head(budget)
        planned = np.isin(futures.item, plan.loc[plan["turn"] == turn, "item"])
        futures = futures.branched(annotator, chance).sampled(rng).take(planned)
    return plan
