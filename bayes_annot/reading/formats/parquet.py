"""Parquet files."""

import pyarrow as pa

from bayes_annot.errors import DataError
from bayes_annot.reading import limits
from bayes_annot.reading.formats.frames import from_arrow, pandas_table
from bayes_annot.reading.table import Table


def is_parquet(raw: bytes) -> bool:
    return raw.startswith(b"PAR1") and b"\0" in raw


def parquet_table(raw: bytes, source: str) -> Table:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(raw))
        groups = (file.metadata.row_group(group) for group in range(file.num_row_groups))
        limits.check_unpacked(sum(group.total_byte_size for group in groups), len(raw), source)
        limits.check_cells(file.metadata.num_rows, file.metadata.num_columns, source, limits.MAX_PARQUET_CELLS)
        table = file.read()
        table.validate(full=True)
        frame = from_arrow(table)
    except DataError:
        raise
    except Exception as error:  # damage to the pandas metadata can raise nearly anything
        raise DataError(f"{source}: this Parquet file is damaged ({error}). Write or copy it again.") from None
    return pandas_table(frame, source, from_file=True)
