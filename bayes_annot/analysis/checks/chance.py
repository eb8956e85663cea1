"""Whether annotators agree enough beyond chance for their ratings to say anything of the truth."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from bayes_annot.analysis.checks.findings import Finding
from bayes_annot.analysis.checks.replicates import sample_of
from bayes_annot.data.ratings import Ratings
from bayes_annot.results.record import Record
from bayes_annot.results.verdicts import FEWEST, skill_draws

LEAST_CORRELATION = 0.05
LEAST_RELIABILITY = 0.25
"""Of all an item's ratings together. Many ratings make up for a low correlation between any two."""
LEAST_WEIGHT = 0.005
FEWEST_ITEMS = 30
"""With two ratings or more. Fewer cannot measure a correlation."""


def near_chance(fit: Record) -> Iterator[Finding]:
    data = sample_of(fit.ratings)
    n_ratings = np.bincount(data.item_codes)
    shared = n_ratings[n_ratings > 1]
    if len(shared) < FEWEST_ITEMS or fit.run.size["gold"] == fit.run.size["items"]:
        return
    correlation, each = _correlation(fit, data), shared.mean()
    reliability = each * correlation / (1 + (each - 1) * max(correlation, 0))  # Spearman and Brown's
    if correlation < LEAST_CORRELATION and reliability < LEAST_RELIABILITY:
        yield Finding(
            "agreement",
            True,
            f"Annotators barely agree beyond chance: two ratings of one item correlate at {correlation:z.2f}. They may "
            "be guessing, or one class may be so rare that false alarms swamp it. The ratings cannot tell which, so "
            "the share of each class and annotators' scores may be far outside their intervals.",
            "Check that the ratings are matched to the right items. Then add gold, or more ratings of each item.",
        )


def _correlation(fit: Record, data: Ratings) -> float:
    """Between two ratings of one item, each less its annotator's habit. NaN if no ratings vary.

    A pair counts by the product of its annotators' skills. So guessers do not hide the agreement of the others, and
    a reversed annotator adds to it. Where the fit finds next to no skill in anyone, all pairs count alike.
    """
    layout, who = fit.layout, data.annotator_codes
    usage = layout.usage + FEWEST * layout.usage.sum(axis=0) / layout.usage.sum()
    score = layout.level_ranks[:, None] if layout.truth.is_ordered else np.eye(layout.n_levels)
    residual = score[layout.scale.responses(data)] - (usage @ score / usage.sum(axis=1)[:, None])[who]
    weight = np.nan_to_num(skill_draws(fit) - 0.5).mean(axis=0)[who]
    weight += np.copysign(LEAST_WEIGHT, weight + LEAST_WEIGHT)
    by_item = sparse.csr_array((weight, (data.item_codes, np.arange(len(data)))))
    squares = (residual**2).sum(axis=1)
    products = ((by_item @ residual) ** 2).sum() - weight**2 @ squares
    partners = abs(by_item).sum(axis=1)[data.item_codes] - abs(weight)
    variance = abs(weight) * partners @ squares
    return products / variance if variance > 1e-12 else np.nan
