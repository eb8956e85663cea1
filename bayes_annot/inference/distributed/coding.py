"""One scale, one list of annotators and one coding of the gold for all partitions, from summaries of each."""

import inspect
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client, Future

from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, recode
from bayes_annot.data.ids import id_hashes, match_ids, natural_order
from bayes_annot.data.phrases import counted, listed
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.scale import Label, Scale
from bayes_annot.data.subsets import take_items
from bayes_annot.data.values import key
from bayes_annot.errors import DataError
from bayes_annot.inference.distributed.cluster import on_each
from bayes_annot.inference.distributed.shuffle import by_item
from bayes_annot.reading.assemble import assemble
from bayes_annot.reading.entries import Entries
from bayes_annot.reading.formats import format_name
from bayes_annot.reading.formats.encoding import decoding
from bayes_annot.reading.gold import add_gold, oriented
from bayes_annot.reading.gold_sources import as_series
from bayes_annot.reading.read import read
from bayes_annot.reading.repeats import POLICIES
from bayes_annot.reading.scales.bins import with_bins
from bayes_annot.reading.scales.levels import Coding, apply_scale, categorical_levels, infer_scale
from bayes_annot.reading.scales.strays import require_no_stray
from bayes_annot.reading.scales.use import level_use
from bayes_annot.reading.truth import with_truth

SAMPLE_RATINGS, SAMPLE_ITEMS = 500_000, 10_000
"""Beside the gold items, the client holds a random sample that is at least this large, or else everything."""
COLUMN_OPTIONS = ("item", "annotator", "rating", "count", "gold")
SCALE_OPTIONS = ("levels", "missing", "bins", "positive", "truth", "deciding_level")
OPTIONS = (*COLUMN_OPTIONS, *SCALE_OPTIONS, "duplicates", "format", "encoding")
"""The options of `read` that partitioned data takes. It refuses any other."""


@dataclass(frozen=True, eq=False)
class Partitioned:
    parts: list[Future]
    """`Ratings` with no item in common."""
    sample: Ratings
    """The gold items and a random share of all. It carries the coding, the notes and the warnings of the whole."""
    share: float
    n_items: int
    level_counts: IntArray

    @property
    def is_all_sampled(self) -> bool:
        return len(self.sample.items) == self.n_items

    def coded_as(self, client: Client, sample: Ratings) -> list[Future]:
        """The parts with the annotators, the scale and the gold of this coding of the sample."""
        known = _some_items(sample, np.flatnonzero(_has_gold(sample)))
        return on_each(client, _aligned, self.parts, known)

    def random_items(self, sample: Ratings) -> Ratings:
        """This coding of the sample, without the items that are in it only for their gold."""
        return _some_items(sample, _drawn(sample.items, self.share))


def require_readable(options: dict[str, Any]) -> None:
    """Refuses the options of `read` that partitioned data cannot honour."""
    defaults = inspect.signature(read).parameters
    for name, value in options.items():
        is_declined = name == "time" and value is False
        if name not in OPTIONS and value is not defaults[name].default and not is_declined:
            raise DataError(f"Partitioned data cannot take {name}=. Give the ratings as one file or DataFrame.")
    if (duplicates := options.get("duplicates")) not in (None, *POLICIES):
        raise DataError(f"duplicates must be one of {listed(POLICIES)}, not {duplicates!r}.")
    if format_name(options.get("format")) not in (None, "long", "parquet"):
        raise DataError("Partitioned data must have one row a rating. Melt it to that form, and leave out format=.")
    if isinstance(options.get("gold"), list | tuple | np.ndarray):
        raise DataError("Partitioned data has no order of items, so give the gold as a Series or mapping by item.")


def read_partitioned(client: Client, source: Any, options: dict[str, Any]) -> Partitioned:
    """What `read` would make of all the rows, if one process could hold them."""
    with decoding(options.get("encoding")) as doubts:  # of a file of gold
        data = _read(client, source, options)
    warnings = tuple(dict.fromkeys([*doubts, *data.sample.warnings]))
    return replace(data, sample=replace(data.sample, warnings=warnings))


