"""Opens each kind of file as sheets. A file's ending says what it is; an unknown one is taken for text."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foldcast.errors import DataError, JobError
from foldcast.job import Job
from foldcast.reading import limits
from foldcast.reading.delimited import text_sheet
from foldcast.reading.layout import Layout
from foldcast.reading.sheet import Piece, Sheet, Wanted, arrow_sheet, cell_text, column_of, grid_sheet

_PACKED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PARQUET = (".parquet", ".pq")
_FEATHER = (".feather", ".arrow")
_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOK = (".xlsx", ".xlsm", ".xls", ".ods")
_TEXT = (".csv", ".tsv", ".txt")
_ENDINGS = (*_TEXT, ".zip", *_PACKED, *_PARQUET, *_FEATHER, *_JSON, *_WORKBOOK)
_NOT_DATA = (".", "~", "_", "readme", "license", "licence")
_DAMAGE = (pa.ArrowException, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error, OSError)


def is_data(name: str) -> bool:
    """Whether a file met in a folder or an archive is one to read."""
    return name.lower().endswith(_ENDINGS) and not name.lower().startswith(_NOT_DATA)


def is_columnar(name: str) -> bool:
    """Whether the file reads as fast as a cached copy would."""
    return name.lower().endswith(_PARQUET + _FEATHER)


def is_plain_text(name: str) -> bool:
    return name.lower().endswith(_TEXT)


def stem(file: str) -> str:
    name = PurePosixPath(file).name
    return stem(name.rpartition(".")[0]) if name.lower().endswith(_ENDINGS) else name


@contextmanager
def damage_explained(file: str, job: Job) -> Iterator[None]:
    """Turns the parsers' complaints into a `DataError`."""
    try:
        yield
    except UnicodeError:
        raise DataError(
            f"{file}: not {job.reading.encoding} text. Save it as UTF-8, or name its encoding in the job "
            "file, such as `reading: {encoding: cp1252}` or utf-16."
        ) from None
    except _DAMAGE as error:
        # Only a fault of the disk has a number; decompressors and Arrow raise OSError for bad content.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise _damaged(file, error) from None
    except NotImplementedError as error:  # zipfile's answer to Deflate64, which Windows uses for large files
        raise DataError(
            f"{file}: the archive cannot be unpacked here ({error}). Unpack it yourself and name the result."
        ) from None


def _damaged(file: str, cause: object) -> DataError:
    reason = str(cause).strip().partition("\n")[0][:200] or type(cause).__name__
    return DataError(
        f"{file}: the file is cut short, damaged, or not what its ending says ({reason}). "
        "Export or download it again."
    )


def sheets(file: str, path: Path, layout: Layout, job: Job) -> Iterator[Sheet]:
    """One sheet for a file, or one for each member of a zip. Use each before asking for the next."""
    size = path.stat().st_size
    if not size:
        raise DataError(f"{file}: the file is empty. Fill it, or remove it.")
    if not file.lower().endswith(".zip"):
        with pa.OSFile(str(path)) if is_columnar(file) else path.open("rb") as stream:
            yield from _sheet(file, stream, size, layout, job)
        return
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if is_data(PurePosixPath(member.filename).name)]
        if not members or any(member.flag_bits & 1 for member in members):
            raise DataError(f"{file}: the archive is encrypted, or holds no data files. Unpack it and look.")
        limits.check_size(file, sum(member.file_size for member in members), size, limits.MAX_TEXT_BYTES)
        for member in sorted(members, key=lambda member: member.filename):
            with archive.open(member) as stream:
                yield from _sheet(f"{file}/{member.filename}", stream, member.compress_size, layout, job)


def _sheet(file: str, stream: IO[bytes], packed: int, layout: Layout, job: Job) -> Iterator[Sheet]:
    """Yields once, and keeps what it opened open meanwhile."""
    name = PurePosixPath(file.lower())
    if name.suffix in _PACKED:
        stream, name = _PACKED[name.suffix](stream), name.with_suffix("")
    with stream:
        if name.suffix in _PARQUET:
            yield _parquet(file, stream)
        elif name.suffix in _FEATHER:
            yield _feather(file, stream, packed)
        elif name.suffix in _WORKBOOK:
            yield grid_sheet(file, _workbook(file, stream, packed, layout, job), layout, job)
        else:
            with _text(stream, job) as text:
                yield (_json if name.suffix in _JSON else text_sheet)(file, text, packed, layout, job)


def _text(stream: IO[bytes], job: Job) -> IO[str]:
    try:
        return io.TextIOWrapper(stream, job.reading.encoding, newline="\n")
    except LookupError:
        raise JobError(
            f"{job.source}: reading.encoding {job.reading.encoding!r} is unknown. Try utf-8 or cp1252."
        ) from None


