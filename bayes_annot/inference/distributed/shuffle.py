"""From partitioned rows to partitions that each hold all the rows of their items."""

import os
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Client, Future
from pyarrow import parquet

from bayes_annot.data.ids import id_hashes
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.values import as_list, column_list
from bayes_annot.errors import DataError
from bayes_annot.inference.distributed import parquet_files
from bayes_annot.reading.advice import Undecided
from bayes_annot.reading.entries import Entries
from bayes_annot.reading.formats import open_ratings
from bayes_annot.reading.formats.frames import pandas_table
from bayes_annot.reading.layouts.choice import table_entries
from bayes_annot.reading.table import Table
from bayes_annot.reading.times import implied_time
from bayes_annot.reading.unused import check_unused, implied_options

ROWS_A_PARTITION = 1_000_000
FEWEST_PARTITIONS = 4
LONG_TEXT = 100
"""Characters. An unused column whose cells are longer on average holds the items themselves, or remarks."""


def n_partitions(n_rows: int) -> int:
    """It follows from the data alone, so the result is the same on any cluster."""
    return max(-(-n_rows // ROWS_A_PARTITION), FEWEST_PARTITIONS)


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads every partition as the first rows were read."""

    source: str
    from_file: bool
    columns: dict[str, Any]
    """The columns for item, annotator, rating, count and gold, as `read` takes them."""
    duplicates: str | None = None
    finds_time: bool = True
    spare: tuple[Any, ...] = ()
    """The unused columns that reading must still see: in any row, they may mark rejected work or a second modality."""

    @property
    def used(self) -> list[Any]:
        return [name for given in self.columns.values() for name in column_list(given)]

    @property
    def names(self) -> list[Any]:
        return [*self.used, *self.spare]

    def keyed(self, rows: pd.DataFrame, first_row: int) -> pd.DataFrame:
        """The columns to read, each row's number, and a hash of its item that spaces or types do not change."""
        rows = rows[self.names].reset_index(drop=True).apply(_without_categories)
        # A shuffle cannot carry a column that mixes text and numbers.
        rows = rows.astype({name: "string" for name in self.spare if rows[name].dtype == object})
        item = self._table(rows).ids(as_list(self.columns["item"]))[0]
        hashes = id_hashes(item.values)
        numbers = first_row + np.arange(len(rows))
        renamed = rows.set_axis([str(k) for k in range(rows.shape[1])], axis=1)
        return renamed.assign(row=numbers, key=np.append(hashes, np.uint64(0)).astype(np.uint32)[item.codes])

    def entries(self, rows: pd.DataFrame) -> Entries | None:
        if rows.empty:
            return None
        rows = rows.sort_values("row")  # a shuffle delivers rows in any order
        table = self._table(rows.iloc[:, :-2].set_axis(self.names, axis=1))
        _require_plain(table)
        table.cells.index = pd.Index(rows["row"].to_numpy() + self.from_file)
        return self._checked_entries(table)

    def _checked_entries(self, table: Table) -> Entries:
        """Conditions, questions and times, which one process would take from unused columns unasked, are refused."""
        options = self.columns | {"format": "long", "duplicates": self.duplicates}
        entries = table_entries(table, options)
        implied = implied_options(entries, options)
        if self.finds_time and (time := implied_time(entries)[0]) is not None:
            implied |= {"time": time}
        for name, value in implied.items():
            whole = "Give the ratings as one file or DataFrame"
            remedy = {"item": f"Pass {option(name, value)}", "time": f"{whole}, or pass {option('time', False)}"}
            problem = f"partitioned data cannot take its column {shown(as_list(value)[-1])} as the {name}"
            raise table.error(f"{problem}. {remedy.get(name, whole)}.")
        try:
            check_unused(table, entries, options)
        except Undecided as error:
            raise error.advised(lambda more: not more.keys() & {"condition", "question"}) from None
        return replace(entries, spare=None, spare_rows=None)

    def resolved(self, head: pd.DataFrame) -> Self:
        """The reader with every column named."""
        table = self._table(head)
        _require_plain(table)
        gold = table.lookup(self.columns["gold"]) if isinstance(self.columns["gold"], str) else None
        found = table_entries(table, self.columns | {"gold": gold, "format": "long"}).options
        columns = {role: _found(table, role, names) for role, names in found.items()}
        named = replace(self, columns=columns | {"gold": gold})
        unused = head.loc[:, ~head.columns.isin(named.used) & ~head.columns.duplicated(keep=False)]
        return replace(named, spare=tuple(name for name, cells in unused.items() if not _is_bulky(cells)))

    def _table(self, rows: pd.DataFrame) -> Table:
        return pandas_table(rows.reset_index(drop=True).apply(_in_numpy), self.source, self.from_file)


def by_item(
    client: Client, source: Any, columns: dict[str, Any], duplicates: str | None, *, finds_time: bool
) -> tuple[Reader, list[Future], pd.Series]:
    """How the rows are read, each new partition's `Entries` if it has any, and the first few ratings."""
    from_file = isinstance(source, str | os.PathLike)
    reader = Reader(Path(source).name if from_file else "the ratings", from_file, columns, duplicates, finds_time)
    with client.as_current():
        schemas = _schemas(source) if from_file else {}
        frame = _opened(source, schemas) if from_file else source
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        heads = (client.compute(part.head(10_000)).result() for part in frame.to_delayed())
        if (head := next((rows for rows in heads if len(rows)), None)) is None:
            raise DataError(f"{reader.source}: there are no ratings in it.")
        reader = reader.resolved(head)
        in_files = {name for schema in schemas.values() for name in schema.names}
        for path, schema in schemas.items():
            if lacking := [name for name in reader.used if name in in_files - set(schema.names)]:
                raise DataError(f"{path}: it lacks the column {listed(lacking)}. Give all the files the same columns.")
        pieces = frame[reader.names].to_delayed()
        lengths = np.array(client.gather(client.compute([dask.delayed(len)(piece) for piece in pieces])))
        first_rows = (lengths.cumsum() - lengths).tolist()
        keyed = [dask.delayed(reader.keyed)(*pair) for pair in zip(pieces, first_rows, strict=True)]
        rows = dd.from_delayed(keyed, meta=reader.keyed(head, 0).iloc[:0], verify_meta=False)
        shuffled = rows.shuffle("key", npartitions=n_partitions(int(lengths.sum())), shuffle_method="p2p")
        parts = client.compute([dask.delayed(reader.entries)(part) for part in shuffled.to_delayed()])
    return reader, parts, head[reader.columns["rating"]]


def _found(table: Table, role: str, names: Any) -> Any:
    """The table's own names for the columns of a role. False, for a role that no column has, stays."""
    columns = [table.find(name, role) for name in column_list(names)]
    return columns[0] if len(columns) == 1 else columns or False


def _require_plain(table: Table) -> None:
    """One process takes conditions and the truth from a platform's export, and drops its rejected work, unasked."""
    if open_ratings(table.cells, None).notes:
        raise table.error(
            "it has the columns of a platform's export or an iMRMC study, or lists in its cells, and partitioned data "
            "must be a plain table. Give it as one file or DataFrame, so that any conditions, truth and rejected work "
            'are seen. Or keep only the rows that count, and only the columns "item", "annotator" and "rating".'
        )


def _schemas(folder: str | os.PathLike[str]) -> dict[Path, pa.Schema]:
    found = {}
    for path in sorted(parquet_files(folder), key=str):
        try:
            found[path] = parquet.read_schema(path)
        except (OSError, ValueError) as error:
            raise DataError(f"{path}: this Parquet file is damaged or cut short ({error}). Write it again.") from None
    return found


def _common(schemas: dict[Path, pa.Schema]) -> pa.Schema:
    """Types that hold every file's values."""
    common = pa.schema([])
    for path, schema in schemas.items():
        plain = pa.schema(
            (own.name, own.type.value_type if pa.types.is_dictionary(own.type) else own.type) for own in schema
        )
        try:
            common = pa.unify_schemas([common, plain], promote_options="permissive")
        except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
            raise DataError(
                f"{path}: a column has another type than in the files before it ({error}). Write all alike."
            ) from None
    return common


def _opened(folder: str | os.PathLike[str], schemas: dict[Path, pa.Schema]) -> dd.DataFrame:
    """Dask takes the columns of the first file for those of all, so each run of like files is opened apart."""
    common, first = _common(schemas), next(iter(schemas.values()))
    wider = {
        own.name: "Float64" if pa.types.is_floating(own.type) else "Int64"
        for own in common
        if own.name in first.names and own.type != first.field(own.name).type
        if pa.types.is_floating(own.type) or pa.types.is_integer(own.type)
    }
    runs = [[str(path.absolute()) for path in run] for _, run in groupby(schemas, lambda path: schemas[path].names)]
    try:
        # As floats, long ids in a column with gaps would be rounded into one another.
        frames = [
            dd.read_parquet(run, dtype_backend="numpy_nullable", dataset={"partitioning": "hive"}) for run in runs
        ]
        frame = dd.concat(frames)
        return frame.astype({name: kind for name, kind in wider.items() if name in frame.columns}) if wider else frame
    except (OSError, ValueError) as error:
        raise DataError(
            f"{folder}: its Parquet files cannot be read as one table ({error}). Write them again."
        ) from None


def _is_bulky(cells: pd.Series) -> bool:
    """Whether a column holds lists, images or long text, which mark nothing and would swamp the shuffle."""
    values = cells.dropna().head(100).tolist()
    if any(isinstance(value, bytes) or not pd.api.types.is_scalar(value) for value in values):
        return True
    return sum(len(str(value)) for value in values) > LONG_TEXT * len(values)


def _without_categories(cells: pd.Series) -> pd.Series:
    """Each partition may have categories of its own."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    values = cells.cat.categories.to_series().convert_dtypes().array
    return pd.Series(values.take(cells.cat.codes.to_numpy(), allow_fill=True))


def _in_numpy(cells: pd.Series) -> pd.Series:
    """Nullable integers as plain ones, which are read much faster."""
    return cells.astype(np.int64) if cells.dtype.kind == "i" and not cells.hasnans else cells
