"""Tables in memory: pandas, and whatever narwhals can turn into Arrow."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_annot.data.column import objects
from bayes_annot.errors import DataError
from bayes_annot.reading.table import Table


def frame_table(source: Any, what: str) -> Table:
    return pandas_table(_as_pandas(source, what), what, from_file=False)


def pandas_table(frame: pd.DataFrame, source: str, from_file: bool) -> Table:
    """An index that says anything becomes the first columns, and rows go by their position."""
    index, names = frame.index, list(frame.columns.to_flat_index())
    keys = {}
    if any(name is not None for name in index.names) or not index.equals(pd.RangeIndex(len(index))):
        for level, name in enumerate(index.names):
            if name is None or name not in names:
                keys[f"Unnamed: {level}" if name is None else name] = index.get_level_values(level).array
    cells = frame.reset_index(drop=True)
    if keys:
        cells = pd.concat([pd.DataFrame(keys, copy=False), cells], axis=1)
    cells.columns = objects([*keys, *names])
    cells.index += int(from_file)
    return Table(source, cells, from_file, keys=tuple(keys))


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Integers with gaps stay integers: as floats, long ids would be rounded into one another."""
    return table.to_pandas(integer_object_nulls=True)


def _as_pandas(source: Any, what: str) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, pd.Series):
        return source.to_frame("rating" if source.name is None else source.name)
    if isinstance(source, Mapping | list | tuple | np.ndarray):
        try:
            return pd.DataFrame(source)
        except (ValueError, TypeError) as error:
            raise DataError(f"{what} cannot be made into a table: {error}") from None
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise DataError(f"{what} must be a path, a DataFrame or a 2-D array, not {type(source).__name__}.")
    cells = from_arrow(frame.to_arrow())
    for name, dtype in frame.schema.items():
        if isinstance(dtype, nw.Enum):
            cells[name] = cells[name].cat.set_categories(dtype.categories, ordered=True)
    return cells
