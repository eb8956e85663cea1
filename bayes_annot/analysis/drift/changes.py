"""A Bayes factor for one change in each annotator's work.

In a stretch of work an annotator attends to a share of the items, and answers the rest by habit:

    P(rating) = attention × P(rating | the item's other ratings) + (1 − attention) × P(rating | habit)

A habit is to guess, or to give one answer. The factor sets two stretches, divided at any time, against one.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress, product

import numpy as np
import pandas as pd

from bayes_annot.analysis.drift.work import SURPRISE, Work
from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.ratings import Change, Ratings
from bayes_annot.data.stretches import split
from bayes_annot.inference.methods import Job

LEAST_BAYES_FACTOR = 100.0
"""If one of the ways of working is true, at most one steady annotator in so many reaches it."""
LEAST_Z = 3.7
"""A change must also amount to so many standard errors. The largest over all times does so by chance once in 100."""
SHORTEST = 5
"""A stretch has at least this many ratings."""
MOST_CUTS = 200
"""So many times of change are tried for each annotator, at most."""
ATTENTION = (0.0, 0.2, 0.4, 0.6, 0.8)
"""These shares are equally likely, and together as likely as full attention."""
N_FAVOURITES = 3
"""An annotator's one answer may be any of so many, which they gave most often."""
FEWEST_COLLEAGUES, MOST_COLLEAGUES = 3, 200
LEAST_COMMON = 0.15
"""A smaller change in the colleagues' skill, as a share of it, explains nothing."""


def with_changes(job_of: Callable[[Ratings], Job], data: Ratings) -> Job:
    """Return the job for these ratings, in which each annotator who changed counts as two.

    One annotator's change makes those beside them look worse too. So everyone is judged again, after a first split.
    """
    changes: tuple[Change, ...] = ()
    for _ in range(2):
        job = job_of(split(data, changes))
        job.affordable(0, with_prior=True)
        peak = job.optimum(with_prior=True)
        found = changes_in(Work.of(job.model, peak.draws, job.design, job.data))
        if [change.annotator for change in found] == [change.annotator for change in changes]:
            return replace(job, peak=peak)
        changes = found
    return job_of(split(data, changes))


def changes_in(work: Work) -> tuple[Change, ...]:
    """Return those who clearly changed, each with the posterior median of the time."""
    cut = possible_cuts(work)
    if not len(cut):
        return ()
    person, evidence = work.person[cut], pd.Series(log_bayes_factors(work, cut))
    largest = evidence.groupby(person).transform("max")
    weight = np.exp(evidence - largest).groupby(person)
    is_clear = largest + np.log(weight.transform("mean")) > np.log(LEAST_BAYES_FACTOR)
    is_past_median = weight.cumsum() >= weight.transform("sum") / 2
    chosen = pd.Series(cut)[is_clear & is_past_median].groupby(person[is_clear & is_past_median]).first()
    cuts = chosen.to_numpy()
    found = map(Change, work.person[cuts].tolist(), work.time[cuts].tolist())
    return tuple(compress(found, (_standard_scores(work, cuts) > LEAST_Z) & ~_is_due_to_the_items(work, cuts)))


def _standard_scores(work: Work, cuts: IntArray) -> FloatArray:
    """Compare the ratings on the two sides of each cut, in their log ratio of the two sides' best ways of working.

    The difference is in standard errors. No way is exactly true. Between two that are about equally wrong the Bayes
    factor wanders ever further, and this score does not.
    """
    if not len(cuts):
        return np.empty(0)
    n_people, n = work.person.max() + 1, len(work.person)
    cut_of = np.full(n_people, n)
    cut_of[work.person[cuts]] = cuts
    is_late = np.arange(n) >= cut_of[work.person]
    best, under_the_best = np.full((2, n_people), -np.inf), np.zeros((2, n))
    for _, chances in ways_of_working(work):
        logs = np.log(chances)
        totals = np.array([np.bincount(work.person, logs * side) for side in (~is_late, is_late)])
        under_the_best = np.where((totals > best)[:, work.person], logs, under_the_best)
        best = np.maximum(best, totals)

    def centred(values: FloatArray) -> FloatArray:
        return values - pd.Series(values).groupby(work.person).transform("mean").to_numpy()

    ratio, late = centred(under_the_best[1] - under_the_best[0]), centred(is_late.astype(float))
    across, of_ratio, of_late = (np.bincount(work.person, one) for one in (ratio * late, ratio**2, late**2))
    correlation = across / np.sqrt(of_ratio * of_late + 1e-12)
    return (correlation * np.sqrt(np.bincount(work.person) / work.design_effect))[work.person[cuts]]


