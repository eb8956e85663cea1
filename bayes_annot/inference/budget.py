"""What a fit will cost, worked out from its sizes before it starts, and the sizes past which it is refused.

The figures are for two cores, and are good to a factor of two or so.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayes_annot.data.phrases import counted, option
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.data.subsets import take_items
from bayes_annot.errors import DataError
from bayes_annot.inference.em.lbfgs import MEMORY
from bayes_annot.inference.em.loop import USUAL_PASSES
from bayes_annot.inference.link import LINK_DRAWS
from bayes_annot.inference.memory import available_memory
from bayes_annot.inference.options import EMOptions, NutsOptions
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.generative import Generative
from bayes_annot.models.parts.priors import Prior
from bayes_annot.models.protocols import Solver
from bayes_annot.models.solver import PooledSolver
from bayes_annot.progress import duration, say
from bayes_annot.results.consensus import RUN

GIB = 2**30
LONG = 300.0
"""Seconds of work that are worth a word."""
TOO_LONG = 3600.0
CLUSTER_DELAY = 0.15
"""Sending a pass out and its sums back takes about so many seconds."""
MANY_LEVELS = 50
MOST_CLASSES = 1000
"""For any model but a baseline. Each annotator has a parameter for every pair of classes."""
MOST_LINKED_CLASSES = 200
"""For a model of hard items or of features, whose work grows as the cube of their number."""
MOST_GRADES = 101
"""As on a scale from 0 to 100. Each grade brings several states of the trait."""
MOST_LEVELS = 500
"""Of an ordered scale, where each step of EM inverts a matrix of levels by levels for each annotator."""
QUICKER = {
    "EM": "a sample of the items, or a Dask cluster, gives the answer sooner.",
    "Laplace's method": f"{option('method', 'map')} gives the estimates far sooner.",
    "NUTS": f"{option('method', 'laplace')} gives much the same intervals on data of this size, far sooner.",
    "The bootstrap": "fewer samples, or an executor, would take less.",
}


def checked_design(model: Model, data: Ratings) -> Design:
    """The model's design, unless it has too many classes. A design is large by itself, so that is found out first."""
    n_levels = len(data.levels)
    if n_levels > MOST_GRADES or _least_bytes(data, n_levels, n_levels) > available_memory():
        layout = model.design(_miniature(data)).layout
        _require_few_classes(model, data, layout)
        require_memory(
            _least_bytes(data, len(layout.classes), layout.n_levels), data.source, _fewer_levels(data, layout)
        )
    return model.design(data)


