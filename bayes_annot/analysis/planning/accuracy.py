"""How many labels are right: among the items in hand, and in a batch with more or fewer ratings an item.

A batch is simulated from each of some draws of the fit, and labelled by the fit. The draw then says how likely each
label is to be right.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.data.stretches import people
from bayes_annot.data.subsets import take_items
from bayes_annot.data.values import as_list
from bayes_annot.errors import DataError
from bayes_annot.inference.options import require_count
from bayes_annot.models.composed import Composed
from bayes_annot.models.draws import Draws, as_draws, mean_draw, n_draws, one_draw
from bayes_annot.models.from_graph import FromGraph
from bayes_annot.models.generative import Generative
from bayes_annot.models.protocols import ItemSummary
from bayes_annot.results.chunks import thinned
from bayes_annot.results.consensus import summarised
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.record import Record
from bayes_annot.results.sampling import effective_items

N_BATCHES, BATCH_ITEMS = 64, 250
"""So many batches of so many items are simulated."""
MOST_RATINGS, MOST_SIZES = 200, 50
"""These are the limits of the ratings an item, and of how many such numbers one call may ask about."""
MODEL_ERROR, GOLD_TO_HALVE = 0.22, 200
"""On real crowds a fit is too sure or too unsure, beyond what its draws allow, by about this much in the log odds of a
right label. So many gold items halve that variance."""
USUAL_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200)


def labels_right(fit: Record) -> Estimate:
    """Return the share of the fitted items whose label is right. Those with gold are."""

    def sums(part: ItemSummary) -> tuple[FloatArray, FloatArray]:
        right = part.of(part.mean.argmax(axis=1))
        return right @ part.weight, (right * (1 - right)).mean(axis=0) @ part.weight

    runs = summarised(fit.model, thinned(fit.item_draws, 100), fit.design, sums)
    by_draw, of_an_item = (sum(terms) / fit.design.weight.sum() for terms in zip(*runs, strict=True))
    n_items = fit.run.size["items"]
    unchecked = 1 - fit.run.size["gold"] / n_items
    variance = of_an_item / n_items + by_draw.var() + unchecked * _of_the_model(fit, by_draw.mean())
    return _share(by_draw.mean(), variance, n_items)


def usual_sizes(fit: Record) -> list[int]:
    """Return the study's own number of ratings an item, and round numbers up to about twice that."""
    own = min(ratings_an_item(fit), MOST_RATINGS)
    return sorted({own, *(size for size in USUAL_SIZES if size <= max(2 * own, 10))})


def ratings_an_item(fit: Record) -> int:
    """Return the mean number of ratings that the fitted items have, to the nearest whole one."""
    return max(round(fit.layout.usage.sum() / fit.run.size["items"]), 1)


def expected_accuracy(fit: Record, ratings_per_item: Any, prob: float) -> pd.DataFrame:
    """Tabulate the share of labels that would be right in a batch like the fitted one, by its ratings an item."""
    check_prob(prob)
    sizes = usual_sizes(fit) if ratings_per_item is None else _checked(ratings_per_item)
    model = _without_repeats(fit.generative("Foretelling the accuracy of labels"))
    if fit.layout.usage.sum() < 2 * fit.run.size["items"] and not fit.layout.has_gold:
        warn_all(["Most items have one rating and none has gold, so the expected accuracy is mostly the prior's."])
    right = fit.cached(("accuracy", *sizes), lambda: _simulated(fit, model, sizes))  # (batch, size, item)

    mean, n_items = right.mean(axis=(0, 2)), effective_items(fit)
    of_simulation = right.var(axis=2, ddof=1).mean(axis=0) / BATCH_ITEMS
    of_draws = np.maximum(right.mean(axis=2).var(axis=0, ddof=1) - of_simulation, 0)
    of_a_batch = mean * (1 - mean) / n_items
    # A point fit has no draws of annotators' skill, which was learned from a batch of the same size.
    of_point_fit = of_a_batch * (fit.run.method in ("ml", "map"))
    variance = of_draws + of_simulation / N_BATCHES + of_a_batch + of_point_fit + _of_the_model(fit, mean)
    found = _share(mean, variance, n_items)
    return pd.DataFrame(found.columns(prob), pd.Index(sizes, name="ratings_per_item"))


def _of_the_model(fit: Record, share: Any) -> Any:
    """Return the variance that `MODEL_ERROR` adds to a share."""
    return (MODEL_ERROR * share * (1 - share)) ** 2 / (1 + fit.run.size["gold"] / GOLD_TO_HALVE)


def _share(mean: Any, variance: Any, n: float) -> Estimate:
    return Estimate.proportion(np.asarray(mean), np.sqrt(variance), np.asarray(n), np.inf)


