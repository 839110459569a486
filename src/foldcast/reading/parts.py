"""Reads one file into typed columns under the layout's names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldcast.job import Job
from foldcast.reading import cells
from foldcast.reading.cells import Typed
from foldcast.reading.filenames import Named, from_file_name
from foldcast.reading.formats import damage_explained, sheets
from foldcast.reading.layout import FILE, FROM_FILE_NAME, ROW, UNREADABLE, WRONG_KIND, Column, Layout
from foldcast.reading.naming import Match, match_columns, plain
from foldcast.reading.sheet import Piece, Sheet, Wanted
from foldcast.reading.times import calendar_days, looks_like_dates, times, times_of_day

DATA_FRAME = "the data frame"
LABELS = pa.dictionary(pa.int32(), pa.string())

_STRAY_SHARE = 0.01
"""An auto column is of a kind if no more than this share of its cells, or two of them, are not."""
_FEW_LEVELS = 20
_CODE = r"^\s*(0\d+|\d{17,})\s*$"
"""Digits that a float would spoil."""
_TOTALS = ("total", "totals", "grandtotal")
_FAULT_TEXTS = 1000
"""Faults in one piece of a column that quote their cell. The rest share one sentence."""


@dataclass(frozen=True)
class Part:
    file: str
    rows: pa.Table
    """The typed columns, then FILE, ROW and UNREADABLE."""
    notes: tuple[str, ...] = ()
    echo: pd.DataFrame | None = None
    named: Named | None = None
    """What was taken from the file's name."""


def read_file(
    file: str, path: Path, layout: Layout, job: Job, since: np.datetime64 | None = None, echo: bool = False
) -> list[Part]:
    """With `since`, older rows are left out where the format makes that cheap."""
    with damage_explained(file, job):
        return [read_sheet(sheet, layout, job, since, echo) for sheet in sheets(file, path, layout, job)]


def read_sheet(
    sheet: Sheet, layout: Layout, job: Job, since: np.datetime64 | None = None, echo: bool = False
) -> Part:
    if any(sheet.groups) and (asset := next((c for c in layout.columns if c.from_file_name), None)):
        sheet = _stacked(sheet, job.columns.get(asset.name, asset.name))
    matches = match_columns(sheet.file, sheet.names, layout, job, named_file=sheet.file != DATA_FRAME)
    # Numbers are most of a large file, so they are typed piece by piece. Other kinds need the whole column.
    early = {m.at: m.column for m in matches if m.at is not None and m.column.kind == "number"}
    early = {at: column for at, column in early.items() if not (column.calendar or (echo and column.echo))}
    used = sorted({at for match in matches for at in (match.at, match.clock_at) if at is not None})
    late = [m.at for m in matches if m.at is not None and m.column.kind in ("number", "auto")]
    floats = [] if job.reading.decimal == "," or sheet.semicolons else list(early)
    mark: str | None = job.reading.decimal
    held: dict[int, list[pa.ChunkedArray]] = {at: [] for at in used}
    faults: dict[int, str] = {}
    numbering, count, passed = [], 0, 0
    for piece in sheet.pieces(Wanted(used, floats, _too_old(matches, job, since))):
        columns = {at: cells.decoded(piece.columns[at]) for at in used}
        mark = mark or cells.decimal_mark(sheet.file, [columns[at] for at in late], sheet.semicolons)
        faults |= {count + row: fault for row, fault in piece.faults.items()}
        for at, values in columns.items():
            if at in early:
                typed = cells.numbers(values, mark)
                _blame(faults, early[at], values, typed, count)
                values = typed.values
            held[at].append(values)
        passed += piece.skipped
        numbering.append(np.arange(passed + 1, passed + piece.rows + 1))
        count, passed = count + piece.rows, passed + piece.rows
    if _ends_with_total(piece):
        faults[count - 1] = "the row is a total, not data"

    written = {at: _joined(held.pop(at)) for at in used}
    rows, echoed, named = {}, {}, None
    known = ", ".join(name for name in sheet.names if not name.startswith("column "))
    notes = [f"Files without a header were taken to hold {known}."] if sheet.headerless and known else []
    for match in matches:
        column = match.column
        if match.at is None:
            named = from_file_name(sheet.file, column, sheet.headerless)
            rows[column.name] = echoed[column.name] = _repeated(named.asset, count)
            notes.append(FROM_FILE_NAME.format(column.name))
            continue
        typed = _typed(match, matches, written, layout, job, mark, f"{sheet.file}, column {column.name!r}")
        _blame(faults, column, written[match.at], typed)
        rows[column.name] = typed.values
        own = [at for at in (match.at, match.clock_at) if at is not None]
        if column.echo:
            echoed |= {sheet.names[at].strip() or column.name: written[at] for at in own}
        notes += _notes(match, sheet.names, written[match.at], job)
    rows |= {
        FILE: _repeated(sheet.file, count),
        ROW: np.concatenate(numbering),
        UNREADABLE: _sparse(faults, count),
    }
    return Part(sheet.file, pa.table(rows), tuple(notes), _echo(echoed, count) if echo else None, named)


