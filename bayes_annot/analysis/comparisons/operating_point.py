"""Sensitivity, specificity and predictive values, when one level and those above it are called positive."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.scale import Scale
from bayes_annot.data.values import cut_position
from bayes_annot.errors import DataError
from bayes_annot.results import clusters
from bayes_annot.results.chunks import thinned
from bayes_annot.results.curves import level_tables
from bayes_annot.results.intervals import check_prob, interval
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record

MOST_DRAWS = 1000


def operating_point(fit: Record, level: Any, prob: float) -> pd.DataFrame:
    fit.require_binary("An operating point")
    check_prob(prob)
    ids, scale = fit.annotator_ids, fit.layout.scale
    if isinstance(level, Mapping | pd.Series):
        who, levels = positions(ids, list(level.keys()), "annotator"), [value for _, value in level.items()]
    elif scale.own and len(scale.own.scales) > 1:
        raise DataError("The annotators have scales of their own. Give a level for each, as a mapping by annotator.")
    else:
        who, levels = np.arange(len(ids)), [level] * len(ids)
    first = np.zeros(len(ids), dtype=int)
    first[who] = list(map({one: _first_positive(scale, one) for one in set(levels)}.get, levels))
    if fit.data is None:
        _require_whole_bins(fit, who, first[who])
    values = thinned(fit.values, MOST_DRAWS)
    tables = level_tables(fit.model, fit.parameters_among(values), fit.layout, fit.design_if_any, who)
    called = (tables * _called_positive(fit, first)[who]).sum(axis=-1)
    share = values["prevalence"].reshape(len(values["prevalence"]), -1)[:, -1:]
    sensitivity, specificity = called[..., 1], 1 - called[..., 0]
    if clusters.is_clustered(fit):
        data, chances = fit.ratings, clusters.soft_labels(fit)[fit.ratings.item_codes]
        says = data.level_codes >= first[data.annotator_codes]
        influences = (clusters.mean_influence(fit, says.astype(float), own)[:, who] for own in chances.T)
        pairs = zip((specificity, sensitivity), influences, strict=True)
        specificity, sensitivity = (clusters.widened(fit, *pair).clip(0, 1) for pair in pairs)
        share = clusters.widened(fit, share, clusters.share_influence(fit)[:, 1:]).clip(0, 1)
    with np.errstate(invalid="ignore"):
        rates = {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "ppv": share * sensitivity / (share * sensitivity + (1 - share) * (1 - specificity)),
            "npv": (1 - share) * specificity / ((1 - share) * specificity + share * (1 - sensitivity)),
        }
    columns: dict[str, Any] = {}
    for name, draws in rates.items():
        estimate, low, high = interval(draws, prob)
        if fit.run.method in ("ml", "map"):  # draws of a link alone leave out all doubt about the annotator
            low = high = np.full_like(estimate, np.nan)
        columns |= {name: estimate, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(columns, ids[who])


def _first_positive(scale: Scale, level: Any) -> int:
    """The position of the lowest level that is called positive. A number may lie between two levels."""
    position = cut_position(scale, level)
    if position < 1:
        raise DataError(f"The level {shown(level)} does not divide the scale. Give one of {listed(scale.levels[1:])}.")
    return position


def _require_whole_bins(fit: Record, who: IntArray, first: IntArray) -> None:
    """Only the ratings show how a cut divides the bin that it falls in."""
    scale = fit.layout.scale
    for annotator, position in zip(who, first, strict=True):
        if scale.own:
            bins = scale.own.of(annotator).bins
            starts = [part.first for part in bins]
            divides = any(part.first < scale.levels[position] <= part.last for part in bins)
        else:
            starts = [scale.levels[start] for start in scale.bin_starts or ()]
            divides = scale.bins[position] == scale.bins[position - 1]
        if divides:
            raise DataError(
                f"For {shown(fit.annotator_ids[annotator])} this level falls inside a bin, which a fit without its "
                f"ratings cannot divide. Give a level at which a bin begins: {listed(starts[1:], 20)}. Or fit again "
                f"with an edge there, in {option('bins')}."
            )


def _called_positive(fit: Record, first: np.ndarray) -> FloatArray:
    """(annotator, class, response): the share that is called positive. Where the cut falls inside a bin, the
    annotator's own ratings in that bin divide it, for each class."""
    scale, shape, data = fit.layout.scale, fit.layout.usage.shape, fit.data
    everyone = np.arange(shape[0])
    if scale.own:
        share = (scale.own.medians >= scale.numbers[first, None]).astype(float)
    else:
        above: BoolArray = np.arange(len(scale.levels)) >= first[:, None]
        share = np.add.reduceat(above * 1.0, np.searchsorted(scale.bins, range(shape[1])), 1) / np.bincount(scale.bins)
    if data is None or (scale.own is None and scale.bin_starts is None):
        return share[everyone, None]
    cell = np.ravel_multi_index((data.annotator_codes, scale.responses(data)), shape)
    says, chances = data.level_codes >= first[data.annotator_codes], clusters.soft_labels(fit)[data.item_codes]

    def divided(weights: FloatArray, otherwise: FloatArray, worth: float) -> FloatArray:
        yes, total = (np.bincount(cell, own, share.size).reshape(shape) for own in (weights * says, weights))
        return (yes + worth * otherwise) / (total + worth)

    overall = divided(np.ones(len(cell)), share, 1e-9)
    return np.stack([divided(own, overall, 1.0) for own in chances.T], axis=1)
