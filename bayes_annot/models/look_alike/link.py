"""From what an item looks like to what it is."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Parameters
from bayes_annot.models.look_alike.ratios import log_mean_ratio, log_mean_ratio_gradient
from bayes_annot.models.look_alike.states import LooksAndClasses
from bayes_annot.models.parts.links import Link
from bayes_annot.models.parts.priors import Normal
from bayes_annot.numerics.blends import BLENDED, FAINT, N_LOOKS, BlendTables
from bayes_annot.numerics.mixture import TINY


@dataclass(frozen=True, eq=False, kw_only=True)
class SlipLink(Link):
    """The truth is the item's class, except that at times it slips to another, more often the harder the look.

    A slip goes to a class that looks alike, or to any class. `tilt` makes it favour some classes.
    """

    states: LooksAndClasses
    slip_rate: tuple[float, float]
    slip_by_look: tuple[float, ...]
    slips_to_alike: float
    tilt_sd: float

    dims: ClassVar = {"slip": ("look",)}

    @property
    def priors(self) -> tuple[Normal, ...]:
        tilt = Normal("tilt", 0, self.tilt_sd, (self.n_classes,), ("truth",))
        return Normal("slip_log_odds", logit(self.slip_rate[0]), self.slip_rate[1]), tilt

    @property
    def apparent(self) -> FloatArray:
        return np.tile(np.eye(self.n_classes), N_LOOKS)

    def derived(self, parameters: Parameters, sums: FloatArray) -> Parameters:
        log_odds = parameters["slip_log_odds"] - log_mean_ratio(parameters["tilt"])
        return {"slip": expit(log_odds[..., None] + np.array(self.slip_by_look))}

    def table(self, parameters: Parameters) -> FloatArray:
        table = self._tilted(self._untilted(parameters), parameters)
        return (table.reshape(*table.shape[:-3], -1, self.n_classes) + TINY).swapaxes(-1, -2)

    def log_table(self, parameters: Parameters) -> FloatArray:
        return np.log(self.table(parameters))

    def joint(self, parameters: Parameters, log_weights: FloatArray, table: Any) -> FloatArray:
        confusion, guesses, sway = table
        by_class, by_second = self.with_truth(parameters, log_weights)
        kept = 1 - np.insert(sway, 0, 0, axis=-1)
        guessed = sway[..., 2:] @ by_class[..., FAINT, :, :].sum(axis=-2)
        by_own = _over_looks(kept, by_class) @ confusion
        return by_own + _over_looks(sway[..., :2], by_second) + guessed[..., None] * guesses[..., None, :]

    def accuracy(self, parameters: Parameters, log_weights: FloatArray, table: BlendTables) -> FloatArray:
        """Return the trace (..., annotator) of `joint`, which is far cheaper."""
        confusion, guesses, sway = table
        by_class, by_second = self.with_truth(parameters, log_weights)
        kept = 1 - np.insert(sway, 0, 0, axis=-1)
        by_own = (kept * (_flat(confusion) @ _flat(by_class).swapaxes(-1, -2))).sum(axis=-1)
        by_naming = sway[..., :2] @ by_second.diagonal(0, -2, -1).sum(axis=-1)[..., None]
        guessed = sway[..., 2:] @ by_class[..., FAINT, :, :].sum(axis=-2)
        return by_own + by_naming[..., 0] + (guessed * guesses).sum(axis=-1)

    def with_truth(self, parameters: Parameters, log_weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return P(look, class, truth), and P(look, second class, truth) for the blended looks."""
        weights = np.exp(log_weights).reshape(*log_weights.shape[:-1], N_LOOKS, self.n_classes, 1)
        by_class = weights * self._tilted(self._untilted(parameters), parameters)
        second = self.states.second(parameters)[..., None, :, :]
        return by_class, second.swapaxes(-1, -2) @ by_class[..., BLENDED, :, :]

    def derivatives(self, parameters: Parameters, counts: Parameters) -> tuple[FloatArray, FloatArray]:
        """Return the gradient in the states' and the link's numbers, and about the diagonal of their information."""
        n = self.n_classes
        items = counts["states"].reshape(N_LOOKS, n)
        if "link" not in counts:
            gradient, information = self.states.derivatives(parameters, items, counts["second"], np.zeros(n))
            return np.r_[gradient, np.zeros(1 + n)], np.r_[information, np.zeros(1 + n)]

        gold = counts["link"].T.reshape(N_LOOKS, n, n)  # (look, class, truth)
        untilted, slip = self._untilted(parameters), parameters["slip"]
        table = self._tilted(untilted, parameters)
        expected = gold.sum(axis=-1, keepdims=True) * table
        by_entry = (gold - expected) / (untilted + TINY)

        by_destination = np.tensordot(slip, by_entry, 1)
        by_second = counts["second"] + self.slips_to_alike * by_destination * self.states.second(parameters)
        by_share = (1 - self.slips_to_alike) * by_destination.sum(axis=0) * parameters["class_shares"]
        gradient, information = self.states.derivatives(parameters, items, by_second, by_share)

        by_slip = (by_entry * (self._destination(parameters) - np.eye(n))).sum(axis=(1, 2)) @ (slip * (1 - slip))
        of_slip = gold.sum(axis=(1, 2)) @ (slip * (1 - slip))
        by_tilt, of_tilt = (gold - expected).sum(axis=(0, 1)), (expected * (1 - table)).sum(axis=(0, 1))
        by_tilt -= by_slip * log_mean_ratio_gradient(parameters["tilt"])
        return np.r_[gradient, by_slip, by_tilt], np.r_[information, of_slip, of_tilt]

    def _destination(self, parameters: Parameters) -> FloatArray:
        """Return where a slip goes, as (..., class, truth)."""
        anywhere = parameters["class_shares"][..., None, :]
        return self.slips_to_alike * self.states.second(parameters) + (1 - self.slips_to_alike) * anywhere

    def _untilted(self, parameters: Parameters) -> FloatArray:
        """Return P(truth | look, class) before the tilt, as (..., look, class, truth)."""
        slip = parameters["slip"][..., None, None]
        return (1 - slip) * np.eye(self.n_classes) + slip * self._destination(parameters)[..., None, :, :]

    def _tilted(self, table: FloatArray, parameters: Parameters) -> FloatArray:
        table = table * np.exp(parameters["tilt"])[..., None, None, :]
        return table / (table @ np.ones(self.n_classes))[..., None]


def _over_looks(weight: FloatArray, tables: FloatArray) -> FloatArray:
    """Return (..., annotator, truth, class): tables (..., look, class, truth) summed with weights (annotator, look)."""
    found = weight @ _flat(tables.swapaxes(-1, -2))
    return found.reshape(*found.shape[:-1], *tables.shape[-2:])


def _flat(array: FloatArray) -> FloatArray:
    return array.reshape(*array.shape[:-2], -1)
