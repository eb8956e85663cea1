"""From a source of any kind, and the options that choose its columns, to its entries."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.data.column import Column, encode, objects
from bayes_annot.data.pairs import Pairs
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.ratings import Ratings, has_questions, says_anonymous
from bayes_annot.data.scale import Label
from bayes_annot.data.values import as_list, column_list, key
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.advice import Options, Undecided
from bayes_annot.reading.assemble import assemble
from bayes_annot.reading.entries import Entries
from bayes_annot.reading.facts import FACT_OPTIONS, fact_columns, with_columns
from bayes_annot.reading.formats import LAYOUTS, arrays, format_name, open_ratings, reopenable
from bayes_annot.reading.layouts.choice import applicable, table_entries
from bayes_annot.reading.layouts.wide_checks import headless, lacks_header
from bayes_annot.reading.pairs.recognition import HoldsPairs, require_no_pairs
from bayes_annot.reading.questions import ANSWER, QUESTION, has_a_column_each, stacked
from bayes_annot.reading.repeats import POLICIES
from bayes_annot.reading.scales.levels import infer_scale
from bayes_annot.reading.soundness import is_sound
from bayes_annot.reading.table import Table
from bayes_annot.reading.ticks import check_separator, checkboxes, with_ticks
from bayes_annot.reading.times import implied_time
from bayes_annot.reading.unused import check_unused, crossed_with_items, implied_options

COLUMN_OPTIONS = ("item", "annotator", "rating", "count", "format")


def source_entries(source: Any, options: Options, earlier: Mapping[str, Any] | None = None) -> tuple[Entries, Options]:
    """The entries, and the options that are left: gold and facts that were among the source's columns are not.

    `options` are those of `read`. For a further batch, `earlier` has those with which the fitted ratings were read.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if options.get("duplicates", "keep") not in POLICIES:
        raise DataError(f"duplicates must be one of {listed(POLICIES)}, not {shown(options['duplicates'])}.")
    if "format" in options:
        options["format"] = format_name(options["format"])
    for name in ("condition", "question", "time", "ticks"):
        if column_list(options.get(name)) and (isinstance(source, Ratings) or arrays.is_array(source)):
            raise DataError(f"{option(name)} is about a column, so it needs the table or file that has that column.")
    check_separator(options.get("ticks"))
    if isinstance(source, Pairs):
        raise HoldsPairs("These are pairwise comparisons, and this takes ratings. Pass them to ba.fit.")
    if isinstance(source, Ratings):
        return _own_entries(source, has_time=options.get("time") is not False), options
    if arrays.is_array(source):
        if options.get("format", (earlier or {}).get("format")) != "counts":
            return arrays.entries(source, {name: options.get(name) for name in COLUMN_OPTIONS}), options
        source, options = arrays.counts_frame(source, options.get("levels")), options | {"format": "counts"}
    return _advised_entries(source, options, earlier)


def _advised_entries(source: Any, options: Options, earlier: Mapping[str, Any] | None) -> tuple[Entries, Options]:
    """If the table can be read in several ways, the error advises the options that give a sound reading."""
    again = reopenable(source)
    opened = cache(lambda header: open_ratings(again(), options.get("format"), header))
    has_header = bool(options.get("header", (earlier or {}).get("header", True)))

    def gives_sound_reading(more: Options) -> bool:
        coder = partial(infer_scale, levels=options.get("levels"), missing=options.get("missing"))
        entries = _implied_entries(opened(more.get("header", has_header)), options | more, earlier)[0]
        return is_sound(entries, assemble(entries, coder, more.get("duplicates")))

    table = opened(has_header)
    if earlier is None and not options.keys() & {"item", "rating"} and options.get("format") not in LAYOUTS:
        require_no_pairs(table)
    try:
        entries, left = _implied_entries(table, options, earlier)
        check_unused(table, entries, _as_before(table, earlier or {}) | options)
    except DataError as error:
        is_unnamed = not any(name in options for name in ("item", "annotator", "rating"))
        cause = headless(table) if is_unnamed and lacks_header(table) else error
        if isinstance(cause, Undecided):
            raise cause.advised(gives_sound_reading, _if_nested(table)) from None
        raise
    return entries, left


def _if_nested(table: Table) -> str:
    """The remedy for an export that keeps its ratings deep inside a cell, where no option can reach them."""
    for name, cell in table.cells.iloc[0].items() if len(table.cells) else ():
        if isinstance(cell, list | np.ndarray) and len(cell) and isinstance(cell[0], dict):
            return (
                f"The column {shown(name)} holds lists of records, which cannot be read as they are. Make a table with "
                "a row for each rating, as pandas.json_normalize does, and the columns item, annotator and rating."
            )
    return ""


def _implied_entries(table: Table, options: Options, earlier: Mapping[str, Any] | None) -> tuple[Entries, Options]:
    """A further batch is read as the fitted one was. Otherwise the names of unused columns may add options."""
    options = _as_before(table, earlier or {}) | options
    leaves_it_open = earlier is None and not options.keys() & {"question", "ticks", "item", "annotator", "rating"}
    if leaves_it_open and not table.defaults and (name := crossed_with_items(table)) is not None:
        options = options | {"question": name}
    entries, left = _entries(table, options)
    while implied := _implied(entries, options, earlier):
        options = options | implied
        entries, left = _entries(table, options)
    if earlier is None and "time" not in options and "annotator" in entries.options and "format" not in entries.options:
        name, note = (None, "") if says_anonymous(entries.options) else implied_time(entries)
        if name is not None:
            return _entries(table, options | {"time": name})
        entries = entries.noting(note) if note else entries
    return entries, left


