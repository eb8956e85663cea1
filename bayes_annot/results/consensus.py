"""Tables by item."""

from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design
from bayes_annot.models.draws import Draws, n_draws
from bayes_annot.models.mixture import Mixture, linear_summaries, varies_only_in_its_link
from bayes_annot.models.protocols import ItemSummary
from bayes_annot.results.chunks import BUDGET, over_draws, slices, thinned
from bayes_annot.results.grades import grade_columns, grade_summary
from bayes_annot.results.intervals import interval

MOST_DRAWS = 1000
MOST_ROWS = 50_000


def probability_draws(model: Model, draws: Draws, design: Design) -> Iterator[FloatArray]:
    """Yield the probabilities (draw, row, class), for one run of rows after another."""
    draws, n_classes = thinned(draws, MOST_DRAWS), len(design.layout.classes)
    at_once = varies_only_in_its_link(model, draws, design.layout)
    budget = BUDGET if at_once else 5 * BUDGET
    for rows in slices(design.n_rows, min(budget // (n_draws(draws) * n_classes), MOST_ROWS)):
        part = design if rows == slice(0, design.n_rows) else design.take(rows)
        yield over_draws(
            partial(model.item_probabilities, design=part), draws, 0 if at_once else model.cost(draws, part)
        )


def summaries(model: Model, draws: Draws, design: Design) -> Iterator[ItemSummary]:
    """Yield what the tables need of those probabilities."""
    layout = design.layout
    is_linear = isinstance(model, Mixture) and model.parts(layout).link.is_a_table
    is_linear = is_linear and design.position is None and design.question is None
    if is_linear and varies_only_in_its_link(model, draws, layout):
        return linear_summaries(cast(Mixture, model), draws, design)
    return (ItemSummary(part.mean(axis=0), partial(_of, part)) for part in probability_draws(model, draws, design))


def _of(chances: FloatArray, chosen: IntArray) -> FloatArray:
    return chances[..., chosen[0]] if not np.ptp(chosen) else chances[:, np.arange(len(chosen)), chosen]


def class_probabilities(model: Model, draws: Draws, design: Design) -> FloatArray:
    """Return the mean probability (item, class) of each class."""
    return np.concatenate([part.mean for part in summaries(model, draws, design)])[design.row]


def consensus_table(model: Model, draws: Draws, design: Design, data: Ratings, prob: float) -> pd.DataFrame:
    """Return each item's label, and its probability with an interval."""
    bounds, start = np.empty((3, design.n_rows)), 0
    label = np.empty(design.n_rows, dtype=np.min_scalar_type(len(design.layout.classes)))
    graded = []
    for part in summaries(model, draws, design):
        rows, start = slice(start, start + len(part.mean)), start + len(part.mean)
        label[rows] = part.mean.argmax(axis=1)
        bounds[:, rows] = interval(part.of(design.layout.truth.stated_class(label[rows])), prob)
        if design.layout.is_graded:
            graded.append(grade_summary(part.mean, design.layout.scale, prob))
    if not np.array_equal(design.row, np.arange(design.n_rows, dtype=np.int32)):
        bounds, label = bounds[:, design.row], label[design.row]
    labels = pd.Index(design.layout.classes).take(label)
    n_ratings = np.zeros(len(data.items), dtype=np.int64)
    np.add.at(n_ratings, data.item_codes, 1)  # bincount would first copy the codes to a wider type
    columns = {"probability": bounds[0], "low": bounds[1], "high": bounds[2], "label": labels, "n_ratings": n_ratings}
    if graded:
        columns |= grade_columns(np.concatenate(graded, axis=1)[:, design.row], design.layout.scale, data.gold)
    return pd.DataFrame(columns, index=data.items, copy=False)
