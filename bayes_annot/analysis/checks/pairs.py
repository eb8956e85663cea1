"""Reasons to doubt a fit of comparisons."""

from collections.abc import Iterator

import numpy as np

from bayes_annot.analysis.checks.convergence import convergence
from bayes_annot.analysis.checks.findings import Finding, Findings, listed
from bayes_annot.data.pairs import LEFT, RIGHT, Pairs
from bayes_annot.data.phrases import counted
from bayes_annot.data.ratings import warn_all
from bayes_annot.results.pairs.record import PairRecord
from bayes_annot.results.pairs.standings import unit

FEWEST_PROMPTS = 10
FEWEST_COMPARISONS = 5
SWAPPED_SHARE = 0.05
"""If so few comparisons go against the usual order of their objects, side and score are hard to tell apart."""


def check(fit: PairRecord) -> Findings:
    """Return the findings, with the serious ones first."""
    if fit.run.findings is not None:
        return Findings(Finding(*stored) for stored in fit.run.findings)
    found = [*(Finding(*doubt) for doubt in fit.run.doubts), *convergence(fit.run, "The search for the peak")]
    found += [*_disconnected(fit), *_reference(fit), *_thin(fit)]
    found += [] if fit.data is None else _order(fit, fit.data)
    return Findings(sorted(found, key=lambda finding: not finding.serious))


def with_warnings(fit: PairRecord) -> PairRecord:
    """Raise the serious findings as warnings, and keep them on the fit."""
    doubts = [str(finding) for finding in check(fit) if finding.serious]
    warn_all(doubts)
    return fit.with_run(warnings=(*(fit.data.warnings if fit.data else ()), *doubts))


def _disconnected(fit: PairRecord) -> Iterator[Finding]:
    group = fit.layout.group
    if group.any():
        yield Finding(
            "disconnected",
            True,
            f"The objects fall into {group.max() + 1:,} groups that were never compared with each other, so each is "
            f"ranked by itself. Outside the largest: {listed(fit.layout.objects[group > 0])}.",
            "Compare some objects of each group with some of the others.",
        )


def _reference(fit: PairRecord) -> Iterator[Finding]:
    if not fit.layout.is_reference.any():
        return
    if (unit(fit.layout, fit.best_draws) <= 0).mean() > 0.25:
        yield Finding(
            "reference",
            True,
            "The reference's answers do not clearly follow the others', who therefore say little of the truth.",
            "Check that the reference's sides were recorded the right way round, and get more of its answers.",
        )


def _thin(fit: PairRecord) -> Iterator[Finding]:
    layout, n_prompts = fit.layout, fit.run.size["prompts"]
    if 0 < n_prompts < FEWEST_PROMPTS:
        reach = "the ranking is about that prompt alone" if n_prompts == 1 else "the ranking is unsure of new ones"
        message = f"With only {counted(n_prompts, 'prompt')}, {reach}."
        yield Finding("prompts", False, message, "More prompts would teach more than more answers to these.")
    if (is_rare := layout.n_comparisons < FEWEST_COMPARISONS).any():
        yield Finding(
            "objects",
            False,
            f"{is_rare.sum():,} of the objects have under {FEWEST_COMPARISONS} comparisons, so their scores are drawn "
            f"toward the middle: {listed(layout.objects[is_rare])}.",
            "Go by their intervals, or compare them more.",
        )


def _order(fit: PairRecord, data: Pairs) -> Iterator[Finding]:
    """A position bias shows only where objects change sides."""
    if not fit.layout.has_order:
        if fit.layout.usage[:, [LEFT, RIGHT]].any():
            message = (
                "One side never won, so the table is taken to list winners first, and no position bias is measured."
            )
            yield Finding("order", False, message, "To measure it, give the objects in the order that was shown.")
        else:
            yield Finding(
                "order", True, "Every answer is a tie, so nothing tells the objects apart.", "Check the winners."
            )
        return
    n = len(data.objects)
    on_the_left, on_the_right = np.bincount(data.left_codes, minlength=n), np.bincount(data.right_codes, minlength=n)
    if "typical_position_bias" in fit.draws and np.minimum(on_the_left, on_the_right).sum() < SWAPPED_SHARE * len(data):
        yield Finding(
            "order",
            True,
            "Objects hardly ever change sides, so only the prior tells a lead from a liking for one side.",
            "Show each pair in both orders. If the order shown was random and has been lost, fit "
            "ba.Preference(position_sd=None, position_spread=None).",
        )
