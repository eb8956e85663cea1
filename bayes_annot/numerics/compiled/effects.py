"""Annotators' pooled effects and their thresholds, compiled. `by_x` is the gradient of the log posterior in x."""

import math

import numpy as np

from bayes_annot.arrays import FloatArray
from bayes_annot.numerics.compiled.cache import compiled

HALF_LOG_TAU = math.log(math.tau) / 2


@compiled
def pooled(
    raw: FloatArray, typical: FloatArray, spread: FloatArray, centring: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the effects (annotator, term) behind their partly centred form `raw`, and the log density of `raw`.

    The third result is kept for the gradients: spread^(−centring), by annotator.
    """
    effects, shrink = np.empty(raw.shape), np.empty(len(raw))
    sd = spread.item()
    log_sd = math.log(sd)
    log_density = -raw.size * HALF_LOG_TAU
    for j in range(len(raw)):
        shrink[j] = math.exp(-centring[j] * log_sd)
        for term in range(raw.shape[1]):
            z = (raw[j, term] - centring[j] * typical[term]) * shrink[j]
            effects[j, term] = typical[term] + z * sd
            log_density -= z * z / 2 + centring[j] * log_sd
    return effects, np.asarray(log_density), shrink


@compiled
def pooled_gradients(
    raw: FloatArray,
    typical: FloatArray,
    spread: FloatArray,
    centring: FloatArray,
    shrink: FloatArray,
    by_effects: FloatArray,
    by_density: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the gradients in the first three arguments."""
    by_raw, by_typical = np.empty(raw.shape), np.zeros(len(typical))
    sd, share = spread.item(), by_density.item()
    by_log_sd = 0.0
    for j in range(len(raw)):
        for term in range(raw.shape[1]):
            z = (raw[j, term] - centring[j] * typical[term]) * shrink[j]
            through_effect = by_effects[j, term] * sd
            by_z = through_effect - share * z
            by_raw[j, term] = by_z * shrink[j]
            by_typical[term] += by_effects[j, term] - centring[j] * by_raw[j, term]
            by_log_sd += through_effect * z - centring[j] * (by_z * z + share)
    return by_raw, by_typical, np.asarray(by_log_sd / sd)


@compiled
def normal_prior(x: FloatArray, mean: FloatArray, sd: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log density of independent normals, and its gradient."""
    log_density, gradient = 0.0, np.empty(len(x))
    for i in range(len(x)):
        z = (x[i] - mean[i]) / sd[i]
        log_density -= z * z / 2 + math.log(sd[i]) + HALF_LOG_TAU
        gradient[i] = -z / sd[i]
    return np.asarray(log_density), gradient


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
