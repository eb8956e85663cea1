"""Why an item got its label: its log odds, as the classifier's part plus one part for each rating."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import pandas as pd

from bayes_annot.analysis.expertise.tables import model_with_features
from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.draws import n_draws
from bayes_annot.models.expertise.design import FeatureDesign
from bayes_annot.models.expertise.likelihood import log_classifier, rated_u
from bayes_annot.models.expertise.model import Expertise
from bayes_annot.results.chunks import BUDGET, slices, thinned
from bayes_annot.results.consensus import MOST_DRAWS, class_probabilities
from bayes_annot.results.intervals import interval
from bayes_annot.results.rated import chosen_items
from bayes_annot.results.record import Record


def explain(fit: Record, items: Iterable[Any] | None, prob: float) -> pd.DataFrame:
    """The log odds of `label` against `against`: positive against negative, or the likeliest class against the next.

    Each item has a row for the classifier, then one for each rating. If the truth may differ from what annotators
    see, a last row takes back what that leaves in doubt. Gold is no part of the sum.
    """
    model, data = model_with_features(fit, "explain"), fit.ratings
    chosen, n_levels = np.flatnonzero(chosen_items(data, items)), fit.layout.n_levels
    design = cast(FeatureDesign, fit.design).take(chosen)
    pair = _compared(fit, design)
    of_items, of_cells, of_doubt = _parts(fit, model, design, pair, prob)

    rated = np.flatnonzero(np.isin(data.item_codes, chosen))
    row, annotator = np.searchsorted(chosen, data.item_codes[rated]), data.annotator_codes[rated]
    cell, n_cells = annotator * n_levels + fit.layout.scale.responses(data)[rated], design.counts.shape[1]
    stored = np.searchsorted(design.item * n_cells + design.counts.indices, row * n_cells + cell)

    own, doubted = np.arange(len(chosen)), np.arange(of_doubt.shape[1])
    rows, before, after = np.concatenate([own, row, doubted]), [None] * len(own), [None] * len(doubted)
    classes, values = pd.Index(fit.layout.classes), np.concatenate([of_items, of_cells[:, stored], of_doubt], axis=1)
    table = {
        "item": data.items[chosen[rows]],
        "part": np.repeat(["classifier", "rating", "doubt"], [len(own), len(rated), len(doubted)]),
        "annotator": pd.Series([*before, *data.annotators[annotator], *after], dtype=object),
        "rating": pd.Series([*before, *pd.Index(data.levels)[data.level_codes[rated]], *after], dtype=object),
        **dict(zip(("log_odds", "low", "high"), values, strict=True)),
        "label": classes[pair[rows, 0]],
        "against": classes[pair[rows, 1]],
    }
    return pd.DataFrame(table).iloc[np.argsort(rows, kind="stable")].reset_index(drop=True)


def _compared(fit: Record, design: FeatureDesign) -> IntArray:
    """(row, 2): the classes above and below the line of the odds."""
    if len(fit.layout.classes) == 2:
        return np.tile([1, 0], (design.n_rows, 1))
    return np.argsort(-class_probabilities(fit.model, fit.draws, design), axis=1, kind="stable")[:, :2]


def _parts(fit: Record, model: Expertise, design: FeatureDesign, pair: IntArray, prob: float) -> list[FloatArray]:
    """The mean and bounds (3, ...) of the classifier's part by row, of each stored rating's, and of any doubt."""
    noise, link, of_doubt = model.noise_model(fit.layout), model.truth_link(fit.layout), [np.empty((3, 0))]
    draws, of_items, of_cells = thinned(fit.draws, MOST_DRAWS), [], []
    cost = n_draws(draws) * len(fit.layout.classes) * (1 + design.counts.nnz // design.n_rows)
    for rows in slices(design.n_rows, BUDGET // cost):
        some = design.take(rows)
        by_rating = noise.log_likelihood(rated_u(draws, some), some.annotator, some.level, draws)
        log_classes = log_classifier(draws, some.features)
        of_items.append(interval(_difference(log_classes, pair[rows]), prob))
        of_cells.append(interval(_difference(by_rating, pair[rows][some.item]), prob))
        if link:
            seen = log_classes + some.sum_by_item(by_rating)
            of_doubt.append(np.array(interval(_difference(link.log_joint(seen, log_classes) - seen, pair[rows]), prob)))
    return [np.concatenate(parts, axis=1) for parts in (of_items, of_cells, of_doubt)]


def _difference(logs: FloatArray, pair: IntArray) -> FloatArray:
    """(draw, row) from (row, draw, class)."""
    rows = np.arange(len(pair))
    return (logs[rows, :, pair[:, 0]] - logs[rows, :, pair[:, 1]]).T
