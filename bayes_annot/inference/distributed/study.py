"""A fit whose passes over the items run on a cluster.

Where the client holds all the ratings, the workers only share the passes, and the fit is that of one process in every
other way. Partitioned data that is too large for that stays on the workers, and the fit is without its ratings.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from dask.sizeof import sizeof
from distributed import Client, Future

from bayes_annot.arrays import FloatArray
from bayes_annot.data.phrases import counted
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.errors import DataError
from bayes_annot.inference.distributed import is_partitioned
from bayes_annot.inference.distributed.cluster import OnCluster, connected, on_each, sent
from bayes_annot.inference.distributed.coding import Partitioned, read_partitioned, require_readable
from bayes_annot.inference.distributed.folders import Folders, write_parts
from bayes_annot.inference.distributed.shuffle import n_partitions
from bayes_annot.inference.methods import Job
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws
from bayes_annot.progress import say
from bayes_annot.reading.read import as_ratings
from bayes_annot.results.consensus import class_probabilities, consensus_table
from bayes_annot.results.intervals import USUAL_PROB
from bayes_annot.results.record import Record
from bayes_annot.results.scores import reported

AT_ONCE = 8
"""So many partitions of the consensus are under way at one time, or one for each of the workers' threads."""

# A worker that knows the size of what it holds can move it to disk before memory runs out.
sizeof.register(Ratings, lambda data: 12 * len(data) + data.items.nbytes)
sizeof.register(Design, lambda design: 20 * design.counts.nnz + 2 * design.vote.nbytes + 32 * design.n_rows)


@dataclass(frozen=True, eq=False)
class OnClient:
    """Ratings that the client holds whole."""

    scheduler: Any
    ratings: Ratings
    folders: Folders

    @property
    def ratings_per_item(self) -> float:
        return len(self.ratings) / len(self.ratings.items)

    def fit(self, job: Job, run: Callable[[Job], Record]) -> Record:
        """Run the job with the rows of its design shared out among the workers."""
        design, n_parts = job.design, n_partitions(len(job.data))
        with connected(self.scheduler) as client:
            designs = [sent(client, design.take(rows)) for rows in _runs(design.n_rows, n_parts)]
            record = run(replace(job, spread=OnCluster(client, designs, design.layout, whole=design)))
        runs = _runs(len(job.data.items), n_parts)
        if folder := self.folders.consensus:
            table = record.consensus(USUAL_PROB)
            write_parts((table.iloc[items] for items in runs), len(runs), folder, progress=job.progress)
        if folder := self.folders.for_class_probabilities(design.layout):
            table = _soft_labels((design, job.data), record.model, record.item_draws)
            write_parts((table.iloc[items] for items in runs), len(runs), folder, progress=job.progress)
        return record


@dataclass(frozen=True, eq=False)
class OnWorkers:
    """Ratings that are spread over a cluster by item, of which the client holds a sample."""

    client: Client
    data: Partitioned
    folders: Folders

    @property
    def ratings(self) -> Ratings:
        return self.data.sample

    @property
    def ratings_per_item(self) -> float:
        return float(self.data.level_counts.sum() / self.data.n_items)

    def fit(self, job: Job, run: Callable[[Job], Record]) -> Record:
        """Run a job that was made for the sample on all the items. The record is without its ratings."""
        parts = self.data.coded_as(self.client, job.data)  # the choice of a truth may change the scale or the gold
        designs, layout = self._designs(job.model, parts)
        design = replace(job.design, layout=layout)
        typical = replace(job.model.design(self.data.random_items(job.data)), layout=layout)
        record = run(replace(job, design=design, spread=OnCluster(self.client, designs, layout), typical=typical))
        pairs = list(zip(designs, parts, strict=True))
        if folder := self.folders.consensus:
            write_parts(self._tables(_consensus, pairs, record), len(pairs), folder, progress=job.progress)
        if folder := self.folders.for_class_probabilities(layout):
            write_parts(self._tables(_soft_labels, pairs, record), len(pairs), folder, progress=job.progress)
        run_of_all = replace(
            record.run, size=record.run.size | {"items": self.data.n_items}, warnings=job.data.warnings
        )
        return replace(record, data=None, made=record.groups | reported(record), run=run_of_all)

    def _designs(self, model: Model, parts: list[Future]) -> tuple[list[Future], Layout]:
        own = on_each(self.client, model.design, parts)
        layouts, votes = zip(*self.client.gather(on_each(self.client, _layout_and_vote, own)), strict=True)
        layout = replace(
            layouts[0],
            usage=sum(part.usage for part in layouts),
            has_gold=any(part.has_gold for part in layouts),
            n_gold=sum(part.n_gold for part in layouts),
            vote_varies=any(part.vote_varies for part in layouts) or any((vote != votes[0]).any() for vote in votes),
        )
        return on_each(self.client, _within, own, layout), layout

    def _tables(
        self, table: Callable[..., pd.DataFrame], pairs: list[tuple[Future, Future]], fit: Record
    ) -> Iterator[pd.DataFrame]:
        at_once = max(AT_ONCE, sum(self.client.nthreads().values()))
        for start in range(0, len(pairs), at_once):
            for part in on_each(self.client, table, pairs[start : start + at_once], fit.model, fit.draws):
                yield part.result()


@contextmanager
def spread(
    source: Any, scheduler: Any, reading: dict[str, Any], folders: Folders, *, progress: bool
) -> Iterator[OnClient | OnWorkers]:
    """The study, ready to be fitted on a cluster. `reading` holds the options of `read`."""
    if reading.get("features") is not None or getattr(source, "features", None) is not None:
        raise DataError("A fit on a cluster cannot use features. Leave them out, or fit in one process.")
    if not is_partitioned(source):
        yield OnClient(scheduler, as_ratings(source, reading), folders)
        return
    require_readable(reading)
    with connected(scheduler) as client:
        say("Shuffling the ratings by item.", show=progress)
        data = read_partitioned(client, source, reading)
        size = f"{counted(int(data.level_counts.sum()), 'rating')} of {counted(data.n_items, 'item')}"
        size += f" by {counted(len(data.sample.annotators), 'annotator')}, in {counted(len(data.parts), 'partition')}."
        say("\n".join([size, data.sample.scale_text, *data.sample.notes]), show=progress)
        warn_all(data.sample.warnings)
        yield OnClient(client, data.sample, folders) if data.is_all_sampled else OnWorkers(client, data, folders)


def _runs(length: int, n_parts: int) -> list[slice]:
    """So many runs of about equal length, or fewer, so that none is empty."""
    edges = np.unique(np.linspace(0, length, n_parts + 1).astype(int)).tolist()
    return list(map(slice, edges[:-1], edges[1:]))


def _layout_and_vote(design: Design) -> tuple[Layout, FloatArray]:
    return design.layout, design.vote[0]


def _within(design: Design, layout: Layout) -> Design:
    return replace(design, layout=layout)


def _consensus(part: tuple[Design, Ratings], model: Model, draws: Draws) -> pd.DataFrame:
    return consensus_table(model, draws, *part, USUAL_PROB)


def _soft_labels(part: tuple[Design, Ratings], model: Model, draws: Draws) -> pd.DataFrame:
    design, data = part
    return pd.DataFrame(class_probabilities(model, draws, design), data.items, list(map(str, design.layout.classes)))