def _read(client: Client, source: Any, options: dict[str, Any]) -> Partitioned:
    duplicates, positive = options.get("duplicates"), options.get("positive")
    gold = None if options.get("gold") is False else options.get("gold")
    columns = {role: options.get(role) for role in COLUMN_OPTIONS}
    reader, entries, first_ratings = by_item(
        client, source, columns, duplicates, finds_time=options.get("time") is None
    )
    if reader.columns["gold"] is not None:
        gold = pd.concat([part for part in client.gather(on_each(client, _own_gold, entries)) if part is not None])
    stated = {"levels": _own_order(first_ratings, options), "missing": options.get("missing")}
    tallies = client.gather(on_each(client, _tally, entries))
    coding = _inferred(reader.source, sum(tallies, Counter()), stated)
    rated = [part for part, tally in zip(entries, tallies, strict=True) if _any_rated(tally, coding.scale)]
    if not rated:
        raise DataError(f"{reader.source}: there are no ratings in it: every one is empty or marked as missing.")
    parts = on_each(client, assemble, rated, partial(apply_scale, scale=coding.scale), duplicates)
    del entries, rated  # workers may now forget them

    ids, sizes, counts, doubts = zip(*client.gather(on_each(client, _survey, parts)), strict=True)
    annotators, level_counts = ids[0].append(list(ids[1:])).unique(), np.sum(counts, axis=0)
    notes = coding.notes
    if dropped := sum(sum(tally.values()) for tally in tallies) - level_counts.sum():
        notes += (f"Dropped {counted(int(dropped), 'rating')}, as missing or as repeats.",)
    if duplicates in ("first", "last"):  # the levels in use follow the ratings that count
        coding = _inferred(reader.source, Counter(dict(zip(coding.scale.levels, level_counts, strict=True))), stated)
    common = (annotators[natural_order(annotators)], coding.scale)
    gold_ids = pd.Index([]) if gold is None else as_series(gold, parts[0].result())[1].dropna().index.unique()
    # With twice as many random items as gold ones, most of the sample is gold only if most of the whole is.
    share = max(SAMPLE_RATINGS / level_counts.sum(), max(SAMPLE_ITEMS, 2 * len(gold_ids)) / sum(sizes))
    sample = _sample(client, parts, *common, gold_ids, share)
    sample = replace(sample, notes=notes, warnings=(*chain(*doubts), *coding.warnings))
    use = cache(partial(_level_use, client, parts, *common))
    sample = with_bins(sample, options.get("bins", "auto"), use, one_scale=stated["levels"] is not None)
    if options.get("levels") is None and options.get("truth") != "class":
        require_no_stray(sample, use)
    sample = with_truth(sample, options.get("truth"), options.get("deciding_level"), use)
    if gold is not None:
        sample = add_gold(sample, gold, positive, may_add_levels=stated["levels"] is None)
    elif positive is not None:
        sample = oriented(sample, positive)
    return Partitioned(parts, sample, share, sum(sizes), level_counts)


def _own_gold(entries: Entries | None) -> pd.Series | None:
    return entries and entries.gold


def _own_order(ratings: pd.Series, options: dict[str, Any]) -> Any:
    """The levels as stated, or those of an ordered categorical."""
    if options.get("levels") is not None or not getattr(ratings.dtype, "ordered", False):
        return options.get("levels")
    return categorical_levels(ratings.cat.categories, options.get("missing"))


def _tally(entries: Entries | None) -> Counter[Label]:
    """How often each value stands in the column of ratings."""
    if entries is None:
        return Counter()
    tally = Counter(dict(zip(entries.rating.values.tolist(), entries.rating.counts().tolist(), strict=True)))
    return tally + Counter({"": int((entries.rating.codes == EMPTY).sum())})


