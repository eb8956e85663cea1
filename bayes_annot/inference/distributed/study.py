"""A fit whose items stay on the workers."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from dask.sizeof import sizeof
from distributed import Client, Future

from bayes_annot.arrays import FloatArray
from bayes_annot.data.phrases import counted
from bayes_annot.data.ratings import Ratings, warn_all
from bayes_annot.errors import DataError
from bayes_annot.inference.distributed import is_partitioned
from bayes_annot.inference.distributed.cluster import OnCluster, connected, on_each
from bayes_annot.inference.distributed.coding import Partitioned, read_partitioned, split
from bayes_annot.inference.methods import Job
from bayes_annot.models.base import Model
from bayes_annot.models.design import Design, Layout
from bayes_annot.models.draws import Draws
from bayes_annot.progress import progress_bar, say
from bayes_annot.reading.facts import FACT_OPTIONS
from bayes_annot.reading.read import as_ratings
from bayes_annot.results.consensus import class_probabilities, consensus_table
from bayes_annot.results.record import Record

PART = "consensus-{:05}.parquet"
AT_ONCE = 8
"""Partitions of the consensus that are under way at one time."""

# A worker that knows the size of what it holds can move it to disk before memory runs out.
sizeof.register(Ratings, lambda data: 12 * len(data) + data.items.nbytes)
sizeof.register(Design, lambda design: 20 * design.counts.nnz + 2 * design.vote.nbytes + 32 * design.n_rows)


@dataclass(frozen=True, eq=False)
class Study:
    """Ratings that are spread over a cluster by item."""

    client: Client
    data: Partitioned
    consensus: Path | None
    class_probabilities: Path | None

    @property
    def ratings_per_item(self) -> float:
        return float(self.data.level_counts.sum() / self.data.n_items)

    def fit(self, job: Job, run: Callable[[Job], Record]) -> Record:
        """Run a job that was made for the sample on all the items. The record is without its ratings."""
        if job.model.uses_features:
            raise DataError(f'"{job.model.name}" needs all items in one process. On a cluster, use another model.')
        if job.data is not self.data.sample:  # the choice of a truth has changed the scale or the gold
            return replace(self, data=self.data.coded_as(self.client, job.data)).fit(job, run)
        designs, layout = self._designs(job.model)
        passes = OnCluster(self.client, designs, layout)
        record = run(replace(job, design=replace(job.design, layout=layout), spread=passes))
        for folder, table in ((self.consensus, _consensus), (self.class_probabilities, _soft_labels)):
            if folder is not None and (table is _consensus or folder.exists() or not layout.truth.has_roc):
                _write_parts(self._tables(table, job.model, record.draws, designs), len(designs), folder, job.progress)
        size = record.run.size | {"items": self.data.n_items}
        return replace(record, data=None, run=replace(record.run, size=size, warnings=self.data.sample.warnings))

    def _designs(self, model: Model) -> tuple[list[Future], Layout]:
        own = on_each(self.client, model.design, self.data.parts)
        layouts, votes = zip(*self.client.gather(on_each(self.client, _layout_and_vote, own)), strict=True)
        layout = replace(
            layouts[0],
            usage=sum(part.usage for part in layouts),
            has_gold=any(part.has_gold for part in layouts),
            vote_varies=any(part.vote_varies for part in layouts) or any((vote != votes[0]).any() for vote in votes),
        )
        return on_each(self.client, _within, own, layout), layout

    def _tables(
        self, table: Callable[..., pd.DataFrame], model: Model, draws: Draws, designs: list[Future]
    ) -> Iterator[pd.DataFrame]:
        pairs = list(zip(designs, self.data.parts, strict=True))
        for start in range(0, len(pairs), AT_ONCE):
            for part in on_each(self.client, table, pairs[start : start + AT_ONCE], model, draws):
                yield part.result()


@contextmanager
def spread(
    source: Any,
    scheduler: Any,
    reading: dict[str, Any],
    folders: Sequence[str | os.PathLike[str] | None],
    *,
    progress: bool,
) -> Iterator[Study]:
    """`reading` holds the options of `read`, and `folders` are for the consensus and the class probabilities."""
    consensus, soft_labels = (None if folder is None else _checked(Path(folder)) for folder in folders)
    if consensus is not None and consensus == soft_labels:
        raise DataError(f"{consensus} cannot hold both the consensus and the class probabilities. Give two folders.")
    if reading.get("features") is not None or getattr(source, "features", None) is not None:
        raise DataError("A fit on a cluster cannot use features. Leave them out, or fit in one process.")
    if is_partitioned(source) and reading.get("probabilities") is not None:
        raise DataError("Partitioned data cannot take probabilities. Give the ratings as one file or DataFrame.")
    if is_partitioned(source) and (facts := [name for name in FACT_OPTIONS if reading.get(name) is not None]):
        raise DataError(f"Partitioned data cannot take {facts[0]}=. Give the ratings as one file or DataFrame.")
    whole = None if is_partitioned(source) else as_ratings(source, reading)
    with connected(scheduler) as client:
        if whole is not None:
            yield Study(client, split(client, whole), consensus, soft_labels)
            return
        say("Shuffling the ratings by item.", show=progress)
        data = read_partitioned(client, source, reading)
        size = f"{counted(int(data.level_counts.sum()), 'rating')} of {counted(data.n_items, 'item')}"
        size += f" by {counted(len(data.sample.annotators), 'annotator')}, in {counted(len(data.parts), 'partition')}."
        say("\n".join([size, data.sample.scale_text, *data.sample.notes]), show=progress)
        warn_all(data.sample.warnings)
        yield Study(client, data, consensus, soft_labels)


def _layout_and_vote(design: Design) -> tuple[Layout, FloatArray]:
    return design.layout, design.vote[0]


def _within(design: Design, layout: Layout) -> Design:
    return replace(design, layout=layout)


def _consensus(part: tuple[Design, Ratings], model: Model, draws: Draws) -> pd.DataFrame:
    return consensus_table(model, draws, *part, 0.95)


def _soft_labels(part: tuple[Design, Ratings], model: Model, draws: Draws) -> pd.DataFrame:
    design, data = part
    return pd.DataFrame(class_probabilities(model, draws, design), data.items, list(map(str, design.layout.classes)))


def _checked(folder: Path) -> Path:
    """The folder will be replaced, so it may hold an earlier consensus and nothing else."""
    if folder.is_file() or (folder.is_dir() and any(not p.match("consensus-*.parquet") for p in folder.iterdir())):
        raise DataError(f"{folder} holds something other than an earlier consensus. Give a new or empty folder.")
    return folder.resolve()


def _write_parts(tables: Iterator[pd.DataFrame], n: int, folder: Path, progress: bool) -> None:
    """Whole or not at all. The client writes, one partition at a time, so workers need no disk in common with it."""
    draft, earlier = (folder.with_name(f".{secrets.token_hex(4)}.{folder.name}") for _ in range(2))
    draft.mkdir(parents=True)
    try:
        with progress_bar("Writing the consensus", n, show=progress) as advance:
            for k, table in enumerate(tables):
                table.to_parquet(draft / PART.format(k), index=True)
                advance(k + 1)
        if _checked(folder).exists():
            folder.rename(earlier)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft if draft.exists() else earlier, ignore_errors=True)
