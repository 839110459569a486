"""The marks that leather, the plotting library, lacks: intervals, bands and strips."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any
from xml.etree.ElementTree import Element

import leather

from foldcast.reports.tables import Estimate


class Scale(leather.Linear):
    """A linear scale for values of any size. With `exact` it ends at its bounds, not at round numbers."""

    def __init__(self, values: Iterable[float], exact: bool = False) -> None:
        known = [value for value in values if math.isfinite(value)]
        low, high = min(known, default=0.0), max(known, default=0.0)
        size = max(abs(low), abs(high)) or 1.0
        if high - low < size * 1e-6:
            low, high = low - size / 10, high + size / 10
        # leather's ticks are decimals of limited precision, so it gets the bounds in a unit near their size.
        unit = 10.0 ** math.floor(math.log10(size))
        super().__init__(low / unit, high / unit)
        self._round = [float(tick) * unit for tick in super().ticks()]
        self.low, self.high = (low, high) if exact else (self._round[0], self._round[-1])

    def contains(self, value: float) -> bool:
        return True

    def project(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.low) / (self.high - self.low), 1)

    def ticks(self) -> list[float]:
        return [tick for tick in self._round if self.low <= tick <= self.high]

    def format_tick(self, value: float, position: int, count: int) -> str:
        return re.sub(r"e\+?(-?)0?", r"e\1", f"{value:,.6g}")  # 1.5e+06 becomes 1.5e6


class Mark(leather.Shape):
    """Draws `points`, each a place along one axis with its estimate along the other."""

    def __init__(self, colour: str, points: list[tuple[float, Estimate]], size: float = 0) -> None:
        self._fill_color = self.colour = colour
        self.points, self.size = points, size

    def validate_series(self, series: Any) -> None:
        """Any series will do: it only carries the name for the legend."""

    def legend_to_svg(self, series: Any, palette: Any) -> list[Any]:
        return super().legend_to_svg(series, palette) if series.name else []

    def to_svg(self, width: float, height: float, xs: Scale, ys: Scale, *_: Any) -> Element:
        group = Element("g")
        group.extend(self.draw(lambda x: xs.project(x, 0, width), lambda y: ys.project(y, height, 0)))
        return group

    def draw(self, x: Any, y: Any) -> Iterator[Element]:
        raise NotImplementedError

    def stroke(self, path: Iterable[str], width: float, cap: str = "round", **style: str) -> Element:
        style |= {"stroke-width": f"{width:g}", "stroke-linecap": cap, "stroke-linejoin": "round"}
        return Element("path", style, d="".join(path), stroke=self.colour, fill="none")

    def known(self, part: str) -> list[tuple[float, Estimate]]:
        return [(at, figure) for at, figure in self.points if not math.isnan(getattr(figure, part))]

    def runs(self, part: str) -> Iterator[list[tuple[float, Estimate]]]:
        """Unbroken stretches of the points where this part of the estimate is known."""
        for unknown, run in groupby(self.points, lambda point: math.isnan(getattr(point[1], part))):
            if not unknown:
                yield list(run)


class Intervals(Mark):
    """A dot on a level line for each row."""

    def draw(self, x: Any, y: Any) -> Iterator[Element]:
        yield self.stroke(
            (f"M{x(e.low)} {y(at)}H{x(e.high)}" for at, e in self.known("low")), 2, opacity=".6"
        )
        yield self.stroke((f"M{x(e.value)} {y(at)}h0" for at, e in self.known("value")), self.size)


class Bars(Mark):
    """A level bar from zero for each row."""

    def draw(self, x: Any, y: Any) -> Iterator[Element]:
        bars = (f"M{x(0)} {y(at)}H{x(e.value)}" for at, e in self.known("value"))
        yield self.stroke(bars, self.size, "butt", opacity=".75")


class Band(Mark):
    """The area between the estimates' bounds. Where one stands alone, an upright line."""

    def draw(self, x: Any, y: Any) -> Iterator[Element]:
        for run in self.runs("low"):
            edge = [(at, e.low) for at, e in run] + [(at, e.high) for at, e in reversed(run)]
            path = "M" + "L".join(f"{x(at)} {y(bound)}" for at, bound in edge)
            if len(run) == 1:
                yield self.stroke(path, 3, opacity=".4")
            else:
                yield Element("path", d=path, fill=self.colour, opacity=".17")


class Line(Mark):
    """A line through the values, with dots of `size`."""

    def draw(self, x: Any, y: Any) -> Iterator[Element]:
        lines = (
            "M" + "L".join(f"{x(at)} {y(e.value)}" for at, e in run) + "h0" for run in self.runs("value")
        )
        yield self.stroke(lines, 1.8 if len(self.points) < 300 else 1)
        if self.size:
            yield self.stroke((f"M{x(at)} {y(e.value)}h0" for at, e in self.known("value")), self.size)


class Upright(Mark):
    """A dashed line across the whole plot at one value."""

    def draw(self, x: Any, y: Any) -> Iterator[Element]:
        path = "M" + "L".join(f"{x(e.value)} {y(at)}" for at, e in self.points)
        yield self.stroke(path, 1.3, "butt", **{"stroke-dasharray": "4 3"})


class Strips(Mark):
    """Level stretches from each estimate's low to its high."""

    def draw(self, x: Any, y: Any) -> Iterator[Element]:
        strips = (f"M{x(e.low)} {y(at)}H{x(e.high)}" for at, e in self.points)
        yield self.stroke(strips, self.size, "butt", **{"shape-rendering": "crispEdges"})
