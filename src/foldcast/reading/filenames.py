"""What a file's name says about its bars."""

import re
from collections.abc import Iterable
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


class Named(NamedTuple):
    asset: str
    interval: str
    """As the name spells it, or empty."""


def from_file_name(file: str, column: Column, headerless: bool) -> Named:
    """The asset is the name less its interval and dates; if nothing is left, the folder's name.

    A partition folder, such as symbol=BTC, comes before either.
    """
    path, name, interval = PurePosixPath(file), stem(file), ""
    if found := _INTERVAL.search(name) or (headerless and _KRAKEN_INTERVAL.search(name)):
        name, interval = name[: found.start()] + name[found.end() :], "".join(found.groups(""))
    keys = {plain(key) for key in (column.name, *column.synonyms)}
    partitions = [folder.partition("=") for folder in path.parent.parts]
    partition = next((value for key, _, value in partitions if value and plain(key) in keys), None)
    return Named(partition or _NOT_THE_ASSET.sub("", name).strip("-_ ,.") or path.parent.name, interval)


def check_intervals(files: Iterable[tuple[str, Named]]) -> None:
    """Vendors put an asset's 1m and 5m bars in one folder. Merged, the one would overwrite the other."""
    first: dict[str, tuple[str, str]] = {}
    for file, (asset, interval) in files:
        if interval and first.setdefault(asset, (file, interval))[1] != interval:
            other, spelled = first[asset]
            raise DataError(
                f"{file}: its name gives {asset} the interval {interval}, but {other} has {spelled}. "
                f"A job takes one interval: choose its files with a glob, such as `data: folder/*{spelled}*`."
            )
