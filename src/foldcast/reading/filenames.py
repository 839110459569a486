"""What a file's name says about its bars."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from foldcast.errors import DataError
from foldcast.reading.formats import stem
from foldcast.reading.layout import Column
from foldcast.reading.naming import plain

_GAP, _END = r"[-_ ,.]+", r"(?=$|[-_ ,.])"
_YEAR = r"(?:19|20)\d\d"
_INTERVAL = re.compile(
    rf"(?:^|{_GAP})(\d+(?:s|m|min|h|d|w|mo)|minute|hourly|daily|weekly){_END}"
    rf"|{_GAP}(d|\d+[HDWM]|M1|M5|M15|M30|H1|H4|D1|W1|Daily){_END}"
    r"|, (\d+)(?:_\w+)?"
)
# Kraken ends a name with the interval in minutes. Elsewhere a number may be what tells assets apart.
_KRAKEN_INTERVAL = re.compile(r"(?<=[A-Z]{3})_(1|5|15|30|60|240|720|1440)$")
# Words in capitals and bare numbers at the start are kept: they may be tickers.
_NOT_THE_ASSET = re.compile(
    rf"(?:^|{_GAP})(?:{_YEAR}[-_.]?[01]\d[-_.]?[0-3]\d(?:[-_T]?\d{{2,6}})?|{_YEAR}[-_.](?:[01]\d|Q[1-4])){_END}"
    rf"|{_GAP}{_YEAR}(?:[01]\d)?{_END}"
    rf"|(?:^|{_GAP})(?:supplemental|train(?:ing)?|test|new|latest|data|bars|prices|history|ohlcv?|klines|candles){_END}"
    rf"|^part[-_]?\d.*| ?\(\d+\)"
)
_MONTH, _DAY = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_PERIOD = re.compile(rf"{_YEAR}(?:[-_.]?(?:Q[1-4]|{_MONTH}(?:[-_.]?{_DAY})?))?|(?:year|month|day|date)=.*")
_WITHIN_PERIOD = re.compile(rf"{_DAY}|Q[1-4]")


class Named(NamedTuple):
    asset: str
    interval: str
    """As the name or a folder spells it, or empty."""
    origin: str
    """The path up to the part that gave the asset, less dates and intervals. Empty for a partition."""


def from_file_name(file: str, column: Column, headerless: bool) -> Named:
    """The asset is the name less its interval and dates; else the nearest folder that is neither.

    A partition folder, such as symbol=BTC, comes before either.
    """
    folders, name = [stem(folder) for folder in PurePosixPath(file).parent.parts], stem(file)
    intervals = [folder for folder in folders if _INTERVAL.fullmatch(f"-{folder}")]
    if found := _INTERVAL.search(name) or (headerless and _KRAKEN_INTERVAL.search(name)):
        name = name[: found.start()] + name[found.end() :]
        intervals.append("".join(found.groups("")))
    interval = intervals[-1] if intervals else ""
    keys = {plain(key) for key in (column.name, *column.synonyms)}
    for key, _, value in (folder.partition("=") for folder in folders):
        if value and plain(key) in keys:
            return Named(value, interval, "")
    names = _without_periods([*(folder for folder in folders if folder not in intervals), _bare(name)])
    return Named(names[-1] if names else stem(file), interval, "/".join(filter(None, map(_bare, names))))


def names_no_asset(file: str) -> bool:
    """Whether the name is only such words as new and test, dates and an interval."""
    return not _without_periods([_bare(_INTERVAL.sub("", stem(file)))])


def _bare(name: str) -> str:
    return _NOT_THE_ASSET.sub("", name).strip("-_ ,.")


def _without_periods(parts: Sequence[str]) -> list[str]:
    """01 is a month or a day only directly inside a longer period."""
    names, dated = [], False
    for part in filter(None, parts):
        dated = bool(_PERIOD.fullmatch(part) or (dated and _WITHIN_PERIOD.fullmatch(part)))
        if not dated:
            names.append(part)
    return names


def check_names(files: Sequence[tuple[str, Named]]) -> None:
    """Refuse names under which different series would be merged, and overwrite each other."""
    _check_intervals(files)
    _check_numbers(files)


def _check_intervals(files: Sequence[tuple[str, Named]]) -> None:
    """Vendors put an asset's 1m and 5m bars side by side."""
    first: dict[str, tuple[str, str]] = {}
    for file, (asset, interval, _) in files:
        if interval and first.setdefault(asset, (file, interval))[1] != interval:
            other, spelled = first[asset]
            pattern = f"*{spelled}*" if spelled in stem(other) else f"**/{spelled}/"
            raise DataError(
                f"{file}: its name gives {asset} the interval {interval}, but {other} has {spelled}. "
                f"A job takes one interval: choose its files with a glob, such as `data: folder/{pattern}`."
            )


def _check_numbers(files: Sequence[tuple[str, Named]]) -> None:
    """A number may be a ticker, or count one asset's files; and a ticker may look like a year."""
    by_origin = {named.origin: file for file, named in files if named.origin}
    first: dict[str, str] = {}
    for file, (asset, _, origin) in files:
        if not (origin and asset.isdecimal()):
            continue
        if first.setdefault(asset, origin) != origin:
            doubt = f"{by_origin[first[asset]]}, in another folder, gives the same"
        elif other := by_origin.get(origin.rpartition("/")[0]):
            doubt = f"{other} is named after the folder"
        else:
            continue
        raise DataError(
            f"{file}: cannot tell whether {asset} is its asset, as {doubt}. Add a symbol column, "
            "or keep each asset's files in a folder called symbol=NAME."
        )
