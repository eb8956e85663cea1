"""The share of positives in groups of items, such as the outputs of several systems."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.analysis.comparisons.contrasts import difference_summary
from bayes_annot.analysis.groups.shares import group_shares
from bayes_annot.arrays import IntArray
from bayes_annot.data.column import EMPTY, Column, objects
from bayes_annot.data.ids import encode_ids, in_order, match_ids
from bayes_annot.data.phrases import counted, listed, shown
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.errors import DataError
from bayes_annot.results.intervals import check_prob, interval
from bayes_annot.results.rated import positions
from bayes_annot.results.record import Record


def prevalence_by(fit: Record, groups: Any, prob: float, bias: float) -> pd.DataFrame:
    """By group or, with several classes, by group and label."""
    check_prob(prob)
    check_bias(bias)
    group, names = grouping(fit.ratings, groups)
    shares, sizes = group_shares(fit, group, len(names), bias), np.bincount(group[group != EMPTY])
    if fit.layout.truth.has_roc:
        shares, index = shares[..., 1], names
    else:
        index = pd.MultiIndex.from_product([names, pd.Index(fit.layout.classes, name="label")])
    columns = dict(zip(("estimate", "low", "high"), interval(shares.reshape(len(shares), -1), prob), strict=True))
    return pd.DataFrame(columns | {"n_items": sizes.repeat(len(index) // len(names))}, index=index)


def prevalence_difference(fit: Record, groups: Any, a: Any, b: Any, prob: float, bias: float) -> pd.Series:
    fit.require_binary("A difference in the share of positives")
    check_prob(prob)
    check_bias(bias)
    group, names = grouping(fit.ratings, groups)
    if not all(map(pd.api.types.is_hashable, (a, b))):
        raise DataError("Each of a and b is one group. To join several, give them one name in groups.")
    first, second = positions(names, [a, b], "group")
    if first == second:
        raise DataError(f"Both sides of the difference are the group {shown(a)}. Name two different groups.")
    shares = group_shares(fit, group, len(names), bias)[..., 1]
    return difference_summary(shares[:, first] - shares[:, second], prob, "prevalence")


def check_bias(bias: float) -> None:
    if isinstance(bias, bool) or not isinstance(bias, Real) or not 0 <= float(bias) <= 2:
        raise DataError(
            f"bias={bias!r} cannot be used: give a number from 0 (annotators err alike in every group) to 2."
        )


def grouping(data: Ratings, groups: Any) -> tuple[IntArray, pd.Index]:
    """Each item's group, or EMPTY, and the names of the groups."""
    items = data.items
    if isinstance(groups, str) and groups not in data.item_facts:
        raise DataError(
            f"groups must be a Series or mapping by item, a function of an item's id, or a column of item_data. "
            f"{shown(groups)} is not among its columns: {listed(data.item_facts.columns) or 'it has none'}."
        )
    given = data.item_facts[groups] if isinstance(groups, str) else _as_series(items, groups)
    column, item = encode_ids(given, from_file=False)[0], match_ids(items, given.index.to_flat_index())
    kept = (column.codes != EMPTY) & (item >= 0)
    if not kept.any():
        raise DataError(f"groups gives a group to none of the fit's items, whose ids are like {listed(items[:3])}.")
    column = in_order(Column(column.codes[kept], column.values))[0]
    group = np.full(len(items), EMPTY)
    group[item[kept]] = column.codes
    if (clash := group[item[kept]] != column.codes).any():
        raise DataError(f"groups puts the item {shown(items[item[kept][clash][0]])} in two groups. Give it one.")
    warn_all(_left_out(given.index[item < 0].unique(), items[group == EMPTY]))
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
