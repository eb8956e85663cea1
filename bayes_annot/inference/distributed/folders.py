"""The folders of Parquet files to which a fit on a cluster writes its tables by item."""

import os
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from bayes_annot.errors import DataError
from bayes_annot.models.design import Layout
from bayes_annot.progress import progress_bar
from bayes_annot.results.files import require_writable

type Place = str | os.PathLike[str] | None

PART = "consensus-{:05}.parquet"


@dataclass(frozen=True)
class Folders:
    consensus: Path | None
    class_probabilities: Path | None

    @classmethod
    def checked(cls, consensus: Place, class_probabilities: Place) -> Self:
        """Raises now, rather than after the fit, if either folder could not be written."""
        paths = [None if place is None else _replaceable(Path(place)) for place in (consensus, class_probabilities)]
        if paths[0] is not None and paths[0] == paths[1]:
            raise DataError(f"{paths[0]} cannot hold both the consensus and the class probabilities. Give two folders.")
        for folder in filter(None, paths):
            require_writable(folder)
            require_writable(folder.parent)  # the new folder is made beside the old one
        return cls(*paths)

    def for_class_probabilities(self, layout: Layout) -> Path | None:
        """A binary truth needs none, but those of an earlier fit must not stay beside the new consensus."""
        folder = self.class_probabilities
        return folder if folder is not None and (folder.exists() or not layout.truth.has_roc) else None


def write_parts(tables: Iterator[pd.DataFrame], n: int, folder: Path, *, progress: bool) -> None:
    """Whole or not at all. The client writes, one partition at a time, so workers need no disk in common with it."""
    draft, earlier = (folder.with_name(f".{secrets.token_hex(4)}.{folder.name}") for _ in range(2))
    draft.mkdir(parents=True)
    try:
        with progress_bar("Writing the consensus", n, show=progress) as advance:
            for k, table in enumerate(tables):
                table.to_parquet(draft / PART.format(k), index=True)
                advance(k + 1)
        if _replaceable(folder).exists():
            folder.rename(earlier)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft if draft.exists() else earlier, ignore_errors=True)


def _replaceable(folder: Path) -> Path:
    """The folder will be replaced, so it may hold an earlier consensus and nothing else."""
    try:
        has_others = folder.is_dir() and any(not path.match("consensus-*.parquet") for path in folder.iterdir())
        is_file = folder.is_file()
    except OSError as error:
        raise DataError(f"{folder} cannot be opened ({error.strerror}). Give another folder.") from None
    if is_file or has_others:
        raise DataError(f"{folder} holds something other than an earlier consensus. Give a new or empty folder.")
    return folder.resolve()
