"""The chances of each answer, under draws of the model's parameters."""

import numpy as np
from scipy.special import expit

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.models.draws import Draws
from bayes_annot.models.preference.layout import UNSEEN, Comparisons
from bayes_annot.numerics.noise import unit_noise


def answer_chances(lead: FloatArray, threshold: FloatArray) -> FloatArray:
    """Return the chances of left, tie and right, along a new last axis."""
    left, right = expit(lead - threshold), expit(-lead - threshold)
    return np.stack([left, np.maximum(1 - left - right, 0) * (threshold > 0), right], axis=-1)


def of_annotators(draws: Draws, n_annotators: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each annotator's discrimination, position bias and threshold of a tie, each as (draw, annotator)."""
    shape = len(draws["score"]), n_annotators
    discrimination, position, log_tie = (
        np.broadcast_to(draws.get(name, _typical(draws, name)), shape)
        for name in ("discrimination", "position_bias", "log_tie")
    )
    return discrimination, position, np.exp(log_tie)


def chances(draws: Draws, pair: Comparisons) -> FloatArray:
    """Return the chances (draw, comparison, answer).

    An effect that the fit has not seen is drawn from its population. The noise is the same for every comparison, so a
    comparison's chances do not depend on which others are asked with it.
    """
    noise = iter(unit_noise(len(draws["score"]), 10, np.random.default_rng(0)).T)

    def effect(name: str, of: IntArray) -> FloatArray:
        unseen = _typical(draws, name) + spread_of(draws, name) * next(noise)[:, None]
        return np.where(of == UNSEEN, unseen, draws[name][:, of]) if name in draws else unseen

    gap = draws["score"][:, pair.left] - draws["score"][:, pair.right]
    gap = gap + effect("prompt_effect", pair.left_cell) - effect("prompt_effect", pair.right_cell)
    favour = effect("favour", pair.left) - effect("favour", pair.right)
    favour = favour + effect("prompt_favour", pair.left_cell) - effect("prompt_favour", pair.right_cell)
    gap = gap + favour * pair.is_judge
    lead = effect("discrimination", pair.annotator) * gap + effect("position_bias", pair.annotator)
    if "bias_standard" in draws:
        lead = lead + draws["bias_standard"] @ pair.terms.T
    return answer_chances(lead, np.exp(effect("log_tie", pair.annotator) + effect("prompt_tie", pair.prompt)))


def spread_of(draws: Draws, name: str) -> FloatArray:
    """Return an effect's standard deviation as (draw or 1, 1). It is zero for an effect that the fit lacks."""
    return np.reshape(draws.get(f"spread_{name}", 0.0), (-1, 1))


def _typical(draws: Draws, name: str) -> FloatArray:
    """Return an effect's mean as (draw or 1, 1). Without ties, the threshold is zero."""
    otherwise = {"discrimination": 1.0, "log_tie": -np.inf}.get(name, 0.0)
    return np.reshape(draws.get(f"typical_{name}", otherwise), (-1, 1))
