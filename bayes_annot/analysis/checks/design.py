"""Checks on the study itself: who rated what, and on what kind of scale."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from bayes_annot.analysis.checks.findings import Finding, listed
from bayes_annot.analysis.selection.codes import are_codes
from bayes_annot.data.links import annotator_links
from bayes_annot.data.phrases import counted
from bayes_annot.models.composed import Composed
from bayes_annot.results.record import Record

QUICK_LOOK = 50_000
"""Ratings that usually suffice to show that all annotators are connected."""


def overlap(fit: Record) -> Iterator[Finding]:
    """Without gold, all that is known of annotators comes from items that they share."""
    data, n = fit.ratings, len(fit.annotator_ids)
    if fit.run.size["gold"] == len(data.items):
        return
    links = annotator_links(data, QUICK_LOOK)
    n_groups, group = connected_components(links, directed=False)
    if len(data) > QUICK_LOOK and (n_groups > 1 or not links.nnz):
        links = annotator_links(data, len(data))
        n_groups, group = connected_components(links, directed=False)
    alone = ", apart from the gold" if fit.layout.has_gold else ""
    cause = None
    if data.is_anonymous:
        cause = "No item has more than two votes" if np.bincount(data.item_codes).max() < 3 else None
    elif n == 1:
        cause = "There is only one annotator"
    elif not links.nnz:
        cause = "No item was rated by two annotators"
    elif n == 2 and _has_populations(fit):
        cause = None
    elif n == 2:
        cause = "Two annotators cannot show which of them errs"
    elif len(data.reference) == 1:
        cause = "One reference annotator cannot show how much of their judgement is noise"
    elif _n_sources(fit) < 3:
        cause = "It takes three groups or lone annotators to tell the truth from a group's shared mistakes"
    elif fit.layout.n_levels == 2 and len(data) <= 2 * len(data.items) and np.bincount(data.item_codes).max() < 3:
        cause = "No item has more than two ratings, of two levels"
    if cause:
        decides = "the start of EM, not the data, decides" if fit.run.method == "ml" else "the prior decides"
        message = f"{cause}, so {decides} how good the annotators are{alone}."
        if fit.run.method == "ml":
            message += " Under the other methods the prior decides."
        yield Finding(
            "identifiability", True, message, "Have three annotators rate some of the same items, or add gold."
        )
    if links.nnz and n_groups > 1:
        apart = group != np.bincount(group, fit.layout.n_ratings).argmax()
        yield Finding(
            "disconnected",
            bool(fit.layout.n_ratings[apart].sum() > 0.05 * len(data)),
            f"The annotators fall into {n_groups:,} disconnected groups with no item in common, so the prior decides "
            f"how the groups compare. Outside the largest: {listed(fit.annotator_ids[apart])}.",
            "Have annotators from different groups rate some of the same items.",
        )


def _n_sources(fit: Record) -> int:
    """Count the annotators, or groups of them, who err independently of each other."""
    groups = fit.model.structure.groups if isinstance(fit.model, Composed) else ()
    return fit.layout.n_annotators - sum(map(len, groups)) + len(groups)


def _has_populations(fit: Record) -> bool:
    """Two tests that err independently are identified by populations that clearly differ (Hui and Walter)."""
    terms = fit.ratings.covariates
    if terms is None or fit.model.allows_hard_items:
        return False
    rank = fit.design.mean_rank()[fit.design.row]
    statistic = 4 * ((terms.T @ (rank - rank.mean())) ** 2).sum() / (len(rank) * rank.var() + 1e-12)
    return bool(statistic > chdtri(terms.shape[1], 1e-4))


def confounded(fit: Record) -> Iterator[Finding]:
    """A formula with a term for nearly every annotator leaves nothing to tell its effects from their own."""
    if not isinstance(model := fit.model, Composed):
        return
    for role, terms in model.terms.items():
        if role in (model.formulas or {}) and role != "truth" and len(terms.names) >= len(fit.annotator_ids) - 1:
            yield Finding(
                "identifiability",
                True,
                f"The formula for {role} has {counted(len(terms.names), 'term')} for {len(fit.annotator_ids)} "
                "annotators, so the prior decides what is due to the terms and what to the annotators themselves.",
                "Use fewer terms, or more annotators.",
            )


def fit_for_purpose(fit: Record) -> Iterator[Finding]:
    """Parts of the input that the model ignores, or takes in a way that the user can hardly mean."""
    if fit.ratings.features is not None and not fit.model.uses_features:
        remedy = 'To use them, fit "expertise".'
        if fit.layout.is_graded or fit.ratings.probabilities is not None:
            remedy = "They count only through a model trained on them, whose probabilities you pass as probabilities=."
        yield Finding("features", False, f'The model "{fit.model.name}" ignores features.', remedy)
    is_placed = fit.layout.has_gold or fit.model.places_the_cut or "prevalence" in fit.run.given + fit.run.replaced
    if is_placed or not fit.layout.truth.has_roc:
        return
    votes = fit.ratings.scale.votes(fit.ratings)
    if votes.max() < 1 or votes.min() > 0:
        yield Finding(
            "identifiability",
            True,
            "All the ratings lie in one half of the scale, so nearly every item is put in one class.",
            "Say where positive begins with deciding_level= or prevalence=, or add gold.",
        )


def unused_probabilities(fit: Record) -> Iterator[Finding]:
    if fit.ratings.probabilities is not None and "trust" not in fit.item_draws:
        remedy = "Give their logs as further features, or leave" if fit.model.uses_features else "To use them, leave"
        message = f'The model "{fit.model.name}" ignores probabilities.'
        yield Finding("features", False, message, f"{remedy} out the model.")


def unordered(fit: Record) -> Iterator[Finding]:
    """Numbers may only be the codes of classes. On a true scale, neighbouring levels are often given to one item."""
    data, layout = fit.ratings, fit.layout
    is_meant = not fit.run.reason or (layout.truth.has_roc and layout.has_gold)
    was_ruled_out = data.gold is None and data.options.get("truth") is None  # by "auto", in picking the model
    if layout.truth.is_ordered and not (is_meant or was_ruled_out) and are_codes(data):
        yield Finding(
            "order",
            True,
            "Neighbouring levels are given to the same item hardly more often than distant ones. The ratings may be "
            "the codes of classes, and were read as an ordered scale.",
            'If so, fit with truth="class" (--truth class).',
        )
