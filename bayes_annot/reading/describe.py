"""How a source was understood, as text for `bayes-annot inspect`."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayes_annot.arrays import IntArray
from bayes_annot.data.links import annotator_links
from bayes_annot.data.own_scales import OwnScales
from bayes_annot.data.phrases import bare, counted, inert, listed
from bayes_annot.data.ratings import Ratings

_MOST_ROWS = 20
_MOST_PAIRED = 2_000


def describe(data: Ratings) -> str:
    """The columns, the scale, counts, the overlap between annotators, and all that was dropped or merged."""
    sections = {
        "Reading": list(data.notes),
        "Scale": [data.scale_text, *_level_table(data)],
        "Counts": [
            f"Ratings per item: {_spread(np.bincount(data.item_codes, minlength=len(data.items)))}.",
            f"Ratings per annotator: {_spread(np.bincount(data.annotator_codes))}.",
            f"Items: {listed(data.items, 8)}.",
            f"Annotators: {listed(data.annotators, 8)}.",
        ],
        "Overlap": _overlap(data),
        "Warnings": list(data.warnings),
    }
    blocks = ["\n  ".join([title, *map(inert, lines)]) for title, lines in sections.items() if lines]
    return "\n\n".join([f"{inert(data.source)}: {data.size_text}", *blocks])


def _spread(counts: IntArray) -> str:
    return f"least {counts.min():,}, median {np.median(counts):,.10g}, most {counts.max():,}"


def _level_table(data: Ratings) -> list[str]:
    scale = data.scale
    if scale.own:
        return _own_scales(data, scale.own)
    counts = np.bincount(scale.responses(data), minlength=scale.n_bins)
    labels = [bare(label) for label in scale.bin_labels[:_MOST_ROWS]]
    width = max(map(len, labels))
    rows = [f"{label:<{width}}  {n:>11,}  {n / len(data):6.1%}" for label, n in zip(labels, counts, strict=False)]
    return rows + ([f"and {scale.n_bins - _MOST_ROWS:,} more"] if scale.n_bins > _MOST_ROWS else [])


def _own_scales(data: Ratings, own: OwnScales) -> list[str]:
    rows = []
    for k, scale in enumerate(own.scales[:_MOST_ROWS]):
        who, firsts = data.annotators[np.equal(own.scale_of, k)], [f"{part.first:.6g}" for part in scale.bins]
        steps = f"{counted(len(firsts), 'bin')} that begin at" if scale.is_long else "the levels"
        ends = f"{scale.low:.6g} to {scale.high:.6g}, with its middle at {scale.middle:.4g}"
        rows.append(f"{listed(who, 5)}: {ends}, and {steps} {', '.join(firsts)}.")
    return rows + ([f"and {len(own.scales) - _MOST_ROWS:,} more"] if len(own.scales) > _MOST_ROWS else [])


def _overlap(data: Ratings) -> list[str]:
    shape = (len(data.items), len(data.annotators))
    if shape[1] == 1:
        return ["The votes do not say who gave them." if data.is_anonymous else "There is one annotator."]
    rated = sparse.csr_array((np.ones(len(data), dtype=bool), (data.item_codes, data.annotator_codes)), shape=shape)
    per_item = np.diff(rated.indptr)
    lines = [f"{np.count_nonzero(per_item > 1):,} of {counted(shape[0], 'item')} have more than one annotator."]
    if shape[1] <= _MOST_PAIRED:
        ones = rated.astype(np.int32)
        shared = (ones.T @ ones).toarray()[np.triu_indices(shape[1], 1)]
        lines.append(f"{np.count_nonzero(shared):,} of {counted(len(shared), 'pair')} of annotators share an item.")
        lines.append(f"Items shared by a pair: {_spread(shared)}.")
    return [*lines, _groups(data)]


def _groups(data: Ratings) -> str:
    n_groups, group = connected_components(annotator_links(data, len(data)), directed=False)
    if n_groups == 1:
        return "Shared items link all the annotators."
    outside = data.annotators[group != np.bincount(group).argmax()]
    return f"The annotators form {n_groups:,} groups that share no item. Outside the largest: {listed(outside, 8)}."
