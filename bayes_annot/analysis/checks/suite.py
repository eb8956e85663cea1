"""Reasons to doubt a fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bayes_annot.analysis.checks.chance import near_chance
from bayes_annot.analysis.checks.convergence import convergence
from bayes_annot.analysis.checks.dependence import dependence
from bayes_annot.analysis.checks.design import confounded, fit_for_purpose, overlap, unordered, unused_probabilities
from bayes_annot.analysis.checks.drift import drift
from bayes_annot.analysis.checks.findings import Finding, Findings, for_hard_items, listed
from bayes_annot.analysis.checks.gold import (
    against_gold,
    hits_against_gold,
    is_scored_on_gold,
    one_class,
    scores_against_gold,
)
from bayes_annot.analysis.checks.likeness import likeness
from bayes_annot.data.phrases import option
from bayes_annot.data.ratings import warn_all
from bayes_annot.errors import DataError
from bayes_annot.models.composed import Composed
from bayes_annot.models.generative import Generative
from bayes_annot.results.chunks import thinned
from bayes_annot.results.record import Record

MANY = 0.25
"""The share of clear votes that a fit may overturn without remark."""


def quick_checks(fit: Record) -> list[Finding]:
    """Those that cost about one pass over the data. Every fit runs them, and raises them as warnings."""
    found = [*(Finding(*doubt) for doubt in fit.run.doubts), *convergence(fit.run), *annotator_notes(fit)]
    found += [*strays_from_known(fit), *confounded(fit)]
    if fit.data is not None:
        found += [
            *_of_models(fit, overlap, against_vote, one_class),
            *unordered(fit),
            *unused_probabilities(fit),
            *_of_models(fit, fit_for_purpose),
            *drift(fit),
        ]
    return found


def _of_models(fit: Record, *checks: Callable[[Record], Iterator[Finding]]) -> list[Finding]:
    """Checks of what a model assumes. A baseline assumes nothing."""
    return [finding for one in checks for finding in one(fit)] if isinstance(fit.model, Generative) else []


def check(fit: Record) -> Findings:
    return fit.cached("findings", lambda: _all_checks(fit))


def _all_checks(fit: Record) -> Findings:
    if fit.run.findings is not None:
        return Findings(Finding(*stored) for stored in fit.run.findings)
    found = quick_checks(fit)
    if fit.data is None:
        message = "The ratings were never in one place, so dependence between annotators was not checked."
        found.append(
            Finding("not checked", False, message, "Fit a sample of the items in one process, and check that.")
        )
    else:
        shared = [*likeness(fit), *_of_models(fit, dependence)]
        found += _despite_gold(fit, shared) if is_scored_on_gold(fit) else shared
        found += near_chance(fit)
        found += _of_models(fit, against_gold, scores_against_gold, hits_against_gold)
    return Findings(sorted(found, key=lambda finding: not finding.serious))


def _despite_gold(fit: Record, shared: list[Finding]) -> Iterator[Finding]:
    """What shared mistakes still harm when every truth is known."""
    yield from (replace(finding, serious=False) for finding in shared if finding.name == "copies")
    if all(finding.name == "copies" for finding in shared):
        return
    yield Finding(
        "dependence",
        False,
        "Annotators err together. Every truth is known, so that does not bias their scores, but probabilities for new "
        "items would be too sure.",
        "Compare annotators with contrast, which allows for it. " * fit.layout.truth.has_roc
        + f"To predict new items, use {for_hard_items(fit.layout)}.",
    )


def with_warnings(fit: Record, reason: str) -> Record:
    """The fit, with the quick checks' findings raised as warnings and kept on it."""
    fit = fit.with_run(reason=reason)
    for finding in strays_from_known(fit):
        raise DataError(f"{finding.message} Fit with {option('method', 'nuts')}, or give known= a smaller n.")
    doubts = [str(finding) for finding in quick_checks(fit)]
    warn_all(doubts)
    return fit.with_run(warnings=(*(fit.data.warnings if fit.data else fit.run.warnings), *doubts))


def strays_from_known(fit: Record) -> Iterator[Finding]:
    """A tight `known` bends the posterior into a thin curve, which normal draws can miss.

    Right draws fall short of the best by about a half for each rate that is known.
    """
    model = fit.model
    if fit.run.method != "laplace" or not isinstance(model, Composed) or not model.known:
        return
    heights = model.log_prior(thinned(fit.draws, 200), fit.layout)["known"]
    if heights.max() - heights.mean() > 2 * len(model.known) * len(fit.layout.classes):
        message = "Laplace's draws stray from what known= says of annotators, so estimates and intervals are off."
        yield Finding("convergence", True, message, 'Use the method "nuts".')


def annotator_notes(fit: Record) -> Iterator[Finding]:
    one_level = ((fit.layout.usage > 0).sum(axis=1) == 1) & (fit.layout.n_ratings > 1)
    notes = {"gave one level only, so their ratings cannot tell items apart": one_level}
    if fit.data is not None and not fit.run.is_ml:
        notes["saw items of one class only, so their scores lean on the other annotators'"] = _saw_one_class(fit)
    for text, who in (notes | fit.model.doubts(fit.item_draws)).items():
        if who.any():
            message = f"{who.sum():,} of the annotators {text}: {listed(fit.annotator_ids[who])}."
            yield Finding("annotators", False, message, "Read their rows with care.")


def _saw_one_class(fit: Record) -> np.ndarray:
    data = fit.ratings
    label = fit.labels[fit.design.row][data.item_codes]
    some = np.zeros(len(data.annotators), dtype=label.dtype)
    some[data.annotator_codes] = label
    one_class = np.ones(len(some), dtype=bool)
    one_class[data.annotator_codes[label != some[data.annotator_codes]]] = False
    return one_class & (fit.layout.n_ratings > 1)


def against_vote(fit: Record) -> Iterator[Finding]:
    own = fit.layout.scale.own
    if fit.study.reference or (own and not all(scale.has_middle for scale in own.scales)):
        return
    clear = overturned = 0
    for label, share in enumerate(fit.design.vote.T):
        wins = share > 0.5 + 1e-9
        clear += int(fit.design.weight @ wins)
        overturned += int(fit.design.weight @ (wins & (fit.labels != label)))
    if overturned > max(MANY * clear, 2):
        yield Finding(
            "vote",
            not fit.layout.has_gold,
            f"The fit contradicts the plain majority vote on {overturned:,} of {clear:,} items.",
            "That is to be expected if the gold shows annotators to be too lenient or too strict."
            if fit.layout.has_gold
            else "It may divide the items elsewhere than you mean. Check some of them, and pass those as gold.",
        )
