"""Remembers what each file held, so that an unchanged one is not parsed, or hashed, again.

An entry is a small JSON record and, for a format that is slow to parse, a Parquet copy. Both are written
atomically under a name made from the file's stamp, and one that is lost or damaged is simply made again.
So runs share the folder without a lock.
"""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from foldcast.files import PARTIAL, atomic, remove

_GROUP_ROWS = 2**17
_ABANDONED_SECONDS = 3600
_UNUSED_SECONDS = 14 * 86_400


@dataclass(frozen=True)
class Entry:
    digest: str
    """Of the file's bytes."""
    notes: list[str]
    named: list[tuple[str, str, str]]
    """The file, or each member of it, with the asset and the interval that were taken from its name."""
    newest: int | None
    """No row is later than this many microseconds since 1970. None where rows have no time."""


def digest_of(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(values).encode())


def file_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as stream:
        while block := stream.read(2**22):
            digest.update(block)
    return digest.hexdigest()


def load_entry(folder: Path, key: str) -> Entry | None:
    try:
        return Entry(**json.loads((folder / f"{key}.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def load_copy(
    folder: Path, key: str, time_column: str | None, since: np.datetime64 | None
) -> pa.Table | None:
    """The rows, less the row groups that end before `since`."""
    try:
        with pq.ParquetFile(folder / f"{key}.parquet", page_checksum_verification=True) as copy:
            groups = list(range(copy.num_row_groups))
            if since is not None and time_column in copy.schema_arrow.names:
                at = copy.schema_arrow.names.index(time_column)
                ranges = [copy.metadata.row_group(group).column(at).statistics for group in groups]
                groups = [
                    group
                    for group, known in enumerate(ranges)
                    if known and known.has_min_max and np.datetime64(known.max_raw, "us") >= since
                ]
            return (
                copy.read_row_groups(groups, use_threads=False) if groups else copy.schema_arrow.empty_table()
            )
    except (OSError, pa.ArrowInvalid):
        return None


def save(folder: Path, key: str, entry: Entry, copy: pa.Table | None) -> None:
    """A full disk costs the next run its head start, and nothing else."""
    with suppress(OSError):
        if copy is not None:
            with atomic(folder / f"{key}.parquet", durable=False) as partial:
                pq.write_table(
                    copy,
                    partial,
                    row_group_size=_GROUP_ROWS,
                    compression="none",
                    use_dictionary=[
                        field.name for field in copy.schema if pa.types.is_dictionary(field.type)
                    ],
                    write_statistics=[
                        field.name for field in copy.schema if pa.types.is_timestamp(field.type)
                    ],
                    write_page_checksum=True,
                )
        with atomic(folder / f"{key}.json", durable=False) as partial:
            partial.write_text(json.dumps(asdict(entry)))


def prune(folder: Path, keys: Iterable[str]) -> None:
    """Drop entries of files that changed or went, and sister folders that no run has used for two weeks."""
    live, now = set(keys), time.time()
    with suppress(OSError):
        os.utime(folder)
        for path in folder.iterdir():
            writing = path.name.startswith(PARTIAL) and now - path.stat().st_mtime < _ABANDONED_SECONDS
            if path.stem not in live and not writing:
                remove(path)
        for sister in folder.parent.iterdir():
            if now - sister.stat().st_mtime > _UNUSED_SECONDS:
                remove(sister)