def _is_due_to_the_items(work: Work, cuts: IntArray) -> BoolArray:
    """Mark the cuts at which the typical colleague's skill changed too, by enough to explain half of the annotator's.

    Harder items make everyone worse at once, provided that each item is rated at about one time. They do not explain
    why one annotator keeps less than half of the skill that the others would.
    """
    time = pd.Series(work.time).rank().to_numpy()
    if pd.Series(time).groupby(work.case).transform("mean").var() < 0.8 * time.var():
        return np.zeros(len(cuts), dtype=bool)
    sizes, merit, weight = np.bincount(work.person), np.r_[0, work.merit.cumsum()], np.r_[0, work.weight.cumsum()]
    starts, ends = sizes.cumsum() - sizes, sizes.cumsum()

    def skill(first: IntArray, end: IntArray) -> FloatArray:
        return (merit[end] - merit[first]) / np.where(end - first >= SHORTEST, weight[end] - weight[first], np.nan)

    person, busiest, span = work.person[cuts], np.argsort(-sizes, kind="stable")[:MOST_COLLEAGUES], len(time) + 1.0
    at_that_time = np.searchsorted(work.person * span + time, busiest * span + time[cuts, None])  # (cut, colleague)
    before, after = skill(starts[busiest], at_that_time), skill(at_that_time, ends[busiest])
    is_colleague = np.isfinite(before + after) & (busiest != person[:, None])
    before, after = (pd.DataFrame(one).where(is_colleague).median(axis=1).to_numpy() for one in (before, after))
    common = np.where(is_colleague.sum(axis=1) >= FEWEST_COLLEAGUES, after / np.maximum(before, 0.01) - 1, 0)

    own_before, own_after = skill(starts[person], cuts), skill(cuts, ends[person])
    gain, expected_after = own_after - own_before, (1 + common) * own_before
    explains_half = (expected_after - own_before) * np.sign(gain) > np.abs(gain) / 2
    return (np.abs(common) > LEAST_COMMON) & explains_half & (own_after > expected_after / 2)


def possible_cuts(work: Work) -> IntArray:
    """Return the ratings with which a second stretch might begin. Those of one time stay together."""
    sizes = np.bincount(work.person)
    n, place = sizes[work.person], np.arange(len(work.person)) - (sizes.cumsum() - sizes)[work.person]
    is_later = np.r_[False, work.time[1:] != work.time[:-1]][: len(place)]
    cut = np.flatnonzero(is_later & (place >= SHORTEST) & (n - place >= SHORTEST))
    step = work.person[cut].astype(np.int64) * MOST_CUTS + place[cut] * MOST_CUTS // n[cut]
    return cut[np.unique(step, return_index=True)[1]]


def log_bayes_factors(work: Work, cut: IntArray) -> FloatArray:
    """Return the log Bayes factor of a change at each of these ratings, against none in their annotator's work."""
    sizes, effect = np.bincount(work.person), work.design_effect
    ends, person = sizes.cumsum(), work.person[cut]
    before, after, throughout = np.full(len(cut), -np.inf), np.full(len(cut), -np.inf), np.full(len(sizes), -np.inf)
    for prior, chances in ways_of_working(work):
        so_far = np.r_[0, np.log(chances).cumsum()] / effect
        at_start, at_end = so_far[ends - sizes], so_far[ends]
        before = np.logaddexp(before, np.log(prior) + so_far[cut] - at_start[person])
        after = np.logaddexp(after, np.log(prior) + at_end[person] - so_far[cut])
        throughout = np.logaddexp(throughout, np.log(prior) + at_end - at_start)
    return before + after - throughout[person]


def ways_of_working(work: Work) -> Iterator[tuple[float, FloatArray]]:
    """Yield each way's prior probability, and the chance that it gives each rating."""
    usage = np.zeros((work.person.max() + 1, work.n_levels))
    np.add.at(usage, (work.person, work.level), 1)
    favourites = np.argsort(-usage, axis=1, kind="stable")[:, :N_FAVOURITES]
    one_answer = [(1 - SURPRISE) * (work.level == own[work.person]) + SURPRISE / work.n_levels for own in favourites.T]
    others = usage[work.person, work.level] - 1, usage.sum(axis=1)[work.person] - 1  # a rating cannot foretell itself
    by_own_frequency = (others[0] + 1) / (others[1] + work.n_levels)
    habits = [np.full(len(work.level), 1 / work.n_levels), work.by_frequency, by_own_frequency, *one_answer]
    for throughout in (work.as_themselves, work.as_at_first, work.as_at_last, work.as_the_crowd):
        yield 1 / 8, throughout
    for attentive, habit, attention in product((work.as_themselves, work.as_the_crowd), habits, ATTENTION):
        yield 1 / (4 * len(habits) * len(ATTENTION)), attention * attentive + (1 - attention) * habit