def _ends_with_total(piece: Piece) -> bool:
    """Whether the last row is labelled as a sum, and no other row has that label."""
    for column in piece.columns.values():
        if piece.rows > 1 and cells.is_text(column) and (label := column[-1].as_py()):
            return plain(label) in _TOTALS and pc.sum(pc.equal(column, label)).as_py() == 1
    return False


def _typed(
    match: Match,
    matches: Sequence[Match],
    written: Mapping[int, pa.ChunkedArray],
    layout: Layout,
    job: Job,
    mark: str | None,
    where: str,
) -> Typed:
    assert match.at is not None
    values, kind = written[match.at], match.column.kind
    if match.column.calendar:
        return calendar_days(values, job.reading, where, mark)
    if kind == "number":
        return cells.numbers(values, mark)
    if kind == "time":
        clock = None if match.clock_at is None else written[match.clock_at]
        keys = [other.at for other in matches if other.column.name in layout.key and other is not match]
        series = [written[at] for at in keys if at is not None] if match.column.name in layout.key else None
        return times(values, job.reading, where, clock, series)
    if kind == "time_of_day":
        return times_of_day(values)
    if kind == "text":
        # NA and NAN are tickers.
        return (
            cells.texts(values, ("", "NULL", "null", "nan"))
            if match.column.name in layout.key
            else cells.texts(values)
        )
    return _inferred(values, job, mark, where)


def _inferred(values: pa.ChunkedArray, job: Job, mark: str | None, where: str) -> Typed:
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return times(values, job.reading, where)
    if cells.is_number(values):
        return cells.numbers(values, mark)
    if not cells.is_text(values) or pc.any(pc.match_substring_regex(values.slice(0, 1000), _CODE)).as_py():
        return cells.texts(values)
    head = cells.numbers(values.slice(0, 200), mark)
    if len(head.bad) <= 100 and (_fits(typed := cells.numbers(values, mark)) or _are_amounts(values, typed)):
        return typed
    if looks_like_dates(values) and _fits(typed := times(values, job.reading, where)):
        return typed
    return cells.texts(values)


def _fits(typed: Typed) -> bool:
    good, bad = len(typed.values) - typed.values.null_count, len(typed.bad)
    return not bad or (bad <= max(2, _STRAY_SHARE * good) and good > bad)


def _are_amounts(written: pa.ChunkedArray, typed: Typed) -> bool:
    """Whether numbers with much text among them are amounts and not codes, by two signs of three."""
    numbers = typed.values.drop_null().to_numpy()
    levels = pd.unique(numbers)
    if len(numbers) <= len(typed.bad) or len(levels) <= _FEW_LEVELS:
        return False
    texts = written.take(typed.bad).unique()
    codes = pc.sum(pc.match_substring_regex(texts, r"\d")).as_py()
    mostly_distinct, fractions = 2 * len(levels) > len(numbers), bool(np.any(levels != levels.round()))
    only_markers = codes <= min(_FEW_LEVELS, len(typed.bad) / 2)
    return mostly_distinct + fractions + only_markers >= 2


def _blame(
    faults: dict[int, str], column: Column, written: pa.ChunkedArray, typed: Typed, start: int = 0
) -> None:
    if not len(typed.bad):
        return
    noun = "number" if cells.is_number(typed.values) else "time"
    noun = "day" if column.calendar else "time of day" if column.kind == "time_of_day" else noun
    quoted = [f": {str(cell)[:40]!r}" for cell in written.take(typed.bad[:_FAULT_TEXTS]).to_pylist()]
    fault = WRONG_KIND.format(column.name) + noun
    for at, row in enumerate(typed.bad.tolist()):
        faults.setdefault(start + row, fault + quoted[at] if at < len(quoted) else fault)


