"""New ratings on the fitted annotators' own scales."""

from dataclasses import replace

import numpy as np

from bayes_annot.arrays import IntArray
from bayes_annot.data.own_scales import OwnScales, likeliest_scale
from bayes_annot.data.phrases import option, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.errors import DataError


def on_own_scales(own: OwnScales, new: Ratings, known: IntArray) -> Ratings:
    """The ratings with a scale for each fitted annotator, and one more for the annotator who stands for all others.

    `known` is each new annotator's position among the fitted ones, or -1. An unseen annotator is read on the fitted
    scale that suits their ratings. If they need several, all are converted to the finest of those.
    """
    who, values = new.annotator_codes, new.scale.numbers[new.level_codes]
    scale_of = np.array(own.scale_of)[known]
    unseen = np.flatnonzero(known[who] < 0)
    unseen = unseen[np.argsort(who[unseen], kind="stable")]
    strangers, starts = np.unique(who[unseen], return_index=True)
    for j, rows in zip(strangers, np.split(unseen, starts)[1:], strict=True):
        if (found := likeliest_scale(own.scales, values[rows])) is None:
            raise DataError(
                f"{new.source}: the fit has not seen the annotator {shown(new.annotators[j])}, whose ratings, from "
                f"{values[rows].min():g} to {values[rows].max():g}, are on none of its annotators' scales. "
                "Check the spelling, or fit again with their ratings."
            )
        scale_of[j] = found
    _check_ends(own, new, scale_of)
    finest = max(scale_of[strangers].tolist(), key=lambda k: len(own.scales[k].bins), default=0)
    scale = replace(new.scale, own=replace(own, scale_of=(*own.scale_of, finest)))
    other = unseen[scale_of[who[unseen]] != finest]
    responses = replace(own, scale_of=tuple(scale_of.tolist())).responses(who[other], values[other])
    level_codes = new.level_codes.copy()
    level_codes[other] = scale.level_codes(np.full(len(other), len(own.scale_of)), responses)
    return replace(new, scale=scale, level_codes=level_codes)


def _check_ends(own: OwnScales, new: Ratings, scale_of: IntArray) -> None:
    """A measurement may set a new record, but a short scale has ends."""
    ends = np.array([(-np.inf, np.inf) if scale.is_long else (scale.low, scale.high) for scale in own.scales])
    (low, high), values = ends[scale_of[new.annotator_codes]].T, new.scale.numbers[new.level_codes]
    if (outside := (values < low) | (values > high)).any():
        row = int(outside.argmax())
        value, name = new.scale.levels[new.level_codes[row]], new.annotators[new.annotator_codes[row]]
        raise DataError(
            f"{new.source}: the rating {value} of the item {shown(new.items[new.item_codes[row]])} is outside the "
            f'scale of the annotator {shown(name)}, {low[row]:g} to {high[row]:g}. If it means "no rating", pass '
            f"{option('missing', [value])}. Otherwise correct it."
        )
