"""Types cells as times: epochs in any unit, dates in any usual spelling, offsets and zones."""

import re
from collections.abc import Sequence
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from foldcast.errors import DataError
from foldcast.job import Reading
from foldcast.reading.cells import Typed, distinct, is_number, is_text, lost, numbers, tidy

TIME = pa.timestamp("us")
_NAT = np.datetime64("NaT", "us")
_EARLIEST, _LATEST = np.datetime64("0001-01-02", "us"), np.datetime64("9999-12-30", "us")
_DAY = 86_400
_EARLIEST_EPOCH = 1e8
"""Above any date written as 20240630; in seconds, 1973."""

_CLOCK = r"(?P<h>\d{1,2}):(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,]\d+)?))?\s*(?P<half>[AaPp])?\.?[Mm]?\.?"
_MOMENT = (
    r"^(?P<day>.+?)(?:(?:T|[\s,_]+)(?P<clock>\d{1,2}:\d\d[\d:.,]*(?:\s*[AaPp]\.?[Mm]\.?)?|\d{6})"
    r"\s*(?P<utc>Z|UTC|GMT)?\s*(?:(?P<sign>[-+])(?P<hours>\d{1,2}):?(?P<minutes>\d\d)?)?)?$"
)
_YEAR_LAST = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d\d)")
_DATE_LIKE = (
    r"^\d{4}[-/.年]\d\d?[-/.月]\d|^\d\d?[-/.]\d\d?[-/.]\d{4}\b|^\d\d?/\d\d?/\d\d\b|^\d\d[-.]\d\d[-.]\d\d( |$)"
    r"|(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d\d"
)


def times(
    column: pa.ChunkedArray,
    reading: Reading,
    where: str,
    clock: pa.ChunkedArray | None = None,
    series: Sequence[pa.ChunkedArray] | None = None,
) -> Typed:
    """In UTC. `clock` is a second column with the time of day, which counts if `column` holds only days.

    `series` are the columns that, with the time, identify a row. None if times may repeat.
    """
    written, stamps, local = _as_written(column, reading, where)
    if clock is not None and clock.null_count < len(clock) and _only_days(stamps):
        seconds = times_of_day(clock, packed=True).values
        if seconds.null_count < len(seconds):
            stamps = stamps + _span(seconds.to_numpy())
        elif (whole := times(clock, reading, where, None, series)).values.null_count < len(clock):
            return whole
    if reading.timezone != "UTC" and np.any(local):
        stamps = np.where(local, _from_zone(stamps, reading.timezone, series), stamps)
    values = pa.chunked_array([pa.array(stamps, TIME, from_pandas=True)])
    return Typed(values, lost(written, values))


def calendar_days(column: pa.ChunkedArray, reading: Reading, where: str, mark: str | None) -> Typed:
    """Dates and epochs as numbers such as 20240630, and smaller numbers as they are.

    A date stays the day that is written, whatever time and zone follow it.
    """
    if pa.types.is_timestamp(column.type):
        column = pc.local_timestamp(column)
    elif is_text(column) and looks_like_dates(column):
        values, positions = distinct(column)
        values = tidy(values)
        column = pc.coalesce(_groups(values, _MOMENT)["day"], values).take(positions)
    elif not pa.types.is_date(column.type):
        counted = numbers(column, mark)
        if (pc.mean(pc.greater(counted.values, _EARLIEST_EPOCH)).as_py() or 0) <= 0.5:
            return counted
    written, stamps, _ = _as_written(column, reading, where)
    moments = pa.chunked_array([pa.array(stamps, TIME, from_pandas=True)])
    year, month, day = (part(moments).to_numpy() for part in (pc.year, pc.month, pc.day))
    days = pa.chunked_array([pa.array(year * 1e4 + month * 1e2 + day, from_pandas=True)])
    return Typed(days, lost(written, days))


def looks_like_dates(column: pa.ChunkedArray) -> bool:
    sample = tidy(column.slice(0, 10_000).drop_null().slice(0, 50)).drop_null()
    return bool(len(sample)) and pc.mean(pc.match_substring_regex(sample, _DATE_LIKE)).as_py() > 0.5


