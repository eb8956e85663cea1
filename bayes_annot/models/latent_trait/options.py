"""The user's groups, as positions."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from bayes_annot.data.ids import match_ids
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError

type Groups = tuple[tuple[Label, ...], ...]


def checked_groups(groups: Any) -> Groups:
    """From lists of annotators, a mapping of names to such lists, or a mapping of annotators to names."""
    if isinstance(groups, Mapping | pd.Series):
        pairs = list(groups.items())
        if all(pd.api.types.is_list_like(value) for _, value in pairs):
            groups = [value for _, value in pairs]
        else:
            names = dict.fromkeys(name for _, name in pairs if not pd.isna(name))
            groups = [[who for who, own in pairs if not pd.isna(own) and own == name] for name in names]
    groups = () if groups is None else list(groups) if isinstance(groups, Iterable) else [groups]
    if not all(pd.api.types.is_list_like(group) for group in groups):
        raise DataError('groups must hold lists of annotators, like groups=[["a", "b"], ["c", "d"]].')
    return tuple(tuple(pd.Index(list(group), dtype=object, tupleize_cols=False).tolist()) for group in groups)


def group_members(groups: Groups, annotators: pd.Index) -> tuple[tuple[int, ...], ...]:
    """The positions of each group's annotators. A group of one shares nothing, and is left out."""
    seen: set[int] = set()
    members: list[list[int]] = [match_ids(annotators, list(group)).tolist() if group else [] for group in groups]
    for group, positions in zip(groups, members, strict=True):
        for name, position in zip(group, positions, strict=True):
            if position < 0:
                raise DataError(f'groups names the annotator "{name}", who has no ratings. Check the spelling.')
            if position in seen:
                raise DataError(f'groups names the annotator "{name}" twice. An annotator can be in one group only.')
            seen.add(position)
    return tuple(tuple(sorted(positions)) for positions in members if len(positions) > 1)
