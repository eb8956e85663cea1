"""What annotators would answer in further comparisons."""

import numpy as np
import pandas as pd

from bayes_annot.data.ids import match_ids
from bayes_annot.data.pairs import ANSWERS, Pairs
from bayes_annot.data.phrases import listed
from bayes_annot.data.ratings import warn_all
from bayes_annot.errors import DataError
from bayes_annot.models.preference.answers import chances
from bayes_annot.models.preference.layout import UNSEEN
from bayes_annot.results.chunks import BUDGET, slices
from bayes_annot.results.pairs.record import PairRecord


def predictions(fit: PairRecord, new: Pairs, index: pd.Index) -> pd.DataFrame:
    """Tabulate the chance of each answer. It is NaN between groups that never met."""
    layout, draws = fit.layout, fit.joint_draws
    if len(unknown := new.objects[match_ids(layout.objects, new.objects) == UNSEEN]):
        raise DataError(
            f"{new.source}: the fit has no object {listed(unknown, 5)}. Its objects are like "
            f"{listed(layout.objects, 3)}. Leave out those rows, or fit again with comparisons of them."
        )
    pair = layout.comparisons(new)
    if "annotator" in new.options and (pair.annotator == UNSEEN).mean() > 0.5:
        warn_all(["Most of these comparisons are by annotators whom the fit has not seen, who count as newcomers."])
    parts = slices(len(new), BUDGET // (4 * len(draws["score"])))
    found = np.concatenate([chances(draws, pair.take(part)).mean(axis=0) for part in parts])
    found[layout.group[pair.left] != layout.group[pair.right]] = np.nan
    return pd.DataFrame(found, index, list(ANSWERS))
