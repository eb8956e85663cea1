"""Annotators' pooled effects and their thresholds, compiled. `by_x` is the slope of the log posterior in x."""

import math

import numpy as np

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.numerics.compiled.cache import compiled

HALF_LOG_TAU = math.log(math.tau) / 2


@compiled
def pooled(
    raw: FloatArray, typical: FloatArray, log_spread: FloatArray, kind: IntArray, centring: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """The effects behind their partly centred form `raw`, and the log density of `raw`.

    The slopes need the standard score z = (raw − centring × typical) × shrink, and shrink = spread^(−centring).
    """
    effects, z, shrink = np.empty(raw.shape), np.empty(raw.shape), np.empty((len(raw), len(log_spread)))
    spread, log_density = np.exp(log_spread), -raw.size * HALF_LOG_TAU
    for j in range(len(raw)):
        for k in range(len(spread)):
            shrink[j, k] = math.exp(-centring[j] * log_spread[k])
        for e in range(len(kind)):
            z[j, e] = (raw[j, e] - centring[j] * typical[e]) * shrink[j, kind[e]]
            effects[j, e] = typical[e] + z[j, e] * spread[kind[e]]
            log_density -= z[j, e] ** 2 / 2 + centring[j] * log_spread[kind[e]]
    return effects, np.asarray(log_density), z, shrink


@compiled
def pooled_slopes(
    log_spread: FloatArray,
    kind: IntArray,
    centring: FloatArray,
    z: FloatArray,
    shrink: FloatArray,
    by_effects: FloatArray,
    by_density: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    by_raw, by_typical, by_log_spread = np.empty(z.shape), np.zeros(len(kind)), np.zeros(len(log_spread))
    spread, share = np.exp(log_spread), by_density.item()
    for j in range(len(z)):
        for e in range(len(kind)):
            through_effect = by_effects[j, e] * spread[kind[e]]
            by_z = through_effect - share * z[j, e]
            by_raw[j, e] = by_z * shrink[j, kind[e]]
            by_typical[e] += by_effects[j, e] - centring[j] * by_raw[j, e]
            by_log_spread[kind[e]] += through_effect * z[j, e] - centring[j] * (by_z * z[j, e] + share)
    return by_raw, by_typical, by_log_spread


@compiled
def normal_prior(x: FloatArray, mean: FloatArray, sd: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The log density of independent normals, and its slope."""
    log_density, slope = 0.0, np.empty(len(x))
    for i in range(len(x)):
        z = (x[i] - mean[i]) / sd[i]
        log_density -= z * z / 2 + math.log(sd[i]) + HALF_LOG_TAU
        slope[i] = -z / sd[i]
    return np.asarray(log_density), slope


@compiled
def thresholds(
    leniency: FloatArray, spacing: FloatArray, pattern: FloatArray, basis: FloatArray, steps: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Thresholds (annotator, boundary) and the gaps between them, as in `tables.thresholds`."""
    values, gaps = np.empty((len(leniency), steps.shape[1])), np.empty((len(leniency), len(steps)))
    for j in range(len(leniency)):
        for b in range(steps.shape[1]):
            values[j, b] = -leniency[j]
        for g in range(len(steps)):
            log_gap = spacing[j]
            for e in range(len(basis)):
                log_gap += pattern[j, e] * basis[e, g]
            gaps[j, g] = math.exp(log_gap)
            for b in range(steps.shape[1]):
                values[j, b] += gaps[j, g] * steps[g, b]
    return values, gaps


@compiled
def threshold_slopes(
    basis: FloatArray, steps: FloatArray, gaps: FloatArray, by_value: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    by_leniency, by_spacing, by_pattern = np.zeros(len(gaps)), np.zeros(len(gaps)), np.zeros((len(gaps), len(basis)))
    for j in range(len(gaps)):
        for b in range(steps.shape[1]):
            by_leniency[j] -= by_value[j, b]
        for g in range(len(steps)):
            by_log_gap = 0.0
            for b in range(steps.shape[1]):
                by_log_gap += by_value[j, b] * steps[g, b] * gaps[j, g]
            by_spacing[j] += by_log_gap
            for e in range(len(basis)):
                by_pattern[j, e] += by_log_gap * basis[e, g]
    return by_leniency, by_spacing, by_pattern
