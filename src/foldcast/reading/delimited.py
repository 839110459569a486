"""CSV and its relatives, a block at a time. DuckDB names the delimiter, and Arrow parses."""

import csv
import io
import itertools
import re
import tempfile
from collections.abc import Iterator
from functools import cache, reduce
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from foldcast.errors import DataError
from foldcast.job import Job
from foldcast.reading import limits
from foldcast.reading.layout import Layout
from foldcast.reading.sheet import HEAD_ROWS, Header, Piece, Sheet, Wanted, find_header, grid_piece

BLOCK_CHARACTERS = 8 * 2**20
_DECIMAL_COMMA = re.compile(r"((?:^|[;\t])[^;\t,a-zA-Z]*\d),(?=\d[^;\t,]*(?:[;\t]|$))")

# Sniffing costs more than parsing a small file, so files that open with the same header share its answer.
_delimiters: dict[str, str] = {}


def text_sheet(file: str, stream: IO[str], packed: int, layout: Layout, job: Job) -> Sheet:
    blocks = _blocks(file, stream, packed)
    first = next(blocks, "").removeprefix("\ufeff")
    lines = _head_lines(first)
    if not any(line.strip() for line in lines):
        raise DataError(f"{file}: the file is empty. Fill it, or remove it.")
    if "\0" in lines[0]:
        raise UnicodeError("it holds zero bytes")
    delimiter = _delimiters.get(lines[0]) or _sniff(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    head, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    header = find_header(file, head, layout, job)
    if header.end == 1 and len(header.written) > 1:
        _delimiters[lines[0]] = delimiter
    start = sum(map(len, lines[: ends[header.end - 1]])) if header.end else 0

    def pieces(wanted: Wanted) -> Iterator[Piece]:
        for block in itertools.chain([first[start:]], blocks):
            yield _parse(block, delimiter, header, wanted)

    return Sheet(file, header.names, pieces, not header.written, header.groups, delimiter == ";")


def _head_lines(block: str) -> list[str]:
    size = 2**15
    while size < len(block) and block.count("\n", 0, size) <= HEAD_ROWS:
        size *= 4
    return list(itertools.islice(io.StringIO(block[:size], newline=""), HEAD_ROWS))


def _blocks(file: str, stream: IO[str], packed: int) -> Iterator[str]:
    """Runs of whole rows. A block does not end inside quotes."""
    size, rest = 0, ""
    while text := stream.read(BLOCK_CHARACTERS):
        size += len(text)
        limits.check_size(file, size, packed, limits.MAX_TEXT_BYTES)
        rest += text
        if len(text) < BLOCK_CHARACTERS:
            break
        end = rest.rfind("\n") + 1 or rest.rfind("\r") + 1
        if not end and len(rest) > limits.MAX_LINE_BYTES:
            raise DataError(
                f"{file}: a line is longer than the limit of {limits.MAX_LINE_BYTES // 2**20} MiB. "
                "Write one row on each line."
            )
        if '"' in rest and rest.count('"', 0, end) % 2:
            # The last line break is inside a quoted cell, unless the odd quote is a stray one further up.
            opening = rest.rfind("\n", 0, rest.rfind('"', 0, end)) + 1
            end = (
                opening if rest.count('"', 0, opening) % 2 == 0 and len(rest) < limits.MAX_LINE_BYTES else end
            )
        if end:
            yield rest[:end]
            rest = rest[end:]
    if rest:
        yield rest


@cache
def _duckdb() -> Any:
    import duckdb

    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "threads": 1,
    }
    return duckdb.connect(config=settings)


def _sniff(lines: list[str]) -> str:
    import duckdb

    with tempfile.TemporaryDirectory(prefix="foldcast-") as folder, _duckdb().cursor() as cursor:
        sample = Path(folder) / "sample.csv"
        sample.write_text("".join(_for_sniffing(line) for line in lines if line.strip()), "utf-8")
        query = "SELECT Delimiter FROM sniff_csv(?, all_varchar=true, ignore_errors=true, null_padding=true)"
        try:
            return str(cursor.execute(query, [str(sample)]).fetchone()[0])
        except duckdb.Error:
            raise csv.Error("its first lines have no delimiter in common") from None


def _for_sniffing(line: str) -> str:
    """In a table of prices, decimal commas outnumber the semicolons, and would be taken for the delimiter."""
    line = line.rstrip("\r\n")
    return (_DECIMAL_COMMA.sub(r"\1.", line) if ";" in line or "\t" in line else line) + "\n"


def _parse(block: str, delimiter: str, header: Header, wanted: Wanted) -> Piece:
    """By the quickest way that works: numbers at once, else every cell as text, else row by row."""
    names = [str(at) for at in range(len(header.names))]
    text = dict.fromkeys(names, pa.string())
    quoted = '"' in block
    data = pa.py_buffer(block.encode())
    attempts = [text | {names[at]: pa.float64() for at in wanted.floats}, text] if wanted.floats else [text]
    # Arrow takes a quote after a space as text, and lets a quote that is never closed swallow the rest.
    if quoted and (f'{delimiter} "' in block or block.count('"') % 2):
        attempts = []
    for types in attempts:
        try:
            table = pyarrow.csv.read_csv(
                data,
                pyarrow.csv.ReadOptions(column_names=names, use_threads=len(block) > 2**21),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
            )
        except pa.ArrowInvalid:
            continue
        table = _data_rows(table, header)
        return Piece(dict(enumerate(table.columns)), table.num_rows)
    lines = io.StringIO(block, newline="")
    return grid_piece(
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)), header
    )


def _data_rows(table: pa.Table, header: Header) -> pa.Table:
    """Without rows of empty cells, and without the repeated headers that joining files leaves."""
    if all(column.null_count for column in table.columns):
        table = table.filter(reduce(pc.or_, [column.is_valid() for column in table.columns]))
    if header.written and all(column.type == pa.string() for column in table.columns):
        differs = pa.scalar(False)
        for column, name in zip(table.columns, header.written, strict=False):
            differs = pc.or_(differs, pc.not_equal(column.fill_null(""), name))
            if pc.all(differs).as_py() is not False:
                return table
        return table.filter(differs)
    return table