def _notes(match: Match, names: Sequence[str], written: pa.ChunkedArray, job: Job) -> list[str]:
    name = match.column.name
    own = [names[at].strip() for at in (match.at, match.clock_at) if at is not None]
    notes = (
        []
        if list(map(plain, own)) == [plain(name)]
        else [f"{name} was read from {' and '.join(map(repr, own))}."]
    )
    if match.column.required and names.count(own[0]) > 1:
        notes.append(f"More than one column is called {own[0]!r}; the first was used.")
    if match.column.kind == "time" and _has_no_zone(written):
        notes.append(f"Times without a zone were read as {job.reading.timezone} (reading.timezone).")
    return notes


def _has_no_zone(written: pa.ChunkedArray) -> bool:
    if cells.is_text(written):
        zoned = pc.match_substring_regex(written.slice(0, 20), r"^\d{9,}|:\d\d.*([-+]\d|Z|UTC|GMT)")
        return pc.any(zoned).as_py() is False
    return not cells.is_number(written) and not getattr(written.type, "tz", None)


def _too_old(
    matches: list[Match], job: Job, since: np.datetime64 | None
) -> tuple[int, Callable[[pa.Array], bool]] | None:
    match = next((match for match in matches if match.column.kind == "time"), None)
    if since is None or match is None or match.at is None or match.clock_at is not None:
        return None

    def test(bounds: pa.Array) -> bool:
        column = cells.decoded(pa.chunked_array([bounds]))
        if cells.is_number(column):
            # Epochs in different units do not sort as their times do.
            low, high = column.to_pylist()
            if not 0 < high < 2 * low:
                return False
        return not cells.is_text(column) and bool(
            np.all(times(column, job.reading, "").values.to_numpy() < since)
        )

    return match.at, test


def _stacked(sheet: Sheet, asset: str) -> Sheet:
    """Assets side by side, as yfinance writes them, put one under another."""
    labelled = list(zip(sheet.groups, sheet.names, strict=True))
    fields = list(dict.fromkeys(name for group, name in labelled if group))
    pieces = []
    for piece in sheet.pieces(Wanted(range(len(labelled)))):
        for group in dict.fromkeys(filter(None, sheet.groups)):
            absent = pa.chunked_array([pa.nulls(piece.rows, pa.string())])
            own = [
                piece.columns[labelled.index((group, name))] if (group, name) in labelled else absent
                for name in fields
            ]
            traded = np.any([column.is_valid().to_numpy() for column in own], axis=0)
            columns = [
                column.filter(traded) for column in (piece.columns[0], _repeated(group, piece.rows), *own)
            ]
            places = np.cumsum(traded) - 1
            faults = {int(places[row]): fault for row, fault in piece.faults.items() if traded[row]}
            pieces.append(Piece(dict(enumerate(columns)), int(traded.sum()), faults=faults))
    return replace(sheet, names=[sheet.names[0], asset, *fields], pieces=lambda _: iter(pieces), groups=())


def _joined(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def _repeated(text: str, count: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text], safe=False)])


def _sparse(faults: Mapping[int, str], count: int) -> pa.DictionaryArray:
    if not faults:
        return pa.nulls(count, LABELS)
    encoded = pa.array(list(faults.values())).dictionary_encode()
    codes = np.full(count, -1, np.int32)
    codes[list(faults)] = encoded.indices.to_numpy()
    return pa.DictionaryArray.from_arrays(codes, encoded.dictionary, mask=codes < 0)


def _echo(columns: Mapping[str, pa.ChunkedArray], count: int) -> pd.DataFrame:
    frame = {name: as_written(cells.decoded(column)) for name, column in columns.items()}
    return pd.DataFrame(frame, index=pd.RangeIndex(count))


def as_written(column: pa.ChunkedArray) -> pd.Series:
    """Text that spells whole numbers exactly becomes integers, which are written back the same."""
    if (
        cells.is_text(column)
        and pc.all(pc.match_substring_regex(column, r"^(0|-?[1-9]\d{0,17}|[1-8]\d{18})$")).as_py()
    ):
        column = column.cast(pa.int64())
    nullable = pa.types.is_integer(column.type) and column.null_count
    return (
        column.cast(pa.int64()).to_pandas(types_mapper=lambda _: pd.Int64Dtype())
        if nullable
        else column.to_pandas()
    )
