"""The `Fit` of pairwise comparisons."""

from collections.abc import Callable
from functools import cached_property, partial, wraps
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd
import xarray as xr

from bayes_annot.analysis.checks.findings import Findings
from bayes_annot.analysis.checks.pairs import check
from bayes_annot.errors import DataError
from bayes_annot.fitted import Fit, Scope, Score
from bayes_annot.reading.pairs.read import read_unanswered
from bayes_annot.results.files import write_together
from bayes_annot.results.pairs import storage
from bayes_annot.results.pairs.annotators import annotator_table, bias_table
from bayes_annot.results.pairs.predictions import predictions
from bayes_annot.results.pairs.tree import datatree
from bayes_annot.signatures import Ids, with_checked_methods

INSTEAD = {
    "ranking()": "consensus decide next_ratings next_gold classify explain",
    "check()": "drift",
    "win_rate()": "prevalence prevalence_by prevalence_difference mean_by",
    "predict()": "class_probabilities",
    "annotators()": "confusion roc partial_auc sensitivity operating_point agreement contrast conditions expertise "
    "best_annotator",
    "effects()": "weights",
    "datatree": "parameters",
    "reference= in read_pairs": "calibrate",
    "ba.Preference().simulate": "power expected_accuracy",
}
"""These are the methods that have no meaning for pairs, by what to use in their place."""


@with_checked_methods
class PairFit(Fit):
    """A `Fit` of `Pairs`. A method that is about ratings of items raises a `DataError` that names the one to use."""

    @cached_property
    def datatree(self) -> xr.DataTree:
        """The fit in ArviZ's layout. Its log likelihood and predictive draws are computed when read."""
        return datatree(self._pairs)

    def annotators(self, prob: float = 0.95, scope: Scope = "population", items: Ids = None) -> pd.DataFrame:
        """By annotator: `accuracy`, `low`, `high`, `verdict`, `position_bias`, `position_low`, `position_high`, ...

        Accuracy is the chance of preferring the better object, among untied answers. A bias above 0 favours the left.
        """
        _refuse_options(scope=None if scope == "population" else scope, items=items)
        return annotator_table(self._pairs, prob)

    def effects(self, prob: float = 0.95) -> pd.DataFrame:
        """By term of the formula for bias, the log odds that one unit adds in favour of the left."""
        return bias_table(self._pairs, prob)

    def predict(
        self, new_data: Any, prob: float = 0.95, *, annotators: Ids = None, **read_options: Any
    ) -> pd.DataFrame:
        """For rows of annotator, left, right and any prompt: the chances `left`, `tie` and `right` of the answer.

        An annotator or a prompt that the fit has not seen, or that is not given, is a new one from the same population.
        """
        _refuse_options(annotators=annotators)
        return predictions(self._pairs, *read_unanswered(new_data, self._pairs.run.read_options, **read_options))

    def check(self) -> Findings:
        """Reasons to doubt the fit, in plain words, each with its remedy."""
        return check(self._pairs)

    def summary(self, prob: float = 0.95) -> str:
        """A page of text: who leads, the ranking, the annotators, and any finding."""
        from bayes_annot.report.pairs.summary import summary

        return summary(self._pairs, prob)

    def save(self, path: str | PathLike[str], *, ratings: bool = True) -> None:
        """Write netCDF that `load` and ArviZ open. With `ratings=False` it holds no comparison and no prompt."""
        fit = self._pairs
        if not ratings:
            fit = storage.without_comparisons(fit, tuple(finding.without_items() for finding in self.check()))
        write_together({Path(path): partial(storage.write, fit)})

    def report(
        self,
        path: str | PathLike[str],
        *,
        title: str | None = None,
        by: str | None = None,
        margin: float | None = None,
        score: Score | None = None,
        level: Ids = None,
    ) -> None:
        """Write one HTML page that needs no network."""
        from bayes_annot.report.pairs.page import page

        _refuse_options(by=by, margin=margin, score=score, level=level)
        write_together({Path(path): lambda draft: draft.write_bytes(page(self._pairs, title).encode())})

    def _repr_html_(self) -> str:
        from bayes_annot.report.pairs.page import as_html

        return as_html(self._pairs)

    def __repr__(self) -> str:
        layout = self._pairs.layout
        size = f"{len(layout.objects):,} objects by {len(layout.annotators):,} annotators"
        return f"<Fit: preference by {self.method}, {size}>"


def _refuse_options(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise DataError(f"{name}= is about ratings of items, and has no meaning for pairs. Leave it out.")


def _refusal(name: str, instead: str) -> Callable[..., NoReturn]:
    @wraps(getattr(Fit, name))
    def refuse(*given: Any, **named: Any) -> NoReturn:
        raise DataError(
            f"{name} is about ratings of items, and has no meaning for pairwise comparisons. Use {instead}."
        )

    return refuse


for _instead, _names in INSTEAD.items():
    for _name in _names.split():
        setattr(PairFit, _name, _refusal(_name, _instead))
