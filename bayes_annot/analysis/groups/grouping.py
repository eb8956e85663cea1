"""The groups into which a user divides the items, and how far annotators are expected to favour one."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.arrays import BoolArray, IntArray
from bayes_annot.data.column import EMPTY, Column, objects
from bayes_annot.data.ids import encode_ids, in_order, match_ids
from bayes_annot.data.phrases import counted, listed, shown
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.errors import DataError
from bayes_annot.models.mixture import Mixture
from bayes_annot.reading.roles import folded
from bayes_annot.results.record import Record

BIAS = 0.45
"""This is the typical size of annotators' favour for a group, on the probit scale of its share."""


def bias_for(fit: Record, group: IntArray, stated: float | None) -> float:
    """Return the bias that the user stated, or else the one that suits these groups.

    A formula for the truth says that its facts change what is true and not how annotators err, as in Hui and Walter's
    design. So groups that follow from those facts have none, unless they are the systems that judges rate.
    """
    if stated is not None:
        if isinstance(stated, bool) or not isinstance(stated, Real) or not 0 <= float(stated) <= 2:
            raise DataError(
                f"bias={stated!r} cannot be used: give a number from 0 (annotators err alike in every group) to 2."
            )
        return float(stated)
    terms = fit.model.terms.get("truth") if isinstance(fit.model, Mixture) else None
    names = [name for name in terms.columns if not names_systems(name)] if terms else []
    if not names:
        return BIAS
    facts = fit.ratings.item_facts[names].reset_index(drop=True)
    groups_of_each_population = pd.Series(group).groupby([facts[name] for name in names], observed=True).nunique()
    return 0.0 if (groups_of_each_population <= 1).all() and len(facts) > 2 * len(groups_of_each_population) else BIAS


def names_systems(column: Any) -> bool:
    """Say whether a column of `item_data` plainly names the system behind each item."""
    return folded(column) in ("system", "model")


def around(data: Ratings, chosen: BoolArray) -> IntArray:
    """Divide the items into groups, one of which is the chosen items.

    If they are a group of a column of `item_data`, that column's groups are used, so that the answer is the same.
    """
    for name in data.item_facts:
        group = _coded(data.items, data.item_facts[name])[0]
        own = group[chosen.argmax()]
        if own != EMPTY and np.array_equal(group == own, chosen):
            return group
    return np.where(chosen, 0, EMPTY)


def grouping(data: Ratings, groups: Any) -> tuple[IntArray, pd.Index]:
    """Return each item's group, or EMPTY, and the names of the groups."""
    items = data.items
    if isinstance(groups, str) and groups not in data.item_facts:
        raise DataError(
            f"groups must be a Series or mapping by item, a function of an item's id, or a column of item_data. "
            f"{shown(groups)} is not among its columns: {listed(data.item_facts.columns) or 'it has none'}."
        )
    if isinstance(items, pd.MultiIndex) and not isinstance(groups, str) and not _is_by_question(groups):
        group, names = _of_items(items.levels[0], _as_series(items.levels[0], groups))
        return group[items.codes[0]], names
    return _of_items(items, data.item_facts[groups] if isinstance(groups, str) else _as_series(items, groups))


def _is_by_question(groups: Any) -> bool:
    """Say whether the groups are given by pairs of an item and a question."""
    return isinstance(groups, pd.Series | Mapping) and isinstance(next(iter(groups.keys()), None), tuple)


def _of_items(items: pd.Index, given: pd.Series) -> tuple[IntArray, pd.Index]:
    group, names = _coded(items, given)
    if (group == EMPTY).all():
        raise DataError(f"groups gives a group to none of the fit's items, whose ids are like {listed(items[:3])}.")
    unknown = given.index[match_ids(items, given.index) < 0]
    warn_all(_left_out(unknown.unique(), items[group == EMPTY]))
    return group, names


def _coded(items: pd.Index, given: pd.Series) -> tuple[IntArray, pd.Index]:
    column, item = encode_ids(given, from_file=False)[0], match_ids(items, given.index)
    kept = (column.codes != EMPTY) & (item >= 0)
    group = np.full(len(items), EMPTY)
    if not kept.any():
        return group, pd.Index([], name="group")
    column = in_order(Column(column.codes[kept], column.values))[0]
    group[item[kept]] = column.codes
    if (clash := group[item[kept]] != column.codes).any():
        raise DataError(f"groups puts the item {shown(items[item[kept][clash][0]])} in two groups. Give it one.")
    return group, column.values.set_names(["group"])


def _as_series(items: pd.Index, groups: Any) -> pd.Series:
    if isinstance(groups, pd.Series):
        return groups
    if isinstance(groups, Mapping):
        return pd.Series(objects(groups.values()), index=objects(groups))
    if callable(groups):
        return pd.Series(objects(map(groups, items)), index=items)
    raise DataError(
        f"groups must be a Series or mapping by item, or a function of an item's id, not {type(groups).__name__}. "
        'From a table, pass table.set_index("item")["group"].'
    )


def _left_out(unknown: pd.Index, ungrouped: pd.Index) -> Iterator[str]:
    if len(unknown):
        yield f"Left out {counted(len(unknown), 'item')} of groups that the fit does not have: {listed(unknown, 5)}."
    if len(ungrouped):
        yield f"Left out {counted(len(ungrouped), 'item')} without a group: {listed(ungrouped, 5)}."
