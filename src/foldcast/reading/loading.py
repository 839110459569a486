"""Gets one file's rows with the least work: not at all, from the cache, from its new end, or whole."""

import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldcast.errors import DataError
from foldcast.job import Job
from foldcast.reading import cache
from foldcast.reading.cache import Entry, digest_of, file_digests
from foldcast.reading.formats import is_columnar, is_plain_text
from foldcast.reading.layout import ROW, Layout
from foldcast.reading.merge import disputed_kinds
from foldcast.reading.parts import read_file
from foldcast.reading.sources import Source

RULES = 3
"""Raise this when the same file would be read differently, so that cached copies are made again."""
GROWING_BYTES = 4 * 2**20
"""A smaller text file is simply parsed again when rows are appended to it."""
_MOST_APPENDED_BYTES = 32 * 2**20
_HEAD_BYTES = 2**16


@dataclass(frozen=True)
class Request:
    layout: Layout
    job: Job
    folder: Path | None
    """Of the cache."""
    since: np.datetime64 | float | None
    """A time, or a day as a calendar column holds it."""

    @cached_property
    def rules(self) -> str:
        """Stands for everything but the file that decides what is read."""
        return digest_of(RULES, self.layout, self.job.columns, self.job.reading)

    @cached_property
    def time(self) -> str | None:
        return next((c.name for c in self.layout.columns if c.kind == "time" or c.calendar), None)

    @cached_property
    def moment(self) -> np.datetime64 | None:
        """`since`, where it is a real time. Only then are parts of a file skipped."""
        return self.since.astype("datetime64[us]") if isinstance(self.since, np.datetime64) else None

    @cached_property
    def bound(self) -> float | None:
        """`since` in the unit of `Entry.newest`."""
        return self.since if self.moment is None else int(self.moment.astype(np.int64))  # type: ignore[return-value]

    def recent(self, table: pa.Table) -> pa.Table:
        if self.since is None or self.time not in table.column_names:
            return table
        return table.filter(
            pc.greater_equal(table[self.time], pa.scalar(self.since if self.moment is None else self.moment))
        )


@dataclass(frozen=True)
class Loaded:
    entry: Entry
    tables: list[pa.Table]


def load(file: Source, request: Request, skippable: bool) -> Loaded:
    """A `skippable` file that is known to end before `request.since` gives no tables."""
    stamp = file.stamp()
    folder = request.folder if stamp else None
    key = digest_of(request.rules, file.name, file.path)
    known = cache.load_entry(folder, key) if folder else None
    unchanged = known if known and known.stamp == stamp else None
    if unchanged and skippable and _ends_before(unchanged, request.bound):
        return Loaded(unchanged, [])
    if unchanged and (copy := _copy(unchanged, request)) is not None:
        return Loaded(unchanged, [copy])
    if known and not unchanged and (grown := _grown(file, stamp, known, request)):
        return grown

    copied = folder is not None and (file.remote is not None or not is_columnar(file.name))
    since = None if copied else request.moment
    with file.steady(stamp) as path:
        parts = read_file(file.name, path, request.layout, request.job, since)
        digest = unchanged.digest if unchanged else file_digests(path)[0]
        size = path.stat().st_size
    tables = [part.rows for part in parts]
    entry = Entry(
        key=key,
        stamp=stamp,
        digest=digest,
        size=size,
        rows=sum(map(len, tables)),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        named=[[part.file, *part.named] for part in parts if part.named],
        newest=_newest(tables, request.time, since),
        copy=digest_of(key, digest) if copied and not disputed_kinds(tables) else None,
    )
    if folder and (copied or not unchanged):
        cache.save(folder, entry, tables)
    return Loaded(entry, [request.recent(table) for table in tables])


def _ends_before(entry: Entry, bound: float | None) -> bool:
    return bound is not None and entry.newest is not None and entry.newest < bound


def _newest(tables: list[pa.Table], time: str | None, since: np.datetime64 | None) -> int | None:
    """Rows that were passed over for being older than `since` are bounded by it."""
    lasts = [pc.max(table[time]) for table in tables if time in table.column_names]
    bounds = [last.value if pa.types.is_timestamp(last.type) else last.as_py() for last in lasts]
    bounds += [] if since is None else [int(since.astype("datetime64[us]").astype(np.int64)) - 1]
    return max((bound for bound in bounds if bound is not None), default=None)


def _copy(entry: Entry, request: Request) -> pa.Table | None:
    if request.folder is None or entry.copy is None:
        return None
    table = cache.load_copy(request.folder, entry.copy, request.time, request.moment)
    return None if table is None else request.recent(table)


def _grown(file: Source, stamp: str | None, known: Entry, request: Request) -> Loaded | None:
    """The cached rows and the appended ones, if the file still begins with the very bytes that were cached.

    The cache is left as it is, until so much has been appended that the whole file is parsed again.
    """
    # The kind of an auto column, and the place of a repeated hour, depend on rows far from the end.
    inferred = "auto" in (request.layout.others, *(column.kind for column in request.layout.columns))
    if inferred or request.job.reading.timezone != "UTC":
        return None
    if file.remote is not None or not is_plain_text(file.name) or known.size < GROWING_BYTES:
        return None
    with file.steady(stamp) as path:
        if not 0 <= path.stat().st_size - known.size <= _MOST_APPENDED_BYTES:
            return None
        digest, opening = file_digests(path, known.size)
        if opening != known.digest or (old := _copy(known, request)) is None:
            return None
        new = _appended(file.name, path, known, request)
    return None if new is None else Loaded(replace(known, digest=digest), [old, request.recent(new)])


def _appended(name: str, path: Path, known: Entry, request: Request) -> pa.Table | None:
    """The new rows are parsed below the file's first lines, which carry its header and its habits."""
    with path.open("rb") as stream:
        head = stream.read(min(_HEAD_BYTES, known.size))
        head = head[: head.rfind(b"\n") + 1]
        stream.seek(known.size - 1)
        ending, tail = stream.read(1), stream.read()
    if ending != b"\n":
        return None
    with tempfile.TemporaryDirectory(prefix="foldcast-") as folder:

        def parsed(content: bytes) -> pa.Table:
            excerpt = Path(folder) / "excerpt"
            excerpt.write_bytes(content)
            return read_file(name, excerpt, request.layout, request.job)[0].rows

        try:
            rows = parsed(head + tail).slice(len(parsed(head)))
        except DataError:
            return None
    numbers = pa.array(np.arange(known.rows + 1, known.rows + len(rows) + 1))
    return rows.set_column(rows.column_names.index(ROW), ROW, numbers)
