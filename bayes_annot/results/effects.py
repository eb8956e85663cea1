"""The coefficients of a fit's formulas."""

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray
from bayes_annot.errors import DataError
from bayes_annot.models.draws import Draws
from bayes_annot.models.mixture import Mixture
from bayes_annot.results.estimates.design_effect import widened
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.record import Record


def effect_table(fit: Record, prob: float) -> pd.DataFrame:
    """Tabulate each coefficient with its interval, and the probability that it is above zero."""
    if not (isinstance(fit.model, Mixture) and fit.model.terms):
        raise DataError('This fit has no formulas, and so no effects. Fit with formulas=, like {"truth": "site"}.')
    found: Draws = {}
    rows = []
    for role, terms in fit.model.terms.items():
        draws = fit.values[terms.coefficients]
        if draws.ndim == 3:
            first, *others = fit.layout.classes
            rows += [(role, f"{name}: {label} against {first}") for label in others for name in terms.names]
            draws = (draws[:, 1:] - draws[:, :1]).reshape(len(draws), -1)
        else:
            rows += [(role, name) for name in terms.names]
        found[role] = draws
    return coefficient_table(widened(fit, np.hstack(list(found.values()))), rows, prob)


def coefficient_table(draws: FloatArray, rows: list[tuple[str, str]], prob: float) -> pd.DataFrame:
    """Summarise draws (draw, coefficient), whose `rows` name each one's formula and term."""
    columns = Estimate.of_draws(draws).columns(prob)
    columns["probability"] = (draws > 0).mean(axis=0) if len(draws) > 1 else columns["low"]
    return pd.DataFrame(columns, pd.MultiIndex.from_tuples(rows, names=["formula", "term"]))
