"""What clusters and repeated reads add to the doubt that a model's draws show.

A model takes items as independent, and the classic models take repeated reads so too. By the infinitesimal jackknife,
a unit's influence on a posterior mean is the covariance, over the draws, of the quantity with the unit's log
likelihood (Giordano and Broderick). The variance that the model leaves out is the sum of the squared influences of
the cases, less that of the units that it took as independent. This needs only draws, so it serves every quantity.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.design import Design
from bayes_annot.models.draws import n_draws
from bayes_annot.results.chunks import BUDGET, over_draws, slices, thinned
from bayes_annot.results.estimates.cases import folds, has_repeats, is_clustered
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.intervals import mean_of_draws
from bayes_annot.results.record import Record

MOST_DRAWS = 400
"""Influences are measured on the draws that `thinned` keeps of this many."""


@dataclass(frozen=True, eq=False)
class DesignEffect:
    """For centred draws f of any quantity, f'Mf is a sum of squared influences, where M is one of these matrices."""

    mean: float
    """This is the mean design effect of all that the data speak of (Rao and Scott)."""
    of_units: FloatArray | None = None
    """This gives the variance that is due to the data, and not to the prior, if the units were independent."""
    departure: FloatArray | None = None
    """This gives what the cases add to that variance beyond the mean design effect."""

    def of(self, draws: FloatArray) -> FloatArray:
        """Return the factor by which each quantity's variance is too small."""
        if self.of_units is None or self.departure is None:
            return np.full(draws.shape[1:], max(self.mean, 1))
        kept = thinned({"": draws}, MOST_DRAWS)[""]
        centred = np.nan_to_num(kept - mean_of_draws(kept)).reshape(len(kept), -1)
        variance = centred.var(axis=0, ddof=1) + 1e-300
        due_to_data = (centred * (self.of_units @ centred)).sum(axis=0) / variance
        beyond_the_mean = (centred * (self.departure @ centred)).sum(axis=0) / variance
        excess = (self.mean - 1) * due_to_data.clip(0, 1) + beyond_the_mean
        return 1 + np.maximum(excess, 0).reshape(draws.shape[1:])


def modelled(fit: Record, draws: FloatArray, bounds: tuple[float, float] = (-np.inf, np.inf)) -> Estimate:
    """Estimate quantities of the population from their draws, whose spread is widened for the study's design.

    The draws are one for each of the fit's, or for each of `thinned(fit.draws, MOST_DRAWS)`.
    """
    if design_effect(fit) is None:
        return Estimate.of_draws(draws)
    return Estimate.of_draws(widened(fit, draws)).clipped(*bounds)


def widened(fit: Record, draws: FloatArray) -> FloatArray:
    """Spread such draws about their means, so that they have the variance that the design gives them."""
    if len(draws) == 1 or (effect := design_effect(fit)) is None:
        return draws
    mean = mean_of_draws(draws)
    return mean + (draws - mean) * np.sqrt(effect.of(draws))


def design_effect(fit: Record) -> DesignEffect | None:
    """Return what the design adds, or None if the draws hold all of it, as a bootstrap's do."""
    if fit.data is None:
        stored = fit.reported.attrs.get("design_effect")
        return None if stored is None else DesignEffect(float(stored))
    if fit.run.method == "bootstrap" or n_draws(fit.draws) < 4 or not (is_clustered(fit) or _ignores_repeats(fit)):
        return None
    return fit.cached("design effect", partial(_measured, fit))


def _ignores_repeats(fit: Record) -> bool:
    return not any(fit.design.repeat_correlation) and has_repeats(fit)


def _measured(fit: Record) -> DesignEffect:
    fold = folds(fit)
    n_folds, n = fold.max() + 1, min(n_draws(fit.draws), MOST_DRAWS)
    by_fold, of_units = np.zeros((n_folds, n)), np.zeros((n, n))
    for part in slices(len(fold), BUDGET // n):
        items = np.arange(part.start, part.stop)
        by_item = _log_likelihoods(fit, fit.design.take(fit.design.row[items]))
        by_fold += (
            sparse.csr_array((np.ones(len(items)), (fold[items], items - part.start)), (n_folds, len(items))) @ by_item
        )
        units = (_log_likelihoods(fit, read) for read in _reads(fit, items)) if _ignores_repeats(fit) else [by_item]
        of_units += sum(unit.T @ unit for unit in units)
    by_fold -= np.outer(np.bincount(fold) / len(fold), by_fold.sum(axis=0))
    of_cases = by_fold.T @ by_fold * n_folds / max(n_folds - 1, 1)
    if np.trace(of_units) < 1e-9:  # only a link varies, and there is no gold
        return DesignEffect(1.0)
    mean = float(np.trace(of_cases) / np.trace(of_units))

    # A draw's product with itself, or with its mirror image, is noise that would not average out.
    pair = np.arange(n) // 2
    share_held = len(fit.ratings) / fit.layout.usage.sum()  # a cluster's workers may hold most of the ratings
    scale = (pair != pair[:, None]) / ((n - 1) * (n - 2) * share_held)
    departure = (of_cases - mean * of_units) * scale
    # With far more parameters than draws the departures are mostly noise, so they are drawn toward zero.
    noise_variance = 4 * (departure**2).sum()
    return DesignEffect(mean, of_units * scale, departure / (1 + noise_variance / mean**2))


def _log_likelihoods(fit: Record, design: Design) -> FloatArray:
    """Return the rows' log likelihoods (row, draw), each less its mean over the draws."""
    draws = thinned(fit.draws, MOST_DRAWS)
    by_row = partial(fit.model.item_log_likelihood, design=design)
    found = over_draws(by_row, draws, fit.model.cost(draws, design))
    return (found - found.mean(axis=0)).T


def _reads(fit: Record, items: IntArray) -> Iterator[Design]:
    """Split these items into each annotator's first read of them, the second, and so on."""
    data, layout = fit.ratings, fit.layout
    chosen = np.flatnonzero((items[0] <= data.item_codes) & (data.item_codes <= items[-1]))
    item, annotator = data.item_codes[chosen], data.annotator_codes[chosen]
    cell = annotator * layout.n_levels + layout.scale.responses(data)[chosen]
    for _, own in pd.Series(cell).groupby(pd.Series(cell).groupby([item, annotator]).cumcount()):
        rated, row = np.unique(item[own.index], return_inverse=True)
        counts = sparse.csr_array((np.ones(len(own)), (row, own)), (len(rated), layout.usage.size))
        yield replace(fit.design.take(fit.design.row[rated]), counts=counts)
