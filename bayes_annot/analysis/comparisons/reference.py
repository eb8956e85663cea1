"""Each other annotator beside the reference."""

import pandas as pd

from bayes_annot.analysis.comparisons.contrasts import contrast
from bayes_annot.errors import DataError
from bayes_annot.results.record import Record

MARGIN = 0.05
MOST_JUDGES = 40


def against_reference(fit: Record, prob: float) -> pd.DataFrame:
    """By annotator, best first: the contrast with the mean of the reference. Of a crowd, the busiest."""
    if not (reference := list(fit.study.reference)):
        raise DataError("This fit has no reference annotators. Read the ratings with reference= (--reference).")
    busiest = pd.Series(fit.layout.n_ratings, fit.annotator_ids).drop(reference).nlargest(MOST_JUDGES).index
    rows = [contrast(fit, [judge], reference, prob, margin=MARGIN) for judge in busiest]
    return pd.DataFrame(rows).set_axis(busiest).sort_values("estimate", ascending=False, kind="stable")
