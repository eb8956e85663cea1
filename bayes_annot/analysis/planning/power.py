"""The power of the next reader study, from the variances that a pilot shows (Hillis, Obuchowski and Berbaum 2011)."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bayes_annot.analysis.comparisons.contrasts import Comparison, check_margin
from bayes_annot.analysis.comparisons.readers import ReaderDifferences
from bayes_annot.errors import DataError
from bayes_annot.results.estimates.counted import verified_cases
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.record import Record
from bayes_annot.signatures import check_numbers

FEWEST_READERS = 3
FEWEST_VERIFIED = 10
"""A pilot needs gold for this many cases of each class."""
USUAL_READERS = (4, 6, 8, 12, 16, 20)
USUAL_MULTIPLES = (0.5, 1, 1.5, 2, 3, 4, 6, 8)
"""By default, the numbers of items are these multiples of the pilot's."""


def power(
    fit: Record,
    a: Any,
    b: Any,
    *,
    by: Any,
    readers: Any,
    items: Any,
    difference: float | None,
    margin: float | None,
    prob: float,
    score: str | None = None,
    level: Any = None,
) -> pd.DataFrame:
    """Tabulate the power and the standard error of the contrast for readers at large, at each size of study."""
    fit.require_binary("Sizing a study")
    check_prob(prob)
    check_margin(margin)
    if difference is not None:
        check_numbers("difference", difference, 1, lambda x: abs(x) < 1, "the true difference in score, like 0.05")
    n_items = fit.run.size["items"]
    usual_items = [round(n_items * multiple) for multiple in USUAL_MULTIPLES]
    sizes = _sizes("readers", readers, USUAL_READERS), _sizes("items", items, usual_items)
    pilot = _pilot(Comparison.of(fit, a, b, "any", "population", by, score, level))

    index = pd.MultiIndex.from_product(sizes, names=["readers", "items"])
    studies = [pilot.for_size(n_readers, n / n_items) for n_readers, n in index]
    se, freedom = np.array([(study.se, study.freedom) for study in studies]).T
    effect = (pilot.mean if difference is None else difference) + (margin or 0)
    critical = stats.t.ppf((1 + prob) / 2, freedom)
    chance = stats.nct.sf(critical, freedom, effect / se)
    if margin is None:  # the test is two-sided
        chance += stats.nct.sf(critical, freedom, -effect / se)
    return pd.DataFrame({"power": chance.clip(0, 1), "se": se}, index)


def _sizes(name: str, given: Any, usual: Any) -> list[int]:
    sizes = usual if given is None else list(given) if pd.api.types.is_list_like(given) else [given]
    if not sizes or not all(isinstance(size, Integral) and 2 <= int(size) <= 10**9 for size in sizes):
        raise DataError(f"{name}={given!r:.60} cannot be used: give whole numbers from 2 up, like {list(usual[1:3])}.")
    return sorted(set(map(int, sizes)))


def _pilot(comparison: Comparison) -> ReaderDifferences:
    """Analyse the pilot, or refuse one whose variances would be mostly guessed."""
    scores, n_readers = comparison.scores, max(len(comparison.first), len(comparison.second))
    if n_readers < FEWEST_READERS:
        raise DataError(
            f"The pilot is too small to size from: {n_readers} readers cannot show how much readers differ. "
            f"Add readers, to at least {FEWEST_READERS}."
        )
    fewest = int(verified_cases(scores.fit)[scores.who].min())
    if fewest < FEWEST_VERIFIED or scores.weight.min() < 1:
        raise DataError(
            f"The pilot is too small to size from: some reader has gold for only {fewest} cases of a class. Verify "
            f"at least {FEWEST_VERIFIED} of each class and a fifth of each reader's cases, and pass them as gold=."
        )
    pilot = comparison.by_reader()
    if pilot.own + pilot.common < 1e-12:
        raise DataError("No case of the pilot tells the two sides apart, so it shows no variance. Add harder cases.")
    return pilot
