"""An annotator who changed counts as two: their work since keeps their id, and their work before gets another."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import objects
from bayes_annot.data.ids import id_text
from bayes_annot.data.ratings import Change, Ratings


def people(n_stretches: int, changes: tuple[Change, ...] | None) -> IntArray:
    """Return the position of the annotator who did each stretch of work."""
    changed = [change.annotator for change in changes or ()]
    return np.array([*range(n_stretches - len(changed)), *changed], dtype=np.int32)


def own_ids(ids: pd.Index, changes: tuple[Change, ...] | None) -> pd.Index:
    """Return the annotators' ids from those of the stretches, in the type that they had."""
    return pd.Index(ids[: -len(changes)].tolist(), name="annotator", tupleize_cols=False) if changes else ids


def since(changes: tuple[Change, ...], n_people: int) -> pd.Index:
    """Return the time of each annotator's change, which is missing for one who did not change."""
    times = pd.Series([change.since for change in changes], [change.annotator for change in changes])
    return pd.Index(times.reindex(range(n_people)), dtype=None if changes else float)


def stretch_codes(annotator: IntArray, times: pd.Index, changes: tuple[Change, ...], n_people: int) -> IntArray:
    """Return each rating's stretch. A rating without a time belongs to the later one."""
    place = pd.Index([change.annotator for change in changes]).get_indexer(annotator)
    rows = np.flatnonzero(place >= 0)
    earlier = rows[times[rows] < pd.Index([change.since for change in changes])[place[rows]]]
    codes = annotator.astype(np.int32)
    codes[earlier] = n_people + place[earlier]
    return codes


def split(data: Ratings, changes: tuple[Change, ...]) -> Ratings:
    """Return the ratings with one more annotator for each change, who has the same facts and the same scale."""
    if not changes:
        return replace(data, changes=())
    assert data.times is not None
    n = len(data.annotators)
    person, ids = people(n + len(changes), changes), data.annotators.tolist()
    ids += [f"{id_text(ids[who])} (before {id_text(since)})" for who, since in changes]
    codes = stretch_codes(data.annotator_codes, data.times, changes, n)
    return replace(_as_annotators(data, objects(ids), person), annotator_codes=codes, changes=changes)


def rejoined(data: Ratings) -> Ratings:
    """Return the ratings as they were before `split`."""
    if not data.changes:
        return data if data.changes is None else replace(data, changes=None)
    ids = own_ids(data.annotators, data.changes)
    codes = people(len(data.annotators), data.changes)[data.annotator_codes]
    whole = _as_annotators(data, ids, np.arange(len(ids)))
    return replace(whole, annotator_codes=codes, changes=None)


def _as_annotators(data: Ratings, ids: pd.Index, source: IntArray) -> Ratings:
    """Return the ratings with these annotators, each of whom is like the one at their `source` position."""
    ids, facts, scale = ids.rename("annotator"), data.annotator_data, data.scale
    if scale.own:
        scale = replace(scale, own=replace(scale.own, scale_of=tuple(np.take(scale.own.scale_of, source).tolist())))
    return replace(
        data,
        annotators=ids,
        scale=scale,
        annotator_data=None if facts is None else facts.iloc[source].set_axis(ids),
        reference=tuple(ids[data.annotators.isin(data.reference)[source]].tolist()),
    )
