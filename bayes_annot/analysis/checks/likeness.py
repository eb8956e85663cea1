"""Annotators who are too alike: copies, groups that share mistakes, and camps."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayes_annot.analysis.checks.findings import Finding, listed
from bayes_annot.analysis.checks.replicates import replicates, sample_of
from bayes_annot.arrays import BoolArray, FloatArray, IntArray
from bayes_annot.data.phrases import counted
from bayes_annot.data.ratings import Ratings
from bayes_annot.models.generative import Generative
from bayes_annot.results.record import Record

MOST_ANNOTATORS = 300
"""Only the busiest are compared, as pairs grow with the square."""
FEWEST_SHARED = 30
LEAST_EXCESS = 0.1
LEAST_Z = 4.0
RIVAL = 0.2
"""A second axis of agreement makes camps if it has this share of the strength of the first."""


def likeness(fit: Record) -> Iterator[Finding]:
    data = sample_of(fit.ratings)
    who = np.sort(np.argsort(-fit.layout.n_ratings, kind="stable")[:MOST_ANNOTATORS])
    rated = _by_item(data, who, np.ones(len(data)))
    shared = (rated.T @ rated).toarray()
    enough = (shared >= FEWEST_SHARED) & ~np.eye(len(who), dtype=bool)
    if len(who) < 3 or not enough.any():
        return
    usage = fit.layout.usage[who]
    varied = usage.max(axis=1) < 0.95 * usage.sum(axis=1)  # those who hardly vary agree without copying
    if copies := _copies(data, who, shared, enough & np.outer(varied, varied)):
        yield Finding(
            "copies",
            bool(fit.layout.n_ratings[who[np.concatenate(copies)]].sum() > 0.1 * fit.layout.n_ratings.sum()),
            f"Some annotators almost never disagree, while others do: {_sets(fit, who, copies)}. If they are copies, "
            "each counts as fresh evidence and they look better than they are.",
            "Keep one of each set, unless you know that they worked apart.",
        )
    if isinstance(fit.model, Generative):
        if fit.study.reference:  # what they share is the truth, and what the others share cannot move it
            return
        observed = _correlations(fit, data, who, shared)
        simulated = np.array([_correlations(fit, replicate, who, shared) for _, replicate in replicates(fit)[1]])
        yield from _camps(fit, who, enough * observed, enough * simulated)
        yield from _groups(fit, who, observed, simulated, enough)


def _copies(data: Ratings, who: IntArray, shared: FloatArray, enough: BoolArray) -> list[IntArray]:
    """Sets who disagree on under 2% of their items, and a tenth as often as they do with the others."""
    differ = np.where(enough, shared - _agreements(data, who), 0)
    rate = differ / np.maximum(shared, 1)
    apart = enough & (rate >= 0.02)
    usual = (differ * apart).sum(axis=1) / np.maximum((shared * apart).sum(axis=1), 1)
    usual = np.minimum.outer(usual, usual)
    alike = enough & (rate < np.minimum(0.02, usual / 10)) & (usual * shared >= 20)
    return _larger_sets(connected_components(sparse.csr_array(alike), directed=False)[1])


def _agreements(data: Ratings, who: IntArray) -> FloatArray:
    """(annotator, annotator): how often they gave one item the same level."""
    _, answer = np.unique(data.item_codes.astype(np.int64) * len(data.levels) + data.level_codes, return_inverse=True)
    gave = sparse.csc_array((np.ones(len(data)), (answer, data.annotator_codes)), (len(data), len(data.annotators)))
    return (gave[:, who].T @ gave[:, who]).toarray()


def _camps(fit: Record, who: IntArray, observed: FloatArray, simulated: FloatArray) -> Iterator[Finding]:
    """A second axis of agreement, along which annotators lie on both sides, and which the model does not explain."""
    values, axes = np.linalg.eigh(observed - simulated.mean(axis=0))
    by_chance = np.linalg.eigvalsh(simulated - simulated.mean(axis=0))[:, -1]
    least = max(LEAST_Z * by_chance.std(ddof=1), RIVAL * np.linalg.eigvalsh(observed)[-1])
    if len(who) < 4 or values[-1] - by_chance.mean() <= least:
        return
    side = axes[:, -1] / axes[np.abs(axes[:, -1]).argmax(), -1]
    camp, rest = np.flatnonzero(side > 0.3), np.flatnonzero(side <= 0.3)
    if min(len(camp), len(rest)) < 2:  # what everyone shares is dependence
        return
    yield Finding(
        "camps",
        not fit.layout.has_gold,
        f"The annotators form camps: {_sets(fit, who, [camp])} agree on something that the others do not follow. "
        + (
            "The gold says how far to trust each camp."
            if fit.layout.has_gold
            else "Ratings cannot tell which camp is right, so the consensus and the scores may follow the wrong one."
        ),
        "Check some items on which the camps disagree, and pass those as gold.",
    )


def _groups(
    fit: Record, who: IntArray, observed: FloatArray, simulated: FloatArray, enough: BoolArray
) -> Iterator[Finding]:
    excess = observed - simulated.mean(axis=0)
    excess = np.where(enough & (excess > LEAST_Z * simulated.std(axis=0, ddof=1)), np.minimum(excess, 1), 0)
    if excess.max() < LEAST_EXCESS:
        return
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import
    from scipy.spatial.distance import squareform

    tree = linkage(squareform(1 - (excess + excess.T) / 2, checks=False), "average")
    groups = _larger_sets(fcluster(tree, 1 - LEAST_EXCESS, "distance"))
    if not groups or len(groups[0]) == len(who):  # what everyone shares is dependence, and no group
        return
    message = f"Some annotators agree among themselves more than the model explains: {_sets(fit, who, groups)}."
    inside = np.concatenate(groups)
    rest = np.setdiff1d(np.arange(len(who)), inside)

    def mean(first: IntArray, second: IntArray) -> float:
        block = np.ix_(first, second)
        return float(observed[block][enough[block]].mean()) if enough[block].any() else np.nan

    if len(groups) == 1 and mean(rest, rest) > mean(rest, inside) + LEAST_EXCESS:
        message += f" So do the rest, {_sets(fit, who, [rest])}, and ratings cannot tell which camp shares mistakes."
    yield Finding(
        "groups",
        bool(fit.layout.n_ratings[who[inside]].sum() > 0.2 * fit.layout.n_ratings.sum()),
        message,
        "If you know why (one model, one reader, one team), "
        + (
            "declare it with LatentTrait(groups=...) or --group."
            if fit.layout.truth.has_roc
            else "keep one of each set, or add gold."
        ),
    )


def _correlations(fit: Record, data: Ratings, who: IntArray, shared: FloatArray) -> FloatArray:
    """(annotator, annotator): between the ranks of their ratings, on the items that they share.

    Classes have no ranks, so Cohen's kappa takes the correlation's place.
    """
    if not fit.layout.truth.is_ordered:
        usage = fit.layout.usage[who] / np.maximum(fit.layout.n_ratings[who], 1)[:, None]
        chance = np.minimum(usage @ usage.T, 0.99)
        return (_agreements(data, who) / np.maximum(shared, 1) - chance) / (1 - chance)
    rank = fit.layout.level_ranks[fit.layout.scale.responses(data)]
    rated, values, squares = (_by_item(data, who, rank**power) for power in range(3))
    n = np.maximum(shared, 1)
    mean = (values.T @ rated).toarray() / n
    variance = np.maximum((squares.T @ rated).toarray() / n - mean**2, 1e-9)
    return ((values.T @ values).toarray() / n - mean * mean.T) / np.sqrt(variance * variance.T)


def _by_item(data: Ratings, who: IntArray, values: FloatArray) -> sparse.csc_array:
    shape = (len(data.items), len(data.annotators))
    return sparse.csc_array((values, (data.item_codes, data.annotator_codes)), shape)[:, who]


def _larger_sets(labels: IntArray) -> list[IntArray]:
    sets = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return sorted((members for members in sets if len(members) > 1), key=len, reverse=True)


def _sets(fit: Record, who: IntArray, sets: list[IntArray]) -> str:
    shown = "; ".join(f"[{listed(fit.annotator_ids[who[members]], 8)}]" for members in sets[:5])
    return shown + (f"; and {counted(len(sets) - 5, 'more set')}" if len(sets) > 5 else "")
