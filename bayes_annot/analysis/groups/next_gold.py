"""Which items to check next, so that a leaderboard's intervals narrow most."""

from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from bayes_annot.analysis.groups.favour import CLUSTERS
from bayes_annot.analysis.groups.leaderboard import contestants
from bayes_annot.analysis.groups.means import GroupMeans, class_values, group_answers
from bayes_annot.analysis.groups.model import Outcome
from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.column import EMPTY
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.errors import DataError
from bayes_annot.inference.options import require_count
from bayes_annot.numerics.probit import edge_derivatives
from bayes_annot.results.intervals import check_prob
from bayes_annot.results.rated import N_TRUTHS
from bayes_annot.results.record import Record


@dataclass(eq=False)
class Plan:
    """A group's mean is taken as linear in the regression's coefficients, and an item's truth as a reading of them."""

    group: IntArray  # (candidate,)
    terms: sparse.csr_array  # (candidate, coefficient)
    information: FloatArray  # (candidate,): what its truth tells of its score
    slope: FloatArray  # (candidate,): of its group's mean in its score
    noise: FloatArray  # (candidate,): the variance that its own truth adds to that mean
    covariance: FloatArray  # of the coefficients
    slopes: FloatArray  # (group, coefficient): of each mean
    unexplained: FloatArray  # (group,): the sum of the noise

    @classmethod
    def of(cls, outcome: Outcome, items: IntArray, values: FloatArray, n_groups: int, rng: np.random.Generator) -> Self:
        """Linearise the model about its posterior mean, for these candidates."""
        favour, group = outcome.favour, outcome.group[items]
        used = np.flatnonzero(favour.pool != CLUSTERS)  # the clusters' effects are too many to follow
        coefficients = np.concatenate([part[:, used] for part in favour.draws(N_TRUTHS, rng)])
        terms = sparse.csr_array(favour.terms[items][:, used] * outcome.is_judged[items, None])
        edges = favour.cuts - (outcome.score[items] + terms @ coefficients.mean(axis=0))[:, None]
        chances = np.diff(ndtr(edges), axis=1, prepend=0, append=1)
        _, diagonal, beside = edge_derivatives(edges, chances)
        information = diagonal.sum(axis=1) + 2 * beside.sum(axis=1)

        size = np.bincount(outcome.group)[group]
        noise = (chances @ values**2 - (chances @ values) ** 2) / size**2
        slope = np.exp(-(edges**2) / 2) @ np.diff(values) / np.sqrt(2 * np.pi) / size
        slopes = (sparse.csr_array((slope, (group, np.arange(len(group)))), (n_groups, len(group))) @ terms).toarray()
        covariance = np.atleast_2d(np.cov(coefficients.T))
        return cls(group, terms, information, slope, noise, covariance, slopes, np.bincount(group, noise, n_groups))

    @property
    def sds(self) -> FloatArray:
        """These are the standard deviations of the groups' means."""
        variance = (self.slopes @ self.covariance * self.slopes).sum(axis=1) + self.unexplained
        return np.sqrt(np.maximum(variance, 0))

    def gains(self, typical: FloatArray, information: FloatArray, n_left: IntArray) -> FloatArray:
        """Return how much a check of each group's typical item (group, coefficient) would lower the sum of the sds."""
        moved, sds = typical @ self.covariance, self.sds
        taught = (moved @ self.slopes.T) ** 2 / (1 / information + (moved * typical).sum(axis=1))[:, None]
        revealed = np.diag((2 * sds**2 - self.unexplained) / np.maximum(n_left, 1))
        return (taught + revealed) @ (1 / (sds + 1e-12))

    def check(self, candidate: int) -> None:
        """Take this candidate's truth as known."""
        row, information = self.terms[[candidate]].toarray()[0], self.information[candidate]
        moved = self.covariance @ row
        self.covariance -= np.outer(moved, moved) * information / (1 + information * row @ moved)
        self.slopes[self.group[candidate]] -= self.slope[candidate] * row
        self.unexplained[self.group[candidate]] -= self.noise[candidate]


def next_gold_by(fit: Record, n: int, groups: Any, prob: float) -> pd.DataFrame:
    """Take each next item from the group in which one narrows the intervals most, and within it at random."""
    require_count("n", n, 1)
    check_prob(prob)
    each = contestants(fit, groups)
    if fit.layout.questions and None in each:
        raise DataError('next_gold() spreads its checks over the questions by itself. Leave out by="question".')
    plans = {question: _checks(*own.parts[0], own.names, n, prob) for question, own in each.items()}
    if all(plan.empty for plan, _ in plans.values()):
        raise DataError("Every item already has gold, so there is none left to check.")
    return plans[None][0] if None in plans else _merged(plans, n)


def _merged(plans: dict[Any, tuple[pd.DataFrame, float]], n: int) -> pd.DataFrame:
    """Interleave the questions' plans, each in its own order, by how much a check narrows its question's intervals."""
    steps = {name: plan.assign(width=np.diff(plan["width"], prepend=first)) for name, (plan, first) in plans.items()}
    table = pd.concat(steps, names=["question"]).swaplevel()
    turn = table["width"].groupby(level="question").cummax().argsort(kind="stable")
    table = table.iloc[turn.to_numpy()[:n]]
    return table.assign(width=(sum(first for _, first in plans.values()) + table["width"].cumsum()) / len(plans))


def _checks(fit: Record, group: IntArray, names: pd.Index, n: int, prob: float) -> tuple[pd.DataFrame, float]:
    """Return the plan for one leaderboard, and the mean width of its intervals before any of those checks."""
    rng = np.random.default_rng(fit.run.seed)
    items = rng.permutation(np.flatnonzero((fit.design.item_gold == UNKNOWN) & (group != EMPTY)))
    if not len(items):
        return pd.DataFrame({"group": names[:0], "width": np.empty(0)}, fit.ratings.items[:0]), 0.0
    answers = group_answers(fit, group, None)
    plan = Plan.of(answers.model.outcome(), items, class_values(fit), len(names), rng)
    queues = [np.flatnonzero(plan.group == k).tolist() for k in range(len(names))]
    typical = np.stack([plan.terms[queue].sum(axis=0) / max(len(queue), 1) for queue in queues])
    information = np.array([plan.information[queue].mean() if queue else 1.0 for queue in queues])
    _, low, high = cast(GroupMeans, answers.means).estimate("rated").interval(prob)
    to_width = (high - low).sum() / max(plan.sds.sum(), 1e-300)

    picked: list[int] = []
    widths = []
    for _ in range(min(n, len(items))):
        n_left = np.array([len(queue) for queue in queues])
        best = np.where(n_left > 0, plan.gains(typical, information, n_left), -np.inf).argmax()
        picked.append(queues[best].pop())
        plan.check(picked[-1])
        widths.append(to_width * plan.sds.mean())
    table = pd.DataFrame({"group": names[plan.group[picked]], "width": widths}, fit.ratings.items[items[picked]])
    return table, float((high - low).mean())
