"""What the plots share: colours, axes, legends and rows."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from bayes_annot.data.phrases import counted
from bayes_annot.plots.text import as_typed, name

BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK = COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#222222",
)
"""Okabe and Ito's colours, without the yellow. Each has its own marker, so none has to be told by hue alone."""
MARKERS = "os^Dv<P"
GREY = "#8A8A8A"
MOST_NAMED = 40
"""More rows than this are drawn by rank, without their names."""


def axes(ax: Axes | None, height: float = 4.0) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # chooses a backend, which a caller with axes has no need of

        ax = pyplot.subplots(figsize=(5.5, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def height_for(n_rows: int) -> float:
    """In inches."""
    return max(2.8, 1.3 + 0.19 * n_rows) if n_rows <= MOST_NAMED else 4.0


def ramp(n: int) -> np.ndarray:
    """Colours for ordered levels, from light to dark."""
    return colormaps["YlGnBu"](np.linspace(0.2, 0.95, n))


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    """Labels are set afterwards, because matplotlib drops an entry whose label begins with an underscore."""
    style: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "alignment": "left"}
    box = ax.legend([handle for handle, _ in entries], ["?"] * len(entries), **style | options)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set_text(label)
    as_typed([*box.get_texts(), box.get_title()])


def legend_beside(ax: Axes, entries: Sequence[tuple[Artist, str]], title: str) -> None:
    legend(ax, entries, title=title, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.2, labelspacing=0.3)


def legend_above(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
    legend(ax, entries, ncols=len(entries), handlelength=1.2, columnspacing=1.2, **place)


def label_rows(ax: Axes, ids: Collection[Any], noun: str, order: str = "") -> None:
    """Rows lie at 1, 2, ... from the top. `order` says how they are sorted, where they are too many to name."""
    ax.set_ylim(max(len(ids), 1) + 0.5, 0.5)
    if len(ids) > MOST_NAMED:
        ax.set_ylabel(", ".join(filter(None, [counted(len(ids), noun), order])))
        ax.yaxis.set_major_formatter("{x:,.0f}")
        return
    ax.set_ylabel(noun.capitalize())
    ax.set_yticks(np.arange(len(ids)) + 1, [name(one) for one in ids], fontsize="small" if len(ids) > 12 else None)
    ax.tick_params(axis="y", length=0)
    as_typed(labels := ax.get_yticklabels())
    # Long names shrink, rather than squeeze the plot out of its figure.
    excess = max((label.get_window_extent().width for label in labels), default=0) / (0.55 * ax.bbox.width)
    if excess > 1:
        ax.tick_params(axis="y", labelsize=max(float(labels[0].get_fontsize()) / excess, 4))


def label_columns(ax: Axes, places: np.ndarray, labels: Sequence[Any]) -> None:
    """Slanted, if they would not fit side by side."""
    names = [name(one, 20) for one in labels]
    is_tight = (max(map(len, names)) + 1) * len(names) > 42
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
    ax.set_xticks(places, names, fontsize="small" if len(names) > 12 else None, **slant)
    as_typed(ax.get_xticklabels())


def evenly(n: int, most: int) -> np.ndarray:
    """Positions among n, the first and last included."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)


def forest(ax: Axes, estimate: np.ndarray, low: np.ndarray, high: np.ndarray, most: int) -> None:
    """A dot and an interval in each row. Of more than `most` rows, an even sample looks the same and stays small."""
    shown = evenly(len(estimate), most)
    rows, few = shown + 1, len(estimate) <= MOST_NAMED
    bounded = np.isfinite(low[shown])
    colour, width = (BLUE, 1.6) if few else (SKY, np.clip(150 / len(shown), 0.3, 1.5))
    ax.hlines(rows[bounded], low[shown][bounded], high[shown][bounded], color=colour, linewidth=width)
    ax.plot(estimate[shown], rows, "o", color=BLUE, markersize=5 if few else 2, clip_on=False)
    ax.grid(axis="both" if few else "x", color=GREY, alpha=0.2, linewidth=0.6)
    ax.set_axisbelow(True)


def with_interval(label: str, low: np.ndarray, prob: float) -> str:
    return f"{label}, with {prob * 100:g}% interval" if np.isfinite(low).any() else label


def ranked_rows(
    ax: Axes | None, table: pd.DataFrame, noun: str, quantity: str, prob: float, order: str = "best first"
) -> Axes:
    """Draw a table of `estimate`, `low` and `high` that is sorted with the best first."""
    estimate, low, high = table[["estimate", "low", "high"]].to_numpy().T
    ax = axes(ax, height_for(len(table)))
    forest(ax, estimate, low, high, most=1000)
    label_rows(ax, list(table.index), noun, order)
    ax.locator_params(axis="x", nbins=6)
    ax.yaxis.label.set_parse_math(False)
    ax.set_xlabel(with_interval(quantity, low, prob))
    return ax
