"""Sizes past which a file is refused, before it can exhaust memory."""

from foldcast.errors import DataError

MAX_COLUMNS = 10_000
MAX_TEXT_BYTES = 32 * 2**30
"""Delimited text and Feather, which are read a block at a time."""
MAX_WHOLE_BYTES = 2 * 2**30
"""JSON and workbooks, which are held whole while they are parsed."""
MAX_LINE_BYTES = 64 * 2**20
MAX_CELLS = 4 * 10**9
"""Parquet and Feather, which can describe far more cells than they have bytes."""
MAX_RATIO = 200
RATIO_FREE_BYTES = 128 * 2**20
"""Market data packs about five to one. Up to this size any ratio is harmless."""


def check_columns(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise DataError(
            f"{name}: {count:,} columns are more than the limit of {MAX_COLUMNS:,}. "
            "Write one row for each time and asset, or drop the columns that are not needed."
        )


def check_cells(name: str, count: int) -> None:
    if count > MAX_CELLS:
        raise DataError(f"{name}: {count:,} cells are more than the limit of {MAX_CELLS:,}. Use fewer rows.")


def check_size(name: str, unpacked: int, packed: int, most: int) -> None:
    if unpacked > most:
        raise DataError(
            f"{name}: holds more than the limit of {most // 2**30} GiB once decompressed. "
            "Split it into smaller files, or save it as Parquet."
        )
    if unpacked > max(RATIO_FREE_BYTES, MAX_RATIO * packed):
        raise DataError(
            f"{name}: decompresses to more than the limit of {MAX_RATIO} times its size, which real data "
            "does not. If the file is sound, decompress it yourself and name the result."
        )
