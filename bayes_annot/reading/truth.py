"""What is to be found, and how that changes the reading of the scale and the gold.

The choice is kept in `Ratings.options`, so that later gold and new ratings are read the same way.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bayes_annot.data.column import objects
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.ratings import UNKNOWN, Ratings
from bayes_annot.data.scale import Label
from bayes_annot.data.values import key, parsed
from bayes_annot.errors import DataError
from bayes_annot.reading.gold import IS_CUT, add_gold
from bayes_annot.reading.scales.bins import Bins, with_bins
from bayes_annot.reading.scales.cuts import direction
from bayes_annot.reading.scales.use import Use, level_use

TRUTHS = ("binary", "grade", "class")
CUT_OPTIONS = ("deciding_level", "positive", IS_CUT)


def asked_truth(
    truth: str | None, deciding_level: Label = None, positive: Label = None, bins: Bins = "auto"
) -> str | None:
    """The truth that these options of `read` ask for, if any."""
    if truth is not None and not (isinstance(truth, str) and truth in TRUTHS):
        raise DataError(f"{option('truth')} must be one of {listed(TRUTHS)}, not {shown(truth)}.")
    is_list = pd.api.types.is_list_like(positive)
    if is_list and deciding_level is not None:
        raise DataError("deciding_level and a list in positive both say where positive begins. Give one of them.")
    if (is_list or deciding_level is not None) and truth not in (None, "binary"):
        cut = "a list in positive" if is_list else "deciding_level"
        raise DataError(f"{cut} makes the truth negative or positive, against {option('truth', truth)}. Drop one.")
    is_own = isinstance(bins, dict) or (isinstance(bins, str) and bins == "own")
    if (truth == "grade" and is_own) or (truth == "class" and bins is not None and str(bins) not in ("auto", "common")):
        why = "Grades are on one scale" if truth == "grade" else "Classes have no order"
        raise DataError(f"{why}, so {option('truth', truth)} cannot have these bins. Leave out {option('bins')}.")
    return "binary" if is_list or deciding_level is not None else truth


def with_truth(
    data: Ratings, truth: str | None, deciding_level: Label = None, use: Callable[[], Use] | None = None
) -> Ratings:
    """The ratings as this truth needs them. `use` gives the `level_use` of all the ratings, if these are a sample."""
    if truth is None:
        return data
    if truth == data.options.get("truth") and key(deciding_level) in ("", key(data.options.get("deciding_level"))):
        return _rescaled(data, truth, use or partial(level_use, data))
    options = {name: value for name, value in data.options.items() if name not in CUT_OPTIONS} | {"truth": truth}
    if deciding_level is not None:
        options["deciding_level"] = parsed(deciding_level)
    new = replace(_rescaled(data, truth, use or partial(level_use, data)), options=options)
    if (gold := data.gold) is None or (truth == "binary" and gold.binary is not None and not data.options.get(IS_CUT)):
        return new
    notes = tuple(note for note in new.notes if not note.startswith("Gold for "))
    return add_gold(replace(new, gold=None, notes=notes), gold_values(data), may_add_levels=data.probabilities is None)


def _rescaled(data: Ratings, truth: str, use: Callable[[], Use]) -> Ratings:
    scale = data.scale
    if len(scale.levels) <= 2:
        return data
    if truth == "class" and scale.ordered:
        notes = tuple(note for note in data.notes if "For ordinal models" not in note and "one bin" not in note)
        return replace(data, scale=replace(scale.unbinned(), ordered=False), notes=notes)
    if truth == "grade" and scale.own:
        raise DataError(
            f"{data.source}: annotators seem to use different units, and grades need one scale. Convert the ratings "
            f"to one. If all did use one, pass {option('bins', 'common')}."
        )
    if truth == "class" or scale.ordered or not direction(scale.levels):
        return data
    return with_bins(replace(data, scale=replace(scale.unbinned(), ordered=True)), "auto", use, one_scale=True)


def gold_values(data: Ratings) -> pd.Series:
    """The gold as the user gave it."""
    gold = data.gold
    assert gold is not None
    codes, names = (gold.binary, gold.classes) if gold.level is None else (gold.level, data.levels)
    assert codes is not None
    known = codes != UNKNOWN
    if gold.grade is None:
        return pd.Series(objects(names)[codes[known]], data.items[known])
    return pd.Series(
        np.interp(gold.grade[known], np.arange(len(names)), data.scale.numbers).round(12), data.items[known]
    )
