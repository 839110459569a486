"""Matches a file's column names to a layout's."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from foldcast.errors import DataError
from foldcast.job import Job
from foldcast.reading.layout import BOOKKEEPING, Column, Layout

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True)
class Match:
    column: Column
    at: int | None
    """The position in the file. None takes the value from the file's name."""
    clock_at: int | None = None


@lru_cache(maxsize=2**16)
def plain(name: str) -> str:
    """A name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold()) or name


def recognised(cells: Sequence[str], layout: Layout, job: Job) -> int:
    """How many of the layout's columns a row would name, if it were the header."""
    written = {plain(cell) for cell in cells if cell[:1].isalpha() or cell[:1] in "<_#" or ":" in cell}
    return sum(
        not written.isdisjoint(map(plain, (job.columns.get(column.name, column.name), *column.synonyms)))
        for column in layout.columns
    )


def match_columns(
    file: str, names: Sequence[str], layout: Layout, job: Job, named_file: bool = True
) -> list[Match]:
    """The job's mapping is served first, then exact names, then loose ones, then synonyms."""
    free = {at: name.strip() for at, name in enumerate(names)}
    mapped = {
        column.name: name
        for column in layout.columns
        if (name := job.columns.get(column.name) or _loose_mapping(column, layout, job))
    }
    found: dict[str, int] = {}

    def claim(column: Column, name: str, exact: bool = False) -> None:
        if column.name not in found and (at := _position(free, name, exact)) is not None:
            found[column.name] = at
            del free[at]

    for column in layout.columns:
        if name := mapped.get(column.name):
            claim(column, name, exact=True)
            claim(column, name)
            if name.isdecimal() and column.name not in found and int(name) - 1 in free:
                found[column.name] = int(name) - 1
                del free[int(name) - 1]
    # Side files may spell a key the usual way. For a measure, another column would be a silent mistake.
    unmapped = [
        c for c in layout.columns if c.name not in mapped or c.kind != "number" or c.name in layout.key
    ]
    for exact in (True, False):
        for column in unmapped:
            claim(column, column.name, exact)
    for column in unmapped:
        for synonym in column.synonyms:
            claim(column, synonym)
        if column.kind == "time" and column.required and column.name not in found:
            for name in [name for name in free.values() if _UNNAMED.fullmatch(name)][:1]:
                claim(column, name, exact=True)

    from_name = [c.name for c in layout.columns if c.from_file_name and named_file and c.name not in mapped]
    missing = [c for c in layout.columns if c.required and c.name not in found and c.name not in from_name]
    if missing:
        raise _missing(file, names, missing, mapped, list(free.values()))
    matches = [
        Match(column, found.get(column.name), _clock(column, free))
        for column in layout.columns
        if column.name in found or column.name in from_name
    ]
    return matches + _others(free, layout)


def _loose_mapping(column: Column, layout: Layout, job: Job) -> str | None:
    """`columns: {close: last}` means Close, where the layout's names are fixed."""
    keys = [key for key in job.columns if layout.others is None and plain(key) == plain(column.name)]
    return job.columns[keys[0]] if keys else None


def _position(free: dict[int, str], name: str, exact: bool = False) -> int | None:
    if exact:
        return next((at for at, written in free.items() if written == name), None)
    fits = str.startswith if name.endswith("*") else str.__eq__
    return next((at for at, written in free.items() if fits(plain(written), plain(name))), None)


def _clock(column: Column, free: dict[int, str]) -> int | None:
    return next((at for name in column.clock if (at := _position(free, name)) is not None), None)


def _others(free: dict[int, str], layout: Layout) -> list[Match]:
    if layout.others is None:
        return []
    taken = {column.name for column in layout.columns} | set(BOOKKEEPING)
    matches = []
    for at, written in free.items():
        if _UNNAMED.fullmatch(written) or written in BOOKKEEPING:
            continue
        name, repeat = written, 0
        while name in taken:
            repeat += 1
            name = f"{written}.{repeat}"
        taken.add(name)
        matches.append(Match(Column(name, layout.others, required=False), at))
    return matches


def _missing(
    file: str, names: Sequence[str], missing: list[Column], mapped: dict[str, str], spare: list[str]
) -> DataError:
    if names and re.match(r"\s*<(\?xml|!doctype|html)", names[0], re.IGNORECASE):
        return DataError(f"{file}: holds a web page or an error message. Download it again, or remove it.")
    sought = [mapped.get(column.name, column.name) for column in missing]
    options = {plain(name): name for name in spare}
    nearest = [options[name] for name in difflib.get_close_matches(plain(sought[0]), options)] or [
        "YOUR_NAME"
    ]
    return DataError(
        f"{file}: missing column{'s' * (len(missing) > 1)} {_listed(sought)}. The file has {_listed(names)}. "
        f"Add what is missing, or say which column it is in the job file, by name or by position from 1: "
        f"`columns: {{{missing[0].name}: {nearest[0]}}}`."
    )


def _listed(names: Sequence[str], most: int = 20) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
