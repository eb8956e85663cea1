"""Tables by item."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, n_draws
from bayes_annot.models.mixture import Mixture, linear_summary, varies_only_in_its_link
from bayes_annot.models.protocols import ItemSummary
from bayes_annot.numerics.threads import MOST_THREADS, in_threads, side_by_side
from bayes_annot.results.chunks import BUDGET, over_draws, slices, thinned
from bayes_annot.results.grades import grade_columns, grade_summary
from bayes_annot.results.intervals import interval

MOST_DRAWS = 1000
MOST_ROWS = 50_000
RUN = 1_000_000
"""A run of a point fit's rows holds about this many numbers."""


def probability_draws(model: Model, draws: Draws, design: Design) -> Iterator[FloatArray]:
    """Yield the probabilities (draw, row, class), for one run of rows after another."""
    draws = thinned(draws, MOST_DRAWS)
    return (_chances(model, draws, design, rows) for rows in _runs(model, draws, design))


def summarised[T](model: Model, draws: Draws, design: Design, keep: Callable[[ItemSummary], T]) -> list[T]:
    """Return what `keep` makes of each run of rows. The runs are shared between the cores."""
    draws, layout = thinned(draws, MOST_DRAWS), design.layout
    is_linear = isinstance(model, Mixture) and model.parts(layout).link.is_a_table
    is_linear = is_linear and design.position is None and design.question is None
    if is_linear and varies_only_in_its_link(model, draws, layout):
        summary = linear_summary(cast(Mixture, model), draws, layout)
        size = RUN // max(model.n_states(layout), n_draws(draws))
        return list(in_threads(lambda rows: keep(summary(_part(design, rows))), list(slices(design.n_rows, size))))

    def of_run(rows: slice) -> T:
        chances = _chances(model, draws, design, rows)
        return keep(ItemSummary(chances.mean(axis=0), partial(_of, chances), design.weight[rows]))

    runs = _runs(model, draws, design)
    shares_its_draws = n_draws(draws) > 1 and not varies_only_in_its_link(model, draws, layout)
    return list(map(of_run, runs)) if shares_its_draws else side_by_side(of_run, runs, MOST_THREADS)


def _runs(model: Model, draws: Draws, design: Design) -> list[slice]:
    """Cut up the rows. Each run needs every draw's tables, so runs are long where those are many."""
    layout = design.layout
    is_a_point_fit = varies_only_in_its_link(model, draws, layout)
    budget = max(RUN, 100 * layout.n_annotators) if is_a_point_fit else 5 * BUDGET
    longest = np.clip(budget // (n_draws(draws) * len(layout.classes)), 1, MOST_ROWS)
    n_runs = max(math.ceil(design.n_rows / longest), 1)
    if is_a_point_fit and n_runs > 1:
        n_runs += n_runs % 2  # so that two cores finish together
    return list(slices(design.n_rows, math.ceil(design.n_rows / n_runs)))


def _part(design: Design, rows: slice) -> Design:
    return design if rows == slice(0, design.n_rows) else design.take(rows)


def _chances(model: Model, draws: Draws, design: Design, rows: slice) -> FloatArray:
    part = _part(design, rows)
    cost = 0 if varies_only_in_its_link(model, draws, design.layout) else model.cost(draws, part)
    return over_draws(partial(model.item_probabilities, design=part), draws, cost)


def _of(chances: FloatArray, chosen: IntArray) -> FloatArray:
    return chances[..., chosen[0]] if not np.ptp(chosen) else chances[:, np.arange(len(chosen)), chosen]


def class_probabilities(model: Model, draws: Draws, design: Design) -> FloatArray:
    """Return the mean probability (item, class) of each class."""
    return np.concatenate(summarised(model, draws, design, lambda part: part.mean))[design.row]


class RowLabels(NamedTuple):
    """This is the consensus of each row of a design. The rows lie along the last axis."""

    label: IntArray
    bounds: FloatArray  # (3, row): the probability, and the ends of its interval
    chances: FloatArray  # (class, row): the mean probability of each class


def row_labels(model: Model, draws: Draws, design: Design, prob: float) -> RowLabels:
    """Return each row's likeliest class, and its probability with an interval."""
    layout = design.layout

    def labelled(part: ItemSummary) -> RowLabels:
        label = part.mean.argmax(axis=1).astype(np.min_scalar_type(len(layout.classes)))
        bounds = np.array(interval(part.of(layout.truth.stated_class(label)), prob))
        return RowLabels(label, bounds, part.mean.T)

    runs = summarised(model, draws, design, labelled)
    return RowLabels(*(np.concatenate(parts, axis=-1) for parts in zip(*runs, strict=True)))


def consensus_table(model: Model, draws: Draws, design: Design, data: Ratings, prob: float) -> pd.DataFrame:
    """Return each item's label, and its probability with an interval."""
    return by_item(row_labels(model, draws, design, prob), design, data, prob)


def by_item(rows: RowLabels, design: Design, data: Ratings, prob: float) -> pd.DataFrame:
    """Return the rows' consensus as a new table by item."""
    label, bounds = rows.label[design.row], rows.bounds.take(design.row, axis=1)
    labels = pd.Index(design.layout.classes).take(label)
    n_ratings = np.zeros(len(data.items), dtype=np.int64)
    np.add.at(n_ratings, data.item_codes, 1)  # bincount would first copy the codes to a wider type
    columns = {"probability": bounds[0], "low": bounds[1], "high": bounds[2], "label": labels, "n_ratings": n_ratings}
    if design.layout.is_graded:
        grades = grade_summary(rows.chances.T, design.layout.scale, prob)
        columns |= grade_columns(grades[:, design.row], design.layout.scale, data.gold)
    return pd.DataFrame(columns, index=data.items, copy=False)
