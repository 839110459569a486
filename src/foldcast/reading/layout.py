"""What a recipe asks of its files, and what reading them gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

Kind = Literal["number", "time", "time_of_day", "text", "auto"]
"""How a column is typed in `Table.frame`.

number: float64. time: datetime64[us], in UTC without a zone. time_of_day: float64 seconds after midnight.
text: categorical of strings, as written. auto: whichever of number, time and text the values are.
"""

FILE, ROW, UNREADABLE = "_file", "_row", "_unreadable"
BOOKKEEPING = [FILE, ROW, UNREADABLE]
FROM_FILE_NAME = "{} was taken from the file name."
"""One of a table's notes."""
WRONG_KIND = "{} is not a "
"""How UNREADABLE begins where a cell of that column is at fault."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    required: bool = True
    """Whether a file must have it. An absent optional column is absent from the frame too."""
    synonyms: tuple[str, ...] = ()
    """Other names for it, best first. Case, spaces and punctuation do not count. A last * is any ending."""
    echo: bool = False
    """Whether predictions repeat it, as the input wrote it, to identify their rows."""
    from_file_name: bool = False
    """Whether a file without this column takes its value from the file's name."""
    clock: tuple[str, ...] = ()
    """For a time: names of a second column that holds the time of day, where files write it apart."""
    calendar: bool = False
    """For a number that counts days: whether files may write dates instead, which become 20240630."""


@dataclass(frozen=True)
class Layout:
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    """Columns that together identify a row. Without a key no rows are merged."""
    others: Kind | None = None
    """How to type columns that are not listed. None drops them."""
    headerless: Mapping[int, tuple[str | None, ...]] = field(default_factory=dict)
    """For files without a header: the names by position, for each known number of columns."""


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    """Rows in the order read, under the layout's names, with a fresh index and three more columns.

    FILE (categorical) and ROW (data rows of that file, from 1) say where a row came from. UNREADABLE
    (categorical) is missing, or says which cell could not be typed; that cell is then missing.
    """
    rows_read: int
    """Before overlapping rows were merged."""
    fingerprint: str
    """Changes when any file's content, or the way it is read, changes."""
    notes: tuple[str, ...] = ()
    """Sentences for the report: columns renamed, rows merged or replaced, zones assumed."""
    echo: pd.DataFrame | None = None
    """The echo columns under the input's own names, with the input's own values. Only from `read_rows`."""
