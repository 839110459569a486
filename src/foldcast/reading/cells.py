"""Types cells as numbers or text. A cell that does not fit becomes missing, and its position is returned."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldcast.errors import DataError
from foldcast.reading.sheet import cell_text, composed

NOWHERE = np.empty(0, np.int64)
MISSING_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", "NaT", "\\N")
_MISSING_VALUE = pa.array(
    [*{marker.lower() for marker in MISSING_TEXT}, "none", "-", "--", "–", "—", ".", "?"]
)

_SPACES = "[ '\u2019\u00a0\u202f\u2009]"
_DECORATION = "[$€£¥]\\s?|\\s[$€£¥]"


def _number_pattern(mark: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(({group}|{_SPACES})\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})"
    return rf"(?i)^[-+]?(({whole}({mark}\d*)?|{mark}\d+)(e[-+]?\d+)?|inf|infinity)$"


_NUMBER = {".": _number_pattern(r"\.", ","), ",": _number_pattern(",", r"\.")}


class Typed(NamedTuple):
    values: pa.ChunkedArray
    bad: np.ndarray = NOWHERE
    """Positions of the cells that held something else."""


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_number(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in one of the types that the rest of this package knows."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.string())
    if is_text(column) or is_number(column) or pa.types.is_temporal(column.type) or column.type == pa.bool_():
        return column
    return pa.chunked_array([pa.array([cell_text(cell) or None for cell in column.to_pylist()], pa.string())])


def distinct(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.Array]:
    """The distinct values, and each cell's position among them, so that slow work is done once a value."""
    if not len(column):
        return column, pa.array([], pa.int32())
    encoded = column.dictionary_encode().combine_chunks()
    return pa.chunked_array([encoded.dictionary]), encoded.indices


def tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without padding, in which the marks for a missing number or time are null."""
    trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.is_in(pc.utf8_lower(trimmed), _MISSING_VALUE), None, trimmed)


def lost(before: pa.ChunkedArray, after: pa.ChunkedArray) -> np.ndarray:
    if before.null_count == after.null_count:
        return NOWHERE
    return np.flatnonzero(pc.and_(before.is_valid(), after.is_null()).to_numpy())


def plain_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as float64, if it needs no interpreting."""
    if column.type == pa.float64():
        return column
    try:
        # A failing cast tries every cell and is slow about it, so a few go first.
        column.slice(0, 20).cast(pa.float64(), safe=False)
        return column.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def numbers(column: pa.ChunkedArray, mark: str | None) -> Typed:
    if (mark != "," or not is_text(column)) and (values := plain_numbers(column)) is not None:
        return Typed(values)
    written = tidy(column)
    text = _undecorated(written)
    if mark == ",":
        # Spreadsheets leave numbers with an exponent as they came.
        text = pc.replace_substring_regex(text, r"^(-?\d)\.(\d+[eE])", r"\1,\2")
    text = pc.if_else(pc.match_substring_regex(text, _NUMBER[mark or "."]), text, None)
    text = pc.replace_substring_regex(text, f"{_SPACES}|{'[.]' if mark == ',' else ','}", "")
    values = pc.replace_substring(text, ",", ".").cast(pa.float64())
    return Typed(values, lost(written, values))


def _undecorated(text: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.replace_substring_regex(pc.replace_substring(text, "−", "-"), _DECORATION, "")
    text = pc.replace_substring_regex(text, r"\s?%$", "e-2")
    return pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")


def decimal_mark(file: str, columns: Iterable[pa.ChunkedArray], semicolons: bool) -> str | None:
    """The mark that most cells can only be read with. None where no cell tells, and none is in doubt.

    1,234 is always in doubt. 1.234 is so only between semicolons, which go with decimal commas.
    """
    texts = [column for column in columns if is_text(column)]
    if not semicolons and not any(_has_other_marks(column) for column in texts):
        return None
    for rows in (1000, None):
        chunks = [chunk for column in texts for chunk in tidy(column.slice(0, rows)).chunks]
        cells = _undecorated(pa.chunked_array(chunks, pa.string()))
        point, comma = (pc.match_substring_regex(cells, _NUMBER[mark]) for mark in ".,")
        lead = (pc.sum(point).as_py() or 0) - (pc.sum(comma).as_py() or 0)
        if lead:
            return "." if lead > 0 else ","
    either_way = rf"^[-+]?[1-9]\d{{0,2}}[,{'.' * semicolons}]\d{{3}}$"
    doubtful = cells.filter(pc.match_substring_regex(cells, either_way))
    if len(doubtful):
        raise DataError(
            f"{file}: cannot tell whether {doubtful[0].as_py()!r} has decimals or thousands. Name the "
            'decimal mark in the job file: `reading: {decimal: ","}` or `reading: {decimal: "."}`.'
        )
    return None


def _has_other_marks(column: pa.ChunkedArray) -> bool:
    grouped = pc.match_substring_regex(column.slice(0, 1000), r"^\d{1,3}(\.\d{3}){2,}$")
    return bool(pc.any(grouped).as_py() or pc.any(pc.match_substring(column, ",")).as_py())


def texts(column: pa.ChunkedArray, missing: Iterable[str] = MISSING_TEXT) -> Typed:
    """A dictionary of strings, as written but for padding."""
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.float64(), safe=False)
    values, positions = distinct(column)
    if is_text(values):
        names = pc.utf8_trim_whitespace(values.cast(pa.string()))
        names = pc.if_else(pc.is_in(names, pa.array(missing, pa.string())), None, names)
        if not pc.all(pc.string_is_ascii(names), min_count=0).as_py():
            names = pa.chunked_array([[name and composed(name) for name in names.to_pylist()]], pa.string())
        # pandas writes a column of whole numbers that has gaps as 3.0, 4.0.
        if pc.all(pc.match_substring_regex(names, r"^-?\d+\.0$")).as_py():
            names = pc.utf8_slice_codeunits(names, 0, -2)
    else:
        names = pa.chunked_array([[cell_text(value) or None for value in values.to_pylist()]], pa.string())
    levels, merged = distinct(names)
    return Typed(
        pa.chunked_array([pa.DictionaryArray.from_arrays(merged.take(positions), levels.combine_chunks())])
    )
