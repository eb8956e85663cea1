"""The pieces that notes and error messages are made of."""

import html
import shlex
from collections.abc import Collection
from datetime import datetime
from itertools import islice

import numpy as np

from bayes_annot.data.ids import id_text
from bayes_annot.data.scale import Label

LIST_FLAGS = ("item", "annotator", "rating", "levels", "missing", "reference")
"""Commas part their values, so a comma within one has a backslash before it."""
LONGEST_FLAG = 1000


def shown(value: Label) -> str:
    """A value as a message quotes it: short, on one line, and with nothing that a terminal would act on."""
    if isinstance(value, tuple):  # an item with its question, or a list of answers
        return f"({listed(value)})"
    text = str(value)
    text = text if len(text) <= 60 else text[:57] + "..."
    return f'"{inert(text)}"' if isinstance(value, str) else inert(text)


def bare(value: Label) -> str:
    """The same without quotation marks, for a table."""
    return shown(str(value))[1:-1]


def inert(text: str) -> str:
    """With each character that a terminal would act on, or not show, written as its escape."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def listed(values: Collection[Label], most: int = 12) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, islice(values, most))) + more


def counted(n: int | np.integer, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def as_html(kind: str, size: str, lines: list[str]) -> str:
    """Describe some data in a notebook. The classes keep Jupyter from typesetting ids that hold a dollar sign."""
    points = "".join(f"<li>{html.escape(line)}</li>" for line in lines)
    return f'<div class="tex2jax_ignore mathjax_ignore"><strong>{kind}</strong>: {size}<ul>{points}</ul></div>'


def option(name: str, value: Label = ...) -> str:
    """An option of `read`, as Python and the command line write it. The flag can be pasted into a shell."""
    dashed = name.replace("_", "-")
    if value is ...:
        return f"{name}= (--{dashed})"
    parts = [str(part) for part in (value if isinstance(value, list) else [value])]
    flag = ",".join(part.replace(",", "\\,") if name in LIST_FLAGS else part for part in parts)
    if name == "positive" and isinstance(value, list) and len(value) == 1:
        flag += ","
    if len(flag) > LONGEST_FLAG or not flag.isprintable():
        return option(name)
    is_plain = all(char.isalnum() or char in ",.:_-/" for char in flag)
    return f"{name}={value!r} (--{dashed}={flag if is_plain else _quoted(flag)})"


def _quoted(text: str) -> str:
    """Double quotation marks serve every shell, unless the text holds something that they let the shell act on."""
    return (
        shlex.quote(text)
        if any(char in text for char in '"$`!') or "\\\\" in text or text.endswith("\\")
        else f'"{text}"'
    )


def when(time: Label) -> str:
    """Write a date to the minute, or a number as it was given."""
    if not isinstance(time, datetime):
        return f"time {id_text(time)}"
    is_whole_day = not (time.hour or time.minute or time.second)
    return time.strftime("%Y-%m-%d" if is_whole_day else "%Y-%m-%d %H:%M %Z").strip()
