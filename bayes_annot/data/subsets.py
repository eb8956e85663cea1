"""The ratings of some of the items."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from bayes_annot.arrays import IntArray
from bayes_annot.data.ratings import Ratings


def take_items(data: Ratings, chosen: IntArray) -> Ratings:
    """The ratings of these items, renumbered. An item chosen twice becomes two, and every annotator stays."""
    order = np.argsort(data.item_codes, kind="stable")
    sizes = np.bincount(data.item_codes, minlength=len(data.items))
    starts, sizes = (sizes.cumsum() - sizes)[chosen], sizes[chosen]
    rows = order[np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())]
    gold, features = data.gold, data.features
    if gold is not None:
        binary, level = (None if codes is None else codes[chosen] for codes in (gold.binary, gold.level))
        gold = replace(gold, binary=binary, level=level, grade=None if gold.grade is None else gold.grade[chosen])
    return replace(
        data,
        items=pd.RangeIndex(len(chosen), name="item"),
        item_codes=np.arange(len(chosen), dtype=np.int32).repeat(sizes),
        annotator_codes=data.annotator_codes[rows],
        level_codes=data.level_codes[rows],
        times=None if data.times is None else data.times[rows],
        gold=gold,
        positions=None if data.positions is None else data.positions[chosen],
        probabilities=None if data.probabilities is None else data.probabilities[chosen],
        item_data=None if data.item_data is None else data.item_data.iloc[chosen].reset_index(drop=True),
        covariates=None if data.covariates is None else data.covariates[chosen],
        features=features and replace(features, values=features.values[chosen]),
    )


def by_question(data: Ratings) -> Iterator[Ratings]:
    """The ratings of each question in turn, with the items' own ids. Every question and every annotator stays."""
    assert data.question_codes is not None
    assert data.item_data is not None
    order = np.argsort(data.question_codes, kind="stable")
    ordered = take_items(replace(data, item_data=data.item_data.drop(columns="item")), order)
    item_ends = np.bincount(data.question_codes).cumsum().tolist()
    rating_ends = np.searchsorted(ordered.item_codes, item_ends).tolist()
    for items, ratings in zip(pairwise([0, *item_ends]), pairwise([0, *rating_ends]), strict=True):
        own = take_items(ordered.take(slice(*ratings)), np.arange(*items))
        ids = pd.Index(data.item_data["item"].iloc[order[slice(*items)]])
        yield replace(own, items=ids, item_data=own.item_facts.set_axis(ids))