def _parquet(file: str, stream: IO[bytes]) -> Sheet:
    parquet = pq.ParquetFile(stream)
    names, metadata = parquet.schema_arrow.names, parquet.metadata
    limits.check_columns(file, len(names))
    limits.check_cells(file, metadata.num_rows * len(names))

    def too_old(group: int, wanted: Wanted) -> bool:
        if wanted.too_old is None or metadata.num_columns != len(names):
            return False
        at, test = wanted.too_old
        statistics = metadata.row_group(group).column(at).statistics
        if statistics is None or not statistics.has_min_max:
            return False
        return test(pa.array([statistics.min, statistics.max], parquet.schema_arrow.types[at]))

    def pieces(wanted: Wanted) -> Iterator[Piece]:
        chosen = [names[at] for at in wanted.columns]
        skipped, yielded = 0, False
        for group in range(metadata.num_row_groups):
            if too_old(group, wanted):
                skipped += metadata.row_group(group).num_rows
                continue
            table = parquet.read_row_group(group, chosen)
            yield Piece({at: table[names[at]] for at in wanted.columns}, table.num_rows, skipped)
            skipped, yielded = 0, True
        if not yielded:
            yield Piece(dict(enumerate(parquet.schema_arrow.empty_table().columns)), 0)

    if len(set(names)) < len(names):
        return arrow_sheet(file, parquet.read())
    return Sheet(file, names, pieces)


def _feather(file: str, stream: IO[bytes], packed: int) -> Sheet:
    """Its footer does not say how large it is unpacked, so the limits are checked after each batch."""
    reader = pa.ipc.open_file(stream)
    limits.check_columns(file, len(reader.schema))
    batches, cells, size = [], 0, 0
    for batch in map(reader.get_batch, range(reader.num_record_batches)):
        cells += batch.num_rows * batch.num_columns
        # Batches share their dictionaries, which must not count each time.
        size += sum(getattr(column, "indices", column).nbytes for column in batch.columns)
        limits.check_cells(file, cells)
        limits.check_size(file, size, packed, limits.MAX_TEXT_BYTES)
        batches.append(batch)
    return arrow_sheet(file, pa.Table.from_batches(batches, reader.schema))


def _workbook(file: str, stream: IO[bytes], packed: int, layout: Layout, job: Job) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(stream):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        limits.check_size(file, unpacked, packed, limits.MAX_WHOLE_BYTES)
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        if job.reading.sheet in book.sheet_names:
            return book.get_sheet_by_name(job.reading.sheet, load_merged_cells=False).to_python()
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        found = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in shown}
    except CalamineError as error:
        raise _damaged(file, error) from None
    # Cover pages and notes have one column. A workbook of one table is read whatever its sheet is called.
    tables = [sheet for sheet in found.values() if sheet.width > 1 and sheet.height > 1] or [*found.values()][
        :1
    ]
    if len(tables) != 1 or (job.reading.sheet and len(found) > 1):
        raise DataError(
            f"{file}: has the sheets {', '.join(map(repr, found))}. Name the one to read in the job file, "
            f"as `reading: {{sheet: NAME}}`."
        )
    return tables[0].to_python()


def _json(file: str, stream: IO[str], packed: int, layout: Layout, job: Job) -> Sheet:
    blocks, size = [], 0
    while block := stream.read(2**24):
        blocks.append(block)
        size += len(block)
        limits.check_size(file, size, packed, limits.MAX_WHOLE_BYTES)
    text = "".join(blocks).removeprefix("\ufeff")
    try:
        by_line = any(ending in PurePosixPath(file.lower()).suffixes for ending in (".jsonl", ".ndjson"))
        content = (
            [json.loads(line) for line in text.split("\n") if line.strip()] if by_line else json.loads(text)
        )
    except (json.JSONDecodeError, RecursionError) as error:
        raise _damaged(file, f"{error}; one object on each line needs the ending .jsonl") from None
    if isinstance(content, dict) and isinstance(content.get("data"), list):
        content = [content["columns"], *content["data"]] if "columns" in content else content["data"]
    if isinstance(content, list) and all(isinstance(row, list) for row in content):
        return grid_sheet(file, content, layout, job)
    try:
        return frame_sheet(file, pd.DataFrame(content, dtype=object))
    except ValueError, TypeError, AttributeError:
        raise DataError(
            f"{file}: the JSON is not a table. Write a list of rows, each an object or a list."
        ) from None


def frame_sheet(file: str, frame: pd.DataFrame) -> Sheet:
    """An index that has a name or holds times counts as columns."""
    limits.check_columns(file, frame.shape[1])
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    kept = [
        level
        for level in levels
        if (level.name is not None or isinstance(level, pd.DatetimeIndex)) and level.name not in frame.columns
    ]
    series = [*(level.to_series() for level in kept), *(column for _, column in frame.items())]
    names = [cell_text(name) for name in (*(level.name for level in kept), *frame.columns)]

    def pieces(wanted: Wanted) -> Iterator[Piece]:
        yield Piece({at: _from_pandas(series[at]) for at in wanted.columns}, len(frame))

    return Sheet(file, names, pieces)


def _from_pandas(column: pd.Series) -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    try:
        levels = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        if levels.dtype != object and not isinstance(levels.dtype, pd.IntervalDtype):
            return pa.chunked_array(pa.table({"": pa.array(column, from_pandas=True)})[0])
    except pa.ArrowException:
        pass
    return column_of(column.astype(object).where(column.notna(), None).tolist())
