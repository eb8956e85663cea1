"""How good each annotator of pairs is, and which side they lean to."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from bayes_annot.arrays import FloatArray
from bayes_annot.data.pairs import TIE
from bayes_annot.errors import DataError
from bayes_annot.models.draws import Draws
from bayes_annot.models.preference.answers import of_annotators, spread_of
from bayes_annot.models.preference.layout import PairLayout
from bayes_annot.numerics.noise import unit_noise
from bayes_annot.results.chunks import over_draws
from bayes_annot.results.effects import coefficient_table
from bayes_annot.results.intervals import quantiles, tails
from bayes_annot.results.pairs.record import PairRecord
from bayes_annot.results.pairs.standings import unit
from bayes_annot.results.verdicts import GOOD, Evidence, is_constant

N_GAPS = 16
"""The usual pairs are merged into this many, by their gaps."""


def annotator_table(fit: PairRecord, prob: float) -> pd.DataFrame:
    """Tabulate each annotator's accuracy and position bias with their intervals, and a verdict."""
    layout, shares, n_draws = fit.layout, tails(prob), len(fit.draws["score"])
    cost = 4 * N_GAPS * len(layout.annotators) + len(layout.usual_pairs)
    accuracy = fit.cached("accuracy", lambda: over_draws(partial(_accuracy, layout), fit.best_draws, cost))
    low, high = quantiles(accuracy[:n_draws], shares)
    position = of_annotators(fit.draws, len(layout.annotators))[1]
    if not fit.draws.keys() & {"position_bias", "typical_position_bias"}:
        position = np.full_like(position, np.nan)
    position_low, position_high = quantiles(position, shares)

    n_untied = layout.n_answers - layout.usage[:, TIE]
    chance_error = 0.5 / np.sqrt(np.maximum(n_untied, 1))
    is_own = "discrimination" in fit.draws or len(layout.annotators) == 1
    skill = accuracy if is_own else np.full_like(accuracy, np.nan)  # otherwise the model takes all to be alike
    evidence = Evidence(skill, np.full(len(n_untied), 0.5), chance_error, n_untied, GOOD["auc"])
    columns = {
        "accuracy": accuracy.mean(axis=0),
        "low": low,
        "high": high,
        "n_comparisons": layout.n_answers,
        "verdict": evidence.verdicts(low, high, is_constant(layout.usage.astype(float)) & layout.has_order),
        "position_bias": position.mean(axis=0),
        "position_low": position_low,
        "position_high": position_high,
    }
    if layout.has_ties:
        columns["ties"] = layout.usage[:, TIE] / layout.n_answers
    return pd.DataFrame(columns, layout.annotators)


def bias_table(fit: PairRecord, prob: float) -> pd.DataFrame:
    """Tabulate the coefficients of the formula for bias."""
    if fit.layout.terms is None:
        raise DataError('This fit has no formula, and so no effects. Fit with formulas=, like {"bias": "longer"}.')
    return coefficient_table(fit.draws["bias_coefficients"], [("bias", name) for name in fit.layout.terms.names], prob)


def _accuracy(layout: PairLayout, draws: Draws) -> FloatArray:
    """Return the share (draw, annotator) of untied answers that go to the better object.

    All are measured on the same pairs, on new prompts, and in both orders.
    """
    left, right = layout.usual_pairs.T
    noise = np.sqrt(2) * unit_noise(len(left), 2, np.random.default_rng(0)).T
    of_prompts, of_favours = spread_of(draws, "prompt_effect"), spread_of(draws, "prompt_favour")
    gap = draws["score"][:, left] - draws["score"][:, right] + of_prompts * noise[0]
    toward_the_better = np.sign(unit(layout, draws) * gap)

    def merged(seen: FloatArray) -> FloatArray:
        return np.sort(toward_the_better * seen, axis=1).reshape(len(seen), 1, N_GAPS, -1).mean(axis=-1)

    seen = merged(gap)  # (draw, annotator or 1, gap)
    if layout.is_reference.any():
        favour = draws.get("favour", 0 * draws["score"])
        favoured = merged(gap + favour[:, left] - favour[:, right] + of_favours * noise[1])
        seen = np.where(layout.is_reference[:, None], seen, favoured)
    discrimination, position, threshold = (part[..., None] for part in of_annotators(draws, len(layout.annotators)))
    leads = [discrimination * seen + side * position for side in (-1, 1)]
    better, worse = (
        np.sum([expit(sign * lead - threshold).sum(axis=-1) for lead in leads], axis=0) for sign in (1, -1)
    )
    return better / (better + worse)
