"""When each rating was given: numbers that put the work in order, or dates as exports write them."""

import re
import warnings

import numpy as np
import pandas as pd

from bayes_annot.data.column import EMPTY, Column, objects, recode
from bayes_annot.data.phrases import option, shown
from bayes_annot.data.scale import Label
from bayes_annot.data.values import NO_VALUE, is_number, key, parsed
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.entries import Entries

NAMES = ("time", "timestamp", "datetime", "submittime", "submittedat", "assignmentsubmitted", "createdat")
"""A column of one of these names needs no option. They are folded, and the likeliest comes first."""
CLOCK_NUMBERS = 1e7
"""Larger numbers count from an epoch, or spell a date, and are no durations."""
ZONES = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4, "CET": 1, "CEST": 2}
"""These are hours from UTC. Mechanical Turk writes such names, which pandas does not read."""
_DAY_AND_MONTH = r"^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})(?!\d),?(.*)$"
_CLOCK = r"\d+:\d\d(:\d\d([.,]\d+)?)?"


class BadTime(DataError):
    """A value cannot be read as a time, or can be read as two. The caller adds the place."""

    def __init__(self, problem: str, code: int) -> None:
        super().__init__(problem, code)
        self.problem, self.code = problem, code


class AmbiguousDates(BadTime):
    """The dates do not show whether the day or the month comes first."""


def as_times(column: Column) -> Column:
    """Return the column with numbers or dates as its values. Times of day and spans of time become seconds."""
    values = column.values
    if values.dtype.kind in "iufM":
        values = pd.Index(values.tolist()) if hasattr(values.dtype, "numpy_dtype") else values  # nullable, or Arrow's
        values = values.tz_convert("UTC") if getattr(values, "tz", None) else values
        return column.renamed(values.where(~values.isin([np.inf, -np.inf])) if values.dtype.kind == "f" else values)
    if values.dtype.kind == "m":
        return Column(column.codes, pd.TimedeltaIndex(values).total_seconds())
    kept = np.flatnonzero(
        [n > 0 and key(value) not in NO_VALUE for value, n in zip(values, column.counts(), strict=True)]
    )
    place = np.full(len(values), EMPTY)
    place[kept] = np.arange(len(kept))
    try:
        return Column(recode(column.codes, place), _parsed(values[kept]))
    except BadTime as bad:
        raise type(bad)(bad.problem, int(kept[bad.code])) from None


def times_of(entries: Entries, column: Column, name: Label) -> Column:
    """Return `as_times` of a column that has a value for each entry, or raise an error that names the row."""
    try:
        return as_times(column)
    except BadTime as bad:
        problem = f"in {shown(name)}, {bad.problem} To do without times, pass {option('time', False)}."
        raise entries.error(problem, int(np.argmax(column.codes == bad.code))) from None


def implied_time(entries: Entries) -> tuple[Label, str]:
    """Return the unused column that holds the time of the work, or None with any note on why there is none."""
    spare = {roles.folded(name): name for name in reversed(entries.spare_names)}
    name = next((spare[folded] for folded in NAMES if folded in spare), None)
    if name is None:
        return None, ""
    column = entries.spare_column(name)
    try:
        times = as_times(column)
    except BadTime as bad:
        if isinstance(bad, AmbiguousDates) and roles.folded(name) == NAMES[0]:
            return name, ""  # reading it raises the error
        return None, f"{shown(name)} is not used as the time of the work: {bad.problem}"
    if len(np.unique(times.codes[times.codes != EMPTY])) < 2:
        return None, ""
    if _are_durations(times, entries.annotator, is_span=column.values.dtype.kind == "m"):
        return (
            None,
            f"{shown(name)} seems to hold durations. If it is when the work was done, pass {option('time', name)}.",
        )
    return name, ""


