"""How a table of comparisons was understood, for `bayes-annot inspect`."""

import numpy as np
import pandas as pd

from bayes_annot.data.pairs import Pairs
from bayes_annot.data.phrases import bare, inert

MOST_OBJECTS = 10


def describe_pairs(data: Pairs) -> str:
    """Give the notes on reading, and the plain share of wins of the objects that were compared most."""
    points = 1 - data.answer_codes / 2  # of the left
    sides = pd.Series(np.r_[points, 1 - points]).groupby(np.r_[data.left_codes, data.right_codes])
    table = sides.agg(comparisons="size", won="mean").set_axis(data.objects.map(bare))
    shown = table.nlargest(MOST_OBJECTS, "comparisons").to_string(float_format="{:.0%}".format)
    heading = "Objects" if len(table) <= MOST_OBJECTS else f"The {MOST_OBJECTS} objects that were compared most"
    lines = map(inert, repr(data).split("\n"))
    return "\n".join([*lines, "", f"{heading}, with ties counting half", shown])