def _as_written(
    column: pa.ChunkedArray, reading: Reading, where: str
) -> tuple[pa.ChunkedArray, np.ndarray, np.ndarray | bool]:
    """The cells with missing ones null, their times, and which of those are local rather than UTC."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        zone = getattr(column.type, "tz", None)
        return column, column.cast(pa.timestamp("us", zone), safe=False).cast(TIME).to_numpy(), not zone
    if is_number(column):
        return column, *_from_numbers(column)
    values, positions = distinct(column if is_text(column) else column.cast(pa.string()))
    values = tidy(values)
    stamps, local = _from_text(values, reading, where)
    at = positions.fill_null(len(values)).to_numpy()
    present = pc.if_else(values.is_valid(), True, None).take(positions)
    return (
        present,
        np.append(stamps, _NAT)[at],
        local if isinstance(local, bool) else np.append(local, False)[at],
    )


def _from_numbers(column: pa.ChunkedArray) -> tuple[np.ndarray, bool]:
    """Epochs, each in the unit that its size implies; or 20240131 and the like; or a spreadsheet's days."""
    whole = pa.types.is_signed_integer(column.type)
    values = (
        column.cast(pa.int64()).fill_null(0).to_numpy()
        if whole
        else column.cast(pa.float64(), safe=False).to_numpy()
    )
    known = column.is_valid().to_numpy() if whole else np.abs(values) < 9e18
    if not known.any():
        return np.full(len(values), _NAT), False
    sample = values[known][:: max(1, len(values) // 1000)]
    for digits, spelling in ((8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 1900 <= np.median(sample) / 10 ** (digits - 4) < 2100:
            codes, levels = pd.factorize(np.where(known, values, 0).astype(np.int64))
            stamps = pd.to_datetime(levels.astype(str), format=spelling, errors="coerce").as_unit("us")
            return stamps.to_numpy()[codes], True
    if np.mean((sample > 25_000) & (sample < 60_000)) > 0.9:
        seconds = np.where(known & (np.abs(values) < 10**6), values, np.nan) * _DAY
        return np.datetime64("1899-12-30", "us") + _span(np.round(seconds)), True
    size = np.abs(values)
    with np.errstate(invalid="ignore", over="ignore"):
        micros = np.where(size < 10**17, values, values // 1000)
        micros = micros * np.select([size < 10**11, size < 10**14], [10**6, 10**3], 1)
        stamps = (micros if whole else np.round(micros).astype(np.int64)).view("datetime64[us]")
    return np.where(known & (stamps > _EARLIEST) & (stamps < _LATEST), stamps, _NAT), False


def _from_text(text: pa.ChunkedArray, reading: Reading, where: str) -> tuple[np.ndarray, np.ndarray | bool]:
    numeric = pc.match_substring_regex(text, r"^[-+]?[\d,. ']*\d([eE]\+?\d+)?$").fill_null(False)
    numeric = pc.and_not(numeric, pc.match_substring_regex(text, r"^\d+\.\d\d?\.\d| \d{6}$").fill_null(False))
    if pc.any(numeric).as_py():
        digits = pc.if_else(numeric, text, None)
        try:
            values = digits.cast(pa.int64())
        except pa.ArrowInvalid:
            values = numbers(digits, reading.decimal).values
            if values.null_count > digits.null_count:
                values = pc.coalesce(values, numbers(digits, ",").values)
        stamps, local = _from_numbers(values)
        if digits.null_count == text.null_count:
            return stamps, local
        spelled, spelled_local = _from_text(pc.if_else(numeric, None, text), reading, where)
        is_numeric = numeric.to_numpy()
        if (~np.isnat(spelled)).sum() > is_numeric.sum():
            # Among written dates a small number is a slip, not a moment of 1970.
            stamps = np.where(stamps > np.datetime64("1971"), stamps, _NAT)
        return np.where(is_numeric, stamps, spelled), np.where(is_numeric, local, spelled_local)
    for zone in (None, "UTC"):
        try:
            text.slice(0, 20).cast(pa.timestamp("us", zone))
            return text.cast(pa.timestamp("us", zone)).cast(TIME).to_numpy(), zone is None
        except pa.ArrowInvalid:
            continue
    return _from_spelling(text, reading, where)


def _from_spelling(text: pa.ChunkedArray, reading: Reading, where: str) -> tuple[np.ndarray, np.ndarray]:
    """Days are few, so each is parsed on its own, and the clock and the offset are added to it."""
    parts = _groups(text, _MOMENT)
    days, positions = distinct(parts["day"])
    spelled = days.to_pylist()
    day_first = _day_first(spelled, where) if reading.day_first is None else reading.day_first
    parsed = np.array([*(_day(day, day_first) for day in spelled), None], "datetime64[us]")
    clock = times_of_day(parts["clock"].fill_null("0:00"), packed=True).values.to_numpy()
    offset = _figure(parts["hours"]) * 3600 + _figure(parts["minutes"]) * 60
    offset = np.where(pc.equal(parts["sign"], "-").fill_null(False).to_numpy(), -offset, offset)
    local = pc.and_(parts["utc"].is_null(), parts["sign"].is_null()).to_numpy()
    return parsed[positions.fill_null(len(days)).to_numpy()] + _span(clock - offset), local


def _day_first(days: list[str], where: str) -> bool:
    pairs = {day: (int(m[1]), int(m[2])) for day in days if (m := _YEAR_LAST.fullmatch(day))}
    lead = sum((second <= 12 < first) - (first <= 12 < second) for first, second in pairs.values())
    doubtful = [day for day, (first, second) in pairs.items() if first != second and max(first, second) <= 12]
    if not lead and doubtful:
        raise DataError(
            f"{where}: cannot tell the day from the month in {doubtful[0]!r}. Say which comes first in the "
            "job file: `reading: {day_first: true}` or `reading: {day_first: false}`."
        )
    return lead > 0


def _day(text: str, day_first: bool) -> date | None:
    try:
        if match := _YEAR_LAST.fullmatch(text):
            spelling = ("%d %m " if day_first else "%m %d ") + ("%Y" if len(match[3]) == 4 else "%y")
            return datetime.strptime(" ".join(match.groups()), spelling).date()
        if match := re.fullmatch(r"(\d{4})[-/.年 ]+(\d\d?)[-/.月 ]+(\d\d?)日?", text):
            return date(*map(int, match.groups()))
        if ":" in text:
            return None
        # dateutil fills what is not written from a default, which two different defaults expose.
        one, other = (
            parser.parse(text, default=datetime(year, at, at)) for at, year in ((1, 1904), (3, 1908))
        )
    except ValueError, OverflowError:
        return None
    return one.date() if one == other else None


def times_of_day(column: pa.ChunkedArray, packed: bool = False) -> Typed:
    """Seconds after midnight. A number is seconds already; if `packed`, 93000 is 09:30:00."""
    if pa.types.is_timestamp(column.type):
        column = pc.local_timestamp(column).cast(pa.time64("ns"))
    if pa.types.is_time(column.type) or pa.types.is_duration(column.type):
        nanos = column.cast(pa.time64("ns") if pa.types.is_time(column.type) else pa.duration("ns"))
        return Typed(pc.divide(nanos.cast(pa.int64()).cast(pa.float64(), safe=False), 1e9))
    values, positions = distinct(column)
    text = tidy(values)
    parts = _groups(text, rf"^(?:[\d/.-]+[T ])?{_CLOCK}$")
    hour, minute = _figure(parts["h"]), _figure(parts["m"])
    second = _figure(pc.replace_substring(parts["s"], ",", "."))
    if parts["half"].null_count < len(text):
        afternoon = pc.equal(pc.utf8_lower(parts["half"]), "p").fill_null(False).to_numpy()
        hour = np.where(parts["half"].is_valid().to_numpy(), hour % 12 + 12 * afternoon, hour)
    seconds = np.where(parts["h"].is_valid().to_numpy(), _seconds(hour, minute, second), np.nan)
    if parts["h"].null_count > text.null_count:
        figure = numbers(text, ".").values.to_numpy()
        if packed or np.mean(figure > _DAY) > 0.1:
            with np.errstate(invalid="ignore"):
                figure = _seconds(figure // 10_000, figure // 100 % 100, figure % 100)
        seconds = np.where((figure >= 0) & (figure <= _DAY), figure, seconds)
    typed = pa.chunked_array([pa.array(seconds, from_pandas=True)])
    result = typed.take(positions)
    return Typed(result, lost(text.take(positions), result)) if len(lost(text, typed)) else Typed(result)


def _seconds(hour: np.ndarray, minute: np.ndarray, second: np.ndarray) -> np.ndarray:
    total = hour * 3600 + minute * 60 + second
    return np.where((minute < 60) & (second < 61) & (total <= _DAY), total, np.nan)


def _from_zone(stamps: np.ndarray, zone: str, series: Sequence[pa.ChunkedArray] | None) -> np.ndarray:
    """A time that the clocks skip is missing, as is one that they repeat if the order does not settle it."""
    wall = pd.DatetimeIndex(stamps)
    first, second = (
        wall.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
        .tz_convert(None)
        .to_numpy()
        for summer in (True, False)
    )
    twice = np.flatnonzero((first != second) & ~np.isnat(first))
    placed = np.where(first == second, first, _NAT)
    newest_first = np.sign(np.diff(stamps.view(np.int64))).sum() < 0
    keys = [
        stamps[twice].astype("datetime64[D]"),
        *(column.take(twice).to_numpy() for column in series or ()),
    ]
    for _, group in pd.Series(twice).groupby(keys):
        at = group.to_numpy()[:: -1 if newest_first else 1]
        change = np.diff(stamps[at].view(np.int64))
        # Within one series a time is unique, so meeting it again is also a turn of the clock.
        turns = np.flatnonzero(change < 0 if series is None else change <= 0)
        if len(turns) == 1:
            placed[at] = np.where(np.arange(len(at)) <= turns[0], first[at], second[at])
    return placed


def _only_days(stamps: np.ndarray) -> bool:
    return bool(np.all((stamps == stamps.astype("datetime64[D]")) | np.isnat(stamps)))


def _groups(text: pa.ChunkedArray, pattern: str) -> dict[str, pa.ChunkedArray]:
    found = pc.extract_regex(text, pattern)
    groups = zip(found.type, found.flatten(), strict=True)
    return {field.name: pc.if_else(pc.equal(group, ""), None, group) for field, group in groups}


def _figure(digits: pa.ChunkedArray) -> np.ndarray:
    return digits.cast(pa.float64()).fill_null(0).to_numpy()


def _span(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * 1e6).astype("timedelta64[us]")