def _are_durations(times: Column, annotator: Column, *, is_span: bool) -> bool:
    """Times of work rise down a file, or fall in each annotator's own sessions, or run evenly from a start."""
    if times.values.dtype.kind == "M":
        return False
    filled = times.codes != EMPTY
    time, who = pd.Series(times.values.to_numpy(float)[times.codes[filled]]), annotator.codes[filled]
    own = time.groupby(who)
    steps = np.sign(own.diff().dropna())
    is_sorted = abs(steps.sum()) >= max(0.8 * steps.abs().sum(), 5)
    if time.median() > CLOCK_NUMBERS or is_sorted:
        return False
    ranks = time.rank(pct=True)
    is_in_sessions = (ranks - ranks.groupby(who).transform("mean")).var() < 0.2 * ranks.var() * len(steps) / len(time)
    position = (time - own.transform("min")) / (own.transform("max") - own.transform("min"))
    is_even = abs(position.mean() - 0.5) < 0.1
    is_counted = bool((time % 1 == 0).all() and (own.nunique().sum() > 0.5 * len(time) or time.min() <= 1))
    begins_at_zero = time.min() <= max(0.02 * time.max(), 1 * is_counted)
    return is_span or not (is_in_sessions or (is_even and (begins_at_zero or (is_counted and time.nunique() > 200))))


def _parsed(values: pd.Index) -> pd.Index:
    """Read distinct values, none of which is empty, as numbers or else as dates."""
    if not len(values) or is_number(parsed(values[0])):
        numbers = list(map(parsed, values))
        if odd := [k for k, number in enumerate(numbers) if not is_number(number) or abs(number) > 1e300]:
            raise BadTime(f"{shown(values[odd[0]])} is not a number, unlike {shown(values[0])}. Correct it.", odd[0])
        return pd.Index(numbers, dtype=np.int64 if all(n % 1 == 0 and abs(n) < 2**63 for n in numbers) else float)
    texts = pd.Series(objects(map(str, values)), dtype="str").str.strip()
    if texts.str.fullmatch(_CLOCK).all():
        parts = texts.str.replace(",", ".").str.split(":", expand=True).astype(float).fillna(0)
        return pd.Index(parts.to_numpy() @ [3600, 60, 1][: parts.shape[1]])
    return _dates(_with_offsets(_with_year_first(texts)), values)


def _with_year_first(texts: pd.Series) -> pd.Series:
    """Rewrite dates such as 31/12/2025, once some of them have shown where the day stands."""
    parts = texts.str.extract(_DAY_AND_MONTH).dropna()
    first, second, year = (parts[k].astype(int) for k in range(3))
    if (first > 12).any() and (second > 12).any():
        one, other = (first > 12).idxmax(), (second > 12).idxmax()
        problem = (
            f"{shown(texts[one])} has the day first, and {shown(texts[other])} the month. Write all as 2025-12-31."
        )
        raise BadTime(problem, int(max(one, other)))
    if not ((first > 12) | (second > 12)).any() and (first != second).any():
        code = int((first != second).idxmax())
        raise AmbiguousDates(
            f"the order of day and month is ambiguous: {shown(texts[code])} could be day/month or month/day. Write the "
            "dates as 2025-12-31, or convert them with pandas.to_datetime(..., dayfirst=True).",
            code,
        )
    day, month = (parts[0], parts[1]) if (first > 12).any() else (parts[1], parts[0])
    whole_year = year.where(year >= 100, year + 2000).astype(str)
    rewritten = whole_year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3]
    return rewritten.reindex(texts.index).fillna(texts)


def _with_offsets(texts: pd.Series) -> pd.Series:
    """Write zones as offsets at the end. dateutil would take GMT+1 for an hour behind."""

    def offset(found: re.Match[str]) -> str:
        return f"{found[2]} {ZONES[found[1]]:+03d}:00"

    texts = texts.str.replace(rf" ({'|'.join(ZONES)})\b(.*)$", offset, regex=True)
    return texts.str.replace(r"(?:GMT|UTC)([+-]\d[\d:]*)(?: \(.*\))?$", r"\1", regex=True)


def _dates(texts: pd.Series, values: pd.Index) -> pd.Index:
    """Dates with a zone are put in UTC, and so are any among them that have none."""
    has_zone = bool(texts.str.contains(r":\d\d.*(?:Z|UTC|GMT|[+-]\d[\d:]*)$").any())
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    is_other = dates.isna() & texts.str.contains(r"\d{4}")
    if is_other.any():
        with warnings.catch_warnings(action="ignore"):
            others = pd.to_datetime(texts[is_other], format="mixed", errors="coerce", utc=True)
        dates = dates.dt.as_unit("us").fillna(others.dt.as_unit("us"))
    if dates.isna().any():
        code = int(dates.isna().idxmax())
        raise BadTime(f"{shown(values[code])} is neither a number nor a date. Write it as 2025-12-31 14:30:00.", code)
    return pd.DatetimeIndex(dates if has_zone else dates.dt.tz_localize(None))
