"""Normal priors and annotators' thresholds, compiled. `by_x` is the gradient of the log posterior in x."""

import math

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled

HALF_LOG_TAU = math.log(math.tau) / 2


@compiled
def normals(
    x: FloatArray, mean: FloatArray, log_sd: FloatArray, mean_at: IntArray, sd_at: IntArray, centring: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the normal variables whose partly centred form is `x`, and the log density of `x`.

    A variable's mean is x[mean_at] or, where that place is negative, `mean`. The same goes for its log sd. The third
    result is kept for the gradient: each variable's standard score, its sd, and sd^(−centring).
    """
    values, kept = np.empty(len(x)), np.empty((len(x), 3))
    log_density = -len(x) * HALF_LOG_TAU
    for i in range(len(x)):
        own_mean = mean[i] if mean_at[i] < 0 else x[mean_at[i]]
        own_log_sd = log_sd[i] if sd_at[i] < 0 else x[sd_at[i]]
        sd, shrink = math.exp(own_log_sd), math.exp(-centring[i] * own_log_sd)
        z = (x[i] - centring[i] * own_mean) * shrink
        values[i] = own_mean + z * sd
        log_density -= z * z / 2 + centring[i] * own_log_sd
        kept[i, 0], kept[i, 1], kept[i, 2] = z, sd, shrink
    return values, np.asarray(log_density), kept


@compiled
def normal_gradient(
    mean_at: IntArray,
    sd_at: IntArray,
    centring: FloatArray,
    kept: FloatArray,
    by_values: FloatArray,
    by_density: FloatArray,
) -> tuple[FloatArray]:
    """Return the gradient in `x`."""
    by_x, share = np.zeros(len(kept)), by_density.item()
    for i in range(len(kept)):
        z, sd, shrink = kept[i, 0], kept[i, 1], kept[i, 2]
        through_value = by_values[i] * sd
        by_z = through_value - share * z
        by_x[i] += by_z * shrink
        if mean_at[i] >= 0:
            by_x[mean_at[i]] += by_values[i] - centring[i] * by_z * shrink
        if sd_at[i] >= 0:
            by_x[sd_at[i]] += through_value * z - centring[i] * (by_z * z + share)
    return (by_x,)


@compiled
def thresholds(
    leniency: FloatArray, spacing: FloatArray, pattern: FloatArray, basis: FloatArray, steps: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the thresholds (annotator, boundary) of `numerics.thresholds`, and the gaps between them."""
    values, gaps = np.empty((len(leniency), steps.shape[1])), np.empty((len(leniency), len(steps)))
    for j in range(len(leniency)):
        for b in range(steps.shape[1]):
            values[j, b] = -leniency[j]
        for g in range(len(steps)):
            log_gap = spacing[j]
            for term in range(len(basis)):
                log_gap += pattern[j, term] * basis[term, g]
            gaps[j, g] = math.exp(log_gap)
            for b in range(steps.shape[1]):
                values[j, b] += gaps[j, g] * steps[g, b]
    return values, gaps


@compiled
def threshold_gradients(
    basis: FloatArray, steps: FloatArray, gaps: FloatArray, by_value: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the gradients in the leniency, the spacing and the pattern."""
    by_leniency, by_spacing, by_pattern = np.zeros(len(gaps)), np.zeros(len(gaps)), np.zeros((len(gaps), len(basis)))
    for j in range(len(gaps)):
        for b in range(steps.shape[1]):
            by_leniency[j] -= by_value[j, b]
        for g in range(len(steps)):
            by_log_gap = 0.0
            for b in range(steps.shape[1]):
                by_log_gap += by_value[j, b] * steps[g, b] * gaps[j, g]
            by_spacing[j] += by_log_gap
            for term in range(len(basis)):
                by_pattern[j, term] += by_log_gap * basis[term, g]
    return by_leniency, by_spacing, by_pattern
