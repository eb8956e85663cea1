"""The sizes past which reading stops at once, rather than run out of time or memory. See docs/inputs.md."""

from bayes_annot.errors import DataError

MAX_NUMBERS = 1_000_000
"""Distinct ratings, when they are numbers."""
MAX_WORDS = 10_000
"""Distinct ratings, when they are words."""
MAX_COUNTED = 200_000_000
"""Ratings that a column of counts or of ticks may stand for."""
MAX_QUESTIONS = 500
"""Questions, or labels that can be ticked."""
MAX_CELLS = 200_000_000
"""Rows times columns of a sheet, or of the table that JSON records or uneven lines make."""
MAX_PARQUET_CELLS = 2_000_000_000
MAX_NESTING = 50
"""Objects within objects in JSON."""
MAX_UNPACKED = 4 * 2**30
"""Bytes after decompression."""
MAX_RATIO = 500
"""Growth on decompression, once past `RATIO_FROM` bytes. Tables of ratings shrink about tenfold."""
RATIO_FROM = 2**24
ANY_RECTANGLE = 2_000_000
"""Cells that a sheet may span however few are filled. Its reader holds about 50 bytes for each."""
MAX_EMPTY = 1000
"""Past that, the cells that it may span for each filled one."""


def check_cells(n_rows: int, n_columns: int, source: str, most: int = MAX_CELLS) -> None:
    if n_rows * n_columns > most:
        raise DataError(
            f"{source}: {n_rows:,} rows by {n_columns:,} columns is past the limit of {most:,} cells. "
            "Remove any stray cells in the last row or column, or save the ratings as CSV with one row a rating."
        )


def check_unpacked(size: int, packed: int, source: str) -> None:
    most = min(MAX_UNPACKED, max(RATIO_FROM, MAX_RATIO * packed))
    if size > most:
        raise DataError(
            f"{source}: it unpacks to more than {most // 2**20:,} MiB, the limit for a file of its size. "
            "If that is right, unpack it yourself or save it as CSV, and pass that."
        )
