"""New ratings on the fitted annotators' own scales."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.arrays import FloatArray, IntArray
from bayes_annot.data.own_scales import OwnScales, likeliest_scale
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.errors import DataError
from bayes_annot.reading.scales.strays import is_like_a_code


def on_own_scales(own: OwnScales, new: Ratings, known: IntArray) -> Ratings:
    """Give the ratings a scale for each fitted annotator, and one more for the annotator who stands for all others.

    `known` is each new annotator's position among the fitted ones, or -1. An unseen annotator is read on the fitted
    scale that suits their ratings. If they need several, all are converted to the finest of those.
    """
    who = new.annotator_codes
    values = new.scale.numbers[new.level_codes]
    scale_of = np.array(own.scale_of)[known]  # (new annotator,)

    unseen = np.flatnonzero(known[who] < 0)  # the ratings by unseen annotators
    unseen = unseen[np.argsort(who[unseen], kind="stable")]
    strangers, starts = np.unique(who[unseen], return_index=True)
    for j, rows in zip(strangers, np.split(unseen, starts)[1:], strict=True):
        found = likeliest_scale(own.scales, values[rows])
        if found is None:
            raise DataError(
                f"{new.source}: the fit has not seen the annotator {shown(new.annotators[j])}, whose ratings, from "
                f"{values[rows].min():g} to {values[rows].max():g}, are on none of its annotators' scales. "
                "Check the spelling, or fit again with their ratings."
            )
        scale_of[j] = found
    _check_values(own, new, values, scale_of[who])

    finest = max(scale_of[strangers].tolist(), key=lambda k: len(own.scales[k].bins), default=0)
    scale = replace(new.scale, own=replace(own, scale_of=(*own.scale_of, finest)))
    converted = unseen[scale_of[who[unseen]] != finest]
    as_read = replace(own, scale_of=tuple(scale_of.tolist()))
    responses = as_read.responses(who[converted], values[converted])
    stand_in = np.full(len(converted), len(own.scale_of))
    level_codes = new.level_codes.copy()
    level_codes[converted] = scale.level_codes(stand_in, responses)
    return replace(new, scale=scale, level_codes=level_codes)


def _check_values(own: OwnScales, new: Ratings, values: FloatArray, scale_of: IntArray) -> None:
    """A short scale has only its levels. A measurement may set a new record, but one far out may be in other units."""
    for k, rows in pd.Series(scale_of).groupby(scale_of).indices.items():
        scale = own.scales[k]
        off = rows[~scale.holds(values[rows])]
        if not len(off):
            continue
        value = new.scale.levels[new.level_codes[off[0]]]
        name = new.annotators[new.annotator_codes[off[0]]]
        item = new.items[new.item_codes[off[0]]]
        place = (
            f"{new.source}: the rating {value} by {shown(name)} of the item {shown(item)} "
            f"({counted(len(off), 'such rating')} in all)"
        )
        remedy = f'If it means "no rating", pass {option("missing", [value])}.'
        if not scale.is_long:
            levels = listed([part.first for part in scale.bins])
            raise DataError(f"{place} is not one of their levels {levels}. {remedy} Otherwise correct it.")
        far = f"{place} is far outside their fitted scale, {scale.low:g} to {scale.high:g}"
        if any(map(is_like_a_code, values[off])) or len(off) > max(len(rows) / 2, 2):
            raise DataError(f"{far}. {remedy} Otherwise check its units, or fit again with these ratings.")
        warn_all([f"{far}, and counts as its end. Check its units."])
