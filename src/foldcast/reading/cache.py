"""Remembers what each file held, so that an unchanged one is not parsed, or hashed, again.

An entry is a small JSON record and, for a format that is slow to parse, a Parquet copy named after the
file's content. Both are written atomically, and one that is lost or damaged is simply made again. So runs
share the folder without a lock.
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
_HASH_BYTES = 2**20
_ABANDONED_SECONDS = 3600
_UNUSED_SECONDS = 14 * 86_400


@dataclass(frozen=True)
class Entry:
    key: str
    """Stands for the file's place and the way it is read."""
    stamp: str | None
    digest: str
    """Of the file's bytes."""
    size: int
    rows: int
    notes: list[str]
    named: list[list[str]]
    """The file, or each member of it, with the fields of its `Named`."""
    newest: float | None
    """No row is later than this: microseconds since 1970, or a calendar column's day. None without either."""
    copy: str | None
    """The name of the Parquet copy, if there is one."""


def digest_of(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(values).encode())


def file_digests(path: Path, opening: int = 0) -> tuple[str, str]:
    """The digests of the whole file and of its first `opening` bytes."""
    digest = xxhash.xxh3_128()
    with path.open("rb") as stream:
        while block := stream.read(min(_HASH_BYTES, opening - stream.tell())):
            digest.update(block)
        first = digest.hexdigest()
        while block := stream.read(_HASH_BYTES):
            digest.update(block)
    return digest.hexdigest(), first


def load_entry(folder: Path, key: str) -> Entry | None:
    try:
        return Entry(**json.loads((folder / f"{key}.json").read_bytes()))
    except OSError, ValueError, TypeError:
        return None


def load_copy(
    folder: Path, name: str, time_column: str | None, since: np.datetime64 | None
) -> pa.Table | None:
    """The rows, less the row groups that end before `since`."""
    try:
        with pq.ParquetFile(
            folder / f"{name}.parquet", page_checksum_verification=True, pre_buffer=False
        ) as copy:
            groups = list(range(copy.num_row_groups))
            if since is not None and time_column in copy.schema_arrow.names:
                at = copy.schema_arrow.names.index(time_column)
                ranges = [copy.metadata.row_group(group).column(at).statistics for group in groups]
                groups = [
                    group
                    for group, known in enumerate(ranges)
                    if known and known.has_min_max and np.datetime64(known.max_raw, "us") >= since
                ]
            if not groups:
                return copy.schema_arrow.empty_table()
            return copy.read_row_groups(groups, use_threads=len(groups) > 1)
    except OSError, pa.ArrowInvalid:
        return None


def save(folder: Path, entry: Entry, tables: list[pa.Table]) -> None:
    """A full disk costs the next run its head start, and nothing else."""
    with suppress(OSError):
        if entry.copy is not None:
            copy = pa.concat_tables(tables, promote_options="default")
            with atomic(folder / f"{entry.copy}.parquet", durable=False) as partial:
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
        with atomic(folder / f"{entry.key}.json", durable=False) as partial:
            partial.write_text(json.dumps(asdict(entry)), "ascii")


def prune(folder: Path, entries: Iterable[Entry]) -> None:
    """Drop all but `entries`, and sister folders that no run has used for two weeks."""
    live, now = {name for entry in entries for name in (entry.key, entry.copy)}, time.time()
    with suppress(OSError):
        os.utime(folder)
        for path in folder.iterdir():
            writing = path.name.startswith(PARTIAL) and now - path.stat().st_mtime < _ABANDONED_SECONDS
            if path.stem not in live and not writing:
                remove(path)
        for sister in folder.parent.iterdir():
            if now - sister.stat().st_mtime > _UNUSED_SECONDS:
                remove(sister)
