"""Arrays and DataArrays of items by annotators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_annot.data.column import encode
from bayes_annot.data.ids import encode_ids
from bayes_annot.data.phrases import listed, option, shown
from bayes_annot.data.scale import Label
from bayes_annot.errors import DataError
from bayes_annot.reading import roles
from bayes_annot.reading.entries import Entries

_SOURCE = "the array"


def is_array(source: Any) -> bool:
    if isinstance(source, np.ndarray):
        return source.dtype.names is None
    if isinstance(source, list | tuple):
        return not (source and isinstance(source[0], Mapping))
    return hasattr(type(source), "dims") and hasattr(type(source), "to_masked_array")


def entries(source: Any, options: Mapping[str, Any]) -> Entries:
    """NaN, None and masked cells are no rating."""
    labelled = hasattr(source, "dims")
    allowed = ("format", "item", "annotator") if labelled else ("format",)
    if named := [name for name, value in options.items() if value is not None and name not in allowed]:
        raise DataError(f"an array has no columns for {option(named[0])} to name. Pass a DataFrame instead.")
    cells: Any = source if labelled or isinstance(source, np.ndarray) else np.array(source, dtype=object)
    if cells.ndim != 2:
        raise DataError(f"an array of ratings must be items by annotators, but its shape is {cells.shape}.")
    axes = [pd.RangeIndex(size) for size in cells.shape]
    if labelled:
        cells = cells.transpose(*_dims(cells.dims, options))
        axes = [cells.get_index(dim).to_flat_index() for dim in cells.dims]
        cells = cells.to_numpy()
    values = np.asarray(cells)
    rows, columns = np.nonzero(~(np.ma.getmaskarray(cells) | pd.isna(values)))
    item, annotator = (encode_ids(axis, from_file=False)[0] for axis in axes)
    return Entries(
        _SOURCE,
        item.take(rows),
        annotator.take(columns),
        encode(values[rows, columns]),
        pd.Index(rows),
        notes=("One row an item, and one column an annotator.",),
    )


def counts_frame(source: Any, levels: Sequence[Label] | None) -> pd.DataFrame:
    """Votes by item and level. Columns without names are the `levels` in order, or else numbered from 0."""
    cells: Any = np.array(source, dtype=object) if isinstance(source, list | tuple) else source
    if cells.ndim != 2:
        raise DataError(f"an array of counts must be items by levels, but its shape is {cells.shape}.")
    if hasattr(cells, "dims"):
        return cells.transpose(*_dims(cells.dims, {})).to_pandas()
    if levels is not None and len(levels) != cells.shape[1]:
        raise DataError(f"the array has {cells.shape[1]:,} columns, and must have one for each of {listed(levels)}.")
    return pd.DataFrame(cells, columns=None if levels is None else list(levels))


def _dims(dims: tuple[Label, ...], options: Mapping[str, Any]) -> tuple[Label, ...]:
    """The item's dimension, then the annotator's: as named, else as their names say, else as they come."""
    for role, place in (("item", 0), ("annotator", 1)):
        if (name := options.get(role)) is not None:
            if name not in dims:
                raise DataError(f"{_SOURCE} has no dimension {shown(name)}. It has {listed(dims)}.")
            return dims if dims[place] == name else dims[::-1]
    turned = roles.best(dims, "annotator") == [dims[0]] or roles.best(dims, "item") == [dims[1]]
    return dims[::-1] if turned else dims
