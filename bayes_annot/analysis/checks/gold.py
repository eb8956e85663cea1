"""Checks on the gold, and on the lack of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayes_annot.analysis.checks.findings import Finding, for_hard_items, listed
from bayes_annot.analysis.checks.slips import slips, upsets
from bayes_annot.data.ratings import UNKNOWN
from bayes_annot.numerics.roc import auc_error
from bayes_annot.results import rated
from bayes_annot.results.chunks import thinned
from bayes_annot.results.consensus import class_probabilities
from bayes_annot.results.estimates.counted import weight_of_counts
from bayes_annot.results.record import Record

FROM_THE_PRIOR = {
    "binary": 'where "positive" begins',
    "grade": "where each grade begins",
    "class": "how often annotators agree on a wrong class",
}


def is_scored_on_gold(fit: Record) -> bool:
    """Whether each annotator is scored against a known truth alone, so that shared mistakes cannot flatter anyone."""
    return fit.run.size["gold"] == fit.run.size["items"] and not fit.model.allows_hard_items


def one_class(fit: Record) -> Iterator[Finding]:
    known = fit.design.gold[fit.design.gold != UNKNOWN]
    if len(known) and (known == known[0]).all():
        yield Finding(
            "gold",
            True,
            f'All the gold is of one class, "{fit.layout.classes[known[0]]}". If those items were picked for their '
            "truth, the prevalence and the consensus are biased toward that class.",
            "Pick gold at random or by the ratings, and keep every result.",
        )


def against_gold(fit: Record) -> Iterator[Finding]:
    """How the gold items would have been labelled from their ratings, against how often the fit expects to err."""
    if not fit.layout.has_gold:
        if fit.model.allows_hard_items:
            unknown = FROM_THE_PRIOR[fit.layout.truth.name]
            message = f"There is no gold, so {unknown} comes from the prior, and intervals are wide."
            remedy = "Check about 40 items (see next_gold), and pass them to calibrate, or as gold= (--gold)."
            yield Finding("no gold", False, message, remedy)
        return
    known = np.flatnonzero(fit.design.item_gold != UNKNOWN)
    gold = fit.design.take(fit.design.row[known])
    hidden = gold.without_gold()
    chances = class_probabilities(fit.model, thinned(fit.item_draws, 100), hidden)
    risk, n = 1 - chances.max(axis=1), len(known)
    wrong, expected = (chances.argmax(axis=1) != gold.gold).sum(), risk.sum()
    opposed = (gold.vote[np.arange(n), gold.gold] < 0.5).sum()
    if fit.layout.truth.has_roc and gold.is_reversed:
        message = "The gold runs against the ratings, so low ratings were taken to mean positive, and AUCs are under ½."
        yield Finding("gold", True, message, "Check the order of the levels, and which class is positive.")
        return
    if (
        fit.layout.truth.has_roc
        and opposed > n / 2 + 1.5 * np.sqrt(n)
        and _ranks_backwards(gold.mean_rank(), gold.gold)
    ):
        message = (
            f"The gold runs against the ratings: the vote is on its other side for {opposed:,.0f} of {n:,.0f} items."
        )
        yield Finding("gold", True, message, "Check the order of the levels, and which class is positive.")
        return
    if fit.layout.is_graded and (correlation := _correlation(gold.mean_rank(), gold.gold)) < -3 / np.sqrt(n):
        message = f"The gold runs against the ratings: on its {n:,} items they correlate at {correlation:.2f}."
        yield Finding("gold", True, message, "Check the order of the levels, and that the gold is on the same scale.")
        return
    slipped = slips(fit, gold)
    if len(suspects := slipped if len(slipped) else upsets(gold, chances)):
        yield Finding(
            "gold",
            bool(len(slipped)),
            f"The gold contradicts clear ratings on {len(suspects):,} of its {n:,} items. Either that gold is wrong, "
            "which makes annotators look worse than they are, or those items mislead nearly every annotator.",
            "Check those items again, and correct any gold that is wrong.",
        ).about(fit.ratings.items[known[suspects]])
    if wrong > expected + 3 * np.sqrt(risk @ (1 - risk)) + max(1, 0.02 * n):
        worst = np.argsort(chances[np.arange(n), gold.gold], kind="stable")
        other = f"for items without gold use {for_hard_items(fit.layout)}"
        next_step = "check more items" if fit.model.allows_hard_items else other
        yield Finding(
            "gold",
            fit.run.size["gold"] < fit.run.size["items"],
            f"From their ratings alone, the fit would mislabel {wrong:,.0f} of the {n:,.0f} gold items, where its "
            f"own probabilities allow about {expected:,.0f}. It is too sure of any item without gold.",
            f"Look at those items for slips in the gold, and {next_step}.",
        ).about(fit.ratings.items[known[worst[chances.argmax(axis=1)[worst] != gold.gold[worst]]]])


def scores_against_gold(fit: Record) -> Iterator[Finding]:
    """With enough gold, an annotator's AUC on it is a direct measure that the fitted one must agree with."""
    data, gold = fit.ratings, fit.design.item_gold
    if not (fit.layout.truth.has_roc and fit.layout.has_gold):
        return
    truth = gold[data.item_codes]
    n0, n1 = (np.bincount(data.annotator_codes[truth == z], minlength=len(data.annotators)) for z in (0, 1))
    binned = replace(data, level_codes=fit.layout.scale.responses(data))
    measured, fitted = rated.auc([gold[None]], binned, gold != UNKNOWN)[0], fit.values["auc"].mean(axis=0)
    scored = np.minimum(n0, n1) >= 10
    gap, sd = np.where(scored, measured - fitted, 0), auc_error(fitted, n0, n1)
    off, n = np.abs(gap) > np.maximum(3.5 * sd, 0.03), scored.sum()
    # A bias that all share. Their errors are taken to correlate at a half, since they rated the same items.
    if n and abs(gap[scored].mean()) > max(3 * sd[scored].mean() * np.sqrt((1 + 1 / n) / 2), 0.03):
        off = scored
    if not off.any():
        return
    message = (
        f"For {off.sum():,} of the annotators, the AUC on the gold items is far from the model's: "
        f"{listed(fit.annotator_ids[off])}. They see more, or less, of the truth than the model allows."
    )
    if weight_of_counts(fit)[off].min() == 1:
        yield Finding("gold", False, message, "Go by their auc, which is counted, and not by the smooth curves.")
    else:
        yield Finding("gold", True, message, 'Verify more of their items, or use scope="rated", which weighs the gold.')


