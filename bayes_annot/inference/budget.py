"""What a fit will cost, worked out from its sizes before it starts. The figures are good to a factor of two or so."""

import os
from collections.abc import Iterator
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
from bayes_annot.inference.options import EMOptions, NutsOptions
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.parts.link_draws import LINK_DRAWS
from bayes_annot.numerics.threads import n_cores
from bayes_annot.progress import say

GIB = 2**30
LONG = 300.0
"""Seconds of work that are worth a word."""
TOO_LONG = 3600.0
EM_PASSES = 100
"""Few fits take twice as many."""
MANY_CLASSES = 50
QUICKER = {
    "EM": "a sample of the items, or a Dask cluster, gives the answer sooner.",
    "Laplace's method": f"{option('method', 'map')} gives the estimates far sooner.",
    "NUTS": f"{option('method', 'laplace')} gives much the same intervals on data of this size, far sooner.",
    "The bootstrap": "fewer samples, or an executor, would take less.",
}
OWN_GROUPS, ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def machine_memory() -> float:
    """In bytes: the machine's, or its container's limit. Infinite where neither is known."""
    limits = [np.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limit for limit in limits if limit > 0)


def _limit_files() -> Iterator[Path]:
    """Of this process's control group and each one above it, as any of them may set the limit. Both versions count."""
    lines = ["0::/", "1:memory:/"]
    with suppress(OSError):
        lines += OWN_GROUPS.read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers or "memory" in controllers.split(","):
            root, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            own = Path(group.lstrip("/"))
            yield from (ALL_GROUPS / root / folder / name for folder in (own, *own.parents))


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

    def pass_seconds(self) -> float:
        """Of an E-step and an M-step."""
        features = self.data.features
        a_rating = 5 + 1.2 * self.n_states + (200 + 10 * len(features.names) if features else 0)
        nanoseconds = self.design.counts.nnz * a_rating + 15 * self.n_cells * self.n_states + 150 * self.n_parameters
        return 0.002 + nanoseconds / 1e9

    def em_seconds(self, options: EMOptions, n_fits: int = 1) -> float:
        """With the tables of a link between many classes, which grow as the cube of their number."""
        n_classes, n_passes = len(self.design.layout.classes), min(EM_PASSES, options.max_iter) * (1 + options.restarts)
        link = LINK_DRAWS * self.n_states * n_classes * (n_classes / 4 + 100) * (self.n_states > n_classes)
        return n_fits * n_passes * self.pass_seconds() + link / 1e9

    def laplace_seconds(self, options: EMOptions, n_draws: int) -> float:
        """A few passes a draw, and for each annotator's block a gradient a parameter and then its factors."""
        size = self.n_parameters / self.design.layout.n_annotators if self.has_blocks else 0
        blocks = self.n_parameters * size * (30 + size / 3) / 1e9
        return self.em_seconds(options) + (100 + 3 * n_draws) * self.pass_seconds() + blocks

    def nuts_seconds(self, options: NutsOptions) -> float:
        """A trajectory's length grows as the fourth root of the number of parameters."""
        features = self.data.features
        a_rating = 2 + 0.4 * self.n_states + (100 + 2 * len(features.names) if features else 0)
        nanoseconds = self.design.counts.nnz * a_rating + 10 * self.n_cells * self.n_states + 30 * self.n_parameters
        rounds = -(-options.chains // n_cores())
        return rounds * (options.tune + options.draws) * 7 * self.n_parameters**0.25 * nanoseconds / 1e9

    def warn_if_slow(self, work: str, seconds: float, *, progress: bool) -> None:
        """`work` is a key of `QUICKER`."""
        quicker = QUICKER[work]
        if len(self.design.layout.classes) > MANY_CLASSES:
            other = "" if work == "EM" else f"use {option('method', 'map')}, "
            quicker = f'the classes cost the most: {other}merge rare labels, or use the model "dawid_skene".'
        if seconds > TOO_LONG:
            hours = counted(round(seconds / 3600), "hour")
            warn_all([f"{work} will take about {hours} on {self.data.size_text}. Ctrl-C stops it, and {quicker}"])
        elif seconds > LONG:
            say(f"{work} will take about {seconds / 60:.0f} minutes; {quicker}", show=progress)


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
