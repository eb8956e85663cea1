"""Annotators' scores over time.

The fit scores an annotator's whole work or, if they changed, the better of their two stretches. Any other part differs
from that as its `skill` does, on the scale from a guesser's score to the crowd's. So a lapse is not drawn toward the
crowd, and every score is for the study's whole mix of classes, whatever the part's own mix was.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_annot.analysis.drift.changes import changes_in
from bayes_annot.analysis.drift.work import Work
from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.phrases import option
from bayes_annot.data.ratings import Change
from bayes_annot.data.stretches import since, stretch_codes
from bayes_annot.errors import DataError
from bayes_annot.models.draws import mean_draw
from bayes_annot.results.intervals import tails
from bayes_annot.results.record import Record
from bayes_annot.results.scores import score_estimate
from bayes_annot.results.verdicts import MARGIN, chance_scores

STEADY_SD = 0.25
"""This is the prior sd of the change in the score of an annotator in whom none was found."""
PSEUDO_RATINGS = 10
"""The variance of an annotator's merit is drawn toward everyone's, as if they had so many more, typical ratings."""
RATINGS_A_PERIOD, MOST_PERIODS = 30, 12
SURE_OF_A_FALL = 0.95
"""One who has clearly changed got worse, if their score fell with this probability."""


@dataclass(frozen=True, eq=False)
class Course:
    """This leads from any part of an annotator's work to their score in it."""

    work: Work
    changes: tuple[Change, ...]
    is_late: BoolArray
    """The rating is from after its annotator's change or, if there was none, from the second half of their work."""
    unskilled: FloatArray
    """This is the score (annotator,) that a skill of zero stands for."""
    dispersion: FloatArray
    """This is the variance of each rating's merit, allowing for ratings that go together."""
    crowd_lead: float
    """This is how far the crowd's score lies above a guesser's."""

    @classmethod
    def of(cls, fit: Record) -> Self:
        """Follow the annotators of a fit. If it has not split those who changed, they are found now."""
        _require_times(fit)
        work = Work.of(fit.model, mean_draw(fit.draws), fit.design, fit.ratings)
        changes = changes_in(work) if fit.study.changes is None else fit.study.changes
        person, n = work.person, len(fit.people)
        stretch = stretch_codes(person, work.time, changes, n)
        is_changed = np.isin(person, [change.annotator for change in changes])
        is_late = np.where(is_changed, stretch == person, _is_second_half(work))

        scores, is_scored = score_estimate(fit, fit.layout.truth.skill).value, fit.layout.n_ratings > 0
        lead = np.ma.masked_invalid(scores - chance_scores(fit))[is_scored]
        crowd_lead = float(np.ma.average(lead, weights=fit.layout.n_ratings[is_scored]))

        anchor = np.arange(n)
        for k, change in enumerate(fit.study.changes or ()):
            anchor[change.annotator] = max(change.annotator, n + k, key=lambda one: scores[one] * crowd_lead)
        fitted = stretch if fit.study.changes else person
        unskilled = scores[anchor] - crowd_lead * work.skill(fitted, len(scores))[anchor]

        squares = (work.merit - work.weight * work.skill(stretch)[stretch]) ** 2
        of_typical = PSEUDO_RATINGS / max(len(person), 1)
        of_stretch = [np.bincount(stretch, one) + of_typical * one.sum() for one in (squares, work.weight)]
        dispersion = work.design_effect * work.weight * of_stretch[0][stretch] / of_stretch[1][stretch]
        return cls(work, changes, is_late, unskilled, dispersion, crowd_lead)

    def scores(self, part: IntArray, person: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the score in each part of the work, and its variance. `person` has each part's annotator."""
        n = len(person)
        weight, dispersion = (np.bincount(part, one, n)[:n] for one in (self.work.weight, self.dispersion))
        skill, variance = self.work.skill(part, n)[:n], dispersion / np.where(weight > 0, weight, np.nan) ** 2
        return self.unskilled[person] + self.crowd_lead * skill, self.crowd_lead**2 * variance


def course(fit: Record) -> Course:
    """Return the `Course` of a fit."""
    return fit.cached("course", lambda: Course.of(fit))


def drift_table(fit: Record, prob: float) -> pd.DataFrame:
    """Tabulate each annotator's score at the start and at the end of their work, and when it changed."""
    z, found, n = ndtri(tails(prob)[1]), course(fit), len(fit.people)
    halves = found.scores(found.work.person + n * found.is_late, np.tile(np.arange(n), 2))
    (start, end), (of_start, of_end) = (values.reshape(2, n) for values in halves)
    variance, when = of_start + of_end, since(found.changes, n)

    # Where no change was found, most of any difference is noise. Both ends are drawn toward the whole.
    kept = np.where(when.isna(), STEADY_SD**2 / (STEADY_SD**2 + variance), 1)
    whole = (start * of_end + end * of_start) / variance
    start, end = ((whole + kept * (score - whole)).clip(0, 1) for score in (start, end))
    margin = z * np.sqrt(kept * variance)
    columns = {"start": start, "end": end, "change": end - start}
    columns |= {"low": (end - start - margin).clip(-1, 1), "high": (end - start + margin).clip(-1, 1)}
    if not found.changes and isinstance(found.work.time, pd.DatetimeIndex):
        when = pd.DatetimeIndex([pd.NaT] * n, dtype=found.work.time.dtype)
    return pd.DataFrame(columns, fit.people).assign(since=when, n_ratings=np.bincount(found.work.person, minlength=n))


def got_worse(fit: Record) -> pd.DataFrame:
    """Return the rows of `drift_table` of those who changed and whose score clearly fell, worst first."""
    table, is_reversed = drift_table(fit, 2 * SURE_OF_A_FALL - 1), course(fit).crowd_lead < 0
    fell = (table["low"] > 0 if is_reversed else table["high"] < 0) & (table["change"].abs() > MARGIN)
    return table[fell & table["since"].notna()].sort_values("change", ascending=not is_reversed, kind="stable")


def periods(fit: Record, person: int, prob: float) -> pd.DataFrame:
    """Tabulate an annotator's score in consecutive periods, none of which spans their change, by its middle `time`."""
    found = course(fit)
    own = np.flatnonzero(found.work.person == person)
    time, is_late = found.work.time[own], found.is_late[own]
    n_periods = np.clip(len(own) // RATINGS_A_PERIOD, 2, MOST_PERIODS)
    period = np.zeros(len(own), dtype=int)
    for k, side in enumerate((~is_late, is_late)):
        n = max(round(n_periods * side.sum() / max(len(own), 1)), 1)
        period[side] = k * MOST_PERIODS + time[side].searchsorted(time[side]) * n // max(side.sum(), 1)
    period = np.unique(period, return_inverse=True)[1]
    n = period.max(initial=-1) + 1
    part = np.full(len(found.is_late), n)  # everyone else's ratings come after the last period
    part[own] = period
    estimate, variance = found.scores(part, np.full(n, person))
    margin = ndtri(tails(prob)[1]) * np.sqrt(variance)
    table = pd.DataFrame({"estimate": estimate, "low": estimate - margin, "high": estimate + margin}).clip(0, 1)
    return table.set_index(pd.Series(time).groupby(period).median())


def _is_second_half(work: Work) -> BoolArray:
    """Divide each annotator's work at the time that is nearest to its middle."""
    rank: IntArray = pd.Series(work.time).groupby(work.person).rank(method="average").to_numpy()
    return rank > (np.bincount(work.person)[work.person] + 1) / 2


def _require_times(fit: Record) -> None:
    data = fit.ratings
    if data.times is None:
        raise DataError(f"Drift needs the time or the order of the work. Name its column with {option('time')}.")
    if data.is_anonymous:
        raise DataError("Drift is a change in one annotator's work, and these ratings do not say who gave them.")
