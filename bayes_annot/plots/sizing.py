"""The power of a next study, by its readers and cases."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayes_annot.errors import DataError
from bayes_annot.plots.canvas import GREY, MARKERS, axes, legend_beside, ramp
from bayes_annot.signatures import check_numbers, checked


@checked
def power(table: pd.DataFrame, ax: Axes | None = None, *, target: float = 0.8) -> Axes:
    """The table that `fit.power` gives, as a line for each number of readers. A dotted line marks the `target`."""
    if "power" not in table or list(table.index.names) != ["readers", "items"]:
        raise DataError("This plot takes the table that fit.power(...) returns.")
    check_numbers("target", target, 1, lambda x: 0 < x < 1, "a power between 0 and 1, like 0.8")
    ax, entries = axes(ax), []
    by_readers = table["power"].unstack("readers")
    colours = ramp(len(by_readers.columns) + 1)[1:]  # the lightest would be hard to see
    for k, (n_readers, chances) in enumerate(by_readers.items()):
        [line] = ax.plot(chances.dropna(), marker=MARKERS[k % len(MARKERS)], markersize=4, color=colours[k])
        entries.append((line, str(n_readers)))
    ax.axhline(target, color=GREY, linestyle=":", linewidth=1)
    ax.set(xlim=(0, None), ylim=(0, 1.02), xlabel="Cases", ylabel="Power")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(color=GREY, alpha=0.2, linewidth=0.6)
    legend_beside(ax, entries[::-1], "Readers")
    return ax
