"""The facts of a study: conditions, clusters, questions, times, a reference, and tables about items and annotators."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.data.column import EMPTY, Column
from bayes_annot.data.ids import joined, match_ids, without_question
from bayes_annot.data.phrases import counted, listed, option, shown
from bayes_annot.data.ratings import Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, as_list, column_list, is_number, key, parsed, plain
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.entries import Entries
from bayes_annot.reading.features import rows_by_item
from bayes_annot.reading.formats import open_table
from bayes_annot.reading.keyed import annotator_columns, item_and_question_columns
from bayes_annot.reading.questions import with_questions
from bayes_annot.reading.table import Table
from bayes_annot.reading.times import times_of

FACT_OPTIONS = ("condition", "cluster", "item_data", "annotator_data", "reference", "question", "time")


def fact_columns(table: Table, options: Mapping[str, Any]) -> dict[str, list[Label]]:
    """By option, the columns of the ratings' own table that it names."""
    found = {}
    if named := column_list(options.get("condition")):
        found["condition"] = [table.find(name, "condition") for name in named]
    elif (
        options.get("condition") is None
        and (own := table.defaults.get("condition"))
        and _leaves_free(table, options, own[0])
    ):
        found["condition"] = own
    for name in ("question", "time"):
        if named := column_list(options.get(name)):
            found[name] = [table.find(named[0], name)]
    for name in ("cluster", "item_data", "annotator_data"):
        given = options.get(name)
        names = [given] if isinstance(given, str) or name == "cluster" else given if isinstance(given, list) else []
        if names and all(isinstance(one, str | int) and table.lookup(one) is not None for one in names):
            found[name] = [table.lookup(one) for one in names]
    return found


def _leaves_free(table: Table, options: Mapping[str, Any], column: Label) -> bool:
    """Whether the user's own choice of columns lets an export's column be the condition."""
    item, annotator = ([table.lookup(name) for name in as_list(options.get(role))] for role in ("item", "annotator"))
    return column not in item and (not annotator or annotator[1:] == [column])


def with_columns(entries: Entries, table: Table, columns: Mapping[str, list[Label]], gold: Label) -> Entries:
    """The entries, with what those columns say. Under a condition, each reader counts as another annotator.

    Each of the table's rows must have a number of its own. `gold` is any column of the truth.
    """
    row = table.cells.index.get_indexer(entries.rows)
    by_annotator = {name: fact_values(table, name).take(row) for name in columns.get("annotator_data", [])}
    by_item = {name: fact_values(table, name).take(row) for name in columns.get("item_data", [])}
    options: dict[str, Any] = {name: [str(one) for one in names] for name, names in columns.items()}
    if "condition" in columns:
        reader, condition = entries.annotator, table.ids(columns["condition"])[0].take(row)
        if (lacking := (condition.codes == EMPTY) & (reader.codes != EMPTY) & (entries.rating.codes != EMPTY)).any():
            raise entries.error(f"{listed(columns['condition'])} is empty. Fill it in.", int(lacking.argmax()))
        if not (annotator := joined([reader, condition])).values.is_unique:
            raise entries.error('different annotators and conditions join to one id. Replace the "/" in them.')
        by_annotator |= {"reader": _taken(reader), "condition": _taken(condition)}
        note = f"Conditions from {listed(columns['condition'])}: {listed(condition.values)}."
        entries = replace(entries, annotator=annotator).noting(note)
    if "cluster" in columns:
        by_item["cluster"] = _taken(table.ids(columns["cluster"])[0].take(row))
    if "question" in columns:
        entries = with_questions(entries, table, columns["question"][0], row, gold)
    if "time" in columns:
        [name] = columns["time"]
        time = times_of(entries, table.column(name).take(row), name)
        entries = replace(entries, time=time).noting(f"The time of the work is from {shown(name)}.")
    options |= {name: options[name][0] for name in ("cluster", "question", "time") if name in options}
    return replace(
        entries,
        item_data=_one_each(entries, "item", by_item),
        annotator_data=_one_each(entries, "annotator", by_annotator),
        options={**entries.options, **options},
    )