def _checked(ratings_per_item: Any) -> list[int]:
    sizes = as_list(ratings_per_item)
    for size in sizes:
        require_count("ratings_per_item", size, 1)
    if not 0 < len(sizes) <= MOST_SIZES or max(sizes) > MOST_RATINGS:
        raise DataError(f"ratings_per_item must list from 1 to {MOST_SIZES} numbers, each of at most {MOST_RATINGS}.")
    return list(dict.fromkeys(map(int, sizes)))


def _without_repeats(model: Generative) -> Generative:
    """Where an item needs more annotators than there are, one who comes again stands for another person like them."""
    if isinstance(model, Composed):
        return replace(model, structure=replace(model.structure, repeat_correlation=(0.0,)))
    return replace(model, repeat_correlation=(0.0,)) if isinstance(model, FromGraph) else model


def _simulated(fit: Record, model: Generative, sizes: list[int]) -> FloatArray:
    """Return the chance (batch, size, item) that each simulated item's label is right."""
    rng, draws, point = np.random.default_rng([fit.run.seed, 8]), thinned(fit.draws, N_BATCHES), mean_draw(fit.draws)
    found = []
    for k in range(N_BATCHES):
        parameters = one_draw(draws, k % n_draws(draws))
        batch = _blank_batch(fit, max(sizes), rng)
        levels = model.replicate(parameters, batch, fit.layout, rng)[1]
        batch = replace(batch, level_codes=fit.layout.scale.level_codes(batch.annotator_codes, levels))
        found.append(_chances_of_being_right(fit, model, _at_each_size(batch, sizes), point, as_draws(parameters)))
    return np.reshape(found, (N_BATCHES, len(sizes), BATCH_ITEMS))


def _blank_batch(fit: Record, size: int, rng: np.random.Generator) -> Ratings:
    """Draw items like the fitted ones, and for each `size` annotators in proportion to their share of the work."""
    work = np.bincount(people(len(fit.annotator_ids), fit.study.changes), fit.layout.n_ratings)
    item = np.arange(BATCH_ITEMS, dtype=np.int32).repeat(size)
    annotator = _annotators(work / work.sum(), size, rng).ravel().astype(np.int32)
    codes: dict[str, Any] = {"item_codes": item, "annotator_codes": annotator, "level_codes": np.zeros_like(item)}
    return replace(_items_like(fit, rng), gold=None, probabilities=None, positions=None, times=None, **codes)


def _items_like(fit: Record, rng: np.random.Generator) -> Ratings:
    """Draw a batch's items, without ratings. A fit that lacks its own needs them only for features or facts."""
    terms = getattr(fit.model, "terms", {}).get("truth")
    if fit.data is not None or fit.model.uses_features or (terms and not terms.are_the_questions):
        return take_items(fit.ratings.take(slice(0)), rng.integers(len(fit.ratings.items), size=BATCH_ITEMS))
    none = np.empty(0, dtype=np.int32)
    items = Ratings(pd.RangeIndex(BATCH_ITEMS), fit.annotator_ids, fit.layout.scale, none, none, none)
    if not (sizes := fit.layout.question_sizes):
        return items
    question = rng.choice(len(sizes), BATCH_ITEMS, p=np.divide(sizes, sum(sizes)))
    asked = pd.Categorical.from_codes(question, fit.layout.questions)
    return replace(items, item_data=pd.DataFrame({"question": asked}), options={"question": True})


def _annotators(shares: FloatArray, size: int, rng: np.random.Generator) -> IntArray:
    """Draw (item, size) annotators by systematic sampling, so that one comes twice only if they do most of the work."""
    order = rng.permutation(len(shares))
    places = (rng.random((BATCH_ITEMS, 1)) + np.arange(size)) / size
    chosen = np.minimum(np.searchsorted(shares[order].cumsum(), places), len(shares) - 1)
    return rng.permuted(order[chosen], axis=1)


def _at_each_size(batch: Ratings, sizes: list[int]) -> Ratings:
    """Return a copy of the batch for each size, with only so many of each item's ratings."""
    copies = take_items(batch, np.tile(np.arange(BATCH_ITEMS), len(sizes)))
    turn = np.arange(len(copies)) % max(sizes)
    return copies.take(turn < np.repeat(sizes, BATCH_ITEMS)[copies.item_codes])


def _chances_of_being_right(fit: Record, model: Generative, batch: Ratings, point: Draws, truth: Draws) -> FloatArray:
    if not fit.layout.truth.is_ordered:  # gold may have shown that a scale's numbers are classes
        batch = replace(batch, scale=replace(batch.scale, ordered=False))
    design = replace(model.design(batch), layout=fit.layout)
    labels = model.item_probabilities(point, design)[0].argmax(axis=1)
    return model.item_probabilities(truth, design)[0, np.arange(design.n_rows), labels][design.row]
