"""Static SVG plots. A figure is a Score or a number; unknown ones leave a gap.

Marks have colours that suit a light and a dark page alike. The page's style colours text and grid lines.
"""

import base64
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby
from typing import Any
from xml.etree import ElementTree

import leather
from markupsafe import Markup

from foldcast.reports import shapes
from foldcast.reports.shapes import Mark, Scale
from foldcast.reports.tables import Estimate

BLUE, ORANGE, GREEN, PURPLE, RED, GREY = "#3b82e0", "#e8912d", "#2fa377", "#a173e0", "#e0544e", "#8b949e"
_PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, "#2aa9bd", "#b59a2a", GREY)
_WIDTHS = {False: 520, True: 1100}
_LABEL_LENGTH = 20
_ON_WHITE = "svg{background:#fff}text{font-family:sans-serif;fill:#444c56}.tick line{stroke:#e1e5ea}"
Layers = list[tuple[str | None, Mark]]


@dataclass(frozen=True)
class Plot:
    title: str
    svg: Markup
    wide: bool
    """Drawn for the page's whole width, not half of it."""

    @property
    def data_uri(self) -> str:
        """The plot as an image on white, for use outside our pages."""
        style = f"<style>{_ON_WHITE}text{{font-size:{15 if self.wide else 12}px}}</style>"
        styled = f"{str(self.svg).removesuffix('</svg>')}{style}</svg>"
        return f"data:image/svg+xml;base64,{base64.b64encode(styled.encode()).decode()}"


def intervals(
    title: str,
    groups: Mapping[str, Mapping[str, Any]],
    reference: tuple[str, float] | None = None,
    bars: bool = False,
    wide: bool = False,
) -> Plot:
    """A row for each label, with a dot and interval for each group: `{group: {label: figure}}`.

    Call a lone group "" to leave it out of the legend. `reference` is a named value to draw across the
    rows. `bars` adds a bar from zero.
    """
    labels = list(dict.fromkeys(label for group in groups.values() for label in group))
    row = {label: -position for position, label in enumerate(labels)}
    pitch = max(24, 9 * len(groups) + 14)
    layers: Layers = []
    for number, ((name, group), colour) in enumerate(zip(groups.items(), cycle(_PALETTE))):
        shift = 9 * (number - (len(groups) - 1) / 2) / pitch
        points = [(row[label] - shift, Estimate.of(figure)) for label, figure in group.items()]
        if bars:
            layers.append((name, shapes.Bars(colour, points, 14 if len(groups) == 1 else 8)))
            layers.append((None, shapes.Intervals("currentColor", points)))
        else:
            layers.append((name, shapes.Intervals(colour, points, 9 if len(groups) == 1 else 7)))
    if reference and math.isfinite(reference[1]):
        ends = [(at, Estimate(reference[1])) for at in (0.5, 0.5 - len(labels))]
        layers.insert(0, (reference[0], shapes.Upright(GREY, ends)))
    chart = _rows_chart(labels, Scale([*_figures(layers), *([0.0] if bars else [])]))
    return _drawn(title, chart, layers, pitch * len(labels), wide)


def lines(
    title: str,
    along: Sequence[Any],
    groups: Mapping[str, Sequence[Any]],
    level: tuple[str, Any] | None = None,
    wide: bool = False,
) -> Plot:
    """A line for each group, in a band where its figures have intervals.

    `along` holds numbers, or labels to space evenly. `level` is a named figure to draw from side to side.
    """
    labelled = any(isinstance(place, str) for place in along)
    places = [float(place) for place in (range(len(along)) if labelled else along)]
    chart, across = leather.Chart(), Scale([-0.5, len(along) - 0.5] if labelled else places, exact=True)
    chart.set_x_scale(across)
    if labelled:
        chart.set_x_axis(_label_axis(spaced(along, wide)))
    drawn = [
        (name, colour, list(zip(places, map(Estimate.of, figures), strict=True)), 6 * (len(places) <= 60))
        for (name, figures), colour in zip(groups.items(), cycle(_PALETTE))
    ]
    if level:
        drawn.insert(
            0, (level[0], GREY, [(at, Estimate.of(level[1])) for at in (across.low, across.high)], 0)
        )
    layers: Layers = [(None, shapes.Band(colour, points)) for _, colour, points, _ in drawn]
    layers += [(name, shapes.Line(colour, points, dots)) for name, colour, points, dots in drawn]
    chart.set_y_scale(Scale(_figures(layers)))
    return _drawn(title, chart, layers, 200, wide)