def _taken(column: Column) -> pd.Series:
    return pd.Series(column.values).reindex(column.codes).reset_index(drop=True)


def _one_each(entries: Entries, role: str, facts: dict[Label, pd.Series]) -> pd.DataFrame | None:
    if not facts:
        return None
    ids: Column = getattr(entries, role)
    rows = pd.DataFrame({str(name): cells.array for name, cells in facts.items()})[ids.codes != EMPTY]
    groups = rows.groupby(ids.codes[ids.codes != EMPTY])
    if (clash := (groups.nunique() > 1).stack()).any():
        code, name = clash.idxmax()
        raise entries.error(f"the {role} {shown(ids.values[code])} has more than one {shown(name)}. Give it one.")
    found = groups.first()
    return found.set_axis(ids.values[found.index])


def fact_values(table: Table, name: Label) -> pd.Series:
    """A frame's column as it is, and a file's as numbers if it holds nothing else. "007" is a name."""
    cells = table.series(name).reset_index(drop=True)
    if not table.from_file or cells.dtype.kind in "iufb":
        return cells
    column = table.column(name)
    is_numeric = all(key(value) in NO_VALUE or is_number(parsed(value)) for value in column.values)
    marks = NO_VALUE if is_numeric else ("", "na", "n/a", "nan")  # among words, "none" may be a category
    values = [None if key(value) in marks else plain(value) for value in column.values]
    padded = any(isinstance(value, str) and value[:1] == "0" and value[1:2].isdigit() for value in values)
    if is_numeric and not padded:
        return _taken(Column(column.codes, pd.Index([np.nan if value is None else parsed(value) for value in values])))
    return _taken(Column(column.codes, pd.Index([value if value is None else str(value) for value in values])))


def with_facts(data: Ratings, entries: Entries, options: Mapping[str, Any]) -> Ratings:
    """The ratings with the facts that their own table gave, and with those that `options` add."""
    of_questions, of_items = data.item_data, _aligned(entries.item_data, data.items)
    data = _with_question_facts(replace(data, item_data=of_items), of_questions)
    data = replace(data, annotator_data=_aligned(entries.annotator_data, data.annotators))
    if options.get("item_data") is not None:
        data = _with_table(data, "item", *_item_table(data, options["item_data"]))
        data = _with_question_facts(data, of_questions)
    if options.get("annotator_data") is not None:
        data = _with_table(data, "annotator", *_annotator_table(data, options["annotator_data"]))
    if options.get("cluster") is not None:
        data = _with_cluster(data, options["cluster"])
    if "cluster" in data.options and (clusters := data.cluster) is not None:
        if clusters.isna().any():
            raise DataError(
                f"{data.source}: there is no cluster for {listed(clusters.index[clusters.isna()], 5)}. "
                "Give every item one. An item that stands alone is a cluster of its own."
            )
        if clusters.nunique() < 2:
            raise DataError(f"{data.source}: all items are in one cluster. Leave out {option('cluster')}.")
        data = replace(data, notes=(*data.notes, f"The items fall into {counted(clusters.nunique(), 'cluster')}."))
    return _with_reference(data, as_list(options.get("reference")) or list(entries.reference))


def _with_question_facts(data: Ratings, facts: pd.DataFrame | None) -> Ratings:
    """No other fact may take the place of a row's item and question."""
    return data if facts is None else replace(data, item_data=data.item_facts.assign(**dict(facts.items())))


def _aligned(facts: pd.DataFrame | None, ids: pd.Index) -> pd.DataFrame | None:
    """A fact about an item holds for all its questions."""
    if facts is None:
        return None
    wanted = ids if isinstance(facts.index, pd.MultiIndex) else without_question(ids)
    return facts.reset_index(drop=True).reindex(match_ids(facts.index, wanted)).set_axis(ids)


def _opened(source: Any, name: str) -> Table:
    if isinstance(source, list) and all(isinstance(one, str) for one in source):
        raise DataError(f"{option(name)} names {listed(source)}, which are not all columns of the ratings' table.")
    return open_table(source.to_frame() if isinstance(source, pd.Series) else source, f"the {name}")


