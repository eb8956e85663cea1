"""A section of the report that answers one of the study's own questions, and the phrases that such sections share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_annot.report.columns import Column
from bayes_annot.report.formats import decimal, percent

MOST_NAMED = 6

type Quote = Callable[[Any], str]


class Asked(NamedTuple):
    """These are the options of a report, which choose its questions."""

    by: str | None = None
    """This is the column of `item_data` whose groups have a leaderboard."""
    margin: float | None = None
    score: str | None = None
    level: Any = None


@dataclass(frozen=True)
class Answer:
    """An answer is a few sentences for the report's opening, and the tables and methods behind them."""

    key: str
    """This is also the name of its plot."""
    label: str
    question: str
    """This heads its section. An answer without a table has none."""
    text: str
    table: list[Column]
    methods: str = ""
    """These sentences say how its numbers were reached."""
    design: str = ""
    further_tables: tuple[tuple[str, list[Column]], ...] = ()
    """Each has a heading."""
    lead: str = ""
    """This stands before the table, where the design does not."""


def named(ids: pd.Index, quoted: Quote) -> str:
    """List the first few ids."""
    return ", ".join(map(quoted, ids[:MOST_NAMED])) + f" and {len(ids) - MOST_NAMED:,} more" * (len(ids) > MOST_NAMED)


def bounds(row: pd.Series, shown: Callable[[float], str] = decimal) -> str:
    """Put a row's interval in words, if it has one."""
    return "" if np.isnan(row["low"]) else f" (probably {shown(row['low'])} to {shown(row['high'])})"


def chance(share: float) -> str:
    """Write a probability. That all the draws agree does not make a thing certain."""
    return percent(np.clip(share, 5e-4, 1 - 5e-4))
