"""The difference in score between two annotators, or between two lists of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_annot.analysis.comparisons.conditions import annotator_sets
from bayes_annot.analysis.comparisons.endpoints import Endpoint
from bayes_annot.analysis.comparisons.readers import ReaderDifferences
from bayes_annot.arrays import IntArray
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.errors import DataError
from bayes_annot.results.estimates.counted import require_joint
from bayes_annot.results.estimates.estimate import Estimate
from bayes_annot.results.estimates.routes import JointScores
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record
from bayes_annot.signatures import check_numbers


@dataclass(frozen=True, eq=False)
class Comparison:
    """A comparison sets two lists of annotators against each other on one endpoint."""

    endpoint: Endpoint
    scores: JointScores
    first: IntArray
    """These are the places of one side's annotators among those of the `scores`."""
    second: IntArray

    @classmethod
    def of(
        cls, fit: Record, a: Any, b: Any, readers: str, scope: str, by: Any, score: str | None = None, level: Any = None
    ) -> Self:
        """Check the user's question, and gather the scores that it needs."""
        first, second = _sides(fit, a, b, readers) if by is None else _sets(fit, a, b, readers, by)
        endpoint = Endpoint.of(fit, score, level, fit.layout.truth.skill if by or fit.study.reference else fit.score)
        who = np.union1d(first, second)
        scores = _defined(endpoint.scores(fit, who, scope), endpoint.score)
        if scores.counts is not None:
            require_joint(scores.counts)
        return cls(endpoint, scores, np.searchsorted(who, first), np.searchsorted(who, second))

    def of_these(self) -> Estimate:
        """Return the difference between the two sides' mean scores."""
        n = len(self.scores.who)
        first, second = (np.bincount(side, minlength=n) / len(side) for side in (self.first, self.second))
        return self.scores.difference(first - second)

    def by_reader(self) -> ReaderDifferences:
        """Pair the sides reader by reader. A side of one annotator is set against each of the other."""
        each = np.eye(len(self.scores.who))
        return ReaderDifferences.of(self.scores, each[:, self.first] - each[:, self.second])

    def estimate(self, readers: str) -> Estimate:
        """Return the difference for "these" readers or for "any"."""
        these = self.of_these()
        if readers == "these":
            return these
        differences = self.by_reader()
        # Where no case or reader tells the sides apart, the next one still might.
        return these if differences.se < 1e-9 else replace(differences.at_large(), value=these.value)


def contrast(
    fit: Record,
    a: Any,
    b: Any,
    prob: float,
    *,
    readers: str = "these",
    scope: str = "population",
    by: Any = None,
    margin: float | None = None,
    score: str | None = None,
    level: Any = None,
) -> pd.Series:
    """Return the mean score of `a` less that of `b`."""
    check_prob(prob)
    check_margin(margin)
    comparison = Comparison.of(fit, a, b, readers, scope, by, score, level)
    return difference_summary(comparison.estimate(readers), prob, comparison.endpoint.score, margin)


def check_margin(margin: float | None) -> None:
    """Refuse a margin that no difference between scores can have."""
    if margin is not None:
        check_numbers("margin", margin, 1, lambda x: 0 <= x < 1, "how much lower a score may be, like 0.05")


def difference_summary(difference: Estimate, prob: float, name: str, margin: float | None = None) -> pd.Series:
    """Give the estimate, its interval, the probability that it is above zero, and its standard error."""
    values = dict(zip(("estimate", "low", "high"), map(float, difference.interval(prob)), strict=True))
    values["probability"] = difference.chance_above(0)
    if margin is not None:
        values["non_inferior"] = difference.chance_above(-margin)
    return pd.Series(values | {"se": float(difference.se)}, name=f"{name} difference")


def _sets(fit: Record, a: Any, b: Any, readers: str, by: Any) -> tuple[IntArray, IntArray]:
    """Find the annotators with these values of a fact. Two conditions keep only the readers of both, if any."""
    sets = annotator_sets(fit, by)
    members = list(sets.values())
    first, second = (np.concatenate([members[k] for k in positions(pd.Index(sets), side, by)]) for side in (a, b))
    is_one_against_readers = min(len(first), len(second)) == 1
    if by == "condition" and fit.conditions is not None:
        _require_shared_cases(fit, first, second, (a, b))
        one, other = (pd.Index(fit.conditions["reader"].iloc[side]) for side in (first, second))
        both = one.intersection(other)
        if len(both) > 1 and one.is_unique and other.is_unique:
            first, second = first[one.get_indexer(both)], second[other.get_indexer(both)]
        elif readers == "any" and (len(both) or not is_one_against_readers):
            raise DataError(
                "Readers at large need two conditions with at least two readers in common, or one annotator against "
                'readers. Use readers="these".'
            )
    elif readers == "any" and not is_one_against_readers:
        raise DataError('readers="any" pairs each reader under two conditions, so it needs by="condition".')
    return _sides(fit, fit.annotator_ids[first], fit.annotator_ids[second], readers)


def _require_shared_cases(fit: Record, first: IntArray, second: IntArray, names: tuple[Any, Any]) -> None:
    """Otherwise a difference between the cases would pass for one between the conditions."""
    if (data := fit.data) is None:
        return
    case = data.cluster_codes[data.item_codes]
    of_first, of_second = (case[np.isin(data.annotator_codes, side)] for side in (first, second))
    if not np.isin(of_first, of_second).any():
        one, other = (listed(name) if pd.api.types.is_list_like(name) else shown(name) for name in names)
        raise DataError(
            f"The conditions {one} and {other} share no case. Give a case the same id under both, or name its patient "
            f"with {option('cluster')}. If the cases really differ, pass the two lists of annotators, without by=."
        )


def _sides(fit: Record, a: Any, b: Any, readers: str) -> tuple[IntArray, IntArray]:
    first, second = (positions(fit.annotator_ids, side, "annotator") for side in (a, b))
    if set(first) == set(second):
        raise DataError("Both sides of the contrast name the same annotators. Name different ones.")
    for side in (first, second) if readers == "these" else (np.concatenate([first, second]),):
        if (repeated := pd.Index(side).duplicated()).any():
            raise DataError(f"The contrast names {shown(fit.annotator_ids[side[repeated][0]])} twice. Name each once.")
    fewer, more = sorted((len(first), len(second)))
    if readers == "any" and (more < 2 or fewer not in (1, more)):
        raise DataError(
            "Readers at large need at least two readers: in two lists of the same length, paired reader by reader, or "
            f'in one list against a single annotator. These have {len(first)} and {len(second)}. Use readers="these".'
        )
    return first, second


def _defined(scores: JointScores, name: str) -> JointScores:
    """Keep the draws in which all the annotators who need the model have a score."""
    missing = np.isnan(scores.draws) & (scores.weight < 1)
    complete = ~missing.any(axis=1)
    if complete.sum() < min(2, len(missing)):
        raise DataError(
            f"There is no {name} for {listed(scores.fit.annotator_ids[scores.who[missing.any(axis=0)]])}, who met no "
            'item of some class. Leave them out, or use scope="population" on a fit by "laplace" or "nuts".'
        )
    return replace(scores, draws=scores.draws[complete])