def _implied(entries: Entries, options: Options, earlier: Mapping[str, Any] | None) -> Options:
    if earlier is None:
        return implied_options(entries, options)
    lacks_questions = has_questions(earlier) and not has_questions(entries.options)
    names = roles.best(entries.spare_names, "question")
    return {"question": names[0]} if lacks_questions and names else {}


def _as_before(table: Table, earlier: Mapping[str, Any]) -> Options:
    """The options of an earlier reading whose columns this table has too."""
    facts = {name: earlier[name] for name in FACT_OPTIONS if name in earlier}
    facts = {name: value for name, value in facts.items() if None not in map(table.lookup, as_list(value))}
    names = roles.best(table.names, "question")
    if "ticks" in earlier and not any(table.holds(name, *map(key, earlier["labels"])).all() for name in names):
        facts |= {name: earlier[name] for name in ("ticks", "labels")}
    return applicable(table, earlier) | facts


def _entries(table: Table, options: Options) -> tuple[Entries, Options]:
    """The entries of a table in which questions may be told by a column, be columns, or be the labels in its cells."""
    if "ticks" in options and "rating" not in options and (boxes := checkboxes(table)):
        options = {name: value for name, value in options.items() if name != "ticks"} | {"rating": boxes}
    is_spread = has_a_column_each(table, options)
    if sum([is_spread, "ticks" in options, bool(column_list(options.get("question")))]) > 1:
        raise table.error(
            f"{option('question')}, {option('ticks')} and several columns in {option('rating')} each say what the "
            "questions are. Give one of them, and fit any other questions apart."
        )
    if is_spread:
        columns = as_list(options["rating"])
        entries, left = _with_facts(stacked(table, columns), options | {"question": QUESTION, "rating": ANSWER})
        return replace(entries, options={**entries.options, "rating": list(map(str, columns))}), left
    entries, left = _with_facts(table, options)
    if "ticks" in options:
        entries = with_ticks(entries, options["ticks"], options.get("labels"), options.get("missing"))
    return entries, left


def _with_facts(table: Table, options: Options) -> tuple[Entries, Options]:
    gold_column = _gold_column(table, options.get("gold"))
    if facts := fact_columns(table, options):
        table = table.with_distinct_rows()
    entries = _without_facts(table, options | {"gold": gold_column}, facts)
    used = {*facts, "gold"} if isinstance(options.get("gold"), str) and gold_column == options["gold"] else set(facts)
    left = {name: value for name, value in options.items() if name not in used}
    return with_columns(entries, table, facts, gold_column) if facts else entries, left


def _gold_column(table: Table, gold: Any) -> Label:
    """The column that holds gold, if any."""
    if isinstance(gold, str) and table.lookup(gold) is not None:
        return gold
    if isinstance(gold, str) and not os.path.lexists(gold) and not Path(gold).suffix:
        raise table.error(f"gold={shown(gold)} is neither a file nor one of the columns {listed(table.names, 30)}.")
    return None if gold is False else table.defaults.get("gold")


def _without_facts(table: Table, options: dict[str, Any], columns: Mapping[str, list[Label]]) -> Entries:
    """The entries, from the other columns. A fact may also be part of the item's or the annotator's id."""
    if not columns:
        return table_entries(table, options)
    annotator = [
        name for name in column_list(options.get("annotator")) if table.lookup(name) not in columns.get("condition", [])
    ]
    named = [table.lookup(name) for name in (*as_list(options.get("item")), *annotator)]
    aside = [name for names in columns.values() for name in names if name not in named]
    rest = replace(table, cells=table.cells.loc[:, ~table.cells.columns.isin(aside)])
    if "question" in columns:  # an export or an index may have made it a part of the item
        defaults = {role: [name for name in names if name not in aside] for role, names in table.defaults.items()}
        rest = replace(rest, defaults=defaults, keys=tuple(name for name in table.keys if name not in aside))
    options = options if options.get("annotator") is False else options | {"annotator": annotator or None}
    blocks = [*columns.get("condition", []), *columns.get("question", [])]
    if blocks and not annotator and options.get("format") is None and len(table.cells):
        # A wide table has each item once under each condition and question, so the rows of one show its layout.
        codes = table.ids(blocks)[0].codes
        with suppress(DataError):
            if table_entries(replace(rest, cells=rest.cells[codes == codes[0]]), options).options.get("format"):
                options["format"] = "wide"
    return table_entries(rest, options)


def _own_entries(data: Ratings, *, has_time: bool) -> Entries:
    return Entries(
        data.source,
        Column(data.item_codes, data.items),
        Column(data.annotator_codes, data.annotators),
        Column(data.level_codes, objects(data.levels), data.scale.ordered),
        pd.RangeIndex(len(data)),
        row_word="rating",
        options={name: value for name, value in data.options.items() if has_time or name != "time"},
        time=encode(data.times) if has_time and data.times is not None else None,
        item_data=data.item_data,
        annotator_data=data.annotator_data,
        reference=data.reference,
    )
