"""Tables as plain text cells, which pages and artifacts each render in their own way."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, Self

Tone = Literal["good", "warn", "bad", "plain"]
UNKNOWN = "–"


class Estimate(NamedTuple):
    """A figure with its interval. NaN is unknown."""

    value: float
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def of(cls, figure: Any) -> Self:
        """From a Score, the same as stored in JSON, a (value, low, high), a bare number, or None."""
        if isinstance(figure, Mapping):
            figure = tuple(figure[name] for name in cls._fields)
        elif hasattr(figure, "low"):
            figure = (figure.value, figure.low, figure.high)
        parts = figure if isinstance(figure, tuple) else (figure,)
        return cls(*(float(p) if p is not None and math.isfinite(p) else math.nan for p in parts))


@dataclass(frozen=True)
class Cell:
    text: str
    numeric: bool = False
    tone: Tone | None = None
    """Shows the text as a badge."""
    bar: float | None = None
    shade: float | None = None
    """Both from 0 to 1: a bar beside the text, and the depth of the cell's colour."""
    link: str | None = None
    """The file name of another report of the job."""


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Cell]]

    @classmethod
    def of(cls, columns: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Self:
        """Values may be cells, text, numbers, scores or None."""
        return cls([str(name) for name in columns], [[cell(value) for value in row] for row in rows])

    @property
    def numeric(self) -> list[bool]:
        return [any(row[i].numeric for row in self.rows) for i in range(len(self.columns))]


def cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if hasattr(value, "low"):
        figure, bounds = (part.text for part in aligned([value])[0])
        return Cell(figure if bounds == UNKNOWN else f"{figure} ({bounds})", numeric=True)
    if isinstance(value, Real) and not isinstance(value, bool):
        return Cell(number(value), numeric=True)
    return Cell(UNKNOWN if value is None else str(value))


def number(value: Any) -> str:
    """Four significant digits, but every digit of a count or an everyday large amount."""
    if value is None or math.isnan(value):
        return UNKNOWN
    if isinstance(value, Integral) or 1000 <= abs(value) < 1e13:
        return f"{value:,.0f}"
    return f"{value + 0.0:.4g}"


def aligned(figures: Iterable[Any]) -> list[tuple[Cell, Cell]]:
    """Each score's value and interval, all to the same decimal place, so that they can be compared."""
    estimates = [Estimate.of(figure) for figure in figures]
    sizes = sorted(abs(part) for estimate in estimates for part in estimate if abs(part) > 0)
    magnitude = math.floor(math.log10(sizes[len(sizes) // 2])) if sizes else 3
    places = max(0, 3 - magnitude if magnitude > -2 else 2 - magnitude)

    def shown(*parts: float) -> Cell:
        texts = (f"{part:z,.{places}f}" if -7 < magnitude < 13 else number(part) for part in parts)
        return Cell(UNKNOWN if math.isnan(sum(parts)) else " to ".join(texts), numeric=True)

    return [(shown(value), shown(low, high)) for value, low, high in estimates]


def interval(figure: Any) -> Cell:
    return aligned([figure])[0][1]


def percent(share: float) -> Cell:
    """Never rounds a few rows to none, or nearly all to all."""
    text = f"{share:.0%}" if share in (0, 1) else f"{share:.2%}"
    text = {"0.00%": "<0.01%", "100.00%": ">99.99%"}.get(text, text)
    return Cell(UNKNOWN if math.isnan(share) else text, numeric=True)


def barred(value: Any, size: float, largest: float) -> Cell:
    return replace(cell(value), bar=size / largest if largest > 0 else 0.0)


def heat_map(
    corner: str, rows: Sequence[Any], columns: Sequence[Any], values: Any, shades: Any = None
) -> Table:
    """A matrix with each cell coloured by its shade, from 0 to 1. By default, by its place in the range."""
    if shades is None:
        known = [value for row in values for value in row if math.isfinite(value)]
        low, high = min(known, default=0), max(known, default=0)
        shades = [[(value - low) / (high - low or 1) for value in row] for row in values]

    def shaded(value: Any, shade: float) -> Cell:
        return replace(cell(value), shade=min(1.0, max(0.0, shade)) if math.isfinite(shade) else 0.0)

    parts = zip(rows, values, shades, strict=True)
    return Table.of(
        [corner, *columns], ([str(name), *map(shaded, *row, strict=True)] for name, *row in parts)
    )


def moment(time: Any) -> str:
    """An ISO 8601 time in UTC to the minute, or as a date at midnight. Other text is left alone."""
    text = UNKNOWN if time is None else str(time)
    if text[10:11] != "T" or not text[:4].isdigit():
        return text
    return text[:10] if text[11:19] == "00:00:00" else f"{text[:10]} {text[11:16]}"


def day_and_time(time: Any) -> tuple[str, str]:
    """The two halves of a moment. The second may be empty."""
    day, _, rest = moment(time).rpartition(" ")
    return (day, rest) if ":" in rest else (moment(time), "")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
