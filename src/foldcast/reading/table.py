"""The ways in: a job's own data, rows to score, and a first look."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from foldcast.errors import DataError
from foldcast.job import Job
from foldcast.reading.cache import digest_of, prune
from foldcast.reading.cells import decoded, plain_numbers
from foldcast.reading.filenames import Named, check_names
from foldcast.reading.formats import damage_explained, frame_sheet, sheets
from foldcast.reading.layout import Column, Layout, Table
from foldcast.reading.loading import Loaded, Request, load
from foldcast.reading.merge import disputed_kinds, merge, to_frame
from foldcast.reading.parts import DATA_FRAME, Part, as_written, read_file, read_sheet
from foldcast.reading.sheet import Wanted
from foldcast.reading.sources import Source, find

_MOST_THREADS = 8


def read_table(
    sources: Sequence[str],
    layout: Layout,
    job: Job,
    *,
    cache: Path | None = None,
    since: np.datetime64 | float | None = None,
) -> Table:
    """Read files as one table, merged on the layout's key.

    `cache` is a folder for this function alone; calls with different sources or layouts may share it.
    `since` keeps only the rows whose first time or calendar column is at or after it, and may leave none.
    """
    files = find(sources, job)
    request = Request(layout, job, None, since)
    request = replace(request, folder=cache / digest_of(list(sources), request.rules) if cache else None)

    def load_all(request: Request) -> list[Loaded]:
        # The last file is opened even if it is too old, so that a table without rows still has its columns.
        return _each(lambda file: load(file, request, skippable=file is not files[-1]), files, job)

    loaded = load_all(request)
    first_entries = [file.entry for file in loaded]
    if settled := _settled(layout, [table for file in loaded for table in file.tables]):
        loaded = load_all(replace(request, layout=settled))
    entries = [file.entry for file in loaded]
    if request.folder:
        prune(request.folder, first_entries + entries)
    check_names([(file, Named(*named)) for entry in entries for file, *named in entry.named])
    tables = [table for file in loaded for table in file.tables]
    del loaded
    frame = to_frame(tables, layout, job.cores)
    if since is None:
        _require_rows(frame, files[0].name)
    rows_read = len(frame)
    frame, merged = merge(frame, layout.key)
    notes = dict.fromkeys([*(note for entry in entries for note in entry.notes), *merged])
    contents = [(entry.digest, [asset for _, asset, *_ in entry.named]) for entry in entries]
    return Table(frame, rows_read, digest_of(request.rules, contents), tuple(notes))


def read_rows(source: str | Path | Sequence[str] | pd.DataFrame, layout: Layout, job: Job) -> Table:
    """One row for each row of the input, in its order, with `Table.echo`. The fingerprint is empty."""

    def read_all(layout: Layout) -> list[Part]:
        if isinstance(source, pd.DataFrame):
            return [read_sheet(frame_sheet(DATA_FRAME, source), layout, job, echo=True)]

        def read(file: Source) -> list[Part]:
            with file.steady(file.stamp()) as path:
                return read_file(file.name, path, layout, job, echo=True)

        return [part for parts in _each(read, find(_patterns(source), job), job) for part in parts]

    parts = read_all(layout)
    if settled := _settled(layout, [part.rows for part in parts]):
        parts = read_all(settled)
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    echo = _joined_echo([part.echo for part in parts if part.echo is not None])
    tables = [part.rows for part in parts]
    del parts
    frame = to_frame(tables, layout, job.cores)
    _require_rows(frame, DATA_FRAME if isinstance(source, pd.DataFrame) else _patterns(source)[0])
    return Table(frame, len(frame), "", notes, echo)


def _joined_echo(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Files that spell the same columns differently go under the first file's names."""
    if len(frames) == 1:
        return frames[0]
    first = frames[0].columns
    alike = [frame.set_axis(first, axis=1) if len(frame.columns) == len(first) else frame for frame in frames]
    echo = pd.concat([frame for frame in alike if len(frame)] or alike, ignore_index=True)
    return echo.astype({name: "str" for name, column in echo.items() if column.dtype == object})


def peek(source: str | Path | Sequence[str], layout: Layout, job: Job, rows: int = 1000) -> pd.DataFrame:
    """The first rows of the first file, under its own names. The layout helps only to find the header."""
    file = find(_patterns(source), job)[0]
    with file.steady(file.stamp()) as path, damage_explained(file.name, job):
        for sheet in sheets(file.name, path, layout, job):
            piece = next(sheet.pieces(Wanted(range(len(sheet.names)))))
            columns = [_glanced(decoded(piece.columns[at].slice(0, rows))) for at in range(len(sheet.names))]
            return pd.concat(columns, axis=1, keys=[name.strip() for name in sheet.names])
    raise AssertionError("a file has at least one sheet")


def _glanced(column: pa.ChunkedArray) -> pd.Series:
    series = as_written(column)
    numbers = plain_numbers(column) if series.dtype == "str" else None
    return series if numbers is None else numbers.to_pandas()


def _patterns(source: str | Path | Sequence[str]) -> list[str]:
    return [os.fspath(source)] if isinstance(source, str | Path) else [os.fspath(item) for item in source]


def _each[Result](read: Callable[[Source], Result], files: list[Source], job: Job) -> list[Result]:
    if len(files) == 1:
        return [read(files[0])]
    pool = ThreadPoolExecutor(min(job.cores or pa.cpu_count(), _MOST_THREADS))
    try:
        return list(pool.map(read, files))
    finally:
        pool.shutdown(cancel_futures=True)


def _settled(layout: Layout, tables: list[pa.Table]) -> Layout | None:
    """The layout with one kind for each auto column that files disagree about, if there is any."""
    if not (kinds := disputed_kinds(tables)):
        return None
    listed = [replace(column, kind=kinds.pop(column.name, column.kind)) for column in layout.columns]
    return replace(layout, columns=(*listed, *(Column(name, kind, False) for name, kind in kinds.items())))


def _require_rows(frame: pd.DataFrame, name: str) -> None:
    if frame.empty:
        raise DataError(f"{name}: has column names but no rows. Check the export.")
