"""Sensitivity, specificity and predictive values, when one level and those above it are called positive."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.scale import Scale
from bayes_annot.data.values import cut_position
from bayes_annot.errors import DataError
from bayes_annot.results.curves import level_tables
from bayes_annot.results.estimates.augmented import Counts
from bayes_annot.results.estimates.counted import Measure, rates
from bayes_annot.results.estimates.design_effect import modelled
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.estimates.routes import by_annotator, without_link_draws
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record


def operating_point(fit: Record, level: Any, prob: float) -> pd.DataFrame:
    """Tabulate each annotator's sensitivity, specificity and predictive values, each with its interval."""
    fit.require_binary("An operating point")
    check_prob(prob)
    cut = Cut.at(fit, level)
    columns: dict[str, Any] = {}
    for name, estimate in cut.estimates().items():
        columns |= estimate.columns(prob, name, f"{name}_")
    return pd.DataFrame(columns, fit.annotator_ids[cut.who])


@dataclass(frozen=True, eq=False)
class Cut:
    """A cut says where some annotators' ratings begin to be called positive."""

    fit: Record
    who: IntArray
    first: IntArray
    """For each of the fit's annotators, this is the position of the lowest level that is called positive."""

    @classmethod
    def at(cls, fit: Record, level: Any, who: IntArray | None = None) -> Self:
        """Take one level for all, or a mapping by annotator. By default the cut is for all who have a level."""
        ids, scale = fit.annotator_ids, fit.layout.scale
        if isinstance(level, Mapping | pd.Series):
            named = positions(ids, list(level.keys()), "annotator").tolist()
            levels = dict(zip(named, (value for _, value in level.items()), strict=True))
        elif scale.own and len(scale.own.scales) > 1:
            raise DataError(
                "The annotators have scales of their own. Give a level for each, as a mapping by annotator."
            )
        elif pd.api.types.is_list_like(level):
            raise DataError("Give one level, the lowest that is called positive, or a mapping from annotator to level.")
        else:
            levels = dict.fromkeys(range(len(ids)), level)
        who = np.array(list(levels)) if who is None else who
        if lacking := [position for position in who if position not in levels]:
            raise DataError(f"The mapping has no level for {listed(ids[lacking])}. Give one for each annotator.")
        position_of = {one: _first_positive(scale, one) for one in set(levels.values())}
        first = np.zeros(len(ids), dtype=int)
        first[who] = [position_of[levels[position]] for position in who]
        if fit.data is None:
            _require_whole_bins(fit, who, first[who])
        return cls(fit, who, first)

    @property
    def calls(self) -> BoolArray:
        """This marks the ratings that are called positive."""
        data = self.fit.ratings
        return data.level_codes >= self.first[data.annotator_codes]

    def estimates(self) -> dict[str, Estimate]:
        """Return the annotators' sensitivity, specificity and predictive values."""
        found = {}
        for name, draws in self.draws().items():
            of_model = modelled(self.fit, without_link_draws(self.fit, draws), (0, 1))
            found[name] = by_annotator(self.fit, self.who, of_model, self.measure(name))
        return found

    def draws(self) -> dict[str, FloatArray]:
        """Return the model's draws (draw, annotator) of each of the four rates."""
        fit = self.fit
        tables = level_tables(fit.model, fit.draws, fit.layout, fit.design_if_any, self.who)
        called = (tables * _called_positive(fit, self.first)[self.who]).sum(axis=-1)
        prevalence = fit.values["prevalence"].reshape(len(fit.values["prevalence"]), -1)[:, -1:]
        return _rates(called, prevalence)

    def measure(self, name: str) -> Measure:
        """Return the way to count one of those rates. Each bin is split into its negative and positive calls."""
        fit = self.fit
        levels = None if fit.data is None else 2 * fit.layout.scale.responses(fit.data).astype(int) + self.calls

        def score(counts: Counts, who: IntArray) -> FloatArray:
            if levels is None:
                is_called = _called_positive(fit, self.first)[who]
            else:
                is_called = np.resize([0.0, 1.0], counts.table.shape[-1])
            by_class = counts.table.sum(axis=-1)
            return _rates((rates(counts) * is_called).sum(axis=-1), by_class[..., 1] / by_class.sum(axis=-1))[name]

        return Measure(score, levels)


def _rates(called: FloatArray, prevalence: FloatArray) -> dict[str, FloatArray]:
    """Work out the four rates from the share (..., class) that is called positive."""
    sensitivity, specificity = called[..., 1], 1 - called[..., 0]
    true_positive, false_positive = prevalence * sensitivity, (1 - prevalence) * (1 - specificity)
    true_negative, false_negative = (1 - prevalence) * specificity, prevalence * (1 - sensitivity)
    with np.errstate(invalid="ignore"):
        ppv = true_positive / (true_positive + false_positive)
        npv = true_negative / (true_negative + false_negative)
    return {"sensitivity": sensitivity, "specificity": specificity, "ppv": ppv, "npv": npv}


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
    says, chances = data.level_codes >= first[data.annotator_codes], fit.soft_labels[data.item_codes]

    def divided(weights: FloatArray, otherwise: FloatArray, worth: float) -> FloatArray:
        yes, total = (np.bincount(cell, own, share.size).reshape(shape) for own in (weights * says, weights))
        return (yes + worth * otherwise) / (total + worth)

    overall = divided(np.ones(len(cell)), share, 1e-9)
    return np.stack([divided(own, overall, 1.0) for own in chances.T], axis=1)
