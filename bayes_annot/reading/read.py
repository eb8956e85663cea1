"""`read`, the one door through which ratings come in."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_annot.data.column import Column, objects
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.data.scale import Label, Scale
from bayes_annot.data.values import as_list, key, parsed
from bayes_annot.errors import DataError
from bayes_annot.reading.assemble import assemble
from bayes_annot.reading.entries import Entries
from bayes_annot.reading.features import with_features
from bayes_annot.reading.formats import arrays, format_name, open_ratings
from bayes_annot.reading.gold import add_gold, carried_over, oriented
from bayes_annot.reading.layouts.choice import applicable, table_entries
from bayes_annot.reading.repeats import POLICIES
from bayes_annot.reading.scales.bins import Bins, kept_bins, with_bins
from bayes_annot.reading.scales.levels import apply_scale, categorical_levels, infer_scale
from bayes_annot.reading.scales.use import level_use
from bayes_annot.reading.table import Table

_COLUMN_OPTIONS = ("item", "annotator", "rating", "count", "format")


def read(
    source: Any,
    *,
    item: Label | Sequence[Label] = None,
    annotator: Label | Sequence[Label] = None,
    rating: Label | Sequence[Label] = None,
    levels: Sequence[Label] | None = None,
    missing: Label | Sequence[Label] = None,
    count: Label = None,
    duplicates: str = "keep",
    bins: Bins = "auto",
    gold: Any = None,
    positive: Label = None,
    features: Any = None,
    format: str | None = None,
) -> Ratings:
    """Read ratings from a file, a DataFrame, or a 2-D array or DataArray of items by annotators.

    Parameters
    ----------
    item, annotator
        The column that gives each, if its name does not say so. The values of a list of columns are joined with "/".
    rating
        The column of ratings, or the annotators' columns in a wide table.
    levels
        The scale, from most negative to most positive. Any other value is then an error.
    missing
        More values that mean "no rating".
    count
        The column that says how many times each row counts.
    duplicates
        What to do when an annotator rated an item more than once: "keep", "first", "last" or "error".
    bins
        What ordinal models see. "auto" groups more than 12 used levels into 10 to 20 bins, and gives each annotator
        their own where their scales differ; "common" and "own" settle that. A number is the most bins, and None never
        groups. A list holds the values at which new bins begin, and a mapping holds such a list by annotator.
    gold
        The known truth of some items: a Series or mapping by item, a path, or the name of a column.
        False leaves out the truth that an iMRMC study or a `Ratings` brings with it.
    positive
        The positive class of the gold, or of a scale with two levels.
    features
        Numbers that describe the items: a DataFrame indexed by item, a path or a 2-D array.
    format
        The layout ("long", "wide" or "grouped") or the kind of file, if the content does not settle it.

    Raises
    ------
    DataError
        If the source cannot be read, or can be read in two ways. The message names the place and the remedy.
    """
    options = {"item": item, "annotator": annotator, "rating": rating, "count": count, "format": format}
    entries, gold = _entries(source, options, gold, duplicates)
    if isinstance(source, Ratings):
        missing = [*source.scale.missing, *as_list(missing)]
    stated = categorical_levels(entries.rating.values, missing) if levels is None and entries.rating.ordered else levels
    data = assemble(entries, partial(infer_scale, levels=stated, missing=missing), duplicates)
    one_scale = stated is not None
    if isinstance(source, Ratings) and levels is None:
        one_scale &= source.scale.own is None
        bins = kept_bins(source) if isinstance(bins, str) and bins == "auto" else bins
    data = with_bins(data, bins, partial(level_use, data), one_scale=one_scale)
    if positive is not None and levels is not None and len(data.levels) == 2 and gold is None and entries.gold is None:
        _check_agreement(data, positive)
    data = _with_extras(data, source, entries.gold, gold, positive, features)
    warn_all(data.warnings)
    return data


def read_like(source: Any, scale: Scale, options: Mapping[str, Any], **read_options: Any) -> Ratings:
    """Read new ratings on an earlier reading's scale, and with its `options` where the source has those columns."""
    given = {name: value for name, value in read_options.items() if value is not None}
    if unknown := given.keys() - {*_COLUMN_OPTIONS, "missing", "duplicates", "gold", "positive", "features"}:
        raise DataError(f"{listed(sorted(unknown))} cannot be set for new data, which takes the scale of the fit.")
    duplicates = given.get("duplicates", options.get("duplicates", "keep"))
    columns = {name: given[name] for name in _COLUMN_OPTIONS if name in given}
    entries, gold = _entries(source, columns, given.get("gold"), duplicates, earlier=options)
    scale = replace(scale, missing=(*scale.missing, *map(parsed, as_list(given.get("missing")))))
    data = assemble(entries, partial(apply_scale, scale=scale), duplicates)
    data = _with_extras(data, source, entries.gold, gold, given.get("positive"), given.get("features"))
    if len(scale.levels) == 2 and data.scale.levels[0] != scale.levels[0]:
        raise DataError(f"{option('positive')} cannot turn over the scale of the fit, {listed(scale.levels)}.")
    warn_all(data.warnings)
    return data


def _entries(
    source: Any, options: dict[str, Any], gold: Any, duplicates: str, earlier: Mapping[str, Any] | None = None
) -> tuple[Entries, Any]:
    """The source's entries, and the gold unless it was one of the source's columns."""
    if duplicates not in POLICIES:
        raise DataError(f"duplicates must be one of {listed(POLICIES)}, not {shown(duplicates)}.")
    if options.get("format") is not None:
        options = {**options, "format": format_name(options["format"])}
    if isinstance(source, Ratings):
        return _own_entries(source), gold
    if arrays.is_array(source):
        return arrays.entries(source, options), gold
    table = open_ratings(source, options.get("format"))
    column, gold = _gold_column(table, gold)
    return table_entries(table, applicable(table, earlier or {}) | options | {"gold": column}), gold


def _gold_column(table: Table, gold: Any) -> tuple[Label, Any]:
    """The column that holds gold, if any, and the gold that comes from elsewhere."""
    if isinstance(gold, str) and table.lookup(gold) is not None:
        return gold, None
    if isinstance(gold, str) and not os.path.lexists(gold) and not Path(gold).suffix:
        raise table.error(f"gold={shown(gold)} is neither a file nor one of the columns {listed(table.names, 30)}.")
    return (None if gold is False else table.defaults.get("gold")), gold


def _own_entries(data: Ratings) -> Entries:
    return Entries(
        data.source,
        Column(data.item_codes, data.items),
        Column(data.annotator_codes, data.annotators),
        Column(data.level_codes, objects(data.levels), data.scale.ordered),
        pd.RangeIndex(len(data)),
        row_word="rating",
        options=data.options,
    )


def _check_agreement(data: Ratings, positive: Label) -> None:
    if key(data.levels[0]) == key(positive):
        raise DataError(f"positive={shown(positive)} is the first of levels, which run from negative to positive.")


def _with_extras(
    data: Ratings, source: Any, own_gold: pd.Series | None, gold: Any, positive: Label, features: Any
) -> Ratings:
    """Features come first, because gold may cover the items that they add."""
    if features is None and isinstance(source, Ratings) and source.features is not None:
        features = pd.DataFrame(source.features.values, source.items, list(source.features.names))
    if features is not None:
        data = with_features(data, features)
    if isinstance(source, Ratings) and gold is not False:
        data = carried_over(source, data)
    golds = [truth for truth in (own_gold, gold) if truth is not None and truth is not False]
    for truth in golds:
        data = add_gold(data, truth, positive)
    return oriented(data, positive) if positive is not None and not golds else data
