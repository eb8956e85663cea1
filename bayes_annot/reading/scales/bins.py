"""The option `bins`: from a scale and each annotator's use of it to the responses that ordinal models see."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from bayes_annot.data.ids import match_ids
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label, Scale
from bayes_annot.data.values import parsed
from bayes_annot.errors import DataError
from bayes_annot.reading.scales.cuts import LONG, direction, edge_starts, quantile_starts
from bayes_annot.reading.scales.own import own_scales
from bayes_annot.reading.scales.units import FEWEST_RATINGS, has_room_for_two, in_other_units
from bayes_annot.reading.scales.use import Use

type Bins = Literal["auto", "common", "own"] | int | Sequence[Label] | Mapping[Label, Sequence[Label]] | None

_OWN = "For ordinal models, each annotator has their own scale and bins."


def with_bins(data: Ratings, bins: Bins, use: Callable[[], Use], *, one_scale: bool) -> Ratings:
    """`use` gives the `level_use` of all the ratings, and `one_scale` is whether the user has stated their scale."""
    use = cache(use)
    try:
        scale, notes = _binned(data.scale, data.annotators, _checked(bins), use, one_scale)
    except DataError as error:
        raise DataError(f"{data.source}: {error}") from None
    return replace(data, scale=scale, notes=(*data.notes, *notes))


def kept_bins(data: Ratings) -> Bins:
    """What keeps the user's edges, and annotators' own scales, when the ratings are read again."""
    if not (own := data.scale.own):
        return data.scale.edges or "auto"
    scales = zip(data.annotators, map(own.scales.__getitem__, own.scale_of), strict=True)
    return {who: [part.first for part in scale.bins[1:]] for who, scale in scales if scale.is_stated}


def _checked(bins: Any) -> Any:
    if isinstance(bins, Mapping):
        return {who: _edges(edges if pd.api.types.is_list_like(edges) else [edges]) for who, edges in bins.items()}
    if pd.api.types.is_list_like(bins):
        return _edges(bins)
    if bins in (None, "auto", "common", "own") or (isinstance(bins, int | np.integer) and bins >= 2):
        return bins
    raise DataError(
        f'bins must be "auto", "common", "own", None, a whole number from 2 up or a list of edges, not {shown(bins)}.'
    )


def _edges(given: Any) -> tuple[Label, ...]:
    edges = tuple(map(parsed, given))
    if not edges or any(isinstance(edge, float) and not np.isfinite(edge) for edge in edges):
        raise DataError("bins must list the values at which new bins begin, at least one, without the scale's ends.")
    return edges


def _binned(
    scale: Scale, annotators: pd.Index, bins: Any, use: Callable[[], Use], one_scale: bool
) -> tuple[Scale, list[str]]:
    most = int(bins) if isinstance(bins, int | np.integer) else None
    if bins == "own" or isinstance(bins, dict):
        if direction(scale.levels) != 1:
            raise DataError(f"bins by annotator need ratings that are numbers, and rise. Leave out {option('bins')}.")
        own = own_scales(scale, use(), None, {} if bins == "own" else _by_position(bins, annotators))
        return (replace(scale, own=own), [_OWN]) if len(scale.levels) > 2 else (scale, [])
    if isinstance(bins, tuple):
        if not scale.ordered:
            raise DataError(f"bins has edges, but the ratings have no order. State it with {option('levels')}.")
        scale = replace(scale, bin_starts=edge_starts(scale.levels, bins), edges=bins)
        return scale, [f"For ordinal models, the levels are grouped into these bins: {', '.join(scale.bin_labels)}."]
    if bins is None or not scale.ordered:
        return scale, []
    may_differ = bins != "common" and not one_scale and has_room_for_two(scale)
    if may_differ and (odd := in_other_units(scale.numbers, use())).any():
        why = f"The ratings of {listed(annotators[odd], 5)} seem to be in other units than the rest."
        remedy = f"If all used one scale, pass {option('bins', 'common')}."
        return replace(scale, own=own_scales(scale, use(), most, {})), [f"{why} {_OWN} {remedy}"]
    if len(scale.levels) <= (most or LONG):
        return scale, []
    counts, n_ratings = use().sum(axis=0), np.sort(use().sum(axis=1))
    typical = n_ratings[np.searchsorted(n_ratings.cumsum(), n_ratings.sum() / 2)]  # of the median rating's annotator
    if (starts := quantile_starts(counts, most, typical)) is None:
        return scale, []
    scale = replace(scale, bin_starts=starts)
    return scale, [
        f"For ordinal models, the {np.count_nonzero(counts):,} used levels are grouped by quantile into "
        f"{scale.n_bins} bins: {', '.join(scale.bin_labels)}. Change this with {option('bins')}.",
        *_flattened(scale, use(), annotators),
    ]


def _flattened(scale: Scale, use: Use, annotators: pd.Index) -> list[str]:
    """A note on those whose commonest bin holds far more of their ratings than their commonest level does."""
    n, in_bin = use.sum(axis=1), scipy.sparse.eye_array(scale.n_bins, format="csr")[scale.bins]
    merged = (use @ in_bin).max(axis=1).toarray() - use.max(axis=1).toarray()
    if direction(scale.levels) != 1 or not (flat := (n >= FEWEST_RATINGS) & (merged > n / 2)).any():
        return []
    return [
        f"Most ratings of {listed(annotators[flat], 5)} fall in one bin, which lowers their AUC. "
        f"If they used another scale, pass {option('bins', 'own')}."
    ]


def _by_position(bins: dict[Label, Any], annotators: pd.Index) -> dict[int, tuple[str, Sequence[Label]]]:
    found = match_ids(annotators, list(bins)).tolist() if bins else []
    if unknown := [who for who, position in zip(bins, found, strict=True) if position < 0]:
        raise DataError(f"bins names {listed(unknown)}, who gave no rating. The annotators are {listed(annotators)}.")
    return {j: (f"bins for {shown(who)}", edges) for j, (who, edges) in zip(found, bins.items(), strict=True)}
