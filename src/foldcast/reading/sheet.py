"""A table as a file holds it, before columns are named and typed, and the search for its header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from foldcast.errors import DataError
from foldcast.job import Job
from foldcast.reading.layout import Layout
from foldcast.reading.limits import check_columns
from foldcast.reading.naming import recognised

HEAD_ROWS = 60
"""How far down a file its header is looked for."""

_VALUE = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?|\d+[-/.]\w+[-/.]\d+.*")


@dataclass(frozen=True)
class Wanted:
    """What the reader of a sheet needs, by position. A format uses it to do less work."""

    columns: Sequence[int]
    floats: Sequence[int] = ()
    """These may come as float64 straight away."""
    too_old: tuple[int, Callable[[pa.Array], bool]] | None = None
    """A column, and whether rows between a given least and greatest value of it may be left out."""


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a sheet."""

    columns: Mapping[int, pa.ChunkedArray]
    rows: int
    skipped: int = 0
    """Rows left out just before these."""
    faults: Mapping[int, str] = field(default_factory=dict)
    """What is wrong with whole rows, by position in the piece."""


@dataclass(frozen=True)
class Sheet:
    file: str
    names: Sequence[str]
    pieces: Callable[[Wanted], Iterator[Piece]]
    """Yields at least one piece, and can be called once."""
    headerless: bool = False
    groups: Sequence[str] = ()
    """For each column, the asset that a second header row gives it."""
    semicolons: bool = False


@dataclass(frozen=True)
class Header:
    names: list[str]
    end: int
    """The number of rows before the data."""
    written: Sequence[str] = ()
    """The header row as the file has it; empty where it has none."""
    groups: Sequence[str] = ()


def find_header(file: str, head: Sequence[Sequence[Any]], layout: Layout, job: Job) -> Header:
    """Pass over titles to the row that names most of the layout's columns, or else the first full row."""
    rows = [[(cell if type(cell) is str else cell_text(cell)).strip() for cell in row] for row in head]
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise DataError(f"{file}: the file is empty. Fill it, or remove it.")
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
    width = max(widths, key=lambda cells: (widths[cells] * cells, cells))
    check_columns(file, max(widths))
    most = max(filled)
    wide = [at for at, count in enumerate(filled) if count > most / 2]
    scores = {}
    for at in wide:
        if _values(rows[at]) < filled[at] / 2:
            scores[at] = recognised(rows[at], layout, job)
        elif any(scores.values()) and filled[at] == most:
            break
    if any(scores.values()):
        at = max(scores, key=lambda at: scores[at])
    else:
        # A header is full, but for the first cell above a saved index.
        full = next(at for at in wide if filled[at] + (not rows[at][0]) >= most)
        at = wide[0] if _values(rows[full]) else full
        if layout.others is None and at not in scores:
            return Header(_by_position(rows[at], layout), at)
    names = _widened(
        [composed(name) for name in rows[at]], [row for row in rows[at + 1 :] if len(row) == width], width
    )
    return _levels(rows, at, names) or Header(names, at + 1, [cell_text(cell) for cell in head[at]])


def _values(row: list[str]) -> int:
    return sum(1 for cell in row if _VALUE.fullmatch(cell))


def _widened(names: list[str], rows: list[list[str]], width: int) -> list[str]:
    """Rows may end with a delimiter that the header lacks, and R gives its row numbers no name at all."""
    if not any(any(row[len(names) :]) for row in rows):
        return names + [""] * (width - len(names))
    numbered = [row[0] for row in rows] == [str(number) for number in range(1, len(rows) + 1)]
    return ["", *names] if numbered and width == len(names) + 1 else names


def _by_position(row: list[str], layout: Layout) -> list[str]:
    known = layout.headerless.get(len(row), [None] * len(row))
    clocks = [name for column in layout.columns for name in column.clock]
    if clocks and (joined := layout.headerless.get(len(row) - 1)) and re.fullmatch(r"\d\d?(:\d\d)+", row[1]):
        known = (joined[0], clocks[0], *joined[1:])
    return [name or f"column {at}" for at, name in enumerate(known, 1)]


def _levels(rows: list[list[str]], at: int, names: list[str]) -> Header | None:
    """pandas writes two levels of column names on two rows, and the index's name on a third."""
    for other in (at + 1, at - 1):
        last = max(at, other) + 1
        if other < 0 or last >= len(rows) or rows[other][:1] != ["Ticker"] or len(rows[other]) != len(names):
            continue
        named = not any(rows[last][1:]) and any(rows[last])
        index = rows[last][0] if named else ""
        return Header([index, *names[1:]], last + named, names, ["", *rows[other][1:]])
    return None


def grid_sheet(file: str, rows: Sequence[Sequence[Any]], layout: Layout, job: Job) -> Sheet:
    """A sheet from rows of Python values, such as a workbook's."""
    header = find_header(file, rows[:HEAD_ROWS], layout, job)
    piece = grid_piece(rows[header.end :], header)
    return Sheet(file, header.names, lambda _: iter([piece]), not header.written, header.groups)


def grid_piece(rows: Sequence[Sequence[Any]], header: Header) -> Piece:
    """Blank rows and repeats of the header are dropped. A row of another width stays, with a fault."""
    width = len(header.names)
    named = max((at for at, name in enumerate(header.names, 1) if name), default=width)
    kept: list[Sequence[Any]] = []
    faults = {}
    for row in rows:
        if _blank(row) or row == header.written:
            continue
        if len(row) < named or not _blank(row[width:]):
            faults[len(kept)] = f"the row has {len(row)} cells, not {width}"
        kept.append(row if len(row) == width else [*row, *[None] * width][:width])
    columns = zip(*kept, strict=True) if kept else [()] * width
    return Piece({at: column_of(cells) for at, cells in enumerate(columns)}, len(kept), faults=faults)


def _blank(cells: Sequence[Any]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def column_of(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Numbers if every cell is one, and otherwise text."""
    cells = [None if isinstance(cell, str) and not cell else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {int, float} and not any(cell and abs(cell) >= 2**53 for cell in cells):
        return pa.chunked_array([pa.array(cells, from_pandas=True)])
    return pa.chunked_array([pa.array([cell_text(cell) or None for cell in cells], pa.string())])


def cell_text(cell: Any) -> str:
    """One spelling of a value, whatever format stored it: 3 and 3.0 are both "3"."""
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(int(cell)) if float(cell).is_integer() else str(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)


def composed(text: str) -> str:
    """One spelling for texts that look the same: accents joined to their letters, and ordinary spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def arrow_sheet(file: str, table: pa.Table) -> Sheet:
    check_columns(file, table.num_columns)
    piece = Piece(dict(enumerate(table.columns)), table.num_rows)
    return Sheet(file, table.column_names, lambda _: iter([piece]))