def strips(
    title: str, rows: Mapping[str, str], legend: Mapping[str, tuple[str, str]], along: Mapping[int, str]
) -> Plot:
    """Rows of coloured cells, a character each. `legend` gives characters a name and a colour; the rest
    are blank. `along` labels some cells, by position."""
    stretches: dict[str, list[tuple[float, Estimate]]] = {mark: [] for mark in legend}
    for position, cells in enumerate(rows.values()):
        start = -0.5
        for mark, run in groupby(cells):
            end = start + len(list(run))
            stretches.get(mark, []).append((-position, Estimate(start, start, end)))
            start = end
    layers: Layers = [
        (name, shapes.Strips(colour, stretches[mark], 15))
        for mark, (name, colour) in legend.items()
        if stretches[mark]
    ]
    chart = _rows_chart(list(rows), Scale([-0.5, max(map(len, rows.values())) - 0.5], exact=True))
    chart.set_x_axis(_label_axis(along))
    return _drawn(title, chart, layers, 20 * len(rows), wide=True)


def _figures(layers: Layers) -> Iterable[float]:
    return (part for _, mark in layers for _, figure in mark.points for part in figure)


def _rows_chart(labels: Sequence[str], across: Scale) -> leather.Chart:
    chart = leather.Chart()
    chart.set_x_scale(across)
    chart.set_y_scale(Scale([0.5, 0.5 - len(labels)], exact=True))
    chart.set_y_axis(_label_axis({-position: label for position, label in enumerate(labels)}))
    return chart


def spaced(labels: Sequence[Any], wide: bool = True) -> dict[int, str]:
    """As many of the labels as fit side by side, by position."""
    longest = max((len(_label(label)) for label in labels), default=0)
    every = math.ceil(len(labels) / ((_WIDTHS[wide] - 200 if wide else 400) // (8 * longest + 24))) or 1
    return {position: labels[position] for position in range(every // 2, len(labels), every)}


def _label_axis(labels: Mapping[int, Any]) -> leather.Axis:
    return leather.Axis(list(labels), lambda place, *_: _label(labels.get(place, "")))


def _label(text: Any, length: int = _LABEL_LENGTH) -> str:
    """Short, and without the control characters that XML forbids."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return shown if len(shown) <= length else f"{shown[: length - 1]}…"


def _drawn(title: str, chart: leather.Chart, layers: Layers, height: int, wide: bool) -> Plot:
    # leather draws a legend only for two layers or more, and every plot needs one layer.
    for name, mark in [*layers, *[(None, shapes.Strips(GREY, []))] * 2]:
        chart.add_series(leather.Series([(0, 0)], name=name and _label(name, 40)), mark)
    width, named = _WIDTHS[wide], sum(len(name[:40]) + 6 for name, _ in layers if name)
    margin = round(width * leather.theme.margin)
    height += 2 * margin + 22 + 18 * (1 + 8 * named // width)
    _, drawing = chart.to_svg_group(width, height)  # without its background
    for element in drawing.iter():
        for name in ("font-family", "font-size"):
            element.attrib.pop(name, None)
    top = margin - 18 if named else margin + 8
    box = (margin - 6, top, width - 2 * margin + 32, height - margin - top + 8)
    root = ElementTree.Element(
        "svg",
        {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "aria-label": _label(title, 200)},
        viewBox=" ".join(map(str, box)),
        width=str(box[2]),
        height=str(box[3]),
    )
    root.append(drawing)
    return Plot(title, Markup(ElementTree.tostring(root, encoding="unicode")), wide)