def hits_against_gold(fit: Record) -> Iterator[Finding]:
    """With grades or classes: how often each annotator hits the gold, against what the ratings alone suggest.

    That is judged item by item, so gold that was picked for being doubtful raises no alarm.
    """
    if fit.layout.truth.has_roc or not fit.layout.has_gold or is_scored_on_gold(fit):
        return
    gold = fit.design.take(np.flatnonzero(fit.design.gold != UNKNOWN))
    chances, given = (
        class_probabilities(fit.model, thinned(fit.item_draws, 100), gold.without_gold()),
        gold.counts.tocoo(),
    )
    who, label = np.divmod(given.col, fit.layout.n_levels)
    # All that one annotator says of an item is one observation, however many ratings it holds.
    pairs, pair = np.unique(given.row.astype(np.int64) * fit.layout.n_annotators + who, return_inverse=True)
    share, chance = given.data / np.bincount(pair, given.data)[pair], chances[given.row, label]
    hit, expected, square = (
        np.bincount(pair, share * values) for values in (label == gold.gold[given.row], chance, share * chance)
    )
    row, annotator = np.divmod(pairs, fit.layout.n_annotators)
    n, gap, variance = (
        np.bincount(annotator, gold.weight[row] * values, fit.layout.n_annotators)
        for values in (1, hit - expected, square - expected**2)
    )
    if (off := (n >= 20) & (np.abs(gap) > np.maximum(3.5 * np.sqrt(np.abs(variance)) + 1, 0.05 * n))).any():
        yield Finding(
            "gold",
            True,
            f"For {off.sum():,} of the annotators, the accuracy on the gold items is far from what the ratings "
            f"suggest: {listed(fit.annotator_ids[off])}. They see more, or less, of the truth than the model allows.",
            'Use scope="rated", which weighs the gold directly, or the model "dawid_skene" if most items have gold.',
        )


def _correlation(rank: np.ndarray, truth: np.ndarray) -> float:
    return float(np.corrcoef(rank, truth)[0, 1]) if np.ptp(rank) > 1e-9 and np.ptp(truth) else 0.0


def _ranks_backwards(rank: np.ndarray, truth: np.ndarray) -> bool:
    return bool(np.ptp(truth) and rank[truth == 1].mean() < rank[truth == 0].mean())
