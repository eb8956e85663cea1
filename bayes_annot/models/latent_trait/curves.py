"""The ROC curve of what an annotator perceives, before they cut it into levels."""

import numpy as np
from scipy.special import ndtr

from bayes_annot.arrays import FloatArray
from bayes_annot.models.draws import Draws
from bayes_annot.models.latent_trait.trait import Trait
from bayes_annot.numerics import bivariate
from bayes_annot.numerics.backend import Backend
from bayes_annot.numerics.mixture import TINY


def by_class_at(draws: Draws, trait: Trait, thresholds: FloatArray) -> FloatArray:
    """Return P(level | class) as (draw, annotator, class, level) for any thresholds, in closed form."""
    centre, sd, upper_share, cut = np.broadcast_arrays(*trait.components(draws), draws["cut"])
    means, shares = np.stack([-centre, centre]), np.stack([1 - upper_share, upper_share])  # (component, draw)
    discrimination = draws["discrimination"]

    # Within a component, what is perceived and the variable whose sign is the truth are a bivariate normal.
    truth_sd = np.hypot(sd, 1 / draws["slope"])
    perceived_sd = np.sqrt(1 + (discrimination * sd[:, None]) ** 2 + draws.get("loading", 0) ** 2)
    correlation = np.clip(discrimination * (sd**2 / truth_sd)[:, None] / perceived_sd, -0.999999, 0.999999)
    edges = (thresholds - (discrimination * means[..., None])[..., None]) / perceived_sd[..., None]
    return bivariate.level_probabilities(shares, edges, correlation, np.clip((cut - means) / truth_sd, -5, 5))


def by_class_on_grid(draws: Draws, trait: Trait, joint: FloatArray, thresholds: FloatArray) -> FloatArray:
    """Return the same from P(class, node), for a link that is a mixture over the questions and has no closed form."""
    given_class = (joint + TINY) / (joint + TINY).sum(axis=-1, keepdims=True)
    noise_sd = np.hypot(1, draws.get("loading", np.zeros(1)))[..., None]
    below = np.zeros(())
    for weight, node in zip(np.moveaxis(given_class, -1, 0), trait.nodes, strict=True):
        at_node = ndtr((thresholds - draws["discrimination"][..., None] * node) / noise_sd)
        below = below + weight[:, None, :, None] * at_node[:, :, None]
    return np.diff(below, prepend=0, append=1).clip(0)


def latent_auc(draws: Draws, trait: Trait, joint: FloatArray, xp: Backend) -> FloatArray:
    """Return the AUC (draw, annotator) of what is perceived, from P(class, node).

    It is a sum over the gaps between a positive item's trait and a negative's, whose distribution is a convolution.
    """
    given_class = joint / joint.sum(axis=-1, keepdims=True)
    length = 2 * trait.size
    spectrum = np.fft.rfft(given_class[:, 1], length) * np.fft.rfft(given_class[:, 0, ::-1], length)
    by_gap = np.fft.irfft(spectrum)[:, :-1]
    gaps = np.linspace(-2, 2, length - 1) * trait.reach
    signal = draws["discrimination"] / np.hypot(1, draws.get("loading", 0)) / np.sqrt(2)
    wins = xp.normal_cdf(signal[..., None] * gaps)
    return by_gap @ wins[0].T if len(wins) == 1 else (wins @ by_gap[..., None])[..., 0]
