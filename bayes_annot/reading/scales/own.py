"""Giving each annotator their own scale and bins."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayes_annot.data.own_scales import Bin, OwnScale, OwnScales, likeliest_scale
from bayes_annot.data.scale import Label, Scale
from bayes_annot.reading.scales.cuts import LONG, edge_starts, quantile_starts
from bayes_annot.reading.scales.units import FEWEST_RATINGS
from bayes_annot.reading.scales.use import Use

ROUND_TOPS = (1, 10, 100)


def own_scales(scale: Scale, use: Use, most: int | None, edges: Mapping[int, tuple[str, Sequence[Label]]]) -> OwnScales:
    """`edges` has, for some annotators, what messages call their edges, and those edges.

    Short scales with the same ends are one scale. An annotator with too few ratings to show a scale joins one that
    holds them.
    """
    n, n_levels = use.sum(axis=1), np.diff(use.indptr)
    shows = (n >= min(FEWEST_RATINGS, n.max())) & (n_levels > 1)
    shows[list(edges)] = True
    members: defaultdict[Any, list[int]] = defaultdict(list)
    for j in np.flatnonzero(shows).tolist():
        ends = tuple(use.indices[[use.indptr[j], use.indptr[j + 1] - 1]])
        members[j if j in edges or n_levels[j] > LONG else ends].append(j)
    scales, scale_of = list[OwnScale](), np.empty(len(n), dtype=int)
    for group in members.values():
        scale_of[group] = len(scales)
        scales.append(_own_scale(scale, use[group], most, edges.get(group[0])))
    for j in np.flatnonzero(~shows).tolist():
        found = likeliest_scale(scales, scale.numbers[use.indices[use.indptr[j] : use.indptr[j + 1]]])
        scale_of[j] = len(scales) if found is None else found
        if found is None:
            scales.append(_own_scale(scale, use[[j]], most, None))
    n_responses = max(len(own.bins) for own in scales)
    return OwnScales(tuple(_placed(own, n_responses) for own in scales), tuple(scale_of.tolist()))


def _own_scale(scale: Scale, use: Use, most: int | None, edges: tuple[str, Sequence[Label]] | None) -> OwnScale:
    codes, place = np.unique(use.indices, return_inverse=True)
    levels, counts = [scale.levels[code] for code in codes], np.bincount(place, use.data).astype(np.int64)
    cut = edge_starts(levels, edges[1], edges[0]) if edges else quantile_starts(counts, most, use.sum() / use.shape[0])
    starts = np.array(cut or range(len(levels)))
    sizes = np.add.reduceat(counts, starts)
    medians = np.searchsorted(counts.cumsum(), sizes.cumsum() - sizes / 2)
    firsts = [levels[0], *edges[1]] if edges else [levels[start] for start in starts]
    parts = zip(firsts, medians, [*starts[1:], len(levels)], sizes.tolist(), strict=True)
    bins = tuple(Bin(0, first, levels[median], levels[end - 1], size) for first, median, end, size in parts)
    ends = _ends(levels)
    low, high = ends or (levels[0], levels[-1])
    middle = (low + high) / 2 if ends else float(np.average(levels, weights=counts))
    if has_cut_off := bool(edges) and len(bins) == 2:
        middle = (bins[0].last + bins[1].first) / 2
    return OwnScale(low, middle, high, bool(ends) or has_cut_off, cut is not None, edges is not None, bins)


def _ends(levels: list[Label]) -> tuple[float, float] | None:
    """Those of a short scale, or of one that runs from 0 to a round number. A measurement's extremes are accidents."""
    low, high = levels[0], levels[-1]
    if len(levels) <= LONG:
        return low, high
    return next(((0, top) for top in ROUND_TOPS if 0 <= low <= top / 10 and 0.9 * top <= high <= top), None)


def _placed(scale: OwnScale, n_responses: int) -> OwnScale:
    """Each bin takes the response nearest its middle rank, so that a response means much the same for everyone.

    The end bins take the end responses. A response left unused between two others only has its gap closed, but one
    beyond them would have a gap that nothing determines, on which NUTS diverges.
    """
    sizes, steps = np.array([own.n_ratings for own in scale.bins]), np.arange(len(scale.bins))
    wanted = ((sizes.cumsum() - sizes / 2) / sizes.sum() * n_responses).astype(int)
    wanted[-1], wanted[0] = n_responses - 1, 0
    responses = steps + np.maximum.accumulate(np.clip(wanted - steps, 0, n_responses - len(steps)))
    bins = (own._replace(response=k) for own, k in zip(scale.bins, responses.tolist(), strict=True))
    return scale._replace(bins=tuple(bins))