@dataclass(frozen=True, eq=False)
class Budget:
    data: Ratings
    design: Design
    n_states: int
    n_parameters: int
    has_blocks: bool
    """Whether the M-step solves a linear system for each annotator."""
    is_baseline: bool
    n_shared: int
    """So many further parameters belong to no annotator's block."""
    is_a_sample: bool
    """This says that the ratings stay on a cluster, and that the design holds only some of them."""

    @classmethod
    def of(cls, model: Model, data: Ratings, design: Design, *, with_prior: bool, is_a_sample: bool = False) -> Self:
        """Raises if there are more classes or levels than the model can take."""
        layout = design.layout
        _require_few_classes(model, data, layout)
        solver = model.solver(design, with_prior=with_prior)
        n_blocks, block_size = solver.blocks
        if block_size:
            _require_few_levels(model, data, layout)
        n_states = model.n_states(layout)
        n_parameters = n_blocks * block_size or layout.usage.size * n_states
        n_shared = sum(len(prior.centre) for prior in _shared_priors(solver) if prior.name != "insight")
        is_baseline = not isinstance(model, Generative)
        return cls(data, design, n_states, n_parameters, bool(block_size), is_baseline, n_shared, is_a_sample)

    @property
    def n_cells(self) -> int:
        return self.design.layout.usage.size

    def em_bytes(self) -> tuple[int, int]:
        """For the annotators' tables, and for the items."""
        layout = self.design.layout
        tables = 14 * self.n_cells * self.n_states
        past_steps = 0 if self.is_baseline else 3 * MEMORY * self.n_parameters
        n_squares = layout.n_annotators if self.has_blocks else 1  # matrices of levels by levels
        squares = 0 if self.is_baseline else 10 * n_squares * layout.n_levels**2
        items = 4 * len(self.data) + 2 * self.design.n_rows * (self.n_states + 4)
        if self.n_states > len(layout.classes):  # a point fit labels its items at once, under each draw of its link
            items += 4 * min(self.design.n_rows * LINK_DRAWS * len(layout.classes), RUN)
        return 8 * (tables + past_steps + squares), 8 * items

    def link_bytes(self) -> int:
        """For the draws of the link to the truth, each a table of classes by classes."""
        n_classes = len(self.design.layout.classes)
        return 8 * 16 * LINK_DRAWS * n_classes**2 if self.n_states > n_classes else 0

    def draw_bytes(self, n_draws: int) -> int:
        return 8 * n_draws * (3 * self.n_parameters + 2 * self.n_cells * len(self.design.layout.classes))

    def require(self, n_draws: int = 0) -> None:
        """Refuse a fit that the machine cannot hold, with the remedy for whatever takes the most."""
        tables, items = self.em_bytes()
        tables += self.link_bytes()
        remedies = {
            items: "Save the ratings as a folder of Parquet files and pass that, to fit them on a Dask cluster.",
            tables: _fewer_levels(self.data, self.design.layout),
            self.draw_bytes(n_draws): f'Most of that is its {n_draws:,} draws. Ask for fewer, or use the method "map".',
        }
        require_memory(tables + items + self.draw_bytes(n_draws), self.data.source, remedies[max(remedies)])

    def curvature_bytes(self) -> int:
        """Laplace's method factorises a matrix for each annotator, and one for the parameters that they share."""
        of_annotators = self.n_parameters**2 // self.design.layout.n_annotators
        return 8 * 5 * (of_annotators + self.n_shared * (self.n_shared + self.n_parameters))

    def require_curvature(self) -> None:
        """Refuse a curvature that the machine cannot hold. It grows as the fourth power of the classes."""
        require_memory(self.curvature_bytes(), self.data.source, 'Most of that is the curvature. Use the method "map".')

    def pass_seconds(self) -> float:
        """Of an E-step and an M-step."""
        features = self.data.features
        a_rating = 5 + 1.2 * self.n_states + (200 + 10 * len(features.names) if features else 0)
        n_counts = self.design.layout.usage.sum() if self.is_a_sample else self.design.counts.nnz
        nanoseconds = n_counts * a_rating + 15 * self.n_cells * self.n_states + 150 * self.n_parameters
        nanoseconds += 100 * self.n_cells * len(self.design.layout.classes)  # each annotator's confusion matrix
        if self.has_blocks and self.design.layout.truth.is_ordered:  # a dense matrix to invert for each annotator
            nanoseconds += self.n_parameters**3 / self.design.layout.n_annotators**2 / 8
        return (CLUSTER_DELAY if self.is_a_sample else 0.002) + nanoseconds / 1e9

    def em_seconds(self, options: EMOptions, n_fits: int = 1) -> float:
        """With the tables of a link between many classes, which grow as the cube of their number."""
        n_classes = len(self.design.layout.classes)
        n_passes = min(USUAL_PASSES, options.max_iter) * (1 + options.restarts)
        link = LINK_DRAWS * self.n_states * n_classes * (n_classes / 4 + 100) * (self.n_states > n_classes)
        return n_fits * n_passes * self.pass_seconds() + link / 1e9

    def laplace_seconds(self, options: EMOptions, n_draws: int) -> float:
        """A few passes a draw, and for each annotator's block a gradient a parameter and then its factors."""
        size = self.n_parameters / self.design.layout.n_annotators if self.has_blocks else 0
        blocks = self.n_parameters * size * (30 + size / 3) / 1e9
        shared = self.n_shared * (0.002 + (30 * self.n_cells * self.n_states + self.n_shared**2) / 1e9)
        return self.em_seconds(options) + (100 + 5 * n_draws) * self.pass_seconds() + blocks + shared

    def nuts_seconds(self, options: NutsOptions) -> float:
        """A trajectory's length grows as the fourth root of the number of parameters."""
        features = self.data.features
        a_rating = 2 + 0.4 * self.n_states + (100 + 2 * len(features.names) if features else 0)
        nanoseconds = self.design.counts.nnz * a_rating + 10 * self.n_cells * self.n_states + 30 * self.n_parameters
        n_own_priors = self.design.n_rows if self.design.has_item_priors else len(self.design.checked)
        nanoseconds += 15_000 + 30 * n_own_priors * self.n_states
        rounds = -(-options.chains // 2)
        return rounds * (options.tune + options.draws) * 7 * self.n_parameters**0.25 * nanoseconds / 1e9

    def warn_if_slow(self, work: str, seconds: float, *, progress: bool) -> None:
        """`work` is a key of `QUICKER`."""
        layout, quicker = self.design.layout, QUICKER[work]
        other = "" if work == "EM" else f"use {option('method', 'map')}, "
        if layout.n_levels > MANY_LEVELS and layout.truth.is_ordered:
            quicker += f" So many levels are costly too: group them with {option('bins', 20)}."
        elif layout.n_levels > MANY_LEVELS:
            quicker = f'the classes cost the most: {other}merge rare labels, or use the model "dawid_skene".'
        warning = f"{work} will take about {duration(seconds)}"
        if seconds > TOO_LONG:
            warn_all([f"{warning} on {self.data.size_text}. Ctrl-C stops it, and {quicker}"])
        elif seconds > LONG:
            say(f"{warning}; {quicker}", show=progress)


def require_dense_curvature(n_parameters: int, data: Ratings) -> None:
    """Laplace's method on a graph of the user's forms a matrix of all the parameters by themselves."""
    require_memory(
        8 * 4 * n_parameters**2, data.source, 'Most of that is the curvature. Use the method "map" or "nuts".'
    )


def _shared_priors(solver: Solver) -> tuple[Prior, ...]:
    return tuple(solver.priors.each) if isinstance(solver, PooledSolver) else ()


def _miniature(data: Ratings) -> Ratings:
    """A few items on the same scale, as if one annotator had rated them. Its design has the same classes."""
    few = take_items(data, np.arange(min(len(data.items), 100)))
    if data.scale.own:
        return few
    return replace(few, annotators=few.annotators[:1], annotator_codes=np.zeros_like(few.annotator_codes))


def _require_few_classes(model: Model, data: Ratings, layout: Layout) -> None:
    if not isinstance(model, Generative):
        return
    n_classes = len(layout.classes)
    if layout.is_graded and n_classes > MOST_GRADES:
        raise DataError(
            f'{data.source}: there are {n_classes:,} grades, and the model "{model.name}" takes {MOST_GRADES} at most. '
            f"Group them with {option('bins', 20)}."
        )
    most = MOST_LINKED_CLASSES if model.allows_hard_items or model.uses_features else MOST_CLASSES
    if n_classes > most:
        raise DataError(
            f'{data.source}: there are {n_classes:,} different labels, and the model "{model.name}" takes {most:,} '
            "classes at most. Check that the right column was read as the rating. If so, merge rare labels into one"
            f"{_simpler_model(data, n_classes)}."
        )


def _simpler_model(data: Ratings, n_classes: int) -> str:
    """The end of a remedy: a model that can take so many classes in this memory, if there is one."""
    room = available_memory() / _least_bytes(data, n_classes, n_classes)
    if n_classes <= MOST_CLASSES and room > 6:  # its pooling and acceleration take five times what a vote does
        return f", or use {option('model', 'dawid_skene')} with {option('method', 'map')}"
    return f", or use {option('model', 'majority_vote')}" if room > 1.1 else ""


def _require_few_levels(model: Model, data: Ratings, layout: Layout) -> None:
    if layout.truth.is_ordered and layout.n_levels > MOST_LEVELS:
        raise DataError(
            f'{data.source}: the scale has {layout.n_levels:,} levels, and this fit of "{model.name}" takes '
            f"{MOST_LEVELS:,} at most. Group them with {option('bins', 20)}."
        )


def _least_bytes(data: Ratings, n_classes: int, n_levels: int) -> int:
    """What any fit holds: a few numbers for each class of each item, and of each annotator's level."""
    return 8 * n_classes * (3 * len(data.items) + 14 * len(data.annotators) * n_levels)


def _fewer_levels(data: Ratings, layout: Layout) -> str:
    size = f"{counted(len(data.annotators), 'annotator')} and {counted(layout.n_levels, 'level')}"
    if layout.truth.is_ordered:
        return f"Most of that is tables for {size}. Group the levels with {option('bins', 10)}, or drop annotators."
    return (
        f"Most of that is tables for {size}, with a class for each level. Check that the right column was read as the "
        "rating, merge rare labels, or use an ordinal model if the ratings are scores."
    )


def require_memory(n_bytes: int, source: str, remedy: str) -> None:
    """Refuse a fit that needs more memory than there is."""
    if n_bytes > (available := available_memory()):
        raise DataError(
            f"{source}: this fit would need about {n_bytes / GIB:,.1f} GiB of memory, and this process can have "
            f"{available / GIB:,.1f} GiB. {remedy}"
        )