def _inferred(source: str, tally: Counter[Label], stated: dict[str, Any]) -> Coding:
    try:
        return infer_scale(list(tally), np.array(list(tally.values()), dtype=np.int64), **stated)
    except DataError as error:
        raise DataError(f"{source}: {error}") from None


def _any_rated(tally: Counter[Label], scale: Scale) -> bool:
    return bool((apply_scale(list(tally), np.ones(len(tally), dtype=np.int64), scale).codes != EMPTY).any())


def _survey(part: Ratings) -> tuple[pd.Index, int, IntArray, tuple[str, ...]]:
    """The annotators, the number of items, how often each level was given, and the warnings."""
    return part.annotators, len(part.items), np.bincount(part.level_codes, minlength=len(part.levels)), part.warnings


def _level_use(client: Client, parts: list[Future], annotators: pd.Index, scale: Scale) -> Any:
    return sum(client.gather(on_each(client, level_use, on_each(client, _recoded, parts, annotators, scale))))


def _sample(
    client: Client, parts: list[Future], annotators: pd.Index, scale: Scale, wanted: pd.Index, share: float
) -> Ratings:
    pieces = [_recoded(p, annotators, scale) for p in client.gather(on_each(client, _excerpt, parts, wanted, share))]
    items = pieces[0].items.append([piece.items for piece in pieces[1:]])
    starts, order = np.cumsum([0, *(len(piece.items) for piece in pieces)]), natural_order(items)
    joined = replace(
        pieces[0],
        items=items,
        item_codes=np.concatenate([p.item_codes + np.int32(start) for p, start in zip(pieces, starts, strict=False)]),
        annotator_codes=np.concatenate([piece.annotator_codes for piece in pieces]),
        level_codes=np.concatenate([piece.level_codes for piece in pieces]),
    )
    return _some_items(joined, order)


def _excerpt(part: Ratings, wanted: pd.Index, share: float) -> Ratings:
    """The wanted items, and a random share of all."""
    found = match_ids(part.items, wanted) if len(wanted) else np.empty(0, dtype=np.int32)
    return _some_items(part, np.union1d(found[found >= 0], _drawn(part.items, share)))


def _drawn(items: pd.Index, share: float) -> IntArray:
    """The positions of a random share of the items. It goes by their ids, so the client and the workers agree."""
    return np.flatnonzero(id_hashes(items) / 2.0**64 <= share)


def _some_items(data: Ratings, chosen: IntArray) -> Ratings:
    return replace(take_items(data, chosen), items=data.items[chosen])


def _has_gold(data: Ratings) -> np.ndarray:
    codings = (data.gold.binary, data.gold.level) if data.gold else ()
    return np.any([np.zeros(len(data.items)), *(codes != UNKNOWN for codes in codings if codes is not None)], axis=0)


def _recoded(part: Ratings, annotators: pd.Index, scale: Scale) -> Ratings:
    position = {key(level): code for code, level in enumerate(scale.levels)}
    levels = np.array([position.get(key(level), EMPTY) for level in part.levels], dtype=np.int32)
    who = match_ids(annotators, part.annotators)[part.annotator_codes]
    return replace(part, annotators=annotators, scale=scale, annotator_codes=who, level_codes=levels[part.level_codes])


def _aligned(part: Ratings, known: Ratings) -> Ratings:
    """The part in the coding of the gold items, and with its share of their gold."""
    part = _recoded(part, known.annotators, known.scale)
    if known.gold is None:
        return part
    place = known.items.get_indexer(part.items)
    codings = (known.gold.binary, known.gold.level)
    binary, level = (None if codes is None else recode(place, codes) for codes in codings)
    grade = None if known.gold.grade is None else np.append(known.gold.grade, np.nan)[place]
    return replace(part, gold=replace(known.gold, binary=binary, level=level, grade=grade))
