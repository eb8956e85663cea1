"""What a fit will cost, worked out from its sizes before it starts. The figures are good to a factor of two or so."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from bayes_annot.data.phrases import counted, option
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.data.subsets import take_items
from bayes_annot.errors import DataError
from bayes_annot.inference.em.lbfgs import MEMORY
from bayes_annot.inference.options import NutsOptions
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.numerics.threads import n_cores
from bayes_annot.progress import say

GIB = 2**30
LONG = 300.0
"""Seconds of sampling that are worth a word."""
TOO_LONG = 3600.0


def machine_memory() -> float:
    """In bytes: the machine's, or its container's limit. Infinite where neither is known."""
    limits = [np.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limit for limit in limits if limit > 0)


def checked_design(model: Model, data: Ratings) -> Design:
    """The model's design, unless a table for each class, as a column of free text asks for, is beyond the machine."""
    n_levels = len(data.levels)
    if 8 * _by_class(data, n_levels, n_levels) > machine_memory():
        layout = model.design(take_items(data, np.arange(min(len(data.items), 100)))).layout
        _require(8 * _by_class(data, len(layout.classes), layout.n_levels), data, _fewer_levels(layout))
    return model.design(data)


@dataclass(frozen=True, eq=False)
class Budget:
    data: Ratings
    design: Design
    n_states: int
    n_parameters: int
    has_blocks: bool
    """Whether the M-step solves a linear system for each annotator."""

    @classmethod
    def of(cls, model: Model, data: Ratings, design: Design, *, with_prior: bool) -> Self:
        layout = design.layout
        n_states, (n, size) = model.n_states(layout), model.solver(layout, with_prior=with_prior).blocks
        return cls(data, design, n_states, n * size or layout.usage.size * n_states, bool(size))

    @property
    def n_cells(self) -> int:
        return self.design.layout.usage.size

    def em_bytes(self) -> tuple[int, int]:
        """For the annotators' tables, and for the items."""
        tables = 14 * self.n_cells * self.n_states + 3 * MEMORY * self.n_parameters
        systems = 10 * self.n_cells * self.design.layout.n_levels * self.has_blocks
        return 8 * (tables + systems), 8 * (4 * len(self.data) + 2 * self.design.n_rows * (self.n_states + 4))

    def draw_bytes(self, n_draws: int) -> int:
        return 8 * n_draws * (3 * self.n_parameters + 2 * self.n_cells * len(self.design.layout.classes))

    def require(self, n_draws: int = 0) -> None:
        """Refuse a fit that the machine cannot hold, with the remedy for whatever takes the most."""
        tables, items = self.em_bytes()
        remedies = {
            items: "Save the ratings as a folder of Parquet files and pass that, to fit them on a Dask cluster.",
            tables: _fewer_levels(self.design.layout),
            self.draw_bytes(n_draws): f'Most of that is its {n_draws:,} draws. Ask for fewer, or use the method "map".',
        }
        _require(tables + items + self.draw_bytes(n_draws), self.data, remedies[max(remedies)])

    def require_curvature(self) -> None:
        """Laplace's method factorises a matrix for each annotator, which grows as the fourth power of the classes."""
        n_bytes = 8 * 5 * self.n_parameters**2 // self.design.layout.n_annotators
        _require(n_bytes, self.data, 'Most of that is the curvature of each annotator. Use the method "map".')

    def nuts_seconds(self, options: NutsOptions) -> float:
        """A trajectory's length grows as the fourth root of the number of parameters."""
        features = self.data.features
        a_rating = 2 + 0.7 * self.n_states + (100 + 2 * len(features.names) if features else 0)
        nanoseconds = self.design.counts.nnz * a_rating + 20 * self.n_cells * self.n_states + 30 * self.n_parameters
        rounds = -(-options.chains // n_cores())
        return rounds * (options.tune + options.draws) * 7 * self.n_parameters**0.25 * nanoseconds / 1e9

    def warn_if_slow(self, options: NutsOptions, *, progress: bool) -> None:
        seconds = self.nuts_seconds(options)
        quicker = f"{option('method', 'laplace')} gives much the same intervals on data of this size, far sooner."
        if seconds > TOO_LONG:
            hours = counted(round(seconds / 3600), "hour")
            warn_all([f"NUTS will take about {hours} on {self.data.size_text}. Ctrl-C stops it, and {quicker}"])
        elif seconds > LONG:
            say(f"NUTS will take about {seconds / 60:.0f} minutes; {quicker}", show=progress)


def _by_class(data: Ratings, n_classes: int, n_levels: int) -> int:
    """The least that any fit holds: a few numbers for each class of each item, and of each annotator's level."""
    return n_classes * (3 * len(data.items) + 14 * len(data.annotators) * n_levels)


def _fewer_levels(layout: Layout) -> str:
    size = f"{counted(layout.n_annotators, 'annotator')} and {counted(layout.n_levels, 'level')}"
    if layout.truth.has_roc:
        return f"Most of that is tables for {size}. Group the levels with {option('bins', 10)}, or drop annotators."
    return (
        f"Most of that is tables for {size}, with a class for each level. Check that the right column was read as the "
        "rating, merge rare labels, or use an ordinal model if the ratings are scores."
    )


def _require(n_bytes: int, data: Ratings, remedy: str) -> None:
    if n_bytes > (available := machine_memory()):
        raise DataError(
            f"{data.source}: this fit would need about {n_bytes / GIB:,.0f} GiB of memory, and the machine has "
            f"{available / GIB:,.0f} GiB. {remedy}"
        )