def _item_table(data: Ratings, source: Any) -> tuple[pd.DataFrame, pd.Index]:
    """With questions it may be by item alone."""
    table = _opened(source, "item_data")
    pair = item_and_question_columns(table, data)
    rated = data.items if pair else without_question(data.items)
    table, ids, names = rows_by_item(table, "facts", pair or data.options.get("item"), rated.unique())
    return pd.DataFrame({str(name): fact_values(table, name) for name in names}).set_axis(ids), rated


def _annotator_table(data: Ratings, source: Any) -> tuple[pd.DataFrame, pd.Index]:
    """Under conditions it may be by reader."""
    table = _opened(source, "annotator_data")
    readers = data.annotators if data.condition is None else pd.Index(data.annotator_facts["reader"].unique())
    names = annotator_columns(table, data.options.get("annotator"), readers)
    column = table.ids(names)[0] if names else Column(np.arange(len(table.cells)), pd.RangeIndex(len(table.cells)))
    facts = pd.DataFrame(
        {str(name): fact_values(table, name) for name in table.names if name not in (*names, *table.keys)}
    )
    facts = facts[column.codes != EMPTY].set_axis(column.values[column.codes[column.codes != EMPTY]])
    if not facts.index.is_unique:
        raise table.error(f"the annotator {shown(facts.index[facts.index.duplicated()][0])} has two rows. Keep one.")
    by_reader = data.condition is not None and (match_ids(facts.index, data.annotators) < 0).all()
    return facts, pd.Index(data.annotator_facts["reader"]) if by_reader else data.annotators


def _with_table(data: Ratings, role: str, facts: pd.DataFrame, wanted: pd.Index) -> Ratings:
    name, ids = f"{role}_data", getattr(data, f"{role}s")
    if (absent := match_ids(facts.index, wanted) < 0).all():
        raise DataError(
            f"{option(name)} has none of the {role}s. Its ids are like {listed(facts.index, 3)}, and the ratings' like "
            f'{listed(wanted, 3)}. Put the ids in the index, or in a column called "{role}".'
        )
    found = facts.reset_index(drop=True).reindex(match_ids(facts.index, wanted)).set_axis(ids)
    earlier = getattr(data, name)
    if earlier is not None:
        fixed = ["reader", "condition"] * (data.condition is not None) + ["cluster"] * ("cluster" in data.options)
        found = found.drop(columns=earlier.columns.intersection(fixed), errors="ignore")
        found = earlier.drop(columns=found.columns, errors="ignore").join(found)
    note = f"Facts by {role}: {listed(facts.columns)}."
    if absent.any():
        note += f" There are none for {counted(int(absent.sum()), role)}: {listed(ids[absent], 5)}."
    return replace(data, notes=(*data.notes, note), **{name: found})


def _with_cluster(data: Ratings, name: Label) -> Ratings:
    facts = data.item_facts
    if not (found := [column for column in facts if roles.folded(column) == roles.folded(name)]):
        raise DataError(
            f"{data.source}: there is no column {shown(name)} for {option('cluster')}, in the ratings' table or in "
            f"{option('item_data')}."
        )
    return replace(data, item_data=facts.assign(cluster=facts[found[0]]), options={**data.options, "cluster": found[0]})


def _with_reference(data: Ratings, names: list[Label]) -> Ratings:
    if not names:
        return data
    reference, note = reference_among(data.source, data.annotators, names, data.annotators_called)
    return replace(data, reference=reference, notes=(*data.notes, note))


def reference_among(
    source: str, annotators: pd.Index, names: list[Label], called: Callable[[Label], list[Label]]
) -> tuple[tuple[Label, ...], str]:
    """Return the annotators who are called by these names, and a note that says so."""
    if unknown := [name for name in names if not called(name)]:
        raise DataError(
            f"{source}: {option('reference')} names {shown(unknown[0])}, who has no ratings. "
            f"The annotators are {listed(annotators)}."
        )
    chosen = annotators[annotators.isin([who for name in names for who in called(name)])]
    if len(chosen) == len(annotators):
        raise DataError(f"{source}: {option('reference')} names every annotator, which is as if it named none.")
    return tuple(chosen.tolist()), f"The truth is what the reference annotators have in common: {listed(chosen)}."
